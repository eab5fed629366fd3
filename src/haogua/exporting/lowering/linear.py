"""The models that are matrix products over the design matrix: linear models, discriminants and networks."""

from typing import Any

import numpy as np

from haogua.errors import InputError
from haogua.exporting import operations as op
from haogua.exporting.form import Node
from haogua.exporting.lowering.columns import Answer, Row, design_columns, features_of

IMPOSSIBLE = -1e100
"""Stands for the logarithm of a probability of 0."""


def points_of(model: Any, row: Row) -> list[Node]:
    return design_columns(model.learned_.state.design, features_of(model.schema_, row))


def _scores(model: Any, row: Row) -> list[Node]:
    return op.product(points_of(model, row), np.atleast_2d(model.coef_).T, model.intercept_)


def regression(model: Any, row: Row) -> Answer:
    return Answer(_scores(model, row))


def glm(model: Any, row: Row) -> Answer:
    state, scores = model.learned_.state, _scores(model, row)
    if state.has_offsets:
        raise InputError("export.offsets", model=type(model).__name__)
    return Answer([op.exp(scores[0])] if state.family.link == "log" else scores)


def logistic(model: Any, row: Row) -> Answer:
    scores = _scores(model, row)
    if len(model.learned_.state.solutions) > 1:  # one-vs-rest, by the logarithm of each logistic function
        tails = [op.apply("log", op.logistic(op.apply("abs", score))) for score in scores]
        scores = [op.add(op.clip(score, high=0), tail) for score, tail in zip(scores, tails, strict=True)]
    return Answer(op.probabilities(scores))


def perceptron(model: Any, row: Row) -> Answer:
    scores = _scores(model, row)
    return Answer([], op.argmax(scores if len(scores) > 1 else [op.node_of(0), *scores]))


def lda(model: Any, row: Row) -> Answer:
    found = model.learned_.state.discriminants
    centred = list(map(op.subtract, points_of(model, row), found.centre.tolist()))
    means, is_possible = found.project(found.means), found.priors > 0
    log_priors = np.where(is_possible, np.log(np.where(is_possible, found.priors, 1)), IMPOSSIBLE)
    projected = op.product(centred, found.directions)
    return Answer(op.probabilities(op.product(projected, means.T, log_priors - (means**2).sum(axis=1) / 2)))


def network(model: Any, row: Row) -> Answer:
    state, inputs = model.learned_.state, points_of(model, row)
    if (pieces := state.encoding) is not None:
        parts = pieces.columns, pieces.lows, pieces.highs, pieces.centres, pieces.scales
        inputs = [
            op.divide(op.subtract(op.clip(inputs[column], low, high), centre), scale)
            for column, low, high, centre, scale in zip(*(own.tolist() for own in parts), strict=True)
        ]
    shape, (*hidden, last) = state.network.shape, state.network.layers
    for number, (weights, biases, gains) in enumerate(hidden):
        if shape.normalised:
            mean, deviation = state.network.moments[number]
            weights, biases = weights * (gains / deviation), biases - mean * (gains / deviation)
        inputs = op.product(inputs, weights, biases, shape.activation)
    scores = op.product(inputs, last.weights, last.biases)
    if shape.has_classes:
        return Answer(op.probabilities(scores))
    return Answer([op.add(state.target_centre, op.multiply(state.target_scale, scores[0]))])
