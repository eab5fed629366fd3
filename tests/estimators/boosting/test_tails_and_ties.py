"""Binned models on long tails, rare values and tied targets."""

import numpy as np
import pytest

import haogua as hg


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("model", [hg.RandomForestRegressor(30), hg.GradientBoostingRegressor(min_samples_leaf=1)])
def test_a_long_tail_is_told_from_the_rows_before_it(model, sign):
    x = sign * np.r_[np.arange(1.0, 1997), 3000, 6000, 12000, 24000]
    model.set_params(random_state=0).fit(x[:, None], x)
    assert model.predict([[sign * 1990.0]])[0] == pytest.approx(sign * 1990, rel=0.1)


@pytest.mark.parametrize("count", [12, 22])
@pytest.mark.parametrize("kind", ["whole", "continuous", "category"])
def test_boosting_learns_a_rare_value(kind, count):
    random, is_rare = np.random.default_rng(0), np.arange(20_000) < count
    x = np.where(is_rare, 0, random.uniform(10, 100, 20_000))
    column = {"whole": x.round(), "continuous": x, "category": (x // 10).astype(str)}[kind]
    X, y = {"x": column, "noise": random.normal(size=20_000)}, 100 * is_rare + random.normal(size=20_000)
    predicted = hg.GradientBoostingRegressor(random_state=0).fit(X, y).predict(X)
    assert predicted[is_rare].mean() == pytest.approx(100, abs=10)


@pytest.mark.parametrize("n_estimators", ["auto", 100])
@pytest.mark.parametrize(("quantile", "sign"), [(0.1, 1), (0.9, -1)])
def test_a_quantile_of_a_mostly_zero_target(quantile, sign, n_estimators):
    random = np.random.default_rng(0)
    X = random.uniform(size=(1000, 2))
    y = sign * np.where(X[:, 0] > 0.92, random.normal(500, 20, 1000), 0)
    model = hg.GradientBoostingRegressor(n_estimators, loss="quantile", quantile=quantile, random_state=0).fit(X, y)
    assert model.predict([[0.98, 0.5], [0.3, 0.5]]) == pytest.approx([sign * (500 - 1.28 * 20), 0], abs=30)


@pytest.mark.parametrize("n_estimators", ["auto", 100])
@pytest.mark.parametrize("quantile", [0.05, 0.95, None])
def test_every_step_of_a_target_of_few_values_is_reached(quantile, n_estimators):
    X = np.random.default_rng(0).uniform(size=(2000, 2))
    y = 10 * (X[:, 0] > 0.5) + 5 * (X[:, 1] > 0.8)
    loss = "quantile" if quantile else "absolute_error"
    model = hg.GradientBoostingRegressor(n_estimators, loss=loss, quantile=quantile, random_state=0).fit(X, y)
    assert model.predict([[0.2, 0.3], [0.2, 0.9], [0.8, 0.3], [0.8, 0.9]]) == pytest.approx([0, 5, 10, 15], abs=0.5)
