"""Poisson, gamma and Tweedie regression."""

from abc import abstractmethod
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils import Tags

from haogua.algorithms.arrays import Flags, Floats
from haogua.algorithms.data.design import VALUE, Design, learn_sparse_design, mean_and_deviation
from haogua.algorithms.linear.glm import GLMFit, GLMParams, deviance_of, fit_glm, null_deviance, wald_tests
from haogua.algorithms.linear.glm_newton import InfeasibleError, Observations
from haogua.algorithms.linear.inference import Inference
from haogua.algorithms.linear.terms import reference_features
from haogua.algorithms.linear.tweedie import Tweedie
from haogua.display.working import Working
from haogua.errors import HaoguaWarning, InputError, warn
from haogua.estimators.base.convergence import ConvergenceWarning
from haogua.estimators.base.estimator import Learned
from haogua.estimators.base.lazy import lazy_on_dask
from haogua.estimators.base.parameters import FLAG, Allowed, one_of, real, threads_of, whole
from haogua.estimators.base.supervised import Regressor
from haogua.estimators.base.training import Training
from haogua.estimators.linear.base import LinearWithInference, refuse_huge
from haogua.explain.linear.coefficients import flagged_names
from haogua.explain.linear.glm import distribution_name, explain_glm, explain_glm_prediction
from haogua.tables.alignment import refuse_other_orders
from haogua.tables.encoding import Encoded
from haogua.tables.target import require_logarithms, row_offsets, row_weights

_POWER = real("[-100, 100]")


