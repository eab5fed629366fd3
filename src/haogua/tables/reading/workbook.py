"""Choosing a workbook's sheet, and turning its cells into the text that a CSV file of it would hold."""

import datetime as dt
import io
import re
import zlib
from itertools import islice
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile, ZipFile

import numpy as np
import polars as pl
from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    PasswordError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from haogua.errors import InputError
from haogua.tables.reading.expectation import Expectation
from haogua.tables.reading.grid import Grid
from haogua.tables.reading.notes import Notes
from haogua.tables.reading.workbook_size import check_sheet_size, check_unpacked_size

_ROWS_AT_ONCE = 10_000
_HEAD_ROWS = 100
_XLS_COLUMNS = 256
_COVER_NAME = re.compile(r"(?i)read ?me|cover|about|notes?|info(rmation)?|contents|instructions|.*说明|封面|目录")


def read_sheet(raw: bytes, wanted: str | int | None, expected: Expectation, notes: Notes) -> tuple[Grid, str]:
    """Return the cells of the wanted sheet, or else of the first that holds a table, and the sheet's name."""
    try:
        archive = ZipFile(io.BytesIO(raw)) if raw.startswith(b"PK") else None
        if archive:
            check_unpacked_size(archive)
        with CalamineWorkbook.from_filelike(io.BytesIO(raw)) as workbook:
            sheet = _choose(workbook, archive, wanted, expected)
            if len(workbook.sheet_names) > 1:
                notes.add("reading.sheet", sheet=sheet.name, sheets=workbook.sheet_names)
            return _to_grid(sheet, notes), sheet.name
    except PasswordError as error:
        raise InputError("reading.password") from error
    except (CalamineError, BadZipFile, ParseError, KeyError, EOFError, zlib.error, RuntimeError) as error:
        raise InputError("reading.damaged", reason=str(error)) from error


def _choose(
    workbook: CalamineWorkbook, archive: ZipFile | None, wanted: str | int | None, expected: Expectation
) -> CalamineSheet:
    sheets = [sheet for sheet in workbook.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    if wanted is None:
        visible = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
        names = sorted(visible, key=lambda name: (name != expected.sheet, bool(_COVER_NAME.fullmatch(name))))
    else:
        names = [_named([sheet.name for sheet in sheets], wanted)]

    best, best_merit = None, (0.0, False)
    for name in names:
        if archive:
            check_sheet_size(archive, name)
        sheet = workbook.get_sheet_by_name(name)
        if sheet.start is None:
            continue
        if not archive and sheet.end and sheet.end[1] >= _XLS_COLUMNS:  # only damage puts a cell there
            raise InputError("reading.far_cell", line=sheet.end[0] + 1, column=sheet.end[1] + 1)
        head = [list(map(_text, row)) for row in islice(filter(any, sheet.iter_rows()), _HEAD_ROWS)]
        merit = (max(map(expected.share_named, head), default=0.0), _holds_table(head))
        if best is None or merit > best_merit:
            best, best_merit = sheet, merit
        if merit[1] and (merit[0] == 1 or not expected.has_names):
            break
    if best is None:
        raise InputError("reading.empty_sheet", sheets=workbook.sheet_names)
    return best


def _named(names: list[str], wanted: str | int) -> str:
    if wanted in names:
        return str(wanted)
    by_spelling = {str(position): name for position, name in enumerate(names, 1)}
    by_spelling |= {name.strip().casefold(): name for name in names}
    if (spelling := str(wanted).strip().casefold()) not in by_spelling:
        raise InputError("reading.no_such_sheet", sheet=wanted, sheets=names)
    return by_spelling[spelling]


def _holds_table(head: list[list[str | None]]) -> bool:
    """Whether a few rows have cells side by side, and not as in a form ("Author:", then a name)."""
    side_by_side = sum(
        any(row[left] and row[left + 1] for left in range(len(row) - 1))
        and not next(filter(None, row)).rstrip().endswith((":", "："))
        for row in head
    )
    return side_by_side >= max(2, len(head) / 4)


def _to_grid(sheet: CalamineSheet, notes: Notes) -> Grid:
    assert sheet.start is not None
    first_column = sheet.start[1]
    names = [str(first_column + offset) for offset in range(sheet.width)]
    fractions = set()
    batches = []
    rows = sheet.iter_rows()  # from the sheet's first row, but from its first column that is in use
    while batch := list(islice(rows, _ROWS_AT_ONCE)):
        columns = dict(zip(names, zip(*batch, strict=True), strict=True))
        fractions |= {name for name, cells in columns.items() if any(type(c) is float and c % 1 for c in cells)}
        batches.append(pl.DataFrame([pl.Series(name, map(_text, cells), pl.String) for name, cells in columns.items()]))
    cells = _fill_merged(pl.concat(batches), sheet, notes)
    blank = [pl.lit(None, pl.String).alias(str(position)) for position in range(first_column)]
    cells = cells.select(*blank, pl.all())
    lines = np.arange(1, cells.height + 1)
    return Grid(cells, lines, np.full(cells.height, cells.width), stored_fractions=frozenset(fractions))


def _text(cell: object) -> str | None:
    if isinstance(cell, str):
        return cell or None
    if isinstance(cell, float):
        return str(int(cell)) if cell.is_integer() and abs(cell) < 1e15 else repr(cell)
    if isinstance(cell, bool):
        return "TRUE" if cell else "FALSE"
    if isinstance(cell, dt.timedelta):
        return f"{'-' if cell < dt.timedelta() else ''}PT{abs(cell).total_seconds():.3f}S"
    return str(cell)


def _fill_merged(cells: pl.DataFrame, sheet: CalamineSheet, notes: Notes) -> pl.DataFrame:
    """A cell merged down several rows is stored in the first, but whoever looks at the sheet sees it in each."""
    sources: dict[str, np.ndarray] = {}
    for (top, left), (bottom, right) in sheet.merged_cell_ranges or ():
        if bottom > top and left == right and str(left) in cells.schema and top < cells.height:
            if str(left) not in sources:
                sources[str(left)] = np.arange(cells.height)
            sources[str(left)][top : bottom + 1] = top
    if sources:
        notes.add("reading.merged_cells")
    return cells.with_columns(cells[name].fill_null(cells[name].gather(rows)) for name, rows in sources.items())
