"""The MCMC kernel: slice sampling (Neal, 2003) along fixed directions, and then of the noise σ.

A chain's state is the terms followed by the residuals of every row of the model, and last log σ. All but the last are
linear in the terms, so a move updates them together, and trying a step costs only the priors that aren't normal.
"""

import math
from typing import NamedTuple

from haogua.algorithms.arrays import Floats, Integers
from haogua.algorithms.bayesian.priors import KNOWN, NoisePrior, log_relative_density, noise_log_density
from haogua.algorithms.data.sampling import random_fraction
from haogua.algorithms.runtime.jit import inner, kernel, reduction

_MAX_TRIES = 100


class StateLayout(NamedTuple):
    """Where each kind of residual starts in the state, and what else the density needs."""

    data: int
    normal: int
    other: int
    families: Integers
    shapes: Floats
    rows: float
    min_rss: float


@reduction
def _along(state: Floats, move: Floats, start: int, stop: int) -> tuple[float, float]:
    """The first and second derivatives of half these residuals' sum of squares, along a move."""
    slope = curvature = 0.0
    residuals, changes = state[start:stop], move[start:stop]
    for row in range(len(residuals)):
        slope += residuals[row] * changes[row]
        curvature += changes[row] * changes[row]
    return slope, curvature


@inner
def _log_prior(layout: StateLayout, state: Floats, move: Floats, step: float) -> float:
    total = 0.0
    for term in range(len(layout.families)):
        place = layout.other + term
        if move[place] != 0:
            total += log_relative_density(layout.families[term], layout.shapes[term], state[place] + step * move[place])
    return total


@inner
def _log_noise_terms(layout: StateLayout, noise: NoisePrior, squares: float, log_sigma: float) -> float:
    sigma = math.exp(log_sigma)
    log_density: float = noise_log_density(noise, sigma) + (1 - layout.rows) * log_sigma - squares / (2 * sigma * sigma)
    return log_density


@inner
def _slice(seed: int, counter: int) -> tuple[float, float, float]:
    """The slice's level relative to the present log density, and an initial interval around 0.

    Its width is random and sometimes large, which needs no stepping out, and lets a chain cross between modes.
    """
    width = 5 * math.exp(4 * random_fraction(seed, counter) ** 3)
    left = -width * random_fraction(seed, counter + 1)
    return math.log(1 - random_fraction(seed, counter + 2)), left, left + width


@kernel
def run_chain(
    layout: StateLayout, noise: NoisePrior, moves: Floats, state: Floats, seed: int, thinning: int, draws: Floats
) -> None:
    """Fill each row of `draws` with the terms and σ after `thinning` more sweeps."""
    counter = 0
    for sweep in range(len(draws) * thinning):
        for direction in range(len(moves)):
            move = moves[direction]
            squares = _along(state, state, layout.data, layout.normal)[0] + layout.min_rss
            data_slope, data_curvature = _along(state, move, layout.data, layout.normal)
            slope, curvature = _along(state, move, layout.normal, layout.other)
            depth, left, right = _slice(seed, counter)
            level = _log_prior(layout, state, move, 0.0) + _log_noise_terms(layout, noise, squares, state[-1]) + depth
            for attempt in range(_MAX_TRIES):
                step = left + (right - left) * random_fraction(seed, counter + 3 + attempt)
                new_squares = max(squares + step * (2 * data_slope + step * data_curvature), layout.min_rss)
                # σ keeps its ratio to the residuals, or a chain could never reach terms that need much more noise.
                log_sigma = state[-1] + (noise.family != KNOWN) * math.log(new_squares / squares) / 2
                log_density = _log_prior(layout, state, move, step)
                log_density += _log_noise_terms(layout, noise, new_squares, log_sigma)
                if log_density - step * (slope + step * curvature / 2) >= level:
                    for place in range(len(move)):
                        state[place] += step * move[place]
                    state[-1] = log_sigma
                    break
                left, right = (step, right) if step < 0 else (left, step)
            counter += 3 + _MAX_TRIES

        if noise.family != KNOWN:
            squares = _along(state, state, layout.data, layout.normal)[0] + layout.min_rss
            depth, left, right = _slice(seed, counter)
            level = _log_noise_terms(layout, noise, squares, state[-1]) + depth
            for attempt in range(_MAX_TRIES):
                step = left + (right - left) * random_fraction(seed, counter + 3 + attempt)
                log_sigma = state[-1] + step / math.sqrt(2 * layout.rows)
                if _log_noise_terms(layout, noise, squares, log_sigma) >= level:
                    state[-1] = log_sigma
                    break
                left, right = (step, right) if step < 0 else (left, step)
            counter += 3 + _MAX_TRIES

        draw = draws[sweep // thinning]
        for term in range(layout.data):
            draw[term] = state[term]
        draw[-1] = math.exp(state[-1])
