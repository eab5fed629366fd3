"""Fitting support vector machines (Cortes and Vapnik, 1995): ε-SVR, and SVC by one-vs-one."""

import math
import threading
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from haogua.algorithms.arrays import Flags, Floats, Integers, require, require_finite
from haogua.algorithms.runtime.blas import one_blas_thread
from haogua.algorithms.runtime.progress import report_step
from haogua.algorithms.runtime.threads import map_in_order, threads_for
from haogua.algorithms.svm.coordinate_descent import solve_by_coordinates
from haogua.algorithms.svm.dual import DualProblem, SVMParams, best_intercept, objectives, svc_dual, svr_dual
from haogua.algorithms.svm.interior_point import MAX_STEPS, solve_linear
from haogua.algorithms.svm.kernels import GIVEN, LINEAR, PRECOMPUTED, Kernel, kernel_sums
from haogua.algorithms.svm.smo import solve_by_smo
from haogua.algorithms.svm.sparse_rows import SparseRows

_SOLVERS = {"smo": solve_by_smo, "interior": solve_linear, "coordinate": solve_by_coordinates}
_USUAL_PASSES = 50


@dataclass(frozen=True)
class PairResults:
    """The solver's results: one entry for each pair of classes, or just one for regression."""

    intercepts: Floats
    squared_norms: Floats
    primals: Floats
    duals: Floats
    n_vectors: Integers
    n_at_bound: Integers
    n_steps: Integers
    converged: Flags


@dataclass(frozen=True)
class KernelMachine:
    """A fitted SVM. A pair's decision value is positive for its later class. In regression there is one group."""

    kernel: tuple[int, float, int, float]
    rows: Integers
    """The support vectors' indexes among the training rows, grouped by class."""
    vectors: Floats | SparseRows
    """Sparse ones are for the linear kernel, and are never centred. Those of a precomputed kernel have no columns."""
    group_sizes: Integers
    betas: Floats
    """The dual coefficients, of shape (support vectors, other classes), as in LIBSVM."""
    fits: PairResults
    coefs: Floats | None = field(metadata={"stored_as": "directions"})
    """For the linear kernel, each pair's w."""

    @property
    def function(self) -> Kernel:
        return Kernel(*self.kernel)

    @property
    def points(self) -> Any:
        """The support vectors, as a dense or a CSR matrix."""
        return self.vectors.to_csr() if isinstance(self.vectors, SparseRows) else self.vectors

    def shifted(self, shifts: Floats) -> "KernelMachine":
        """The linear machine that gives for x − shifts what this one gives for x."""
        assert self.coefs is not None
        intercepts = self.fits.intercepts + np.einsum("pc,c->p", self.coefs, shifts)
        return replace(self, fits=replace(self.fits, intercepts=intercepts))

    def check(self, n_columns: int, n_groups: int) -> None:
        function, n_vectors, n_pairs = self.function, self.rows.size, max(1, math.comb(n_groups, 2))
        require(LINEAR <= function.code <= PRECOMPUTED and 0 <= function.degree <= 1000, "kernel")
        require(0 <= function.gamma < math.inf and math.isfinite(function.offset), "kernel")
        if isinstance(self.vectors, SparseRows):
            require(function.code == LINEAR, "kernel")
            self.vectors.check(n_vectors, n_columns)
        elif function.code == PRECOMPUTED:
            require(self.vectors.shape == (n_vectors, 0), "shape of support vectors")
            require((self.rows >= 0) & (self.rows < n_columns), "positions of the support vectors")
        else:
            require_finite(self.vectors, (n_vectors, n_columns), "support vectors")
        require_finite(self.betas, (n_vectors, max(1, n_groups - 1)), "coefficients")
        require(self.rows.shape == (n_vectors,) and self.group_sizes.shape == (n_groups,), "support vectors")
        require((self.group_sizes >= 0).all() and sum(self.group_sizes.tolist()) == n_vectors, "groups")
        for results in vars(self.fits).values():
            require_finite(results, (n_pairs,), "fits")
        require(self.fits.squared_norms >= 0, "fits")
        require((self.coefs is not None) == (function.code == LINEAR), "directions")
        if self.coefs is not None:
            require_finite(self.coefs, (n_pairs, n_columns), "directions")


class _BinaryFit(NamedTuple):
    betas: Floats
    coef: Floats
    results: tuple[float, float, float, float, int, int, int, bool]
    """In the order of `PairResults`."""


def pairs_of(n_classes: int) -> tuple[Integers, Integers]:
    """The earlier and the later class of each one-vs-one pair."""
    earlier, later = np.triu_indices(n_classes, 1)
    return earlier, later


def fit_svr(points: Any, y: Floats, costs: Floats, epsilon: float, params: SVMParams) -> KernelMachine:
    fit = _solve(svr_dual(points, y, costs, epsilon), params, _progress(len(y), params))
    betas = fit.betas.reshape(2, -1).sum(axis=0)
    return _assemble(points, np.zeros(len(y), np.int64), 1, betas[:, None], [fit], params.function)


