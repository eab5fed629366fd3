"""Exact nearest-neighbour and radius search, by kd-tree or by brute force, whichever has the lower estimated cost.

Both give bit-identical results at any thread count: nearest first, with ties going to the lower row index.
"""

import math
from abc import ABC, abstractmethod
from functools import partial
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from haogua.algorithms.arrays import Floats, Integers, Matrix, require
from haogua.algorithms.data.distances import as_kernel_array
from haogua.algorithms.neighbors.brute_force import Prefilter, build_prefilter, search_brute
from haogua.algorithms.neighbors.grouped_search import group_queries, search_groups
from haogua.algorithms.neighbors.heap import Heaps, new_heaps
from haogua.algorithms.neighbors.kd_tree import FlatKDTree, Trace, build_tree, trace_search
from haogua.algorithms.neighbors.metrics import EUCLIDEAN, Metric
from haogua.algorithms.runtime.panels import LANES, PLACES
from haogua.algorithms.runtime.threads import blocks, run_all, threads_for

Algorithm: TypeAlias = Literal["auto", "kd_tree", "brute"]

LEAF_SIZE = PLACES

_QUERIES_PER_TREE_TASK, _QUERIES_PER_BRUTE_TASK = 2048, 128
_MIN_ROWS_TO_REORDER = 2000


class Neighbors(NamedTuple):
    """The result of a k-nearest search. Both arrays have shape (n_queries, k)."""

    distances: Floats
    rows: Integers


class Neighborhoods(NamedTuple):
    """The result of a radius search. Query q's neighbours are at `starts[q]:starts[q + 1]`, as in a CSR matrix."""

    distances: Floats
    rows: Integers
    starts: Integers


class BaseIndex(ABC):
    points: Floats

    @abstractmethod
    def nearest(self, queries: Matrix, k: int, n_threads: int = 1) -> Neighbors:
        """The `k` nearest points to each query."""

    @abstractmethod
    def count_within(self, queries: Matrix, radius: float | Floats, n_threads: int = 1) -> Integers:
        """How many points are at most `radius` from each query. The radius may differ by query."""

    @abstractmethod
    def within(self, queries: Matrix, radius: float | Floats, n_threads: int = 1) -> Neighborhoods:
        """The points within `radius` of each query. Memory grows with their number, so batch large searches."""

    def nearest_others(self, k: int, n_threads: int = 1, own: slice = slice(None)) -> Neighbors:
        """The `k` nearest neighbours of the indexed points `own`, excluding each itself but not its duplicates."""
        distances, rows = self.nearest(self.points[own], k + 1, n_threads)
        is_other = rows != np.arange(len(self.points))[own, None]
        is_other[is_other.all(axis=1), -1] = False
        return Neighbors(distances[is_other].reshape(len(rows), k), rows[is_other].reshape(len(rows), k))


class Index(BaseIndex):
    """A search index over points, which it doesn't copy. They must be finite, except for NaN under Gower distance."""

    def __init__(
        self, points: Matrix, metric: Metric = EUCLIDEAN, method: Algorithm = "auto", leaf_size: int = LEAF_SIZE
    ) -> None:
        self.points = as_kernel_array(points)
        require(self.points.ndim == 2 and self.points.size, "shape of the points")
        self.metric = Metric(float(metric.p), bool(metric.is_gower))
        self._method, self._leaf_size = "brute" if metric.is_gower else method, int(leaf_size)
        self._tree: FlatKDTree | None = None
        self._prefilters: dict[bool, Prefilter] = {}

    def nearest(self, queries: Matrix, k: int, n_threads: int = 1) -> Neighbors:
        require(1 <= k <= len(self.points), "number of neighbours")
        heaps = self._fill(queries, np.full(len(queries), k), math.inf, n_threads)
        return Neighbors(heaps.distances.reshape(-1, k), heaps.rows.reshape(-1, k))

    def count_within(self, queries: Matrix, radius: float | Floats, n_threads: int = 1) -> Integers:
        return self._fill(queries, np.zeros(len(queries), np.int64), radius, n_threads).counts

    def within(self, queries: Matrix, radius: float | Floats, n_threads: int = 1) -> Neighborhoods:
        heaps = self._fill(queries, self.count_within(queries, radius, n_threads), radius, n_threads)
        return Neighborhoods(heaps.distances, heaps.rows, heaps.starts)

    def trace(self, query: Floats, k: int) -> tuple[Neighbors, Trace]:
        """Search the kd-tree for one query, and record each step."""
        heaps = new_heaps(np.array([k]), math.inf)
        trace = trace_search(self.tree(), self.metric, self._checked(query[None]), heaps)
        return Neighbors(heaps.distances[None], heaps.rows[None]), trace

    def tree(self, n_threads: int = 1) -> FlatKDTree:
        """The kd-tree, which is built on first use."""
        if self._tree is None:
            self._tree = build_tree(self.points, self._leaf_size, n_threads)
        return self._tree

    def _checked(self, queries: Matrix) -> Floats:
        require(queries.shape[1:] == self.points.shape[1:], "shape of the queries")
        return as_kernel_array(queries)

    def _fill(self, queries: Matrix, capacities: Integers, radius: float | Floats, n_threads: int) -> Heaps:
        queries, heaps = self._checked(queries), new_heaps(capacities, radius)
        mean_k = max(float(capacities.sum()) / max(len(capacities), 1), 1.0)
        tree_cost, brute_cost = self._nanoseconds(len(queries), mean_k)
        if self._method == "kd_tree" or (self._method == "auto" and tree_cost < brute_cost):
            tree = self.tree(n_threads)
            task = partial(search_groups, tree, self.metric, queries, heaps, group_queries(tree, queries, n_threads))
            steps, size = tree_cost, _QUERIES_PER_TREE_TASK
        else:
            # For p < 2 the leading features make up too little of the distance to rule out many points.
            may_reorder = min(len(queries), len(self.points)) >= _MIN_ROWS_TO_REORDER and self.metric.p >= 2
            if may_reorder not in self._prefilters:
                self._prefilters[may_reorder] = build_prefilter(self.points, n_threads, may_reorder=may_reorder)
            task = partial(search_brute, self._prefilters[may_reorder], self.metric, queries, heaps)
            steps, size = brute_cost, _QUERIES_PER_BRUTE_TASK
        run_all(task, blocks(len(queries), size), threads_for(steps, n_threads))
        return heaps

    def _nanoseconds(self, n_queries: int, k: float) -> tuple[float, float]:
        """Rough costs of the two methods, fitted to timings on normal data."""
        n_points, n_features = self.points.shape
        measured = min(n_points, 30 * 1.6 ** min(n_features, 64) * math.sqrt(k))
        building = 0 if self._tree else 10 * n_points * math.log2(n_points)
        tree_cost = building + n_queries * measured * (5 + n_features)
        # Brute force visits the points in random order, so about k ln(n / k) of them pass its prefilter.
        n_passing = (LANES + k * math.log(n_points / k)) * (30 + n_features)
        return tree_cost, n_queries * (n_points * (0.15 + 0.035 * n_features) + n_passing)
