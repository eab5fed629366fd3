"""Internal measures of a clustering: the silhouette and sums of squares. A label of -1 marks a point in no cluster."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse

from haogua.algorithms.arrays import Floats, Integers, require, require_finite
from haogua.algorithms.data.distances import squared_distances
from haogua.algorithms.data.sparse_points import SparsePoints, dense_rows
from haogua.algorithms.runtime.progress import progress_part, report_step
from haogua.algorithms.runtime.threads import blocks

Measure: TypeAlias = Callable[[Any, Any], Floats]
"""Gives all distances between two arrays of points. For a measure that looks them up, a point is its row number."""

MAX_CLUSTERS_TRIED = 10

_SILHOUETTE_ROWS = 2000
# Distances are measured in tiles that stay in the cache.
_TILE_ROWS, _TILE_COLUMNS = 1000, 128
_MAX_SUMS = 4_000_000


@dataclass(frozen=True)
class KScores:
    """The numbers of clusters that were tried, and the score of each."""

    counts: Integers
    scores: Floats

    def check(self) -> None:
        require(self.counts.ndim == 1 and self.counts.size, "numbers of clusters")
        require_finite(self.scores, self.counts.shape, "scores")


def cluster_means(
    points: Floats | SparsePoints, weights: Floats, labels: Integers, n_clusters: int
) -> tuple[Floats, Floats]:
    """Each cluster's weight, and its mean."""
    rows = np.flatnonzero(labels >= 0)
    members = sparse.csr_array((weights[rows], (labels[rows], rows)), (n_clusters, len(points)))
    sizes: Floats = members.sum(axis=1)
    if isinstance(points, SparsePoints):
        origin, sums = points.origin, (members @ points.csr).toarray()
    else:
        origin, sums = points[0], members @ (points - points[0])
    return sizes, origin + sums / np.where(sizes > 0, sizes, 1)[:, None]


def sums_of_squares(points: Floats | SparsePoints, labels: Integers) -> tuple[float, float]:
    """The between-cluster and within-cluster sums of squares. No label may be -1."""
    sizes, means = cluster_means(points, np.ones(len(points)), labels, int(labels.max()) + 1)
    between = sizes * ((means - np.average(means, axis=0, weights=sizes)) ** 2).sum(axis=1)
    parts = blocks(len(points), _TILE_ROWS)
    within = sum(((dense_rows(points, rows) - means[labels[rows]]) ** 2).sum() for rows in parts)
    return float(between.sum()), float(within)


def _euclidean(these: Floats | SparsePoints, those: Floats) -> Floats:
    if isinstance(these, SparsePoints):
        squares = these.squares_to(*these.as_columns(those))
    else:
        squares = squared_distances(these, those)
    return np.sqrt(squares, out=squares)


def silhouettes(points: Floats | SparsePoints, labels: Integers, rows: Integers) -> Floats:
    """The silhouette (b − a) / max(a, b) of `rows`: a is the mean distance to the own cluster, b to the nearest other.

    After Rousseeuw (1987). It is 0 for a row that is alone in its cluster, and where there is only one cluster.
    """
    _, labels, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    order, values = np.argsort(labels, kind="stable"), np.zeros(len(rows))
    parts = blocks(len(rows), 1 + _MAX_SUMS // len(sizes))
    for number, part in enumerate(parts):
        own = rows[part]
        tiles, sums = (
            [(tile, points[own[tile]]) for tile in blocks(len(own), _TILE_ROWS)],
            np.zeros((len(own), len(sizes))),
        )
        with progress_part(number, len(parts)):
            for block in blocks(len(points), _TILE_COLUMNS):
                those, (clusters, starts) = dense_rows(points, order[block]), np.unique(labels[order[block]], True)
                for tile, these in tiles:
                    sums[tile, clusters] += np.add.reduceat(_euclidean(these, those), starts, axis=1)
                report_step(block.stop, len(points))
        values[part] = _from_sums(sums, labels[own], sizes)
    return values


def _from_sums(sums: Floats, labels: Integers, sizes: Integers) -> Floats:
    """The silhouettes of rows with these labels, from their summed distances to each cluster, which are overwritten."""
    own = np.arange(len(labels)), labels
    inside = sums[own] / np.maximum(sizes[labels] - 1, 1)
    sums[own] = np.inf
    outside = (sums / sizes).min(axis=1)
    larger, values = np.maximum(inside, outside), np.zeros(len(labels))
    np.divide(outside - inside, larger, out=values, where=(larger > 0) & (sizes[labels] > 1) & (len(sizes) > 1))
    return values


def choose_by_silhouette(
    points: Floats | Integers, weights: Floats, tried: dict[int, Integers], seed: int, measure: Measure = _euclidean
) -> tuple[int, KScores]:
    """The number of clusters whose labels have the highest mean silhouette, on one sample of the points."""
    rows = np.random.default_rng(seed).permutation(len(points))[:_SILHOUETTE_ROWS]
    if np.ptp(weights):
        size = min(_SILHOUETTE_ROWS, max(len(weights), round(weights.sum())))
        rows = np.searchsorted(np.cumsum(weights), (np.arange(size) + 0.5) / size * weights.sum())
    distances, scores = measure(points[rows], points[rows]), []
    for all_labels in tried.values():
        _, labels, sizes = np.unique(all_labels[rows], return_inverse=True, return_counts=True)
        sums = np.add.reduceat(
            distances.take(np.argsort(labels, kind="stable"), axis=1), sizes.cumsum() - sizes, axis=1
        )
        scores.append(_from_sums(sums, labels, sizes).mean())
    choice = KScores(np.array(list(tried)), np.array(scores))
    return int(choice.counts[choice.scores.argmax()]), choice
