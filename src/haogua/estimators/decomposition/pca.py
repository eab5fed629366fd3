"""Principal component analysis."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
from sklearn.utils import check_array

from haogua.algorithms.arrays import Floats
from haogua.algorithms.data.design import Design
from haogua.algorithms.decomposition.pca import Components, choose_solver, components_of
from haogua.algorithms.runtime.blas import one_blas_thread
from haogua.display.working import Working
from haogua.distributed.sharding import Sharded
from haogua.errors import InputError
from haogua.estimators.base.estimator import Distributable, Learned, Projection, Unsupervised
from haogua.estimators.base.lazy import lazy_on_dask
from haogua.estimators.base.parameters import FLAG, NONE, Allowed, one_of, real, seed_of, threads_of, whole
from haogua.estimators.base.points import check_square_memory, points_of, sharded_points
from haogua.estimators.base.training import Unlabelled
from haogua.explain.decomposition.pca import explain_components
from haogua.tables.encoding import Encoded


@dataclass(frozen=True)
class _PCAFit:
    design: Design
    components: Components
    whitens: bool


class PCA(Projection[_PCAFit], Unsupervised[_PCAFit], Distributable[_PCAFit]):
    """Projects the rows on the directions along which they vary most.

    A category counts as an indicator for each level, and a missing cell as its column's mean. The attributes are in
    those columns, after any scaling.

    Parameters
    ----------
    n_components : int, float or None
        How many components to keep or, below 1, the share of the variance that they must exceed. The default is all.
    whiten : bool
        Whether to give every coordinate a variance of 1.
    svd_solver : "auto", "full", "covariance_eigh" or "randomized"
        "auto" takes the covariance's eigenvectors for a tall table and a full SVD for others. It takes the randomized
        one, which is approximate, for a few components of a table with over 2,000 rows and over 2,000 columns.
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
    _allowed: ClassVar[dict[str, Allowed]] = {
        "n_components": NONE | whole(1) | real("(0, 1)"),
        "whiten": FLAG,
        "svd_solver": one_of("auto", "full", "covariance_eigh", "randomized"),
        "scale": FLAG,
    }

    def __init__(
        self,
        n_components: float | None = None,
        *,
        whiten: bool = False,
        svd_solver: str = "auto",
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
        found = self._components
        n_left = min(round(found.n_rows), len(found.mean)) - self.n_components_
        return max(found.total_variance - float(self.explained_variance_.sum()), 0.0) / n_left if n_left > 0 else 0.0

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

    def _learn(self, rows: Unlabelled) -> _PCAFit:
        return self._learn_sharded(rows.as_sharded())

    def _learn_sharded(self, table: Sharded) -> _PCAFit:
        design, points = sharded_points(table, scale=self.scale)
        n_rows, n_columns = points.n_rows, len(design)
        wanted = self.n_components or min(n_rows, n_columns)
        if isinstance(wanted, Integral) and int(wanted) > min(n_rows, n_columns):
            raise InputError("projection.too_many_components", wanted=wanted, rows=n_rows, columns=n_columns)
        solver = choose_solver(n_rows, n_columns, wanted) if self.svd_solver == "auto" else self.svd_solver
        if solver == "randomized" and wanted < 1:
            raise InputError("projection.randomized_share")
        if solver == "covariance_eigh":
            check_square_memory("projection.vast_covariance", n_columns, 4)
        elif len(points) > 1:
            check_square_memory("distributed.vast_triangle", n_columns, 4 * min(1.0, n_rows / n_columns))
        seed = seed_of(self.random_state) if solver == "randomized" else 0
        components = components_of(points, wanted, solver, seed, points.threads_per_part(threads_of(self.n_jobs)))
        return _PCAFit(design, components, bool(self.whiten))

    def _check_state(self, learned: Learned[_PCAFit]) -> None:
        learned.state.design.check(learned.schema.level_counts)
        learned.state.components.check(len(learned.state.design))

    def _coordinates(self, table: Encoded) -> Floats:
        return self._components.scores(points_of(table, self._learned.state.design)) / self._units()

    def _units(self) -> Floats:
        """The divisors for whitening. A component without variance holds only rounding error, and isn't scaled."""
        variances = self.explained_variance_
        return np.sqrt(np.where(self._learned.state.whitens & (variances > 1e-15 * variances[0]), variances, 1.0))

    def _count_coordinates(self) -> int:
        return self.n_components_
