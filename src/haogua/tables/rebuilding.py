"""Building an output table in the input's own library: pandas keeps its index, and an array stays an array."""

import sys
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from haogua.tables.cells import Cells, CodedCells, PlainCells, as_plain, cells_of
from haogua.tables.frames import as_series


def table_like(X: Any, columns: Mapping[str, Any], *, same_rows: bool = True) -> Any:
    """A table of the same library as `X`. Each column is `Cells`, or one of `source_of(X)`, which is kept as it is.

    Cells named like a column of `X` take its type where they can. Dicts give a polars frame, and lists an array.
    """
    pandas = sys.modules.get("pandas")
    if pandas and isinstance(X, pandas.DataFrame):
        return _pandas_frame(X, columns, same_rows)
    is_foreign = not isinstance(X, pl.DataFrame) and (hasattr(X, "collect_schema") or hasattr(X, "columns"))
    has_rows_of_dicts = isinstance(X, list | tuple) and bool(X) and isinstance(X[0], Mapping)
    if not (is_foreign or has_rows_of_dicts or isinstance(X, pl.DataFrame | Mapping)):
        return _array([_as_cells(column, name) for name, column in columns.items()])
    types = X.schema if isinstance(X, pl.DataFrame) else {}
    frame = pl.DataFrame([_polars_column(column, name, types.get(name)) for name, column in columns.items()])
    kept = [name for name, column in columns.items() if not isinstance(column, PlainCells | CodedCells)]
    return _foreign_frame(X, frame, kept) if is_foreign else frame


def rows_of(table: Any, rows: NDArray[np.intp]) -> Any:
    """Select rows of a table that `table_like` returned."""
    if isinstance(table, np.ndarray | pl.DataFrame | pl.LazyFrame):
        return table.lazy().collect()[rows].lazy() if isinstance(table, pl.LazyFrame) else table[rows]
    return table.take(rows)


def free_names(wanted: Iterable[str], taken: Iterable[str]) -> list[str]:
    """Names for added columns. One that is in use gets a number."""
    used, names = set(taken), []
    for stem in wanted:
        name, number = stem, 1
        while name in used:
            number += 1
            name = f"{stem}_{number}"
        used.add(name)
        names.append(name)
    return names


def _as_cells(column: Any, name: str) -> Cells:
    cells = column if isinstance(column, PlainCells | CodedCells) else cells_of(column, name)
    return (None if cells.declared else as_plain(cells)) or cells if isinstance(cells, CodedCells) else cells


def _objects(cells: Cells) -> NDArray[np.object_]:
    if isinstance(cells, CodedCells):
        return np.array([*cells.distinct, None], np.object_).take(cells.codes)
    is_fine = cells.values.dtype.kind in "mM" and np.datetime_data(cells.values.dtype)[0] == "ns"
    values = (cells.values.astype(f"{cells.values.dtype.kind}8[us]") if is_fine else cells.values).astype(object)
    return values if cells.missing is None else np.where(cells.missing, np.array(None), values)


def _array(columns: list[Cells]) -> NDArray[Any]:
    numbers = [
        np.where(cells.missing, np.nan, cells.values) if np.any(cells.missing) else cells.values  # type: ignore[arg-type]
        for cells in columns
        if isinstance(cells, PlainCells) and cells.values.dtype.kind in "biuf"
    ]
    return np.array(numbers if len(numbers) == len(columns) else [_objects(cells) for cells in columns]).T


def _polars_column(column: Any, name: str, dtype: pl.DataType | None) -> pl.Series:
    if isinstance(column, pl.Series):
        return column.alias(name)
    series = as_series(_as_cells(column, name), name)
    return series.cast(dtype) if isinstance(dtype, pl.Categorical) and series.dtype == pl.String else series


def _foreign_frame(X: Any, frame: pl.DataFrame, kept: list[str]) -> Any:
    import narwhals

    if isinstance(X, pl.LazyFrame):
        return frame.lazy()
    own = narwhals.from_native(X).lazy().collect()
    new = narwhals.from_arrow(frame, backend=own.implementation)
    return new.with_columns(*(own.get_column(name) for name in kept if name in own.columns)).to_native()


def _pandas_frame(X: Any, columns: Mapping[str, Any], same_rows: bool) -> Any:
    pandas = sys.modules["pandas"]
    labels = {str(label): label for label in X.columns}
    types = dict(zip(labels, X.dtypes, strict=True))
    series = [
        _pandas_column(_as_cells(column, name), types.get(name))
        if isinstance(column, PlainCells | CodedCells)
        else column
        for name, column in columns.items()
    ]
    frame = pandas.DataFrame({position: each.reset_index(drop=True) for position, each in enumerate(series)})
    if same_rows:
        frame.index = X.index
    if labels.keys() & columns.keys() or not X.columns.equals(pandas.RangeIndex(X.shape[1])):
        frame.columns = pandas.Index([labels.get(name, name) for name in columns], name=X.columns.name)
    else:
        frame.columns = pandas.RangeIndex(len(series))
    return frame


def _pandas_column(cells: Cells, dtype: Any) -> Any:
    pandas = sys.modules["pandas"]
    if isinstance(cells, CodedCells) and cells.declared:
        # Bins, which replace a number column, have an order.
        ordered = getattr(dtype, "ordered", dtype is not None and dtype.kind in "iuf")
        return pandas.Series(pandas.Categorical.from_codes(cells.codes, cells.distinct, ordered))
    series = pandas.Series(_objects(cells) if isinstance(cells, CodedCells) else cells.values)
    if isinstance(cells, PlainCells) and cells.time_zone:
        series = series.dt.tz_localize("UTC").dt.tz_convert(cells.time_zone)
    elif isinstance(dtype, pandas.DatetimeTZDtype) and series.dtype.kind == "M":  # a zone that has no name
        series = series.dt.tz_localize(dtype.tz, ambiguous="NaT", nonexistent="shift_forward")
    is_extension = dtype is not None and not isinstance(dtype, np.dtype | pandas.CategoricalDtype)
    if is_extension and dtype.kind == series.dtype.kind:
        series = series.astype(dtype)
    return series.mask(cells.missing) if isinstance(cells, PlainCells) and cells.missing is not None else series
