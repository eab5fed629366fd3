import numpy as np
import polars as pl
import pytest
from sklearn.datasets import make_classification, make_friedman1
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

import haogua as hg
from cases import mixed_table
from haogua.algorithms.tree.model.flat import LEAF

PLAIN = {
    "learning_rate": 0.1,
    "max_leaf_nodes": 6,
    "min_samples_leaf": 10,
    "l2_regularization": 1.0,
    "early_stopping": False,
}


@pytest.mark.parametrize("n_classes", [2, 3])
def test_classifier_equals_scikit_learn_where_no_value_is_binned(n_classes):
    X, y = make_classification(240, 6, n_informative=4, n_classes=n_classes, flip_y=0.2, random_state=0)
    weights = np.random.default_rng(0).uniform(1, 1.001, len(y))  # breaks ties between splits
    ours = hg.GradientBoostingClassifier(15, **PLAIN).fit(X, y, sample_weight=weights)
    theirs = HistGradientBoostingClassifier(max_iter=15, **PLAIN).fit(X, y, sample_weight=weights)
    np.testing.assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-5)


@pytest.mark.parametrize("loss", ["squared_error", "poisson"])
def test_regressor_equals_scikit_learn_where_no_value_is_binned(loss):
    X, y = make_friedman1(240, noise=1, random_state=0)
    ours = hg.GradientBoostingRegressor(20, loss=loss, **PLAIN).fit(X, y.clip(0))
    theirs = HistGradientBoostingRegressor(max_iter=20, loss=loss, **PLAIN).fit(X, y.clip(0))
    np.testing.assert_allclose(ours.predict(X), theirs.predict(X), rtol=1e-5)


def test_quantile_loss_covers_its_share():
    X, y = make_friedman1(4000, noise=3, random_state=0)
    model = hg.GradientBoostingRegressor(loss="quantile", quantile=0.8, random_state=0).fit(X[:2000], y[:2000])
    assert np.mean(y[2000:] <= model.predict(X[2000:])) == pytest.approx(0.8, abs=0.06)


@pytest.mark.parametrize("n_rows", [300, 1000])
@pytest.mark.parametrize("loss", ["absolute_error", "huber"])
def test_robust_losses_resist_outliers(loss, n_rows):
    X, y = make_friedman1(n_rows, random_state=0)
    spoiled = np.where(np.arange(n_rows) % 25 == 0, 1e4, y)
    assert hg.GradientBoostingRegressor(loss=loss, random_state=0).fit(X, spoiled).score(X, y) > 0.85


def test_early_stopping_keeps_the_best_round():
    X, y = make_friedman1(600, noise=5, random_state=0)
    model = hg.GradientBoostingRegressor(
        500, learning_rate=0.3, early_stopping=True, n_iter_no_change=7, tol=0, random_state=0
    )
    losses = model.fit(X, y).explain()["losses"]
    assert losses["held_out_loss"].arg_min() == model.n_estimators_ == len(losses) - 8


def test_defaults_do_not_chase_noise():
    random = np.random.default_rng(0)
    X = pl.DataFrame({"x": random.normal(size=2000), "code": random.integers(500, size=2000).astype(str)})
    model = hg.GradientBoostingClassifier(random_state=0).fit(X, random.integers(2, size=2000))
    assert np.abs(model.predict_proba(X) - 0.5).mean() < 0.05


def test_defaults_do_not_learn_duplicates_of_noise():
    random = np.random.default_rng(0)
    X, y = random.normal(size=(900, 5)), random.integers(2, size=900)
    model = hg.GradientBoostingClassifier(random_state=0).fit(np.tile(X[:300], (3, 1)), np.tile(y[:300], 3))
    assert np.abs(model.predict_proba(X[300:]) - 0.5).mean() < 0.1


def test_a_given_number_of_rounds_is_fitted_and_its_loss_recorded():
    X, y = mixed_table(300)
    model = hg.GradientBoostingRegressor(37, subsample=0.5, random_state=0).fit(X, y)
    losses = model.explain()["losses"]["training_loss"]
    assert model.n_estimators_ == 37
    assert [losses[0], losses[37]] == pytest.approx([y.var(), np.mean((model.predict(X) - y) ** 2)])


