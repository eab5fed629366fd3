"""Support vector machines (Cortes and Vapnik, 1995): one for a number, or one for each pair of classes."""

import math
import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from haogua.algorithms.arrays import Flags, Floats, Integers, require, require_finite
from haogua.algorithms.runtime.blas import one_blas_thread
from haogua.algorithms.runtime.progress import report_step
from haogua.algorithms.runtime.threads import map_in_order, threads_worth
from haogua.algorithms.svm.dual import Problem, Settings, best_intercept, for_classes, for_numbers, objectives
from haogua.algorithms.svm.interior_point import MOST_STEPS, solve_linear
from haogua.algorithms.svm.kernels import LINEAR, POLYNOMIAL, RBF, Kernel, expand
from haogua.algorithms.svm.smo import solve_by_smo


@dataclass(frozen=True)
class Fits:
    """One entry for each pair of classes, or just one for a number."""

    intercepts: Floats
    squared_norms: Floats
    primals: Floats
    duals: Floats
    n_vectors: Integers
    n_at_bound: Integers
    n_steps: Integers
    converged: Flags


@dataclass(frozen=True)
class Machine:
    """A pair's decision value is positive for its later class. A machine for a number has one group of vectors."""

    kernel: tuple[int, float, int, float]
    rows: Integers
    """The support vectors' places among the training rows, grouped by class."""
    vectors: Floats
    group_sizes: Integers
    betas: Floats
    """Vectors by the other classes, in their order."""
    fits: Fits
    directions: Floats | None
    """For the linear kernel, each pair's w."""

    @property
    def function(self) -> Kernel:
        return Kernel(*self.kernel)

    def check(self, n_columns: int, n_groups: int) -> None:
        function, n_vectors, n_pairs = self.function, len(self.vectors), max(1, math.comb(n_groups, 2))
        require(function.code in (LINEAR, POLYNOMIAL, RBF) and 0 <= function.degree <= 1000, "kernel")
        require(0 <= function.gamma < math.inf and math.isfinite(function.offset), "kernel")
        require_finite(self.vectors, (n_vectors, n_columns), "support vectors")
        require_finite(self.betas, (n_vectors, max(1, n_groups - 1)), "coefficients")
        require(self.rows.shape == (n_vectors,) and self.group_sizes.shape == (n_groups,), "support vectors")
        require((self.group_sizes >= 0).all() and sum(self.group_sizes.tolist()) == n_vectors, "groups")
        for figures in vars(self.fits).values():
            require_finite(figures, (n_pairs,), "fits")
        require(self.fits.squared_norms >= 0, "fits")
        require((self.directions is not None) == (function.code == LINEAR), "directions")
        if self.directions is not None:
            require_finite(self.directions, (n_pairs, n_columns), "directions")


class _Fit(NamedTuple):
    betas: Floats
    direction: Floats
    figures: tuple[float, float, float, float, int, int, int, bool]
    """In the order of `Fits`."""


def pairs_of(n_classes: int) -> tuple[Integers, Integers]:
    """The earlier and the later class of each one-vs-one pair."""
    earlier, later = np.triu_indices(n_classes, 1)
    return earlier, later


def fit_numbers(points: Floats, y: Floats, costs: Floats, epsilon: float, settings: Settings) -> Machine:
    fit = _solve(for_numbers(points, y, costs, epsilon), settings, _progress(len(y), settings))
    betas = fit.betas.reshape(2, -1).sum(axis=0)
    return _assemble(points, np.zeros(len(y), np.int64), 1, betas[:, None], [fit], settings.function)


