"""The record of how a table was shaped, which a model keeps. It has no heavy import, so that `--help` is fast."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

DecimalMark: TypeAlias = Literal[".", ","]
Summary: TypeAlias = Literal["count", "sum", "mean", "distinct", "last", "days_since_first", "days_since_last"]


@dataclass(frozen=True)
class Text:
    """What stands before, between or after a compound cell's numbers, in lower case."""

    start: str
    end: str | None = None
    """None if `start` is the whole text. Otherwise a word that varies stands between the two."""


@dataclass(frozen=True)
class CompoundColumn:
    """How one column is taken apart. It has either a `pattern`, or a `separator` and `choices`."""

    name: str
    parts: tuple[str, ...]
    """The names of the new columns."""
    pattern: tuple[Text, ...] = ()
    """The literal text before, between and after the numbers."""
    separator: str | None = None
    choices: tuple[str, ...] = ()
    decimal: DecimalMark = "."
    """The mark by which a number such as 1.200 is read."""
    answers: tuple[str, ...] = ()
    """Stock answers that stand in place of the pattern, such as "negotiable". The last part then says which."""


@dataclass(frozen=True)
class AddedColumn:
    name: str
    expression: str
    """Standard SQL, with every column's name in double quotes."""
    inputs: tuple[str, ...]
    kinds: tuple[str, ...] = ()
    """What each input holds, such as "text". A later column that is wholly blank has no type of its own."""
    levels: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """Of each input, the training levels that the expression spells out. Later spellings are matched to them."""


@dataclass(frozen=True)
class JoinedColumn:
    name: str
    source: str | None
    """The other table's column. None for a figure of its rows, such as their count."""
    summary: Summary | None = None
    """None where each key has one row, whose cell is attached as it is."""


@dataclass(frozen=True)
class Join:
    """A left join. `file` is only ever shown: a model's file never decides what is read."""

    file: str | None
    """None for another sheet of the table's own workbook."""
    sheet: str | None
    keys: tuple[tuple[str, str], ...]
    """Pairs of the table's column and the other table's."""
    columns: tuple[JoinedColumn, ...]
    time: str | None = None
    """The other table's column of dates."""
    before: str | None = None
    """The table's own column of dates, before which the other's rows count."""
    span: float = 0
    """The days from the other table's first date to its last, or to a fixed cut-off."""

    @property
    def label(self) -> str:
        return ":".join(filter(None, (self.file, self.sheet)))

    @property
    def inputs(self) -> tuple[str, ...]:
        return (*(own for own, _ in self.keys), *filter(None, [self.before]))


@dataclass(frozen=True)
class Shaping:
    """The steps that made new columns, in the order in which they are applied."""

    joins: tuple[Join, ...] = ()
    compound: tuple[CompoundColumn, ...] = ()
    added: tuple[AddedColumn, ...] = ()
    where: tuple[str, ...] = ()
    """The filters, which are not applied again."""
    keep: tuple[str, ...] = ()
    weight: str | None = None

    @property
    def inputs(self) -> dict[str, tuple[str, ...]]:
        """For each new column, the columns that it is made from."""
        inputs = {column.name: join.inputs for join in self.joins for column in join.columns}
        inputs |= {part: (column.name,) for column in self.compound for part in column.parts}
        return inputs | {column.name: column.inputs for column in self.added}

    def sources_of(self, names: Iterable[str]) -> set[str]:
        """These columns, and all that they are made from."""
        found = set(names)
        for name, inputs in reversed(self.inputs.items()):
            if name in found:
                found.update(inputs)
        return found
