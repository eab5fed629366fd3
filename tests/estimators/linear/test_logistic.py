import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from sklearn import linear_model
from sklearn.multiclass import OneVsRestClassifier

import haogua as hg
from haogua.algorithms.linear import solvers

SOLVERS = ["newton", "gradient", "lbfgs"]


def sample(n_classes, n_rows=200):
    random = np.random.default_rng(0)
    X = random.normal(size=(n_rows, 3)) + random.normal(size=(n_rows, 1))
    y = (X @ random.normal(size=(3, n_classes)) + random.gumbel(size=(n_rows, n_classes))).argmax(axis=1)
    return X * [1, 20, 0.1] + [0, 100, 1], y


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("n_classes", [2, 3])
def test_maximum_likelihood_agrees_with_statsmodels(solver, n_classes):
    X, y = sample(n_classes)
    model = hg.LogisticRegression(np.inf, solver=solver).fit(X, y)
    peer, others = sm.MNLogit(y, sm.add_constant(X)).fit(disp=False, tol=1e-12), slice(1 - n_classes, None)
    assert_allclose(np.c_[model.intercept_, model.coef_][others], peer.params.T, rtol=1e-6)
    assert_allclose(model.standard_errors_[others], peer.bse.T[:, 1:], rtol=1e-6)
    assert_allclose(model.p_values_[others], peer.pvalues.T[:, 1:], rtol=1e-4)
    assert_allclose(model.odds_ratios_[others], np.exp(peer.params.T[:, 1:]), rtol=1e-5)
    assert_allclose([model.log_likelihood_, model.aic_, model.bic_], [peer.llf, peer.aic, peer.bic])
    intervals = model.confidence_intervals().filter(pl.col("class") > 0)["low", "high"]
    assert_allclose(intervals, peer.conf_int().reshape(-1, 2), rtol=1e-5)


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize(("n_classes", "intercept"), [(2, True), (4, True), (3, False)])
def test_a_penalty_agrees_with_scikit_learn_and_gives_no_tests(solver, n_classes, intercept):
    (X, y), shared = sample(n_classes), {"C": 0.3, "fit_intercept": intercept, "class_weight": "balanced"}
    model = hg.LogisticRegression(solver=solver, **shared).fit(X, y)
    peer = linear_model.LogisticRegression(solver="newton-cholesky", tol=1e-12, **shared).fit(X, y)
    assert_allclose(model.coef_, peer.coef_, atol=1e-5)
    assert_allclose(model.decision_function(X), peer.decision_function(X), atol=1e-4)
    assert np.isnan([*model.p_values_.ravel(), *model.standard_errors_.ravel(), model.aic_]).all()


@pytest.mark.parametrize("n_classes", [2, 12])
def test_using_the_hessian_saves_most_steps_and_changes_no_prediction(n_classes, monkeypatch):
    random = np.random.default_rng(0)
    X = random.normal(size=(1500, 40)).cumsum(axis=1)
    y = (X @ random.normal(size=(40, n_classes)) / 10 + random.gumbel(size=(1500, n_classes))).argmax(axis=1)
    quick = hg.LogisticRegression(solver="lbfgs").fit(X, y)
    monkeypatch.setattr(solvers, "_MAX_HESSIAN_PARAMS", 0)
    plain = hg.LogisticRegression(solver="lbfgs").fit(X, y)
    assert 3 * quick.n_iter_[0] < plain.n_iter_[0]
    assert_allclose(quick.predict_proba(X), plain.predict_proba(X), atol=1e-5)


def test_one_vs_rest_agrees_with_scikit_learn():
    X, y = sample(3)
    peer = OneVsRestClassifier(linear_model.LogisticRegression(solver="newton-cholesky", tol=1e-12)).fit(X, y)
    model = hg.LogisticRegression(multi_class="ovr").fit(X, y)
    assert_allclose(model.predict_proba(X), peer.predict_proba(X), atol=1e-6)
    assert model.explain()["steps"]["class"].n_unique() == 3


def test_a_long_table_starts_from_a_sample_and_ends_at_the_same_fit():
    X, y = sample(2, 90_000)
    model = hg.LogisticRegression(np.inf).fit(X, y)
    assert "sample of the rows" in model.explain().to_text(width=500)
    assert_allclose(model.coef_[0], sm.Logit(y, sm.add_constant(X)).fit(disp=False).params[1:], rtol=1e-7)


@pytest.mark.parametrize("solver", SOLVERS)
def test_separation_is_named_with_no_p_values(solver):
    with pytest.warns(hg.HaoguaWarning, match='Separation.*"x"'):
        model = hg.LogisticRegression(np.inf, solver=solver).fit({"x": [1, 2, 3, 4, 5, 6]}, [0, 0, 0, 1, 1, 1])
    assert np.isnan(model.p_values_).all()
    assert model.predict({"x": [3, 4]}).tolist() == [0, 1]
    assert "tests" not in model.explain()


