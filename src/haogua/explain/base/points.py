"""Blocks shared by the workings of projections, embeddings and clusters: labelled matrices, curves, scatter charts."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from haogua.algorithms.arrays import Floats, Integers
from haogua.algorithms.data.design import Design
from haogua.display.blocks import Block, Chart, Grid, GridColumn, Note, Series, Text, Values
from haogua.phrases import Phrase

MAX_SHOWN = 12

Style = Literal["plain", "percent", "bar", "heat", "mixed"]
ColourGroups = tuple[Integers, Sequence[Text]]  # each row's group, and the groups' labels
NO_GROUPS: ColourGroups = np.zeros(0, np.int64), ()


def named(key: str, values: Values, style: Style = "plain") -> GridColumn:
    """A grid column headed by the phrase `key`. Its own key is the part of `key` after the dot."""
    return GridColumn(key.partition(".")[2], Phrase(key), values, style)


def numbered(key: str, matrix: Floats, style: Style = "plain") -> list[GridColumn]:
    """A grid column for each of the matrix's first columns, numbered from 1."""
    name = key.partition(".")[2].removesuffix("_number")
    return [
        GridColumn(f"{name}_{number}", Phrase(key, number=number), values, style)
        for number, values in enumerate(matrix.T[:MAX_SHOWN], 1)
    ]


def distinct_keys(columns: Sequence[GridColumn]) -> list[GridColumn]:
    """Append underscores to repeated keys, since the user's column names may clash with ours or with each other."""
    keyed: dict[str, GridColumn] = {}
    for column in columns:
        key = column.key
        while key in keyed:
            key += "_"
        keyed[key] = GridColumn(key, column.header, column.values, column.style)
    return list(keyed.values())


def matrix_blocks(key: str, labels: GridColumn, columns: Sequence[GridColumn], total: int) -> list[Block]:
    """A grid of row labels and some of `total` columns, with a note if not all. `key` is the phrase of its title."""
    grid = Grid(key.partition(".")[2], Phrase(key), distinct_keys([labels, *columns]))
    return [grid, *cut_note(len(columns), total)]


def square_blocks(key: str, matrix: Floats, names: list[str]) -> list[Block]:
    """A heat map of a square matrix over the named columns. `matrix` may be just its top left corner."""
    shown = names[: len(matrix)]
    columns = [GridColumn(name, name, values, "heat") for name, values in zip(shown, matrix, strict=True)]
    return matrix_blocks(key, named("projection.column", shown), columns, len(names))


def cut_note(shown: int, total: int) -> list[Block]:
    return [Note(Phrase("projection.first_of", shown=shown, total=total))] if shown < total else []


def design_note(design: Design) -> Note:
    numbers = Phrase("projection.scaled" if design.is_scaled else "projection.unscaled")
    return Note(Phrase("projection.with_levels", numbers=numbers) if (design.levels >= 0).any() else numbers)


def scatter(title: Text, coords: Floats, colours: ColourGroups = NO_GROUPS, caption: Text | None = None) -> Chart:
    """A scatter chart of the first two coordinates, with a colour for each group."""
    (groups, labels), has_y = colours, coords.shape[1] > 1
    x, y = coords[:, 0], coords[:, 1] if has_y else np.zeros(len(coords))
    series = [Series(x[groups == own], y[groups == own], label, "points") for own, label in enumerate(labels)]
    axes = [Phrase("projection.coordinate_number", number=number) for number in (1, 2)]
    return Chart(title, axes[0], axes[1] if has_y else "", series or [Series(x, y, mark="points")], caption)


def colour_groups(codes: Integers, names: Sequence[Text], without: Text) -> ColourGroups:
    """The largest groups keep a colour each, and the others share one. The code -1 gets the label `without`."""
    sizes = np.bincount(codes[codes >= 0], minlength=len(names))
    shown = np.sort(np.argsort(-sizes, kind="stable")[:MAX_SHOWN])
    groups, labels = np.searchsorted(shown, codes), [names[own] for own in shown]
    for label, rows in (Phrase("embed.others"), ~np.isin(codes, [-1, *shown])), (without, codes < 0):
        if rows.any():
            groups[rows] = len(labels)
            labels.append(label)
    return groups, labels


def curve_blocks(key: str, x: GridColumn, y: GridColumn, *marks: Series) -> list[Block]:
    """A curve, such as a loss by iteration, as a line chart and as data. `key` is the phrase of its title."""
    chart = Chart(Phrase(key), x.header, y.header, [Series(x.values, y.values), *marks])
    return [chart, Grid(key.partition(".")[2], Phrase(key), [x, y], most_rows=0)]
