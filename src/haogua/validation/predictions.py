"""Any model's answers as one matrix, for its own rows and for rows with a column changed.

There is a column for each class, of probabilities or else of ones and zeros, or one column of predicted numbers.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from haogua.validation.outcomes import Outcomes, class_scores, model_outcomes

MOST_CELLS = 2_000_000
"""In the changed rows that a model is asked about at once."""


def answers_in(outcomes: Outcomes) -> NDArray[np.float64]:
    if outcomes.are_probabilities and outcomes.scores is not None:
        return outcomes.scores
    return as_answers(outcomes.predicted, len(outcomes.classes))


def as_answers(values: NDArray[Any], n_classes: int) -> NDArray[np.float64]:
    """Positions among the classes, or numbers."""
    return np.asarray(values[:, None] == np.arange(n_classes) if n_classes else values[:, None], np.float64)


def with_each(rows: pl.DataFrame, replacements: Sequence[pl.Series]) -> pl.DataFrame:
    """The rows again and again, each time with one replacement in the place of the column of its name.

    A model is asked about all of them in one call, whose fixed cost outweighs a few hundred rows.
    """
    copies = rows[np.tile(np.arange(rows.height), len(replacements))]
    for name in dict.fromkeys(column.name for column in replacements):
        own = rows.get_column(name)
        pieces = [column if column.name == name else own for column in replacements]
        copies.replace_column(rows.get_column_index(name), pl.concat(pieces, rechunk=True))
    return copies


def changed_answers(
    model: Any, rows: pl.DataFrame, replacements: Sequence[pl.Series], like: Outcomes
) -> NDArray[np.float64]:
    """Replacements by rows by answers, for the model that gave the outcomes `like`."""
    changed = with_each(rows, replacements)
    answers = class_scores(model, changed, like.classes) if like.are_probabilities else None
    if answers is None:
        answers = answers_in(model_outcomes(model, changed, np.zeros(changed.height), like.classes))
    return answers.reshape(len(replacements), rows.height, -1)


def squared_errors(answers: NDArray[np.float64], truth: NDArray[np.float64]) -> NDArray[np.float64]:
    """For classes this is Brier's score. Log loss would be ruled by the few rows that a forest gives no chance."""
    return np.asarray(np.square(answers - truth).sum(axis=-1))
