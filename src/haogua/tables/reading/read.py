"""`read_table`: open a file, find the table in it, and parse the table's columns."""

import os
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, get_args

import numpy as np
import polars as pl
from numpy.typing import NDArray

from haogua.errors import HaoguaWarning, InputError, InputTypeError, warn
from haogua.phrases import Phrase
from haogua.tables.new_process import in_new_process, polars_would_deadlock
from haogua.tables.reading.expectation import Expectation, ReadContext, expectation_of, new_context
from haogua.tables.reading.formats.arff import load_arff
from haogua.tables.reading.formats.delimited import split_cells as split_into_cells
from haogua.tables.reading.formats.detection import choose_separator, decode, file_format, read_bytes
from haogua.tables.reading.formats.labelled import load_labelled
from haogua.tables.reading.formats.parquet import adjust_columns, load_parquet, without_saved_index
from haogua.tables.reading.formats.workbook import read_sheet
from haogua.tables.reading.grid import CellGrid, scatter_rows, trim, with_accounting_zeros
from haogua.tables.reading.layout.names import match_names
from haogua.tables.reading.layout.table import ChunkOptions, find_layout
from haogua.tables.reading.missing import NA_VALUES, codes_by_column, warn_of_sentinels
from haogua.tables.reading.notes import asks_for_check
from haogua.tables.reading.parsing.columns import TextTable, read_columns
from haogua.tables.reading.parsing.dates import looks_like_serial_dates, offsets
from haogua.tables.reading.parsing.numbers import CODE
from haogua.tables.reading.problems import refusal
from haogua.tables.reading.record import DateOrder, DecimalMark, Reading, ReadOptions
from haogua.tables.reading.shaped import ReadResult, only_kept, shape, with_unkept_unused

_WHOLE = ChunkOptions()


@dataclass(frozen=True)
class LoadedTable:
    """A typed frame of the data rows, the record of how it was read, and the original cells."""

    frame: pl.DataFrame
    reading: Reading
    notes: list[Phrase]
    cells: pl.DataFrame
    """Every row below the header: also totals, notes and empty rows, which `frame` lacks."""
    places: NDArray[np.int64] | None = None
    """Where each row of `frame` is in `cells`. None if every row is data."""
    is_bad_row: pl.Series | None = None
    """Which rows of `cells` were left out for their length, if any. The last column holds their surplus cells too."""
    is_kept: pl.Series | None = None
    """Which of the file's data rows passed the filter, if there is one. The others are in no other field."""
    stored_text: frozenset[str] = frozenset()
    """The columns that a sheet stores as text."""
    unreadable: dict[str, list[str]] = field(default_factory=dict)
    """By column, the distinct cells that `frame` has as missing though they are no marker for it."""

    def unreadable_cells(self, name: str) -> pl.Series:
        """For each row of `frame`, its cell in a column of `unreadable` if it is one of those, and otherwise null."""
        cells = trim(self.cells[name].alias("cell").cast(pl.String).to_frame()).to_series()
        cells = cells if self.places is None else cells.gather(self.places)
        return cells.set(~cells.is_in(self.unreadable[name]).fill_null(False), None)

    def lined_up(self, results: pl.DataFrame) -> pl.DataFrame:
        """Align a frame that has one row per data row with `cells`, putting nulls beside the other rows."""
        return results if self.places is None else scatter_rows(results, self.places, self.cells.height)

    def own_cells(self, *, as_text: bool) -> pl.DataFrame:
        """The user's cells unchanged, to write back out: -200 and 12% are still there.

        Unless `as_text`, as for CSV, plain numbers and dates are typed, so that a workbook can calculate with them,
        and a dash or N/A among them is blank. What a sheet stores as text stays text, or a lookup by it would fail.
        """
        if as_text or self.reading.format not in ("text", "workbook"):
            return self.cells
        typed = self.lined_up(self.frame)
        return pl.DataFrame(
            {
                cells.name: cells if cells.name in self.stored_text else _losslessly_typed(cells, typed[cells.name])
                for cells in self.cells
            }
        )

    def filtered(self, is_kept: pl.Series) -> "LoadedTable":
        places, stays = (
            np.arange(len(is_kept)) if self.places is None else self.places,
            np.ones(self.cells.height, bool),
        )
        stays[places] = is_kept.to_numpy()
        return replace(
            self,
            frame=self.frame.filter(is_kept),
            cells=self.cells.filter(stays),
            places=None if self.places is None else stays.cumsum()[places[stays[places]]] - 1,
            is_bad_row=None if self.is_bad_row is None else self.is_bad_row.filter(pl.Series(stays)),
            is_kept=is_kept,
        )


