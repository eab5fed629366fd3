"""A loss given as a function of the target and the raw scores, which returns gradients and hessians."""

from typing import Any

import numpy as np

from haogua.algorithms.arrays import Flags, Floats, Integers, Records
from haogua.algorithms.boosting.losses import Loss
from haogua.algorithms.boosting.raw_scores import RawScores
from haogua.algorithms.boosting.round_trees import tree_units
from haogua.algorithms.runtime.jit import kernel
from haogua.algorithms.tree.histogram.fixed_point import Units, quantize


class BadDerivativesError(ValueError):
    """The function's result can't be used. The arguments are the name of the problem, and a dict of details."""


def derivatives_of(loss: Loss, y: Floats, raw: Floats) -> tuple[Floats, Floats]:
    """Call the function as LightGBM does, on copies, and check its result. All arrays have shape (scores, rows)."""
    assert loss.function is not None
    scores = raw[0].copy() if len(raw) == 1 else raw.T.copy()
    result = loss.function(y.astype(np.int64 if loss.spec.is_classification else np.float64), scores)
    if not isinstance(result, tuple | list) or len(result) != 2:
        raise BadDerivativesError("not_a_pair", {"type": type(result).__name__})
    gradients, hessians = _checked("gradients", result[0], scores), _checked("hessians", result[1], scores)
    # Where a loss is concave, as the focal loss is in places, a Newton step would go uphill.
    return gradients, np.maximum(hessians, 0.0)


def _checked(name: str, returned: Any, scores: Floats) -> Floats:
    try:
        values = np.asarray(returned, np.float64)
    except (TypeError, ValueError):
        raise BadDerivativesError("not_finite", {"name": name}) from None
    if name == "hessians" and not values.ndim:
        values = np.full(scores.shape, values)
    if values.shape != scores.shape:
        raise BadDerivativesError("shape", {"name": name, "shape": str(values.shape), "expected": str(scores.shape)})
    if not np.isfinite(values).all():
        raise BadDerivativesError("not_finite", {"name": name})
    return np.require(values.reshape(len(scores), -1).T, None, ["C", "W"])


class FunctionScores(RawScores):
    """The function gives no value of the loss, so its change since round 0 is integrated from the gradients.

    A round changes a row's loss by its step times the mean of the gradients before and after (the trapezoid rule).
    That is exact for a quadratic loss, and for others the error is of the third order in the shrunken step.
    """

    def __init__(self, loss: Loss, y: Floats, weights: Floats, held_out: Flags, n_threads: int) -> None:
        super().__init__(loss, y, weights, held_out, n_threads)
        self._loss, self._changes = loss, np.zeros(2)
        self._gradients: Floats | None = None

    def update_gradients(self, steps: Floats, units: Units, infos: Records, delta: float) -> Floats:
        moves, weights = np.take_along_axis(steps, self.leaf_of_row, axis=1), self._weights
        self.raw += moves
        gradients, hessians = derivatives_of(self._loss, self._y, self.raw)
        with np.errstate(over="ignore", invalid="ignore"):  # the caller sees that the fit diverged
            if self._gradients is not None:
                by_row = (moves * (self._gradients + gradients)).sum(axis=0) * weights / 2
                self._changes += np.bincount(self._held_out, by_row, 2)
            sums = np.column_stack([(weights * own).sum(axis=1) for own in (gradients**2, hessians, np.abs(gradients))])
        self._gradients = gradients.copy()  # the function may reuse its array
        _quantize_all(gradients, hessians, weights, units, infos, self.quantized)
        return np.vstack([sums, [*self._changes, 0.0]])


def new_scores(
    loss: Loss, y: Floats, weights: Floats, held_out: Flags, n_threads: int, offsets: Floats | None = None
) -> RawScores:
    scores = (FunctionScores if loss.function else RawScores)(loss, y, weights, held_out, n_threads)
    if offsets is not None:
        scores.raw[:] = offsets
    return scores


@kernel
def _quantize_all(
    gradients: Floats, hessians: Floats, weights: Floats, units: Units, infos: Records, quantized: Integers
) -> None:
    for score in range(len(gradients)):
        quantize(gradients[score], hessians[score], weights, tree_units(units, infos[score]), quantized[score], 0)
