"""The lasso and the elastic net by coordinate descent (Friedman, Hastie and Tibshirani, 2010).

They minimise ½‖y − Xβ‖² + Σ l1 · |β| + ½ l2 · ‖β‖².
"""

from typing import NamedTuple

import numpy as np

from haogua.algorithms.arrays import Floats
from haogua.algorithms.runtime.jit import inline, kernel, reduction

_SWEEPS_PER_BATCH = 25
# A column whose correlation only ties with the penalty, as the duplicate of an active one does, stays at exactly 0.
_TIE = 1 + 1e-11


class Shrinkage(NamedTuple):
    l1: Floats
    """An entry for each column."""
    l2: float = 0.0
    positive: bool = False
    """Whether no coefficient may be negative."""


def lasso(
    columns: Floats, target: Floats, penalty: Shrinkage, start: Floats, tol: float, max_sweeps: int
) -> tuple[Floats, int, bool]:
    """Return the coefficients, the number of sweeps, and whether they converged. `columns` is Xᵀ."""
    squares = np.einsum("cr,cr->c", columns, columns)
    coefficients, tolerances = np.where(squares > 0, start, 0.0), tol * np.sqrt(squares * (target @ target))
    for done in range(0, max_sweeps, _SWEEPS_PER_BATCH):
        sweeps = min(_SWEEPS_PER_BATCH, max_sweeps - done)
        _sweep(columns, squares, penalty, sweeps, coefficients, target - coefficients @ columns)
        if (_kkt_violations(columns, target, penalty, coefficients) <= tolerances).all():
            return coefficients, done + sweeps, True
        coefficients = _active_set_step(columns, target, penalty, coefficients)
    return coefficients, max_sweeps, False


def _kkt_violations(columns: Floats, target: Floats, penalty: Shrinkage, coefficients: Floats) -> Floats:
    """How far each column is from the KKT conditions: xᵀr − l2·β is l1·sign(β) if β is not 0, or else within ±l1."""
    correlations = columns @ (target - coefficients @ columns) - penalty.l2 * coefficients
    if_active = np.abs(correlations - penalty.l1 * np.sign(coefficients))
    if_zero = (correlations if penalty.positive else np.abs(correlations)) - penalty.l1 * _TIE
    return np.where(coefficients == 0, if_zero, if_active)


def _active_set_step(columns: Floats, target: Floats, penalty: Shrinkage, coefficients: Floats) -> Floats:
    """Solve exactly on the active set with its present signs, since coordinate descent is slow on correlated columns.

    A coefficient that reaches 0 on the way is dropped, and the others go on without it.
    """
    active, (l1, l2, _), updated = np.flatnonzero(coefficients), penalty, coefficients.copy()
    # An L2 penalty can keep more columns than there are rows. Woodbury's identity then gives the smaller system.
    by_rows = len(active) > len(target) and l2 > 1e-10 * np.square(columns[active]).sum()
    gram = columns[active].T @ columns[active] if by_rows else columns[active] @ columns[active].T
    gram[np.diag_indices_from(gram)] *= 1 + 1e-12 * (not by_rows)  # a singular direction runs on to the nearest zero
    gram[np.diag_indices_from(gram)] += l2
    for _ in range(min(len(active), _SWEEPS_PER_BATCH)):
        own, own_columns = updated[active], columns[active]
        descent = own_columns @ (target - updated @ columns) - l1[active] * np.sign(own) - l2 * own
        if by_rows:
            change = (descent - own_columns @ np.linalg.solve(gram, descent @ own_columns)) / l2
        else:
            change = np.linalg.solve(gram, descent).astype(np.float64)
        until_zero = np.divide(-own, change, out=np.full(len(own), np.inf), where=own * change < 0)
        updated[active] += min(1, until_zero.min()) * change
        if until_zero.min() > 1:
            break
        updated[active[until_zero.argmin()]] = 0
        updated[active[updated[active] * own < 0]] = 0  # a tie may have been carried past 0 by rounding
        stays = updated[active] != 0
        if not stays.any():
            break
        active = active[stays]
        gram = gram - own_columns[~stays].T @ own_columns[~stays] if by_rows else gram[np.ix_(stays, stays)]
    return updated


@inline
def soft_threshold(value: float, threshold: float, positive: bool) -> float:
    if value > threshold * _TIE:
        return value - threshold
    return value + threshold if value < -threshold * _TIE and not positive else 0.0


@reduction
def _dot(first: Floats, second: Floats) -> float:
    total = 0.0
    for row in range(len(first)):
        total += first[row] * second[row]
    return total


@kernel
def _sweep(
    columns: Floats, squares: Floats, penalty: Shrinkage, sweeps: int, coefficients: Floats, residuals: Floats
) -> None:
    for sweep in range(sweeps):
        for position in range(len(columns)):
            column, old = columns[position], coefficients[position]
            # Few inactive columns ever enter, so most sweeps skip them.
            if squares[position] == 0 or (old == 0 and sweep % 8):
                continue
            rho = _dot(column, residuals) + squares[position] * old  # with the partial residual, to be soft-thresholded
            shrunk = soft_threshold(rho, penalty.l1[position], penalty.positive)
            coefficients[position] = shrunk / (squares[position] + penalty.l2)
            change = coefficients[position] - old
            if change != 0:
                for row in range(len(residuals)):
                    residuals[row] -= change * column[row]