def read_table(
    path: str | os.PathLike[str],
    *,
    sheet: str | int | None = None,
    encoding: str | None = None,
    separator: str | None = None,
    header: bool | int | None = None,
    missing: str | float | Iterable[str | float] | None = None,
    decimal: DecimalMark | None = None,
    date_order: DateOrder | None = None,
    text: str | Iterable[str] | None = None,
    numbers: str | Iterable[str] | None = None,
    skip_bad_rows: bool = False,
    target: str | None = None,
    unused: str | Iterable[str] | None = None,
    join: str | os.PathLike[str] | Iterable[str | os.PathLike[str]] | None = None,
    on: str | Iterable[str] | None = None,
    before: str | None = None,
    split_cells: bool = False,
    add: str | Iterable[str] | None = None,
    where: str | Iterable[str] | None = None,
    keep: str | Iterable[str] | None = None,
    like: object = None,
) -> pl.DataFrame:
    """Read a CSV, TSV or other text table, a workbook, or a Parquet, SPSS, Stata or ARFF file. `-` is standard input.

    Whatever is not given is decided from the file. Where the file is ambiguous or broken, an `InputError` names the
    line and the option that settles it. What deserves a second look, such as a row of totals that was left out,
    comes as a `HaoguaWarning`.

    Parameters
    ----------
    path : str or path
        The file.
    sheet : str or int
        A sheet's name, or its position counted from 1.
    encoding : str
        Such as "shift_jis". UTF-8, UTF-16, GBK, Big5 and Windows-1252 need none.
    separator : str
        One character, "tab" or "space".
    header : bool or int
        False if there is none, True if there is one, or its line counted from 1.
    missing : str, number or a list of them
        Further cells that mean missing, such as -200; or "COLUMN=VALUE" for one column.
    decimal : {".", ","}
        For numbers such as 1,200 that can be read either way.
    date_order : {"dmy", "mdy", "ymd"}
        For dates such as 01/02/2024.
    text : str or list of str
        Columns to keep as text.
    numbers : str or list of str
        Columns of numbers or dates in which every other cell is missing.
    skip_bad_rows : bool
        Leave out rows that have too many cells, which are otherwise an error, or too few.
    target : str
        Rows with no value in this column don't affect how the other columns are read.
    unused : str or list of str
        Columns whose faults don't matter. They are kept as text if they can't be read.
    join, on, before, add, where, keep : str or list of str
        As the command's options of those names, such as `add="poor=mRS >= 3"`.
    split_cells : bool
        Add the parts of cells that hold several things, such as 180/90, as the commands do.
    like : estimator
        A fitted model. The file is read and shaped as its training table was, but not filtered.
    """
    missing, text, numbers, unused = map(_as_strings, (missing, text, numbers, unused))
    options = ReadOptions(
        sheet, encoding, separator, header, missing, decimal, date_order, text, numbers, skip_bad_rows, target, unused
    )
    lists = {"join": join, "on": on, "add": add, "where": where, "keep": keep}
    shaping: dict[str, Any] = {name: _as_strings(values) for name, values in lists.items()}
    options = replace(options, before=None if before is None else str(before), split_cells=split_cells, **shaping)
    table = read_with_cells(path, options, like)
    for note in filter(asks_for_check, table.notes):
        warn(HaoguaWarning(note.key, **note.fields), stacklevel=2)
    return only_kept(table.frame, table.reading.shaping, options)


def read_with_record(
    path: str | os.PathLike[str], options: ReadOptions, like: object = None
) -> tuple[pl.DataFrame, Reading, list[Phrase]]:
    """Read a table, and return it with the decisions made and the notes for the user."""
    table = read_with_cells(path, options, like)
    return table.frame, table.reading, table.notes


