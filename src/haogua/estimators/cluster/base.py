"""The base class of the clusterers, which can all assign a new row to a cluster and explain the assignment."""

from abc import abstractmethod
from dataclasses import replace
from typing import Any, Generic, NamedTuple, Self

import numpy as np
from sklearn.base import ClusterMixin

from haogua.algorithms.arrays import Floats, Integers, Matrix
from haogua.algorithms.cluster.fitted import Clustering, Method
from haogua.algorithms.cluster.metrics import MAX_CLUSTERS_TRIED, KScores, cluster_means
from haogua.algorithms.data.design import Design
from haogua.algorithms.data.parts import Parts, Shard, one_shard
from haogua.algorithms.data.points import distinct_points
from haogua.display.blocks import Block
from haogua.display.working import Working
from haogua.distributed.sharding import is_partitioned
from haogua.errors import InputError
from haogua.estimators.base.estimator import Unsupervised
from haogua.estimators.base.lazy import lazy_on_dask
from haogua.estimators.base.points import learn_points, points_of
from haogua.estimators.base.training import Unlabelled
from haogua.explain.cluster.base import explain_membership
from haogua.phrases import Phrase
from haogua.tables.alignment import refuse_other_orders
from haogua.tables.encoding import Encoded


class ClusterResult(NamedTuple, Generic[Method]):
    labels: Integers
    n_clusters: int
    method: Method
    choice: KScores | None = None


class Clusterer(ClusterMixin, Unsupervised[Clustering[Method]]):  # type: ignore[misc]
    @abstractmethod
    def _cluster(self, rows: Unlabelled, design: Design, points: Floats) -> ClusterResult[Method]: ...

    @abstractmethod
    def _labels(self, table: Encoded) -> Integers: ...

    @abstractmethod
    def _reasons(self, row: Encoded) -> list[Block]: ...

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Learn from a table as it is. `y` is ignored, and a `sample_weight` of 2 means the row twice."""
        if is_partitioned(X):
            return super().fit(X, y, sample_weight)
        refuse_other_orders(X=X, y=y, sample_weight=sample_weight)
        table = self._encode_to_fit(X)
        learned = self._fit_encoded(X, table, sample_weight).learned_
        if len(learned.state.labels) < table.n_rows:  # rows of weight 0 are labelled as new rows
            self._keep(replace(learned, state=replace(learned.state, labels=self._labels(self._encode(table)))))
        return self

    def fit_predict(self, X: Any, y: Any = None, **options: Any) -> Integers:
        """Fit, and give each row's cluster."""
        self.fit(X, y, **options)
        return self.predict(X) if is_partitioned(X) else self.labels_

    @lazy_on_dask
    def predict(self, X: Any) -> Integers:
        """Each row's cluster, counting from 0."""
        return self._labels(self._encode(X))

    def explain_prediction(self, row: Any) -> Working:
        """Show why one row belongs to its cluster, and set it beside that cluster's means."""
        table = self._encode_row(row)
        return explain_membership(self._learned.state, table, int(self._labels(table)[0]), self._reasons(table))

    @property
    def labels_(self) -> Integers:
        """The cluster of each training row."""
        if not len(labels := self._learned.state.labels):
            raise AttributeError(Phrase("distributed.no_rows_remembered").say())
        return labels

    @property
    def n_clusters_(self) -> int:
        return len(self._learned.state.sizes)

    @property
    def _method(self) -> Method:
        return self._learned.state.method

    def _points(self, table: Encoded) -> Floats:
        return points_of(table, self._learned.state.design)

    def _learn(self, rows: Unlabelled) -> Clustering[Method]:
        design, points = learn_points(rows, scale=self.scale)
        found = self._cluster(rows, design, points)
        sizes, means = cluster_means(points, rows.weights, found.labels, found.n_clusters)
        return Clustering(design, found.labels, sizes, means, found.choice, found.method)


def counts_to_try(wanted: int | str, points: Floats | Parts[Shard], min_k: int = 2) -> list[int]:
    """The number of clusters that was asked for, or those that "auto" chooses among."""
    shards = points if isinstance(points, Parts) else one_shard(points, np.ones(len(points)))
    max_k = min(MAX_CLUSTERS_TRIED, max(shards.n_rows // 2, 2)) if wanted == "auto" else int(wanted)
    # The first few rows nearly always include enough distinct ones.
    if (n_distinct := shards.first(lambda own: len(_distinct(own.values[: 4 * max_k])))) < max_k:
        some = shards.map(lambda own: _distinct(own.values)[:max_k])
        n_distinct = len(some.merged(lambda first, second: _distinct(np.vstack([first, second]))[:max_k]))
    if wanted == "auto":
        return list(range(min(min_k, n_distinct), min(max_k, n_distinct) + 1))
    if max_k > n_distinct:
        raise InputError("cluster.too_few_rows", wanted=max_k, count=n_distinct)
    return [max_k]


def _distinct(points: Matrix) -> Floats:
    return distinct_points(np.ascontiguousarray(points, np.float64), np.ones(len(points)))[0]
