"""Training-serving skew: columns of a new table that are in another unit than in training, or wholly empty.

A table of one segment, or of a later time, may lie anywhere in the training range or a little beyond it. So a column is
in another unit only if it is far from the usual size and also outside nearly all that was seen.
"""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from haogua.phrases import Phrase
from haogua.tables.columnar import LazyValues, rows_at
from haogua.tables.encoding import Numbers
from haogua.tables.matched import Matched
from haogua.tables.reading.parsing.numbers import POWERS
from haogua.tables.reading.record import ColumnReading, Reading
from haogua.tables.summary.cells import column_cells, range_text
from haogua.tables.summary.histograms import MEDIAN
from haogua.tables.summary.making import systematic_sample
from haogua.tables.summary.record import Summary

MIN_CELLS = 3
"""Fewer cells may just be outliers, and are no evidence about their column."""

_TIMES_THE_USUAL = 30
_TIMES_THE_LARGEST = 2
_TIMES_FAR_BEYOND = 10
_MAX_P_VALUE = 1e-4
_SELDOM_BLANK, _MOSTLY_BLANK = 0.01, 0.5
_PROBE_ROWS = 32
_PERCENT = 100


class Mismatch(NamedTuple):
    position: int
    phrase: Phrase
    is_empty: bool
    is_plain: bool = True
    """Whether the mismatch is certain. False where a table of one segment could explain it."""


def suspects(summary: Summary, cells: LazyValues) -> list[int]:
    """Screen a few rows for the columns that are worth checking in full. An unseen level may be NaN here."""
    sizes = np.abs(rows_at(cells, systematic_sample(len(cells), _PROBE_ROWS)))
    is_odd = (sizes > summary.largest) | (sizes < summary.sizes[:, 1] / _TIMES_THE_USUAL)
    is_filled = sizes > 0
    odd, filled = (is_odd & is_filled).sum(axis=0), is_filled.sum(axis=0)
    return np.flatnonzero((2 * odd > filled) | np.isnan(sizes).all(axis=0)).tolist()


def find_mismatches(
    summary: Summary, table: Matched, positions: Iterable[int], factors: Mapping[str, float] | None = None
) -> list[Mismatch]:
    """Check the columns at `positions`. `factors` come from `written_factors`, if both tables were files."""
    found = []
    for position in positions:
        column, (low, high) = table.schema.columns[position], summary.ranges[position]
        if column.kind == "empty" or np.isnan(low):
            continue
        cells = column_cells(table, position)
        values = cells[~np.isnan(cells)]
        if not len(values):
            found += _as_empty(summary, table, position)
        elif column.kind in ("number", "duration") and not (column.origin or summary.are_periods[position]):
            sizes = np.sort(np.abs(values[values != 0]))
            factor = (factors or {}).get(column.name)
            is_plain = _is_in_another_unit(summary, position, sizes)
            is_plain = is_plain or bool(factor and _lacks(factor, summary, position, sizes))
            if is_plain or _are_fractions_for_percents(summary, position, sizes):
                # A segment can be that small, but hardly one of more rows than training's lowest tenth.
                is_plain = is_plain or len(sizes) > summary.n_rows / 10
                ranges = {"now": range_text(column, values.min(), values.max()), "then": range_text(column, low, high)}
                found.append(
                    Mismatch(position, Phrase("drift.other_unit", column=column.name, **ranges), False, is_plain)
                )
    return found


def written_factors(then: Reading | None, now: Reading) -> dict[str, float]:
    """The factor that restores each column that has lost or gained a multiplier such as 万, or a percent sign."""
    powers = {column.name: _power(column) for column in then.columns} if then else {}
    pairs = {column.name: (powers[column.name], _power(column)) for column in now.columns if column.name in powers}
    return {name: 10.0 ** (old - new) for name, (old, new) in pairs.items() if bool(old) != bool(new)}


def _power(column: ColumnReading) -> int:
    return POWERS.get(column.multiplier or column.unit or "", 0)


def _as_empty(summary: Summary, table: Matched, position: int) -> list[Mismatch]:
    column, share, n_rows = table.schema.columns[position], summary.blank_shares[position], table.source.n_rows
    probability = (share * summary.n_sampled + 0.5) / (summary.n_sampled + 1)
    if n_rows < MIN_CELLS or share >= _MOSTLY_BLANK or probability**n_rows > _MAX_P_VALUE:
        return []
    # Blanks often mark a segment, as with houses without a garage, but hardly one larger than it was in training.
    is_plain = bool(share < _SELDOM_BLANK or n_rows > share * summary.n_rows)
    fields = {"column": column.name, "share": float(1 - share)}
    if column.levels or column.kind in ("boolean", "text"):
        return [Mismatch(position, Phrase("drift.empty_category", **fields), True, is_plain)]
    then = range_text(column, *summary.ranges[position], in_full=summary.are_periods[position])
    return [Mismatch(position, Phrase("drift.empty_numbers", then=then, **fields), True, is_plain)]


@np.errstate(over="ignore")
def _is_in_another_unit(summary: Summary, position: int, sizes: Numbers) -> bool:
    (small, usual), largest, count = summary.sizes[position], summary.largest[position], len(sizes)
    if count < MIN_CELLS or np.isnan(usual):
        return False
    lower, median, upper = sizes[(count - 1) // 4], sizes[count // 2], sizes[-1 - (count - 1) // 4]
    if summary.trends[position]:  # it would go on from where it stopped
        return bool(sizes[0] > _TIMES_FAR_BEYOND * largest or sizes[-1] * _TIMES_THE_USUAL**2 < small)
    if median > _TIMES_THE_USUAL * usual:
        # A column of mostly zeros has too few other values to show its scale.
        times = _TIMES_THE_LARGEST if summary.bins.edges[position, MEDIAN] else _TIMES_FAR_BEYOND
        return bool(lower > largest and median > times * largest)
    has_new_fractions = summary.are_whole[position] and np.count_nonzero(sizes % 1) > count / 2
    return bool(median * _TIMES_THE_USUAL < usual and (upper < small or has_new_fractions))


def _are_fractions_for_percents(summary: Summary, position: int, sizes: Numbers) -> bool:
    """Detect 0.12 written for 12%. The usual test misses it, since percentages come close to 0 themselves."""
    if len(sizes) < MIN_CELLS or summary.largest[position] > _PERCENT or summary.trends[position]:
        return False
    return bool(
        sizes[-1] <= 1 < summary.bins.edges[position, 0]
        and sizes[len(sizes) // 2] * _TIMES_THE_USUAL < summary.sizes[position, 1]
    )


@np.errstate(over="ignore")
def _lacks(factor: float, summary: Summary, position: int, sizes: Numbers) -> bool:
    """Whether the numbers are unusual as they are, and would be usual with the factor. Even one cell can tell."""
    (small, usual), largest = summary.sizes[position], summary.largest[position]
    if not len(sizes):
        return False
    median = sizes[len(sizes) // 2]
    is_nearer = abs(np.log(median * factor / usual)) < abs(np.log(median / usual))
    fits = small / _TIMES_THE_LARGEST <= median * factor <= largest * _TIMES_THE_LARGEST
    return bool(is_nearer and (fits or not small / _TIMES_FAR_BEYOND <= median <= largest * _TIMES_FAR_BEYOND))
