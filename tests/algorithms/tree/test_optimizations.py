"""The engine's short cuts against the plain way."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cases.kernels import compiled
from haogua.algorithms.boosting.split_search import draw_features, passes_screen
from haogua.algorithms.tree.binning import bin_table
from haogua.algorithms.tree.histogram import histograms
from haogua.algorithms.tree.histogram.fixed_point import Units, quantize
from haogua.algorithms.tree.histogram.growing import partition
from haogua.algorithms.tree.histogram.sorting import sort_distinct
from haogua.algorithms.tree.histogram.splitting import SplitConstraints
from haogua.algorithms.tree.model.flat import BITSET, NODE, THRESHOLD

add_rows, screen = compiled(histograms.add_rows), compiled(passes_screen)
sort, draw, divide = compiled(sort_distinct), compiled(draw_features), compiled(partition)


@pytest.mark.parametrize(
    ("n_features", "max_bins", "share"), [(1, 255, 1), (37, 255, 0.2), (37, 20, 0.2), (18, 600, 0.2), (18, 600, 0.01)]
)
def test_gathered_feature_groups_add_up_as_bincount_does(n_features, max_bins, share):
    random = np.random.default_rng(0)
    binned = bin_table(
        random.normal(size=(12_000, n_features)), np.zeros(n_features, int), np.ones(12_000), max_bins, 1
    )
    row_major, quantized = histograms.to_row_major(binned, 2), random.integers(-99, 99, (12_000, 2))
    rows, n_groups = np.flatnonzero(random.random(12_000) < share).astype(np.uint32), -(-n_features // 4)
    histogram = np.zeros(row_major.starts[-1], np.int64)
    for first, stop in (0, n_groups // 3), (n_groups // 3, n_groups):
        add_rows(
            histogram, rows, quantized.ravel(), Units(1.0, 14), row_major, first, stop, histograms.new_batch(row_major)
        )
    places = (binned.columns[:, rows] + binned.starts[:-1, None]).ravel()
    for half in range(2):
        expected = np.bincount(places, np.tile(quantized[rows, half], n_features), binned.starts[-1])
        np.testing.assert_array_equal(histogram[half::2][: len(expected)], expected)


@pytest.mark.parametrize(("n_features", "max_bins"), [(37, 255), (6, 600)])
@pytest.mark.parametrize(
    ("low", "high", "most_hessian"), [(-99, 99, 99), (-(2**23), -(2**20), 9), (0, 2**23, 9), (0, 1, 2**23)]
)
def test_narrow_sums_never_overflow_even_in_a_column_of_one_value(n_features, max_bins, low, high, most_hessian):
    random, n_rows = np.random.default_rng(0), 40_000
    X = random.normal(size=(n_rows, n_features)) * (np.arange(n_features) > 0)
    binned = bin_table(X, np.zeros(n_features, int), np.ones(n_rows), max_bins, 1)
    gradients, hessians = random.integers(low, high, n_rows), random.integers(1, most_hessian, n_rows)
    units, narrow = Units(1.0, 17, narrow_hessian_bits=25), np.empty(n_rows, np.int64)
    compiled(quantize)(1.0 * gradients, 1.0 * hessians, np.ones(n_rows), units, narrow, 0)
    row_major, rows, n_groups = (
        histograms.to_row_major(binned, 1),
        np.arange(n_rows, dtype=np.uint32),
        -(-n_features // 4),
    )
    histogram, batch = np.zeros(row_major.starts[-1], np.int64), histograms.new_batch(row_major)
    for first, stop in (0, 1), (1, n_groups):
        add_rows(histogram, rows, narrow, units, row_major, first, stop, batch)
    expected = np.zeros((binned.starts[-1], 2), np.int64)
    for places in binned.columns + binned.starts[:-1, None]:
        np.add.at(expected, places, np.column_stack([gradients, (hessians << 17) + 1]))
    np.testing.assert_array_equal(histogram[: expected.size], expected.ravel())


@given(st.integers(0, 2**31), st.integers(0, 200), st.sampled_from([2, 33, 256, 700]), st.booleans())
def test_rows_are_partitioned_stably_as_a_mask_does(seed, n_rows, n_bins, is_category):
    random, nodes = np.random.default_rng(seed), np.zeros(1, NODE)
    column = random.integers(n_bins, size=300).astype(np.uint8 if n_bins <= 256 else np.uint16)
    rows, threshold = np.sort(random.choice(300, n_rows, replace=False)).astype(np.uint32), random.integers(1, n_bins)
    subsets = np.append([0, 1], random.integers(2**32, size=-(-n_bins // 32))).astype(np.uint32)
    nodes["kind"], nodes["subset"] = (BITSET, 2) if is_category else (THRESHOLD, seed % 2)
    in_set = np.unpackbits(subsets[2:].view(np.uint8), bitorder="little").astype(bool)
    goes_right = (in_set[column] if is_category else np.where(column, column > threshold, seed % 2 == 1))[rows]
    expected = np.append(rows[~goes_right], rows[goes_right])
    assert divide(rows, np.empty_like(rows), column, nodes[0], threshold, subsets) == (~goes_right).sum()
    np.testing.assert_array_equal(rows, expected)


@given(st.integers(0, 2**31), st.booleans())
def test_the_screen_passes_just_the_features_that_can_win(seed, has_missing):
    random, rules = np.random.default_rng(seed), SplitConstraints(min_leaf_weight=5.0, l2=3.0)
    weights = random.integers(1, 5, 20) * (np.arange(20) >= (not has_missing))
    gradients, hessians = random.integers(-50, 50, 20) * weights, random.integers(1, 9, 20) * weights
    sums = np.column_stack([weights, hessians, gradients])
    lefts = np.vstack([sums.cumsum(axis=0), sums.cumsum(axis=0) - sums[0]])
    sides = np.stack([lefts, sums.sum(axis=0) - lefts])
    scores = (sides[..., 2] ** 2 / (sides[..., 1] + 3)).sum(axis=0)[sides[..., 0].min(axis=0) >= 5]
    gain = scores.max() - sums[:, 2].sum() ** 2 / (sums[:, 1].sum() + 3)
    histogram, capacity = np.column_stack([gradients, (hessians << 10) + weights]).ravel(), np.empty((2, 20), np.int64)
    assert screen(histogram, Units(1.0, 10), rules, gain, capacity) or gain < 0
    assert not screen(histogram, Units(1.0, 10), rules, gain + 1e-4 * abs(gain), capacity)


@pytest.mark.parametrize("count", [0, 1, 47, 48, 49, 97, 1000])
def test_distinct_keys_are_sorted(count):
    keys, ordered = np.random.default_rng(count).permutation(count) - 20, np.empty(count, np.int64)
    sort(keys, count, ordered)
    np.testing.assert_array_equal(ordered, np.arange(count) - 20)


def test_features_are_drawn_evenly():
    drawn = np.ones((3000, 7), bool)
    for seed, own in enumerate(drawn):
        draw(own, 3, seed)
    assert (drawn.sum(axis=1) == 3).all()
    np.testing.assert_allclose(drawn.mean(axis=0), 3 / 7, atol=0.03)
