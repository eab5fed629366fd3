"""A long text file in pieces that are read as the whole would be, or else refused.

Each piece goes to the ordinary reader behind the file's first lines, which settle the header and the separator, and
whose rows are then taken off again.
"""

import codecs
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

from haogua.errors import InputError
from haogua.phrases import Phrase
from haogua.tables.places import counted_from, moved
from haogua.tables.reading.read import LoadedTable, read_with_cells
from haogua.tables.reading.record import ReadOptions
from haogua.tables.reading.source import file_format

MOST_BYTES_READ_WHOLE = 256 * 2**20
BYTES_A_PIECE = 16 * 2**20

# More than the reader looks at to find the header and the separator.
_HEAD_LINES, _HEAD_BYTES = 200, 32_000
_ONLY_AT_THE_END = ("reading.notes_below", "reading.doubt_totals")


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
    with Path(file).expanduser().open("rb") as stream:
        head = _to_end_of_row(
            stream, b"".join(stream.readline() for _ in range(_HEAD_LINES)) + stream.read(_HEAD_BYTES)
        )
        head_lines, alone = head.count(b"\n"), read_with_cells(file, options, model, content=head)
        if not stream.peek(1):
            yield alone
            return
        _refuse_asides(alone.notes)
        conventions: dict[tuple[str, str], str] = {}
        lines_before, size = 0, Path(file).expanduser().stat().st_size
        # The last piece takes a short remainder, which may hold no case at all.
        while body := _to_end_of_row(
            stream, stream.read(BYTES_A_PIECE if size - stream.tell() > 2 * BYTES_A_PIECE else -1)
        ):
            with counted_from(lines_before, after=head_lines):
                piece = read_with_cells(file, options, model, content=head + body)
            notes = [moved(note, lines_before, after=head_lines) for note in piece.notes]
            if stream.peek(1):
                _refuse_asides(notes)
            elif _may_end_in_sums(piece):
                raise InputError("distributed.may_end_in_sums")
            _check_conventions(piece, conventions)
            if not (head + body).isascii():
                options = replace(options, encoding=piece.reading.encoding)
            yield replace(_after(piece, alone) if lines_before else piece, notes=notes)
            lines_before += body.count(b"\n")


def _after(piece: LoadedTable, head: LoadedTable) -> LoadedTable:
    cases, rows = head.frame.height, head.cells.height
    places = None if piece.places is None else piece.places[cases:] - rows
    return replace(piece, frame=piece.frame.slice(cases), cells=piece.cells.slice(rows), places=places)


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


def _refuse_asides(notes: list[Phrase]) -> None:
    """The reader finds these by the end of the table, which a piece's end is not."""
    if asides := [note for note in notes if note.key in _ONLY_AT_THE_END]:
        raise InputError("distributed.rows_among_data", lines=asides[0].fields["lines"])


def _may_end_in_sums(piece: LoadedTable) -> bool:
    """Whole, the reader would leave out a last row that alone has no first cell, if it adds up the others."""
    firsts = piece.frame.to_series()
    has_words = any(isinstance(cell, str) for cell in piece.frame.row(-1))
    return firsts.null_count() == 1 and firsts[-1] is None and not has_words


def _check_conventions(piece: LoadedTable, known: dict[tuple[str, str], str]) -> None:
    for column in piece.reading.columns:
        for name in "decimal", "date_order", "unit":
            if (own := getattr(column, name)) and known.setdefault((column.name, name), own) != own:
                raise InputError(
                    "distributed.two_conventions", column=column.name, ways=[known[column.name, name], own]
                )
