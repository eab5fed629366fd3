"""A model's `contributions` as the `Explanation` that the plots of the shap package take."""

from importlib.util import find_spec
from typing import Any

import numpy as np

from haogua.algorithms.arrays import Floats
from haogua.errors import InputError
from haogua.tables.decoding import cells_in
from haogua.tables.encoding import Encoded
from haogua.tables.frames import as_series
from haogua.tables.target import Target


def require_shap() -> None:
    if find_spec("shap") is None:
        raise InputError("contribution.no_shap")


def as_explanation(contributions: Floats, table: Encoded, target: Target) -> Any:
    import shap

    numbers, columns = table.first_features().astype(np.float64), table.schema.columns
    # shap colours by `data`, where it takes text for a category, and labels by `display_data`.
    data, shown = (numbers, None) if table.schema.is_plain else (numbers.astype(object), numbers.astype(object))
    for position, column in enumerate(columns):
        if shown is not None and (column.kind != "number" or column.origin):
            cells = as_series(cells_in(table, column, numbers[:, position]), column.name).to_list()
            shown[:, position] = ["nan" if cell is None else str(cell) for cell in cells]
            if column.levels:
                data[:, position] = shown[:, position]
    labels = [str(label) for label in target.labels]
    return shap.Explanation(
        contributions[:, :-1],
        contributions[:, -1],
        data,
        shown,
        feature_names=list(table.schema.names),
        output_names=labels if contributions.ndim == 3 else labels[1] if labels else None,
    )
