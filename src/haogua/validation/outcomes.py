"""Any model's predictions beside the targets, as plain arrays. Every metric is computed from these."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from haogua.algorithms.arrays import Floats
from haogua.errors import InputError
from haogua.tables.cells import as_coded, cells_of
from haogua.tables.levels import match_levels


@dataclass(frozen=True)
class Outcomes:
    """For a classifier, `truth` and `predicted` are indices into `classes`. `classes` is empty for regression."""

    truth: NDArray[Any]
    predicted: NDArray[Any]
    weights: Floats
    classes: tuple[object, ...] = ()
    scores: Floats | None = None
    """A column for each class, higher where the model favours that class."""
    are_probabilities: bool = False

    @property
    def class_weights(self) -> Floats:
        return np.bincount(self.truth, self.weights, len(self.classes)).astype(np.float64)

    def take(self, rows: NDArray[Any]) -> "Outcomes":
        scores = None if self.scores is None else self.scores[rows]
        truth, predicted, weights = self.truth[rows], self.predicted[rows], self.weights[rows]
        return replace(self, truth=truth, predicted=predicted, weights=weights, scores=scores)


def model_outcomes(model: Any, X: Any, truth: NDArray[Any], classes: Sequence[object] = ()) -> Outcomes:
    """Predict the rows of `X` with a fitted model. `classes` must include all that a classifier knows."""
    predicted = np.asarray(model.predict(X))
    if predicted.size != len(predicted):
        raise InputError("evaluation.many_outputs")
    if len(predicted) != len(truth):
        raise InputError("evaluation.lengths_differ", count=len(truth), rows=len(predicted))
    weights = np.ones(len(truth))
    if not classes:
        return Outcomes(truth, predicted.ravel().astype(np.float64), weights)
    labels = as_coded(cells_of(predicted.ravel(), "prediction"))
    codes = np.array(match_levels(labels.distinct, classes), np.intp)[labels.codes]
    scores = class_scores(model, X, classes)
    return Outcomes(truth, codes, weights, tuple(classes), scores, hasattr(model, "predict_proba"))


def class_scores(model: Any, X: Any, classes: Sequence[object]) -> Floats | None:
    """Probabilities, or else decision values, in the order of `classes`. A class that the model lacks ranks last."""
    if hasattr(model, "predict_proba"):
        own, lowest = np.asarray(model.predict_proba(X), np.float64), 0.0
    elif hasattr(model, "decision_function"):
        own = np.asarray(model.decision_function(X), np.float64)
        own, lowest = np.column_stack([-own, own]) if own.ndim == 1 else own, -np.abs(own).max() - 1
    else:
        return None
    if own.shape[1] != len(model.classes_):
        return None  # one-vs-one decision values
    scores = np.full((len(own), len(classes)), lowest)
    scores[:, np.array(match_levels(np.asarray(model.classes_).tolist(), classes), np.intp)] = own
    return scores


def dummy_outcomes(outcomes: Outcomes) -> Outcomes:
    """The dummy baseline: the mean, or the majority class with the class proportions as probabilities.

    It is taken from the very rows that it is scored on, so that no other constant does better. Refitted in each fold it
    would do worse than chance, and flatter a useless model.
    """
    rows = len(outcomes.truth)
    if not outcomes.classes:
        return replace(outcomes, predicted=np.full(rows, np.average(outcomes.truth, weights=outcomes.weights)))
    shares = outcomes.class_weights / outcomes.weights.sum()
    scores = np.broadcast_to(shares, (rows, len(shares)))
    return replace(outcomes, predicted=np.full(rows, shares.argmax()), scores=scores, are_probabilities=True)


def pooled(parts: Sequence[Outcomes]) -> Outcomes:
    """Concatenate the outcomes of several folds."""
    arrays = zip(*((part.truth, part.predicted, part.weights) for part in parts), strict=True)
    truth, predicted, weights = map(np.concatenate, arrays)
    # A fold of one class has probabilities even where the model proper has only decision values, or neither.
    kind = parts[0].are_probabilities
    alike = [part.scores for part in parts if part.scores is not None and part.are_probabilities == kind]
    scores = np.concatenate(alike) if len(alike) == len(parts) else None
    return replace(parts[0], truth=truth, predicted=predicted, weights=weights, scores=scores)
