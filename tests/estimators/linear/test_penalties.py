"""The elastic net, L1 logistic regression, `positive=`, warm starts and scikit-learn's other arguments."""

import io

import numpy as np
import polars as pl
import pytest
from sklearn import exceptions, linear_model
from sklearn.base import clone
from sklearn.datasets import make_classification, make_regression

import haogua as hg
from haogua.errors import HaoguaWarning, InputError

pytestmark = pytest.mark.filterwarnings("ignore:.*scale=True")

TIGHT = {"tol": 1e-13, "max_iter": 100_000}


def numbers(n_rows=80, n_columns=12):
    X, y = make_regression(n_rows, n_columns, n_informative=6, noise=20, random_state=0)
    X[:, ::2] *= -1
    return X + 1, y, np.random.default_rng(0).uniform(0.5, 2, n_rows)


def labelled(n_classes, n_rows=150, n_columns=10):
    return make_classification(n_rows, n_columns, n_informative=5, n_classes=n_classes, random_state=0)


@pytest.mark.parametrize("shape", [(80, 12), (20, 60)])
@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("ElasticNet", {"l1_ratio": 0.5}),
        ("ElasticNet", {"l1_ratio": 0.05, "positive": True}),
        ("Lasso", {"positive": True}),
    ],
)
def test_coordinate_descent_has_the_coefficients_and_zeros_of_scikit_learn(name, options, fit_intercept, shape):
    X, y, weights = numbers(*shape)
    ours = getattr(hg, name)(2.0, fit_intercept=fit_intercept, **options).fit(X, y, weights)
    theirs = getattr(linear_model, name)(2.0, fit_intercept=fit_intercept, **options, **TIGHT).fit(X, y, weights)
    np.testing.assert_allclose(np.r_[ours.intercept_, ours.coef_], np.r_[theirs.intercept_, theirs.coef_], atol=1e-6)
    np.testing.assert_array_equal(ours.sparse_coef_.indices, np.flatnonzero(theirs.coef_))


@pytest.mark.parametrize("l1_ratio", [0, 0.5, 1])
def test_the_duality_gap_bounds_the_distance_from_the_minimum(l1_ratio):
    X, y, _ = numbers(20, 60)

    def objective(model):
        penalty = l1_ratio * np.abs(model.coef_).sum() + (1 - l1_ratio) * model.coef_ @ model.coef_ / 2
        return np.mean((y - model.predict(X)) ** 2) / 2 + 0.5 * penalty

    best = hg.ElasticNet(0.5, l1_ratio=l1_ratio).fit(X, y)
    rough = hg.ElasticNet(0.5, l1_ratio=l1_ratio, tol=0.5, max_iter=1).fit(X, y)
    assert rough.dual_gap_ >= objective(rough) - objective(best) > 1e-3
    assert best.dual_gap_ < 1e-5


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize(("name", "tight"), [("LinearRegression", {}), ("Ridge", TIGHT)])
def test_positive_matches_scikit_learn(name, tight, fit_intercept):
    X, y, weights = numbers()
    ours = getattr(hg, name)(positive=True, fit_intercept=fit_intercept).fit(X, y, weights)
    theirs = getattr(linear_model, name)(positive=True, fit_intercept=fit_intercept, **tight).fit(X, y, weights)
    np.testing.assert_allclose(ours.predict(X), theirs.predict(X), atol=1e-2 if tight else 1e-9)
    np.testing.assert_array_equal(ours.coef_ == 0, theirs.coef_ == 0)
    assert ours.coef_.min() == 0 and "There are no tests" in str(ours.explain())


@pytest.mark.parametrize("model", [hg.LinearRegression(), hg.Ridge(1e-6), hg.Lasso(1e-6)], ids=repr)
def test_positive_leaves_the_levels_of_a_category_in_any_order(model):
    X, y = pl.DataFrame({"shop": ["a", "b"] * 4}), [5.0, 1.0] * 4
    model.set_params(positive=True).fit(X, y)
    np.testing.assert_allclose(model.predict(X), y, atol=1e-4)
    assert (model.explain()["coefficients"]["coefficient"][1:] >= 0).all()


def test_ridge_without_a_penalty_is_the_limit_of_ridge():
    X, y, _ = numbers()
    X = np.column_stack([X, 2 * X[:, 0]])
    np.testing.assert_allclose(hg.Ridge(0).fit(X, y).coef_, hg.Ridge(1e-7).fit(X, y).coef_, atol=1e-5)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("l1_ratio", [0.4, 1])
