"""Compare a model with the baseline: confidence intervals for its score, and paired significance tests."""

import math
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

from haogua.algorithms.arrays import Flags, Floats, Integers
from haogua.validation.objectives import Objective
from haogua.validation.outcomes import Outcomes
from haogua.validation.predictions import prediction_matrix, squared_errors, target_matrix
from haogua.validation.scores import Comparison, Verdict

Interval: TypeAlias = tuple[float, float]

_Z_95 = 1.96
# Either of two tests can show that a model is better, so each is one-sided at 0.005.
_Z_BETTER = 2.576
# Folds share training rows, which widens a pooled AUC's spread: at 2.576, 3% of simulated tables of noise passed.
_Z_AUC = 3.5
_MIN_CLASS_ROWS_FOR_AUC = 10
# A few percent more error means nothing, since the stricter splits also have fewer training rows.
_HARDER_BY, _LATEST_HARDER_BY, _Z_HARDER = 1.05, 1.2, 3.0


def compare(
    model: Outcomes,
    baseline: Outcomes,
    auc: float | None,
    groups: Integers | None = None,
    periods: Integers | None = None,
) -> Comparison:
    """A paired comparison, in which the rows of a group count as one observation. `auc` is for two classes only.

    In a forward test the errors are autocorrelated. A lead must then also hold across the `periods`, and the interval
    is for the score of the next period.
    """
    sample = _Observations(model.weights, np.arange(len(model.truth)) if groups is None else groups, periods)
    return (
        _compare_classes(model, baseline, auc, sample) if model.classes else _compare_numbers(model, baseline, sample)
    )


def across_periods(score: float, interval: Interval, by_period: NDArray[Any], highest: float = 1) -> Interval:
    """Widen an interval by the variance between periods, beyond what their sampling error explains.

    This is the prediction interval of a random-effects meta-analysis (Higgins, Thompson and Spiegelhalter, 2009).
    """
    if (count := len(by_period := by_period[np.isfinite(by_period)])) < 2:
        return interval
    within = count * ((interval[1] - interval[0]) / (2 * _Z_95)) ** 2
    more = stdtrit(count - 1, 0.975) * math.sqrt(max(by_period.var(ddof=1) - within, 0) * (1 + 1 / count))
    below, above = math.hypot(score - interval[0], more), math.hypot(interval[1] - score, more)
    return max(score - below, 0.0), min(score + above, highest)


def is_clearly_harder(
    stricter: Outcomes, rows: Integers, usual: Outcomes, usual_rows: Integers, latest: Integers, *, loses_lead: bool
) -> bool:
    """Whether stricter splits, such as by time, give significantly larger errors than the usual folds.

    Leakage in the usual folds shows on the rows that both scored. Drift over time shows instead when the stricter
    splits' rows, or their `latest` ones, are compared with all of the usual folds' rows.
    """
    by_probability = stricter.are_probabilities and usual.are_probabilities
    harder, easier = _losses(stricter, by_probability), _losses(usual, by_probability)
    scale, z = max(harder.max(), easier.max()) or 1.0, _Z_95 if loses_lead else _Z_HARDER
    harder, easier = harder / scale, easier / scale

    def exceeds(larger: NDArray[Any], smaller: NDArray[Any], factor: float, variance: float) -> bool:
        return bool(larger.mean() > max(factor * smaller.mean(), smaller.mean() + z * math.sqrt(variance)))

    _, own, other = np.intersect1d(rows, usual_rows, return_indices=True)
    if len(own) and exceeds(harder[own], easier[other], _HARDER_BY, (harder[own] - easier[other]).var() / len(own)):
        return True
    return any(
        exceeds(some, easier, factor, max(some.var(), easier.var()) / len(some) + easier.var() / len(easier))
        for some, factor in ((harder, _HARDER_BY), (harder[np.isin(rows, latest)], _LATEST_HARDER_BY))
    )


def _losses(outcomes: Outcomes, by_probability: bool) -> Floats:
    if not outcomes.classes:
        return np.asarray(np.abs(outcomes.predicted - outcomes.truth))
    predictions = prediction_matrix(outcomes if by_probability else replace(outcomes, scores=None))
    return squared_errors(predictions, target_matrix(outcomes.truth, len(outcomes.classes)))


class _Observations:
    """Weighted rows in independent groups. `count` is Kish's effective sample size."""

    def __init__(self, weights: Floats, groups: NDArray[Any], periods: NDArray[Any] | None) -> None:
        self.shares = weights / weights.sum()
        self.groups = groups
        in_period = np.empty((0, len(weights))) if periods is None else periods == np.unique(periods)[:, None]
        self.period_shares = in_period * weights / (in_period @ weights)[:, None]
        self.distinct = int(np.count_nonzero(np.bincount(groups)))
        self.count = self.count_among(np.ones(len(weights), bool))

    def count_among(self, rows: Flags) -> float:
        return float((self.shares @ rows) ** 2 / self.squared_sums(rows))

    def mean(self, by_row: NDArray[Any]) -> float:
        return float(self.shares @ by_row)

    def squared_sums(self, by_row: NDArray[Any]) -> float:
        return float(np.square(np.bincount(self.groups, self.shares * by_row)).sum())

    def is_significant(self, gains: NDArray[Any]) -> bool:
        """The sign-flip test in its normal approximation, which for accuracy is McNemar's test."""
        is_clear = self.mean(gains) > _Z_BETTER * math.sqrt(self.squared_sums(gains))
        return is_clear and _holds_across_periods(self.by_period(gains))

    def by_period(self, by_row: NDArray[Any]) -> Floats:
        return np.asarray((self.period_shares * by_row).sum(axis=1))


