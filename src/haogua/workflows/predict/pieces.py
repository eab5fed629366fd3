"""Streaming `predict` for a table of any size: one piece at a time, on a Dask cluster if one is active."""

from collections import Counter
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, nullcontext
from itertools import chain, islice
from typing import Any, NamedTuple

import joblib
import numpy as np
import polars as pl

from haogua.distributed.tasks import cluster_map, has_cluster
from haogua.errors import InputError, quietly
from haogua.phrases import Language, Phrase
from haogua.tables.cells import as_coded, cells_of
from haogua.tables.levels import level_text, match_levels
from haogua.tables.pieces import Readable, pieces_like
from haogua.tables.places import counted_from
from haogua.tables.reading.read import LoadedTable
from haogua.tables.reading.record import ReadOptions
from haogua.tables.steps import steps_of
from haogua.tables.summary.mismatches import Mismatch
from haogua.tables.summary.record import without_summaries
from haogua.tables.writing import Output
from haogua.workflows.common.columns import only
from haogua.workflows.common.special_codes import special_codes_of, unless_special
from haogua.workflows.predict.next_file import next_file, refuse_or_note
from haogua.workflows.predict.predict import beside_input, prediction_columns

_PIECES_PER_THREAD = 2
_MAX_UNSEEN_NAMED = 100


class PredictRequest(NamedTuple):
    """The options of `predict`. `level` is the interval's coverage, and `force` accepts columns that don't match."""

    level: float | None = None
    lang: Language = "en"
    wants_reasons: bool = False
    keeps_types: bool = False
    force: bool = False
    is_ranked: bool = False
    """Whether to return the features too, so that the reasons can be found for the top rows alone."""


class PredictedRows(NamedTuple):
    """Some rows of the table, in frames that line up: the user's cells as in `Output`, and what the model saw."""

    typed: pl.DataFrame
    as_read: pl.DataFrame
    features: pl.DataFrame
    predictions: pl.DataFrame


class _PredictedPiece(NamedTuple):
    features: pl.DataFrame
    cells: Output
    predictions: pl.DataFrame
    notes: list[Phrase]
    unseen: Counter[tuple[str, str]]
    mismatches: list[Mismatch]
    n_warned: int


def predict_pieces(
    model: Any, table: str, options: ReadOptions, request: PredictRequest, on_note: Callable[[Phrase], None]
) -> Generator[Output]:
    """Yield each piece of the table, with the model's predictions appended as columns."""
    with closing(predicted_rows(model, table, options, request, on_note)) as pieces:
        for rows in pieces:
            yield Output(beside_input(rows.typed, rows.predictions), beside_input(rows.as_read, rows.predictions))


def predicted_rows(
    model: Any, table: str, options: ReadOptions, request: PredictRequest, on_note: Callable[[Phrase], None]
) -> Generator[PredictedRows]:
    pieces = pieces_like(table, options, model)
    if not (first := list(islice(pieces, 2))):
        raise InputError("reading.no_rows")
    is_whole, unseen, names = len(first) == 1, Counter[tuple[str, str]](), list[str]()
    mismatches: dict[tuple[int, bool], Mismatch] = {}
    n_rows = n_warned = 0

    def predict(piece: Readable) -> _PredictedPiece | None:
        loaded = piece.read()
        if loaded.is_kept is not None and not loaded.frame.height:
            return None
        with counted_from(piece.first_row):
            return _predict_piece(model, loaded, request, is_whole=is_whole)

    with cluster_map(predict) as spread:
        results = map(predict, first) if is_whole else chain.from_iterable(map(spread, _batches(chain(first, pieces))))
        for own in filter(None, results):
            for note in own.notes:
                on_note(note)
            names = names or own.cells.typed.columns
            if odd := set(names) ^ set(own.cells.typed.columns):
                raise InputError("distributed.other_columns", columns=sorted(odd))
            unseen += own.unseen
            refuse_or_note([each for each in own.mismatches if is_whole or not each.is_empty], force=request.force)
            mismatches = _merge_mismatches(mismatches, own.mismatches, is_first=not n_rows)
            n_rows += own.predictions.height
            n_warned += own.n_warned
            yield PredictedRows(
                only(own.cells.typed, names), only(own.cells.as_read, names), own.features, own.predictions
            )
    if not n_rows:
        raise InputError("shaping.no_row_passes", conditions=options.where)
    for note in refuse_or_note(list(mismatches.values()), force=request.force):
        on_note(note)
    if n_warned and not mismatches:
        on_note(Phrase("drift.rows_warned", count=n_warned, rows=n_rows, column="warning"))
    if unseen:
        on_note(Phrase("table.unseen_levels", columns=_unseen_phrases(unseen)))


