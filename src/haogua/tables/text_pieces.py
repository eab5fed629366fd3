"""A long text file in pieces that are read as the whole would be, or else refused.

Each piece goes to the ordinary reader behind the file's first lines, which settle the header and the separator, and
whose rows are then taken off again.
"""

import codecs
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from haogua.errors import InputError
from haogua.tables.places import counted_from, moved
from haogua.tables.reading.expectation import expectation_of
from haogua.tables.reading.grid import Grid
from haogua.tables.reading.layout import Part, find_layout
from haogua.tables.reading.notes import Notes
from haogua.tables.reading.read import LoadedTable, open_table, read_with_cells
from haogua.tables.reading.record import ReadOptions
from haogua.tables.reading.source import file_format
from haogua.tables.reading.summaries import Body, find_summaries

MOST_BYTES_READ_WHOLE = 256 * 2**20
BYTES_A_PIECE = 16 * 2**20

# More than the reader looks at to find the header and the separator.
_HEAD_LINES, _HEAD_BYTES = 200, 32_000


class _Piece(NamedTuple):
    head: bytes
    body: bytes
    head_lines: int
    lines_before: int
    """The lines of the file between the head and the body."""
    is_last: bool

    def in_file(self, lines: NDArray[np.int64]) -> NDArray[np.int64]:
        return np.where(lines > self.head_lines, lines + self.lines_before, lines)


def first_bytes(file: str, count: int) -> bytes:
    """Nothing of a file that can be read only once, as a pipe, or not at all. Those are for the ordinary reader."""
    path = Path(file).expanduser()
    with suppress(OSError, ValueError):
        if file != "-" and path.is_file():
            with path.open("rb") as stream:
                return stream.read(count)
    return b""


def is_long_text(file: str) -> bool:
    """Only a file whose lines end in the byte 10 can be cut, which rules out UTF-16."""
    if not first_bytes(file, 1) or Path(file).expanduser().stat().st_size <= MOST_BYTES_READ_WHOLE:
        return False
    start = first_bytes(file, BYTES_A_PIECE)
    is_wide = b"\0" in start or start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return file_format(start) == "text" and b"\n" in start and not is_wide


def text_pieces(file: str, options: ReadOptions, model: object) -> Iterator[LoadedTable]:
    survey = cache(partial(_summary_lines, file, options, model))

    def summaries(piece: _Piece, body: Body) -> NDArray[np.int64]:
        """A total is judged against the whole file, which is read once more for that if any row may be one."""
        if not (survey.cache_info().currsize or body.is_suspect(body.signs())):
            return np.empty(0, np.int64)
        return np.flatnonzero(np.isin(piece.in_file(body.lines), survey()))

    def read(piece: _Piece) -> LoadedTable:
        part = Part(piece.is_last, partial(summaries, piece))
        with counted_from(piece.lines_before, after=piece.head_lines):
            return read_with_cells(file, options, model, content=piece.head + piece.body, part=part)

    conventions: dict[tuple[str, str], str] = {}
    for piece in _cut(file):
        table = read(piece)
        notes = [moved(note, piece.lines_before, after=piece.head_lines) for note in table.notes]
        if not piece.is_last and (second := [note for note in notes if note.key == "reading.doubt_second_table"]):
            raise InputError("distributed.rows_among_data", text=second[0].fields["text"])
        _check_conventions(table, conventions)
        if not (piece.head.isascii() and piece.body.isascii()):
            options = replace(options, encoding=table.reading.encoding)
        if piece.lines_before:
            table = _without_first(table, read(piece._replace(body=b"", is_last=False)).cells.height)
        yield replace(table, notes=notes)


def _cut(file: str) -> Iterator[_Piece]:
    path, lines_before = Path(file).expanduser(), 0
    with path.open("rb") as stream:
        start = b"".join(stream.readline() for _ in range(_HEAD_LINES)) + stream.read(_HEAD_BYTES)
        head, is_last = _to_end_of_row(stream, start), False
        while not is_last:
            # The last piece takes a short remainder, which may hold no case at all.
            is_last = path.stat().st_size - stream.tell() <= 2 * BYTES_A_PIECE
            body = stream.read() if is_last else _to_end_of_row(stream, stream.read(BYTES_A_PIECE))
            yield _Piece(head, body, head.count(b"\n"), lines_before, is_last)
            lines_before += body.count(b"\n")


def _summary_lines(file: str, options: ReadOptions, model: object) -> NDArray[np.int64]:
    """The lines of the file's totals. Its numbers wait on the disk until all have been seen."""
    expected, n_rows = expectation_of(model), 0

    def record(piece: _Piece, body: Body) -> NDArray[np.int64]:
        nonlocal n_rows
        rows = np.column_stack([piece.in_file(body.lines), body.signs(), body.numbers()]).astype(np.float64)
        rows = rows[body.lines > piece.head_lines] if piece.lines_before else rows
        n_rows += len(rows)
        spool.write(rows.tobytes())
        return np.empty(0, np.int64)

    with tempfile.TemporaryFile() as spool:
        for piece in _cut(file):
            with counted_from(piece.lines_before, after=piece.head_lines):
                grid = open_table(piece.head + piece.body, file, options, expected, Notes())[0]
                assert isinstance(grid, Grid)
                find_layout(grid, options, expected, Notes(), Part(piece.is_last, partial(record, piece)))
        spool.flush()
        rows = np.memmap(spool, np.float64, "r").reshape(n_rows, -1)
        return np.array(rows[find_summaries(rows[:, 2:], rows[:, 1].astype(np.uint8)), 0], np.int64)


def _without_first(table: LoadedTable, n_rows: int) -> LoadedTable:
    n_cases = n_rows if table.places is None else int(np.searchsorted(table.places, n_rows))
    places = None if table.places is None else table.places[n_cases:] - n_rows
    return replace(table, frame=table.frame.slice(n_cases), cells=table.cells.slice(n_rows), places=places)


def _to_end_of_row(stream: BinaryIO, start: bytes) -> bytes:
    """Read on to the end of a line that is neither blank nor inside quotation marks.

    A stray mark, as in 27" screen, throws the count off. Then the cut may fall in a cell, which the reader refuses.
    """
    lines = [start, stream.readline()]
    is_open = sum(line.count(b'"') for line in lines) % 2
    while ((is_open and len(lines) < _HEAD_LINES) or lines[-1].isspace()) and (line := stream.readline()):
        lines.append(line)
        is_open ^= line.count(b'"') % 2
    return b"".join(lines)


def _check_conventions(piece: LoadedTable, known: dict[tuple[str, str], str]) -> None:
    for column in piece.reading.columns:
        for name in "decimal", "date_order", "unit":
            if (own := getattr(column, name)) and known.setdefault((column.name, name), own) != own:
                raise InputError(
                    "distributed.two_conventions", column=column.name, ways=[known[column.name, name], own]
                )
