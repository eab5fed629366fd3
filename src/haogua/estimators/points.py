"""A table's rows as points, for the models that measure the distances between them."""

import numpy as np

from haogua.algorithms.arrays import Floats, Integers, Matrix
from haogua.algorithms.manifold.points import FARTHEST
from haogua.algorithms.preparation.design import Design, learn_design
from haogua.errors import InputError
from haogua.estimators.base import Unlabelled
from haogua.estimators.design import matrix_of
from haogua.tables.encoding import Encoded

_MOST_SQUARE_BYTES = 4e9


def learn_points(rows: Unlabelled, *, scale: bool) -> tuple[Design, Floats]:
    _refuse_vast_numbers(rows.table.values, rows.table, np.arange(rows.table.values.shape[1]))
    design = learn_design(rows.table.values, rows.table.schema.level_counts, rows.weights, scale=bool(scale))
    return design, matrix_of(rows.table, design)


def points_of(table: Encoded, design: Design) -> Floats:
    points = matrix_of(table, design)
    _refuse_vast_numbers(points, table, design.features)
    return points


def refuse_vast_squares(key: str, side: int, n_squares: float) -> None:
    """For a method that holds some square matrices. The phrase `key` names a way around them."""
    if (size := 8 * n_squares * side**2) > _MOST_SQUARE_BYTES:
        raise InputError(key, count=side, size=size / 1e9, limit=_MOST_SQUARE_BYTES / 1e9)


def _refuse_vast_numbers(values: Matrix, table: Encoded, features: Integers) -> None:
    if values.size and max(float(np.fmax.reduce(values, None)), -float(np.fmin.reduce(values, None))) > FARTHEST:
        widest = features[np.nan_to_num(np.abs(values)).max(axis=0).argmax()]
        raise InputError("projection.vast_number", column=table.schema.features[widest].column.name)
