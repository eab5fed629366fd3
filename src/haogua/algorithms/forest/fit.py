"""Random forests (Breiman, 2001): deep trees on bootstrap samples, with out-of-bag (OOB) estimates."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from haogua.algorithms.arrays import Flags, Floats, Integers, Records, Rows, require, require_finite
from haogua.algorithms.data.sampling import draw_by_weight, draw_seeds, random_fraction
from haogua.algorithms.forest.grower import RandomTreeGrower
from haogua.algorithms.forest.quantiles import LeafSampler, LeafSamples, TreeSamples
from haogua.algorithms.runtime.jit import kernel, unsigned
from haogua.algorithms.runtime.progress import report_step
from haogua.algorithms.runtime.threads import map_in_order, threads_for
from haogua.algorithms.tree.binning import Binned
from haogua.algorithms.tree.histogram.node_totals import GrowthLimits
from haogua.algorithms.tree.histogram.splitting import SplitConstraints
from haogua.algorithms.tree.model.flat import LEAF, Tree, Trees, TreeStore

_MIN_WEIGHT = 1e-300


class ForestParams(NamedTuple):
    n_trees: int
    draws_per_tree: int | None
    """The size of a bootstrap sample, or None for every tree to see all rows."""
    limits: GrowthLimits
    rules: SplitConstraints


@dataclass(frozen=True)
class Sampling:
    """The samples that the trees were grown on, when the table was too large for a worker."""

    n_rows: int
    rows_per_sample: int = field(metadata={"stored_as": "rows_a_sample"})
    n_samples: int
    n_validation: int = field(metadata={"stored_as": "n_judges"})
    """Rows that are in no sample, and stand in for the out-of-bag ones."""


@dataclass(frozen=True)
class Forest:
    trees: Trees
    max_features: int = field(metadata={"stored_as": "features_a_node"})
    gain_by_feature: Floats
    out_of_bag_errors: Floats
    """After each tree: the error rate, or the mean squared error. NaN until a row has been left out."""
    oob_predictions: Floats = field(metadata={"stored_as": "out_of_bag_answers"})
    """Shape (rows, outputs), with NaN for a row that was in every tree's sample."""
    baseline_error: float
    """The error of the best constant prediction."""
    leaf_samples: LeafSamples | None
    """For quantiles of a numeric target."""
    sampling: Sampling | None = None

    def aligned_to(self, kept: Flags) -> "Forest":
        """Align the out-of-bag predictions with a longer table, of which the forest was fitted on the rows `kept`."""
        predictions = np.full((len(kept), self.oob_predictions.shape[1]), np.nan)
        predictions[kept] = self.oob_predictions
        return replace(self, oob_predictions=predictions)

    def check(self, level_counts: Integers, n_classes: int) -> None:
        n_outputs = max(1, n_classes)
        require((self.leaf_samples is None) == (n_classes > 0), "leaf samples")
        self.trees.check(level_counts, n_outputs)
        require_finite(self.gain_by_feature, level_counts.shape, "gains")
        require(self.out_of_bag_errors.shape == (len(self.trees),), "out-of-bag errors")
        require(self.oob_predictions.shape[1:] == (n_outputs,), "out-of-bag predictions")
        if self.leaf_samples is not None:
            self.leaf_samples.check(self.trees)


class GrownTree(NamedTuple):
    """A tree, with its out-of-bag rows and their leaves."""

    tree: Tree
    samples: TreeSamples | None
    gains: Floats
    oob: Integers
    leaves: Rows


