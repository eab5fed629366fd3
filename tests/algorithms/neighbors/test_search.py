import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from haogua.algorithms.neighbors.kd_tree import REACH_LEAF
from haogua.algorithms.neighbors.metrics import GOWER, Metric
from haogua.algorithms.neighbors.search import Index

ORDERS = [1, 1.5, 2, 3, math.inf]
METHODS = ["kd_tree", "brute"]


@pytest.mark.parametrize("p", ORDERS)
@given(seed=st.integers(0, 9999), leaf_size=st.sampled_from([1, 2, 32, 70]), on_grid=st.booleans())
def test_tree_equals_brute_force_equals_scipy(p, seed, leaf_size, on_grid):
    random = np.random.default_rng(seed)
    n_points, n_features = random.integers(1, 300), random.integers(1, 7)
    drawn = random.normal(0, 2, (n_points + 20, n_features))
    points, queries = np.split(drawn.round() if on_grid else drawn, [n_points])
    k, radius = random.integers(1, min(n_points, 12) + 1), 2.0 if on_grid and p in (1, 2) else 2.01
    tree, brute = (Index(points, Metric(p), method, leaf_size) for method in METHODS)
    true = cdist(queries, points, "minkowski", p=p)

    distances, rows = tree.nearest(queries, k)
    np.testing.assert_equal((distances, rows), tuple(brute.nearest(queries, k)))
    np.testing.assert_allclose(distances, np.sort(true)[:, :k])
    np.testing.assert_allclose(distances, np.take_along_axis(true, rows, axis=1))

    near = tree.within(queries, radius)
    np.testing.assert_equal(tuple(near), tuple(brute.within(queries, radius)))
    for own, found in zip(true, np.split(near.rows, near.starts[1:-1]), strict=True):
        assert sorted(found) == list(np.flatnonzero(own <= radius))


@pytest.mark.parametrize("p", ORDERS)
@pytest.mark.parametrize("kind", ["normal", "skewed", "grid", "duplicates"])
@pytest.mark.parametrize(
    ("n_features", "k", "leaf_size"), [(1, 1, 32), (2, 64, 1), (3, 7, 32), (4, 20, 5000), (5, 3, 70)]
)
def test_queries_searched_in_groups_find_what_brute_force_finds(p, kind, n_features, k, leaf_size):
    drawn = np.random.default_rng(0).normal(size=(7000, n_features))
    drawn = {"normal": drawn, "skewed": np.exp(4 * drawn), "grid": (5 * drawn).round(), "duplicates": drawn > 1}[kind]
    points, queries = np.split(drawn.astype(float), [4500])
    tree, brute = (Index(points, Metric(p), method, leaf_size) for method in METHODS)
    np.testing.assert_equal(tuple(tree.nearest(queries, k, 2)), tuple(brute.nearest(queries, k)))


@pytest.mark.parametrize("method", METHODS)
def test_ties_go_to_the_earlier_row_at_any_thread_count(method):
    points = np.random.default_rng(0).integers(4, size=(3000, 3)).astype(float)
    expected = np.argsort(cdist(points[:200], points), kind="stable")[:, :70]
    for n_threads in 1, 2:
        np.testing.assert_array_equal(Index(points, method=method).nearest(points, 70, n_threads).rows[:200], expected)


@pytest.mark.parametrize("method", METHODS)
def test_points_far_from_the_origin_stay_apart(method):
    points = np.r_[np.zeros(200), 1.7e9 + np.arange(100)[::-1]][:, None]
    distances, rows = Index(points, method=method).nearest(np.array([[1.7e9]]), 2)
    assert (distances.tolist(), rows.tolist()) == ([[0, 1]], [[299, 298]])


@pytest.mark.parametrize("unit", [1e-40, 1e-20, 1e20, 1e60])
@pytest.mark.parametrize("p", [1, 2, 200])
def test_the_unit_changes_no_neighbour(unit, p):
    points = np.random.default_rng(0).normal(size=(200, 3))
    expected = np.argsort(cdist(points, points, "minkowski", p=p))[:, 1:4]
    np.testing.assert_array_equal(Index(points * unit, Metric(p), "brute").nearest_others(3).rows, expected)


def test_skipping_zeros_changes_no_distance():
    random = np.random.default_rng(0)
    points = random.normal(size=(300, 150)) * (random.random((300, 150)) < 0.1)
    queries = np.vstack([points[:20], random.normal(size=(5, 150)), np.zeros(150)])
    tree, brute = (tuple(Index(points, method=method).nearest(queries, 9)) for method in METHODS)
    np.testing.assert_equal(tree, brute)


def test_a_point_is_not_its_own_neighbour_among_its_duplicates():
    rows = Index(np.zeros((5, 2))).nearest_others(2).rows
    assert rows.tolist() == [[1, 2], [0, 2], [0, 1], [0, 1], [0, 1]]


@pytest.mark.parametrize("query", [(0, 0), (1, 1), (3, 3), (-1, 0.4)])
def test_many_duplicates_do_not_make_the_tree_measure_them_all(query):
    points = np.random.default_rng(0).random((40_000, 2)) < 0.2
    _, trace = Index(points).trace(np.array(query), 3)
    assert np.count_nonzero(trace.actions == REACH_LEAF) < 1000


def test_gower_skips_missing_cells():
    random = np.random.default_rng(0)
    points = np.c_[random.random((400, 3)), random.integers(5, size=400)]
    points[random.random(points.shape) < 0.3] = np.nan
    gaps = np.ma.masked_invalid(np.minimum(np.abs(points[:, None] - points), 1))
    expected = np.sort(gaps.mean(axis=2).filled(1))[:, :9]
    np.testing.assert_allclose(Index(points, GOWER).nearest(points, 9).distances, expected)


@pytest.mark.parametrize("unit", [1, 1e-150, 1e150])
@pytest.mark.parametrize("p", ORDERS)
def test_the_trees_shortcuts_change_nothing_from_a_trace_which_takes_none(p, unit):
    random = np.random.default_rng(0)
    points, queries = (random.normal(0, 5, (n, 3)).round() / 10 * unit for n in (2000, 30))
    index = Index(points, Metric(p), "kd_tree")
    traced = [index.trace(query, 6)[0] for query in queries]
    np.testing.assert_equal(tuple(index.nearest(queries, 6)), tuple(map(np.vstack, zip(*traced, strict=True))))


@pytest.mark.parametrize("arrangement", ["random", "sorted", "few values"])
def test_each_node_holds_the_median_with_ties_in_the_order_of_their_rows(arrangement):
    values = np.random.default_rng(0).normal(size=5001)
    values = {"random": values, "sorted": np.sort(values), "few values": values.round()}[arrangement]
    tree = Index(values[:, None], leaf_size=1).tree(2)
    np.testing.assert_array_equal(tree.rows, np.argsort(values, kind="stable"))
    np.testing.assert_array_equal(tree.points[:, 0], np.sort(values))
