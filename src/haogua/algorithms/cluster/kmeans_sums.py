"""The computations of k-means on one shard of the points.

A `KMeansShard` keeps state only as a cache. Every call carries all that it needs, so a shard that is rebuilt after its
worker was lost returns the same results.
"""

from typing import NamedTuple

import numpy as np

from haogua.algorithms.arrays import Floats, Integers
from haogua.algorithms.cluster.assignment import Assignment, prepare_points, squares_to_own, update_sums
from haogua.algorithms.data.distances import squared_distances
from haogua.algorithms.data.moments import Means
from haogua.algorithms.data.parts import Shard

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


class KMeansShard:
    def __init__(self, shard: Shard, first_row: int, n_threads: int) -> None:
        self._data, self._weights = prepare_points(shard.values), shard.weights
        self._first_row, self._n_threads = first_row, n_threads
        self._min_squares: dict[bytes, Floats] = {}
        self._labelling: Labelling | None = None
        self._assignment = Assignment(self._data, n_threads)
        self._labels: Integers = np.zeros(0, np.int64)
        self._sums: Floats = np.zeros(0)

    def __sizeof__(self) -> int:
        """The size that a Dask worker uses to track its memory."""
        return len(self._weights) * bytes_per_row(len(self._data.origin))

    def weight(self) -> float:
        return float(self._weights.sum())

    def score_candidates(self, chosen: Floats, tried: Floats, by_distance: bool) -> Floats:
        """For each candidate centre in `tried`, the inertia and the total sampling mass if it joined `chosen`."""
        squares = squared_distances(self._data.points, tried, self._n_threads)
        np.minimum(squares, self._to_nearest(chosen)[:, None], out=squares)
        self._min_squares = {
            chosen.tobytes() + point.tobytes(): own for point, own in zip(tried, squares.T, strict=True)
        }
        inertias = np.einsum("r,rt->t", self._weights, squares)
        return np.array([inertias, inertias if by_distance else np.einsum("r,rt->t", self._weights, squares > 0)])

    def points_at(self, draws: Floats, chosen: Floats, by_distance: bool) -> Floats:
        """Inverse-CDF sampling: the points at which the cumulative sampling mass exceeds each draw."""
        nearest = self._to_nearest(chosen)
        cumulative = np.cumsum(self._weights * (nearest if by_distance else nearest > 0))
        return self._data.points[np.minimum(np.searchsorted(cumulative, draws, "right"), len(cumulative) - 1)]

    def cluster_stats(self, before: Labelling | None, after: Labelling) -> ClusterStats:
        """The clusters' means and counts under `after`, and how many points had another label under `before`."""
        if before is None or not _is_same(before, self._labelling):
            self._labels, self._sums = np.full(len(self._weights), -1), np.zeros(after.centres.shape)
            self._assignment, self._min_squares = Assignment(self._data, self._n_threads), {}
            if before is not None:
                self._move_to(before)
        moved, k = self._move_to(after), len(after.centres)
        sizes = np.bincount(self._labels, self._weights, k)[:, None].astype(np.float64)
        means = self._data.origin + self._sums / np.where(sizes > 0, sizes, 1)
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
        update_sums(self._data, self._weights, before, self._labels, self._sums)
        return int(np.count_nonzero(self._labels != before))

    def _squares(self, centres: Floats) -> Floats:
        squares = np.empty(len(self._weights))
        labels = self._assignment.to(centres) if len(centres) > 1 else np.zeros(len(squares), np.int64)
        squares_to_own(self._data.points, np.array(centres, order="C"), labels, squares)
        return squares

    def _to_nearest(self, chosen: Floats) -> Floats:
        if (known := self._min_squares.get(chosen.tobytes())) is not None:
            return known
        return np.asarray(squared_distances(self._data.points, chosen, self._n_threads).min(axis=1, initial=np.inf))


def _is_same(first: Labelling, second: Labelling | None) -> bool:
    return second is not None and np.array_equal(first.centres, second.centres) and first[1:] == second[1:]
