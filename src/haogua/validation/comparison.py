"""How sure a score is, and whether a model beats the baseline by more than luck."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

from haogua.explain.scores import Comparison, Standing
from haogua.validation.outcomes import Outcomes

_Z_95 = 1.96
# A claim may rest on either of two tests, so each is held to 1 in 200.
_Z_CLAIM = 2.576
# Folds share training rows, which widens a pooled AUC's spread: at 2.576, 3% of simulated tables of noise passed.
_Z_RANKS = 3.5
_FEWEST_TO_RANK = 10


def compare(model: Outcomes, baseline: Outcomes, auc: float | None, groups: NDArray[Any] | None = None) -> Comparison:
    """Compare row by row. Rows of one group count as one observation. `auc` is that of two classes, if there is one."""
    units = _Units(model.weights, np.arange(len(model.truth)) if groups is None else groups)
    return _compare_classes(model, baseline, auc, units) if model.classes else _compare_numbers(model, baseline, units)


class _Units:
    """The independent observations, and how many of equal weight they are worth (Kish's effective size)."""

    def __init__(self, weights: NDArray[np.float64], groups: NDArray[Any]) -> None:
        self.shares = weights / weights.sum()
        self.groups = groups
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
        return self.mean(gains) > _Z_CLAIM * math.sqrt(self.squared_sums(gains))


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
            auc_interval = _auc_interval(auc, *sorted(sizes))
            # A rare class may never be the likelier one, and yet be well told apart.
            if standing != "better" and auc - 0.5 > _Z_RANKS * by_chance:
                return Comparison("auc", auc_interval, "ranks", units.distinct, auc_interval)
    interval = _wilson_interval(units.mean(right), units.count)
    return Comparison("accuracy", interval, standing, units.distinct, auc_interval)


def _compare_numbers(model: Outcomes, baseline: Outcomes, units: _Units) -> Comparison:
    misses, baseline_misses = np.abs(model.predicted - model.truth), np.abs(baseline.predicted - model.truth)
    scale = max(misses.max(), baseline_misses.max()) or 1.0  # fourth powers are summed below
    squared_gains = (baseline_misses / scale) ** 2 - (misses / scale) ** 2
    # A few huge values drown the test on squares, so there is also Wilcoxon's, on the gains in plain misses.
    # Those are against the median, since on a skewed target any guess near it misses by less than the mean does.
    median = np.quantile(model.truth, 0.5, weights=model.weights, method="inverted_cdf")
    plain_gains = np.abs(median - model.truth) - misses
    signed_ranks = np.sign(plain_gains) * np.searchsorted(np.sort(np.abs(plain_gains)), np.abs(plain_gains), "right")

    standing: Standing = "no_better"
    if units.mean(squared_gains) > 0 and units.mean(misses) < units.mean(baseline_misses):
        clear = units.is_clearly_positive(squared_gains) or units.is_clearly_positive(signed_ranks)
        standing = "better" if clear else "unproven"
    if round(units.count) < 2:
        return Comparison("mae", None, standing, units.distinct)
    mae = units.mean(misses)
    error = scale * math.sqrt(units.squared_sums((misses - mae) / scale) * units.count / (units.count - 1))
    margin = float(stdtrit(units.count - 1, 0.975) * error)
    return Comparison("mae", (max(mae - margin, 0.0), mae + margin), standing, units.distinct)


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
