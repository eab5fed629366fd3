"""The linear SVM on sparse tables, by dual coordinate descent (Hsieh et al., 2008).

It keeps w = Σ βᵢ xᵢ, so a step costs only one row's stored cells. A single β can't move under the constraint Σ β = 0,
which the unpenalised intercept imposes. So that is enforced by an augmented Lagrangian, whose multiplier is b.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from haogua.algorithms.arrays import Floats, Integers
from haogua.algorithms.data.sampling import draw_into_place
from haogua.algorithms.runtime.blas import one_blas_thread
from haogua.algorithms.runtime.jit import kernel, unsigned
from haogua.algorithms.svm.dual import DualProblem, DualSolution, SVMParams, centred

MAX_PASSES = 20_000

# The penalty on Σ β starts at this share of a row's mean squared norm.
_FIRST_PENALTY = 0.1
_MAX_PENALTY_GROWTH = 1e12


class _Variables(NamedTuple):
    starts: Integers
    columns: NDArray[np.uint32]
    cells: Floats
    squared_norms: Floats
    targets: Floats
    lower: Floats
    upper: Floats
    betas: Floats
    coef: Floats
    order: Integers
    """The variables, with those that haven't been shrunk away first."""


@one_blas_thread()
def solve_by_coordinates(problem: DualProblem, params: SVMParams, on_round: Callable[[int], None]) -> DualSolution:
    """A step is one pass over the active variables. Raises OverflowError if a row's squares overflow."""
    csr, n_rows, tolerance = _as_csr(centred(problem.points)), len(problem.targets), params.tolerance / 2
    squares = np.asarray(csr.power(2).sum(axis=1), np.float64)
    if not np.isfinite(squares.sum()):
        raise OverflowError
    rows = csr.indptr.astype(np.int64), csr.indices.astype(np.uint32), np.require(csr.data, None, ["C", "W"]), squares
    own = _Variables(*rows, *problem[1:], np.zeros(n_rows), np.zeros(csr.shape[1]), np.arange(n_rows))
    penalty = least_penalty = _FIRST_PENALTY * (float(squares.mean()) or 1.0)
    intercept, total, n_active, threshold = float(np.median(problem.targets)), 0.0, n_rows, np.inf
    n_steps, converged, checked_at, drift = 0, False, np.inf, 0.0
    while not converged and n_steps < min(params.max_steps, MAX_PASSES):
        n_active, violation, total = _one_pass(own, n_active, intercept, total, penalty, threshold, n_steps)
        earlier_drift, drift, n_steps = drift, penalty * total, n_steps + 1
        if abs(drift) > 0.5 * violation:  # a multiplier that runs ahead of the variables can make them cycle
            intercept += drift
        # While Σ β is the larger error, shrunk variables come back, and the penalty rises unless b has overshot.
        if abs(drift) > 2 * violation:
            n_active = n_rows
        lags = abs(drift) > 2 * violation and drift * earlier_drift > 0
        penalty = min(2 * penalty, _MAX_PENALTY_GROWTH * least_penalty) if lags else max(penalty / 2, least_penalty)
        error = max(violation, abs(drift))
        threshold = error if params.shrinking else np.inf
        # They also come back whenever the error has fallen tenfold, and before the end.
        if error <= max(tolerance, checked_at / 10):
            if error <= tolerance:
                converged = _violation(problem, csr, _balanced(problem, own.betas)) <= params.tolerance
            n_active, checked_at = n_rows, error
        on_round(n_steps)
    betas = _balanced(problem, own.betas)
    coef = csr.T @ betas
    return DualSolution(betas, problem.targets - problem.points @ coef, float(coef @ coef), n_steps, converged, coef)


def _as_csr(points: Any) -> Any:
    from scipy.sparse import csr_array

    return csr_array(points)


def _balanced(problem: DualProblem, betas: Floats) -> Floats:
    """A nearby point with Σ β = 0. The free variables move if they have room, and otherwise the heavier side."""
    total, is_free = betas.sum(), (betas > problem.lower) & (betas < problem.upper)
    if abs(total) <= 1e-14 * np.abs(betas).sum():
        return betas
    room = is_free * (betas - problem.lower if total > 0 else problem.upper - betas)
    room = np.minimum(room, np.maximum(np.abs(betas), abs(total)))
    if room.sum() < abs(total):
        room = np.maximum(np.sign(total) * betas, 0)
    return np.asarray(betas - total * (room / room.sum()))


def _violation(problem: DualProblem, csr: Any, betas: Floats) -> float:
    """How far the KKT conditions are from holding, as SMO measures it."""
    gradients = problem.targets - csr @ (csr.T @ betas)
    highest = gradients.max(where=betas < problem.upper, initial=-np.inf)
    return float(highest - gradients.min(where=betas > problem.lower, initial=np.inf))


@kernel
def _one_pass(
    own: _Variables, n_active: int, intercept: float, total: float, penalty: float, threshold: float, seed: int
) -> tuple[int, float, float]:
    """Optimise each active variable once, in random order. Returns how many stay, the largest violation, and Σ β."""
    for place in range(n_active):
        draw_into_place(own.order[:n_active], place, seed, place)
    n_kept, violation = 0, 0.0
    for place in range(n_active):
        row = own.order[place]
        beta, gradient = own.betas[row], own.targets[row] - intercept - penalty * total
        for cell in range(own.starts[row], own.starts[row + 1]):
            gradient -= own.coef[own.columns[unsigned(cell)]] * own.cells[unsigned(cell)]
        is_stuck = beta >= own.upper[row] if gradient > 0 else beta <= own.lower[row]
        if not is_stuck:
            violation = max(violation, abs(gradient))
            moved = min(max(beta + gradient / (own.squared_norms[row] + penalty), own.lower[row]), own.upper[row])
            own.betas[row], total = moved, total + (moved - beta)
            for cell in range(own.starts[row], own.starts[row + 1]):
                own.coef[own.columns[unsigned(cell)]] += (moved - beta) * own.cells[unsigned(cell)]
        if not is_stuck or abs(gradient) <= threshold:
            own.order[place], own.order[n_kept] = own.order[n_kept], row
            n_kept += 1
    return n_kept, violation, total
