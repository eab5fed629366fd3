"""Parsing dates, datetimes and times of day in English and Chinese forms, under each order of day, month and year."""

import datetime as dt
import re

import numpy as np
import polars as pl

from haogua.tables.periods import MONTH_NAMES
from haogua.tables.reading.missing import blank_where

_MONTH_NUMBERS = {
    spelling: str(number) for number, name in enumerate(MONTH_NAMES, 1) for spelling in (name, name[:3])
} | {"sept": "9"}
_MONTH = "|".join(_MONTH_NUMBERS)

_CLOCK = (
    r"(?P<half_before>上午|下午)? ?(?P<hour>[0-9]{1,2})[:时点](?P<minute>[0-9]{1,2})分?"
    r"(?::?(?P<second>[0-9]{1,2})(?:[.,](?P<fraction>[0-9]{1,9}))?秒?)? ?(?P<half>[ap]m)?"
)
_OFFSET = r"(?P<zone_sign>[+-])(?P<zone_hours>[0-9]{2}|[0-9]\b):?(?P<zone_minutes>[0-9]{2})?"
_ZONE = rf"(?P<zone>z|utc|gmt|(?:utc|gmt)?{_OFFSET})"
_DATETIME = rf"^(?P<date>.{{5,24}}?)(?:(?:t|,? +|(?P<day_sign>日)){_CLOCK} ?{_ZONE}?)?$"

_YEAR, _PART = "(?P<year>[0-9]{4})", "[0-9]{1,2}"
_ANY_YEAR, _DAY = "(?P<year>[0-9]{4}|[0-9]{2})", f"(?P<day>{_PART})(?:st|nd|rd|th)?"
COMPACT_DATE = r"^(?P<year>(?:19|20)[0-9]{2}|9999)(?P<month>0[1-9]|1[0-2])(?P<day>0[1-9]|[12][0-9]|3[01])$"
_UNAMBIGUOUS = [
    COMPACT_DATE,
    rf"^(?P<year>[0-9]{{2}})年(?P<month>{_PART})月(?P<day>{_PART})[日号]?$",
    rf"^{_YEAR} ?[-/.年] ?(?P<month>{_PART}) ?[-/.月] ?(?P<day>{_PART}) ?[日号]?$",
    rf"^{_DAY}[-/ ](?P<month>{_MONTH})\.?[-/, ]+{_ANY_YEAR}$",
    rf"^(?P<month>{_MONTH})\.?[- ]{_DAY}[-, ]+{_YEAR}$",
]
_YEAR_AND_MONTH = r"^((?:19|20)[0-9]{2})(?:[-/](0[1-9]|1[0-2])|年(0?[1-9]|1[0-2])月|\.(0?[1-9]|1[0-2]))$"
YEAR_POINT_MONTH = r"^(?:19|20)[0-9]{2}\.(?:0?[1-9]|1[0-2])$"
_WEEKDAY = r" ?\(?(?:星期|周)[一二三四五六日天]\)?"
# A short year after points or dashes needs its padding, or version 1.2.10 would be a date.
_THREE_NUMBERS = (
    rf"^(?:{_PART}[-/.]{_PART}[-/.][0-9]{{4}}|{_PART}/{_PART}/[0-9]{{2}}|[0-9]{{2}}[-.][0-9]{{2}}[-.][0-9]{{2}})$"
)
_ORDERS = {"dmy": ("day", "month", "year"), "mdy": ("month", "day", "year"), "ymd": ("year", "month", "day")}
_ISO_DATETIME = r"^[12][0-9]{3}-[0-9]{2}-[0-9]{2}[ T][0-9]{2}:[0-9]{2}:[0-5][0-9](?:\.[0-9]{1,6})?$"
_DATE_NAME = re.compile(r"(?i)(?<![a-z])(?:date|day|birthday|dob)(?![a-z])|日期|生日|年月")
_BIRTH_NAME = re.compile(r"(?i)birth|(?<![a-z])(?:born|dob)(?![a-z])|出生|生日")
_DEADLINE_NAME = re.compile(r"(?i)expir|matur|retire|(?<![a-z])(?:due|until|end)(?![a-z])|到期|有效期|截止|退休|结束")
_FULL_YEAR = r"^[^:]*[0-9]{4}"
_YEARS_AHEAD = 10


