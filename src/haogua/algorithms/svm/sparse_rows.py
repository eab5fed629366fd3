"""A CSR matrix as plain arrays, which a model file can hold."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from haogua.algorithms.arrays import Floats, Integers, require, require_finite


@dataclass(frozen=True)
class SparseRows:
    cells: Floats
    columns: Integers
    starts: Integers
    n_columns: int

    @classmethod
    def of(cls, csr: Any) -> "SparseRows":
        return cls(csr.data, csr.indices.astype(np.int64), csr.indptr.astype(np.int64), int(csr.shape[1]))

    def to_csr(self) -> Any:
        from scipy.sparse import csr_array

        return csr_array((self.cells, self.columns, self.starts), (len(self.starts) - 1, self.n_columns))

    def check(self, n_rows: int, n_columns: int) -> None:
        require(self.starts.shape == (n_rows + 1,) and self.n_columns == n_columns, "shape of the sparse rows")
        require(self.starts[0] == 0 and (self.starts[1:] >= self.starts[:-1]).all(), "starts of the sparse rows")
        require_finite(self.cells, (int(self.starts[-1]),), "cells of the sparse rows")
        require(self.columns.shape == self.cells.shape, "columns of the sparse rows")
        require((self.columns >= 0) & (self.columns < n_columns), "columns of the sparse rows")
