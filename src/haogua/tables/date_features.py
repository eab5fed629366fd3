"""Date features for models other than trees: elapsed time, one-hot calendar parts and cyclical (Fourier) encodings.

A tree can split a month or a weekday anywhere. To any other model they are numbers that jump back at the end of each
cycle, and that within one cycle are collinear with the elapsed time. So it gets the elapsed time, and only those cycles
that the training dates span twice: as categories and Fourier terms (`indicators`), or as a sine and a cosine each
(`circles`), which keeps 23:30 near 00:30 for a model that measures distances.
"""

from collections.abc import Sequence
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from haogua.tables.schema import Column, DateFeature, FeaturePart

Numbers: TypeAlias = NDArray[np.float64]
DateStyle: TypeAlias = Literal["calendar", "indicators", "circles"]

_EPOCH_WEEKDAY = 4
_DAYS_PER_YEAR = 365.2425
_TWO_YEARS, _TWO_MONTHS, _TWO_WEEKS, _TWO_DAYS = 725, 59, 14, 2
_DAYS_PER_HARMONIC, _MAX_HARMONICS = 100, 4
_MIN_TIMES_PER_HOUR = 3
_MIN_PERIODS = 4
_FIRST_YEAR, _LAST_YEAR = 1900, 2099


def calendar_parts(datetimes: NDArray[np.datetime64]) -> Numbers:
    """Days since 1970, month, day, weekday (Monday is 1) and hour, with a row for each."""
    days, months = datetimes.astype("datetime64[D]"), datetimes.astype("datetime64[M]")
    parts = np.array(
        [
            (datetimes - np.datetime64("1970-01-01")) / np.timedelta64(1, "D"),
            months.astype(np.int64) % 12 + 1,
            (days - months) / np.timedelta64(1, "D") + 1,
            (days.astype(np.int64) + _EPOCH_WEEKDAY - 1) % 7 + 1,
            (datetimes - days) / np.timedelta64(1, "h"),
        ]
    )
    parts[:, np.isnat(datetimes)] = np.nan
    return parts


def days_of_periods(numbers: NDArray[Any]) -> Numbers:
    """Days since 1970 of months such as 201801 and days such as 20180131, and NaN for any other number."""
    numbers = np.where((numbers > 0) & (numbers < 1e8) & (numbers == np.floor(numbers)), numbers, 0).astype(np.int64)
    written = np.where(numbers < 1e6, numbers * 100 + 1, numbers)
    years, months, days = written // 10_000, written // 100 % 100, written % 100
    starts = ((years - 1970) * 12 + months - 1).astype("datetime64[M]")
    dates = starts.astype("datetime64[D]") + (days - 1)
    is_date = (years >= _FIRST_YEAR) & (years <= _LAST_YEAR) & (months >= 1) & (months <= 12)
    return np.where(is_date & (dates.astype("datetime64[M]") == starts), dates.astype(np.int64), np.nan)


def are_periods(distinct: NDArray[Any]) -> bool:
    """Whether sorted, distinct numbers are all YYYYMM or YYYYMMDD. Postcodes can look so, but have wide gaps."""
    days = days_of_periods(distinct)
    if len(days) < _MIN_PERIODS or np.isnan(days).any() or distinct[0] < 1e6 <= distinct[-1]:
        return False
    return bool(distinct[0] > 1e6 or np.ptp(days) / (len(days) - 1) <= _DAYS_PER_YEAR / 4 + 1)


def may_be_dates(columns: Sequence[Column], some_rows: NDArray[Any]) -> NDArray[np.bool_]:
    """A quick test of each column, which spares reading every number column in full."""
    spell_dates = (np.isnan(some_rows) | ~np.isnan(days_of_periods(some_rows))).all(axis=0)
    is_number = np.array([column.kind == "number" and not column.origin for column in columns])
    return np.asarray((is_number & spell_dates) | [column.kind in ("date", "datetime", "time") for column in columns])


def distinct_times(column: Column, cells: NDArray[Any]) -> Numbers:
    """The distinct times that `choose_features` needs. Those of several partitions merge by union."""
    cells = cells[~np.isnan(cells)].astype(np.float64)
    if column.kind == "number":
        distinct = np.unique(cells)
        return np.zeros(1) if np.isnan(days_of_periods(distinct)).any() else distinct  # 0 is no date
    steps = 60 if column.kind == "time" else 24
    return np.asarray(np.unique(np.floor(cells * steps + 1e-6)) / steps)


