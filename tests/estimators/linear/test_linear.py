import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from sklearn import linear_model
from sklearn.model_selection import KFold

import haogua as hg


def staff(n_rows=80, seed=0):
    random = np.random.default_rng(seed)
    X = pd.DataFrame({"years": random.uniform(0, 30, n_rows), "team": random.choice(["a", "b", "c"], n_rows)})
    return X, 2000 + 50 * X["years"] + 300 * (X["team"] == "c") + random.normal(0, 200, n_rows)


def numbers(n_rows, n_columns):
    random = np.random.default_rng(0)
    X = (random.normal(size=(n_rows, n_columns)) + random.normal(size=(n_rows, 1))) * random.uniform(0.5, 5, n_columns)
    return X + 3, X[:, :3] @ [2, -1, 0.5] + random.normal(size=n_rows)


@pytest.mark.parametrize("intercept", [True, False])
def test_least_squares_agrees_with_statsmodels(intercept):
    X, y = staff()
    model = hg.LinearRegression(fit_intercept=intercept).fit(X, y)
    peer = smf.ols("y ~ team + years" + ("" if intercept else " - 1"), X.assign(y=y)).fit()
    order = [*([0] if intercept else []), 3, *range(intercept, 3)]
    table = model.confidence_intervals(0.9)[not intercept :]
    assert model.coef_names_ == ["years", *["team=a", "team=b", "team=c"][intercept:]]
    assert_allclose(table["estimate"], peer.params.iloc[order])
    assert_allclose(model.standard_errors_, peer.bse.iloc[order[intercept:]])
    assert_allclose(model.p_values_, peer.pvalues.iloc[order[intercept:]], rtol=1e-6)
    assert_allclose(table["low", "high"], peer.conf_int(0.1).iloc[order])
    assert_allclose([model.log_likelihood_, model.aic_, model.bic_], [peer.llf, peer.aic, peer.bic])
    assert_allclose(model.predict_interval(X, 0.8), peer.get_prediction(X).conf_int(obs=True, alpha=0.2))
    if intercept:
        assert_allclose([model.r2_, model.adjusted_r2_], [peer.rsquared, peer.rsquared_adj])


def test_a_weight_of_two_is_the_row_twice_in_the_tests_too():
    (X, y), weights = numbers(30, 3), np.tile([1, 2, 3], 10)
    peer = sm.OLS(y.repeat(weights), sm.add_constant(X.repeat(weights, axis=0))).fit()
    assert_allclose(hg.LinearRegression().fit(X, y, weights).standard_errors_, peer.bse[1:])


def test_tests_come_from_the_complete_rows_and_say_how_many():
    X, y = numbers(50, 3)
    X[:7, 0] = np.nan
    model, peer = hg.LinearRegression().fit(X, y), sm.OLS(y[7:], sm.add_constant(X[7:])).fit()
    assert model.n_complete_rows_ == 43
    assert_allclose(model.p_values_, peer.pvalues[1:], rtol=1e-6)
    assert_allclose(model.explain()["tests"]["estimate"], peer.params)
    assert "43 of 50" in model.explain().to_text(width=500)
    filled = np.where(np.isnan(X), np.nanmean(X, axis=0), X)
    assert_allclose(model.coef_, linear_model.LinearRegression().fit(filled, y).coef_)


@pytest.mark.parametrize("model", [hg.LinearRegression(), hg.BayesianLinearRegression()])
def test_intervals_cover_rows_with_a_missing_cell(model):
    X, y = staff(3000)
    model.fit(X[:500], y[:500])
    for rows in X[500:], X[500:].assign(years=np.nan):
        low, high = model.predict_interval(rows, 0.9).T
        assert 0.86 < np.mean((low < y[500:]) & (y[500:] < high)) < 0.97


