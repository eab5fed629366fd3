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
from haogua.algorithms.threads import map_in_order, threads_worth
from haogua.algorithms.trees.binning import Binned
from haogua.algorithms.trees.flat import Tree
from haogua.algorithms.trees.gradient_tree import GradientTreeGrower, Job, Limits, tree_steps
from haogua.algorithms.trees.histograms import Bundled, tree_units, weight_units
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


def boost(problem: Problem, held_out: Flags, settings: Settings, seed: int, n_threads: int) -> Iterator[Round]:
    """Yield round after round, for as long as the caller wants them. A round has one tree for each score."""
    binned, bundled, y, weights, loss = problem
    n_features = len(binned.columns)
    scores = Scores(loss, y, weights, held_out, start_of(problem, held_out), n_threads)
    limits = Limits(
        settings.max_leaf_nodes,
        settings.max_depth,
        settings.min_split_gain,
        settings.subsample,
        settings.max_features,
        _MAX_STEP.get(loss.code, math.inf),
    )
    # With several trees a round for each thread, it is quicker to share out the trees than the work of each.
    n_at_once = n_threads if loss.n_scores >= 2 * n_threads else 1
    n_at_once = threads_worth(loss.n_scores * tree_steps(binned, limits.max_leaves), n_at_once)
    idle = [
        GradientTreeGrower(binned, bundled, weights, held_out, limits, n_threads if n_at_once == 1 else 1)
        for _ in range(n_at_once)
    ]
    units, training_rows = weight_units(weights), np.flatnonzero(~held_out) if not loss.has_curvature else None
    total_weight = float(weights.sum())
    random = np.random.default_rng(seed)

    def grow(score: int) -> Tree:
        squared_gradient, hessian = totals.squared_gradients[score], totals.hessians[score]
        job = Job(
            scores.gradients[score],
            scores.hessians[score],
            scores.leaf_of_row[score],
            tree_units(units, math.sqrt(total_weight) * math.sqrt(squared_gradient), hessian),
            _rules(settings, noise=squared_gradient / hessian if hessian else 0.0),
            seeds[-1],
            seeds[score],
        )
        grower = idle.pop()
        tree = grower.grow(job, gains[score])
        idle.append(grower)
        if training_rows is not None:
            _refit_leaves(tree, problem, scores, training_rows, huber_delta)
        np.multiply(tree.values, settings.learning_rate, out=tree.values)
        return tree

    trees: list[Tree] = []
    gains = np.zeros((loss.n_scores, n_features))
    while True:
        huber_delta = 0.0
        if loss.code == HUBER:
            residuals = np.abs(y - scores.after(trees))[~held_out]
            huber_delta = weighted_quantile(residuals, weights[~held_out], loss.quantile) or float(residuals.max())
        totals = scores.advance(trees, huber_delta)
        if not math.isfinite(totals.training_loss + sum(totals.squared_gradients)):
            raise OverflowError
        shown = scores.gradients[:, : len(y) if len(y) <= _MOST_ROWS_TO_SHOW else 0].copy()
        yield Round(trees, gains.sum(axis=0), totals.training_loss, totals.held_out_loss, shown)
        seeds = random.integers(2**62, size=loss.n_scores + 1).tolist()
        gains = np.zeros((loss.n_scores, n_features))
        trees = list(map_in_order(grow, range(loss.n_scores), n_at_once))


def _rules(settings: Settings, noise: float) -> Rules:
    """`noise` is about what a split gains by chance alone."""
    return Rules(
        min_leaf_weight=settings.min_samples_leaf,
        min_leaf_hessian=1e-3 if settings.l2_regularization == 0 else 0.0,
        l2=settings.l2_regularization,
        min_level_weight=settings.min_samples_leaf / 2,
        level_smoothing=settings.min_samples_leaf / 2,
        level_cost=noise / 2,
    )


def _refit_leaves(tree: Tree, problem: Problem, scores: Scores, rows: Integers, huber_delta: float) -> None:
    """Give each leaf the constant that best fits its rows' residuals, for a loss without useful curvature."""
    leaves: Rows = scores.leaf_of_row[0][rows]
    rows = rows[np.argsort(leaves.astype(np.min_scalar_type(len(tree.nodes))), kind="stable")]
    residuals, weights = problem.y[rows] - scores.raw[0][rows], problem.weights[rows]
    counts = np.bincount(leaves)
    stops = np.cumsum(counts)
    for leaf in np.flatnonzero(counts):
        own = slice(stops[leaf] - counts[leaf], stops[leaf])
        tree.values[leaf] = best_constant(problem.loss, residuals[own], weights[own], huber_delta)
