"""Turning a sparse table into points without making it dense, for PCA and k-means."""

import numpy as np

from haogua.algorithms.arrays import Floats
from haogua.algorithms.data.design import Design, learn_sparse_design, sparse_design_matrix
from haogua.algorithms.data.points import MAX_COORDINATE
from haogua.algorithms.data.sparse_points import SparsePoints, as_points
from haogua.errors import InputError
from haogua.estimators.base.points import points_of
from haogua.estimators.base.training import Unlabelled
from haogua.tables.encoding import Encoded


def learn_sparse_points(rows: Unlabelled, *, scale: bool) -> tuple[Design, SparsePoints]:
    _check_magnitude(rows.table.sparse.data, rows.table)
    design = learn_sparse_design(rows.table.sparse, rows.weights, scale=bool(scale))
    points = points_in_own_layout(rows.table, design)
    assert isinstance(points, SparsePoints)
    return design, points


def points_in_own_layout(table: Encoded, design: Design) -> Floats | SparsePoints:
    if (matrix := sparse_design_matrix(design, table.sparse)) is None:
        return points_of(table, design)
    _check_magnitude(matrix.csr.data, table)
    return as_points(matrix)


def _check_magnitude(stored: Floats, table: Encoded) -> None:
    if max(stored.max(initial=0), -stored.min(initial=0)) > MAX_COORDINATE:
        column = table.schema.names[table.sparse.indices[np.abs(stored).argmax()]]
        raise InputError("projection.vast_number", column=column)
