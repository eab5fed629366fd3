"""The computations of k-means on one shard of the points.

A `KMeansShard` keeps state only as a cache. Every call carries all that it needs, so a shard that is rebuilt after its
worker was lost returns the same results.
"""

from abc import ABC, abstractmethod
from typing import NamedTuple, cast

import numpy as np

from haogua.algorithms.arrays import Floats, Integers
from haogua.algorithms.cluster.assignment import Assignment, prepare_points, squares_to_own, update_sums
from haogua.algorithms.cluster.sparse_assignment import SparseAssignment, update_sparse_sums
from haogua.algorithms.data.distances import squared_distances
from haogua.algorithms.data.moments import Means, weighted_mean
from haogua.algorithms.data.parts import Shard
from haogua.algorithms.data.sparse_points import SparsePoints

_BYTES_OF_STATE_PER_ROW = 100


class Labelling(NamedTuple):
    """Labels, in compact form: each point has its nearest centre, except `rows`, which are relocated to `clusters`."""

    centres: Floats
    rows: tuple[int, ...] = ()
    clusters: tuple[int, ...] = ()


class ClusterStats(NamedTuple):
    means: Means
    counts: Integers
    moved: int

    def merged(self, other: "ClusterStats") -> "ClusterStats":
        return ClusterStats(self.means.merged(other.means), self.counts + other.counts, self.moved + other.moved)


def bytes_per_row(n_columns: int) -> int:
    return 12 * n_columns + _BYTES_OF_STATE_PER_ROW


def mean_of_shard(shard: Shard) -> Means:
    points, weights = shard.values, shard.weights
    mean = points.mean(weights) if isinstance(points, SparsePoints) else weighted_mean(points, weights)
    return Means(weights.sum(), mean)


def prepare_shard(shard: Shard, first_row: int, n_threads: int) -> "KMeansShard":
    return (_SparseShard if isinstance(shard.values, SparsePoints) else _DenseShard)(shard, first_row, n_threads)


class KMeansShard(ABC):
    _origin: Floats
    _assignment: Assignment | SparseAssignment

    def __init__(self, shard: Shard, first_row: int, n_threads: int) -> None:
        self._weights, self._first_row, self._n_threads = shard.weights, first_row, n_threads
        self._chosen: Floats = np.zeros(0)
        self._candidates: list[tuple[Floats, Floats]] = []
        self._labelling: Labelling | None = None
        self._labels: Integers = np.zeros(0, np.int64)
        self._sums: Floats = np.zeros(0)

    @abstractmethod
    def _points(self, rows: Integers) -> Floats: ...

    @abstractmethod
    def _squares_to_each(self, centres: Floats) -> Floats: ...

    @abstractmethod
    def _squares(self, centres: Floats) -> Floats:
        """Each point's squared distance from its nearest centre."""

    @abstractmethod
    def _update_sums(self, before: Integers) -> None: ...

    def _restart(self) -> None:
        self._candidates = []

    def __sizeof__(self) -> int:
        """The size that a Dask worker uses to track its memory."""
        return len(self._weights) * bytes_per_row(len(self._origin))

    def weight(self) -> float:
        return float(self._weights.sum())

    def score_candidates(self, chosen: Floats, tried: Floats, by_distance: bool) -> Floats:
        """For each candidate centre in `tried`, the inertia and the total sampling mass if it joined `chosen`."""
        squares = self._squares_to_each(tried)
        np.minimum(squares, self._to_nearest(chosen)[:, None], out=squares)
        self._chosen, self._candidates = chosen, list(zip(tried, squares.T, strict=True))
        inertias = np.einsum("r,rt->t", self._weights, squares)
        return np.array([inertias, inertias if by_distance else np.einsum("r,rt->t", self._weights, squares > 0)])

    def points_at(self, draws: Floats, chosen: Floats, by_distance: bool) -> Floats:
        """Inverse-CDF sampling: the points at which the cumulative sampling mass exceeds each draw."""
        nearest = self._to_nearest(chosen)
        cumulative = np.cumsum(self._weights * (nearest if by_distance else nearest > 0))
        return self._points(np.minimum(np.searchsorted(cumulative, draws, "right"), len(cumulative) - 1))

    def cluster_stats(self, before: Labelling | None, after: Labelling) -> ClusterStats:
        """The clusters' means and counts under `after`, and how many points had another label under `before`."""
        if before is None or not _is_same(before, self._labelling):
            self._labels, self._sums = np.full(len(self._weights), -1), np.zeros(after.centres.shape)
            self._restart()
            if before is not None:
                self._move_to(before)
        moved, k = self._move_to(after), len(after.centres)
        sizes = np.bincount(self._labels, self._weights, k)[:, None].astype(np.float64)
        means = self._sums / np.where(sizes > 0, sizes, 1)
        means += self._origin
        return ClusterStats(Means(sizes, means), np.bincount(self._labels, minlength=k), moved)

    def labels(self, labelling: Labelling) -> Integers:
        labels = self._assignment.to(labelling.centres)
        for row, cluster in zip(labelling.rows, labelling.clusters, strict=True):
            if 0 <= row - self._first_row < len(labels):
                labels[row - self._first_row] = cluster
        return labels

    def inertia(self, centres: Floats) -> float:
        return float((self._weights * self._squares(centres)).sum())

    def farthest(self, centres: Floats, count: int) -> list[tuple[float, int]]:
        """The squared distances and rows of the points that are farthest from their centres."""
        squares = self._squares(centres)
        rows = np.argsort(-squares, kind="stable")[: min(count, np.count_nonzero(squares))]
        return [(float(squares[row]), self._first_row + int(row)) for row in rows]

    def _move_to(self, labelling: Labelling) -> int:
        before, self._labels, self._labelling = self._labels, self.labels(labelling), labelling
        self._update_sums(before)
        return int(np.count_nonzero(self._labels != before))

    def _to_nearest(self, chosen: Floats) -> Floats:
        if len(chosen) and np.array_equal(chosen[:-1], self._chosen):
            for point, squares in self._candidates:
                if np.array_equal(point, chosen[-1]):
                    return squares
        return np.asarray(self._squares_to_each(chosen).min(axis=1, initial=np.inf))


