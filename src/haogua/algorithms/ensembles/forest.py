"""Random forests (Breiman, 2001): deep trees on bootstrap samples, judged on the rows that each one left out."""

from collections.abc import Iterable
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
class Sampling:
    """What the trees drew from, where the table fitted on no worker."""

    n_rows: int
    rows_a_sample: int
    n_samples: int
    n_judges: int
    """Rows that are in no sample, and stand in for the out-of-bag ones."""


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
    sampling: Sampling | None = None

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


class Grown(NamedTuple):
    """A tree, and for the rows that judge it, whether it left them out and where they end."""

    tree: Tree
    samples: TreeSamples | None
    gains: Floats
    left_out: Flags
    leaf_of_row: Rows


class Planter:
    """Grows trees on one table, from any number of threads. No tree draws the first `n_judges` rows."""

    def __init__(
        self, binned: Binned, y: Floats, weights: Floats, n_classes: int, settings: Settings, seed: int, n_judges: int
    ) -> None:
        self._binned, self._y, self._weights, self._n_classes = binned, y, weights, n_classes
        self._settings, self._n_judges = settings, n_judges
        self._sampler = None if n_classes else LeafSampler(y, weights, seed, n_judges or len(y))
        self._idle: list[RandomTreeGrower] = []

    def grow(self, tree_seed: int) -> Grown:
        y, weights, settings, first = self._y, self._weights, self._settings, self._n_judges
        in_bag, leaf_of_row = np.zeros(len(y)), np.empty(len(y), np.uint32)
        if settings.draws_a_tree is None:
            in_bag[first:] = weights[first:]
        else:
            _draw_bootstrap(weights[first:], settings.draws_a_tree, ~tree_seed, in_bag[first:])
        try:
            grower = self._idle.pop()
        except IndexError:
            grower = RandomTreeGrower(self._binned, y, self._n_classes, settings.limits, settings.rules)
        tree = grower.grow(in_bag, tree_seed, leaf_of_row)
        self._idle.append(grower)
        left_out, gains = in_bag == 0, np.zeros(len(self._binned.columns))
        judges = weights if settings.draws_a_tree is None and not first else weights * left_out
        sums = np.zeros((len(tree.nodes), tree.values.shape[1] + 1))
        _confirm_gains(tree.nodes, tree.values, y, self._n_classes, judges, leaf_of_row, sums, gains)
        samples = self._sampler.sample(tree, in_bag, leaf_of_row, tree_seed) if self._sampler else None
        return Grown(tree, samples, gains, left_out[: first or None], leaf_of_row[: first or None])


def fit_forest(
    binned: Binned, y: Floats, weights: Floats, n_classes: int, settings: Settings, seed: int, n_threads: int
) -> Forest:
    """`n_classes` is 0 for a numeric target."""
    n_threads = min(settings.n_trees, threads_worth(300 * len(y) * settings.n_trees, n_threads))
    planter = Planter(binned, y, weights, n_classes, settings, seed, 0)
    grown = map_in_order(planter.grow, draw_seeds(seed, settings.n_trees), n_threads)
    return forest_of(grown, y, weights, n_classes, settings, seed)


def forest_of(
    grown: Iterable[Grown], y: Floats, weights: Floats, n_classes: int, settings: Settings, seed: int
) -> Forest:
    """Let the trees vote as they arrive. `y` and `weights` are those of the rows that judge them."""
    trees, leaf_samples, errors, all_gains = [], [], [], []
    answers, n_votes, row_errors = np.zeros((len(y), max(1, n_classes))), np.zeros(len(y)), np.zeros(len(y))
    for tree, samples, gains, left_out, leaf_of_row in grown:
        trees.append(tree)
        leaf_samples += [samples] if samples else []
        all_gains.append(gains)
        errors.append(_vote(tree.values, leaf_of_row, left_out, y, n_classes, weights, answers, n_votes, row_errors))
        current_watcher().on_step(len(trees), settings.n_trees)
    return Forest(
        Trees.join(trees),
        settings.limits.features_a_node,
        np.mean(all_gains, axis=0),
        np.array(errors),
        answers / np.where(n_votes > 0, n_votes, np.nan)[:, None],
        _baseline_error(y, weights, n_classes),
        None if n_classes else LeafSampler(y, weights, seed, len(y)).join(leaf_samples),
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
    left_out: Flags,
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
        if left_out[row]:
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
