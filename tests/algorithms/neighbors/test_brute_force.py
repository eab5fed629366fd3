import math

import numpy as np
import pytest

from haogua.algorithms.neighbors.brute_force import build_prefilter, search_brute
from haogua.algorithms.neighbors.heap import new_heaps
from haogua.algorithms.neighbors.metrics import Metric


@pytest.mark.parametrize("p", [2.0, 3.0, math.inf])
@pytest.mark.parametrize("on_grid", [False, True])
def test_trying_the_leading_features_first_changes_no_result(p, on_grid):
    random = np.random.default_rng(0)
    drawn = random.normal(size=(3100, 12)) * random.permutation([5, 4, 3] + [0.7] * 9)
    points, queries = np.split(drawn.round() if on_grid else drawn, [3000])
    results = []
    for may_reorder, n_leading in (False, 12), (True, 3):
        prefilter, heaps = build_prefilter(points, 1, may_reorder=may_reorder), new_heaps(np.full(100, 7), math.inf)
        assert prefilter.n_leading == n_leading
        search_brute(prefilter, Metric(p), queries, heaps, slice(0, 100))
        results.append(tuple(heaps))
    np.testing.assert_equal(*results)


def test_features_of_like_spread_are_left_as_they_are():
    prefilter = build_prefilter(np.random.default_rng(0).normal(size=(500, 12)), 1, may_reorder=True)
    assert prefilter.n_leading == 12
    np.testing.assert_array_equal(prefilter.rows, np.arange(500))
