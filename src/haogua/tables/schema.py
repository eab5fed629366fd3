"""What a model knows of its table: each column's name, kind and levels, and no statistics."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

Kind: TypeAlias = Literal["number", "boolean", "category", "date", "datetime", "time", "duration", "empty"]
Part: TypeAlias = Literal["value", "elapsed", "month", "day", "weekday", "hour"]

MOST_LEVELS = 65_534

_PARTS: dict[Kind, tuple[Part, ...]] = {
    "date": ("elapsed", "month", "day", "weekday"),
    "datetime": ("elapsed", "month", "day", "weekday", "hour"),
    "time": ("hour",),
}


@dataclass(frozen=True)
class Column:
    """One column of the user's table. One that was `empty` at fit has no known type, and is ignored at predict."""

    name: str
    kind: Kind
    levels: tuple[str, ...] = ()
    """A category's values as text; a cell's code is its position here."""
    origin: int = 0
    """Taken off integers that are too large for a float64 to tell apart."""
    time_zone: str | None = None

    @property
    def parts(self) -> tuple[Part, ...]:
        return _PARTS.get(self.kind, ("value",))

    @cached_property
    def code_of(self) -> dict[str, int]:
        return {level: code for code, level in enumerate(self.levels)}


class Feature(NamedTuple):
    """One column as the algorithms see it. A date column gives several."""

    source: int
    column: Column
    part: Part

    @property
    def name(self) -> str:
        return self.column.name if self.part == "value" else f"{self.column.name}.{self.part}"


@dataclass(frozen=True)
class Schema:
    """The columns that a model was fitted on. Where they came without names, they are matched by position."""

    columns: tuple[Column, ...]
    named: bool

    @cached_property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @cached_property
    def features(self) -> list[Feature]:
        return [Feature(source, column, part) for source, column in enumerate(self.columns) for part in column.parts]

    @cached_property
    def level_counts(self) -> NDArray[np.int64]:
        """The number of levels of each feature, and 0 for one that is a number."""
        return np.array([len(feature.column.levels) for feature in self.features], np.int64)

    @cached_property
    def is_plain(self) -> bool:
        """Whether an array of floats is already encoded."""
        return all(column.kind == "number" and not column.origin for column in self.columns)

    def select(self, positions: NDArray[np.int64]) -> "Schema":
        return Schema(tuple(self.columns[position] for position in positions), self.named)

    def check(self) -> None:
        """Raise ValueError unless a schema that came from a file is sound."""
        if not self.columns or len(set(self.names)) < len(self.columns):
            raise ValueError("column names")
        for column in self.columns:
            if (column.kind == "category") != bool(column.levels) or len(column.levels) > MOST_LEVELS:
                raise ValueError("levels")
            if abs(column.origin) > 2**64:
                raise ValueError("origin")

    def sum_by_column(self, by_feature: NDArray[np.float64]) -> NDArray[np.float64]:
        """Add up a figure over the features of each column."""
        sources = [feature.source for feature in self.features]
        return np.bincount(sources, by_feature, len(self.columns)).astype(np.float64)