def test_a_redundant_column_is_named_and_what_it_overlaps_gets_no_test():
    X, y = numbers(40, 3)
    table = pl.DataFrame({"年龄": X[:, 0], "出生年": 2025 - X[:, 0], "体温": [36.6] * 40, "工龄": X[:, 1]})
    model, alone = hg.LinearRegression().fit(table, y), hg.LinearRegression().fit(table["年龄", "工龄"], y)
    assert_allclose(model.coef_, [alone.coef_[0], 0, 0, alone.coef_[1]])
    assert_allclose(model.p_values_, [np.nan, np.nan, np.nan, alone.p_values_[1]])
    assert 'earlier columns: "出生年", "体温".' in model.explain().to_text(width=500)


def test_a_difference_of_two_timestamps_is_redundant_despite_their_rounding():
    random = np.random.default_rng(0)
    start, lasting = 1.7e9 + random.uniform(0, 1e4, 50), random.uniform(0, 100, 50)
    model = hg.LinearRegression().fit(np.c_[start, start + lasting, lasting], random.normal(size=50))
    assert model.rank_ == 2


def test_a_wide_table_gets_the_smallest_exact_fit_and_no_tests():
    X, y = numbers(10, 30)
    model = hg.LinearRegression().fit(X, y)
    assert_allclose(model.coef_, linear_model.LinearRegression().fit(X, y).coef_)
    assert np.isnan(model.p_values_).all()
    with pytest.raises(hg.InputError, match="no interval"):
        model.predict_interval(X)


def test_a_tick_or_a_blank_is_a_yes_or_no():
    model = hg.LinearRegression().fit({"会员": ["√", None] * 3}, [5, 1, 5.1, 1.1, 4.9, 0.9])
    assert_allclose(model.predict({"会员": ["√", None]}), [5, 1])
    assert model.n_complete_rows_ == 6


@pytest.mark.parametrize(
    "model",
    [hg.LinearRegression(), hg.Ridge("cv", scale=True), hg.Lasso("cv", scale=True), hg.BayesianLinearRegression()],
)
def test_other_units_only_rescale_the_coefficients(model):
    (X, y), units = numbers(40, 3), np.array([1e6, 1, 1e-6])
    coefficients, p_values = model.fit(X, y).coef_, getattr(model, "p_values_", 0)
    assert_allclose(model.fit(X * units, y).coef_ * units, coefficients, rtol=1e-6)
    assert_allclose(getattr(model, "p_values_", 0), p_values, rtol=1e-6)


def test_one_column_is_derived_from_the_centred_sums():
    working = hg.LinearRegression().fit({"x": [1, 2, 3, 6]}, [2, 1, 5, 8]).explain()
    assert_allclose(working["sums"].row(0), [3, 4, 14, 19])
    assert_allclose(working["rows"]["product"], [4, 3, 0, 12], atol=1e-12)
    assert "= 19 / 14" in str(working)


def test_contributions_add_up_to_the_prediction():
    X, y = staff()
    model = hg.Ridge().fit(X, y)
    for row in {"years": 3.0, "team": "c"}, {"years": None, "team": None}:
        total = model.explain_prediction(row)["contributions"]["contribution"].sum()
        assert total == pytest.approx(model.predict([row])[0])


@pytest.mark.parametrize("shape", [(60, 8), (20, 50)])
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize(("name", "alpha"), [("Ridge", 0.01), ("Ridge", 30), ("Lasso", 0.02), ("Lasso", 1)])
def test_penalties_agree_with_scikit_learn(name, alpha, intercept, shape):
    (X, y), weights = numbers(*shape), np.resize([1.0, 2.5], shape[0])
    model = getattr(hg, name)(alpha, fit_intercept=intercept).fit(X, y, weights)
    peer = getattr(linear_model, name)(alpha, fit_intercept=intercept, tol=1e-13, max_iter=10**6).fit(X, y, weights)
    assert_allclose(np.r_[model.intercept_, model.coef_], np.r_[peer.intercept_, peer.coef_], atol=1e-6)
    assert ((model.coef_ == 0) == (peer.coef_ == 0)).all()


