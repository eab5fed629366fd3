"""A table's profile as blocks: the findings first, then the target, then every column."""

from collections.abc import Callable, Iterator, Sequence
from operator import itemgetter
from typing import Any, Literal

import numpy as np
import polars as pl

from haogua.display.blocks import Block, Chart, Grid, GridColumn, Note, Section, Series, Text, Values
from haogua.display.cells import percent, round_alone
from haogua.explain.table.findings import counted, finding_notes, worded
from haogua.phrases import Phrase
from haogua.tables.bands import sorted_if_bands
from haogua.tables.profile.columns import ColumnProfile, Spread
from haogua.tables.profile.repeats import MAX_CORRELATED_COLUMNS, correlated_pairs
from haogua.tables.profile.table import TableProfile
from haogua.tables.profile.target import TargetProfile, target_by_group

_MAX_LISTED = 1000
_MAX_CHARTS = 60
_MAX_BARS = 8
_MAX_TARGET_CHARTS = 3
_MAX_CLASSES_CHARTED = 4
_MIN_CHARTED_STRENGTH = 0.02
_FIRST_ROWS, _MAX_PREVIEWED = 5, 60
_MAX_CELL_LENGTH = 40
_QUARTILES = ("min", "q1", "median", "q3", "max")
_STYLES = dict.fromkeys((*_QUARTILES, "mean", "std"), "mixed")
_STYLES |= {"shape": "spark", "missing_share": "percent", "share": "percent"}


def description_blocks(profile: TableProfile, warnings: Sequence[Note], reading_notes: Sequence[Text]) -> list[Block]:
    """`warnings` lead the findings, and `reading_notes` tell how the table's file was read."""
    findings = sorted([*warnings, *finding_notes(profile)], key=lambda note: note.tone != "warning")
    findings = findings or [Note(worded("nothing_found"))]
    blocks: list[Block] = [Note(_size(profile), "verdict"), Section(worded("findings"), findings)]
    if reading_notes:
        blocks.append(Section(worded("reading"), [Note(note) for note in reading_notes]))
    if profile.target:
        blocks.append(Section(worded("target", name=profile.target.column.name), list(_target_blocks(profile.target))))
    blocks.append(Section(worded("columns_title"), list(column_grids(profile))))
    if charts := _column_charts(profile):
        blocks.append(Section(worded("distributions"), charts))
    return blocks + _correlations(profile)


def _size(profile: TableProfile) -> Text:
    missing = sum(column.missing for column in profile.columns)
    sizes = {"row": profile.rows, "column": len(profile.columns), "cell": missing}
    counts = {f"{noun}s": counted(count, noun) for noun, count in sizes.items()}
    share = percent(missing / profile.rows / len(profile.columns))
    return worded("size" if missing else "size_complete", share=share, **counts)


def _column(key: str, values: Values, style: Any = "plain") -> GridColumn:
    return GridColumn(key, worded(f"header_{key}"), values, style)


def _grid(key: str, columns: list[GridColumn], most_rows: int = _MAX_LISTED) -> Iterator[Grid]:
    """Yield the grid unless it has no rows."""
    if len(columns[0].values):
        yield Grid(key, worded(f"grid_{key}"), columns, most_rows)


def _target_blocks(target: TargetProfile) -> Iterator[Block]:
    rows = [count for _, count in target.classes]
    labels = [str(label) for label, _ in target.classes]
    shares = _column("share", np.divide(rows, sum(rows) or 1), "percent")
    yield from _grid("classes", [_column("class", labels), _column("rows", rows, "bar"), shares], most_rows=30)
    if not target.links:
        return
    names = _column("column", [link.column.name for link in target.links])
    yield from _grid("strengths", [names, _column("strength", [link.strength for link in target.links], "bar")], 15)
    yield Note(worded("strength_means", rows=target.rows))
    for link in target.links[:_MAX_TARGET_CHARTS]:
        if link.strength >= _MIN_CHARTED_STRENGTH and link.column.kind in ("number", "category", "boolean"):
            yield _target_chart(target, link.column)


def _target_chart(target: TargetProfile, column: ColumnProfile) -> Chart:
    # Of two classes only the second is drawn, since their shares add up to 1.
    classes = [label for label, _ in target.classes[len(target.classes) == 2 : _MAX_CLASSES_CHARTED]]
    groups = target_by_group(target.column, column, classes, _MAX_BARS)
    names = [worded("group", name=_group_name(low, high), rows=rows) for low, high, rows, *_ in groups]
    series = [
        Series(names, [group[place] * (100 if classes else 1) for group in groups], label, "bars")
        for place, label in enumerate([str(label) for label in classes] or [None], 3)
    ]
    measure = worded("class_share" if classes else "mean_of", name=target.column.name)
    return Chart(worded("target_by", target=target.column.name, name=column.name), worded("groups"), measure, series)


def _group_name(low: Any, high: Any) -> Text:
    if low is None:
        return worded("blank")
    if isinstance(low, bool):
        return Phrase("display.yes" if low else "display.no")
    if isinstance(low, str):
        return low
    return round_alone(low) if low == high else worded("range", low=round_alone(low), high=round_alone(high))


