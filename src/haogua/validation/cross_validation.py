"""Cross-validation: predict each row out of fold, and pool the predictions into one evaluation."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from scipy.special import ndtr, stdtrit
from sklearn.base import clone, is_classifier
from sklearn.dummy import DummyClassifier
from sklearn.pipeline import Pipeline

from haogua.algorithms.arrays import Integers
from haogua.algorithms.data.splits import Split
from haogua.distributed.tasks import cluster_map
from haogua.errors import InputError, quietly
from haogua.phrases import Phrase
from haogua.tables.levels import without_midnight
from haogua.tables.summary.record import without_summaries
from haogua.tables.target import encode_classes, row_weights
from haogua.tables.times import order_of, present
from haogua.validation.assessment import assess
from haogua.validation.baselines import best_forecast
from haogua.validation.comparison import across_periods
from haogua.validation.folds import FoldPlan, fit_arguments
from haogua.validation.gains import Costs, cheapest_threshold, thresholded
from haogua.validation.metrics import check_beta, positive_class
from haogua.validation.objectives import Objective, bootstrap
from haogua.validation.outcomes import Outcomes, dummy_outcomes, model_outcomes, pooled
from haogua.validation.population import target_population
from haogua.validation.scores import NO_LEAKS, Assessment, Leaks

# Each fold of the first costs a whole search. With the second, a score is close to that of all the rows.
_ROWS_TO_SCORE_A_SEARCH, _ROWS_TO_SCORE_ITS_CHOICE = 1500, 10_000
_BOOTSTRAP_DRAWS = 400
_PERIODS = 5
_MANY_DUPLICATES = 0.01
_MIN_PERIODS = 3


class Chosen(NamedTuple):
    """The metric that the user asked for, with its 95% interval."""

    metric: str
    value: float
    baseline: float
    interval: tuple[float, float]


@dataclass(frozen=True)
class CrossValidation:
    """The evaluation of all the held-out predictions together."""

    plan: FoldPlan
    assessment: Assessment
    population: Phrase
    """The population that the score applies to, such as new customers."""
    notes: list[Phrase]
    rows: Integers
    """The rows that were scored, in the table's order, which is also that of `outcomes`."""
    outcomes: Outcomes
    chosen: Chosen | None
    method: list[Phrase]
    """Sentences that describe the splits."""

    @property
    def start(self) -> str | None:
        """The time of the earliest row that a forward test scored."""
        return None if self.plan.time is None else _start(self.plan.time, self.rows)


def cross_validate(
    estimator: Any,
    X: pl.DataFrame,
    y: pl.Series,
    plan: FoldPlan,
    *,
    pos_label: object = None,
    beta: float = 2,
    metric: str | None = None,
    costs: Costs | None = None,
    seed: int = 0,
    leaks: Leaks = NO_LEAKS,
    fit: Callable[[Integers], Any] | None = None,
    searched: Any = None,
    on_fit: Callable[[], None] = lambda: None,
    on_fold: Callable[[Any, Integers, Integers, Outcomes], None] = lambda model, training, held_out, outcomes: None,
) -> CrossValidation:
    """Fit a clone of `estimator` on each training fold: every step of a `Pipeline`, and the whole of a search.

    `fit`, if given, replaces `fit_on_fold`, and gets each split's training rows in turn. `leaks` are the columns that
    leak the target. `searched` is a fitted search whose choice every fold refits, if the plan has no search of its own.
    With `costs`, the predicted classes are those of the cheapest threshold.
    """
    targets = _true_outcomes(y, is_classifier(estimator), plan.weights)
    positive = positive_class(targets, pos_label)
    check_beta(beta)

    def fit_and_predict(task: tuple[Split, Any]) -> tuple[Any, Outcomes]:
        (training, held_out), searched = task
        model = fit(training) if fit and searched is None else fit_on_fold(estimator, X, y, plan, training, searched)
        outcomes = model_outcomes(model, X[held_out], targets.truth[held_out], targets.classes)
        return model, replace(outcomes, weights=targets.weights[held_out])

    parts, model = [], searched
    n_searched = len(plan.splits) if plan.n_searched is None else plan.n_searched
    # Warnings here, as of a category that one fold lacks, are due to the split. The final fit gives those that matter.
    with quietly(), cluster_map(fit_and_predict) as spread:
        for splits in plan.splits[:n_searched], plan.splits[n_searched:]:
            fits = spread([(split, model) for split in splits])
            for training, held_out in splits:
                on_fit()
                model, outcomes = next(fits)
                on_fold(model, training, held_out, outcomes)
                parts.append(outcomes)

    scored = np.concatenate([split.held_out for split in plan.splits])
    rows, outcomes = np.sort(scored), pooled(parts).take(np.argsort(scored))
    groups, periods, forecast, baseline = plan.groups[rows], None, None, dummy_outcomes(outcomes)
    if plan.time is not None:
        forecast, forecasts = best_forecast(targets, plan)
        periods, baseline = _periods(plan, plan.time, rows), forecasts.take(np.argsort(scored))
    decision = None
    if costs is not None and positive is not None:
        decision = cheapest_threshold(outcomes, positive, costs, groups)
        outcomes = thresholded(outcomes, positive, decision.threshold)
    assessment = assess(outcomes, baseline, positive, beta, X.width, groups=groups, periods=periods)
    assessment = replace(assessment, forecast=forecast, decision=decision).with_leaks(leaks)
    population = target_population(plan.group, plan.time, has_duplicates=plan.duplicates >= _MANY_DUPLICATES * len(y))
    chosen = _chosen(Objective(metric, positive, beta), outcomes, baseline, groups, periods, seed) if metric else None
    headline = assessment.comparison
    if chosen and chosen.metric == headline.metric and headline.interval:
        chosen = chosen._replace(interval=headline.interval)  # the verdict has it already
    notes, method = _rare_classes(targets, plan), _method(estimator, plan, rows)
    return CrossValidation(plan, assessment, population, notes, rows, outcomes, chosen, method)


