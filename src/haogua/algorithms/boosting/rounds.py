"""The boosting loop: each round fits trees to the gradients, and takes a shrunken Newton step (Friedman, 2001)."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

import numpy as np

from haogua.algorithms.arrays import Flags, Floats
from haogua.algorithms.boosting.backend import BoostingRun, RunConfig
from haogua.algorithms.boosting.losses import Loss
from haogua.algorithms.boosting.round_trees import TreeParams
from haogua.algorithms.boosting.target_stats import SplitTotals
from haogua.algorithms.boosting.validation_rows import ValidationRows
from haogua.algorithms.tree.histogram.fixed_point import Units, finest_units, round_sum
from haogua.algorithms.tree.histogram.splitting import SplitConstraints
from haogua.algorithms.tree.isotonic import Directions
from haogua.algorithms.tree.model.flat import Tree

# A round's fixed-point units are guessed from the round before, with this margin. They may be this much too coarse.
_UNIT_MARGIN, _COARSEST_UNITS = 2, 16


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
    n_shown: int,
    *,
    keeps_trees: bool,
) -> Iterator[Round]:
    """Yield round after round, for as long as the caller wants them. A round has one tree for each score."""
    loss, trees, random = config.loss, run.trees, np.random.default_rng(origin.seed)
    steps, infos, weight = trees.steps, trees.infos, totals.training_weight + totals.held_out_weight
    start = loss.spec.starting_scores(run, loss.quantile, totals.targets) if origin.scores is None else origin.scores
    random.integers(2**62, size=origin.n_earlier * (loss.n_scores + 1))
    steps[:, 0], units = start, [(1.0, 1.0)] * loss.n_scores
    for number, delta in enumerate(loss.spec.deltas(run, loss.quantile)):
        (*derivatives, (trained, held_out)), units = _differentiate(run, config.units, units, weight, delta)
        held_out_loss = held_out / totals.held_out_weight if totals.held_out_weight else None
        yield Round(
            start,
            trees.to_trees() if keeps_trees and number else [],
            trees.gain_by_feature.sum(axis=0),
            trained / totals.training_weight,
            validation.add(trees, delta) if validation else held_out_loss,
            run.gradients() if number < n_shown else None,
        )

        seeds = random.integers(2**62, size=loss.n_scores + 1)
        infos["feature_seed"], infos["row_seed"], trees.gain_by_feature[:] = seeds[:-1], seeds[-1], 0.0
        # This is about what a split gains by chance alone.
        infos["noise"] = [squares / hessian if hessian else 0.0 for squares, hessian in derivatives]
        run.grow()
        if leaf_update := loss.spec.leaf_update:
            values = leaf_update(run, loss.quantile, delta)
            np.copyto(steps[0], config.limits.learning_rate * values, where=~np.isnan(values))
        if config.limits.directions is not None:
            trees.make_monotonic(config.limits.directions)


def _differentiate(
    run: BoostingRun, weight_units: Units, guesses: list[tuple[float, float]], weight: float, delta: float
) -> tuple[list[list[float]], list[tuple[float, float]]]:
    """Add the latest trees to the scores. Return the sums of `RawScores.update_gradients`, and the next units.

    Gradients are quantized as they are computed, so their units must be chosen before their totals are known. A bad
    guess, which is rare, costs a second pass.
    """
    infos, steps = run.trees.infos, run.trees.steps
    infos["gradient_unit"], infos["hessian_unit"] = zip(*guesses, strict=True)
    sums = [[round_sum(first), round_sum(second)] for first, second in run.update_gradients(steps, delta).tolist()]
    if not math.isfinite(sum(first for first, _ in sums)):
        raise DivergedError
    finest = [finest_units(weight_units, math.sqrt(weight) * math.sqrt(own[0]), own[1]) for own in sums[:-1]]
    better = [(_UNIT_MARGIN * gradient, _UNIT_MARGIN * hessian) for gradient, hessian in finest]
    pairs = zip(chain(*finest), chain(*guesses), strict=True)
    if not all(least <= unit <= _COARSEST_UNITS * least for least, unit in pairs):
        infos["gradient_unit"], infos["hessian_unit"] = zip(*better, strict=True)
        run.update_gradients(np.zeros_like(steps), delta)
    return sums, better
