"""The linear, polynomial, RBF and sigmoid kernels, and kernel expansions over support vectors."""

import math
from typing import NamedTuple

import numpy as np

from haogua.algorithms.arrays import Floats
from haogua.algorithms.runtime.blas import one_blas_thread
from haogua.algorithms.runtime.elementary import exp
from haogua.algorithms.runtime.jit import kernel
from haogua.algorithms.runtime.threads import blocks, map_in_order, threads_for

LINEAR, POLYNOMIAL, RBF, SIGMOID, PRECOMPUTED, CALLABLE = range(6)
GIVEN = PRECOMPUTED, CALLABLE
"""The kernels whose values the user gives. A row to predict comes as its values against the support vectors."""

# A tile of kernel values stays in the cache from the product that makes it to the one that uses it.
_TILE = 256
# The RBF kernel is 0 long before this distance, whose square is still a float.
_MAX_DISTANCE = 1e100


class Kernel(NamedTuple):
    """A kernel: linear x·z, polynomial (γ x·z + offset)^degree, RBF exp(−γ |x − z|²), or tanh(γ x·z + offset)."""

    code: int
    gamma: float = 1.0
    degree: int = 1
    offset: float = 0.0


@one_blas_thread()
def kernel_sums(function: Kernel, vectors: Floats, coefficients: Floats, queries: Floats, n_threads: int) -> Floats:
    """Σ K(query, vector) · coefficient, of shape (queries, outputs). `coefficients` is (vectors, outputs).

    Where the queries are the vectors themselves, only half of the symmetric kernel matrix is computed.
    """
    if function.code == LINEAR or not len(vectors):
        return queries @ (vectors.T @ coefficients)
    # With a column or two added to each side, one matrix product gives what is inside the power or the exponential.
    centre, root = vectors.mean(axis=0), math.sqrt(2 * function.gamma)
    if function.code == RBF:
        moved = (vectors - centre) * root
        right = np.c_[moved, np.ones(len(moved)), -0.5 * (moved**2).sum(axis=1)]
    else:
        right = np.c_[vectors * function.gamma, np.full(len(vectors), function.offset)]
    sums = np.zeros((len(queries), coefficients.shape[1]))

    def add_up(block: slice) -> Floats:
        """Returns what the block's columns of a symmetric matrix add to the rows before it."""
        if function.code == RBF:
            own = np.clip((queries[block] - centre) * root, -_MAX_DISTANCE, _MAX_DISTANCE)
            left = np.c_[own, -0.5 * (own**2).sum(axis=1), np.ones(len(own))]
        else:
            left = np.c_[queries[block], np.ones(block.stop - block.start)]
        mirrored = np.empty((block.start if queries is vectors else 0, sums.shape[1]))
        parts = [*blocks(len(mirrored), _TILE), block] if queries is vectors else blocks(len(vectors), _TILE)
        for part in parts:
            tile = left @ right[part].T
            _finish(function, tile.reshape(-1))
            sums[block] += tile @ coefficients[part]
            if part.start < len(mirrored):
                mirrored[part] = tile.T @ coefficients[block]
        return mirrored

    # The blocks arrive in order, so the rows that one adds to are finished, and the sums have a fixed order.
    n_threads = threads_for(len(queries) * len(vectors), n_threads)
    for mirrored in map_in_order(add_up, blocks(len(queries), _TILE), n_threads):
        sums[: len(mirrored)] += mirrored
    return sums


@kernel
def _finish(function: Kernel, values: Floats) -> None:
    if function.code == RBF:
        for place in range(len(values)):
            values[place] = exp(min(max(values[place], -200.0), 0.0))
    elif function.code == SIGMOID:
        for place in range(len(values)):
            values[place] = math.tanh(values[place])
    else:
        for place in range(len(values)):
            values[place] = values[place] ** function.degree
