"""The perceptron (Rosenblatt, 1958): each misclassified row updates the separating hyperplane.

If the classes are not linearly separable it never converges, so the best hyperplane at the end of any epoch is kept
(after Gallant's pocket algorithm, 1990).
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from haogua.algorithms.arrays import Floats, Integers, require, require_finite
from haogua.algorithms.runtime.jit import kernel
from haogua.algorithms.runtime.progress import report_step

_MAX_TRACED_UPDATES = 50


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
    """w and b after each of those updates."""

    def check(self, n_columns: int) -> None:
        require_finite(self.terms, (n_columns + 1,), "terms")
        require_finite(self.errors, (max(self.errors.size, 1),), "errors")
        require(self.rows.ndim == 1, "updates")
        require_finite(self.path, (len(self.rows), n_columns + 1), "updates")


def fit_perceptron(
    points: Floats, signs: Floats, weights: Floats, row_numbers: Integers, params: PerceptronParams
) -> Hyperplane:
    """Train from w = 0 and b = 0, on labels `signs` of 1 and -1."""
    signed = np.ascontiguousarray(np.column_stack([points, np.ones(len(points))]) * signs[:, None])
    random, steps = np.random.default_rng(params.seed), params.rate * weights
    terms, best = np.zeros((2, signed.shape[1]))
    rows, path = np.empty(_MAX_TRACED_UPDATES, np.int64), np.empty((_MAX_TRACED_UPDATES, len(terms)))
    n_updates, errors = 0, list[float]()
    for done in range(1, params.max_passes + 1):
        order = random.permutation(len(signs)) if params.shuffles else np.arange(len(signs))
        n_updates = _one_pass(signed, steps, order, terms, n_updates, rows, path)
        error = float(weights[np.einsum("rc,c->r", signed, terms) <= 0].sum() / weights.sum())
        if error < min(errors, default=np.inf):
            best[:] = terms
        errors.append(error)
        report_step(done, params.max_passes)
        if not error:
            break
    return Hyperplane(best, np.array(errors), n_updates, row_numbers[rows[:n_updates]], path[:n_updates])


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
            rows[n_updates] = row
            for column in range(len(terms)):
                path[n_updates, column] = terms[column]
        n_updates += 1
    return n_updates
