"""One interface to any input table: a data frame of any library, an array, a sparse matrix, or lists."""

import datetime as dt
import sys
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray

from haogua.errors import InputError, InputTypeError
from haogua.tables.arrow_types import standard_frame, with_local_times
from haogua.tables.cells import Cells, CodedCells, PlainCells, as_plain, cells_of, free_text_type
from haogua.tables.levels import level_text
from haogua.tables.sparse import SparseMatrix, as_sparse, is_sparse, to_dense

CellGetter: TypeAlias = Callable[[int], list[Any]]
"""The cells of the column at a position, as objects."""


@dataclass(frozen=True)
class Source:
    """A table whose columns are converted only when they are asked for. Without names, they are x0, x1, and so on."""

    names: list[str]
    named: bool
    n_rows: int
    column: Callable[[int], Any]
    matrix: NDArray[Any] | None = None
    """The table itself, if it is a plain float array."""
    numbered: bool = False
    """It is a pandas frame whose labels are 0, 1, 2 and so on."""
    listed: CellGetter | None = None
    """For a table of a few rows, a quicker way to its cells than `column`."""
    sparse: SparseMatrix | None = None
    """The table itself, if it is a sparse matrix that was asked to stay so."""

    def cells(self, position: int) -> Cells:
        return cells_of(self.column(position), self.names[position])


def source_of(X: Any, *, keep_sparse: bool = False) -> Source:
    if type(X) is np.ndarray and X.ndim == 2:
        return _from_matrix(X)
    if isinstance(X, pl.DataFrame):
        return Source(X.columns, True, X.height, X.to_series, listed=lambda at: X.to_series(at).to_list())
    if is_pandas(X, "DataFrame"):
        return _from_pandas(X)
    if type(X).__module__.startswith("dask."):
        raise InputError("distributed.would_collect")
    if is_sparse(X):
        if keep_sparse and (sparse := as_sparse(X)) is not None:
            return Source(_numbered(X.shape[1]), False, len(sparse), lambda at: sparse[:, at], sparse=sparse)
        return source_of(to_dense(X))
    if isinstance(X, Mapping):
        return _from_columns(X)
    if isinstance(X, list | tuple) and X and all(isinstance(row, Mapping) for row in X):
        return _from_columns({name: [row.get(name) for row in X] for name in {key: 0 for row in X for key in row}})
    if hasattr(X, "collect_schema") or hasattr(X, "columns"):
        import narwhals

        if type(X).__module__.startswith("pyarrow"):
            X = with_local_times(X)
        frame = narwhals.from_native(X)
        return source_of(frame.lazy().collect().to_polars())
    return _from_matrix(_as_matrix(X))


def as_column(values: Any) -> Any:
    """Convert a target or weights to a form that `cells_of` takes. The caller checks that an array is 1-D."""
    if isinstance(values, pl.Series) or is_pandas(values, "Series"):
        return values
    if isinstance(values, list | tuple | range):
        return np.array(values, object)
    if type(values).__module__.startswith("pyarrow") and not hasattr(values, "columns"):
        return pl.Series(values)
    return np.asarray(values)


def as_one_row(row: Any) -> Any:
    """Let a dict, a pandas Series or a flat list stand for a table of one row."""
    if is_pandas(row, "Series"):
        return row.to_frame().T
    if isinstance(row, Mapping):
        return [row]
    if is_sparse(row) and row.ndim == 1:
        return row.reshape(1, -1)
    is_flat = isinstance(row, list | tuple | np.ndarray) and np.array(row, object).ndim == 1
    return [list(row)] if is_flat and not any(isinstance(cell, Mapping) for cell in row) else row


def as_frame(X: Any) -> pl.DataFrame:
    """Any table as a polars frame, with null for every missing cell. A column of mixed types becomes text."""
    if isinstance(X, pl.DataFrame):
        return standard_frame(X).with_columns(pl.col(pl.Float32, pl.Float64).fill_nan(None))
    source = source_of(X)
    return pl.DataFrame([as_series(source.cells(position), name) for position, name in enumerate(source.names)])


def as_series(cells: Cells, name: str) -> pl.Series:
    if isinstance(cells, CodedCells) and not cells.declared:
        cells = as_plain(cells) or cells
    # Named last, because many methods take a name such as "^a.*$" for a pattern.
    return (_coded_series(cells) if isinstance(cells, CodedCells) else _plain_series(cells)).alias(name)


