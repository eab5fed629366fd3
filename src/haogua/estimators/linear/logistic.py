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
from haogua.algorithms.linear.logistic import MOST_FOR_NEWTON, Logistic, Settings, fit_logistic
from haogua.algorithms.linear.solvers import Solver
from haogua.algorithms.linear.terms import references_beside
from haogua.display.working import Working
from haogua.distributed.sharding import Sharded
from haogua.errors import HaoguaWarning, InputError, warn
from haogua.estimators.base.estimator import Classifier, Distributable, Learned, count_classes
from haogua.estimators.base.lazy import lazy_on_dask
from haogua.estimators.base.parameters import FLAG, Allowed, one_of, real, threads_of, whole
from haogua.estimators.base.training import Training
from haogua.estimators.linear.base import Tested, refuse_huge, scales_of
from haogua.explain.linear.logistic import explain_logistic, fit_warnings
from haogua.explain.linear.prediction import explain_odds
from haogua.tables.encoding import Encoded

# Past this many unknowns a Newton step costs more than the many L-BFGS steps that it saves.
_NEWTON_PAYS = 400


class LogisticRegression(Tested[LogisticFit], Classifier[LogisticFit], Distributable[LogisticFit]):
    """A linear model of the log odds. With `C=inf` it is plain maximum likelihood, with tests and odds ratios.

    Parameters
    ----------
    C : float
        The inverse of the penalty on squared coefficients. `float("inf")` means none.
    solver : "auto", "newton", "gradient" or "lbfgs"
        "auto" is Newton's method for up to 400 unknowns, and L-BFGS beyond. All reach the same model.
    multi_class : "softmax" or "ovr"
        For more than two classes: one joint model, or each class against the rest.
    fit_intercept : bool
        Whether the model has a constant term, which is never penalised.
    scale : bool
        Whether the penalty sees standardised numbers, so that units don't matter. `coef_` stays in the table's units.
    tol : float
        The solver stops when no slope of the mean loss, in standardised columns, exceeds this; with `C=inf`, 1e-10.
    max_iter : int
        The most steps.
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
        return explain_odds(self._learned.state, table, self._predict_proba(table)[0], self._target)

    @lazy_on_dask
    def decision_function(self, X: Any) -> Floats:
        """Each row's log odds of the second class, or with more classes its score for each."""
        scores = self._scores(self._encode(X))
        return scores[:, 0] if scores.shape[1] == 1 else scores

    @property
    def odds_ratios_(self) -> Floats:
        """What one more unit multiplies the odds of `classes_[1]` by. `explain()` gives those of the positive class."""
        with np.errstate(over="ignore"):
            return np.exp(self.coef_)

    @property
    def n_iter_(self) -> Any:
        return np.array([len(part.steps.losses) - 1 for part in self._learned.state.parts])

    def _counts_rows(self) -> bool:
        return not math.isfinite(self.C)  # for the tests

    def _depends_on_units(self) -> bool:
        return not self.scale and math.isfinite(self.C)

    def _likelihood(self) -> tuple[float, int, float]:
        fit = self._learned.state
        if math.isfinite(fit.C) or len(fit.parts) > 1:
            return math.nan, 0, fit.rows
        return fit.parts[0].log_likelihood, fit.parts[0].unknowns, fit.rows

    def _predict_proba(self, table: Encoded) -> Floats:
        scores = self._scores(table)
        return probabilities(log_expit(scores) if len(self._learned.state.parts) > 1 else scores)

    def _check_state(self, learned: Learned[LogisticFit]) -> None:
        learned.state.check(learned.schema.level_counts, count_classes(learned))

    def _learn(self, training: Training) -> LogisticFit:
        return self._learn_sharded(training.as_sharded())

    def _learn_sharded(self, table: Sharded) -> LogisticFit:
        schema, n_classes, intercept = table.schema, table.n_classes, bool(self.fit_intercept)
        penalised, against_rest = math.isfinite(self.C), self.multi_class == "ovr" and n_classes > 2
        designed = self._design(table, references_beside(schema.level_counts, intercept=intercept) & (not penalised))
        design = designed.design
        # The solver keeps them again, in columns of its own.
        designed = designed._replace(rows=designed.rows.kept_if_room(2 * 8 * (len(design) + 3)))
        refuse_huge(np.abs(design.fills) + designed.rows.first(lambda own: np.abs(own.values[0])), design, schema)
        scales = np.ones(len(design))
        if self.scale and penalised:
            scales = scales_of(design, self._factorise(schema, design, designed.rows))
        solver = self._solver_for((len(design) + 1) * (1 if against_rest else n_classes - 1))
        n_threads = table.shards.threads_a_part(threads_of(self.n_jobs))
        settings = Settings(float(self.C), scales, intercept, solver, self.tol, self.max_iter, n_threads)

        def solve(rows: Parts[Shard]) -> tuple[Logistic, ...]:
            if not against_rest:
                return (fit_logistic(rows, n_classes, settings),)
            contests = (rows.map(partial(_against_the_rest, label)) for label in range(n_classes))
            return tuple(fit_logistic(contest, 2, settings) for contest in contests)

        parts = tested = solve(designed.rows)
        rows, shape = table.total_weight, (sum(len(part.terms) for part in parts), len(design) + 1)
        if designed.is_complete is not None:
            weights = designed.rows.map_with(lambda own, mask: own.weights.sum(where=mask), designed.is_complete)
            rows = float(sum(weights.gather()))
        if penalised or self.class_weight is not None:
            inference = Inference.none(shape, rows, "penalty" if penalised else "class_weight")
        elif rows <= len(design):
            inference = Inference.none(shape, rows, _flaw_of(parts) or "too_few_rows")
        else:
            tested = parts if designed.is_complete is None else solve(designed.complete_rows())
            inference = _inference_from(tested, rows)
        separating = np.any([part.separating for part in tested], axis=0)
        fit = LogisticFit(design, parts, inference, table.total_weight, float(self.C), solver, separating)
        for phrase in fit_warnings(fit, schema):
            warn(HaoguaWarning(phrase.key, **phrase.fields), stacklevel=5)
        return fit

    def _solver_for(self, unknowns: int) -> Solver:
        if self.solver == "auto":
            return "newton" if unknowns <= _NEWTON_PAYS else "lbfgs"
        if self.solver == "newton" and unknowns > MOST_FOR_NEWTON:
            raise InputError("linear.too_wide_for_newton", unknowns=unknowns, most=MOST_FOR_NEWTON)
        return self.solver


def _against_the_rest(label: int, shard: Shard) -> Shard:
    return shard._replace(y=(shard.y == label).astype(np.float64))


def _flaw_of(parts: tuple[Logistic, ...]) -> Withheld | None:
    if any(part.separating.any() for part in parts):
        return "separation"
    if any(part.unknowns > MOST_FOR_NEWTON for part in parts):
        return "too_wide"
    return None if all(part.steps.converged for part in parts) else "unconverged"


def _inference_from(parts: tuple[Logistic, ...], rows: float) -> Inference:
    terms, errors = np.vstack([part.terms for part in parts]), np.vstack([part.errors for part in parts])
    if flaw := _flaw_of(parts):
        return Inference.none(terms.shape, rows, flaw)
    return Inference(np.where(np.isnan(errors), np.nan, terms), errors, math.inf, rows)
