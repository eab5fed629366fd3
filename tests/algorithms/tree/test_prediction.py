"""The quick ways down trees against the plain walk."""

import numpy as np
import pytest

import haogua as hg
from cases.naive_trees import random_table, rows_by_node
from haogua.algorithms.tree.model import packed, prediction, sweep
from haogua.algorithms.tree.model.flat import LEAF
from haogua.algorithms.tree.model.thresholds import number_thresholds
from haogua.algorithms.tree.model.walk import walk_trees

LEVELS = np.array([0, 200, 0, 3, 0])


def fitted(model, n_classes):
    random = np.random.default_rng(0)
    X = random_table(random, 9003, LEVELS)
    X[:, 2] = 1  # a feature that no tree uses
    model.set_params(categorical=[1, 3], random_state=0).fit(X[:5000], random.integers(n_classes, size=5000))
    trees, start, _, _ = model._tree_sum()
    values, level_counts = model._encode(X).values, model.schema_.level_counts
    return trees, values, level_counts, start, walk_trees(trees, values, level_counts > 0, start, 1)


@pytest.mark.parametrize(("n_classes", "leaves"), [(2, 256), (3, 9)])
def test_the_sweep_gives_exactly_the_walk_s_sums(n_classes, leaves):
    model = hg.GradientBoostingClassifier(4, max_leaf_nodes=leaves, min_samples_leaf=1)
    trees, values, level_counts, start, walked = fitted(model, n_classes)
    thresholds = number_thresholds(trees, level_counts, 1)
    assert sweep.can_sweep(trees, thresholds)
    np.testing.assert_array_equal(sweep.sweep_trees(trees, thresholds, values, start, 2), walked)


@pytest.mark.parametrize(
    "model", [hg.RandomForestClassifier(3), hg.GradientBoostingClassifier(2, max_leaf_nodes=400, min_samples_leaf=1)]
)
def test_packed_trees_give_exactly_the_walk_s_sums(model):
    trees, values, level_counts, start, walked = fitted(model, 3)
    order = np.random.default_rng(0).permutation(len(values))
    to_build = packed.sum_packed_trees(trees, number_thresholds(trees, level_counts, 1), values, order, start, 2)
    np.testing.assert_array_equal(to_build, walked)


@pytest.mark.parametrize("max_bins", [255, 5000])
def test_many_rows_get_the_predictions_that_a_few_do(monkeypatch, max_bins):
    monkeypatch.setattr(prediction, "_MIN_WALKS", 0)
    X = np.random.default_rng(0).normal(size=(6000, 2))
    model = hg.RandomForestRegressor(10, max_bins=max_bins, random_state=0).fit(X, X.sum(axis=1))
    assert (number_thresholds(model.learned_.state.trees, np.zeros(2, int), 2) is None) == (max_bins == 5000)
    np.testing.assert_array_equal(
        model.predict(X), np.concatenate([model.predict(X[own::4]) for own in range(4)]).reshape(4, -1).T.ravel()
    )


def test_one_row_gets_its_prediction_in_a_batch():
    trees, values, level_counts, start, walked = fitted(hg.GradientBoostingClassifier(3, min_samples_leaf=1), 3)
    singly = [walk_trees(trees, values[row : row + 1], level_counts > 0, start, 1)[0] for row in range(100)]
    np.testing.assert_array_equal(singly, walked[:100])


def test_leaves_are_those_of_a_plain_walk():
    trees, values, level_counts, _, _ = fitted(hg.RandomForestClassifier(2, max_leaf_nodes=20), 2)
    leaves = prediction.find_leaves(trees, values[:50], level_counts, 1) - trees.node_starts[:-1]
    for tree, own in zip((trees[0], trees[1]), leaves.T, strict=True):
        assert (rows_by_node(tree, values[:50])[own, np.arange(50)] & (tree.nodes["kind"][own] == LEAF)).all()
