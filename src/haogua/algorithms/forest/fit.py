"""Random forests (Breiman, 2001): deep trees on bootstrap samples, with out-of-bag (OOB) estimates."""

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from haogua.algorithms.arrays import Flags, Floats, Integers, Matrix, Rows, require, require_finite
from haogua.algorithms.data.sampling import draw_seeds
from haogua.algorithms.forest.bootstrap import Draws, balance_classes, draw_evenly, draw_unevenly
from haogua.algorithms.forest.finishing import Impurities, class_impurities, constrain, prune
from haogua.algorithms.forest.grower import RandomTreeGrower
from haogua.algorithms.forest.out_of_bag import add_oob_gains, add_oob_predictions
from haogua.algorithms.forest.quantiles import LeafSampler, LeafSamples, TreeSamples
from haogua.algorithms.forest.tree_store import TreeStore
from haogua.algorithms.forest.variants import new_variant
from haogua.algorithms.runtime.progress import report_step
from haogua.algorithms.runtime.threads import map_in_order, threads_for
from haogua.algorithms.tree.binning import Binned
from haogua.algorithms.tree.histogram.node_totals import GrowthLimits
from haogua.algorithms.tree.histogram.splitting import ABSOLUTE, ENTROPY, POISSON, SQUARES, SplitConstraints
from haogua.algorithms.tree.isotonic import Directions, check_directions
from haogua.algorithms.tree.model.flat import Tree, Trees
from haogua.algorithms.tree.model.prediction import find_leaves

Criterion: TypeAlias = Literal["gini", "entropy", "squared_error", "poisson", "absolute_error"]
CRITERIA = {
    "gini": SQUARES,
    "entropy": ENTROPY,
    "squared_error": SQUARES,
    "poisson": POISSON,
    "absolute_error": ABSOLUTE,
}


class ForestParams(NamedTuple):
    n_trees: int
    draws_per_tree: int | None
    """The size of a bootstrap sample, or None for every tree to see all rows."""
    limits: GrowthLimits
    rules: SplitConstraints
    criterion: Criterion
    random_splits: bool = False
    directions: Directions | None = None
    ccp_alpha: float = 0.0
    balances_samples: bool = False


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
    criterion: Criterion | None = None
    """None in older files."""
    directions: Directions | None = None
    impurities: Impurities | None = None
    """For a numeric target, except in older files."""
    draws: Draws | None = None
    custom_oob_score: float | None = None

    def aligned_to(self, kept: Flags) -> "Forest":
        """Align the out-of-bag predictions with a longer table, of which the forest was fitted on the rows `kept`."""
        predictions = np.full((len(kept), self.oob_predictions.shape[1]), np.nan)
        predictions[kept] = self.oob_predictions
        draws = self.draws
        if draws and not kept.all():
            weights = np.zeros(len(kept))
            weights[kept] = 1.0 if draws.weights is None else draws.weights
            draws = replace(draws, weights=weights)
        return replace(self, oob_predictions=predictions, draws=draws)

    def impurities_of(self, index: int, criterion: Criterion) -> Floats:
        """The impurity of each node of one tree, or NaN if the forest came from a file that didn't hold it."""
        tree = self.trees[index]
        if self.leaf_samples is None:
            return class_impurities(tree.values, CRITERIA[criterion])
        if self.impurities is None:
            return np.full(len(tree.nodes), np.nan)
        return self.impurities.of_tree(self.trees, index).by_node(tree)

    def check(self, level_counts: Integers, n_classes: int) -> None:
        n_outputs = max(1, n_classes)
        require((self.leaf_samples is None) == (n_classes > 0), "leaf samples")
        self.trees.check(level_counts, n_outputs)
        require_finite(self.gain_by_feature, level_counts.shape, "gains")
        require(self.out_of_bag_errors.shape == (len(self.trees),), "out-of-bag errors")
        require(self.oob_predictions.shape[1:] == (n_outputs,), "out-of-bag predictions")
        if self.leaf_samples is not None:
            self.leaf_samples.check(self.trees)
        require(not self.criterion or (self.criterion in ("gini", "entropy")) == (n_classes > 0), "criterion")
        check_directions(self.directions, level_counts)
        if self.impurities:
            self.impurities.check(self.trees)
        if self.draws:
            self.draws.check(len(self.trees), len(self.oob_predictions))


