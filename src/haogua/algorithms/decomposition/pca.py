"""Principal component analysis (PCA; Pearson, 1901), by eigendecomposition, or by a full or truncated SVD."""

import math
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from scipy import linalg

from haogua.algorithms.arrays import Floats, require, require_finite
from haogua.algorithms.data.moments import mean_of, scatter_about
from haogua.algorithms.data.parts import InMemory, Parts, Shard, one_shard
from haogua.algorithms.data.sparse_points import SparsePoints
from haogua.algorithms.decomposition.minka import likeliest_count
from haogua.algorithms.decomposition.truncated_svd import Centred, lanczos_projection, randomized_projection
from haogua.algorithms.runtime.blas import one_blas_thread

Solver: TypeAlias = Literal["full", "covariance_eigh", "randomized", "arpack"]

MAX_COLUMNS_SHOWN = 30
N_OVERSAMPLES, POWER_ITERATIONS = 20, 7
TRUNCATED = "randomized", "arpack"


class PCAParams(NamedTuple):
    wanted: float | None
    """A number of components or, below 1, the share of the variance that they must exceed. None is Minka's choice."""
    solver: Solver
    n_oversamples: int = N_OVERSAMPLES
    n_iterations: int = POWER_ITERATIONS
    tolerance: float = 0.0
    seed: int = 0
    n_threads: int = 1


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

    @property
    def noise_variance(self) -> float:
        n_left = min(round(self.n_rows), len(self.mean)) - len(self.axes)
        left = max(self.total_variance - float(self.variances[: len(self.axes)].sum()), 0.0)
        return left / n_left if n_left > 0 else 0.0

    @property
    def model_variances(self) -> Floats:
        """The eigenvalues of probabilistic PCA's covariance (Tipping and Bishop, 1999). All the others are noise."""
        noise = np.full(len(self.mean) - len(self.axes), self.noise_variance)
        return np.concatenate([np.maximum(self.variances[: len(self.axes)], self.noise_variance), noise])

    @one_blas_thread()
    def scores(self, points: Floats | SparsePoints) -> Floats:
        if isinstance(points, SparsePoints):
            return np.asarray(points.csr @ self.axes.T + self.axes @ (points.origin - self.mean))
        return (points - self.mean) @ self.axes.T

    @one_blas_thread()
    def covariance_power(self, exponent: int) -> Floats:
        """The model's covariance for an exponent of 1, and its precision for -1."""
        powers, count = self.model_variances**exponent, len(self.axes)
        rest = powers[-1] if count < len(powers) else 0.0
        matrix: Floats = (self.axes.T * (powers[:count] - rest)) @ self.axes
        matrix[np.diag_indices_from(matrix)] += rest
        return matrix

    def log_likelihoods(self, points: Floats | SparsePoints) -> Floats:
        variances, squares = self.model_variances, self.scores(points) ** 2
        distances = (squares / variances[: len(self.axes)]).sum(axis=1)
        if len(self.axes) < len(variances):
            if isinstance(points, SparsePoints):
                totals = points.squares_to(*points.as_columns(self.mean[None]))[:, 0]
            else:
                totals = ((points - self.mean) ** 2).sum(axis=1)
            distances += np.maximum(totals - squares.sum(axis=1), 0) / self.noise_variance
        return np.asarray(-(distances + np.log(2 * math.pi * variances).sum()) / 2)

    def check(self, n_columns: int) -> None:
        require(self.axes.ndim == 2 and 1 <= len(self.axes) <= self.variances.size, "number of components")
        require_finite(self.mean, (n_columns,), "mean")
        require_finite(self.axes, (len(self.axes), n_columns), "components")
        require_finite(self.variances, (self.variances.size,), "variances")
        require_finite(self.covariance, (min(n_columns, MAX_COLUMNS_SHOWN),) * 2, "covariance")
        require(self.variances.min() >= 0 and self.total_variance >= 0 and 0 < self.n_rows < np.inf, "variances")


def choose_solver(n_rows: int, n_columns: int, wanted: float | None, *, is_sparse: bool = False) -> Solver:
    """An exact solver, unless the table is dense, both dimensions are large and only a few components are wanted."""
    shorter, count = min(n_rows, n_columns), wanted if wanted and wanted >= 1 else math.inf
    if is_sparse:
        is_narrow = n_columns <= min(n_rows, max(300, 10 * count))
        return "covariance_eigh" if is_narrow else "arpack" if count <= shorter else "full"
    if shorter > 2000 and count < shorter / 10:
        return "randomized"
    return "covariance_eigh" if n_rows >= 10 * n_columns else "full"


