import numpy as np
import pytest
from scipy.signal import lfilter

from haogua.algorithms.bayesian.diagnostics import effective_size, r_hat


def autoregressive(correlation):
    return lfilter([1], [1, -correlation], np.random.default_rng(0).normal(size=(4, 10_000)))


@pytest.mark.parametrize("correlation", [0, 0.5, 0.9])
def test_the_effective_size_of_an_autoregression_is_the_textbook_one(correlation):
    chains = autoregressive(correlation)
    assert effective_size(chains) == pytest.approx(chains.size * (1 - correlation) / (1 + correlation), rel=0.1)
    assert r_hat(chains) < 1.01


def test_chains_that_differ_in_place_or_spread_or_are_stuck_are_caught():
    chains, odd_one = autoregressive(0), np.array([[1], [0], [0], [0]])
    assert r_hat(chains + odd_one) > 1.05
    assert r_hat(chains * (1 + 2 * odd_one)) > 1.05
    assert r_hat(0 * chains) == np.inf
    assert effective_size(0 * chains) == 0
