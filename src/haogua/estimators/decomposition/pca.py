"""Principal component analysis."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
from sklearn.utils import check_array

from haogua.algorithms.arrays import Floats
from haogua.algorithms.data.design import Design
from haogua.algorithms.decomposition.pca import (
    N_OVERSAMPLES,
    POWER_ITERATIONS,
    TRUNCATED,
    Components,
    PCAParams,
    choose_solver,
    components_of,
    sparse_components,
)
from haogua.algorithms.runtime.blas import one_blas_thread
from haogua.display.working import Working
from haogua.distributed.sharding import Sharded
from haogua.errors import InputError
from haogua.estimators.base.estimator import Distributable, Learned, Projection, Unsupervised
from haogua.estimators.base.lazy import lazy_on_dask
from haogua.estimators.base.parameters import AUTO, FLAG, Allowed, one_of, real, seed_of, threads_of, whole
from haogua.estimators.base.points import check_square_memory, sharded_points
from haogua.estimators.base.sparse_points import learn_sparse_points, points_in_own_layout
from haogua.estimators.base.training import Unlabelled
from haogua.explain.decomposition.pca import explain_components
from haogua.tables.encoding import Encoded

# The solvers hold about four arrays of this size, which makes 4 GB.
_MAX_DENSE_CELLS = 125_000_000


@dataclass(frozen=True)
class _PCAFit:
    design: Design
    components: Components
    whitens: bool


class PCA(Projection[_PCAFit], Unsupervised[_PCAFit], Distributable[_PCAFit]):
    """Projects the rows on the directions along which they vary most.

    A category counts as an indicator for each level, and a missing cell as its column's mean. The attributes are in
    those columns, after any scaling. A sparse matrix stays sparse, except with the "full" solver.

    Parameters
    ----------
    n_components : int, float, "mle" or None
        How many components to keep or, below 1, the share of the variance that they must exceed. "mle" takes the
        number with the highest Bayesian evidence (Minka, 2000). The default is all.
    copy, power_iteration_normalizer
        They have no effect: the table is never changed, and power iterations are always normalised by QR.
    whiten : bool
        Whether to give every coordinate a variance of 1.
    svd_solver : "auto", "full", "covariance_eigh", "arpack" or "randomized"
        "auto" takes the covariance's eigenvectors for a tall table and a full SVD for others. It takes the randomized
        one, which is approximate, for a few components of a table with over 2,000 rows and over 2,000 columns. For a
        sparse matrix of many columns it takes "arpack", which is exact and finds only the components that are wanted.
    tol : float
        The tolerance of "arpack" for the singular values. 0 is full precision.
    iterated_power, n_oversamples : int
        The randomized solver's power iterations ("auto" is 7), and the directions that it draws beyond those wanted.
    scale : bool
        Whether to standardise the number columns first, so that their units don't matter.
    categorical : names, positions or a mask
        Number columns to take as categories.
    n_jobs : int or None
        Threads. The default is all usable cores. The model doesn't depend on it.
    random_state : int, generator or None
        The seed of the randomized solver.
    """

    state_type = _PCAFit
    _keeps_sparse = True
    _allowed: ClassVar[dict[str, Allowed]] = {
        "n_components": one_of(None, "mle") | whole(1) | real("(0, 1)"),
        "whiten": FLAG,
        "svd_solver": one_of("auto", "full", "covariance_eigh", "arpack", "randomized"),
        "tol": real("[0, inf)"),
        "iterated_power": AUTO | whole(0, 1000),
        "n_oversamples": whole(1),
        "power_iteration_normalizer": one_of("auto", "QR", "LU", "none"),
        "scale": FLAG,
    }

    def __init__(
        self,
        n_components: float | str | None = None,
        *,
        copy: bool = True,
        whiten: bool = False,
        svd_solver: str = "auto",
        tol: float = 0.0,
        iterated_power: int | str = "auto",
        n_oversamples: int = N_OVERSAMPLES,
        power_iteration_normalizer: str = "auto",
        scale: bool = False,
        categorical: Any = None,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self._store_parameters(locals())

    @property
    def components_(self) -> Floats:
        return self._components.axes

    @property
    def n_components_(self) -> int:
        return len(self._components.axes)

    @property
    def mean_(self) -> Floats:
        return self._components.mean

    @property
    def explained_variance_(self) -> Floats:
        return self._components.variances[: self.n_components_]

    @property
    def explained_variance_ratio_(self) -> Floats:
        return self._components.shares[: self.n_components_]

    @property
    def singular_values_(self) -> Floats:
        return np.sqrt(self.explained_variance_ * max(self._components.n_rows - 1, 1.0))

    @property
    def noise_variance_(self) -> float:
        """The mean variance along the components that weren't kept."""
        return self._components.noise_variance

    @property
    def n_samples_(self) -> int:
        """The number of training rows, counting each by its weight."""
        return round(self._components.n_rows)

    def get_covariance(self) -> Floats:
        """The covariance under probabilistic PCA: the kept components, and `noise_variance_` in other directions."""
        check_square_memory("projection.vast_model_covariance", len(self.mean_), 1)
        return self._components.covariance_power(1)

    def get_precision(self) -> Floats:
        """The inverse of `get_covariance`."""
        check_square_memory("projection.vast_model_covariance", len(self.mean_), 1)
        return self._nonsingular().covariance_power(-1)

    @lazy_on_dask
    def score_samples(self, X: Any) -> Floats:
        """Each row's log-likelihood under probabilistic PCA."""
        return self._nonsingular().log_likelihoods(points_in_own_layout(self._encode(X), self._learned.state.design))

    def score(self, X: Any, y: Any = None) -> float:
        """The mean log-likelihood."""
        return float(self.score_samples(X).mean())

    @one_blas_thread()
    @lazy_on_dask
    def inverse_transform(self, X: Any) -> Floats:
        """The rows that have these coordinates, in the table's own units. A category comes as a share of each level."""
        coordinates, design = check_array(X, dtype=np.float64, ensure_min_samples=0), self._learned.state.design
        if coordinates.shape[1] != self.n_components_:
            raise InputError("projection.other_coordinates", given=coordinates.shape[1], count=self.n_components_)
        rows: Floats = (coordinates * self._units() @ self.components_ + self.mean_) * design.scales + design.centres
        return rows

    def explain(self) -> Working:
        """Show the covariance, its eigenvalues with a scree plot, and the loadings."""
        return explain_components(self._components, self._learned.state.design, self.schema_)

    @property
    def _components(self) -> Components:
        return self._learned.state.components

    def _nonsingular(self) -> Components:
        variances = self._components.model_variances
        if variances[-1] <= 1e-14 * variances[0]:
            raise InputError("projection.singular_model")
        return self._components

    def _learn(self, rows: Unlabelled) -> _PCAFit:
        if (csr := rows.table.sparse) is not None:
            params = self._params(*csr.shape, is_sparse=True)
            if params.solver != "full":
                design, points = learn_sparse_points(rows, scale=self.scale)
                return _PCAFit(design, sparse_components(points, rows.weights, params), bool(self.whiten))
        return self._learn_sharded(rows.as_sharded())

    def _learn_sharded(self, table: Sharded) -> _PCAFit:
        design, points = sharded_points(table, scale=self.scale)
        n_rows, n_columns = points.n_rows, len(design)
        params = self._params(n_rows, n_columns, is_sparse=False)
        if params.solver != "covariance_eigh" and len(points) > 1:
            check_square_memory("distributed.vast_triangle", n_columns, 4 * min(1.0, n_rows / n_columns))
        params = params._replace(n_threads=points.threads_per_part(threads_of(self.n_jobs)))
        return _PCAFit(design, components_of(points, params), bool(self.whiten))

    def _params(self, n_rows: int, n_columns: int, *, is_sparse: bool) -> PCAParams:
        wanted = None if self.n_components == "mle" else self.n_components or min(n_rows, n_columns)
        if isinstance(wanted, Integral) and int(wanted) > min(n_rows, n_columns):
            raise InputError("projection.too_many_components", wanted=wanted, rows=n_rows, columns=n_columns)
        if wanted is None and n_rows < n_columns:
            raise InputError("projection.mle_needs_rows", rows=n_rows, columns=n_columns)
        solver = self.svd_solver
        if solver == "auto":
            solver = choose_solver(n_rows, n_columns, wanted, is_sparse=is_sparse)
        if solver in TRUNCATED and (wanted or 0) < 1:
            raise InputError("projection.truncated_needs_count", solver=solver)
        if is_sparse and _dense_cells(wanted, solver, n_rows, n_columns) > _MAX_DENSE_CELLS:
            raise InputError("projection.too_many_for_sparse", rows=n_rows, columns=n_columns)
        if solver == "covariance_eigh":
            check_square_memory("projection.vast_covariance", n_columns, 4)
        n_iterations = POWER_ITERATIONS if self.iterated_power == "auto" else int(self.iterated_power)
        seed = seed_of(self.random_state) if solver == "randomized" else 0
        return PCAParams(wanted, solver, int(self.n_oversamples), n_iterations, float(self.tol), seed)

    def _check_state(self, learned: Learned[_PCAFit]) -> None:
        learned.state.design.check(learned.schema.level_counts)
        learned.state.components.check(len(learned.state.design))

    def _coordinates(self, table: Encoded) -> Floats:
        return self._components.scores(points_in_own_layout(table, self._learned.state.design)) / self._units()

    def _units(self) -> Floats:
        """The divisors for whitening. A component without variance holds only rounding error, and isn't scaled."""
        variances = self.explained_variance_
        return np.sqrt(np.where(self._learned.state.whitens & (variances > 1e-15 * variances[0]), variances, 1.0))

    def _count_coordinates(self) -> int:
        return self.n_components_


def _dense_cells(wanted: float | None, solver: str, n_rows: int, n_columns: int) -> float:
    """The size of the largest dense array that a solver makes of a sparse table."""
    if solver in TRUNCATED:
        return (wanted or 0) * max(n_rows, n_columns)
    return n_columns * (n_rows if solver == "full" else n_columns)
