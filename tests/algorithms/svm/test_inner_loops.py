import numba
import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from haogua.algorithms.svm.kernel_cache import exp_negative
from haogua.algorithms.svm.smo import _key, _last_argmax


@numba.njit
def decays(values):
    for place in range(len(values)):
        values[place] = exp_negative(values[place])


@numba.njit
def place_of_highest(numbers, keys):
    for place in range(len(numbers)):
        keys[place] = _key(numbers[place])
    return _last_argmax(keys)


def test_exp_negative_is_the_exponential_to_single_precision():
    x = np.linspace(0, 80, 100_001, dtype=np.float32)
    found = x.copy()
    decays(found)
    assert found[0] == 1
    np.testing.assert_allclose(found, np.exp(-x.astype(np.float64)), rtol=2e-7)


@settings(deadline=None)
@given(st.lists(st.integers(-1000, 1000), min_size=1, max_size=100), st.sampled_from([1e-200, 1.0, 1e200]))
def test_keys_find_the_last_of_the_highest_numbers(wholes, unit):
    expected = len(wholes) - 1 - np.argmax(wholes[::-1])
    assert place_of_highest(np.array(wholes) * unit, np.empty(len(wholes), np.int32)) == expected