class _GLM(LinearWithInference[GLMFit], Regressor[GLMFit]):
    state_type = GLMFit
    _keeps_sparse = True
    _estimates_dispersion: ClassVar[bool] = True
    _allowed: ClassVar[dict[str, Allowed]] = {
        "power": _POWER,
        "link": one_of("auto", "log", "identity"),
        "alpha": real("[0, 1e100]"),
        "fit_intercept": FLAG,
        "solver": one_of("lbfgs", "newton-cholesky"),
        "max_iter": whole(1),
        "tol": real("(0, inf)"),
        "warm_start": FLAG,
        "scale": FLAG,
    }

    alpha: float
    max_iter: int
    tol: float
    scale: bool

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        fit_intercept: bool = True,
        solver: str = "lbfgs",
        max_iter: int = 100,
        tol: float = 1e-4,
        warm_start: bool = False,
        verbose: int = 0,
        scale: bool = False,
        categorical: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self._store_parameters(locals())

    @abstractmethod
    def _family(self) -> Tweedie: ...

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, offset: Any = None) -> Self:
        """Learn from a table as it is. A `sample_weight` of 2 means the row twice.

        For the tests, weights that aren't all whole numbers are precisions, and don't add to the number of rows.
        `offset` is a known term of each row's score. With the log link it is the logarithm of the row's exposure.
        """
        training = self._training(X, y, sample_weight, offset=offset)
        return self._keep_for(X, training, self._learn(training))

    @lazy_on_dask
    def predict(self, X: Any, *, offset: Any = None) -> Floats:
        """Each row's expected target. Without `offset`, that is for an offset of 0: one unit of exposure."""
        refuse_other_orders(X=X, offset=offset)
        table = self._encode(X)
        return self._predict(table, _offsets(offset, table.n_rows, self._learned.state.family))

    def score(self, X: Any, y: Any, sample_weight: Any = None, *, offset: Any = None) -> float:
        """D²: the share of the deviance that is explained, against a model of only an intercept and the `offset`."""
        if offset is None and self._has_offsets:
            raise InputError("table.score_needs_offset")
        refuse_other_orders(X=X, y=y, sample_weight=sample_weight, offset=offset)
        table, family = self._encode(X), self._learned.state.family
        y, weights = self._known_target(y, table.n_rows), row_weights(sample_weight, table.n_rows)
        if not (kept := weights > 0).any():
            raise InputError("table.zero_weights")
        rows = Observations(None, y[kept], weights[kept], _offsets(offset, table.n_rows, family)[kept])
        _check_target(family, rows.y)
        deviance = deviance_of(family, rows, family.means(self._scores(table)[kept] + rows.offsets))
        null = null_deviance(family, rows)
        return 1 - deviance / null if null > 0 else float(deviance == 0)  # as R² is for a constant target

    def explain(self) -> Working:
        """Show the coefficients with their ratios and tests, the deviance and dispersion, and the solver's steps."""
        return explain_glm(self._learned.state, self.schema_)

    def explain_prediction(self, row: Any, *, offset: Any = None) -> Working:
        """Show what each column adds to one row's score, and how that becomes the prediction."""
        table = self._encode_row(row)
        shift = float(_offsets(offset, 1, self._learned.state.family)[0])
        return explain_glm_prediction(self._learned.state, table, float(self._scores(table)[0]), shift)

    @property
    def n_iter_(self) -> int:
        return len(self._learned.state.solution.losses) - 1

    @property
    def deviance_(self) -> float:
        return self._learned.state.solution.deviance

    @property
    def null_deviance_(self) -> float:
        """The deviance of a model with only an intercept and the offsets."""
        return self._learned.state.solution.null_deviance

    @property
    def dispersion_(self) -> float:
        """Pearson's χ² over the residual degrees of freedom, which is near 1 for Poisson counts. NaN with a penalty."""
        return self._learned.state.solution.dispersion

    def _counts_rows(self) -> bool:
        return False  # a Poisson rate's weight is its exposure, which rescaling would misstate to the tests

    def _depends_on_units(self) -> bool:
        return not self.scale and self.alpha > 0

    def _likelihood(self) -> tuple[float, int, float]:
        solution = self._learned.state.solution
        return solution.log_likelihood, solution.rank or 0, solution.rows

    @property
    def _has_offsets(self) -> bool:
        return self._learned.state.has_offsets

    def _predict(self, table: Encoded, offsets: Floats | float = 0.0) -> Floats:
        return self._learned.state.family.means(self._scores(table) + offsets)

    def _check_state(self, learned: Learned[GLMFit]) -> None:
        learned.state.check(learned.schema.level_counts)

    def _learn(self, training: Training) -> GLMFit:
        family, schema, alpha = self._family(), training.table.schema, float(self.alpha)
        _check_target(family, training.y)
        if family.needs_positive_mean and not np.average(training.y, weights=training.weights) > 0:
            raise InputError("glm.mean_not_positive")
        design, matrix, is_complete = self._design_of(training)
        offsets = _offsets(training.metadata.offsets, len(training.y), family)
        rows = Observations(matrix, training.y, training.weights, offsets)
        is_scaled = bool(self.scale) and alpha > 0
        penalties = alpha * (_scales(design, rows) ** 2 if is_scaled else np.ones(len(design)))
        limits = float(self.tol), int(self.max_iter), threads_of(self.n_jobs)
        has_counts = bool(np.allclose(rows.weights, np.maximum(rows.weights.round(), 1), 0, 1e-9))
        params = GLMParams(family, penalties, bool(self.fit_intercept), self._estimates_dispersion, has_counts, *limits)
        try:
            solution = fit_glm(rows, params)
            inference = wald_tests(solution, params)
            if is_complete is not None:
                inference = _complete_case_tests(rows.take(is_complete), params, inference)
        except InfeasibleError:
            raise InputError(f"glm.infeasible_{family.link}") from None
        if not solution.converged:
            warn(ConvergenceWarning(f"glm.unconverged_{family.link}", steps=len(solution.losses) - 1), stacklevel=3)
        if solution.unbounded.any():
            warn(HaoguaWarning("glm.unbounded", columns=flagged_names(solution.unbounded, design, schema)), 3)
        return GLMFit(design, family, alpha, is_scaled, bool(rows.offsets.any()), solution, inference)

    def _design_of(self, training: Training) -> tuple[Design, Any, Flags | None]:
        """The design, its matrix, and a mask of the complete rows unless that is all of them."""
        schema, is_complete = training.table.schema, None
        if (matrix := training.table.sparse) is not None:
            design = learn_sparse_design(matrix, training.weights, scale=False)
            sizes = abs(matrix).max(axis=0).toarray().ravel()
        else:
            with_reference = reference_features(schema.level_counts, intercept=bool(self.fit_intercept))
            design, shards, masks = self._design(training.as_sharded(), with_reference & (self.alpha == 0))
            matrix, is_complete = shards.gather()[0].values, None if masks is None else masks.gather()[0]
            sizes = np.abs(design.fills) + np.abs(matrix[0])
        refuse_huge(sizes, design, schema)
        return design, matrix, is_complete


