"""The fitted state that all embeddings share. Training rows keep their coordinates, and the method embeds new rows."""

from dataclasses import dataclass, field
from typing import Generic, Protocol, TypeVar

import numpy as np

from haogua.algorithms.arrays import Floats, Integers, require
from haogua.algorithms.data.design import Design
from haogua.algorithms.data.points import check_points, find_rows
from haogua.algorithms.neighbors.point_set import PointSet
from haogua.algorithms.neighbors.space import MetricSpace


class Embedder(Protocol):
    def transform(self, points: PointSet, coords: Floats, queries: Floats, n_threads: int) -> Floats:
        """Embed one or more new points, each independently of the others."""

    def check(self, points: Floats, n_components: int) -> None: ...


Method = TypeVar("Method", bound=Embedder)


@dataclass(frozen=True)
class Embedding(Generic[Method]):
    design: Design
    points: Floats
    """The distinct training rows, whose coordinates are `coords`."""
    coords: Floats = field(metadata={"stored_as": "places"})
    embedding: Floats
    """The coordinates of every row of the training table."""
    method: Method
    space: MetricSpace | None = None
    """None for Euclidean distance."""
    items: Integers | None = None
    """For precomputed distances, the column of each of `points`."""

    @property
    def point_set(self) -> PointSet:
        return PointSet(self.points, np.arange(len(self.points)) if self.items is None else self.items, self.space)

    def transform(self, queries: Floats, n_threads: int) -> Floats:
        known = find_rows(self.points, queries)
        coords = self.coords[known]
        if (known < 0).any():
            coords[known < 0] = self.method.transform(self.point_set, self.coords, queries[known < 0], n_threads)
        return coords

    def check(self, level_counts: Integers) -> None:
        self.design.check(level_counts)
        if self.space:
            self.space.check_points(self.points, level_counts)
            self.space.check_items(self.items, len(self.points))
            require(len(self.space.design) == len(self.design), "design of the distance")
        else:
            check_points(self.points, len(self.design))
        require(self.items is None or (self.space and self.space.is_precomputed), "items")
        require(self.items is None or len(self.embedding) == len(level_counts), "number of items")
        require(self.coords.ndim == 2 and self.coords.size and len(self.coords) == len(self.points) > 1, "places")
        for coords in self.coords, self.embedding:
            check_points(coords, self.coords.shape[1])
        self.method.check(self.points, self.coords.shape[1])


def extend_to_all(
    points: PointSet, landmarks: Integers, fitted: tuple[Floats, Method], n_threads: int
) -> tuple[Floats, Method]:
    """Extend an embedding of the landmarks to all points, by embedding the others as new points."""
    coords, method = np.zeros((len(points), fitted[0].shape[1])), fitted[1]
    coords[landmarks] = fitted[0]
    if len(rest := np.setdiff1d(np.arange(len(points)), landmarks)):
        coords[rest] = method.transform(points, coords, points.points[rest], n_threads)
    return coords, method
