"""The metrics that a search can optimise, each computed for many weightings of the same rows at once.

That makes a bootstrap cheap, which gives each metric a confidence interval, and two models a paired standard error.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from haogua.algorithms.arrays import Floats
from haogua.algorithms.runtime.blas import one_blas_thread

CLASS_OBJECTIVES = ("log_loss", "auc", "average_precision", "accuracy", "balanced_accuracy", "f1", "f_beta")
NUMBER_OBJECTIVES = ("rmse", "mae")
NEED_A_THRESHOLD = ("balanced_accuracy", "f1", "f_beta")

_LOWER_IS_BETTER = ("log_loss", "rmse", "mae")
_CELLS_PER_BLOCK = 2_000_000


@dataclass(frozen=True)
class Objective:
    """A metric to optimise. A per-class metric is for `positive` against the rest, or else the macro average."""

    metric: str
    positive: int | None = None
    beta: float = 2.0
    min_proba: float = float(np.finfo(np.float64).eps)
    """Log loss clips probabilities at this value."""

    @property
    def sign(self) -> int:
        """The factor that turns the metric into a loss."""
        return 1 if self.metric in _LOWER_IS_BETTER else -1

    @one_blas_thread()
    def values(self, truth: NDArray[Any], predictions: Floats, labels: NDArray[Any], weightings: Floats) -> Floats:
        """The metric under each row of `weightings`, or NaN where it is undefined.

        `predictions` has a column for each class, or one for regression. `labels` holds the predicted classes.
        """
        with np.errstate(divide="ignore", invalid="ignore"):
            if self.metric in ("log_loss", "accuracy", *NUMBER_OBJECTIVES):
                mean: Floats = weightings @ self._by_row(truth, predictions, labels) / weightings.sum(axis=1)
                return np.sqrt(mean) if self.metric == "rmse" else mean
            is_macro = self.positive is None or self.metric == "balanced_accuracy"
            codes = np.unique(truth).astype(np.intp).tolist() if is_macro else [self.positive]
            each = np.array([self._of_class(truth == k, predictions[:, k], labels == k, weightings) for k in codes])
            return np.asarray(np.nansum(each, axis=0) / (~np.isnan(each)).sum(axis=0))

    def best_threshold(self, truth: NDArray[Any], predictions: Floats, weights: Floats) -> float:
        """The probability of the positive class from which to predict it, midway between two rows' probabilities."""
        proba, steps = np.unique(-predictions[:, self.positive], return_inverse=True)
        is_positive = truth == self.positive
        true_pos, false_pos = (np.cumsum(np.bincount(steps, weights * rows)) for rows in (is_positive, ~is_positive))
        if not (true_pos[-1] and false_pos[-1]) or len(proba) == 1:
            return 0.5
        if self.metric == "balanced_accuracy":
            scores = true_pos / true_pos[-1] - false_pos / false_pos[-1]
        else:
            scores = self._f_score(true_pos, true_pos + false_pos, true_pos[-1])
        best = int(scores[:-1].argmax())
        return float(-proba[best : best + 2].mean())

    def _by_row(self, truth: NDArray[Any], predictions: Floats, labels: NDArray[Any]) -> Floats:
        if self.metric == "accuracy":
            return np.asarray(labels == truth, np.float64)
        if self.metric == "log_loss":
            proba = predictions[np.arange(len(truth)), truth.astype(np.intp)]
            return np.asarray(-np.log(proba.clip(self.min_proba, 1)))
        return np.asarray(np.abs(predictions[:, 0] - truth) ** (2 if self.metric == "rmse" else 1))

    def _of_class(self, actual: NDArray[Any], proba: Floats, predicted: NDArray[Any], weightings: Floats) -> Any:
        total = weightings @ actual
        if self.metric == "balanced_accuracy":
            return weightings @ (actual & predicted) / total
        if self.metric in NEED_A_THRESHOLD:
            return self._f_score(weightings @ (actual & predicted), weightings @ predicted, total)

        # The weight of all rows, and of this class's, that rank above each of its rows or tie with it.
        order = np.argsort(-proba, kind="stable")
        ranked, own = -proba[order], np.flatnonzero(actual[order])
        in_order = weightings[:, order]
        every, same = (np.cumsum(np.pad(part, ((0, 0), (1, 0))), axis=1) for part in (in_order, in_order[:, own]))
        above, through = (np.searchsorted(ranked, ranked[own], side) for side in ("left", "right"))
        own_above, own_through = (np.searchsorted(own, places) for places in (above, through))
        if self.metric == "average_precision":
            return np.nansum(in_order[:, own] * same[:, own_through] / every[:, through], axis=1) / total
        outranking = (every[:, above] - same[:, own_above] + every[:, through] - same[:, own_through]) / 2
        return 1 - (in_order[:, own] * outranking).sum(axis=1) / (total * (weightings @ ~actual))

    def _f_score(self, true_pos: Any, predicted: Any, actual: Any) -> Any:
        square = self.beta**2 if self.metric == "f_beta" else 1
        return (1 + square) * true_pos / (square * actual + predicted)


def decisions(predictions: Floats, positive: int | None, threshold: float | None) -> NDArray[np.intp]:
    """Each row's class: the most probable, or the positive one of two wherever its probability reaches `threshold`."""
    if positive is None or threshold is None:
        return np.asarray(predictions.argmax(axis=1))
    return np.where(predictions[:, positive] >= threshold, positive, 1 - positive)


def bootstrap(weights: Floats, groups: NDArray[Any], draws: int, seed: int) -> Iterator[Floats]:
    """Yield blocks of bootstrap weights, a row for each draw. Whole groups are drawn with replacement."""
    random, members = np.random.default_rng(seed), np.unique(groups, return_inverse=True)[1]
    count, size = members.max() + 1, max(1, _CELLS_PER_BLOCK // len(weights))
    for start in range(0, draws, size):
        drawn = random.integers(count, size=(min(size, draws - start), count))
        yield np.array([np.bincount(each, minlength=count) for each in drawn])[:, members] * weights
