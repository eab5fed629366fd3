"""The options of a read, and the record of its decisions that a model keeps."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

DateOrder: TypeAlias = Literal["dmy", "mdy", "ymd"]
DecimalMark: TypeAlias = Literal[".", ","]
CellKind: TypeAlias = Literal[
    "empty", "integer", "number", "boolean", "text", "code", "date", "datetime", "time", "duration"
]
FileFormat: TypeAlias = Literal["text", "workbook", "parquet"]
UTC = "+00:00"


@dataclass(frozen=True)
class ReadOptions:
    """The options of `read_table`. Whatever is left unset is decided from the file."""

    sheet: str | int | None = None
    """A sheet's name, or its position counted from 1."""
    encoding: str | None = None
    separator: str | None = None
    header: bool | int | None = None
    """Whether there is a header, or its line counted from 1."""
    missing: tuple[str, ...] = ()
    """Cells that mean missing: `VALUE` in every column, or `COLUMN=VALUE` in one."""
    decimal: DecimalMark | None = None
    date_order: DateOrder | None = None
    text: tuple[str, ...] = ()
    """Columns to keep as text, exactly as they are spelled."""
    numbers: tuple[str, ...] = ()
    """Columns of numbers or dates in which every other cell is missing."""
    skip_bad_rows: bool | None = None
    """Leave out rows that have too many or too few cells."""
    target: str | None = None
    """Only the rows that have a value in this column decide how the others are read."""
    unused: tuple[str, ...] = ()
    """Columns that decide nothing, and are kept as text if they can't be read."""


@dataclass(frozen=True)
class ColumnReading:
    """How one column's cells were written. A convention is None where no cell depended on it."""

    name: str
    kind: CellKind
    decimal: DecimalMark | None = None
    date_order: DateOrder | None = None
    unit: str | None = None
    """The currency, measure, percent sign or words beside numbers; `h:mm` or `m:ss`; a time's offset; a tick."""
    verbatim: bool = False
    """The user asked for text, so no spellings were merged."""
    multiplier: str | None = None
    """A word such as 万 that nearly every number was written with."""
    coerced: bool = False
    """A cell that isn't of the column's kind is missing, and not an error."""


@dataclass(frozen=True)
class Reading:
    """The decisions behind a table, kept with a model so that the next file is read the same way."""

    format: FileFormat
    columns: tuple[ColumnReading, ...]
    has_header: bool = True
    sheet: str | None = None
    encoding: str | None = None
    separator: str | None = None
    missing: tuple[str, ...] = ()
    skip_bad_rows: bool = False
