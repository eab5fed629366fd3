"""Building a training summary from one pass over the table and a sample of its rows, and updating it with more rows."""

from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from haogua.tables.columnar import LazyValues, rows_at
from haogua.tables.encoding import Numbers
from haogua.tables.schema import Schema
from haogua.tables.summary.histograms import NEW, Histograms, count_in, histograms_of, sorted_columns
from haogua.tables.summary.record import PredictionKind, PredictionSummary, Summary, column_level_counts

_SAMPLED_CELLS, _MIN_SAMPLED, _MAX_SAMPLED = 50_000, 500, 5000
_CELLS_PER_LINE, _LINES_PER_BLOCK = 1024, 64
_MIN_SIZES = 5
_SMALL_SHARE = 0.005
_QUARTERS, _MIN_ROWS_PER_QUARTER = 4, 3


class Scan(NamedTuple):
    """The statistics that must come from every row, since a sample would make rare values look new."""

    ranges: Numbers
    level_rows: list[NDArray[np.intp]]
    """For each categorical column, the count of each level."""

    def merged(self, other: "Scan") -> "Scan":
        level_rows = [own + more for own, more in zip(self.level_rows, other.level_rows, strict=True)]
        return Scan(_wider(self.ranges, other.ranges), level_rows)


def scan(schema: Schema, cells: LazyValues) -> Scan:
    level_rows = [
        np.bincount(np.fmax(cells[:, position] + 1, 0).astype(np.intp), minlength=len(column.levels) + 1)[1:]
        for position, column in enumerate(schema.columns)
        if column.levels
    ]
    return Scan(_ranges(cells), level_rows)


@lru_cache(maxsize=16)
def systematic_sample(n_rows: int, size: int) -> NDArray[np.int64]:
    """A stratified sample: one row from each of `size` equal intervals, at random so as not to alias a cycle."""
    if n_rows <= size:
        return np.arange(n_rows)
    starts = np.arange(size + 1) * n_rows // size
    return np.random.default_rng(0).integers(starts[:-1], starts[1:])


