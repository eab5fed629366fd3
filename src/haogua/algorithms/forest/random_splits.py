"""The splits of extremely randomised trees (Geurts, Ernst and Wehenkel, 2006): one random split for each feature."""

from typing import Any

import numpy as np

from haogua.algorithms.arrays import Floats, Integers
from haogua.algorithms.data.sampling import random_bits, random_fraction
from haogua.algorithms.runtime.jit import inline, unsigned
from haogua.algorithms.tree.binning import MISSING_BIN, Binned
from haogua.algorithms.tree.histogram.splitting import GRADIENT, HESSIAN, WEIGHT, FeatureHistogram


def bin_centres(binned: Binned) -> Floats:
    """The middle of each bin of numbers. An outermost bin is taken to be as wide as its neighbour."""
    centres = np.zeros(len(binned.edges))
    for feature in np.flatnonzero(~binned.is_category):
        start, stop = binned.starts[feature : feature + 2]
        edges = binned.edges[start + 1 : stop - 1] / 8  # only proportions matter, and these can't overflow
        if len(edges) > 1:
            edges = np.r_[2 * edges[0] - edges[1], edges, 2 * edges[-1] - edges[-2]]
            centres[start + 1 : stop] = edges[:-1] / 2 + edges[1:] / 2
    return centres


@inline
def draw_threshold(centres: Floats, bins: Integers, count: int, seed: int, group_of_bin: Integers) -> tuple[int, int]:
    """Group the occupied bins: the missing one, those up to a uniform threshold, and those above it.

    Return the number of groups, and the last bin up to the threshold, which need not be occupied.
    """
    first = int(bins[0] == MISSING_BIN)
    low, high = bins[first], bins[count - 1]
    drawn = centres[low] + random_fraction(seed, 0) * (centres[high] - centres[low])
    width = high - low
    while width > 1:
        half = width // 2
        low += half * (centres[unsigned(low + half)] <= drawn)
        width -= half
    for place in range(count):
        group_of_bin[unsigned(bins[place])] = first + (bins[place] > low)
    group_of_bin[MISSING_BIN] = 0
    return first + 1 + (high > low), low


@inline
def draw_subset(bins: Integers, count: int, seed: int, group_of_bin: Integers) -> None:
    """Put each occupied level in one of two groups by a coin toss, until neither is empty."""
    n_tosses = n_heads = 0
    while n_heads % count == 0:
        n_heads = 0
        for place in range(count):
            group_of_bin[bins[place]] = random_bits(seed, n_tosses + place) & 1
            n_heads += group_of_bin[bins[place]]
        n_tosses += count


@inline
def move_to_groups(
    cells: Floats, cell: int, count: int, group_of_bin: Integers, n_groups: int, hist: FeatureHistogram
) -> None:
    """As `move_to_histogram`, with a row of sums for each group of bins."""
    sums = hist.sums
    for group in range(n_groups):
        for channel in range(cell + 1):
            sums[group, channel] = 0.0
    for place in range(count):
        start, own = cell * hist.bins[place], sums[unsigned(group_of_bin[unsigned(hist.bins[place])])]
        own[WEIGHT] += cells[unsigned(start)]
        own[GRADIENT] += cells[unsigned(start + 1)]
        cells[unsigned(start)] = cells[unsigned(start + 1)] = 0.0
        for channel in range(2, cell):
            own[channel + 1] += cells[unsigned(start + channel)]
            cells[unsigned(start + channel)] = 0.0
    for group in range(n_groups):
        sums[group, HESSIAN] = sums[group, WEIGHT]


@inline
def list_lighter_side(
    bins: Integers, count: int, group_of_bin: Integers, cut: int, best: Any, levels: Integers
) -> None:
    """Send right the levels on the lighter side of a cut through the groups. Unseen ones then follow the heavier."""
    is_swapped, n_chosen = best["right"][WEIGHT] > best["left"][WEIGHT], 0
    for place in range(count):
        levels[n_chosen] = bins[place]
        n_chosen += (group_of_bin[bins[place]] >= cut) != is_swapped
    best["n_right_levels"] = n_chosen
