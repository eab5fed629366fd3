import numpy as np
import pytest

from haogua.algorithms.linear.binary_log_loss import CompiledLogLoss
from haogua.algorithms.linear.log_loss import LogLoss


@pytest.mark.parametrize("shape", [(1, 3), (1001, 0), (1001, 5), (333, 28), (7, 300)])
@pytest.mark.parametrize("size", [0.3, 400])
@pytest.mark.parametrize("intercept", [False, True])
def test_the_compiled_pass_gives_the_plain_loss_of_the_scaled_columns(shape, size, intercept):
    random = np.random.default_rng(0)
    matrix, scaling = random.normal(1e9, 2, shape), random.uniform(0.5, 3, shape[1])
    centre, width = np.full(shape[1], 1e9), intercept + shape[1]
    scaled = np.column_stack([np.ones((shape[0], int(intercept))), (matrix - centre) * scaling])
    rest = random.integers(2, size=shape[0]), random.uniform(0.5, 3, shape[0]), np.eye(2)[:, 1:], 1
    position = random.normal(0, size, width)
    plain = LogLoss(scaled, *rest).sums(position, with_hessian=True)
    compiled = CompiledLogLoss(matrix, *rest, centre, scaling, intercept).sums(position, with_hessian=True)
    for own, expected in zip(compiled, plain, strict=True):
        np.testing.assert_allclose(own, expected, rtol=1e-11, atol=1e-12)
