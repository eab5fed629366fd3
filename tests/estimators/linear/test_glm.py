import tracemalloc

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import linear_model
from sklearn.exceptions import ConvergenceWarning

import haogua as hg

FAMILIES = {
    "poisson": (hg.PoissonRegressor, {}, sm.families.Poisson()),
    "gamma": (hg.GammaRegressor, {}, sm.families.Gamma(sm.families.links.Log())),
    "compound": (hg.TweedieRegressor, {"power": 1.5}, sm.families.Tweedie(var_power=1.5)),
    "quasi-Poisson": (hg.TweedieRegressor, {"power": 1}, sm.families.Tweedie(var_power=1)),
    "inverse Gaussian": (hg.TweedieRegressor, {"power": 3}, sm.families.InverseGaussian(sm.families.links.Log())),
    "normal": (hg.TweedieRegressor, {}, sm.families.Gaussian()),
    "log normal": (hg.TweedieRegressor, {"link": "log"}, sm.families.Gaussian(sm.families.links.Log())),
}
ignore_units = pytest.mark.filterwarnings("ignore::haogua.HaoguaWarning")


def policies(n_rows=400, *, zeros=True):
    random = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "age": random.uniform(18, 80, n_rows),
            "value": random.lognormal(10, 0.5, n_rows),
            "region": random.choice(["east", "north", "west"], n_rows),
        }
    )
    offset = np.log(random.uniform(0.2, 2, n_rows))
    means = np.exp(1 - 0.01 * X["age"] + 1e-5 * X["value"] + 0.5 * (X["region"] == "west") + offset).to_numpy()
    return X, random.poisson(means) if zeros else random.gamma(8, means / 8), offset


def dummies(X, **options):
    return pd.get_dummies(X, dtype=float, **options).to_numpy()


def reference(X, y, family, **options):
    model = sm.GLM(y, sm.add_constant(dummies(X, drop_first=True)), family, **options)
    return model.fit(tol=1e-13, use_t=not isinstance(family, sm.families.Poisson))


def assert_same_tests(model, theirs):
    ours = model.confidence_intervals()
    assert_allclose(ours["estimate"], theirs.params, rtol=1e-5)
    assert_allclose(ours["standard_error"], theirs.bse, rtol=1e-5)
    assert_allclose(ours["p_value"], theirs.pvalues, rtol=1e-3, atol=1e-20)


@pytest.mark.filterwarnings("ignore::RuntimeWarning:statsmodels")
@pytest.mark.parametrize("name", FAMILIES)
def test_maximum_likelihood_is_that_of_statsmodels(name):
    cls, parameters, family = FAMILIES[name]
    X, y, offset = policies(zeros=name in ("poisson", "compound", "quasi-Poisson"))
    weights = np.arange(len(y)) % 3 + 1
    model = cls(alpha=0, **parameters).fit(X, y, weights, offset=offset)
    theirs = reference(X, y, family, offset=offset, freq_weights=weights)
    assert_same_tests(model, theirs)
    assert_allclose([model.deviance_, model.null_deviance_], [theirs.deviance, theirs.null_deviance], rtol=1e-7)
    assert_allclose(model.dispersion_, theirs.pearson_chi2 / theirs.df_resid, rtol=1e-6)
    assert_allclose(model.predict(X, offset=offset), theirs.mu, rtol=1e-5)
    assert_allclose(model.score(X, y, weights, offset=offset), 1 - theirs.deviance / theirs.null_deviance, rtol=1e-6)
    if name in ("poisson", "gamma", "normal"):
        assert_allclose([model.log_likelihood_, model.aic_], [theirs.llf, theirs.aic], rtol=1e-7)


def test_a_rate_weighted_by_exposure_is_a_count_with_an_offset():
    X, y, offset = policies()
    exposure = np.exp(offset) / 4
    rates = hg.PoissonRegressor(0).fit(X, y / exposure, exposure)
    assert_same_tests(rates, reference(X, y, sm.families.Poisson(), exposure=exposure))


