"""Writing a table so that a spreadsheet shows it as it is, and `read_table` reads it back.

It comes back equal, except that a workbook keeps 16 digits of a number.
"""

import io
import json
import math
import os
import re
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import BinaryIO, NamedTuple

import polars as pl

from haogua.errors import InputError
from haogua.files import written_whole
from haogua.tables.reading.formats.csv_injection import escape_formulas
from haogua.tables.workbook_writing import EXCEL_ROWS, OnRows, write_workbook

_SEPARATORS = {".csv": ",", ".tsv": "\t"}
_SUFFIXES = [*_SEPARATORS, ".xlsx", ".parquet"]

_BYTE_ORDER_MARK = b"\xef\xbb\xbf"  # without it, Excel takes UTF-8 for the local code page
_MAX_BYTES_HELD = 64 * 2**20


class Output(NamedTuple):
    """A chunk of a table to write. A column whose type differs among the chunks is taken from `as_read`."""

    typed: pl.DataFrame
    as_read: pl.DataFrame


def check_writable_format(path: str | os.PathLike[str]) -> None:
    """Refuse a name whose format can't be written, before any work is spent on its contents."""
    if _suffix(path) not in _SUFFIXES:
        raise InputError("writing.unknown_format", path=os.fspath(path), suffixes=_SUFFIXES)


def keeps_types(path: str | os.PathLike[str] | None) -> bool:
    """Whether the format tells numbers from text. None stands for standard output."""
    return path is not None and _suffix(path) not in _SEPARATORS


def write_table(frame: pl.DataFrame, path: str | os.PathLike[str], on_rows: OnRows = lambda done, total: None) -> None:
    """Write CSV, TSV, xlsx or Parquet, as the name's suffix says. Only xlsx is slow enough to call `on_rows`."""
    check_writable_format(path)
    suffix = _suffix(path)
    with written_whole(path) as stream, _unwrapping_os_errors():
        if suffix == ".parquet":
            frame.write_parquet(stream)
        elif suffix == ".xlsx":
            _write_workbook(frame, stream, on_rows)
        else:
            stream.write(_BYTE_ORDER_MARK)
            stream.write(csv_bytes(frame, _SEPARATORS[suffix]))


def write_pieces(
    chunks: Iterator[Output], path: str | os.PathLike[str], on_rows: OnRows = lambda done, total: None
) -> int:
    """Write one table, holding only a chunk or two in memory, and return its number of rows."""
    first = list(islice(chunks, 2))
    if len(first) == 1:
        write_table(first[0].typed, path, on_rows)
        return first[0].typed.height
    suffix, n_rows = _suffix(path), 0
    with written_whole(path) as stream, _unwrapping_os_errors():
        if suffix in _SEPARATORS:
            stream.write(_BYTE_ORDER_MARK)
            for chunk in chain(first, chunks):
                stream.write(csv_bytes(chunk.typed, _SEPARATORS[suffix], header=not n_rows))
                n_rows += chunk.typed.height
            return n_rows
        with _folder_beside(stream) as folder:
            table, n_rows = _spooled(chain(first, chunks), folder, EXCEL_ROWS if suffix == ".xlsx" else math.inf)
            if suffix == ".xlsx":
                _write_workbook(table.collect(), stream, on_rows)
            else:
                table.sink_parquet(stream)
    return n_rows


def finished_csv(chunks: Iterable[Output]) -> Iterator[bytes]:
    """The CSV bytes of each chunk. All are spooled first, so that a failure leaves no partial table in a pipe."""
    spool = tempfile.SpooledTemporaryFile(_MAX_BYTES_HELD)  # noqa: SIM115  it has no name, and goes with its last use
    sizes = [spool.write(csv_bytes(chunk.typed, header=not number)) for number, chunk in enumerate(chunks)]
    spool.seek(0)

    def contents() -> Iterator[bytes]:
        with spool:
            yield from map(spool.read, sizes)

    return contents()


@contextmanager
def _folder_beside(stream: BinaryIO) -> Iterator[Path]:
    """A scratch folder beside the result, since the usual place for temporary files may be in memory."""
    temporary = Path(stream.name)
    with tempfile.TemporaryDirectory(temporary.suffix, temporary.stem, dir=temporary.parent) as folder:
        yield Path(folder)


