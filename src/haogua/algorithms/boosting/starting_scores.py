"""The best constant raw score where the target's totals don't give it: with offsets, or under a loss function."""

import math
from collections.abc import Callable

import numpy as np
from scipy.special import expit, logsumexp

from haogua.algorithms.arrays import Floats
from haogua.algorithms.boosting.backend import BoostingData
from haogua.algorithms.boosting.loss_function import BadDerivativesError, derivatives_of
from haogua.algorithms.boosting.losses import LOGISTIC, SOFTMAX, SQUARED, Loss
from haogua.algorithms.boosting.target_stats import TargetStats, split_totals
from haogua.algorithms.boosting.validation_splits import ValidationMask, no_validation
from haogua.algorithms.tree.distributed_binning import BinnedShard
from haogua.algorithms.tree.histogram.fixed_point import round_sum

_MAX_DOUBLINGS = 70
_ROUNDING = 1e-10


def best_constant(rows: BoostingData, mask: ValidationMask, loss: Loss) -> Floats | None:
    """The constant that minimises the training rows' loss, or None where `LossSpec.starting_scores` gives it."""
    if loss.code == SOFTMAX or loss.spec.leaf_update or (rows.offsets is None and not loss.function):
        return None
    if loss.function or loss.code == LOGISTIC:
        return np.array([round_sum(_root(lambda constant: _sums(rows, mask, loss, np.array([constant]))[0]))])
    ((y, weights, offsets),) = rows.map_shards(_training_rows(rows, mask, 1))  # offsets are on one machine only
    if loss.code == SQUARED:
        return np.array([np.average(y - offsets[0], weights=weights)])
    if not y.any():
        return None
    # Setting the sum of the gradients to 0 gives a ratio of two sums.
    observed = logsumexp((1 - loss.power) * offsets[0][y > 0], b=(weights * y)[y > 0])
    return np.array([observed - logsumexp((2 - loss.power) * offsets[0], b=weights)])


def typical_hessian(rows: BoostingData, stats: TargetStats, loss: Loss) -> float:
    """The size of a row's hessian at the start, for the losses where that depends on the target's unit. Otherwise 1."""
    if not (loss.function or loss.spec.name == "tweedie"):
        return 1.0
    totals = split_totals(rows, stats, no_validation).targets
    if not loss.function:
        return float(totals[0] ** (2 - loss.power))
    start = best_constant(rows, no_validation, loss)
    start = loss.spec.link.forward(totals / totals.sum()) if start is None else start
    if not (hessian := _sums(rows, no_validation, loss, start)[1]):
        raise BadDerivativesError("no_curvature", {})
    return round_sum(hessian / stats.weight / loss.n_scores)


def _training_rows(
    rows: BoostingData, mask: ValidationMask, n_scores: int
) -> Callable[[BinnedShard, int], tuple[Floats, Floats, Floats]]:
    offsets = rows.offsets

    def of_shard(shard: BinnedShard, first_row: int) -> tuple[Floats, Floats, Floats]:
        weights = np.where(mask(shard, first_row), 0.0, shard.weights)
        return shard.y, weights, np.zeros((n_scores, len(weights))) if offsets is None else offsets

    return of_shard


def _sums(rows: BoostingData, mask: ValidationMask, loss: Loss, start: Floats) -> tuple[float, float]:
    """The training rows' total gradient, which is 0 if it is only rounding error, and their total hessian."""
    training_rows = _training_rows(rows, mask, len(start))

    def of_shard(shard: BinnedShard, first_row: int) -> list[float]:
        y, weights, offsets = training_rows(shard, first_row)
        raw = offsets + start[:, None]
        gradients, hessians = derivatives_of(loss, y, raw) if loss.function else (expit(raw) - y, 0.0)
        return [float(np.sum(weights * own)) for own in (gradients, np.abs(gradients), hessians)]

    gradient, size, hessian = np.sum(rows.map_shards(of_shard), axis=0).tolist()
    return round_sum(gradient, size) if abs(gradient) > _ROUNDING * size else 0.0, hessian


def _root(gradient_at: Callable[[float], float]) -> float:
    """Go downhill from 0 in doubling steps until the gradient changes sign, and close in. If it never does, stay."""
    from scipy.optimize import brentq  # its import would slow every start

    if not (slope := gradient_at(0.0)):
        return 0.0
    near, far = 0.0, -math.copysign(1.0, slope)
    for _ in range(_MAX_DOUBLINGS):
        if math.copysign(1.0, slope) * gradient_at(far) <= 0:
            return float(brentq(gradient_at, near, far, xtol=1e-300, rtol=1e-12, disp=False))
        near, far = far, 2 * far
    return 0.0
