import numpy as np
import pytest

import haogua as hg
from cases.naive_trees import random_table
from haogua.algorithms.trees import sweep
from haogua.algorithms.trees.prediction import sum_trees


@pytest.mark.parametrize(("n_classes", "leaves"), [(2, 256), (3, 9)])
def test_the_sweep_gives_exactly_the_walk_s_sums(monkeypatch, n_classes, leaves):
    random, level_counts = np.random.default_rng(0), np.array([0, 200, 0, 3, 0])
    X = random_table(random, 9000, level_counts)
    X[:, 2] = 1  # a feature that no tree uses
    model = hg.GradientBoostingClassifier(4, max_leaf_nodes=leaves, min_samples_leaf=1, categorical=[1, 3])
    model.fit(X[:5000], random.integers(n_classes, size=5000))
    state, values = model.learned_.state, model._encode(X).values
    walked = sum_trees(state.trees, values, level_counts > 0, state.start, 1)
    monkeypatch.setattr(sweep, "_FEWEST_WALKS", 0)
    monkeypatch.setattr(sweep, "sum_trees", None)
    swept = sweep.sum_small_trees(state.trees, values, model.schema_.level_counts, state.start, 2)
    np.testing.assert_array_equal(swept, walked)