@pytest.mark.parametrize("shape", [(150, 10), (40, 410)])
def test_l1_logistic_regression_meets_the_kkt_conditions(n_classes, l1_ratio, shape):
    X, y = labelled(n_classes, *shape)
    X, weights = X * 2 + 3, np.random.default_rng(0).uniform(0.5, 2, len(y))
    model = hg.LogisticRegression(0.1, l1_ratio=l1_ratio).fit(X, y, weights)
    errors = ((model.predict_proba(X) - np.eye(n_classes)[y]) * weights[:, None])[:, -len(model.coef_) :]
    slopes, is_zero = 0.1 * errors.T @ X + (1 - l1_ratio) * model.coef_, model.coef_ == 0
    assert 0 < is_zero.sum() < is_zero.size and (np.abs(slopes[is_zero]) <= l1_ratio + 1e-5).all()
    np.testing.assert_allclose(slopes[~is_zero], -l1_ratio * np.sign(model.coef_[~is_zero]), atol=1e-5)
    np.testing.assert_allclose(errors.sum(axis=0), 0, atol=1e-5)
    assert np.isnan(model.p_values_).all() and f"not 0: {(~is_zero).sum()} of" in str(model.explain())


@pytest.mark.parametrize(
    ("n_classes", "options"),
    [
        (3, {"solver": "saga", "l1_ratio": 0.5}),
        (2, {"solver": "liblinear", "l1_ratio": 1, "intercept_scaling": 3}),
        (2, {"solver": "liblinear", "intercept_scaling": 0.5}),
    ],
)
def test_logistic_regression_matches_the_named_solver(n_classes, options):
    X, y = labelled(n_classes)
    ours = hg.LogisticRegression(0.2, **options).fit(X + 1, y)
    theirs = linear_model.LogisticRegression(C=0.2, tol=1e-9, max_iter=50_000, random_state=0, **options).fit(X + 1, y)
    np.testing.assert_allclose(ours.coef_, theirs.coef_, atol=1e-5)
    np.testing.assert_allclose(ours.intercept_, theirs.intercept_, atol=1e-5)
    np.testing.assert_array_equal(ours.coef_ == 0, theirs.coef_ == 0)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ({"penalty": "l1"}, {"l1_ratio": 1}),
        ({"penalty": "l2", "l1_ratio": None}, {}),
        ({"penalty": "elasticnet", "l1_ratio": 0.3}, {"l1_ratio": 0.3}),
        ({"penalty": None}, {"C": np.inf}),
    ],
)
def test_penalty_stands_for_l1_ratio_and_c(old, new):
    X, y = labelled(2)
    file = io.BytesIO()
    hg.save(hg.LogisticRegression(**old).fit(X, y), file)
    assert str(hg.load(io.BytesIO(file.getvalue())).explain()) == str(hg.LogisticRegression(**new).fit(X, y).explain())


def test_arguments_that_conflict_are_named():
    X, y = labelled(3)
    with pytest.warns(HaoguaWarning, match="l1_ratio=0.5 has no effect"):
        hg.LogisticRegression(penalty="l2", l1_ratio=0.5).fit(X, y)
    with pytest.warns(HaoguaWarning, match="C=3 has no effect"):
        hg.LogisticRegression(3, penalty=None).fit(X, y)
    with pytest.raises(InputError, match="needs an l1_ratio"):
        hg.LogisticRegression(penalty="elasticnet", l1_ratio=None).fit(X, y)
    with pytest.raises(InputError, match="fits two classes"):
        hg.LogisticRegression(solver="liblinear").fit(X, y)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("options", [{}, {"C": np.inf}, {"l1_ratio": 0.5}, {"multi_class": "ovr"}], ids=str)
def test_two_warm_newton_steps_are_one_fit_of_two(n_classes, options):
    X, y = labelled(n_classes)
    warm = hg.LogisticRegression(max_iter=1, warm_start=True, **options)
    with pytest.warns(exceptions.ConvergenceWarning):
        whole = hg.LogisticRegression(max_iter=2, **options).fit(X, y)
        warm.fit(X, y).fit(X, y)
    np.testing.assert_allclose(warm.decision_function(X), whole.decision_function(X), atol=1e-6)
    assert "previous fit" in str(warm.explain())


def test_a_warm_start_saves_sweeps_and_starts_afresh_on_other_columns():
    X, y, _ = numbers()
    model = hg.ElasticNet(0.1, warm_start=True)
    cold = model.fit(X, y).n_iter_
    assert model.fit(X, y).n_iter_ < cold
    np.testing.assert_array_equal(model.fit(X[:, :5], y).coef_, clone(model).fit(X[:, :5], y).coef_)


def test_singular_values_are_those_of_scikit_learn():
    X, y, weights = numbers()
    ours, theirs = hg.LinearRegression().fit(X, y, weights), linear_model.LinearRegression().fit(X, y, weights)
    np.testing.assert_allclose(ours.singular_, theirs.singular_)
