from dataclasses import replace
from itertools import combinations

import numpy as np
import polars as pl
import pytest
from sklearn import tree as peer

import haogua as hg
from cases import mixed_table
from haogua.estimators.tree.base import presorted
from haogua.tables.encoding import Encoded


def numbers(n_rows, n_classes=0, seed=0):
    """Values that float32 holds, since scikit-learn rounds to it, and weights that keep class counts from tying."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(n_rows, 5)).astype(np.float32).astype(np.float64)
    y = X[:, 0] * X[:, 1] + X[:, 2] + random.normal(size=n_rows)
    if n_classes:
        y = np.digitize(y, np.quantile(y, np.arange(1, n_classes) / n_classes))
    return X, y, random.uniform(1, 3, n_rows)


def both(n_classes, **parameters):
    name = "DecisionTreeClassifier" if n_classes else "DecisionTreeRegressor"
    return getattr(hg, name)(**parameters), getattr(peer, name)(random_state=0, **parameters)


def prediction(model, X):
    return getattr(model, "predict_proba", model.predict)(X)


KINDS = [(0, "squared_error"), (2, "gini"), (2, "entropy"), (4, "gini"), (4, "entropy")]


@pytest.mark.parametrize(("n_classes", "criterion"), KINDS)
@pytest.mark.parametrize(
    "limit",
    [
        {"max_depth": 3},
        {"max_leaf_nodes": 12},
        {"min_weight_fraction_leaf": 0.02},
        {"min_impurity_decrease": 0.004, "min_weight_fraction_leaf": 0.01},
        {"ccp_alpha": 0.004, "min_weight_fraction_leaf": 0.01},
    ],
)
def test_equals_scikit_learn(n_classes, criterion, limit):
    X, y, weights = numbers(1500, n_classes)
    ours, theirs = (model.fit(X, y, weights) for model in both(n_classes, criterion=criterion, **limit))
    assert (ours.get_n_leaves(), ours.get_depth()) == (theirs.get_n_leaves(), theirs.get_depth())
    new = numbers(500, seed=1)[0]
    np.testing.assert_allclose(prediction(ours, new), prediction(theirs, new), atol=1e-9)
    np.testing.assert_allclose(ours.feature_importances_, theirs.feature_importances_, atol=1e-9)
    np.testing.assert_array_equal(ours.decision_path(new).sum(axis=1), theirs.decision_path(new).sum(axis=1).A1)


@pytest.mark.parametrize("limit", [{"min_samples_leaf": 4}, {"min_samples_split": 9}])
def test_a_tree_grown_as_parallel_subtrees_equals_scikit_learn_at_any_thread_count(limit):
    X, y, _ = numbers(8000)
    ours, theirs = (model.fit(X, y) for model in both(0, **limit))
    assert ours.get_n_leaves() == theirs.get_n_leaves()
    np.testing.assert_allclose(ours.predict(X), theirs.predict(X))
    one, two = (hg.DecisionTreeRegressor(n_jobs=n, max_features=2, random_state=0).fit(X, y) for n in (1, 2))
    assert one.learned_.state.grown.trees.nodes.tobytes() == two.learned_.state.grown.trees.nodes.tobytes()


def test_missing_cells_take_the_side_that_scikit_learn_gives_them():
    X, y, _ = numbers(600)
    X[np.random.default_rng(1).random(X.shape) < 0.15] = np.nan
    ours, theirs = (model.fit(X, y) for model in both(0, max_depth=5, min_samples_leaf=5))
    np.testing.assert_allclose(ours.predict(X), theirs.predict(X))


@pytest.mark.parametrize(("n_classes", "criterion"), KINDS)
def test_the_pruning_path_equals_scikit_learn(n_classes, criterion):
    X, y, weights = numbers(600, n_classes)
    models = both(n_classes, criterion=criterion, min_weight_fraction_leaf=0.01)
    ours, theirs = (model.cost_complexity_pruning_path(X, y, weights) for model in models)
    # With fractional weights, rounding error makes scikit-learn split a few pure nodes, which go first.
    real = np.r_[True, theirs.ccp_alphas[1:] > 1e-15]
    np.testing.assert_allclose(ours.ccp_alphas, theirs.ccp_alphas[real])
    np.testing.assert_allclose(ours.impurities, theirs.impurities[real])
    for alpha, leaves in list(zip(ours.ccp_alphas, ours.n_leaves, strict=True))[::7]:
        assert models[0].set_params(ccp_alpha=alpha).fit(X, y, weights).get_n_leaves() == leaves


@pytest.mark.parametrize("n_classes", [2, 3, 5])
@pytest.mark.parametrize("seed", range(5))
def test_the_best_subset_of_levels_is_found(n_classes, seed):
    random = np.random.default_rng(seed)
    x, y = random.choice(list("abcdefg"), 200), random.integers(n_classes, size=200)
    subsets = (subset for size in (1, 2, 3) for subset in combinations("abcdefg", size))
    best = min(hg.gini(y, np.isin(x, subset)) for subset in subsets)
    stump = hg.DecisionTreeClassifier(max_depth=1).fit({"x": x}, y)
    assert hg.gini(y, stump.apply({"x": x})) == pytest.approx(best)
    assert stump.explain()["gains"]["gini"][0] == pytest.approx(best)


def test_thousands_of_levels_are_told_apart(tmp_path):
    random = np.random.default_rng(0)
    codes = random.integers(3000, size=9000)
    X, y = pl.DataFrame({"店": [f"第{code}家" for code in codes]}), random.normal(size=3000)[codes]
    hg.save(hg.DecisionTreeRegressor().fit(X, y), tmp_path / "tree")
    np.testing.assert_allclose(hg.load(tmp_path / "tree").predict(X), y)


def test_exclusive_or_is_learned_though_no_first_split_gains():
    X, y = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]
    assert hg.DecisionTreeClassifier().fit(X, y).score(X, y) == hg.ID3Classifier().fit(X, y).score(X, y) == 1


@pytest.mark.parametrize("max_depth", [1, None])
def test_a_presorted_table_serves_many_fits(max_depth):
    X, score = mixed_table(300)
    model = hg.DecisionTreeRegressor(max_depth=max_depth)
    plain = model.fit(X, score)._encode(X)
    table = presorted(Encoded(plain.schema, plain.values), 1)
    for y in score, -(score**2):
        working, usual = model.fit(table, y).explain().to_dict(), model.fit(X, y).learned_
        # A presorted table is AdaBoost's, which prints exact thresholds.
        model.learned_ = replace(usual, state=replace(usual.state, rounded_thresholds=None))
        assert working == model.explain().to_dict()