def _holds_across_periods(gains: Floats) -> bool:
    """Whether the periods' gains are all positive, or are so by a one-sided t-test at 5%."""
    if (count := len(gains := gains[np.isfinite(gains)])) < 2 or (gains > 0).all():
        return True
    return bool(gains.mean() > stdtrit(count - 1, 0.95) * gains.std(ddof=1) / math.sqrt(count))


def _compare_classes(model: Outcomes, baseline: Outcomes, auc: float | None, sample: _Observations) -> Comparison:
    correct = (model.predicted == model.truth).astype(np.float64)
    gains = correct - (baseline.predicted == model.truth)
    standing: Verdict = "unproven" if sample.mean(gains) > 1e-12 else "no_better"
    if sample.is_significant(gains):
        standing = "better"
    auc_interval = None
    if auc is not None:
        sizes = sample.count_among(model.truth == 0), sample.count_among(model.truth == 1)
        null_error = math.sqrt((sum(sizes) + 1) / (12 * math.prod(sizes)))  # Mann and Whitney's standard error
        if round(min(sizes)) >= _MIN_CLASS_ROWS_FOR_AUC:
            aucs = _aucs(model, sample.period_shares)
            auc_interval = across_periods(auc, _auc_interval(auc, *sorted(sizes)), aucs)
            # A forecast may rank the rows too, by their period or their weekday.
            weightings = np.vstack([sample.shares, sample.period_shares])
            to_beat = np.maximum(0.5, _aucs(baseline, weightings)) if len(aucs) else [0.5]
            ranks_better = auc - to_beat[0] > _Z_AUC * null_error and _holds_across_periods(aucs - to_beat[1:])
            # A rare class may never be the more probable one, and yet be ranked well.
            if standing != "better" and ranks_better:
                return Comparison("auc", auc_interval, "ranks", sample.distinct, auc_interval)
    accuracy = sample.mean(correct)
    interval = across_periods(accuracy, _wilson_interval(accuracy, sample.count), sample.by_period(correct))
    return Comparison("accuracy", interval, standing, sample.distinct, auc_interval)


def _aucs(outcomes: Outcomes, weightings: Floats) -> Floats:
    if outcomes.scores is None or not len(weightings):
        return np.empty(0)
    return Objective("auc", 1).values(outcomes.truth, outcomes.scores, outcomes.predicted, weightings)


def _compare_numbers(model: Outcomes, baseline: Outcomes, sample: _Observations) -> Comparison:
    errors, baseline_errors = np.abs(model.predicted - model.truth), np.abs(baseline.predicted - model.truth)
    scale = max(errors.max(), baseline_errors.max()) or 1.0  # fourth powers are summed below
    squared_gains = (baseline_errors / scale) ** 2 - (errors / scale) ** 2
    # A few huge values dominate the test on squared errors, so there is also Wilcoxon's signed-rank test on absolute
    # errors. It is against the median, since on a skewed target any constant near that beats the mean.
    median = np.quantile(model.truth, 0.5, weights=model.weights, method="inverted_cdf")
    references = [np.abs(median - model.truth), *([baseline_errors] if len(sample.period_shares) else [])]
    wins_by_ranks = all(sample.is_significant(_signed_ranks(reference - errors)) for reference in references)

    standing: Verdict = "no_better"
    if sample.mean(squared_gains) > 0 and sample.mean(errors) < sample.mean(baseline_errors):
        clear = sample.is_significant(squared_gains) or wins_by_ranks
        standing = "better" if clear else "unproven"
    if round(sample.count) < 2:
        return Comparison("mae", None, standing, sample.distinct)
    mae = sample.mean(errors)
    error = scale * math.sqrt(sample.squared_sums((errors - mae) / scale) * sample.count / (sample.count - 1))
    margin = float(stdtrit(sample.count - 1, 0.975) * error)
    interval = across_periods(mae, (max(mae - margin, 0.0), mae + margin), sample.by_period(errors), math.inf)
    return Comparison("mae", interval, standing, sample.distinct)


def _signed_ranks(gains: Floats) -> Floats:
    return np.asarray(np.sign(gains) * np.searchsorted(np.sort(np.abs(gains)), np.abs(gains), "right"))


def _wilson_interval(proportion: float, count: float) -> tuple[float, float]:
    shrinkage = _Z_95**2 / count
    centre = (proportion + shrinkage / 2) / (1 + shrinkage)
    margin = math.sqrt(shrinkage * max(proportion * (1 - proportion), 0) + shrinkage**2 / 4) / (1 + shrinkage)
    return max(centre - margin, 0.0), min(centre + margin, 1.0)


def _auc_interval(auc: float, rare: float, common: float) -> tuple[float, float]:
    """The 95% interval, by Hanley and McNeil's (1982) standard error."""
    q1, q2 = auc / (2 - auc), 2 * auc**2 / (1 + auc)
    variance = auc * (1 - auc) + (rare - 1) * (q1 - auc**2) + (common - 1) * (q2 - auc**2)
    margin = _Z_95 * math.sqrt(max(variance, 0) / (rare * common))
    return max(auc - margin, 0.0), min(auc + margin, 1.0)
