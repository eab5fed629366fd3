"""A chart block as SVG. Every style is given here, so that the user's matplotlib settings don't change a page."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import PathPatch
from matplotlib.path import Path
from matplotlib.transforms import offset_copy
from numpy.typing import NDArray

from haogua.display.blocks import Chart, Regions, Series, Text
from haogua.display.cells import say
from haogua.display.chart_axis import Axis, axis_over, is_dated, log_axis_over, positions
from haogua.display.chart_canvas import FONT_SIZE, figure_svg
from haogua.display.drawing import GREY, Drawing, LegendEntry, colour, shortened
from haogua.display.text import printable
from haogua.phrases import Language, Phrase

_WIDTH, _HEIGHT = 400, 250
_TOP, _BOTTOM = 8, 24
_ROW_HEIGHT, _NAME_ROOM = 21, 170
_MAX_NAMED_BARS, _MAX_POINTS, _MAX_LINE_POINTS = 30, 2000, 1200
_DRAWING = threading.Lock()  # matplotlib's caches are shared, and it makes no promise about threads
_MAX_LEVELS_NAMED = 8


@dataclass(frozen=True)
class _Marks:
    """A series in plot coordinates. Bars with names are horizontal, so their `x` and `y` are swapped.

    Each of `intervals` is three places in a row: its low end, its point and its high end.
    """

    mark: str
    colour: str
    x: NDArray[np.float64]
    y: NDArray[np.float64]


def draw_chart(chart: Chart, lang: Language, place: int) -> Drawing:
    colours, legend = _colours(chart, lang)
    names = list(dict.fromkeys(say(name, lang) for one in chart.series if _is_named(one) for name in one.x))
    marks = [_placed(one, shade, names, lang) for one, shade in zip(chart.series, colours, strict=True)]
    if chart.log_scale:
        marks = [replace(one, x=np.log10(np.where(one.x > 0, one.x, np.nan))) for one in marks]
    marks = _with_bars_outlined(marks, sideways=bool(names))
    x_axis, y_axis = _axes_over(marks, chart, names[:_MAX_NAMED_BARS], lang)

    total = sum(len(one.x) for one in marks if one.mark == "points")
    marks = [_downsampled(one, total) for one in marks]
    shown = sum(len(one.x) for one in marks if one.mark == "points")
    notice = Phrase("display.points_thinned", shown=shown, total=total) if shown < total else None
    if len(names) > _MAX_NAMED_BARS:
        notice = Phrase("display.bars_cut", shown=_MAX_NAMED_BARS, total=len(names))

    with _DRAWING:
        figure, axes = _frame(x_axis, y_axis, sideways=bool(names))
        if chart.regions:
            _shade(axes, chart.regions)
        for one in marks:
            _draw_marks(axes, one, shown)
        svg = figure_svg(figure, printable(say(chart.title, lang)), place)
    above, below = (chart.x_label, chart.y_label) if names else (chart.y_label, chart.x_label)
    return Drawing(svg, legend, notice, say(above, lang), say(below, lang))


def _colours(chart: Chart, lang: Language) -> tuple[list[str], list[LegendEntry]]:
    """Give each series a colour, the same for the same label, and list the labels."""
    classes = [say(label, lang) for label in chart.regions.labels] if chart.regions else []
    ranks: dict[str | int, int] = {label: rank for rank, label in enumerate(classes)}
    legend = {label: LegendEntry(label, colour(rank), "bars") for rank, label in enumerate(classes)}
    colours = []
    for position, series in enumerate(chart.series):
        label = None if series.label is None else say(series.label, lang)
        identity = position if label is None else label
        colours.append(GREY if series.mark == "guide" else colour(ranks.setdefault(identity, len(ranks))))
        if label is not None:
            legend.setdefault(label, LegendEntry(label, colours[-1], series.mark))
    return colours, list(legend.values())


def _is_named(series: Series) -> bool:
    return len(series.x) > 0 and isinstance(series.x[0], str | Phrase)


def _placed(series: Series, shade: str, names: list[str], lang: Language) -> _Marks:
    if not names:
        return _Marks(series.mark, shade, positions(series.x), positions(series.y))
    row_of = {name: row for row, name in enumerate(names)}
    rows = positions([row_of[say(name, lang)] for name in series.x] if _is_named(series) else series.x)
    kept = rows < _MAX_NAMED_BARS
    if series.mark == "intervals":
        places = np.column_stack([positions(values) for values in (series.low, series.y, series.high)])
        return _Marks(series.mark, shade, places[kept].ravel(), rows[kept].repeat(3))
    return _Marks(series.mark, shade, positions(series.y)[kept], rows[kept])


def _with_bars_outlined(marks: list[_Marks], *, sideways: bool) -> list[_Marks]:
    """Turn each bar into its corners, with the bars of several series side by side."""
    bars = [position for position, one in enumerate(marks) if one.mark == "bars"]
    if not bars:
        return marks
    centres = np.unique(np.concatenate([marks[position].y if sideways else marks[position].x for position in bars]))
    gaps = np.diff(centres[~np.isnan(centres)])
    width = (0.72 if sideways else 0.9 * (gaps.min() if len(gaps) else 1)) / len(bars)
    outlined = list(marks)
    for rank, position in enumerate(bars):
        one = marks[position]
        known = ~np.isnan(one.x + one.y)
        along, size = (one.y[known], one.x[known]) if sideways else (one.x[known], one.y[known])
        along = (along[:, None] + width * (rank - len(bars) / 2 + np.array([0, 0, 1, 1, 0]))).ravel()
        size = (size[:, None] * np.array([0, 1, 1, 0, 0])).ravel()
        outlined[position] = replace(one, x=size, y=along) if sideways else replace(one, x=along, y=size)
    return outlined


def _axes_over(marks: list[_Marks], chart: Chart, names: list[str], lang: Language) -> tuple[Axis, Axis]:
    across, up = [one.x for one in marks], [one.y for one in marks]
    if chart.regions:
        across.append(positions(chart.regions.x))
        up.append(positions(chart.regions.y))
    margin = 0 if chart.regions else 0.03
    if names:
        labels = [shortened(printable(name), FONT_SIZE, _NAME_ROOM) for name in names]
        y_axis = Axis(len(names) - 0.5, -0.5, list(range(len(names))), labels)
    else:
        y_axis = axis_over(np.concatenate([[], *up]), _HEIGHT, dated=False, horizontal=False, margin=margin)
    if chart.regions and chart.regions.y_levels:
        y_axis = _with_levels(y_axis, chart.regions.y_levels, lang, _NAME_ROOM)
    dated = any(is_dated(series.x) for series in chart.series)
    length = _WIDTH - y_axis.widest_label - 30
    x_axis = axis_over(np.concatenate([[], *across]), length, dated=dated, horizontal=True, margin=margin)
    if chart.log_scale:
        x_axis = log_axis_over(np.concatenate([[], *across]), length)
    if chart.regions and (levels := chart.regions.x_levels):
        x_axis = _with_levels(x_axis, levels, lang, length / (min(len(levels), _MAX_LEVELS_NAMED) + 1))
    return x_axis, y_axis


def _with_levels(axis: Axis, levels: Sequence[Text], lang: Language, room: float) -> Axis:
    ticks = range(0, len(levels), -(-len(levels) // _MAX_LEVELS_NAMED))
    labels = [shortened(printable(say(levels[tick], lang)), FONT_SIZE, room) for tick in ticks]
    return replace(axis, ticks=list(ticks), labels=labels)


def _downsampled(marks: _Marks, all_points: int) -> _Marks:
    """Downsample a series: a random sample of points with their extremes, or a line's local minima and maxima."""
    count = len(marks.x)
    x, y = np.nan_to_num(marks.x), np.nan_to_num(marks.y)
    if marks.mark == "points" and all_points > _MAX_POINTS and count:
        share = max(count * _MAX_POINTS // all_points, min(count, 50))
        sample = np.random.default_rng(0).choice(count, share, replace=False)
        kept = np.union1d(sample, [x.argmin(), x.argmax(), y.argmin(), y.argmax()])
    elif marks.mark not in ("points", "bars") and count > _MAX_LINE_POINTS:
        runs = np.array_split(np.arange(count), _MAX_LINE_POINTS // 2)
        kept = np.union1d([0, count - 1], [run[[y[run].argmin(), y[run].argmax()]] for run in runs])
    else:
        return marks
    return replace(marks, x=marks.x[kept], y=marks.y[kept])


def _frame(x_axis: Axis, y_axis: Axis, *, sideways: bool) -> tuple[Figure, Axes]:
    """Make a figure with gridlines and labels. matplotlib's own ticks would take longer than all else."""
    height = _TOP + _BOTTOM + _ROW_HEIGHT * max(len(y_axis.ticks), 3) if sideways else _HEIGHT
    right = x_axis.widest_label / 2 + 2
    left = max(y_axis.widest_label + 8, right)
    figure = Figure(figsize=(_WIDTH / 72, height / 72), dpi=72, frameon=False)
    figure.set_layout_engine("none")
    box = (left / _WIDTH, _BOTTOM / height, 1 - (left + right) / _WIDTH, 1 - (_TOP + _BOTTOM) / height)
    axes = figure.add_axes(box, xlim=(x_axis.low, x_axis.high), ylim=(y_axis.low, y_axis.high))
    axes.set_axis_off()
    lines = [[(tick, y_axis.low), (tick, y_axis.high)] for tick in x_axis.ticks]
    if not sideways:
        lines += [[(x_axis.low, tick), (x_axis.high, tick)] for tick in y_axis.ticks]
    _add_path(axes, np.array(lines).reshape(-1, 2), 2, fill=False, edgecolor=GREY, alpha=0.25, linewidth=0.7)
    plain: dict[str, Any] = {"parse_math": False, "usetex": False, "clip_on": False}
    below, beside = offset_copy(axes.transData, figure, y=-6 / 72), offset_copy(axes.transData, figure, x=-6 / 72)
    for tick, label in zip(x_axis.ticks, x_axis.labels, strict=True):
        axes.text(tick, y_axis.low, label, transform=below, ha="center", va="top", **plain)
    for tick, label in zip(y_axis.ticks, y_axis.labels, strict=True):
        axes.text(x_axis.low, tick, label, transform=beside, ha="right", va="center", **plain)
    return figure, axes


def _add_path(axes: Axes, corners: NDArray[np.float64], corners_each: int, **style: Any) -> None:
    """Add many shapes as one path, which is far quicker and smaller than an artist for each."""
    codes = np.where(np.arange(len(corners)) % corners_each, Path.LINETO, Path.MOVETO)
    axes.add_artist(PathPatch(Path(corners, codes), clip_on=False, **style))


def _shade(axes: Axes, regions: Regions) -> None:
    for rank in np.unique(regions.classes):
        inside = (regions.classes == rank).astype(np.float64)
        shading = axes.contourf(regions.x, regions.y, inside, [0.5, 1.5], colors=[colour(int(rank))], alpha=0.2)
        shading.set(clip_on=False, zorder=0)


def _draw_marks(axes: Axes, marks: _Marks, all_points: int) -> None:
    if marks.mark == "bars":
        _add_path(axes, np.column_stack([marks.x, marks.y]), 5, facecolor=marks.colour, linewidth=0)
        return
    if marks.mark == "intervals":
        _draw_intervals(axes, marks)
        return
    style: dict[str, Any] = {"linestyle": "-", "linewidth": 1.8, "marker": "", "solid_capstyle": "round"}
    if marks.mark == "guide":
        style |= {"linestyle": (0, (4, 3)), "linewidth": 1.2}
    elif marks.mark == "steps":
        style |= {"drawstyle": "steps-post"}
    elif marks.mark == "points" or len(marks.x) == 1:
        size, alpha = (6, 0.9) if all_points <= 400 else (3.5, 0.5)
        style |= {"linestyle": "", "marker": "o", "markersize": size, "markeredgewidth": 0, "alpha": alpha}
        style |= {"markerfacecolor": marks.colour}
    axes.plot(marks.x, marks.y, color=marks.colour, clip_on=False, **style)


def _draw_intervals(axes: Axes, marks: _Marks) -> None:
    """Draw each interval with a square on it. One that has only one end runs to the edge of the chart."""
    (low, middle, high), rows = marks.x.reshape(-1, 3).T, marks.y[::3]
    left, right = axes.get_xlim()
    corners = np.column_stack([np.nan_to_num(low, nan=left), rows, np.nan_to_num(high, nan=right), rows])
    lines = corners[~(np.isnan(low) & np.isnan(high))].reshape(-1, 2)
    _add_path(axes, lines, 2, fill=False, edgecolor=marks.colour, linewidth=1.6)
    square = {"marker": "s", "markersize": 6, "markeredgewidth": 0, "markerfacecolor": marks.colour}
    axes.plot(middle, rows, linestyle="", clip_on=False, **square)  # type: ignore[arg-type]
