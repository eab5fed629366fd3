import numba
import numpy as np
import pytest

from haogua.algorithms.runtime import jit
from haogua.algorithms.runtime.elementary import exp


def test_exp_stays_right_inside_a_reduction():
    @jit.reduction
    def sum_of_exps(values):
        total = 0.0
        for value in values:
            total += exp(value)
        return total

    values = np.linspace(-5, 5, 100)
    assert numba.njit(lambda values: sum_of_exps(values))(values) == pytest.approx(np.exp(values).sum(), rel=1e-12)
