"""Binning one feature against a binary target. As in credit scoring, its classes are "bad" and "good"."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import chdtri

from haogua.algorithms.arrays import Flags, Floats, Integers, require, require_finite
from haogua.algorithms.scorecard.partition import best_partition, log_likelihood, weight_of_evidence

_MIN_FINE_BINS, _MAX_FINE_BINS = 25, 100
_PENALTY, _LEVEL_PENALTY = 1.5, 0.5  # the log-likelihood that a bin must add
# At 5%, weak columns were lost that together raised the held-out AUC.
_SIGNIFICANCE = 0.2
_ROUNDNESS = 2.0  # how much more log-likelihood an edge such as 654 must add than one such as 650
_GAPS_SIGNIFICANCE = 0.02
_MANY_LEVELS, _MANY_LEVELS_SIGNIFICANCE = 5, 0.02  # sorting many levels makes noise look like a strong column
_SEARCH_DEGREES = 5  # allows for choosing a number's edges: in simulation, about a tenth of noise columns then pass
_MIN_ROWS, _MIN_ROWS_TO_TEST = 30, 5
_CHI_SQUARED_99 = 6.63
_ROUNDING = 1e-9


@dataclass(frozen=True)
class Bins:
    """A feature's bins: its intervals or groups of levels, one for each special code, and last the missing."""

    edges: Floats
    """Of a number. Bin i holds `edges[i - 1] <= x < edges[i]`."""
    special: Floats
    """Of a number: values that belong to no interval."""
    level_bins: Integers
    """Of a category: each level's bin. It is empty for a number."""
    good: Floats
    bad: Floats
    """The total weight of each class in each bin."""
    woe: Floats

    @property
    def information_values(self) -> Floats:
        return np.asarray((self.bad / self.bad.sum() - self.good / self.good.sum()) * self.woe)

    def of(self, values: NDArray[Any]) -> Integers:
        """Each value's bin."""
        return _bins_of(np.asarray(values, np.float64), self.edges, self.special, self.level_bins, len(self.woe))

    def reversed(self) -> "Bins":
        return replace(self, good=self.bad, bad=self.good, woe=0.0 - self.woe)

    def check(self, n_levels: int) -> None:
        n_bins = self.woe.size
        for values in self.good, self.bad, self.woe:
            require_finite(values, (n_bins,), "bins")
        for counts in self.good, self.bad:
            require((counts >= 0).all() and 0 < counts.sum() < np.inf, "counts")
        for values in self.edges, self.special:
            require_finite(values, (0 if n_levels else values.size,), "edges")
            require(values[1:] > values[:-1], "order of edges")
        require(self.level_bins.shape == (n_levels,), "levels")
        require((self.level_bins >= 0) & (self.level_bins < n_bins), "bins of levels")
        require(n_levels or n_bins == len(self.edges) + len(self.special) + 2, "number of bins")


class Limits(NamedTuple):
    max_bins: int
    min_bin_share: float
    min_level_share: float

    @property
    def n_fine_bins(self) -> int:
        """Each is about as large as the smallest bin that is allowed."""
        return max(_MIN_FINE_BINS, round(1 / max(self.min_bin_share, 1 / _MAX_FINE_BINS)))


class Request(NamedTuple):
    """What the user has fixed for one feature."""

    directions: tuple[int, ...]
    """Those that the bad rate may take as a number rises: 1 is up, -1 down, and 0 any way."""
    special: Floats
    """Values, or codes of levels, in ascending order."""
    edges: Floats | None = None
    groups: Integers | None = None
    """Each level's group."""
    level_order: Integers | None = None
    """The codes from low to high, of levels that have an order, such as grades."""

    @property
    def is_directed(self) -> bool:
        return self.directions in ((1,), (-1,))

    @property
    def is_fixed(self) -> bool:
        return self.edges is not None or self.groups is not None


