"""The perceptron (Rosenblatt, 1958): each misclassified row updates the separating hyperplane.

If the classes are not linearly separable it never converges, so the best hyperplane at the end of any epoch is kept
(after Gallant's pocket algorithm, 1990).
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from haogua.algorithms.arrays import Floats, Integers, require, require_finite
from haogua.algorithms.data.design import SparseDesignMatrix
from haogua.algorithms.linear.sparse import StoredCells, add_row, row_times, stored_cells
from haogua.algorithms.runtime.jit import kernel
from haogua.algorithms.runtime.progress import report_step

_MAX_TRACED_UPDATES = 50
_MAX_TRACED_COLUMNS = 100

_Epoch = Callable[[Integers, int], tuple[int, Floats]]
"""Takes the rows' order and the count of updates so far. Returns that count, and each row's margin afterwards."""


class PerceptronParams(NamedTuple):
    rate: float
    max_passes: int
    shuffles: bool
    seed: int


@dataclass(frozen=True)
class Hyperplane:
    terms: Floats
    """The weights w, followed by the intercept b."""
    errors: Floats
    """The training error rate after each epoch."""
    n_updates: int
    rows: Integers
    """The row that made each of the first updates."""
    path: Floats
    """w and b after each of those updates. Of a long w, only the start may be kept."""

    def check(self, n_columns: int) -> None:
        require_finite(self.terms, (n_columns + 1,), "terms")
        require_finite(self.errors, (max(self.errors.size, 1),), "errors")
        require(self.rows.ndim == 1, "updates")
        require(
            self.path.ndim == 2 and self.path.shape[1] - 1 in (n_columns, min(n_columns, _MAX_TRACED_COLUMNS)),
            "updates",
        )
        require_finite(self.path, (len(self.rows), self.path.shape[1]), "updates")


def fit_perceptron(
    points: Floats | SparseDesignMatrix, signs: Floats, weights: Floats, row_numbers: Integers, params: PerceptronParams
) -> Hyperplane:
    """Train from w = 0 and b = 0, on labels `signs` of 1 and -1."""
    n_columns = len(points.shifts) if isinstance(points, SparseDesignMatrix) else points.shape[1]
    random, steps = np.random.default_rng(params.seed), params.rate * weights
    terms, best = np.zeros((2, n_columns + 1))
    rows = np.empty(_MAX_TRACED_UPDATES, np.int64)
    path = np.empty((_MAX_TRACED_UPDATES, min(n_columns, _MAX_TRACED_COLUMNS) + 1))
    if isinstance(points, SparseDesignMatrix):
        epoch = _sparse_epoch(points, signs, steps, terms, rows, path)
    else:
        epoch = _dense_epoch(points, signs, steps, terms, rows, path)
    n_updates, errors = 0, list[float]()
    for done in range(1, params.max_passes + 1):
        order = random.permutation(len(signs)) if params.shuffles else np.arange(len(signs))
        n_updates, margins = epoch(order, n_updates)
        error = float(weights[margins <= 0].sum() / weights.sum())
        if error < min(errors, default=np.inf):
            best[:] = terms
        errors.append(error)
        report_step(done, params.max_passes)
        if not error:
            break
    return Hyperplane(best, np.array(errors), n_updates, row_numbers[rows[:n_updates]], path[:n_updates])


def _dense_epoch(points: Floats, signs: Floats, steps: Floats, terms: Floats, rows: Integers, path: Floats) -> _Epoch:
    signed = np.ascontiguousarray(np.column_stack([points, np.ones(len(points))]) * signs[:, None])

    def epoch(order: Integers, n_updates: int) -> tuple[int, Floats]:
        return _one_pass(signed, steps, order, terms, n_updates, rows, path), np.einsum("rc,c->r", signed, terms)

    return epoch


class _SparseRows(NamedTuple):
    """A CSR matrix, each row's product with the `shifts` that centre it, and their squared norm."""

    stored: StoredCells
    shifts: Floats
    overlaps: Floats
    squares: float


def _sparse_epoch(
    points: SparseDesignMatrix, signs: Floats, steps: Floats, terms: Floats, rows: Integers, path: Floats
) -> _Epoch:
    """Every update adds to w the same multiple of −shifts as it adds to b. So w is kept as `sums` − b · shifts."""
    (csr, shifts), sums = points, np.zeros(len(terms))
    table = _SparseRows(stored_cells(csr), shifts, csr @ shifts, float(np.square(shifts).sum()))

    def epoch(order: Integers, n_updates: int) -> tuple[int, Floats]:
        n_updates = _one_sparse_pass(table, signs, steps, order, sums, n_updates, rows, path)
        terms[:-1], terms[-1] = sums[:-1] - sums[-1] * shifts, sums[-1]
        return n_updates, signs * (csr @ terms[:-1] + (terms[-1] - (shifts * terms[:-1]).sum()))

    return epoch


@kernel
def _one_sparse_pass(
    table: _SparseRows,
    signs: Floats,
    steps: Floats,
    order: Integers,
    sums: Floats,
    n_updates: int,
    rows: Integers,
    path: Floats,
) -> int:
    overlap = 0.0  # shifts · sums
    for column in range(len(table.shifts)):
        overlap += table.shifts[column] * sums[column]
    for row in order:
        score = row_times(table.stored, row, sums)
        if signs[row] * (score - overlap + sums[-1] * (1 + table.squares - table.overlaps[row])) > 0:
            continue
        step = steps[row] * signs[row]
        add_row(table.stored, row, step, sums)
        sums[-1] += step
        overlap += step * table.overlaps[row]
        if n_updates < len(rows):
            rows[n_updates], path[n_updates, -1] = row, sums[-1]
            for column in range(path.shape[1] - 1):
                path[n_updates, column] = sums[column] - sums[-1] * table.shifts[column]
        n_updates += 1
    return n_updates


@kernel
def _one_pass(
    signed: Floats, steps: Floats, order: Integers, terms: Floats, n_updates: int, rows: Integers, path: Floats
) -> int:
    for row in order:
        margin = 0.0
        for column in range(len(terms)):
            margin += signed[row, column] * terms[column]
        if margin > 0:
            continue
        for column in range(len(terms)):
            terms[column] += steps[row] * signed[row, column]
        if n_updates < len(rows):
            rows[n_updates], path[n_updates, -1] = row, terms[-1]
            for column in range(path.shape[1] - 1):
                path[n_updates, column] = terms[column]
        n_updates += 1
    return n_updates
