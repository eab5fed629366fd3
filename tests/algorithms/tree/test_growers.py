"""Both growers against a splitter that tries everything."""

import threading

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cases.kernels import compiled
from cases.naive_trees import every_split, gain, random_table, rows_by_node
from haogua.algorithms.boosting import grower as gradient_tree
from haogua.algorithms.boosting import leaf_wise
from haogua.algorithms.boosting.losses import SQUARED, Loss
from haogua.algorithms.boosting.raw_scores import RawScores
from haogua.algorithms.boosting.round_batch import new_round_batch
from haogua.algorithms.boosting.round_trees import RoundTrees, TreeParams
from haogua.algorithms.forest import grower as random_tree
from haogua.algorithms.tree.binning import bin_table
from haogua.algorithms.tree.histogram.fixed_point import Units, finest_units, quantize, weight_units
from haogua.algorithms.tree.histogram.growing import NO_LIMIT
from haogua.algorithms.tree.histogram.histograms import to_row_major
from haogua.algorithms.tree.histogram.splitting import ENTROPY, SplitConstraints
from haogua.algorithms.tree.model.flat import LEAF, LISTED, Trees
from haogua.algorithms.tree.model.prediction import sum_trees

LEVELS = np.array([0, 4, 0, 0, 2])
NUMBERS = np.zeros(5, np.int64)
to_quantized = compiled(quantize)
seeds = st.integers(0, 2**31)


def grow_on_gradients(X, level_counts, gradients, hessians, weights, rules, leaves=8, held_out=None, n_threads=1):
    binned = bin_table(X, level_counts, weights, 255, 1)
    held_out = np.zeros(len(X), bool) if held_out is None else held_out
    limits, trees = TreeParams(leaves, NO_LIMIT, 0.0, 1.0, X.shape[1], np.inf, 1.0), RoundTrees(binned, 1, leaves)
    units = weight_units(weights.sum(), len(X), (weights % 1 == 0).all())
    finest = finest_units(units, weights.sum(), gradients**2 @ weights, hessians @ weights, np.abs(gradients) @ weights)
    trees.infos["gradient_unit"], trees.infos["hessian_unit"] = finest
    scores = RawScores(Loss(SQUARED), np.zeros(len(X)), weights, held_out, 1)
    to_quantized(gradients, hessians, weights, Units(*units[:2], *finest), scores.quantized[0], 0)
    problem = binned, to_row_major(binned, 1), scores.arrays, units, limits, rules, trees, new_round_batch(trees, 0)
    gradient_tree.GradientTreeGrower(*problem, n_threads).grow(slice(0, 1))
    return trees.to_trees()[0], scores.leaf_of_row[0]


def grow_at_random(X, level_counts, y, n_classes, weights, rules, leaves=NO_LIMIT):
    binned = bin_table(X, level_counts, np.ones(len(X)), 255, 1)
    limits = random_tree.GrowthLimits(leaves, NO_LIMIT, 0.0, -np.inf, X.shape[1])
    leaf_of_row = np.empty(len(X), np.uint32)
    return random_tree.RandomTreeGrower(binned, y, n_classes, limits, rules).grow(weights, 0, leaf_of_row), leaf_of_row


def assert_best_splits(tree, X, level_counts, weights, gain_of, min_weight=0):
    """Every node's split gains as much as any could, and its weight is a recount of the rows routed there."""
    passes = rows_by_node(tree, X) & (weights > 0)
    np.testing.assert_allclose(tree.weights, passes @ weights)
    for node, rows in zip(tree.nodes, passes, strict=True):
        if node["kind"] != LEAF:
            own = weights[rows]
            sides = [s for s in every_split(X[rows], level_counts) if min(own[s].sum(), own[~s].sum()) >= min_weight]
            best = max(gain_of(side, rows) for side in sides)
            assert gain_of(passes[node["child"]][rows], rows) == pytest.approx(best, rel=1e-6, abs=1e-9)
    return passes


def assert_routes_alike(tree, X, level_counts, leaf_of_row):
    """The partition of bins, the tuned walk and a plain walk on values all agree."""
    assert (rows_by_node(tree, X)[leaf_of_row, np.arange(len(X))] & (tree.nodes["kind"][leaf_of_row] == LEAF)).all()
    trees = Trees.join([tree])
    trees.check(level_counts, tree.values.shape[1])
    walked = sum_trees(trees, X, level_counts, np.zeros(tree.values.shape[1]), 1)
    np.testing.assert_array_equal(walked, tree.values[leaf_of_row])


@given(seeds, st.booleans())
def test_gradient_tree_takes_the_best_splits(seed, constrained):
    # With a penalty or a minimum leaf size, the best subset of levels needn't be a cut in their order.
    random, level_counts = np.random.default_rng(seed), NUMBERS if constrained else LEVELS
    X, gradients, hessians = random_table(random, 60, level_counts), random.normal(size=60), random.uniform(0.1, 1, 60)
    weights, held_out = random.integers(1, 4, 60).astype(float), random.random(60) < 0.2
    rules = SplitConstraints(min_leaf_weight=6.0, l2=2.0) if constrained else SplitConstraints()
    tree, leaf_of_row = grow_on_gradients(X, level_counts, gradients, hessians, weights, rules, held_out=held_out)

    weights = weights * ~held_out
    G, H = gradients * weights, hessians * weights
    passes = assert_best_splits(
        tree,
        X,
        level_counts,
        weights,
        lambda side, rows: gain(side, G[rows, None], H[rows], rules.l2),
        rules.min_leaf_weight,
    )
    np.testing.assert_allclose(tree.values[:, 0], -(passes @ G) / (passes @ H + rules.l2), atol=1e-9)
    assert_routes_alike(tree, X, level_counts, leaf_of_row)
    assert len(tree.nodes) > 3


