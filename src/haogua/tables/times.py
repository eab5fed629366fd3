"""Detect the column that holds each row's time, and put its values in order."""

import re

import numpy as np
import polars as pl
from numpy.typing import NDArray

from haogua.errors import InputError
from haogua.tables.date_features import are_periods, days_of_periods
from haogua.tables.names import words_of
from haogua.tables.periods import days_of_text

_MIN_ROWS, _MIN_TIMES, _MIN_IN_ORDER = 20, 4, 8
_TEXT = (pl.String, pl.Categorical, pl.Enum)
# Younger people, newer cars and later deadlines are not later rows. Dates named as an age say how old a thing is.
_NOT_AN_EVENT = re.compile(
    r"birth|\b(?:born|dob|built|due|until|last)\b|expir|matur|retire|manufactur|construct"
    r"|出生|生日|到期|有效期|截止|退休|上牌|出厂|建成|建造|建筑|最近|最后|上次"
    r"|\b(?:age|tenure)\b|^years$|[年车楼房工]龄|年限"
)
# Such a column is taken as the time column only if the table has no other.
_START_DATE = re.compile(
    r"sign ?up|regist|join|hire|enrol|\bopen|\bfirst|since|注册|入职|入会|入学|入网|开户|开卡|成立|首次"
)
_MONTH = re.compile(r"^(?:month|mon|mo|月|月份)$")
_COUNTER = re.compile(r" ?(?:index|idx|id|no|num|number|序号|编号)$")
_TIMESTAMP = re.compile(r"time|date|epoch|\b(?:ts|at)$|时间|日期")
_UNIX_SECONDS = 5e8, 2.2e9  # 1985 to 2039
_YEAR = re.compile(r"^(?:(?:fiscal|calendar|survey|report) )?(?:year|yr)$|^(?:年|年份|年度|会计年度)$")
# A column of such a name counts periods from the start if it has more values than the calendar's cycle.
_CYCLE_LENGTHS = {
    **dict.fromkeys(("period", "wave", "期", "期数", "期次"), 4),
    **dict.fromkeys(("quarter", "季度"), 4),
    **dict.fromkeys(("month", "月", "月份"), 12),
    **dict.fromkeys(("week", "周", "周次"), 53),
    **dict.fromkeys(("day", "天"), 31),
}


def find_time_column(frame: pl.DataFrame) -> pl.Series | None:
    """The most complete column of event dates or periods such as 201801 and 2018Q1, or else one of years or weeks."""
    ranked, has_years = [], any(_YEAR.search(words_of(name)) for name in frame.columns)
    for position, column in enumerate(frame):
        words, cells = words_of(column.name), present(column).drop_nulls()
        if len(cells) < max(_MIN_ROWS, frame.height / 2) or _NOT_AN_EVENT.search(words):
            continue
        is_calendar = _is_calendar(cells) or _is_unix_time(words, cells)
        if (is_calendar or _counts_periods(words, cells, has_years=has_years)) and cells.n_unique() >= _MIN_TIMES:
            ranked.append((not _START_DATE.search(words), is_calendar, len(cells), -position))
    return frame.to_series(-max(ranked)[-1]) if ranked else None


def is_named_as_event(name: str) -> bool:
    """Whether a column of dates may say when its row happened, as a birthday or a deadline doesn't."""
    return not _NOT_AN_EVENT.search(words_of(name))


def is_named_as_start(name: str) -> bool:
    return bool(_START_DATE.search(words_of(name)))


def find_year_and_month(frame: pl.DataFrame) -> tuple[pl.Series, tuple[str, str]] | None:
    """Months such as 201801 from a column of years and one of months, with the names of the two."""
    year, month = (
        next((own for own in frame if own.dtype.is_integer() and pattern.search(words_of(own.name))), None)
        for pattern in (_YEAR, _MONTH)
    )
    if year is None or month is None:
        return None
    months = year.rename("").cast(pl.Int64) * 100 + month.rename("").cast(pl.Int64)
    cells = months.drop_nulls()
    if len(cells) < max(_MIN_ROWS, frame.height / 2) or not (_is_calendar(cells) and _are_even(cells)):
        return None
    return months.rename(f"{year.name}, {month.name}"), (year.name, month.name)


