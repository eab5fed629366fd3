"""Detecting target leakage by a pair of columns: a target that is their sum, difference, product or ratio."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from haogua.tables.date_features import Numbers
from haogua.tables.profile.columns import ColumnProfile
from haogua.tables.times import days_of

_MAX_COLUMNS = 300
_FIRST_ROWS, _MAX_ROWS, _MIN_ROWS = 24, 1000, 15
_MIN_VALUES = 4
_MOSTLY_BLANK = 0.75
# The target may have been rounded, and a few of its rows typed by hand.
_TOLERANCE, _MIN_SHARE = 0.02, 0.9
_OPERATIONS: dict[str, Any] = {"+": np.add, "−": np.subtract, "×": np.multiply, "÷": np.divide}


@dataclass(frozen=True)
class Formula:
    """The target is `first sign second`, perhaps in another unit or plus a constant, as a rate of growth is."""

    first: str
    sign: str
    second: str


def find_formula(target: ColumnProfile, features: Sequence[ColumnProfile]) -> Formula | None:
    """Find a pair that gives the target. Dates count as numbers, since a length of stay is a difference of two."""
    columns = [own for own in features if own.kind in ("number", "date", "datetime", "duration")][:_MAX_COLUMNS]
    if target.kind != "number" or len(columns) < 2:
        return None
    y = _numbers(target.cells)
    # A zero target matches any product with a zero, so it is no evidence. Nor is a value that most rows have.
    is_informative = np.isfinite(y) & (y != 0)
    if is_informative.any() and (is_usual := y == np.median(y[is_informative])).sum() > is_informative.sum() / 2:
        is_informative &= ~is_usual
    rows = np.random.default_rng(0).permutation(np.flatnonzero(is_informative))[:_MAX_ROWS]
    if len(rows) < _MIN_ROWS or len(np.unique(y := y[rows])) < _MIN_VALUES:
        return None
    table = np.array([_numbers(column.cells.gather(rows)) for column in columns])
    seldom_filled = np.isnan(table).mean(axis=1) > _MOSTLY_BLANK  # as a discount is, where a blank means none
    table[seldom_filled] = np.nan_to_num(table[seldom_filled])
    tolerance = _TOLERANCE * np.median(np.abs(y - np.median(y))[y != np.median(y)])
    if not (y % 1).any():  # rounded to whole numbers
        tolerance = max(tolerance, min(0.51, 5 * tolerance))
    for has_constant in False, True:
        if found := _search(table, y, tolerance, has_constant=has_constant):
            first, sign, second = found
            return Formula(columns[first].name, sign, columns[second].name)
    return None


@np.errstate(all="ignore")
def _search(table: Numbers, y: Numbers, tolerance: float, *, has_constant: bool) -> tuple[int, str, int] | None:
    """Return the first matching (column, operator, column). `table` has shape (columns, rows)."""

    def matching(results: Numbers) -> tuple[Numbers, Numbers]:
        return _match_rates(results, y, tolerance, has_constant=has_constant)

    alone = matching(table)[0] >= _MIN_SHARE
    for sign, operation in _OPERATIONS.items():
        for first in np.flatnonzero(~alone):
            probe, _ = matching(operation(table[first, :_FIRST_ROWS], table[:, :_FIRST_ROWS]))
            for second in np.flatnonzero((probe >= 0.5) & ~alone & (np.arange(len(table)) != first)):
                results = operation(table[first], table[second])
                is_whole = np.isfinite(results).sum() >= max(_MIN_ROWS, len(y) / 4)
                (share,), (factor,) = matching(results[None])
                if is_whole and (sign != "−" or factor > 0) and share >= _MIN_SHARE:
                    return int(first), sign, int(second)
    return None


def _match_rates(results: Numbers, y: Numbers, tolerance: float, *, has_constant: bool) -> tuple[Numbers, Numbers]:
    """Fit y ≈ factor × row (+ constant) by medians for each row of `results`. Return match rates and factors."""
    y, results = y[: results.shape[1]], np.where(np.isfinite(results), results, np.nan)
    factors = _medians(np.diff(y) / np.diff(results) if has_constant else y / results)
    misses = y - factors * results
    misses = misses - _medians(misses) if has_constant else misses
    return (np.abs(misses) <= tolerance).sum(axis=1) / np.maximum(np.isfinite(results).sum(axis=1), 1), factors[:, 0]


def _medians(rows: Numbers) -> Numbers:
    """Each row's median, ignoring NaN, as a column vector. Many times quicker than `np.nanmedian`."""
    return np.take_along_axis(np.sort(rows, axis=1), (~np.isnan(rows)).sum(axis=1, keepdims=True) // 2, axis=1)


def _numbers(cells: pl.Series) -> Numbers:
    is_written_date = cells.dtype.is_integer() and (cells.cast(pl.Float64) > 1e7).all()  # such as 20180131
    if (cells.dtype in (pl.Date, pl.Datetime) or is_written_date) and (days := days_of(cells)) is not None:
        return days
    return cells.to_physical().cast(pl.Float64).to_numpy()
