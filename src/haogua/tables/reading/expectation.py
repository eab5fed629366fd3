"""The context of a read: the options, the notes, and what a fitted model (`like=`) expects of the file."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

from haogua.errors import InputTypeError
from haogua.tables.levels import normalise_text
from haogua.tables.reading.notes import Notes
from haogua.tables.reading.record import UTC, CellKind, ColumnReading, Reading, ReadOptions
from haogua.tables.schema import Column, Schema
from haogua.tables.steps import steps_of

_NO_FILE = Reading("text", ())


@dataclass(frozen=True)
class Expectation:
    """The columns, levels and file settings of a model's training table. Without a model, every field is empty."""

    columns: dict[str, ColumnReading] = field(default_factory=dict)
    """The training file's columns, in its order."""
    features: frozenset[str] = frozenset()
    """Those that the model uses, or makes its columns from."""
    levels: dict[str, tuple[str, ...]] = field(default_factory=dict)
    target: str | None = None
    has_names: bool = False
    """False also where the training data had no header, so that columns are matched by position."""
    from_file: bool = False
    record: Reading = _NO_FILE
    """How the training file was read, if `from_file`."""
    model_columns: frozenset[str] = frozenset()
    """The model's own columns, joined and added ones too."""

    @cached_property
    def _names_by_key(self) -> dict[str, str]:
        return {_name_key(name): name for name in self.columns}

    def name_for(self, written: str) -> str | None:
        """The training column whose name matches, ignoring character width, spacing and case."""
        return written if written in self.columns else self._names_by_key.get(_name_key(written))

    def share_named(self, row: Iterable[str | None]) -> float:
        """The fraction of the model's features that the row names. It is high for a header."""
        if not self.features:
            return 0.0
        named = {self.name_for(cell) for cell in row if cell}
        return len(named & self.features) / len(self.features)


class ReadContext(NamedTuple):
    """What the stages of one read share: the user's options, the model's expectation, and the notes so far."""

    options: ReadOptions
    expected: Expectation
    notes: Notes


def new_context(options: ReadOptions, expected: Expectation) -> ReadContext:
    """The codes that meant missing in the training file, and its leaving out bad rows, are added to the options."""
    missing = tuple(dict.fromkeys((*expected.record.missing, *options.missing)))
    skips = options.skip_bad_rows or expected.record.skip_bad_rows
    return ReadContext(replace(options, missing=missing, skip_bad_rows=skips), expected, Notes(options.unused))


def expectation_of(model: Any) -> Expectation:
    """Gather what an estimator, or a pipeline of them, remembers of its training table."""
    if model is None:
        return Expectation()
    steps = steps_of(model)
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
    has_names = reading.has_header if reading else bool(schema and schema.named)
    if reading is None:
        return Expectation(columns, features, levels, target, has_names)
    in_file = frozenset(reading.shaping.sources_of(features) - reading.shaping.inputs.keys())
    return Expectation(columns, in_file, levels, target, has_names, True, reading, features)


def _name_key(name: str) -> str:
    return normalise_text(name).replace(" ", "")


def _from_schema(column: Column) -> ColumnReading:
    kind: CellKind = "text" if column.kind == "category" else "integer" if column.origin else column.kind
    return ColumnReading(column.name, kind)