def order_of(column: pl.Series) -> NDArray[np.float64]:
    """Each row's rank among the distinct times, or NaN. Text may spell dates, or periods such as 2018Q1."""
    cells = present(column)
    if cells.dtype in _TEXT:
        text = cells.cast(pl.String)
        if (days := days_of_text(text)) is not None:
            cells = pl.Series(days, nan_to_null=True)
        else:
            cells = text if text.str.contains(r"^[0-9]{4}-[0-9]{2}-[0-9]{2}").all() else cells.clear()
    elif not (cells.dtype.is_temporal() or cells.dtype.is_numeric()):
        cells = cells.clear()
    if len(cells) < len(column):
        raise InputError("folds.not_a_time", name=column.name)
    return cells.rank("dense").cast(pl.Float64).to_numpy()


def days_of(column: pl.Series) -> NDArray[np.float64] | None:
    """Days since 1970, where the column holds dates, or numbers or text that spell periods."""
    cells = present(column)
    if cells.dtype in (pl.Date, pl.Datetime):
        local_time = cells.cast(pl.Datetime("ms")) if cells.dtype == pl.Date else cells.dt.replace_time_zone(None)
        return (local_time.dt.epoch("ms") / 86_400e3).to_numpy()
    if cells.dtype in _TEXT:
        return days_of_text(cells)
    is_period = cells.dtype.is_numeric() and _is_calendar(cells.drop_nulls())
    return days_of_periods(_without_point(cells)) if is_period else None


def present(column: pl.Series) -> pl.Series:
    unnamed = column.rename("")  # many methods of polars take a name such as "^a.*$" for a pattern
    return unnamed.fill_nan(None) if column.dtype.is_float() else unnamed


def _without_point(cells: pl.Series) -> NDArray[np.float64]:
    """Turn months that were read as decimals into integers: 2018.01 to 201801, and 2018.1 (October) to 201810."""
    numbers = cells.cast(pl.Float64).to_numpy()
    return np.where((numbers > 0) & (numbers < 1e4), (numbers.clip(0, 1e4) * 100).round(6), numbers)


def _is_calendar(cells: pl.Series) -> bool:
    if cells.dtype in _TEXT:
        return days_of_text(cells) is not None
    if cells.dtype.is_numeric():
        spell_dates = all(not np.isnan(days_of_periods(_without_point(own))).any() for own in (cells[:5], cells))
        return spell_dates and are_periods(np.unique(_without_point(cells)))
    return cells.dtype in (pl.Date, pl.Datetime)


def _is_unix_time(words: str, cells: pl.Series) -> bool:
    """Whether a column that is named as a time holds Unix time, in seconds or milliseconds."""
    if not (cells.dtype.is_numeric() and _TIMESTAMP.search(words)):
        return False
    numbers, (first, last) = cells.cast(pl.Float64).to_numpy(), _UNIX_SECONDS
    return any(first * unit <= numbers.min() and numbers.max() <= last * unit for unit in (1, 1000))


def _counts_periods(words: str, cells: pl.Series, *, has_years: bool) -> bool:
    """Whether a column numbers successive periods. Weeks up to 53 may repeat yearly, unless they are in order."""
    unit = _COUNTER.sub("", words)
    if not cells.dtype.is_integer() or not (_YEAR.search(words) or unit in _CYCLE_LENGTHS):
        return False
    runs_once = not has_years and cells.n_unique() >= _MIN_IN_ORDER and cells.is_sorted()
    return (runs_once or cells.n_unique() > _CYCLE_LENGTHS.get(unit, 0)) and _are_even(cells)


def _are_even(cells: pl.Series) -> bool:
    """Whether each value has about as many rows, as the years of a panel have and cars' model years have not."""
    counts = np.unique(cells.to_numpy(), return_counts=True)[1]
    return bool(counts.std() <= counts.mean() / 2)
