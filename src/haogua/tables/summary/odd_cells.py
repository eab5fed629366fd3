"""Novelty detection for single cells: numbers far outside the training range, and unseen levels.

The margins are set so that under 1% of ordinary rows have such a cell, however many columns there are.
"""

import numpy as np
from numpy.typing import NDArray

from haogua.tables.date_features import days_of_periods
from haogua.tables.encoding import Numbers
from haogua.tables.schema import Schema
from haogua.tables.summary.histograms import UNSEEN
from haogua.tables.summary.record import Summary

_SHARE_WITH_NUMBERS, _SHARE_WITH_LEVELS = 0.003, 0.005
_MIN_SINGLE_LEVELS = 3
_SPANS_OF_A_TREND = 10
_TIMES_SMALLER = 30
_MARGIN_YEARS = 30
_MARGIN_DAYS = _MARGIN_YEARS * 365.25
_FIRST_YEAR, _LAST_YEAR = 1800, 2100
_ROWS_TO_KNOW_THE_SIGN = 100


@np.errstate(over="ignore")
def is_odd(summary: Summary, schema: Schema, position: int, cells: Numbers) -> NDArray[np.bool_]:
    column, (low, high) = schema.columns[position], summary.ranges[position]
    if column.levels:
        return np.asarray((cells == UNSEEN) & ~_expect_new_levels(summary)[position])
    if column.kind in ("boolean", "text", "time", "empty") or np.isnan(low):
        return np.zeros(len(cells), bool)
    if column.kind in ("date", "datetime"):
        return _is_beyond(cells, low, high, max(high - low, _MARGIN_DAYS))
    is_far = _is_far(summary, schema, position, cells)
    if summary.are_periods[position]:
        first, last = days_of_periods(summary.ranges[position])
        days = days_of_periods(cells)
        return np.where(np.isnan(days), is_far, _is_beyond(days, first, last, max(last - first, _MARGIN_DAYS)))
    return is_far & _is_beyond(cells, low, high, _MARGIN_YEARS) if are_years(summary, position) else is_far


def are_years(summary: Summary, position: int) -> bool:
    low, high = summary.ranges[position]
    return bool(summary.are_whole[position] and low >= _FIRST_YEAR and high <= _LAST_YEAR)


def _is_beyond(cells: Numbers, low: float, high: float, margin: float) -> NDArray[np.bool_]:
    return (cells < low - margin) | (cells > high + margin)


def _is_far(summary: Summary, schema: Schema, position: int, cells: Numbers) -> NDArray[np.bool_]:
    (low, high), trend = summary.ranges[position], summary.trends[position]
    filled = max(1.0, summary.n_rows * (1 - summary.blank_shares[position]))
    # In a tail as heavy as Pareto's with index 2, a value is c times the largest of n with probability about 1/(nc²).
    spans = max(1.0, np.sqrt(np.count_nonzero(schema.level_counts == 0) / filled / _SHARE_WITH_NUMBERS) - 1)
    margin = spans * (high - low or max(abs(high), 1))
    below, above = (margin * (_SPANS_OF_A_TREND if trend == side else 1) for side in (-1, 1))
    is_far = (cells < low - below) | (cells > high + above)
    if low < 0 or trend < 0 or schema.columns[position].origin:
        return np.asarray(is_far)
    # Amounts lie close to 0 for their range, so that a margin would hide -999 and 0.0004 among them.
    is_amount = low == 0 or summary.sizes[position, 1] - low < (high - low) / 4
    is_negative = (cells < 0) & is_amount & (filled >= _ROWS_TO_KNOW_THE_SIGN)
    return np.asarray(is_far | is_negative | ((cells > 0) & (cells * _TIMES_SMALLER * spans < low)))


def _expect_new_levels(summary: Summary) -> NDArray[np.bool_]:
    """The columns, such as one of street names, in which an unseen level is too ordinary to point out."""
    singles = summary.single_levels
    totals = np.cumsum(np.sort(singles))[np.searchsorted(np.sort(singles), singles, "right") - 1]
    return np.asarray((totals > _SHARE_WITH_LEVELS * summary.n_rows) & (totals >= _MIN_SINGLE_LEVELS))
