"""Permutation importance: how much worse a model does on held-out rows when a column's values are swapped."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from haogua.validation.outcomes import Outcomes, class_scores, model_outcomes

MOST_COLUMNS = 40
_MOST_ROWS = 400
_FEWEST_ROWS = 20
_MOST_ROUNDS = 20
_MOST_CELLS = 2_000_000


def loss_rises(
    model: Any,
    held_out: pl.DataFrame,
    outcomes: Outcomes,
    donors: pl.DataFrame,
    names: Sequence[str],
    random: np.random.Generator,
) -> NDArray[np.float64]:
    """For each named column, the rise in squared error (of the probabilities, for classes) on a bounded sample.

    The swapped values come from `donors`, the training rows: a fold of three rows has too few of its own to shuffle.
    """
    affordable = max(_MOST_CELLS // (held_out.width * len(names)), _FEWEST_ROWS)
    size = min(_MOST_ROWS, affordable, _MOST_ROUNDS * held_out.height)
    rows, weights = _telling_rows(outcomes, size, random)
    sample, before = held_out[rows], outcomes.take(rows)
    swapped = donors[np.resize(random.permutation(donors.height), size)]

    # One call for all the columns, since a call's fixed cost outweighs a few hundred rows.
    trials = pl.concat([sample.with_columns(swapped.get_column(name)) for name in names])
    truth = np.tile(before.truth, len(names))
    if before.are_probabilities:
        after = _brier(class_scores(model, trials, before.classes), truth)
        own = _brier(before.scores, before.truth)
    else:
        after, own = _squared_errors(model_outcomes(model, trials, truth, before.classes)), _squared_errors(before)
    return np.asarray(((after.reshape(len(names), size) - own) * weights).sum(axis=1))


def _telling_rows(
    outcomes: Outcomes, size: int, random: np.random.Generator
) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
    """A sample that favours rare classes and extreme values, and the weights that undo the favour.

    Those rows carry most of the error, and a plain sample would hold too few of them to rank the columns by.
    """
    truth = outcomes.truth
    surprise = 1 / np.bincount(truth)[truth] if outcomes.classes else np.abs(truth - truth.mean())
    chances = surprise + (surprise.mean() / 2 or 1)
    chances /= chances.sum()
    order = random.permutation(len(truth))
    steps = (np.arange(size) + random.random()) / size
    rows = order[np.searchsorted(np.cumsum(chances[order])[:-1], steps)]
    return rows, 1 / (chances[rows] * len(truth) * size)


def _brier(probabilities: Any, truth: NDArray[Any]) -> NDArray[np.float64]:
    # Log loss would be ruled by the few rows that a forest gives no chance at all.
    return np.asarray(np.square(probabilities).sum(axis=1) - 2 * probabilities[np.arange(len(truth)), truth] + 1)


def _squared_errors(outcomes: Outcomes) -> NDArray[np.float64]:
    misses = outcomes.predicted != outcomes.truth if outcomes.classes else outcomes.predicted - outcomes.truth
    return np.asarray(misses, np.float64) ** 2
