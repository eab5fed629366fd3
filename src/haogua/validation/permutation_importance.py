"""Permutation importance (Breiman, 2001): the loss of accuracy on held-out rows when a column is permuted."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from haogua.algorithms.arrays import Floats, Integers
from haogua.validation.inspection_results import Importance
from haogua.validation.outcomes import Outcomes
from haogua.validation.predictions import (
    MAX_CELLS,
    changed_predictions,
    prediction_matrix,
    squared_errors,
    target_matrix,
)

MAX_COLUMNS = 40
# Limits for all the folds together.
_MAX_CHANGED_ROWS, _MAX_CHANGED_CELLS, _MAX_ROWS = 150_000, 20_000_000, 20_000
_MIN_ROWS = 20
# Each row is permuted several times to reduce the variance, and more often in a small fold.
_REPEATS, _MAX_REPEATS, _SMALL_FOLD = 4, 20, 400
_Z_RANKS = 3


class PermutationEffects(NamedTuple):
    """The arrays are (columns, sampled rows), and hold each row's contribution to the mean effect in its fold."""

    rows: Integers
    rises: Floats
    score_lost: Floats
    moves: Floats


def permutation_effects(
    model: Any,
    held_out: pl.DataFrame,
    outcomes: Outcomes,
    donors: pl.DataFrame,
    names: Sequence[str],
    n_folds: int,
    random: np.random.Generator,
) -> PermutationEffects:
    """Permute each named column in the held-out rows of one of `n_folds` folds, or in a sample of them.

    The new values come from `donors`, the training rows: a fold of three rows has too few of its own to shuffle.
    """
    changed = min(_MAX_CHANGED_ROWS, _MAX_CHANGED_CELLS // held_out.width)
    max_rows = max(min(changed // len(names), _MAX_ROWS) // n_folds, _MIN_ROWS)
    size = min(max_rows, max(_REPEATS * held_out.height, min(_MAX_REPEATS * held_out.height, _SMALL_FOLD)))
    rows, weights = _importance_sample(outcomes, size, random)
    sample, permuted = held_out[rows], donors[np.resize(random.permutation(donors.height), size)]
    before, truth = prediction_matrix(outcomes)[rows], target_matrix(outcomes.truth[rows], len(outcomes.classes))
    effects, batch_size = [], max(MAX_CELLS // (size * max(held_out.width, truth.shape[1])), 1)
    calibrated = _recalibration(outcomes)
    for start in range(0, len(names), batch_size):
        columns = [permuted.get_column(name) for name in names[start : start + batch_size]]
        after = changed_predictions(model, sample, columns, outcomes)
        rises = squared_errors(calibrated(after), truth) - squared_errors(calibrated(before), truth)
        moves = np.abs(after - before).sum(axis=2) / (2 if outcomes.classes else 1)
        effects.append([rises, _errors(after, truth) - _errors(before, truth), moves])
    return PermutationEffects(rows, *(np.concatenate(effects, axis=1) * weights))


def pooled_importances(folds: Sequence[PermutationEffects], shares: Floats, groups: Integers) -> list[Importance]:
    """Pool the folds' effects for each column. `shares` weight the folds, and `groups` has each row's group."""
    members = groups[np.concatenate([fold.rows for fold in folds])]
    weights = np.repeat(shares, [len(fold.rows) for fold in folds])
    rises, lost, moves = np.concatenate([fold[1:] for fold in folds], axis=2) * weights
    # A group, or a row that was drawn several times, is still one observation.
    members = np.unique(members, return_inverse=True)[1]
    errors = [abs(np.hypot.reduce(np.bincount(members, own))) for own in rises]
    return [Importance(*row) for row in np.column_stack([rises.sum(1), errors, lost.sum(1), moves.sum(1)]).tolist()]


def _recalibration(outcomes: Outcomes) -> Callable[[Floats], Floats]:
    """The identity, unless a binary model clearly ranks the rows and yet has a worse Brier score than a constant.

    Spoiling such probabilities, as of naive Bayes or balanced classes, may well lower the error, and hide even the
    strongest column. They are replaced by a straight line in their rank, whose error follows the AUC.
    """
    if len(outcomes.classes) != 2 or not outcomes.are_probabilities or outcomes.scores is None:
        return np.asarray
    chances, shares = outcomes.scores[:, 1], outcomes.weights / outcomes.weights.sum()
    ordered, mean = np.sort(chances), shares @ outcomes.truth

    def ranks_of(own: Floats) -> Floats:
        return np.searchsorted(ordered, own) + np.searchsorted(ordered, own, side="right") + 0.0

    centre = shares @ ranks_of(chances)
    ranks = ranks_of(chances) - centre
    products = shares * ranks * (outcomes.truth - mean)
    is_sound = shares @ (chances - outcomes.truth) ** 2 <= mean * (1 - mean)
    if is_sound or products.sum() <= _Z_RANKS * np.linalg.norm(products):
        return np.asarray
    slope = products.sum() / (shares @ ranks**2)

    def calibrated(predictions: Floats) -> Floats:
        second = mean + slope * (ranks_of(predictions[..., 1]) - centre)
        return np.stack([1 - second, second], axis=-1)

    return calibrated


def _importance_sample(outcomes: Outcomes, size: int, random: np.random.Generator) -> tuple[Integers, Floats]:
    """Importance sampling that favours rare classes and extreme targets. Returns the rows and their weights.

    Those rows carry most of the error, and a uniform sample would hold too few of them to rank the columns by.
    """
    truth = outcomes.truth
    rarity = 1 / np.bincount(truth)[truth] if outcomes.classes else np.abs(truth - truth.mean())
    proba = rarity + (rarity.mean() / 2 or 1)
    proba /= proba.sum()
    order = random.permutation(len(truth))
    steps = (np.arange(size) + random.random()) / size
    rows = order[np.searchsorted(np.cumsum(proba[order])[:-1], steps)]
    return rows, outcomes.weights[rows] / (proba[rows] * outcomes.weights.sum() * size)


def _errors(predictions: Floats, truth: Floats) -> Floats:
    """The absolute error, or whether the likeliest class is the wrong one."""
    if truth.shape[1] == 1:
        return np.abs(predictions - truth)[..., 0]
    return np.asarray(predictions.argmax(axis=-1) != truth.argmax(axis=1), np.float64)
