import numpy as np
import polars as pl
import pytest
from sklearn.feature_selection import f_classif, r_regression
from sklearn.metrics import log_loss

import haogua as hg
from haogua.algorithms.feature_selection.screening import marginal_r_squared
from haogua.algorithms.preprocessing.target_encoding import shrunken_means
from haogua.estimators.ensemble.derived_columns import encode_levels


@pytest.fixture
def random():
    return np.random.default_rng(0)


def test_a_ratio_and_a_span_of_days_are_found_and_named(random):
    start = np.datetime64("2020-01-01") + random.integers(1000, size=2000)
    days, debt, income = random.integers(30, size=2000), *random.lognormal(size=(2, 2000))
    X = pl.DataFrame({"debt": debt, "income": income, "start": start, "end": start + days})
    for y, name in (debt / income > 1.3, "debt/income"), (days > 14, "start.elapsed-end.elapsed"):
        model = hg.EngineeredClassifier(random_state=0).fit(X[:1000], y[:1000])
        assert model.explain()["derived"].sort("importance")["column"][-1] == name
        plain = hg.GradientBoostingClassifier(random_state=0).fit(X[:1000], y[:1000])
        own, other = (log_loss(y[1000:], each.predict_proba(X[1000:])) for each in (model, plain))
        assert own < other / 2


def test_a_level_of_noise_tells_nothing_of_its_own_rows_target(random):
    X, y = {"code": random.integers(600, size=1500).astype(str)}, random.normal(size=1500)
    tree = hg.DecisionTreeRegressor(max_depth=1)
    model = hg.EngineeredRegressor(tree, random_state=0).fit(X, y)
    assert model.derived_names_ == ["code.mean", "code.count"]
    _, cross_fitted = encode_levels(model._training(X, y, None), 0)
    assert abs(np.corrcoef(cross_fitted[0], y)[0, 1]) < 0.08
    assert np.corrcoef(model.learned_.state.derived.statistics[0].of(model._encode(X).values[:, 0]), y)[0, 1] > 0.4


def test_means_are_shrunk_as_a_balanced_random_effects_model_says(random):
    levels = np.repeat(np.arange(50), 4)
    y = random.normal(size=50)[levels] + random.normal(size=200)
    means = y.reshape(50, 4).mean(axis=1)
    reliability = 1 - y.reshape(50, 4).var(axis=1, ddof=1).mean() / (4 * means.var(ddof=1))
    expected = [*(y.mean() + reliability * (means - y.mean())), y.mean()]
    assert shrunken_means(levels, y, np.ones(200), 51) == pytest.approx(expected)


def test_a_first_model_carries_a_trend_past_the_training_rows_but_not_after_an_outlier(random):
    X = random.uniform(0, 10, (500, 2))
    y = X[:, 0] + 3 * (X[:, 1] > 5)
    model = hg.EngineeredRegressor(init=hg.Ridge(), n_pairs=0, random_state=0).fit(X, y)
    beyond, absurd = model.predict([[12, 7], [1e9, 7]])
    assert beyond == pytest.approx(15, abs=0.5)
    assert absurd < 25
    working = model.explain_prediction([12, 7])
    assert working["parts"]["sum"][0] == pytest.approx(beyond)


@pytest.mark.parametrize("share_of_zeros", [0, 0.3])
def test_a_log_target_predicts_the_mean_and_not_the_median(random, share_of_zeros):
    X = random.uniform(size=(20_000, 1))
    y = np.exp(X[:, 0] + random.normal(size=20_000)) * (random.random(20_000) >= share_of_zeros)
    model = hg.EngineeredRegressor(hg.LinearRegression(), log_target=True).fit(X, y)
    assert model.predict([[0.5]])[0] == pytest.approx(np.e * (1 - share_of_zeros), rel=0.06)
    with pytest.raises(hg.InputError, match="never negative"):
        model.fit(X, y - 1)


def test_screening_ranks_columns_as_scikit_learn_does(random, tmp_path):
    X, classes = random.normal(size=(90, 300)), np.arange(90) % 3
    X[:, 40] += classes
    ones = np.ones(90)
    assert marginal_r_squared(X, X[:, 40], 0, ones) == pytest.approx(r_regression(X, X[:, 40]) ** 2)
    shares = marginal_r_squared(X, classes, 3, ones)
    assert shares / (1 - shares) * 87 / 2 == pytest.approx(f_classif(X, classes)[0])
    model = hg.EngineeredClassifier(hg.NaiveBayes(), max_columns=5, n_pairs=1).fit(X, classes)
    assert model.estimator_.n_features_in_ == 6
    assert "x40" in model.estimator_.schema_.names
    hg.save(model, tmp_path / "model")
    assert (hg.load(tmp_path / "model").predict_proba(X) == model.predict_proba(X)).all()


def test_weights_by_class_do_not_leak_through_a_levels_count(random):
    X = pl.DataFrame({"x": random.normal(size=4000), "code": random.integers(30, size=4000).astype(str)})
    y = X["x"].to_numpy() + random.logistic(size=4000) > 2
    model = hg.EngineeredClassifier(random_state=0).fit(X[:2000], y[:2000], np.where(y[:2000], 3.0, 0.6))
    assert model.predict(X[2000:])[y[2000:]].mean() > 0.5


def test_constraints_that_derived_columns_would_break_are_refused(random):
    model = hg.EngineeredRegressor(hg.GradientBoostingRegressor(monotonic_cst=[1, 0]))
    with pytest.raises(hg.InputError, match="monotonic_cst"):
        model.fit(random.normal(size=(50, 2)), random.normal(size=50))


def test_columns_that_cannot_share_a_unit_are_not_added(random):
    X = {
        "rooms": random.integers(1, 8, 500),
        "latitude": random.normal(52, 1, 500),
        "area": random.uniform(30, 200, 500),
    }
    y = X["rooms"] + X["latitude"] + X["area"] / 30
    assert set(hg.EngineeredRegressor(random_state=0).fit(X, y).derived_names_) == {"rooms*area", "rooms/area"}
