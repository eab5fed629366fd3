"""Whether the target is the sum, difference, product or ratio of two columns, which together give it away."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from haogua.tables.date_features import Numbers
from haogua.tables.profile.columns import ColumnProfile
from haogua.tables.times import days_of

_MOST_COLUMNS = 300
_FIRST_ROWS, _MOST_ROWS, _FEWEST_ROWS = 24, 1000, 15
_FEWEST_VALUES = 4
_MOSTLY_BLANK = 0.75
# The target may have been rounded, and a few of its rows typed by hand.
_TOLERANCE, _LEAST_SHARE = 0.02, 0.9
_OPERATIONS: dict[str, Any] = {"+": np.add, "−": np.subtract, "×": np.multiply, "÷": np.divide}


@dataclass(frozen=True)
class Formula:
    """The target is `first sign second`, perhaps in another unit or plus a constant, as a rate of growth is."""

    first: str
    sign: str
    second: str


def find_formula(target: ColumnProfile, features: Sequence[ColumnProfile]) -> Formula | None:
    """Dates count as numbers, since a length of stay is one less another."""
    columns = [own for own in features if own.kind in ("number", "date", "datetime", "duration")][:_MOST_COLUMNS]
    if target.kind != "number" or len(columns) < 2:
        return None
    y = _numbers(target.cells)
    # A zero is any product with a zero, and would say nothing. Nor would a value that most rows have.
    is_telling = np.isfinite(y) & (y != 0)
    if is_telling.any() and (is_usual := y == np.median(y[is_telling])).sum() > is_telling.sum() / 2:
        is_telling &= ~is_usual
    rows = np.random.default_rng(0).permutation(np.flatnonzero(is_telling))[:_MOST_ROWS]
    if len(rows) < _FEWEST_ROWS or len(np.unique(y := y[rows])) < _FEWEST_VALUES:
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
    """`table` has a row for each column."""

    def matching(results: Numbers) -> tuple[Numbers, Numbers]:
        return _shares_matching(results, y, tolerance, has_constant=has_constant)

    alone = matching(table)[0] >= _LEAST_SHARE
    for sign, operation in _OPERATIONS.items():
        for first in np.flatnonzero(~alone):
            glance, _ = matching(operation(table[first, :_FIRST_ROWS], table[:, :_FIRST_ROWS]))
            for second in np.flatnonzero((glance >= 0.5) & ~alone & (np.arange(len(table)) != first)):
                results = operation(table[first], table[second])
                is_whole = np.isfinite(results).sum() >= max(_FEWEST_ROWS, len(y) / 4)
                (share,), (factor,) = matching(results[None])
                if is_whole and (sign != "−" or factor > 0) and share >= _LEAST_SHARE:
                    return int(first), sign, int(second)
    return None


def _shares_matching(results: Numbers, y: Numbers, tolerance: float, *, has_constant: bool) -> tuple[Numbers, Numbers]:
    """For each row of `results`, the share of its known cells at which one multiple of it is the target, and which."""
    y, results = y[: results.shape[1]], np.where(np.isfinite(results), results, np.nan)
    factors = _medians(np.diff(y) / np.diff(results) if has_constant else y / results)
    misses = y - factors * results
    misses = misses - _medians(misses) if has_constant else misses
    return (np.abs(misses) <= tolerance).sum(axis=1) / np.maximum(np.isfinite(results).sum(axis=1), 1), factors[:, 0]


def _medians(rows: Numbers) -> Numbers:
    """As a column, and without NaN. Many times quicker than `np.nanmedian`."""
    return np.take_along_axis(np.sort(rows, axis=1), (~np.isnan(rows)).sum(axis=1, keepdims=True) // 2, axis=1)


def _numbers(cells: pl.Series) -> Numbers:
    is_written_date = cells.dtype.is_integer() and (cells.cast(pl.Float64) > 1e7).all()  # such as 20180131
    if (cells.dtype in (pl.Date, pl.Datetime) or is_written_date) and (days := days_of(cells)) is not None:
        return days
    return cells.to_physical().cast(pl.Float64).to_numpy()
