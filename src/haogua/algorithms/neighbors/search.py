"""Exact searches among a set of points, by kd-tree or by brute force, whichever should be faster.

Both give the same answer to the last bit, at any thread count: nearest first, and of two ties the earlier row first.
"""

import math
from functools import partial
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from haogua.algorithms.arrays import Floats, Integers, Matrix, require
from haogua.algorithms.data.distances import as_kernel_array
from haogua.algorithms.neighbors.brute_force import Sieve, build_sieve, search_sieve
from haogua.algorithms.neighbors.heap import Shortlists, new_shortlists
from haogua.algorithms.neighbors.kd_tree import Trace, Tree, build_tree, search_tree, trace_search
from haogua.algorithms.neighbors.metrics import EUCLIDEAN, Metric
from haogua.algorithms.runtime.panels import LANES, PLACES
from haogua.algorithms.runtime.threads import blocks, run_all, threads_worth

Method: TypeAlias = Literal["auto", "kd_tree", "brute"]

LEAF_SIZE = PLACES

_QUERIES_A_TREE_TASK, _QUERIES_A_SIEVE_TASK = 2048, 128
_FEWEST_TO_ARRANGE = 2000


class Neighbors(NamedTuple):
    """Queries by ranks."""

    distances: Floats
    rows: Integers


class Neighborhoods(NamedTuple):
    """Query q's neighbours are at `starts[q]:starts[q + 1]`, as in a CSR matrix."""

    distances: Floats
    rows: Integers
    starts: Integers


class Index:
    """Points to search among. They are finite, but for missing cells under Gower's distance, and aren't copied."""

    def __init__(
        self, points: Matrix, metric: Metric = EUCLIDEAN, method: Method = "auto", leaf_size: int = LEAF_SIZE
    ) -> None:
        self.points = as_kernel_array(points)
        require(self.points.ndim == 2 and self.points.size, "shape of the points")
        self.metric = Metric(float(metric.p), bool(metric.is_gower))
        self._method, self._leaf_size = "brute" if metric.is_gower else method, int(leaf_size)
        self._tree: Tree | None = None
        self._sieves: dict[bool, Sieve] = {}

    def nearest(self, queries: Matrix, k: int, n_threads: int = 1) -> Neighbors:
        """The `k` nearest points to each query."""
        require(1 <= k <= len(self.points), "number of neighbours")
        lists = self._fill(queries, np.full(len(queries), k), math.inf, n_threads)
        return Neighbors(lists.distances.reshape(-1, k), lists.rows.reshape(-1, k))

    def nearest_others(self, k: int, n_threads: int = 1) -> Neighbors:
        """The `k` nearest to each of the points themselves. A point isn't its own neighbour, though its copies are."""
        distances, rows = self.nearest(self.points, k + 1, n_threads)
        is_other = rows != np.arange(len(rows))[:, None]
        is_other[is_other.all(axis=1), -1] = False
        return Neighbors(distances[is_other].reshape(len(rows), k), rows[is_other].reshape(len(rows), k))

    def count_within(self, queries: Matrix, radius: float | Floats, n_threads: int = 1) -> Integers:
        """How many points are at most `radius` from each query. The radius may differ by query."""
        return self._fill(queries, np.zeros(len(queries), np.int64), radius, n_threads).counts

    def within(self, queries: Matrix, radius: float | Floats, n_threads: int = 1) -> Neighborhoods:
        """Those points. Memory grows with their number, so ask for a block of queries at a time if it may be vast."""
        lists = self._fill(queries, self.count_within(queries, radius, n_threads), radius, n_threads)
        return Neighborhoods(lists.distances, lists.rows, lists.starts)

    def trace(self, query: Floats, k: int) -> tuple[Neighbors, Trace]:
        """Search the kd-tree for one query, and record each step."""
        lists = new_shortlists(np.array([k]), math.inf)
        trace = trace_search(self.tree(), self.metric, self._checked(query[None]), lists)
        return Neighbors(lists.distances[None], lists.rows[None]), trace

    def tree(self, n_threads: int = 1) -> Tree:
        """The kd-tree, which is built on first use."""
        if self._tree is None:
            self._tree = build_tree(self.points, self._leaf_size, n_threads)
        return self._tree

    def _checked(self, queries: Matrix) -> Floats:
        require(queries.shape[1:] == self.points.shape[1:], "shape of the queries")
        return as_kernel_array(queries)

    def _fill(self, queries: Matrix, places: Integers, radius: float | Floats, n_threads: int) -> Shortlists:
        queries, lists = self._checked(queries), new_shortlists(places, radius)
        by_tree, by_sieve = self._nanoseconds(len(queries), max(float(places.sum()) / max(len(places), 1), 1.0))
        if self._method == "kd_tree" or (self._method == "auto" and by_tree < by_sieve):
            # In the order of a tree of their own, one query finds in the cache what the one before it read.
            order = build_tree(queries, 2 * LEAF_SIZE, n_threads).rows
            task = partial(search_tree, self.tree(n_threads), self.metric, queries, lists, order)
            steps, size = by_tree, _QUERIES_A_TREE_TASK
        else:
            # By a lower order of distance, leading features count for too little.
            may_arrange = min(len(queries), len(self.points)) >= _FEWEST_TO_ARRANGE and self.metric.p >= 2
            if may_arrange not in self._sieves:
                self._sieves[may_arrange] = build_sieve(self.points, n_threads, may_arrange=may_arrange)
            task = partial(search_sieve, self._sieves[may_arrange], self.metric, queries, lists)
            steps, size = by_sieve, _QUERIES_A_SIEVE_TASK
        run_all(task, blocks(len(queries), size), threads_worth(steps, n_threads))
        return lists

    def _nanoseconds(self, n_queries: int, k: float) -> tuple[float, float]:
        """Rough costs of the two methods, fitted to timings on normal data."""
        n_points, n_features = self.points.shape
        measured = min(n_points, 30 * 1.6 ** min(n_features, 64) * math.sqrt(k))
        building = 0 if self._tree else 10 * n_points * math.log2(n_points)
        by_tree = building + n_queries * measured * (5 + n_features)
        # The sieve meets the points in no useful order, so it lets about k ln(n / k) through on the way.
        let_through = (LANES + k * math.log(n_points / k)) * (30 + n_features)
        return by_tree, n_queries * (n_points * (0.15 + 0.035 * n_features) + let_through)
