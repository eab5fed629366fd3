"""`export`: writing a model as SQL, ONNX or Python, and checking the result against the model."""

import os
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from sklearn.base import is_clusterer

from haogua.errors import HaoguaWarning, InputError, quietly, warn
from haogua.exporting.file import Exported, destination_of, exported
from haogua.exporting.running import engine_for, run
from haogua.files import written_whole
from haogua.phrases import Language, Phrase
from haogua.tables.summary.record import without_summaries
from haogua.workflows.common.pipeline import final_predictor
from haogua.workflows.predict.predict import prediction_columns

TOLERANCE = 1e-9


def export(
    model: Any,
    path: str | os.PathLike[str],
    *,
    dialect: str | None = None,
    table: str | None = None,
    ids: str | Sequence[str] | None = None,
    lang: Language = "en",
) -> None:
    """Write a fitted model or `Pipeline` as a file that predicts without haogua. The suffix of `path` chooses:

    `.sql` is one `SELECT`, `.onnx` a model for ONNX Runtime, and `.py` a module with `predict(row)` that needs only the
    standard library. Each takes the table's own columns. What can't be exported raises an `InputError` that names it.

    Parameters
    ----------
    dialect : "sqlite", "duckdb", "postgres", "mysql" or "spark"
        The database that a query is for. The default is "sqlite".
    table : str
        The table or view that a query reads, perhaps as `schema.table`. The default is "data".
    ids : column names
        The columns that a query returns beside the predictions. The default is all of the table's.
    lang : "en" or "zh"
        The language of the comment at the top.
    """
    result = exported(model, destination_of(path, dialect, table, [ids] if isinstance(ids, str) else ids or (), lang))
    with written_whole(path) as stream:
        stream.write(result.content)
    for note in result.program.notes:
        if note.key.startswith("export.read"):
            warn(HaoguaWarning(note.key, **note.fields), stacklevel=2)


class Agreement(NamedTuple):
    n_rows: int
    largest_difference: float
    """Of any number. For one beyond 1, it is relative to its size."""
    n_differing: int
    """The rows with a larger difference than `TOLERANCE`, or with another class."""
    n_ties: int
    """The rows where two classes are tied to within `TOLERANCE`, and rounding picked the other."""
    first_differing: int | None


def agreement(model: Any, frame: pl.DataFrame, outputs: pl.DataFrame) -> Agreement:
    """Compare an export's outputs for `frame` with the model's own."""
    # An export computes with doubles, and a `Scaler` would round single precision again.
    doubles = pl.DataFrame(
        [own.alias("").cast(pl.Float64).alias(own.name) if own.dtype == pl.Float32 else own for own in frame]
    )
    with quietly(), without_summaries():
        wanted = prediction_columns(model, doubles)
    last, (first, *_) = final_predictor(model), outputs.columns
    has_classes = hasattr(last, "classes_") or first == "cluster"
    differences = np.zeros(frame.height)
    for name in outputs.columns[has_classes:]:
        own, other = (each[name].cast(pl.Float64).to_numpy() for each in (wanted, outputs))
        gaps = np.nan_to_num(np.abs(own - other) / np.maximum(np.abs(own), 1), nan=np.inf, posinf=np.inf)
        differences = np.maximum(differences, gaps)
    is_other = is_tie = np.zeros(frame.height, bool)
    if has_classes:
        pairs = zip(wanted[first], outputs[first], strict=True)
        is_other = np.array([own != other and str(own) != other for own, other in pairs])
        is_tie = is_other & _is_tied(model, doubles, wanted)
    differs = (differences > TOLERANCE) | (is_other & ~is_tie)
    row = int(differs.argmax()) + 1 if differs.any() else None
    return Agreement(frame.height, float(differences.max()), int(differs.sum()), int(is_tie.sum()), row)


def _is_tied(model: Any, frame: pl.DataFrame, wanted: pl.DataFrame) -> Any:
    if is_clusterer(last := final_predictor(model)):
        with quietly(), without_summaries():
            nearest = np.sort(np.asarray(model.transform(frame)), axis=1)[:, :2]
        return np.ptp(nearest, axis=1) <= TOLERANCE * nearest[:, -1]
    if not hasattr(last, "predict_proba"):
        return False
    if (threshold := getattr(last, "threshold_", None)) is not None:
        return np.abs(wanted[f"probability_{last.pos_label_}"].to_numpy() - threshold) <= TOLERANCE
    ordered = np.sort([wanted[f"probability_{label}"].to_numpy() for label in last.classes_], axis=0)
    return ordered[-1] - ordered[-2] <= TOLERANCE


def check(model: Any, result: Exported, frame: pl.DataFrame) -> tuple[Agreement, list[Phrase]]:
    """Run the export on the rows. Raises if it doesn't agree with the model."""
    if absent := [
        name for name in (*result.destination.ids, *(own.name for own in result.inputs)) if name not in frame.columns
    ]:
        raise InputError("table.absent_columns", columns=absent)
    if not frame.height:
        raise InputError("reading.no_rows")
    engine, destination = engine_for(result.destination), result.destination
    with quietly(), without_summaries():
        model.predict(frame)  # a cell that the model refuses gets the model's own message
    found = agreement(model, frame, run(result, frame))
    fields = {"engine": engine, "rows": found.n_rows, "difference": f"{found.largest_difference:.2g}"}
    if found.n_differing:
        raise InputError("export.differs", count=found.n_differing, row=found.first_differing, **fields)
    phrases = [
        Phrase("export.agrees", **fields),
        *([Phrase("export.ties", count=found.n_ties)] if found.n_ties else []),
    ]
    if destination.format == "sql" and destination.dialect not in ("sqlite", "duckdb"):
        phrases.append(Phrase("export.checked_in_sqlite", dialect=destination.dialect))
    return found, phrases