def fit_on_fold(
    estimator: Any, X: pl.DataFrame, y: pl.Series, plan: FoldPlan, training: Integers, searched: Any = None
) -> Any:
    """A clone fitted on the rows `training`, or a constant if they have only one class.

    `searched` is the same search as fitted on another fold, whose choice is then refitted in place of a new search.
    """
    one_class = is_classifier(estimator) and np.ptp(_true_outcomes(y, classify=True).truth[training]) == 0
    model, X, y = DummyClassifier() if one_class else clone(estimator), X[training], y[training]
    groups = plan.groups[training] if plan.teaches_groups else None
    times = None if plan.time is None else plan.time[training]
    weights = None if plan.weights is None else plan.weights[training]
    with without_summaries():
        if _is_search(model) and _is_search(searched):
            with suppress(InputError):  # these rows may not suit the choice, as with a class that the others lacked
                return _refitted(model, searched, X, y, groups, times, weights)
        return model.fit(X, y, **fit_arguments(model, groups, times, weights))


def _refitted(model: Any, searched: Any, X: pl.DataFrame, y: pl.Series, *metadata: Any) -> Any:
    """The steps before the search come from the unfitted `model`. `metadata` are the groups, times and weights."""
    if not isinstance(model, Pipeline):
        return searched.refit(X, y, **fit_arguments(searched, *metadata))
    before = model[:-1]
    X = before.fit_transform(X, y, **fit_arguments(before, *metadata))
    return Pipeline([*before.steps, (model.steps[-1][0], _refitted(model[-1], searched[-1], X, y, *metadata))])


def plan_for(estimator: Any, plan: FoldPlan, y: pl.Series) -> FoldPlan:
    """All the folds or, for a model search (nested cross-validation), only as many as a reliable score needs.

    In a forward test every period has its own search, since an earlier one must not gain from a later one's choice.
    """
    if not _is_search(estimator):
        return plan
    classify = is_classifier(estimator)
    truth = _true_outcomes(y, classify).truth
    searched = plan.cut_to(_ROWS_TO_SCORE_A_SEARCH, truth, classify=classify)
    scored = searched if plan.is_forward else plan.cut_to(_ROWS_TO_SCORE_ITS_CHOICE, truth, classify=classify)
    return replace(scored, n_searched=len(searched.splits))


def check_scoring(
    estimator: Any, y: pl.Series, pos_label: object, beta: float, weights: pl.Series | None = None
) -> object:
    """Validate the scoring arguments early, before a long fit. Return the positive class, if there is one."""
    targets = _true_outcomes(y, is_classifier(estimator), weights)
    positive = positive_class(targets, pos_label)
    check_beta(beta)
    return None if positive is None else targets.classes[positive]


