"""Data profiling: a summary of each column, and findings such as target leakage, duplicates and outliers."""

import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from haogua.display.blocks import Block, Note
from haogua.display.cells import percent
from haogua.display.working import Working
from haogua.errors import InputError
from haogua.estimators.catalogue import Task
from haogua.explain.table.description import description_blocks
from haogua.explain.table.findings import counted, finding_notes, worded
from haogua.explain.table.weighted import weighted_blocks
from haogua.phrases import Phrase
from haogua.tables.frames import as_frame
from haogua.tables.inference import spelled_dates
from haogua.tables.profile.repeats import RepeatedRows
from haogua.tables.profile.table import TableProfile, profile_table
from haogua.tables.reading.missing import warn_of_sentinels
from haogua.tables.reading.notes import Notes, asks_for_check
from haogua.tables.reading.read import read_with_cells
from haogua.tables.reading.record import ReadOptions
from haogua.tables.reading.shaping.record import Shaping
from haogua.tables.roles import unusable_columns
from haogua.tables.structure import RowGroups, RowStructure, find_recurring_column, find_structure, group_rows
from haogua.tables.times import present
from haogua.validation.scores import Leaks
from haogua.workflows.common.columns import without
from haogua.workflows.common.names import check_columns
from haogua.workflows.common.shaping import left_out_by_shaping, left_out_notes, weights_in
from haogua.workflows.common.special_codes import unless_special
from haogua.workflows.common.task import prepare_target


class Origin(NamedTuple):
    """How a shaped table relates to its file: each row's position there, and the columns that summarise a join."""

    rows: NDArray[np.intp] | None = None
    summaries: Collection[str] = ()

    @classmethod
    def of(cls, shaping: Shaping, rows: NDArray[np.intp] | None) -> "Origin":
        return cls(rows, {column.name for join in shaping.joins for column in join.columns if column.summary})

    def restate(self, profile: TableProfile) -> TableProfile:
        """Number the rows as in the file. The mean of no events is blank, and that is no fault of the data."""

        def numbered(repeats: RepeatedRows | None) -> RepeatedRows | None:
            if repeats is None or self.rows is None:
                return repeats
            first, second = self.rows[list(repeats.example)].tolist()
            return replace(repeats, example=(first, second))

        repeats, loose = numbered(profile.repeats), numbered(profile.repeats_but_for_ids)
        return replace(profile, repeats=repeats, repeats_but_for_ids=loose, blank_by_design=self.summaries)


_AS_GIVEN = Origin()


def describe(table: object, target: str | None = None, *, task: Task | None = None) -> Working:
    """Describe a data frame, an array or a file: what to watch out for, and then each column.

    With a `target`, also its classes and the columns that predict it or leak it. Whether it holds classes or
    quantities is decided as `haogua fit` does, unless `task` is "classify" or "regress".
    """
    if isinstance(table, str | os.PathLike):
        return describe_file(table, ReadOptions(), target, task)
    frame = pl.DataFrame({column.name: spelled_dates(column) for column in as_frame(table)})
    return _described(Phrase("describe.title"), frame, _suspected_codes(frame), target, task)


def describe_file(path: str | os.PathLike[str], options: ReadOptions, target: str | None, task: Task | None) -> Working:
    loaded = read_with_cells(path, replace(options, target=target, split_cells=True))
    frame, reading, notes = loaded.frame, loaded.reading, loaded.notes
    title = Phrase("describe.title") if path == "-" else Phrase("describe.title_of", name=Path(path).name)
    check_columns([target], frame.columns)
    left_out = left_out_by_shaping(frame.columns, reading.shaping, options, target)
    shown, weighted = without(frame, left_out), []
    if options.weight is not None:
        weights, weight_notes = weights_in(frame, options.weight)
        notes, weighted = [*notes, *weight_notes], weighted_blocks(shown, weights)
    origin = Origin.of(reading.shaping, None if loaded.is_kept is None else np.flatnonzero(loaded.is_kept))
    working = _described(title, shown, [*notes, *left_out_notes(left_out)], target, task, origin)
    return Working(title, [*working.blocks, *weighted])


class Findings(NamedTuple):
    blocks: list[Block]
    leaks: Leaks


