"""Training points together with their metric, for the methods that need nothing of them but distances."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

from haogua.algorithms.arrays import Floats, Integers
from haogua.algorithms.data.distances import squared_distances
from haogua.algorithms.neighbors.search import BaseIndex, Index, Neighbors
from haogua.algorithms.neighbors.space import MetricSpace
from haogua.algorithms.runtime.progress import report_step
from haogua.algorithms.runtime.threads import blocks

# A search for every point reports its progress in steps. Smaller ones would make the search slower.
_MAX_STEPS, _MIN_QUERIES_PER_THREAD = 20, 2048


@dataclass(frozen=True)
class PointSet:
    """All distances that it takes and gives are in the user's metric."""

    points: Floats
    items: Integers
    """Each point's row in the training table."""
    space: MetricSpace | None = None
    """None for Euclidean distance."""

    def __len__(self) -> int:
        return len(self.points)

    def take(self, rows: Integers) -> "PointSet":
        return PointSet(self.points[rows], self.items[rows], self.space)

    def nearest(self, queries: Floats, k: int, n_threads: int) -> Neighbors:
        return self._converted(self._index().nearest(queries, k, n_threads))

    def nearest_others(self, k: int, n_threads: int) -> Neighbors:
        index, parts = self._index(), []
        for own in blocks(len(self), max(_MIN_QUERIES_PER_THREAD * n_threads, len(self) // _MAX_STEPS)):
            parts.append(index.nearest_others(k, n_threads, own))
            report_step(own.stop, len(self))
        return self._converted(Neighbors._make(map(np.concatenate, zip(*parts, strict=True))))

    def count_within(self, queries: Floats, radius: float, n_threads: int) -> Integers:
        return self._index().count_within(queries, self.space.from_metric(radius) if self.space else radius, n_threads)

    def distances(self, queries: Floats, n_threads: int = 1) -> Floats:
        """The distance from each query to each point."""
        space = self.space
        if space and space.is_precomputed:
            return queries.take(self.items, axis=1)
        if space and space.family == "gower":
            near = self.nearest(queries, len(self), n_threads)
            return np.take_along_axis(near.distances, np.argsort(near.rows, axis=1), axis=1)
        if space and space.p != 2:
            return np.asarray(cdist(queries, self.points, "minkowski", p=space.p))
        lengths = np.sqrt(squared_distances(queries, self.points, n_threads))
        return space.to_metric(lengths) if space else lengths

    def distances_to(self, rows: Integers, queries: Floats, n_threads: int = 1) -> Floats:
        """The same for some of the points, without copying their precomputed distances."""
        if self.space and self.space.is_precomputed:
            return queries.take(self.items[rows], axis=1)
        return self.take(rows).distances(queries, n_threads)

    def _index(self) -> BaseIndex:
        return self.space.index(self.points, self.items) if self.space else Index(self.points)

    def _converted(self, found: Neighbors) -> Neighbors:
        return Neighbors(self.space.to_metric(found.distances), found.rows) if self.space else found
