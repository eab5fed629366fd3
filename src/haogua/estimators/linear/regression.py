"""Least squares, ridge and the lasso."""

from abc import abstractmethod
from collections.abc import Callable, Iterable
from typing import Any, ClassVar

import numpy as np

from haogua.algorithms.arrays import Flags, Floats, Integers
from haogua.algorithms.data.parts import Parts, Shard, one_shard
from haogua.algorithms.linear.factor import QRFactor
from haogua.algorithms.linear.fitted import LinearFit, PenalisedFit
from haogua.algorithms.linear.folds import fold_factors
from haogua.algorithms.linear.inference import Inference, critical_value
from haogua.algorithms.linear.least_squares import LeastSquares, least_squares, refine
from haogua.algorithms.linear.penalised import Penalty, cross_validate_alphas, fit_penalised
from haogua.algorithms.linear.terms import points_to_draw, reference_features
from haogua.algorithms.runtime.blas import one_blas_thread
from haogua.display.working import Working
from haogua.distributed.sharding import Sharded
from haogua.errors import InputError, warn
from haogua.estimators.base.convergence import ConvergenceWarning
from haogua.estimators.base.estimator import Distributable
from haogua.estimators.base.lazy import lazy_on_dask
from haogua.estimators.base.parameters import FLAG, Allowed, one_of, real, seed_of, whole
from haogua.estimators.base.splits import CV, makes_own_folds, splits_of
from haogua.estimators.base.supervised import HoldsOutRows
from haogua.estimators.base.training import Training
from haogua.estimators.linear.base import DesignedRows, LinearRegressor, LinearWithInference, check_level, scales_of
from haogua.explain.linear.least_squares import explain_least_squares
from haogua.explain.linear.penalised import explain_penalised

_Folds = tuple[Iterable[tuple[QRFactor, QRFactor]], int]
"""The factors of each fold's training and held-out rows, and how many folds there are."""

_DEFAULT_FOLDS = 5


class LinearRegression(LinearWithInference[LinearFit], LinearRegressor[LinearFit], Distributable[LinearFit]):
    """Least squares, with standard errors, p-values and intervals wherever they are valid.

    Parameters
    ----------
    fit_intercept : bool
        Whether the model has a constant term.
    categorical : names, positions or a mask
        Number columns to take as categories.
    n_jobs : int or None
        Threads. The default is all usable cores. The model doesn't depend on it.
    """

    state_type = LinearFit
    _allowed: ClassVar[dict[str, Allowed]] = {"fit_intercept": FLAG}

    def __init__(self, *, fit_intercept: bool = True, categorical: Any = None, n_jobs: int | None = None) -> None:
        self._store_parameters(locals())

    def explain(self) -> Working:
        """Show the coefficients with their tests and, for one column, how the line follows from the centred sums."""
        return explain_least_squares(self._learned.state, self.schema_, self._target)

    @lazy_on_dask
    def predict_interval(self, X: Any, level: float = 0.95) -> Floats:
        """Each row's prediction interval, low and high, which holds a new observation with probability `level`."""
        check_level(level)
        table, fit = self._encode(X), self._solution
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
        return self._solution.rank - self._solution.has_intercept

    @property
    def _solution(self) -> LeastSquares:
        return self._learned.state.solution

    def _likelihood(self) -> tuple[float, int, float]:
        return self._solution.log_likelihood, self._solution.rank, self._solution.rows

    def _learn(self, training: Training) -> LinearFit:
        return self._learn_sharded(training.as_sharded())

    def _learn_sharded(self, table: Sharded) -> LinearFit:
        schema, intercept = table.schema, bool(self.fit_intercept)
        designed = self._design(table, reference_features(schema.level_counts, intercept=intercept))
        design = designed.design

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


