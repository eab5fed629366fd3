import numpy as np
import pytest
from scipy.optimize import approx_fprime
from scipy.special import huber

from haogua.algorithms.neighbors.lmnn import _loss_and_gradient, _Pairs


def test_the_loss_and_its_gradient_equal_a_naive_version():
    points, shares = np.random.default_rng(0).normal(0, 0.7, (6, 2)), np.array([0.3, 0.7])
    targets, impostors = np.array([[1, 2], [4, -1]]), np.array([[-1, 3, 4], [0, 1, 2]])

    def naive(flat):
        squares = ((flat.reshape(6, 1, 2) - flat.reshape(6, 2)) ** 2).sum(axis=2)
        return sum(
            share * (own[target] + huber(1, np.maximum(1 + own[target] - own[others[others >= 0]], 0)).sum())
            for own, share, near, others in zip(squares[[0, 5]], shares, targets, impostors, strict=True)
            for target in near[near >= 0]
        )

    gradient = np.zeros_like(points)
    loss = _loss_and_gradient(points, _Pairs(np.array([0, 5]), shares, targets, impostors), gradient, *np.empty((2, 2)))
    assert loss == pytest.approx(naive(points))
    np.testing.assert_allclose(gradient.ravel(), approx_fprime(points.ravel(), naive), atol=1e-5)
