"""The raw scores of the training and validation rows, and the loss's gradients and hessians at those scores."""

from typing import NamedTuple

import numpy as np

from haogua.algorithms.arrays import Flags, Floats, Integers, Records, Rows
from haogua.algorithms.boosting.losses import Loss, differentiate
from haogua.algorithms.boosting.round_trees import tree_units
from haogua.algorithms.runtime.jit import inner, kernel, reduction
from haogua.algorithms.runtime.threads import blocks, run_all, threads_for
from haogua.algorithms.tree.histogram.fixed_point import Units, quantize

N_SUMS = 3

# Sums are taken over fixed blocks, so that they don't depend on how the blocks are shared among threads.
_BLOCK = 512
_STEPS_PER_SCORE = 3


class ScoreArrays(NamedTuple):
    """`RawScores` as kernels take it."""

    loss: Loss
    y: Floats
    weights: Floats
    held_out: Flags
    leaf_of_row: Rows
    raw: Floats
    quantized: Integers
    block_sums: Floats


class RawScores:
    """Arrays have shape (scores, rows). Softmax has one score per class, and every other loss has one in all."""

    def __init__(self, loss: Loss, y: Floats, weights: Floats, held_out: Flags, n_threads: int) -> None:
        self.raw = np.zeros((loss.n_scores, len(y)))
        self.quantized = np.empty((loss.n_scores, 2 * len(y)), np.int64)
        self.leaf_of_row = np.zeros(self.raw.shape, np.uint32)
        self._y, self._weights, self._held_out = y, weights, held_out
        self._sums = np.zeros((-(-len(y) // _BLOCK), loss.n_scores + 1, N_SUMS))
        self.arrays = ScoreArrays(
            loss._replace(function=None), y, weights, held_out, self.leaf_of_row, self.raw, self.quantized, self._sums
        )
        n_threads = threads_for(_STEPS_PER_SCORE * self.raw.size, n_threads)
        shares = blocks(len(self._sums), max(1, -(-len(self._sums) // n_threads)))
        self._tasks = [(share.start, share.stop, new_scratch(loss)) for share in shares]

    def update_gradients(self, steps: Floats, units: Units, infos: Records, delta: float) -> Floats:
        """Add the leaf values `steps` to the raw scores, and quantize the new gradients and hessians.

        Return weighted sums: for each score the squared gradients, the hessians and the absolute gradients, and then
        the loss of the training rows and of the held-out rows.
        """
        arguments = self.arrays, steps, units, infos, delta
        run_all(lambda task: _update_gradients(*arguments, *task), self._tasks, max(1, len(self._tasks)))
        sums: Floats = self._sums.sum(axis=0)
        return sums

    def gradients(self, infos: Records) -> Floats:
        gradients: Floats = self.quantized[:, ::2] * infos["gradient_unit"][:, None] / self._weights
        return gradients

    def totals(self) -> Floats:
        """See `BoostingRun.totals`."""
        return np.array([np.sum(self._weights * own) for own in (self._y, np.exp(self.raw[0]))])

    def residuals(self) -> tuple[Rows, Floats, Floats]:
        """The training rows' leaves, residuals and weights, under a loss with one score."""
        rows = ~self._held_out if self._held_out.any() else slice(None)
        return self.leaf_of_row[0][rows], (self._y - self.raw[0])[rows], self._weights[rows]

    def errors(self, steps: Floats) -> tuple[Floats, Floats]:
        """The training rows' absolute residuals once `steps` are added, and their weights."""
        leaves, residuals, weights = self.residuals()
        return np.abs(residuals - steps[leaves]), weights

    def clipped_sums(self, centres: Floats, limit: float) -> Floats:
        """See `Residuals.clipped_sums`."""
        leaves, residuals, weights = self.residuals()
        clipped = np.clip(residuals - centres[leaves], -limit, limit)
        return np.array([np.bincount(leaves, own, len(centres)) for own in (weights * clipped, weights)])


def new_scratch(loss: Loss) -> Floats:
    return np.empty((4 + loss.n_scores, _BLOCK))


@kernel
def _update_gradients(
    arrays: ScoreArrays,
    steps: Floats,
    units: Units,
    infos: Records,
    delta: float,
    first: int,
    stop: int,
    scratch: Floats,
) -> None:
    update_blocks(arrays, steps, units, infos, delta, first, stop, scratch)


@inner
def update_blocks(
    arrays: ScoreArrays,
    steps: Floats,
    weight_units: Units,
    infos: Records,
    delta: float,
    first_block: int,
    stop_block: int,
    scratch: Floats,
) -> None:
    loss, y, weights, held_out, leaf_of_row, raw, quantized, sums = arrays
    gradients, hessians, losses = scratch[0], scratch[1], scratch[2]
    for block in range(first_block, stop_block):
        start = block * _BLOCK
        own = slice(start, start + _BLOCK)
        own_y, own_weights = y[own], weights[own]
        for score in range(len(raw)):
            scores, leaves, step = raw[score][own], leaf_of_row[score][own], steps[score]
            for row in range(len(scores)):
                scores[row] += step[leaves[row]]
        for score in range(len(raw)):
            differentiate(loss, delta, own_y, raw, start, score, scratch)
            totals = sums[block, score]
            totals[0], totals[1], totals[2] = _sum_derivatives(own_weights, gradients, hessians)
            units = tree_units(weight_units, infos[score])
            quantize(gradients, hessians, own_weights, units, quantized[score], start)
        sums[block, -1, 0], sums[block, -1, 1] = _sum_losses(own_weights, held_out[own], losses)


@reduction
def _sum_derivatives(weights: Floats, gradients: Floats, hessians: Floats) -> tuple[float, float, float]:
    squared_gradient = hessian = absolute_gradient = 0.0
    for row in range(len(weights)):
        squared_gradient += weights[row] * gradients[row] * gradients[row]
        hessian += weights[row] * hessians[row]
        absolute_gradient += weights[row] * abs(gradients[row])
    return squared_gradient, hessian, absolute_gradient


@reduction
def _sum_losses(weights: Floats, held_out: Flags, losses: Floats) -> tuple[float, float]:
    trained = held = 0.0
    for row in range(len(weights)):
        loss = weights[row] * losses[row]
        trained += 0.0 if held_out[row] else loss
        held += loss if held_out[row] else 0.0
    return trained, held
