"""What the reader did to a model's training table, done to one in memory: missing codes, and the columns it made."""

import datetime as dt
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
import polars as pl

from haogua.tables.cells import Cells, CodedCells, cells_of
from haogua.tables.encoding import positions_in
from haogua.tables.frames import as_series, source_of
from haogua.tables.inference import spelled_dates
from haogua.tables.new_process import in_new_process, polars_would_deadlock
from haogua.tables.reading.missing import codes_by_column
from haogua.tables.reading.record import Reading
from haogua.tables.reading.shaping.columns import derive_again
from haogua.tables.rebuilding import table_like
from haogua.tables.schema import Schema


def as_read(X: Any, schema: Schema, reading: Reading, model_name: str) -> Any:
    """The table in its own library, with the codes as missing cells, and the model's columns that it lacks."""
    source, shaping = source_of(X), reading.shaping
    if source.named and (absent := {name for name in schema.names if name not in source.names} & shaping.inputs.keys()):
        names = [name for name in source.names if name in shaping.sources_of(absent)]
        inputs = source_of(_without_codes(X, {name: source.names.index(name) for name in names}, reading))
        frame = pl.DataFrame([as_series(inputs.cells(inputs.names.index(name)), name) for name in names])
        dates = {column.name for column in reading.columns if column.kind in ("date", "datetime")}
        frame = pl.DataFrame(
            [spelled_dates(own.alias("")).alias(own.name) if own.name in dates else own for own in frame]
        )
        derive = partial(derive_again, frame, shaping, absent, None)
        frame = (in_new_process(derive) if polars_would_deadlock() else derive())[0]
        made = {column.name: cells_of(column, column.name) for column in frame if column.name in absent}
        X = table_like(X, {name: source.column(at) for at, name in enumerate(source.names)} | made)
    if not reading.missing:
        return X
    return _without_codes(
        X, dict(zip(schema.names, positions_in(source_of(X), schema, model_name), strict=True)), reading
    )


def _without_codes(X: Any, positions: dict[str, int], reading: Reading) -> Any:
    # Only the file's own columns: a count or a sum of them may equal a code by chance.
    source, codes = source_of(X), codes_by_column(reading.missing, [column.name for column in reading.columns])
    blanked = {
        position: cells
        for name, position in positions.items()
        if codes.get(name) and (cells := _blanked(source.cells(position), codes[name]))
    }
    if not blanked:
        return X
    return table_like(X, {name: blanked.get(at) or source.column(at) for at, name in enumerate(source.names)})


def _blanked(cells: Cells, codes: list[str]) -> Cells | None:
    """None if no cell is a code. Text must be spelled the same, and numbers and ISO dates are compared by value."""
    numbers, moments = list[float](), list[dt.datetime]()
    for code in codes:
        try:
            numbers.append(float(code))
        except ValueError:
            with suppress(ValueError):
                moments.append(dt.datetime.fromisoformat(code).replace(tzinfo=None))
    if isinstance(cells, CodedCells):
        is_code = [_is_code(value, codes, numbers, moments) for value in cells.distinct]
        if not any(is_code):
            return None
        kept = np.flatnonzero(np.logical_not(is_code))
        new_codes = np.full(len(is_code) + 1, -1)
        new_codes[kept] = np.arange(len(kept))
        return replace(cells, codes=new_codes[cells.codes], distinct=[cells.distinct[at] for at in kept])
    values = cells.values
    if values.dtype.kind == "M" and moments:
        # In nanoseconds 9999-12-31 would overflow.
        found = np.isin(values.astype("M8[us]"), np.array(moments, "M8[us]"))
        return replace(cells, values=np.where(found, np.array("NaT", values.dtype), values)) if found.any() else None
    if values.dtype.kind not in "iuf":
        return None
    if not (found := np.isin(values, np.array(numbers, values.dtype if values.dtype.kind == "f" else float))).any():
        return None
    if values.dtype.kind == "f":
        return replace(cells, values=np.where(found, np.nan, values))
    return replace(cells, missing=found if cells.missing is None else found | cells.missing)


def _is_code(value: object, codes: list[str], numbers: list[float], moments: list[dt.datetime]) -> bool:
    if isinstance(value, str):
        return value.strip() in codes
    if isinstance(value, dt.datetime):
        return value.replace(tzinfo=None) in moments
    if isinstance(value, dt.date):
        return dt.datetime.combine(value, dt.time()) in moments
    if isinstance(value, Decimal):
        return float(value) in numbers
    return isinstance(value, Real) and not isinstance(value, bool) and value in numbers
