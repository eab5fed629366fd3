"""k-means, and k-prototypes where the table has categories."""

from collections.abc import Callable
from typing import Any, ClassVar, cast

import numpy as np

from haogua.algorithms.arrays import Floats, Integers
from haogua.algorithms.cluster.assignment import nearest_centres
from haogua.algorithms.cluster.fitted import Clustering, category_columns
from haogua.algorithms.cluster.kmeans import (
    KMeansFit,
    KMeansParams,
    Shards,
    choose_k,
    find_centres,
    labels_of,
    share_spent_choosing,
)
from haogua.algorithms.cluster.kmeans_sums import ClusterStats, Labelling
from haogua.algorithms.cluster.metrics import KScores, cluster_means
from haogua.algorithms.cluster.sparse_assignment import SparseAssignment
from haogua.algorithms.data.design import Design
from haogua.algorithms.data.distances import squared_distances
from haogua.algorithms.data.parts import Parts, Shard, one_shard
from haogua.algorithms.data.points import MAX_COORDINATE
from haogua.algorithms.data.sparse_points import SparsePoints, one_hot_points
from haogua.algorithms.runtime.progress import progress_between
from haogua.algorithms.runtime.threads import blocks
from haogua.display.blocks import Block
from haogua.display.working import Working
from haogua.distributed.sharding import MAX_ROWS_REMEMBERED, Sharded
from haogua.errors import InputError
from haogua.estimators.base.estimator import Distributable, Learned, Projection
from haogua.estimators.base.parameters import AUTO, FLAG, Allowed, one_of, real, seed_of, threads_of, whole
from haogua.estimators.base.points import design_of_points, floats_or_nan, points_of, sharded_points
from haogua.estimators.base.sparse_points import is_mostly_zeros, learn_sparse_points, points_in_own_layout
from haogua.estimators.base.training import Unlabelled
from haogua.estimators.cluster.base import Clusterer, ClusterResult, counts_to_try
from haogua.explain.cluster.kmeans import distance_blocks, explain_kmeans
from haogua.phrases import Phrase
from haogua.tables.alignment import refuse_other_orders
from haogua.tables.encoding import Encoded, encode
from haogua.tables.frames import source_of
from haogua.tables.schema import Schema
from haogua.tables.target import row_weights

_Draw = Callable[[int, int], Floats]

_CELLS_LABELLED_AT_ONCE = 4_000_000


