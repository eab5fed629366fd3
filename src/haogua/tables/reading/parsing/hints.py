"""Heuristics for ambiguous cells (codes, versions, checkboxes, multiple choice), from the column's name and cells."""

import re

import polars as pl

from haogua.tables.reading.missing import NA_VALUES
from haogua.tables.reading.parsing.dates import COMPACT_DATE, YEAR_POINT_MONTH, is_named_as_date
from haogua.tables.reading.parsing.durations import is_named_as_duration, parse_durations
from haogua.tables.reading.record import CellKind

TICKS = ("1", "√", "✓", "✔", "☑", "●", "是", "有", "y", "yes", "x")
CROSSES = ("0", "×", "✗", "否", "n", "no")
DOTTED = r"^[0-9]{1,4}(?:\.(?:0|[1-9][0-9]?))?$"
"""A possible version or section number. 1.05 and 1.125 don't match."""
ROUND_PART = r"\.[1-46-9]0$"
"""A trailing zero that a number would lose, as in 2.20. Not .50, since prices are typed both as 2.5 and 2.50."""
CHOICES = r"^(?:10|1?[1-9])(?:, ?(?:10|1?[1-9]))*$"

_VERSION = r"^[0-9]{1,4}(?:\.[1-3]?[0-9])?$"
_WITH_AN_E = r"^[0-9]+E[0-9]+$"
_ROUNDED_BY_EXCEL = r"^[0-9]\.[0-9]+E\+[12][0-9]$"
_PHONE_NAME = re.compile(
    r"(?i)(?:(?:电话|電話|手机|手機)[号號]?[码碼]?|联系方式|phone|mobile|\btel)[\W_]?(?:no\.?|number|[0-9])?$"
)
_CODE_NAME = re.compile(
    r"(?i)(?:^|[\W_])(?:version|ver|release|section|clause|code|room|seat|gate|unit|flat|id|no|sku)\.?$"
    r"|(?:版本|章节|条款|房间|教室|座位|[号號码碼])$"
)
_MIN_ROWS_FOR_TICKS = 5


def hinted_kind(name: str, cells: pl.Series) -> CellKind | None:
    """The kind of a column whose cells alone would be misread: 19900307 as a birthday, or 1E1 as a room."""
    is_phone, is_code = _PHONE_NAME.search(name), _CODE_NAME.search(name)
    if not (is_phone or is_code or is_named_as_date(name) or is_named_as_duration(name)):
        return None
    values = cells.drop_nulls().unique()
    values = values.filter(~values.is_in(NA_VALUES))

    def mostly(fits: pl.Series) -> bool:
        return fits.sum() > len(values) / 2

    if is_phone and mostly(values.str.contains(r"^[+(]?(?:[0-9][-() ]{0,2}){10,}$")):
        return "code"
    if is_code and (values.str.contains(f"{_WITH_AN_E}|{_ROUNDED_BY_EXCEL}").any() or _may_be_versions(values)):
        return "code"
    if is_named_as_date(name) and mostly(values.str.contains(f"{COMPACT_DATE}|{YEAR_POINT_MONTH}")):
        return "date"
    if is_named_as_duration(name) and mostly(parse_durations(values)["m:ss"].is_not_null()):
        return "duration"
    return None


def tick_mark(cells: pl.Series) -> str | None:
    """The mark of a column in which some rows are ticked, and the others blank."""
    if len(cells) < _MIN_ROWS_FOR_TICKS or not 0 < cells.null_count() < len(cells):
        return None
    marks = cells.drop_nulls()
    mark: str = marks[0]
    return mark if mark.lower() in TICKS and (marks.str.to_lowercase() == mark.lower()).all() else None


def are_section_numbers(values: pl.Series) -> bool:
    """Whether the cells are section numbers: 1.10 beside 1.9, or 2.20 beside 2.19 and 2.3, fit no number format."""
    tens = values.filter(values.str.contains(r"\.[1-3]0$"))
    before = tens.str.replace_many({".10": ".9", ".20": ".19", ".30": ".29"})
    return before.is_in(values.implode()).any() and _may_be_versions(values) and values.str.contains(r"\.[0-9]$").any()


def may_be_codes(values: pl.Series) -> pl.Series:
    """Which distinct cells would lose their identity as numbers: 2.20 beside 2.2, and 1E1 where none is a fraction."""
    if values.str.contains(f"{_WITH_AN_E}|^[0-9]+$").all():
        return values.str.contains(_WITH_AN_E)
    twins = values.str.contains(ROUND_PART) & values.str.strip_suffix("0").is_in(values.implode())
    return twins & (twins.any() and values.str.contains(DOTTED).all())


def may_be_choices(values: pl.Series) -> bool:
    """Whether cells such as 1,3 and 2,4 may be multiple-choice answers: lists of small, increasing numbers."""
    if not values.str.contains(CHOICES).all():
        return False
    lists = [list(map(int, cell.split(","))) for cell in values]
    later = {number for numbers in lists for number in numbers[1:]} - {5}  # 1,5 and 2,5 are halves
    varied = bool(later) and len({numbers[0] for numbers in lists}) > 1
    return all(own == sorted(set(own)) for own in lists) and (varied or any(len(own) > 2 for own in lists))


def _may_be_versions(values: pl.Series) -> bool:
    return values.str.contains(_VERSION).all() and values.str.contains(r"\.[1-9]").any()
