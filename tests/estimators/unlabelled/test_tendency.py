import numpy as np
import pytest
from sklearn.datasets import load_iris, load_wine, make_circles, make_moons

from haogua.algorithms.cluster.tendency import has_clusters
from haogua.algorithms.preparation.design import design_matrix, learn_design

RANDOM, N = np.random.default_rng(0), 600
SHARED, SIDE = RANDOM.normal(size=(N, 1)), RANDOM.integers(2, size=(N, 1))


def judged(values, n_categories=0):
    values = np.asarray(values, float)
    level_counts = np.where(np.arange(values.shape[1]) < n_categories, values.max(axis=0) + 1, 0).astype(int)
    design = learn_design(values, level_counts, np.ones(len(values)), scale=True)
    return has_clusters(design_matrix(design, values), design, 0)


@pytest.mark.parametrize(
    "table",
    [
        pytest.param((RANDOM.normal(size=(N, 20)),), id="normal"),
        pytest.param((RANDOM.random((N, 2)),), id="uniform"),
        pytest.param((RANDOM.lognormal(size=(N, 4)),), id="skewed"),
        pytest.param((SHARED + 0.2 * RANDOM.normal(size=(N, 5)),), id="correlated"),
        pytest.param((np.round(SHARED + 0.6 * RANDOM.normal(size=(N, 4))).clip(-2, 2),), id="ratings"),
        pytest.param((np.c_[RANDOM.integers(3, size=(N, 3)), RANDOM.random((N, 2))], 3), id="unrelated categories"),
        pytest.param((np.ones((N, 2)),), id="constant"),
        pytest.param((make_moons((150, 0), noise=0.05, random_state=0)[0],), id="one moon"),
    ],
)
def test_one_cloud_has_no_clusters(table):
    assert not judged(*table)


@pytest.mark.parametrize(
    "table",
    [
        pytest.param((load_iris().data,), id="iris"),
        pytest.param((load_wine().data,), id="wine"),
        pytest.param((make_circles(1000, factor=0.4, noise=0.05, random_state=0)[0],), id="rings"),
        pytest.param((make_moons(150, noise=0.05, random_state=0)[0],), id="moons of few rows"),
        pytest.param((make_circles(150, factor=0.4, noise=0.04, random_state=0)[0],), id="rings of few rows"),
        pytest.param((np.c_[8 * SIDE + SHARED, RANDOM.normal(size=(N, 4))],), id="one column of five"),
        pytest.param((SIDE ^ (RANDOM.random((N, 6)) < 0.1), 6), id="votes"),
    ],
)
def test_groups_are_found(table):
    assert judged(*table)
