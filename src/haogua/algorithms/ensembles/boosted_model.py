"""Decide how many rounds to boost, and keep the result."""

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
from haogua.algorithms.trees.flat import Trees

# A small table is held out several times over, until about this many rows have judged the number of rounds.
_ENOUGH_HELD_OUT_ROWS = 600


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


def fit_boosted(
    problem: Problem, settings: Settings, most_rounds: int, stopping: Stopping | None, seed: int, n_threads: int
) -> Boosted:
    held_out, n_rounds, losses = np.zeros(len(problem.y), bool), most_rounds, None
    trials = _held_out_rows(problem, stopping, seed) if stopping else []
    refit = bool(stopping and trials and stopping.refit)
    if stopping and trials:
        runs = [boost(problem, rows, settings, seed + trial, n_threads) for trial, rows in enumerate(trials)]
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
    return Boosted(
        problem.loss.code,
        settings,
        start_of(problem, held_out),
        Trees.join([tree for each in kept for tree in each.trees]),
        np.sum([each.gain_by_feature for each in kept], axis=0),
        np.array([each.training_loss for each in kept]) if losses is None else losses[:, 0].copy(),
        np.empty(0) if losses is None else losses[:, 1].copy(),
        refit,
    )


def _best_round(held_out_losses: Floats) -> int:
    return 1 + int(np.argmin(held_out_losses[1:]))


def _held_out_rows(problem: Problem, stopping: Stopping, seed: int) -> list[Flags]:
    """One mask for each trial. A class's only row is never held out, since it couldn't then be predicted."""
    y, share = problem.y, stopping.held_out_share
    can_leave = np.ones(len(y), bool)
    if problem.loss.code in (LOGISTIC, SOFTMAX):
        labels = y.astype(np.intp)
        can_leave = np.bincount(labels)[labels] > 1
    ranks = stratified_ranks(y, seed)
    n_trials = min(int(1 / share), -(-_ENOUGH_HELD_OUT_ROWS // max(1, int(share * len(y))))) if stopping.refit else 1
    # Of the rows in order of their target, take one each time that rank · share passes a whole number.
    masks = [
        can_leave & (np.floor((ranks + trial + 1) * share) > np.floor((ranks + trial) * share))
        for trial in range(n_trials)
    ]
    return [mask for mask in masks if mask.any() and not mask.all()]


def _run_until_no_better(
    runs: list[Iterator[Round]], most_rounds: int, stopping: Stopping
) -> tuple[list[Round], Floats]:
    """Advance the trials together. Return the first one's rounds, if they will be used, and the mean losses by round."""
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
