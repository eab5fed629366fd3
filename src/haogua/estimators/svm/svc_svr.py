"""Support vector machines."""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, ClassVar, Literal, TypeVar

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if

from haogua.algorithms.arrays import Floats, Integers, require
from haogua.algorithms.data.design import (
    Design,
    learn_design,
    learn_sparse_design,
    mean_and_deviation,
    sparse_design_matrix,
)
from haogua.algorithms.svm.dual import Solver, SVMParams
from haogua.algorithms.svm.fit import KernelMachine, decision_values, fit_svc, fit_svr
from haogua.algorithms.svm.fitted import SVMFit, default_gamma
from haogua.algorithms.svm.kernels import CALLABLE, GIVEN, LINEAR, POLYNOMIAL, PRECOMPUTED, RBF, SIGMOID, Kernel
from haogua.algorithms.svm.one_vs_one import fit_temperature, ovo_proba, ovo_scores
from haogua.algorithms.svm.sparse_rows import SparseRows
from haogua.display.working import Working
from haogua.errors import InputError, warn
from haogua.estimators.base.convergence import ConvergenceWarning
from haogua.estimators.base.design import matrix_of
from haogua.estimators.base.estimator import Learned, count_classes
from haogua.estimators.base.lazy import lazy_on_dask
from haogua.estimators.base.parameters import FLAG, Allowed, one_of, real, seed_of, threads_of, whole
from haogua.estimators.base.supervised import Classifier, HoldsOutRows, Regressor, Supervised
from haogua.estimators.base.training import Training
from haogua.estimators.svm.given_kernels import against_vectors, training_gram
from haogua.explain.svm.svc_svr import explain_decision, explain_machine
from haogua.phrases import Phrase
from haogua.tables.encoding import Encoded
from haogua.tables.target import as_row_counts

MAX_CLASSES = 200

_MAX_INTERIOR_COLUMNS = 2000
_FEW_COLUMNS = 200
_PASSES_TO_TRY = 1000
_MIN_STEP_LIMIT = 10_000_000
_Result = TypeVar("_Result")


@contextmanager
def _refuse_overflow() -> Iterator[None]:
    try:
        with np.errstate(over="ignore", invalid="ignore"):
            yield
    except OverflowError:
        raise InputError("svm.overflow") from None


