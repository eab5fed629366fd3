"""How the rows of a table become points, so that each named distance is one that a search can use."""

import math
from dataclasses import dataclass
from typing import Literal, TypeAlias, TypeVar

import numpy as np

from haogua.algorithms.arrays import Floats, Integers, Matrix, require, require_finite
from haogua.algorithms.data.design import MISSING_FLAG, VALUE, Design, design_matrix
from haogua.algorithms.data.points import FARTHEST, check_points
from haogua.algorithms.neighbors.metrics import GOWER, Metric
from haogua.algorithms.runtime.blas import one_blas_thread

Family: TypeAlias = Literal["minkowski", "cosine", "mahalanobis", "gower"]
_Distances = TypeVar("_Distances", float, Floats)

_LEAST_VARIANCE = 1e-10


@dataclass(frozen=True)
class Space:
    family: Family
    p: float
    design: Design
    """For Gower's distance, a column for each feature, scaled by its range."""
    whitening: Floats | None = None
    """For Mahalanobis's distance, a matrix W whose W Wᵀ is the distance's own."""

    @property
    def metric(self) -> Metric:
        return GOWER if self.family == "gower" else Metric(self.p)

    @property
    def is_euclidean(self) -> bool:
        return self.family == "minkowski" and self.p == 2

    def place(self, values: Matrix) -> Floats:
        if self.family == "gower":
            with np.errstate(over="ignore"):
                points = (values - self.design.centres) / self.design.scales
            ticks = self.design.levels == MISSING_FLAG
            points[:, ticks] = np.isnan(points[:, ticks])
        else:
            points = design_matrix(self.design, values)
        points = np.clip(points, -FARTHEST, FARTHEST)  # Gower's gaps stop at 1, and the others refuse such rows
        if self.whitening is not None:
            with one_blas_thread():
                return (points - (self.design.fills - self.design.centres) / self.design.scales) @ self.whitening
        return _directions(points) if self.family == "cosine" else points

    def named_distances(self, between_points: _Distances) -> _Distances:
        """Between unit vectors, 1 − cos is half the squared distance."""
        return between_points**2 / 2 if self.family == "cosine" else between_points

    def between_points(self, named_distance: float) -> float:
        return math.sqrt(2 * named_distance) if self.family == "cosine" else named_distance

    def check_points(self, points: Floats, level_counts: Integers) -> None:
        """For a model that keeps its rows as they were placed."""
        self.check(level_counts)
        known = np.where(np.isnan(points), 0.0, points) if self.family == "gower" else points
        check_points(known, len(self.design) + (self.family == "cosine"))

    def check(self, level_counts: Integers) -> None:
        self.design.check(level_counts)
        require(self.p >= 1 and len(self.design), "order of the distance")
        require(self.family != "gower" or len(self.design) == len(level_counts), "ranges")
        if self.whitening is not None:
            require_finite(self.whitening, (len(self.design),) * 2, "whitening")


def range_design(values: Matrix, level_counts: Integers) -> Design:
    """Numbers from 0 to 1, and codes as they are. A category of one level is a tick or a blank, which are 1 apart."""
    lowest, highest = (np.nan_to_num(end.reduce(values, axis=0, dtype=np.float64)) for end in (np.fmin, np.fmax))
    is_number, features = (level_counts == 0) & (highest > lowest), np.arange(len(level_counts))
    levels = np.where((level_counts == 1) & np.isnan(values).any(axis=0), MISSING_FLAG, VALUE)
    return Design(features, levels, lowest, lowest, np.where(is_number, highest - lowest, 1.0))


@one_blas_thread()
def covariance_of(points: Floats, weights: Floats) -> Floats:
    moved = points - points[0]  # so that a constant column has exactly no variance
    moved -= np.average(moved, axis=0, weights=weights)
    covariance: Floats = (moved.T * weights) @ moved / max(weights.sum() - 1, 1)
    return covariance


@one_blas_thread()
def square_root(matrix: Floats, *, of_inverse: bool) -> Floats:
    """A W whose W Wᵀ is a positive semi-definite matrix or its inverse, leaving out the directions that it lacks."""
    # Whether a direction is lacking must not depend on the columns' units.
    units = np.sqrt(np.where(matrix.diagonal() > 0, matrix.diagonal(), 1.0))[:, None]
    sizes, directions = np.linalg.eigh(matrix / units / units.T)
    roots = np.sqrt(np.where(sizes > _LEAST_VARIANCE, sizes, np.inf if of_inverse else 0.0))
    root: Floats = directions / roots / units if of_inverse else directions * roots * units
    return root


def _directions(points: Floats) -> Floats:
    """Unit vectors. A row of zeros gets an axis of its own, at right angles to every other row."""
    lengths = np.linalg.norm(points, axis=1, keepdims=True)
    # Rounded, so that rows that are multiples of each other tie.
    return np.hstack([points / np.where(lengths > 0, lengths, 1.0), lengths == 0]).round(13)
