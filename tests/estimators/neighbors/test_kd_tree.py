import numpy as np
import pytest
from sklearn.neighbors import KDTree

import haogua as hg


@pytest.fixture(scope="module")
def textbook():
    return hg.KDTree(hg.datasets.load("kd_points"), leaf_size=1)


def test_the_textbook_tree(textbook):
    assert textbook.explain()["nodes"].select("depth", "point", "axis").rows() == [
        (0, "(7, 2)", "x"),
        (1, "(5, 4)", "y"),
        (1, "(9, 6)", "y"),
        (2, "(2, 3)", None),
        (2, "(4, 7)", None),
        (2, "(8, 1)", None),
    ]


def test_the_textbook_search(textbook):
    steps = textbook.explain_query([2, 4.5])["steps"]
    assert steps.select("action", "point", steps["distance"].round(3), steps["best"].round(3)).rows() == [
        ("descend", "(7, 2)", None, None),
        ("descend", "(5, 4)", None, None),
        ("leaf", "(4, 7)", 3.202, 3.202),
        ("backtrack", "(5, 4)", 3.041, 3.041),
        ("cross", "(5, 4)", 0.5, 3.041),
        ("leaf", "(2, 3)", 1.5, 1.5),
        ("backtrack", "(7, 2)", 5.59, 1.5),
        ("prune", "(7, 2)", 5.0, 1.5),
    ]


@pytest.mark.parametrize(("n_columns", "leaf_size"), [(1, 1), (2, 1), (2, 16), (9, 4)])
def test_a_search_in_a_large_tree_is_shown_and_drawn_only_in_the_plane(n_columns, leaf_size):
    points = np.random.default_rng(0).normal(size=(2000, n_columns))
    tree = hg.KDTree(points, leaf_size, "chebyshev")
    working = tree.explain_query(points[0] + 0.1, k=3)
    assert working["neighbors"]["row"].to_list() == list(tree.query(points[:1] + 0.1, 3)[1][0] + 1)
    assert ("平面的划分" in working.to_html(lang="zh")) == (n_columns == 2)


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "chebyshev"])
def test_queries_equal_scikit_learns(metric):
    points, queries = np.split(np.random.default_rng(0).normal(size=(520, 3)), [500])
    ours, theirs, radii = hg.KDTree(points, metric=metric), KDTree(points, metric=metric), np.linspace(0, 1, 20)
    np.testing.assert_allclose(ours.query(queries, 4), theirs.query(queries, 4))
    expected = theirs.query_radius(queries, radii, return_distance=True, sort_results=True)
    for own, wanted in zip(ours.query_radius(queries, radii, return_distance=True), expected, strict=True):
        np.testing.assert_allclose(np.concatenate(own), np.concatenate(wanted))
    assert list(ours.query_radius(queries, radii, count_only=True)) == list(map(len, expected[0]))


def test_columns_are_found_by_name_and_the_points_are_its_own(textbook):
    assert textbook.query({"y": 4.5, "x": 2}, return_distance=False).tolist() == [[0]]
    points = np.eye(3)
    tree = hg.KDTree(points)
    points[:] = 9
    assert tree.explain_query([0, 1, 0])["neighbors"].row(0) == (2, "(0, 1, 0)", 0.0)


@pytest.mark.parametrize(
    ("use", "cause"),
    [
        (lambda tree: hg.KDTree({"色泽": ["青绿", "乌黑"]}), "色泽"),
        (lambda tree: hg.KDTree([[1, 2], [3, None]]), "missing in row 2"),
        (lambda tree: hg.KDTree([[1.0]], metric="gower"), "metric"),
        (lambda tree: tree.query([1, 2], k=7), "from 1 to 6"),
        (lambda tree: tree.query([1, 2, 3]), "3 features"),
        (lambda tree: tree.query_radius([1, 2], -1), "radius"),
        (lambda tree: tree.explain_query([[1, 2], [3, 4]]), "one row"),
    ],
)
def test_bad_input_is_named(textbook, use, cause):
    with pytest.raises(hg.InputError, match=cause):
        use(textbook)
