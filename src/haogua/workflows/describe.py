"""What is in a table, and what to watch out for."""

import os
from collections.abc import Sequence
from pathlib import Path

import polars as pl

from haogua.display.blocks import Block, Note
from haogua.display.working import Working
from haogua.errors import InputError
from haogua.explain.description import description_blocks
from haogua.explain.findings import finding_notes
from haogua.phrases import Phrase
from haogua.tables.frames import as_frame
from haogua.tables.profile.table import TableProfile, profile_table
from haogua.tables.reading.missing import point_out_codes
from haogua.tables.reading.notes import Notes, is_doubt
from haogua.tables.reading.read import read_with_record
from haogua.tables.reading.record import ReadOptions
from haogua.workflows.models import Task
from haogua.workflows.names import check_name
from haogua.workflows.task import prepare_target


def describe(table: object, target: str | None = None, *, task: Task | None = None) -> Working:
    """Describe a data frame, an array or a file: what to watch out for, and then each column.

    With a `target`, also its classes and the columns that predict it or give it away. Whether it holds classes or
    quantities is decided as `haogua fit` does, unless `task` is "classify" or "regress".
    """
    if isinstance(table, str | os.PathLike):
        return describe_file(table, ReadOptions(), target, task)
    frame = as_frame(table)
    return _described(Phrase("describe.title"), frame, _suspected_codes(frame), target, task)


def describe_file(path: str | os.PathLike[str], options: ReadOptions, target: str | None, task: Task | None) -> Working:
    frame, _, notes = read_with_record(path, options)
    title = Phrase("describe.title") if path == "-" else Phrase("describe.title_of", name=Path(path).name)
    return _described(title, frame, notes, target, task)


def findings(frame: pl.DataFrame, target: str | None, task: Task | None = None) -> list[Block]:
    """Return the findings alone, for the opening of a report."""
    profile, warnings = _profiled(frame, target, task)
    return [*_doubts(_suspected_codes(frame)), *warnings, *finding_notes(profile)]


def _suspected_codes(frame: pl.DataFrame) -> list[Phrase]:
    notes = Notes()
    point_out_codes(frame, notes)
    return notes.phrases()


def _doubts(reading_notes: Sequence[Phrase]) -> list[Note]:
    return [Note(note, "warning") for note in reading_notes if is_doubt(note)]


def _described(
    title: Phrase, frame: pl.DataFrame, reading_notes: Sequence[Phrase], target: str | None, task: Task | None
) -> Working:
    profile, warnings = _profiled(frame, target, task)
    decisions = [note for note in reading_notes if not is_doubt(note)]
    return Working(title, description_blocks(profile, [*_doubts(reading_notes), *warnings], decisions))


def _profiled(frame: pl.DataFrame, target: str | None, task: Task | None) -> tuple[TableProfile, list[Note]]:
    if task not in (None, "classify", "regress"):
        raise InputError("describe.unknown_task", task=task)
    if frame.is_empty():
        raise InputError("describe.empty_table", rows=frame.height, columns=frame.width)
    warnings = []
    if target is not None:
        if not isinstance(target, str):
            raise InputError("describe.target_not_a_name", kind=type(target).__name__)
        check_name(target, frame.columns, "command.unknown_column")
        answers = frame.get_column(target).alias("")
        try:
            task = prepare_target(answers.drop_nulls().drop_nans().alias(target), task).task
        except InputError as error:
            # What would stop `fit` is the very thing to find out here, along with all the rest.
            warnings.append(Note(error.phrase, "warning"))
            target = None
    return profile_table(frame, target, classify=task == "classify"), warnings
