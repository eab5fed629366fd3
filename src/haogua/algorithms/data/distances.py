"""Squared Euclidean distances, from differences: unlike x² − 2xy + y², these stay accurate far from the origin."""

import numpy as np

from haogua.algorithms.arrays import Floats, Matrix
from haogua.algorithms.runtime.jit import kernel, reduction
from haogua.algorithms.runtime.threads import blocks, run_all, threads_for

_STEPS_PER_TASK = 4_000_000


def as_kernel_array(points: Matrix) -> Floats:
    """Convert to the one dtype and layout that the kernels take, since Numba would compile again for each other."""
    return np.require(points, np.float64, ["C", "ALIGNED", "WRITEABLE", "ENSUREARRAY"])


def squared_distances(these: Floats, those: Floats, n_threads: int = 1) -> Floats:
    """The pairwise squared distances, of shape (len(these), len(those))."""
    these, those = as_kernel_array(these), as_kernel_array(those)
    squares = np.empty((len(these), len(those)))
    tasks = blocks(len(these), 1 + _STEPS_PER_TASK // (1 + those.size))
    n_threads = threads_for(len(these) * those.size / 4, n_threads)
    run_all(lambda rows: _fill(these[rows], those, squares[rows]), tasks, n_threads)
    return squares


@kernel
def _fill(these: Floats, those: Floats, squares: Floats) -> None:
    for this in range(len(these)):
        for that in range(len(those)):
            squares[this, that] = squared_distance(these[this], those[that])


@reduction
def squared_distance(a: Floats, b: Floats) -> float:
    total = 0.0
    for column in range(len(a)):
        total += (a[column] - b[column]) ** 2
    return total
