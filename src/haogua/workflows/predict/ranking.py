"""`predict --top`: the rows with the highest predictions, best first, with their reasons."""

import math
import re
import unicodedata
from collections.abc import Callable, Generator, Iterable
from contextlib import closing
from fractions import Fraction
from typing import Any, NamedTuple

import polars as pl
from sklearn.base import is_regressor

from haogua.errors import InputError
from haogua.phrases import Language, Phrase
from haogua.tables.levels import level_text
from haogua.tables.reading.record import ReadOptions
from haogua.tables.summary.record import without_summaries
from haogua.tables.writing import Output
from haogua.workflows.common.columns import without
from haogua.workflows.common.pipeline import final_predictor
from haogua.workflows.predict.pieces import PredictedRows, PredictRequest, predicted_rows
from haogua.workflows.predict.predict import beside_input
from haogua.workflows.predict.reasons import reason_columns


class Top(NamedTuple):
    """A number of rows, or a share of those that have a prediction."""

    amount: Fraction
    is_share: bool


def _parsed(text: str) -> Top:
    match = re.fullmatch(r"([0-9]{1,15})|([0-9]{1,3}(?:\.[0-9]{1,9})?) ?%", unicodedata.normalize("NFKC", text).strip())
    top = match and (Top(Fraction(match[1]), False) if match[1] else Top(Fraction(match[2]) / 100, True))
    if not top or not top.amount or (top.is_share and top.amount > 1):
        raise InputError("gains.bad_top", text=text)
    return top


def ranked_pieces(
    top: str, model: Any, table: str, options: ReadOptions, request: PredictRequest, on_note: Callable[[Phrase], None]
) -> Generator[Output]:
    """As `predict_pieces`, with the ranked list as the one piece."""
    wanted, request = _parsed(top), request._replace(wants_reasons=False, is_ranked=True)
    with closing(predicted_rows(model, table, options, request, on_note)) as pieces:
        yield _ranked_list(model, pieces, wanted, request.lang, on_note)


def _ranked_list(
    model: Any, pieces: Iterable[PredictedRows], top: Top, lang: Language, on_note: Callable[[Phrase], None]
) -> Output:
    """Rows that tie keep the table's order. For a count, only that many rows are held between pieces."""
    predictor = final_predictor(model)
    label = getattr(predictor, "positive_class_", None) if hasattr(predictor, "predict_proba") else None
    if label is None and not is_regressor(predictor):
        raise InputError("gains.nothing_to_rank")
    by = "prediction" if label is None else f"probability_{label}"
    held, scores = list[PredictedRows](), []
    for piece in pieces:
        has_score = piece.predictions[by].is_not_null()
        held.append(PredictedRows(*(frame.filter(has_score) for frame in piece)))
        scores.append(held[-1].predictions[by])
        if not top.is_share:
            held = [_highest(held, by, int(top.amount))]
    every = pl.concat(scores)
    if not len(every):
        raise InputError("reading.no_rows")
    best = _highest(held, by, math.ceil(top.amount * len(every)) if top.is_share else int(top.amount))
    own = best.predictions[by]
    with without_summaries():
        reasons, meaning = reason_columns(model, best.features, lang)
    notes = [Phrase("gains.ranked", count=len(own), rows=len(every), column=by), meaning]
    if label is not None:
        notes.insert(1, Phrase("gains.expected", own=own.sum(), total=every.sum(), label=level_text(label)))
    if tied := int((every >= own[-1]).sum()) - len(own):
        notes.append(Phrase("gains.tied", count=tied))
    for note in notes:
        on_note(note)
    results = pl.DataFrame({"rank": range(1, len(own) + 1)}).hstack(best.predictions).hstack(reasons)
    results = results.select(pl.exclude("warning"), pl.col("^warning$"))
    tables = (beside_input(cells, results) for cells in (best.typed, best.as_read))
    return Output(*(pl.DataFrame([own["rank"], *without(own, ["rank"])]) for own in tables))


def _highest(parts: list[PredictedRows], by: str, count: int) -> PredictedRows:
    rows = PredictedRows(*(pl.concat(frames, how="diagonal_relaxed") for frames in zip(*parts, strict=True)))
    order = rows.predictions.select(by).with_row_index("row").sort(by, descending=True, maintain_order=True)["row"]
    return PredictedRows(*(frame[order[:count]] for frame in rows))
