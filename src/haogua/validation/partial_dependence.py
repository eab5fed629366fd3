"""Partial dependence (Friedman, 2001) on each column, beside the mean target and prediction in each of its bins."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from haogua.algorithms.arrays import Floats, Integers
from haogua.tables.bands import sorted_if_bands
from haogua.validation.calibration import bands
from haogua.validation.inspection_results import Dependence, ValueBin
from haogua.validation.outcomes import Outcomes
from haogua.validation.predictions import MAX_CELLS, changed_predictions, prediction_matrix, target_matrix

_MAX_BINS = 10
_MAX_LEVELS = 8
_WIDEST_GAP = 0.7
_MAX_ROWS, _MIN_ROWS = 100, 4
_MAX_CHANGED_ROWS = 10_000
_UNITS_A_DAY = {"ms": 86_400 * 10**3, "us": 86_400 * 10**6, "ns": 86_400 * 10**9}


@dataclass(frozen=True)
class BinnedColumn:
    """A column's rows in bins. `codes` is -1 for a rare level, and `typical` is the median row of each bin."""

    column: pl.Series
    is_continuous: bool
    codes: Integers
    typical: Integers
    groups: list[ValueBin]
    is_ordered: bool


def group_rows(column: pl.Series, *, as_category: bool) -> BinnedColumn:
    """Quantile bins of an ordered column, or else its most frequent levels. Missing values are the last bin."""
    cells = column.rename("")  # many methods of a polars Series take a name such as "^a.*$" for a pattern
    cells = cells.fill_nan(None) if cells.dtype.is_float() else cells
    cells = cells.dt.replace_time_zone(None) if cells.dtype == pl.Datetime else cells  # local time
    has_order = (cells.dtype.is_numeric() or cells.dtype.is_temporal()) and not as_category
    ranks = (cells if has_order else cells.cast(pl.String)).rank("dense").fill_null(0).to_numpy().astype(np.intp)
    present = np.flatnonzero(ranks)
    in_order = present[np.argsort(ranks[present], kind="stable")]
    counts = np.bincount(ranks, minlength=1)[1:]
    if has_order:
        bin_of = bands(counts, _MAX_BINS)
    else:
        bin_of = np.full(len(counts), -1)
        most_frequent = np.argsort(-counts, kind="stable")[:_MAX_LEVELS]
        levels = cells[in_order[(counts.cumsum() - counts)[most_frequent]]].to_list()
        shown = sorted_if_bands(range(len(levels)), levels.__getitem__)
        bin_of[most_frequent[shown]] = np.arange(len(shown))
    count = int(bin_of.max(initial=-1)) + 1
    codes = np.r_[count, bin_of][ranks]
    members = [in_order[codes[in_order] == code] for code in range(count)]
    if len(present) < len(cells):
        members.append(np.flatnonzero(ranks == 0))
    marks = np.array([[rows[0], rows[len(rows) // 2], rows[-1]] for rows in members])
    bins = [ValueBin(*cells[rows].to_list()) for rows in marks]
    is_continuous = has_order and count > 2 and cells.dtype not in (pl.Time, pl.Duration)
    if is_continuous:  # unless an outlier would squeeze the other bins into a corner of the chart
        gaps = np.diff(cells[marks[:count, 1]].to_physical().cast(pl.Float64).to_numpy())
        is_continuous = bool(gaps.max() <= _WIDEST_GAP * gaps.sum())
    return BinnedColumn(column, is_continuous, codes, marks[:, 1], bins, has_order)


def prediction_shifts(
    model: Any, held_out: pl.DataFrame, outcomes: Outcomes, columns: Sequence[BinnedColumn], random: np.random.Generator
) -> Floats:
    """For each bin of each column, the change in a sample's mean prediction when all rows get its typical value."""
    if not (n_bins := sum(len(one.groups) for one in columns)):
        return np.empty((0, prediction_matrix(outcomes).shape[1]))
    max_rows = min(_MAX_CHANGED_ROWS, MAX_CELLS // held_out.width) // n_bins
    rows = random.permutation(held_out.height)[: min(max(max_rows, _MIN_ROWS), _MAX_ROWS)]
    replacements = [
        cells for one in columns for cells in _replacements(one, held_out.get_column(one.column.name)[rows])
    ]
    changed = changed_predictions(model, held_out[rows], replacements, outcomes)
    return np.asarray(np.average(changed - prediction_matrix(outcomes)[rows], axis=1, weights=outcomes.weights[rows]))


def _replacements(binned: BinnedColumn, own: pl.Series) -> Iterator[pl.Series]:
    """For each bin, the cells that put a sample's rows in it: its typical value or, for dates, one near that.

    A date moves by whole weeks, or in a short table by whole days. Or else the weekday and the hour that each bin's
    typical value happens to have would make the curve zigzag.
    """
    column, step = binned.column.rename(""), 0
    if column.dtype in (pl.Date, pl.Datetime) and binned.is_continuous:
        day = 1 if column.dtype == pl.Date else _UNITS_A_DAY[column.dtype.time_unit]  # type: ignore[attr-defined]
        spacing = np.median(np.diff(column[binned.typical].to_physical().drop_nulls().to_numpy()))
        step = next((days * day for days in (7, 1) if spacing >= days * day), 0)
    for row in binned.typical:
        cells = column.new_from_index(int(row), len(own))
        if step:
            typical = cells.to_physical()
            offsets = (own.rename("").to_physical() - typical + step // 2) % step - step // 2
            cells = (typical + offsets.fill_null(0)).cast(column.dtype)
        yield cells.rename(own.name)


def dependence_on(
    binned: BinnedColumn, rows: Integers, outcomes: Outcomes, errors: Floats, shifts: Floats
) -> Dependence:
    """`outcomes` are those of the column's `rows`. Partial dependence is their mean prediction plus the `shifts`."""
    truth, predictions = target_matrix(outcomes.truth, len(outcomes.classes)), prediction_matrix(outcomes)
    inside = (binned.codes[rows] == np.arange(len(binned.groups))[:, None]) * outcomes.weights
    sizes, overall = np.count_nonzero(inside, axis=1), np.average(errors, weights=outcomes.weights)
    with np.errstate(invalid="ignore", divide="ignore"):
        weights = inside / inside.sum(axis=1, keepdims=True)
        actual, predicted, mean_errors = weights @ truth, weights @ predictions, weights @ errors
        z_scores = np.nan_to_num((mean_errors - overall) / np.sqrt(np.square(weights).sum(axis=1)) / errors.std())
    partial = np.average(predictions, axis=0, weights=outcomes.weights) + shifts
    partial = partial.clip(0, 1) if predictions.shape[1] > 1 else partial
    figures = sizes, actual, predicted, partial, mean_errors, z_scores
    return Dependence(binned.is_continuous, binned.groups, *figures, binned.is_ordered, bool((binned.codes < 0).any()))
