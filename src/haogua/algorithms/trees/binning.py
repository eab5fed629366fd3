"""Replace each value by the number of its bin, so that a split search adds up bins instead of sorting rows.

Bin 0 is for missing cells. A number x is in bin b when `edges[b - 1] < x <= edges[b]`; a level's bin is its code plus
1. Edges are float64 and lie between values of the data, so a rule on bins and the same rule on values always agree.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from haogua.algorithms.arrays import Flags, Floats, Integers, Matrix
from haogua.algorithms.jit import kernel, unsigned
from haogua.algorithms.threads import blocks, map_in_order, run_all, threads_worth

MISSING_BIN = 0
MOST_BINS = 65_535

_MOST_ROWS_FOR_EDGES = 200_000
_CELLS_A_BLOCK = 65_536


class Binned(NamedTuple):
    """A binned table. Feature f has the bins `starts[f]:starts[f + 1]` of `edges`, and of any histogram."""

    columns: NDArray[np.unsignedinteger[Any]]
    """Features by rows: uint8, or uint16 if any feature needs it."""
    starts: Integers
    edges: Floats
    is_category: Flags


def bin_table(values: Matrix, level_counts: Integers, weights: Floats, max_bins: int, n_threads: int) -> Binned:
    n_rows, n_features = values.shape
    n_threads = threads_worth(20 * values.size, n_threads)
    sample: slice | Integers = slice(None)
    if n_rows > _MOST_ROWS_FOR_EDGES:
        sample = np.sort(np.random.default_rng(0).choice(n_rows, _MOST_ROWS_FOR_EDGES, replace=False, shuffle=False))
    sample_weights = None if weights.min() == weights.max() else weights[sample]

    def edges_of(feature: int) -> Floats:
        if level_counts[feature]:
            return np.full(level_counts[feature] + 1, np.inf)
        inner_edges = find_edges(values[:, feature][sample], sample_weights, max_bins)
        return np.concatenate([[-np.inf], inner_edges, [np.inf]])

    edges = list(map_in_order(edges_of, range(n_features), n_threads))
    sizes = [len(own) for own in edges]
    columns = np.empty((n_features, n_rows), np.uint8 if max(sizes) <= 256 else np.uint16)
    binned = Binned(columns, np.cumsum([0, *sizes], dtype=np.int64), np.concatenate(edges), level_counts > 0)

    all_rows = blocks(n_rows, max(256, _CELLS_A_BLOCK // n_features))
    run_all(lambda rows: assign_bins(values[rows], rows.start, binned), all_rows, n_threads)
    return binned


def assign_bins(values: Matrix, first_row: int, binned: Binned) -> None:
    """Fill in the bins of a block of rows."""
    _assign_bins(np.array(values.T, np.float64, order="C"), first_row, binned, np.empty(len(values), np.uint32))


def find_edges(column: Matrix, weights: Floats | None, max_bins: int) -> Floats:
    """Cut between every two distinct values if there are few, and otherwise into bins of about equal weight."""
    present = ~np.isnan(column)
    if weights is None:
        distinct, counts = np.unique(column[present], return_counts=True)
        masses = counts.astype(np.float64)
    else:
        distinct, positions = np.unique(column[present], return_inverse=True)
        masses = np.bincount(positions, weights[present]).astype(np.float64)
    cuts = np.arange(len(distinct) - 1) if len(distinct) <= max_bins else _cuts_of_equal_mass(masses, max_bins)
    return midpoints(distinct[cuts].astype(np.float64), distinct[cuts + 1].astype(np.float64))


def midpoints(lower: Floats, upper: Floats) -> Floats:
    """Thresholds t with lower <= t < upper, even for neighbouring floats."""
    middle = lower / 2 + upper / 2
    return np.where(middle < upper, middle, lower)


def _cuts_of_equal_mass(masses: Floats, max_bins: int) -> Integers:
    # A common value, such as 0 in a column of amounts, counts for two bins at most. That is enough to give it a bin of
    # its own, and leaves the others for the rest of the column.
    for _ in range(20):
        ceiling = 2 * masses.sum() / max_bins
        if masses.max() <= 1.01 * ceiling:
            break
        masses = np.minimum(masses, ceiling)
    upto = np.cumsum(masses)
    bins = np.minimum(((upto - masses / 2) * (max_bins / upto[-1]) + 1e-9).astype(np.int64), max_bins - 1)
    return np.flatnonzero(bins[1:] != bins[:-1])


@kernel
def _assign_bins(block: Floats, first_row: int, binned: Binned, found: NDArray[np.uint32]) -> None:
    for feature in range(len(block)):
        values = block[feature]
        bins = binned.columns[feature][first_row:]
        if binned.is_category[feature]:
            for row in range(len(values)):
                bins[row] = int(values[row]) + 1 if values[row] >= 0 else MISSING_BIN
            continue
        # A binary search for the last edge below each value. All rows take each step together, without a branch, so
        # the processor overlaps their loads.
        edges = binned.edges[binned.starts[feature] :]
        width = binned.starts[feature + 1] - binned.starts[feature] - 1
        for row in range(len(values)):
            found[row] = 0
        while width > 1:
            half = width // 2
            for row in range(len(values)):
                found[row] += half * (edges[unsigned(found[row] + half)] < values[row])
            width -= half
        for row in range(len(values)):
            bins[row] = found[row] + 1 if values[row] == values[row] else MISSING_BIN
