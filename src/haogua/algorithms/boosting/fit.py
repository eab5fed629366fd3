"""Fit a boosted model, with early stopping to choose the number of rounds."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

import numpy as np

from haogua.algorithms.arrays import Floats, Integers, require, require_finite
from haogua.algorithms.boosting.backend import BoostingData
from haogua.algorithms.boosting.losses import LOSS_NAMES, Loss, LossSpec
from haogua.algorithms.boosting.rounds import BoostingParams, Round, boost, run_config
from haogua.algorithms.boosting.target_stats import SplitTotals, TargetStats, split_totals
from haogua.algorithms.boosting.validation_splits import RowDependence, ValidationMask, no_validation, plan_splits
from haogua.algorithms.runtime.progress import report_step
from haogua.algorithms.tree.model.flat import Trees

_MAX_ROWS_TO_SHOW, _ROUNDS_TO_SHOW = 50, 5
_Splits = dict[ValidationMask, SplitTotals]


class EarlyStopping(NamedTuple):
    """With `refit`, held-out rows only choose the number of rounds, and the model is then fitted on all rows."""

    validation_fraction: float
    patience: int
    tolerance: float
    refit: bool
    dependence: RowDependence


@dataclass(frozen=True)
class BoostedTrees:
    """A fitted model. The losses start at round 0; with early stopping they run past the best round."""

    loss_code: int = field(metadata={"stored_as": "loss", "words": LOSS_NAMES})
    params: BoostingParams = field(metadata={"stored_as": "settings"})
    start: Floats
    trees: Trees
    gain_by_feature: Floats
    training_losses: Floats
    held_out_losses: Floats
    refitted: bool
    first_gradients: Floats
    """Shape (rounds, scores, rows): what the first rounds fitted, for a table small enough to show."""
    first_targets: Floats
    """The targets of those rows."""

    @property
    def loss(self) -> LossSpec:
        return Loss(self.loss_code).spec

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
        if self.loss.is_classification:
            require(np.isin(self.first_targets, range(max(2, n_scores))), "first targets")


def fit_boosted(
    rows: BoostingData,
    stats: TargetStats,
    loss: Loss,
    options: list[BoostingParams],
    min_level_weight: float,
    max_rounds: int,
    stopping: EarlyStopping | None,
    seed: int,
) -> BoostedTrees:
    """Fit with the one of `options` whose validation loss is lowest, or without validation rows the last."""
    params, splits = options[-1], {}

    def start(own: BoostingParams, totals: _Splits, *, keeps_trees: bool) -> list[Iterator[Round]]:
        config = run_config(own, min_level_weight, loss, stats.units, rows.n_rows)
        n_shown = _ROUNDS_TO_SHOW if keeps_trees and rows.n_rows <= _MAX_ROWS_TO_SHOW else 0
        runs = enumerate(zip(rows.start_runs(list(totals), config), totals.values(), strict=True))
        return [boost(run, config, sums, seed + i, n_shown, keeps_trees=keeps_trees) for i, (run, sums) in runs]

    if stopping:
        dependence, fraction = stopping.dependence, stopping.validation_fraction
        for mask in plan_splits(rows, dependence, stats.class_sizes, fraction, stopping.refit, seed):
            totals = split_totals(rows, stats, mask)
            if totals.training_weight and totals.held_out_weight:
                splits[mask] = totals
    refit, n_rounds, losses = bool(splits and stopping and stopping.refit), max_rounds, None
    if stopping and splits:
        tried = [_stop_early(start(own, splits, keeps_trees=not refit), max_rounds, stopping) for own in options]
        best = int(np.argmin([own[1:, 1].min() for own, _ in tried]))
        (losses, kept), params = tried[best], options[best]
        n_rounds = _best_round(losses[:, 1])
        if refit:
            n_rounds = min(max_rounds, round(n_rounds * 1.1))  # more rows support a few more rounds
    if losses is None or refit:
        (rounds,), kept = start(params, {no_validation: split_totals(rows, stats, no_validation)}, keeps_trees=True), []
        for number, latest in enumerate(islice(rounds, n_rounds + 1)):
            kept.append(latest)
            report_step(number, n_rounds)
    kept = kept[: n_rounds + 1]
    gradients = [each.gradients for each in kept[:n_rounds] if each.gradients is not None]
    return BoostedTrees(
        loss.code,
        params,
        kept[0].start,
        Trees.join([tree for each in kept for tree in each.trees]),
        np.sum([each.gain_by_feature for each in kept], axis=0),
        np.array([each.training_loss for each in kept]) if losses is None else losses[:, 0].copy(),
        np.empty(0) if losses is None else losses[:, 1].copy(),
        refit,
        np.array(gradients) if gradients else np.empty((0, loss.n_scores, 0)),
        np.concatenate(rows.map_shards(lambda shard, _: shard.y)) if gradients else np.empty(0),
    )


def _best_round(held_out_losses: Floats) -> int:
    return 1 + int(np.argmin(held_out_losses[1:]))


def _stop_early(runs: list[Iterator[Round]], max_rounds: int, stopping: EarlyStopping) -> tuple[Floats, list[Round]]:
    """Boost the validation splits in step. Return their mean losses and, unless the model is refitted, its rounds."""
    losses, kept, best_round = [], list[Round](), 0
    for number, latest in enumerate(islice(zip(*runs, strict=True), max_rounds + 1)):
        report_step(number, max_rounds)
        kept += [] if stopping.refit else latest
        training, held_out = sum(each.training_loss for each in latest), sum(each.held_out_loss for each in latest)
        losses.append((training / len(runs), held_out / len(runs)))
        if losses[-1][1] < losses[best_round][1] - stopping.tolerance * losses[0][1]:
            best_round = number
        if number - best_round >= stopping.patience:
            break
    return np.array(losses), kept
