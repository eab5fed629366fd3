"""Quantile binning: replace each value by its bin's index, so that split finding sums bins instead of sorting rows.

Bin 0 is for missing values. A number x is in bin b when `edges[b - 1] < x <= edges[b]`; a level's bin is its code plus
1. Edges are float64, so a split on bins and the same split on values always agree.
"""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from haogua.algorithms.arrays import Flags, Floats, Integers, Matrix, aligned_zeros
from haogua.algorithms.runtime.intrinsics import N_COMPARED, count_below
from haogua.algorithms.runtime.jit import inline, kernel, unsigned
from haogua.algorithms.runtime.threads import blocks, map_in_order, run_all, threads_for

MISSING_BIN = 0
MAX_BINS = 65_535

_MIN_ROWS_FOR_EDGES, _MAX_ROWS_FOR_EDGES, _CELLS_FOR_EDGES = 20_000, 200_000, 20_000_000
_FEATURES_AT_ONCE = 16
_ONE_BIN_FOR_WIDTH_IN, _MAX_BINS_FOR_WIDTH = 8, 256
_MIN_EDGES_TO_FENCE = 16
_SPIKE, _ONE_SPIKE_IN_BINS = 10, 7
_TIE = 1e-9
_CELLS_PER_BLOCK = 65_536
# Vector comparisons take a feature's edges, padded to this many, followed by the last edge of each run of them.
_PADDED = N_COMPARED**2


class Values(Protocol):
    """Rows by features, as a `Matrix` is, but indexed only by a range of rows or by one column."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    def __len__(self) -> int: ...

    def __getitem__(self, key: Any, /) -> Matrix: ...


class Binned(NamedTuple):
    """A binned table. Feature f has the bins `starts[f]:starts[f + 1]` of `edges`, and of any histogram."""

    columns: NDArray[np.unsignedinteger[Any]]
    """Features by rows: uint8, or uint16 if any feature needs it."""
    starts: Integers
    edges: Floats
    is_category: Flags

    @property
    def level_counts(self) -> Integers:
        """The number of levels of each feature, and 0 for one that is a number."""
        return np.asarray((np.diff(self.starts) - 1) * self.is_category)


def hash_bins(binned: Binned, features: Iterable[int]) -> NDArray[np.uint64]:
    """A hash of each row's bins in these features."""
    by_bin = np.random.default_rng(0).integers(2**64, size=len(binned.edges), dtype=np.uint64)
    hashes = np.zeros(binned.columns.shape[1], np.uint64)
    for feature in features:
        hashes += by_bin[binned.starts[feature] :].take(binned.columns[feature])
    return hashes


def bin_table(values: Values, level_counts: Integers, weights: Floats, max_bins: int, n_threads: int) -> Binned:
    bins = find_bins(values, rows_for_edges(*values.shape), len(values), level_counts, weights, max_bins, n_threads)
    return bin_like(bins, values, n_threads)


