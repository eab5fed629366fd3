"""Permutation importance: how much worse a model does on held-out rows when a column's values are swapped."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from haogua.validation.answers import MOST_CELLS, answers_in, as_answers, changed_answers, squared_errors
from haogua.validation.outcomes import Outcomes

MOST_COLUMNS = 40
_MOST_ROWS = 400
_FEWEST_ROWS = 20
_MOST_ROUNDS = 20


def swap_effects(
    model: Any,
    held_out: pl.DataFrame,
    outcomes: Outcomes,
    donors: pl.DataFrame,
    names: Sequence[str],
    random: np.random.Generator,
) -> NDArray[np.float64]:
    """For each named column, the fields of a `Reliance`, from a bounded sample of the held-out rows.

    The swapped values come from `donors`, the training rows: a fold of three rows has too few of its own to shuffle.
    """
    affordable = max(MOST_CELLS // (held_out.width * len(names)), _FEWEST_ROWS)
    size = min(_MOST_ROWS, affordable, _MOST_ROUNDS * held_out.height)
    rows, weights = _telling_rows(outcomes, size, random)
    swapped = donors[np.resize(random.permutation(donors.height), size)]
    before, truth = answers_in(outcomes)[rows], as_answers(outcomes.truth[rows], len(outcomes.classes))
    after = changed_answers(model, held_out[rows], [swapped.get_column(name) for name in names], outcomes)

    rises = (squared_errors(after, truth) - squared_errors(before, truth)) * weights
    # A row that was drawn several times is still one observation.
    standard_errors = [np.hypot.reduce(np.bincount(rows, own)) for own in rises]
    moves = np.abs(after - before).sum(axis=2) / (2 if outcomes.classes else 1)
    lost = _misses(after, truth) - _misses(before, truth)
    return np.column_stack([rises.sum(axis=1), np.abs(standard_errors), lost @ weights, moves @ weights])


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


def _misses(answers: NDArray[np.float64], truth: NDArray[np.float64]) -> NDArray[np.float64]:
    """The absolute error, or whether the likeliest class is the wrong one."""
    if truth.shape[1] == 1:
        return np.abs(answers - truth)[..., 0]
    return np.asarray(answers.argmax(axis=-1) != truth.argmax(axis=1), np.float64)
