import numpy as np
import polars as pl
import pytest
from scipy import sparse
from sklearn import feature_selection, linear_model, tree
from sklearn.base import clone
from sklearn.datasets import make_classification, make_regression

import haogua as hg

X, Y = make_regression(120, 9, n_informative=5, noise=5, random_state=0)


@pytest.mark.parametrize(
    "options", [{}, {"threshold": "median"}, {"threshold": "0.5*mean"}, {"threshold": -np.inf, "max_features": 2}]
)
@pytest.mark.parametrize("name", ["Ridge", "Lasso"])
def test_select_from_model_keeps_what_scikit_learn_keeps(name, options):
    ours = hg.SelectFromModel(getattr(hg, name)(), **options).fit(X, Y)
    theirs = feature_selection.SelectFromModel(getattr(linear_model, name)(), **options).fit(X, Y)
    assert ours.get_support().tolist() == theirs.get_support().tolist()
    assert ours.threshold_ == pytest.approx(theirs.threshold_)


@pytest.mark.parametrize(
    "options", [{}, {"n_features_to_select": 2, "step": 3}, {"n_features_to_select": 0.4, "step": 0.3}]
)
def test_rfe_ranks_as_scikit_learn_does(options):
    X, y = make_classification(200, 9, n_informative=5, n_redundant=0, n_classes=3, random_state=1)
    ours = hg.RFE(hg.LogisticRegression(), **options).fit(X, y)
    theirs = feature_selection.RFE(linear_model.LogisticRegression(tol=1e-8), **options).fit(X, y)
    assert ours.ranking_.tolist() == theirs.ranking_.tolist()
    assert ours.n_features_ == theirs.n_features_


@pytest.mark.parametrize(
    "model",
    [hg.Ridge(scale=True), hg.RandomForestRegressor(20), tree.DecisionTreeRegressor(max_depth=5, random_state=0)],
    ids=repr,
)
def test_whole_columns_of_a_mixed_table_are_chosen_whatever_their_units(model):
    random = np.random.default_rng(0)
    city, income = random.choice(list("abcd"), 400), random.normal(5e4, 1e4, 400)
    table = pl.DataFrame(
        {
            "shop": random.choice(list("uvwxyz"), 400),
            "day": np.datetime64("2020-01-01") + random.integers(900, size=400),
            "city": city,
            "tiny": random.normal(0, 1e-4, 400),
            "income": pl.Series(np.where(random.random(400) < 0.05, np.nan, income), nan_to_null=True),
        }
    )
    y = income / 1e4 + 2 * (city == "c") + random.normal(0, 0.3, 400)
    for selector in hg.SelectFromModel(model, random_state=0), hg.RFE(model, n_features_to_select=2, random_state=0):
        assert selector.fit_transform(table, y).columns == ["city", "income"]
        assert "city" in selector.explain().to_text("zh")


def test_a_model_without_importances_is_told_what_to_use():
    with pytest.raises(hg.InputError, match="StepwiseSelector"):
        hg.RFE(hg.KNeighborsRegressor()).fit(X, Y)


@pytest.mark.parametrize(
    "model", [hg.SVC(kernel="linear"), hg.SVR("linear"), hg.Perceptron(random_state=0), hg.Ridge()], ids=repr
)
def test_a_model_that_scales_ranks_columns_by_its_coefficients_on_standardised_ones(model):
    standard, y = (X - X.mean(axis=0)) / X.std(axis=0), Y > 0
    model = clone(model).set_params(scale=True)
    sizes = np.abs(clone(model).fit(standard, y).coef_).ravel()
    selector = hg.SelectFromModel(model).fit(standard * np.geomspace(1e-3, 1e3, 9), y)
    assert selector.threshold_ == pytest.approx(sizes.mean(), rel=1e-3)
    assert selector.get_support().tolist() == (sizes >= sizes.mean()).tolist()


@pytest.mark.parametrize("model", [hg.LogisticRegression(scale=True), linear_model.LogisticRegression()], ids=repr)
def test_a_category_of_many_levels_does_not_win_by_chance(model):
    random = np.random.default_rng(0)
    size, is_ticked = random.normal(size=3000), random.random(3000) < 0.4
    table = {
        "noise": random.choice([f"level {level}" for level in range(50)], 3000),
        "size": size,
        "box": np.where(is_ticked, "yes", None),
    }
    y = 0.45 * size + 0.9 * is_ticked > random.logistic(size=3000)
    assert hg.RFE(model, n_features_to_select=2).fit(table, y).get_feature_names_out().tolist() == ["size", "box"]


def test_a_category_scores_the_standard_deviation_of_its_term():
    city = np.random.default_rng(0).choice(list("abcd"), 200, p=[0.6, 0.25, 0.1, 0.05])
    y = np.select([city == "b", city == "d"], [1.0, -5.0])
    assert hg.SelectFromModel(hg.LinearRegression()).fit({"city": city}, y).threshold_ == pytest.approx(y.std())


def test_the_sparse_coefficients_of_an_svm_rank_as_dense_ones():
    selector, y = hg.RFE(hg.SVC(kernel="linear"), n_features_to_select=3), Y > 0
    assert clone(selector).fit(sparse.csr_array(X), y).ranking_.tolist() == selector.fit(X, y).ranking_.tolist()
