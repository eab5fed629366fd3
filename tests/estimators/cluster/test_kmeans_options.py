"""k-means on sparse tables, and from a function's centres."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import haogua as hg


def topics(n_rows=240):
    random = np.random.default_rng(0)
    is_own = np.arange(n_rows)[:, None] % 3 == np.arange(30) % 3
    X = random.uniform(1, 2, is_own.shape) * (random.random(is_own.shape) < 0.02 + 0.7 * is_own)
    X[:, 0] = 1e9 + random.integers(2, size=n_rows)  # x² − 2xy + y² would lose the other columns beside this one
    return X


@pytest.mark.parametrize("settings", [{}, {"scale": True}, {"init": "random"}, {"n_clusters": "auto"}])
def test_sparse_and_dense_tables_give_one_model(settings):
    X, weights = topics(), np.arange(240) % 4
    dense, model = (
        hg.KMeans(**{"n_clusters": 5, "n_init": 2, "random_state": 0} | settings).fit(given, sample_weight=weights)
        for given in (X, sparse.coo_array(X))
    )
    assert_array_equal(model.labels_, dense.labels_)
    assert_allclose(model.cluster_centers_, dense.cluster_centers_, rtol=1e-12, atol=1e-6)
    assert model.inertia_ == pytest.approx(dense.inertia_)
    assert_allclose(dense.transform(sparse.csr_array(X)), model.transform(X), rtol=1e-6)
    assert_array_equal(model.explain()["sizes"], dense.explain()["sizes"])
    assert str(model.explain_prediction(sparse.csr_array(X[:1])))


def test_threads_do_not_change_a_sparse_fit():
    X = sparse.csr_array(topics(20_000))
    one, two = (hg.KMeans(20, n_init=1, max_iter=3, n_jobs=own, random_state=0).fit(X) for own in (1, 2))
    assert_array_equal(one.cluster_centers_, two.cluster_centers_)


def test_duplicate_sparse_rows_count_once():
    X = sparse.csr_array(np.tile(topics(3), (5, 1)))
    assert hg.KMeans(3, init="random", n_init=1, random_state=0).fit(X).inertia_ == 0
    with pytest.raises(hg.InputError, match="only 3"):
        hg.KMeans(4).fit(X)


@pytest.mark.parametrize("layout", [np.array, sparse.csr_array])
def test_a_function_draws_the_first_centres_in_the_tables_units(layout):
    X = topics()
    drawn = hg.KMeans(4, init=lambda rows, k, random_state: rows[:k], max_iter=1, scale=True).fit(layout(X))
    assert_allclose(
        drawn.cluster_centers_, hg.KMeans(4, init=X[:4], max_iter=1, scale=True).fit(X).cluster_centers_, atol=1e-6
    )
    with pytest.raises(hg.InputError, match="4 rows and 30 columns"):
        hg.KMeans(4, init=lambda rows, k, random_state: rows[:2]).fit(layout(X))
