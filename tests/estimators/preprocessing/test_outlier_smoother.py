import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import stats

import haogua as hg

X = np.random.default_rng(0).standard_t(2, (200, 1))


def _limits(method):
    if method == "iqr":
        return np.quantile(X, [0.25, 0.75]) + np.array([-1.5, 1.5]) * stats.iqr(X)
    if method == "zscore":
        return X.mean() + np.array([-3, 3]) * X.std()
    return np.median(X) + np.array([-3.5, 3.5]) * stats.median_abs_deviation(X, scale="normal")


@pytest.mark.parametrize("method", ["iqr", "zscore", "mad"])
def test_new_rows_are_clipped_or_blanked_at_the_training_limits(method):
    (low, high), new = _limits(method), np.c_[[-99, 0.1, np.nan, 99]]
    smoother = hg.OutlierSmoother(method).fit(X)
    np.testing.assert_allclose(smoother.transform(new).ravel(), [low, 0.1, np.nan, high])
    assert smoother.explain()["limits"]["below", "above"].row(0) == (np.sum(low > X), np.sum(high < X))
    blanked = hg.OutlierSmoother(method, action="blank").fit(X).transform(new)
    np.testing.assert_array_equal(blanked.ravel(), [np.nan, 0.1, np.nan, np.nan])


def test_bin_means_as_in_the_textbook_and_unmoved_by_an_outlier(tmp_path):
    prices, smoother = [4, 8, 15, 21, 21, 24, 25, 28, 34], hg.OutlierSmoother(action="bin_means", n_bins=3)
    assert smoother.fit_transform(np.c_[prices]).ravel().tolist() == [9] * 3 + [22] * 3 + [29] * 3
    hg.save(smoother.fit(np.c_[[*prices[:-1], 1e6]]), tmp_path / "smoother")
    assert hg.load(tmp_path / "smoother").explain()["bin_means"]["mean"].to_list() == [9, 22, (25 + 28 + 40) / 3]


@pytest.mark.parametrize(("method", "rare"), [("zscore", [1, 1]), ("iqr", [40, 60]), ("mad", [40, 60])])
def test_a_rare_flag_or_a_column_of_mostly_zeros_is_not_flattened(method, rare):
    table = pl.DataFrame({"x": [0] * 50 + rare})
    smoother = hg.OutlierSmoother(method)
    assert smoother.fit_transform(table).equals(table)
    assert "Left alone" in str(smoother.explain())


def test_blanked_integers_stay_integers_where_the_library_can():
    values, smoother = {"x": [1, 2, 3, 4, 900]}, hg.OutlierSmoother(action="blank")
    assert smoother.fit_transform(pl.DataFrame(values)).schema == {"x": pl.Int64}
    assert smoother.transform(pd.DataFrame(values, dtype="Int32"))["x"].equals(
        pd.Series([1, 2, 3, 4, None], dtype="Int32")
    )
    assert smoother.transform(pd.DataFrame(values))["x"].isna().tolist() == [False] * 4 + [True]
