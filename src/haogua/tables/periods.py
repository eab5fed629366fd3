"""Parsing periods that are written as text, such as 2018Q1, Jan 2018 and 2018年第一季度."""

import re

import numpy as np
import polars as pl
from numpy.typing import NDArray

from haogua.tables.date_features import days_of_periods

MONTH_NAMES = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
_NUMBERS = {
    **{name[:length]: number for number, name in enumerate(MONTH_NAMES, 1) for length in (3, 4, None)},
    **{name: number for number, name in enumerate([*"一二三四五六七八九十", "十一", "十二"], 1)},
    **{"上": 1, "下": 2},
}
_MONTHS_LONG = {"q": 3, "季": 3, "季度": 3, "h": 6, "半年": 6}
_WEEKS = ("w", "wk", "week", "周")

_YEAR, _GAP = r"(?:fy ?)?(?P<year>(?:19|20)[0-9]{2})(?:年度?|财年)?", r"[-/_., ]{0,2}"
_NAME = "|".join(sorted(_NUMBERS, key=len, reverse=True))
_PART = rf"(?P<before>[qhmp]|w|wk|week)? ?第?(?P<part>[0-9]{{1,2}}|{_NAME})(?P<after>q|h|季度?|半年|周|期|月份?)?"
_FORMS = [
    re.compile(form)
    for form in (
        rf"{_YEAR}{_GAP}{_PART}",
        rf"{_PART}{_GAP}(?<![0-9]){_YEAR}",
        r"(?:fy ?(?=[0-9]+$)|(?=.*年))(?P<year>(?:19|20)[0-9]{2})(?:年度?|财年)?",
        r"(?P<year>[0-9]{2})年(?P<part>[0-9]{1,2})月",
        r"(?P<part>[a-z]{3})-(?P<year>[0-9]{2})",  # as spreadsheets show a month
    )
]
_FIRST_SHORT_YEAR, _MAX_SHORT_YEARS = 69, 27


def days_of_text(cells: pl.Series) -> NDArray[np.float64] | None:
    """The day since 1970 on which each period starts, or None unless every filled cell is a period."""
    text = cells.cast(pl.String)
    if not all(map(_parsed, text.drop_nulls()[:5])):
        return None
    distinct = text.drop_nulls().unique()
    periods = [period for cell in distinct if (period := _parsed(cell))]
    if not periods or len(periods) < len(distinct):
        return None
    years, parts, lengths = np.array(periods).T
    are_short = years < 100
    years = np.where(are_short, years + np.where(years < _FIRST_SHORT_YEAR, 2000, 1900), years)
    # Jan-18 may also be a day of the month, and then the numbers are many or jump from 31 to 1.
    if are_short.any() and not np.ptp(years) < len(np.unique(years)) <= _MAX_SHORT_YEARS:
        return None
    months = (parts - 1) * lengths + 1
    if lengths.all() and 1 <= months.min() <= months.max() <= 12:
        days = days_of_periods(years * 100 + months)
    else:  # weeks, or other numbered parts of a year, which only need their order
        days = days_of_periods(years * 100 + 1) + (parts - 1) * (7 if parts.max() <= 53 else 3)
    return text.replace_strict(distinct, days, default=None, return_dtype=pl.Float64).to_numpy()


def _parsed(cell: str) -> tuple[int, int, int] | None:
    """The year, the number of its part, and the part's length in months, which is 0 for a week."""
    lowered = cell.strip().lower()
    if not (match := next(filter(None, (form.fullmatch(lowered) for form in _FORMS)), None)):
        return None
    fields = match.groupdict()
    part, unit = fields.get("part", "1"), fields.get("before") or fields.get("after") or ""
    number = int(part) if part.isdigit() else _NUMBERS.get(part)
    return None if number is None else (int(fields["year"]), number, 0 if unit in _WEEKS else _MONTHS_LONG.get(unit, 1))
