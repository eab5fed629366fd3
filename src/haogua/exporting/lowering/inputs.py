"""The typed columns that an export takes, and notes on what haogua's reader did to get them."""

import datetime as dt
import math
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from haogua.exporting import operations as op
from haogua.exporting.form import Input, InputKind, Node
from haogua.exporting.lowering.columns import Cell, Row, number_cell, text_cell
from haogua.exporting.lowering.dates import hours_of
from haogua.extras import require
from haogua.phrases import Phrase
from haogua.tables.reading.missing import ALWAYS_NA, NA_VALUES, codes_by_column
from haogua.tables.reading.record import UTC, ColumnReading, Reading
from haogua.tables.reading.shaping.record import AddedColumn, Shaping
from haogua.tables.schema import Column
from haogua.tables.steps import steps_of

_OF_CELLS: dict[str, InputKind] = {"integer": "number", "empty": "text", "code": "text", "category": "text"}


def _reading_of(model: Any) -> Reading:
    """A table that was never text is like a Parquet file."""
    return getattr(model, "reading_", None) or getattr(steps_of(model)[0], "reading_", None) or Reading("parquet", ())


def _added_for(model: Any) -> list[AddedColumn]:
    added = _reading_of(model).shaping.added
    needed = Shaping(added=added).sources_of(steps_of(model)[0].schema_.names)
    return [own for own in added if own.name in needed]


def read_inputs(model: Any) -> tuple[tuple[Input, ...], Row]:
    reading, added = _reading_of(model), _added_for(model)
    columns = {column.name: column for column in steps_of(model)[0].schema_.columns}
    written = {column.name: column for column in reading.columns}
    names = dict.fromkeys([*columns, *(name for own in added for name in own.inputs)])
    names = {name: None for name in names if all(name != own.name for own in added)}
    inputs = [_input(columns.get(name) or _as_column(name, reading), written.get(name)) for name in names]
    codes = codes_by_column(reading.missing, written)
    for column in reading.columns if reading.format != "parquet" else ():
        if column.kind in ("text", "code"):
            codes[column.name] += ["", *(ALWAYS_NA if column.kind == "text" else NA_VALUES)]
    cells = {own.name: _cell(own, codes.get(own.name, [])) for own in inputs}
    if added:
        require("sql", "sqlglot")
        from haogua.exporting.lowering.added import added_cells

        cells |= added_cells(added, inputs, cells)
    return tuple(inputs), {name: cells[name] for name in columns}


def input_notes(model: Any, used: Sequence[Input]) -> list[Phrase]:
    reading, names = _reading_of(model), [own.name for own in used]
    codes = codes_by_column(reading.missing, [column.name for column in reading.columns])
    notes = [Phrase("export.missing_codes", column=name, codes=codes[name]) for name in names if codes.get(name)]
    notes += [Phrase("export.added", column=own.name, expression=own.expression) for own in _added_for(model)]
    for column in reading.columns:
        notes += _reading_notes(column) if column.name in names else []
    for join in reading.shaping.joins:
        if own := [column.name for column in join.columns if column.name in names]:
            notes.append(Phrase("export.read_joined", columns=own, table=join.label))
    for compound in reading.shaping.compound:
        if own := [name for name in compound.parts if name in names]:
            notes.append(Phrase("export.read_parts", columns=own, column=compound.name))
    return notes


def _as_column(name: str, reading: Reading) -> Column:
    """A column that only an expression reads. The parts of cells and a join's sums and counts are numbers."""
    kinds: dict[str, Any] = {column.name: column.kind for column in reading.columns}
    for join, theirs in zip(reading.shaping.joins, reading.joined_columns, strict=False):
        of_source = {column.name: column.kind for column in theirs}
        kinds |= {own.name: of_source.get(own.source or "") for own in join.columns if own.summary in (None, "last")}
    return Column(name, kinds.get(name) or "number")


def _input(column: Column, written: ColumnReading | None) -> Input:
    """A category that the file held as numbers is taken as numbers."""
    is_typed = written and column.kind in ("category", "empty") and written.kind in ("integer", "number", "boolean")
    fits_doubles = not any(level.isdecimal() and int(level) > 2**53 for level in column.levels)
    kind: Any = written.kind if written and is_typed and fits_doubles else column.kind
    return Input(column.name, _OF_CELLS.get(kind, kind), column.time_zone, has_gaps=True)


def _cell(own: Input, missing_codes: list[str]) -> Cell:
    if own.kind == "text":
        return text_cell(own, missing_codes)
    number: Node = own
    for code in missing_codes:
        with suppress(ValueError):  # a code such as "none" can't be in a typed column
            if own.kind == "number" and math.isfinite(float(code)):
                number = op.apply("blank", number, float(code))
            elif own.kind in ("date", "datetime"):
                since = dt.datetime.fromisoformat(code).replace(tzinfo=None) - dt.datetime(1970, 1, 1)
                number = op.apply("blank", number, since / dt.timedelta(days=1))
    return number_cell(hours_of(number) if own.kind == "time" else number, is_boolean=own.kind == "boolean")


def _reading_notes(column: ColumnReading) -> list[Phrase]:
    done = [Phrase("export.read_forms", forms=column.forms)] if column.forms else []
    if column.multiplier:
        done.append(Phrase("export.read_multiplier", word=column.multiplier))
    if column.kind == "boolean" and column.unit:
        done.append(Phrase("export.read_tick", tick=column.unit))
    elif column.unit == "%":
        done.append(Phrase("export.read_percent"))
    elif column.unit and column.unit != UTC:
        done.append(Phrase("export.read_unit", unit=column.unit))
    if column.coerced:
        done.append(Phrase("export.read_coerced"))
    if column.decimal == ",":
        done.append(Phrase("export.read_decimal_comma"))
    if column.date_order in ("dmy", "mdy"):
        done.append(Phrase(f"export.read_{column.date_order}"))
    return [Phrase("export.read", column=column.name, done=done)] if done else []