class KMeans(Projection[Clustering[KMeansFit]], Clusterer[KMeansFit], Distributable[Clustering[KMeansFit]]):
    """k-means clustering: finds centres that minimise the inertia, the rows' summed squared distance to the nearest.

    A centre has the mean of each number and the most common level of each category. Another level adds 2 to the
    squared distance, which is what a standardised number adds between two random rows. `transform` gives the distance
    to each centre. A sparse matrix stays sparse.

    Parameters
    ----------
    n_clusters : int or "auto"
        "auto" tries 2 to 10 on up to 10,000 rows, for up to 20 iterations a start, and keeps the number with the
        highest silhouette.
    init : "k-means++", "random", a table or a function
        How the first centres are drawn, or those centres themselves, as rows with the table's columns. A function
        takes the rows, `n_clusters` and `random_state`, and returns centres. Both are laid out as `cluster_centers_`.
    n_init : int or "auto"
        How many starts are drawn, of which the best result is kept. "auto" is 10.
    max_iter : int
        The maximum number of iterations from one start.
    tol : float
        It stops once the centres' summed squared shift is at most this fraction of the columns' mean variance.
    algorithm, copy_x, verbose
        They have no effect. "lloyd" and "elkan" reach the same centres, and the table is never changed.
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
    _keeps_sparse = True
    _allowed: ClassVar[dict[str, Allowed]] = {
        "n_clusters": AUTO | whole(1),
        "init": one_of("k-means++", "random")
        | Allowed(
            lambda value: callable(value) or (not isinstance(value, str) and hasattr(value, "__len__")),
            Phrase("cluster.rows_to_start"),
        ),
        "n_init": AUTO | whole(1),
        "max_iter": whole(1),
        "tol": real("[0, inf)"),
        "algorithm": one_of("lloyd", "elkan"),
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
        algorithm: str = "lloyd",
        copy_x: bool = True,
        verbose: int = 0,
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

    def _learn(self, rows: Unlabelled) -> Clustering[KMeansFit]:
        table, points = rows.table, None
        if table.sparse is not None:
            design, points = learn_sparse_points(rows, scale=self.scale)
        elif table.schema.level_counts.any():
            design = design_of_points(rows.as_sharded(), scale=self.scale)
            points = one_hot_points(design, table.values) if is_mostly_zeros(table, design) else None
        if points is None:
            return super()._learn(rows)
        counts, draw = counts_to_try(self.n_clusters, points.fingerprints()), self._own_draw(table, design)
        _, found, choice = self._find(one_shard(cast(Floats, points), rows.weights), counts, table.schema, design, draw)
        labels = self._nearest(table, design, found.centres)  # as `predict` does, so that a tie falls the same way
        sizes, means = cluster_means(points, rows.weights, labels, len(found.centres))
        return Clustering(design, labels, sizes, means, choice, found)

    def _cluster(self, rows: Unlabelled, design: Design, points: Floats) -> ClusterResult[KMeansFit]:
        counts, draw = counts_to_try(self.n_clusters, points), self._own_draw(rows.table, design)
        shards, found, choice = self._find(one_shard(points, rows.weights), counts, rows.table.schema, design, draw)
        return ClusterResult(labels_of(shards, Labelling(found.centres)), len(found.centres), found, choice)

    def _learn_sharded(self, table: Sharded) -> Clustering[KMeansFit]:
        if callable(self.init):
            raise InputError("cluster.own_draw_on_dask")
        schema, (design, points) = table.schema, sharded_points(table, scale=self.scale)
        shards, found, choice = self._find(points, counts_to_try(self.n_clusters, points), schema, design, None)
        final = Labelling(found.centres)
        labels = np.zeros(0, np.int64)
        if table.every_row.n_rows <= MAX_ROWS_REMEMBERED:
            every_point = table.every_row.map(lambda own: points_of(Encoded(schema, own.values), design))
            labels = np.concatenate(every_point.map(lambda own: nearest_centres(own, final.centres)).gather())
        return Clustering(design, labels, *_sizes_and_means(shards, final), choice, found)

    def _own_draw(self, table: Encoded, design: Design) -> _Draw | None:
        if not callable(self.init):
            return None
        rows = points_of(table, design) * design.scales + design.centres if table.sparse is None else table.sparse

        def draw(k: int, seed: int) -> Floats:
            drawn = self.init(rows, k, random_state=np.random.RandomState(seed % 2**32))
            centres = floats_or_nan(drawn.toarray() if hasattr(drawn, "toarray") else drawn)
            if centres.shape != (k, len(design)) or not (np.abs(centres) <= MAX_COORDINATE).all():
                raise InputError("cluster.bad_draw", rows=k, columns=len(design))
            return (centres - design.centres) / design.scales

        return draw

    def _find(
        self, points: Parts[Shard], counts: list[int], schema: Schema, design: Design, draw: _Draw | None
    ) -> tuple[Shards, KMeansFit, KScores | None]:
        params = KMeansParams(
            10 if self.n_init == "auto" else int(self.n_init),
            int(self.max_iter),
            float(self.tol),
            category_columns(design),
            not isinstance(self.init, str) or self.init == "k-means++",
            seed_of(self.random_state),
            threads_of(self.n_jobs),
            draw,
        )
        choice, spent = None, 0.0
        init: int | Floats = counts[0]
        if not (draw or isinstance(self.init, str)):
            init = points_of(encode(schema, source_of(self.init), "KMeans"), design)
            if self.n_clusters not in ("auto", len(init)):
                raise InputError("cluster.other_starts", given=len(init), wanted=self.n_clusters)
        elif len(counts) > 1:
            with progress_between(0, spent := share_spent_choosing(points.n_rows)):
                init, choice = choose_k(points, counts, params)
        with progress_between(spent, 1):
            return *find_centres(points, init, params), choice

    def _check_state(self, learned: Learned[Clustering[KMeansFit]]) -> None:
        learned.state.check(learned.schema.level_counts)
        learned.state.method.check(*learned.state.means.shape)

    def _labels(self, table: Encoded) -> Integers:
        return self._nearest(table, self._learned.state.design, self._method.centres)

    def _nearest(self, table: Encoded, design: Design, centres: Floats) -> Integers:
        n_threads = threads_of(self.n_jobs)
        if table.sparse is None and is_mostly_zeros(table, design):
            parts = blocks(table.n_rows, 1 + _CELLS_LABELLED_AT_ONCE // len(design))
            matrices = (points_of(Encoded(table.schema, table.values[rows]), design) for rows in parts)
            return np.concatenate([nearest_centres(own, centres, n_threads) for own in matrices])
        points = points_in_own_layout(table, design)
        if isinstance(points, SparsePoints):
            return SparseAssignment(points, n_threads).to(centres)
        return nearest_centres(points, centres, n_threads)

    def _reasons(self, row: Encoded) -> list[Block]:
        return distance_blocks(self._coordinates(row)[0])

    def _coordinates(self, table: Encoded) -> Floats:
        points, n_threads = points_in_own_layout(table, self._learned.state.design), threads_of(self.n_jobs)
        if isinstance(points, SparsePoints):
            return np.sqrt(SparseAssignment(points, n_threads).squares(self._method.centres))
        return np.sqrt(squared_distances(points, self._method.centres, n_threads))

    def _count_coordinates(self) -> int:
        return self.n_clusters_


def _sizes_and_means(shards: Shards, final: Labelling) -> tuple[Floats, Floats]:
    sizes, means = shards.map(lambda shard: shard.cluster_stats(None, final)).merged(ClusterStats.merged).means
    return sizes[:, 0], means
