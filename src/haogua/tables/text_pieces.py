"""Reading a long text file in chunks, with the same result as reading it whole, or else an error.

The file's first lines, which determine the header and the separator, are put in front of each chunk. The ordinary
reader reads both, and the rows of those first lines are then dropped.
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
from haogua.tables.reading.expectation import expectation_of, new_context
from haogua.tables.reading.formats.detection import file_format
from haogua.tables.reading.grid import CellGrid
from haogua.tables.reading.layout.table import ChunkOptions, find_layout
from haogua.tables.reading.layout.totals import TableBody, totals_among
from haogua.tables.reading.read import LoadedTable, open_table, read_with_cells
from haogua.tables.reading.record import ReadOptions

MAX_BYTES_READ_WHOLE = 256 * 2**20
BYTES_A_PIECE = 16 * 2**20

# More than the reader looks at to find the header and the separator.
_HEAD_LINES, _HEAD_BYTES = 200, 32_000
_COUNTS_OF_A_CHUNK = ("shaping.filtered", "shaping.added_blank", "shaping.keys_without_rows")


class _Chunk(NamedTuple):
    head: bytes
    body: bytes
    head_lines: int
    lines_before: int
    """The lines of the file between the head and the body."""
    is_last: bool

    def in_file(self, lines: NDArray[np.int64]) -> NDArray[np.int64]:
        return np.where(lines > self.head_lines, lines + self.lines_before, lines)


def first_bytes(file: str, count: int) -> bytes:
    """A file's first bytes; none for a pipe or an unreadable file, which are left to the ordinary reader."""
    path = Path(file).expanduser()
    with suppress(OSError, ValueError):
        if file != "-" and path.is_file():
            with path.open("rb") as stream:
                return stream.read(count)
    return b""


def is_long_text(file: str) -> bool:
    """Whether to read a file in chunks. Its lines must end in a single newline byte, which rules out UTF-16."""
    if not first_bytes(file, 1) or Path(file).expanduser().stat().st_size <= MAX_BYTES_READ_WHOLE:
        return False
    start = first_bytes(file, BYTES_A_PIECE)
    is_wide = b"\0" in start or start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return file_format(start) == "text" and b"\n" in start and not is_wide


def text_pieces(file: str, options: ReadOptions, model: object) -> Iterator[LoadedTable]:
    total_lines = cache(partial(_total_lines, file, options, model))

    def find_totals(chunk: _Chunk, body: TableBody) -> NDArray[np.int64]:
        """Totals depend on the whole file, so the first row that may be one triggers an extra pass over it."""
        if not (total_lines.cache_info().currsize or body.is_suspect(body.cues())):
            return np.empty(0, np.int64)
        return np.flatnonzero(np.isin(chunk.in_file(body.lines), total_lines()))

    def read(chunk: _Chunk) -> LoadedTable:
        chunk_options = ChunkOptions(chunk.is_last, partial(find_totals, chunk))
        with counted_from(chunk.lines_before, after=chunk.head_lines):
            return read_with_cells(file, options, model, content=chunk.head + chunk.body, chunk=chunk_options)

    conventions: dict[tuple[str, str], str] = {}
    for chunk in _split(file):
        table = read(chunk)
        notes = [moved(note, chunk.lines_before, after=chunk.head_lines) for note in table.notes]
        notes = [note for note in notes if not note.key.startswith(_COUNTS_OF_A_CHUNK)]
        if not chunk.is_last and (second := [note for note in notes if note.key == "reading.doubt_second_table"]):
            raise InputError("distributed.rows_among_data", text=second[0].fields["text"])
        _check_conventions(table, conventions)
        if not (chunk.head.isascii() and chunk.body.isascii()):
            options = replace(options, encoding=table.reading.encoding)
        if chunk.lines_before:
            table = _without_first(table, read(chunk._replace(body=b"", is_last=False)).cells.height)
        yield replace(table, notes=notes)


def _split(file: str) -> Iterator[_Chunk]:
    path, lines_before = Path(file).expanduser(), 0
    with path.open("rb") as stream:
        start = b"".join(stream.readline() for _ in range(_HEAD_LINES)) + stream.read(_HEAD_BYTES)
        head, is_last = _to_end_of_row(stream, start), False
        while not is_last:
            # The last chunk takes a short remainder, which may hold no data row at all.
            is_last = path.stat().st_size - stream.tell() <= 2 * BYTES_A_PIECE
            body = stream.read() if is_last else _to_end_of_row(stream, stream.read(BYTES_A_PIECE))
            yield _Chunk(head, body, head.count(b"\n"), lines_before, is_last)
            lines_before += body.count(b"\n")


def _total_lines(file: str, options: ReadOptions, model: object) -> NDArray[np.int64]:
    """The lines of the file's totals. The numbers of all chunks are spooled to disk and then searched together."""
    expected, n_rows = expectation_of(model), 0

    def record(chunk: _Chunk, body: TableBody) -> NDArray[np.int64]:
        nonlocal n_rows
        rows = np.column_stack([chunk.in_file(body.lines), body.cues(), body.numbers()]).astype(np.float64)
        rows = rows[body.lines > chunk.head_lines] if chunk.lines_before else rows
        n_rows += len(rows)
        spool.write(rows.tobytes())
        return np.empty(0, np.int64)

    with tempfile.TemporaryFile() as spool:
        for chunk in _split(file):
            context = new_context(options, expected)
            with counted_from(chunk.lines_before, after=chunk.head_lines):
                grid = open_table(chunk.head + chunk.body, file, context)[0]
                assert isinstance(grid, CellGrid)
                find_layout(grid, context, ChunkOptions(chunk.is_last, partial(record, chunk)))
        spool.flush()
        rows = np.memmap(spool, np.float64, "r").reshape(n_rows, -1)
        return np.array(rows[totals_among(rows[:, 2:], rows[:, 1].astype(np.uint8)), 0], np.int64)


def _without_first(table: LoadedTable, n_rows: int) -> LoadedTable:
    n_data_rows = n_rows if table.places is None else int(np.searchsorted(table.places, n_rows))
    places = None if table.places is None else table.places[n_data_rows:] - n_rows
    is_bad_row = None if table.is_bad_row is None else table.is_bad_row.slice(n_rows)
    frame, cells = table.frame.slice(n_data_rows), table.cells.slice(n_rows)
    return replace(table, frame=frame, cells=cells, places=places, is_bad_row=is_bad_row)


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


def _check_conventions(chunk: LoadedTable, known: dict[tuple[str, str], str]) -> None:
    for column in chunk.reading.columns:
        for name in "decimal", "date_order", "unit":
            if (own := getattr(column, name)) and known.setdefault((column.name, name), own) != own:
                raise InputError(
                    "distributed.two_conventions", column=column.name, ways=[known[column.name, name], own]
                )
