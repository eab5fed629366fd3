import numpy as np
import pytest
from sklearn.base import clone

import haogua as hg

RANDOM = np.random.default_rng(0)
X, FRESH = np.split(RANDOM.normal(size=(801, 2)), [401])


def exclusive_or(rows):
    return rows[:, 0] * rows[:, 1] > 0


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"activation": "sigmoid", "learning_rate_init": 0.1},
        {"activation": "tanh", "solver": "sgd", "learning_rate_init": 0.2},
        {"batch_norm": True, "hidden_layer_sizes": (16, 16)},
        {"dropout": 0.2, "early_stopping": True, "batch_size": 50},
    ],
)
def test_each_variant_learns_exclusive_or_and_saves(options, tmp_path):
    model = hg.MLPClassifier(24, learning_rate_init=0.02, max_iter=100, random_state=0).set_params(**options)
    hg.save(model.fit(X, exclusive_or(X)), tmp_path / "model.haogua")
    opened = hg.load(tmp_path / "model.haogua")
    assert opened.score(FRESH, exclusive_or(FRESH)) > 0.93
    np.testing.assert_allclose(opened.predict_proba(FRESH[:1]), model.predict_proba(FRESH)[:1])


def test_early_stopping_keeps_the_best_epoch():
    noise = np.random.default_rng(1).normal(size=(120, 20))
    model = hg.MLPRegressor(early_stopping=True, learning_rate_init=0.01, random_state=0).fit(noise[:, 1:], noise[:, 0])
    best = model.explain()["losses"]["held_out_loss"].arg_min() + 1
    assert best < model.n_iter_ < 200
    cut_short = clone(model).set_params(max_iter=best).fit(noise[:, 1:], noise[:, 0])
    np.testing.assert_array_equal(model.coefs_[0], cut_short.coefs_[0])


def test_weight_decay_shrinks_the_weights():
    plain, decayed = (hg.MLPRegressor(8, alpha=alpha, random_state=0).fit(X, X[:, 0]) for alpha in (0, 100))
    assert np.linalg.norm(decayed.coefs_[0]) < 0.7 * np.linalg.norm(plain.coefs_[0])


def test_row_weights_set_the_odds():
    model = hg.MLPClassifier(2, learning_rate_init=0.05, random_state=0).fit(np.zeros((2, 1)), [0, 1], [1, 3])
    assert model.predict_proba([[0]])[0, 1] == pytest.approx(0.75, abs=0.03)


def test_units_change_nothing():
    model = hg.MLPRegressor(8, max_iter=20, random_state=0)
    expected = clone(model).fit(X, X[:, 0] ** 2).predict(FRESH)
    np.testing.assert_allclose(model.fit(X * 1e6, X[:, 0] ** 2 * 1e9).predict(FRESH * 1e6) / 1e9, expected, atol=1e-4)


def test_the_worked_pass_can_be_followed_by_hand():
    model = hg.MLPClassifier(2, "sigmoid", max_iter=5, scale=False, random_state=0).fit(X, exclusive_or(X))
    (first, second), (hidden_biases, bias) = model.coefs_, model.intercepts_
    hidden = 1 / (1 + np.exp(-(X[0] @ first + hidden_biases)))
    output = 1 / (1 + np.exp(-(hidden @ second + bias)))
    error = output - exclusive_or(X)[0]
    deltas = hidden * (1 - hidden) * (second @ error)
    working = model.explain()
    assert working["units"]["output"].to_list() == pytest.approx([*X[0], *hidden, *output])
    assert working["units"]["delta"].to_list()[2:] == pytest.approx([*deltas, *error])
    assert working["gradients"].filter(unit="h1.2")["gradient"].to_list() == pytest.approx(deltas[1] * np.r_[X[0], 1])
    assert output == pytest.approx(model.predict_proba(X[:1])[0, 1])


def test_sensitivities_are_the_gradients_of_the_probability():
    model = hg.MLPClassifier(5, "tanh", batch_norm=True, max_iter=9, scale=False, random_state=0)
    chances = model.fit(X, np.digitize(X[:, 0], [-1, 1])).predict_proba(X[0] + 1e-7 * np.r_[[[0, 0]], np.eye(2)])
    own = chances[:, chances[0].argmax()]
    slopes = model.explain_prediction(X[0])["sensitivity"].sort("input")["slope"]
    assert slopes.to_list() == pytest.approx((own[1:] - own[0]) / 1e-7, rel=1e-4)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"solver": "sgd", "learning_rate_init": 1e3}, "diverged"),
        ({"hidden_layer_sizes": (10**6, 10**6)}, "parameters, over the limit"),
        ({"hidden_layer_sizes": (5, 0)}, "hidden_layer_sizes"),
    ],
)
def test_what_cannot_be_trained_is_named(options, cause):
    with pytest.raises(hg.InputError, match=cause):
        hg.MLPRegressor(random_state=0, **options).fit(X, X[:, 0])


def test_bins_learn_a_step_and_the_slopes_are_those_of_the_columns(tmp_path):
    X = np.random.default_rng(0).normal(size=(1200, 2))
    y = np.sign(np.sin(3 * X[:, 0])) + X[:, 1]
    plain = hg.MLPRegressor(16, learning_rate="cosine", learning_rate_init=0.01, max_iter=30, random_state=0)
    binned = hg.MLPRegressor(**plain.get_params() | {"n_bins": 16}).fit(X[:800], y[:800])
    assert binned.n_iter_ == 30
    assert 1 - binned.score(X[800:], y[800:]) < (1 - plain.fit(X[:800], y[:800]).score(X[800:], y[800:])) / 2
    assert binned.predict([[0, 1e9]]) == pytest.approx(binned.predict([[0, 10]]))

    hg.save(binned, tmp_path / "model")
    row, steps = np.array([0.2, -0.4]), 1e-6 * np.diag(X[:800].std(axis=0))
    slopes = hg.load(tmp_path / "model").explain_prediction(row)["sensitivity"].sort("input")["slope"]
    assert slopes.to_numpy() == pytest.approx((binned.predict(row + steps) - binned.predict(row - steps)) / 2e-6, 1e-4)
