"""Monotonic trees, checked on every cell of a small grid."""

from itertools import product

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from haogua.algorithms.forest.grower import GrowthLimits, RandomTreeGrower
from haogua.algorithms.tree.binning import bin_table
from haogua.algorithms.tree.histogram.growing import NO_LIMIT
from haogua.algorithms.tree.histogram.splitting import SplitConstraints
from haogua.algorithms.tree.isotonic import make_monotonic
from haogua.algorithms.tree.model.flat import LEAF, Trees
from haogua.algorithms.tree.model.prediction import find_leaves

LEVELS, DIRECTIONS = np.array([0, 0, 0, 4]), np.array([1, -1, 0, 0], np.int8)
GRID = np.array(list(product([np.nan, 0, 1, 2, 3], repeat=4)))


def grow(X, y):
    weights, limits = np.ones(len(y)), GrowthLimits(NO_LIMIT, NO_LIMIT, 0.0, -np.inf, 4)
    grower = RandomTreeGrower(bin_table(X, LEVELS, weights, 255, 1), y, 0, limits, SplitConstraints())
    return grower.grow(weights, 0, np.empty(len(y), np.uint32))


def projected(tree):
    values = tree.values[:, 0].copy()
    make_monotonic(tree.nodes, tree.subsets, values, tree.weights, DIRECTIONS, LEVELS)
    return values


@given(st.integers(0, 2**31), st.sampled_from([8, 40, 300]))
def test_any_tree_becomes_monotonic_within_its_range(seed, n_rows):
    random = np.random.default_rng(seed)
    tree = grow(random.choice(GRID, n_rows), random.normal(size=n_rows))
    values = projected(tree)
    on_grid = values[find_leaves(Trees.join([tree]), GRID, LEVELS, 1)].reshape(5, 5, 5, 5)
    assert np.diff(on_grid[1:], axis=0).min() >= 0
    assert np.diff(on_grid[:, 1:], axis=1).max() <= 0
    assert tree.values.min() <= values.min() <= values.max() <= tree.values.max()


def test_a_monotonic_tree_is_left_alone_though_its_sides_overlap():
    X = GRID[~np.isnan(GRID).any(axis=1)]
    tree = grow(X, 10 * (X[:, 0] > 1) + 12 * (X[:, 2] == 1))
    assert tree.nodes["feature"][0] == 0
    np.testing.assert_array_equal(projected(tree), tree.values[:, 0])


def test_violators_are_pooled_at_their_weighted_mean():
    X = np.column_stack([[0, 1, 1, 1, 2, 3], np.zeros((6, 3))])
    tree = grow(X, np.array([5.0, 1, 1, 1, 3, 9]))
    assert sorted(projected(tree)[tree.nodes["kind"] == LEAF]) == [2, 2, 3, 9]
