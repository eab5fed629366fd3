"""The optimisers: SGD with classical or Nesterov momentum, and Adam (Kingma and Ba, 2015)."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from haogua.algorithms.runtime.jit import inline, kernel

# Smaller numbers would decay into the denormal range, where arithmetic is many times slower.
_NEGLIGIBLE = 1e-25


class OptimizerParams(NamedTuple):
    is_adam: bool
    rate: float
    momentum: float
    """For Adam, β₁."""
    is_nesterov: bool
    beta_2: float
    epsilon: float


@kernel
def optimizer_step(
    params: OptimizerParams,
    step: int,
    parameters: NDArray[np.float32],
    gradients: NDArray[np.float32],
    velocities: NDArray[np.float64],
    squares: NDArray[np.float64],
    n_decaying: int,
    decay: float,
) -> float:
    """Take step number `step`, from 1. The first `n_decaying` parameters get L2 decay; return their squared norm."""
    summed = 0.0
    for place in range(n_decaying):
        summed += parameters[place] * parameters[place]
    for place in range(n_decaying):
        gradients[place] += decay * parameters[place]
    if params.is_adam:
        rate = params.rate * math.sqrt(1 - params.beta_2 ** float(step)) / (1 - params.momentum ** float(step))
        for place in range(len(parameters)):
            gradient = np.float64(gradients[place])
            velocity = _flushed(params.momentum * velocities[place] + (1 - params.momentum) * gradient)
            square = params.beta_2 * squares[place] + (1 - params.beta_2) * (gradient * gradient + _NEGLIGIBLE**4)
            velocities[place], squares[place] = velocity, square
            parameters[place] = _flushed(parameters[place] - rate * velocity / (math.sqrt(square) + params.epsilon))
    else:
        for place in range(len(parameters)):
            descent = -params.rate * gradients[place]
            velocities[place] = velocity = _flushed(params.momentum * velocities[place] + descent)
            change = params.momentum * velocity + descent if params.is_nesterov else velocity
            parameters[place] = _flushed(parameters[place] + change)
    return summed


@inline
def _flushed(number: float) -> float:
    return 0.0 if abs(number) < _NEGLIGIBLE else number
