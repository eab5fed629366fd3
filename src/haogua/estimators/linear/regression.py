"""Least squares, ridge, the lasso and the elastic net."""

import math
from abc import abstractmethod
from collections.abc import Callable, Iterable
from typing import Any, ClassVar, Literal

import numpy as np

from haogua.algorithms.arrays import Flags, Floats, Integers
from haogua.algorithms.data.design import Design
from haogua.algorithms.data.parts import InMemory, Parts, Shard
from haogua.algorithms.linear.factor import QRFactor
from haogua.algorithms.linear.fitted import LinearFit, PenalisedFit
from haogua.algorithms.linear.folds import fold_factors
from haogua.algorithms.linear.inference import Inference, critical_value
from haogua.algorithms.linear.least_squares import LeastSquares, least_squares, non_negative_least_squares, refine
from haogua.algorithms.linear.penalised import CVScores, PathResult, Penalty, cross_validate_alphas, fit_penalised
from haogua.algorithms.linear.sparse_least_squares import SparseRegression
from haogua.algorithms.linear.terms import points_to_draw, reference_features
from haogua.algorithms.runtime.blas import one_blas_thread
from haogua.display.working import Working
from haogua.distributed.sharding import Sharded
from haogua.errors import InputError, warn
from haogua.estimators.base.convergence import ConvergenceWarning
from haogua.estimators.base.estimator import Distributable
from haogua.estimators.base.intervals import check_level
from haogua.estimators.base.lazy import lazy_on_dask
from haogua.estimators.base.multi_output import multi_output
from haogua.estimators.base.parameters import FLAG, NONE, Allowed, one_of, real, seed_of, whole
from haogua.estimators.base.splits import CV, makes_own_folds, splits_of
from haogua.estimators.base.supervised import HoldsOutRows
from haogua.estimators.base.training import Training
from haogua.estimators.linear.base import (
    MAX_SPARSE_COLUMNS_TO_TEST,
    DesignedRows,
    LinearRegressor,
    LinearWithInference,
    keeping_sparse,
    scales_of,
    sparse_scales,
)
from haogua.explain.linear.least_squares import explain_least_squares
from haogua.explain.linear.penalised import explain_penalised

_Folds = tuple[Iterable[tuple[QRFactor, QRFactor]], int]
"""The factors of each fold's training and held-out rows, and how many folds there are."""

_DEFAULT_FOLDS = 5
# Up to here a sparse table's QR factor, from a block of rows at a time, costs no more than iterating does.
_MAX_SPARSE_COLUMNS_TO_FACTORISE = 100
_RIDGE_MAX_ITER = 10_000