def findings(
    frame: pl.DataFrame,
    target: str | None,
    task: Task | None,
    structure: RowStructure,
    groups: NDArray[np.int64] | None,
    left_out: Mapping[str, Phrase] | None = None,
    origin: Origin = _AS_GIVEN,
    special: Sequence[str] = (),
) -> Findings:
    """Return only the findings, for a model's report. `left_out` are the columns that the model doesn't use."""
    target, task, warnings = _checked_target(frame, target, task)
    profile = _profiled(frame, target, task, structure, groups, left_out)
    blocks: list[Block] = [
        *_reading_warnings(unless_special(_suspected_codes(frame), special)),
        *warnings,
        *finding_notes(origin.restate(profile)),
    ]
    if (links := profile.target) is None:
        return Findings(blocks, Leaks())
    return Findings(blocks, Leaks(tuple(links.leaks), tuple(link.column.name for link in links.suspects)))


def _suspected_codes(frame: pl.DataFrame) -> list[Phrase]:
    notes = Notes()
    warn_of_sentinels(frame, notes)
    return notes.phrases()


def _reading_warnings(reading_notes: Sequence[Phrase]) -> list[Note]:
    return [Note(note, "warning") for note in reading_notes if asks_for_check(note)]


def _described(
    title: Phrase,
    frame: pl.DataFrame,
    reading_notes: Sequence[Phrase],
    target: str | None,
    task: Task | None,
    origin: Origin = _AS_GIVEN,
) -> Working:
    target, task, warnings = _checked_target(frame, target, task)
    rows = frame if target is None else frame.filter(present(frame.get_column(target)).is_not_null())
    y, has_classes = None if target is None else rows.get_column(target), task == "classify"
    structure = find_structure(without(rows, [target]), y, has_classes=has_classes)
    unusable = unusable_columns(rows, target)
    X = without(rows, {target, *unusable})
    found = group_rows(X, y, has_classes=has_classes, group=structure.group) if y is not None and X.width else None
    profile = _profiled(frame, target, task, structure, found.groups if found else None, unusable)
    warnings += _structure_notes(structure, found, X, y, has_classes=has_classes)
    decisions = [note for note in reading_notes if not asks_for_check(note)]
    return Working(
        title, description_blocks(origin.restate(profile), [*_reading_warnings(reading_notes), *warnings], decisions)
    )


def _structure_notes(
    structure: RowStructure, found: RowGroups | None, X: pl.DataFrame, y: pl.Series | None, *, has_classes: bool
) -> list[Note]:
    """Return notes on the groups, duplicates and time column that `fit` will use for its folds."""
    notes = []
    if (group := structure.group) is not None:
        cells = present(group).drop_nulls()
        notes.append(worded("group_column", name=group.name, rows=len(cells), groups=cells.n_unique()))
    elif found and y is not None:
        if found.are_near:
            share = percent(found.duplicates / X.height)
            notes.append(worded("near_duplicates", rows=counted(found.duplicates, "row"), share=share))
        if (column := find_recurring_column(X, y, {}, has_classes=has_classes)) is not None:
            notes.append(worded("recurring_column", name=column.name))
    if structure.time is not None:
        notes.append(worded("time_column", name=structure.time.name))
    return [Note(note) for note in notes]


def _profiled(
    frame: pl.DataFrame,
    target: str | None,
    task: Task | None,
    structure: RowStructure,
    groups: NDArray[np.int64] | None,
    left_out: Mapping[str, Phrase] | None,
) -> TableProfile:
    group = None if structure.group is None else structure.group.name
    unusable = None
    if left_out is not None:
        unusable = {name: why for name, why in left_out.items() if name in frame.columns and name != group}
    return profile_table(
        frame, target, classify=task == "classify", group=group, time=structure.time, groups=groups, unusable=unusable
    )


def _checked_target(
    frame: pl.DataFrame, target: str | None, task: Task | None
) -> tuple[str | None, Task | None, list[Note]]:
    """Return the target, its task and any warnings. A target that can't be learned becomes None, with a warning."""
    if task not in (None, "classify", "regress"):
        raise InputError("describe.unknown_task", task=task)
    if frame.is_empty():
        raise InputError("describe.empty_table", rows=frame.height, columns=frame.width)
    warnings = []
    if target is not None:
        if not isinstance(target, str):
            raise InputError("describe.target_not_a_name", kind=type(target).__name__)
        check_columns([target], frame.columns)
        try:
            task = prepare_target(present(frame.get_column(target)).drop_nulls().alias(target), task).task
        except InputError as error:
            # An error that would stop `fit` is one more finding here, and the description goes on.
            warnings.append(Note(error.phrase, "warning"))
            target = None
    return target, task, warnings
