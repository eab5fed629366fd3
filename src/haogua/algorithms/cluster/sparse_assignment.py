"""The assignment step of k-means for sparse points, by products of the matrix with the centres.

It keeps no bounds, which rule out little where all distances are nearly equal, as between texts.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from haogua.algorithms.arrays import Floats, Integers
from haogua.algorithms.data.sparse_points import SparsePoints
from haogua.algorithms.runtime.threads import blocks, map_in_order, threads_for

_ROWS_PER_TASK = 4096


class SparseAssignment:
    def __init__(self, points: SparsePoints, n_threads: int) -> None:
        self._points, self._n_threads = points, n_threads
        self._blocks = [points[rows] for rows in blocks(len(points), _ROWS_PER_TASK)] or [points]
        self._centres: Floats | None = None
        self._nearest: tuple[Integers, Floats]

    def squares(self, centres: Floats) -> Floats:
        """The squared distance from each point to each centre."""
        return np.vstack(self._map(centres, lambda squares: squares))

    def nearest(self, centres: Floats) -> tuple[Integers, Floats]:
        """Each point's nearest centre, and its squared distance from it."""
        if centres is not self._centres:
            labels, squares = zip(*self._map(centres, lambda own: (own.argmin(axis=1), own.min(axis=1))), strict=True)
            self._centres, self._nearest = centres, (np.concatenate(labels), np.concatenate(squares))
        return self._nearest

    def to(self, centres: Floats) -> Integers:
        return self.nearest(centres)[0].copy()

    def _map(self, centres: Floats, reduce: Callable[[Floats], Any]) -> list[Any]:
        columns = self._points.as_columns(centres)
        n_threads = threads_for(self._points.csr.nnz * len(centres), self._n_threads)
        return list(map_in_order(lambda block: reduce(block.squares_to(*columns)), self._blocks, n_threads))


def update_sparse_sums(points: SparsePoints, weights: Floats, before: Integers, after: Integers, sums: Floats) -> None:
    """Update the clusters' sums of w (x − origin) for the points that changed cluster. -1 means no cluster before."""
    for labels, sign in (after, 1), (before, -1):
        rows = np.flatnonzero((before != after) & (labels >= 0))
        moved = points.csr[rows]
        counts = np.diff(moved.indptr)
        cells = np.repeat(labels[rows] * sums.shape[1], counts) + moved.indices
        np.add.at(sums.ravel(), cells, np.repeat(sign * weights[rows], counts) * moved.data)
