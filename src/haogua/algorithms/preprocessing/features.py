"""Feature engineering: arithmetic on two columns, and the parts of dates."""

from dataclasses import dataclass
from typing import Literal, TypeAlias, get_args

import numpy as np

from haogua.algorithms.arrays import Floats, Integers

DatePart: TypeAlias = Literal["year", "quarter", "month", "week", "day", "day_of_year", "weekday", "weekend", "hour"]
Arithmetic: TypeAlias = Literal["sum", "difference", "product", "ratio"]

ARITHMETIC: tuple[Arithmetic, ...] = get_args(Arithmetic)

_OPERATORS = {
    "sum": ("+", np.add),
    "difference": ("-", np.subtract),
    "product": ("*", np.multiply),
    "ratio": ("/", np.divide),
}
_THURSDAY = 3  # counted from Monday, and the weekday of 1 January 1970


@dataclass(frozen=True)
class NewFeature:
    operation: Literal[Arithmetic, DatePart]
    columns: tuple[int, ...]
    blanks: float = 0.0
    """The weight of the training rows for which it is missing."""

    def name(self, names: list[str]) -> str:
        own = [names[position] for position in self.columns]
        if len(own) == 1:
            return f"{own[0]}_{self.operation}"
        return _OPERATORS[self.operation][0].join(own)


def combine(operation: str, first: Floats, second: Floats) -> Floats:
    """Division by zero gives a missing cell, since no model takes infinity."""
    with np.errstate(all="ignore"):
        result = _OPERATORS[operation][1](first, second)
    return np.where(np.isfinite(result), result, np.nan)


def date_part(part: str, elapsed: Floats) -> Integers:
    """A calendar part of each timestamp, given in days since 1970. Monday is 1, and weeks are those of ISO 8601."""
    # To the millisecond first, since 07:00 as a fraction of a day may fall a hair short of the hour.
    moments = np.round(elapsed * 86_400e3).astype("datetime64[ms]")
    days, months = moments.astype("datetime64[D]"), moments.astype("datetime64[M]")
    from_monday = (days.astype(np.int64) + _THURSDAY) % 7
    match part:
        case "year":
            result = months.astype(np.int64) // 12 + 1970
        case "quarter" | "month":
            result = months.astype(np.int64) % 12 // (3 if part == "quarter" else 1) + 1
        case "week":
            thursdays = days + (_THURSDAY - from_monday)
            result = (thursdays - thursdays.astype("datetime64[Y]")).astype(np.int64) // 7 + 1
        case "day" | "day_of_year":
            result = (days - (months if part == "day" else days.astype("datetime64[Y]"))).astype(np.int64) + 1
        case "weekday":
            result = from_monday + 1
        case "weekend":
            result = from_monday // 5
        case _:
            result = (moments - days) // np.timedelta64(1, "h")
    return np.asarray(result, np.int64)
