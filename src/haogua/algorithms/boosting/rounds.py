"""The boosting loop: each round fits trees to the gradients, and takes a shrunken Newton step (Friedman, 2001)."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from haogua.algorithms.arrays import Flags, Floats
from haogua.algorithms.boosting.backend import BoostingRun, RunConfig
from haogua.algorithms.boosting.losses import Loss
from haogua.algorithms.boosting.round_setup import has_diverged, review_units, set_seeds, take_next_units
from haogua.algorithms.boosting.round_trees import TreeParams
from haogua.algorithms.boosting.target_stats import SplitTotals
from haogua.algorithms.boosting.validation_rows import ValidationRows
from haogua.algorithms.tree.histogram.fixed_point import Units, round_sum
from haogua.algorithms.tree.histogram.splitting import SplitConstraints
from haogua.algorithms.tree.isotonic import Directions
from haogua.algorithms.tree.model.flat import Tree


@dataclass(frozen=True)
class BoostingParams:
    """The parameters of a fit, with every default decided."""

    learning_rate: float
    max_leaf_nodes: int
    max_depth: int
    min_samples_leaf: float
    subsample: float
    max_features: int
    l2_regularization: float
    min_split_gain: float


class Constraints(NamedTuple):
    """`TreeParams.directions` and `TreeParams.interactions`."""

    directions: Directions | None = None
    interactions: Flags | None = None


class DivergedError(ArithmeticError):
    """The raw scores grew without bound."""


class Origin(NamedTuple):
    """Where a run begins."""

    scores: Floats | None
    """The constant that is added to the offsets. None takes the loss's `starting_scores`."""
    seed: int
    n_earlier: int
    """The rounds before a warm start. Their random numbers are skipped, so that it continues as one fit would."""


class Round(NamedTuple):
    """The model after one more round. Round 0 has no trees."""

    start: Floats
    trees: list[Tree]
    gain_by_feature: Floats
    training_loss: float
    held_out_loss: float | None
    gradients: Floats | None
    """What the next round will fit, if it is among those shown."""


def run_config(
    params: BoostingParams, constraints: Constraints, min_level_weight: float, loss: Loss, units: Units, n_rows: int
) -> RunConfig:
    """A category is ordered on its own, not pooled, if it weighs half a leaf and at least `min_level_weight`."""
    level = max(params.min_samples_leaf / 2, min_level_weight)
    limits = TreeParams(
        min(params.max_leaf_nodes, n_rows, 2 ** min(params.max_depth, 62)),
        params.max_depth,
        params.min_split_gain,
        params.subsample,
        params.max_features,
        loss.spec.link.max_step,
        params.learning_rate,
        *constraints,
    )
    rules = SplitConstraints(
        min_leaf_weight=params.min_samples_leaf,
        min_leaf_hessian=1e-3 * loss.hessian_scale if params.l2_regularization == 0 else 0.0,
        l2=params.l2_regularization,
        min_level_weight=level,
        level_smoothing=level,
        level_cost=0.5,
    )
    return RunConfig(loss, limits, rules, units)


def boost(
    run: BoostingRun,
    config: RunConfig,
    totals: SplitTotals,
    origin: Origin,
    validation: ValidationRows | None,
    max_rounds: int,
    n_shown: int,
    *,
    keeps_trees: bool,
) -> Iterator[Round]:
    """Yield round 0 and then each of `max_rounds`, while the caller wants them. A round has one tree for each score."""
    loss, trees, random = config.loss, run.trees, np.random.default_rng(origin.seed)
    weight, n_seeds = totals.training_weight + totals.held_out_weight, loss.n_scores + 1
    start = loss.spec.starting_scores(run, loss.quantile, totals.targets) if origin.scores is None else origin.scores
    random.integers(2**62, size=origin.n_earlier * n_seeds)
    trees.steps[:, 0], trees.infos["next_gradient_unit"], trees.infos["next_hessian_unit"] = start, 1.0, 1.0
    deltas, seeds, number = loss.spec.deltas(run, loss.quantile), np.empty((0, n_seeds), np.int64), 0

    def result(sums: Floats, grown: list[Tree], gains: Floats) -> Round:
        trained, held_out, _ = sums[-1].tolist()
        held_out_loss = round_sum(held_out) / totals.held_out_weight if totals.held_out_weight else None
        return Round(
            start,
            grown,
            gains,
            round_sum(trained) / totals.training_weight,
            validation.add(trees, delta) if validation else held_out_loss,
            run.gradients() if number < n_shown else None,
        )

    delta, gains = next(deltas), trees.gain_by_feature.sum(axis=0)
    sums = _differentiate(run, trees.steps, delta)
    while True:
        if has_diverged(sums):
            raise DivergedError
        if not review_units(sums, config.units, weight, trees.infos):
            _differentiate(run, np.zeros_like(trees.steps), delta)
        yield result(sums, trees.to_trees() if keeps_trees and number else [], gains)
        if number == max_rounds:
            return
        count = 1
        if run.batching and not (validation or number < n_shown):  # those need the state after each round
            count = min(len(run.batching.results.sums), max_rounds - number)
        seeds = np.vstack([seeds, random.integers(2**62, size=(max(0, count - len(seeds)), n_seeds))])
        set_seeds(trees.infos, seeds[0])
        if run.batching:
            batch, count = run.batching.results, run.batching.run(seeds[:count], weight)
            all_gains = batch.gain_by_feature.copy()
            for index in range(count - 1):
                yield result(batch.sums[index], batch.trees_of(index) if keeps_trees else [], all_gains[index])
            sums, gains = batch.sums[count - 1].copy(), all_gains[count - 1]
        else:
            _grow(run, config, delta)
            delta, gains = next(deltas), trees.gain_by_feature.sum(axis=0)
            sums = _differentiate(run, trees.steps, delta)
        seeds, number = seeds[count:], number + count


def _grow(run: BoostingRun, config: RunConfig, delta: float) -> None:
    trees, loss = run.trees, config.loss
    trees.gain_by_feature[:] = 0.0
    run.grow()
    if leaf_update := loss.spec.leaf_update:
        values = leaf_update(run, loss.quantile, delta)
        np.copyto(trees.steps[0], config.limits.learning_rate * values, where=~np.isnan(values))
    if config.limits.directions is not None:
        trees.make_monotonic(config.limits.directions)


def _differentiate(run: BoostingRun, steps: Floats, delta: float) -> Floats:
    take_next_units(run.trees.infos)
    return run.update_gradients(steps, delta)
