"""The range, ticks and tick labels of one axis of a chart."""

import datetime
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from matplotlib import dates
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from haogua.display.blocks import Values
from haogua.display.cells import python_cells
from haogua.display.chart_canvas import FONT_SIZE
from haogua.display.drawing import text_width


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
    return any(isinstance(value, datetime.date) for value in python_cells(values[:1]))


def positions(values: Values) -> NDArray[np.float64]:
    """Return places along an axis, with NaN for a value that has none."""
    places = np.array(dates.date2num(values) if is_dated(values) else values, np.float64)  # type: ignore[no-untyped-call]
    places[np.isinf(places)] = np.nan
    return places


def axis_over(places: NDArray[np.float64], length: float, *, dated: bool, level: bool, margin: float) -> Axis:
    """Cover `places` with as many round ticks as have room in `length`, on a `level` axis or an upright one."""
    places = places[~np.isnan(places)]
    low, high = (float(places.min()), float(places.max())) if len(places) else (0.0, 1.0)
    size = max(abs(low), abs(high))
    spare = margin * (high - low) if high - low > 1e-12 * size else 1.0 if dated else 0.05 * size or 1.0
    low, high = low - spare, high + spare
    whole = bool((places == np.round(places)).all())
    for most in range(6, 1, -1):
        ticks = _date_ticks(low, high, most) if dated else _number_ticks(low, high, most, whole)
        ticks = [tick for tick in ticks if low <= tick <= high]
        axis = Axis(low, high, ticks, _date_labels(ticks) if dated else _number_labels(ticks))
        room = min((after - before for before, after in pairwise(ticks)), default=np.inf) / (high - low) * length
        if not level or room > axis.widest_label + FONT_SIZE:
            break
    return axis


def _number_ticks(low: float, high: float, most: int, whole: bool) -> list[float]:
    return [float(tick) for tick in MaxNLocator(most, steps=[1, 2, 5, 10], integer=whole).tick_values(low, high)]


def _number_labels(ticks: list[float]) -> list[str]:
    largest = max(map(abs, ticks), default=0)
    step = ticks[1] - ticks[0] if len(ticks) > 1 else largest or 1
    last_digit = int(np.floor(np.log10(step * 1.001)))
    if largest >= 1e12 or 0 < largest < 1e-4:
        digits = int(np.floor(np.log10(largest))) - last_digit + 1
        return [f"{tick:z.{digits}g}" for tick in ticks]
    return [f"{tick:z{',' if largest >= 10_000 else ''}.{max(-last_digit, 0)}f}" for tick in ticks]


def _date_ticks(low: float, high: float, most: int) -> list[float]:
    locator = dates.AutoDateLocator(datetime.UTC, minticks=2, maxticks=2 * most + 1)  # type: ignore[no-untyped-call]
    ticks = locator.tick_values(*dates.num2date([low, high], datetime.UTC))  # type: ignore[no-untyped-call]
    return [float(tick) for tick in ticks[:: -(-len(ticks) // most) or 1]]


def _date_labels(ticks: list[float]) -> list[str]:
    """Write dates in figures, which read the same in both languages, and as finely as the ticks need."""
    moments: list[datetime.datetime] = dates.num2date(ticks, datetime.UTC)  # type: ignore[no-untyped-call]
    if any(moment.time() != datetime.time() for moment in moments):
        form = "%H:%M:%S" if any(moment.second for moment in moments) else "%m-%d %H:%M"
    elif any(moment.day > 1 for moment in moments):
        form = "%Y-%m-%d"
    else:
        form = "%Y-%m" if any(moment.month > 1 for moment in moments) else "%Y"
    return [moment.strftime(form) for moment in moments]
