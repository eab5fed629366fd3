"""A fitted map, by any method: training rows have their places, and the method places the others."""

from dataclasses import dataclass
from typing import Generic, Protocol, TypeVar

import numpy as np

from haogua.algorithms.arrays import Floats, Integers, require
from haogua.algorithms.data.design import Design
from haogua.algorithms.data.points import check_points, positions_among


class Placing(Protocol):
    def place(self, points: Floats, places: Floats, queries: Floats, n_threads: int) -> Floats:
        """The places of new points, of which there is at least one. None depends on the others."""

    def check(self, points: Floats, n_components: int) -> None: ...


Method = TypeVar("Method", bound=Placing)


@dataclass(frozen=True)
class Map(Generic[Method]):
    design: Design
    points: Floats
    """One of each distinct training row."""
    places: Floats
    embedding: Floats
    """The place of every row of the training table."""
    method: Method

    def place(self, queries: Floats, n_threads: int) -> Floats:
        known = positions_among(self.points, queries)
        places = self.places[known]
        if (known < 0).any():
            places[known < 0] = self.method.place(self.points, self.places, queries[known < 0], n_threads)
        return places

    def check(self, level_counts: Integers) -> None:
        self.design.check(level_counts)
        check_points(self.points, len(self.design))
        require(self.places.ndim == 2 and self.places.size and len(self.places) == len(self.points) > 1, "places")
        for places in self.places, self.embedding:
            check_points(places, self.places.shape[1])
        self.method.check(self.points, self.places.shape[1])


def with_the_rest(
    points: Floats, landmarks: Integers, fitted: tuple[Floats, Method], n_threads: int
) -> tuple[Floats, Method]:
    """Given the landmarks' places, place the other points as new ones."""
    places, method = np.zeros((len(points), fitted[0].shape[1])), fitted[1]
    places[landmarks] = fitted[0]
    if len(rest := np.setdiff1d(np.arange(len(points)), landmarks)):
        places[rest] = method.place(points, places, points[rest], n_threads)
    return places, method
