"""Newton's method for a likelihood that may have no maximum.

Under separation some margins grow without bound, and the rest tend to their fit without those rows. A coefficient
still has an estimate if the rest determine it (Geyer, 2009).
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from haogua.algorithms.arrays import Floats
from haogua.algorithms.linear.solvers import MAX_HALVINGS, newton_step
from haogua.algorithms.regress.likelihoods import Likelihood

_MAX_STEPS = 200
_SETTLED = 1e-7  # the step that follows such a change would be about its square
_ROUNDING = 1e-12
_NULL_EIGENVALUE = 1e-11


class NotConvergedError(ArithmeticError):
    """The solver reached its limit of steps."""


class Maximum(NamedTuple):
    """`determined` and `unbounded` are orthonormal columns, which together span the parameters."""

    params: Floats
    determined: Floats
    unbounded: Floats


def maximise(model: Likelihood) -> Maximum:
    params = model.start()
    value, margins = model.total(params), model.margins(params)
    for _ in range(_MAX_STEPS):
        step = newton_step(model.information(params), -model.weights @ model.scores(params))
        params, value = ascend(model.total, params, value, step)
        before, margins, free = margins, model.margins(params), ~model.saturated(params)
        if np.abs(margins - before)[free].max(initial=0) < _SETTLED:
            eigenvalues, directions = np.linalg.eigh(model.margin_gram(free))
            is_null = (eigenvalues < _NULL_EIGENVALUE * len(model.y)) & (not free.all())
            return Maximum(params, directions[:, ~is_null], directions[:, is_null])
    raise NotConvergedError


def ascend(objective: Callable[[Floats], float], params: Floats, value: float, step: Floats) -> tuple[Floats, float]:
    """Halve the step until the objective doesn't fall."""
    for _ in range(MAX_HALVINGS):
        if (reached := objective(params + step)) >= value - _ROUNDING * (1 + abs(value)):
            return params + step, reached
        step = step / 2
    return params, value
