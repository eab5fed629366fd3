"""DBSCAN (Ester et al., 1996): clusters are connected components of core points, which have enough rows within eps.

Neighbourhoods are processed in blocks, so memory doesn't grow with the radius. The result is independent of row order:
clusters are numbered by size, and a border point joins the cluster of its nearest core point.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from haogua.algorithms.arrays import Flags, Floats, Integers, require, require_finite
from haogua.algorithms.data.points import distinct_points
from haogua.algorithms.neighbors.search import BaseIndex
from haogua.algorithms.neighbors.space import MetricSpace
from haogua.algorithms.runtime.progress import report_step

NOISE = -1

_PAIRS_PER_BLOCK = 2_000_000
_MAX_CURVE_ROWS = 5000
# At the knee itself, clusters still break up at random gaps, so the radius is widened by this factor in volume.
_VOLUME_FACTOR = 2.25
_FALLBACK_QUANTILES, _MIN_CLUSTER_SHARE = (0.9, 0.8), 0.1
_QUANTILES = np.linspace(0, 1, 201)


@dataclass(frozen=True)
class DBSCANFit:
    space: MetricSpace
    radius: float
    """eps. It and the core distances are in the user's metric, not in that of the search."""
    is_suggested: bool
    min_rows: int
    core_distances: Floats = field(metadata={"stored_as": "reaches"})
    """The k-distance curve: evenly spaced quantiles of the radius at which a row becomes a core point."""
    cores: Floats
    """The distinct core points, sorted by cluster so that a tie in distance goes to the lower label."""
    core_labels: Integers
    core_rows: Integers
    core_items: Integers | None = None
    """For precomputed distances, the column of each of `cores`."""

    def nearest_cores(self, queries: Floats, n_threads: int) -> tuple[Floats, Integers]:
        """The distance to each query's nearest core point, and that point's cluster."""
        distances, rows = self.space.index(self.cores, self.core_items).nearest(queries, 1, n_threads)
        return distances[:, 0], self.core_labels[rows[:, 0]]

    def labels_of(self, queries: Floats, n_threads: int) -> Integers:
        if not (len(self.cores) and len(queries)):
            return np.full(len(queries), NOISE)
        distances, labels = self.nearest_cores(queries, n_threads)
        return np.where(distances <= self.space.from_metric(self.radius), labels, NOISE)

    def check(self, n_clusters: int, level_counts: Integers) -> None:
        self.space.check_kept(self.cores, self.core_items, level_counts)
        require(self.core_labels.shape == (len(self.cores),) and self.core_rows.ndim == 1, "shape of the cores")
        require((self.core_labels >= 0) & (self.core_labels < n_clusters), "labels of the cores")
        require_finite(self.core_distances, _QUANTILES.shape, "reaches")
        require(0 <= self.radius < math.inf, "radius")


def fit_dbscan(
    space: MetricSpace, points: Floats, weights: Floats, kept: Flags, eps: float | None, min_rows: int, n_threads: int
) -> tuple[Integers, DBSCANFit]:
    """Return the labels and the fitted model. `kept` marks which rows of the user's table the points are.

    If `eps` is None, it is set a little past the knee of the k-distance curve. If that merges everything, a smaller
    one at which most rows are still core points is used, provided that it gives several sizeable clusters.
    """
    points, weights, positions = distinct_points(points, weights)
    items = np.flatnonzero(kept)[np.unique(positions, return_index=True)[1]]
    index, n_dimensions = space.index(points, items), 2 if space.is_precomputed else max(points.shape[1], 2)
    core_distances = _core_distances(index, weights, min_rows, n_threads)
    widest = _knee(core_distances) * _VOLUME_FACTOR ** (1 / n_dimensions)
    narrower = [own for own in (1 + 1e-9) * np.interp(_FALLBACK_QUANTILES, _QUANTILES, core_distances) if own < widest]
    results = []
    for tried in [eps] if eps else map(space.to_metric, [widest, *narrower]):
        is_core = _is_core(index, weights, space.from_metric(tried), min_rows, n_threads)
        cores, core_rows = points[is_core], np.flatnonzero(kept)[is_core[positions]]
        components = _components(space, cores, items[is_core], space.from_metric(tried), n_threads)
        labels = np.empty(len(points), np.int64)
        tie_breakers = items[is_core, None].astype(np.float64) if space.is_precomputed else cores
        labels[is_core] = core_labels = _largest_first(components, tie_breakers, weights[is_core])
        order, curve = np.argsort(core_labels, kind="stable"), space.to_metric(core_distances)
        cores, core_items = space.to_keep(cores)[order], items[is_core][order] if space.is_precomputed else None
        fit = DBSCANFit(space, float(tried), not eps, min_rows, curve, cores, core_labels[order], core_rows, core_items)
        labels[~is_core] = fit.labels_of(points[~is_core], n_threads)
        results.append((labels[positions], fit))
        shares = np.bincount(labels + 1, weights)[1:] / weights.sum()
        if np.count_nonzero(shares >= _MIN_CLUSTER_SHARE) > 1:
            return results[-1]
        if not (shares > 0.5).any():  # many small clusters, which a narrower radius would only break up
            break
    return results[0]


