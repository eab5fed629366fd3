"""The linear, polynomial, RBF and sigmoid kernels, and kernel expansions over support vectors."""

import math
from typing import NamedTuple

import numpy as np

from haogua.algorithms.arrays import Floats
from haogua.algorithms.runtime.blas import one_blas_thread
from haogua.algorithms.runtime.elementary import exp
from haogua.algorithms.runtime.jit import kernel
from haogua.algorithms.runtime.threads import blocks, run_all, threads_for

LINEAR, POLYNOMIAL, RBF, SIGMOID, PRECOMPUTED, CALLABLE = range(6)
GIVEN = PRECOMPUTED, CALLABLE
"""The kernels whose values the user gives. A row to predict comes as its values against the support vectors."""

# A tile of kernel values stays in the cache from the product that makes it to the one that uses it.
_QUERIES_PER_TILE, _VECTORS_PER_TILE = 128, 256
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
    """Σ K(query, vector) · coefficient, of shape (queries, outputs). `coefficients` is (vectors, outputs)."""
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

    def add_up(block: slice) -> None:
        if function.code == RBF:
            own = np.clip((queries[block] - centre) * root, -_MAX_DISTANCE, _MAX_DISTANCE)
            left = np.c_[own, -0.5 * (own**2).sum(axis=1), np.ones(len(own))]
        else:
            left = np.c_[queries[block], np.ones(block.stop - block.start)]
        for part in blocks(len(vectors), _VECTORS_PER_TILE):
            tile = left @ right[part].T
            _finish(function, tile.reshape(-1))
            sums[block] += tile @ coefficients[part]

    run_all(add_up, blocks(len(queries), _QUERIES_PER_TILE), threads_for(len(queries) * len(vectors), n_threads))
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
