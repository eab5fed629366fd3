import numpy as np
import polars as pl
import pytest
from scipy import stats
from sklearn import ensemble
from sklearn.datasets import load_digits, make_friedman1

import haogua as hg


@pytest.mark.parametrize("name", ["ExtraTreesClassifier", "ExtraTreesRegressor"])
def test_as_accurate_as_scikit_learn(name):
    X, y = load_digits(return_X_y=True) if "Classifier" in name else make_friedman1(1200, noise=1, random_state=0)
    ours, theirs = (getattr(library, name)(60, random_state=0).fit(X[::2], y[::2]) for library in (hg, ensemble))
    assert ours.score(X[1::2], y[1::2]) > theirs.score(X[1::2], y[1::2]) - 0.01
    sizes = [np.mean([tree.tree_.node_count for tree in model.estimators_]) for model in (ours, theirs)]
    assert sizes[0] == pytest.approx(sizes[1], rel=0.03)
    assert "one random split" in " ".join(str(ours.explain()).split())


def test_thresholds_are_uniform_in_value_and_not_in_rank():
    x = np.linspace(0, 1, 3000) ** 3
    model = hg.ExtraTreesRegressor(500, max_depth=1, random_state=0).fit(x[:, None], x)
    assert stats.kstest([tree.tree_.threshold[0] for tree in model.estimators_], "uniform").pvalue > 0.01


@pytest.mark.parametrize("criterion", ["squared_error", "absolute_error", "poisson"])
def test_levels_and_gaps_are_told_apart(criterion):
    random = np.random.default_rng(0)
    level, x = random.integers(7, size=600), random.choice([np.nan, 1, 2], 600)
    X = pl.DataFrame({"level": [str(own) if own else None for own in level], "x": x, "gap": x * 0})
    y = 1 + level * 5 % 7 + 10 * np.nan_to_num(x, nan=1.5)
    model = hg.ExtraTreesRegressor(5, criterion=criterion, max_features=1, random_state=0).fit(X, y)
    np.testing.assert_allclose(model.predict(X), y)


def test_leaves_keep_their_minimum_size():
    X, y = make_friedman1(300, random_state=0)
    leaves = hg.ExtraTreesRegressor(3, min_samples_leaf=7, random_state=0).fit(X, y).apply(X)
    assert min(np.unique(own, return_counts=True)[1].min() for own in leaves.T) == 7