def _is_core(index: BaseIndex, weights: Floats, radius: float, min_rows: int, n_threads: int) -> Flags:
    totals = index.count_within(index.points, radius, n_threads) * weights.min()
    doubtful = np.flatnonzero(totals < min_rows)
    totals[doubtful] = 0
    for these, those in _pairs(index, index.points[doubtful], radius, n_threads):
        np.add.at(totals, doubtful[these], weights[those])
    return np.asarray(totals >= min_rows * (1 - 1e-12))


def _components(space: MetricSpace, cores: Floats, items: Integers, radius: float, n_threads: int) -> Integers:
    """Label the connected components of the graph that links core points within `radius` of each other."""
    labels: Integers = np.arange(len(cores))
    for these, those in _pairs(space.index(cores, items), cores, radius, n_threads) if len(cores) else ():
        edges = sparse.coo_array((np.ones(len(these), bool), (labels[these], labels[those])), (len(cores),) * 2)
        labels = connected_components(edges, directed=False)[1][labels].astype(np.int64)
    return np.unique(labels, return_inverse=True)[1]


def _largest_first(components: Integers, cores: Floats, weights: Floats) -> Integers:
    """Renumber the components by decreasing weight, breaking ties by their lowest coordinates."""
    shares = (np.bincount(components, weights) / (weights.sum() or 1.0)).round(12)
    lowest = np.full((len(shares), cores.shape[1]), np.inf)
    np.fmin.at(lowest, components, cores)
    return np.argsort(np.lexsort([*lowest.T[::-1], -shares]))[components]


def _pairs(index: BaseIndex, queries: Floats, radius: float, n_threads: int) -> Iterator[tuple[Integers, Integers]]:
    """Yield, in blocks, the (query, point) index pairs that are within `radius` of each other."""
    if not len(queries):
        return
    counts = index.count_within(queries, radius, n_threads)
    cuts = np.flatnonzero(np.diff(np.cumsum(counts) // _PAIRS_PER_BLOCK)) + 1
    for rows in np.split(np.arange(len(queries)), cuts):
        yield np.repeat(rows, counts[rows]), index.within(queries[rows], radius, n_threads).rows
        report_step(int(rows[-1]) + 1, len(queries))


def _core_distances(index: BaseIndex, weights: Floats, min_rows: int, n_threads: int) -> Floats:
    rows = np.random.default_rng(0).permutation(len(weights))[:_MAX_CURVE_ROWS]
    k = min(len(weights), math.ceil(min_rows / max(weights.min(), 0.1)))
    distances, others = index.nearest(index.points[rows], k, n_threads)
    too_few = np.cumsum(weights[others], axis=1) < min_rows * (1 - 1e-12)
    core_distances = distances[np.arange(len(rows)), np.minimum(too_few.sum(axis=1), k - 1)]
    return np.asarray(np.quantile(core_distances, _QUANTILES, weights=weights[rows], method="inverted_cdf"))


def _knee(core_distances: Floats) -> float:
    """The point of the k-distance curve farthest below its chord. The top 1% is left out, as outliers would set it."""
    curve = core_distances[_QUANTILES <= 0.99]
    below = np.linspace(curve[0], curve[-1], len(curve)) - curve
    upper_half = len(curve) // 2  # a lower knee would make most rows noise
    return float(curve[upper_half + below[upper_half:].argmax()])
