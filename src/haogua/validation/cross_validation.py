"""Scoring each row by a model that never saw it, and pooling those predictions into one evaluation."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from scipy.special import ndtr, stdtrit
from sklearn.base import clone, is_classifier
from sklearn.dummy import DummyClassifier
from sklearn.utils.validation import has_fit_parameter

from haogua.display.blocks import Note
from haogua.distributed.tasks import spreading
from haogua.errors import HaoguaWarning
from haogua.phrases import Phrase
from haogua.tables.target import encode_classes
from haogua.validation.evaluation import Evaluation, assess
from haogua.validation.folds import FoldPlan, Positions, Split
from haogua.validation.metrics import check_beta, positive_class
from haogua.validation.objectives import Objective, bootstrap
from haogua.validation.outcomes import Outcomes, constant_guess, model_outcomes, pooled

# With this many rows an accuracy is known to within about two points, and each further fold costs a whole search.
_ENOUGH_TO_SCORE_A_SEARCH = 1500
_INTERVAL_DRAWS = 400


class Chosen(NamedTuple):
    """The metric that the user asked for, with its 95% interval."""

    metric: str
    value: float
    baseline: float
    interval: tuple[float, float]


@dataclass(frozen=True)
class CrossValidation:
    """The pooled evaluation, and that of the plan's later rows."""

    plan: FoldPlan
    evaluation: Evaluation
    later: Evaluation | None
    rows: Positions
    """The rows that were scored, in the table's order, which is also that of `outcomes`."""
    outcomes: Outcomes
    chosen: Chosen | None
    method: list[Phrase]
    """How the rows were held out."""


def cross_validate(
    estimator: Any,
    X: pl.DataFrame,
    y: pl.Series,
    plan: FoldPlan,
    *,
    pos_label: object = None,
    beta: float = 2,
    metric: str | None = None,
    seed: int = 0,
    fit: Callable[[Positions], Any] | None = None,
    on_fit: Callable[[int], None] = lambda done: None,
    on_fold: Callable[[Any, Positions, Positions, Outcomes], None] = lambda model, training, held_out, outcomes: None,
) -> CrossValidation:
    """Fit a clone of `estimator` outside each fold: every step of a `Pipeline`, and the whole of a search.

    `fit` stands in for `fit_outside`, and is given each fold's training rows in turn.
    """
    answers = _answers(y, is_classifier(estimator))
    positive = positive_class(answers, pos_label)
    check_beta(beta)

    def fit_and_ask(split: Split) -> tuple[Any, Outcomes]:
        training, held_out = split
        model = fit(training) if fit else fit_outside(estimator, X, y, plan, training)
        return model, model_outcomes(model, X[held_out], answers.truth[held_out], answers.classes)

    parts, later = [], None
    by_time = [Split(plan.time_split.earlier, plan.time_split.later)] if plan.time_split else []
    # A category that one fold lacks is the folds' doing. The final fit gives the warnings that concern the user.
    with warnings.catch_warnings(action="ignore", category=HaoguaWarning), spreading(fit_and_ask) as spread:
        fits = spread([*plan.splits, *by_time])
        for fold, (training, held_out) in enumerate(plan.splits):
            on_fit(fold)
            model, outcomes = next(fits)
            on_fold(model, training, held_out, outcomes)
            parts.append(outcomes)
        if split := plan.time_split:
            on_fit(len(plan.splits))
            _, outcomes = next(fits)
            known, groups = answers.take(split.earlier), plan.groups[split.later]
            later = Evaluation(assess(outcomes, positive, beta, X.width, groups=groups, known=known))

    scored = np.concatenate([split.held_out for split in plan.splits])
    rows, outcomes = np.sort(scored), pooled(parts).take(np.argsort(scored))
    groups = plan.groups[rows]
    evaluation = Evaluation(assess(outcomes, positive, beta, X.width, groups=groups), _rare_classes(answers, plan))
    chosen = _chosen(Objective(metric, positive, beta), outcomes, groups, seed) if metric else None
    headline = evaluation.assessment.comparison
    if chosen and chosen.metric == headline.metric and headline.interval:
        chosen = chosen._replace(interval=headline.interval)  # the verdict has it already
    elif chosen:
        figures = chosen._asdict() | {"low": chosen.interval[0], "high": chosen.interval[1]}
        name = Phrase(f"folds.{chosen.metric}", beta=float(beta))
        evaluation.opening.insert(1, Note(Phrase("folds.chosen", name=name, **figures)))
    return CrossValidation(plan, evaluation, later, rows, outcomes, chosen, _method(estimator, plan, rows))


