"""The lasso by coordinate descent (Friedman, Hastie and Tibshirani, 2010): ½‖y − Xβ‖² + λ‖β‖₁."""

import numpy as np

from haogua.algorithms.arrays import Floats
from haogua.algorithms.runtime.jit import kernel, reduction

_SWEEPS_A_BATCH = 25
# A column that only ties with the penalty, as the copy of a chosen one does, stays at exactly 0.
_TIE = 1 + 1e-11


def lasso(
    columns: Floats, target: Floats, penalty: float, start: Floats, tol: float, max_sweeps: int
) -> tuple[Floats, int, bool]:
    """The coefficients, the sweeps taken, and whether they converged. `columns` has a row for each column."""
    coefficients, squares = start.copy(), np.einsum("cr,cr->c", columns, columns)
    allowance = tol * np.sqrt(squares * (target @ target))
    for done in range(0, max_sweeps, _SWEEPS_A_BATCH):
        sweeps = min(_SWEEPS_A_BATCH, max_sweeps - done)
        _sweep(columns, squares, penalty, sweeps, coefficients, target - coefficients @ columns)
        if (_violations(columns, target, penalty, coefficients) <= allowance).all():
            return coefficients, done + sweeps, True
        coefficients = _leap(columns, target, penalty, coefficients)
    return coefficients, max_sweeps, False


def _violations(columns: Floats, target: Floats, penalty: float, coefficients: Floats) -> Floats:
    """At the minimum a column pulls on the residual with exactly λ if it is used, and with no more if it isn't."""
    pulls = columns @ (target - coefficients @ columns)
    return np.where(coefficients == 0, np.abs(pulls) - penalty * _TIE, np.abs(pulls - penalty * np.sign(coefficients)))


def _leap(columns: Floats, target: Floats, penalty: float, coefficients: Floats) -> Floats:
    """Head for the exact minimum with these signs, since sweeps alone crawl where columns are correlated.

    A coefficient that reaches 0 on the way is dropped, and the others go on without it.
    """
    used = np.flatnonzero(coefficients)
    products, leapt = columns[used] @ columns[used].T, coefficients.copy()
    products[np.diag_indices_from(products)] *= 1 + 1e-12  # a flat direction then runs on to the nearest zero
    for _ in range(min(len(used), _SWEEPS_A_BATCH)):
        own = leapt[used]
        change = np.linalg.solve(products, columns[used] @ (target - leapt @ columns) - penalty * np.sign(own))
        until_zero = np.divide(-own, change, out=np.full(len(own), np.inf), where=own * change < 0)
        leapt[used] += min(1, until_zero.min()) * change
        if until_zero.min() > 1:
            break
        leapt[used[until_zero.argmin()]] = 0
        stays = leapt[used] != 0
        if not stays.any():
            break
        used, products = used[stays], products[np.ix_(stays, stays)]
    return leapt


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
            # Few unused columns ever come in, so most sweeps pass them by.
            if squares[position] == 0 or (old == 0 and sweep % 8):
                continue
            pull = _dot(column, residuals) + squares[position] * old
            shrunk = pull - penalty if pull > penalty * _TIE else pull + penalty if pull < -penalty * _TIE else 0.0
            coefficients[position] = shrunk / squares[position]
            change = coefficients[position] - old
            if change != 0:
                for row in range(len(residuals)):
                    residuals[row] -= change * column[row]
