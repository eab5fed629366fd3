"""Blocks as data: a grid as a DataFrame, and any block as values that strict JSON can hold."""

import datetime
import math
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

from haogua.display.blocks import (
    Block,
    Chart,
    Code,
    Equation,
    Grid,
    Links,
    Note,
    NumberText,
    Section,
    Text,
    Tree,
    Values,
)
from haogua.display.cells import is_number, python_cells, say
from haogua.phrases import Language, Phrase

if TYPE_CHECKING:
    import polars as pl


def grids_in(blocks: Iterable[Block]) -> Iterator[Grid]:
    for block in blocks:
        if isinstance(block, Grid):
            yield block
        elif isinstance(block, Section):
            yield from grids_in(block.blocks)


def grid_frame(grid: Grid) -> "pl.DataFrame":
    import polars as pl

    columns = []
    for column in grid.columns:
        cells = [_untranslated(cell) for cell in python_cells(column.values)]
        present = [cell for cell in cells if cell is not None]
        if len({float if is_number(cell) else type(cell) for cell in present}) > 1:
            cells = [None if cell is None else str(cell) for cell in cells]
        has_floats = any(isinstance(cell, float) for cell in cells)
        columns.append(pl.Series(column.key, cells, pl.Float64 if has_floats else None, strict=False))
    return pl.DataFrame(columns)


def _untranslated(cell: Any) -> Any:
    """Return the cell as it is in every language."""
    if isinstance(cell, list):
        return [_untranslated(item) for item in cell]
    if isinstance(cell, NumberText):
        return str(cell)
    return cell.key.split(".", 1)[1] if isinstance(cell, Phrase) else cell


def json_values(values: Values) -> list[Any]:
    """Return cells that strict JSON can hold. A blank is `None`, and infinity is the text that `float` reads back."""
    return [_json_value(_untranslated(cell)) for cell in python_cells(values)]


def _json_value(cell: Any) -> Any:
    if isinstance(cell, list):
        return [_json_value(item) for item in cell]
    if isinstance(cell, float) and math.isinf(cell):
        return "Infinity" if cell > 0 else "-Infinity"
    if isinstance(cell, datetime.date | datetime.time):
        return cell.isoformat()
    return cell if cell is None or isinstance(cell, int | float | str) else str(cell)


def block_dict(block: Block, lang: Language) -> dict[str, Any]:
    def translated(text: Text | None) -> str | None:
        return None if text is None else say(text, lang)

    content: dict[str, Any]
    match block:
        case Note():
            content = {"text": translated(block.text), "tone": block.tone}
            if isinstance(block.text, Phrase):
                content["key"] = block.text.key
        case Section():
            content = {"title": translated(block.title), "blocks": [block_dict(inner, lang) for inner in block.blocks]}
        case Grid():
            headers = {column.key: translated(column.header) for column in block.columns}
            rows = zip(*(json_values(column.values) for column in block.columns), strict=True)
            content = {"key": block.key, "title": translated(block.title), "headers": headers}
            content["rows"] = [dict(zip(headers, row, strict=True)) for row in rows]
            if block.footnotes:
                content["footnotes"] = [translated(note) for note in block.footnotes]
        case Code():
            content = {"text": block.text, "is_output": block.is_output}
        case Links():
            content = {"targets": [{"text": translated(text), "file": file} for text, file in block.targets]}
            content["summaries"] = [translated(summary) for summary in block.summaries]
        case Equation():
            content = {"label": translated(block.label), "steps": [translated(step) for step in block.steps]}
        case Tree():
            content = {"title": translated(block.title), "classes": [translated(name) for name in block.classes]}
            content["nodes"] = [
                {
                    "parent": _json_value(python_cells([node.parent])[0]),
                    "edge": translated(node.edge),
                    "lines": [translated(line) for line in node.lines],
                    "shares": json_values(node.shares),
                    "on_path": bool(node.on_path),
                }
                for node in block.nodes
            ]
        case Chart():
            content = {name: translated(getattr(block, name)) for name in ("title", "x_label", "y_label", "caption")}
            content["series"] = [
                {"label": translated(one.label), "mark": one.mark, "x": json_values(one.x), "y": json_values(one.y)}
                | ({"low": json_values(one.low), "high": json_values(one.high)} if one.mark == "intervals" else {})
                for one in block.series
            ]
            if regions := block.regions:
                content["regions"] = {name: json_values(getattr(regions, name)) for name in ("x", "y", "classes")}
                content["regions"]["labels"] = [translated(label) for label in regions.labels]
    return {"kind": type(block).__name__.lower(), **content}
