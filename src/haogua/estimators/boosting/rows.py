"""The per-row inputs of boosting beyond the training table: offsets, and the validation table given to `fit`."""

from typing import Any, NamedTuple

import numpy as np

from haogua.algorithms.arrays import Floats
from haogua.distributed.extra import is_collection
from haogua.errors import InputError
from haogua.estimators.base.training import Training
from haogua.tables.alignment import refuse_other_orders
from haogua.tables.encoding import Encoded, encode
from haogua.tables.frames import source_of
from haogua.tables.target import class_weights, encode_like, require_logarithms, row_offsets, row_weights


class GivenRows(NamedTuple):
    """Rows of positive weight, with the table `X` that the user gave. `kept` marks them in it."""

    X: Any
    kept: Any
    table: Encoded
    y: Floats
    weights: Floats
    offsets: Floats | None


def training_rows(X: Any, training: Training) -> GivenRows:
    return GivenRows(X, training.kept, training.table, training.y, training.weights, training.metadata.offsets)


def validation_rows(model: Any, training: Training, X: Any, y: Any, sample_weight: Any, offset: Any) -> GivenRows:
    """Encode `X_val` and its companions as the training rows were."""
    if X is None or y is None:
        raise InputError("boosting.validation_incomplete")
    if (offset is None) != (training.metadata.offsets is None):
        raise InputError("boosting.offsets_on_both")
    if is_collection(X):
        raise InputError("boosting.not_on_dask", name="X_val")
    refuse_other_orders(X_val=X, y_val=y, sample_weight_val=sample_weight, offset_val=offset)
    schema, name = training.table.schema, type(model).__name__
    table = X.dense().like(schema) if isinstance(X, Encoded) else encode(schema, source_of(X), name)
    if not table.n_rows:
        raise InputError("boosting.validation_incomplete")
    codes = encode_like(training.target, model._target_column(y, table.n_rows)[0])
    if np.isnan(codes).any():
        raise InputError("boosting.unknown_validation_class", row=int(np.isnan(codes).argmax()) + 1)
    weights, offsets = row_weights(sample_weight, table.n_rows), row_offsets(offset, table.n_rows)
    if (class_weight := getattr(model, "class_weight", None)) is not None:
        weights *= class_weights(class_weight, training.target, codes, weights)
    if not (kept := weights > 0).any():
        raise InputError("table.zero_weights")
    offsets = None if offsets is None else offsets[kept]
    return GivenRows(X, kept, table if kept.all() else table.take(kept), codes[kept], weights[kept], offsets)


def check_offsets(offsets: Floats | None, n_scores: int, scale: str) -> None:
    if offsets is None:
        return
    if n_scores > 1:
        raise InputError("boosting.offset_needs_two_classes", count=n_scores)
    if scale == "logarithm":
        require_logarithms(offsets)