def _is_search(estimator: Any) -> bool:
    return hasattr(estimator[-1] if hasattr(estimator, "steps") else estimator, "candidates")


def _true_outcomes(y: pl.Series, classify: bool, sample_weight: pl.Series | None = None) -> Outcomes:
    """The targets, as the outcomes of a perfect model."""
    weights = row_weights(sample_weight, len(y))
    if not classify:
        truth = y.cast(pl.Float64).to_numpy()
        return Outcomes(truth, truth, weights)
    target, positions = encode_classes(y, y.name)
    codes = positions.astype(np.intp)
    return Outcomes(codes, codes, weights, target.labels)


def _rare_classes(targets: Outcomes, plan: FoldPlan) -> list[Phrase]:
    if not targets.classes:
        return []
    labels = [targets.classes[code] for code in np.flatnonzero(np.bincount(targets.truth) < plan.count)]
    return [Phrase("evaluation.rare_classes", labels=labels, folds=plan.count)] if labels else []


def _periods(plan: FoldPlan, time: pl.Series, rows: Integers) -> Integers:
    """Each scored row's period: its split or, where there are too few of those, its fifth of the scored times."""
    if len(plan.splits) >= _MIN_PERIODS:
        return plan.folds[rows]
    times = order_of(time)[rows]
    return np.searchsorted(np.sort(times), times) * _PERIODS // len(rows)


def _chosen(
    objective: Objective, outcomes: Outcomes, reference: Outcomes, groups: Integers, periods: Integers | None, seed: int
) -> Chosen | None:
    """The metric with a bootstrap interval over groups, or None if it is undefined on these outcomes."""
    if outcomes.classes and not outcomes.are_probabilities:
        return None

    def values(each: Outcomes, weightings: Any) -> Any:
        predictions = each.predicted[:, None] if each.scores is None else each.scores
        return objective.values(each.truth, predictions, each.predicted, weightings)

    own, baseline = (float(values(each, outcomes.weights[None])[0]) for each in (outcomes, reference))
    if not np.isfinite([own, baseline]).all():
        return None
    drawn = [values(outcomes, block) for block in bootstrap(outcomes.weights, groups, _BOOTSTRAP_DRAWS, seed)]
    # Plain percentiles are too narrow for a few groups, so these are Hesterberg's (2015) expanded percentiles.
    count = max(2, len(np.unique(groups)))
    tail = ndtr(stdtrit(count - 1, 0.025) * np.sqrt(count / (count - 1)))
    low, high = np.nanquantile(np.concatenate(drawn), [tail, 1 - tail]).tolist()
    if periods is not None:
        by_period = values(outcomes, (periods == np.unique(periods)[:, None]) * outcomes.weights)
        low, high = across_periods(own, (low, high), by_period, highest=math.inf if objective.sign > 0 else 1)
    return Chosen(objective.metric, own, baseline, (low, high))


def _start(time: pl.Series, rows: Integers) -> str:
    return str(without_midnight(time[int(rows[order_of(time)[rows].argmin()])]))


def _method(estimator: Any, plan: FoldPlan, rows: Integers) -> list[Phrase]:
    counts = {"folds": plan.count, "scored": len(plan.splits), "rows": len(rows)}
    if plan.time is None:
        sentences = [Phrase("folds.all_parts" if len(plan.splits) == plan.count else "folds.some_parts", **counts)]
    else:
        sentences = [Phrase("folds.forward", name=plan.time.name, start=_start(plan.time, rows), **counts)]
        if undated := present(plan.time).null_count():
            sentences.append(Phrase("folds.undated", name=plan.time.name, count=undated))
    if plan.n_searched and plan.n_searched < len(plan.splits):
        sentences.append(Phrase("folds.search_in_some", count=plan.n_searched))
    elif _is_search(estimator):
        sentences.append(Phrase("folds.search_inside"))
    if plan.group is not None:
        sentences.append(Phrase("folds.grouped", name=plan.group.name, count=len(np.unique(plan.groups[rows]))))
    if plan.weights is not None:
        sentences.append(Phrase("shaping.scores_are_weighted", name=plan.weights.name))
    if plan.found and plan.duplicates:
        key = "folds.near_duplicates" if plan.found.are_near else "folds.duplicates"
        sentences.append(Phrase(key, count=plan.duplicates))
    return sentences
