"""A row's cells as they pass through a pipeline, and their encoding as a model's features."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from haogua.algorithms.data.design import MISSING_FLAG, VALUE, Design
from haogua.exporting import operations as op
from haogua.exporting.form import Input, Match, Node, Output, Refusal
from haogua.exporting.lowering import dates
from haogua.phrases import Phrase
from haogua.tables.levels import level_text, match_levels, spells_number
from haogua.tables.schema import Column, Schema


@dataclass(frozen=True)
class Cell:
    """One column of a row. A model reads it as a number or as a code among its own levels."""

    number: Node
    """As `Matched.numbers` has it: a date's days since 1970, and a time's hours."""
    is_missing: Node
    """An unseen level isn't, so an `Imputer` leaves it."""
    match: Callable[[tuple[str, ...]], Node]
    _codes: dict[tuple[str, ...], Node] = field(default_factory=dict)

    def code_in(self, levels: tuple[str, ...]) -> Node:
        if levels not in self._codes:
            self._codes[levels] = self.match(levels)
        return self._codes[levels]


Row = dict[str, Cell]


class Answer(NamedTuple):
    """What a model says of a row."""

    values: list[Node]
    """The number, or each class's probability. A classifier without probabilities has none."""
    decision: Node | None = None
    """The position of the class or cluster, unless that is simply the most probable."""
    score: Node | None = None
    parts: tuple[Output, ...] = ()
    """A scorecard's score, and the points that it is the sum of."""
    notes: tuple[Phrase, ...] = ()

    @property
    def code(self) -> Node:
        return op.argmax(self.values) if self.decision is None else self.decision


def refusal(key: str, /, **fields: object) -> Node:
    return Refusal(Phrase(key, **fields), has_gaps=True)


def refused_cell(reason: Node) -> Cell:
    return Cell(reason, op.missing(reason), lambda levels: reason)


def number_cell(number: Node, *, is_boolean: bool = False) -> Cell:
    def match(levels: tuple[str, ...]) -> Node:
        numbers = [0.0, 1.0] if is_boolean else [float(level) for level in levels if spells_number(level)]
        codes = _codes([bool(own) for own in numbers] if is_boolean else numbers, levels)
        return op.lookup(number, dict(zip(numbers, codes, strict=True)))

    return Cell(number, op.missing(number), match)


def text_cell(text: Input, missing_codes: Sequence[str] = ()) -> Cell:
    is_missing = op.apply("equal", Match(tuple(missing_codes), "gaps", operands=(text,), has_gaps=True), 0)

    def match(levels: tuple[str, ...]) -> Node:
        code = Match(levels, operands=(text,), has_gaps=True)
        is_like_a_level = any(own is not None for own in match_levels(missing_codes, levels))
        return op.where(is_missing, math.nan, code) if is_like_a_level else code

    return Cell(refusal("export.text_as_number", column=text.name), is_missing, match)


def coded_cell(code: Node, names: tuple[str, ...]) -> Cell:
    """A category whose value is `names[code]`."""
    number = op.take([float(name) if spells_number(name) else math.nan for name in names], code)
    return Cell(number, op.missing(code), lambda levels: code if levels == names else recoded(code, names, levels))


def recoded(code: Node, names: Sequence[str], levels: tuple[str, ...]) -> Node:
    return op.take(_codes(names, levels), code)


def chosen_cell(condition: Node, then: Cell, otherwise: Cell) -> Cell:
    is_missing = op.where(condition, op.where(then.is_missing, 1, 0), op.where(otherwise.is_missing, 1, 0))
    return Cell(
        op.where(condition, then.number, otherwise.number),
        op.apply("equal", is_missing, 1),
        lambda levels: op.where(condition, then.code_in(levels), otherwise.code_in(levels)),
    )


def _codes(values: Sequence[object], levels: tuple[str, ...]) -> list[float]:
    return [math.nan if code is None else code for code in match_levels(list(map(level_text, values)), levels)]


def cells_for(schema: Schema, row: Row) -> list[Cell]:
    """The cells of a model's columns, by name or else by position."""
    by_name = schema.named and all(name in row for name in schema.names)
    return [row[name] for name in schema.names] if by_name else list(row.values())


def first_feature(column: Column, cell: Cell) -> Node:
    if column.kind == "text":
        return refusal("export.free_text", column=column.name)
    if column.origin:
        return refusal("export.huge_integers", column=column.name)
    return (
        op.node_of(math.nan)
        if column.kind == "empty"
        else cell.code_in(column.levels)
        if column.levels
        else cell.number
    )


def features_of(schema: Schema, row: Row) -> list[Node]:
    """What `encode` gives."""
    features: list[Node] = []
    for column, cell in zip(schema.columns, cells_for(schema, row), strict=True):
        first = first_feature(column, cell)
        if column.date_features is not None:
            features += dates.expand(column, first)
        elif column.kind in ("date", "datetime"):
            features += dates.calendar_parts(first)[: len(column.parts)]
        else:
            features += [first] * len(column.parts)
    return features


def as_encoded(schema: Schema, row: Row) -> Row:
    """The row that an ensemble gives its members, in which an unseen level has become a gap."""
    return {
        column.name: coded_cell(cell.code_in(column.levels), column.levels) if column.levels else cell
        for column, cell in zip(schema.columns, cells_for(schema, row), strict=True)
    }


def design_columns(design: Design, features: Sequence[Node]) -> list[Node]:
    """What `design_matrix` gives."""
    columns = []
    for feature, level, fill, centre, scale in zip(*(own.tolist() for own in vars(design).values()), strict=True):
        if level == VALUE:
            filled = op.fill(features[feature], fill)
        elif level == MISSING_FLAG:
            filled = op.lookup(features[feature], {}, 0, 1)
        else:
            filled = op.lookup(features[feature], {level: 1}, 0, fill)
        columns.append(op.divide(op.subtract(filled, centre), scale))
    return columns
