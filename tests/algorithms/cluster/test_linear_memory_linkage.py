import tracemalloc

import numpy as np
import pytest
from scipy.cluster import hierarchy

from haogua.algorithms.cluster.agglomerative import MergeTree, merge_all
from haogua.algorithms.cluster.linear_memory_linkage import single_merges, ward_merges
from haogua.algorithms.data.design import learn_design
from haogua.algorithms.neighbors.space import MetricSpace

LEAN = {"single": single_merges, "ward": ward_merges}


@pytest.mark.parametrize("linkage", LEAN)
@pytest.mark.parametrize(("n_points", "offset"), [(2, 0), (3, 0), (400, 0), (400, 1e8)])
def test_the_merges_are_scipys(linkage, n_points, offset):
    points = np.asfortranarray(np.random.default_rng(0).normal(size=(n_points, 3)) + offset)
    expected = hierarchy.linkage(points, linkage)
    children, heights = LEAN[linkage](points)
    np.testing.assert_array_equal(children, expected[:, :2])
    np.testing.assert_allclose(heights, expected[:, 2], rtol=1e-10)


def euclidean(points):
    return MetricSpace(
        "minkowski", 2.0, learn_design(points, np.zeros(points.shape[1], int), np.ones(len(points)), scale=False)
    )


def test_ties_and_duplicates_give_sound_hierarchies():
    points = np.random.default_rng(0).integers(4, size=(300, 3)) / 10
    for linkage, merges in LEAN.items():
        MergeTree(linkage, euclidean(points), points, *merges(points)).check(300, 2, np.zeros(3, int))
    np.testing.assert_allclose(single_merges(points)[1], hierarchy.linkage(points, "single")[:, 2])
    # However ties fall, the rises in the sum of squares add up to the whole of it.
    assert (ward_merges(points)[1] ** 2).sum() / 2 == pytest.approx(((points - points.mean(axis=0)) ** 2).sum())


def test_a_long_table_needs_no_matrix_of_distances():
    groups = np.arange(3500) % 2
    X = np.random.default_rng(0).normal(size=(3500, 2)) + 20 * groups[:, None]
    ward_merges(X[:3])  # compile
    tracemalloc.start()
    merged = merge_all(X, euclidean(X), "ward")
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    np.testing.assert_array_equal(merged.cut(2), groups)
    assert peak < len(X) ** 2
