"""The models that compare a row with points of their own: neighbours, support vector machines and k-means."""

import math
from typing import Any, Literal

import numpy as np

from haogua.algorithms.data.design import MISSING_FLAG
from haogua.algorithms.neighbors.space import MetricSpace
from haogua.algorithms.svm.fit import KernelMachine, pairs_of
from haogua.algorithms.svm.kernels import POLYNOMIAL, RBF, SIGMOID
from haogua.errors import InputError
from haogua.exporting import operations as op
from haogua.exporting.form import KernelSum, Neighbours, Node
from haogua.exporting.lowering.columns import Answer, Row, design_columns, features_of
from haogua.exporting.lowering.linear import points_of

_FEW_COLUMNS = 16
_KERNELS: dict[int, Literal["rbf", "polynomial", "sigmoid"]] = {
    RBF: "rbf",
    POLYNOMIAL: "polynomial",
    SIGMOID: "sigmoid",
}


def neighbours(model: Any, row: Row) -> Answer:
    knn, space = model.learned_.state, model.learned_.state.space
    if space.family in ("haversine", "precomputed"):
        raise InputError("export.setting", model=type(model).__name__, setting=f"metric={space.family!r}")
    distinct, totals = knn.distinct, knn.distinct.totals.toarray()
    block = Neighbours(
        space.transform(knn.values[distinct.examples]),
        distinct.weights,
        totals,
        knn.k,
        0 if space.family == "gower" else space.p,
        space.family in ("sqeuclidean", "cosine", "correlation"),
        knn.by_distance,
        operands=tuple(_in_space(space, features_of(model.schema_, row))),
    )
    means = op.items(block, totals.shape[1])
    if not knn.n_classes:
        return Answer(means)
    shares = [_rounded(own, 12) for own in means]
    total = op.add(*shares)
    return Answer([op.divide(own, total) for own in shares])


def _rounded(number: Node, decimals: int) -> Node:
    return op.divide(op.apply("round", op.multiply(number, 10.0**decimals)), 10.0**decimals)


def _in_space(space: MetricSpace, features: list[Node]) -> list[Node]:
    design = space.design
    if space.family == "gower":
        parts = features, design.levels.tolist(), design.centres.tolist(), design.scales.tolist()
        return [
            op.lookup(own, {}, 0, 1) if level == MISSING_FLAG else op.divide(op.subtract(own, centre), scale)
            for own, level, centre, scale in zip(*parts, strict=True)
        ]
    point = design_columns(design, features)
    if space.whitening is not None:
        means = (design.fills - design.centres) / design.scales
        return op.product(list(map(op.subtract, point, means.tolist())), space.whitening)
    if space.family == "correlation":
        point = [op.subtract(own, point[0]) for own in point]
        mean = op.divide(op.add(*point), len(point))
        point = [op.subtract(own, mean) for own in point]
    if space.family not in ("cosine", "correlation"):
        return point
    length = op.apply("sqrt", op.add(*(op.apply("square", own) for own in point)))
    is_zero = op.where(op.apply("equal", length, 0), 1, 0)
    return [*(_rounded(op.divide(own, op.add(length, is_zero)), 13) for own in point), is_zero]


def _decision_values(model: Any, row: Row) -> list[Node]:
    machine: KernelMachine = model.learned_.state.machine
    point, intercepts, kernel = points_of(model, row), machine.fits.intercepts, machine.function
    if machine.coefs is not None:
        return op.product(point, machine.coefs.T, intercepts)
    if kernel.code not in _KERNELS:
        raise InputError("export.setting", model=type(model).__name__, setting=f"kernel={model.kernel!r}")
    if not len(machine.betas):
        return list(map(op.node_of, intercepts.tolist()))
    coefficients, n_groups = machine.betas, len(machine.group_sizes)
    if n_groups > 1:
        coefficients, groups = (
            np.zeros((len(machine.betas), len(intercepts))),
            np.arange(n_groups).repeat(machine.group_sizes),
        )
        for pair, (earlier, later) in enumerate(zip(*pairs_of(n_groups), strict=True)):
            coefficients[groups == earlier, pair] = machine.betas[groups == earlier, later - 1]
            coefficients[groups == later, pair] = machine.betas[groups == later, earlier]
    block = KernelSum(_KERNELS[kernel.code], *kernel[1:], machine.points, coefficients, operands=tuple(point))
    return list(map(op.add, op.items(block, len(intercepts)), intercepts.tolist()))


def svr(model: Any, row: Row) -> Answer:
    state = model.learned_.state
    return Answer([op.add(state.target_centre, op.multiply(state.target_scale, _decision_values(model, row)[0]))])


def svc(model: Any, row: Row) -> Answer:
    """The votes and probabilities of `one_vs_one.py`."""
    votes: list[list[Node]] = [[] for _ in model.classes_]
    margins: list[list[Node]] = [[] for _ in model.classes_]
    for earlier, later, value in zip(*pairs_of(len(votes)), _decision_values(model, row), strict=True):
        is_later = op.apply("greater", value, 0)
        for code, vote, margin in (earlier, 0, op.multiply(-1, value)), (later, 1, value):
            votes[code].append(op.where(is_later, vote, 1 - vote))
            margins[code].append(margin)
    counts, sums = [op.add(*own) for own in votes], [op.add(*own) for own in margins]
    extras = [op.divide(own, op.multiply(3, op.add(op.apply("abs", own), 1))) for own in sums]
    winner = op.argmax(list(map(op.add, counts, extras)))
    decision = winner if getattr(model, "break_ties", True) else op.argmax(counts)
    if not hasattr(model, "predict_proba"):
        return Answer([], decision)
    logits = [op.divide(op.smallest(own), 2) for own in margins]
    top, temperature = op.largest(logits), model.learned_.state.temperature
    logits = [op.where(op.apply("equal", winner, code), top, own) for code, own in enumerate(logits)]
    return Answer(op.probabilities([op.divide(own, temperature) for own in logits]), decision)


def kmeans(model: Any, row: Row) -> Answer:
    centres, point = model.learned_.state.method.centres, points_of(model, row)
    if len(point) <= _FEW_COLUMNS:  # where rows tie, as ratings do, and so haogua's own sums must decide
        squares = [
            op.add(*(op.apply("square", gap) for gap in map(op.subtract, point, own))) for own in centres.tolist()
        ]
        return Answer([], op.argmax([op.multiply(-1, own) for own in squares]))
    # The nearest centre has the largest x·c - |c|²/2. Both are measured from the centres' mean, to keep the digits.
    middle = np.where(model.learned_.state.design.levels >= 0, 0, centres.mean(axis=0))
    point, centres = list(map(op.subtract, point, middle.tolist())), centres - middle
    return Answer([], op.argmax(op.product(point, centres.T, [-math.fsum(own**2) / 2 for own in centres])))
