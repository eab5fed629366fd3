"""DBSCAN: clusters are chains of core points, which have enough rows within a radius (Ester and others, 1996).

Neighbourhoods are visited a block at a time, so memory doesn't grow with the radius.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from haogua.algorithms.arrays import Flags, Floats, Integers, require, require_finite
from haogua.algorithms.manifold.points import check_points, distinct_points
from haogua.algorithms.neighbors.search import Index
from haogua.algorithms.progress import current_watcher

NOISE = -1

_PAIRS_A_BLOCK = 2_000_000
_MOST_ON_THE_CURVE = 5000
# At the knee itself, clusters still break up at chance gaps.
_MORE_VOLUME = 2.25
_NARROWER, _SIZEABLE = (0.9, 0.8), 0.1
_QUANTILES = np.linspace(0, 1, 201)


@dataclass(frozen=True)
class Density:
    radius: float
    is_suggested: bool
    min_rows: int
    reaches: Floats
    """Evenly spaced quantiles of the radius at which a row becomes a core point."""
    cores: Floats
    core_labels: Integers
    core_rows: Integers

    def labels_of(self, queries: Floats, n_threads: int) -> Integers:
        """The first of the clusters that have a core point within the radius."""
        labels = np.full(len(queries), len(self.cores))
        if len(self.cores):
            for these, those in _pairs(Index(self.cores), queries, self.radius, n_threads):
                np.minimum.at(labels, these, self.core_labels[those])
        return np.where(labels < len(self.cores), labels, NOISE)

    def check(self, n_clusters: int, n_columns: int) -> None:
        check_points(self.cores, n_columns)
        require(self.core_labels.shape == (len(self.cores),) and self.core_rows.ndim == 1, "shape of the cores")
        require((self.core_labels >= 0) & (self.core_labels < n_clusters), "labels of the cores")
        require_finite(self.reaches, _QUANTILES.shape, "reaches")
        require(0 <= self.radius < math.inf, "radius")


def fit_dbscan(
    points: Floats, weights: Floats, kept: Flags, radius: float | None, min_rows: int, n_threads: int
) -> tuple[Integers, Density]:
    """`kept` marks the points among the rows of the user's table.

    Without a radius, it is a little past the knee of the reaches. If that runs everything together, and one at which
    most rows are still core points doesn't, it is the latter.
    """
    points, weights, positions = distinct_points(points, weights)
    index = Index(points)
    reaches = _reaches(index, weights, min_rows, n_threads)
    widest = _knee(reaches) * _MORE_VOLUME ** (1 / max(points.shape[1], 2))
    narrower = [own for own in (1 + 1e-9) * np.interp(_NARROWER, _QUANTILES, reaches) if own < widest]
    fits = []
    for tried in [radius] if radius else [widest, *narrower]:
        is_core = _are_cores(index, weights, tried, min_rows, n_threads)
        cores, core_rows = points[is_core], np.flatnonzero(kept)[is_core[positions]]
        density = Density(tried, not radius, min_rows, reaches, cores, _chain(cores, tried, n_threads), core_rows)
        labels = np.empty(len(points), np.int64)
        labels[is_core], labels[~is_core] = density.core_labels, density.labels_of(points[~is_core], n_threads)
        fits.append((labels[positions], density))
        shares = np.bincount(labels + 1, weights)[1:] / weights.sum()
        if np.count_nonzero(shares >= _SIZEABLE) > 1:
            return fits[-1]
        if not (shares > 0.5).any():  # many small clusters, which a narrower radius would only break up
            break
    return fits[0]


def _are_cores(index: Index, weights: Floats, radius: float, min_rows: int, n_threads: int) -> Flags:
    totals = index.count_within(index.points, radius, n_threads) * weights.min()
    doubtful = np.flatnonzero(totals < min_rows)
    totals[doubtful] = 0
    for these, those in _pairs(index, index.points[doubtful], radius, n_threads):
        np.add.at(totals, doubtful[these], weights[those])
    return np.asarray(totals >= min_rows * (1 - 1e-12))


def _chain(cores: Floats, radius: float, n_threads: int) -> Integers:
    """Number the clusters in the order of their first core points."""
    labels: Integers = np.arange(len(cores))
    for these, those in _pairs(Index(cores), cores, radius, n_threads) if len(cores) else ():
        links = sparse.coo_array((np.ones(len(these), bool), (labels[these], labels[those])), (len(cores),) * 2)
        labels = connected_components(links, directed=False)[1][labels].astype(np.int64)
    _, firsts, labels = np.unique(labels, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(firsts))[labels]


def _pairs(index: Index, queries: Floats, radius: float, n_threads: int) -> Iterator[tuple[Integers, Integers]]:
    """The queries and the points that are within the radius of each other."""
    if not len(queries):
        return
    counts = index.count_within(queries, radius, n_threads)
    cuts = np.flatnonzero(np.diff(np.cumsum(counts) // _PAIRS_A_BLOCK)) + 1
    for rows in np.split(np.arange(len(queries)), cuts):
        yield np.repeat(rows, counts[rows]), index.within(queries[rows], radius, n_threads).rows
        current_watcher().on_step(int(rows[-1]) + 1, len(queries))


def _reaches(index: Index, weights: Floats, min_rows: int, n_threads: int) -> Floats:
    rows = np.random.default_rng(0).permutation(len(weights))[:_MOST_ON_THE_CURVE]
    k = min(len(weights), math.ceil(min_rows / max(weights.min(), 0.1)))
    distances, others = index.nearest(index.points[rows], k, n_threads)
    too_few = np.cumsum(weights[others], axis=1) < min_rows * (1 - 1e-12)
    reaches = distances[np.arange(len(rows)), np.minimum(too_few.sum(axis=1), k - 1)]
    return np.asarray(np.quantile(reaches, _QUANTILES, weights=weights[rows], method="inverted_cdf"))


def _knee(reaches: Floats) -> float:
    """Where the sorted reaches lie farthest below their chord. The last 1% is left out, as outliers would set it."""
    curve = reaches[_QUANTILES <= 0.99]
    below = np.linspace(curve[0], curve[-1], len(curve)) - curve
    upper_half = len(curve) // 2  # a lower knee would make most rows noise
    return float(curve[upper_half + below[upper_half:].argmax()])
