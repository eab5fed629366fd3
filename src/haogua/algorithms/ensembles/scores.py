"""The raw scores of the rows that boosting is fitting, and the loss's derivatives at those scores."""

from typing import NamedTuple

import numpy as np

from haogua.algorithms.arrays import Flags, Floats, Rows
from haogua.algorithms.jit import kernel, reduction
from haogua.algorithms.losses import SOFTMAX, Loss, differentiate, differentiate_softmax
from haogua.algorithms.threads import blocks, run_all, threads_worth
from haogua.algorithms.trees.flat import Tree

# Sums are taken over fixed blocks, so that they don't depend on how the blocks are shared among threads.
_BLOCK = 1024
_STEPS_A_SCORE = 5


class Totals(NamedTuple):
    """Mean losses, and for each score the weighted sums over all rows."""

    training_loss: float
    held_out_loss: float
    squared_gradients: list[float]
    hessians: list[float]


class Scores:
    """Every array is scores by rows: one score for two classes or a number, and otherwise one for each class."""

    def __init__(self, loss: Loss, y: Floats, weights: Floats, held_out: Flags, start: Floats, n_threads: int) -> None:
        shape = (loss.n_scores, len(y))
        self.raw = np.repeat(start, len(y)).reshape(shape)
        self.gradients, self.hessians = np.empty(shape), np.empty(shape)
        self.leaf_of_row = np.zeros(shape, np.uint32)
        self._loss, self._rows = loss, (y, weights, held_out)
        self._weight_trained, self._weight_held_out = float(weights[~held_out].sum()), float(weights[held_out].sum())
        self._sums = np.empty((-(-len(y) // _BLOCK), loss.n_scores + 1, 2))
        n_threads = threads_worth(_STEPS_A_SCORE * self.raw.size, n_threads)
        shares = blocks(len(self._sums), -(-len(self._sums) // n_threads))
        self._tasks = [(share.start, share.stop, np.empty((2, _BLOCK))) for share in shares]

    def after(self, trees: list[Tree]) -> Floats:
        """What the one score would be with the latest round added."""
        scores: Floats = self.raw[0] + (trees[0].values[self.leaf_of_row[0], 0] if trees else 0.0)
        return scores

    def advance(self, trees: list[Tree], huber_delta: float) -> Totals:
        """Add the round whose leaves are in `leaf_of_row`, and differentiate the loss."""
        steps = np.zeros((len(self.raw), max((len(tree.nodes) for tree in trees), default=1)))
        for own, tree in zip(steps, trees, strict=False):
            own[: len(tree.nodes)] = tree.values[:, 0]
        arrays = *self._rows, steps, self.leaf_of_row, self.raw, self.gradients, self.hessians, self._sums
        run_all(lambda task: _advance(self._loss, huber_delta, *arrays, *task), self._tasks, len(self._tasks))
        (*squared_gradients, trained), (*hessians, held_out) = self._sums.sum(axis=0).T.tolist()
        held_out = held_out / self._weight_held_out if self._weight_held_out else np.nan
        return Totals(trained / self._weight_trained, held_out, squared_gradients, hessians)


@kernel
def _advance(
    loss: Loss,
    huber_delta: float,
    y: Floats,
    weights: Floats,
    held_out: Flags,
    steps: Floats,
    leaf_of_row: Rows,
    raw: Floats,
    gradients: Floats,
    hessians: Floats,
    sums: Floats,
    first_block: int,
    stop_block: int,
    scratch: Floats,
) -> None:
    for block in range(first_block, stop_block):
        start, stop = block * _BLOCK, min((block + 1) * _BLOCK, len(y))
        own = slice(start, stop)
        for score in range(len(raw)):
            scores, leaves, step = raw[score][own], leaf_of_row[score][own], steps[score]
            for row in range(len(scores)):
                scores[row] += step[leaves[row]]
        if loss.code == SOFTMAX:
            differentiate_softmax(y, start, stop, raw, gradients, hessians, scratch)
        else:
            differentiate(loss, huber_delta, y[own], raw[0][own], gradients[0][own], hessians[0][own], scratch[0])
        for score in range(len(raw)):
            derivatives = _sum_derivatives(weights[own], gradients[score][own], hessians[score][own])
            sums[block, score, 0], sums[block, score, 1] = derivatives
        sums[block, -1, 0], sums[block, -1, 1] = _sum_losses(weights[own], held_out[own], scratch[0])


@reduction
def _sum_derivatives(weights: Floats, gradients: Floats, hessians: Floats) -> tuple[float, float]:
    squared_gradient = hessian = 0.0
    for row in range(len(weights)):
        squared_gradient += weights[row] * gradients[row] * gradients[row]
        hessian += weights[row] * hessians[row]
    return squared_gradient, hessian


@reduction
def _sum_losses(weights: Floats, held_out: Flags, losses: Floats) -> tuple[float, float]:
    trained = held = 0.0
    for row in range(len(weights)):
        loss = weights[row] * losses[row]
        trained += 0.0 if held_out[row] else loss
        held += loss if held_out[row] else 0.0
    return trained, held