def _merge_mismatches(
    known: dict[tuple[int, bool], Mismatch], found: list[Mismatch], *, is_first: bool
) -> dict[tuple[int, bool], Mismatch]:
    """Merge one piece's mismatches. A column has a changed unit if any piece says so, and is empty only if all do."""
    new = {(each.position, each.is_empty): each for each in found}
    together = new | known | {key: each for key, each in new.items() if each.is_empty and each.is_plain}
    return {
        key: each for key, each in together.items() if not each.is_empty or (key in new and (is_first or key in known))
    }


def _batches(pieces: Iterator[Readable]) -> Iterator[list[Readable]]:
    """Yield a few pieces at a time, so that predictions don't pile up faster than they are written."""
    size = _PIECES_PER_THREAD * joblib.effective_n_jobs(-1) if has_cluster() else 1
    while batch := list(islice(pieces, size)):
        yield batch


def _predict_piece(model: Any, piece: LoadedTable, request: PredictRequest, *, is_whole: bool) -> _PredictedPiece:
    notes = unless_special(piece.notes, special_codes_of(model))
    # Without these, each piece would warn of its unseen levels, and each step would repeat the column checks below.
    with nullcontext() if is_whole else quietly(), without_summaries():
        predictions = prediction_columns(model, piece.frame, request.level)
        if request.wants_reasons:
            from haogua.workflows.predict.reasons import reason_columns

            reasons, meaning = reason_columns(model, piece.frame, request.lang)
            predictions, notes = predictions.hstack(reasons), [*notes, meaning]
    if file := next_file(model, piece.frame, piece.reading):
        unreadable, is_withheld = file.unreadable_in(piece), pl.Series(file.is_non_data_row)
        for column in [] if request.force else file.too_unreadable(unreadable):
            is_withheld |= column.is_not_null()
            notes.append(Phrase("drift.withheld", column=column.name))
        if is_withheld.any():
            predictions = predictions.select(pl.when(~is_withheld).then(pl.all()).name.keep())
        predictions = predictions.hstack([file.warnings(request.lang, unreadable, is_whole=is_whole)])
    cells = Output(piece.own_cells(as_text=not request.keeps_types), piece.cells)
    unseen = Counter[tuple[str, str]]() if is_whole else _count_unseen(model, piece.frame)
    n_warned = predictions["warning"].count() if file else 0
    predictions = piece.lined_up(predictions)
    if file and piece.is_bad_row is not None:
        warning = Phrase("reading.bad_row").say(request.lang)
        predictions = predictions.with_columns(predictions["warning"].set(piece.is_bad_row, warning))
    features = piece.lined_up(piece.frame) if request.is_ranked else pl.DataFrame()
    return _PredictedPiece(features, cells, predictions, notes, unseen, file.mismatches if file else [], n_warned)


def _count_unseen(model: Any, frame: pl.DataFrame) -> Counter[tuple[str, str]]:
    """Count the rows with each unseen level, by column and value."""
    unseen = Counter[tuple[str, str]]()
    for column in steps_of(model)[0].schema_.columns:
        if column.levels and column.name in frame.columns:
            cells = as_coded(cells_of(frame.get_column(column.name), column.name))
            counts = np.bincount(cells.codes[cells.codes >= 0], minlength=len(cells.distinct)).tolist()
            matches = match_levels(cells.distinct, column.levels)
            unseen_codes = [code for code, match in enumerate(matches) if match is None and counts[code]]
            for place, code in enumerate(unseen_codes):
                # Identifiers would fill the memory, so past the first few they count under one name.
                value = cells.distinct[unseen_codes[min(place, _MAX_UNSEEN_NAMED)]]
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
