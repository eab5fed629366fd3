import math

import numpy as np
import pytest

from haogua.algorithms.neighbors.brute_force import build_sieve, search_sieve
from haogua.algorithms.neighbors.heap import new_shortlists
from haogua.algorithms.neighbors.metrics import Metric


@pytest.mark.parametrize("p", [2.0, 3.0, math.inf])
@pytest.mark.parametrize("on_grid", [False, True])
def test_trying_the_leading_features_first_changes_no_answer(p, on_grid):
    random = np.random.default_rng(0)
    drawn = random.normal(size=(3100, 12)) * random.permutation([5, 4, 3] + [0.7] * 9)
    points, queries = np.split(drawn.round() if on_grid else drawn, [3000])
    answers = []
    for may_arrange, n_leading in (False, 12), (True, 3):
        sieve, lists = build_sieve(points, 1, may_arrange=may_arrange), new_shortlists(np.full(100, 7), math.inf)
        assert sieve.n_leading == n_leading
        search_sieve(sieve, Metric(p), queries, lists, slice(0, 100))
        answers.append(tuple(lists))
    np.testing.assert_equal(*answers)


def test_features_of_like_spread_are_left_as_they_are():
    sieve = build_sieve(np.random.default_rng(0).normal(size=(500, 12)), 1, may_arrange=True)
    assert sieve.n_leading == 12
    np.testing.assert_array_equal(sieve.rows, np.arange(500))
