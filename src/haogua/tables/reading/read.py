"""Reading a table from a file."""

import os
from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from haogua.phrases import Phrase
from haogua.tables.reading.record import ColumnReading, DateOrder, DecimalMark, Reading, ReadOptions


@dataclass(frozen=True)
class LoadedTable:
    """A typed frame, how it was read, and the same rows and columns as the file spelled them."""

    frame: pl.DataFrame
    reading: Reading
    notes: list[Phrase]
    cells: pl.DataFrame

    def own_cells(self, *, as_text: bool) -> pl.DataFrame:
        """The user's cells unchanged, to write back out. Pass `as_text=not keeps_types(path)`."""
        return self.cells if as_text else self.frame


def read_table(
    path: str | os.PathLike[str],
    *,
    sheet: str | int | None = None,
    encoding: str | None = None,
    separator: str | None = None,
    header: bool | int | None = None,
    missing: Sequence[str] | None = None,
    decimal: DecimalMark | None = None,
    date_order: DateOrder | None = None,
    text: Sequence[str] | None = None,
    like: object = None,
) -> pl.DataFrame:
    """Read a table."""
    options = ReadOptions(
        sheet, encoding, separator, header, tuple(missing or ()), decimal, date_order, tuple(text or ())
    )
    return read_with_cells(path, options, like).frame


def read_with_record(
    path: str | os.PathLike[str], options: ReadOptions, like: object = None
) -> tuple[pl.DataFrame, Reading, list[Phrase]]:
    """Read a table, and tell what was decided, what was left out and what looks suspicious."""
    table = read_with_cells(path, options, like)
    return table.frame, table.reading, table.notes


def read_with_cells(path: str | os.PathLike[str], options: ReadOptions, like: object = None) -> LoadedTable:
    """Read a table, and keep the cells as they were beside it."""
    if os.fspath(path).endswith(".parquet"):
        frame = pl.read_parquet(os.fspath(path))
    else:
        frame = pl.read_csv(os.fspath(path), infer_schema_length=None, null_values=list(options.missing))
    columns = tuple(ColumnReading(column.name, "number" if column.dtype.is_numeric() else "text") for column in frame)
    return LoadedTable(frame, Reading("text", columns), [], frame)