def rows_for_edges(n_rows: int, n_features: int) -> Integers:
    """The rows from which bin edges are found: a fixed, sorted sample that one machine can hold."""
    size = min(_MAX_ROWS_FOR_EDGES, max(_MIN_ROWS_FOR_EDGES, _CELLS_FOR_EDGES // n_features))
    if n_rows <= size:
        return np.arange(n_rows)
    return np.sort(np.random.default_rng(0).choice(n_rows, size, replace=False, shuffle=False))


def find_bins(
    values: Values, rows: Integers, n_rows: int, level_counts: Integers, weights: Floats, max_bins: int, n_threads: int
) -> Binned:
    """Find bin edges from some `rows` of a table of `n_rows`. Return a binned table with no rows."""
    weights, is_sample = weights[rows], len(rows) < n_rows
    uneven_weights = None if weights.min() == weights.max() else weights

    def edges_of(features: slice) -> list[Floats]:
        columns: Iterable[Matrix]
        if isinstance(values, np.ndarray):  # a row's neighbouring cells come with one load
            columns = (values[:, features] if len(rows) == len(values) else values[rows, features]).T
        else:
            columns = (values[:, feature][rows] for feature in range(features.start, features.stop))
        return [
            np.full(n_levels + 1, np.inf)
            if n_levels
            else np.concatenate([[-np.inf], find_edges(column, uneven_weights, max_bins, is_sample), [np.inf]])
            for column, n_levels in zip(columns, level_counts[features], strict=True)
        ]

    n_threads = threads_for(10 * len(rows) * len(level_counts), n_threads)
    groups = blocks(len(level_counts), min(_FEATURES_AT_ONCE, -(-len(level_counts) // n_threads)))
    return bins_of([own for group in map_in_order(edges_of, groups, n_threads) for own in group], level_counts > 0)


def bins_of(edges: list[Floats], is_category: Flags) -> Binned:
    """A binned table with these edges for each feature, and no rows."""
    sizes = [len(own) for own in edges]
    columns = np.empty((len(edges), 0), np.uint8 if max(sizes) <= 256 else np.uint16)
    return Binned(columns, np.cumsum([0, *sizes], dtype=np.int64), np.concatenate(edges), is_category)


def bin_like(bins: Binned, values: Values, n_threads: int, features: Integers | None = None) -> Binned:
    """Bin `values` with existing edges, which may cover only some `features`."""
    binned = bins._replace(columns=np.empty((len(bins.columns), len(values)), bins.columns.dtype))
    chosen = slice(None) if features is None or len(features) == values.shape[1] else features

    def assign(rows: slice) -> None:
        block = np.array(values[rows].T[chosen], np.float64, order="C")
        _assign_bins(
            block,
            rows.start,
            binned,
            np.empty(block.shape[1], np.uint32),
            aligned_zeros((_PADDED + N_COMPARED,), float),
        )

    all_rows = blocks(len(values), max(256, _CELLS_PER_BLOCK // values.shape[1]))
    run_all(assign, all_rows, threads_for(8 * binned.columns.size, n_threads))
    return binned


def find_edges(column: Matrix, weights: Floats | None, max_bins: int, is_sample: bool = False) -> Floats:
    """Cut between every two distinct values if there are few.

    Otherwise most cuts make bins of about equal weight, and the rest divide the widest of those, which would join a
    long tail, or the far side of a gap, to ordinary rows. A sample also gets a bin beyond each of its ends.
    """
    order = None if weights is None else np.argsort(column)
    ordered = np.sort(column) if order is None else column[order]
    ordered = ordered[: np.searchsorted(ordered, ordered.dtype.type(np.nan))]  # missing cells sort last
    is_first = np.ones(len(ordered) + 1, bool)
    np.not_equal(ordered[1:], ordered[:-1], out=is_first[1:-1])
    bounds = np.flatnonzero(is_first)
    firsts = bounds[1:-1]  # of every distinct value but the lowest
    if len(firsts) >= max_bins:
        if weights is None:
            upto = bounds[1:].astype(np.float64)
            masses = upto - bounds[:-1]
        else:
            masses = np.add.reduceat(weights[order][: len(ordered)], bounds[:-1])
            upto = np.cumsum(masses)
        n_bins = max_bins - 2 * (is_sample and max_bins > 2 * _MIN_EDGES_TO_FENCE)
        firsts = firsts[_cuts(ordered.astype(np.float64, copy=False), bounds, masses, upto, n_bins)]
    edges = midpoints(ordered[firsts - 1].astype(np.float64), ordered[firsts].astype(np.float64))
    if not (is_sample and _MIN_EDGES_TO_FENCE <= len(edges) < max_bins - 2):
        return edges
    ends = ordered[[0, -1]].astype(np.float64)
    with np.errstate(over="ignore"):
        fences = np.nan_to_num(ends + (ends - edges[[0, -1]]))
    return np.unique(np.append(edges, fences))


def midpoints(lower: Floats, upper: Floats) -> Floats:
    """Thresholds t with lower <= t < upper, even for neighbouring floats."""
    middle = lower / 2 + upper / 2
    return np.where(middle < upper, middle, lower)


def _cuts(ordered: Floats, firsts: Integers, masses: Floats, upto: Floats, max_bins: int) -> Integers:
    """The indices of the distinct values after which to cut.

    Each distinct value starts at its entry in `firsts`, and `upto` is the cumulative sum of their `masses`.
    """
    for_width = min(max_bins // _ONE_BIN_FOR_WIDTH_IN, _MAX_BINS_FOR_WIDTH)
    n_even, spikes = max_bins - for_width, _spikes(masses, for_width // _ONE_SPIKE_IN_BINS)
    # A common value, such as 0 in a column of amounts, counts for two bins at most. That is enough to give it a bin of
    # its own, and leaves the others for the rest of the column.
    uncapped = masses
    for _ in range(20):
        ceiling = 2 * masses.sum() / n_even
        if masses.max() <= 1.01 * ceiling:
            break
        masses = np.minimum(masses, ceiling)
    upto = upto if masses is uncapped else np.cumsum(masses)
    # A value goes to the bin that the middle of its mass falls in.
    bounds = (np.arange(1, n_even) - _TIE) * (upto[-1] / n_even)
    straddling = np.searchsorted(upto, bounds)
    cuts = np.unique(straddling - (upto[straddling] - masses[straddling] / 2 >= bounds))
    cuts = np.unique(np.concatenate([cuts, spikes - 1, spikes]))
    cuts = cuts[(cuts >= 0) & (cuts < len(masses) - 1)]
    bins = np.zeros((2, min(max_bins, len(cuts) + 1 + _MAX_BINS_FOR_WIDTH)), np.int64)
    bins[0, 1 : len(cuts) + 1], bins[1, : len(cuts)], bins[1, len(cuts)] = cuts + 1, cuts, len(masses) - 1
    count = _divide_widest(ordered, firsts, upto, bins[0], bins[1], len(cuts) + 1, np.empty(max_bins))
    return np.sort(bins[1, :count])[:-1]


def _spikes(masses: Floats, max_count: int) -> Integers:
    """Point masses, such as a code among measurements: values far commoner than their neighbours and the median."""
    if masses.max() < _SPIKE * masses.min():
        return np.empty(0, np.int64)
    heavy = np.flatnonzero(masses[1:-1] >= _SPIKE * np.maximum(masses[:-2], masses[2:])) + 1
    ends = [end for end, beside in ((0, 1), (len(masses) - 1, -2)) if masses[end] >= _SPIKE * masses[beside]]
    if len(heavy := np.append(heavy, np.array(ends, np.int64))):
        heavy = heavy[masses[heavy] >= _SPIKE * np.median(masses)]
    return heavy[np.argsort(-masses[heavy], kind="stable")[:max_count]]


@kernel
def _divide_widest(
    ordered: Floats, firsts: Integers, upto: Floats, lows: Integers, highs: Integers, count: int, errors: Floats
) -> int:
    """Halve the range of the bin with the most weight × width², while there is room. Return the number of bins.

    A bin holds the distinct values from its entry in `lows` to that in `highs`.
    """
    for own in range(count):
        errors[own] = _bin_error(ordered, firsts, upto, lows[own], highs[own])
    while count < len(lows):
        widest, to_beat = 0, 0.0
        for own in range(count):
            if errors[unsigned(own)] > to_beat:
                widest, to_beat = own, errors[own] * (1 + _TIE)
        if errors[widest] == 0:
            break
        left, right = lows[widest], highs[widest]
        middle = ordered[firsts[left]] * (0.5 - _TIE) + ordered[firsts[right]] * (0.5 + _TIE)
        while right - left > 1:
            between = (left + right) // 2
            left, right = (between, right) if ordered[firsts[between]] <= middle else (left, between)
        lows[count], highs[count], highs[widest] = right, highs[widest], left
        errors[widest] = _bin_error(ordered, firsts, upto, lows[widest], left)
        errors[count] = _bin_error(ordered, firsts, upto, right, highs[count])
        count += 1
    return count


@inline
def _bin_error(ordered: Floats, firsts: Integers, upto: Floats, low: int, high: int) -> float:
    share = (upto[high] - (upto[low - 1] if low else 0.0)) / upto[len(upto) - 1]
    return float(math.sqrt(share) * (ordered[firsts[high]] / 2 - ordered[firsts[low]] / 2))


@kernel
def _assign_bins(block: Floats, first_row: int, binned: Binned, found: NDArray[np.uint32], padded: Floats) -> None:
    for feature in range(len(block)):
        values = block[feature]
        bins = binned.columns[feature][first_row:]
        if binned.is_category[feature]:
            for row in range(len(values)):
                bins[row] = int(values[row]) + 1 if values[row] >= 0 else MISSING_BIN
            continue
        edges = binned.edges[binned.starts[feature] :]
        width = binned.starts[feature + 1] - binned.starts[feature] - 1
        if width < _PADDED <= len(values):
            # Two vector comparisons: with the last edge of each run of edges, and then within the run.
            for place in range(_PADDED):
                padded[place] = edges[place] if place < width else np.inf
            for run in range(N_COMPARED):
                padded[_PADDED + run] = padded[N_COMPARED * (run + 1) - 1]
            for row in range(len(values)):
                first = N_COMPARED * count_below(padded, _PADDED, values[row])
                bins[row] = max(first + count_below(padded, first, values[row]), int(values[row] == values[row]))
            continue
        # A binary search for the last edge below each value. All rows take each step together, without a branch, so
        # the processor overlaps their loads.
        for row in range(len(values)):
            found[row] = 0
        while width > 1:
            half = width // 2
            for row in range(len(values)):
                found[row] += half * (edges[unsigned(found[row] + half)] < values[row])
            width -= half
        for row in range(len(values)):
            bins[row] = found[row] + 1 if values[row] == values[row] else MISSING_BIN
