"""Decide how many rounds to boost, and keep the result."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

import numpy as np

from haogua.algorithms.arrays import Floats, Integers, require, require_finite
from haogua.algorithms.boosting.backend import Rows, Terms
from haogua.algorithms.boosting.losses import LOGISTIC, LOSS_NAMES, SOFTMAX, Loss
from haogua.algorithms.boosting.rounds import Round, Settings, boost, start_of, terms_of
from haogua.algorithms.boosting.target_stats import Census, Share, weigh_share
from haogua.algorithms.boosting.validation_splits import Dependence, Holding, hold_none, plan_trials
from haogua.algorithms.runtime.progress import report_step
from haogua.algorithms.tree.model.flat import Trees

_MOST_ROWS_TO_SHOW, _ROUNDS_TO_SHOW = 50, 5


class Stopping(NamedTuple):
    """With `refit`, held-out rows only choose the number of rounds, and the model is then fitted on all rows."""

    held_out_share: float
    patience: int
    tolerance: float
    refit: bool
    dependence: Dependence


@dataclass(frozen=True)
class Boosted:
    """The losses start at round 0. After early stopping they are those of the trial, which ran past its best round."""

    loss_code: int = field(metadata={"stored_as": "loss", "words": LOSS_NAMES})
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
    rows: Rows,
    census: Census,
    loss: Loss,
    options: list[Settings],
    least_level: float,
    most_rounds: int,
    stopping: Stopping | None,
    seed: int,
) -> Boosted:
    """Of several `options`, the one with the least held-out loss is used, or without held-out rows the last."""
    settings, trials = options[-1], {}

    def start(
        own: Settings, shares: dict[Holding, Share], *, keeps_trees: bool
    ) -> tuple[_Recording, list[Iterator[Round]]]:
        terms = terms_of(own, least_level, loss, census.units, rows.n_rows)
        return _start(rows, terms, shares, seed, keeps_trees=keeps_trees)

    if stopping:
        holdings = plan_trials(
            rows, stopping.dependence, census.class_sizes, stopping.held_out_share, stopping.refit, seed
        )
        shares = {holding: weigh_share(rows, census, holding) for holding in holdings}
        trials = {holding: own for holding, own in shares.items() if own.training_weight and own.held_out_weight}
    refit, n_rounds, losses = bool(trials and stopping and stopping.refit), most_rounds, None
    if stopping and trials:
        tried = []
        for option in options:
            recording, runs = start(option, trials, keeps_trees=not refit)
            tried.append((_run_until_no_better(runs, most_rounds, stopping), option, recording))
            del runs  # frees their working memory
        losses, settings, recording = min(tried, key=lambda each: float(each[0][1:, 1].min()))
        n_rounds = _best_round(losses[:, 1])
        if refit:
            n_rounds = min(most_rounds, round(n_rounds * 1.1))  # more rows bear a few more rounds
    if losses is None or refit:
        recording, runs = start(settings, {hold_none: weigh_share(rows, census, hold_none)}, keeps_trees=True)
        for number, _ in enumerate(islice(runs[0], n_rounds + 1)):
            report_step(number, n_rounds)
    kept, is_shown = recording.rounds[: n_rounds + 1], bool(recording.gradients)
    return Boosted(
        loss.code,
        settings,
        recording.start,
        Trees.join([tree for each in kept for tree in each.trees]),
        np.sum([each.gain_by_feature for each in kept], axis=0),
        np.array([each.training_loss for each in kept]) if losses is None else losses[:, 0].copy(),
        np.empty(0) if losses is None else losses[:, 1].copy(),
        refit,
        np.array(recording.gradients[:n_rounds]) if is_shown else np.empty((0, loss.n_scores, 0)),
        np.concatenate(rows.each(lambda shard, _: shard.y)) if is_shown else np.empty(0),
    )


class _Recording(NamedTuple):
    """What the first run has made so far, if its trees are kept."""

    start: Floats
    rounds: list[Round]
    gradients: list[Floats]


def _start(
    rows: Rows, terms: Terms, shares: dict[Holding, Share], seed: int, *, keeps_trees: bool
) -> tuple[_Recording, list[Iterator[Round]]]:
    opened = list(zip(rows.open(list(shares), terms), shares.values(), strict=True))
    starts = [start_of(run, terms.loss, share) for run, share in opened]
    runs = [
        boost(run, terms, share, starts[trial], seed + trial, keeps_trees=keeps_trees)
        for trial, (run, share) in enumerate(opened)
    ]
    recording = _Recording(starts[0], [], [])

    def recorded(rounds: Iterator[Round]) -> Iterator[Round]:
        for latest in rounds:
            recording.rounds.append(latest)
            if rows.n_rows <= _MOST_ROWS_TO_SHOW and len(recording.rounds) <= _ROUNDS_TO_SHOW:
                recording.gradients.append(opened[0][0].gradients())
            yield latest

    return recording, [recorded(runs[0]), *runs[1:]] if keeps_trees else runs


def _best_round(held_out_losses: Floats) -> int:
    return 1 + int(np.argmin(held_out_losses[1:]))


def _run_until_no_better(runs: list[Iterator[Round]], most_rounds: int, stopping: Stopping) -> Floats:
    """Advance the trials together, and return their mean losses."""
    losses: list[tuple[float, float]] = []
    best_round = 0
    for number, latest in enumerate(islice(zip(*runs, strict=True), most_rounds + 1)):
        report_step(number, most_rounds)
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
    return np.array(losses)
