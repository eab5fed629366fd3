"""Making a table's new columns and choosing its rows, by the user's expressions or again from a model's record."""

from collections.abc import Collection, Sequence
from typing import Any

import polars as pl

from haogua.errors import InputError
from haogua.phrases import Phrase
from haogua.tables.levels import level_text, match_levels, normalise_text
from haogua.tables.reading.notes import excerpt
from haogua.tables.reading.shaping.compound import check_compound, split_compound
from haogua.tables.reading.shaping.expressions import Expression, parse_expression
from haogua.tables.reading.shaping.record import AddedColumn, Shaping

MAX_ADDED = 200

_TEXT = (pl.String, pl.Categorical, pl.Enum)
_BLANK_TYPES: dict[str, Any] = {
    "number": pl.Int64,
    "text": pl.String,
    "date": pl.Date,
    "datetime": pl.Datetime("us"),
    "time": pl.Time,
    "days": pl.Duration("us"),
    "truth": pl.Boolean,
}


def with_columns(frame: pl.DataFrame, columns: Sequence[pl.Series]) -> pl.DataFrame:
    """Append the columns, in place of any that have their names."""
    names = {column.name for column in columns}
    return pl.DataFrame([*(own for own in frame if own.name not in names), *columns])


def add_columns(
    frame: pl.DataFrame, assignments: Sequence[str]
) -> tuple[pl.DataFrame, tuple[AddedColumn, ...], list[Phrase]]:
    """Add a column for each `NAME=EXPRESSION`. One may use those before it."""
    if len(assignments) > MAX_ADDED:
        raise InputError("shaping.too_many_added", limit=MAX_ADDED)
    added, notes = [], []
    for assignment in assignments:
        name, _, text = (part.strip() for part in assignment.replace("＝", "=", 1).partition("="))
        if not (name and text) or name[-1] in "<>!" or text[0] == "=":
            raise InputError("shaping.bad_add", text=excerpt(assignment))
        if name in frame.columns:
            raise InputError("shaping.name_taken", name=name)
        expression = parse_expression(text, frame.columns)
        expression.refuse_ordering_levels(frame)
        values = expression.evaluate(frame)
        added.append(
            AddedColumn(
                name,
                expression.sql,
                tuple(expression.columns),
                expression.kinds(frame),
                _levels_named(expression, frame),
            )
        )
        frame = with_columns(frame, [values.alias(name)])
        notes.append(Phrase("shaping.added", name=name, text=text))
        if blank := values.null_count():
            notes.append(Phrase("shaping.added_blank", name=name, count=blank, rows=len(values)))
        if len(values) > 1 and len(distinct := values.drop_nulls().unique()) == 1:
            notes.append(Phrase("reading.doubt_added_constant", name=name, value=level_text(distinct[0])))
    return frame, tuple(added), notes


def rows_where(frame: pl.DataFrame, conditions: Sequence[str]) -> tuple[pl.Series, list[Phrase]]:
    """A mask of the rows for which every condition is true."""
    kept, notes = pl.repeat(True, frame.height, eager=True), []
    for text in conditions:
        expression = parse_expression(text, frame.columns)
        expression.refuse_ordering_levels(frame)
        holds = expression.evaluate(frame)
        if holds.dtype != pl.Boolean:
            raise InputError("shaping.not_a_condition", text=excerpt(text))
        before, unknown, kept = kept.sum(), holds.filter(kept).null_count(), kept & holds.fill_null(False)
        notes.append(Phrase("shaping.filtered", text=text, kept=kept.sum(), rows=before))
        if unknown:
            notes.append(Phrase("shaping.filtered_blank", count=unknown))
    return kept, notes


def derive_again(
    frame: pl.DataFrame, shaping: Shaping, needed: Collection[str], target: str | None
) -> tuple[pl.DataFrame, list[Phrase]]:
    """Make the parts of cells and the added columns again, wherever their inputs are there, but not the `target`.

    A `needed` column that can't be made, and that the table doesn't bring, is an error.
    """
    frame, notes = split_compound(frame, shaping.compound)
    for column in shaping.added:
        if column.name != target and set(column.inputs) <= set(frame.columns):
            try:
                values = parse_expression(column.expression).evaluate(_inputs_of(column, frame))
            except InputError:
                if column.name in needed:
                    raise
            else:
                frame = with_columns(frame, [values.alias(column.name)])
    inputs, present = shaping.inputs, set(frame.columns)
    for name in (name for name in reversed(inputs) if name in needed and name not in present):
        if absent := sorted(shaping.sources_of({name}) - present - inputs.keys()):
            raise InputError("shaping.lacks_inputs", name=name, columns=absent)
    return frame, notes


def _levels_named(expression: Expression, frame: pl.DataFrame) -> dict[str, tuple[str, ...]]:
    """Only these are kept, since an input may be a column of names. Any that differ from one by case are kept too."""
    named, found = set(map(normalise_text, expression.texts)), {}
    for name in expression.columns if named else ():
        if (cells := frame.get_column(name).alias("")).dtype in _TEXT:
            levels = cells.drop_nulls().unique().cast(pl.String).sort()
            if own := tuple(level for level in levels if normalise_text(level) in named):
                found[name] = own
    return found


def _inputs_of(column: AddedColumn, frame: pl.DataFrame) -> pl.DataFrame:
    inputs = {name: frame.get_column(name).alias("") for name in column.inputs}
    for name, kind in zip(column.inputs, column.kinds, strict=False):
        if kind in _BLANK_TYPES and not inputs[name].count():
            inputs[name] = pl.Series([None] * frame.height, dtype=_BLANK_TYPES[kind])
    for name, levels in column.levels.items():
        if name in inputs and inputs[name].dtype in _TEXT:
            cells = inputs[name].cast(pl.String)
            distinct = cells.drop_nulls().unique().to_list()
            matches = zip(distinct, match_levels(distinct, levels), strict=True)
            inputs[name] = cells.replace({cell: levels[match] for cell, match in matches if match is not None})
    return pl.DataFrame(inputs)


def check_shaping(shaping: Shaping) -> None:
    """Raise ValueError unless a record that came from a file is valid, and its expressions are allowed."""
    if len(shaping.added) > MAX_ADDED or not all(join.keys and join.columns for join in shaping.joins):
        raise ValueError("shaping")
    for column in shaping.added:
        if tuple(parse_expression(column.expression).columns) != column.inputs:
            raise ValueError("inputs of an added column")
    for compound in shaping.compound:
        check_compound(compound)