@multi_output
class LinearRegression(LinearWithInference[LinearFit], LinearRegressor[LinearFit], Distributable[LinearFit]):
    """Least squares, with standard errors, p-values and intervals wherever they are valid.

    Parameters
    ----------
    fit_intercept : bool
        Whether the model has a constant term.
    positive : bool
        Whether the coefficients must be 0 or more. Such a fit has no tests or intervals.
    tol : float
        Only for a sparse table of more than 1,000 columns, which is solved by conjugate gradients: the correlation
        with the residual that any column may keep.
    copy_X : bool
        Has no effect, since the table is never written to.
    categorical : names, positions or a mask
        Number columns to take as categories.
    n_jobs : int or None
        Threads. The default is all usable cores. The model doesn't depend on it.
    """

    state_type = LinearFit
    _allowed: ClassVar[dict[str, Allowed]] = {"fit_intercept": FLAG, "positive": FLAG, "tol": real("[0, inf)")}
    _keeps_sparse = True

    positive: bool
    tol: float

    def __init__(
        self,
        *,
        fit_intercept: bool = True,
        positive: bool = False,
        tol: float = 1e-8,
        copy_X: bool = True,
        categorical: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self._store_parameters(locals())

    def explain(self) -> Working:
        """Show the coefficients with their tests and, for one column, how the line follows from the centred sums."""
        return explain_least_squares(self._learned.state, self.schema_, self._target)

    @lazy_on_dask
    def predict_interval(self, X: Any, level: float = 0.95) -> Floats:
        """Each row's prediction interval, low and high, which holds a new observation with probability `level`."""
        check_level(level)
        table, fit = self._encode(X), self._solution
        if self._learned.state.positive or not fit.has_rank:
            raise InputError(f"linear.no_interval_{'constraint' if self._learned.state.positive else 'sparse'}")
        if fit.df <= 0:
            raise InputError("linear.no_interval", rows=fit.rows, terms=fit.rank)
        with one_blas_thread():
            leverages = np.square(self._matrix_for_intervals(table) @ fit.root[1:] + fit.root[0]).sum(axis=1)
            variances = fit.residual_sd**2 * (1 + leverages) + self._imputation_variance(table)
        margins = critical_value(fit.df, level) * np.sqrt(variances)
        return np.asarray(self._predict(table)[:, None] + np.outer(margins, [-1, 1]))

    @property
    def r2_(self) -> float:
        return self._solution.r_squared

    @property
    def adjusted_r2_(self) -> float:
        return self._solution.adjusted_r_squared

    @property
    def residual_sd_(self) -> float:
        return self._solution.residual_sd

    @property
    def rank_(self) -> int:
        """How many columns are independent, not counting the intercept."""
        if self._learned.state.positive or not self._solution.has_rank:
            raise AttributeError("rank_")
        return self._solution.rank - self._solution.has_intercept

    @property
    def singular_(self) -> Floats:
        """The singular values of the design matrix, which is centred if there is an intercept."""
        if (factor := self._learned.state.factor) is None:
            raise AttributeError("singular_")
        with one_blas_thread():
            rows = factor.reduced_rows(centred=self._solution.has_intercept)[1]
            return np.asarray(np.linalg.svd(rows[:, :-1], compute_uv=False), np.float64)

    @property
    def _solution(self) -> LeastSquares:
        return self._learned.state.solution

    def _likelihood(self) -> tuple[float, int, float]:
        fit = self._solution
        return fit.log_likelihood if fit.has_rank else math.nan, fit.rank, fit.rows

    def _learn(self, training: Training) -> LinearFit:
        return self._learn_sharded(keeping_sparse(training))

    def _learn_sharded(self, table: Sharded) -> LinearFit:
        schema, intercept = table.schema, bool(self.fit_intercept)
        # A constraint against a reference level would depend on the order of the levels.
        with_reference = reference_features(schema.level_counts, intercept=intercept) & (not self.positive)
        designed = self._design(table, with_reference)
        design = designed.design
        if designed.is_sparse and len(design) > MAX_SPARSE_COLUMNS_TO_TEST:
            return self._learn_wide(designed)
        if self.positive:
            factor = self._factorise(schema, design, designed.rows)
            inference = Inference.none((1, len(design) + 1), factor.total, "constraint")
            solution = non_negative_least_squares(factor, intercept=intercept)
            return LinearFit(design, factor, solution, inference, np.empty((0, 3)), positive=True)

        def solve(rows: Parts[Shard]) -> tuple[QRFactor, LeastSquares]:
            factor = self._factorise(schema, design, rows)
            return factor, refine(least_squares(factor, intercept=intercept, table=rows), factor, rows)

        (factor, solution), complete = solve(designed.rows), designed.complete_rows()
        tested = solution if complete is designed.rows else solve(complete)[1] if len(complete) else None
        if tested is None or tested.df <= 0:
            inference = Inference.none((1, len(design) + 1), tested.rows if tested else 0.0, "too_few_rows")
        else:
            estimates = np.where(tested.estimable, tested.terms, np.nan)
            inference = Inference(estimates[None], tested.errors[None], tested.df, tested.rows)
        return LinearFit(design, factor, solution, inference, points_to_draw(designed.rows, len(design)))

    def _learn_wide(self, designed: DesignedRows) -> LinearFit:
        design, positive = designed.design, bool(self.positive)
        penalty = Penalty("ridge", np.ones(len(design)), bool(self.fit_intercept), float(self.tol), positive=positive)
        regression = SparseRegression(designed.rows.gather()[0], penalty)
        result = regression.fit(0.0)
        if not result.converged:
            warn(ConvergenceWarning("linear.unconverged_tol", steps=result.sweeps), stacklevel=5)
        inference = Inference.none(result.terms.shape, regression.total, "constraint" if positive else "sparse")
        return LinearFit(
            design, None, regression.as_least_squares(result.terms[0]), inference, np.empty((0, 3)), positive
        )


class _Penalised(HoldsOutRows[PenalisedFit], LinearRegressor[PenalisedFit], Distributable[PenalisedFit]):
    state_type = PenalisedFit
    _allowed: ClassVar[dict[str, Allowed]] = {
        "alpha": real("[0, inf)") | one_of("cv", "cv_1se"),
        "fit_intercept": FLAG,
        "scale": FLAG,
        "cv": CV,
        "positive": FLAG,
        "tol": real("[0, inf)"),
    }
    _keeps_sparse = True
    _needs: ClassVar[dict[str, tuple[str, Allowed]]] = {"cv": ("alpha", one_of("cv", "cv_1se"))}

    alpha: float | str
    scale: bool
    cv: Any
    positive: bool
    tol: float
    random_state: Any

    @abstractmethod
    def _penalty(self, scales: Floats) -> Penalty: ...

    def explain(self) -> Working:
        """Show the coefficients, their path as the penalty grows, and the cross-validation that chose it, if any."""
        return explain_penalised(self._learned.state, self.schema_)

    @property
    def alpha_(self) -> float:
        """The penalty that was used."""
        return self._learned.state.alpha

    @property
    def n_iter_(self) -> int:
        """The sweeps of coordinate descent or the iterations of conjugate gradients. A direct solution counts as 1."""
        return max(self._learned.state.sweeps, 1)

    def _depends_on_units(self) -> bool:
        return not self.scale and self.alpha != 0

    def _with_reference(self, level_counts: Integers) -> Flags:
        """The penalty makes all of a category's levels identifiable, so no reference level is needed."""
        return np.zeros(len(level_counts), bool)

    def _learn(self, training: Training) -> PenalisedFit:
        if isinstance(self.alpha, str) and makes_own_folds(self.cv):
            training = training.expand_frequency_weights()

        table = keeping_sparse(training)
        designed = self._designed(table)
        if designed.is_sparse and len(designed.design) > _MAX_SPARSE_COLUMNS_TO_FACTORISE:
            return self._learn_wide(training, table, designed)

        def folds_of() -> _Folds:
            [shard], splits = designed.rows.gather(), splits_of(self.cv, training, seed_of(self.random_state))

            def factor_at(rows: Integers) -> QRFactor:
                return self._factorise(
                    table.schema, designed.design, InMemory(np.array([len(rows)]), [shard.take(rows)])
                )

            return ((factor_at(fitted), factor_at(held_out)) for fitted, held_out in splits), len(splits)

        return self._learn_from_factor(table, designed, folds_of)

    def _learn_sharded(self, table: Sharded) -> PenalisedFit:
        if isinstance(self.alpha, str) and not makes_own_folds(self.cv):
            raise InputError("distributed.no_splitter")
        designed = self._designed(table)

        def folds_of() -> _Folds:
            if not (folds := fold_factors(designed.rows, int(self.cv or _DEFAULT_FOLDS), seed_of(self.random_state))):
                raise InputError("linear.no_folds")
            return folds, len(folds)

        return self._learn_from_factor(table, designed, folds_of)

    def _designed(self, table: Sharded) -> DesignedRows:
        return self._design(table, self._with_reference(table.schema.level_counts))

    def _learn_from_factor(
        self, table: Sharded, designed: DesignedRows, folds_of: Callable[[], _Folds]
    ) -> PenalisedFit:
        design, factor = designed.design, self._factorise(table.schema, designed.design, designed.rows)
        penalty = self._penalty(scales_of(design, factor) if self.scale else np.ones(len(design)))
        scores = cross_validate_alphas(factor, *folds_of(), penalty) if isinstance(self.alpha, str) else None
        result = fit_penalised(
            factor, penalty, self._alpha_from(scores), designed.rows, self._earlier_terms(table, design)
        )
        return self._record(design, factor, penalty, scores, result)

    def _learn_wide(self, training: Training, table: Sharded, designed: DesignedRows) -> PenalisedFit:
        design, scores = designed.design, None
        penalty = self._penalty(sparse_scales(designed.rows) if self.scale else np.ones(len(design)))
        regression = SparseRegression(designed.rows.gather()[0], penalty)
        if isinstance(self.alpha, str):
            scores = regression.cross_validate(splits_of(self.cv, training, seed_of(self.random_state)))
        result = regression.fit(self._alpha_from(scores), self._earlier_terms(table, design))
        return self._record(design, None, penalty, scores, result)

    def _alpha_from(self, scores: CVScores | None) -> float:
        return scores.best(one_se=self.alpha == "cv_1se") if scores else float(self.alpha)

    def _record(
        self, design: Design, factor: QRFactor | None, penalty: Penalty, scores: CVScores | None, result: PathResult
    ) -> PenalisedFit:
        terms, sweeps, converged, gap = result
        if not converged:
            warn(ConvergenceWarning("linear.unconverged", steps=min(sweeps, penalty.max_sweeps)), stacklevel=5)
        alpha = self._alpha_from(scores)
        return PenalisedFit(design, factor, penalty, alpha, terms[-1].copy(), sweeps, converged, scores, gap)


@multi_output
class Ridge(_Penalised):
    """Ridge regression: least squares with an L2 penalty. It minimises RSS + alpha · Σ β².

    Parameters
    ----------
    alpha : float, "cv" or "cv_1se"
        The strength of the penalty. "cv" takes the one with the lowest cross-validated error, and "cv_1se" the largest
        that is within one standard error of that.
    fit_intercept : bool
        Whether the model has a constant term, which is never penalised.
    scale : bool
        Whether the penalty sees standardised numbers, so that units don't matter. `coef_` stays in the table's units.
    cv : int, splitter, list of splits or None
        The folds that choose `alpha`. The default is five folds that respect the rows' groups and times.
    positive : bool
        Whether the coefficients must be 0 or more.
    max_iter : int or None
        The most iterations with `positive`, or on a sparse table. None means 10,000. Other fits are solved directly.
    tol : float
        How far those fits may be from optimal, as any column's correlation with the residual.
    solver : any of scikit-learn's names
        Has no effect: all reach the same model, and the method follows from the table.
    copy_X : bool
        Has no effect, since the table is never written to.
    categorical : names, positions or a mask
        Number columns to take as categories.
    n_jobs : int or None
        Threads. The default is all usable cores. The model doesn't depend on it.
    random_state : int, generator or None
        The seed of the folds.
    """

    _allowed: ClassVar[dict[str, Allowed]] = {
        **_Penalised._allowed,
        "max_iter": NONE | whole(1),
        "solver": one_of("auto", "svd", "cholesky", "lsqr", "sparse_cg", "sag", "saga", "lbfgs"),
    }

    max_iter: int | None
    solver: str

    def __init__(
        self,
        alpha: float | str = 1.0,
        *,
        fit_intercept: bool = True,
        scale: bool = False,
        cv: Any = None,
        positive: bool = False,
        max_iter: int | None = None,
        tol: float = 1e-8,
        solver: str = "auto",
        copy_X: bool = True,
        categorical: Any = None,
        n_jobs: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self._store_parameters(locals())

    @property
    def solver_(self) -> str:
        """The `solver` that was named, or for "auto" the method that was used."""
        fit = self._learned.state
        used = "coordinate_descent" if fit.positive else "svd" if fit.factor else "sparse_cg"
        return used if self.solver == "auto" else self.solver

    def _counts_rows(self) -> bool:
        return False

    def _penalty(self, scales: Floats) -> Penalty:
        return Penalty(
            "ridge",
            scales,
            bool(self.fit_intercept),
            float(self.tol),
            int(self.max_iter or _RIDGE_MAX_ITER),
            positive=bool(self.positive),
        )


class _WithL1(_Penalised):
    _allowed: ClassVar[dict[str, Allowed]] = {
        **_Penalised._allowed,
        "max_iter": whole(1),
        "warm_start": FLAG,
        "precompute": one_of(True, False, "auto"),
        "selection": one_of("cyclic", "random"),
    }
    _kind: ClassVar[Literal["lasso", "elastic_net"]]

    l1_ratio: float
    max_iter: int

    @property
    def dual_gap_(self) -> float:
        """The duality gap: the objective is at most this far above its minimum. NaN without a penalty."""
        return self._learned.state.gap

    @property
    def sparse_coef_(self) -> Any:
        """`coef_` as a sparse matrix of one row."""
        from scipy.sparse import csr_array

        return csr_array(np.atleast_2d(self.coef_))

    def _with_reference(self, level_counts: Integers) -> Flags:
        # Of two levels the lasso would use either, at the same cost.
        return np.asarray((level_counts == 2) & (self.fit_intercept and self.l1_ratio == 1 and not self.positive))

    def _penalty(self, scales: Floats) -> Penalty:
        limits = float(self.tol), int(self.max_iter)
        return Penalty(self._kind, scales, bool(self.fit_intercept), *limits, float(self.l1_ratio), bool(self.positive))


@multi_output
class Lasso(_WithL1):
    """Least squares with an L1 penalty, which sets weak coefficients to 0. It minimises RSS / 2n + alpha · Σ |β|.

    The parameters are those of `Ridge`, without `solver`, and:

    Parameters
    ----------
    max_iter : int
        The maximum number of coordinate-descent sweeps at one penalty.
    tol : float
        How far a column may be from the KKT conditions, as a correlation with the residual.
    warm_start : bool
        Whether to start from the last fit's coefficients, if it had the same columns.
    precompute : bool or "auto"
        Has no effect: the method follows from the table.
    selection : "cyclic" or "random"
        Has no effect: the order of the sweeps doesn't change the minimum.
    """

    _kind = "lasso"
    l1_ratio = 1.0

    def __init__(
        self,
        alpha: float | str = 1.0,
        *,
        fit_intercept: bool = True,
        scale: bool = False,
        cv: Any = None,
        positive: bool = False,
        max_iter: int = 10_000,
        tol: float = 1e-10,
        warm_start: bool = False,
        precompute: bool | str = False,
        selection: str = "cyclic",
        copy_X: bool = True,
        categorical: Any = None,
        n_jobs: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self._store_parameters(locals())


@multi_output
class ElasticNet(_WithL1):
    """Least squares with both penalties. It sets weak coefficients to 0, and keeps correlated columns together.

    It minimises RSS / 2n + alpha · (l1_ratio · Σ |β| + ½ (1 − l1_ratio) · Σ β²). The parameters are those of `Lasso`,
    and:

    Parameters
    ----------
    l1_ratio : float
        The L1 penalty's share: 1 is the lasso, and 0 is ridge. `alpha="cv"` chooses alpha at this ratio.
    """

    _kind = "elastic_net"
    _allowed: ClassVar[dict[str, Allowed]] = {**_WithL1._allowed, "l1_ratio": real("[0, 1]")}

    def __init__(
        self,
        alpha: float | str = 1.0,
        *,
        l1_ratio: float = 0.5,
        fit_intercept: bool = True,
        scale: bool = False,
        cv: Any = None,
        positive: bool = False,
        max_iter: int = 10_000,
        tol: float = 1e-10,
        warm_start: bool = False,
        precompute: bool | str = False,
        selection: str = "cyclic",
        copy_X: bool = True,
        categorical: Any = None,
        n_jobs: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self._store_parameters(locals())