def fit_classes(points: Floats, labels: Integers, n_classes: int, costs: Floats, settings: Settings) -> Machine:
    members = [np.flatnonzero(labels == label) for label in range(n_classes)]
    pairs, betas, fits = list(zip(*pairs_of(n_classes), strict=True)), np.zeros((len(labels), n_classes - 1)), []
    on_round, n_threads, interrupted = _progress(len(labels), settings), 1, threading.Event()
    if len(pairs) > 1:
        n_threads = threads_worth(len(labels) ** 2, settings.n_threads)
        settings = settings._replace(cache_megabytes=settings.cache_megabytes / n_threads, n_threads=1)

        def on_round(n_steps: int) -> None:
            if interrupted.is_set():
                raise InterruptedError

    def fit_pair(pair: tuple[int, int]) -> _Fit:
        earlier, later = members[pair[0]], members[pair[1]]
        rows, signs = np.r_[earlier, later], np.repeat([-1.0, 1.0], [len(earlier), len(later)])
        if not (len(earlier) and len(later)):  # a class without rows always loses
            figures = (float(np.sign(signs.sum())), 0.0, 0.0, 0.0, 0, 0, 0, True)
            return _Fit(np.zeros(len(rows)), np.zeros(points.shape[1]), figures)
        try:
            fit = _solve(for_classes(points[rows], signs, costs[rows]), settings, on_round)
        except KeyboardInterrupt:
            interrupted.set()  # only the main thread hears Ctrl-C
            raise
        betas[earlier, pair[1] - 1], betas[later, pair[0]] = np.split(fit.betas, [len(earlier)])
        return fit._replace(betas=np.empty(0))

    for fit in map_in_order(fit_pair, pairs, n_threads):
        fits.append(fit)
        report_step(len(fits), len(pairs))
    return _assemble(points, labels, n_classes, betas, fits, settings.function)


def decide(machine: Machine, points: Floats, n_threads: int) -> Floats:
    """Rows by pairs: f(x). Raises OverflowError where that is beyond a float, since its sign is then unknown."""
    values = _decision_values(machine, points, n_threads)
    if not np.isfinite(values).all():
        raise OverflowError
    return values


def _decision_values(machine: Machine, points: Floats, n_threads: int) -> Floats:
    if machine.directions is not None:
        with one_blas_thread():
            return points @ machine.directions.T + machine.fits.intercepts
    n_groups, ends = len(machine.group_sizes), np.cumsum(machine.group_sizes)
    pair_of = np.zeros((n_groups, n_groups), np.int64)
    pair_of[pairs_of(n_groups)] = np.arange(math.comb(n_groups, 2))
    values = np.tile(machine.fits.intercepts, (len(points), 1))
    for group, end in enumerate(ends):
        own = slice(end - machine.group_sizes[group], end)
        pairs = np.r_[pair_of[:group, group], pair_of[group, group + 1 :]] if n_groups > 1 else [0]
        values[:, pairs] += expand(machine.function, machine.vectors[own], machine.betas[own], points, n_threads)
    return values


def _progress(n_rows: int, settings: Settings) -> Callable[[int], None]:
    """How many steps there will be can't be known, so the total is a guess that recedes."""
    usual = MOST_STEPS // 10 if settings.by_interior_point else n_rows // 2
    return lambda n_steps: report_step(n_steps, n_steps + usual)


def _solve(problem: Problem, settings: Settings, on_round: Callable[[int], None]) -> _Fit:
    solution = (solve_linear if settings.by_interior_point else solve_by_smo)(problem, settings, on_round)
    betas, direction = solution.betas, solution.direction
    if direction is None:
        direction = np.einsum("r,rc->c", betas, problem.points - problem.points.mean(axis=0))
        if settings.function.code == LINEAR:  # SMO's slopes are about the points' centre
            solution = solution._replace(slopes=problem.targets - np.einsum("rc,c->r", problem.points, direction))
    intercept = best_intercept(problem, solution)
    counts = int(np.count_nonzero(betas)), int(np.count_nonzero(np.abs(betas) == problem.highest - problem.lowest))
    primal, dual = objectives(problem, solution, intercept)
    figures = (intercept, solution.squared_norm, primal, dual, *counts, solution.n_steps, solution.converged)
    return _Fit(betas, direction, figures)


def _assemble(
    points: Floats, groups: Integers, n_groups: int, betas: Floats, fits: list[_Fit], function: Kernel
) -> Machine:
    rows = np.flatnonzero(betas.any(axis=1))
    rows = rows[np.argsort(groups[rows], kind="stable")]
    return Machine(
        (function.code, function.gamma, function.degree, function.offset),
        rows,
        points[rows],
        np.bincount(groups[rows], minlength=n_groups),
        betas[rows],
        Fits(*(np.array(column) for column in zip(*(fit.figures for fit in fits), strict=True))),
        np.array([fit.direction for fit in fits]) if function.code == LINEAR else None,
    )
