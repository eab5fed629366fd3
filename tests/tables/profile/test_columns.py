import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from haogua.tables.profile.columns import profile_column


@given(st.lists(st.integers(-50, 5000), min_size=2) | st.lists(st.floats(-1e6, 1e6), min_size=2))
def test_figures_agree_with_numpy(values):
    profile = profile_column(pl.Series("^a.*$", [*values, None]))
    spread = profile.spread
    assert (profile.missing, profile.distinct) == (1, len(set(values)))
    assert spread.quartiles == pytest.approx(np.quantile(values, [0, 0.25, 0.5, 0.75, 1]), abs=1e-6)
    assert (spread.mean, spread.deviation) == pytest.approx((np.mean(values), np.std(values, ddof=1)), abs=1e-6)
    assert len(values) - spread.outliers <= sum(spread.counts) <= len(values)


def test_whole_numbers_get_bins_of_equal_width():
    assert profile_column(pl.Series(list(range(30)) * 10)).spread.counts == [20] * 15


def test_an_outlier_is_counted_and_does_not_squeeze_the_histogram():
    spread = profile_column(pl.Series([*range(20, 60), 9000])).spread
    assert (spread.outliers, sum(spread.counts)) == (1, 40)
    assert spread.centres.max() < 70


def test_mostly_zeros_have_no_outliers():
    assert profile_column(pl.Series([0] * 90 + list(range(1, 11)))).spread.outliers == 0


def test_nan_is_missing_and_infinity_is_set_aside():
    profile = profile_column(pl.Series([1.0, 3.0, np.nan, None, np.inf]))
    assert (profile.missing, profile.infinite, profile.spread.mean) == (2, 1, 2)


def test_large_integers_keep_every_digit():
    profile = profile_column(pl.Series([2**60 + 1, 2**60 + 2]))
    assert (profile.distinct, profile.spread.quartiles[0]) == (2, 2**60 + 1)


def test_levels_come_commonest_first_and_then_by_name():
    profile = profile_column(pl.Series(list("cbbaac") + ["d"] * 3, dtype=pl.Categorical))
    assert profile.levels == (("d", 3), ("a", 2), ("b", 2), ("c", 2))
