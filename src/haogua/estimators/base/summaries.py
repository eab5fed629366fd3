"""An estimator's summary of its training table, made at fit and used at predict to warn of mismatched columns."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import is_clusterer

from haogua.algorithms.arrays import Floats
from haogua.algorithms.data.parts import Shard, gather_rows
from haogua.distributed.sharding import Sharded
from haogua.errors import HaoguaWarning, InputError, is_quiet, quietly, warn
from haogua.tables.columnar import ColumnarMatrix, LazyValues, rows_at
from haogua.tables.encoding import Encoded
from haogua.tables.matched import Matched
from haogua.tables.summary.making import (
    Scan,
    class_sizes,
    sampled_rows,
    scan,
    summarise,
    summarise_predictions,
    summary_from,
    systematic_sample,
    with_more_predictions,
    with_more_rows,
)
from haogua.tables.summary.mismatches import MIN_CELLS, find_mismatches, suspects
from haogua.tables.summary.record import PredictionSummary, Summary, wants_summaries

_MAX_PREDICTED_ROWS = 1000


def keeps_summary(X: Any) -> bool:
    """False for an encoded table, which comes from an ensemble or a search that keeps its own summary."""
    return wants_summaries() and not isinstance(X, Encoded)


def summary_for(model: Any, table: Encoded) -> Summary:
    """The summary for a model that has just been fitted to the table."""
    cells = table.cells
    sample = table.sample(sampled_rows(*cells.shape))
    summary = summary_from(table.schema, table.n_rows, scan(table.schema, cells), sample.cells[:])
    return replace(summary, predictions=_summarise_predictions(model, _predict_sample(model, sample)))


def sharded_summary_for(model: Any, table: Sharded) -> Summary:
    """The same summary as on one machine, for a distributed table."""
    schema, shards = table.schema, table.shards

    def scanned(shard: Shard) -> Scan:
        return scan(schema, Encoded(schema, shard.values).cells)

    sample = Encoded(schema, gather_rows(shards, sampled_rows(shards.n_rows, len(schema.columns))).values)
    summary = summary_from(schema, shards.n_rows, shards.map(scanned).merged(Scan.merged), sample.cells[:])
    return replace(summary, predictions=_summarise_predictions(model, _predict_sample(model, sample)))


def grown_summary_for(model: Any, known: Summary | None, table: Encoded) -> Summary | None:
    """Update the summary after `partial_fit`. A model that had none still gets none."""
    if known is None or not table.n_rows:
        return known
    predictions = _predict_sample(model, table.sample(systematic_sample(table.n_rows, _MAX_PREDICTED_ROWS)))
    if known.predictions and predictions is not None and predictions.shape[1] == len(known.predictions.means):
        together: PredictionSummary | None = with_more_predictions(known.predictions, predictions)
    else:
        together = _summarise_predictions(model, predictions)
    return replace(with_more_rows(known, table.schema, table.cells), predictions=together)


def prepared_summary(table: Matched, kept: Any) -> Summary:
    """The summary for a preprocessing step, which reads a column at a time and passes on those that it can't read."""
    cells = _readable_cells(table)
    return summarise(table.schema, cells if kept.all() else rows_at(cells, np.flatnonzero(kept)))


def keep_held_out_predictions(model: Any, predictions: Floats) -> None:
    """Add out-of-fold predictions, in the form of `prediction_columns`, to a fitted model's summary."""
    summary = replace(model.learned_.summary, held_out_predictions=_summarise_predictions(model, predictions))
    model.learned_ = replace(model.learned_, summary=summary)


def reference_predictions(model: Any) -> dict[str, PredictionSummary]:
    """The reference distributions for prediction drift: of "training" rows, "held_out" rows, or the "clusters"."""
    if is_clusterer(model):
        labels, sizes = model.learned_.state.labels, model.learned_.state.sizes
        sizes = np.bincount(labels + 1, minlength=len(sizes) + 1) if len(labels) else [0, *sizes]
        return {"clusters": class_sizes(np.array(sizes, np.float64))}
    if not model._prediction_kind or model.learned_.other_targets or (summary := model.learned_.summary) is None:
        return {}
    held_out = summary.held_out_predictions
    if held_out is None and (predictions := model._held_out_predictions()) is not None:
        held_out = _summarise_predictions(model, predictions[~np.isnan(predictions[:, 0])])
    return {name: own for name, own in (("training", summary.predictions), ("held_out", held_out)) if own}


def prediction_columns(model: Any, X: Any) -> Floats:
    """Predictions as a matrix: one column for regression, one for each class, or one for noise and each cluster."""
    if is_clusterer(model):
        return np.asarray(model.predict(X)[:, None] == np.arange(-1, model.n_clusters_), np.float64)
    return np.asarray(model._prediction_columns(X))


def warn_of_mismatches(model: Any, table: Matched, encoded: Encoded | None = None) -> None:
    """One warning for all columns that are in another unit or empty."""
    summary = model.learned_.summary
    if summary is None or table.source.n_rows < MIN_CELLS or is_quiet() or not wants_summaries():
        return
    if not (positions := suspects(summary, _readable_cells(table) if encoded is None else encoded.cells)):
        return
    with suppress(InputError):  # a step passes on cells that it can't read
        found = [each for each in find_mismatches(summary, table, positions) if each.is_plain]
        if found:
            warn(HaoguaWarning("drift.mismatched", columns=[each.phrase for each in found]), stacklevel=4)


def _predict_sample(model: Any, sample: Encoded) -> Floats | None:
    if not (model._prediction_kind and model._predicts_training_rows):
        return None
    with suppress(InputError), quietly(), np.errstate(all="ignore"):
        return np.asarray(
            model._prediction_columns(sample.sample(systematic_sample(sample.n_rows, _MAX_PREDICTED_ROWS)))
        )
    return None


def _summarise_predictions(model: Any, predictions: Floats | None) -> PredictionSummary | None:
    # Their squares must be finite too.
    if predictions is None or not len(predictions) or not (np.abs(predictions) < 1e150).all():
        return None
    kind, positive = model._prediction_kind, model._target.positive
    return summarise_predictions(kind, predictions, 0 if kind != "probability" else 1 if positive is None else positive)


def _readable_cells(table: Matched) -> LazyValues:
    if table.source.matrix is not None and table.schema.is_plain and not np.isinf(table.source.matrix).any():
        return table.source.matrix
    columns: list[Any] = [np.broadcast_to(np.nan, table.source.n_rows)] * len(table.schema.columns)
    for position in range(len(columns)):
        with suppress(InputError), quietly():
            columns[position] = table.encoded([position]).lazy_values[:, 0]
    return ColumnarMatrix(columns, table.source.n_rows, np.float64)
