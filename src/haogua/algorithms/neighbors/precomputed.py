"""Neighbour search in a table of distances. A point, or a query, is its row of distances to the training items."""

import numpy as np

from haogua.algorithms.arrays import Floats, Integers, Matrix
from haogua.algorithms.neighbors.search import BaseIndex, Neighborhoods, Neighbors
from haogua.algorithms.runtime.threads import blocks, map_in_order, threads_for

_CELLS_PER_BLOCK = 500_000


class PrecomputedIndex(BaseIndex):
    """`items` has the column of each indexed point. As in `Index`, ties go to the lower row."""

    def __init__(self, points: Floats, items: Integers) -> None:
        self.points, self._items = points, items

    def nearest(self, queries: Matrix, k: int, n_threads: int = 1) -> Neighbors:
        def of_block(rows: slice) -> Neighbors:
            distances = self._distances(queries[rows])
            found = _within(distances, np.partition(distances, k - 1, axis=1)[:, k - 1 : k])
            firsts = found.starts[:-1, None] + np.arange(k)
            return Neighbors(found.distances[firsts], found.rows[firsts])

        parts = map_in_order(of_block, self._blocks(queries), threads_for(5 * queries.size, n_threads))
        return Neighbors._make(map(np.concatenate, zip(*parts, strict=True)))

    def count_within(self, queries: Matrix, radius: float | Floats, n_threads: int = 1) -> Integers:
        is_within = queries <= np.reshape(radius, (-1, 1))
        return np.asarray(np.count_nonzero(is_within.take(self._items, axis=1), axis=1))

    def within(self, queries: Matrix, radius: float | Floats, n_threads: int = 1) -> Neighborhoods:
        return _within(self._distances(queries), np.reshape(radius, (-1, 1)))

    def _distances(self, queries: Matrix) -> Floats:
        return np.asarray(queries.take(self._items, axis=1), np.float64)

    def _blocks(self, queries: Matrix) -> list[slice]:
        return blocks(len(queries), 1 + _CELLS_PER_BLOCK // len(self._items)) or [slice(0)]


def _within(distances: Floats, radii: Floats) -> Neighborhoods:
    queries, rows = np.nonzero(distances <= radii)
    near = distances[queries, rows]
    order = np.lexsort((near, queries))
    return Neighborhoods(near[order], rows[order], np.searchsorted(queries, np.arange(len(distances) + 1)))
