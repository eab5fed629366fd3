"""Choosing a workbook's sheet, and turning its cells into the text that a CSV file of it would hold."""

import datetime as dt
import io
import re
import struct
import zlib
from collections.abc import Sequence
from itertools import islice
from typing import TypeAlias
from xml.etree.ElementTree import ParseError
from xml.parsers.expat import ExpatError
from zipfile import BadZipFile, ZipFile

import numpy as np
import polars as pl
import python_calamine as calamine
from numpy.typing import NDArray
from python_calamine import CalamineSheet

from haogua.errors import InputError
from haogua.tables.reading.expectation import Expectation
from haogua.tables.reading.formats.ods_xml import OdsPackage
from haogua.tables.reading.formats.xlsb_records import WORKBOOK, XlsbPackage
from haogua.tables.reading.formats.xlsx_xml import CellRange, SheetExtras, XlsxPackage
from haogua.tables.reading.grid import CellGrid
from haogua.tables.reading.layout.sample import Row, cell_type, filled
from haogua.tables.reading.limits import check_unpacked_size
from haogua.tables.reading.notes import Notes

Package: TypeAlias = XlsxPackage | XlsbPackage | OdsPackage

_DAMAGE = (
    *(calamine.CalamineError, BadZipFile, zlib.error, ParseError, ExpatError, struct.error),
    *(LookupError, ValueError, EOFError, OSError, RuntimeError),
)
_ROWS_AT_ONCE = 10_000
_HEAD_ROWS = 100
_XLS_COLUMNS = 256
_COVER_NAME = re.compile(r"(?i)read ?me|cover|about|notes?|info(rmation)?|contents|instructions|.*说明|封面|目录")
_FIRST_DAYS = r"^1900-01-0([1-3])(?: ([0-9]{2})(:.*))?$"


def read_sheet(raw: bytes, wanted: str | int | None, expected: Expectation, notes: Notes) -> tuple[CellGrid, str]:
    """Return the cells of the wanted sheet, or else of the first that holds a table, and the sheet's name."""
    try:
        package = _package(ZipFile(io.BytesIO(raw))) if raw.startswith(b"PK") else None
        with calamine.CalamineWorkbook.from_filelike(io.BytesIO(raw)) as workbook:
            sheet, extras = _choose(workbook, package, wanted, expected)
            if len(workbook.sheet_names) > 1:
                notes.add("reading.sheet", sheet=sheet.name, sheets=workbook.sheet_names)
            if extras.hidden_lines:
                notes.add("reading.doubt_hidden_rows", lines=extras.hidden_lines)
            return _to_grid(sheet, extras, notes), sheet.name
    except calamine.PasswordError as error:
        raise InputError("reading.password") from error
    except InputError:
        raise
    except _DAMAGE as error:
        raise InputError("reading.damaged", reason=str(error)) from error


def _package(archive: ZipFile) -> Package:
    check_unpacked_size(sum(part.file_size for part in archive.infolist()))
    names = archive.namelist()
    if "mimetype" in names and archive.read("mimetype").startswith(b"application/vnd.oasis.opendocument.spreadsheet"):
        return OdsPackage(archive)
    return XlsbPackage(archive) if WORKBOOK in names else XlsxPackage(archive)


def _choose(
    workbook: calamine.CalamineWorkbook, package: Package | None, wanted: str | int | None, expected: Expectation
) -> tuple[CalamineSheet, SheetExtras]:
    sheets = [sheet for sheet in workbook.sheets_metadata if sheet.typ == calamine.SheetTypeEnum.WorkSheet]
    if wanted is None:
        visible = [sheet.name for sheet in sheets if sheet.visible == calamine.SheetVisibleEnum.Visible]
        names = sorted(visible, key=lambda name: (name != expected.record.sheet, bool(_COVER_NAME.fullmatch(name))))
    else:
        names = [_named([sheet.name for sheet in sheets], wanted)]

    best, best_score, best_head = None, (0.0, False), list[Row]()
    for name in names:
        try:
            extras = package.inspect(name) if package else SheetExtras({}, [])
        except InputError as error:
            if best_score[1]:
                continue  # a sheet that is too large doesn't stop the reading of another
            raise InputError("reading.in_sheet", sheet=name, fault=error.phrase) from None
        sheet = workbook.get_sheet_by_name(name, load_merged_cells=extras.may_have_merged_cells)
        if sheet.start is None:
            continue
        if not package and sheet.end and sheet.end[1] >= _XLS_COLUMNS:  # only damage puts a cell there
            raise InputError("reading.far_cell", line=sheet.end[0] + 1, column=sheet.end[1] + 1)
        head = [tuple(map(_text, row)) for row in islice(filter(any, sheet.iter_rows()), _HEAD_ROWS)]
        score = (max(map(expected.share_named, head), default=0.0), _holds_table(head))
        if best is None or score > best_score or (score == best_score and _is_cover(best_head, head, name)):
            best, best_score, best_head = (sheet, extras), score, head
        if best_score[1] and (best_score[0] == 1 or not (expected.has_names or _may_be_cover(best_head))):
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


def _holds_table(head: list[Row]) -> bool:
    """Whether a few rows have cells side by side, and not as in a form ("Author:", then a name)."""
    side_by_side = sum(
        any(row[left] and row[left + 1] for left in range(len(row) - 1))
        and not next(filter(None, row)).rstrip().endswith((":", "："))
        for row in head
    )
    return side_by_side >= max(2, len(head) / 4)


