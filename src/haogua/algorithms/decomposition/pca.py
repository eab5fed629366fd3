"""Principal component analysis (PCA; Pearson, 1901), by eigendecomposition, full SVD or randomized SVD."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np
from scipy import linalg

from haogua.algorithms.arrays import Floats, require, require_finite
from haogua.algorithms.data.moments import mean_of, scatter_about
from haogua.algorithms.data.parts import InMemory, Parts, Shard, one_shard
from haogua.algorithms.runtime.blas import one_blas_thread

Solver: TypeAlias = Literal["full", "covariance_eigh", "randomized"]

MAX_COLUMNS_SHOWN = 30
_N_OVERSAMPLES, _POWER_ITERATIONS = 20, 7


@dataclass(frozen=True)
class Components:
    solver: Solver
    mean: Floats
    axes: Floats
    """The components that are kept, of shape (n_components, n_columns)."""
    variances: Floats
    """The variance along every component that the solver found, kept or not."""
    total_variance: float
    n_rows: float
    covariance: Floats
    """The covariance of the first few columns, for the working."""

    @property
    def shares(self) -> Floats:
        return self.variances / (self.total_variance or 1.0)

    @one_blas_thread()
    def scores(self, points: Floats) -> Floats:
        return (points - self.mean) @ self.axes.T

    def check(self, n_columns: int) -> None:
        require(self.axes.ndim == 2 and 1 <= len(self.axes) <= self.variances.size, "number of components")
        require_finite(self.mean, (n_columns,), "mean")
        require_finite(self.axes, (len(self.axes), n_columns), "components")
        require_finite(self.variances, (self.variances.size,), "variances")
        require_finite(self.covariance, (min(n_columns, MAX_COLUMNS_SHOWN),) * 2, "covariance")
        require(self.variances.min() >= 0 and self.total_variance >= 0 and 0 < self.n_rows < np.inf, "variances")


def choose_solver(n_rows: int, n_columns: int, wanted: float) -> Solver:
    """An exact solver, unless both dimensions are large and only a few components are wanted."""
    shorter = min(n_rows, n_columns)
    if shorter > 2000 and 1 <= wanted < shorter / 10:
        return "randomized"
    return "covariance_eigh" if n_rows >= 10 * n_columns else "full"


def principal_components(points: Floats, weights: Floats, wanted: float) -> Components:
    return components_of(one_shard(points, weights), wanted, choose_solver(len(points), points.shape[1], wanted), 0, 1)


@one_blas_thread()
def components_of(points: Parts[Shard], wanted: float, solver: Solver, seed: int, n_threads: int) -> Components:
    """`wanted` is a number of components or, below 1, the share of the variance that they must exceed."""
    weight, mean = mean_of(points)
    divisor = max(float(weight) - 1, 1.0)
    if solver == "covariance_eigh":
        covariance = points.total(lambda own: scatter_about(mean, own.values, own.weights, n_threads)) / divisor
        variances, vectors = linalg.eigh(covariance, driver="evd")
        variances, axes, total = np.maximum(variances[::-1], 0), vectors.T[::-1], covariance.trace()
    else:
        centred = _centred_rows(points, mean, divisor)
        first = centred[:, :MAX_COLUMNS_SHOWN]
        covariance, total = first.T @ first, np.einsum("rc,rc->", centred, centred)
        reduced = _randomized_projection(centred, int(wanted), seed) if solver == "randomized" else centred
        _, roots, axes = linalg.svd(reduced, full_matrices=False)
        variances = roots[: int(wanted) if solver == "randomized" else None] ** 2
    count = int(wanted if wanted >= 1 else np.searchsorted(np.cumsum(variances), wanted * total, "right") + 1)
    shown = covariance[:MAX_COLUMNS_SHOWN, :MAX_COLUMNS_SHOWN].copy()
    kept = np.ascontiguousarray(with_fixed_signs(axes[:count].T).T)
    return Components(solver, mean, kept, variances, float(total), float(weight), shown)


def with_fixed_signs(vectors: Floats) -> Floats:
    """Flip each column so that its largest entry is positive. Of entries tied up to rounding, the first decides."""
    sizes = np.abs(vectors)
    largest = (sizes >= sizes.max(axis=0) * (1 - 1e-9)).argmax(axis=0)
    return vectors * np.where(vectors[largest, np.arange(len(largest))] < 0, -1.0, 1.0)


def _centred_rows(points: Parts[Shard], mean: Floats, divisor: float) -> Floats:
    """A matrix A with AᵀA = covariance: the centred rows or, for several shards, their R factor (tall-skinny QR)."""

    def centred(own: Shard) -> Floats:
        rows: Floats = own.values - mean
        rows *= np.sqrt(own.weights / divisor)[:, None]
        return rows

    if isinstance(points, InMemory) and len(points) == 1:
        return points.first(centred)
    triangles = points.map(lambda own: np.linalg.qr(centred(own), mode="r"))
    return np.asarray(triangles.merged(lambda upper, lower: np.linalg.qr(np.vstack([upper, lower]), mode="r")))


def _randomized_projection(matrix: Floats, count: int, seed: int) -> Floats:
    """A short matrix with nearly the same leading right singular vectors (randomized SVD; Halko et al., 2011)."""
    sketch = matrix @ np.random.default_rng(seed).standard_normal((matrix.shape[1], count + _N_OVERSAMPLES))
    for _ in range(_POWER_ITERATIONS):
        sketch = matrix @ np.linalg.qr(matrix.T @ np.linalg.qr(sketch).Q).Q
    reduced: Floats = np.linalg.qr(sketch).Q.T @ matrix
    return reduced
