"""Logistic regression."""

import math
from functools import partial
from typing import Any, ClassVar, Literal

import numpy as np
from scipy.special import log_expit

from haogua.algorithms.arrays import Floats
from haogua.algorithms.data.parts import Parts, Shard
from haogua.algorithms.data.softmax import probabilities
from haogua.algorithms.linear.fitted import LogisticFit
from haogua.algorithms.linear.inference import Inference, Withheld
from haogua.algorithms.linear.logistic import MAX_NEWTON_PARAMS, LogisticParams, LogisticSolution, fit_logistic
from haogua.algorithms.linear.solvers import Solver
from haogua.algorithms.linear.terms import reference_features
from haogua.display.working import Working
from haogua.distributed.sharding import Sharded
from haogua.errors import HaoguaWarning, InputError, warn
from haogua.estimators.base.estimator import Distributable, Learned, count_classes
from haogua.estimators.base.lazy import lazy_on_dask
from haogua.estimators.base.parameters import FLAG, Allowed, one_of, real, threads_of, whole
from haogua.estimators.base.supervised import Classifier
from haogua.estimators.base.training import Training
from haogua.estimators.linear.base import LinearWithInference, refuse_huge, scales_of
from haogua.explain.linear.logistic import explain_logistic, fit_warnings
from haogua.explain.linear.prediction import explain_logistic_prediction
from haogua.tables.encoding import Encoded

# Past this many parameters a Newton step costs more than the many L-BFGS steps that it saves.
_MAX_AUTO_NEWTON_PARAMS = 400


