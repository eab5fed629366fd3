"""What boosting does for speed must not show in its answers: batches of rounds, narrow rows, and one fit for two."""

import numpy as np
import pytest
from sklearn.metrics import log_loss

import haogua as hg
from haogua.algorithms.boosting import local, target_stats

FIXED = {"n_estimators": 30, "early_stopping": False, "random_state": 0}


def table(n_rows, seed=0):
    random = np.random.default_rng(seed)
    X = random.normal(size=(n_rows, 6))
    X[:, 5] = random.integers(40, size=n_rows)
    return X, X[:, 0] * X[:, 1] + np.sin(2 * X[:, 2]) + X[:, 5] % 3 + random.logistic(size=n_rows) / 2


@pytest.mark.parametrize("case", ["two classes", "three classes", "exact fit"])
def test_rounds_in_a_batch_are_the_rounds_one_by_one(monkeypatch, case):
    X, score = table(3000)
    y = np.digitize(score, [1] if case == "two classes" else [0, 2])
    model = hg.GradientBoostingClassifier(**FIXED, subsample=0.6, max_features=3, categorical=[5])
    if case == "exact fit":  # the gradients fall so fast that every guess of their units is bad
        y, model = X[:, 5] % 4, hg.GradientBoostingRegressor(**FIXED, learning_rate=0.97, categorical=[5])
    curve, raw = model.fit(X, y).train_score_, model.contributions(X[:50])
    start = local._LocalRun.__init__

    def stepwise(run, *arguments):
        start(run, *arguments)
        run.batching = None

    monkeypatch.setattr(local._LocalRun, "__init__", stepwise)
    np.testing.assert_array_equal(model.fit(X, y).train_score_, curve)
    np.testing.assert_array_equal(model.contributions(X[:50]), raw)


@pytest.mark.parametrize("max_leaf_nodes", [31, 300])
def test_rows_outside_the_sample_get_the_step_that_prediction_gives_them(max_leaf_nodes):
    X, y = table(9001)
    X[::7, 0] = X[::11, 5] = np.nan
    settings = {"subsample": 0.3, "max_leaf_nodes": max_leaf_nodes, "min_samples_leaf": 2, "categorical": [5]}
    model = hg.GradientBoostingRegressor(**FIXED, **settings).fit(X, y)
    assert -2 * model.train_score_[-1] == pytest.approx(np.mean((model.predict(X) - y) ** 2), rel=1e-9)


@pytest.mark.parametrize("share", [0.5, 0.002])
def test_narrow_rows_learn_classes_as_well_as_wide_ones_on_any_number_of_threads(monkeypatch, share):
    X, score = table(60_000)
    y = score > np.quantile(score, 1 - share)

    def fitted(n_jobs):
        return hg.GradientBoostingClassifier(**FIXED, max_leaf_nodes=4, n_jobs=n_jobs).fit(X, y).predict_proba(X)

    narrow = fitted(1)
    np.testing.assert_array_equal(fitted(3), narrow)
    monkeypatch.setattr(target_stats, "_MIN_ROWS_FOR_NARROW", 10**9)
    wide = fitted(1)
    assert not np.array_equal(wide, narrow)
    assert log_loss(y, narrow) == pytest.approx(log_loss(y, wide), rel=0.01)
    assert narrow[:, 1].mean() == pytest.approx(wide[:, 1].mean(), rel=0.002)


def test_one_huge_target_in_a_long_table_does_not_round_the_others_away():
    X = np.column_stack([np.arange(60_000) == 0, np.arange(60_000) % 2]).astype(float)
    y = np.where(X[:, 0], 1e9, X[:, 1] / 100)
    model = hg.GradientBoostingRegressor(n_estimators=4, learning_rate=1, min_samples_leaf=1, l2_regularization=0)
    np.testing.assert_allclose(model.fit(X, y).predict(X[1:3]), [0.01, 0], atol=1e-6)


@pytest.mark.parametrize("case", ["independent", "groups", "times", "weights", "gamma", "own fraction"])
def test_a_long_table_is_fitted_once_unless_the_held_out_rows_matter(case):
    X, y = table(200_001)
    params = {"gamma": {"loss": "gamma"}, "own fraction": {"validation_fraction": 0.3}}.get(case, {})
    related = {case: np.arange(len(y)) // 50} if case in ("groups", "times") else {}
    related |= {"sample_weight": 1 + np.arange(len(y)) % 3} if case == "weights" else {}
    model = hg.GradientBoostingRegressor(**params, callback=lambda report: report.round == 3, random_state=0)
    assert model.fit(X, np.exp(y / 4), **related).learned_.state.refitted == (case != "independent")


def test_a_long_table_still_learns_a_value_that_few_rows_share():
    random, n_rows = np.random.default_rng(0), 500_000
    X = np.column_stack([random.normal(size=n_rows), random.integers(5, size=n_rows), np.zeros(n_rows)])
    y, effects = X[:, 0] + random.normal(size=n_rows), np.repeat([10, -10, 10, -10], 16)
    X[:64, 1], X[64:72, 2] = 5 + np.arange(64) // 16, 1
    y[:72] += np.append(effects, [30] * 8)
    found = hg.GradientBoostingRegressor(categorical=[1], random_state=0).fit(X, y).predict(X[:72]) - X[:72, 0]
    assert ((found[:64] / effects).reshape(4, 16).mean(axis=1) > 0.3).all()
    assert found[64:].mean() > 20
