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
from haogua.tables.writing import Output
from haogua.workflows.pipeline import steps_of
from haogua.workflows.predict import beside_input, prediction_columns

_PIECES_A_THREAD = 2
_MOST_UNSEEN_NAMED = 100


class Question(NamedTuple):
    """What is asked of each row. `reasons_in` is the language of its reasons, if they are wanted."""

    level: float | None = None
    reasons_in: Language | None = None
    keeps_types: bool = False


class _Answered(NamedTuple):
    cells: Output
    answers: pl.DataFrame
    notes: list[Phrase]
    unseen: Counter[tuple[str, str]]


def predictions(
    model: Any, table: str, options: ReadOptions, question: Question, on_note: Callable[[Phrase], None]
) -> Generator[Output]:
    """Each piece of the table, with the model's answers beside it."""
    pieces = pieces_like(table, options, model)
    if not (first := list(islice(pieces, 2))):
        raise InputError("reading.no_rows")
    is_whole, unseen, names = len(first) == 1, Counter[tuple[str, str]](), list[str]()

    def answer(piece: Readable) -> _Answered:
        loaded = piece.read()
        with counted_from(piece.first_row):
            return _answered(model, loaded, question, counts_unseen=not is_whole)

    with spreading(answer) as spread:
        results = map(answer, first) if is_whole else chain.from_iterable(map(spread, _waves(chain(first, pieces))))
        for own in results:
            for note in own.notes:
                on_note(note)
            names = names or own.cells.typed.columns
            if odd := set(names) ^ set(own.cells.typed.columns):
                raise InputError("distributed.other_columns", columns=sorted(odd))
            unseen += own.unseen
            in_order = (pl.DataFrame([cells.get_column(name) for name in names]) for cells in own.cells)
            yield Output(*(beside_input(cells, own.answers) for cells in in_order))
    if unseen:
        on_note(Phrase("table.unseen_levels", columns=_unseen_phrases(unseen)))


def _waves(pieces: Iterator[Readable]) -> Iterator[list[Readable]]:
    """A few pieces at a time, so that answers don't pile up faster than they are written."""
    size = _PIECES_A_THREAD * joblib.effective_n_jobs(-1) if is_spreading() else 1
    while wave := list(islice(pieces, size)):
        yield wave


def _answered(model: Any, piece: LoadedTable, question: Question, *, counts_unseen: bool) -> _Answered:
    notes = list(piece.notes)
    with quietly() if counts_unseen else nullcontext():  # or each piece would tell of its own
        answers = prediction_columns(model, piece.frame, question.level)
        if question.reasons_in:
            from haogua.workflows.reasons import reason_columns

            reasons, meaning = reason_columns(model, piece.frame, question.reasons_in)
            answers, notes = answers.hstack(reasons), [*notes, meaning]
    cells = Output(piece.own_cells(as_text=not question.keeps_types), piece.cells)
    unseen = _count_unseen(model, piece.frame) if counts_unseen else Counter()
    return _Answered(cells, piece.lined_up(answers), notes, unseen)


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
