"""The leading singular vectors of a matrix that is dense, or sparse and centred implicitly."""

from collections.abc import Callable
from concurrent.futures import CancelledError
from dataclasses import dataclass
from functools import partial
from threading import Event
from typing import Any

import numpy as np
from scipy import linalg
from scipy.sparse.linalg import LinearOperator, eigsh

from haogua.algorithms.arrays import Floats, Integers, Rows
from haogua.algorithms.runtime.interruptible import interruptibly
from haogua.algorithms.runtime.jit import kernel, reduction, unsigned


@dataclass(frozen=True)
class Centred:
    """The sparse `matrix` less the outer product of `left` and `right`, which would be dense."""

    matrix: Any
    left: Floats
    right: Floats

    __array_ufunc__ = None  # so that an array on the left of `@` defers to `__rmatmul__`

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.left), len(self.right)

    @property
    def T(self) -> "Centred":
        return Centred(self.matrix.T, self.right, self.left)

    def __matmul__(self, columns: Floats) -> Floats:
        return np.asarray(self.matrix @ columns - np.outer(self.left, self.right @ columns))

    def __rmatmul__(self, rows: Floats) -> Floats:
        return (self.T @ rows.T).T

    def gram(self) -> Floats:
        """AᵀA, as a dense matrix."""
        cross = self.matrix.T @ self.left - (self.left @ self.left) / 2 * self.right
        gram: Floats = (self.matrix.T @ self.matrix).toarray()
        gram -= np.outer(cross, self.right)
        gram -= np.outer(self.right, cross)
        return gram

    def gram_product(self) -> Callable[[Floats], Floats]:
        """A function for AᵀA v, which reads the stored cells once rather than twice."""
        csr = self.matrix.tocsr()
        starts, columns = csr.indptr.astype(np.int64), csr.indices.astype(np.uint32)

        def product(vector: Floats) -> Floats:
            out, own = np.zeros(len(vector)), self.left * -(self.right @ vector)
            _gram_product(starts, columns, csr.data, np.array(vector), own, out)
            return np.asarray(out - (self.left @ own) * self.right)

        return product


def randomized_projection(matrix: Any, n_columns: int, n_iterations: int, seed: int) -> Floats:
    """A short matrix with nearly the same leading right singular vectors (randomized SVD; Halko et al., 2011)."""
    sketch = matrix @ np.random.default_rng(seed).standard_normal((matrix.shape[1], n_columns))
    for _ in range(n_iterations):
        sketch = matrix @ np.linalg.qr(matrix.T @ np.linalg.qr(sketch).Q).Q
    reduced: Floats = np.linalg.qr(sketch).Q.T @ matrix
    return reduced


def lanczos_projection(matrix: Any, count: int, tolerance: float, sum_of_squares: float) -> Floats:
    """The same, but exact: from the eigenvectors of AᵀA or AAᵀ, whichever is smaller, by ARPACK's Lanczos method."""
    is_tall = matrix.shape[0] >= matrix.shape[1]
    tall, size = matrix if is_tall else matrix.T, min(matrix.shape)
    if size <= max(4 * count, 200):
        gram = tall.gram() if isinstance(tall, Centred) else tall.T @ tall
        vectors = linalg.eigh(gram, driver="evd")[1][:, -count:]
    else:
        product = tall.gram_product() if isinstance(tall, Centred) else lambda vector: tall.T @ (tall @ vector)
        # ARPACK's test of convergence turns absolute for tiny eigenvalues, so they are brought to a sum of 1.
        vectors = interruptibly(
            partial(_eigenvectors, lambda own: product(own) / sum_of_squares, size, count, tolerance)
        )
    basis = linalg.qr(matrix @ vectors, mode="economic")[0] if is_tall else vectors
    return np.asarray((matrix.T @ basis).T)


def _eigenvectors(
    product: Callable[[Floats], Floats], size: int, count: int, tolerance: float, abandoned: Event
) -> Floats:
    def step(vector: Floats) -> Floats:
        if abandoned.is_set():
            raise CancelledError
        return product(vector)

    start, gram = np.random.default_rng(0).uniform(-1, 1, size), LinearOperator((size, size), step, dtype=np.float64)
    return np.asarray(eigsh(gram, count, which="LA", v0=start, tol=max(min(tolerance, 1.0) ** 2, 1e-14))[1])


@kernel
def _gram_product(starts: Integers, columns: Rows, cells: Floats, vector: Floats, own: Floats, out: Floats) -> None:
    """Add M v to `own`, and Mᵀ times the result to `out`."""
    for row in range(len(own)):
        start, stop = unsigned(starts[row]), unsigned(starts[row + 1])
        own[row] = total = own[row] + _dot(columns[start:stop], cells[start:stop], vector)
        for cell in range(start, stop):
            out[columns[cell]] += total * cells[cell]


@reduction
def _dot(columns: Rows, cells: Floats, vector: Floats) -> float:
    total = 0.0
    for cell in range(len(cells)):
        total += cells[cell] * vector[columns[cell]]
    return total
