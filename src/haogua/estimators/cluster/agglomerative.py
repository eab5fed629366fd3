"""Agglomerative (hierarchical) clustering."""

from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from haogua.algorithms.arrays import Floats, Integers
from haogua.algorithms.cluster.agglomerative import MergeTree, merge_all, needs_all_distances
from haogua.algorithms.cluster.constrained_linkage import constrained_merges, edges_of
from haogua.algorithms.cluster.fitted import Clustering
from haogua.algorithms.cluster.metrics import choose_by_silhouette
from haogua.algorithms.data.design import Design
from haogua.algorithms.neighbors.point_set import PointSet
from haogua.algorithms.neighbors.search import Neighbors
from haogua.algorithms.neighbors.space import MetricSpace
from haogua.display.blocks import Block, Note
from haogua.display.working import Working
from haogua.errors import HaoguaWarning, InputError, warn
from haogua.estimators.base.distance import EUCLIDEAN_AFTER_TRANSFORM, MINKOWSKI_P, checked_values, learn_space
from haogua.estimators.base.estimator import Learned
from haogua.estimators.base.parameters import AUTO, FLAG, NONE, Allowed, one_of, real, threads_of, whole
from haogua.estimators.base.points import check_square_memory, floats_or_nan
from haogua.estimators.base.precomputed import TakesMetric
from haogua.estimators.base.training import Unlabelled
from haogua.estimators.cluster.base import Clusterer, ClusterResult, counts_to_try
from haogua.explain.cluster.agglomerative import explain_hierarchy
from haogua.phrases import Phrase
from haogua.tables.encoding import Encoded

_MAX_ROWS = 100_000
_MAX_PIECES = 300


