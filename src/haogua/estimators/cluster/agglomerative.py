"""Agglomerative (hierarchical) clustering."""

from typing import Any, ClassVar, Self

import numpy as np

from haogua.algorithms.arrays import Floats, Integers
from haogua.algorithms.cluster.agglomerative import MergeTree, merge_all, needs_all_distances
from haogua.algorithms.cluster.fitted import Clustering
from haogua.algorithms.cluster.metrics import choose_by_silhouette
from haogua.algorithms.data.design import Design
from haogua.algorithms.neighbors.search import Index, Neighbors
from haogua.display.blocks import Block, Note
from haogua.display.working import Working
from haogua.errors import InputError
from haogua.estimators.base.distance import MINKOWSKI_P, checked_values, learn_space
from haogua.estimators.base.estimator import Learned
from haogua.estimators.base.parameters import AUTO, FLAG, NONE, Allowed, one_of, real, threads_of, whole
from haogua.estimators.base.points import check_square_memory
from haogua.estimators.base.training import Unlabelled
from haogua.estimators.cluster.base import Clusterer, ClusterResult, counts_to_try
from haogua.explain.cluster.agglomerative import explain_hierarchy
from haogua.phrases import Phrase
from haogua.tables.encoding import Encoded

_MAX_ROWS = 100_000


class AgglomerativeClustering(Clusterer[MergeTree]):
    """Hierarchical clustering: starts from single rows, and repeatedly merges the two nearest groups.

    A new row takes the cluster of the nearest training row. Time grows with the square of the rows, and more than
    100,000 are refused. With "complete" or "average" so does memory, and the limit is about 22,000.

    Parameters
    ----------
    n_clusters : int, "auto" or None
        "auto" tries 2 to 10, and keeps the number with the highest silhouette. None goes with `distance_threshold`.
    metric : "euclidean", "manhattan", "chebyshev" or "cosine"
        The distance between two rows. "ward" takes only the first. The others keep all distances in memory.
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
        "metric": one_of(*MINKOWSKI_P, "cosine"),
        "linkage": one_of("ward", "single", "complete", "average"),
        "distance_threshold": NONE | real("(0, inf)"),
        "scale": FLAG,
    }

    def __init__(
        self,
        n_clusters: int | str | None = 2,
        *,
        metric: str = "euclidean",
        linkage: str = "ward",
        distance_threshold: float | None = None,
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
        if needs_all_distances(len(points), space, self.linkage):
            check_square_memory("cluster.too_many_to_merge", len(points), 1)
        counts = counts_to_try(self.n_clusters or 1, points)
        merged, choice = merge_all(points, space, self.linkage), None
        k = counts[0] if self.n_clusters else 1 + int(np.count_nonzero(merged.heights >= self.distance_threshold))
        if len(counts) > 1:
            k, choice = choose_by_silhouette(points, rows.weights, {k: merged.cut(k) for k in counts}, 0)
        return ClusterResult(merged.cut(k), k, merged, choice)

    def _check_state(self, learned: Learned[Clustering[MergeTree]]) -> None:
        learned.state.check(learned.schema.level_counts)
        learned.state.method.check(len(learned.state.labels), len(learned.state.sizes), learned.schema.level_counts)

    def _nearest(self, table: Encoded) -> Neighbors:
        space = self._method.space
        index, queries = Index(self._method.points, space.metric), space.transform(checked_values(table, space))
        distances, rows = index.nearest(queries, 1, threads_of(self.n_jobs))
        return Neighbors(space.to_metric(distances), rows)

    def _labels(self, table: Encoded) -> Integers:
        return self.labels_[self._nearest(table).rows[:, 0]]

    def _reasons(self, row: Encoded) -> list[Block]:
        distances, rows = self._nearest(row)
        return [Note(Phrase("cluster.nearest_row", row=int(rows[0, 0]) + 1, distance=distances[0, 0]))]