class _BaseSVM(Supervised[SVMFit]):
    state_type = SVMFit
    _date_style = "indicators"
    _keeps_sparse = True
    _allowed: ClassVar[dict[str, Allowed]] = {
        "C": real("[1e-100, 1e100]"),
        "kernel": one_of("linear", "poly", "rbf", "sigmoid", "precomputed") | Allowed(callable, Phrase("svm.function")),
        "degree": whole(0, 1000),
        "gamma": one_of("scale", "auto") | real("[0, inf)"),
        "coef0": real("(-inf, inf)"),
        "epsilon": real("[0, inf)"),
        "shrinking": FLAG,
        "probability": FLAG,
        "tol": real("[1e-12, inf)"),
        "cache_size": real("(0, inf)"),
        "max_iter": whole(-1),
        "solver": one_of("auto", "smo", "interior", "coordinate"),
        "break_ties": FLAG,
        "decision_function_shape": one_of("ovr", "ovo"),
        "scale": FLAG,
    }
    _needs: ClassVar[dict[str, tuple[str, Allowed]]] = {
        "degree": ("kernel", one_of("poly")),
        "coef0": ("kernel", one_of("poly", "sigmoid")),
    }

    C: float
    kernel: Any
    degree: int
    gamma: float | str
    coef0: float
    shrinking: bool
    tol: float
    cache_size: float
    max_iter: int
    solver: Solver | Literal["auto"]
    scale: bool
    n_jobs: int | None

    @property
    def support_(self) -> Integers:
        """The support vectors' positions in the training table, grouped by class."""
        return self._learned.state.machine.rows

    @property
    def support_vectors_(self) -> Any:
        """The support vectors' rows of the design matrix: imputed, one-hot encoded, and scaled if `scale` is on.

        After a sparse fit they are sparse, and never centred.
        """
        return self._learned.state.machine.points

    @property
    def n_support_(self) -> Integers:
        return self._learned.state.machine.group_sizes

    @property
    def dual_coef_(self) -> Any:
        return self._like_vectors(self._output_scale * self._learned.state.machine.betas.T)

    @property
    def intercept_(self) -> Floats:
        return self._output_scale * self._learned.state.machine.fits.intercepts + self._learned.state.target_centre

    @property
    def coef_(self) -> Any:
        """The weights w over the columns of the design matrix. Only the linear kernel has them."""
        coefs = self._learned.state.machine.coefs
        if coefs is None:
            raise AttributeError(Phrase("svm.no_coefficients").say())
        return self._like_vectors(self._output_scale * coefs)

    @property
    def n_iter_(self) -> Any:
        n_steps = self._learned.state.machine.fits.n_steps
        return n_steps if self._target.labels else int(n_steps[0])

    @property
    def fit_status_(self) -> int:
        """0 if the solver converged, and otherwise 1."""
        return int(not self._learned.state.machine.fits.converged.all())

    @property
    def shape_fit_(self) -> tuple[int, int]:
        """The number of training rows whose weight isn't 0, and of columns."""
        return self._learned.state.n_rows, self.n_features_in_

    def _like_vectors(self, matrix: Floats) -> Any:
        """Sparse after a sparse fit, as in scikit-learn."""
        machine = self._learned.state.machine
        return type(machine.points)(matrix) if isinstance(machine.vectors, SparseRows) else matrix

    @property
    def _output_scale(self) -> float:
        """The target's scale, or -1 for over two classes, where scikit-learn's values are positive for the first."""
        return -1.0 if len(self._target.labels) > 2 else self._learned.state.target_scale

    def explain(self) -> Working:
        """Show the support vectors, the margin and the duality gap."""
        return explain_machine(self._learned.state, self.schema_, self._target, self._scores)

    def explain_prediction(self, row: Any) -> Working:
        """Show the terms that add up to a row's decision value, and any one-vs-one votes."""
        table = self._encode_row(row)
        winner = int(self._scores(table).argmax()) if self._target.labels else 0
        with _refuse_overflow():
            return explain_decision(self._learned.state, table, self._queries(table), winner, self._target)

    def _counts_rows(self) -> bool:
        return False

    def _learn(self, training: Training) -> SVMFit:
        table = training.table
        is_sparse = table.sparse is not None and self.kernel == "linear" and self.solver != "smo"
        design = self._design_for(training, is_sparse=is_sparse)
        sparse = sparse_design_matrix(design, table.sparse) if is_sparse else None
        rows = points = sparse.csr if sparse else matrix_of(table, design)
        gram = training_gram(self.kernel, training, rows)
        if gram is not None:
            points = np.arange(len(gram))[:, None]
        with _refuse_overflow():
            for params in self._attempts(points, training.weights):
                model = self._solve(design, points, training, params._replace(gram=gram))
                if model.machine.fits.converged.all():
                    break
            else:
                warn(ConvergenceWarning("svm.not_converged"), stacklevel=3)
        machine = model.machine.shifted(sparse.shifts) if sparse else model.machine
        if gram is not None:
            vectors = rows[machine.rows] if callable(self.kernel) else np.empty((len(machine.rows), 0))
            machine = replace(machine, vectors=vectors)
        machine = replace(machine, rows=np.flatnonzero(training.kept)[machine.rows])
        return replace(model, machine=machine, by_coordinates=params.solver == "coordinate")

    @abstractmethod
    def _solve(self, design: Design, points: Any, training: Training, params: SVMParams) -> SVMFit: ...

    def _design_for(self, training: Training, *, is_sparse: bool) -> Design:
        table = training.table
        if is_sparse:
            return learn_sparse_design(table.sparse, training.weights, scale=self.scale)
        if self.kernel == "precomputed" and self.scale:
            raise InputError("svm.precomputed_scaled")
        design = learn_design(table.values, table.schema.level_counts, training.weights, scale=self.scale)
        if self.gamma == "scale" and self.kernel in ("poly", "rbf", "sigmoid"):
            # Counted from 1970, a date's elapsed time would swamp the variance of all cells that sets gamma.
            is_elapsed = np.array([feature.part == "elapsed" for feature in table.schema.features])
            design = replace(design, centres=np.where(is_elapsed[design.features], design.fills, design.centres))
        return design

    def _attempts(self, points: Any, weights: Floats) -> list[SVMParams]:
        """The settings to try in turn, until one converges."""
        (n_rows, n_columns), solver = points.shape, self.solver
        can_be_interior = self.kernel == "linear" and n_columns <= _MAX_INTERIOR_COLUMNS
        if solver == "interior" and not can_be_interior:
            raise InputError("svm.interior_needs_linear", most=_MAX_INTERIOR_COLUMNS)
        if solver == "coordinate" and self.kernel != "linear":
            raise InputError("svm.coordinate_needs_linear")
        if solver == "auto" and isinstance(points, np.ndarray):
            solver = "interior" if can_be_interior and n_columns <= max(_FEW_COLUMNS, n_rows / 4) else "smo"
        elif solver == "auto":
            solver = "interior" if n_columns <= _FEW_COLUMNS else "coordinate"
        max_steps = max(_MIN_STEP_LIMIT, 100 * n_rows) if self.max_iter < 0 else int(self.max_iter)
        limits = float(self.tol), max_steps, float(self.cache_size), bool(self.shrinking), threads_of(self.n_jobs)
        params = SVMParams(self._kernel_function(points, weights), solver, *limits)
        if self.solver == "auto" and solver == "coordinate" and can_be_interior and max_steps > _PASSES_TO_TRY:
            # Coordinate descent crawls on columns of very different scales, which the interior point method doesn't.
            return [params._replace(max_steps=_PASSES_TO_TRY), params._replace(solver="interior")]
        return [params]

    def _kernel_function(self, points: Floats, weights: Floats) -> Kernel:
        if self.kernel == "linear":
            return Kernel(LINEAR)
        if self.kernel == "precomputed" or callable(self.kernel):
            return Kernel(CALLABLE if callable(self.kernel) else PRECOMPUTED)
        if self.gamma == "scale":
            gamma = default_gamma(points, weights)
        else:
            gamma = 1 / points.shape[1] if self.gamma == "auto" else float(self.gamma)
        if self.kernel == "rbf":
            return Kernel(RBF, gamma)
        if self.kernel == "sigmoid":
            return Kernel(SIGMOID, gamma, 1, float(self.coef0))
        return Kernel(POLYNOMIAL, gamma, int(self.degree), float(self.coef0))

    def _check_state(self, learned: Learned[SVMFit]) -> None:
        require(count_classes(learned) <= MAX_CLASSES, "classes")
        learned.state.check(learned.schema.level_counts, count_classes(learned))

    def _evaluate(self, function: Callable[[KernelMachine, Any, int], _Result], table: Encoded) -> _Result:
        model = self._learned.state
        sparse = None if model.machine.coefs is None else sparse_design_matrix(model.design, table.sparse)
        with _refuse_overflow():
            if sparse:
                return function(model.machine.shifted(-sparse.shifts), sparse.csr, 1)
            return function(model.machine, self._queries(table), threads_of(self.n_jobs))

    def _queries(self, table: Encoded) -> Floats:
        """The design matrix, or for a given kernel the rows' values against the support vectors."""
        model = self._learned.state
        if model.machine.function.code in GIVEN:
            return against_vectors(self.kernel, model, table)
        return matrix_of(table, model.design)

    def _scores(self, table: Encoded) -> Floats:
        """Each class's score, of which the first highest is predicted."""
        scores = self._evaluate(ovo_scores, table).scores
        return scores if getattr(self, "break_ties", True) else scores.round()

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        if isinstance(self.kernel, str) and self.kernel == "precomputed":
            tags.input_tags.pairwise, tags.input_tags.allow_nan = True, False
        return tags


