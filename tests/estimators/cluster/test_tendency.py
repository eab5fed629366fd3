import numpy as np
import pytest
from sklearn.datasets import load_iris, load_wine, make_circles, make_moons

import haogua as hg
from haogua.algorithms.cluster.tendency import has_clusters, has_isolated_cluster
from haogua.algorithms.data.design import design_matrix, learn_design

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


def stands_apart(values, k):
    design = learn_design(values, np.zeros(values.shape[1], int), np.ones(len(values)), scale=True)
    labels = hg.KMeans(k, scale=True, n_init=2, random_state=0).fit(values).labels_
    return has_isolated_cluster(design_matrix(design, values), design, labels, 0)


@pytest.mark.parametrize(("rows", "apart"), [(22, 11), (2000, 5), (10_000, 30)])
def test_a_far_group_is_real_however_few_its_rows(rows, apart):
    values = np.random.default_rng(0).normal(size=(rows, 2)) + 30 * (np.arange(rows) < apart)[:, None]
    assert stands_apart(values, 2)


def test_slices_tails_ratings_and_single_outliers_seldom_stand_apart():
    random = np.random.default_rng(0)
    draws = [
        random.random,
        random.standard_cauchy,
        lambda shape: random.lognormal(0, 1.5, shape),
        lambda shape: 1.0 * random.permuted(np.resize(np.arange(5), shape), axis=0),
        lambda shape: random.normal(size=shape) + 100 * np.eye(*shape),
    ]
    shapes = [(rows, columns) for rows in (20, 50, 300) for columns in (1, 2)]
    assert sum(stands_apart(draw(shape), k) for draw in draws for shape in shapes for k in (2, 3, 5)) <= 1