class PoissonRegressor(_GLM):
    """Poisson regression, for counts and rates: the logarithm of the mean is linear in the columns.

    With `alpha=0` it is plain maximum likelihood, with tests. They take the variance to equal the mean.
    `TweedieRegressor(power=1)` has the same coefficients, and tests that allow for overdispersion.

    Parameters
    ----------
    alpha : float
        The L2 penalty: half the mean deviance plus ½ alpha Σ β² is minimised. 0 means none.
    fit_intercept : bool
        Whether the model has a constant term, which is never penalised.
    solver, warm_start, verbose
        Accepted as in scikit-learn, with no effect: Newton's method runs to the optimum, and prints nothing.
    max_iter : int
        The maximum number of Newton steps.
    tol : float
        The solver stops after a step that changes the scores by this much, in root mean square; with `alpha=0`, by at
        most 1e-6. The error that is left is far smaller.
    scale : bool
        Whether the penalty sees standardised numbers, so that units don't matter. `coef_` stays in the table's units.
    categorical : names, positions or a mask
        Number columns to take as categories.
    n_jobs : int or None
        Threads. The default is all usable cores. The model doesn't depend on it.
    """

    _estimates_dispersion = False

    def _family(self) -> Tweedie:
        return Tweedie(1.0, "log")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = True
        return tags


class GammaRegressor(_GLM):
    """Gamma regression, for positive amounts whose spread grows with their mean, whose logarithm is linear.

    The parameters are those of `PoissonRegressor`. With `alpha=0` it has tests, from an estimated dispersion.
    """

    def _family(self) -> Tweedie:
        return Tweedie(2.0, "log")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = True
        return tags


class TweedieRegressor(_GLM):
    """A generalised linear model whose variance is proportional to a power of the mean.

    The parameters are those of `PoissonRegressor`, and these. With `alpha=0` it has tests, as `GammaRegressor` does.

    Parameters
    ----------
    power : float
        0 is the normal distribution, 1 the Poisson, 2 the gamma and 3 the inverse Gaussian. Between 1 and 2 suits
        amounts that are often exactly 0, such as insurance claims. No distribution has a power between 0 and 1, where
        the fit is by quasi-likelihood.
    link : "auto", "log" or "identity"
        The function of the mean that is linear. "auto" is the identity for a power up to 0, and otherwise the log.
    """

    power: float
    link: str

    def __init__(
        self,
        power: float = 0.0,
        *,
        alpha: float = 1.0,
        fit_intercept: bool = True,
        link: str = "auto",
        solver: str = "lbfgs",
        max_iter: int = 100,
        tol: float = 1e-4,
        warm_start: bool = False,
        verbose: int = 0,
        scale: bool = False,
        categorical: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self._store_parameters(locals())

    def _family(self) -> Tweedie:
        is_log = self.link == "log" or (self.link == "auto" and self.power > 0)
        return Tweedie(float(self.power), "log" if is_log else "identity")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = _POWER.accepts(self.power) and bool(self.power > 0)
        return tags


def _offsets(offset: Any, n_rows: int, family: Tweedie) -> Floats:
    offsets = row_offsets(offset, n_rows)
    if offsets is not None and family.link == "log":
        require_logarithms(offsets)
    return np.zeros(n_rows) if offsets is None else offsets


def _check_target(family: Tweedie, y: Floats) -> None:
    if not family.accepts(y):
        key = "glm.negative_target" if y.min() < 0 else "glm.zero_target"
        raise InputError(key, model=distribution_name(family), count=int((y < 0).sum() or (y == 0).sum()))


def _scales(design: Design, rows: Observations) -> Floats:
    """What `scale=True` divides by. Indicators stay 0 or 1."""
    if not isinstance(rows.matrix, np.ndarray):
        return learn_sparse_design(rows.matrix, rows.weights, scale=True).scales
    scales = np.ones(len(design))
    for column in np.flatnonzero(design.levels == VALUE):
        scales[column] = mean_and_deviation(rows.matrix[:, column], rows.weights)[1] or 1.0
    return scales


def _complete_case_tests(rows: Observations, params: GLMParams, of_all_rows: Inference) -> Inference:
    shape, total = of_all_rows.errors.shape, params.count_rows(rows.weights)
    if of_all_rows.withheld:
        return Inference.none(shape, total, of_all_rows.withheld)
    if total < shape[1] or (params.family.needs_positive_mean and (rows.weights * rows.y).sum() <= 0):
        return Inference.none(shape, total, "too_few_rows")
    return wald_tests(fit_glm(rows, params), params)
