"""Kernels whose values the user gives: as a precomputed matrix, or by a function."""

from typing import Any

import numpy as np

from haogua.algorithms.arrays import Floats
from haogua.algorithms.runtime.threads import blocks
from haogua.algorithms.svm.fitted import SVMFit
from haogua.algorithms.svm.kernels import PRECOMPUTED
from haogua.errors import InputError
from haogua.estimators.base.design import matrix_of
from haogua.estimators.base.points import check_square_memory, floats_or_nan
from haogua.estimators.base.training import Training
from haogua.tables.encoding import Encoded

# Enough for a matrix that was computed in single precision.
_ASYMMETRY = 1e-4
_ROWS_PER_BLOCK = 256


def training_gram(kernel: Any, training: Training, points: Any) -> Floats | None:
    """The kernel matrix of the rows to learn from, or None for a built-in kernel."""
    if callable(kernel):
        check_square_memory("svm.vast_gram", len(points), 1.5)
        gram = _called(kernel, points, points)
    elif kernel == "precomputed":
        n_rows, n_columns = len(training.kept), len(training.table.schema.columns)
        if n_rows != n_columns:
            raise InputError("svm.not_square", rows=n_rows, columns=n_columns)
        gram = _precomputed(training.table)
        gram = gram if training.kept.all() else gram[:, training.kept]
    else:
        return None
    limit = _ASYMMETRY * max(gram.max(), -gram.min())
    if any(np.abs(gram[rows] - gram[:, rows].T).max() > limit for rows in blocks(len(gram), _ROWS_PER_BLOCK)):
        raise InputError("svm.not_symmetric")
    return gram


def against_vectors(kernel: Any, model: SVMFit, table: Encoded) -> Floats:
    """The kernel's values, of shape (rows, support vectors)."""
    if model.machine.function.code == PRECOMPUTED:
        return _precomputed(table)[:, model.machine.rows]
    if not len(model.machine.rows):
        return np.empty((table.n_rows, 0))
    return _called(kernel, matrix_of(table, model.design), model.machine.points)


def _precomputed(table: Encoded) -> Floats:
    if any(column.kind not in ("number", "boolean") for column in table.schema.columns) or np.isnan(table.values).any():
        raise InputError("svm.not_kernel_values")
    return np.asarray(table.values, np.float64)


def _called(kernel: Any, first: Floats, second: Floats) -> Floats:
    given = kernel(first, second)
    values = floats_or_nan(given.toarray() if hasattr(given, "toarray") else given)
    if values.shape != (len(first), len(second)) or not np.isfinite(values).all():
        raise InputError("svm.bad_function", rows=len(first), columns=len(second))
    return values