def read_frame(frame: pl.DataFrame, options: ReadOptions, expected: Expectation | None = None) -> LoadedTable:
    """As `read_with_cells`, for a frame. It keeps its types, as a Parquet file of it would."""
    context = new_context(options, expected or Expectation())
    return _shaped(typed_table(frame.clone(), Reading("parquet", ()), context), context, None, b"")


def read_with_cells(
    path: str | os.PathLike[str],
    options: ReadOptions,
    like: object = None,
    *,
    content: bytes | None = None,
    chunk: ChunkOptions = _WHOLE,
) -> LoadedTable:
    """Read a table, keeping its original cells too. `content` is read in place of the file's own bytes."""
    _check_arguments(path, options)
    context = new_context(options, expectation_of(like))
    read = partial(_read, read_bytes(path) if content is None else content, os.fspath(path), context, chunk)
    if not polars_would_deadlock():
        return read()
    table = in_new_process(read)
    return replace(table, notes=[*table.notes, Phrase("reading.doubt_forked")])


def _read(raw: bytes, path: str, context: ReadContext, chunk: ChunkOptions) -> LoadedTable:
    return _shaped(_unshaped(raw, path, context, chunk), context, path, raw)


def _shaped(table: LoadedTable, context: ReadContext, path: str | None, raw: bytes) -> LoadedTable:
    def read_other(file: str | None, options: ReadOptions, expected: Expectation) -> ReadResult:
        content = raw if file is None else read_bytes(file)
        other = _unshaped(content, file or str(path), new_context(options, expected), _WHOLE)
        return other.frame, other.reading, other.notes

    frame, reading, notes, is_kept = shape(table.frame, table.reading, context, path, read_other)
    table = replace(table, frame=frame, reading=reading, notes=[*table.notes, *notes])
    return table if is_kept is None else table.filtered(is_kept)


def _unshaped(raw: bytes, path: str, context: ReadContext, chunk: ChunkOptions) -> LoadedTable:
    opened, reading = open_table(raw, path, context)
    try:
        table = typed_table(opened, reading, context, chunk)
    except InputError as error:
        if reading.sheet is None:
            raise
        raise InputError("reading.in_sheet", sheet=reading.sheet, fault=error.phrase) from None
    warn_of_sentinels(table.frame, context.notes)
    for column in filter(looks_like_serial_dates, table.frame):
        context.notes.add_for(column.name, "reading.doubt_serial_dates")
    return replace(table, notes=context.notes.phrases())


def open_table(raw: bytes, path: str, context: ReadContext) -> tuple[CellGrid | pl.DataFrame, Reading]:
    options, expected, notes = context
    found = file_format(raw)
    if found == "parquet":
        return load_parquet(raw), Reading(found, ())
    if found in ("spss", "stata"):
        return load_labelled(raw, context), Reading(found, ())
    if found == "workbook":
        grid, sheet = read_sheet(raw, options.sheet, expected, notes)
        return grid, Reading(found, (), sheet=sheet)

    text, encoding = decode(raw, options.encoding, expected.record.encoding, notes)
    if found == "arff":
        return load_arff(text), Reading(found, (), encoding=encoding)
    separator = choose_separator(text, options.separator, expected.record.separator, Path(path).suffix.lower())
    if separator != ",":
        names = {"\t": Phrase("reading.tabs"), " ": Phrase("reading.spaces")}
        notes.add("reading.separator", separator=names.get(separator, Phrase("common.quoted", text=separator)))
    if not (text.isascii() and len(text) == len(raw)):  # or else these are its UTF-8 bytes already
        raw = text.encode(errors="replace")
    del text  # each copy is as large as the file
    return split_into_cells(raw, separator, notes), Reading(found, (), encoding=encoding, separator=separator)


