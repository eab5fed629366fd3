"""What a fitted model leads us to expect of the next file."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from encodings import aliases, normalize_encoding
from functools import cached_property
from typing import Any

from haogua.errors import InputTypeError
from haogua.tables.reading.dates import UTC
from haogua.tables.reading.levels import fold
from haogua.tables.reading.record import CellKind, ColumnReading, Reading
from haogua.tables.schema import Column, Schema


@dataclass(frozen=True)
class Expectation:
    """With no model, every field is empty and nothing is expected."""

    columns: dict[str, ColumnReading] = field(default_factory=dict)
    """The training file's columns, in its order."""
    features: frozenset[str] = frozenset()
    levels: dict[str, tuple[str, ...]] = field(default_factory=dict)
    target: str | None = None
    has_names: bool = False
    """False also where the training data had no header, so that columns are matched by position."""
    from_file: bool = False
    missing: tuple[str, ...] = ()
    sheet: str | None = None
    encoding: str | None = None
    separator: str | None = None

    @cached_property
    def _names_by_key(self) -> dict[str, str]:
        return {_name_key(name): name for name in self.columns}

    def name_for(self, written: str) -> str | None:
        """The training file's name that is the same but for width, spacing and case."""
        return written if written in self.columns else self._names_by_key.get(_name_key(written))

    def share_named(self, row: Iterable[str | None]) -> float:
        """The share of the features whose names are in the row."""
        if not self.features:
            return 0.0
        named = {self.name_for(cell) for cell in row if cell}
        return len(named & self.features) / len(self.features)


def expectation_of(model: Any) -> Expectation:
    """Gather what an estimator, or a pipeline of them, remembers of its training table."""
    if model is None:
        return Expectation()
    steps = _steps(model)
    reading: Reading | None = getattr(model, "reading_", None) or getattr(steps[0], "reading_", None)
    schema: Schema | None = getattr(steps[0], "schema_", None)
    if reading is None and schema is None:
        raise InputTypeError("reading.not_a_model", type=type(model).__name__)

    known = schema.columns if schema else ()
    columns = {column.name: column for column in (reading.columns if reading else map(_from_schema, known))}
    for name in (column.name for column in known if column.time_zone and column.name in columns):
        columns[name] = replace(columns[name], unit=UTC)  # the model moves such times to its own zone
    levels = {column.name: column.levels for column in known}
    target = getattr(steps[-1], "target_name_", None)
    classes = tuple(label for label in getattr(steps[-1], "classes_", ()) if isinstance(label, str))
    if target and classes:
        levels[target] = tuple(map(str, classes))
    features = frozenset(schema.names if schema else columns)
    if reading is None:
        assert schema is not None
        return Expectation(columns, features, levels, target, has_names=schema.named)
    return Expectation(
        columns,
        features,
        levels,
        target,
        has_names=reading.has_header,
        from_file=True,
        missing=reading.missing,
        sheet=reading.sheet,
        encoding=_codec_name(reading.encoding),
        separator=reading.separator,
    )


def _name_key(name: str) -> str:
    return fold(name).replace(" ", "")


def _steps(model: Any) -> list[Any]:
    if not hasattr(model, "steps"):
        return [model]
    return [inner for _, step in model.steps if step not in (None, "passthrough") for inner in _steps(step)]


def _from_schema(column: Column) -> ColumnReading:
    kind: CellKind = "text" if column.kind == "category" else "integer" if column.origin else column.kind
    return ColumnReading(column.name, kind)


def _codec_name(encoding: str | None) -> str | None:
    """The spelling that charset-normalizer reports, such as latin_1 for ISO-8859-1."""
    name = normalize_encoding((encoding or "").lower())
    return aliases.aliases.get(name, name) or None
