"""Calendar arithmetic on days since 1970, so that no back end needs date functions beyond reading a column.

The formulas for the civil calendar are Howard Hinnant's. They count years from 1 March, which puts the leap day last.
"""

import math
from typing import NamedTuple

from haogua.algorithms.preprocessing.features import DatePart
from haogua.exporting import operations as op
from haogua.exporting.form import Node
from haogua.exporting.operations import Operand
from haogua.tables.schema import Column, DateFeature, Kind

_EPOCH_FROM_MARCH_OF_YEAR_0 = 719_468
_DAYS_IN_400_YEARS = 146_097
_DAYS_PER_YEAR = 365.2425
_MILLISECONDS, _MICROSECONDS = 86_400e3, 86_400e6


class Civil(NamedTuple):
    year: Node
    month: Node
    day: Node


def civil_date(whole_days: Node) -> Civil:
    quarter_days = op.add(op.multiply(4, whole_days), 4 * _EPOCH_FROM_MARCH_OF_YEAR_0 + 3)
    century = op.floor_divide(quarter_days, _DAYS_IN_400_YEARS)
    in_century = op.add(op.multiply(4, op.floor_divide(op.modulo(quarter_days, _DAYS_IN_400_YEARS), 4)), 3)
    fifth_days = op.add(op.multiply(5, op.floor_divide(op.modulo(in_century, 1461), 4)), 2)
    from_march = op.floor_divide(fifth_days, 153)
    year = op.add(op.multiply(100, century), op.floor_divide(in_century, 1461), op.floor_divide(from_march, 10))
    month = op.take([(own + 2) % 12 + 1 for own in range(12)], from_march)
    return Civil(year, month, op.add(op.floor_divide(op.modulo(fifth_days, 153), 5), 1))


def days_of(year: Node, month: Operand, day: Operand) -> Node:
    """The inverse of `civil_date`. Month 13 is January of the next year."""
    is_early = op.apply("greater", 3, month)
    year, from_march = op.subtract(year, op.where(is_early, 1, 0)), op.add(month, op.where(is_early, 9, -3))
    leap_days = op.add(op.subtract(op.floor_divide(year, 4), op.floor_divide(year, 100)), op.floor_divide(year, 400))
    before = op.floor_divide(op.add(op.multiply(153, from_march), 2), 5)
    return op.add(op.multiply(365, year), leap_days, before, day, -1 - _EPOCH_FROM_MARCH_OF_YEAR_0)


def weekday(whole_days: Node) -> Node:
    return op.add(op.modulo(op.add(whole_days, 3), 7), 1)


def calendar_parts(days: Node) -> list[Node]:
    whole = op.apply("floor", days)
    date, ticks = civil_date(whole), op.apply("round", op.multiply(op.subtract(days, whole), _MICROSECONDS))
    return [days, date.month, date.day, weekday(whole), op.divide(ticks, _MICROSECONDS / 24)]


def hours_of(seconds: Node) -> Node:
    """A time of day, summed in the order of `encode`, since a tree may split at exactly that number."""
    minutes = op.floor_divide(op.modulo(seconds, 3600), 60)
    return op.add(op.floor_divide(seconds, 3600), op.divide(minutes, 60), op.divide(op.modulo(seconds, 60), 3600))


def rounded(kind: Kind, number: Node) -> Node:
    """A number after `decoded_cells` has made a cell of it."""
    if kind == "boolean":
        return op.bin_of(number, [0.5])
    if kind == "duration":
        return op.divide(op.apply("round", op.multiply(number, 1e6)), 1e6)
    if kind in ("datetime", "time"):
        per_unit = _MICROSECONDS if kind == "datetime" else _MICROSECONDS / 24
        seconds = op.apply("round", op.divide(op.multiply(number, per_unit), 1e6))
        return op.divide(seconds, 86_400) if kind == "datetime" else hours_of(op.modulo(seconds, 86_400))
    return op.apply("round", number) if kind == "date" else number


def _day_and_hour(days: Node) -> tuple[Node, Node]:
    ticks = op.apply("round", op.multiply(days, _MILLISECONDS))
    return op.floor_divide(ticks, _MILLISECONDS), op.divide(op.modulo(ticks, _MILLISECONDS), _MILLISECONDS / 24)


def _days_of_period(number: Node) -> Node:
    written = op.where(op.apply("greater", 1e6, number), op.add(op.multiply(number, 100), 1), number)
    year, month = op.floor_divide(written, 10_000), op.modulo(op.floor_divide(written, 100), 100)
    days = days_of(year, month, day := op.modulo(written, 100))
    is_date = op.both(op.apply("equal", op.apply("floor", number), number), op.apply("at_least", day, 1))
    is_date = op.both(is_date, op.apply("greater", days_of(year, op.add(month, 1), 1), days))
    for part, low, high in (year, 1900, 2099), (month, 1, 12):
        is_date = op.both(is_date, op.both(op.apply("at_least", part, low), op.apply("at_least", high, part)))
    return op.where(is_date, days, math.nan)


def expand(column: Column, first: Node) -> list[Node]:
    """What `date_features.expand` gives."""
    days = _days_of_period(first) if column.kind == "number" else op.divide(first, 24 if column.kind == "time" else 1)
    whole, hour = _day_and_hour(days)
    date, day_of_week = civil_date(whole), weekday(whole)
    month_length = op.subtract(days_of(date.year, op.add(date.month, 1), date.day), whole)
    numbers = {
        "elapsed": days,
        "month": date.month,
        "weekday": day_of_week,
        "hour": op.apply("floor", hour),
        "minute": op.multiply(op.modulo(hour, 1), 60),
    }
    phases = {
        "year": op.divide(days, _DAYS_PER_YEAR),
        "month": op.divide(op.subtract(date.month, 1), 12),
        "day": op.divide(op.add(op.subtract(date.day, 1), op.divide(hour, 24)), month_length),
        "weekday": op.divide(op.subtract(day_of_week, 1), 7),
        "hour": op.divide(hour, 24),
    }

    def node_of(feature: DateFeature) -> Node:
        if feature.wave:
            return op.apply(feature.wave, op.multiply(2 * math.pi * feature.harmonic, phases[feature.part]))
        codes: dict[float, float] = {level: code for code, level in enumerate(feature.levels)}
        return op.lookup(numbers[feature.part], codes) if codes else numbers[feature.part]

    return [node_of(feature) for feature in column.date_features or ()]


def date_part(part: DatePart, days: Node) -> Node:
    """What `FeatureBuilder` makes of a date."""
    whole, hour = _day_and_hour(days)
    date, thursday = civil_date(whole), op.subtract(op.add(whole, 4), weekday(whole))
    return {
        "year": date.year,
        "quarter": op.floor_divide(op.add(date.month, 2), 3),
        "month": date.month,
        "week": op.add(op.floor_divide(op.subtract(thursday, days_of(civil_date(thursday).year, 1, 1)), 7), 1),
        "day": date.day,
        "day_of_year": op.subtract(whole, days_of(date.year, 1, 0)),
        "weekday": weekday(whole),
        "weekend": op.floor_divide(weekday(whole), 6),
        "hour": op.apply("floor", hour),
    }[part]