class Sample(NamedTuple):
    is_bad: Flags
    weights: Floats
    totals: Floats
    """The weight of the good rows, and of the bad."""
    worth: tuple[float, float]
    """For each class, how many independent rows a unit of weight is worth in a test."""

    def as_evidence(self, counts: Floats) -> Floats:
        return np.asarray((counts.T * self.worth).T)

    def tally(self, bins: Integers, n_bins: int) -> Floats:
        """Shape (2, bins): the good, and the bad."""
        cells = bins + bins
        cells += self.is_bad
        return np.array(np.bincount(cells, self.weights, 2 * n_bins).reshape(n_bins, 2).T, np.float64, order="C")


def bin_feature(
    values: NDArray[Any], n_levels: int, sample: Sample, request: Request, limits: Limits
) -> tuple[Bins, Integers]:
    """The bins, and each row's bin."""
    edges, special, level_bins = np.empty(0), np.empty(0), np.empty(0, np.int64)
    if n_levels:
        codes = np.fmin(values, n_levels).astype(np.int64)  # a missing cell comes after the levels
        by_level = sample.tally(codes, n_levels + 1)
        level_bins, n_own = _group_levels(by_level[:, :-1], sample, request, limits)
        n_bins, lookup = n_own + 1, np.append(level_bins, n_own)
        rows, counts = lookup[codes], np.array([np.bincount(lookup, own, n_bins) for own in by_level], np.float64)
    else:
        values = np.ascontiguousarray(values, np.float64)
        request = _in_own_precision(request, values)
        edges, special = _choose_edges(values, sample, request, limits), request.special
        n_bins = len(edges) + len(special) + 2
        rows = _bins_of(values, edges, special, level_bins, n_bins)
        counts = sample.tally(rows, n_bins)
    good, bad = counts
    evidence = sample.as_evidence(counts)
    woe = weight_of_evidence(good, bad, sample.totals)
    apart = slice(n_bins - 1 - len(request.special), None)  # the bins that no least share applies to
    woe[apart][_is_unproven(evidence[0, apart], evidence[1, apart], evidence.sum(axis=1), limits)] = 0
    if apart.start <= 1 and not request.is_fixed:  # only gaps or codes could tell the classes apart
        filled = evidence[:, evidence.any(axis=0)]
        woe = woe if _differ(filled, filled.shape[1] - 1, _GAPS_SIGNIFICANCE) else np.zeros(n_bins)
    return Bins(edges, special, level_bins, good, bad, woe), rows


def _in_own_precision(request: Request, values: Floats) -> Request:
    """Where cells hold a given number in single precision, as 0.7 is 0.69999999, they count as that number."""

    def as_held(numbers: Floats) -> Floats:
        with np.errstate(over="ignore"):
            singles = numbers.astype(np.float32).astype(np.float64)
        is_single = np.isin(singles, values) & ~np.isin(numbers, values) & (numbers != np.floor(numbers))
        return np.where(is_single, singles, numbers)

    if len(request.special):
        request = request._replace(special=np.unique(as_held(request.special)))
    if request.edges is not None:
        request = request._replace(edges=np.unique(np.minimum(request.edges, as_held(request.edges))))
    return request


def _bins_of(values: Floats, edges: Floats, special: Floats, level_bins: Integers, n_bins: int) -> Integers:
    is_missing = np.isnan(values)
    if len(level_bins):
        return np.append(level_bins, n_bins - 1)[np.where(is_missing, -1, values).astype(np.int64)]
    # For a few edges this is several times quicker than a binary search.
    bins: Integers = np.add.reduce(values >= edges[:, None], axis=0, dtype=np.min_scalar_type(n_bins)).astype(np.int64)
    for own, code in enumerate(special, len(edges) + 1):
        bins[values == code] = own
    bins[is_missing] = n_bins - 1
    return bins


def _is_unproven(good: Floats, bad: Floats, totals: Floats, limits: Limits) -> Flags:
    """Whether a bin has only a few rows, whose bad rate could well be that of all rows (a G-test at 1%)."""
    shares = np.log(totals / totals.sum())
    statistics = 2 * (log_likelihood(good, bad) - good * shares[0] - bad * shares[1])
    is_small = good + bad < min(_MIN_ROWS, limits.min_bin_share * totals.sum()) * (1 - _ROUNDING)
    return np.asarray(is_small & ((statistics < _CHI_SQUARED_99) | (good + bad < _MIN_ROWS_TO_TEST - _ROUNDING)))


