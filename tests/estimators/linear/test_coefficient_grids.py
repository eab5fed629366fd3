import numpy as np
import polars as pl
import pytest
from sklearn.base import is_classifier

import haogua as hg


def cars(n_rows=1500):
    random = np.random.default_rng(0)
    makes = np.where(random.random(n_rows) < 0.3, "zil", [f"m{code:02}" for code in random.integers(80, size=n_rows)])
    X = pl.DataFrame({"make": ["3typo", *makes[1:]], "score": random.normal(size=n_rows)})
    return X, X["score"].to_numpy() + random.normal(size=n_rows)


@pytest.mark.parametrize(
    ("model", "key"),
    [
        (hg.LinearRegression(), "coefficients"),
        (hg.LinearRegression(), "tests"),
        (hg.Ridge(), "coefficients"),
        (hg.LogisticRegression(), "coefficients"),
        (hg.BayesianLinearRegression(), "posterior"),
        (hg.SVR("linear"), "weights"),
        (hg.Perceptron(max_iter=2), "coefficients"),
    ],
    ids=repr,
)
def test_one_columns_levels_do_not_push_another_column_below_the_cut(model, key):
    X, y = cars()
    grid = model.fit(X, y > 0 if is_classifier(model) else y).explain()[key]
    row = grid["term"].to_list().index("score")
    assert row < (30 if isinstance(model, hg.SVR | hg.Perceptron) else 60) and len(grid) > 80
    assert grid.row(row)[1] == pytest.approx(np.ravel(model.coef_)[-1])


def test_a_rare_first_level_is_not_shown_as_the_reference():
    model = hg.Ridge().fit(*cars())
    fitted = dict(zip(model.coef_names_, model.coef_, strict=True))
    shown = dict(model.explain()["coefficients"].iter_rows())
    assert "make=zil" not in shown
    assert shown["make=3typo"] == pytest.approx(fitted["make=3typo"] - fitted["make=zil"])
