"""The options of a read, and the record of its decisions that a model keeps."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, TypeAlias

from haogua.tables.reading.shaping.record import DecimalMark as DecimalMark
from haogua.tables.reading.shaping.record import Shaping

DateOrder: TypeAlias = Literal["dmy", "mdy", "ymd"]
CellKind: TypeAlias = Literal[
    "empty", "integer", "number", "boolean", "text", "code", "date", "datetime", "time", "duration"
]
FileFormat: TypeAlias = Literal["text", "workbook", "parquet", "spss", "stata", "arff"]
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
    join: tuple[str, ...] = ()
    """Tables to attach: `FILE`, `FILE:SHEET`, or a sheet of the same workbook."""
    on: tuple[str, ...] = ()
    """The joins' keys: `COLUMN`, or `OWN=OTHER`."""
    before: str | None = None
    """The column, or the date, before which a joined table's rows count; or "none"."""
    split_cells: bool | None = None
    """Take apart cells that hold several things. The commands do."""
    add: tuple[str, ...] = ()
    """New columns, as `NAME=EXPRESSION`."""
    where: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()
    """The only columns to use. The reader still returns all, and the command chooses among them."""
    weight: str | None = None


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
    forms: tuple[str, ...] = ()
    """The commonest cells that were no plain number or ISO date, with # for each run of digits. `fit` records them."""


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
    shaping: Shaping = field(default_factory=Shaping)
    joined_columns: tuple[tuple[ColumnReading, ...], ...] = ()
    """How the table of each of the shaping's joins was read."""
    group: str | None = None
    """The column whose groups were held out whole, or "none" if the user said that there is none."""
    leading: tuple[str, ...] = ()
    """The columns that each held a large share of the model's importance, and whose cells must be readable."""

    @property
    def decimal(self) -> DecimalMark | None:
        """The file's decimal mark, if it can be told. Decimal-comma locales separate with semicolons."""
        marks = {column.decimal for column in self.columns if column.decimal}
        return marks.pop() if len(marks) == 1 else None if marks or self.separator == ";" else "."

    @property
    def changes_cells(self) -> bool:
        """Whether a table in memory needs work before the model can use it."""
        return bool(self.missing or self.shaping.compound or self.shaping.added)


def join_source(text: str, table: str | None) -> tuple[str | None, str | None]:
    """The file and the sheet that `--join` names. The file is None where it is the `table`'s own."""

    def exists(name: str) -> bool:
        return os.path.exists(os.path.expanduser(name))  # noqa: PTH110, PTH111  (Path's raise for an odd name)

    file, sheet = (text, None) if exists(text) else text.replace("：", ":").rpartition(":")[::2]
    if not file or (
        table and exists(table) and exists(file) and Path(file).expanduser().samefile(Path(table).expanduser())
    ):
        return None, sheet
    return (file, sheet) if exists(file) else (text, None)
