"""DBSCAN: clusters are chains of core points, which have enough rows within a radius (Ester and others, 1996).

Neighbourhoods are visited a block at a time, so memory doesn't grow with the radius. The order of the rows decides
nothing: clusters are numbered by size, and a border point goes with its nearest core point.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from haogua.algorithms.arrays import Flags, Floats, Integers, require, require_finite
from haogua.algorithms.data.points import distinct_points
from haogua.algorithms.neighbors.metrics import Metric
from haogua.algorithms.neighbors.search import Index
from haogua.algorithms.neighbors.space import Space
from haogua.algorithms.runtime.progress import report_step

NOISE = -1

_PAIRS_A_BLOCK = 2_000_000
_MOST_ON_THE_CURVE = 5000
# At the knee itself, clusters still break up at chance gaps.
_MORE_VOLUME = 2.25
_NARROWER, _SIZEABLE = (0.9, 0.8), 0.1
_QUANTILES = np.linspace(0, 1, 201)


@dataclass(frozen=True)
class Density:
    space: Space
    radius: float
    """By the distance that the user named, as the reaches are."""
    is_suggested: bool
    min_rows: int
    reaches: Floats
    """Evenly spaced quantiles of the radius at which a row becomes a core point."""
    cores: Floats
    """Distinct, and cluster by cluster, so that of two as near as each other the earlier cluster's is found."""
    core_labels: Integers
    core_rows: Integers

    def nearest_cores(self, queries: Floats, n_threads: int) -> tuple[Floats, Integers]:
        """The distance to each query's nearest core point, and that point's cluster."""
        distances, rows = Index(self.cores, self.space.metric).nearest(queries, 1, n_threads)
        return distances[:, 0], self.core_labels[rows[:, 0]]

    def labels_of(self, queries: Floats, n_threads: int) -> Integers:
        if not (len(self.cores) and len(queries)):
            return np.full(len(queries), NOISE)
        distances, labels = self.nearest_cores(queries, n_threads)
        return np.where(distances <= self.space.between_points(self.radius), labels, NOISE)

    def check(self, n_clusters: int, level_counts: Integers) -> None:
        self.space.check_points(self.cores, level_counts)
        require(self.core_labels.shape == (len(self.cores),) and self.core_rows.ndim == 1, "shape of the cores")
        require((self.core_labels >= 0) & (self.core_labels < n_clusters), "labels of the cores")
        require_finite(self.reaches, _QUANTILES.shape, "reaches")
        require(0 <= self.radius < math.inf, "radius")


def fit_dbscan(
    space: Space, points: Floats, weights: Floats, kept: Flags, radius: float | None, min_rows: int, n_threads: int
) -> tuple[Integers, Density]:
    """`kept` marks the points among the rows of the user's table.

    Without a radius, it is a little past the knee of the reaches. If that runs everything together, and one at which
    most rows are still core points doesn't, it is the latter.
    """
    points, weights, positions = distinct_points(points, weights)
    index = Index(points, space.metric)
    reaches = _reaches(index, weights, min_rows, n_threads)
    widest = _knee(reaches) * _MORE_VOLUME ** (1 / max(points.shape[1], 2))
    narrower = [own for own in (1 + 1e-9) * np.interp(_NARROWER, _QUANTILES, reaches) if own < widest]
    fits = []
    for tried in [radius] if radius else map(space.named_distances, [widest, *narrower]):
        is_core = _are_cores(index, weights, space.between_points(tried), min_rows, n_threads)
        cores, core_rows = points[is_core], np.flatnonzero(kept)[is_core[positions]]
        chains = _chain(cores, space.metric, space.between_points(tried), n_threads)
        labels = np.empty(len(points), np.int64)
        labels[is_core] = core_labels = _largest_first(chains, cores, weights[is_core])
        order, curve = np.argsort(core_labels, kind="stable"), space.named_distances(reaches)
        density = Density(space, tried, not radius, min_rows, curve, cores[order], core_labels[order], core_rows)
        labels[~is_core] = density.labels_of(points[~is_core], n_threads)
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


def _chain(cores: Floats, metric: Metric, radius: float, n_threads: int) -> Integers:
    """A number for each core point, which those that it can reach share."""
    labels: Integers = np.arange(len(cores))
    for these, those in _pairs(Index(cores, metric), cores, radius, n_threads) if len(cores) else ():
        links = sparse.coo_array((np.ones(len(these), bool), (labels[these], labels[those])), (len(cores),) * 2)
        labels = connected_components(links, directed=False)[1][labels].astype(np.int64)
    return np.unique(labels, return_inverse=True)[1]


def _largest_first(chains: Integers, cores: Floats, weights: Floats) -> Integers:
    """Number the chains by the weight of their core points, and equal ones by their lowest coordinates."""
    shares = (np.bincount(chains, weights) / (weights.sum() or 1.0)).round(12)
    lowest = np.full((len(shares), cores.shape[1]), np.inf)
    np.fmin.at(lowest, chains, cores)
    return np.argsort(np.lexsort([*lowest.T[::-1], -shares]))[chains]


def _pairs(index: Index, queries: Floats, radius: float, n_threads: int) -> Iterator[tuple[Integers, Integers]]:
    """The queries and the points that are within the radius of each other."""
    if not len(queries):
        return
    counts = index.count_within(queries, radius, n_threads)
    cuts = np.flatnonzero(np.diff(np.cumsum(counts) // _PAIRS_A_BLOCK)) + 1
    for rows in np.split(np.arange(len(queries)), cuts):
        yield np.repeat(rows, counts[rows]), index.within(queries[rows], radius, n_threads).rows
        report_step(int(rows[-1]) + 1, len(queries))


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
