import math

import numpy as np
import polars as pl
import pytest
from scipy.spatial import distance as scipy_distance

import haogua as hg


@pytest.mark.parametrize(("p", "expected"), [(1, 6), (2, 4.243), (3, 3.780), (4, 3.568), (math.inf, 3)])
def test_the_textbook_distances(p, expected):
    assert hg.distance((1, 1), (5, 1), p=p) == 4
    assert hg.distance((1, 1), (4, 4), p=p) == pytest.approx(expected, abs=5e-4)


def test_cosine_and_mahalanobis_equal_scipys():
    random = np.random.default_rng(0)
    table = random.normal(size=(30, 3)) @ random.normal(size=(3, 3)) * [1e-4, 1, 1e5]
    a, b, covariance = table[0], table[1], np.cov(table.T)
    assert hg.distance([1, 2, 3], [3, -1, 2], "cosine") == pytest.approx(scipy_distance.cosine([1, 2, 3], [3, -1, 2]))
    assert hg.distance([0, 0], [3, 4], "cosine") == pytest.approx(1)
    expected = pytest.approx(scipy_distance.mahalanobis(a, b, np.linalg.inv(covariance)))
    assert hg.distance(a, b, "mahalanobis", among=table) == expected
    assert hg.distance(a, b, "mahalanobis", metric_params={"V": covariance}) == expected
    assert hg.distance(a, b, "mahalanobis", metric_params={"VI": np.linalg.inv(covariance)}) == expected


def test_gower_by_hand():
    table = pl.DataFrame({"色泽": ["青绿", "乌黑", "青绿"], "密度": [0.2, 0.3, 0.6], "含糖率": [0.1, None, 0.5]})
    assert hg.distance(table[0], table[1], "gower", among=table) == pytest.approx((1 + 0.25) / 2)
    assert hg.distance(table[0], table[2], "gower", among=table) == pytest.approx(2 / 3)
    assert hg.distance({"a": "甲", "b": "乙"}, {"b": "乙", "a": "丙"}, "gower") == 0.5


@pytest.mark.parametrize(
    ("b", "options", "cause"),
    [
        ([1, 2, 3], {}, "same columns"),
        ([3, 4], {"p": 0.5}, '"p"'),
        ([3, 4], {"metric": "gower"}, "among="),
        ([3, 4], {"metric": "mahalanobis"}, "among="),
        ([3, 4], {"metric_params": {"V": np.eye(2)}}, "needs metric='mahalanobis'"),
        ([3, 4], {"metric": "mahalanobis", "metric_params": {"VI": [[1, 2], [2, 1]]}}, "semi-definite"),
    ],
)
def test_bad_input_is_named(b, options, cause):
    with pytest.raises(hg.InputError, match=cause):
        hg.distance([1, 2], b, **options)