@contextmanager
def _unwrapping_os_errors() -> Iterator[None]:
    """Re-raise as OSError the ComputeError that polars gives for a full disk under a Parquet file."""
    try:
        yield
    except pl.exceptions.ComputeError as error:
        if os_error := re.search(r"([^:]+) \(os error (\d+)\)", str(error)):
            raise OSError(int(os_error[2]), os_error[1].strip()) from error
        raise


def _spooled(chunks: Iterable[Output], folder: Path, max_rows: float) -> tuple[pl.LazyFrame, int]:
    """Spool the chunks to disk as one lazy table, whose types are decided once all have been seen."""
    paths, n_rows, types = list[Path](), 0, dict[str, set[pl.DataType]]()
    for chunk in chunks:
        if (n_rows := n_rows + chunk.typed.height) > max_rows:
            raise InputError("distributed.too_long_for_excel", limit=max_rows)
        columns = {}
        for place, (typed, as_read) in enumerate(zip(*chunk, strict=True)):
            types.setdefault(typed.name, set()).update([typed.dtype] if typed.count() else [])
            columns[f"typed {place}"] = typed
            columns[f"as_read {place}"] = typed.clear(len(typed)) if typed.dtype == as_read.dtype else as_read
        paths.append(folder / f"{len(paths)}.parquet")
        pl.DataFrame(columns).write_parquet(paths[-1], compression="lz4")

    def final_column(place: int, name: str) -> pl.Expr:
        typed, found = pl.col(f"typed {place}"), types[name]
        if len(found) <= 1:
            return typed.cast(next(iter(found), pl.String))
        if all(kind.is_numeric() for kind in found):
            return typed.cast(pl.Int64 if all(kind.is_integer() for kind in found) else pl.Float64)
        return pl.coalesce(pl.col(f"as_read {place}").cast(pl.String), typed.cast(pl.String))

    columns_of_all = [final_column(place, name).alias(name) for place, name in enumerate(types)]
    return pl.concat([pl.scan_parquet(own, glob=False).select(columns_of_all) for own in paths]), n_rows


def _suffix(path: str | os.PathLike[str]) -> str:
    return Path(path).suffix.lower()


def csv_bytes(frame: pl.DataFrame, separator: str = ",", *, header: bool = True) -> bytes:
    """CSV in UTF-8 with no byte-order mark."""
    names = escape_formulas(pl.Series(frame.columns, dtype=pl.String))
    columns = [escape_formulas(column) if column.dtype == pl.String else column for column in map(_flattened, frame)]
    buffer = io.BytesIO()
    pl.DataFrame(dict(zip(names, columns, strict=True))).write_csv(
        buffer,
        include_header=header,
        separator=separator,
        datetime_format="%Y-%m-%d %H:%M:%S%.f",  # Excel takes the form with a T for text
        time_format="%H:%M:%S%.f",
        # A row with one missing cell would be a blank line, which readers skip.
        null_value='""' if frame.width == 1 else "",
    )
    return buffer.getvalue()


def _flattened(column: pl.Series) -> pl.Series:
    """Turn what a cell of a spreadsheet can't hold into text. The name goes, since polars reads some as patterns."""
    cells = column.alias("cells")
    if cells.dtype.is_nested() or cells.dtype == pl.Object:
        spelled = (
            None if cell is None else json.dumps(cell, ensure_ascii=False, default=str) for cell in cells.to_list()
        )
        return pl.Series(cells.name, spelled, pl.String)
    if cells.dtype.base_type() in (pl.Categorical, pl.Enum):
        return cells.cast(pl.String)
    if cells.dtype == pl.Binary:
        return cells.bin.encode("hex")
    if cells.dtype == pl.Duration:
        return cells.dt.to_string("iso")
    if isinstance(cells.dtype, pl.Datetime):
        return cells.dt.to_string("%Y-%m-%d %H:%M:%S%.f%:z") if cells.dtype.time_zone else cells
    return cells.fill_nan(None) if cells.dtype.is_float() else cells


def _write_workbook(frame: pl.DataFrame, stream: BinaryIO, on_rows: OnRows) -> None:
    with _folder_beside(stream) as folder:
        columns = [column.alias("cells") if column.dtype == pl.Duration else _flattened(column) for column in frame]
        write_workbook(frame.columns, columns, stream, folder, on_rows)
