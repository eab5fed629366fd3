"""A prediction doesn't depend on the columns' units, or a warning says that it does."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.metrics import adjusted_rand_score

import haogua as hg

GROUPS = np.repeat([0, 1, 2], 200)
X = np.array([[0, 0], [6, 0], [0, 6]])[GROUPS] + np.random.default_rng(0).normal(size=(600, 2))

pytestmark = pytest.mark.filterwarnings("error::haogua.HaoguaWarning")


@pytest.mark.parametrize("unit", [1e-30, 1e-4, 1e9])
@pytest.mark.parametrize("shape", ["full", "tied", "diag", "spherical"])
def test_a_mixture_is_the_same_in_any_unit(shape, unit):
    usual, other = (hg.GaussianMixture(3, covariance_type=shape, random_state=0).fit(X * own) for own in (1, unit))
    assert adjusted_rand_score(GROUPS, other.labels_) > 0.95
    assert_allclose(other.covariances_ / unit**2, usual.covariances_, atol=1e-8)


@pytest.mark.parametrize(
    "table",
    [
        X * [1, 500],
        X + np.array([[0, 0], [0, 0], [1e7, 1e7]])[GROUPS],
        X.round(),
        np.c_[X * 1e-5, np.ones(600)],
        {"a": X[:, 0] / 500, "b": X[:, 1] / 500, "idle": np.tile(["甲", "乙"], 300)},
    ],
    ids=["two units", "a far group", "whole numbers", "a constant", "a category"],
)
def test_a_mixture_finds_its_groups(table):
    model = hg.GaussianMixture("auto", random_state=0).fit(table)
    assert model.n_clusters_ == 3 and adjusted_rand_score(GROUPS, model.labels_) > 0.95


@pytest.mark.parametrize("n_columns", [1, 2, 4])
@pytest.mark.parametrize("shape", ["full", "diag"])
def test_no_component_collapses_onto_whole_numbers(shape, n_columns):
    cloud = np.random.default_rng(0).normal(size=(600, n_columns)).round()
    assert hg.GaussianMixture("auto", covariance_type=shape, random_state=0).fit(cloud).n_clusters_ == 1


def test_one_component_has_the_table_s_covariance():
    table = np.c_[GROUPS == 0, GROUPS > 0, GROUPS, X] * 1.0
    assert_allclose(hg.GaussianMixture().fit(table).covariances_[0], np.cov(table.T, ddof=0), atol=1e-4)


@pytest.mark.parametrize(
    "model",
    [
        *(hg.KMeans(3), hg.GaussianMixture(3), hg.DBSCAN(), hg.AgglomerativeClustering(), hg.PCA(), hg.MDS()),
        *(hg.KNeighborsClassifier(), hg.SVC(), hg.Ridge(), hg.Lasso(), hg.LogisticRegression(), hg.Perceptron()),
    ],
    ids=repr,
)
@pytest.mark.filterwarnings("ignore:(?!The spread of):haogua.HaoguaWarning")
def test_spreads_a_thousandfold_apart_are_named(model):
    table = {"rate": X[:, 0] / 100, "income": X[:, 1] * 100, "constant": np.ones(600)}
    with pytest.warns(hg.HaoguaWarning, match="income.*rate.*scale=True"):
        clone(model).fit(table, GROUPS)
    clone(model).set_params(scale=True).fit(table, GROUPS)
    clone(model).fit(table | {"income": X[:, 1]}, GROUPS)


@pytest.mark.parametrize(
    "model",
    [hg.Ridge(0), hg.LogisticRegression(np.inf), hg.KNeighborsClassifier(metric="gower"), hg.LinearRegression()],
    ids=repr,
)
def test_a_model_that_does_not_depend_on_units_is_silent(model):
    model.fit(X * [1e-2, 1e2], np.arange(600) % 2)