def typed_table(
    opened: CellGrid | pl.DataFrame, reading: Reading, context: ReadContext, chunk: ChunkOptions = _WHOLE
) -> LoadedTable:
    """Find the table in a grid, or take a frame as it is, and give each column its type."""
    options, expected, notes = context
    is_bad_row, stored_text = None, frozenset[str]()
    if isinstance(opened, CellGrid):
        opened.check_cell_lengths()
        rows, names, has_header, first_row, bad_rows = find_layout(opened, context, chunk)
        cells, places = opened.rows_from(first_row, list(names))
        if len(bad_rows):
            bad_places, last = places[bad_rows - first_row], cells.columns[-1]
            cells = cells.with_columns(cells[last].clone().scatter(bad_places, opened.rest_of_rows(bad_rows, last)))
            is_bad_row = pl.repeat(False, cells.height, eager=True).scatter(bad_places, True)
        cells.columns, places = list(names.values()), places[rows - first_row]
        context = with_unkept_unused(context, cells.columns)
        stored_text = frozenset(name for key, name in names.items() if key in opened.stored_text)
        trimmed = with_accounting_zeros(opened, rows, names, notes)
        table = TextTable(trimmed, names, opened.lines[rows], opened.separator, opened.stored_fractions)
        columns = read_columns(table, _missing_codes(cells.columns, context), context)
    else:
        cells, places, has_header = without_saved_index(opened, expected, notes), np.arange(opened.height), True
        cells.columns = match_names(cells.columns, expected, notes)
        columns = adjust_columns(cells, _missing_codes(cells.columns, context), context)
    if notes.problems:
        raise refusal(notes.problems)
    if options.missing:
        notes.add("reading.missing", codes=list(options.missing))
    frame = pl.DataFrame({column.reading.name: column.values for column in columns})
    decisions = tuple(replace(own, coerced=True) if own.name in options.numbers else own for _, own in columns)
    reading = replace(reading, columns=decisions, has_header=has_header, missing=options.missing)
    reading = replace(reading, skip_bad_rows=bool(options.skip_bad_rows))
    data_rows = None if frame.height == cells.height else places
    return LoadedTable(
        frame, reading, notes.phrases(), cells, data_rows, is_bad_row, None, stored_text, notes.unreadable
    )


def _missing_codes(names: Collection[str], context: ReadContext) -> dict[str, list[str]]:
    for option, given in (("text", context.options.text), ("numbers", context.options.numbers)):
        if not context.options.join and (absent := [name for name in given if name not in names]):
            raise InputError("reading.no_such_column", option=option, column=absent[0], columns=list(names))
    return codes_by_column(context.options.missing, {*names, *context.expected.columns})


def _check_arguments(path: object, options: ReadOptions) -> None:
    if not isinstance(path, str | os.PathLike):
        raise InputTypeError("reading.not_a_path", type=type(path).__name__)
    for name, value, choices in (
        ("decimal", options.decimal, get_args(DecimalMark)),
        ("date-order", options.date_order, get_args(DateOrder)),
    ):
        if value is not None and value not in choices:
            raise InputError("reading.bad_choice", option=name, value=value, choices=choices)
    if both := [name for name in options.numbers if name in options.text]:
        raise InputError("reading.text_and_numbers", column=both[0])
    header = options.header
    # 0 is refused: it means the first line in pandas, and no header in polars.
    if not (header is None or isinstance(header, bool) or (isinstance(header, int) and header > 0)):
        raise InputError("reading.bad_header", value=header)


def _as_strings(values: object) -> tuple[str, ...]:
    if values is None:
        return ()
    if isinstance(values, str) or not isinstance(values, Iterable):
        return (str(values),)
    return tuple(map(str, values))


def _losslessly_typed(cells: pl.Series, typed: pl.Series) -> pl.Series:
    cells, typed = cells.alias(""), typed.alias("")
    is_tick = typed.dtype == pl.Boolean and (typed.is_not_null() & cells.is_null()).any()
    if not (typed.dtype.is_numeric() or typed.dtype.is_temporal() or typed.dtype == pl.Boolean):
        return cells
    # One dash would otherwise make text of a whole column of amounts.
    filled = cells.str.strip_chars().replace(["", *NA_VALUES], None)
    if (typed.dtype.is_numeric() or is_tick) and not cells.str.contains(CODE).any():
        for dtype in (pl.Int64, pl.Float64):
            if (cast := filled.cast(dtype, strict=False)).null_count() == filled.null_count():
                return cast if is_tick or (cast == typed).all() else cells  # 1.200 may have been 1200
    zoned = typed.dtype == pl.Datetime and offsets(filled).count()
    respelled = typed.dtype == pl.Duration and not filled.str.contains("P").all()  # we write 3:45 as PT3M45S
    other_cells = (typed.is_null() != filled.is_null()).any()
    return cells if typed.dtype.is_numeric() or zoned or respelled or other_cells else typed