def test_gradient_tree_splits_the_leaf_that_gains_most():
    X = np.arange(8.0)[:, None]
    gradients = np.array([0, 0, 1, 1, 50, 50, 60, 60.0])
    tree, _ = grow_on_gradients(X, NUMBERS[:1], gradients, np.ones(8), np.ones(8), SplitConstraints(), leaves=3)
    assert tree.nodes["threshold"][tree.nodes["kind"] != LEAF].tolist() == [3.5, 5.5]


@pytest.mark.parametrize("max_levels", [9, 700])
def test_teams_of_any_size_and_scarce_histograms_grow_one_tree(monkeypatch, max_levels):
    random, level_counts = np.random.default_rng(0), np.array([0] * 8 + [max_levels])
    X, weights = random_table(random, 60_000, level_counts), random.uniform(0.5, 2, 60_000)
    problem = X, level_counts, random.normal(size=len(X)) + (X[:, 0] > 0), np.ones(len(X)), weights, SplitConstraints()
    expected, leaves = grow_on_gradients(*problem, leaves=40)
    for n_threads, histogram_bytes in (2, 1 << 29), (5, 1 << 29), (1, 0), (2, 50_000):
        monkeypatch.setattr(leaf_wise, "HISTOGRAM_BYTES", histogram_bytes)
        tree, leaf_of_row = grow_on_gradients(*problem, leaves=40, n_threads=n_threads)
        assert [array.tobytes() for array in tree] == [array.tobytes() for array in expected]
        np.testing.assert_array_equal(leaf_of_row, leaves)


def test_tiny_gradients_survive_beside_a_huge_one():
    X = np.column_stack([np.arange(1001) == 0, np.arange(1001) % 2]).astype(float)
    gradients = np.where(X[:, 0], 1e6, np.where(X[:, 1], 1e-4, -1e-4))
    tree, leaf_of_row = grow_on_gradients(X, NUMBERS[:2], gradients, np.ones(1001), np.ones(1001), SplitConstraints())
    np.testing.assert_allclose(tree.values[leaf_of_row, 0], -gradients, rtol=1e-4)


@given(seeds, st.sampled_from([0, 2, 4]))
def test_random_tree_takes_the_best_splits(seed, n_classes):
    # Among many classes, the order of the levels is a heuristic.
    random, level_counts = np.random.default_rng(seed), NUMBERS if n_classes > 2 else LEVELS
    X, weights = random_table(random, 50, level_counts), random.integers(0, 4, 50).astype(float)
    y = random.integers(n_classes, size=50).astype(float) if n_classes else random.normal(size=50)
    tree, leaf_of_row = grow_at_random(X, level_counts, y, n_classes, weights, SplitConstraints())

    sums = weights[:, None] * (np.eye(n_classes)[y.astype(int)] if n_classes else y[:, None])
    passes = assert_best_splits(
        tree, X, level_counts, weights, lambda side, rows: gain(side, sums[rows], weights[rows])
    )
    np.testing.assert_allclose(tree.values, passes @ sums / tree.weights[:, None], atol=1e-12)
    assert_routes_alike(tree, X, level_counts, leaf_of_row)


def test_random_tree_by_entropy():
    random = np.random.default_rng(0)
    X, y = random_table(random, 80, NUMBERS), random.integers(3, size=80)

    def bits(labels):
        counts = np.unique(labels, return_counts=True)[1]
        return -counts @ np.log2(counts / len(labels))

    tree, _ = grow_at_random(X, NUMBERS, y.astype(float), 3, np.ones(80), SplitConstraints(ENTROPY), leaves=12)
    assert_best_splits(tree, X, NUMBERS, np.ones(80), lambda side, rows: -bits(y[rows][side]) - bits(y[rows][~side]))
    assert len(tree.nodes) == 23


def test_levels_of_many_classes_are_grouped_by_class():
    codes = np.arange(240) % 12
    y = (codes * 5 % 4).astype(float)
    tree, leaf_of_row = grow_at_random(
        codes[:, None].astype(float), np.array([12]), y, 4, np.ones(240), SplitConstraints()
    )
    assert len(tree.nodes) == 7
    np.testing.assert_array_equal(tree.values[leaf_of_row].argmax(axis=1), y)


def test_thousands_of_levels_are_split_natively_and_stored_as_lists_where_few():
    random, level_counts = np.random.default_rng(0), np.array([4000])
    X = random.permutation(4000)[:, None].astype(float)
    y = random.normal(size=4000)
    tree, leaf_of_row = grow_at_random(X, level_counts, y, 0, np.ones(4000), SplitConstraints())
    np.testing.assert_array_equal(tree.values[leaf_of_row, 0], y)
    assert (tree.nodes["kind"] == LISTED).sum() > 3000
    assert_routes_alike(tree, X[:300], level_counts, leaf_of_row[:300])


def test_a_team_stops_when_its_leader_is_interrupted(monkeypatch):
    work, has_joined = gradient_tree._team_worker, threading.Event()

    def interrupted_leader(thread, *others):
        if thread == 0:
            assert has_joined.wait(60)
            raise InterruptedError
        has_joined.set()
        work(thread, *others)

    monkeypatch.setattr(gradient_tree, "_team_worker", interrupted_leader)
    X, ones = np.random.default_rng(0).normal(size=(60_000, 5)), np.ones(60_000)
    with pytest.raises(InterruptedError):
        grow_on_gradients(X, NUMBERS, X[:, 0].copy(), ones, ones, SplitConstraints(), n_threads=2)