class GrownTree(NamedTuple):
    """A tree, with its out-of-bag rows and its predictions for them."""

    tree: Tree
    impurities: Impurities | None
    samples: TreeSamples | None
    gains: Floats
    oob: Integers
    predictions: Floats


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
        self._level_counts = binned.level_counts
        self._params, self._n_validation = params, n_validation
        self._sampler = None if n_classes else LeafSampler(y, weights, seed, n_validation or len(y))
        self._is_weighted = bool(weights.min() < weights.max())
        self._idle: list[RandomTreeGrower] = []

    def grow(self, tree_seed: int) -> GrownTree:
        binned, y, n_classes, params = self._binned, self._y, self._n_classes, self._params
        in_bag, leaf_of_row, criterion = self._draw(tree_seed), np.empty(len(y), np.uint32), params.rules.criterion
        try:
            grower = self._idle.pop()
        except IndexError:
            variant = new_variant(binned, y, criterion, params.directions, params.random_splits)
            grower = RandomTreeGrower(binned, y, n_classes, params.limits, params.rules, variant)
        tree = grower.grow(in_bag, tree_seed, leaf_of_row)
        impurities = np.empty(0) if n_classes else grower.impurities(tree)
        self._idle.append(grower)
        if params.ccp_alpha:
            impurities = class_impurities(tree.values, criterion) if n_classes else impurities
            tree, impurities = prune(tree, impurities, params.ccp_alpha, leaf_of_row)
        if params.directions is not None:
            constrain(tree, params.directions, self._level_counts, criterion)
        holds_means = criterion == SQUARES and params.directions is None
        listed = None if n_classes else Impurities.of(tree, impurities, holds_means=holds_means)
        return self._measure(tree, listed, in_bag, leaf_of_row, tree_seed)

    def replay(self, earlier: Forest, values: Matrix, index: int) -> GrownTree:
        """A tree of an earlier fit on this table, as it was when it was grown."""
        assert earlier.draws
        tree, tree_seed = earlier.trees[index], int(earlier.draws.seeds[index - len(earlier.trees)])
        leaf_of_row = find_leaves(Trees.join([tree]), values, self._level_counts, 1)[:, 0].astype(np.uint32)
        impurities = earlier.impurities and earlier.impurities.of_tree(earlier.trees, index)
        return self._measure(tree, impurities, self._draw(tree_seed), leaf_of_row, tree_seed)

    def adopt(self, earlier: Forest, count: int) -> Iterator[GrownTree]:
        """The first trees of a fit on another table. They may have seen any of these rows, so none is out of bag."""
        trees, none = earlier.trees, np.empty(0, np.int64)
        samples = self._sampler and earlier.leaf_samples and self._sampler.reuse(earlier.leaf_samples, trees)
        for index in range(count):
            impurities = earlier.impurities and earlier.impurities.of_tree(trees, index)
            own = samples[index] if samples else None
            yield GrownTree(trees[index], impurities, own, earlier.gain_by_feature, none, trees.values[:0])

    def _draw(self, tree_seed: int) -> Floats:
        """The weight of each row's draws."""
        first, n_draws, in_bag = self._n_validation, self._params.draws_per_tree, np.zeros(len(self._y))
        if n_draws is None:
            in_bag[first:] = self._weights[first:]
        elif self._is_weighted:
            in_bag[first:] = draw_unevenly(self._weights[first:], n_draws, tree_seed)
        else:
            draw_evenly(self._weights[first:], n_draws, tree_seed, in_bag[first:])
        if self._params.balances_samples and n_draws is not None:
            balance_classes(in_bag, self._y)
        return in_bag

    def _measure(
        self, tree: Tree, impurities: Impurities | None, in_bag: Floats, leaf_of_row: Rows, tree_seed: int
    ) -> GrownTree:
        y, weights, first = self._y, self._weights, self._n_validation
        oob, gains = np.flatnonzero(in_bag == 0), np.zeros(len(self._binned.columns))
        scored = np.arange(len(y)) if self._params.draws_per_tree is None and not first else oob
        sums = np.zeros((len(tree.nodes), tree.values.shape[1] + 1))
        parents = np.empty(len(tree.nodes) // 2 + 1, np.uint32)
        add_oob_gains(tree.nodes, tree.values, y, self._n_classes, weights, scored, leaf_of_row, sums, parents, gains)
        samples = self._sampler.sample(tree, in_bag, leaf_of_row, tree_seed) if self._sampler else None
        oob = oob[: first or None]
        return GrownTree(tree, impurities, samples, gains, oob, tree.values.take(leaf_of_row[oob], axis=0))


class WarmStart(NamedTuple):
    """A forest to add trees to, and the values of the table that is fitted now."""

    forest: Forest
    values: Matrix


def fit_forest(
    binned: Binned,
    y: Floats,
    weights: Floats,
    n_classes: int,
    params: ForestParams,
    seed: int,
    n_threads: int,
    warm: WarmStart | None = None,
) -> Forest:
    """`n_classes` is 0 for a numeric target. Adding trees on the same table gives the forest of a single fit."""
    n_threads = min(params.n_trees, threads_for(300 * len(y) * params.n_trees, n_threads))
    builder, seeds = ForestBuilder(binned, y, weights, n_classes, params, seed, 0), draw_seeds(seed, params.n_trees)
    digest = digest_of(binned, y, weights, params)
    kept: Iterable[GrownTree] = ()
    known: list[int] = []
    if warm:
        earlier, n_earlier = warm.forest, len(warm.forest.trees)
        known = earlier.draws.seeds.tolist() if earlier.draws and earlier.draws.digest == digest else []
        n_adopted, seeds = n_earlier - len(known), seeds[n_earlier:]
        replayed = map_in_order(partial(builder.replay, earlier, warm.values), range(n_adopted, n_earlier), n_threads)
        kept = chain(builder.adopt(earlier, n_adopted), replayed)
    store = TreeStore(params.n_trees, max_waiting=2 * n_threads)

    def grow(tree_seed: int) -> GrownTree:
        store.copy_waiting()
        return builder.grow(tree_seed)

    grown = chain(kept, map_in_order(grow, seeds, n_threads))
    forest = assemble_forest(grown, y, weights, n_classes, params, seed, store)
    return replace(forest, draws=draws_of(known + seeds, weights, params, digest))


def draws_of(seeds: list[int], weights: Floats, params: ForestParams, digest: str) -> Draws:
    is_weighted = params.draws_per_tree is not None and weights.min() < weights.max()
    return Draws(np.array(seeds, np.int64), params.draws_per_tree, digest, weights.copy() if is_weighted else None)


def digest_of(binned: Binned, y: Floats, weights: Floats, params: ForestParams) -> str:
    digest = hashlib.sha256(repr((params.draws_per_tree, params.balances_samples)).encode())
    for array in binned.columns, binned.edges, y, weights:
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()


def assemble_forest(
    grown: Iterable[GrownTree],
    y: Floats,
    weights: Floats,
    n_classes: int,
    params: ForestParams,
    seed: int,
    store: TreeStore | None = None,
) -> Forest:
    """Collect the trees, and update the out-of-bag error with each. `y` and `weights` are of the rows it covers."""
    trees, leaf_samples, errors, all_gains = store or TreeStore(params.n_trees), [], [], []
    predictions, n_votes, row_errors = np.zeros((len(y), max(1, n_classes))), np.zeros(len(y)), np.zeros(len(y))
    all_impurities, covered = [], 0.0
    for tree, impurities, samples, gains, oob, own in grown:
        trees.add(tree)
        leaf_samples += [samples] if samples else []
        all_impurities += [impurities] if impurities else []
        all_gains.append(gains)
        covered += add_oob_predictions(own, oob, y, n_classes, weights, predictions, n_votes, row_errors)
        errors.append(row_errors.sum() / covered if covered else np.nan)
        report_step(len(errors), params.n_trees)
    joined = trees.finish()
    return Forest(
        joined,
        params.limits.max_features,
        np.mean(all_gains, axis=0),
        np.array(errors),
        predictions / np.where(n_votes > 0, n_votes, np.nan)[:, None],
        _baseline_error(y, weights, n_classes),
        None if n_classes else LeafSampler(y, weights, seed, len(y)).join(leaf_samples),
        criterion=params.criterion,
        directions=params.directions,
        impurities=Impurities.join(all_impurities, joined) if len(all_impurities) == len(joined) else None,
    )


def _baseline_error(y: Floats, weights: Floats, n_classes: int) -> float:
    if n_classes:
        return float(1 - np.bincount(y.astype(np.intp), weights).max() / weights.sum())
    return float(np.average((y - np.average(y, weights=weights)) ** 2, weights=weights))
