"""What the maps have in common: each can place new rows, and gives a training row its fitted place back."""

from abc import abstractmethod
from dataclasses import replace
from typing import Any, ClassVar, Self

from haogua.algorithms.arrays import Floats, Integers
from haogua.algorithms.data.points import distinct_points, draw_landmarks
from haogua.algorithms.manifold.fitted import Map, Method
from haogua.errors import HaoguaWarning, InputError, warn
from haogua.estimators.base.estimator import Learned, Projection, Unsupervised
from haogua.estimators.base.parameters import AUTO, FLAG, Allowed, seed_of, threads_of, whole
from haogua.estimators.base.points import learn_points, points_of, refuse_vast_squares
from haogua.estimators.base.training import Unlabelled
from haogua.tables.alignment import refuse_other_orders
from haogua.tables.encoding import Encoded


class MapModel(Projection[Map[Method]], Unsupervised[Map[Method]]):
    _allowed: ClassVar[dict[str, Allowed]] = {
        "n_components": whole(1, 1000),
        "n_neighbors": whole(1, 1000),
        "n_landmarks": AUTO | whole(2),
        "scale": FLAG,
    }

    @abstractmethod
    def _fit_map(self, points: Floats, weights: Floats) -> tuple[Floats, Method]:
        """The places of at least two distinct points."""

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Learn from a table as it is. `y` is ignored, and a `sample_weight` of 2 means the row twice."""
        refuse_other_orders(X=X, y=y, sample_weight=sample_weight)
        table = self._encode_to_fit(X)
        learned = self._fit_encoded(X, table, sample_weight).learned_
        if len(learned.state.embedding) < len(table.values):  # rows without weight are placed as new ones
            self._keep(replace(learned, state=replace(learned.state, embedding=self._coordinates(self._encode(table)))))
        return self

    @property
    def embedding_(self) -> Floats:
        """The place of each training row."""
        return self._learned.state.embedding

    @property
    def _method(self) -> Method:
        return self._learned.state.method

    def _learn(self, rows: Unlabelled) -> Map[Method]:
        design, matrix = learn_points(rows, scale=self.scale)
        points, weights, positions = distinct_points(matrix, rows.weights)
        if len(points) == 1:
            raise InputError("map.one_point")
        places, method = self._fit_map(points, weights)
        if (n_pieces := getattr(method, "n_pieces", 1)) > 1:
            warn(HaoguaWarning("map.pieces", count=n_pieces), stacklevel=4)
        return Map(design, points, places, places[positions], method)

    def _landmarks(self, n_points: int, affordable: int) -> Integers:
        count = min(n_points, affordable if self.n_landmarks == "auto" else int(self.n_landmarks))
        refuse_vast_squares("map.too_many_landmarks", count, 1 + n_points / count)
        return draw_landmarks(n_points, count, seed_of(self.random_state) if count < n_points else 0)

    def _check_state(self, learned: Learned[Map[Method]]) -> None:
        learned.state.check(learned.schema.level_counts)

    def _coordinates(self, table: Encoded) -> Floats:
        state = self._learned.state
        return state.place(points_of(table, state.design), threads_of(self.n_jobs))

    def _count_coordinates(self) -> int:
        return int(self._learned.state.places.shape[1])
