from itertools import combinations

import numpy as np
import pytest

from haogua.algorithms.scorecard.binning import _roundest
from haogua.algorithms.scorecard.partition import best_partition


def worth(counts, cuts, direction, min_weight, penalty):
    good, bad = np.add.reduceat(counts, [0, *cuts], axis=1)
    rates = bad / (good + bad)
    if (good + bad).min() < min_weight or (direction and (direction * np.diff(rates) <= 0).any()):
        return -np.inf
    return (bad * np.log(rates) + good * np.log(1 - rates) - penalty).sum()


@pytest.mark.parametrize("directions", [(1,), (-1,), (0,), (1, -1)])
@pytest.mark.parametrize("seed", range(5))
def test_no_other_partition_is_better(directions, seed):
    counts = np.random.default_rng(seed).integers(1, 60, (2, 9)).astype(float)
    found = best_partition(counts, counts.sum(axis=1), directions, 70, 4, 1.0)
    every = [cuts for size in range(4) for cuts in combinations(range(1, 9), size)]
    best = max(worth(counts, cuts, direction, 70, 1.0) for cuts in every for direction in directions)
    assert len(found) < 4
    assert max(worth(counts, found, direction, 70, 1.0) for direction in directions) == pytest.approx(best)


def test_an_edge_is_a_round_number_that_separates_its_neighbours():
    ends = [(0.28, 0.29), (4871, 5120), (36, 48), (-3, 2), (641, 647), (1, np.nextafter(1, 2)), (-1e308, 1e308)]
    lower, upper = np.array(ends, float).T
    assert _roundest(lower, upper).tolist() == [0.29, 5000, 40, 0, 645, np.nextafter(1, 2), 1e308]


def test_an_edge_is_not_what_the_single_precision_number_below_it_is_printed_as():
    assert _roundest(np.float32([0.7]).astype(float), np.array([0.72])) > 0.7
