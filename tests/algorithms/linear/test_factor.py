import numpy as np
import pytest

from haogua.algorithms.linear.factor import factorise


@pytest.mark.parametrize("n_rows", [3, 60, 70_000])
@pytest.mark.parametrize("collinear", [False, True])
def test_a_factor_holds_the_weighted_sums_whole_or_merged_from_shards(n_rows, collinear):
    random = np.random.default_rng(0)
    table, weights = random.normal(1e6, 2, (n_rows, 5)), random.uniform(0.5, 3, n_rows)
    if collinear:
        table[:, 2] = table[:, 0] - table[:, 1]

    def factor_of(rows):
        return factorise(table[rows, :-1], table[rows, -1], weights[rows], 2)

    for factor in factor_of(slice(None)), factor_of(slice(1)).merged(factor_of(slice(1, None))):
        np.testing.assert_allclose(factor.means, np.average(table, axis=0, weights=weights), atol=1e-7)
        covariance = factor.triangle.T @ factor.triangle / factor.total
        np.testing.assert_allclose(covariance, np.cov(table.T, aweights=weights, bias=True), atol=1e-8)
