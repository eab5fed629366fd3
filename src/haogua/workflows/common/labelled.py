"""Reading a labelled table: infer the task, find group and time columns, and leave out unusable columns."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import polars as pl

from haogua.errors import InputError
from haogua.estimators.catalogue import Task
from haogua.phrases import Phrase
from haogua.tables.frames import as_frame
from haogua.tables.reading.read import read_frame, read_with_record
from haogua.tables.reading.record import Reading, ReadOptions
from haogua.tables.roles import unusable_columns
from haogua.tables.structure import NONE, Choice, RowStructure, find_structure
from haogua.tables.times import present
from haogua.workflows.common.columns import without
from haogua.workflows.common.names import check_columns
from haogua.workflows.common.recipe import Recipe
from haogua.workflows.common.task import prepare_target


class LabelledTable(NamedTuple):
    """A table as it was read, and its `X` and `y`: the usable columns and the target of the rows that have one."""

    table: pl.DataFrame
    reading: Reading
    has_target: pl.Series
    X: pl.DataFrame
    y: pl.Series
    task: Task
    left_out: dict[str, Phrase]
    notes: list[Phrase]
    structure: RowStructure


def read_labelled(source: Any, recipe: Recipe, on_note: Callable[[Phrase], None]) -> LabelledTable:
    """Read a training table from a path or a data frame, and report each decision to `on_note`."""
    if isinstance(source, str | os.PathLike):
        table, reading, notes = read_with_record(source, read_options_for(recipe))
    else:
        table, reading, notes = read_frame(as_frame(source), read_options_for(recipe))
    check_recipe_columns(table.columns, recipe)
    return make_labelled(table, reading, notes, recipe, on_note)


def read_options_for(recipe: Recipe) -> ReadOptions:
    unused = tuple(name for name in recipe.drop if name not in (recipe.group, recipe.time))
    return replace(recipe.reading, target=recipe.target, unused=unused)


def check_recipe_columns(columns: Sequence[str], recipe: Recipe) -> None:
    options = {option: name for option, name in (("--group", recipe.group), ("--time", recipe.time)) if name != NONE}
    check_columns([recipe.target, *recipe.drop, *options.values()], columns)
    for option, name in options.items():
        if name == recipe.target:
            raise InputError("folds.target_as_guide", name=name, option=option)
    if recipe.target in recipe.drop:
        raise InputError("command.target_dropped", name=recipe.target)


def has_target(table: pl.DataFrame, name: str) -> pl.Series:
    return present(table.get_column(name)).is_not_null()


def make_labelled(
    table: pl.DataFrame,
    reading: Reading,
    notes: list[Phrase],
    recipe: Recipe,
    on_note: Callable[[Phrase], None],
    unusable: Mapping[str, Phrase] | None = None,
) -> LabelledTable:
    """Split a table into `X` and `y`, and infer the task. The unusable columns are detected unless they are given."""
    is_labelled = has_target(table, recipe.target)
    labelled = table.filter(is_labelled)
    y, task, reason = prepare_target(labelled.get_column(recipe.target), recipe.task)
    if unlabelled := table.height - labelled.height:
        notes.append(Phrase("command.rows_without_target", name=recipe.target, count=unlabelled))
    notes.append(reason)
    group, time = (_choice(name, labelled) for name in (recipe.group, recipe.time))
    others = without(labelled, [recipe.target])
    structure = find_structure(others, y, has_classes=task == "classify", group=group, time=time)
    X, left_out = _usable_columns(labelled, recipe, unusable, structure)
    for note in notes:
        on_note(note)
    for name, why in left_out.items():
        if name not in recipe.drop:
            on_note(Phrase("command.column_left_out", name=name, reason=why))
    return LabelledTable(table, reading, is_labelled, X, y, task, left_out, notes, structure)


def _choice(name: str | None, table: pl.DataFrame) -> Choice:
    """Resolve `--group` or `--time`. A column that is really named "none" takes precedence over the keyword."""
    return None if name is None else table.get_column(name) if name in table.columns else NONE


def _usable_columns(
    table: pl.DataFrame, recipe: Recipe, unusable: Mapping[str, Phrase] | None, structure: RowStructure
) -> tuple[pl.DataFrame, dict[str, Phrase]]:
    wanted = without(table, recipe.drop)
    left_out = dict.fromkeys(recipe.drop, Phrase("command.dropped"))
    left_out |= unusable_columns(wanted, recipe.target) if unusable is None else unusable
    if structure.group is not None and structure.group.name not in recipe.drop:
        why = "folds.names_the_groups" if structure.is_group_given else "folds.found_the_groups"
        left_out[structure.group.name] = Phrase(why)
    usable = without(wanted, {recipe.target, *left_out})
    if not usable.width:
        reasons = [Phrase("command.name_and_reason", name=name, reason=why) for name, why in left_out.items()]
        raise InputError("command.no_usable_columns" if reasons else "command.only_target", reasons=reasons)
    return usable, left_out
