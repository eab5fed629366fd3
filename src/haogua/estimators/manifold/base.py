"""The base class of the embeddings, which can all transform new rows. A training row gets its fitted coordinates."""

from abc import abstractmethod
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np

from haogua.algorithms.arrays import Floats, Integers
from haogua.algorithms.data.points import distinct_points, draw_landmarks
from haogua.algorithms.manifold.fitted import Embedding, Method
from haogua.algorithms.neighbors.point_set import PointSet
from haogua.algorithms.neighbors.space import MetricSpace
from haogua.errors import HaoguaWarning, InputError, warn
from haogua.estimators.base.distance import METRIC_PARAMETERS, MINKOWSKI_P, checked_values, learn_space
from haogua.estimators.base.estimator import Learned, Projection, Unsupervised
from haogua.estimators.base.parameters import AUTO, FLAG, Allowed, seed_of, threads_of, whole
from haogua.estimators.base.points import check_square_memory, learn_points, points_of
from haogua.estimators.base.precomputed import TakesMetric
from haogua.estimators.base.training import Unlabelled
from haogua.tables.alignment import refuse_other_orders
from haogua.tables.encoding import Encoded


class EmbeddingModel(Projection[Embedding[Method]], TakesMetric[Embedding[Method]], Unsupervised[Embedding[Method]]):
    _allowed: ClassVar[dict[str, Allowed]] = {
        **METRIC_PARAMETERS,
        "n_components": whole(1, 1000),
        "n_neighbors": whole(1, 1000),
        "n_landmarks": AUTO | whole(2),
        "scale": FLAG,
    }

    @abstractmethod
    def _fit_embedding(self, points: PointSet, weights: Floats) -> tuple[Floats, Method]:
        """Embed two or more distinct points, and return their coordinates with the method's fitted state."""

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Learn from a table as it is. `y` is ignored, and a `sample_weight` of 2 means the row twice."""
        refuse_other_orders(X=X, y=y, sample_weight=sample_weight)
        table = self._encode_to_fit(X)
        learned = self._fit_encoded(X, table, sample_weight).learned_
        if len(learned.state.embedding) < len(table.values):  # rows of weight 0 are embedded as new rows
            self._keep(replace(learned, state=replace(learned.state, embedding=self._coordinates(self._encode(table)))))
        return self

    @property
    def embedding_(self) -> Floats:
        """The coordinates of each training row."""
        return self._learned.state.embedding

    @property
    def _method(self) -> Method:
        return self._learned.state.method

    def _learn(self, rows: Unlabelled) -> Embedding[Method]:
        if space := self._space(rows):
            design, matrix = space.design, space.transform(rows.table.values)
        else:
            design, matrix = learn_points(rows, scale=self.scale)
        points, weights, positions = distinct_points(matrix, rows.weights)
        if len(points) == 1:
            raise InputError("map.one_point")
        items = np.flatnonzero(rows.kept)[np.unique(positions, return_index=True)[1]]
        coords, method = self._fit_embedding(PointSet(points, items, space), weights)
        if (n_connected := getattr(method, "n_connected", 1)) > 1:
            warn(HaoguaWarning("map.pieces", count=n_connected), stacklevel=4)
        return Embedding(
            design, points, coords, coords[positions], method, space, items if self._is_precomputed else None
        )

    def _space(self, rows: Unlabelled) -> MetricSpace | None:
        """None for Euclidean distance."""
        p, metric_params = getattr(self, "p", 2), getattr(self, "metric_params", None)
        if not metric_params and MINKOWSKI_P.get(self._metric, (p or 2) if self._metric == "minkowski" else 0) == 2:
            return None
        return learn_space(rows.table, rows.weights, self._metric, p, metric_params, scale=bool(self.scale))

    def _landmarks(self, n_points: int, default_count: int) -> Integers:
        count = min(n_points, default_count if self.n_landmarks == "auto" else int(self.n_landmarks))
        check_square_memory("map.too_many_landmarks", count, 1 + n_points / count)
        return draw_landmarks(n_points, count, seed_of(self.random_state) if count < n_points else 0)

    def _check_state(self, learned: Learned[Embedding[Method]]) -> None:
        learned.state.check(learned.schema.level_counts)

    def _coordinates(self, table: Encoded) -> Floats:
        state = self._learned.state
        space = state.space
        points = space.transform(checked_values(table, space)) if space else points_of(table, state.design)
        return state.transform(points, threads_of(self.n_jobs))

    def _count_coordinates(self) -> int:
        return int(self._learned.state.coords.shape[1])