def fit_outside(estimator: Any, X: pl.DataFrame, y: pl.Series, plan: FoldPlan, training: Positions) -> Any:
    """A clone fitted on the rows `training`, or a constant if they have only one class."""
    one_class = is_classifier(estimator) and np.ptp(_answers(y, classify=True).truth[training]) == 0
    model = DummyClassifier() if one_class else clone(estimator)
    arguments = {name: column[training] for name, column in fit_arguments(model, plan).items()}
    return model.fit(X[training], y[training], **arguments)


def plan_for(estimator: Any, plan: FoldPlan, y: pl.Series) -> FoldPlan:
    """All the folds or, for an estimator that searches on folds of its own, only as many as give a sound score."""
    if not _searches(estimator):
        return plan
    classify = is_classifier(estimator)
    return plan.cut_to(_ENOUGH_TO_SCORE_A_SEARCH, _answers(y, classify).truth, classify=classify)


def fit_arguments(estimator: Any, plan: FoldPlan) -> dict[str, pl.Series]:
    """What a search must be told, so that its own folds respect the user's groups and times."""
    if not _searches(estimator):
        return {}
    prefix = f"{estimator.steps[-1][0]}__" if hasattr(estimator, "steps") else ""
    given = {"groups": plan.group, "times": plan.time}
    return {prefix + name: column for name, column in given.items() if column is not None}


def check_scoring(estimator: Any, y: pl.Series, pos_label: object, beta: float) -> object:
    """Refuse what `cross_validate` would, for a caller that has long work before it. Return any positive class."""
    answers = _answers(y, is_classifier(estimator))
    positive = positive_class(answers, pos_label)
    check_beta(beta)
    return None if positive is None else answers.classes[positive]


def _searches(estimator: Any) -> bool:
    return bool(has_fit_parameter(estimator[-1] if hasattr(estimator, "steps") else estimator, "times"))


def _answers(y: pl.Series, classify: bool) -> Outcomes:
    """The true answers, as the outcomes of a model that is never wrong."""
    if not classify:
        truth = y.cast(pl.Float64).to_numpy()
        return Outcomes(truth, truth, np.ones(len(y)))
    target, positions = encode_classes(y, y.name)
    codes = positions.astype(np.intp)
    return Outcomes(codes, codes, np.ones(len(y)), target.labels)


def _rare_classes(answers: Outcomes, plan: FoldPlan) -> list[Phrase]:
    if not answers.classes:
        return []
    labels = [answers.classes[code] for code in np.flatnonzero(answers.class_weights < plan.count)]
    return [Phrase("evaluation.rare_classes", labels=labels, folds=plan.count)] if labels else []


def _chosen(objective: Objective, outcomes: Outcomes, groups: Positions, seed: int) -> Chosen | None:
    """None where the metric is undefined on these outcomes."""
    if outcomes.classes and not outcomes.are_probabilities:
        return None

    def values(each: Outcomes, weightings: Any) -> Any:
        answers = each.predicted[:, None] if each.scores is None else each.scores
        return objective.values(each.truth, answers, each.predicted, weightings)

    own, baseline = (float(values(each, outcomes.weights[None])[0]) for each in (outcomes, constant_guess(outcomes)))
    if not np.isfinite([own, baseline]).all():
        return None
    drawn = [values(outcomes, block) for block in bootstrap(outcomes.weights, groups, _INTERVAL_DRAWS, seed)]
    # Plain percentiles are too narrow for a few groups, so they are moved out as in Hesterberg (2015).
    count = max(2, len(np.unique(groups)))
    tail = ndtr(stdtrit(count - 1, 0.025) * np.sqrt(count / (count - 1)))
    low, high = np.nanquantile(np.concatenate(drawn), [tail, 1 - tail]).tolist()
    return Chosen(objective.metric, own, baseline, (low, high))


def _method(estimator: Any, plan: FoldPlan, rows: Positions) -> list[Phrase]:
    counts = {"folds": plan.count, "scored": len(plan.splits), "rows": len(rows)}
    if plan.time is None:
        said = [Phrase("folds.all_parts" if len(plan.splits) == plan.count else "folds.some_parts", **counts)]
    else:
        times = plan.time.rename("")
        said = [Phrase("folds.forward", name=plan.time.name, start=str(times[rows].min()), **counts)]
        if undated := times.null_count():
            said.append(Phrase("folds.undated", name=plan.time.name, count=undated))
    if _searches(estimator):
        said.append(Phrase("folds.search_inside"))
    if plan.group is not None:
        said.append(Phrase("folds.grouped", name=plan.group.name, count=len(np.unique(plan.groups[rows]))))
    if plan.copies:
        said.append(Phrase("folds.copies", count=plan.copies))
    return said
