"""The range, ticks and tick labels of one axis of a chart."""

import datetime
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from haogua.display.blocks import Values
from haogua.display.chart_canvas import FONT_SIZE
from haogua.display.drawing import text_width

_SECONDS_PER_DAY = 86_400
_LOG_TICKS = ((1, 1.5, 2, 3, 5, 7), (1, 2, 5), (1, 3))
_DATE_STEPS = [
    *(("s", step) for step in (1, 5, 15, 30)),
    *(("m", step) for step in (1, 2, 5, 15, 30, 60, 120, 180, 360, 720)),
    *(("D", step) for step in (1, 2, 4, 7, 14)),
    *(("M", step) for step in (1, 2, 3, 6)),
    *(("Y", first * 10**power) for power in range(6) for first in (1, 2, 5)),
]


@dataclass(frozen=True)
class Axis:
    low: float
    high: float
    ticks: list[float]
    labels: list[str]

    @property
    def widest_label(self) -> float:
        return max((text_width(label, FONT_SIZE) for label in self.labels), default=0)


def is_dated(values: Values) -> bool:
    return len(values) > 0 and isinstance(values[0], datetime.date | np.datetime64)


def positions(values: Values) -> NDArray[np.float64]:
    """Convert values to axis coordinates, with NaN for a missing or infinite one."""
    if is_dated(values):
        return np.asarray((np.array(values, "datetime64[us]") - np.datetime64(0, "D")) / np.timedelta64(1, "D"))
    places = np.array(values, np.float64)
    places[np.isinf(places)] = np.nan
    return places


def axis_over(places: NDArray[np.float64], length: float, *, dated: bool, horizontal: bool, margin: float) -> Axis:
    """An axis that covers `places`, with as many round ticks as fit in `length`."""
    places = places[~np.isnan(places)]
    low, high = (float(places.min()), float(places.max())) if len(places) else (0.0, 1.0)
    size = max(abs(low), abs(high))
    spare = margin * (high - low) if high - low > 1e-12 * size else 1.0 if dated else 0.05 * size or 1.0
    low, high = low - spare, high + spare
    whole = bool((places == np.round(places)).all())
    for max_ticks in range(6, 1, -1):
        ticks, labels = _date_ticks(low, high, max_ticks) if dated else _number_ticks(low, high, max_ticks, whole)
        axis = Axis(low, high, ticks, labels)
        room = min((after - before for before, after in pairwise(ticks)), default=np.inf) / (high - low) * length
        if not horizontal or room > axis.widest_label + FONT_SIZE:
            break
    return axis


def log_axis_over(logs: NDArray[np.float64], length: float) -> Axis:
    """A horizontal axis over base-10 logarithms, with the densest round ticks that fit in `length`."""
    plain = axis_over(logs, length, dated=False, horizontal=True, margin=0.03)
    low, high = max(plain.low, -300), min(plain.high, 300)
    powers = range(int(np.floor(low)), int(np.ceil(high)) + 1)
    choices = [_number_ticks(10**low, 10**high, count, False)[0] for count in (6, 3)] if high - low < 0.5 else []
    choices += [[first * 10.0**power for power in powers for first in firsts] for firsts in _LOG_TICKS]
    choices += [[10.0**power for power in powers if power % step == 0] for step in (1, 2, 5, 10, 50, 200)]
    for values in choices:
        shown = [value for value in values if low <= np.log10(value) <= high]
        axis = Axis(plain.low, plain.high, np.log10(shown).tolist(), [f"{value:.10g}" for value in shown])
        if np.diff(axis.ticks).min(initial=np.inf) / (high - low) * length > axis.widest_label + FONT_SIZE / 2:
            break
    return axis


def _number_ticks(low: float, high: float, max_ticks: int, whole: bool) -> tuple[list[float], list[str]]:
    locator = MaxNLocator(max_ticks, steps=[1, 2, 5, 10], integer=whole)
    ticks = [float(tick) for tick in locator.tick_values(low, high) if low <= tick <= high]
    largest = max(map(abs, ticks), default=0)
    step = ticks[1] - ticks[0] if len(ticks) > 1 else largest or 1
    last_digit = int(np.floor(np.log10(step * 1.001)))
    if largest >= 1e12 or 0 < largest < 1e-4:
        digits = int(np.floor(np.log10(largest))) - last_digit + 1
        return ticks, [f"{tick:z.{digits}g}" for tick in ticks]
    return ticks, [f"{tick:z{',' if largest >= 10_000 else ''}.{max(-last_digit, 0)}f}" for tick in ticks]


def _date_ticks(low: float, high: float, max_ticks: int) -> tuple[list[float], list[str]]:
    """Ticks at round dates or times, with numeric labels that suit both languages.

    matplotlib's date locators fail beside 9999-12-31, which is how many tables write "no end".
    """
    ends = (np.array([low, high]) * _SECONDS_PER_DAY).astype("datetime64[s]")
    for unit, step in _DATE_STEPS:
        first, last = ends.astype(f"datetime64[{unit}]").astype(np.int64).tolist()
        if last - first <= max_ticks * step:
            break
    origin = 1970 if unit == "Y" else 0
    datetimes = np.arange(first - (first + origin) % step, last + 1, step).astype(f"datetime64[{unit}]")
    days = datetimes.astype("datetime64[s]").astype(np.int64) / _SECONDS_PER_DAY
    inside = (days >= low) & (days <= high)
    labels = [str(instant) for instant in datetimes[inside]]
    if unit in "sm":
        labels = [label[11 if high - low < 1 else 5 :].replace("T", " ") for label in labels]
    return days[inside].tolist(), labels