def _choose_edges(values: Floats, sample: Sample, request: Request, limits: Limits) -> Floats:
    if request.edges is not None and not request.is_directed:
        return request.edges
    is_ordinary = ~np.isnan(values) & ~np.isin(values, request.special)
    if not is_ordinary.any():
        return np.empty(0)
    rows = values.argsort() if is_ordinary.all() else np.flatnonzero(is_ordinary)[values[is_ordinary].argsort()]
    ordered, weights, is_bad = values[rows], sample.weights[rows], sample.is_bad[rows]
    candidates = _fine_edges(ordered, weights, limits.n_fine_bins) if request.edges is None else request.edges
    ends = np.r_[0, np.searchsorted(ordered, candidates), len(rows)]
    counts, is_filled = np.zeros((2, len(candidates) + 1)), np.diff(ends) > 0
    counts[:, is_filled] = [np.add.reduceat(weights * own, ends[:-1][is_filled]) for own in (~is_bad, is_bad)]
    if request.edges is not None:  # only those that break the direction are removed
        return candidates[best_partition(counts, sample.totals, request.directions, 0, counts.shape[1], 0) - 1]
    min_weight = limits.min_bin_share * sample.totals.sum()
    penalties = _PENALTY + _ROUNDNESS * (0.5 - np.r_[0, _roundness(candidates), 0])
    cuts = best_partition(
        counts, sample.totals, request.directions, min_weight, limits.max_bins, penalties, sample.worth
    )
    merged = sample.as_evidence(np.add.reduceat(counts, np.r_[0, cuts], axis=1))
    return candidates[cuts - 1] if _differ(merged, min(len(candidates), _SEARCH_DEGREES)) else np.empty(0)


def _differ(counts: Floats, degrees: int, significance: float = _SIGNIFICANCE) -> bool:
    """Whether these bins' bad rates differ by more than chance (a G-test). A search finds some split even in noise."""
    statistic = 2 * (log_likelihood(*counts).sum() - log_likelihood(*counts.sum(axis=1)))
    return bool(degrees and statistic > chdtri(degrees, significance))


def _fine_edges(ordered: Floats, weights: Floats, n_bins: int) -> Floats:
    """The candidates: the roundest number near each quantile, and one on each side of a frequent value."""
    lasts = np.flatnonzero(ordered[1:] > ordered[:-1])
    if len(lasts) <= n_bins:
        return _roundest(ordered[lasts], ordered[lasts + 1])
    running = weights.cumsum()
    places = running[lasts] * (n_bins / running[-1])
    is_frequent = np.diff(places, prepend=0, append=n_bins) >= 1 - _ROUNDING
    stands_alone = is_frequent[:-1] | is_frequent[1:]
    is_first = (np.diff(np.floor(places + 0.5 + _ROUNDING)) > 0) | stands_alone[1:] | stands_alone[:-1]
    return _roundest(ordered[lasts[np.r_[True, is_first]]], ordered[lasts[np.r_[is_first, True]] + 1])


def _roundness(edges: Floats) -> Floats:
    """From 0 to 1: whether each edge is a multiple of 5 and of 10 in the last digit that its neighbours need."""
    if len(edges) < 3:
        return np.full(len(edges), 0.5)
    with np.errstate(all="ignore"):
        units = edges / 10 ** np.floor(np.log10(np.gradient(edges)))
        return np.asarray(np.mean([np.abs(units / step - np.round(units / step)) < 1e-6 for step in (5, 10)], axis=0))


def _roundest(lower: Floats, upper: Floats) -> Floats:
    """In each interval (lower, upper], a number with as few digits as any."""
    found = upper
    with np.errstate(all="ignore"):  # an overflow fails the comparisons below
        exponents = np.floor(np.log10(upper - lower))
        # Dividing by an exact power of ten gives the very float that the decimal is read as.
        times, over = 10 ** np.maximum(exponents, 0), 10 ** np.maximum(-exponents, 0)
        for step in 1, 5, 10:
            nearest = np.round(upper * over / times / step) * step
            multiples = (nearest - step * (nearest * times / over > upper)) * times / over
            is_above = (lower < multiples) & (lower != multiples.astype(np.float32))  # a float32 0.7 is under 0.7
            found = np.where(is_above & (multiples <= upper), multiples, found)
    return np.asarray(found + 0.0)


