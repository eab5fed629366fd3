"""Any model's predictions as one matrix, for its own rows and for rows with a column changed.

There is a column for each class, of probabilities or else of ones and zeros, or one column of predicted numbers.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from haogua.algorithms.arrays import Floats
from haogua.validation.outcomes import Outcomes, class_scores, model_outcomes

MAX_CELLS = 2_000_000
"""The size limit of the modified rows that a model predicts in one call."""


def prediction_matrix(outcomes: Outcomes) -> Floats:
    """The predictions as a matrix: probabilities or else one-hot classes, or one column for regression."""
    if outcomes.are_probabilities and outcomes.scores is not None:
        return outcomes.scores
    return target_matrix(outcomes.predicted, len(outcomes.classes))


def target_matrix(values: NDArray[Any], n_classes: int) -> Floats:
    """Class codes as a one-hot matrix, or a regression target as one column."""
    return np.asarray(values[:, None] == np.arange(n_classes) if n_classes else values[:, None], np.float64)


def with_each(rows: pl.DataFrame, replacements: Sequence[pl.Series]) -> pl.DataFrame:
    """The rows stacked once for each replacement, which takes the place of the column of its name.

    A model then predicts all of them in one call, whose fixed cost outweighs a few hundred rows.
    """
    stacked = rows[np.tile(np.arange(rows.height), len(replacements))]
    for name in dict.fromkeys(column.name for column in replacements):
        own = rows.get_column(name)
        pieces = [column if column.name == name else own for column in replacements]
        stacked.replace_column(rows.get_column_index(name), pl.concat(pieces, rechunk=True))
    return stacked


def changed_predictions(model: Any, rows: pl.DataFrame, replacements: Sequence[pl.Series], like: Outcomes) -> Floats:
    """Predict `with_each`, as (replacements, rows, outputs). `like` are earlier outcomes of the same model."""
    changed = with_each(rows, replacements)
    predictions = class_scores(model, changed, like.classes) if like.are_probabilities else None
    if predictions is None:
        predictions = prediction_matrix(model_outcomes(model, changed, np.zeros(changed.height), like.classes))
    return predictions.reshape(len(replacements), rows.height, -1)


def squared_errors(predictions: Floats, truth: Floats) -> Floats:
    """For classes this is the Brier score. Log loss would be dominated by a forest's few probabilities of 0."""
    return np.asarray(np.square(predictions - truth).sum(axis=-1))