class ForestBuilder:
    """Grows trees on one table, from any number of threads. No tree draws the first `n_validation` rows."""

    def __init__(
        self,
        binned: Binned,
        y: Floats,
        weights: Floats,
        n_classes: int,
        params: ForestParams,
        seed: int,
        n_validation: int,
    ) -> None:
        self._binned, self._y, self._weights, self._n_classes = binned, y, weights, n_classes
        self._params, self._n_validation = params, n_validation
        self._sampler = None if n_classes else LeafSampler(y, weights, seed, n_validation or len(y))
        self._is_weighted = bool(weights.min() < weights.max())
        self._idle: list[RandomTreeGrower] = []

    def grow(self, tree_seed: int) -> GrownTree:
        y, weights, params, first = self._y, self._weights, self._params, self._n_validation
        in_bag, leaf_of_row = np.zeros(len(y)), np.empty(len(y), np.uint32)
        if params.draws_per_tree is None:
            in_bag[first:] = weights[first:]
        elif self._is_weighted:
            counts, each = draw_by_weight(weights[first:], params.draws_per_tree, np.random.default_rng([tree_seed, 1]))
            in_bag[first:] = counts * each
        else:
            _draw_bootstrap(weights[first:], params.draws_per_tree, ~tree_seed, in_bag[first:])
        try:
            grower = self._idle.pop()
        except IndexError:
            grower = RandomTreeGrower(self._binned, y, self._n_classes, params.limits, params.rules)
        tree = grower.grow(in_bag, tree_seed, leaf_of_row)
        self._idle.append(grower)
        oob, gains = np.flatnonzero(in_bag == 0), np.zeros(len(self._binned.columns))
        scored = np.arange(len(y)) if params.draws_per_tree is None and not first else oob
        sums = np.zeros((len(tree.nodes), tree.values.shape[1] + 1))
        parents = np.empty(len(tree.nodes) // 2 + 1, np.uint32)
        _add_oob_gains(tree.nodes, tree.values, y, self._n_classes, weights, scored, leaf_of_row, sums, parents, gains)
        samples = self._sampler.sample(tree, in_bag, leaf_of_row, tree_seed) if self._sampler else None
        oob = oob[: first or None]
        return GrownTree(tree, samples, gains, oob, leaf_of_row[oob])


def fit_forest(
    binned: Binned, y: Floats, weights: Floats, n_classes: int, params: ForestParams, seed: int, n_threads: int
) -> Forest:
    """`n_classes` is 0 for a numeric target."""
    n_threads = min(params.n_trees, threads_for(300 * len(y) * params.n_trees, n_threads))
    builder = ForestBuilder(binned, y, weights, n_classes, params, seed, 0)
    grown = map_in_order(builder.grow, draw_seeds(seed, params.n_trees), n_threads)
    return assemble_forest(grown, y, weights, n_classes, params, seed)


def assemble_forest(
    grown: Iterable[GrownTree], y: Floats, weights: Floats, n_classes: int, params: ForestParams, seed: int
) -> Forest:
    """Collect the trees, and update the out-of-bag error with each. `y` and `weights` are of the rows it covers."""
    trees, leaf_samples, errors, all_gains = TreeStore(params.n_trees), [], [], []
    predictions, n_votes, row_errors = np.zeros((len(y), max(1, n_classes))), np.zeros(len(y)), np.zeros(len(y))
    covered = 0.0
    for tree, samples, gains, oob, leaves in grown:
        trees.add(tree)
        leaf_samples += [samples] if samples else []
        all_gains.append(gains)
        covered += _add_oob_predictions(
            tree.values, oob, leaves, y, n_classes, weights, predictions, n_votes, row_errors
        )
        errors.append(row_errors.sum() / covered if covered else np.nan)
        report_step(len(errors), params.n_trees)
    return Forest(
        trees.finish(),
        params.limits.max_features,
        np.mean(all_gains, axis=0),
        np.array(errors),
        predictions / np.where(n_votes > 0, n_votes, np.nan)[:, None],
        _baseline_error(y, weights, n_classes),
        None if n_classes else LeafSampler(y, weights, seed, len(y)).join(leaf_samples),
    )


def _baseline_error(y: Floats, weights: Floats, n_classes: int) -> float:
    if n_classes:
        return float(1 - np.bincount(y.astype(np.intp), weights).max() / weights.sum())
    return float(np.average((y - np.average(y, weights=weights)) ** 2, weights=weights))


@kernel
def _draw_bootstrap(weights: Floats, n_draws: int, seed: int, in_bag: Floats) -> None:
    for draw in range(n_draws):
        row = unsigned(int(random_fraction(seed, draw) * len(weights)))
        in_bag[row] += weights[row]


@kernel
def _add_oob_gains(
    nodes: Records,
    values: Floats,
    y: Floats,
    n_classes: int,
    weights: Floats,
    scored: Integers,
    leaf_of_row: Rows,
    sums: Floats,
    parents: Rows,
    gains: Floats,
) -> None:
    """Add each split's unbiased impurity decrease, as measured on the rows `scored`, to its feature's importance.

    A split's impurity decrease is w_left · w_right / w times the squared difference between its sides. Here one of the
    two factors of that square comes from out-of-bag rows, so a split that fits only noise earns nothing on average,
    however many values its feature offered (after Zhou and Hooker, 2021).
    """
    n_outputs = values.shape[1]
    for row in scored:
        own = sums[leaf_of_row[row]]
        own[n_outputs] += weights[row]
        own[int(y[row]) if n_classes else 0] += weights[row] * (1.0 if n_classes else y[row] - values[0, 0])
    # Each split made the next two nodes. So going by pairs finds the splits from the last up, with no test for leaves.
    for node in range(len(nodes)):
        parents[(nodes[node]["child"] + 1) // 2 * (nodes[node]["kind"] != LEAF)] = node
    for pair in range(len(nodes) // 2, 0, -1):
        parent, left, right, agreement = parents[pair], unsigned(2 * pair - 1), unsigned(2 * pair), 0.0
        left_weight, right_weight = sums[left, n_outputs], sums[right, n_outputs]
        for output in range(n_outputs):
            difference = sums[left, output] * right_weight - sums[right, output] * left_weight
            agreement += difference * (values[left, output] - values[right, output])
            sums[parent, output] = sums[left, output] + sums[right, output]
        sums[parent, n_outputs] = left_weight + right_weight
        gains[nodes[parent]["feature"]] += agreement / max(left_weight + right_weight, _MIN_WEIGHT)


@kernel
def _add_oob_predictions(
    values: Floats,
    oob: Integers,
    leaves: Rows,
    y: Floats,
    n_classes: int,
    weights: Floats,
    predictions: Floats,
    n_votes: Floats,
    row_errors: Floats,
) -> float:
    """Add one tree's predictions for its out-of-bag rows. Return the weight of those that had none before."""
    weight = 0.0
    for place in range(len(oob)):
        row = unsigned(oob[place])
        weight += weights[row] * (n_votes[row] == 0)
        n_votes[row] += 1
        totals, likeliest, highest = predictions[row], 0, -np.inf
        for output in range(len(totals)):
            total = totals[output] = totals[output] + values[leaves[place], output]
            likeliest, highest = output if total > highest else likeliest, max(highest, total)
        residual = totals[0] / n_votes[row] - y[row]
        row_errors[row] = weights[row] * (1.0 * (likeliest != y[row]) if n_classes else residual * residual)
    return weight