def sampled_rows(n_rows: int, n_columns: int) -> NDArray[np.int64]:
    return systematic_sample(n_rows, min(max(_SAMPLED_CELLS // n_columns, _MIN_SAMPLED), _MAX_SAMPLED))


def summarise(schema: Schema, cells: LazyValues) -> Summary:
    return summary_from(schema, len(cells), scan(schema, cells), rows_at(cells, sampled_rows(*cells.shape)))


def summary_from(schema: Schema, n_rows: int, scanned: Scan, sample: NDArray[Any]) -> Summary:
    """Build a summary from the full pass and from `sample`, the cells of the `sampled_rows`."""
    cells = sorted_columns(sample)
    bins = histograms_of(cells, column_level_counts(schema))
    single_levels = np.zeros(len(cells), np.int64)
    single_levels[[bool(column.levels) for column in schema.columns]] = [
        np.count_nonzero(rows == 1) for rows in scanned.level_rows
    ]
    return Summary(
        n_rows,
        len(sample),
        Histograms(bins.edges, bins.counts * (n_rows / len(sample))),
        scanned.ranges,
        _sizes(cells),
        np.asarray(~(np.floor(cells) < cells).any(axis=1)),
        _trends(sample),
        single_levels,
    )


def with_more_rows(summary: Summary, schema: Schema, cells: LazyValues) -> Summary:
    """Update a summary with new rows. Columns keep their bin edges, since the earlier values are gone."""
    new, level_counts = summarise(schema, cells), column_level_counts(schema)
    width = max(summary.bins.edges.shape[1], new.bins.edges.shape[1])
    bins = _widened(summary.bins, width)
    was_blank = np.isnan(summary.ranges[:, :1])
    edges = np.where(was_blank, _widened(new.bins, width).edges, bins.edges)
    for column in np.flatnonzero(level_counts):
        if not bins.counts[column, NEW - 1]:  # no earlier row is among the others, so later levels can have bins
            levels = np.union1d(edges[column], new.bins.edges[column])[:width]
            known = np.count_nonzero(~np.isnan(bins.edges[column]))
            if np.array_equal(levels[:known], bins.edges[column, :known]):
                edges[column, : len(levels)] = levels
    sample = sorted_columns(rows_at(cells, sampled_rows(*cells.shape)))
    n_rows = summary.n_rows + new.n_rows
    typical = summary.sizes[:, 1] ** (summary.n_rows / n_rows) * new.sizes[:, 1] ** (new.n_rows / n_rows)
    typical = np.where(np.isnan(typical), np.fmin(summary.sizes[:, 1], new.sizes[:, 1]), typical)
    goes_on = (new.ranges[:, 0] > summary.ranges[:, 1]) * 1 - (new.ranges[:, 1] < summary.ranges[:, 0])
    return replace(
        summary,
        n_rows=n_rows,
        n_sampled=summary.n_sampled + new.n_sampled,
        bins=Histograms(edges, bins.counts + count_in(edges, sample, level_counts) * (new.n_rows / new.n_sampled)),
        ranges=_wider(summary.ranges, new.ranges),
        sizes=np.column_stack([np.fmin.reduce([summary.sizes[:, 0], new.sizes[:, 0], typical]), typical]),
        are_whole=summary.are_whole & new.are_whole,
        trends=np.where(new.trends, new.trends, goes_on),
        single_levels=np.minimum(summary.single_levels, new.single_levels),
        held_out_predictions=None,
    )


def binned_predictions(kind: PredictionKind, predictions: Numbers, binned: int) -> Numbers:
    """The value of each prediction that is binned: the predicted class, or the column `binned`."""
    return np.asarray(predictions.argmax(axis=1) if kind == "class" else predictions[:, binned], np.float64)


def summarise_predictions(
    kind: PredictionKind, predictions: Numbers, binned: int, edges: Numbers | None = None
) -> PredictionSummary:
    """Summarise predictions of shape (rows, 1) or (rows, classes), in the bins of `edges` or else in their own."""
    level_counts = np.array([predictions.shape[1] if kind == "class" else 0])
    cells = sorted_columns(binned_predictions(kind, predictions, binned)[:, None])
    if edges is None:
        bins = histograms_of(cells, level_counts)
    else:
        bins = Histograms(edges, count_in(edges, cells, level_counts))
    # Rounded, because the last digits of a model's predictions may depend on the layout of its table.
    means, deviations = (
        np.array([float(f"{x:.6g}") for x in own]) for own in (predictions.mean(0), predictions.std(0))
    )
    return PredictionSummary(kind, bins, means, deviations, binned)


def class_sizes(sizes: Numbers) -> PredictionSummary:
    """The summary of predicted classes, from the number of rows in each."""
    shares, codes = sizes / sizes.sum(), np.arange(len(sizes), dtype=np.float64)
    bins = Histograms(codes[None], np.r_[sizes, 0, 0, 0][None])
    return PredictionSummary("class", bins, shares, np.sqrt(shares * (1 - shares)))


def with_more_predictions(known: PredictionSummary, predictions: Numbers) -> PredictionSummary:
    new = summarise_predictions(known.kind, predictions, known.binned, known.bins.edges)
    share = len(predictions) / (len(predictions) + known.bins.counts.sum())
    gaps = new.means - known.means
    variances = (1 - share) * known.deviations**2 + share * new.deviations**2 + share * (1 - share) * gaps**2
    bins = Histograms(known.bins.edges, known.bins.counts + new.bins.counts)
    return replace(known, bins=bins, means=known.means + share * gaps, deviations=np.sqrt(variances))


def _widened(bins: Histograms, width: int) -> Histograms:
    places = [bins.edges.shape[1]] * (width - bins.edges.shape[1])
    return Histograms(np.insert(bins.edges, places, np.nan, axis=1), np.insert(bins.counts, places, 0, axis=1))


def _wider(first: Numbers, second: Numbers) -> Numbers:
    return np.column_stack([np.fmin(first[:, 0], second[:, 0]), np.fmax(first[:, 1], second[:, 1])])


def _ranges(cells: LazyValues) -> Numbers:
    n_rows, n_columns = cells.shape
    if not isinstance(cells, np.ndarray):
        columns = (cells[:, position] for position in range(n_columns))
        return np.array([(np.fmin.reduce(own), np.fmax.reduce(own)) for own in columns], np.float64)
    # NumPy is quick only along long lines, so short rows are laid end to end. Each block is read from memory once.
    rows_per_line = max(1, _CELLS_PER_LINE // n_columns)
    in_lines = n_rows - n_rows % rows_per_line if cells.flags.c_contiguous else 0
    lines = cells[:in_lines].reshape(-1, rows_per_line * n_columns)
    low, high = np.full((2, lines.shape[1]), np.nan, cells.dtype)
    for start in range(0, len(lines), _LINES_PER_BLOCK):
        block = lines[start : start + _LINES_PER_BLOCK]
        low, high = np.fmin(low, np.fmin.reduce(block)), np.fmax(high, np.fmax.reduce(block))
    ends = [
        extreme(extreme.reduce(own.reshape(-1, n_columns)), extreme.reduce(cells[in_lines:], initial=np.nan))
        for extreme, own in ((np.fmin, low), (np.fmax, high))
    ]
    return np.column_stack(ends).astype(np.float64) + 0.0  # adding zero turns -0.0 into 0.0


def _sizes(cells: Numbers) -> Numbers:
    sizes = np.abs(cells)
    sizes.sort(axis=1)
    zeros = np.count_nonzero(sizes == 0, axis=1)[:, None]
    others = np.count_nonzero(sizes > 0, axis=1)[:, None]
    places = np.minimum(zeros + (others * [_SMALL_SHARE, 0.5]).astype(np.intp), sizes.shape[1] - 1)
    return np.where(others >= _MIN_SIZES, np.take_along_axis(sizes, places, axis=1), np.nan)


def _trends(sample: NDArray[Any]) -> NDArray[np.int64]:
    """A column rises if the median of each quarter of the table is beyond all of the quarter two before it."""
    if len(sample) < _QUARTERS * _MIN_ROWS_PER_QUARTER:
        return np.zeros(sample.shape[1], np.int64)
    length = min(len(sample) // _QUARTERS, 25)
    rows = np.arange(_QUARTERS * length) * len(sample) // (_QUARTERS * length)
    quarters = np.sort(sample[rows].reshape(_QUARTERS, length, -1), axis=1)
    medians = quarters[:, length // 2]
    rises = (medians[2:] > np.fmax.reduce(quarters[:2], axis=1)).all(axis=0) & (medians[3] > medians[2])
    falls = (medians[2:] < quarters[:2, 0]).all(axis=0) & (medians[3] < medians[2])
    return np.asarray(rises.astype(np.int64) - falls)
