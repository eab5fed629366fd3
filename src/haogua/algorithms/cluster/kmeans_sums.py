"""What k-means asks of one part of the points.

A `Share` remembers its last answer only to be quick with the next. Each question is complete in itself, so a share that
was lost with its worker, and made again, answers as the old one would have.
"""

from typing import NamedTuple

import numpy as np

from haogua.algorithms.arrays import Floats, Integers
from haogua.algorithms.cluster.assignment import Assignment, sketch_of, squares_to_own, transfer
from haogua.algorithms.data.distances import squared_distances
from haogua.algorithms.data.moments import Means
from haogua.algorithms.data.parts import Shard

_BYTES_OF_STATE_A_ROW = 100


class Labelling(NamedTuple):
    """Each point goes to its nearest centre, but for the table's `rows`, which go to `clusters`."""

    centres: Floats
    rows: tuple[int, ...] = ()
    clusters: tuple[int, ...] = ()


class Round(NamedTuple):
    means: Means
    counts: Integers
    moved: int

    def merged(self, other: "Round") -> "Round":
        return Round(self.means.merged(other.means), self.counts + other.counts, self.moved + other.moved)


def bytes_a_row(n_columns: int) -> int:
    return 12 * n_columns + _BYTES_OF_STATE_A_ROW


class Share:
    def __init__(self, shard: Shard, first_row: int, n_threads: int) -> None:
        self._sketch, self._weights = sketch_of(shard.values), shard.weights
        self._first_row, self._n_threads = first_row, n_threads
        self._least_squares: dict[bytes, Floats] = {}
        self._labelling: Labelling | None = None
        self._assignment = Assignment(self._sketch, n_threads)
        self._labels: Integers = np.zeros(0, np.int64)
        self._sums: Floats = np.zeros(0)

    def __sizeof__(self) -> int:
        """A worker counts its memory by this."""
        return len(self._weights) * bytes_a_row(len(self._sketch.origin))

    def weight(self) -> float:
        return float(self._weights.sum())

    def chances_with_each(self, chosen: Floats, tried: Floats, by_distance: bool) -> Floats:
        """If each of `tried` became a centre too: the inertia, and the total of the chances for the next draw."""
        squares = squared_distances(self._sketch.points, tried, self._n_threads)
        np.minimum(squares, self._to_nearest(chosen)[:, None], out=squares)
        self._least_squares = {
            chosen.tobytes() + point.tobytes(): own for point, own in zip(tried, squares.T, strict=True)
        }
        inertias = np.einsum("r,rt->t", self._weights, squares)
        return np.array([inertias, inertias if by_distance else np.einsum("r,rt->t", self._weights, squares > 0)])

    def points_at(self, draws: Floats, chosen: Floats, by_distance: bool) -> Floats:
        """The points at which the running sum of the chances passes each draw."""
        nearest = self._to_nearest(chosen)
        chances = np.cumsum(self._weights * (nearest if by_distance else nearest > 0))
        return self._sketch.points[np.minimum(np.searchsorted(chances, draws, "right"), len(chances) - 1)]

    def round(self, before: Labelling | None, after: Labelling) -> Round:
        """The clusters under `after`, and how many points were in another under `before`."""
        if before is None or not _is_same(before, self._labelling):
            self._labels, self._sums = np.full(len(self._weights), -1), np.zeros(after.centres.shape)
            self._assignment, self._least_squares = Assignment(self._sketch, self._n_threads), {}
            if before is not None:
                self._move_to(before)
        moved, k = self._move_to(after), len(after.centres)
        sizes = np.bincount(self._labels, self._weights, k)[:, None].astype(np.float64)
        means = self._sketch.origin + self._sums / np.where(sizes > 0, sizes, 1)
        return Round(Means(sizes, means), np.bincount(self._labels, minlength=k), moved)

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
        transfer(self._sketch, self._weights, before, self._labels, self._sums)
        return int(np.count_nonzero(self._labels != before))

    def _squares(self, centres: Floats) -> Floats:
        squares = np.empty(len(self._weights))
        labels = self._assignment.to(centres) if len(centres) > 1 else np.zeros(len(squares), np.int64)
        squares_to_own(self._sketch.points, np.array(centres, order="C"), labels, squares)
        return squares

    def _to_nearest(self, chosen: Floats) -> Floats:
        if (known := self._least_squares.get(chosen.tobytes())) is not None:
            return known
        return np.asarray(squared_distances(self._sketch.points, chosen, self._n_threads).min(axis=1, initial=np.inf))


def _is_same(first: Labelling, second: Labelling | None) -> bool:
    return second is not None and np.array_equal(first.centres, second.centres) and first[1:] == second[1:]
