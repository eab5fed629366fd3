import numpy as np
import polars as pl
import pytest
from sklearn import ensemble
from sklearn.datasets import load_digits, make_friedman1
from sklearn.metrics import r2_score

import haogua as hg
from cases import mixed_table


def test_one_tree_on_all_rows_and_columns_is_scikit_learn_s():
    X, y = make_friedman1(200, noise=1, random_state=0)
    parameters = {"bootstrap": False, "max_features": None, "min_samples_leaf": 8, "min_impurity_decrease": 0.1}
    ours, theirs = (library.RandomForestRegressor(1, **parameters).fit(X, y) for library in (hg, ensemble))
    np.testing.assert_allclose(ours.predict(X), theirs.predict(X))
    np.testing.assert_allclose(ours.feature_importances_, theirs.feature_importances_, atol=1e-9)
    assert not hasattr(ours, "oob_score_")


def test_as_accurate_as_scikit_learn_and_honest_out_of_bag():
    X, y = load_digits(return_X_y=True)
    ours = hg.RandomForestClassifier(random_state=0).fit(X[::2], y[::2])
    theirs = ensemble.RandomForestClassifier(random_state=0).fit(X[::2], y[::2])
    assert ours.score(X[1::2], y[1::2]) > theirs.score(X[1::2], y[1::2]) - 0.01
    assert ours.oob_score_ == pytest.approx(ours.score(X[1::2], y[1::2]), abs=0.02)
    assert ours.oob_score_ == pytest.approx(np.mean(ours.oob_decision_function_.argmax(axis=1) == y[::2]))
    assert ours.explain()["out_of_bag"]["error"][-1] == pytest.approx(1 - ours.oob_score_)


def test_out_of_bag_predictions_line_up_with_the_table():
    (X, y), weights = mixed_table(300), np.arange(300) % 3
    model, used = hg.RandomForestRegressor(random_state=0).fit(X, y, sample_weight=weights), weights > 0
    np.testing.assert_array_equal(np.isnan(model.oob_prediction_), ~used)
    assert model.oob_score_ == pytest.approx(
        r2_score(y[used], model.oob_prediction_[used], sample_weight=weights[used])
    )


@pytest.mark.parametrize("seed", range(3))
def test_a_weak_real_column_outranks_noise_with_500_levels(seed):
    random = np.random.default_rng(seed)
    real = random.integers(2, size=3000)
    X = pl.DataFrame({"noise": random.integers(500, size=3000).astype(str), "real": real, "x": random.random(3000)})
    model = hg.RandomForestClassifier(random_state=0).fit(X, random.random(3000) < 0.35 + 0.3 * real)
    assert model.explain()["importances"]["column"][0] == "real"


@pytest.mark.parametrize("parameters", [{}, {"min_samples_leaf": 30}, {"max_depth": 2, "max_features": None}])
def test_quantiles_follow_a_spread_that_varies(parameters):
    random = np.random.default_rng(0)
    X = np.column_stack([random.integers(2, size=4000), random.random((4000, 3))])
    y = random.normal(10 * X[:, 0], 1 + 4 * X[:, 0])
    # One forest's mean quantile varies by about 0.25 with its seed.
    models = [hg.RandomForestRegressor(random_state=seed, **parameters).fit(X[:2000], y[:2000]) for seed in range(5)]
    quantiles = np.array([model.predict_quantiles(X[2000:], [0.05, 0.5, 0.95]) for model in models])
    wide = X[2000:, 0] == 1
    assert (np.diff(quantiles) >= 0).all()
    np.testing.assert_allclose((y[2000:, None] <= quantiles).mean(axis=1), [[0.05, 0.5, 0.95]] * 5, atol=0.035)
    np.testing.assert_allclose(quantiles[:, wide].mean(axis=(0, 1)), [1.78, 10, 18.22], atol=1)
    np.testing.assert_allclose(quantiles[:, ~wide].mean(axis=(0, 1)), [-1.64, 0, 1.64], atol=0.3)


def test_quantiles_must_be_fractions():
    with pytest.raises(hg.InputError, match="from 0 to 1"):
        hg.RandomForestRegressor(2).fit([[1], [2]], [1, 2]).predict_quantiles([[1]], [5, 95])


def test_a_frequency_table_gives_the_proportions_that_it_counts():
    X = np.repeat([[0, 0], [0, 1], [1, 0], [1, 1]], 2, axis=0)
    counts = [90, 10, 20, 80, 30, 70, 60, 40]
    model = hg.RandomForestClassifier(random_state=0).fit(X, [0, 1] * 4, sample_weight=counts)
    np.testing.assert_allclose(model.predict_proba(X[::2])[:, 1], [0.1, 0.8, 0.7, 0.4], atol=0.02)


def test_a_large_batch_which_is_walked_in_another_order_gets_each_row_s_own_prediction():
    X, y = mixed_table(3000)
    model = hg.RandomForestRegressor(20, random_state=0).fit(X, y)
    assert len(model.learned_.state.trees[0].nodes) > 3000
    in_pieces = np.concatenate([model.predict(piece) for piece in X.iter_slices(500)])
    np.testing.assert_array_equal(model.predict(X), in_pieces)


def test_the_working_counts_each_column_s_splits():
    X = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
    model = hg.RandomForestRegressor(3, bootstrap=False, max_features=None).fit(X, X @ [10, 1])
    assert model.explain()["importances"]["splits", "roots", "mean_depth"].rows() == [(3, 3, 0), (6, 0, 1)]
