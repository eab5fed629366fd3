import numpy as np
import polars as pl
import pytest
from sklearn import preprocessing

import haogua as hg

METHODS = ["minmax", "zscore", "decimal", "robust", "log", "sigmoid", "quantile"]


def _predict(seed):
    random = np.random.default_rng(seed)
    X = np.column_stack([random.normal(5, 3, 300), random.lognormal(size=300), random.integers(6, size=300)])
    return np.where(random.random(X.shape) < 0.1, np.nan, X)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (hg.Scaler(), preprocessing.StandardScaler()),
        (hg.Scaler("minmax", feature_range=(-1, 4)), preprocessing.MinMaxScaler((-1, 4))),
        (hg.Scaler(with_mean=False), preprocessing.StandardScaler(with_mean=False)),
        (hg.Scaler("robust"), preprocessing.RobustScaler()),
        (hg.Scaler("quantile"), preprocessing.QuantileTransformer(n_quantiles=300)),
        (
            hg.Scaler("quantile", n_quantiles=50, output_distribution="normal"),
            preprocessing.QuantileTransformer(n_quantiles=50, output_distribution="normal"),
        ),
    ],
)
def test_agrees_with_scikit_learn_on_new_rows_and_back(ours, theirs):
    training, new = _predict(0), _predict(1)
    expected = theirs.fit(training).transform(new)
    np.testing.assert_allclose(ours.fit(training).transform(new), expected, atol=1e-9)
    np.testing.assert_allclose(ours.inverse_transform(expected), theirs.inverse_transform(expected), atol=1e-4)


def test_weighted_zscores_agree_with_scikit_learn():
    X, weights = _predict(0), np.random.default_rng(0).random(300)
    expected = preprocessing.StandardScaler().fit(X, sample_weight=weights).transform(X)
    np.testing.assert_allclose(hg.Scaler().fit(X, sample_weight=weights).transform(X), expected, atol=1e-12)


@pytest.mark.parametrize(
    ("method", "training", "value", "expected"),
    [
        ("minmax", [12_000, 98_000], 73_600, 0.716),
        ("zscore", [38_000, 70_000], 73_600, 1.225),
        ("decimal", [-986, 917], -986, -0.986),
        ("decimal", [1000, 3], 1000, 0.1),
        ("decimal", [0.02, 0.003], 0.02, 0.2),
        ("log", [0, 1], 1 - np.e, -1),
        ("sigmoid", [-1, 1], np.log(3), 0.75),
    ],
)
def test_values_worked_by_hand(method, training, value, expected):
    scaler = hg.Scaler(method).fit(np.c_[training])
    assert scaler.transform([[value]])[0, 0] == pytest.approx(expected, abs=5e-4)


@pytest.mark.parametrize("method", METHODS)
def test_inverse_restores_the_table_after_saving(method, tmp_path):
    X = _predict(0)
    hg.save(hg.Scaler(method).fit(X), tmp_path / "scaler.haogua")
    scaler = hg.load(tmp_path / "scaler.haogua")
    np.testing.assert_allclose(scaler.inverse_transform(scaler.transform(X)), X, atol=1e-8)
    np.testing.assert_allclose(scaler.explain()["scales"]["new_highest"], np.nanmax(scaler.transform(X), axis=0))


@pytest.mark.parametrize("method", METHODS)
def test_a_weight_of_two_is_the_row_twice(method):
    weighted = hg.Scaler(method).fit(np.c_[[1, 2, 3, 1000]], sample_weight=[2, 1, 3, 0])
    new = np.c_[np.linspace(0, 4, 17)]
    np.testing.assert_allclose(weighted.transform(new), hg.Scaler(method).fit(np.c_[[1, 1, 2, 3, 3, 3]]).transform(new))


@pytest.mark.parametrize("size", [1e-12, 1e-200, 1e200])
def test_a_constant_scales_to_zeros_and_a_column_of_any_size_to_unit_variance(size):
    table = pl.DataFrame({"体温": [36.6] * 30, "x": np.random.default_rng(0).random(30) * size})
    out = hg.Scaler().fit_transform(table)
    assert out["体温"].to_list() == [0] * 30
    assert out["x"].std(ddof=0) == pytest.approx(1)


def test_codes_named_as_categories_are_left_alone():
    table = pl.DataFrame({"区": [110, 310, 110], "x": [1, 2, 3]})
    assert hg.Scaler("minmax", categorical="区").fit_transform(table).rows() == [(110, 0), (310, 0.5), (110, 1)]