def parse_dates(values: pl.Series) -> dict[str, pl.Series]:
    """The dates under each order, or the datetimes if any cell has a time; null where a cell is neither."""
    if (datetimes := _iso_datetimes(values)) is not None:
        return dict.fromkeys(_ORDERS, datetimes)
    text = _normalised(values).str.replace(_WEEKDAY, "")
    months = text.str.contains(_YEAR_AND_MONTH)
    # These are months only if all such cells are: 2011-12 beside 2012-13 is a season, and 2011.5 beside 7 a number.
    if months.any() and (months | ~text.str.contains(r"^[0-9]+(?:[-/.][0-9]+)?$")).all():
        text = text.str.replace(_YEAR_AND_MONTH, "${1}-${2}${3}${4}-1")
    parts = text.str.extract_groups(_DATETIME).struct.unnest()
    written = parts["date"]
    sure = pl.select(pl.coalesce(_date(written.str.extract_groups(form).struct.unnest()) for form in _UNAMBIGUOUS))
    numbers = pl.select(pl.when(written.str.contains(_THREE_NUMBERS)).then(written)).to_series()
    fields = numbers.str.replace_all("[/.]", "-").str.split_exact("-", 2)

    by_order = {}
    for order, names in _ORDERS.items():
        dates = sure.to_series().fill_null(_date(fields.struct.rename_fields(names).struct.unnest()))
        by_order[order] = _with_clock(dates, parts) if parts["hour"].count() else dates
    return by_order


def parse_times(values: pl.Series) -> pl.Series:
    """Times of day, also as 18.00.00."""
    text = _normalised(values).str.replace(r"^([0-9]{2})\.([0-9]{2})\.([0-9]{2})$", "${1}:${2}:${3}")
    parts = text.str.extract_groups(f"^{_CLOCK}$").struct.unnest()
    is_time = ~text.str.contains("^[0-9]+:[0-9]$")  # 3:1 is a score
    return parts.select(pl.when(is_time).then(_microseconds() * 1000).cast(pl.Time, strict=False)).to_series()


def offsets(values: pl.Series) -> pl.Series:
    """Each time's offset from UTC, as +08:00; null where it has none."""
    if not values.str.contains(r"(?i):[0-9.,]+ ?(?:[ap]m ?)?(?:[z+-]|utc|gmt)").any():
        return values.clear(len(values))
    parts = _normalised(values).str.extract_groups(f"{_ZONE}$").struct.unnest()
    hours, minutes = (pl.col(name).fill_null("0").str.zfill(2) for name in ("zone_hours", "zone_minutes"))
    offset = pl.col("zone_sign").fill_null("+") + hours + ":" + minutes
    return parts.select(pl.when(pl.col("zone").is_not_null(), values.str.contains(":")).then(offset)).to_series()


