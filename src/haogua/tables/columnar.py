"""A matrix view of a frame's columns, which can be read block by block without copying the whole table."""

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray

from haogua.tables.sparse import SparseMatrix, to_dense

StoredColumn: TypeAlias = NDArray[Any] | pl.Series
"""Floats, or integers that a float64 holds exactly. A Series is one that NumPy can't see without copying it."""


@dataclass(frozen=True)
class ColumnarMatrix:
    """Separate columns, indexed like a 2-D array, but only by a range of rows, `[a:b]`, or one column, `[:, j]`."""

    columns: list[StoredColumn]
    n_rows: int
    dtype: type[np.floating[Any]]

    def __len__(self) -> int:
        return self.n_rows

    @property
    def shape(self) -> tuple[int, int]:
        return self.n_rows, len(self.columns)

    @property
    def size(self) -> int:
        return self.n_rows * len(self.columns)

    def __getitem__(self, key: slice | tuple[slice, int]) -> NDArray[np.floating[Any]]:
        if isinstance(key, tuple):
            numbers = _rows_of(self.columns[key[1]], key[0])
            return numbers if numbers.dtype in (np.float32, np.float64) else numbers.astype(self.dtype)
        block = np.empty((len(range(self.n_rows)[key]), len(self.columns)), self.dtype, order="F")
        for own, column in zip(block.T, self.columns, strict=True):
            own[:] = _rows_of(column, key)
        return block


LazyValues: TypeAlias = NDArray[np.floating[Any]] | ColumnarMatrix | SparseMatrix


def rows_at(table: LazyValues, rows: NDArray[np.int64]) -> NDArray[np.floating[Any]]:
    """Copy only the given rows into an array."""
    if isinstance(table, np.ndarray):
        return table[rows]
    if isinstance(table, SparseMatrix):
        return to_dense(table.csr[rows])
    block, places = np.empty((len(rows), len(table.columns)), table.dtype, order="F"), pl.Series(rows)
    for own, column in zip(block.T, table.columns, strict=True):
        own[:] = column[rows] if isinstance(column, np.ndarray) else column.gather(places).to_numpy()
    return block


def _rows_of(column: StoredColumn, rows: slice) -> NDArray[Any]:
    if isinstance(column, np.ndarray):
        return column[rows]
    start, stop, _ = rows.indices(len(column))
    return column.slice(start, stop - start).to_numpy()
