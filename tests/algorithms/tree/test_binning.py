import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from haogua.algorithms.tree.binning import bin_table, find_edges, rows_for_edges


@given(
    arrays(np.float64, st.integers(1, 400), elements=st.floats(allow_infinity=False)), st.sampled_from([2, 7, 255, 400])
)
def test_bins_are_those_of_searchsorted(column, max_bins):
    binned = bin_table(column[:, None], np.zeros(1, np.int64), np.ones(len(column)), max_bins, 1)
    np.testing.assert_array_equal(
        binned.columns[0], np.where(np.isnan(column), 0, np.searchsorted(binned.edges, column))
    )
    distinct = np.unique(column[~np.isnan(column)])
    assert len(binned.edges) - 1 <= max_bins
    if len(distinct) <= max_bins:
        assert len(set(np.searchsorted(binned.edges, distinct))) == len(distinct)


def test_neighbouring_floats_are_kept_apart():
    column = np.array([1.0, np.nextafter(1, 2), np.nextafter(np.nextafter(1, 2), 2)])
    assert np.searchsorted(find_edges(column, None, 255), column).tolist() == [0, 1, 2]


def test_a_common_value_gets_its_own_bin_and_leaves_the_rest_to_others():
    column = np.r_[np.zeros(90_000), np.random.default_rng(0).normal(size=10_000)]
    bins = np.searchsorted(find_edges(column, None, 100), column)
    assert (bins == bins[0]).sum() == 90_000
    assert len(set(bins)) >= 97
    assert np.bincount(bins[90_000:]).max() < 120  # an eighth of the bins is for the tails


@pytest.mark.parametrize("sign", [1, -1])
def test_a_long_tail_and_the_far_side_of_a_gap_share_no_bin_with_ordinary_rows(sign):
    random = np.random.default_rng(0)
    groups = [random.normal(size=5003), random.normal(500, size=4001), np.array([2e3, 6e3]), np.array([1e9])]
    edges = find_edges(sign * np.concatenate(groups), None, 255)
    bins = [set(np.searchsorted(edges, sign * group)) for group in groups]
    assert len(set.union(*bins)) == sum(map(len, bins))


@pytest.mark.parametrize("value", [0.0, 0.7, -5.0])
def test_a_rare_code_among_measurements_has_a_bin_of_its_own(value):
    column = np.random.default_rng(0).normal(size=20_000)
    column[:15] = value
    bins = np.searchsorted(find_edges(column, None, 255), column)
    assert (bins == bins[0]).sum() == 15


def test_a_tail_that_the_sample_missed_has_a_bin_of_its_own():
    column = np.random.default_rng(0).uniform(size=300_000)
    missed = np.setdiff1d(np.arange(len(column)), rows_for_edges(len(column), 1))[:2]
    column[missed] = -50, 50
    bins = bin_table(column[:, None], np.zeros(1, np.int64), np.ones(len(column)), 255, 1).columns[0]
    assert bins.dtype == np.uint8
    assert np.bincount(bins)[bins[missed]].tolist() == [1, 1]


def test_weights_count_as_duplicates():
    random = np.random.default_rng(0)
    column, weights = random.normal(size=2000), random.integers(1, 9, 2000)
    np.testing.assert_array_equal(find_edges(column, weights * 1.0, 50), find_edges(column.repeat(weights), None, 50))
