"""Gradient boosting: each round adds a tree that takes a short Newton step down the loss (Friedman, 2001)."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

import numpy as np

from haogua.algorithms.arrays import Floats
from haogua.algorithms.boosting.backend import Run, Terms
from haogua.algorithms.boosting.losses import (
    ABSOLUTE,
    HUBER,
    LOGISTIC,
    POISSON,
    QUANTILE,
    SOFTMAX,
    Loss,
    starting_scores,
)
from haogua.algorithms.boosting.round_trees import Limits
from haogua.algorithms.boosting.target_stats import Share, settled
from haogua.algorithms.tree.histogram.fixed_point import Units, finest_units
from haogua.algorithms.tree.histogram.splitting import Rules
from haogua.algorithms.tree.model.flat import Tree

# Where a loss is nearly flat a Newton step overshoots, so steps in log odds and log means are bounded.
_MAX_STEP = {LOGISTIC: 10.0, SOFTMAX: 10.0, POISSON: 2.0}
# A round's units are guessed from the round before. They may be this many times too coarse.
_UNITS_GUESSED, _COARSEST_UNITS = 2, 16
# Ties are looked for at these quantiles of the target. Their reach is a share of the least gap between those.
_PROBES, _REACH = np.linspace(0.02, 0.98, 9).tolist(), 0.1


@dataclass(frozen=True)
class Settings:
    """The parameters of a fit, with every default decided."""

    learning_rate: float
    max_leaf_nodes: int
    max_depth: int
    min_samples_leaf: float
    subsample: float
    max_features: int
    l2_regularization: float
    min_split_gain: float


class Round(NamedTuple):
    """The model after one more round. Round 0 has no trees."""

    trees: list[Tree]
    gain_by_feature: Floats
    training_loss: float
    held_out_loss: float


def terms_of(settings: Settings, least_level: float, loss: Loss, units: Units, n_rows: int) -> Terms:
    """A level is placed on its own if it weighs half a leaf, and at least `least_level`."""
    level = max(settings.min_samples_leaf / 2, least_level)
    limits = Limits(
        min(settings.max_leaf_nodes, n_rows, 2 ** min(settings.max_depth, 62)),
        settings.max_depth,
        settings.min_split_gain,
        settings.subsample,
        settings.max_features,
        _MAX_STEP.get(loss.code, math.inf),
        settings.learning_rate,
    )
    rules = Rules(
        min_leaf_weight=settings.min_samples_leaf,
        min_leaf_hessian=1e-3 if settings.l2_regularization == 0 else 0.0,
        l2=settings.l2_regularization,
        min_level_weight=level,
        level_smoothing=level,
        level_cost=0.5,
    )
    return Terms(loss, limits, rules, units)


def start_of(run: Run, loss: Loss, share: Share) -> Floats:
    """The scores of round 0, for a run that hasn't begun."""
    return starting_scores(loss, share.totals) if loss.has_curvature else _best_constants(run, loss, 0.0)[:1]


def boost(run: Run, terms: Terms, share: Share, start: Floats, seed: int, *, keeps_trees: bool) -> Iterator[Round]:
    """Yield round after round, for as long as the caller wants them. A round has one tree for each score."""
    loss, grove, random = terms.loss, run.grove, np.random.default_rng(seed)
    steps, jobs, weight = grove.steps, grove.jobs, share.training_weight + share.held_out_weight
    delta = _reach_of_ties(run) if loss.code in (ABSOLUTE, QUANTILE) else 0.0
    steps[:, 0], units = start, [(1.0, 1.0)] * loss.n_scores
    trees: list[Tree] = []
    while True:
        if loss.code == HUBER:
            delta = run.error_quantile(loss.quantile) or run.error_quantile(1.0)
        (*derivatives, (trained, held_out)), units = _differentiate(run, terms.units, units, weight, delta)
        held_out = held_out / share.held_out_weight if share.held_out_weight else math.nan
        yield Round(trees, grove.gain_by_feature.sum(axis=0), trained / share.training_weight, held_out)

        seeds = random.integers(2**62, size=loss.n_scores + 1)
        jobs["feature_seed"], jobs["row_seed"], grove.gain_by_feature[:] = seeds[:-1], seeds[-1], 0.0
        # This is about what a split gains by chance alone.
        jobs["noise"] = [squares / hessian if hessian else 0.0 for squares, hessian in derivatives]
        run.grow()
        if not loss.has_curvature:
            constants = _best_constants(run, loss, delta)
            np.copyto(steps[0], terms.limits.learning_rate * constants, where=~np.isnan(constants))
        trees = grove.cut() if keeps_trees else []


def _reach_of_ties(run: Run) -> float:
    """How near a score must be to count as meeting its target, for a run that hasn't begun. Without ties, it is 0.

    Short steps near a value that many rows share, but never pass it. So those rows would keep the same gradient as the
    rows beyond them, and no split would part the two.
    """
    gaps = np.diff([run.quantiles(share)[0] for share in _PROBES])
    return float(gaps[gaps > 0].min()) * _REACH if gaps.any() and not gaps.all() else 0.0


def _differentiate(
    run: Run, weight_units: Units, guesses: list[tuple[float, float]], weight: float, delta: float
) -> tuple[list[list[float]], list[tuple[float, float]]]:
    """Add the grove's steps to the scores. Return the sums of `Scores.advance`, and units for the next round.

    Gradients go straight into cells, so their units must be chosen before their totals are known. A bad guess, which is
    rare, costs a second pass.
    """
    jobs, steps = run.grove.jobs, run.grove.steps
    jobs["gradient_unit"], jobs["hessian_unit"] = zip(*guesses, strict=True)
    sums = [[settled(first), settled(second)] for first, second in run.advance(steps, delta).tolist()]
    if not math.isfinite(sum(first for first, _ in sums)):
        raise OverflowError
    finest = [finest_units(weight_units, math.sqrt(weight) * math.sqrt(own[0]), own[1]) for own in sums[:-1]]
    better = [(_UNITS_GUESSED * gradient, _UNITS_GUESSED * hessian) for gradient, hessian in finest]
    pairs = zip(chain(*finest), chain(*guesses), strict=True)
    if not all(least <= unit <= _COARSEST_UNITS * least for least, unit in pairs):
        jobs["gradient_unit"], jobs["hessian_unit"] = zip(*better, strict=True)
        run.advance(np.zeros_like(steps), delta)
    return sums, better


def _best_constants(run: Run, loss: Loss, delta: float) -> Floats:
    """For each leaf a quantile of its residuals, or for Huber's loss one step from their median (Friedman, 2001)."""
    centres = run.quantiles(loss.quantile if loss.code == QUANTILE else 0.5)
    if delta and loss.code == HUBER:
        centres += [settled(mean, delta) for mean in run.clipped_means(centres, delta).tolist()]
    return centres