@pytest.mark.parametrize("n_classes", [2, 3])
def test_one_level_that_has_one_class_is_separation_too(n_classes):
    X, y = sample(n_classes)
    group = np.where((y == 1) & (np.arange(200) < 9), "稀有", "普通")
    with pytest.warns(hg.HaoguaWarning, match='by "组=稀有", so'):
        model = hg.LogisticRegression(np.inf).fit({"x": X[:, 0], "组": group}, y)
    assert np.isnan(model.p_values_[:, 1]).all()
    common = group == "普通"
    peer = sm.MNLogit(y[common], sm.add_constant(X[common, 0])).fit(disp=False)
    assert_allclose(model.p_values_[1 - n_classes :, 0], peer.pvalues[1], rtol=1e-5)
    assert 'No test for "组=稀有": in the rows tested, each takes part' in model.explain().to_text(width=500)


def test_a_separated_level_is_not_taken_as_the_reference():
    X, y = sample(2)
    group = np.where((y == 1) & (np.arange(200) < 9), "a", np.where(np.arange(200) % 2, "b", "c"))
    with pytest.warns(hg.HaoguaWarning, match="regress --firth"):
        model = hg.LogisticRegression(np.inf).fit({"x": X[:, 0], "g": group}, y)
    rest = group != "a"
    peer = sm.Logit(y[rest], sm.add_constant(np.c_[X[:, 0], group == "c"][rest])).fit(disp=False)
    assert_allclose(model.p_values_[0], [peer.pvalues[1], np.nan, peer.pvalues[2]], rtol=1e-5)
    assert model.coef_names_ == ["x", "g=a", "g=c"]


def test_a_steep_fit_with_any_overlap_is_not_separation():
    x = np.arange(200.0)
    y = (x > 100) ^ np.isin(x, [100, 101])
    peer = sm.Logit(y, sm.add_constant(x)).fit(disp=False)
    assert_allclose(hg.LogisticRegression(np.inf).fit(x[:, None], y).p_values_[0], peer.pvalues[1], rtol=1e-5)


def test_tests_use_complete_rows_and_skip_collinear_columns():
    X, y = sample(2)
    X[:20, 1] = np.nan
    model = hg.LogisticRegression(np.inf).fit(np.c_[X, 2025 - X[:, 0]], y)
    peer = sm.Logit(y[20:], sm.add_constant(X[20:])).fit(disp=False)
    assert_allclose(model.p_values_[0], [np.nan, *peer.pvalues[2:], np.nan], rtol=1e-5)
    assert model.n_complete_rows_ == 180


def test_no_tests_with_class_weights_or_before_convergence():
    X, y = sample(2)
    assert np.isnan(hg.LogisticRegression(np.inf, class_weight="balanced").fit(X, y).p_values_).all()
    with pytest.warns(hg.HaoguaWarning, match="max_iter"):
        assert np.isnan(hg.LogisticRegression(np.inf, max_iter=1).fit(X, y).p_values_).all()


@pytest.mark.parametrize("model", [hg.LogisticRegression(np.inf), hg.LogisticRegression(scale=True)])
def test_other_units_only_rescale_the_coefficients(model):
    (X, y), units = sample(3), np.array([1e6, 1, 1e-6])
    coefficients, p_values = model.fit(X, y).coef_, model.p_values_
    assert_allclose(model.fit(X * units, y).coef_ * units, coefficients, rtol=1e-6)
    assert_allclose(model.p_values_, p_values, rtol=1e-5)


def test_the_working_lists_newtons_steps_as_done_by_hand():
    X, y = sample(2)
    steps, rows, terms = hg.LogisticRegression(np.inf).fit(X, y).explain()["steps"], sm.add_constant(X), np.zeros(4)
    assert len(steps) > 4
    for shown in steps["b0", "b1", "b2", "b3"].rows():
        assert_allclose(shown, terms, atol=1e-8)
        proba = 1 / (1 + np.exp(-rows @ terms))
        terms = terms + np.linalg.solve(rows.T * proba * (1 - proba) @ rows, (y - proba) @ rows)


def test_separation_that_filled_in_cells_hide_is_still_named():
    X, y = sample(2)
    group = np.where((y == 1) & (np.arange(200) < 9), "稀有", "普通").astype(object)
    group[np.flatnonzero(y == 0)[:30]] = None
    model = hg.LogisticRegression(np.inf).fit({"x": X[:, 0], "组": group}, y)
    assert np.isnan(model.p_values_).tolist() == [[False, True]]
    assert 'separated by "组=稀有".' in model.explain().to_text(width=500)


def test_an_odds_ratio_near_one_is_also_given_for_a_larger_increase():
    random = np.random.default_rng(0)
    income = random.normal(0, 30_000, 500)
    y = 2e-5 * income + random.logistic(size=500) > 0
    working = hg.LogisticRegression(np.inf).fit({"income": income}, y).explain()
    term, increase, *ratios = working["scaled_odds_ratios"].row(0)
    expected = sm.Logit(y, sm.add_constant(income / 1000)).fit(disp=0)
    assert (term, increase) == ("income", 1000)
    assert_allclose(ratios, np.exp([expected.params[1], *expected.conf_int()[1]]), rtol=1e-6)


def test_counts_of_weighted_rows_are_called_sums_of_weights():
    X, y = sample(2)
    X[:10, 0] = np.nan
    text = " ".join(str(hg.LogisticRegression(np.inf).fit(X, y, np.full(200, 3)).explain()).split())
    assert "570 of 600. If the rows have weights, these are sums of weights." in text
