"""Transforming rows into points, so that every `metric` is searched as a Minkowski, Gower or given distance."""

import math
from dataclasses import dataclass
from typing import Literal, TypeAlias, TypeVar, cast

import numpy as np

from haogua.algorithms.arrays import Floats, Integers, Matrix, require, require_finite
from haogua.algorithms.data.design import MISSING_FLAG, VALUE, Design, design_matrix
from haogua.algorithms.data.points import MAX_COORDINATE, check_points
from haogua.algorithms.neighbors.metrics import GOWER, Metric
from haogua.algorithms.neighbors.precomputed import PrecomputedIndex
from haogua.algorithms.neighbors.search import LEAF_SIZE, Algorithm, BaseIndex, Index
from haogua.algorithms.runtime.blas import one_blas_thread

MetricName: TypeAlias = Literal[
    "minkowski", "cosine", "mahalanobis", "gower", "sqeuclidean", "correlation", "haversine", "precomputed"
]
_Distances = TypeVar("_Distances", float, Floats)

_MIN_VARIANCE = 1e-10
_ON_A_SPHERE = "cosine", "correlation", "haversine"


@dataclass(frozen=True)
class MetricSpace:
    family: MetricName
    p: float
    design: Design
    """For Gower distance, a column for each feature, scaled by its range."""
    whitening: Floats | None = None
    """For Mahalanobis distance, a matrix W such that W Wᵀ is the inverse covariance."""

    @property
    def metric(self) -> Metric:
        return GOWER if self.family == "gower" else Metric(self.p)

    @property
    def is_euclidean(self) -> bool:
        return self.family == "minkowski" and self.p == 2

    @property
    def is_precomputed(self) -> bool:
        return self.family == "precomputed"

    def index(
        self, points: Floats, items: Integers | None, method: Algorithm = "auto", leaf_size: int = LEAF_SIZE
    ) -> BaseIndex:
        """`items` has each point's row in the training table, which is also its column of precomputed distances."""
        if not self.is_precomputed:
            return Index(points, self.metric, method, leaf_size)
        assert items is not None
        return PrecomputedIndex(points, items)

    def to_keep(self, points: Floats) -> Floats:
        """What a model needs of its training points to search them later. Precomputed distances come with a query."""
        return np.zeros((len(points), 0)) if self.is_precomputed else points.copy()

    def transform(self, values: Matrix) -> Floats:
        if self.is_precomputed:
            return np.ascontiguousarray(values, np.float64)
        if self.family == "gower":
            with np.errstate(over="ignore"):
                points = (values - self.design.centres) / self.design.scales
            is_indicator = self.design.levels == MISSING_FLAG
            points[:, is_indicator] = np.isnan(points[:, is_indicator])
        else:
            points = design_matrix(self.design, values)
        points = np.clip(points, -MAX_COORDINATE, MAX_COORDINATE)  # Gower caps differences; others reject such rows
        if self.whitening is not None:
            with one_blas_thread():
                return (points - (self.design.fills - self.design.centres) / self.design.scales) @ self.whitening
        if self.family == "haversine":
            latitudes, longitudes = points.T
            widths = np.cos(latitudes)
            return np.column_stack([widths * np.cos(longitudes), widths * np.sin(longitudes), np.sin(latitudes)])
        if self.family == "correlation":
            points = points - points[:, :1]  # so that a constant row becomes exactly 0
            points -= points.mean(axis=1, keepdims=True)
        return _unit_vectors(points) if self.family in _ON_A_SPHERE else points

    def to_metric(self, distances: _Distances) -> _Distances:
        """Convert search distances to the user's metric. Between unit vectors, 1 − cos is half the squared distance."""
        if self.family == "haversine":
            return cast(_Distances, 2 * np.arcsin(np.minimum(distances / 2, 1.0)))
        if self.family == "sqeuclidean":
            return distances**2
        return distances**2 / 2 if self.family in _ON_A_SPHERE else distances

    def from_metric(self, distance: float) -> float:
        if self.family == "haversine":
            return 2 * math.sin(distance / 2) if distance < math.pi else math.inf
        if self.family == "sqeuclidean":
            return math.sqrt(distance)
        return math.sqrt(2 * distance) if self.family in _ON_A_SPHERE else distance

    def check_points(self, points: Floats, level_counts: Integers) -> None:
        """Validate the transformed training rows of a loaded model."""
        self.check(level_counts)
        known = np.where(np.isnan(points), 0.0, points) if self.family == "gower" else points
        check_points(known, len(self.design) + (self.family in _ON_A_SPHERE))

    def check_kept(self, points: Floats, items: Integers | None, level_counts: Integers) -> None:
        """The same for the result of `to_keep`."""
        if self.is_precomputed:
            self.check(level_counts)
            require(points.shape[1:] == (0,), "shape of the points")
            self.check_items(items, len(points))
        else:
            self.check_points(points, level_counts)

    def check_items(self, items: Integers | None, n_points: int) -> None:
        if self.is_precomputed:
            require(items is not None and items.shape == (n_points,), "shape of the items")
            require(items is not None and ((items >= 0) & (items < len(self.design))).all(), "items")

    def check(self, level_counts: Integers) -> None:
        self.design.check(level_counts)
        require(self.p >= 1 and len(self.design), "order of the distance")
        require(self.family != "gower" or len(self.design) == len(level_counts), "ranges")
        require(not self.is_precomputed or len(self.design) == len(level_counts), "items")
        require(self.family != "haversine" or len(self.design) == 2, "latitude and longitude")
        require(self.whitening is None or self.family == "mahalanobis", "whitening")
        if self.whitening is not None:
            require_finite(self.whitening, (len(self.design),) * 2, "whitening")


