import numpy as np
import pytest

from haogua.algorithms.data.design import design_matrix, learn_design

nan = np.nan


def test_indicators_fills_and_flags():
    values, weights = np.array([[1, 0], [nan, 2], [4, nan], [4, 2]]), np.array([1.0, 1, 1, 1])
    design = learn_design(values, np.array([0, 3]), weights, scale=False, drop_first=True, flag_missing=True)
    expected = [[1, 0, 0, 0, 0], [3, 1, 0, 1, 0], [4, 0, 0, 2 / 3, 1], [4, 0, 0, 1, 0]]
    np.testing.assert_allclose(design_matrix(design, values), expected)


def test_a_constant_scales_to_zeros_and_a_tiny_column_to_unit_variance():
    values = np.column_stack([np.full(30, 36.6), 1e-12 * np.random.default_rng(0).normal(size=30)])
    matrix = design_matrix(learn_design(values, np.zeros(2, int), np.ones(30), scale=True), values)
    assert not matrix[:, 0].any()
    np.testing.assert_allclose([matrix[:, 1].mean(), matrix[:, 1].std()], [0, 1], atol=1e-12)


def test_plain_numbers_are_not_copied():
    values = np.random.default_rng(0).normal(size=(5, 2))
    assert design_matrix(learn_design(values, np.zeros(2, int), np.ones(5), scale=False), values) is values


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_scaling_holds_where_squares_leave_the_range_of_a_float(unit):
    values = np.array([[1.0], [2.0], [6.0]])
    design = learn_design(values * unit, np.zeros(1, np.int64), np.ones(3), scale=True)
    np.testing.assert_allclose(design_matrix(design, values * unit), (values - 3) / values.std())