def test_cross_validation_agrees_with_scikit_learn():
    X, y = numbers(60, 12)
    model = hg.Lasso("cv", cv=KFold(4)).fit(X, y)
    cv_scores = model.explain()["cross_validation"]
    peer = linear_model.LassoCV(alphas=cv_scores["alpha"].to_numpy(), cv=KFold(4), tol=1e-12, max_iter=10**5).fit(X, y)
    assert_allclose(cv_scores["squared_error"], peer.mse_path_.mean(axis=1), rtol=1e-6)
    assert model.alpha_ == peer.alpha_ < hg.Lasso("cv_1se", cv=KFold(4)).fit(X, y).alpha_


def test_the_lasso_path_reaches_zero_and_the_ridge_path_never_does():
    X, y = numbers(60, 6)
    lasso, ridge = hg.Lasso(0.3).fit(X, y), hg.Ridge("cv").fit(X, y)
    path = lasso.explain()["path"]
    assert (path["coefficient"][:6] == 0).all()
    assert_allclose(path.filter(alpha=0.3)["coefficient"], lasso.coef_, atol=1e-8)
    assert (ridge.explain()["path"]["coefficient"] != 0).all()
    assert "tests" not in lasso.explain()


def test_bad_input_is_refused_by_name():
    X, y = numbers(20, 3)
    with pytest.raises(hg.InputError, match="between 0 and 1"):
        hg.LinearRegression().fit(X, y).predict_interval(X, 95)
    for model in hg.LinearRegression(), hg.LogisticRegression():
        with pytest.raises(hg.InputError, match=r"x1.*overflow"):
            model.fit(X * [1, 1e200, 1], (y > 0) * 1.0)
    with pytest.warns(hg.HaoguaWarning, match="max_iter"):
        hg.Lasso(1e-4, max_iter=1).fit(*numbers(20, 50))


def test_redundant_columns_are_found_far_along_a_wide_table():
    X, y = numbers(300, 100)
    X[:, 40], X[:, 70], X[:, 99] = 7.0, X[:, 3] - 2 * X[:, 69], X[:, 50]
    model, redundant, overlapped = hg.LinearRegression().fit(X, y), [40, 70, 99], [3, 50, 69]
    peer = sm.OLS(y, sm.add_constant(np.delete(X, redundant, axis=1))).fit()
    assert_allclose(np.delete(model.coef_, redundant), peer.params[1:], atol=1e-11)
    assert np.flatnonzero(np.isnan(model.p_values_)).tolist() == sorted(redundant + overlapped)
    errors = np.delete(model.standard_errors_, redundant)
    assert_allclose(errors, np.where(np.isnan(errors), np.nan, peer.bse[1:]))


@pytest.mark.parametrize(
    "model", [hg.LinearRegression(), hg.Lasso(scale=True), hg.BayesianLinearRegression()], ids=repr
)
def test_numbers_whose_squares_leave_the_range_of_a_float_are_refused(model):
    X, y = numbers(20, 3)
    with pytest.raises(hg.InputError, match=r"x1.*vanish"):
        model.fit(X * [1, 1e-200, 1], y)
    if hasattr(model, "predict_interval"):
        with pytest.raises(hg.InputError, match=r"x2.*overflow"):
            model.fit(X, y).predict_interval([[1, 1, 1e200]])


@pytest.mark.parametrize("splits", [[1, 2, 3], [([0, 1], [99])], [([0], [1], [2])], [([0.5], [1])]])
def test_malformed_splits_are_refused(splits):
    with pytest.raises(hg.InputError, match="a pair of lists"):
        hg.Ridge("cv", cv=splits).fit(*numbers(20, 3))


@pytest.mark.parametrize("cv", [None, 5])
def test_frequency_weights_get_about_the_penalty_of_its_rows(cv):
    random = np.random.default_rng(0)
    cells, proba = np.eye(12), random.uniform(0.2, 0.8, 12)
    yes = random.binomial(100, proba)
    X, y, counts = np.r_[cells, cells], np.repeat([1.0, 0.0], 12), np.r_[yes, 100 - yes]
    model = hg.Ridge("cv", cv=cv, random_state=0).fit(X, y, counts)
    assert np.abs(model.predict(cells) - yes / 100).max() < 0.06
