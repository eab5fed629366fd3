"""A matrix that is kept as the product of two sparse ones, because together they have far fewer cells."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from haogua.algorithms.arrays import Floats


class SparseProduct(NamedTuple):
    left: Any
    right: Any

    @staticmethod
    def of(matrix: Any) -> "SparseProduct":
        return SparseProduct(matrix, sparse.eye_array(matrix.shape[1], format="csr"))

    def beside(self, other: "SparseProduct") -> "SparseProduct":
        left, right = sparse.hstack([self.left, other.left], "csr"), sparse.block_diag([self.right, other.right], "csr")
        return SparseProduct(left, right)

    @property
    def shape(self) -> tuple[int, int]:
        return self.left.shape[0], self.right.shape[1]

    def times(self, columns: Floats) -> Floats:
        return np.asarray(self.left @ (self.right @ columns))

    def transposed_times(self, by_row: Floats) -> Floats:
        return np.asarray(self.right.T @ (self.left.T @ by_row))

    def squares(self, weights: Floats) -> Floats:
        """Roughly each column's weighted sum of squares: the cross terms within a row are left out."""
        return np.asarray(self.right.power(2).T @ (self.left.power(2).T @ weights))

    def means(self, weights: Floats) -> Floats:
        return self.transposed_times(weights / weights.sum())
