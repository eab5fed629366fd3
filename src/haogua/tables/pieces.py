"""Tables that are too large to read at once: which files a name stands for, and those files in pieces."""

import glob
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

import polars as pl

from haogua.errors import InputError
from haogua.tables.extensions import parquet_rows, parquet_shape
from haogua.tables.places import counted_from
from haogua.tables.reading.expectation import Expectation, expectation_of
from haogua.tables.reading.limits import check_column_count
from haogua.tables.reading.notes import Notes
from haogua.tables.reading.parquet import SAVED_INDEX
from haogua.tables.reading.read import LoadedTable, read_with_cells, typed_table
from haogua.tables.reading.record import Reading, ReadOptions
from haogua.tables.text_pieces import first_bytes, is_long_text, text_pieces

CELLS_A_PIECE = 4_000_000


class Piece(NamedTuple):
    """Some rows of a Parquet file. The path is absolute, since a worker has a current folder of its own."""

    path: str
    start: int
    n_rows: int


class Readable(NamedTuple):
    """A piece that can be read here or on a worker, and its place in its file."""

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
    return first_bytes(file, 5).startswith(b"PAR1\x15") or (
        first_bytes(file, 4) == b"PAR1" and file.endswith(".parquet")
    )


def parquet_pieces(files: Sequence[str]) -> list[Piece]:
    """Only the footers are read."""
    pieces, first_names = [], None
    for file in files:
        if not is_parquet(file):
            raise InputError("distributed.not_parquet", path=file)
        path = str(Path(file).expanduser().absolute())
        with _reading(path):
            stored, height = parquet_shape(path)
        names = {name for name in stored if not name.startswith(SAVED_INDEX)}
        check_column_count(len(names))
        first_names = first_names or names
        if odd := names ^ first_names:
            raise InputError("distributed.other_file_columns", path=file, columns=sorted(odd))
        size = max(1, CELLS_A_PIECE // max(1, len(names)))
        pieces += [Piece(path, start, min(size, height - start)) for start in range(0, height, size)]
    return pieces


def read_piece(options: ReadOptions, expected: Expectation, piece: Piece) -> LoadedTable:
    with _reading(piece.path):
        cells = parquet_rows(piece.path, piece.start, piece.n_rows)
    with counted_from(piece.start):
        return typed_table(cells, Reading("parquet", ()), options, expected, Notes(options.unused))


def pieces_like(table: str, options: ReadOptions, model: object) -> Iterator[Readable]:
    """Each piece of a model's input in turn. A small file is one piece."""
    for file in files_of(table):
        if is_parquet(file) and (len(pieces := parquet_pieces([file])) > 1 or file != table):
            yield from (Readable(partial(read_piece, options, expectation_of(model), own), own.start) for own in pieces)
            continue
        first_row = 0
        for own in text_pieces(file, options, model) if is_long_text(file) else [read_with_cells(file, options, model)]:
            yield Readable(partial(_itself, own), first_row)
            first_row += own.frame.height


def _itself(table: LoadedTable) -> LoadedTable:
    return table


@contextmanager
def _reading(path: str) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError as error:
        raise InputError("distributed.not_on_worker", path=path) from error
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise InputError("reading.damaged", reason=f"{path}: {error}".partition("\n")[0]) from error
