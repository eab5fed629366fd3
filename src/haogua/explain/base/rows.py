"""Blocks that every explanation of one prediction shares: the row as the model saw it, and the prediction."""

import datetime as dt
import math

import numpy as np

from haogua.algorithms.arrays import Floats
from haogua.display.blocks import Block, Grid, GridColumn, Note, NumberText, Text
from haogua.display.working import Working
from haogua.phrases import Phrase
from haogua.tables.encoding import Encoded
from haogua.tables.free_text.cells import characters_in
from haogua.tables.levels import level_text
from haogua.tables.schema import Column
from haogua.tables.target import Target

_MAX_SECONDS = 6e10
_MAX_CELL_LENGTH = 40


def cells_of_row(table: Encoded, row: int = 0) -> list[Text]:
    """One text for each column."""
    values = table.take(np.array([row])).first_features()[0]
    texts = {name: own.cell(row) for name, own in table.texts.items()}
    return [
        shortened(text) if (text := texts.get(column.name)) else cell_text(column, float(value))
        for column, value in zip(table.schema.columns, values, strict=True)
    ]


def shortened(text: str) -> str:
    return text if len(text) <= _MAX_CELL_LENGTH else text[: _MAX_CELL_LENGTH - 1] + "…"


def cell_text(column: Column, value: float) -> Text:
    """Decode a cell for display. `value` is the column's first encoded feature."""
    if math.isnan(value):
        return Phrase("contribution.missing")
    if column.kind == "category":
        return column.levels[int(value)]
    if column.kind == "text":
        return Phrase("text.characters", count=characters_in(value))
    if column.kind == "boolean" and value in (0, 1):
        return str(bool(value))
    seconds = value * {"date": 86_400, "datetime": 86_400, "time": 3600}.get(column.kind, 1)
    if column.kind in ("date", "datetime", "time", "duration") and abs(seconds) < _MAX_SECONDS:
        elapsed = dt.timedelta(seconds=round(seconds))
        moment = dt.datetime(1970, 1, 1) + elapsed
        return str({"date": moment.date(), "datetime": moment, "time": moment.time(), "duration": elapsed}[column.kind])
    return NumberText(int(value) + column.origin if value.is_integer() and abs(value) < 1e19 else f"{value:.7g}")


def class_verdict(proba: Floats, target: Target) -> Note:
    label = level_text(target.labels[int(proba.argmax())])
    return Note(Phrase("contribution.predicted_class", label=label, chance=proba.max()), "verdict")


def number_verdict(number: float) -> Note:
    return Note(Phrase("contribution.predicted_number", number=float(number)), "verdict")


def probability_grid(proba: Floats, target: Target) -> Grid:
    columns = [
        GridColumn("class", Phrase("contribution.class"), [level_text(label) for label in target.labels]),
        GridColumn("probability", Phrase("contribution.chance"), proba, "percent"),
    ]
    return Grid("probabilities", Phrase("contribution.chances"), columns)


def without_verdict(working: Working) -> list[Block]:
    """A member's blocks. Its own verdict would read as the whole model's."""
    return [block for block in working.blocks if not (isinstance(block, Note) and block.tone == "verdict")]