def principal_components(points: Floats | SparsePoints, weights: Floats, wanted: float) -> Components:
    solver = choose_solver(len(points), points.shape[1], wanted, is_sparse=isinstance(points, SparsePoints))
    if isinstance(points, SparsePoints):
        if solver != "full":
            return sparse_components(points, weights, PCAParams(wanted, solver))
        points = points.dense()
    return components_of(one_shard(points, weights), PCAParams(wanted, solver))


@one_blas_thread()
def components_of(points: Parts[Shard], params: PCAParams) -> Components:
    weight, mean = mean_of(points)
    divisor, n_threads = max(float(weight) - 1, 1.0), params.n_threads
    if params.solver == "covariance_eigh":
        covariance = points.total(lambda own: scatter_about(mean, own.values, own.weights, n_threads)) / divisor
        return _from_covariance(covariance, mean, float(weight), params)
    centred = _centred_rows(points, mean, divisor)
    first, total = centred[:, :MAX_COLUMNS_SHOWN], float(np.einsum("rc,rc->", centred, centred))
    return _keep(*_by_svd(centred, total, params), mean, total, float(weight), first.T @ first, params)


@one_blas_thread()
def sparse_components(points: SparsePoints, weights: Floats, params: PCAParams) -> Components:
    """For any solver but "full", which needs the dense table."""
    csr, weight = points.csr, float(weights.sum())
    roots, offset = np.sqrt(weights / max(weight - 1, 1.0)), csr.T @ weights / weight
    cells = csr.data * np.repeat(roots, np.diff(csr.indptr))
    centred = Centred(type(csr)((cells, csr.indices, csr.indptr), csr.shape), roots, offset)
    if params.solver == "covariance_eigh":
        return _from_covariance(centred.gram(), points.origin + offset, weight, params)
    total = max(float(cells @ cells - (roots @ roots) * (offset @ offset)), 0.0)
    first = Centred(centred.matrix[:, :MAX_COLUMNS_SHOWN], roots, offset[:MAX_COLUMNS_SHOWN])
    return _keep(*_by_svd(centred, total, params), points.origin + offset, total, weight, first.gram(), params)


def _from_covariance(covariance: Floats, mean: Floats, weight: float, params: PCAParams) -> Components:
    variances, vectors = linalg.eigh(covariance, driver="evd")
    variances, total = np.maximum(variances[::-1], 0), max(float(covariance.trace()), 0.0)
    return _keep(variances, vectors.T[::-1], mean, total, weight, covariance, params)


def _by_svd(centred: Any, total: float, params: PCAParams) -> tuple[Floats, Floats]:
    """The variances and their axes."""
    count = int(params.wanted or 0) if params.solver in TRUNCATED else None
    if count and params.solver == "arpack" and total > 0:  # ARPACK fails on a matrix of zeros
        centred = lanczos_projection(centred, count, params.tolerance, total)
    elif count:
        width = count + min(params.n_oversamples, max(N_OVERSAMPLES, min(centred.shape)))
        centred = randomized_projection(centred, width, params.n_iterations, params.seed)
    if params.solver == "arpack":  # LAPACK is several times quicker on the tall form
        vectors, roots, _ = linalg.svd(centred.T, full_matrices=False)
        return roots[:count] ** 2, vectors.T
    _, roots, axes = linalg.svd(centred, full_matrices=False)
    return roots[:count] ** 2, axes


def _keep(
    variances: Floats, axes: Floats, mean: Floats, total: float, weight: float, covariance: Floats, params: PCAParams
) -> Components:
    if (wanted := params.wanted) is None:
        count = likeliest_count(variances, weight)
    else:
        count = int(wanted if wanted >= 1 else np.searchsorted(np.cumsum(variances), wanted * total, "right") + 1)
    shown = covariance[:MAX_COLUMNS_SHOWN, :MAX_COLUMNS_SHOWN].copy()
    kept = np.ascontiguousarray(with_fixed_signs(axes[:count].T).T)
    return Components(params.solver, mean, kept, variances, total, weight, shown)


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
