import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from sklearn import decomposition, discriminant_analysis
from sklearn.datasets import load_breast_cancer, load_digits, load_iris, load_wine

import haogua as hg

WINE, WINE_CLASSES = load_wine(return_X_y=True)


@pytest.mark.parametrize("solver", ["auto", "full", "covariance_eigh", "randomized"])
@pytest.mark.parametrize("whiten", [False, True])
def test_pca_equals_scikit_learn(solver, whiten):
    ours = hg.PCA(4, svd_solver=solver, whiten=whiten, random_state=0).fit(WINE)
    theirs = decomposition.PCA(4, svd_solver="full", whiten=whiten).fit(WINE)
    for name in "components_", "explained_variance_", "explained_variance_ratio_", "singular_values_", "mean_":
        assert_allclose(getattr(ours, name), getattr(theirs, name), rtol=1e-7, atol=1e-9)
    coordinates = theirs.transform(WINE)
    assert_allclose(ours.transform(WINE), coordinates, atol=1e-7)
    assert_allclose(ours.inverse_transform(coordinates), theirs.inverse_transform(coordinates), atol=1e-7)


def test_pca_keeps_enough_components_for_a_share_of_the_variance():
    X = load_digits().data
    for share in 0.5, 0.9, 0.99:
        assert hg.PCA(share).fit(X).n_components_ == decomposition.PCA(share).fit(X).n_components_


def test_pca_of_a_wide_table_needs_no_covariance_matrix():
    X = np.random.default_rng(0).normal(size=(12, 15_000))
    assert_allclose(hg.PCA(3).fit_transform(X), decomposition.PCA(3, svd_solver="full").fit_transform(X), atol=1e-8)
    with pytest.raises(hg.InputError, match=r"15,000 columns.*7\.2 GB"):
        hg.PCA(svd_solver="covariance_eigh").fit(X)


def test_pca_gives_the_table_back_in_its_own_units():
    X = pl.DataFrame({"工资": [1.2e6, 3.4e6, 2.2e6, 9e5], "色泽": ["青绿", "乌黑", "青绿", "青绿"]})
    model = hg.PCA(scale=True).fit(X)
    expected = [[1.2e6, 0, 1], [3.4e6, 1, 0], [2.2e6, 0, 1], [9e5, 0, 1]]
    assert_allclose(model.inverse_transform(model.transform(X)), expected, atol=1e-7)


def test_pca_scales_a_constant_to_zero_and_a_tiny_column_to_unit_variance():
    X = np.c_[np.full(30, 36.6), 1e-12 * np.arange(30)]
    model = hg.PCA(scale=True).fit(X)
    assert_allclose(model.explained_variance_, [30 / 29, 0], atol=1e-12)


def test_pca_shows_the_covariance_and_its_eigenvalues():
    X = pl.DataFrame(load_iris().data, schema=["column", "b", "c", "d"])
    working, covariance = hg.PCA(2).fit(X).explain(), np.cov(X.to_numpy().T)
    assert_allclose(working["covariance"][:, 1:], covariance)
    assert_allclose(working["eigenvalues"]["eigenvalue"], np.linalg.eigvalsh(covariance)[::-1])
    assert working["loadings"].columns == ["column", "component_1", "component_2"]
    assert "scale=True" in str(hg.PCA().fit(WINE).explain())


@pytest.mark.parametrize("load", [load_iris, load_wine, load_breast_cancer, load_digits])
@pytest.mark.parametrize("even_priors", [False, True])
def test_lda_equals_scikit_learn(load, even_priors):
    X, y = load(return_X_y=True)
    priors = np.ones(y.max() + 1) / (y.max() + 1) if even_priors else None
    ours = hg.LinearDiscriminantAnalysis(priors=priors).fit(X, y)
    theirs = discriminant_analysis.LinearDiscriminantAnalysis(priors=priors).fit(X, y)
    signs = np.sign((ours.transform(X) * theirs.transform(X)).sum(axis=0))
    assert_allclose(ours.transform(X) * signs, theirs.transform(X), atol=1e-7)
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-7)
    assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-6)
    for name in "coef_", "intercept_", "means_", "explained_variance_ratio_":
        assert_allclose(getattr(ours, name), getattr(theirs, name), rtol=1e-6, atol=1e-7)


def test_lda_with_more_columns_than_rows_still_classifies():
    random = np.random.default_rng(0)
    y = np.arange(430) % 3
    X = random.normal(size=(430, 100)) + 0.6 * random.normal(size=(3, 100))[y]
    model = hg.LinearDiscriminantAnalysis().fit(X[:30], y[:30])
    peer = discriminant_analysis.LinearDiscriminantAnalysis().fit(X[:30], y[:30])
    assert model.score(X[30:], y[30:]) > max(0.98, peer.score(X[30:], y[30:]))
    assert "singular" in str(model.explain())


def test_lda_ignores_units_and_redundant_columns():
    plain = hg.LinearDiscriminantAnalysis().fit(WINE, WINE_CLASSES)
    X = np.c_[WINE * np.logspace(-9, 9, 13), 2025 - WINE[:, 0], np.full(len(WINE), 36.6)]
    model = hg.LinearDiscriminantAnalysis().fit(X, WINE_CLASSES)
    assert model.shrinkage_ == 0
    assert_allclose(model.predict_proba(X), plain.predict_proba(WINE), atol=1e-8)


def test_lda_shows_scatters_that_sum_to_the_total_and_terms_that_sum_to_the_log_odds():
    X, y = load_iris(return_X_y=True)
    model = hg.LinearDiscriminantAnalysis().fit(X, y)
    within, between = (model.explain()[f"{name}_scatter"][:, 1:].to_numpy() for name in ("within", "between"))
    assert_allclose(within, 49 * sum(np.cov(X[y == label].T) for label in range(3)))
    assert_allclose(within + between, 149 * np.cov(X.T))
    second, first = np.sort(model.predict_log_proba(X[70:71])[0])[-2:]
    assert model.explain_prediction(X[70])["contributions"]["log_odds"].sum() == pytest.approx(first - second)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (hg.PCA(14), "n_features=13"),
        (hg.PCA(0.9, svd_solver="randomized"), "as a count"),
        (hg.LinearDiscriminantAnalysis(3), "at most 2"),
        (hg.LinearDiscriminantAnalysis(priors=[0.5, 0.5]), "3 positive"),
    ],
)
def test_impossible_settings_are_refused(model, message):
    with pytest.raises(hg.InputError, match=message):
        model.fit(WINE, WINE_CLASSES)


def test_a_number_too_large_to_square_is_refused_by_name():
    with pytest.raises(hg.InputError, match='"收入"'):
        hg.PCA().fit(pl.DataFrame({"年龄": [1.0, None, 3.0], "收入": [1.0, 2.0, 1e200]}))
