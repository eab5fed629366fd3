import numpy as np
import pytest

from haogua.algorithms.linear.gram import WeightedDesign


@pytest.mark.parametrize("n_rows", [1, 64, 203])
@pytest.mark.parametrize("n_columns", [0, 1, 6, 7, 11, 28, 94])
def test_tiles_give_the_gram_matrix(n_rows, n_columns):
    random = np.random.default_rng(0)
    matrix, (last, weights) = random.normal(1e6, 2, (n_rows, n_columns)), random.uniform(0.5, 3, (2, n_rows))
    centre, scaling = matrix[0] + 1, random.uniform(0.5, 3, n_columns)
    plain = np.column_stack([np.ones(n_rows), (matrix - centre) * scaling, last])
    for compiled in False, True:
        gram = WeightedDesign(matrix, centre, scaling, last, weights).gram(compiled=compiled)
        np.testing.assert_allclose(gram, (plain.T * weights) @ plain, rtol=1e-12, atol=1e-11)
