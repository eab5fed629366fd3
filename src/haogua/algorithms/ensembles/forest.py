"""Random forests (Breiman, 2001): deep trees on bootstrap samples, judged on the rows that each one left out."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from haogua.algorithms.arrays import Flags, Floats, Integers, Records, Rows, require, require_finite
from haogua.algorithms.ensembles.quantiles import LeafSampler, LeafSamples, TreeSamples
from haogua.algorithms.jit import kernel, unsigned
from haogua.algorithms.progress import current_watcher
from haogua.algorithms.sampling import draw_seeds, random_fraction
from haogua.algorithms.threads import map_in_order, threads_worth
from haogua.algorithms.trees.binning import Binned
from haogua.algorithms.trees.flat import LEAF, Tree, Trees
from haogua.algorithms.trees.random_tree import Limits, RandomTreeGrower
from haogua.algorithms.trees.splitting import Rules


class Settings(NamedTuple):
    n_trees: int
    draws_a_tree: int | None
    """The size of a bootstrap sample, or None for every tree to see all rows."""
    limits: Limits
    rules: Rules


@dataclass(frozen=True)
class Forest:
    trees: Trees
    features_a_node: int
    gain_by_feature: Floats
    out_of_bag_errors: Floats
    """After each tree: the error rate, or the mean squared error. NaN until a row has been left out."""
    out_of_bag_answers: Floats
    """Rows by outputs, NaN for a row that every tree saw."""
    baseline_error: float
    """The same error when the features are ignored."""
    leaf_samples: LeafSamples | None
    """For quantiles of a numeric target."""

    def among(self, kept: Flags) -> "Forest":
        """Line the out-of-bag answers up with a longer table, of which the forest was fitted on the rows `kept`."""
        answers = np.full((len(kept), self.out_of_bag_answers.shape[1]), np.nan)
        answers[kept] = self.out_of_bag_answers
        return replace(self, out_of_bag_answers=answers)

    def check(self, level_counts: Integers, n_classes: int) -> None:
        n_outputs = max(1, n_classes)
        require((self.leaf_samples is None) == (n_classes > 0), "leaf samples")
        self.trees.check(level_counts, n_outputs)
        require_finite(self.gain_by_feature, level_counts.shape, "gains")
        require(self.out_of_bag_errors.shape == (len(self.trees),), "out-of-bag errors")
        require(self.out_of_bag_answers.shape[1:] == (n_outputs,), "out-of-bag answers")
        if self.leaf_samples is not None:
            self.leaf_samples.check(self.trees)


def fit_forest(
    binned: Binned, y: Floats, weights: Floats, n_classes: int, settings: Settings, seed: int, n_threads: int
) -> Forest:
    """`n_classes` is 0 for a numeric target."""
    n_features, n_rows = binned.columns.shape
    n_threads = min(settings.n_trees, threads_worth(300 * n_rows * settings.n_trees, n_threads))
    idle = [RandomTreeGrower(binned, y, n_classes, settings.limits, settings.rules) for _ in range(n_threads)]

    sampler = None if n_classes else LeafSampler(y, weights, seed)

    def grow(tree_seed: int) -> tuple[Tree, TreeSamples | None, Floats, Rows, Floats]:
        in_bag, leaf_of_row = weights, np.empty(n_rows, np.uint32)
        if settings.draws_a_tree is not None:
            in_bag = np.zeros(n_rows)
            _draw_bootstrap(weights, settings.draws_a_tree, ~tree_seed, in_bag)
        grower = idle.pop()
        tree = grower.grow(in_bag, tree_seed, leaf_of_row)
        idle.append(grower)
        left_out, gains = weights * (in_bag == 0), np.zeros(n_features)
        judges = weights if settings.draws_a_tree is None else left_out
        sums = np.zeros((len(tree.nodes), tree.values.shape[1] + 1))
        _confirm_gains(tree.nodes, tree.values, y, n_classes, judges, leaf_of_row, sums, gains)
        samples = sampler.sample(tree, in_bag, leaf_of_row, tree_seed) if sampler else None
        return tree, samples, left_out, leaf_of_row, gains

    trees, leaf_samples, errors, gain_by_feature = [], [], [], np.zeros(n_features)
    answers, n_votes, row_errors = np.zeros((n_rows, max(1, n_classes))), np.zeros(n_rows), np.zeros(n_rows)
    for tree, samples, left_out, leaf_of_row, gains in map_in_order(
        grow, draw_seeds(seed, settings.n_trees), n_threads
    ):
        trees.append(tree)
        leaf_samples += [samples] if samples else []
        gain_by_feature += gains
        errors.append(_vote(tree.values, leaf_of_row, left_out, y, n_classes, weights, answers, n_votes, row_errors))
        current_watcher().on_step(len(trees), settings.n_trees)
    return Forest(
        Trees.join(trees),
        settings.limits.features_a_node,
        gain_by_feature / settings.n_trees,
        np.array(errors),
        answers / np.where(n_votes > 0, n_votes, np.nan)[:, None],
        _baseline_error(y, weights, n_classes),
        sampler.join(leaf_samples) if sampler else None,
    )


def _baseline_error(y: Floats, weights: Floats, n_classes: int) -> float:
    if n_classes:
        return float(1 - np.bincount(y.astype(np.intp), weights).max() / weights.sum())
    return float(np.average((y - np.average(y, weights=weights)) ** 2, weights=weights))


@kernel
def _draw_bootstrap(weights: Floats, n_draws: int, seed: int, in_bag: Floats) -> None:
    """Rows are drawn evenly and keep their weights. Drawn by weight, heavy rows would be in every tree."""
    for draw in range(n_draws):
        row = unsigned(int(random_fraction(seed, draw) * len(weights)))
        in_bag[row] += weights[row]


@kernel
def _confirm_gains(
    nodes: Records,
    values: Floats,
    y: Floats,
    n_classes: int,
    judges: Floats,
    leaf_of_row: Rows,
    sums: Floats,
    gains: Floats,
) -> None:
    """Credit each split with the part of its gain that the rows weighted by `judges` bear out.

    A split's fall in impurity is w_left · w_right / w times the squared difference between its sides. Here one of the
    two factors of that square comes from out-of-bag rows, so a split that fits only noise earns nothing on average,
    however many values its feature offered (after Zhou and Hooker, 2021).
    """
    for row in range(len(y)):
        own = sums[leaf_of_row[row]]
        own[-1] += judges[row]
        own[int(y[row]) if n_classes else 0] += judges[row] * (1.0 if n_classes else y[row] - values[0, 0])
    for parent in range(len(nodes) - 1, -1, -1):
        if nodes[parent]["kind"] == LEAF:
            continue
        child = nodes[parent]["child"]
        left, right, agreement = sums[child], sums[child + 1], 0.0
        for output in range(values.shape[1]):
            difference = left[output] * right[-1] - right[output] * left[-1]
            agreement += difference * (values[child, output] - values[child + 1, output])
        for output in range(len(left)):
            sums[parent, output] = left[output] + right[output]
        if sums[parent, -1] > 0:
            gains[nodes[parent]["feature"]] += agreement / sums[parent, -1]


@kernel
def _vote(
    values: Floats,
    leaf_of_row: Rows,
    left_out: Floats,
    y: Floats,
    n_classes: int,
    weights: Floats,
    answers: Floats,
    n_votes: Floats,
    row_errors: Floats,
) -> float:
    """Add one tree's answers for the rows that it left out, and return the error of all rows that have an answer."""
    error = weight = 0.0
    for row in range(len(y)):
        if left_out[row] > 0:
            n_votes[row] += 1
            answer, likeliest = answers[row], 0
            for output in range(len(answer)):
                answer[output] += values[leaf_of_row[row], output]
                likeliest = output if answer[output] > answer[likeliest] else likeliest
            miss = answer[0] / n_votes[row] - y[row]
            row_errors[row] = 1.0 * (likeliest != y[row]) if n_classes else miss * miss
        error += weights[row] * row_errors[row]
        weight += weights[row] * (n_votes[row] > 0)
    return error / weight
