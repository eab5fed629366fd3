"""Mini-batch training of an MLP in single precision, with early stopping."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from haogua.algorithms.arrays import Flags, Floats, require, require_finite
from haogua.algorithms.neural.network import (
    Architecture,
    Array,
    Dropout,
    Layer,
    Moments,
    backward,
    forward,
    loss_and_gradient,
)
from haogua.algorithms.neural.optimizers import OptimizerParams, optimizer_step
from haogua.algorithms.runtime.blas import one_blas_thread
from haogua.algorithms.runtime.progress import report_step
from haogua.algorithms.runtime.threads import blocks, map_in_order, threads_for

_CELLS_PER_BLOCK = 100_000
_ROWS_FOR_MOMENTS = 4096
_WARM_UP = 0.05


class MLPParams(NamedTuple):
    optimizer: OptimizerParams
    alpha: float
    dropout: float
    batch_size: int
    shuffle: bool
    max_epochs: int
    tolerance: float
    patience: int
    anneals: bool = False
    """Whether the learning rate warms up and then follows a half cosine to 0 (Loshchilov and Hutter, 2017)."""


class Dataset(NamedTuple):
    inputs: Array
    y: Array
    weights: Array

    def at(self, rows: Array) -> "Dataset":
        return Dataset(*(array.take(rows, axis=0) for array in self))


@dataclass(frozen=True)
class Network:
    shape: Architecture
    parameters: NDArray[np.float32]
    moments: list[tuple[NDArray[np.float32], NDArray[np.float32]]]

    @property
    def layers(self) -> list[Layer]:
        """The layers in double precision, so that a row's prediction doesn't depend on the other rows of its batch."""
        return self.shape.layers_in(self.parameters.astype(np.float64))

    @one_blas_thread()
    def scores(self, inputs: Array, n_threads: int, encode: Callable[[Array], Array] = np.asarray) -> Floats:
        """`encode` is applied to a block of rows at a time."""
        shape, layers = self.shape, self.layers
        parts = blocks(len(inputs), max(64, _CELLS_PER_BLOCK // max(shape.widths))) or [slice(0)]
        n_threads = threads_for(len(inputs) * shape.n_weights / 8, n_threads)
        passes = map_in_order(
            lambda rows: forward(shape, layers, encode(inputs[rows]), self.moments).scores, parts, n_threads
        )
        return np.concatenate(list(passes))

    def check(self, n_inputs: int, n_outputs: int) -> None:
        widths = self.shape.widths
        require(len(widths) >= 2 and min(widths) >= 1 and (widths[0], widths[-1]) == (n_inputs, n_outputs), "widths")
        require_finite(self.parameters, (self.shape.n_parameters,), "parameters")
        for (mean, deviation), width in zip(self.moments, widths[1:-1] if self.shape.normalised else (), strict=True):
            require_finite(mean, (width,), "means")
            require_finite(deviation, (width,), "deviations")
            require(deviation > 0, "deviations")


@dataclass(frozen=True)
class TrainingHistory:
    """Losses by epoch. The training loss is averaged over the batches, and includes the L2 penalty."""

    training: Floats
    held_out: Floats
    kept_epoch: int
    """The epoch whose network was kept, counted from 1."""
    converged: bool = field(metadata={"stored_as": "settled"})
    finished_schedule: bool = False


@one_blas_thread()
def train(
    shape: Architecture, data: Dataset, is_held_out: Flags, params: MLPParams, seed: int
) -> tuple[Network, TrainingHistory]:
    """Train, with early stopping on any held-out rows. Raises OverflowError if the loss stops being finite."""
    random = np.random.default_rng(seed)
    data, held_out = _split(data, is_held_out)
    parameters = _initial_parameters(shape, random)
    sample = data.inputs[np.sort(random.permutation(len(data.y))[:_ROWS_FOR_MOMENTS])]

    def snapshot() -> Network:
        """A copy of the network, with batch normalisation's moments measured on a sample of training rows."""
        moments: Moments = forward(shape, shape.layers_in(parameters), sample).moments if shape.normalised else []
        return Network(shape, parameters.copy(), moments)

    losses, held_out_losses, best, min_loss, n_stalled = [], [], None, math.inf, 0
    for loss in islice(_epochs(shape, parameters, data, params, random), params.max_epochs):
        if not (math.isfinite(loss) and np.isfinite(parameters).all()):
            raise OverflowError
        losses.append(loss)
        if held_out:
            network = snapshot()
            row_losses, _ = loss_and_gradient(shape, network.scores(held_out.inputs, 1), held_out.y)
            loss = float(np.average(row_losses, weights=held_out.weights))
            held_out_losses.append(loss)
            best = network if loss < min_loss else best
        n_stalled, min_loss = 0 if loss < min_loss - params.tolerance else n_stalled + 1, min(loss, min_loss)
        report_step(len(losses), params.max_epochs)
        if n_stalled > params.patience and (held_out or not params.anneals):
            break
    kept_epoch = int(np.argmin(held_out_losses)) + 1 if held_out else len(losses)
    finished = params.anneals and len(losses) == params.max_epochs
    converged = finished or n_stalled > params.patience
    history = TrainingHistory(np.array(losses), np.array(held_out_losses), kept_epoch, converged, finished)
    return best or snapshot(), history


