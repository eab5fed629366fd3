"""The lasso by coordinate descent (Friedman, Hastie and Tibshirani, 2010): ½‖y − Xβ‖² + λ‖β‖₁."""

import numpy as np

from haogua.algorithms.arrays import Floats
from haogua.algorithms.runtime.jit import kernel, reduction

_SWEEPS_PER_BATCH = 25
# A column whose correlation only ties with the penalty, as the duplicate of an active one does, stays at exactly 0.
_TIE = 1 + 1e-11


def lasso(
    columns: Floats, target: Floats, penalty: float, start: Floats, tol: float, max_sweeps: int
) -> tuple[Floats, int, bool]:
    """Return the coefficients, the number of sweeps, and whether they converged. `columns` is Xᵀ."""
    coefficients, squares = start.copy(), np.einsum("cr,cr->c", columns, columns)
    tolerances = tol * np.sqrt(squares * (target @ target))
    for done in range(0, max_sweeps, _SWEEPS_PER_BATCH):
        sweeps = min(_SWEEPS_PER_BATCH, max_sweeps - done)
        _sweep(columns, squares, penalty, sweeps, coefficients, target - coefficients @ columns)
        if (_kkt_violations(columns, target, penalty, coefficients) <= tolerances).all():
            return coefficients, done + sweeps, True
        coefficients = _active_set_step(columns, target, penalty, coefficients)
    return coefficients, max_sweeps, False


def _kkt_violations(columns: Floats, target: Floats, penalty: float, coefficients: Floats) -> Floats:
    """How far each column is from the KKT conditions: xᵀr is λ·sign(β) if β is not 0, and otherwise within ±λ."""
    correlations = columns @ (target - coefficients @ columns)
    if_active = np.abs(correlations - penalty * np.sign(coefficients))
    return np.where(coefficients == 0, np.abs(correlations) - penalty * _TIE, if_active)


def _active_set_step(columns: Floats, target: Floats, penalty: float, coefficients: Floats) -> Floats:
    """Solve exactly on the active set with its present signs, since coordinate descent is slow on correlated columns.

    A coefficient that reaches 0 on the way is dropped, and the others go on without it.
    """
    active = np.flatnonzero(coefficients)
    gram, updated = columns[active] @ columns[active].T, coefficients.copy()
    gram[np.diag_indices_from(gram)] *= 1 + 1e-12  # a singular direction then runs on to the nearest zero
    for _ in range(min(len(active), _SWEEPS_PER_BATCH)):
        own = updated[active]
        change = np.linalg.solve(gram, columns[active] @ (target - updated @ columns) - penalty * np.sign(own))
        until_zero = np.divide(-own, change, out=np.full(len(own), np.inf), where=own * change < 0)
        updated[active] += min(1, until_zero.min()) * change
        if until_zero.min() > 1:
            break
        updated[active[until_zero.argmin()]] = 0
        stays = updated[active] != 0
        if not stays.any():
            break
        active, gram = active[stays], gram[np.ix_(stays, stays)]
    return updated


@reduction
def _dot(first: Floats, second: Floats) -> float:
    total = 0.0
    for row in range(len(first)):
        total += first[row] * second[row]
    return total


@kernel
def _sweep(
    columns: Floats, squares: Floats, penalty: float, sweeps: int, coefficients: Floats, residuals: Floats
) -> None:
    for sweep in range(sweeps):
        for position in range(len(columns)):
            column, old = columns[position], coefficients[position]
            # Few inactive columns ever enter, so most sweeps skip them.
            if squares[position] == 0 or (old == 0 and sweep % 8):
                continue
            rho = _dot(column, residuals) + squares[position] * old  # with the partial residual, to be soft-thresholded
            shrunk = rho - penalty if rho > penalty * _TIE else rho + penalty if rho < -penalty * _TIE else 0.0
            coefficients[position] = shrunk / squares[position]
            change = coefficients[position] - old
            if change != 0:
                for row in range(len(residuals)):
                    residuals[row] -= change * column[row]
