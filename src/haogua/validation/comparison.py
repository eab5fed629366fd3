"""How sure a score is, and whether a model beats the baseline by more than luck."""

import math
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

from haogua.validation.objectives import Objective
from haogua.validation.outcomes import Outcomes
from haogua.validation.predictions import answers_in, as_answers, squared_errors
from haogua.validation.scores import Comparison, Standing

Interval: TypeAlias = tuple[float, float]

_Z_95 = 1.96
# A claim may rest on either of two tests, so each is held to 1 in 200.
_Z_CLAIM = 2.576
# Folds share training rows, which widens a pooled AUC's spread: at 2.576, 3% of simulated tables of noise passed.
_Z_RANKS = 3.5
_FEWEST_TO_RANK = 10
# A few percent more error is no sign, since the stricter folds also have fewer rows to learn from.
_HARDER_BY, _LATEST_HARDER_BY, _Z_HARDER = 1.05, 1.2, 3.0


def compare(
    model: Outcomes,
    baseline: Outcomes,
    auc: float | None,
    groups: NDArray[Any] | None = None,
    periods: NDArray[Any] | None = None,
) -> Comparison:
    """Compare row by row. Rows of one group count as one observation. `auc` is that of two classes, if there is one.

    In a forward test, errors come in runs. A lead must then also hold across the `periods`, and the interval is for the
    score of the next period.
    """
    units = _Units(model.weights, np.arange(len(model.truth)) if groups is None else groups, periods)
    return _compare_classes(model, baseline, auc, units) if model.classes else _compare_numbers(model, baseline, units)


def across_periods(score: float, interval: Interval, by_period: NDArray[Any], highest: float = 1) -> Interval:
    """Widen an interval by as much as the periods' scores differ beyond their rows' own noise.

    This is the prediction interval of a random-effects meta-analysis (Higgins, Thompson and Spiegelhalter, 2009).
    """
    if (count := len(by_period := by_period[np.isfinite(by_period)])) < 2:
        return interval
    within = count * ((interval[1] - interval[0]) / (2 * _Z_95)) ** 2
    more = stdtrit(count - 1, 0.975) * math.sqrt(max(by_period.var(ddof=1) - within, 0) * (1 + 1 / count))
    below, above = math.hypot(score - interval[0], more), math.hypot(interval[1] - score, more)
    return max(score - below, 0.0), min(score + above, highest)


