import numpy as np
import polars as pl
import pytest
from sklearn.ensemble import HistGradientBoostingRegressor

import haogua as hg

RANDOM = np.random.default_rng(0)
X = pl.DataFrame({"a": RANDOM.normal(size=400), "b": RANDOM.normal(size=400), "c": RANDOM.choice(list("xyz"), 400)})
Y = (X["a"] * X["b"] + X["a"] ** 2 + X["a"]).to_numpy() + RANDOM.normal(0, 0.2, 400)


def swept(predict):
    return np.array([predict(X[:30].with_columns(a=pl.lit(value))) for value in np.linspace(-3, 3, 40)])


def test_the_winner_is_monotonic():
    model = hg.AutoClassifier(monotonic_cst={"a": 1}).fit(X, Y > 1)
    steps = np.diff(swept(model.predict_proba)[..., 1], axis=0)
    assert steps.min() >= 0
    assert steps.max() > 0


def test_the_winner_has_no_interaction():
    effects = np.diff(swept(hg.AutoRegressor(interaction_cst="no_interactions").fit(X, Y).predict), axis=0)
    assert np.ptp(effects, axis=1).max() < 1e-9 < np.abs(effects).max()


def test_candidates_of_which_none_keeps_the_constraint_are_refused():
    model = hg.AutoRegressor(candidates=["ridge", ("theirs", HistGradientBoostingRegressor())], monotonic_cst={"a": 1})
    with pytest.raises(hg.InputError, match="None of the candidates"):
        model.fit(X, Y)


def test_a_candidates_own_constraint_is_not_replaced():
    mine = "mine", hg.GradientBoostingRegressor(monotonic_cst={"b": -1})
    with pytest.raises(hg.InputError, match="has its own monotonic_cst"):
        hg.AutoRegressor(candidates=[mine], monotonic_cst={"a": 1}).fit(X, Y)