class _Penalised(HoldsOutRows[PenalisedFit], LinearRegressor[PenalisedFit], Distributable[PenalisedFit]):
    state_type = PenalisedFit
    _allowed: ClassVar[dict[str, Allowed]] = {
        "alpha": real("[0, inf)") | one_of("cv", "cv_1se"),
        "fit_intercept": FLAG,
        "scale": FLAG,
        "cv": CV,
    }
    _needs: ClassVar[dict[str, tuple[str, Allowed]]] = {"cv": ("alpha", one_of("cv", "cv_1se"))}

    alpha: float | str
    scale: bool
    cv: Any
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

    def _depends_on_units(self) -> bool:
        return not self.scale and self.alpha != 0

    def _with_reference(self, level_counts: Integers) -> Flags:
        """The penalty makes all of a category's levels identifiable, so no reference level is needed."""
        return np.zeros(len(level_counts), bool)

    def _learn(self, training: Training) -> PenalisedFit:
        if isinstance(self.alpha, str) and makes_own_folds(self.cv):
            training = training.expand_frequency_weights()

        def folds_of(designed: DesignedRows) -> _Folds:
            [shard], splits = designed.rows.gather(), splits_of(self.cv, training, seed_of(self.random_state))

            def factor_at(rows: Integers) -> QRFactor:
                values, y, weights = shard.take(rows)
                return self._factorise(training.table.schema, designed.design, one_shard(values, weights, y))

            return ((factor_at(fitted), factor_at(held_out)) for fitted, held_out in splits), len(splits)

        return self._fit_penalised(training.as_sharded(), folds_of)

    def _learn_sharded(self, table: Sharded) -> PenalisedFit:
        if isinstance(self.alpha, str) and not makes_own_folds(self.cv):
            raise InputError("distributed.no_splitter")

        def folds_of(designed: DesignedRows) -> _Folds:
            if not (folds := fold_factors(designed.rows, int(self.cv or _DEFAULT_FOLDS), seed_of(self.random_state))):
                raise InputError("linear.no_folds")
            return folds, len(folds)

        return self._fit_penalised(table, folds_of)

    def _fit_penalised(self, table: Sharded, folds_of: Callable[[DesignedRows], _Folds]) -> PenalisedFit:
        designed = self._design(table, self._with_reference(table.schema.level_counts))
        design, factor = designed.design, self._factorise(table.schema, designed.design, designed.rows)
        penalty = self._penalty(scales_of(design, factor) if self.scale else np.ones(len(design)))
        if isinstance(self.alpha, str):
            cv_scores = cross_validate_alphas(factor, *folds_of(designed), penalty)
            alpha = cv_scores.best(one_se=self.alpha == "cv_1se")
        else:
            cv_scores, alpha = None, float(self.alpha)
        terms, sweeps, converged = fit_penalised(factor, penalty, alpha, designed.rows)
        if not converged:
            warn(ConvergenceWarning("linear.unconverged", steps=penalty.max_sweeps), stacklevel=4)
        return PenalisedFit(design, factor, penalty, alpha, terms[-1].copy(), sweeps, converged, cv_scores)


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
    categorical : names, positions or a mask
        Number columns to take as categories.
    n_jobs : int or None
        Threads. The default is all usable cores. The model doesn't depend on it.
    random_state : int, generator or None
        The seed of the folds.
    """

    def __init__(
        self,
        alpha: float | str = 1.0,
        *,
        fit_intercept: bool = True,
        scale: bool = False,
        cv: Any = None,
        categorical: Any = None,
        n_jobs: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self._store_parameters(locals())

    def _counts_rows(self) -> bool:
        return False

    def _penalty(self, scales: Floats) -> Penalty:
        return Penalty("ridge", scales, bool(self.fit_intercept))


class Lasso(_Penalised):
    """Least squares with an L1 penalty, which sets weak coefficients to 0. It minimises RSS / 2n + alpha · Σ |β|.

    The parameters are those of `Ridge`, and:

    Parameters
    ----------
    max_iter : int
        The maximum number of coordinate-descent sweeps at one penalty.
    tol : float
        How far a column may be from the KKT conditions, as a correlation with the residual.
    """

    _allowed: ClassVar[dict[str, Allowed]] = {**_Penalised._allowed, "max_iter": whole(1), "tol": real("[0, inf)")}

    max_iter: int
    tol: float

    def __init__(
        self,
        alpha: float | str = 1.0,
        *,
        fit_intercept: bool = True,
        scale: bool = False,
        cv: Any = None,
        max_iter: int = 10_000,
        tol: float = 1e-10,
        categorical: Any = None,
        n_jobs: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self._store_parameters(locals())

    @property
    def n_iter_(self) -> int:
        return self._learned.state.sweeps

    def _with_reference(self, level_counts: Integers) -> Flags:
        # Of two levels the lasso would use either, at the same cost.
        return np.asarray((level_counts == 2) & self.fit_intercept)

    def _penalty(self, scales: Floats) -> Penalty:
        return Penalty("lasso", scales, bool(self.fit_intercept), float(self.tol), int(self.max_iter))