def at_offset(datetimes: pl.Series, own: pl.Series, wanted: str) -> pl.Series:
    """Convert local times from their own UTC offsets to the `wanted` one. A time without an offset is unchanged."""
    east = pl.all().str.replace(":", "").cast(pl.Int64, strict=False)
    minutes = pl.DataFrame({"own": own, "wanted": wanted}).select(
        east.sign() * (east.abs() // 100 * 60 + east.abs() % 100)
    )
    return datetimes + ((minutes["wanted"] - minutes["own"]).fill_null(0) * 60_000_000).cast(pl.Duration("us"))


def resolve_century(name: str, values: pl.Series, dates: pl.Series) -> pl.Series:
    """Move two-digit years that parsed into the future, as in 14/06/55, back a century; null where ambiguous."""
    years, this_year = dates.dt.year(), dt.date.today().year
    ahead = years > this_year
    if not ahead.any() or _DEADLINE_NAME.search(name):
        return dates
    ahead &= ~_normalised(values).str.contains(_FULL_YEAR)
    moved = dates.dt.offset_by("-100y").zip_with(ahead, dates)
    if _BIRTH_NAME.search(name):
        return moved
    if not ahead.any() or ahead.all():
        return blank_where(dates, ahead & (years > this_year + _YEARS_AHEAD))
    # Two-digit years wrap around, so the century starts after their widest gap, if that is twice the next widest.
    future, past = np.unique(years.filter(ahead)), years.filter(~ahead).to_numpy()
    gaps = np.diff([past.max(), *future, max(past.min() + 100, future[-1])])
    if gaps.max() < 2 * np.sort(gaps)[-2]:
        return blank_where(dates, ahead)
    return moved.zip_with(years >= int([*future, dt.MAXYEAR][gaps.argmax()]), dates)


def is_named_as_date(name: str) -> bool:
    return bool(_DATE_NAME.search(name))


def could_be_fractions(values: pl.Series) -> bool:
    """Whether cells such as 2023.9 may be numbers. Beside 2023.10 they are months: no number format gives both."""
    values = values.filter(values.str.contains(r"^[0-9]"))
    if values.is_empty() or not values.str.contains(YEAR_POINT_MONTH).all():
        return False
    return not (values.str.ends_with(".10").any() and (values.str.len_bytes() == len("2023.9")).any())


def looks_like_serial_dates(column: pl.Series) -> bool:
    """Whether a column named as a date holds Excel's serial day numbers for the years 1954 to 2064."""
    if not is_named_as_date(column.name) or not column.dtype.is_numeric():
        return False
    return column.null_count() < len(column) and column.alias("value").cast(pl.Float64).is_between(20_000, 60_000).all()


def _iso_datetimes(values: pl.Series) -> pl.Series | None:
    """Fast path for ISO timestamps, which are often all distinct. None unless every cell is one."""
    if values.is_empty() or not values.str.contains(_ISO_DATETIME).all():
        return None
    text = values.str.replace("T", " ", literal=True)
    datetimes = text.str.to_datetime("%Y-%m-%d %H:%M:%S%.f", time_unit="us", strict=False, cache=False)
    return None if datetimes.has_nulls() else datetimes


def _normalised(values: pl.Series) -> pl.Series:
    return values.str.normalize("NFKC").str.to_lowercase()


def _date(parts: pl.DataFrame) -> pl.Series:
    if not parts["year"].count():
        return pl.repeat(None, parts.height, dtype=pl.Date, eager=True)
    year = pl.col("year")
    century = pl.when(year.str.len_bytes() != 2).then(pl.lit("")).when(year < "69").then(pl.lit("20"))
    full_year = century.otherwise(pl.lit("19")) + year
    iso = pl.concat_str(full_year, pl.col("month").replace(_MONTH_NUMBERS), "day", separator="-")
    valid = pl.when(iso.str.contains(r"^[12][0-9]{3}-[0-9]{1,2}-[0-9]{1,2}$|^9999-12-31$")).then(iso)
    return parts.select(valid.str.to_date("%Y-%m-%d", strict=False)).to_series()


def _microseconds() -> pl.Expr:
    """The time since midnight, or null for one such as 25:61."""
    hour, minute, second = (pl.col(name).cast(pl.Int64) for name in ("hour", "minute", "second"))
    second = second.fill_null(0)
    half = pl.coalesce("half", "half_before")
    valid = ((hour < 24) & (minute < 60) & (second < 60)) | ((hour == 24) & (minute + second == 0))
    hour = (
        pl.when(half.is_null() | (hour > 12))
        .then(hour)
        .otherwise(hour % 12 + 12 * half.is_in(["pm", "下午"]).cast(pl.Int64))
    )
    fraction = pl.col("fraction").str.pad_end(6, "0").str.slice(0, 6).cast(pl.Int64).fill_null(0)
    return pl.when(valid).then(((hour * 60 + minute) * 60 + second) * 1_000_000 + fraction)


def _with_clock(dates: pl.Series, parts: pl.DataFrame) -> pl.Series:
    clock = pl.when(pl.col("hour").is_null()).then(0).otherwise(_microseconds())
    datetimes = pl.lit(dates).cast(pl.Datetime("us")) + clock.cast(pl.Duration("us"))
    return parts.select(pl.when(datetimes.dt.year() <= dt.MAXYEAR).then(datetimes)).to_series()
