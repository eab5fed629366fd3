"""Logistic regression."""

import math
from functools import partial
from typing import Any, ClassVar

import numpy as np
from scipy.special import log_expit

from haogua.algorithms.arrays import Flags, Floats, Integers
from haogua.algorithms.data.design import VALUE
from haogua.algorithms.data.parts import InMemory, Parts, Shard
from haogua.algorithms.data.softmax import probabilities
from haogua.algorithms.linear.fitted import LogisticFit
from haogua.algorithms.linear.inference import Inference, Withheld
from haogua.algorithms.linear.logistic import MAX_NEWTON_PARAMS, LogisticParams, LogisticSolution, Method, fit_logistic
from haogua.algorithms.linear.sparse import as_dense
from haogua.algorithms.linear.terms import levels_lacking_a_class, reference_features
from haogua.algorithms.linear.wide_logistic import fit_wide_logistic
from haogua.display.working import Working
from haogua.distributed.sharding import Sharded
from haogua.errors import HaoguaWarning, InputError, warn
from haogua.estimators.base.convergence import ConvergenceWarning
from haogua.estimators.base.estimator import Distributable, Learned, count_classes
from haogua.estimators.base.lazy import lazy_on_dask
from haogua.estimators.base.parameters import FLAG, NONE, Allowed, one_of, real, threads_of, whole
from haogua.estimators.base.supervised import Classifier, flat_for_two
from haogua.estimators.base.training import Training
from haogua.estimators.linear.base import (
    MAX_SPARSE_COLUMNS_TO_TEST,
    DesignedRows,
    LinearWithInference,
    keeping_sparse,
    refuse_huge,
    scales_of,
    sparse_scales,
)
from haogua.explain.linear.logistic import explain_logistic, fit_warnings
from haogua.explain.linear.prediction import explain_logistic_prediction
from haogua.tables.encoding import Encoded

# Past this many parameters a Newton step costs more than the many L-BFGS steps that it saves.
_MAX_AUTO_NEWTON_PARAMS = 400
# Tests need a whitened, dense copy of the table.
_MAX_SPARSE_CELLS_TO_TEST = 20_000_000
_NAMED_METHODS: dict[str, Method] = {"newton": "newton", "gradient": "gradient", "lbfgs": "lbfgs"}
_L1_RATIO_OF = {"l2": 0.0, "l1": 1.0}
_NO_PENALTY = (None, "none")


