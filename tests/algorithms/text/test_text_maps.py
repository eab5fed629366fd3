import numpy as np
import pytest
from scipy import sparse
from sklearn.decomposition import PCA
from sklearn.linear_model import Ridge

from haogua.algorithms.text import scores
from haogua.algorithms.text.components import principal_directions
from haogua.algorithms.text.covariates import covariates_of
from haogua.algorithms.text.product import SparseProduct

N = 600
ROWS = np.arange(N)


@pytest.fixture
def matrix():
    left, right = (sparse.random_array(shape, density=0.1, rng=0, format="csr") for shape in [(N, 40), (40, 60)])
    return SparseProduct(left, right)


def dense(matrix):
    return (matrix.left @ matrix.right).toarray()


def test_scores_are_those_of_scikit_learns_ridge_on_the_other_folds(matrix, monkeypatch):
    monkeypatch.setattr(scores, "_TOL", 1e-9)
    monkeypatch.setattr(scores, "_ALPHAS", (3.0,))  # which is the covariates' too
    X, random = dense(matrix), np.random.default_rng(0)
    other, weights, folds = random.normal(size=(N, 1)), random.uniform(0.5, 2, N), ROWS % 5
    y, both = X @ random.normal(size=(60, 2)) + other + random.normal(size=(N, 2)), np.hstack([X, other])
    found = scores.cross_fitted_scores(matrix, sparse.csr_array(other), y, weights, folds, ROWS)
    np.testing.assert_allclose(found.coefficients, Ridge(3).fit(both, y, weights).coef_.T[:60], atol=1e-6)
    rows = folds != 2
    coefficients = Ridge(3).fit(both[rows], y[rows], weights[rows]).coef_.T[:60]
    centred = X[~rows] - np.average(X[rows], axis=0, weights=weights[rows])
    np.testing.assert_allclose(found.out_of_fold[~rows], centred @ coefficients, atol=1e-6)


def test_a_strong_column_hides_no_weak_words_and_lends_them_no_credit(matrix):
    random = np.random.default_rng(0)
    by_text, other, noise = dense(matrix) @ random.normal(size=60), random.normal(size=N), random.normal(0, 0.3, N)

    def fit(y, column):
        covariates = covariates_of([(column, False), (ROWS % 3.0, True)], y[:, None])
        return scores.cross_fitted_scores(matrix, covariates, y[:, None], np.ones(N), ROWS % 5, ROWS)

    assert np.corrcoef(fit(by_text + 10 * other + noise, other).out_of_fold[:, 0], by_text)[0, 1] > 0.8
    assert fit(by_text + noise, by_text) is None


def test_components_are_scikit_learns(matrix):
    expected = PCA(3, svd_solver="full").fit(dense(matrix)).components_
    np.testing.assert_allclose(principal_directions(matrix, np.ones(N), 3).T, expected, atol=0.01)