def column_grids(profile: TableProfile) -> Iterator[Block]:
    def grid(key: str, columns: Sequence[ColumnProfile], **cells: Callable[[Any], Any]) -> Iterator[Grid]:
        """A grid with a row for each of the `columns`: its name, and what each of the `cells` gives for it."""
        others = [_column(name, list(map(get, columns)), _STYLES.get(name, "plain")) for name, get in cells.items()]
        return _grid(key, [_column("column", [column.name for column in columns]), *others])

    def quartile(place: int) -> Callable[[Any], Any]:
        return lambda column: column.spread.quartiles[place]

    yield from grid(
        "columns",
        profile.columns,
        kind=lambda column: worded(column.kind),
        shape=_shape,
        missing=lambda column: column.missing,
        missing_share=lambda column: column.missing / profile.rows,
        distinct=lambda column: column.distinct,
    )
    yield from grid(
        "numbers",
        [column for column in profile.columns if column.kind == "number" and column.spread],
        **{key: quartile(place) for place, key in enumerate(_QUARTILES)},
        mean=lambda column: column.spread.mean,
        std=lambda column: column.spread.deviation,
        outliers=lambda column: column.spread.outliers,
    )
    yield from grid(
        "categories",
        [column for column in profile.columns if column.levels],
        commonest=lambda column: _truncated(column.levels[0][0]),
        share=lambda column: column.levels[0][1] / (profile.rows - column.missing),
        next=lambda column: [_truncated(level) for level, _ in column.levels[1:4]],
    )
    dates = [column for column in profile.columns if column.kind != "number" and column.spread]
    yield from grid("dates", dates, earliest=lambda own: str(own.cells.min()), latest=lambda own: str(own.cells.max()))
    previewed = [column for column in profile.columns if column.kind != "other"]
    first = [GridColumn(one.name, one.name, list(map(_truncated, one.cells.head(_FIRST_ROWS)))) for one in previewed]
    if first:
        yield Grid("head", worded("grid_head"), first, _FIRST_ROWS if len(first) <= _MAX_PREVIEWED else 0)


def _truncated(cell: Any) -> Any:
    return cell[: _MAX_CELL_LENGTH - 1] + "…" if isinstance(cell, str) and len(cell) > _MAX_CELL_LENGTH else cell


def _shape(column: ColumnProfile) -> list[int] | None:
    return (
        column.spread.counts
        if column.spread
        else [rows for _, rows in sorted_if_bands(column.levels, itemgetter(0))] or None
    )


def _column_charts(profile: TableProfile) -> list[Block]:
    charted = [column for column in profile.usable if column.spread or (column.levels and column.kind != "text")]
    shown = charted[:_MAX_CHARTS]
    blocks: list[Block] = [_histogram(one, one.spread) if one.spread else _level_bars(one) for one in shown]
    if len(charted) > _MAX_CHARTS:
        blocks.append(Note(worded("charts_cut", shown=_MAX_CHARTS, total=len(charted))))
    return blocks


def _level_bars(column: ColumnProfile) -> Chart:
    levels, rows = zip(*sorted_if_bands(column.levels[:_MAX_BARS], itemgetter(0)), strict=True)
    rest = len(column.cells) - column.missing - sum(rows)
    caption = worded("levels_cut", shown=len(levels), total=column.distinct, rows=counted(rest, "row"))
    series = Series([str(level) for level in levels], rows, mark="bars")
    return Chart(column.name, "", worded("header_rows"), [series], caption if rest else None)


def _histogram(column: ColumnProfile, spread: Spread) -> Chart:
    centres: Values = spread.centres
    unit: Text = ""
    if column.kind in ("date", "datetime"):
        ticks_per_day = 1 if column.kind == "date" else _ticks_in(column, "D")
        centres = (spread.centres / ticks_per_day * 86_400e6).astype("datetime64[us]")
    elif column.kind in ("time", "duration"):
        centres, unit = spread.centres / _ticks_in(column, "h"), worded("hours")
    rest = len(column.cells) - column.missing - sum(spread.counts)
    caption = worded("histogram_cut", rows=counted(rest, "row")) if rest else None
    return Chart(column.name, unit, worded("header_rows"), [Series(centres, spread.counts, mark="bars")], caption)


def _ticks_in(column: ColumnProfile, span: Literal["D", "h"]) -> float:
    dtype = column.cells.dtype
    tick = dtype.time_unit if isinstance(dtype, pl.Datetime | pl.Duration) else "ns"
    return float(np.timedelta64(1, span) / np.timedelta64(1, tick))


def _correlations(profile: TableProfile) -> list[Block]:
    numbers = [column for column in profile.usable if column.kind == "number"]
    pairs = correlated_pairs(numbers)
    if not pairs:
        return []
    first, second, correlations = zip(*pairs, strict=True)
    columns = [_column("column", first), _column("other", second), _column("correlation", correlations, "bar")]
    blocks: list[Block] = list(_grid("correlations", columns, most_rows=10))
    if len(numbers) > MAX_CORRELATED_COLUMNS:
        blocks.append(Note(worded("correlations_cut", shown=MAX_CORRELATED_COLUMNS, total=len(numbers))))
    return [Section(worded("related"), blocks)]
