"""What a model knows of its table: each column's name, kind and levels, and the terms of its free text."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import accumulate
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from haogua.tables.free_text.features import TextFeatures

Kind: TypeAlias = Literal["number", "boolean", "category", "text", "date", "datetime", "time", "duration", "empty"]
FeaturePart: TypeAlias = Literal["value", "elapsed", "month", "day", "weekday", "hour", "minute", "year"]

MAX_LEVELS = 65_534

_PARTS: dict[Kind, tuple[FeaturePart, ...]] = {
    "date": ("elapsed", "month", "day", "weekday"),
    "datetime": ("elapsed", "month", "day", "weekday", "hour"),
    "time": ("hour",),
}


@dataclass(frozen=True)
class DateFeature:
    """A part of a date: as a number, as a category of the training `levels`, or as a sine or cosine term (`wave`)."""

    part: FeaturePart
    levels: tuple[int, ...] = ()
    wave: Literal["sin", "cos"] | None = None
    harmonic: int = 1

    @property
    def name(self) -> str:
        return f"{self.part}_{self.wave}{self.harmonic if self.harmonic > 1 else ''}" if self.wave else self.part

    @property
    def is_valid(self) -> bool:
        parts = (
            ("year", "month", "day", "weekday", "hour")
            if self.wave
            else ("elapsed", "month", "weekday", "hour", "minute")
        )
        return self.part in parts and 1 <= self.harmonic <= 100 and all(0 <= level < 24 for level in self.levels)


@dataclass(frozen=True)
class Column:
    """One column of the user's table. One that was `empty` at fit has no known type, and is ignored at predict."""

    name: str
    kind: Kind
    levels: tuple[str, ...] = ()
    """A category's values as text; a cell's code is its position here."""
    origin: int = 0
    """An offset that is subtracted from integers too large for a float64 to hold exactly."""
    time_zone: str | None = None
    date_features: tuple[DateFeature, ...] | None = None
    """Replaces the default calendar parts, for models other than trees. Numbers such as 201801 may have it too."""
    text_features: TextFeatures | None = field(default=None, metadata={"shared": True})
    """What a fit has learned of free text. Until then the column gives only its length."""

    @property
    def parts(self) -> tuple[str, ...]:
        if self.date_features is not None:
            return tuple(feature.name for feature in self.date_features)
        if self.kind == "text":
            return ("length", *(self.text_features.parts if self.text_features else ()))
        return _PARTS.get(self.kind, ("value",))

    @cached_property
    def code_of(self) -> dict[str, int]:
        return {level: code for code, level in enumerate(self.levels)}


class Feature(NamedTuple):
    """One column as the algorithms see it. A date or free text gives several."""

    source: int
    column: Column
    """The source column. For a categorical part of a date, it has that part's levels."""
    part: str

    @property
    def name(self) -> str:
        return self.column.name if self.part == "value" else f"{self.column.name}.{self.part}"


@dataclass(frozen=True)
class Schema:
    """The columns that a model was fitted on. Where they came without names, they are matched by position."""

    columns: tuple[Column, ...]
    named: bool

    @staticmethod
    def of_numbers(names: Sequence[str], named: bool) -> "Schema":
        """A plain schema. It skips `Column.__init__`, which for a wide sparse table takes as long as the fit."""
        columns = tuple(map(object.__new__, [Column] * len(names)))
        for column, name in zip(columns, names, strict=True):
            object.__setattr__(column, "name", name)
            object.__setattr__(column, "kind", "number")
        schema = Schema(columns, named)
        vars(schema).update(has_date_features=False, is_plain=True)
        return schema

    @cached_property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @cached_property
    def features(self) -> list[Feature]:
        features = []
        for source, column in enumerate(self.columns):
            if column.date_features is None:
                features += [Feature(source, column, part) for part in column.parts]
            for own in column.date_features or ():
                features.append(Feature(source, replace(column, levels=tuple(map(str, own.levels))), own.name))
        return features

    @cached_property
    def first_positions(self) -> list[int]:
        """The position of each column's first feature among all the features."""
        return list(accumulate((len(column.parts) for column in self.columns[:-1]), initial=0))

    @cached_property
    def has_date_features(self) -> bool:
        return any(column.date_features is not None for column in self.columns)

    @cached_property
    def text_positions(self) -> list[int]:
        return [] if self.is_plain else [at for at, column in enumerate(self.columns) if column.kind == "text"]

    def with_calendar_parts(self) -> "Schema":
        """The schema without `date_features`, as an ensemble has it: each member chooses its own."""
        return Schema(tuple(replace(column, date_features=None) for column in self.columns), self.named)

    def without_text_features(self) -> "Schema":
        if not self.text_positions:
            return self
        return Schema(tuple(replace(column, text_features=None) for column in self.columns), self.named)

    @cached_property
    def level_counts(self) -> NDArray[np.int64]:
        """The number of levels of each feature, and 0 for one that is a number."""
        if self.is_plain:  # listing a wide table's features would take as long as fitting it
            return np.zeros(len(self.columns), np.int64)
        return np.array([len(feature.column.levels) for feature in self.features], np.int64)

    @cached_property
    def is_plain(self) -> bool:
        """Whether an array of floats is already encoded."""
        return not self.has_date_features and all(own.kind == "number" and not own.origin for own in self.columns)

    def select(self, positions: NDArray[np.int64]) -> "Schema":
        return Schema(tuple(self.columns[position] for position in positions), self.named)

    def check(self) -> None:
        """Raise ValueError unless a schema that came from a file is valid."""
        if not self.columns or len(set(self.names)) < len(self.columns):
            raise ValueError("column names")
        for column in self.columns:
            if (column.kind == "category") != bool(column.levels) or len(column.levels) > MAX_LEVELS:
                raise ValueError("levels")
            if abs(column.origin) > 2**64:
                raise ValueError("origin")
            if column.text_features is not None:
                if column.kind != "text":
                    raise ValueError("text features")
                column.text_features.check()
            if (features := column.date_features) is not None:
                is_one_wave = column.kind == "time" and len(features) == 1 and not features[0].levels
                may_have_them = column.kind in ("date", "datetime", "time", "number") and not is_one_wave
                if not (may_have_them and features and all(feature.is_valid for feature in features)):
                    raise ValueError("date features")

    def sum_by_column(self, by_feature: NDArray[np.float64]) -> NDArray[np.float64]:
        """Sum a per-feature value, such as importance, over the features of each column."""
        sources = [feature.source for feature in self.features]
        return np.bincount(sources, by_feature, len(self.columns)).astype(np.float64)
