"""Weighted means and scatter matrices, summed in a fixed order so that the result is reproducible."""

from typing import NamedTuple

import numpy as np

from haogua.algorithms.arrays import Floats
from haogua.algorithms.data.parts import Parts, Shard
from haogua.algorithms.runtime.threads import blocks, map_in_order, threads_for

_ROWS_PER_BLOCK = 4096


class Means(NamedTuple):
    """Means that can be merged across shards. `weights` is their total weight: a scalar, or a column for several."""

    weights: Floats
    means: Floats

    def merged(self, other: "Means") -> "Means":
        weights = self.weights + other.weights
        share = other.weights / np.where(weights > 0, weights, 1.0)
        return Means(weights, np.where(share == 1, other.means, self.means + (other.means - self.means) * share))


def mean_of(points: Parts[Shard]) -> Means:
    return points.map(lambda own: Means(own.weights.sum(), weighted_mean(own.values, own.weights))).merged(Means.merged)


def weighted_mean(points: Floats, weights: Floats) -> Floats:
    """The column means, computed relative to the first row so that a constant column's mean is exact."""
    parts = (np.einsum("r,rc->c", weights[rows], points[rows] - points[0]) for rows in blocks(len(points), 1024))
    mean: Floats = points[0] + sum(parts) / weights.sum()
    return mean


def scatter_about(centre: Floats, points: Floats, weights: Floats, n_threads: int = 1) -> Floats:
    """Σ w (x − centre)(x − centre)ᵀ, summed over fixed blocks so that it is the same for any thread count."""

    def of_block(rows: slice) -> Floats:
        centred = points[rows] - centre
        centred *= np.sqrt(weights[rows])[:, None]
        return centred.T @ centred

    total, n_threads = np.zeros((len(centre),) * 2), threads_for(points.size * len(centre) / 20, n_threads)
    for part in map_in_order(of_block, blocks(len(points), _ROWS_PER_BLOCK), n_threads):
        total += part
    return total