class LogisticRegression(LinearWithInference[LogisticFit], Classifier[LogisticFit], Distributable[LogisticFit]):
    """A linear model of the log odds. With `C=inf` it is plain maximum likelihood, with tests and odds ratios.

    Parameters
    ----------
    C : float
        The inverse strength of the L2 penalty. `float("inf")` means none.
    solver : "auto", "newton", "gradient" or "lbfgs"
        "auto" is Newton's method for up to 400 parameters, and L-BFGS beyond. All reach the same model.
    multi_class : "softmax" or "ovr"
        For more than two classes: one multinomial model, or one-vs-rest.
    fit_intercept : bool
        Whether the model has a constant term, which is never penalised.
    scale : bool
        Whether the penalty sees standardised numbers, so that units don't matter. `coef_` stays in the table's units.
    tol : float
        The bound on the mean loss's gradient, in standardised columns, at which the solver stops; with `C=inf`, 1e-10.
    max_iter : int
        The maximum number of iterations.
    class_weight : dict, "balanced" or None
        A factor on the weight of each class's rows. A model that has one gives no tests.
    categorical : names, positions or a mask
        Number columns to take as categories.
    random_state : int, generator or None
        Has no effect, since no solver here is random.
    n_jobs : int or None
        Threads. The default is all usable cores. The model doesn't depend on it.
    """

    state_type = LogisticFit
    _allowed: ClassVar[dict[str, Allowed]] = {
        "C": real("(0, inf]"),
        "solver": one_of("auto", "newton", "gradient", "lbfgs"),
        "multi_class": one_of("softmax", "ovr"),
        "fit_intercept": FLAG,
        "scale": FLAG,
        "tol": real("[0, inf)"),
        "max_iter": whole(1),
    }

    C: float
    solver: Solver | Literal["auto"]
    multi_class: str
    scale: bool
    tol: float
    max_iter: int
    class_weight: Any

    def __init__(
        self,
        C: float = 1.0,
        *,
        solver: str = "auto",
        multi_class: str = "softmax",
        fit_intercept: bool = True,
        scale: bool = False,
        tol: float = 1e-8,
        max_iter: int = 2000,
        class_weight: Any = None,
        categorical: Any = None,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self._store_parameters(locals())

    def explain(self) -> Working:
        """Show the coefficients, their odds ratios and tests, and each step of the solver."""
        return explain_logistic(self._learned.state, self.schema_, self._target)

    def explain_prediction(self, row: Any) -> Working:
        """Show what each column adds to one row's scores, and how those become probabilities."""
        table = self._encode_row(row)
        return explain_logistic_prediction(self._learned.state, table, self._predict_proba(table)[0], self._target)

    @lazy_on_dask
    def decision_function(self, X: Any) -> Floats:
        """Each row's log odds of the second class, or with more classes its score for each."""
        scores = self._scores(self._encode(X))
        return scores[:, 0] if scores.shape[1] == 1 else scores

    @property
    def odds_ratios_(self) -> Floats:
        """The odds ratios of `classes_[1]`, per unit of each column. `explain()` gives those of the positive class."""
        with np.errstate(over="ignore"):
            return np.exp(self.coef_)

    @property
    def n_iter_(self) -> Any:
        return np.array([len(solution.steps.losses) - 1 for solution in self._learned.state.solutions])

    def _counts_rows(self) -> bool:
        return not math.isfinite(self.C)  # for the tests

    def _depends_on_units(self) -> bool:
        return not self.scale and math.isfinite(self.C)

    def _likelihood(self) -> tuple[float, int, float]:
        fit = self._learned.state
        if math.isfinite(fit.C) or len(fit.solutions) > 1:
            return math.nan, 0, fit.rows
        return fit.solutions[0].log_likelihood, fit.solutions[0].n_params, fit.rows

    def _predict_proba(self, table: Encoded) -> Floats:
        scores = self._scores(table)
        return probabilities(log_expit(scores) if len(self._learned.state.solutions) > 1 else scores)

    def _check_state(self, learned: Learned[LogisticFit]) -> None:
        learned.state.check(learned.schema.level_counts, count_classes(learned))

    def _learn(self, training: Training) -> LogisticFit:
        return self._learn_sharded(training.as_sharded())

    def _learn_sharded(self, table: Sharded) -> LogisticFit:
        schema, n_classes, intercept = table.schema, table.n_classes, bool(self.fit_intercept)
        penalised, one_vs_rest = math.isfinite(self.C), self.multi_class == "ovr" and n_classes > 2
        designed = self._design(table, reference_features(schema.level_counts, intercept=intercept) & (not penalised))
        design = designed.design
        # The solver keeps a second, preconditioned copy.
        designed = designed._replace(rows=designed.rows.kept_if_room(2 * 8 * (len(design) + 3)))
        refuse_huge(np.abs(design.fills) + designed.rows.first(lambda own: np.abs(own.values[0])), design, schema)
        scales = np.ones(len(design))
        if self.scale and penalised:
            scales = scales_of(design, self._factorise(schema, design, designed.rows))
        solver = self._solver_for((len(design) + 1) * (1 if one_vs_rest else n_classes - 1))
        n_threads = table.shards.threads_per_part(threads_of(self.n_jobs))
        params = LogisticParams(float(self.C), scales, intercept, solver, self.tol, self.max_iter, n_threads)

        def solve(rows: Parts[Shard]) -> tuple[LogisticSolution, ...]:
            if not one_vs_rest:
                return (fit_logistic(rows, n_classes, params),)
            problems = (rows.map(partial(_one_vs_rest, label)) for label in range(n_classes))
            return tuple(fit_logistic(problem, 2, params) for problem in problems)

        solutions = tested = solve(designed.rows)
        rows, shape = table.total_weight, (sum(len(solution.terms) for solution in solutions), len(design) + 1)
        if designed.is_complete is not None:
            weights = designed.rows.map_with(lambda own, mask: own.weights.sum(where=mask), designed.is_complete)
            rows = float(sum(weights.gather()))
        if penalised or self.class_weight is not None:
            inference = Inference.none(shape, rows, "penalty" if penalised else "class_weight")
        elif rows <= len(design):
            inference = Inference.none(shape, rows, _reason_to_withhold(solutions) or "too_few_rows")
        else:
            tested = solutions if designed.is_complete is None else solve(designed.complete_rows())
            inference = _inference_from(tested, rows)
        separating = np.any([solution.separating for solution in tested], axis=0)
        fit = LogisticFit(design, solutions, inference, table.total_weight, float(self.C), solver, separating)
        for phrase in fit_warnings(fit, schema):
            warn(HaoguaWarning(phrase.key, **phrase.fields), stacklevel=5)
        return fit

    def _solver_for(self, n_params: int) -> Solver:
        if self.solver == "auto":
            return "newton" if n_params <= _MAX_AUTO_NEWTON_PARAMS else "lbfgs"
        if self.solver == "newton" and n_params > MAX_NEWTON_PARAMS:
            raise InputError("linear.too_wide_for_newton", n_params=n_params, most=MAX_NEWTON_PARAMS)
        return self.solver


def _one_vs_rest(label: int, shard: Shard) -> Shard:
    return shard._replace(y=(shard.y == label).astype(np.float64))


def _reason_to_withhold(solutions: tuple[LogisticSolution, ...]) -> Withheld | None:
    if any(solution.separating.any() for solution in solutions):
        return "separation"
    if any(solution.n_params > MAX_NEWTON_PARAMS for solution in solutions):
        return "too_wide"
    return None if all(solution.steps.converged for solution in solutions) else "unconverged"


def _inference_from(solutions: tuple[LogisticSolution, ...], rows: float) -> Inference:
    terms = np.vstack([solution.terms for solution in solutions])
    errors = np.vstack([solution.errors for solution in solutions])
    if reason := _reason_to_withhold(solutions):
        return Inference.none(terms.shape, rows, reason)
    return Inference(np.where(np.isnan(errors), np.nan, terms), errors, math.inf, rows)
