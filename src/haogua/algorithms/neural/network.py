"""A multi-layer perceptron, and back-propagation through it (Rumelhart, Hinton and Williams, 1986).

A hidden layer takes weighted sums, applies batch normalisation if asked (Ioffe and Szegedy, 2015), adds its biases,
applies the activation, and in training applies dropout (Srivastava et al., 2014). The arithmetic is in whatever
precision the parameters and inputs have.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

Activation: TypeAlias = Literal["relu", "logistic", "tanh", "identity"]
Array: TypeAlias = NDArray[Any]
Moments: TypeAlias = list[tuple[Array, Array]]
"""For each batch-normalised layer, the means and standard deviations of its pre-activations."""

_BATCH_NORM_EPSILON = 1e-5


class Layer(NamedTuple):
    weights: Array
    biases: Array
    gains: Array
    """Batch normalisation's scale γ, which is empty for a layer without it."""


@dataclass(frozen=True)
class Architecture:
    widths: tuple[int, ...]
    """The inputs, each hidden layer, and the outputs. Two classes share one output."""
    activation: Activation
    normalised: bool
    has_classes: bool

    @property
    def n_weights(self) -> int:
        return sum(before * after for before, after in pairwise(self.widths))

    @property
    def n_parameters(self) -> int:
        return self.n_weights + sum(self.widths[1:]) + self.normalised * sum(self.widths[1:-1])

    def layers_in(self, flat: Array) -> list[Layer]:
        """The layers as views of one vector, which holds all the weights and then the parameters that don't decay."""
        layers, weights, rest = [], flat[: self.n_weights], flat[self.n_weights :]
        for number, (before, after) in enumerate(pairwise(self.widths)):
            n_gains = after if self.normalised and number < len(self.widths) - 2 else 0
            own, weights = np.split(weights, [before * after])
            biases, gains, rest = np.split(rest, [after, after + n_gains])
            layers.append(Layer(own.reshape(before, after), biases, gains))
        return layers


class HiddenCache(NamedTuple):
    """What a hidden layer computed that the backward pass needs."""

    activations: Array
    standardised: Array | None
    mask: Array | None
    """The inverted dropout mask: 0, or 1 / (1 − rate)."""


class ForwardPass(NamedTuple):
    inputs: list[Array]
    """The input of each layer."""
    hidden: list[HiddenCache]
    moments: Moments
    used_own_moments: bool
    scores: Array


class Dropout(NamedTuple):
    rate: float
    random: np.random.Generator


def forward(
    shape: Architecture,
    layers: list[Layer],
    inputs: Array,
    moments: Moments | None = None,
    dropout: Dropout | None = None,
    trace: list[Array] | None = None,
) -> ForwardPass:
    """The forward pass. Without `moments`, batch normalisation uses the batch's. `trace` collects pre-activations."""
    layer_inputs, hidden, used = [inputs], [], []
    for number, layer in enumerate(layers[:-1]):
        sums, standardised, mask = layer_inputs[-1] @ layer.weights, None, None
        if shape.normalised:
            mean, deviation = (
                moments[number] if moments else (sums.mean(axis=0), np.sqrt(sums.var(axis=0) + _BATCH_NORM_EPSILON))
            )
            used.append((mean, deviation))
            standardised = (sums - mean) / deviation
            sums = standardised * layer.gains
        sums += layer.biases
        if trace is not None:
            trace.append(sums.copy())
        activations = _activate(shape.activation, sums)
        if dropout:
            mask = (dropout.random.random(sums.shape, np.float32) >= dropout.rate) / sums.dtype.type(1 - dropout.rate)
        hidden.append(HiddenCache(activations, standardised, mask))
        layer_inputs.append(activations if mask is None else activations * mask)
    # Laid out by output, because NumPy is slow to reduce along a short axis that is contiguous.
    scores = (layers[-1].weights.T @ layer_inputs[-1].T).T
    scores += layers[-1].biases
    return ForwardPass(layer_inputs, hidden, used, not moments, scores)


def loss_and_gradient(shape: Architecture, scores: Array, y: Array) -> tuple[Array, Array]:
    """Each row's loss (log loss, or half the squared error) and its gradient in the scores, output − target."""
    if not shape.has_classes:
        errors = scores - y[:, None]
        return 0.5 * errors[:, 0] ** 2, errors
    if scores.shape[1] == 1:
        losses = np.logaddexp(0, scores[:, 0] * (1 - 2 * y))
        return losses, _activate("logistic", scores.copy()) - y[:, None]
    true = np.arange(len(y)), y.astype(np.intp)
    shifted = scores - scores.max(axis=1, keepdims=True)
    # The floor keeps denormal numbers, which are slow, out of the gradients.
    errors = np.exp(np.maximum(shifted, -40))
    totals = errors.sum(axis=1, keepdims=True)
    errors /= totals
    errors[true] -= 1
    return np.log(totals[:, 0]) - shifted[true], errors


def backward(
    shape: Architecture, layers: list[Layer], cache: ForwardPass, errors: Array, gradients: list[Layer]
) -> list[Array]:
    """Back-propagate the scores' gradients into `gradients`, and return each layer's δ, that of its weighted sums."""
    deltas, ones = [errors], np.ones(len(errors), errors.dtype)
    np.dot(ones, errors, out=gradients[-1].biases)
    for number in reversed(range(len(cache.hidden))):
        own, delta = cache.hidden[number], deltas[0] @ layers[number + 1].weights.T
        if own.mask is not None:
            delta *= own.mask
        delta *= _derivative(shape.activation, own.activations)
        np.dot(ones, delta, out=gradients[number].biases)
        if own.standardised is not None:
            np.dot(ones, delta * own.standardised, out=gradients[number].gains)
            if cache.used_own_moments:  # then every row also moved the mean and the deviation
                delta -= (gradients[number].biases + own.standardised * gradients[number].gains) / len(delta)
            delta *= layers[number].gains / cache.moments[number][1]
        deltas.insert(0, delta)
    for inputs, delta, gradient in zip(cache.inputs, deltas, gradients, strict=True):
        np.matmul(inputs.T, delta, out=gradient.weights)
    return deltas


def _activate(activation: Activation, sums: Array) -> Array:
    """Apply the activation in place."""
    if activation == "relu":
        sums.clip(0, np.inf, out=sums)  # twice as quick as `maximum` with a scalar
    elif activation == "tanh":
        np.tanh(sums, out=sums)
    elif activation == "logistic":  # by way of tanh, which can't overflow
        np.tanh(sums / 2, out=sums)
        sums += 1
        sums /= 2
    return sums


def _derivative(activation: Activation, outputs: Array) -> Array | float:
    if activation == "relu":
        return outputs > 0
    if activation == "tanh":
        return np.asarray(1 - outputs * outputs)
    return outputs * (1 - outputs) if activation == "logistic" else 1.0
