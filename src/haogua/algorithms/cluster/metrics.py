"""Internal measures of a clustering: the silhouette and sums of squares. A label of -1 marks a point in no cluster."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse

from haogua.algorithms.arrays import Floats, Integers, require, require_finite
from haogua.algorithms.data.distances import squared_distances
from haogua.algorithms.runtime.threads import blocks

Measure: TypeAlias = Callable[[Any, Any], Floats]
"""Gives all distances between two arrays of points. For a measure that looks them up, a point is its row number."""

MAX_CLUSTERS_TRIED = 10

_SILHOUETTE_ROWS = 2000


@dataclass(frozen=True)
class KScores:
    """The numbers of clusters that were tried, and the score of each."""

    counts: Integers
    scores: Floats

    def check(self) -> None:
        require(self.counts.ndim == 1 and self.counts.size, "numbers of clusters")
        require_finite(self.scores, self.counts.shape, "scores")


def cluster_means(points: Floats, weights: Floats, labels: Integers, n_clusters: int) -> tuple[Floats, Floats]:
    """Each cluster's weight, and its mean."""
    rows = np.flatnonzero(labels >= 0)
    members = sparse.csr_array((weights[rows], (labels[rows], rows)), (n_clusters, len(points)))
    sizes: Floats = members.sum(axis=1)
    return sizes, points[0] + members @ (points - points[0]) / np.where(sizes > 0, sizes, 1)[:, None]


def sums_of_squares(points: Floats, labels: Integers) -> tuple[float, float]:
    """The between-cluster and within-cluster sums of squares. No label may be -1."""
    sizes, means = cluster_means(points, np.ones(len(points)), labels, int(labels.max()) + 1)
    between = sizes * ((means - np.average(means, axis=0, weights=sizes)) ** 2).sum(axis=1)
    return float(between.sum()), float(((points - means[labels]) ** 2).sum())


def _euclidean(these: Floats, those: Floats) -> Floats:
    return np.sqrt(squared_distances(these, those))


def silhouettes(points: Floats | Integers, labels: Integers, rows: Integers, measure: Measure = _euclidean) -> Floats:
    """The silhouette (b − a) / max(a, b) of `rows`: a is the mean distance to the own cluster, b to the nearest other.

    After Rousseeuw (1987). It is 0 for a row that is alone in its cluster, and where there is only one cluster.
    """
    _, labels, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    ordered, values = points[np.argsort(labels, kind="stable")], np.zeros(len(rows))
    for block in blocks(len(rows) if len(sizes) > 1 else 0, 1 + 1_000_000 // len(points)):
        own = np.arange(block.stop - block.start), labels[rows[block]]
        distances = measure(points[rows[block]], ordered)
        sums = np.add.reduceat(distances, np.cumsum(sizes) - sizes, axis=1)
        inside = sums[own] / np.maximum(sizes[own[1]] - 1, 1)
        sums[own] = np.inf
        outside = (sums / sizes).min(axis=1)
        larger = np.maximum(inside, outside)
        np.divide(outside - inside, larger, out=values[block], where=(larger > 0) & (sizes[own[1]] > 1))
    return values


def choose_by_silhouette(
    points: Floats | Integers, weights: Floats, tried: dict[int, Integers], seed: int, measure: Measure = _euclidean
) -> tuple[int, KScores]:
    """The number of clusters whose labels have the highest mean silhouette, on one sample of the points."""
    rows = np.random.default_rng(seed).permutation(len(points))[:_SILHOUETTE_ROWS]
    if np.ptp(weights):
        size = min(_SILHOUETTE_ROWS, max(len(weights), round(weights.sum())))
        rows = np.searchsorted(np.cumsum(weights), (np.arange(size) + 0.5) / size * weights.sum())
    scores = [
        silhouettes(points[rows], labels[rows], np.arange(len(rows)), measure).mean() for labels in tried.values()
    ]
    choice = KScores(np.array(list(tried)), np.array(scores))
    return int(choice.counts[choice.scores.argmax()]), choice