class _DenseShard(KMeansShard):
    def __init__(self, shard: Shard, first_row: int, n_threads: int) -> None:
        super().__init__(shard, first_row, n_threads)
        self._data = prepare_points(shard.values)
        self._origin, self._assignment = self._data.origin, Assignment(self._data, n_threads)

    def _points(self, rows: Integers) -> Floats:
        return self._data.points[rows]

    def _squares_to_each(self, centres: Floats) -> Floats:
        return squared_distances(self._data.points, centres, self._n_threads)

    def _squares(self, centres: Floats) -> Floats:
        squares = np.empty(len(self._weights))
        labels = self._assignment.to(centres) if len(centres) > 1 else np.zeros(len(squares), np.int64)
        squares_to_own(self._data.points, np.array(centres, order="C"), labels, squares)
        return squares

    def _update_sums(self, before: Integers) -> None:
        update_sums(self._data, self._weights, before, self._labels, self._sums)

    def _restart(self) -> None:
        super()._restart()
        self._assignment = Assignment(self._data, self._n_threads)


class _SparseShard(KMeansShard):
    _assignment: SparseAssignment

    def __init__(self, shard: Shard, first_row: int, n_threads: int) -> None:
        super().__init__(shard, first_row, n_threads)
        self._data = cast(SparsePoints, shard.values)
        self._origin, self._assignment = self._data.origin, SparseAssignment(self._data, n_threads)

    def _points(self, rows: Integers) -> Floats:
        return self._data[rows].dense()

    def _squares_to_each(self, centres: Floats) -> Floats:
        return self._assignment.squares(centres)

    def _squares(self, centres: Floats) -> Floats:
        return self._assignment.nearest(centres)[1]

    def _update_sums(self, before: Integers) -> None:
        update_sparse_sums(self._data, self._weights, before, self._labels, self._sums)


def _is_same(first: Labelling, second: Labelling | None) -> bool:
    if first is second:
        return True
    return second is not None and np.array_equal(first.centres, second.centres) and first[1:] == second[1:]