def _share_of_words(head: list[Row]) -> float:
    types = [cell_type(cell) for row in head for cell in row if cell]
    return types.count("word") / max(len(types), 1)


def _may_be_cover(head: list[Row]) -> bool:
    """Whether a sheet has enough words to be a cover, such as a data dictionary. Only then are later ones loaded."""
    return _share_of_words(head[1:]) >= (0.2 if len(head) < _HEAD_ROWS else 0.5)


def _is_cover(head: list[Row], later: list[Row], name: str) -> bool:
    """Whether a sheet lists a later sheet's name or columns, or is a few key-value pairs before a longer table."""
    names = {cell for cell in max(later[:10], key=filled, default=()) if cell_type(cell) == "word"}
    is_wordy = _share_of_words(head[1:]) > 0.5
    enough = max(1, len(names) * (0.5 if is_wordy else 0.9))
    for column in zip(*head[1:], strict=True):
        if (is_wordy and name in column) or len(names.intersection(column)) > enough:
            return len(set(filter(None, column))) == filled(column)  # in a real table, levels would recur
    has_numbers = any(cell_type(cell) == "number" for cell in later[-1]) if later else False
    is_short = len(head) < min(20, len(later)) and max(map(filled, head), default=0) <= 2
    return is_short and is_wordy and has_numbers


def _to_grid(sheet: CalamineSheet, extras: SheetExtras, notes: Notes) -> CellGrid:
    assert sheet.start is not None
    first_column = sheet.start[1]
    names = [str(first_column + offset) for offset in range(sheet.width)]
    fractions, only_text = set(), set(names)
    batches = []
    rows = sheet.iter_rows()  # from the sheet's first row, but from its first column that is in use
    while batch := list(islice(rows, _ROWS_AT_ONCE)):
        columns = {}
        for name, stored in zip(names, zip(*batch, strict=True), strict=True):
            floats = np.array([cell if type(cell) is float else np.nan for cell in stored])
            if (floats > np.floor(floats)).any():
                fractions.add(name)
            if name in only_text and set(map(type, stored)) != {str}:
                only_text.remove(name)
            columns[name] = _texts(stored, floats)
        batches.append(pl.DataFrame(columns))
    loaded = {int(column.name): _past_midnight(column) for column in pl.concat(batches)}
    for position, markers in extras.markers.items():
        if position in loaded and 0 <= min(markers) <= max(markers) < len(loaded[position]):
            loaded[position].scatter(list(markers), list(markers.values()))
    merged = sheet.merged_cell_ranges if extras.may_have_merged_cells else extras.merged
    cells = _fill_merged(loaded, merged or (), notes)
    blank = [pl.lit(None, pl.String).alias(str(position)) for position in range(first_column)]
    cells = cells.select(*blank, pl.all())
    lines = np.arange(1, cells.height + 1)
    lengths = np.full(cells.height, cells.width)
    return CellGrid(cells, lines, lengths, stored_fractions=frozenset(fractions), stored_text=frozenset(only_text))


def _texts(cells: tuple[object, ...], floats: NDArray[np.float64]) -> pl.Series:
    """`_text` of each cell. polars is much quicker, and spells a float as Python does if it needs no exponent."""
    is_plain = (floats == 0) | ((np.abs(floats) >= 1e-4) & (np.abs(floats) < 1e15))
    if not is_plain.any():
        return pl.Series(values=list(map(_text, cells)), dtype=pl.String)
    texts, others = pl.Series(floats + 0.0).cast(pl.String).str.strip_suffix(".0"), np.flatnonzero(~is_plain)
    return texts.scatter(others, pl.Series(values=[_text(cells[row]) for row in others.tolist()], dtype=pl.String))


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


def _past_midnight(column: pl.Series) -> pl.Series:
    """Restore times such as 24:00 and 25:30, which calamine loads as datetimes in the first days of 1900."""
    if not (column.str.starts_with("1900-01-0").any() and column.str.contains("^[0-9]{2}:").any()):
        return column
    day, hour, rest = column.str.extract_groups(_FIRST_DAYS).struct.unnest()
    hours = 24 * day.cast(pl.Int64) + hour.cast(pl.Int64).fill_null(0)
    return (hours.cast(pl.String) + rest.fill_null(":00:00")).fill_null(column).alias(column.name)


def _fill_merged(columns: dict[int, pl.Series], merged: Sequence[CellRange], notes: Notes) -> pl.DataFrame:
    """Copy a cell that is merged down several rows into each. The file stores it only in the first."""
    cells, fills = pl.DataFrame(list(columns.values())), dict[int, dict[int, str]]()
    for (top, left), (bottom, right) in merged:
        value = columns[left][top] if bottom > top and left in columns and top < cells.height else None
        if value and (left == right or filled(cells.row(top)) > 1):  # or else it is a title or a note
            rows = dict.fromkeys(range(top, min(bottom + 1, cells.height)), value)
            covered = range(left, min(right + 1, left + len(columns)))
            for position in (own for own in covered if own in columns and columns[own].count()):
                fills.setdefault(position, {}).update(rows)
    if fills:
        notes.add("reading.merged_cells")
    return cells.with_columns(
        columns[at].fill_null(columns[at].clear(cells.height).scatter(list(rows), list(rows.values())))
        for at, rows in fills.items()
    )
