"""Which column says when each row happened, and the order of its cells."""

import re

import numpy as np
import polars as pl
from numpy.typing import NDArray

from haogua.errors import InputError
from haogua.tables.date_features import are_periods, days_of_periods
from haogua.tables.roles import words_of

_FEWEST_ROWS, _FEWEST_TIMES = 20, 4
# Younger people, newer cars and later deadlines are not later rows.
_NOT_AN_EVENT = re.compile(
    r"birth|\b(?:born|dob|built|due|until|last)\b|expir|matur|retire|manufactur|construct"
    r"|出生|生日|到期|有效期|截止|退休|上牌|出厂|建成|建造|建筑|最近|最后|上次"
)
_YEAR = re.compile(r"^(?:(?:fiscal|calendar|survey|report) )?(?:year|yr)$|^(?:年|年份|年度|会计年度)$")
# A column of such a name counts periods from the start if it has more values than the calendar's cycle.
_CYCLE_LENGTHS = {
    **dict.fromkeys(("period", "wave", "期", "期数", "期次"), 4),
    **dict.fromkeys(("quarter", "季度"), 4),
    **dict.fromkeys(("month", "月", "月份"), 12),
    **dict.fromkeys(("week", "周", "周次"), 53),
    **dict.fromkeys(("day", "天"), 31),
}
_WRITTEN_PERIOD = r"^(?:FY)?((?:19|20)[0-9]{2})[-/ 年]?(?:[QqWwHhMm]|第)?([0-9]{1,2})(?:季度?|周|期|月)?$"


def find_time_column(frame: pl.DataFrame) -> pl.Series | None:
    """The fullest column of event dates or periods such as 201801 and 2018Q1, or else one of years or weeks."""
    ranked = []
    for position, column in enumerate(frame):
        words, cells = words_of(column.name), present(column).drop_nulls()
        if len(cells) < max(_FEWEST_ROWS, frame.height / 2) or _NOT_AN_EVENT.search(words):
            continue
        is_calendar = _is_calendar(cells)
        if (is_calendar or _counts_periods(words, cells)) and cells.n_unique() >= _FEWEST_TIMES:
            ranked.append((is_calendar, len(cells), -position))
    return frame.to_series(-max(ranked)[2]) if ranked else None


def order_of(column: pl.Series) -> NDArray[np.float64]:
    """Each row's rank among the distinct times, or NaN. Text may spell dates, or periods such as 2018Q1."""
    cells = present(column)
    if cells.dtype in (pl.String, pl.Categorical, pl.Enum):
        text = cells.cast(pl.String)
        parts = text.str.extract_groups(_WRITTEN_PERIOD).struct.unnest().cast(pl.Int64)
        periods = parts.to_series(0) * 100 + parts.to_series(1)
        is_iso = text.str.contains(r"^[0-9]{4}-[0-9]{2}-[0-9]{2}").all()
        cells = periods if periods.count() == text.count() else text if is_iso else cells.clear()
    elif not (cells.dtype.is_temporal() or cells.dtype.is_numeric()):
        cells = cells.clear()
    if len(cells) < len(column):
        raise InputError("folds.not_a_time", name=column.name)
    return cells.rank("dense").cast(pl.Float64).to_numpy()


def days_of(column: pl.Series) -> NDArray[np.float64] | None:
    """Days since 1970, where the column holds dates, or numbers that spell them."""
    cells = present(column)
    if cells.dtype in (pl.Date, pl.Datetime):
        on_the_clock = cells.cast(pl.Datetime("ms")) if cells.dtype == pl.Date else cells.dt.replace_time_zone(None)
        return (on_the_clock.dt.epoch("ms") / 86_400e3).to_numpy()
    is_period = cells.dtype.is_numeric() and _is_calendar(cells.drop_nulls())
    return days_of_periods(cells.cast(pl.Float64).to_numpy()) if is_period else None


def present(column: pl.Series) -> pl.Series:
    unnamed = column.rename("")  # many methods of polars take a name such as "^a.*$" for a pattern
    return unnamed.fill_nan(None) if column.dtype.is_float() else unnamed


def _is_calendar(cells: pl.Series) -> bool:
    if cells.dtype in (pl.String, pl.Categorical, pl.Enum):
        return all(own.cast(pl.String).str.contains(_WRITTEN_PERIOD).all() for own in (cells[:5], cells))
    if cells.dtype.is_numeric():
        return all(
            not np.isnan(days_of_periods(own.cast(pl.Float64).to_numpy())).any() for own in (cells[:5], cells)
        ) and are_periods(np.unique(cells.cast(pl.Float64).to_numpy()))
    return cells.dtype in (pl.Date, pl.Datetime)


def _counts_periods(words: str, cells: pl.Series) -> bool:
    """A panel has about as many rows in each year, which cars by their model year have not."""
    if not cells.dtype.is_integer() or not (_YEAR.search(words) or words in _CYCLE_LENGTHS):
        return False
    counts = np.unique(cells.to_numpy(), return_counts=True)[1]
    return bool(len(counts) > _CYCLE_LENGTHS.get(words, 0) and counts.std() <= counts.mean() / 2)