class LogisticRegression(LinearWithInference[LogisticFit], Classifier[LogisticFit], Distributable[LogisticFit]):
    """A linear model of the log odds. With `C=inf` it is plain maximum likelihood, with tests and odds ratios.

    Parameters
    ----------
    C : float
        The inverse strength of the penalty. `float("inf")` means none.
    l1_ratio : float
        The L1 penalty's share: 0 is L2, 1 is L1, which sets weak coefficients to 0, and between is the elastic net.
    penalty : "auto", "l2", "l1", "elasticnet" or None
        The older way to say the same: "l2" and "l1" stand for an `l1_ratio`, and None for `C=inf`.
    solver : "auto", "newton", "gradient", "lbfgs", or any of scikit-learn's names
        "auto" is Newton's method for up to 400 parameters, and L-BFGS beyond. scikit-learn's other names mean "auto".
        A sparse table and an L1 penalty have methods of their own. All reach the same model, except that "liblinear"
        penalises the intercept, as it does in scikit-learn.
    intercept_scaling : float
        With "liblinear", the penalty sees the intercept divided by this. Otherwise it has no effect.
    multi_class : "softmax" or "ovr"
        For more than two classes: one multinomial model, or one-vs-rest. "multinomial" is "softmax", and so is "auto",
        except with "liblinear".
    fit_intercept : bool
        Whether the model has a constant term, which only "liblinear" penalises.
    scale : bool
        Whether the penalty sees standardised numbers, so that units don't matter. `coef_` stays in the table's units.
    tol : float
        The bound on the mean loss's gradient, in standardised columns, at which the solver stops; with `C=inf`, 1e-10.
    max_iter : int
        The maximum number of iterations.
    warm_start : bool
        Whether to start from the last fit's coefficients, if it had the same columns and classes.
    class_weight : dict, "balanced" or None
        A factor on the weight of each class's rows. A model that has one gives no tests.
    categorical : names, positions or a mask
        Number columns to take as categories.
    random_state : int, generator or None
        Has no effect, since no solver here is random.
    dual, verbose
        Have no effect. `explain()` shows the solver's steps.
    n_jobs : int or None
        Threads. The default is all usable cores. The model doesn't depend on it.
    """

    state_type = LogisticFit
    _allowed: ClassVar[dict[str, Allowed]] = {
        "C": real("(0, inf]"),
        "solver": one_of("auto", *_NAMED_METHODS, "newton-cholesky", "newton-cg", "sag", "saga", "liblinear"),
        "l1_ratio": real("[0, 1]") | NONE,
        "penalty": one_of("auto", *_L1_RATIO_OF, "elasticnet", *_NO_PENALTY, "deprecated"),
        "intercept_scaling": real("[1e-100, inf)"),
        "warm_start": FLAG,
        "dual": FLAG,
        "multi_class": one_of("softmax", "ovr", "multinomial", "auto"),
        "fit_intercept": FLAG,
        "scale": FLAG,
        "tol": real("[0, inf)"),
        "max_iter": whole(0),
    }
    _keeps_sparse = True

    C: float
    l1_ratio: float | None
    penalty: str | None
    solver: str
    intercept_scaling: float
    multi_class: str
    scale: bool
    tol: float
    max_iter: int
    class_weight: Any

    def __init__(
        self,
        C: float = 1.0,
        *,
        l1_ratio: float | None = 0.0,
        penalty: str | None = "auto",
        solver: str = "auto",
        intercept_scaling: float = 1.0,
        multi_class: str = "softmax",
        fit_intercept: bool = True,
        scale: bool = False,
        tol: float = 1e-8,
        max_iter: int = 2000,
        warm_start: bool = False,
        class_weight: Any = None,
        categorical: Any = None,
        n_jobs: int | None = None,
        random_state: Any = None,
        dual: bool = False,
        verbose: int = 0,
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
        return flat_for_two(self._scores(self._encode(X)))

    @property
    def odds_ratios_(self) -> Floats:
        """The odds ratios of `classes_[1]`, per unit of each column. `explain()` gives those of the positive class."""
        with np.errstate(over="ignore"):
            return np.exp(self.coef_)

    @property
    def n_iter_(self) -> Any:
        return np.array([len(solution.steps.losses) - 1 for solution in self._learned.state.solutions])

    @property
    def _effective_C(self) -> float:
        return math.inf if self.penalty in _NO_PENALTY else float(self.C)

    @property
    def _effective_l1_ratio(self) -> float:
        return _L1_RATIO_OF.get(str(self.penalty), float(self.l1_ratio or 0)) * math.isfinite(self._effective_C)

    def _check_parameters(self) -> None:
        super()._check_parameters()
        if self.penalty == "elasticnet" and self.l1_ratio is None:
            raise InputError("linear.needs_l1_ratio")
        # Not errors, since a search over `penalty` has to give these to every fit.
        if self.penalty in _NO_PENALTY and self.C not in (1, math.inf):
            warn(HaoguaWarning("linear.overridden", penalty=repr(self.penalty), name="C", value=repr(self.C)), 5)
        if self.penalty in (*_L1_RATIO_OF, *_NO_PENALTY) and self.l1_ratio not in (None, 0, self._effective_l1_ratio):
            warn(
                HaoguaWarning(
                    "linear.overridden", penalty=repr(self.penalty), name="l1_ratio", value=repr(self.l1_ratio)
                ),
                5,
            )

    def _counts_rows(self) -> bool:
        return not math.isfinite(self._effective_C)  # for the tests

    def _depends_on_units(self) -> bool:
        return not self.scale and math.isfinite(self._effective_C)

    def _likelihood(self) -> tuple[float, int, float]:
        fit = self._learned.state
        if math.isfinite(fit.C) or len(fit.solutions) > 1 or fit.solver == "newton_cg":
            return math.nan, 0, fit.rows
        return fit.solutions[0].log_likelihood, fit.solutions[0].n_params, fit.rows

    def _predict_proba(self, table: Encoded) -> Floats:
        scores = self._scores(table)
        return probabilities(log_expit(scores) if len(self._learned.state.solutions) > 1 else scores)

    def _check_state(self, learned: Learned[LogisticFit]) -> None:
        learned.state.check(learned.schema.level_counts, count_classes(learned))

    def _learn(self, training: Training) -> LogisticFit:
        return self._learn_sharded(keeping_sparse(training))

    def _learn_sharded(self, table: Sharded) -> LogisticFit:
        schema, n_classes, one_vs_rest = table.schema, table.n_classes, self._is_one_vs_rest(table.n_classes)
        designed, penalised = self._designed(table), math.isfinite(self._effective_C)
        design, params = designed.design, self._params(table, designed, 1 if one_vs_rest else n_classes - 1)
        fit_one = fit_wide_logistic if params.solver in ("newton_cg", "coordinate_newton") else fit_logistic

        def solve(rows: Parts[Shard], earlier: Floats | None = None) -> tuple[LogisticSolution, ...]:
            if not one_vs_rest:
                return (fit_one(rows, n_classes, params, earlier),)
            return tuple(
                fit_one(
                    rows.map(partial(_one_vs_rest, label)), 2, params, None if earlier is None else earlier[[label]]
                )
                for label in range(n_classes)
            )

        solutions = tested = solve(designed.rows, self._earlier_terms(table, design))
        rows, shape = table.total_weight, (sum(len(solution.terms) for solution in solutions), len(design) + 1)
        if designed.is_complete is not None:
            weights = designed.rows.map_with(lambda own, mask: own.weights.sum(where=mask), designed.is_complete)
            rows = float(sum(weights.gather()))
        if penalised or self.class_weight is not None:
            inference = Inference.none(shape, rows, "penalty" if penalised else "class_weight")
        elif designed.is_sparse:
            inference = Inference.none(shape, rows, "sparse")
        elif rows <= len(design):
            inference = Inference.none(shape, rows, _reason_to_withhold(solutions) or "too_few_rows")
        else:
            tested = solutions if designed.is_complete is None else solve(designed.complete_rows())
            inference = _inference_from(tested, rows)
        separating = np.any([solution.separating for solution in tested], axis=0)
        fit = LogisticFit(
            design,
            solutions,
            inference,
            table.total_weight,
            params.C,
            params.solver,
            separating,
            params.l1_ratio,
            params.intercept_scale > 0,
        )
        for phrase in fit_warnings(fit, schema):
            kind = ConvergenceWarning if phrase.key == "linear.unconverged" else HaoguaWarning
            warn(kind(phrase.key, **phrase.fields), stacklevel=5)
        return fit

    def _is_one_vs_rest(self, n_classes: int) -> bool:
        if n_classes > 2 and self.solver == "liblinear" and self.multi_class not in ("ovr", "auto"):
            raise InputError("linear.liblinear_classes", count=n_classes)
        return n_classes > 2 and (self.multi_class == "ovr" or self.solver == "liblinear")

    def _with_reference(self, level_counts: Integers) -> Flags:
        if not math.isfinite(self._effective_C):
            return reference_features(level_counts, intercept=bool(self.fit_intercept))
        # Of two levels an L1 penalty would use either, at the same cost, if the intercept is free.
        is_free = self.fit_intercept and self.solver != "liblinear"
        return np.asarray((level_counts == 2) & (is_free and self._effective_l1_ratio == 1))

    def _designed(self, table: Sharded) -> DesignedRows:
        counts, is_penalised = table.schema.level_counts, math.isfinite(self._effective_C)
        separated = () if is_penalised else levels_lacking_a_class(table.shards, counts, table.n_classes)
        designed = self._design(table, self._with_reference(counts), separated)
        design, rows = designed.design, designed.rows
        if designed.is_sparse:
            is_small = len(design) <= min(MAX_SPARSE_COLUMNS_TO_TEST, _MAX_SPARSE_CELLS_TO_TEST / rows.n_rows)
            if math.isfinite(self._effective_C) or not is_small:
                return designed
            rows = rows.map(lambda own: own._replace(values=as_dense(own.values)))
        rows = rows.kept_if_room(2 * 8 * (len(design) + 3))  # the solver keeps a second, preconditioned copy
        refuse_huge(np.abs(design.fills) + rows.first(lambda own: np.abs(own.values[0])), design, table.schema)
        return designed._replace(rows=rows)

    def _params(self, table: Sharded, designed: DesignedRows, n_equations: int) -> LogisticParams:
        design, C, intercept = designed.design, self._effective_C, bool(self.fit_intercept)
        scales = np.ones(len(design))
        if self.scale and math.isfinite(C) and designed.is_sparse:
            scales = sparse_scales(designed.rows)
        elif self.scale and math.isfinite(C):
            scales = scales_of(design, self._factorise(table.schema, design, designed.rows))
        method, n_threads = (
            self._method(designed, (len(design) + 1) * n_equations),
            table.shards.threads_per_part(threads_of(self.n_jobs)),
        )
        params = LogisticParams(
            C, scales, intercept, method, self.tol, self.max_iter, n_threads, self._effective_l1_ratio
        )
        if self.solver != "liblinear" or not (intercept and math.isfinite(C)):
            return params
        if self.scale and designed.is_sparse and params.l1_ratio:
            raise InputError("linear.liblinear_sparse")
        # With `scale`, the intercept that is penalised is that of the standardised columns.
        origin = design.fills * (design.levels == VALUE) * bool(self.scale)
        return params._replace(intercept_scale=1 / float(self.intercept_scaling), origin=origin)

    def _method(self, designed: DesignedRows, n_params: int) -> Method:
        if self._effective_l1_ratio:
            if isinstance(designed.rows, InMemory) and len(designed.rows) == 1:
                return (
                    "coordinate_newton"
                    if designed.is_sparse or n_params > _MAX_AUTO_NEWTON_PARAMS
                    else "proximal_newton"
                )
            if n_params > MAX_NEWTON_PARAMS:
                raise InputError("linear.too_wide_for_l1", n_params=n_params, most=MAX_NEWTON_PARAMS)
            return "proximal_newton"
        if designed.is_sparse:
            return "newton_cg"
        if self.solver == "newton" and n_params > MAX_NEWTON_PARAMS:
            raise InputError("linear.too_wide_for_newton", n_params=n_params, most=MAX_NEWTON_PARAMS)
        return _NAMED_METHODS.get(self.solver, "newton" if n_params <= _MAX_AUTO_NEWTON_PARAMS else "lbfgs")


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
    reason = _reason_to_withhold(solutions)
    if reason and not (reason == "separation" and np.isfinite(errors[:, 1:]).any()):
        return Inference.none(terms.shape, rows, reason)
    return Inference(np.where(np.isnan(errors), np.nan, terms), errors, math.inf, rows)
