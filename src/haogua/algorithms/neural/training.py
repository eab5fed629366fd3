"""Training a network in mini-batches, in single precision, until it stops getting better."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from haogua.algorithms.arrays import Flags, Floats, require, require_finite
from haogua.algorithms.neural.network import Array, Dropout, Layer, Moments, Shape, backward, forward, judge
from haogua.algorithms.neural.optimizers import Rule, descend
from haogua.algorithms.runtime.blas import one_blas_thread
from haogua.algorithms.runtime.progress import report_step
from haogua.algorithms.runtime.threads import blocks, map_in_order, threads_worth

_CELLS_A_BLOCK = 100_000
_ROWS_FOR_MOMENTS = 4096


class Settings(NamedTuple):
    rule: Rule
    alpha: float
    dropout: float
    batch_size: int
    shuffle: bool
    most_epochs: int
    tolerance: float
    patience: int


class Examples(NamedTuple):
    inputs: Array
    y: Array
    weights: Array

    def at(self, rows: Array) -> "Examples":
        return Examples(*(array.take(rows, axis=0) for array in self))


@dataclass(frozen=True)
class Network:
    shape: Shape
    parameters: NDArray[np.float32]
    moments: list[tuple[NDArray[np.float32], NDArray[np.float32]]]

    @property
    def layers(self) -> list[Layer]:
        """In double precision, so that a row's answer doesn't depend on the rows that it comes with."""
        return self.shape.layers_in(self.parameters.astype(np.float64))

    @one_blas_thread()
    def scores(self, inputs: Array, n_threads: int) -> Floats:
        shape, layers = self.shape, self.layers
        parts = blocks(len(inputs), max(64, _CELLS_A_BLOCK // max(shape.widths))) or [slice(0)]
        n_threads = threads_worth(len(inputs) * shape.n_weights / 8, n_threads)
        passes = map_in_order(lambda rows: forward(shape, layers, inputs[rows], self.moments).scores, parts, n_threads)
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
class History:
    """Losses by epoch. Those of training are taken batch by batch, and include the penalty on the weights."""

    training: Floats
    held_out: Floats
    kept_epoch: int
    """Counted from 1."""
    settled: bool


@one_blas_thread()
def train(
    shape: Shape, examples: Examples, is_held_out: Flags, settings: Settings, seed: int
) -> tuple[Network, History]:
    """Any rows that are held out stop it early. Raises OverflowError if the loss stops being finite."""
    random = np.random.default_rng(seed)
    examples, held_out = _split(examples, is_held_out)
    parameters = _first_parameters(shape, random)
    sample = examples.inputs[np.sort(random.permutation(len(examples.y))[:_ROWS_FOR_MOMENTS])]

    def snapshot() -> Network:
        """Prediction normalises by the moments of training rows as the finished network sees them."""
        moments: Moments = forward(shape, shape.layers_in(parameters), sample).moments if shape.normalised else []
        return Network(shape, parameters.copy(), moments)

    losses, held_out_losses, best, least, idle = [], [], None, math.inf, 0
    for loss in islice(_epochs(shape, parameters, examples, settings, random), settings.most_epochs):
        if not (math.isfinite(loss) and np.isfinite(parameters).all()):
            raise OverflowError
        losses.append(loss)
        if held_out:
            network = snapshot()
            row_losses, _ = judge(shape, network.scores(held_out.inputs, 1), held_out.y)
            loss = float(np.average(row_losses, weights=held_out.weights))
            held_out_losses.append(loss)
            best = network if loss < least else best
        idle, least = 0 if loss < least - settings.tolerance else idle + 1, min(loss, least)
        report_step(len(losses), settings.most_epochs)
        if idle > settings.patience:
            break
    kept_epoch = int(np.argmin(held_out_losses)) + 1 if held_out else len(losses)
    history = History(np.array(losses), np.array(held_out_losses), kept_epoch, idle > settings.patience)
    return best or snapshot(), history


def _epochs(
    shape: Shape, parameters: NDArray[np.float32], examples: Examples, settings: Settings, random: np.random.Generator
) -> Iterator[float]:
    """Improve the parameters in place for ever, and yield each epoch's loss."""
    slopes, (velocities, squares) = np.zeros_like(parameters), np.zeros((2, len(parameters)))
    layers, gradients = shape.layers_in(parameters), shape.layers_in(slopes)
    dropout = Dropout(settings.dropout, random) if settings.dropout else None
    n_rows, n_weights, step = len(examples.y), shape.n_weights, 0
    # Batches of even size, so that none is too small to be normalised.
    n_batches = max(1, min(-(-n_rows // settings.batch_size), n_rows // 2 if shape.normalised else n_rows))
    batch_weight = float(examples.weights.sum(dtype=np.float64)) / n_batches
    examples, decay = examples._replace(weights=examples.weights / batch_weight), settings.alpha / batch_weight
    while True:
        total = 0.0
        for rows in np.array_split(random.permutation(n_rows) if settings.shuffle else np.arange(n_rows), n_batches):
            batch, step = examples.at(rows), step + 1
            done = forward(shape, layers, batch.inputs, None, dropout)
            losses, errors = judge(shape, done.scores, batch.y)
            errors *= batch.weights[:, None]
            backward(shape, layers, done, errors, gradients)
            size = descend(settings.rule, step, parameters, slopes, velocities, squares, n_weights, decay)
            total += float(losses @ batch.weights) + decay * size / 2
        yield total / n_batches


def _first_parameters(shape: Shape, random: np.random.Generator) -> NDArray[np.float32]:
    """Uniform, with the spread of Glorot and Bengio (2010), as in scikit-learn."""
    parameters = np.ones(shape.n_parameters, np.float32)
    for layer in shape.layers_in(parameters):
        bound = math.sqrt((2 if shape.activation == "logistic" else 6) / sum(layer.weights.shape))
        for array in layer.weights, layer.biases:
            array[:] = random.uniform(-bound, bound, array.shape)
    return parameters


def _split(examples: Examples, is_held_out: Flags) -> tuple[Examples, Examples | None]:
    rounded = Examples(*(np.ascontiguousarray(array, np.float32) for array in examples))
    if is_held_out.all() or not is_held_out.any():
        return rounded, None
    return rounded.at(np.flatnonzero(~is_held_out)), rounded.at(np.flatnonzero(is_held_out))