def range_design(values: Matrix, level_counts: Integers) -> Design:
    """Min-max scale numbers and keep category codes. A one-level category with blanks becomes a 0/1 indicator."""
    lowest, highest = (np.nan_to_num(end.reduce(values, axis=0, dtype=np.float64)) for end in (np.fmin, np.fmax))
    is_number, features = (level_counts == 0) & (highest > lowest), np.arange(len(level_counts))
    levels = np.where((level_counts == 1) & np.isnan(values).any(axis=0), MISSING_FLAG, VALUE)
    return Design(features, levels, lowest, lowest, np.where(is_number, highest - lowest, 1.0))


@one_blas_thread()
def covariance_of(points: Floats, weights: Floats) -> Floats:
    centred = points - points[0]  # so that a constant column has exactly no variance
    centred -= np.average(centred, axis=0, weights=weights)
    covariance: Floats = (centred.T * weights) @ centred / max(weights.sum() - 1, 1)
    return covariance


@one_blas_thread()
def square_root(matrix: Floats, *, of_inverse: bool) -> Floats:
    """A matrix W such that W Wᵀ is a positive semi-definite matrix or its inverse, ignoring its null space."""
    # Scale to a correlation matrix, so that the numerical rank doesn't depend on the columns' units.
    units = np.sqrt(np.where(matrix.diagonal() > 0, matrix.diagonal(), 1.0))[:, None]
    eigenvalues, directions = np.linalg.eigh(matrix / units / units.T)
    roots = np.sqrt(np.where(eigenvalues > _MIN_VARIANCE, eigenvalues, np.inf if of_inverse else 0.0))
    root: Floats = directions / roots / units if of_inverse else directions * roots * units
    return root


def _unit_vectors(points: Floats) -> Floats:
    """Normalise rows to unit length. A row of zeros gets an extra axis, orthogonal to every other row."""
    lengths = np.linalg.norm(points, axis=1, keepdims=True)
    # Rounded, so that rows that are multiples of each other tie.
    return np.hstack([points / np.where(lengths > 0, lengths, 1.0), lengths == 0]).round(13)
