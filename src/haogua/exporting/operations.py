"""Building the nodes of `form.py`. Whatever can be worked out now, from constants and lookup tables, is."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import reduce
from typing import Any, TypeAlias

import numpy as np

from haogua.algorithms.arrays import Floats
from haogua.exporting.form import Activation, Apply, Bin, Block, Constant, Item, Lookup, Node, Operator, Product

Operand: TypeAlias = Node | float

# PostgreSQL and MySQL stop the whole query when a result underflows or overflows.
MIN_EXPONENT, MAX_EXPONENT = -200.0, 700.0

_IN_NUMPY: dict[Operator, Callable[..., Any]] = {
    "add": lambda *terms: reduce(np.add, terms),
    "subtract": np.subtract,
    "multiply": np.multiply,
    "divide": np.divide,
    "power": np.power,
    "max": lambda *terms: reduce(np.maximum, terms),
    "min": lambda *terms: reduce(np.minimum, terms),
    "argmax": lambda *terms: np.argmax(np.broadcast_arrays(*terms), axis=0),
    "abs": np.abs,
    "square": np.square,
    "sqrt": np.sqrt,
    "exp": np.exp,
    "log": np.log,
    "sin": np.sin,
    "cos": np.cos,
    "floor": np.floor,
    "round": np.rint,
    "fill": lambda number, other: np.where(np.isnan(number), other, number),
    "blank": lambda number, code: np.where(number == code, np.nan, number),
    "missing": np.isnan,
    "greater": np.greater,
    "at_least": np.greater_equal,
    "equal": np.equal,
}
_CONDITIONS = ("missing", "greater", "at_least", "equal", "and", "or")


def node_of(operand: Operand) -> Node:
    return operand if isinstance(operand, Node) else Constant(float(operand), has_gaps=math.isnan(operand))


def apply(operator: Operator, *given: Operand) -> Node:
    """One operation. A condition that is always true or always false is the constant 1 or 0."""
    operands = tuple(map(node_of, given))
    varying = [own for own in operands if not isinstance(own, Constant)]
    if not varying:
        return node_of(float(_evaluated(operator, operands, np.empty(0))))
    if len(varying) == 1 and isinstance(table := varying[0], Lookup) and operator not in _CONDITIONS:
        *values, other, gap = _evaluated(operator, operands, np.array([*table.values, table.other, table.gap])).tolist()
        return lookup(table.operands[0], dict(zip(table.keys, values, strict=True)), other, gap)
    is_gap = [isinstance(own, Constant) and own.has_gaps for own in operands]
    if any(is_gap):
        return operands[is_gap[0]] if operator == "fill" else node_of(0 if operator in _CONDITIONS else math.nan)
    gaps = [own.has_gaps for own in operands]
    has_gaps = all(gaps) if operator == "fill" else operator == "blank" or (any(gaps) and operator not in _CONDITIONS)
    return Apply(operator, operands=operands, has_gaps=has_gaps)


def _evaluated(operator: Operator, operands: Sequence[Node], varying: Floats) -> Floats:
    with np.errstate(all="ignore"):
        numbers = (np.float64(own.value) if isinstance(own, Constant) else varying for own in operands)
        return np.asarray(_IN_NUMPY[operator](*numbers), np.float64)


def _is(operand: Operand, value: float) -> bool:
    return isinstance(node := node_of(operand), Constant) and node.value == value


def add(*terms: Operand) -> Node:
    """The sum from left to right."""
    kept = [term for term in terms if not _is(term, 0)] or [0.0]
    return node_of(kept[0]) if len(kept) == 1 else apply("add", *kept)


def subtract(first: Operand, second: Operand) -> Node:
    return node_of(first) if _is(second, 0) else apply("subtract", first, second)


def multiply(first: Operand, second: Operand) -> Node:
    for one, other in (first, second), (second, first):
        if _is(one, 1):
            return node_of(other)
        if _is(one, 0) and not node_of(other).has_gaps:
            return node_of(0)
    return apply("multiply", first, second)


def divide(first: Operand, second: Operand) -> Node:
    """`second` must not be 0. If it may be, use `ratio`."""
    return node_of(first) if _is(second, 1) else apply("divide", first, second)


def ratio(first: Operand, second: Operand) -> Node:
    return divide(first, apply("blank", second, 0))


def where(condition: Node, then: Operand, otherwise: Operand) -> Node:
    yes, no = node_of(then), node_of(otherwise)
    if isinstance(condition, Constant):
        return yes if condition.value else no
    if yes is no or (isinstance(yes, Constant) and _is(no, yes.value)):
        return yes
    return Apply("where", operands=(condition, yes, no), has_gaps=yes.has_gaps or no.has_gaps)


def missing(number: Node) -> Node:
    return apply("missing", number) if number.has_gaps else node_of(0)


def fill(number: Node, other: Operand) -> Node:
    return apply("fill", number, other) if number.has_gaps else number


def both(first: Node, second: Node) -> Node:
    for one, other in (first, second), (second, first):
        if isinstance(one, Constant):
            return other if one.value else one
    return Apply("and", operands=(first, second))


def either(first: Node, second: Node) -> Node:
    for one, other in (first, second), (second, first):
        if isinstance(one, Constant):
            return one if one.value else other
    return Apply("or", operands=(first, second))


def largest(numbers: Sequence[Operand]) -> Node:
    return node_of(numbers[0]) if len(numbers) == 1 else apply("max", *numbers)


def smallest(numbers: Sequence[Operand]) -> Node:
    return node_of(numbers[0]) if len(numbers) == 1 else apply("min", *numbers)


def argmax(numbers: Sequence[Node]) -> Node:
    """The position of the largest, and the first of equals."""
    if len(numbers) <= 2:
        return where(apply("greater", numbers[-1], numbers[0]), 1, 0) if numbers[1:] else node_of(0)
    return apply("argmax", *numbers)


def clip(number: Node, low: float = -math.inf, high: float = math.inf) -> Node:
    if number.has_gaps:
        capped = number if high == math.inf else where(apply("greater", number, high), high, number)
        return capped if low == -math.inf else where(apply("greater", low, number), low, capped)
    number = number if low == -math.inf else apply("max", number, low)
    return number if high == math.inf else apply("min", number, high)


def exp(number: Node) -> Node:
    return apply("exp", clip(number, MIN_EXPONENT, MAX_EXPONENT))


def floor_divide(number: Operand, divisor: float) -> Node:
    return apply("floor", divide(number, divisor))


def modulo(number: Node, divisor: float) -> Node:
    return subtract(number, multiply(floor_divide(number, divisor), divisor))


def logistic(score: Node) -> Node:
    return divide(1, add(1, apply("exp", clip(multiply(-1, score), MIN_EXPONENT, -MIN_EXPONENT))))


def probabilities(scores: Sequence[Node]) -> list[Node]:
    """The softmax of the scores. A single score is the log odds of the second of two classes."""
    if len(scores) == 1:
        return [subtract(1, second := logistic(scores[0])), second]
    top = largest(scores)
    odds = [apply("exp", clip(subtract(score, top), MIN_EXPONENT)) for score in scores]
    total = add(*odds)
    return [divide(own, total) for own in odds]


def activated(activation: Activation, number: Node) -> Node:
    if activation == "tanh":
        return subtract(multiply(2, logistic(multiply(2, number))), 1)
    return clip(number, 0) if activation == "relu" else logistic(number) if activation == "logistic" else number


def lookup(key: Node, table: Mapping[float, float], other: float = math.nan, gap: float = math.nan) -> Node:
    def value_of(own: float) -> float:
        return gap if math.isnan(own) else table.get(own, other)

    if isinstance(key, Constant):
        return node_of(value_of(key.value))
    if isinstance(key, Lookup):
        composed = dict(zip(key.keys, map(value_of, key.values), strict=True))
        return lookup(key.operands[0], composed, value_of(key.other), value_of(key.gap))
    gap = gap if key.has_gaps else other
    kept = {float(own): float(value) for own, value in table.items() if not _same(value, other)}
    if not kept and _same(gap, other):
        return node_of(other)
    has_gaps = any(map(math.isnan, (*kept.values(), other, gap)))
    return Lookup(tuple(kept), tuple(kept.values()), float(other), float(gap), operands=(key,), has_gaps=has_gaps)


def _same(first: float, second: float) -> bool:
    return first == second or (math.isnan(first) and math.isnan(second))


def take(values: Iterable[float], code: Node, gap: float = math.nan) -> Node:
    """`values[code]`."""
    table: dict[float, float] = dict(enumerate(values))
    return lookup(code, table, gap if code.has_gaps else table[len(table) - 1], gap)


def bin_of(number: Node, edges: Iterable[float]) -> Node:
    own = tuple(map(float, edges))
    if isinstance(number, Constant) or not own:
        below = sum(number.value >= edge for edge in own) if isinstance(number, Constant) else 0
        return where(missing(number), math.nan, below)
    return Bin(own, operands=(number,), has_gaps=number.has_gaps)


def one_hot(code: Node, count: int) -> list[Node]:
    return [lookup(code, {own: 1}, 0, 0) for own in range(count)]


def items(block: Block, count: int) -> list[Node]:
    return [Item(index, operands=(block,)) for index in range(count)]


def product(
    inputs: Sequence[Node], weights: Floats, bias: Any = 0.0, activation: Activation = "identity"
) -> list[Node]:
    """`activation(inputs @ weights + bias)`. The indicators of one category become one table, with a row a level."""
    bias, numbers, by_key = np.zeros(weights.shape[1]) + bias, [], defaultdict[Node, list[tuple[Lookup, Floats]]](list)
    for position in np.flatnonzero(weights.any(axis=1)).tolist():
        if isinstance(own := inputs[position], Constant):
            bias += own.value * weights[position]
        elif isinstance(own, Lookup):
            by_key[own.operands[0]].append((own, weights[position]))
        else:
            numbers.append(position)
    if not numbers and not by_key:
        return [activated(activation, node_of(own)) for own in bias.tolist()]
    merged = [_as_table(key, terms) for key, terms in by_key.items()]
    operands = (*(inputs[position] for position in numbers), *(row for row, _ in merged))
    block = Product(weights[numbers], tuple(table for _, table in merged), bias, activation, operands=operands)
    return items(block, len(bias))


def _as_table(key: Node, terms: list[tuple[Lookup, Floats]]) -> tuple[Node, Floats]:
    """The row number and the table, whose last two rows are for other keys and for a gap."""
    row_of = {own: row for row, own in enumerate(dict.fromkeys(own for term, _ in terms for own in term.keys))}
    table = np.zeros((len(row_of) + 2, len(terms[0][1])))
    for term, weights in terms:
        rows = [row_of[own] for own in term.keys]
        table[rows] += np.outer(term.values, weights)
        table[-1] += term.gap * weights
        if term.other:
            table[np.setdiff1d(np.arange(len(table) - 1), rows)] += term.other * weights
    return lookup(key, row_of, len(row_of), len(row_of) + 1), table
