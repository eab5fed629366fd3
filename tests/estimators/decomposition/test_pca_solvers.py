"""PCA on sparse tables, its truncated solvers and its likelihood."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse, stats
from sklearn import decomposition

import haogua as hg


def table(n_rows, n_columns):
    """Sparse, but for a column far from 0, whose variance x² − x̄² would lose."""
    random = np.random.default_rng(0)
    X = random.exponential(size=(n_rows, n_columns)) * (random.random((n_rows, n_columns)) < 0.1)
    X[:, 3] = 1e8 + random.integers(3, size=n_rows)
    return X


@pytest.mark.parametrize("shape", [(400, 40), (30, 90), (400, 320), (250, 500)])
@pytest.mark.parametrize("solver", ["auto", "arpack", "covariance_eigh", "full"])
@pytest.mark.parametrize("scale", [False, True])
def test_a_sparse_table_gives_the_full_svd_of_the_dense_one(shape, solver, scale):
    X, weights = table(*shape), np.arange(shape[0]) % 3
    exact = hg.PCA(4, svd_solver="full", scale=scale).fit(X, sample_weight=weights)
    model = hg.PCA(4, svd_solver=solver, scale=scale).fit(sparse.csc_array(X), sample_weight=weights)
    assert_allclose(model.explained_variance_ratio_, exact.explained_variance_ratio_, rtol=1e-6)
    assert_allclose(model.transform(sparse.csr_array(X)), exact.transform(X), atol=1e-5)
    assert_allclose(model.score_samples(sparse.csr_array(X)), exact.score_samples(X), rtol=1e-6)
    assert_allclose(*(own.explain()["covariance"].to_numpy()[:, 1:].astype(float) for own in (model, exact)), atol=1e-6)


@pytest.mark.parametrize("unit", [1, 1e-30])
def test_arpack_is_exact_and_the_randomized_solver_improves_with_its_settings(unit):
    X = table(300, 250) * unit
    exact = hg.PCA(5, svd_solver="full").fit(X).explained_variance_

    def error(given, **settings):
        return np.abs(hg.PCA(5, random_state=0, **settings).fit(given).explained_variance_ / exact - 1).max()

    for given in X, sparse.csr_array(X):
        assert error(given, svd_solver="arpack") < 1e-7
        assert error(given, svd_solver="randomized", iterated_power=0) > 0.1
        assert error(given, svd_solver="randomized", iterated_power=60) < 1e-6
        assert error(given, svd_solver="randomized", iterated_power=0, n_oversamples=250) < 1e-6


def test_a_sparse_table_of_zeros_has_no_variance():
    assert not hg.PCA(2).fit(sparse.csr_array((400, 500))).explained_variance_.any()


@pytest.mark.parametrize(
    "model", [hg.PCA(2), hg.KMeans(2, n_init=1, max_iter=3, random_state=0)], ids=["pca", "kmeans"]
)
def test_memory_follows_the_stored_cells(model, tmp_path):
    X = sparse.random_array((20_000, 10_000), density=3e-4, rng=0, format="csr")
    X.data[:2] = 30, 20
    model.fit(X[:500])  # compiles
    tracemalloc.start()
    coordinates = model.fit(X).transform(X)
    model.explain()
    hg.save(model, tmp_path / "model.haogua")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 50e6  # the dense table is 1,600 MB
    assert np.array_equal(hg.load(tmp_path / "model.haogua").transform(X), coordinates)


def test_all_components_of_a_large_sparse_table_are_refused():
    with pytest.raises(hg.InputError, match="small count"):
        hg.PCA().fit(sparse.eye_array(30_000, format="csr"))


@pytest.mark.parametrize("count", [2, 6])
@pytest.mark.parametrize("whiten", [False, True])
def test_the_likelihood_is_that_of_a_gaussian_with_the_models_covariance(count, whiten):
    X = np.random.default_rng(0).normal(size=(80, 6)) * np.arange(1, 7)
    model, peer = hg.PCA(count, whiten=whiten).fit(X), decomposition.PCA(count).fit(X)
    assert_allclose(model.get_covariance(), peer.get_covariance())
    assert_allclose(model.get_precision(), peer.get_precision())
    assert_allclose(model.score_samples(X), stats.multivariate_normal(peer.mean_, peer.get_covariance()).logpdf(X))
    assert model.score(X) == pytest.approx(peer.score(X))
    with pytest.raises(hg.InputError, match="no likelihood"):
        hg.PCA().fit(np.c_[X, X]).score(np.c_[X, X])


def test_mle_chooses_as_scikit_learn_does():
    random, counts = np.random.default_rng(0), set()
    for _ in range(30):
        X = random.normal(size=(60, 9)) * (1 + random.exponential(size=9) ** 2)
        counts.add(count := hg.PCA("mle").fit(X).n_components_)
        assert count == decomposition.PCA("mle").fit(X).n_components_
    assert len(counts) > 3