def _group_levels(counts: Floats, sample: Sample, request: Request, limits: Limits) -> tuple[Integers, int]:
    """Each level's bin, and the number of bins. A level without rows counts as missing, as an unseen one does."""
    sizes, special = counts.sum(axis=0), request.special.astype(np.int64)
    is_ordinary = sizes > 0 if request.groups is None else np.ones(len(sizes), bool)
    is_ordinary[special] = False
    groups = np.empty(0, np.int64)
    if request.groups is not None:
        groups = np.unique(request.groups[is_ordinary], return_inverse=True)[1]
    elif is_ordinary.any():
        own, order = counts[:, is_ordinary], request.level_order
        ranks = None if order is None else np.argsort(order)[is_ordinary].argsort().argsort()
        merged = None if ranks is None else _merge_neighbours(own, ranks, sample, request, limits)
        groups = _merge_levels(own, sample, limits) if merged is None else merged
    n_groups = int(groups.max(initial=-1)) + 1
    level_bins = np.full(len(sizes), n_groups + len(special))
    level_bins[is_ordinary], level_bins[special] = groups, n_groups + np.arange(len(special))
    return level_bins, n_groups + len(special)


def _merge_neighbours(
    counts: Floats, ranks: Integers, sample: Sample, request: Request, limits: Limits
) -> Integers | None:
    """Bin ordered levels as a number. None if no direction was given, and the levels' bad rates refute the order."""
    ordered, min_weight = counts[:, ranks.argsort()], limits.min_bin_share * sample.totals.sum()
    cuts = best_partition(
        ordered, sample.totals, request.directions, min_weight, limits.max_bins, _PENALTY, sample.worth
    )
    fine = sample.as_evidence(ordered)
    merged = np.add.reduceat(fine, np.r_[0, cuts], axis=1)
    if not request.is_directed:
        lost, degrees = 2 * (log_likelihood(*fine).sum() - log_likelihood(*merged).sum()), len(ranks) - len(cuts) - 1
        gained = 2 * (log_likelihood(*merged).sum() - log_likelihood(*merged.sum(axis=1)))
        # On many rows any merging loses something significant, so the loss must also be large.
        if degrees and lost > max(chdtri(degrees, _MANY_LEVELS_SIGNIFICANCE), degrees + gained / 4):
            return None
    cuts = cuts if _differ(merged, min(len(ranks) - 1, _SEARCH_DEGREES)) else cuts[:0]
    return np.searchsorted(cuts, ranks, side="right")


def _merge_levels(counts: Floats, sample: Sample, limits: Limits) -> Integers:
    """Pool the rare levels, sort by bad rate, and bin that order as a number's."""
    totals = sample.totals
    is_rare = counts.sum(axis=0) < limits.min_level_share * totals.sum() * (1 - _ROUNDING)
    units = np.unique(np.where(is_rare, -1, np.arange(len(is_rare))), return_inverse=True)[1]
    good, bad = (np.bincount(units, own).astype(np.float64) for own in counts)
    significance = _MANY_LEVELS_SIGNIFICANCE if len(good) > _MANY_LEVELS else _SIGNIFICANCE
    if not _differ(sample.as_evidence(np.array([good, bad])), len(good) - 1, significance):
        return np.zeros(len(units), np.int64)
    ranks = np.unique(weight_of_evidence(good, bad, totals).round(9), return_inverse=True)[1]
    if ranks.max() > _MAX_FINE_BINS:
        running = np.bincount(ranks, good + bad).cumsum()
        ranks = np.unique(np.floor(running * (_MAX_FINE_BINS / running[-1]) + _ROUNDING), return_inverse=True)[1][ranks]
    fine = np.array([np.bincount(ranks, own) for own in (good, bad)], np.float64)
    min_weight = limits.min_bin_share * totals.sum()
    cuts = best_partition(fine, totals, (1,), min_weight, limits.max_bins, _LEVEL_PENALTY, sample.worth)
    return np.searchsorted(cuts, ranks[units], side="right")
