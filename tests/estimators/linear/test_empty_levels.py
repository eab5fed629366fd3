import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone, is_classifier

import haogua as hg

LEVELS = list("abcde")
RANDOM = np.random.default_rng(0)
TEAMS, YEARS = RANDOM.choice(["b", "d", "e", None], 120).tolist(), RANDOM.normal(size=120)
PAY = YEARS + 7 * (np.array(TEAMS) == "d") + RANDOM.normal(0, 4, 120)


def as_text(teams, years):
    return pl.DataFrame({"team": teams, "years": years})


def as_enum(teams, years):
    return as_text(teams, years).cast({"team": pl.Enum(LEVELS)})


def as_categorical(teams, years):
    return pd.DataFrame({"team": pd.Categorical(teams, LEVELS), "years": years})


@pytest.mark.parametrize("declared", [as_enum, as_categorical])
@pytest.mark.parametrize(
    "model",
    [
        hg.LinearRegression(),
        hg.LinearRegression(fit_intercept=False),
        hg.BayesianLinearRegression(),
        hg.Ridge(),
        hg.Lasso(0.1),
        hg.LogisticRegression(),
        hg.LogisticRegression(np.inf),
        hg.Perceptron(max_iter=5),
    ],
    ids=repr,
)
def test_a_declared_level_without_rows_is_predicted_as_an_unseen_one(model, declared):
    def predictions(frame):
        fitted = clone(model).fit(frame(TEAMS, YEARS), PAY > 2 if is_classifier(model) else PAY)
        methods = [getattr(fitted, name, None) for name in ("decision_function", "predict_interval", "predict")]
        with pytest.warns(hg.HaoguaWarning, match="never saw"):
            return next(filter(None, methods))(frame(LEVELS, np.ones(5)))

    assert_allclose(predictions(declared), predictions(as_text))


def test_a_declared_level_is_kept_for_its_prior_or_for_a_later_batch():
    X, of_c = as_enum(TEAMS, YEARS), as_enum(["c"] * 120, YEARS)
    named = hg.BayesianLinearRegression({"team=c": hg.Normal(30, 1)}).fit(X, PAY)
    assert named.coef_[named.coef_names_.index("team=c")] == pytest.approx(30)
    assert hg.BayesianLinearRegression(prior_from=named).fit(X, PAY).coef_names_ == named.coef_names_
    batched = hg.BayesianLinearRegression().partial_fit(X, PAY).partial_fit(of_c, YEARS + 30)
    assert_allclose(batched.predict(of_c), YEARS + 30, atol=2)
