"""The form that every model is lowered to: a graph of operations on one row.

A node gives a double, which may be missing (NaN, or NULL in SQL), or else a condition. Arithmetic on a missing number
gives a missing one, and a comparison with one is false. A `Block` gives several numbers, which its `Item`s pick out.
Build nodes with `operations.py`, which keeps each operation's operands in the range where all engines agree.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Literal, NamedTuple, TypeAlias

from haogua.algorithms.arrays import Floats, Integers
from haogua.algorithms.tree.model.flat import Trees
from haogua.errors import InputError
from haogua.phrases import Phrase

Format: TypeAlias = Literal["sql", "onnx", "python"]
InputKind: TypeAlias = Literal["number", "boolean", "text", "date", "datetime", "time", "duration"]
Label: TypeAlias = str | bool | int | float
Activation: TypeAlias = Literal["identity", "relu", "logistic", "tanh"]
Operator: TypeAlias = Literal[
    "add", "subtract", "multiply", "divide", "power", "max", "min", "argmax",
    "abs", "square", "sqrt", "exp", "log", "sin", "cos", "floor", "round",
    "fill", "blank", "where", "missing", "greater", "at_least", "equal", "and", "or",
]  # fmt: skip
"""`add`, `max`, `min` and `argmax` take any number of operands. `round` takes a half to the even side. `fill` and
`blank` are SQL's COALESCE and NULLIF. The operands of `max`, `min` and `argmax` are never missing."""


@dataclass(frozen=True, eq=False, repr=False)
class Node:
    operands: tuple["Node", ...] = field(default=(), kw_only=True)
    has_gaps: bool = field(default=False, kw_only=True)
    """Whether it may be missing."""


@dataclass(frozen=True, eq=False)
class Input(Node):
    """A column of the table. A date gives its days since 1970, and a time of day or a duration its seconds."""

    name: str
    kind: InputKind
    time_zone: str | None = None


@dataclass(frozen=True, eq=False)
class Constant(Node):
    value: float


@dataclass(frozen=True, eq=False, repr=False)
class Apply(Node):
    operator: Operator


@dataclass(frozen=True, eq=False, repr=False)
class Match(Node):
    """The position of a text `Input` among `levels`, by the rules of `match_levels`. It is missing if there is none."""

    levels: tuple[str, ...]
    rule: Literal["levels", "exact", "gaps"] = "levels"
    """Under "gaps" they are the texts that mean missing: case matters, and any of them or a gap gives 0."""


@dataclass(frozen=True, eq=False, repr=False)
class Bin(Node):
    """How many of the ascending `edges` its operand reaches."""

    edges: tuple[float, ...]


@dataclass(frozen=True, eq=False, repr=False)
class Lookup(Node):
    """The value of the key that equals its operand. It is `other` if none does, and `gap` for a missing operand."""

    keys: tuple[float, ...]
    values: tuple[float, ...]
    other: float
    gap: float


@dataclass(frozen=True, eq=False, repr=False)
class Refusal(Node):
    """Something that can't be exported. It is an error only if an output depends on it."""

    reason: Phrase


@dataclass(frozen=True, eq=False, repr=False)
class Block(Node):
    """Its operands are never missing, except those of trees and of Gower's distance."""


@dataclass(frozen=True, eq=False, repr=False)
class Item(Node):
    index: int


@dataclass(frozen=True, eq=False, repr=False)
class TreeSum(Block):
    """The sum of the leaves that the operands reach, as `sum_trees` adds them."""

    trees: Trees
    level_counts: Integers
    start: Floats


@dataclass(frozen=True, eq=False, repr=False)
class Product(Block):
    """`activation(bias + numbers @ weights + a row of each table)`. The last operands are the tables' row numbers."""

    weights: Floats
    tables: tuple[Floats, ...]
    bias: Floats
    activation: Activation


@dataclass(frozen=True, eq=False, repr=False)
class Median(Block):
    """The smallest operand at which the `weights` reach half of their total."""

    weights: Floats


@dataclass(frozen=True, eq=False, repr=False)
class KernelSum(Block):
    """`kernel(operands, vectors) @ coefficients`."""

    kernel: Literal["rbf", "polynomial", "sigmoid"]
    gamma: float
    degree: int
    offset: float
    vectors: Floats
    coefficients: Floats


@dataclass(frozen=True, eq=False, repr=False)
class Neighbours(Block):
    """The mean target of the nearest `points` that together weigh `k`. Those tied for the last place share it."""

    points: Floats
    weights: Floats
    totals: Floats
    """For each point, its weight times its target, with a column for each class."""
    k: int
    order: float
    """Minkowski's p, or 0 for Gower's distance."""
    is_squared: bool
    by_distance: bool


class Output(NamedTuple):
    name: str
    node: Node
    labels: tuple[Label, ...] = ()
    """If there are any, the node gives a position among them."""
    is_whole: bool = False


class Program(NamedTuple):
    inputs: tuple[Input, ...]
    outputs: tuple[Output, ...]
    notes: tuple[Phrase, ...] = ()
    """What the top of the file says."""
    parts: tuple[Output, ...] = ()
    """What the outputs are made from and a query should show too: a scorecard's points."""

    def nodes(self) -> list[Node]:
        """The nodes that the outputs depend on, each after its operands."""
        return in_order(output.node for output in (*self.parts, *self.outputs))

    def inputs_for(self, format: Format) -> list[Input]:
        """Those that are used. ONNX has them all, since it refuses to be given a column that it has no input for."""
        used = set(self.nodes())
        return [own for own in self.inputs if own in used or format == "onnx"]

    def rewritten(self, rewrite: Callable[[Node], Node]) -> "Program":
        """The program with each node replaced, after its operands have been."""
        new: dict[Node, Node] = {}
        for node in self.nodes():
            operands = tuple(new[operand] for operand in node.operands)
            new[node] = rewrite(node if operands == node.operands else replace(node, operands=operands))
        return self._replace(outputs=_pointing_to(new, self.outputs), parts=_pointing_to(new, self.parts))

    def simplified(self) -> "Program":
        """The program with equal nodes merged, as those of an ensemble's members are. Raises at any `Refusal`."""
        known: dict[object, Node] = {}

        def merged(node: Node) -> Node:
            if isinstance(node, Refusal):
                raise InputError(node.reason.key, **node.reason.fields)
            if isinstance(node, Block | Input):
                return node
            # By `repr`, since NaN equals nothing.
            own = repr([getattr(node, each.name) for each in fields(node) if each.name != "operands"])
            return known.setdefault((type(node), node.operands, own), node)

        return self.rewritten(merged)


def in_order(roots: Iterable[Node]) -> list[Node]:
    """A depth-first order, with a stack of its own, because a deep tree's graph is deeper than Python's."""
    done: dict[Node, None] = {}
    stack = [(root, False) for root in reversed(list(roots))]
    while stack:
        node, is_ready = stack.pop()
        if is_ready:
            done[node] = None
        elif node not in done:
            stack += [(node, True), *((operand, False) for operand in reversed(node.operands))]
    return list(done)


def _pointing_to(new: Mapping[Node, Node], outputs: Sequence[Output]) -> tuple[Output, ...]:
    return tuple(output._replace(node=new[output.node]) for output in outputs)