def is_clearly_harder(
    stricter: Outcomes,
    rows: NDArray[Any],
    usual: Outcomes,
    usual_rows: NDArray[Any],
    latest: NDArray[Any],
    *,
    loses_lead: bool,
) -> bool:
    """Whether a stricter way of holding rows out gives clearly larger errors than the usual way.

    That shows on the rows that both scored if the usual folds leak. If the table itself changes with time, it shows
    instead in the stricter way's rows, or its `latest` ones, against all of the usual way's.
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


def _losses(outcomes: Outcomes, by_probability: bool) -> NDArray[np.float64]:
    if not outcomes.classes:
        return np.asarray(np.abs(outcomes.predicted - outcomes.truth))
    answers = answers_in(outcomes if by_probability else replace(outcomes, scores=None))
    return squared_errors(answers, as_answers(outcomes.truth, len(outcomes.classes)))


class _Units:
    """The independent observations, and how many of equal weight they are worth (Kish's effective size)."""

    def __init__(self, weights: NDArray[np.float64], groups: NDArray[Any], periods: NDArray[Any] | None) -> None:
        self.shares = weights / weights.sum()
        self.groups = groups
        in_period = np.empty((0, len(weights))) if periods is None else periods == np.unique(periods)[:, None]
        self.period_shares = in_period * weights / (in_period @ weights)[:, None]
        self.distinct = int(np.count_nonzero(np.bincount(groups)))
        self.count = self.count_among(np.ones(len(weights), bool))

    def count_among(self, rows: NDArray[np.bool_]) -> float:
        return float((self.shares @ rows) ** 2 / self.squared_sums(rows))

    def mean(self, by_row: NDArray[Any]) -> float:
        return float(self.shares @ by_row)

    def squared_sums(self, by_row: NDArray[Any]) -> float:
        return float(np.square(np.bincount(self.groups, self.shares * by_row)).sum())

    def is_clearly_positive(self, gains: NDArray[Any]) -> bool:
        """The sign-flip test in its normal form, which for right and wrong answers is McNemar's."""
        is_clear = self.mean(gains) > _Z_CLAIM * math.sqrt(self.squared_sums(gains))
        return is_clear and _holds_across(self.by_period(gains))

    def by_period(self, by_row: NDArray[Any]) -> NDArray[np.float64]:
        return np.asarray((self.period_shares * by_row).sum(axis=1))


def _holds_across(gains: NDArray[np.float64]) -> bool:
    """Whether the periods' gains are all positive, or are so by a one-sided t-test at 5%."""
    if (count := len(gains := gains[np.isfinite(gains)])) < 2 or (gains > 0).all():
        return True
    return bool(gains.mean() > stdtrit(count - 1, 0.95) * gains.std(ddof=1) / math.sqrt(count))


def _compare_classes(model: Outcomes, baseline: Outcomes, auc: float | None, units: _Units) -> Comparison:
    right = (model.predicted == model.truth).astype(np.float64)
    gains = right - (baseline.predicted == model.truth)
    standing: Standing = "unproven" if units.mean(gains) > 1e-12 else "no_better"
    if units.is_clearly_positive(gains):
        standing = "better"
    auc_interval = None
    if auc is not None:
        sizes = units.count_among(model.truth == 0), units.count_among(model.truth == 1)
        by_chance = math.sqrt((sum(sizes) + 1) / (12 * math.prod(sizes)))  # Mann and Whitney's standard error
        if round(min(sizes)) >= _FEWEST_TO_RANK:
            aucs = _aucs(model, units.period_shares)
            auc_interval = across_periods(auc, _auc_interval(auc, *sorted(sizes)), aucs)
            # A forecast may rank the rows too, by their period or their weekday.
            to_beat = (
                np.maximum(0.5, _aucs(baseline, np.vstack([units.shares, units.period_shares]))) if len(aucs) else [0.5]
            )
            ranks_better = auc - to_beat[0] > _Z_RANKS * by_chance and _holds_across(aucs - to_beat[1:])
            # A rare class may never be the likelier one, and yet be well told apart.
            if standing != "better" and ranks_better:
                return Comparison("auc", auc_interval, "ranks", units.distinct, auc_interval)
    interval = across_periods(
        units.mean(right), _wilson_interval(units.mean(right), units.count), units.by_period(right)
    )
    return Comparison("accuracy", interval, standing, units.distinct, auc_interval)


def _aucs(outcomes: Outcomes, weightings: NDArray[np.float64]) -> NDArray[np.float64]:
    if outcomes.scores is None or not len(weightings):
        return np.empty(0)
    return Objective("auc", 1).values(outcomes.truth, outcomes.scores, outcomes.predicted, weightings)


def _compare_numbers(model: Outcomes, baseline: Outcomes, units: _Units) -> Comparison:
    misses, baseline_misses = np.abs(model.predicted - model.truth), np.abs(baseline.predicted - model.truth)
    scale = max(misses.max(), baseline_misses.max()) or 1.0  # fourth powers are summed below
    squared_gains = (baseline_misses / scale) ** 2 - (misses / scale) ** 2
    # A few huge values drown the test on squares, so there is also Wilcoxon's, on the gains in plain misses.
    # Those are against the median, since on a skewed target any guess near it misses by less than the mean does.
    median = np.quantile(model.truth, 0.5, weights=model.weights, method="inverted_cdf")
    rivals = [np.abs(median - model.truth), *([baseline_misses] if len(units.period_shares) else [])]
    wins_by_ranks = all(units.is_clearly_positive(_signed_ranks(rival - misses)) for rival in rivals)

    standing: Standing = "no_better"
    if units.mean(squared_gains) > 0 and units.mean(misses) < units.mean(baseline_misses):
        clear = units.is_clearly_positive(squared_gains) or wins_by_ranks
        standing = "better" if clear else "unproven"
    if round(units.count) < 2:
        return Comparison("mae", None, standing, units.distinct)
    mae = units.mean(misses)
    error = scale * math.sqrt(units.squared_sums((misses - mae) / scale) * units.count / (units.count - 1))
    margin = float(stdtrit(units.count - 1, 0.975) * error)
    interval = across_periods(mae, (max(mae - margin, 0.0), mae + margin), units.by_period(misses), math.inf)
    return Comparison("mae", interval, standing, units.distinct)


def _signed_ranks(gains: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.asarray(np.sign(gains) * np.searchsorted(np.sort(np.abs(gains)), np.abs(gains), "right"))


def _wilson_interval(share: float, count: float) -> tuple[float, float]:
    pull = _Z_95**2 / count
    centre = (share + pull / 2) / (1 + pull)
    margin = math.sqrt(pull * max(share * (1 - share), 0) + pull**2 / 4) / (1 + pull)
    return max(centre - margin, 0.0), min(centre + margin, 1.0)


def _auc_interval(auc: float, rare: float, common: float) -> tuple[float, float]:
    """By Hanley and McNeil's (1982) standard error."""
    spread = (
        auc * (1 - auc) + (rare - 1) * (auc / (2 - auc) - auc**2) + (common - 1) * (2 * auc**2 / (1 + auc) - auc**2)
    )
    margin = _Z_95 * math.sqrt(max(spread, 0) / (rare * common))
    return max(auc - margin, 0.0), min(auc + margin, 1.0)
