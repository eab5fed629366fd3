"""A histogram of each column: by deciles for a number, and by the commonest levels for a category."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from haogua.tables.encoding import Numbers

UNSEEN = -1
"""The code of a level that the training table lacked."""
NEW, BLANK = -2, -1
"""The positions of unseen levels and of missing cells in a column's counts."""
MEDIAN = 4
"""The position of the median in a numeric column's edges."""

_NUMBER_BINS = 10
_MAX_LEVELS = 40
_MIN_AMONG_MANY = 10
_SINGLE_PRECISION = 1e-7


@dataclass(frozen=True)
class Histograms:
    """The histograms of a table. Both arrays have one row per column."""

    edges: Numbers
    """The values at which a number's bins end, or the codes of the levels that have bins. NaN fills the row."""
    counts: Numbers
    """A count for each edge, followed by those of all other values, of unseen levels and of blanks."""

    def check(self, level_counts: NDArray[np.int64]) -> None:
        """Raise ValueError unless a record that came from a file is valid."""
        edges, counts = self.edges, self.counts
        if edges.ndim != 2 or len(edges) != len(level_counts) or not 1 <= edges.shape[1] <= _MAX_LEVELS:
            raise ValueError("shape of the bins")
        if counts.shape != (len(edges), edges.shape[1] + 3) or not ((counts >= 0) & (counts < 2**62)).all():
            raise ValueError("counts")
        if np.isinf(edges).any() or (edges[:, 1:] < np.fmax.accumulate(edges, axis=1)[:, :-1]).any():
            raise ValueError("edges")
        codes = np.nan_to_num(edges[level_counts > 0])
        if ((codes < 0) | (codes >= level_counts[level_counts > 0, None]) | (codes % 1 != 0)).any():
            raise ValueError("levels of the bins")
        if (counts.sum(axis=1) < 1).any() or counts[:, : NEW - 1][np.isnan(edges)].any():
            raise ValueError("counts")


def histograms_of(cells: Numbers, level_counts: NDArray[np.int64]) -> Histograms:
    """Choose bins and count. `cells` has shape (columns, rows), each row sorted with NaN last."""
    categories = np.flatnonzero(level_counts)
    common = [_common_levels(cells[column]) for column in categories]
    edges = np.full((len(cells), max([_NUMBER_BINS - 1, *map(len, common)])), np.nan)
    filled = cells.shape[1] - np.count_nonzero(np.isnan(cells), axis=1)
    places = (filled[:, None] * np.arange(1, _NUMBER_BINS) - 1) // _NUMBER_BINS
    edges[:, : _NUMBER_BINS - 1] = np.take_along_axis(cells, places, axis=1)
    edges[categories] = np.nan
    for column, codes in zip(categories, common, strict=True):
        edges[column, : len(codes)] = codes
    return Histograms(edges, count_in(edges, cells, level_counts))


def count_in(edges: Numbers, cells: Numbers, level_counts: NDArray[np.int64]) -> Numbers:
    """The `counts` of cells that are ordered as for `histograms_of`."""
    counts = np.zeros((len(edges), edges.shape[1] + 3))
    counts[:, BLANK] = np.count_nonzero(np.isnan(cells), axis=1)
    up_to = np.array([own.searchsorted(ends, "right") for own, ends in zip(cells, _bin_ends(edges), strict=True)])
    counts[:, : NEW - 1] = np.diff(up_to, axis=1, prepend=0)
    for column in np.flatnonzero(level_counts):
        own, codes = cells[column], edges[column]
        counts[column, : NEW - 1] = own.searchsorted(codes, "right") - own.searchsorted(codes)
        counts[column, NEW] = own.searchsorted(UNSEEN, "right")
    counts[:, : NEW - 1][np.isnan(edges)] = 0
    counts[:, NEW - 1] = cells.shape[1] - counts.sum(axis=1)
    return counts


def bins_of(edges: Numbers, cells: Numbers, *, has_levels: bool) -> NDArray[np.int64]:
    """The bin index of each cell of one column."""
    rest = len(edges)
    ends = (edges if has_levels else _bin_ends(edges[None])[0])[~np.isnan(edges)]
    has_bin = np.isin(cells, ends) if has_levels else cells <= ends.max(initial=-np.inf)
    bins = np.where(has_bin, ends.searchsorted(cells), rest)
    return np.select([np.isnan(cells), has_levels & (cells == UNSEEN)], [rest + 2, rest + 1], bins).astype(np.int64)


def sorted_columns(rows: NDArray[Any]) -> Numbers:
    """Transpose and sort a (rows, columns) matrix, as `histograms_of` needs it."""
    cells = np.array(rows.T, np.float64, order="C")
    cells.sort(axis=1)
    return cells


def excludes_edge(edges: Numbers) -> NDArray[np.bool_]:
    """Whether each bin excludes its edge. A value that spans several deciles thus gets the next bin to itself."""
    repeats = np.zeros(edges.shape, bool)
    repeats[..., :-1] = edges[..., :-1] == edges[..., 1:]
    return repeats


def _bin_ends(edges: Numbers) -> Numbers:
    """The edges plus a tolerance, so that 0.1 is in the same bin in single and in double precision."""
    with np.errstate(over="ignore"):
        spread = np.fmax.reduce(edges, axis=1, keepdims=True) - edges[:, :1]
        slack = np.fmin(np.abs(edges) * _SINGLE_PRECISION, np.where(spread > 0, spread / 1000, np.inf))
        ends = np.where(excludes_edge(edges), np.nextafter(edges - slack, -np.inf), edges + slack)
    return np.fmax.accumulate(ends, axis=1)  # edges within the tolerance of each other would end out of order


def _common_levels(codes: Numbers) -> NDArray[np.intp]:
    counts = np.bincount(codes[codes >= 0].astype(np.intp))
    # Among many rare levels, the commonest are so by chance, and would seem to have become rarer in any new table.
    min_count = 2 if np.count_nonzero(counts) <= _MAX_LEVELS else _MIN_AMONG_MANY
    commonest = np.argsort(-counts, kind="stable")[:_MAX_LEVELS]
    return np.sort(commonest[counts[commonest] >= min_count])
