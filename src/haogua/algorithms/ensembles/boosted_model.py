"""Decide how many rounds to boost, and keep the result."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

import numpy as np

from haogua.algorithms.arrays import Flags, Floats, Integers, require, require_finite
from haogua.algorithms.ensembles.boosting import Problem, Round, Settings, boost, start_of
from haogua.algorithms.losses import LOGISTIC, SOFTMAX
from haogua.algorithms.progress import current_watcher
from haogua.algorithms.sampling import stratified_ranks
from haogua.algorithms.trees.copies import first_copies
from haogua.algorithms.trees.flat import Trees

# A small table is held out several times over, until about this many rows have judged the number of rounds.
_ENOUGH_HELD_OUT_ROWS = 600
_ROUNDS_TO_SHOW = 5


class Stopping(NamedTuple):
    """With `refit`, held-out rows only choose the number of rounds, and the model is then fitted on all rows."""

    held_out_share: float
    patience: int
    tolerance: float
    refit: bool


@dataclass(frozen=True)
class Boosted:
    """The losses start at round 0. After early stopping they are those of the trial, which ran past its best round."""

    loss_code: int
    settings: Settings
    start: Floats
    trees: Trees
    gain_by_feature: Floats
    training_losses: Floats
    held_out_losses: Floats
    refitted: bool
    first_gradients: Floats
    """Rounds by scores by rows: what the first rounds fitted, for a table small enough to show."""
    first_targets: Floats
    """The targets of those rows."""

    @property
    def n_rounds(self) -> int:
        return len(self.trees) // len(self.start)

    @property
    def best_round(self) -> int:
        return _best_round(self.held_out_losses)

    def check(self, level_counts: Integers, n_scores: int) -> None:
        self.trees.check(level_counts, 1)
        require_finite(self.start, (n_scores,), "starting scores")
        require(len(self.trees) % n_scores == 0, "number of trees")
        require_finite(self.gain_by_feature, level_counts.shape, "gains")
        require(self.training_losses.ndim == 1 and len(self.training_losses) > 1, "losses")
        require(self.held_out_losses.shape in ((0,), self.training_losses.shape), "losses")
        require(self.first_gradients.shape[1:] == (n_scores, *self.first_targets.shape), "first gradients")
        require(self.first_targets.ndim == 1 and len(self.first_gradients) <= _ROUNDS_TO_SHOW, "first gradients")
        if self.loss_code in (LOGISTIC, SOFTMAX):
            require(np.isin(self.first_targets, range(max(2, n_scores))), "first targets")


def fit_boosted(
    problem: Problem, settings: Settings, most_rounds: int, stopping: Stopping | None, seed: int, n_threads: int
) -> Boosted:
    held_out, n_rounds, losses = np.zeros(len(problem.y), bool), most_rounds, None
    trials = _held_out_rows(problem, stopping, seed) if stopping else []
    refit = bool(stopping and trials and stopping.refit)
    if stopping and trials:
        runs = [
            boost(problem, rows, settings, seed + trial, n_threads, keeps_trees=not refit)
            for trial, rows in enumerate(trials)
        ]
        rounds, losses = _run_until_no_better(runs, most_rounds, stopping)
        del runs  # frees their working memory
        n_rounds = _best_round(losses[:, 1])
        if refit:
            n_rounds = min(most_rounds, round(n_rounds * 1.1))  # more rows bear a few more rounds
        else:
            held_out = trials[0]
    if losses is None or refit:
        rounds = []
        for latest in islice(boost(problem, held_out, settings, seed, n_threads), n_rounds + 1):
            current_watcher().on_step(len(rounds), n_rounds)
            rounds.append(latest)
    kept = rounds[: n_rounds + 1]
    gradients = np.array([each.next_gradients for each in kept[: min(n_rounds, _ROUNDS_TO_SHOW)]])
    return Boosted(
        problem.loss.code,
        settings,
        start_of(problem, held_out),
        Trees.join([tree for each in kept for tree in each.trees]),
        np.sum([each.gain_by_feature for each in kept], axis=0),
        np.array([each.training_loss for each in kept]) if losses is None else losses[:, 0].copy(),
        np.empty(0) if losses is None else losses[:, 1].copy(),
        refit,
        gradients,
        problem.y[: gradients.shape[2]],
    )


def _best_round(held_out_losses: Floats) -> int:
    return 1 + int(np.argmin(held_out_losses[1:]))


def _held_out_rows(problem: Problem, stopping: Stopping, seed: int) -> list[Flags]:
    """One mask for each trial. Copies of a row go together, or memorising them would pass for learning."""
    distinct, group_of_row = np.unique(first_copies(problem.binned, problem.y), return_inverse=True)
    y, share = problem.y[distinct], stopping.held_out_share
    can_leave = np.ones(len(y), bool)
    if problem.loss.code in (LOGISTIC, SOFTMAX):  # a class's only row stays, since it couldn't be predicted
        labels = y.astype(np.intp)
        can_leave = np.bincount(labels)[labels] > 1
    n_trials = min(int(1 / share), math.ceil(_ENOUGH_HELD_OUT_ROWS / (share * len(y)))) if stopping.refit else 1
    # Of the rows in order of their target, take one each time that rank · share passes a whole number.
    ranks = stratified_ranks(y, seed) + np.arange(n_trials)[:, None]
    masks = can_leave & (np.floor((ranks + 1) * share) > np.floor(ranks * share))
    return [mask[group_of_row] for mask in masks if mask.any() and not mask.all()]


def _run_until_no_better(
    runs: list[Iterator[Round]], most_rounds: int, stopping: Stopping
) -> tuple[list[Round], Floats]:
    """Advance the trials together. Return the first one's rounds, if they will be used, and the mean losses."""
    rounds: list[Round] = []
    losses: list[tuple[float, float]] = []
    best_round = 0
    for number, latest in enumerate(islice(zip(*runs, strict=True), most_rounds + 1)):
        current_watcher().on_step(number, most_rounds)
        if not stopping.refit:
            rounds.append(latest[0])
        losses.append(
            (
                sum(each.training_loss for each in latest) / len(runs),
                sum(each.held_out_loss for each in latest) / len(runs),
            )
        )
        if losses[-1][1] < losses[best_round][1] - stopping.tolerance * losses[0][1]:
            best_round = number
        if number - best_round >= stopping.patience:
            break
    return rounds, np.array(losses)
