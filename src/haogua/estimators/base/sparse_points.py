"""Turning a sparse table, or a wide one-hot encoding, into points without making it dense, for PCA and k-means."""

import numpy as np

from haogua.algorithms.arrays import Floats
from haogua.algorithms.data.design import Design, learn_sparse_design, sparse_design_matrix
from haogua.algorithms.data.points import MAX_COORDINATE
from haogua.algorithms.data.sparse_points import SparsePoints, as_points, one_hot_points
from haogua.errors import InputError
from haogua.estimators.base.points import points_of
from haogua.estimators.base.training import Unlabelled
from haogua.tables.encoding import Encoded

# Below either, the dense matrix is as quick.
_MIN_COLUMNS_PER_FEATURE, _MIN_CELLS = 3, 1_000_000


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


def is_mostly_zeros(table: Encoded, design: Design) -> bool:
    """Whether `one_hot_points` suits the table: it has no unscaled numbers, and many more indicators than features."""
    is_wide = len(design) >= _MIN_COLUMNS_PER_FEATURE * len(table.schema.features)
    is_bounded = design.is_scaled or bool((design.levels >= 0).all())
    return is_wide and is_bounded and table.n_rows * len(design) >= _MIN_CELLS


def compact_points(table: Encoded, design: Design) -> Floats | SparsePoints:
    """The points of the table from which `design` was learned, in the smaller form."""
    return one_hot_points(design, table.values) if is_mostly_zeros(table, design) else points_of(table, design)


def _check_magnitude(stored: Floats, table: Encoded) -> None:
    if max(stored.max(initial=0), -stored.min(initial=0)) > MAX_COORDINATE:
        column = table.schema.names[table.sparse.indices[np.abs(stored).argmax()]]
        raise InputError("projection.vast_number", column=column)