def _plain_series(cells: PlainCells) -> pl.Series:
    values = cells.values
    if values.dtype.kind in "mM" and np.datetime_data(values.dtype)[0] not in ("ms", "us", "ns"):
        is_date = values.dtype == np.dtype("M8[D]")
        values = values if is_date else values.astype(f"{values.dtype.kind}8[us]")
    series = pl.Series(values, nan_to_null=True)
    if cells.time_zone:
        series = series.dt.replace_time_zone("UTC").dt.convert_time_zone(cells.time_zone)
    return series if cells.missing is None else series.scatter(np.flatnonzero(cells.missing), None)


def _coded_series(cells: CodedCells) -> pl.Series:
    if cells.distinct and all(isinstance(value, dt.time) for value in cells.distinct):
        return pl.Series([*cells.distinct, None]).gather(cells.codes)
    texts = [level_text(value) for value in cells.distinct]
    dtype: pl.DataType = pl.Enum(list(dict.fromkeys(texts))) if cells.declared else pl.String()
    dtype = free_text_type() if cells.is_free_text else dtype
    return pl.Series([*texts, None], dtype=dtype).gather(cells.codes)


def is_pandas(value: object, *class_names: str) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and any(isinstance(value, getattr(pandas, name)) for name in class_names)


def _from_pandas(frame: Any) -> Source:
    labels, n_rows = frame.columns.tolist(), len(frame)
    numbered = all(type(label) in (int, float) and label == position for position, label in enumerate(labels))
    return Source(
        _numbered(len(labels)) if numbered else _distinct_names(labels),
        not numbered,
        n_rows,
        lambda position: frame.iloc[:, position],
        numbered=numbered,
        listed=lambda position: [frame.iat[row, position] for row in range(n_rows)],
    )


@lru_cache(maxsize=4)
def _numbered(count: int) -> list[str]:
    return [f"x{position}" for position in range(count)]


def _distinct_names(labels: Sequence[object]) -> list[str]:
    names = [str(label) for label in labels]
    if len(set(names)) < len(names):
        raise InputError("table.repeated_names", columns=[name for name, count in Counter(names).items() if count > 1])
    return names


def is_one_row(values: Collection[Any]) -> bool:
    """Whether a dict's values are single cells, and not columns."""
    return bool(values) and not any(hasattr(own, "__len__") and not isinstance(own, str | bytes) for own in values)


def _from_columns(columns: Mapping[Any, Any]) -> Source:
    if is_one_row(columns.values()):
        columns = {name: [cell] for name, cell in columns.items()}
    arrays = [as_column(values) for values in columns.values()]
    shapes = {array.shape for array in arrays}
    if len(shapes) > 1 or any(len(shape) != 1 for shape in shapes):
        raise InputError("table.ragged")
    names, n_rows = _distinct_names(list(columns)), len(arrays[0]) if arrays else 0
    return Source(names, True, n_rows, arrays.__getitem__, listed=lambda at: list(arrays[at]))


def _as_matrix(X: Any) -> NDArray[Any]:
    if isinstance(X, np.ma.MaskedArray):
        X = np.ma.filled(X.astype(np.float64 if X.dtype.kind in "biuf" else object), np.nan)
    if isinstance(X, list | tuple):
        # As objects, because NumPy would turn numbers into text as soon as one cell is text.
        matrix = np.array(X, object)
        if matrix.ndim == 1 and any(isinstance(row, list | tuple | np.ndarray) for row in X):
            raise InputError("table.ragged")
    else:
        matrix = np.asarray(X)
    if matrix.ndim == 0:
        raise InputTypeError("table.not_a_table", type=type(X).__name__)
    if matrix.ndim != 2:
        raise InputError("table.not_two_dimensional", shape=str(matrix.shape))
    return matrix


def _from_matrix(matrix: NDArray[Any]) -> Source:
    is_plain = matrix.dtype in (np.float32, np.float64)
    names = _numbered(matrix.shape[1])
    return Source(
        names,
        False,
        len(matrix),
        lambda position: matrix[:, position],
        matrix if is_plain else None,
        listed=lambda position: list(matrix[:, position]),
    )
