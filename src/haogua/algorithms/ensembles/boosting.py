"""Gradient boosting: each round adds a tree that takes a short Newton step down the loss (Friedman, 2001)."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from haogua.algorithms.arrays import Flags, Floats, Integers, Rows
from haogua.algorithms.ensembles.scores import Scores
from haogua.algorithms.losses import HUBER, LOGISTIC, POISSON, SOFTMAX, Loss, best_constant, starting_scores
from haogua.algorithms.sampling import weighted_quantile
from haogua.algorithms.threads import blocks, run_all, threads_worth
from haogua.algorithms.trees.binning import Binned
from haogua.algorithms.trees.fixed_point import finest_units, weight_units
from haogua.algorithms.trees.flat import Tree
from haogua.algorithms.trees.gradient_tree import GradientTreeGrower, tree_steps
from haogua.algorithms.trees.grove import Grove, Limits
from haogua.algorithms.trees.histograms import Bundled
from haogua.algorithms.trees.splitting import Rules

# Where a loss is nearly flat a Newton step overshoots, so steps in log odds and log means are bounded.
_MAX_STEP = {LOGISTIC: 10.0, SOFTMAX: 10.0, POISSON: 2.0}
_MOST_ROWS_TO_SHOW = 50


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


class Problem(NamedTuple):
    binned: Binned
    bundled: Bundled
    y: Floats
    weights: Floats
    loss: Loss


class Round(NamedTuple):
    """The model after one more round. Round 0 has no trees."""

    trees: list[Tree]
    gain_by_feature: Floats
    training_loss: float
    held_out_loss: float
    next_gradients: Floats
    """Scores by rows: what the next round will fit. It has no rows unless the table is small enough to show."""


def start_of(problem: Problem, held_out: Flags) -> Floats:
    return starting_scores(problem.loss, problem.y[~held_out], problem.weights[~held_out])


def boost(
    problem: Problem, held_out: Flags, settings: Settings, seed: int, n_threads: int, *, keeps_trees: bool = True
) -> Iterator[Round]:
    """Yield round after round, for as long as the caller wants them. A round has one tree for each score."""
    binned, bundled, y, weights, loss = problem
    scores = Scores(loss, y, weights, held_out, start_of(problem, held_out), n_threads)
    limits, rules = _limits(settings, loss, len(y)), _rules(settings)
    grove = Grove(binned, loss.n_scores, limits.max_leaves)
    # With several trees a round for each thread, it is quicker to share out the trees than the work of each.
    n_at_once = n_threads if loss.n_scores >= 2 * n_threads else 1
    n_at_once = threads_worth(loss.n_scores * tree_steps(binned, limits.max_leaves), n_at_once)
    idle = [
        GradientTreeGrower(binned, bundled, held_out, limits, rules, n_threads if n_at_once == 1 else 1)
        for _ in range(n_at_once)
    ]
    tasks = blocks(loss.n_scores, loss.n_scores if n_at_once == 1 else 1)
    total_weight, weight_held_out = float(weights.sum()), float(weights[held_out].sum())
    units = weight_units(total_weight, len(y), np.array_equal(weights, np.rint(weights)))
    training_rows = np.flatnonzero(~held_out) if not loss.has_curvature else None
    random = np.random.default_rng(seed)
    jobs, steps = grove.jobs, grove.steps

    def grow(own: slice) -> None:
        grower = idle.pop()
        grower.grow(scores.cells, scores.leaf_of_row, units, grove, own)
        idle.append(grower)

    trees: list[Tree] = []
    guesses = [(1.0, 1.0)] * loss.n_scores
    while True:
        huber_delta = 0.0
        if loss.code == HUBER:
            residuals = np.abs(y - (scores.raw[0] + steps[0][scores.leaf_of_row[0]]))[~held_out]
            huber_delta = weighted_quantile(residuals, weights[~held_out], loss.quantile) or float(residuals.max())
        jobs["gradient_unit"], jobs["hessian_unit"] = zip(*guesses, strict=True)
        *sums, (trained, held) = scores.advance(steps, units, jobs, huber_delta).tolist()
        if not math.isfinite(trained + sum(squares for squares, _ in sums)):
            raise OverflowError
        finest = [
            finest_units(units, math.sqrt(total_weight) * math.sqrt(squares), hessian) for squares, hessian in sums
        ]
        used, guesses = guesses, [(2 * gradient, 2 * hessian) for gradient, hessian in finest]
        if not all(f[0] <= u[0] <= 16 * f[0] and f[1] <= u[1] <= 16 * f[1] for f, u in zip(finest, used, strict=True)):
            jobs["gradient_unit"], jobs["hessian_unit"] = zip(*guesses, strict=True)
            scores.advance(np.zeros_like(steps), units, jobs, huber_delta)
        shown = np.empty((loss.n_scores, 0))
        if len(y) <= _MOST_ROWS_TO_SHOW:
            shown = scores.cells[:, ::2] * jobs["gradient_unit"][:, None] / weights
        held = held / weight_held_out if weight_held_out else math.nan
        yield Round(trees, grove.gain_by_feature.sum(axis=0), trained / (total_weight - weight_held_out), held, shown)
        seeds = random.integers(2**62, size=loss.n_scores + 1)
        jobs["feature_seed"], jobs["row_seed"] = seeds[:-1], seeds[-1]
        jobs["noise"] = [squares / hessian if hessian else 0.0 for squares, hessian in sums]
        grove.gain_by_feature.fill(0)
        run_all(grow, tasks, n_at_once)
        if training_rows is not None:
            _refit_leaves(steps[0], problem, scores, training_rows, huber_delta, settings.learning_rate)
        trees = grove.cut() if keeps_trees else []


def _limits(settings: Settings, loss: Loss, n_rows: int) -> Limits:
    return Limits(
        min(settings.max_leaf_nodes, n_rows, 2 ** min(settings.max_depth, 62)),
        settings.max_depth,
        settings.min_split_gain,
        settings.subsample,
        settings.max_features,
        _MAX_STEP.get(loss.code, math.inf),
        settings.learning_rate,
    )


def _rules(settings: Settings) -> Rules:
    return Rules(
        min_leaf_weight=settings.min_samples_leaf,
        min_leaf_hessian=1e-3 if settings.l2_regularization == 0 else 0.0,
        l2=settings.l2_regularization,
        min_level_weight=settings.min_samples_leaf / 2,
        level_smoothing=settings.min_samples_leaf / 2,
        level_cost=0.5,
    )


def _refit_leaves(
    steps: Floats, problem: Problem, scores: Scores, rows: Integers, huber_delta: float, rate: float
) -> None:
    """Give each leaf the constant that best fits its rows' residuals, for a loss without useful curvature."""
    leaves: Rows = scores.leaf_of_row[0][rows]
    rows = rows[np.argsort(leaves.astype(np.min_scalar_type(len(steps))), kind="stable")]
    residuals, weights = problem.y[rows] - scores.raw[0][rows], problem.weights[rows]
    counts = np.bincount(leaves)
    stops = np.cumsum(counts)
    for leaf in np.flatnonzero(counts):
        own = slice(stops[leaf] - counts[leaf], stops[leaf])
        steps[leaf] = rate * best_constant(problem.loss, residuals[own], weights[own], huber_delta)