def choose_features(column: Column, times: Numbers, style: DateStyle) -> tuple[DateFeature, ...] | None:
    """The features for a column with these distinct times, or None to leave the column as it is."""
    if not len(times) or (column.kind == "number" and not are_periods(times)):
        return None
    if column.kind == "time":
        on_the_hour = not (times % 1).any()
        hours = _hour_features(times, style, always_levels=on_the_hour)
        return (*hours, DateFeature("minute")) if hours and hours[0].levels and not on_the_hour else hours or None

    times = days_of_periods(times) if column.kind == "number" else times
    days = np.unique(np.floor(times))
    _, months, days_of_month, weekdays, _ = calendar_parts(_datetimes(days))
    step = float(np.median(np.diff(days))) if len(days) > 1 else 1.0
    span, features = np.ptp(days) + step, [DateFeature("elapsed")]
    if span >= _TWO_YEARS:
        is_monthly = step >= 28 and (np.ptp(days_of_month) == 0 or days_of_month.min() >= 28)
        # Where part of the year has no rows, higher harmonics would swing wildly there.
        has_shape = style == "indicators" and len(np.unique(months)) == 12
        harmonics = min(1 + len(days) // _DAYS_PER_HARMONIC, _MAX_HARMONICS) if has_shape else 1
        features += _cycle("month", months, style) if is_monthly else _fourier_terms("year", harmonics)
    if step < 7 and span >= _TWO_MONTHS:
        features += _fourier_terms("day", 1)
    if step < 7 and span >= _TWO_WEEKS:
        features += _cycle("weekday", weekdays, style)
    if np.ptp(times) + 1 / 24 >= _TWO_DAYS - 1e-6:
        features += _hour_features(np.round(times * 24) % 24, style, always_levels=False)
    return tuple(features)


def expand(column: Column, cells: NDArray[Any]) -> list[Numbers]:
    """A column's `date_features`, from its days since 1970, its hour of the day, or its numbers such as 201801."""
    cells = cells.astype(np.float64)
    days = days_of_periods(cells) if column.kind == "number" else cells / 24 if column.kind == "time" else cells
    datetimes = _datetimes(days)
    _, month, day, weekday, hour = calendar_parts(datetimes)
    starts = datetimes.astype("datetime64[M]")
    month_length = ((starts + np.timedelta64(1, "M")).astype("datetime64[D]") - starts) / np.timedelta64(1, "D")
    numbers = {"elapsed": days, "month": month, "weekday": weekday, "hour": np.floor(hour), "minute": hour % 1 * 60}
    phases = {
        "year": days / _DAYS_PER_YEAR,
        "month": (month - 1) / 12,
        "day": (day - 1 + hour / 24) / month_length,
        "weekday": (weekday - 1) / 7,
        "hour": hour / 24,
    }

    def values_of(feature: DateFeature) -> Numbers:
        if feature.wave:
            angles = 2 * np.pi * feature.harmonic * phases[feature.part]
            return np.asarray(np.sin(angles) if feature.wave == "sin" else np.cos(angles))
        if not feature.levels:
            return np.asarray(numbers[feature.part])
        matches = numbers[feature.part][:, None] == np.array(feature.levels)
        return np.where(matches.any(axis=1), matches.argmax(axis=1), np.nan)

    return [values_of(feature) for feature in column.date_features or ()]


def collapse(column: Column, features: NDArray[Any]) -> NDArray[Any]:
    """Invert `expand`. `features` has one row per table row."""
    first = features[:, 0]
    if column.date_features is None or column.kind in ("date", "datetime"):
        return first
    if column.kind == "number":
        datetimes = _datetimes(np.round(first))
        _, month, day, _, _ = calendar_parts(datetimes)
        months = (datetimes.astype("datetime64[Y]").astype(np.int64) + 1970) * 100 + month
        return np.asarray(months if (np.nan_to_num(day, nan=1) == 1).all() else months * 100 + day)
    if not (levels := column.date_features[0].levels):
        return np.asarray(np.arctan2(first, features[:, 1]) / (2 * np.pi) % 1 * 24)
    hours = np.array([*levels, np.nan])[np.nan_to_num(first, nan=-1).astype(np.intp)]
    return np.asarray(hours + features[:, 1:].sum(axis=1) / 60)


def _datetimes(days: Numbers) -> NDArray[np.datetime64]:
    return np.round(days * 86_400e3).astype("datetime64[ms]")


def _hour_features(hours: Numbers, style: DateStyle, *, always_levels: bool) -> tuple[DateFeature, ...]:
    """The hour as a category, or as a sine and a cosine if there are too few times for up to 24 levels."""
    levels = np.unique(np.floor(hours))
    has_rows = always_levels or len(hours) >= _MIN_TIMES_PER_HOUR * len(levels)
    return tuple(_cycle("hour", levels, style if has_rows else "circles"))


def _cycle(part: FeaturePart, seen: Numbers, style: DateStyle) -> Sequence[DateFeature]:
    levels = tuple(np.unique(seen).astype(np.int64).tolist())
    if len(levels) < 2:
        return []
    return [DateFeature(part, levels)] if style == "indicators" else _fourier_terms(part, 1)


def _fourier_terms(part: FeaturePart, harmonics: int) -> list[DateFeature]:
    waves: tuple[Literal["sin", "cos"], ...] = ("sin", "cos")
    return [DateFeature(part, (), wave, harmonic) for harmonic in range(1, harmonics + 1) for wave in waves]
