"""The steps of a pipeline. Each gives the row that the next step reads."""

import math
from collections.abc import Callable
from typing import Any, cast

import numpy as np

from haogua.algorithms.arrays import Floats
from haogua.algorithms.preprocessing.features import ARITHMETIC, DatePart
from haogua.algorithms.preprocessing.imputation import Fill
from haogua.algorithms.preprocessing.scaling import ColumnScale, Scaling
from haogua.errors import InputError
from haogua.exporting import operations as op
from haogua.exporting.form import Node
from haogua.exporting.lowering import dates
from haogua.exporting.lowering.columns import (
    Answer,
    Cell,
    Row,
    cells_for,
    chosen_cell,
    coded_cell,
    first_feature,
    number_cell,
    recoded,
)
from haogua.exporting.lowering.linear import points_of
from haogua.exporting.lowering.trees import boosting

_ARITHMETIC: dict[str, Callable[[Node, Node], Node]] = {
    "sum": op.add,
    "difference": op.subtract,
    "product": op.multiply,
    "ratio": op.ratio,
}


def combined(operation: str, first: Node, second: Node) -> Node:
    return _ARITHMETIC[operation](first, second)


def _named(step: Any, cells: list[Cell]) -> Row:
    return dict(zip(step.get_feature_names_out().tolist(), cells, strict=True))


def selector(step: Any, row: Row) -> Row:
    cells = cells_for(step.schema_, row)
    return _named(step, [cells[at] for at in step.get_support(indices=True)])


def imputer(step: Any, row: Row) -> Row:
    state, columns, cells = step.learned_.state, step.schema_.columns, cells_for(step.schema_, row)
    filled = list(cells)
    for fill, model in zip(state.fills, state.models, strict=True):
        column, cell = columns[fill.column], cells[fill.column]
        if isinstance(fill.value, str):
            filled[fill.column] = chosen_cell(cell.is_missing, coded_cell(op.node_of(0), (fill.value,)), cell)
        elif model is not None or fill.value is not None:
            others = {columns[at].name: cells[at] for at in state.predictors if at != fill.column}
            value = op.node_of(fill.value) if model is None else _predicted(model, fill, boosting(model, others))
            if column.levels:
                filled[fill.column] = chosen_cell(cell.is_missing, coded_cell(value, column.levels), cell)
            else:
                number = op.fill(cell.number, dates.rounded(column.kind, value))
                filled[fill.column] = number_cell(number, is_boolean=column.kind == "boolean")
    flags = [number_cell(op.where(cells[at].is_missing, 1, 0), is_boolean=True) for at in state.flagged]
    return _named(step, filled + flags)


def _predicted(model: Any, fill: Fill, answer: Answer) -> Node:
    if (means := fill.class_means) is None:
        return op.take(model.classes_.tolist(), answer.code) if hasattr(model, "classes_") else answer.values[0]
    expected = op.product(answer.values, means.values)
    return expected[0] if means.codes is None else op.take(means.codes.tolist(), op.argmax(expected))


def scaler(step: Any, row: Row) -> Row:
    scaling, cells = step.learned_.state, cells_for(step.schema_, row)
    if scaling.method == "quantile" and scaling.to_normal:
        raise InputError("export.setting", model=type(step).__name__, setting="output_distribution='normal'")
    for scale in scaling.scales:
        cells[scale.column] = number_cell(_scaled(scaling, scale, cells[scale.column].number))
    return _named(step, cells)


def _scaled(scaling: Scaling, scale: ColumnScale, number: Node) -> Node:
    if (knots := scale.quantiles) is not None:
        shares = np.linspace(0, 1, len(knots))
        downwards = _interpolated(op.multiply(-1, number), -knots[::-1], -shares[::-1])
        middle = op.divide(op.subtract(_interpolated(number, knots, shares), downwards), 2)
        return op.where(
            op.apply("at_least", knots[0], number), 0, op.where(op.apply("at_least", number, knots[-1]), 1, middle)
        )
    if scaling.method == "log":
        size = op.apply("log", op.add(1, op.apply("abs", number)))
        return op.where(op.apply("greater", 0, number), op.multiply(-1, size), size)
    scaled, (low, high) = op.divide(op.subtract(number, scale.centre), scale.spread), scaling.target_range
    if scaling.method == "minmax":
        return op.add(low, op.multiply(scaled, high - low))
    return op.logistic(scaled) if scaling.method == "sigmoid" else scaled


def _interpolated(number: Node, knots: Floats, values: Floats) -> Node:
    """`np.interp`, between the first knot and the last."""
    if not len(starts := np.flatnonzero(np.diff(knots) > 0)):
        return number
    piece, slopes = op.bin_of(number, knots[starts[1:]]), np.diff(values)[starts] / np.diff(knots)[starts]
    slope, knot, value = (op.take(own.tolist(), piece) for own in (slopes, knots[starts], values[starts]))
    return op.add(op.multiply(slope, op.subtract(number, knot)), value)


def outlier_smoother(step: Any, row: Row) -> Row:
    smoothing, cells = step.learned_.state, cells_for(step.schema_, row)
    for fences, bins in zip(smoothing.fences, smoothing.bins, strict=True):
        number = cells[fences.column].number
        smoothed = op.clip(number, fences.low, fences.high)
        if bins is not None:
            smoothed = op.take(bins.means.tolist(), op.bin_of(number, bins.edges))
        elif smoothing.action == "blank":
            smoothed = op.where(op.apply("equal", smoothed, number), number, math.nan)
        cells[fences.column] = number_cell(smoothed)
    return _named(step, cells)


def discretizer(step: Any, row: Row) -> Row:
    state, cells = step.learned_.state, cells_for(step.schema_, row)
    for bins in state.bins:
        code = op.bin_of(cells[bins.column].number, bins.edges)
        cells[bins.column] = coded_cell(code, bins.names) if state.gives_names else number_cell(code)
    for hierarchy in state.hierarchies:
        for parents in hierarchy.steps:
            cells[hierarchy.column] = _rolled_up(cells[hierarchy.column], parents)
    return _named(step, cells)


def _rolled_up(cell: Cell, parents: dict[str, str]) -> Cell:
    child = cell.code_in(tuple(parents))

    def match(levels: tuple[str, ...]) -> Node:
        return op.where(op.missing(child), cell.code_in(levels), recoded(child, list(parents.values()), levels))

    return Cell(op.fill(coded_cell(child, tuple(parents.values())).number, cell.number), cell.is_missing, match)


def feature_builder(step: Any, row: Row) -> Row:
    cells = cells_for(step.schema_, row)
    numbers = list(map(first_feature, step.schema_.columns, cells))
    for built in step.learned_.state.built:
        own = [numbers[at] for at in built.columns]
        is_arithmetic = built.operation in ARITHMETIC
        made = (
            combined(built.operation, *own)
            if is_arithmetic
            else dates.date_part(cast("DatePart", built.operation), *own)
        )
        cells.append(number_cell(made, is_boolean=built.operation == "weekend"))
    return _named(step, cells)


def pca(step: Any, row: Row) -> Row:
    centred = list(map(op.subtract, points_of(step, row), step._components.mean.tolist()))
    return _named(step, list(map(number_cell, op.product(centred, step._components.axes.T / step._units()))))