def fit_svc(points: Any, labels: Integers, n_classes: int, costs: Floats, params: SVMParams) -> KernelMachine:
    members = [np.flatnonzero(labels == label) for label in range(n_classes)]
    pairs, betas, fits = list(zip(*pairs_of(n_classes), strict=True)), np.zeros((len(labels), n_classes - 1)), []
    on_round, n_threads, interrupted = _progress(len(labels), params), 1, threading.Event()
    if len(pairs) > 1:
        n_threads = threads_for(len(labels) ** 2, params.n_threads)
        params = params._replace(cache_megabytes=params.cache_megabytes / n_threads, n_threads=1)

        def on_round(n_steps: int) -> None:
            if interrupted.is_set():
                raise InterruptedError

    def fit_pair(pair: tuple[int, int]) -> _BinaryFit:
        earlier, later = members[pair[0]], members[pair[1]]
        rows, signs = np.r_[earlier, later], np.repeat([-1.0, 1.0], [len(earlier), len(later)])
        if not (len(earlier) and len(later)):  # a class without rows always loses
            results = (float(np.sign(signs.sum())), 0.0, 0.0, 0.0, 0, 0, 0, True)
            return _BinaryFit(np.zeros(len(rows)), np.zeros(points.shape[1]), results)
        try:
            fit = _solve(svc_dual(points[rows], signs, costs[rows]), params, on_round)
        except KeyboardInterrupt:
            interrupted.set()  # only the main thread receives Ctrl-C
            raise
        betas[earlier, pair[1] - 1], betas[later, pair[0]] = np.split(fit.betas, [len(earlier)])
        return fit._replace(betas=np.empty(0))

    for fit in map_in_order(fit_pair, pairs, n_threads):
        fits.append(fit)
        report_step(len(fits), len(pairs))
    return _assemble(points, labels, n_classes, betas, fits, params.function)


def decision_values(machine: KernelMachine, points: Any, n_threads: int) -> Floats:
    """The decision values f(x), of shape (rows, pairs). Raises OverflowError if one overflows, and so has no sign."""
    values = _unchecked_values(machine, points, n_threads)
    if not np.isfinite(values).all():
        raise OverflowError
    return values


def _unchecked_values(machine: KernelMachine, points: Any, n_threads: int) -> Floats:
    if machine.coefs is not None:
        with one_blas_thread():
            return np.asarray(points @ machine.coefs.T + machine.fits.intercepts)
    n_groups, ends = len(machine.group_sizes), np.cumsum(machine.group_sizes)
    pair_of = np.zeros((n_groups, n_groups), np.int64)
    pair_of[pairs_of(n_groups)] = np.arange(math.comb(n_groups, 2))
    values = np.tile(machine.fits.intercepts, (len(points), 1))
    for group, end in enumerate(ends):
        own = slice(end - machine.group_sizes[group], end)
        pairs = np.r_[pair_of[:group, group], pair_of[group, group + 1 :]] if n_groups > 1 else [0]
        betas = machine.betas[own]
        if machine.function.code in GIVEN:
            with one_blas_thread():
                values[:, pairs] += points[:, own] @ betas
        else:
            values[:, pairs] += kernel_sums(machine.function, machine.points[own], betas, points, n_threads)
    return values


def _progress(n_rows: int, params: SVMParams) -> Callable[[int], None]:
    """A progress callback. The number of steps is unknown, so the total is kept ahead of it by an estimate."""
    usual = {"smo": n_rows // 2, "interior": MAX_STEPS // 10, "coordinate": _USUAL_PASSES}[params.solver]
    return lambda n_steps: report_step(n_steps, n_steps + usual)


def _solve(problem: DualProblem, params: SVMParams, on_round: Callable[[int], None]) -> _BinaryFit:
    solution = _SOLVERS[params.solver](problem, params, on_round)
    betas, coef = solution.betas, solution.coef
    if coef is None:
        coef = np.einsum("r,rc->c", betas, problem.points - problem.points.mean(axis=0))
        if params.function.code == LINEAR:  # SMO's gradients are for centred points
            solution = solution._replace(gradients=problem.targets - np.einsum("rc,c->r", problem.points, coef))
    intercept = best_intercept(problem, solution)
    counts = int(np.count_nonzero(betas)), int(np.count_nonzero(np.abs(betas) == problem.upper - problem.lower))
    primal, dual = objectives(problem, solution, intercept)
    results = (intercept, solution.squared_norm, primal, dual, *counts, solution.n_steps, solution.converged)
    return _BinaryFit(betas, coef, results)


def _assemble(
    points: Any, groups: Integers, n_groups: int, betas: Floats, fits: list[_BinaryFit], function: Kernel
) -> KernelMachine:
    rows = np.flatnonzero(betas.any(axis=1))
    rows = rows[np.argsort(groups[rows], kind="stable")]
    return KernelMachine(
        (function.code, function.gamma, function.degree, function.offset),
        rows,
        points[rows] if isinstance(points, np.ndarray) else SparseRows.of(points[rows]),
        np.bincount(groups[rows], minlength=n_groups),
        betas[rows],
        PairResults(*(np.array(column) for column in zip(*(fit.results for fit in fits), strict=True))),
        np.array([fit.coef for fit in fits]) if function.code == LINEAR else None,
    )
