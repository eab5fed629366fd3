"""Reading a labelled table: infer the task, find group and time columns, and leave out unusable columns."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from haogua.errors import InputError
from haogua.estimators.catalogue import Task
from haogua.phrases import Phrase
from haogua.tables.frames import as_frame
from haogua.tables.reading.forms import with_forms
from haogua.tables.reading.read import read_frame, read_with_cells
from haogua.tables.reading.record import Reading, ReadOptions
from haogua.tables.reading.shaped import kept_columns
from haogua.tables.roles import unusable_columns
from haogua.tables.structure import NONE, Choice, RowStructure, find_structure
from haogua.tables.times import present
from haogua.workflows.common.columns import without
from haogua.workflows.common.names import check_columns
from haogua.workflows.common.recipe import Recipe
from haogua.workflows.common.shaping import (
    NOT_KEPT,
    left_out_by_shaping,
    left_out_notes,
    not_overruled,
    weights_in,
)
from haogua.workflows.common.special_codes import unless_special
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
    rows: NDArray[np.intp]
    """The position of each row of `table` among the file's data rows, before any filter."""
    weights: pl.Series | None


def read_labelled(source: Any, recipe: Recipe, on_note: Callable[[Phrase], None]) -> LabelledTable:
    """Read a training table from a path or a data frame, and report each decision to `on_note`."""
    options = read_options_for(recipe)
    is_path = isinstance(source, str | os.PathLike)
    loaded = read_with_cells(source, options) if is_path else read_frame(as_frame(source), options)
    check_recipe_columns(loaded.frame.columns, recipe)
    data = make_labelled(
        loaded.frame, with_forms(loaded), unless_special(loaded.notes, recipe.special), recipe, on_note
    )
    return data if loaded.is_kept is None else data._replace(rows=np.flatnonzero(loaded.is_kept))


def read_options_for(recipe: Recipe) -> ReadOptions:
    unused = tuple(name for name in recipe.drop if name not in (recipe.group, recipe.time))
    options = replace(recipe.reading, target=recipe.target, unused=unused, split_cells=True)
    return replace(options, keep=(*options.keep, *_guides(recipe))) if options.keep else options


def _guides(recipe: Recipe) -> list[str]:
    return [name for name in (recipe.group, recipe.time) if name is not None and name != NONE]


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
    is_labelled, weights = has_target(table, recipe.target), None
    if unlabelled := table.height - int(is_labelled.sum()):
        notes.append(Phrase("command.rows_without_target", name=recipe.target, count=unlabelled))
    if recipe.reading.weight is not None and is_labelled.any():
        weights, weight_notes = weights_in(table.filter(is_labelled), recipe.reading.weight)
        is_labelled = is_labelled.clone().scatter(is_labelled.arg_true(), weights > 0)
        weights = weights.filter(weights > 0)
        notes += weight_notes
    labelled = table.filter(is_labelled)
    y, task, reason = prepare_target(labelled.get_column(recipe.target), recipe.task)
    notes.append(reason)
    shaped_out = left_out_by_shaping(table.columns, reading.shaping, recipe.reading, recipe.target, [recipe.group])
    group, time = (_choice(name, labelled) for name in (recipe.group, recipe.time))
    # A column that merely isn't kept may still say which rows belong together.
    others = without(labelled, {recipe.target, *(name for name, why in shaped_out.items() if why != NOT_KEPT)})
    structure = find_structure(others, y, has_classes=task == "classify", group=group, time=time)
    kept = kept_columns(reading.shaping, recipe.reading)
    X, left_out = _usable_columns(labelled, recipe, unusable, structure, shaped_out, kept)
    for note in (*notes, *left_out_notes(left_out)):
        on_note(note)
    rows = np.arange(table.height)
    return LabelledTable(table, reading, is_labelled, X, y, task, left_out, notes, structure, rows, weights)


def _choice(name: str | None, table: pl.DataFrame) -> Choice:
    """Resolve `--group` or `--time`. A column that is really named "none" takes precedence over the keyword."""
    return None if name is None else table.get_column(name) if name in table.columns else NONE


def _usable_columns(
    table: pl.DataFrame,
    recipe: Recipe,
    unusable: Mapping[str, Phrase] | None,
    structure: RowStructure,
    shaped_out: dict[str, Phrase],
    kept: set[str],
) -> tuple[pl.DataFrame, dict[str, Phrase]]:
    left_out = shaped_out | dict.fromkeys(recipe.drop, Phrase("command.dropped"))
    wanted = without(table, left_out)
    left_out |= not_overruled(unusable_columns(wanted, recipe.target) if unusable is None else unusable, kept)
    if structure.group is not None and structure.group.name not in recipe.drop:
        why = "folds.names_the_groups" if structure.is_group_given else "folds.found_the_groups"
        left_out[structure.group.name] = Phrase(why)
    usable = without(wanted, {recipe.target, *left_out})
    if not usable.width:
        reasons = [Phrase("command.name_and_reason", name=name, reason=why) for name, why in left_out.items()]
        raise InputError("command.no_usable_columns" if reasons else "command.only_target", reasons=reasons)
    return usable, left_out
