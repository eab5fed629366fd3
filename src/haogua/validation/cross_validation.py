"""Scoring each row by a model that never saw it, and pooling those predictions into one evaluation."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from sklearn.base import clone, is_classifier
from sklearn.dummy import DummyClassifier

from haogua.errors import HaoguaWarning
from haogua.phrases import Phrase
from haogua.tables.target import encode_classes
from haogua.validation.evaluation import Evaluation, assess
from haogua.validation.folds import FoldPlan
from haogua.validation.importance import MOST_COLUMNS, loss_rises
from haogua.validation.metrics import check_beta, positive_class
from haogua.validation.outcomes import Outcomes, model_outcomes


@dataclass(frozen=True)
class CrossValidation:
    """The pooled evaluation; that of the plan's later rows; and each tested column's mean rise in squared error."""

    plan: FoldPlan
    evaluation: Evaluation
    later: Evaluation | None
    importance: dict[str, float]


def cross_validate(
    estimator: Any,
    X: pl.DataFrame,
    y: pl.Series,
    plan: FoldPlan,
    *,
    tested: Sequence[str] | None = None,
    pos_label: object = None,
    beta: float = 2,
    seed: int = 0,
    on_fit: Callable[[int], None] = lambda done: None,
) -> CrossValidation:
    """Fit a clone of `estimator`, every step of a `Pipeline` included, on the rows outside each fold.

    `tested` are the columns whose importance is measured, by default the first few dozen.
    """
    answers = _answers(y, is_classifier(estimator))
    positive = positive_class(answers, pos_label)
    check_beta(beta)
    random = np.random.default_rng(seed)

    def fit_and_ask(training: NDArray[np.intp], held_out: NDArray[np.intp]) -> tuple[Any, Outcomes]:
        one_class = answers.classes and np.ptp(answers.truth[training]) == 0
        model = (DummyClassifier() if one_class else clone(estimator)).fit(X[training], y[training])
        return model, model_outcomes(model, X[held_out], answers.truth[held_out], answers.classes)

    parts, rises, later = [], [], None
    tested = X.columns[:MOST_COLUMNS] if tested is None else tested
    # A category that one fold lacks is the folds' doing. The final fit gives the warnings that concern the user.
    with warnings.catch_warnings(action="ignore", category=HaoguaWarning):
        for fold in range(plan.count):
            on_fit(fold)
            training, held_out = np.flatnonzero(plan.folds != fold), np.flatnonzero(plan.folds == fold)
            model, outcomes = fit_and_ask(training, held_out)
            rises.append(len(held_out) * loss_rises(model, X[held_out], outcomes, X[training], tested, random))
            parts.append(outcomes)
        if split := plan.time_split:
            on_fit(plan.count)
            _, outcomes = fit_and_ask(split.earlier, split.later)
            known, groups = answers.take(split.earlier), plan.groups[split.later]
            later = Evaluation(assess(outcomes, positive, beta, X.width, groups=groups, known=known))

    pooled = _pooled(parts).take(np.argsort(np.argsort(plan.folds, kind="stable")))
    rare = (
        [answers.classes[code] for code in np.flatnonzero(answers.class_weights < plan.count)]
        if answers.classes
        else []
    )
    notes = [Phrase("evaluation.rare_classes", labels=rare, folds=plan.count)] if rare else []
    evaluation = Evaluation(assess(pooled, positive, beta, X.width, groups=plan.groups), notes)
    importance = dict(zip(tested, (np.sum(rises, axis=0) / X.height).tolist(), strict=True))
    return CrossValidation(plan, evaluation, later, dict(sorted(importance.items(), key=lambda item: -item[1])))


def check_scoring(estimator: Any, y: pl.Series, pos_label: object, beta: float) -> None:
    """Refuse what `cross_validate` would, for a caller that has long work to do before it."""
    positive_class(_answers(y, is_classifier(estimator)), pos_label)
    check_beta(beta)


def _answers(y: pl.Series, classify: bool) -> Outcomes:
    """The true answers, as the outcomes of a model that is never wrong."""
    if not classify:
        truth = y.cast(pl.Float64).to_numpy()
        return Outcomes(truth, truth, np.ones(len(y)))
    target, positions = encode_classes(y, y.name)
    codes = positions.astype(np.intp)
    return Outcomes(codes, codes, np.ones(len(y)), target.labels)


def _pooled(parts: list[Outcomes]) -> Outcomes:
    def joined(field: str) -> Any:
        return np.concatenate([getattr(part, field) for part in parts])

    # A fold of one class has probabilities even where the model proper has only decision values, or neither.
    alike = all(part.scores is not None and part.are_probabilities == parts[0].are_probabilities for part in parts)
    scores = joined("scores") if alike else None
    return replace(
        parts[0], truth=joined("truth"), predicted=joined("predicted"), weights=joined("weights"), scores=scores
    )
