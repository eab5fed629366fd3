"""Splitting CSV and other delimited text into cells, strictly, and keeping each row's line number.

polars does the splitting, but it neither counts lines nor tells a short row from one that ends in blanks, and it
takes every quotation mark for a quote. So the rows are measured first. Where a mark is not at the edge of a cell
(`27" screen`), Python's strict parser validates the file, and writes it out again in the regular form.
"""

import csv
import io

import numpy as np
import polars as pl
from numpy.typing import NDArray

from haogua.errors import InputError
from haogua.tables.reading.formats.csv_injection import unescape_formulas
from haogua.tables.reading.grid import CellGrid
from haogua.tables.reading.limits import MAX_CELL_LENGTH, check_column_count, is_mostly_blank
from haogua.tables.reading.notes import Notes

_QUOTE, _NEWLINE = ord('"'), ord("\n")
_BLOCK = 1 << 20


def split_cells(data: bytes, separator: str, notes: Notes) -> CellGrid:
    """Split UTF-8 text. Blank lines give no row."""
    if b"\r" in data:
        data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    data = b"".join([b"\n", data, b"" if data.endswith(b"\n") else b"\n"])  # every row now lies between line ends
    mark = separator
    measured = _measure_rows(data, mark) if mark.isascii() and mark != " " else None
    if measured is None:
        data, mark = _rewritten(data, separator), ","
        measured = _measure_rows(data, mark)
        assert measured is not None
    ends, line_at_end, lengths = measured

    filled = np.diff(ends) > 1
    if not filled.any():
        raise InputError("reading.empty_file")
    lines, lengths, spans = line_at_end[:-1][filled], lengths[filled], np.diff(line_at_end)[filled]
    width = int(lengths.max())
    check_column_count(width)
    if is_mostly_blank(width * len(lines), len(data)):
        raise InputError("reading.far_cell", line=int(lines[lengths.argmax()]), column=width)
    if not filled.all():
        data = np.delete(np.frombuffer(data, np.uint8), ends[1:][~filled]).tobytes()

    if lengths[0] < width:  # polars takes the width from the first line
        data = b"\n" + mark.encode() * (width - 1) + data
    cells = pl.read_csv(data, separator=mark, has_header=False, skip_lines=1, infer_schema=False)
    cells = cells.slice(int(lengths[0] < width))
    if width > len(lines):  # each of polars' chunks would hold only a few cells
        cells = cells.rechunk()
    cells.columns = list(map(str, range(width)))
    quoted = b'"' in data
    if quoted and b'"=""' in data:  # exports write ="007" so that Excel keeps the zeros
        cells = cells.select(pl.all().str.replace('^="([0-9]+[Xx]?)"$', "${1}"))
    if b"'" in data:
        cells = _unescaped(cells, notes)
    _note_swallowed_rows(cells, lines, spans, separator, notes)
    bare = not quoted and data.isascii() and not any(byte in data for byte in b" \t\0\x1a".replace(mark.encode(), b""))
    return CellGrid(cells, lines, lengths, separator, bare=bare, blank_lines=line_at_end[:-1][~filled])


def _measure_rows(data: bytes, separator: str) -> tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.int64]] | None:
    """Return where rows end, the line after each end, and each row's cell count; None if quoting is irregular."""
    everything = np.frombuffer(data, np.uint8)
    may_border_quote = np.isin(np.arange(256), [ord(separator), _NEWLINE, _QUOTE])
    ends, lines = [], []
    separators: list[NDArray[np.int64]] = []
    quotes_before = lines_before = separators_before = 0
    for start in range(0, len(data), _BLOCK):
        block = everything[start : start + _BLOCK]
        is_separator = block == ord(separator)
        newlines = np.flatnonzero(block == _NEWLINE)
        numbers = lines_before + 1 + np.arange(len(newlines))
        lines_before += len(newlines)
        is_quote = block == _QUOTE
        if quotes_before % 2 or is_quote.any():
            quotes = start + np.flatnonzero(is_quote)
            opening, closing = quotes[quotes_before % 2 :: 2], quotes[1 - quotes_before % 2 :: 2]
            if not (
                may_border_quote[everything[opening - 1]].all() and may_border_quote[everything[closing + 1]].all()
            ):
                return None
            outside = np.logical_xor.accumulate(is_quote) == bool(quotes_before % 2)
            is_separator &= outside
            newlines, numbers = newlines[outside[newlines]], numbers[outside[newlines]]
            quotes_before += len(quotes)
        bits = np.packbits(is_separator, bitorder="little")  # eight times fewer to add up
        running = separators_before + np.cumsum(np.bitwise_count(bits), dtype=np.int64)
        ends.append(start + newlines)
        lines.append(numbers)
        separators.append(running[newlines // 8] - np.bitwise_count(bits[newlines // 8] >> (newlines % 8)))
        separators_before = int(running[-1])
    if quotes_before % 2:
        return None
    return np.concatenate(ends), np.concatenate(lines), np.diff(np.concatenate(separators)).astype(np.int64) + 1


def _rewritten(data: bytes, separator: str) -> bytes:
    """The same cells on the same lines, with commas and regular quotes."""
    lines = (line.decode() for line in io.BytesIO(data))
    if separator == " ":
        lines = (line.replace("\t", " ").rstrip() + "\n" for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    output = io.BytesIO()
    with io.TextIOWrapper(output, "utf-8", newline="") as text:
        writer = csv.writer(text, lineterminator="\n")
        line = 0  # the first is the line end that was put in front
        try:
            for row in reader:
                writer.writerow(row)
                line = reader.line_num
        except csv.Error as error:
            if "field limit" in str(error) and reader.line_num == line + 1:
                raise InputError("reading.cell_too_long", line=line, limit=MAX_CELL_LENGTH) from error
            raise InputError("reading.open_quote", line=line) from error
        text.flush()
        return output.getvalue()


def _unescaped(cells: pl.DataFrame, notes: Notes) -> pl.DataFrame:
    marked = cells.select(pl.all().str.starts_with("'").any()).row(0, named=True)
    unescaped = cells.with_columns(unescape_formulas(cells[name]) for name, found in marked.items() if found)
    if any(marked.values()) and not unescaped.equals(cells):
        notes.add("reading.formula_guards")
    return unescaped


def _note_swallowed_rows(
    cells: pl.DataFrame, lines: NDArray[np.int64], spans: NDArray[np.int64], separator: str, notes: Notes
) -> None:
    """Warn of rows inside a quoted cell. Two ditto marks (") in a column are valid CSV for one multi-line cell."""
    tall = np.flatnonzero(spans > 1)
    if len(tall) and cells.width > 1:
        inside = cells[tall].select(pl.sum_horizontal(pl.all().str.count_matches(separator, literal=True)))
        swallowing = tall[inside.to_series().to_numpy() == (spans[tall] - 1) * (cells.width - 1)]
        if len(swallowing):
            notes.add("reading.doubt_swallowed_rows", lines=lines[swallowing].tolist())