def test_long_exposures_as_weights_do_not_hide_overdispersion():
    X, y, offset = policies()
    y, exposure = 5 * y, 100 * np.exp(offset)
    theirs = reference(X, y, sm.families.Poisson(), exposure=exposure)
    rates = hg.TweedieRegressor(1, alpha=0).fit(X, y / exposure, exposure)
    assert_allclose(rates.dispersion_, theirs.pearson_chi2 / theirs.df_resid, rtol=1e-6)
    assert "Overdispersion" in hg.PoissonRegressor(0).fit(X, y / exposure, exposure).explain().to_text("en")


@pytest.mark.parametrize("size", [0.25, 40])
def test_fractional_weights_are_precision_weights(size):
    X, y, offset = policies(zeros=False)
    weights = np.exp(offset) * size
    model, theirs = hg.GammaRegressor(0).fit(X, y, weights), reference(X, y, FAMILIES["gamma"][2], var_weights=weights)
    assert_same_tests(model, theirs)
    as_counts = reference(X, y, FAMILIES["gamma"][2], freq_weights=weights / weights.mean())
    assert_allclose(model.log_likelihood_, as_counts.llf)


@ignore_units
@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("power", [0, 1, 1.5, 2, 3])
def test_a_penalised_fit_is_that_of_scikit_learn(power, fit_intercept):
    X, y, offset = policies(zeros=False)
    X, weights = X.assign(age=X["age"] / 50, value=X["value"] / 3e4), np.exp(offset)
    parameters = {"power": power, "alpha": 0.1, "fit_intercept": fit_intercept}
    ours = hg.TweedieRegressor(**parameters).fit(X, y, weights)
    theirs = linear_model.TweedieRegressor(**parameters, tol=1e-10, max_iter=1000).fit(dummies(X), y, weights)
    assert_allclose(np.r_[ours.intercept_, ours.coef_], np.r_[theirs.intercept_, theirs.coef_], atol=1e-5)
    assert_allclose(ours.score(X, y, weights), theirs.score(dummies(X), y, weights), atol=1e-6)
    assert np.isnan(ours.p_values_).all()


@pytest.mark.parametrize("parameters", [{"alpha": 0}, {"alpha": 0.1, "scale": True}])
def test_units_do_not_matter(parameters):
    X, y, _ = policies(zeros=False)
    moved = X.assign(age=X["age"] * 1e-9, value=X["value"] * 1e6 + 1e15)
    plain, other = hg.GammaRegressor(**parameters).fit(X, y), hg.GammaRegressor(**parameters).fit(moved, y * 1e12)
    assert_allclose(other.predict(moved), plain.predict(X) * 1e12, rtol=1e-7)
    assert other.n_iter_ == plain.n_iter_ < 10


def test_tests_use_the_complete_rows_with_their_offsets():
    X, y, offset = policies()
    X.loc[::7, "age"] = np.nan
    model, kept = hg.PoissonRegressor(0).fit(X, y, offset=offset), X["age"].notna().to_numpy()
    assert_same_tests(model, reference(X[kept], y[kept], sm.families.Poisson(), offset=offset[kept]))
    assert model.n_complete_rows_ == kept.sum()


def test_an_aliased_column_gets_zero_and_leaves_its_twin_untested():
    X, y, _ = policies()
    plain, model = hg.PoissonRegressor(0).fit(X, y), hg.PoissonRegressor(0).fit(X.assign(months=X["age"] * 12), y)
    assert_allclose(model.coef_, [*plain.coef_, 0], rtol=1e-8)
    assert_allclose(model.standard_errors_, [np.nan, *plain.standard_errors_[1:], np.nan], rtol=1e-8)
    assert "Redundant" in model.explain().to_text("en")


def test_a_wide_table_gets_the_smallest_coefficients():
    X, y = np.random.default_rng(0).normal(size=(6, 10)), np.arange(1.0, 7)
    assert_allclose(hg.GammaRegressor(0, fit_intercept=False).fit(X, y).coef_, np.linalg.pinv(X) @ np.log(y), atol=1e-8)


