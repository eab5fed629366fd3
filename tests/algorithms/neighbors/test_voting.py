import numpy as np
import pytest
from scipy.sparse import csr_array

from haogua.algorithms.neighbors.voting import NeighborBatch, count_votes, weigh_neighbours


@pytest.mark.parametrize("by_distance", [False, True])
def test_votes_are_those_of_handing_them_out_one_distance_at_a_time(by_distance):
    random, k, shape = np.random.default_rng(0), 5, (8000, 10)
    totals = random.integers(2, size=(500, 3)) * random.random((500, 3)) + [0.1, 0, 0]
    weights, distances = totals.sum(axis=1), np.sort(random.integers(1, 9, shape).astype(float))
    batch = NeighborBatch(np.arange(shape[0]), distances, random.integers(500, size=shape), np.empty(shape))
    is_complete = weigh_neighbours(batch, weights, np.full(shape[0], float(k)), 2)
    votes = count_votes(batch, csr_array(totals), k, by_distance, 2)
    np.testing.assert_equal(tuple(votes), tuple(count_votes(batch, csr_array(totals), k, by_distance, 1)))
    for query in range(0, shape[0], 37):
        left, sums = k, np.zeros(3)
        for distance in np.unique(distances[query]):
            tied = totals[batch.ids[query, distances[query] == distance]].sum(axis=0)
            taken = min(left, tied.sum())
            sums += tied / tied.sum() * taken / (distance if by_distance else 1)
            left -= taken
        np.testing.assert_allclose(votes.sums[query], sums / sums.sum(), atol=1e-12)
        assert is_complete[query] == (taken == 0)
