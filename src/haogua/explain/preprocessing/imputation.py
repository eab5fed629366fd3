"""The working of an imputer."""

from collections.abc import Sequence

from haogua.algorithms.preprocessing.imputation import Fill
from haogua.display.blocks import Block, Grid, Note, Text
from haogua.display.working import Working
from haogua.explain.base.rows import cell_text
from haogua.explain.preprocessing.transformers import column_of, grid_of
from haogua.phrases import Phrase
from haogua.tables.levels import level_text
from haogua.tables.schema import Column, Schema
from haogua.tables.target import Target


def explain_imputation(
    fills: Sequence[Fill], total_weight: float, flags: list[str], schema: Schema, target: Target | None
) -> Working:
    fills = sorted(fills, key=lambda fill: -fill.missing)
    lacking = [fill for fill in fills if fill.missing]
    key = "preparation.found_missing" if lacking else "preparation.none_missing"
    summary = Phrase(key, cells=round(sum(fill.missing for fill in lacking)), columns=len(lacking), total=len(fills))
    columns = [
        column_of("column", [schema.names[fill.column] for fill in fills]),
        column_of("missing", [fill.missing for fill in fills]),
        column_of("share", [fill.missing / total_weight for fill in fills], "percent"),
        column_of("strategy", [Phrase(f"preparation.{_strategy(fill)}") for fill in fills]),
        column_of("value", [_shown(fill.value, schema.columns[fill.column]) for fill in fills], "mixed"),
    ]
    blocks: list[Block] = [Note(summary, "verdict"), Grid("fills", Phrase("preparation.fills"), columns)]
    if any(fill.strategy == "model" for fill in fills):
        blocks.append(Note(Phrase("preparation.how_modelled")))
    if target and (rows := [row for fill in fills for row in _class_rows(fill, schema, target)]):
        blocks += [Note(Phrase("preparation.how_blended")), grid_of("class_means", ["column", "class", "value"], rows)]
    if flags:
        blocks.append(Note(Phrase("preparation.flags", names=flags)))
    return Working(Phrase("preparation.imputation"), blocks)


def _strategy(fill: Fill) -> str:
    return "unfilled" if fill.strategy == "constant" and fill.value is None else fill.strategy


def _shown(value: float | str | None, column: Column) -> Text | float | None:
    return cell_text(column, value) if isinstance(value, float) and column.kind != "number" else value


def _class_rows(fill: Fill, schema: Schema, target: Target) -> list[tuple[object, ...]]:
    if (means := fill.class_means) is None:
        return []
    column = schema.columns[fill.column]
    values = means.values[:, 0] if means.codes is None else means.codes[means.values.argmax(axis=1)]
    return [
        (column.name, level_text(target.labels[label]), _shown(value, column))
        for label, value in zip(means.classes, values.tolist(), strict=True)
    ]