def _gives_probabilities(model: "SVC") -> bool:
    if not model.probability or (model.__sklearn_is_fitted__() and model.learned_.state.temperature is None):
        raise AttributeError(Phrase("svm.no_probabilities").say())
    return True


class SVC(HoldsOutRows[SVMFit], _BaseSVM, Classifier[SVMFit]):
    """Support vector classification: the maximum-margin boundary. More than two classes vote one-vs-one.

    Parameters
    ----------
    C : float
        The cost of a row inside the margin or beyond it, times its weight. A smaller one gives a smoother boundary.
    kernel : "linear", "poly", "rbf", "sigmoid", "precomputed" or a function
        x·z, or (gamma x·z + coef0)^degree, or exp(−gamma |x − z|²), or tanh(gamma x·z + coef0). With "precomputed", X
        holds each row's kernel values against the training rows. A function takes two design matrices, and gives the
        kernel's value for each pair of their rows.
    degree, coef0 : int, float
        The degree of the polynomial kernel, and the constant term of that or the sigmoid.
    gamma : "scale", "auto" or float
        "scale" is 1 / (columns · the variance of all cells), and "auto" is 1 / columns.
    shrinking : bool
        Whether the solver sets aside variables stuck at a bound, and checks them again at the end.
    probability : bool
        Whether to offer `predict_proba`, calibrated on held-out rows. It takes up to five more fits.
    tol : float
        How far the solution may be from the KKT conditions.
    cache_size : float
        Megabytes for rows of the kernel matrix, over all threads. The model doesn't depend on it.
    class_weight : dict, "balanced" or None
        A factor on the weight of each class's rows.
    verbose : bool or int
        Has no effect.
    max_iter : int
        The maximum number of steps for each pair of classes. -1 is ten million or 100 per row, whichever is more.
    decision_function_shape : "ovr" or "ovo"
        Whether `decision_function` has a column for each class, or for each pair.
    break_ties : bool
        Whether the decision values break a tie in the votes. If not, the first of the tied classes is predicted.
    solver : "auto", "smo", "interior" or "coordinate"
        The last two are for the linear kernel, keep a sparse matrix sparse, and take time linear in the rows. "auto"
        takes "interior" on a tall table, and "coordinate" on a wide sparse one.
    scale : bool
        Whether to standardise the number columns, so that their units don't matter.
    categorical : names, positions or a mask
        Number columns to take as categories.
    n_jobs : int or None
        Threads. The default is all usable cores. The model doesn't depend on it.
    random_state : int, generator or None
        The seed for the folds that calibrate the probabilities.
    """

    probability: bool
    decision_function_shape: str
    random_state: Any

    def __init__(
        self,
        C: float = 1.0,
        *,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        probability: bool = False,
        tol: float = 1e-3,
        cache_size: float = 200,
        class_weight: Any = None,
        verbose: bool = False,
        max_iter: int = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = True,
        solver: str = "auto",
        scale: bool = False,
        categorical: Any = None,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self._store_parameters(locals())

    @lazy_on_dask
    def decision_function(self, X: Any) -> Floats:
        """For two classes f(x), positive for the second. For more, each class's votes, or each pair's f(x)."""
        table = self._encode(X)
        if len(self.classes_) == 2:
            return self._evaluate(decision_values, table)[:, 0]
        if self.decision_function_shape == "ovo":
            return -self._evaluate(decision_values, table)
        return self._evaluate(ovo_scores, table).scores

    @lazy_on_dask
    def predict(self, X: Any) -> NDArray[Any]:
        """The class with the most one-vs-one votes. With `break_ties`, the decision values break a tie."""
        if self._threshold:
            return super().predict(X)
        winners: Integers = self._scores(self._encode(X)).argmax(axis=1)
        return self.classes_[winners]

    @available_if(_gives_probabilities)  # type: ignore[untyped-decorator]
    @lazy_on_dask
    def predict_proba(self, X: Any) -> Floats:
        """Each row's probability of each class, highest for the one that `predict` gives."""
        return super().predict_proba(X)

    @available_if(_gives_probabilities)  # type: ignore[untyped-decorator]
    @lazy_on_dask
    def predict_log_proba(self, X: Any) -> Floats:
        """The natural logarithm of `predict_proba`."""
        return super().predict_log_proba(X)

    def _solve(self, design: Design, points: Any, training: Training, params: SVMParams) -> SVMFit:
        labels, n_classes, weights = training.y.astype(np.int64), len(training.target.labels), training.weights
        if n_classes > MAX_CLASSES:
            raise InputError("svm.too_many_classes", count=n_classes, most=MAX_CLASSES)
        machine, temperature = fit_svc(points, labels, n_classes, self.C * weights, params), None
        if self.probability:
            rows = training.expand_frequency_weights() if params.gram is None else training
            seed = seed_of(self.random_state)
            points = points if rows is training else matrix_of(rows.table, design)
            counts = as_row_counts(rows.weights)  # Platt's smoothing depends on the number of rows
            cost = self.C * float(rows.weights.sum() / counts.sum())
            temperature = fit_temperature(
                points, rows.y.astype(np.int64), n_classes, counts, cost, params, rows.relations, seed
            )
        return SVMFit(design, machine, len(labels), params.solver == "interior", temperature)

    def _predict_proba(self, table: Encoded) -> Floats:
        temperature = self._learned.state.temperature
        assert temperature is not None
        return ovo_proba(self._evaluate(ovo_scores, table), temperature)


class SVR(_BaseSVM, Regressor[SVMFit]):
    """Support vector regression: the flattest function that fits the rows under the ε-insensitive loss.

    The parameters are those of `SVC` that aren't about classes, and these.

    Parameters
    ----------
    epsilon : float
        The tube's half-width: errors up to this size cost nothing.
    scale : bool
        Whether to standardise the number columns and the target. `epsilon` and `C` are then in the target's standard
        deviations, so the defaults suit any unit.
    """

    epsilon: float

    def __init__(
        self,
        kernel: Any = "rbf",
        *,
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        C: float = 1.0,
        epsilon: float = 0.1,
        shrinking: bool = True,
        cache_size: float = 200,
        verbose: bool = False,
        max_iter: int = -1,
        solver: str = "auto",
        scale: bool = False,
        categorical: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self._store_parameters(locals())

    def _solve(self, design: Design, points: Any, training: Training, params: SVMParams) -> SVMFit:
        centre, scale = mean_and_deviation(training.y, training.weights) if self.scale else (0.0, 1.0)
        scale, epsilon = scale or 1.0, float(self.epsilon)
        machine = fit_svr(points, (training.y - centre) / scale, self.C * training.weights, epsilon, params)
        return SVMFit(design, machine, len(training.y), params.solver == "interior", None, centre, scale, epsilon)

    def _predict(self, table: Encoded) -> Floats:
        model = self._learned.state
        return model.target_centre + model.target_scale * self._evaluate(decision_values, table)[:, 0]
