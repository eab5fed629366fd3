"""Build a table's dense design matrix, within a memory limit."""

import numpy as np

from haogua.algorithms.arrays import Floats
from haogua.algorithms.data.design import Design, design_matrix
from haogua.errors import InputError
from haogua.tables.encoding import Encoded

MAX_ADDED_CELLS = 500_000_000


def matrix_of(table: Encoded, design: Design) -> Floats:
    """Raise before allocating if one-hot encoding would add more than 4 GB to the table."""
    n_rows, n_features = table.values.shape
    if n_rows * (len(design) - n_features) > MAX_ADDED_CELLS:
        widest = table.schema.features[int(np.argmax(table.schema.level_counts))].column
        size = 8e-9 * n_rows * len(design)
        raise InputError("table.design_too_large", size=size, column=widest.name, levels=len(widest.levels))
    return design_matrix(design, table.values)
