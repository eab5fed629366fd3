"""Parsing durations: PT90S, 1小时30分, 1:30:00, and 1:30, which may be h:mm or m:ss."""

import re

import polars as pl

_SECONDS = {"D": 86_400, "H": 3_600, "M": 60, "S": 1}
_D, _H, _M, _S = r"(?P<D>[0-9]{1,6})", r"(?P<H>[0-9]{1,7})", r"(?P<M>[0-9]{1,9})", r"(?P<S>[0-9]{1,11}(?:\.[0-9]+)?)"
# The first is ISO 8601, which is how a workbook's durations arrive here and how ours are written.
_WITH_UNITS = [
    rf"^(?P<sign>-?)P(?:{_D}D)?(?:T(?:{_H}H)?(?:{_M}M)?(?:{_S}S)?)?$",
    rf"^(?P<sign>-?)(?:{_D}天)?(?:{_H}小时)?(?:{_M}分钟?)?(?:{_S}秒)?$",
]
SURELY_A_DURATION = r"^-?P[0-9D]*T|(?:天|小时|分钟?)[0-9]+(?:小时|分|秒)"
END_OF_DAY = r"^24[:：]00(?::00)?$"
_CLOCK = r"^(-?)([0-9]{1,5}):([0-5][0-9]):([0-5][0-9](?:\.[0-9]+)?)$"
_TWO_PARTS = r"^(-?)([0-9]{1,5}):([0-5][0-9](?:\.[0-9]+)?)$"
_AS_ISO = {"h:mm": "${1}PT${2}H${3}M", "m:ss": "${1}PT${2}M${3}S"}

_DURATION_NAME = re.compile(
    r"(?i)时长|用时|耗时|历时|工时|配速|时[:：]分|分[:：]秒|h:mm|m:ss"
    r"|(?<![a-z])(?:duration|elapsed|length|runtime|pace|lap)(?![a-z])"
)
# The first match wins, so a unit in the name (hours) overrides a subject (call).
_FORMATS_BY_NAME = [
    ("h:mm", re.compile(r"(?i)小时|时[:：]分|h:mm|(?<![a-z])(?:hours|hrs?)(?![a-z])")),
    ("m:ss", re.compile(r"(?i)秒|分钟|m:ss|(?<![a-z])(?:mins?|minutes|secs?|seconds)(?![a-z])")),
    ("h:mm", re.compile(r"工时|加班")),
    ("m:ss", re.compile(r"(?i)通话|配速|(?<![a-z])(?:call|pace|lap)(?![a-z])")),
]
_TIME_OF_DAY_NAME = re.compile(
    r"(?i)时刻|开始|结束|出发|到达|(?<![a-z])(?:start|end|arriv|depart|clock|time.of.day|at(?![a-z]))"
)


def is_named_as_duration(name: str) -> bool:
    return bool(_DURATION_NAME.search(name))


def parse_durations(values: pl.Series) -> dict[str, pl.Series]:
    """The durations with 3:45 as h:mm and as m:ss; null where a cell is not a duration."""
    text = values.str.normalize("NFKC").str.replace(_CLOCK, "${1}PT${2}H${3}M${4}S")
    return {clock: _with_units(text.str.replace(_TWO_PARTS, iso)) for clock, iso in _AS_ISO.items()}


def duration_format(name: str, values: pl.Series) -> str | None:
    """Whether 3:45 is h:mm or m:ss, going by the column's name or by cells such as 1:02:03 and 24:00."""
    is_day = values.str.contains(END_OF_DAY).any() and values.str.contains(r"^(?:[01]?[0-9]|2[0-3]):|^24:00").all()
    beside = "h:mm" if is_day else "m:ss" if values.str.contains(_CLOCK).any() else None
    return next((clock for clock, pattern in _FORMATS_BY_NAME if pattern.search(name)), beside)


def may_be_durations(name: str, values: pl.Series) -> pl.Series:
    """Mask of the cells before 6:00, such as 3:45, if the column has no afternoon times or is mostly such cells."""
    small = values.str.contains(r"^0?[0-5]:[0-5][0-9]$")
    unlike_a_clock = values.str.contains(r"^(?:0?[0-9]|1[0-2]):[0-5][0-9]$").all() or small.sum() > len(values) / 2
    return small & (unlike_a_clock and not values.str.ends_with(":00").all() and not _TIME_OF_DAY_NAME.search(name))


def _with_units(values: pl.Series) -> pl.Series:
    seconds = pl.sum_horizontal(pl.col(unit).cast(pl.Float64) * size for unit, size in _SECONDS.items())
    signed = pl.when(pl.col("sign") == "-").then(-seconds).otherwise(seconds)
    microseconds = pl.when(pl.any_horizontal(pl.col(*_SECONDS).is_not_null())).then((signed * 1e6).round())
    duration = microseconds.cast(pl.Int64).cast(pl.Duration("us"))
    iso, chinese = (values.str.extract_groups(form).struct.unnest().select(duration) for form in _WITH_UNITS)
    return iso.to_series().fill_null(chinese.to_series())