@pytest.mark.parametrize("power", [1, 1.5])
def test_a_level_without_events_is_named_and_the_other_tests_stand(power):
    X, y, _ = policies()
    X.loc[:4, "region"], y[:5] = "south", 0
    model = hg.PoissonRegressor(0) if power == 1 else hg.TweedieRegressor(power, alpha=0)
    rest = model.fit(X[5:], y[5:]).standard_errors_
    with pytest.warns(hg.HaoguaWarning, match='by "region=south", so'):
        model.fit(X, y)
    assert_allclose(model.standard_errors_, np.insert(rest, 3, np.nan), rtol=1e-6 if power == 1 else 0.01)
    assert model.predict(X[:1]) < 1e-6


@pytest.mark.parametrize(("n_columns", "alpha"), [(20, 0), (20, 0.01), (300, 0), (300, 0.01)])
def test_a_sparse_table_gives_the_dense_model(n_columns, alpha):
    random = np.random.default_rng(0)
    X = sparse.random_array((1500, n_columns), density=0.1, rng=random).tocsr()
    y = random.poisson(np.exp(1 + X @ random.normal(0, 0.2, n_columns)))
    thin, dense = (hg.PoissonRegressor(alpha, scale=True).fit(table, y) for table in (X, X.toarray()))
    assert_allclose(thin.standard_errors_, dense.standard_errors_, rtol=1e-7)
    assert_allclose(thin.predict(X.toarray()), dense.predict(X), rtol=1e-6)
    scaled = X.toarray() / X.toarray().std(axis=0)
    theirs = linear_model.PoissonRegressor(alpha=alpha, solver="newton-cholesky", tol=1e-10).fit(scaled, y)
    assert_allclose(thin.predict(X), theirs.predict(scaled), rtol=1e-5)


def test_a_large_sparse_table_is_never_made_dense():
    random = np.random.default_rng(0)
    X, y = sparse.random_array((5000, 10_000), density=0.001, rng=random).tocsr(), random.poisson(2, 5000)
    tracemalloc.start()
    hg.PoissonRegressor(0.01).fit(X, y).predict(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 40e6


def test_the_workings_add_up_to_the_prediction():
    X, y, offset = policies()
    X.loc[0, "age"] = np.nan
    model = hg.PoissonRegressor(0.01, scale=True).fit(X, y, offset=offset)
    working, expected = model.explain_prediction(X[:1], offset=0.5), model.predict(X[:1], offset=0.5)[0]
    assert_allclose(np.exp(working["contributions"]["contribution"].sum() + 0.5), expected)
    assert f"= {expected:.5g}" in working.to_text("en")
    assert "fitted with offsets" in model.explain_prediction(X[:1]).to_text("en")


def test_ratios_and_overdispersion_are_shown():
    X, y, offset = policies()
    working = hg.PoissonRegressor(0).fit(X, y, offset=offset).explain()
    ratios, theirs = working["ratios"], reference(X, y, sm.families.Poisson(), offset=offset)
    assert ratios["increase"].to_list() == [1, 1, 1000, 1, 1]
    assert_allclose(ratios.select("low", "high"), np.exp(theirs.conf_int() * ratios.select("increase").to_numpy()))
    assert "Overdispersion" not in working.to_text("en")
    assert "Overdispersion" in hg.PoissonRegressor(0).fit(X, 3 * y, offset=offset).explain().to_text("en")


@pytest.mark.parametrize(
    ("model", "y", "offset", "message"),
    [
        (hg.PoissonRegressor(), [1, -1, 2], None, "negative target"),
        (hg.PoissonRegressor(), [0, 0, 0], None, "mean isn't"),
        (hg.GammaRegressor(), [1, 0, 2], None, "has zeros"),
        (hg.PoissonRegressor(), [1, 1, 2], [0, 1], "offset must have"),
        (hg.PoissonRegressor(), [1, 1, 2], [365, 30, 9000], "logarithm of the exposure"),
    ],
)
def test_bad_input_is_refused(model, y, offset, message):
    with pytest.raises(hg.InputError, match=message):
        model.fit([[1.0], [2.0], [4.0]], y, offset=offset)


def test_a_fit_that_stops_short_warns_and_has_no_tests():
    X, y, _ = policies()
    with pytest.warns(ConvergenceWarning):
        assert np.isnan(hg.PoissonRegressor(0, max_iter=1).fit(X, y).p_values_).all()
