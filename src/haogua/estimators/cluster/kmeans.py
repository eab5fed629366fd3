"""k-means, and k-prototypes where the table has categories."""

from typing import Any, ClassVar

import numpy as np

from haogua.algorithms.arrays import Floats, Integers
from haogua.algorithms.cluster.assignment import nearest_centres
from haogua.algorithms.cluster.fitted import Clustering, category_columns
from haogua.algorithms.cluster.kmeans import KMeansFit, KMeansParams, Shards, choose_k, find_centres, labels_of
from haogua.algorithms.cluster.kmeans_sums import ClusterStats, Labelling
from haogua.algorithms.cluster.metrics import KScores
from haogua.algorithms.data.design import Design
from haogua.algorithms.data.distances import squared_distances
from haogua.algorithms.data.parts import Parts, Shard, one_shard
from haogua.display.blocks import Block
from haogua.display.working import Working
from haogua.distributed.sharding import MAX_ROWS_REMEMBERED, Sharded
from haogua.errors import InputError
from haogua.estimators.base.estimator import Distributable, Learned, Projection
from haogua.estimators.base.parameters import AUTO, FLAG, Allowed, one_of, real, seed_of, threads_of, whole
from haogua.estimators.base.points import points_of, sharded_points
from haogua.estimators.base.training import Unlabelled
from haogua.estimators.cluster.base import Clusterer, ClusterResult, counts_to_try
from haogua.explain.cluster.kmeans import distance_blocks, explain_kmeans
from haogua.phrases import Phrase
from haogua.tables.alignment import refuse_other_orders
from haogua.tables.encoding import Encoded, encode
from haogua.tables.frames import source_of
from haogua.tables.schema import Schema
from haogua.tables.target import row_weights


class KMeans(Projection[Clustering[KMeansFit]], Clusterer[KMeansFit], Distributable[Clustering[KMeansFit]]):
    """k-means clustering: finds centres that minimise the inertia, the rows' summed squared distance to the nearest.

    A centre has the mean of each number and the most common level of each category. Another level adds 2 to the
    squared distance, which is what a standardised number adds between two random rows. `transform` gives the distance
    to each centre.

    Parameters
    ----------
    n_clusters : int or "auto"
        "auto" tries 2 to 10 on up to 10,000 rows, and keeps the number with the highest silhouette.
    init : "k-means++", "random" or a table
        How the first centres are drawn, or those centres themselves, as rows with the table's columns.
    n_init : int or "auto"
        How many starts are drawn, of which the best result is kept. "auto" is 10.
    max_iter : int
        The maximum number of iterations from one start.
    tol : float
        It stops once the centres' summed squared shift is at most this fraction of the columns' mean variance.
    scale : bool
        Whether to standardise the number columns first, so that their units don't matter.
    categorical : names, positions or a mask
        Number columns to take as categories.
    n_jobs : int or None
        Threads. The default is all usable cores. The model doesn't depend on it.
    random_state : int, generator or None
        The seed of the starts.
    """

    state_type = Clustering[KMeansFit]
    _allowed: ClassVar[dict[str, Allowed]] = {
        "n_clusters": AUTO | whole(1),
        "init": one_of("k-means++", "random")
        | Allowed(
            lambda value: not isinstance(value, str) and hasattr(value, "__len__"), Phrase("cluster.rows_to_start")
        ),
        "n_init": AUTO | whole(1),
        "max_iter": whole(1),
        "tol": real("[0, inf)"),
        "scale": FLAG,
    }

    def __init__(
        self,
        n_clusters: int | str = 8,
        *,
        init: Any = "k-means++",
        n_init: int | str = "auto",
        max_iter: int = 300,
        tol: float = 1e-4,
        scale: bool = False,
        categorical: Any = None,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self._store_parameters(locals())

    @property
    def cluster_centers_(self) -> Floats:
        """In the table's own units, with an indicator for each level of a category."""
        design = self._learned.state.design
        return self._method.centres * design.scales + design.centres

    @property
    def inertia_(self) -> float:
        """The training rows' summed squared distance to their centres."""
        return self._method.inertia

    @property
    def n_iter_(self) -> int:
        return len(self._method.moved)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Minus the rows' summed squared distance to their nearest centres."""
        refuse_other_orders(X=X, y=y, sample_weight=sample_weight)
        distances = self._coordinates(self._encode(X)).min(axis=1)
        return -float((row_weights(sample_weight, len(distances)) * distances**2).sum())

    def explain(self) -> Working:
        """Show the clusters, and the centres after each round."""
        return explain_kmeans(self._learned.state, self.schema_)

    def _counts_rows(self) -> bool:
        return False

    def _cluster(self, rows: Unlabelled, design: Design, points: Floats) -> ClusterResult[KMeansFit]:
        shards, found, choice = self._find(one_shard(points, rows.weights), rows.table.schema, design)
        return ClusterResult(labels_of(shards, Labelling(found.centres)), len(found.centres), found, choice)

    def _learn_sharded(self, table: Sharded) -> Clustering[KMeansFit]:
        schema, (design, points) = table.schema, sharded_points(table, scale=self.scale)
        shards, found, choice = self._find(points, schema, design)
        final = Labelling(found.centres)
        sizes, means = shards.map(lambda shard: shard.cluster_stats(None, final)).merged(ClusterStats.merged).means
        labels = np.zeros(0, np.int64)
        if table.every_row.n_rows <= MAX_ROWS_REMEMBERED:
            every_point = table.every_row.map(lambda own: points_of(Encoded(schema, own.values), design))
            labels = np.concatenate(every_point.map(lambda own: nearest_centres(own, final.centres)).gather())
        return Clustering(design, labels, sizes[:, 0], means, choice, found)

    def _find(self, points: Parts[Shard], schema: Schema, design: Design) -> tuple[Shards, KMeansFit, KScores | None]:
        params = KMeansParams(
            10 if self.n_init == "auto" else int(self.n_init),
            int(self.max_iter),
            float(self.tol),
            category_columns(design),
            not isinstance(self.init, str) or self.init == "k-means++",
            seed_of(self.random_state),
            threads_of(self.n_jobs),
        )
        counts, choice = counts_to_try(self.n_clusters, points), None
        init: int | Floats = counts[0]
        if not isinstance(self.init, str):
            init = points_of(encode(schema, source_of(self.init), "KMeans"), design)
            if self.n_clusters not in ("auto", len(init)):
                raise InputError("cluster.other_starts", given=len(init), wanted=self.n_clusters)
        elif len(counts) > 1:
            init, choice = choose_k(points, counts, params)
        return *find_centres(points, init, params), choice

    def _check_state(self, learned: Learned[Clustering[KMeansFit]]) -> None:
        learned.state.check(learned.schema.level_counts)
        learned.state.method.check(*learned.state.means.shape)

    def _labels(self, table: Encoded) -> Integers:
        return nearest_centres(self._points(table), self._method.centres, threads_of(self.n_jobs))

    def _reasons(self, row: Encoded) -> list[Block]:
        return distance_blocks(self._coordinates(row)[0])

    def _coordinates(self, table: Encoded) -> Floats:
        return np.sqrt(squared_distances(self._points(table), self._method.centres, threads_of(self.n_jobs)))

    def _count_coordinates(self) -> int:
        return self.n_clusters_