class AgglomerativeClustering(TakesMetric[Clustering[MergeTree]], Clusterer[MergeTree]):
    """Hierarchical clustering: starts from single rows, and repeatedly merges the two nearest groups.

    A new row takes the cluster of the nearest training row. Time grows with the square of the rows, and more than
    100,000 are refused. With "complete" or "average" so does memory, and the limit is about 22,000.

    Parameters
    ----------
    n_clusters : int, "auto" or None
        "auto" tries 2 to 10, and keeps the number with the highest silhouette. None goes with `distance_threshold`.
    metric : str
        The distance between two rows, as for `KNeighborsClassifier`, but not "mahalanobis" or "gower". "ward" takes
        only "euclidean". The others keep all distances in memory.
    connectivity : matrix, function or None
        A square matrix that isn't 0 where two rows are linked, or a function that makes one from the rows as
        numbers. Only linked groups merge. A disconnected graph is completed by its shortest links, with a warning.
    memory, compute_full_tree, compute_distances
        They have no effect. Nothing is cached, and the whole tree and its `distances_` are always kept.
    linkage : "ward", "single", "complete" or "average"
        The distance between two groups: by the rise in the sum of squares, or the least, greatest or mean distance
        between their rows.
    distance_threshold : float or None
        Groups that are this far apart, or farther, aren't merged.
    scale : bool
        Whether to standardise the number columns first, so that their units don't matter.
    categorical : names, positions or a mask
        Number columns to take as categories.
    n_jobs : int or None
        Threads. The default is all usable cores. The model doesn't depend on it.
    """

    state_type = Clustering[MergeTree]
    _allowed: ClassVar[dict[str, Allowed]] = {
        "n_clusters": NONE | AUTO | whole(1),
        "metric": one_of(*MINKOWSKI_P, "minkowski", *EUCLIDEAN_AFTER_TRANSFORM, "precomputed"),
        "memory": NONE
        | Allowed(lambda value: isinstance(value, str) or hasattr(value, "cache"), Phrase("cluster.cache")),
        "connectivity": NONE
        | Allowed(
            lambda value: callable(value) or isinstance(value, list) or hasattr(value, "shape"), Phrase("cluster.graph")
        ),
        "compute_full_tree": AUTO | FLAG,
        "compute_distances": FLAG,
        "linkage": one_of("ward", "single", "complete", "average"),
        "distance_threshold": NONE | real("[0, inf)"),
        "scale": FLAG,
    }

    def __init__(
        self,
        n_clusters: int | str | None = 2,
        *,
        metric: str = "euclidean",
        memory: Any = None,
        connectivity: Any = None,
        compute_full_tree: bool | str = "auto",
        linkage: str = "ward",
        distance_threshold: float | None = None,
        compute_distances: bool = False,
        scale: bool = False,
        categorical: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self._store_parameters(locals())

    def fit(self, X: Any, y: Any = None) -> Self:  # type: ignore[override]
        """Learn from a table as it is. `y` is ignored. Sample weights aren't supported."""
        return super().fit(X, y)

    @property
    def children_(self) -> Integers:
        """The two groups of each merge. Of n rows, merge m makes the group n + m."""
        return self._method.children

    @property
    def distances_(self) -> Floats:
        return self._method.heights

    @property
    def n_leaves_(self) -> int:
        return len(self._method.points)

    def explain(self) -> Working:
        """Show the clusters, the dendrogram and the last merges."""
        return explain_hierarchy(self._learned.state, self.schema_)

    def _cluster(self, rows: Unlabelled, design: Design, points: Floats) -> ClusterResult[MergeTree]:
        if (self.n_clusters is None) == (self.distance_threshold is None):
            raise InputError("cluster.count_or_threshold")
        if len(points) > _MAX_ROWS:
            raise InputError("cluster.too_long_to_merge", count=len(points), most=_MAX_ROWS)
        space = learn_space(rows.table, rows.weights, self.metric, 2, None, scale=bool(self.scale))
        if self.linkage == "ward" and not space.is_euclidean:
            raise InputError("cluster.ward_metric", metric=self.metric)
        points = space.transform(rows.table.values)
        is_free = self.connectivity is None
        if is_free and needs_all_distances(len(points), space, self.linkage):
            check_square_memory("cluster.too_many_to_merge", len(points), 1)
        counts, choice = counts_to_try(self.n_clusters or 1, points), None
        merged = merge_all(points, space, self.linkage) if is_free else self._merge_linked(points, space)
        k = counts[0] if self.n_clusters else 1 + int(np.count_nonzero(merged.heights >= self.distance_threshold))
        if len(counts) > 1:
            tried = {k: merged.cut(k) for k in counts}
            if space.is_precomputed:
                k, choice = choose_by_silhouette(
                    np.arange(len(points)), rows.weights, tried, 0, lambda these, those: points[np.ix_(these, those)]
                )
            else:
                k, choice = choose_by_silhouette(points, rows.weights, tried, 0)
        return ClusterResult(merged.cut(k), k, merged, choice)

    def _merge_linked(self, points: Floats, space: MetricSpace) -> MergeTree:
        given = self.connectivity(points) if callable(self.connectivity) else self.connectivity
        graph: Any = given if sparse.issparse(given) else floats_or_nan(given)
        if graph.shape != (len(points),) * 2:
            raise InputError("cluster.graph_shape", rows=len(points), shape=str(graph.shape))
        graph = sparse.csr_array(graph != 0)
        if (n_pieces := connected_components(graph, directed=False)[0]) > _MAX_PIECES:
            raise InputError("cluster.too_many_pieces", count=n_pieces, most=_MAX_PIECES)
        if n_pieces > 1:
            warn(HaoguaWarning("cluster.pieces", count=n_pieces), stacklevel=7)
        edges = edges_of(graph, PointSet(points, np.arange(len(points)), space))
        merges = constrained_merges(points, edges, self.linkage)
        return MergeTree(self.linkage, space, space.to_keep(points), *merges, is_constrained=True)

    def _check_state(self, learned: Learned[Clustering[MergeTree]]) -> None:
        learned.state.check(learned.schema.level_counts)
        learned.state.method.check(len(learned.state.labels), len(learned.state.sizes), learned.schema.level_counts)

    def _nearest(self, table: Encoded) -> Neighbors:
        space, points = self._method.space, self._method.points
        queries = space.transform(checked_values(table, space))
        return PointSet(points, np.arange(len(points)), space).nearest(queries, 1, threads_of(self.n_jobs))

    def _labels(self, table: Encoded) -> Integers:
        return self.labels_[self._nearest(table).rows[:, 0]]

    def _reasons(self, row: Encoded) -> list[Block]:
        distances, rows = self._nearest(row)
        return [Note(Phrase("cluster.nearest_row", row=int(rows[0, 0]) + 1, distance=distances[0, 0]))]