def test_limits_on_trees():
    X, y = mixed_table(500)

    def first_tree(**parameters):
        return hg.GradientBoostingRegressor(1, random_state=0, **parameters).fit(X, y).learned_.state.trees[0]

    assert len(first_tree(max_depth=2, max_leaf_nodes=None).nodes) == 7
    assert first_tree(min_samples_leaf=0.2, max_leaf_nodes=None).weights.min() >= 100
    assert first_tree(min_split_gain=1e6).nodes["kind"].tolist() == [LEAF]
    assert first_tree(subsample=0.5).weights[0] == pytest.approx(250, abs=40)


def test_class_weight_is_a_weight_on_rows():
    X, score = mixed_table(200)
    y = np.where(score > 4, "是", "否")
    weighted = hg.GradientBoostingClassifier(10).fit(X, y, sample_weight=np.where(y == "是", 3, 1))
    by_class = hg.GradientBoostingClassifier(10, class_weight={"是": 3}).fit(X, y)
    np.testing.assert_array_equal(by_class.predict_proba(X), weighted.predict_proba(X))
    balanced = hg.GradientBoostingClassifier(1, class_weight="balanced", min_split_gain=1e9).fit(X, y)
    np.testing.assert_allclose(balanced.predict_proba(X), 0.5)


def test_the_working_of_a_small_table_shows_each_round_s_gradients():
    table = hg.datasets.load("regression_tree")
    X, y = table.drop("y"), table["y"].to_numpy()
    parameters = {"learning_rate": 1.0, "max_leaf_nodes": 2, "l2_regularization": 0.0}
    gradients = hg.GradientBoostingRegressor(3, **parameters).fit(X, y).explain()["gradients"]
    np.testing.assert_allclose(gradients["round_1"], y.mean() - y)
    np.testing.assert_allclose(gradients["round_2"], np.repeat([5.06, 8.176], 5) - y)


@pytest.mark.parametrize(
    ("parameters", "y", "message"),
    [
        ({"learning_rate": -1}, [1, 2, 3], r"learning_rate.*a number in \(0, inf\), not -1"),
        ({"max_depth": 2.5}, [1, 2, 3], "max_depth.*whole number"),
        ({"loss": "poisson"}, [1, -2, 3], "never negative"),
        ({"learning_rate": 1e9}, [1, 2, 3], "diverged"),
    ],
)
def test_bad_settings_are_named(parameters, y, message):
    with pytest.raises(hg.InputError, match=message):
        hg.GradientBoostingRegressor(**parameters).fit([[1], [2], [3]], y)


def test_rows_that_repeat_by_nature_are_learned():
    X = np.random.default_rng(0).integers(2, size=(1000, 2))
    assert hg.GradientBoostingClassifier(random_state=0).fit(X, X[:, 0] ^ X[:, 1]).score(X, X[:, 0] ^ X[:, 1]) == 1


def test_a_frequency_table_is_learned_as_well_as_the_rows_that_it_counts():
    random = np.random.default_rng(0)
    X = random.integers(0, 4, (20_000, 3))
    chances = 1 / (1 + np.exp(-(X[:, 0] - 1.5) * (X[:, 1] - 1.5)))
    tally, counts = np.unique(np.c_[X, random.random(len(X)) < chances], axis=0, return_counts=True)
    model = hg.GradientBoostingClassifier(random_state=0).fit(tally[:, :3], tally[:, 3], sample_weight=counts)
    assert np.abs(model.predict_proba(X)[:, 1] - chances).mean() < 0.03


def test_large_weights_do_not_make_a_small_table_pass_for_a_large_one():
    X, y = make_friedman1(700, noise=3, random_state=0)
    weights = np.random.default_rng(0).uniform(0.5, 1.5, 400)
    usual, large = (
        hg.GradientBoostingRegressor(random_state=0).fit(X[:400], y[:400], sample_weight=weights * unit)
        for unit in (1, 3000)
    )
    assert large.score(X[400:], y[400:]) > usual.score(X[400:], y[400:]) - 0.02
