"""Reading Parquet. Columns keep their stored types, unless an option or the model calls for another."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from haogua.errors import InputError
from haogua.tables.arrow_types import parquet_rows, parquet_shape
from haogua.tables.reading.expectation import Expectation, ReadContext
from haogua.tables.reading.grid import trim
from haogua.tables.reading.limits import MAX_PARQUET_CELLS, check_column_count
from haogua.tables.reading.missing import blank_numeric_codes, blank_where
from haogua.tables.reading.notes import Notes
from haogua.tables.reading.parsing.columns import TextTable, TypedColumn, kind_of, read_columns
from haogua.tables.reading.record import ColumnReading

SAVED_INDEX = "__index_level_"


def load_parquet(raw: bytes) -> pl.DataFrame:
    names, height = parquet_shape(raw)
    check_column_count(len(names))
    if len(names) * height > MAX_PARQUET_CELLS:
        raise InputError("reading.too_many_cells", limit=MAX_PARQUET_CELLS)
    frame = parquet_rows(raw)
    if frame.is_empty():
        raise InputError("reading.no_rows")
    return frame


def whole_as_integers(column: pl.Series) -> pl.Series:
    """For formats that store every number as a float."""
    cells = column.alias("")
    is_whole = (cells == cells.floor()) & (cells.abs() < 1e15)
    return cells.cast(pl.Int64).alias(column.name) if is_whole.all() else column


def without_saved_index(frame: pl.DataFrame, expected: Expectation, notes: Notes) -> pl.DataFrame:
    """Drop the unnamed index that pandas saves as a column, unless it holds dates or the model uses it."""
    labels = [name for name in frame.columns if name.startswith(SAVED_INDEX) and name not in expected.features]
    if not (labels := [name for name in labels if not frame.schema[name].is_temporal()]) or len(labels) == frame.width:
        return frame
    notes.add("reading.saved_index")
    return frame.drop(labels)


def adjust_columns(frame: pl.DataFrame, codes: dict[str, list[str]], context: ReadContext) -> list[TypedColumn]:
    reread = {
        str(position): column
        for position, column in enumerate(frame)
        if (_casts_to_text(column) and (column.name in context.options.text or _differs(column, context.expected)))
        or (_is_text(column) and column.name in context.options.numbers)
    }
    columns = {}
    if reread:
        cells = trim(pl.DataFrame({key: column.cast(pl.String) for key, column in reread.items()}))
        names = {key: column.name for key, column in reread.items()}
        table = TextTable(cells, names, np.arange(1, frame.height + 1))
        columns = {column.reading.name: column for column in read_columns(table, codes, context)}
    return [columns.get(column.name) or _as_stored(column, codes[column.name]) for column in frame]


def _is_text(column: pl.Series) -> bool:
    return column.dtype.base_type() in (pl.String, pl.Categorical, pl.Enum)


def _casts_to_text(column: pl.Series) -> bool:
    return not (column.dtype.is_nested() or column.dtype in (pl.Binary, pl.Duration))


def _differs(column: pl.Series, expected: Expectation) -> bool:
    """Whether the column's type or levels differ from the model's, so that it must be parsed again as text."""
    known = expected.columns.get(column.name)
    if known is None:
        return False
    if known.kind not in ("text", "code"):
        is_spelled = _is_text(column) or (known.kind == "date" and column.dtype.is_integer())
        is_ticked = known.kind == "boolean" and known.unit is not None
        return column.dtype == pl.Null or is_ticked or (is_spelled and known.kind != "empty")
    levels = expected.levels.get(column.name)
    return not _is_text(column) or bool(levels and not _has(column, levels).all())


def _has(column: pl.Series, texts: Sequence[str]) -> pl.Series:
    return column.alias("value").cast(pl.String).is_in(texts)


def _as_stored(column: pl.Series, codes: list[str]) -> TypedColumn:
    if codes and (_is_text(column) or column.dtype == pl.Date):
        column = blank_where(column, _has(column, codes))
    return TypedColumn(blank_numeric_codes(column, codes), ColumnReading(column.name, kind_of(column.dtype)))
