"""A sparse matrix as an encoded table, for the models that can fit one without making it dense."""

import sys
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from haogua.errors import InputError

MAX_CELLS_FROM_SPARSE = 500_000_000


@dataclass(frozen=True)
class SparseMatrix:
    """Indexed as `ColumnarMatrix` is, which gives dense rows or a dense column."""

    csr: Any
    """A `csr_array` of finite float64, with sorted indices and no duplicates. It may share the user's memory."""

    def __len__(self) -> int:
        return int(self.csr.shape[0])

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), int(self.csr.shape[1])

    @property
    def size(self) -> int:
        return len(self) * self.shape[1]

    @cached_property
    def csc(self) -> Any:
        return self.csr.tocsc()

    def __getitem__(self, key: slice | tuple[slice, int]) -> NDArray[np.float64]:
        if not isinstance(key, tuple):
            return to_dense(self.csr[key])
        column, stored = np.zeros(len(self)), slice(*self.csc.indptr[key[1] : key[1] + 2])
        column[self.csc.indices[stored]] = self.csc.data[stored]
        return column[key[0]]


def is_sparse(X: Any) -> bool:
    """Whether it is a SciPy sparse matrix, without importing SciPy for a table that can't be."""
    return "scipy.sparse" in sys.modules and bool(sys.modules["scipy.sparse"].issparse(X))


def as_sparse(matrix: Any) -> SparseMatrix | None:
    """None for a matrix that must take the dense path, which fills in missing cells and reports bad ones."""
    from scipy.sparse import csr_array

    if matrix.ndim != 2 or matrix.dtype.kind not in "biuf":
        return None
    csr = csr_array(matrix, dtype=np.float64)
    if not csr.has_canonical_format:
        csr = csr.copy()
        csr.sum_duplicates()
    return SparseMatrix(csr) if np.isfinite(csr.data).all() else None


def to_dense(matrix: Any) -> NDArray[Any]:
    if matrix.shape[0] * matrix.shape[-1] > MAX_CELLS_FROM_SPARSE:
        raise InputError("table.sparse_too_large", shape=str(matrix.shape), limit=MAX_CELLS_FROM_SPARSE)
    return np.asarray(matrix.toarray())
