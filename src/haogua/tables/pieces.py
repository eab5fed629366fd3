"""Expanding a folder or a glob pattern to files, and reading those files in chunks."""

import glob
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from haogua.errors import InputError
from haogua.tables.arrow_types import parquet_rows, parquet_shape
from haogua.tables.places import counted_from
from haogua.tables.reading.expectation import Expectation, expectation_of
from haogua.tables.reading.formats.parquet import SAVED_INDEX
from haogua.tables.reading.limits import check_column_count
from haogua.tables.reading.read import LoadedTable, read_frame, read_with_cells
from haogua.tables.reading.record import ReadOptions
from haogua.tables.text_pieces import first_bytes, is_long_text, text_pieces

CELLS_A_PIECE = 4_000_000


class ParquetChunk(NamedTuple):
    """Some rows of a Parquet file. The path is absolute, since a worker has a current folder of its own."""

    path: str
    start: int
    n_rows: int


class Readable(NamedTuple):
    """A chunk that is read on demand, here or on a worker, and the number of its first row in its file."""

    read: Callable[[], LoadedTable]
    first_row: int


def is_many(table: str) -> bool:
    """Whether the name is a folder or a pattern. A file that has that very name comes first."""
    path = Path(table).expanduser()
    with suppress(OSError, ValueError):  # which are the reader's to report
        return table != "-" and (path.is_dir() or (not path.exists() and bool(re.search(r"[*?[]", table))))
    return False


def files_of(table: str) -> list[str]:
    """The files of a pattern or the Parquet files of a folder, with part 2 before part 10; or else the name itself."""
    if not is_many(table):
        return [table]
    path = Path(table).expanduser()
    pattern = str(Path(glob.escape(str(path)), "*.parquet") if path.is_dir() else path)
    files = [name for name in glob.glob(pattern, recursive=True) if Path(name).is_file()]  # noqa: PTH207
    if not files:
        raise InputError("distributed.no_files", pattern=table)
    return sorted(files, key=lambda name: re.sub(r"[0-9]+", lambda number: number[0].zfill(20), name))


def is_parquet(file: str) -> bool:
    start = first_bytes(file, 5)
    return start == b"PAR1\x15" or (start.startswith(b"PAR1") and file.endswith(".parquet"))


def parquet_pieces(files: Sequence[str]) -> list[ParquetChunk]:
    """Divide Parquet files into chunks, reading only their footers."""
    chunks, first_names = [], None
    for file in files:
        if not is_parquet(file):
            raise InputError("distributed.not_parquet", path=file)
        path = str(Path(file).expanduser().absolute())
        stored, height = parquet_shape(path)
        names = {name for name in stored if not name.startswith(SAVED_INDEX)}
        check_column_count(len(names))
        first_names = first_names or names
        if odd := names ^ first_names:
            raise InputError("distributed.other_file_columns", path=file, columns=sorted(odd))
        size = max(1, CELLS_A_PIECE // max(1, len(names)))
        chunks += [ParquetChunk(path, start, min(size, height - start)) for start in range(0, height, size)]
    return chunks


def read_piece(options: ReadOptions, expected: Expectation, chunk: ParquetChunk) -> LoadedTable:
    cells = parquet_rows(chunk.path, chunk.start, chunk.n_rows)
    with counted_from(chunk.start):
        return read_frame(cells, options, expected)


def pieces_like(table: str, options: ReadOptions, model: object) -> Iterator[Readable]:
    """The chunks of a table, each read as the model's training table was. A small file is one chunk."""
    for file in files_of(table):
        if is_parquet(file) and (len(chunks := parquet_pieces([file])) > 1 or file != table):
            yield from (Readable(partial(read_piece, options, expectation_of(model), own), own.start) for own in chunks)
            continue
        first_row = 0
        for own in text_pieces(file, options, model) if is_long_text(file) else [read_with_cells(file, options, model)]:
            yield Readable(partial(_itself, own), first_row)
            first_row += own.frame.height


def _itself(table: LoadedTable) -> LoadedTable:
    return table