def _epochs(
    shape: Architecture, parameters: NDArray[np.float32], data: Dataset, params: MLPParams, random: np.random.Generator
) -> Iterator[float]:
    """Update the parameters in place, and yield each epoch's loss, for as long as the caller iterates."""
    flat, (velocities, squares) = np.zeros_like(parameters), np.zeros((2, len(parameters)))
    layers, gradients = shape.layers_in(parameters), shape.layers_in(flat)
    dropout = Dropout(params.dropout, random) if params.dropout else None
    n_rows, n_weights, step = len(data.y), shape.n_weights, 0
    # Batches of even size, so that none is too small to be normalised.
    n_batches = max(1, min(-(-n_rows // params.batch_size), n_rows // 2 if shape.normalised else n_rows))
    batch_weight = float(data.weights.sum(dtype=np.float64)) / n_batches
    data, decay = data._replace(weights=data.weights / batch_weight), params.alpha / batch_weight
    while True:
        total = 0.0
        for rows in np.array_split(random.permutation(n_rows) if params.shuffle else np.arange(n_rows), n_batches):
            batch, step = data.at(rows), step + 1
            cache = forward(shape, layers, batch.inputs, None, dropout)
            losses, errors = loss_and_gradient(shape, cache.scores, batch.y)
            errors *= batch.weights[:, None]
            backward(shape, layers, cache, errors, gradients)
            optimizer = (
                _annealed(params.optimizer, step / n_batches / params.max_epochs)
                if params.anneals
                else params.optimizer
            )
            norm = optimizer_step(optimizer, step, parameters, flat, velocities, squares, n_weights, decay)
            total += float(losses @ batch.weights) + decay * norm / 2
        yield total / n_batches


def _annealed(optimizer: OptimizerParams, progress: float) -> OptimizerParams:
    return optimizer._replace(rate=optimizer.rate * min(progress / _WARM_UP, (1 + math.cos(math.pi * progress)) / 2))


def _initial_parameters(shape: Architecture, random: np.random.Generator) -> NDArray[np.float32]:
    """Glorot uniform initialisation (Glorot and Bengio, 2010), as in scikit-learn."""
    parameters = np.ones(shape.n_parameters, np.float32)
    for layer in shape.layers_in(parameters):
        bound = math.sqrt((2 if shape.activation == "logistic" else 6) / sum(layer.weights.shape))
        for array in layer.weights, layer.biases:
            array[:] = random.uniform(-bound, bound, array.shape)
    return parameters


def _split(data: Dataset, is_held_out: Flags) -> tuple[Dataset, Dataset | None]:
    rounded = Dataset(*(np.ascontiguousarray(array, np.float32) for array in data))
    if is_held_out.all() or not is_held_out.any():
        return rounded, None
    return rounded.at(np.flatnonzero(~is_held_out)), rounded.at(np.flatnonzero(is_held_out))
