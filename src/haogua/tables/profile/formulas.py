"""Whether the target is the sum, difference, product or ratio of two columns, which together give it away."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from haogua.tables.profile.columns import ColumnProfile

_MOST_COLUMNS = 300
_FIRST_ROWS, _MOST_ROWS, _FEWEST_ROWS = 24, 1000, 15
_FEWEST_VALUES = 8
# The target may have been rounded, and a few of its rows typed by hand.
_TOLERANCE, _LEAST_SHARE = 0.02, 0.9
_OPERATIONS: dict[str, Any] = {"+": np.add, "−": np.subtract, "×": np.multiply, "÷": np.divide}


@dataclass(frozen=True)
class Formula:
    """The target is `first sign second`, perhaps in another unit, such as a percentage."""

    first: str
    sign: str
    second: str


def find_formula(target: ColumnProfile, features: Sequence[ColumnProfile]) -> Formula | None:
    """Dates count as numbers, since a length of stay is one less another."""
    columns = [own for own in features if own.kind in ("number", "date", "datetime", "duration")][:_MOST_COLUMNS]
    if target.kind != "number" or len(columns) < 2:
        return None
    y = _numbers(target.cells)
    # A zero is any product with a zero, and would say nothing.
    rows = np.random.default_rng(0).permutation(np.flatnonzero(np.isfinite(y) & (y != 0)))[:_MOST_ROWS]
    if len(rows) < _FEWEST_ROWS or len(np.unique(y := y[rows])) < _FEWEST_VALUES:
        return None
    table = np.array([_numbers(column.cells.gather(rows)) for column in columns])
    tolerance = _TOLERANCE * np.median(np.abs(y - np.median(y))[y != np.median(y)])
    if not (y % 1).any():  # rounded to whole numbers
        tolerance = max(tolerance, min(0.51, 5 * tolerance))
    with np.errstate(all="ignore"):
        alone = _shares_matching(table, y, tolerance) >= _LEAST_SHARE
        for sign, operation in _OPERATIONS.items():
            for first in np.flatnonzero(~alone):
                glance = _shares_matching(operation(table[first, :_FIRST_ROWS], table[:, :_FIRST_ROWS]), y, tolerance)
                for second in np.flatnonzero((glance >= 0.5) & ~alone & (np.arange(len(table)) != first)):
                    results = operation(table[first], table[second])
                    is_whole = np.isfinite(results).sum() >= max(_FEWEST_ROWS, len(y) / 4)
                    is_upright = sign != "−" or np.nanmedian(y / results) > 0
                    if is_whole and is_upright and _shares_matching(results[None], y, tolerance)[0] >= _LEAST_SHARE:
                        return Formula(columns[first].name, sign, columns[second].name)
    return None


def _shares_matching(results: NDArray[np.float64], y: NDArray[np.float64], tolerance: float) -> NDArray[np.float64]:
    """For each row of `results`, the share of its known cells at which some one multiple of it is the target."""
    y, known = y[: results.shape[1]], np.isfinite(results).sum(axis=1)
    ratios = np.sort(np.where(np.isfinite(results), y / results, np.nan), axis=1)  # with NaN last
    factors = np.take_along_axis(ratios, known[:, None] // 2, axis=1)
    return np.asarray((np.abs(factors * results - y) <= tolerance).sum(axis=1) / np.maximum(known, 1))


def _numbers(cells: pl.Series) -> NDArray[np.float64]:
    if cells.dtype in (pl.Date, pl.Datetime):
        cells = cells.dt.epoch("s")
    return cells.to_physical().cast(pl.Float64).to_numpy()
