"""`predict` for a table of any size: one piece at a time, on a cluster if one is active."""

from collections import Counter
from collections.abc import Callable, Generator, Iterator
from contextlib import nullcontext
from itertools import chain, islice
from typing import Any, NamedTuple

import joblib
import numpy as np
import polars as pl

from haogua.distributed.tasks import is_spreading, spreading
from haogua.errors import InputError, quietly
from haogua.phrases import Language, Phrase
from haogua.tables.cells import as_coded, cells_of
from haogua.tables.levels import level_text, match_levels
from haogua.tables.pieces import Readable, pieces_like
from haogua.tables.places import counted_from
from haogua.tables.reading.read import LoadedTable
from haogua.tables.reading.record import ReadOptions
from haogua.tables.summary.mismatches import Mismatch
from haogua.tables.summary.record import without_summaries
from haogua.tables.writing import Output
from haogua.workflows.common.columns import only
from haogua.workflows.common.pipeline import steps_of
from haogua.workflows.predict.next_file import next_file, refuse_or_note
from haogua.workflows.predict.predict import beside_input, prediction_columns

_PIECES_A_THREAD = 2
_MOST_UNSEEN_NAMED = 100


class Question(NamedTuple):
    """What is asked of each row. `force` is the user's word to answer a table that is unlike the training table."""

    level: float | None = None
    lang: Language = "en"
    wants_reasons: bool = False
    keeps_types: bool = False
    force: bool = False


class _Answered(NamedTuple):
    cells: Output
    answers: pl.DataFrame
    notes: list[Phrase]
    unseen: Counter[tuple[str, str]]
    mismatches: list[Mismatch]


def predictions(
    model: Any, table: str, options: ReadOptions, question: Question, on_note: Callable[[Phrase], None]
) -> Generator[Output]:
    """Each piece of the table, with the model's answers beside it."""
    pieces = pieces_like(table, options, model)
    if not (first := list(islice(pieces, 2))):
        raise InputError("reading.no_rows")
    is_whole, unseen, names = len(first) == 1, Counter[tuple[str, str]](), list[str]()
    mismatches: dict[tuple[int, bool], Mismatch] = {}
    n_rows = n_warned = 0

    def answer(piece: Readable) -> _Answered:
        loaded = piece.read()
        with counted_from(piece.first_row):
            return _answered(model, loaded, question, is_whole=is_whole)

    with spreading(answer) as spread:
        results = map(answer, first) if is_whole else chain.from_iterable(map(spread, _waves(chain(first, pieces))))
        for own in results:
            for note in own.notes:
                on_note(note)
            names = names or own.cells.typed.columns
            if odd := set(names) ^ set(own.cells.typed.columns):
                raise InputError("distributed.other_columns", columns=sorted(odd))
            unseen += own.unseen
            refuse_or_note([each for each in own.mismatches if is_whole or not each.is_empty], force=question.force)
            mismatches = _so_far(mismatches, own.mismatches, is_first=not n_rows)
            n_rows += own.answers.height
            n_warned += own.answers["warning"].count() if "warning" in own.answers.columns else 0
            yield Output(*(beside_input(only(cells, names), own.answers) for cells in own.cells))
    for note in refuse_or_note(list(mismatches.values()), force=question.force):
        on_note(note)
    if n_warned and not mismatches:
        on_note(Phrase("drift.rows_warned", count=n_warned, rows=n_rows, column="warning"))
    if unseen:
        on_note(Phrase("table.unseen_levels", columns=_unseen_phrases(unseen)))


def _so_far(
    known: dict[tuple[int, bool], Mismatch], found: list[Mismatch], *, is_first: bool
) -> dict[tuple[int, bool], Mismatch]:
    """A column is in another unit if it is so in any piece, and empty only if it is so in all."""
    new = {(each.position, each.is_empty): each for each in found}
    together = new | known | {key: each for key, each in new.items() if each.is_empty and each.is_plain}
    return {
        key: each for key, each in together.items() if not each.is_empty or (key in new and (is_first or key in known))
    }


def _waves(pieces: Iterator[Readable]) -> Iterator[list[Readable]]:
    """A few pieces at a time, so that answers don't pile up faster than they are written."""
    size = _PIECES_A_THREAD * joblib.effective_n_jobs(-1) if is_spreading() else 1
    while wave := list(islice(pieces, size)):
        yield wave


def _answered(model: Any, piece: LoadedTable, question: Question, *, is_whole: bool) -> _Answered:
    notes = list(piece.notes)
    # Or each piece would tell of its own unseen levels, and each step of the columns that are checked below.
    with nullcontext() if is_whole else quietly(), without_summaries():
        answers = prediction_columns(model, piece.frame, question.level)
        if question.wants_reasons:
            from haogua.workflows.predict.reasons import reason_columns

            reasons, meaning = reason_columns(model, piece.frame, question.lang)
            answers, notes = answers.hstack(reasons), [*notes, meaning]
    if file := next_file(model, piece.frame, piece.reading):
        if file.are_not_cases.any():
            answers = answers.select(pl.when(~pl.Series(file.are_not_cases)).then(pl.all()).name.keep())
        answers = answers.hstack([file.warnings(question.lang, is_whole=is_whole)])
    cells = Output(piece.own_cells(as_text=not question.keeps_types), piece.cells)
    unseen = Counter[tuple[str, str]]() if is_whole else _count_unseen(model, piece.frame)
    return _Answered(cells, piece.lined_up(answers), notes, unseen, file.mismatches if file else [])


def _count_unseen(model: Any, frame: pl.DataFrame) -> Counter[tuple[str, str]]:
    """Rows by column and value."""
    unseen = Counter[tuple[str, str]]()
    for column in steps_of(model)[0].schema_.columns:
        if column.levels and column.name in frame.columns:
            cells = as_coded(cells_of(frame.get_column(column.name), column.name))
            counts = np.bincount(cells.codes[cells.codes >= 0], minlength=len(cells.distinct)).tolist()
            matches = match_levels(cells.distinct, column.levels)
            strangers = [code for code, match in enumerate(matches) if match is None and counts[code]]
            for place, code in enumerate(strangers):
                # Identifiers would fill the memory, so past the first few they count under one name.
                value = cells.distinct[strangers[min(place, _MOST_UNSEEN_NAMED)]]
                unseen[column.name, level_text(value)] += counts[code]
    return unseen


def _unseen_phrases(unseen: Counter[tuple[str, str]]) -> list[Phrase]:
    by_column: dict[str, dict[str, int]] = {}
    for (column, value), count in unseen.items():
        by_column.setdefault(column, {})[value] = count
    return [
        Phrase("table.unseen_in", column=column, values=list(counts), rows=sum(counts.values()))
        for column, counts in by_column.items()
    ]
