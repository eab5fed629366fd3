import numpy as np
import pytest
from sklearn.metrics.pairwise import pairwise_kernels

from haogua.algorithms.svm import kernel_cache
from haogua.algorithms.svm.dual import SVMParams, svc_dual
from haogua.algorithms.svm.kernels import POLYNOMIAL, RBF, SIGMOID, Kernel, kernel_sums
from haogua.algorithms.svm.smo import solve_by_smo


@pytest.mark.parametrize(("code", "name"), [(RBF, "rbf"), (POLYNOMIAL, "poly"), (SIGMOID, "sigmoid")])
def test_sums_over_half_of_a_symmetric_matrix_are_those_over_all_of_it(code, name):
    random = np.random.default_rng(0)
    points, coefficients = random.normal(size=(1100, 5)), random.normal(size=(1100, 2))
    gram = pairwise_kernels(points, metric=name, filter_params=True, gamma=0.2, degree=3, coef0=0.5)
    one, two = (kernel_sums(Kernel(code, 0.2, 3, 0.5), points, coefficients, points, n_threads) for n_threads in (1, 2))
    np.testing.assert_array_equal(one, two)
    np.testing.assert_allclose(one, gram @ coefficients, atol=1e-9)


@pytest.mark.parametrize("function", [Kernel(RBF, 0.1), Kernel(POLYNOMIAL, 0.1, 2, 1.0)])
def test_neither_the_size_of_the_team_nor_that_of_the_cache_changes_a_step(function, monkeypatch):
    monkeypatch.setattr(kernel_cache, "_MIN_CELLS_PER_THREAD", 1)
    random = np.random.default_rng(0)
    points = random.normal(size=(700, 9))
    problem = svc_dual(points, np.sign(points[:, 0] + random.normal(size=700)), np.ones(700))
    alone, *others = (
        solve_by_smo(problem, SVMParams(function, "smo", 1e-3, 10**6, megabytes, True, n_threads), lambda n_steps: None)
        for n_threads, megabytes in [(1, 200), (2, 200), (3, 0), (13, 0.1)]
    )
    assert alone.converged
    for other in others:
        np.testing.assert_equal(tuple(other), tuple(alone))
