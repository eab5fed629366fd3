"""Permutation importance: how much worse a model does on held-out rows when a column's values are swapped."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from haogua.validation.inspection_results import Reliance
from haogua.validation.outcomes import Outcomes
from haogua.validation.predictions import MOST_CELLS, answers_in, as_answers, changed_answers, squared_errors

MOST_COLUMNS = 40
# In all the folds together.
_MOST_CHANGED_ROWS, _MOST_CHANGED_CELLS, _MOST_ROWS = 150_000, 20_000_000, 20_000
_FEWEST_ROWS = 20
# A row is swapped several times, to even out the luck of the values that it gets; more often in a small fold.
_ROUNDS, _MOST_ROUNDS, _SMALL_FOLD = 4, 20, 400


class Swaps(NamedTuple):
    """Columns by sampled rows: each row's part in the mean effect on its fold."""

    rows: NDArray[np.intp]
    rises: NDArray[np.float64]
    score_lost: NDArray[np.float64]
    moves: NDArray[np.float64]


def swap_effects(
    model: Any,
    held_out: pl.DataFrame,
    outcomes: Outcomes,
    donors: pl.DataFrame,
    names: Sequence[str],
    n_folds: int,
    random: np.random.Generator,
) -> Swaps:
    """Swap each named column in the held-out rows of one of `n_folds` folds, or in as many as can be afforded.

    The swapped values come from `donors`, the training rows: a fold of three rows has too few of its own to shuffle.
    """
    changed = min(_MOST_CHANGED_ROWS, _MOST_CHANGED_CELLS // held_out.width)
    affordable = max(min(changed // len(names), _MOST_ROWS) // n_folds, _FEWEST_ROWS)
    size = min(affordable, max(_ROUNDS * held_out.height, min(_MOST_ROUNDS * held_out.height, _SMALL_FOLD)))
    rows, weights = _telling_rows(outcomes, size, random)
    sample, swapped = held_out[rows], donors[np.resize(random.permutation(donors.height), size)]
    before, truth = answers_in(outcomes)[rows], as_answers(outcomes.truth[rows], len(outcomes.classes))
    effects, at_once = [], max(MOST_CELLS // (size * max(held_out.width, truth.shape[1])), 1)
    for start in range(0, len(names), at_once):
        columns = [swapped.get_column(name) for name in names[start : start + at_once]]
        after = changed_answers(model, sample, columns, outcomes)
        rises = squared_errors(after, truth) - squared_errors(before, truth)
        moves = np.abs(after - before).sum(axis=2) / (2 if outcomes.classes else 1)
        effects.append([rises, _misses(after, truth) - _misses(before, truth), moves])
    return Swaps(rows, *(np.concatenate(effects, axis=1) * weights))


def reliance_of(folds: Sequence[Swaps], shares: NDArray[np.float64], groups: NDArray[np.intp]) -> list[Reliance]:
    """For each column. `shares` are the folds' shares of the rows, and `groups` has the group of each of their rows."""
    members = groups[np.concatenate([fold.rows for fold in folds])]
    weights = np.repeat(shares, [len(fold.rows) for fold in folds])
    rises, lost, moves = np.concatenate([fold[1:] for fold in folds], axis=2) * weights
    # A group, or a row that was drawn several times, is still one observation.
    members = np.unique(members, return_inverse=True)[1]
    errors = [abs(np.hypot.reduce(np.bincount(members, own))) for own in rises]
    return [Reliance(*row) for row in np.column_stack([rises.sum(1), errors, lost.sum(1), moves.sum(1)]).tolist()]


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
