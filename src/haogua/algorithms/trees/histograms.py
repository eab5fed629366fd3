"""Sums of gradients by bin, in fixed point.

Integer sums don't depend on their order, so any number of threads gives the same tree, and a parent's histogram less
one child's is exactly the other child's. A cell is two int64s, updated with one vector add: the gradient, and the
hessian above the weight. The units are chosen for each tree from the totals, so sums can't overflow however many rows
there are.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from haogua.algorithms.arrays import Floats, Integers, Rows
from haogua.algorithms.elementary import nearest_integer
from haogua.algorithms.intrinsics import add_pair, prefetch
from haogua.algorithms.jit import inline, inner, unsigned
from haogua.algorithms.threads import blocks, run_all, threads_worth
from haogua.algorithms.trees.binning import Binned
from haogua.algorithms.trees.splitting import GRADIENT, HESSIAN, WEIGHT, Tally

BUNDLE = 4
"""Features are summed four at a time. Their histograms fit the first-level cache, which all features' wouldn't."""

_ROWS_A_BATCH = 1024
_ROWS_A_STEP = 32
# The features that pad the last bundle spread their updates over a few cells, which nobody reads.
_PADDING_BINS = 8
# Gradient sums stay exact when they are turned back into floats.
_GRADIENT_BITS = 50


class Bundled(NamedTuple):
    """The bins again, row by row, with each bundle as one word. `starts` locates each feature in a histogram."""

    words: NDArray[np.unsignedinteger[Any]]
    starts: Integers


class Batch(NamedTuple):
    """Room for some rows' cells and bins, side by side. `bins` is a view of `words`."""

    cells: Integers
    words: NDArray[np.unsignedinteger[Any]]
    bins: NDArray[np.unsignedinteger[Any]]


class Units(NamedTuple):
    """What one step of each fixed-point sum is worth. All are powers of two, so converting is exact."""

    weight: float
    weight_bits: int
    gradient: float = 1.0
    hessian: float = 1.0


def bundle(binned: Binned, n_threads: int) -> Bundled:
    n_features, n_rows = binned.columns.shape
    n_padding = -n_features % BUNDLE
    by_row = np.empty((n_rows, n_features + n_padding), binned.columns.dtype)

    def transpose(rows: slice) -> None:
        by_row[rows, :n_features] = binned.columns[:, rows].T
        by_row[rows, n_features:] = (np.arange(rows.start, rows.stop) % _PADDING_BINS)[:, None]

    run_all(transpose, blocks(n_rows, 16_384), threads_worth(by_row.size, n_threads))
    starts = np.append(binned.starts, binned.starts[-1] + _PADDING_BINS * np.arange(1, n_padding + 1))
    return Bundled(by_row.view(f"u{BUNDLE * by_row.itemsize}"), 2 * starts)


def new_batch(bundled: Bundled) -> Batch:
    n_rows, n_bundles = bundled.words.shape
    size = min(n_rows, _ROWS_A_BATCH)
    # Rows of exactly 1,024 words would all compete for the same few cache lines.
    words = np.empty((n_bundles, size + 16), bundled.words.dtype)
    return Batch(np.empty(2 * size, np.int64), words, words.view(f"u{words.itemsize // BUNDLE}"))


def weight_units(weights: Floats) -> Units:
    """Count whole weights exactly, and others to about a thousandth of the mean weight."""
    total = float(weights.sum())
    fine = _unit(total, min(30, len(weights).bit_length() + 10))
    unit = max(fine, 1.0) if np.array_equal(weights, np.rint(weights)) else fine
    return Units(unit, int(total / unit + len(weights)).bit_length())


def tree_units(units: Units, absolute_gradient: float, hessian: float) -> Units:
    """Complete the units from bounds on the weighted sums."""
    hessian_bits = min(_GRADIENT_BITS, 62 - units.weight_bits)
    return Units(
        units.weight, units.weight_bits, _unit(absolute_gradient, _GRADIENT_BITS), _unit(hessian, hessian_bits)
    )


def _unit(total: float, bits: int) -> float:
    return math.ldexp(1.0, max(math.frexp(total)[1] - bits, -1000))


@inner
def quantise(gradients: Floats, hessians: Floats, weights: Floats, units: Units, cells: Integers) -> None:
    """Every row gets at least one unit of weight and of hessian, so that no occupied bin looks empty."""
    per_gradient, per_hessian, per_weight = 1 / units.gradient, 1 / units.hessian, 1 / units.weight
    for row in range(len(weights)):
        weight = weights[row]
        hessian = max(1, nearest_integer(hessians[row] * weight * per_hessian))
        cells[unsigned(2 * row)] = nearest_integer(gradients[row] * weight * per_gradient)
        cells[unsigned(2 * row + 1)] = (hessian << units.weight_bits) + max(1, nearest_integer(weight * per_weight))


@inner
def add_rows(
    histogram: Integers, rows: Rows, cells: Integers, bundled: Bundled, first: int, stop: int, batch: Batch
) -> None:
    """Add rows to the histograms of the bundles `first:stop`.

    A deep node's rows are scattered, and waiting for them would cost as much as summing them. So the next batch is
    fetched, a few rows at a time, while this one is summed.
    """
    words, starts, gathered = bundled.words, bundled.starts, batch.cells
    fetched_a_step = -(-_ROWS_A_STEP // (stop - first))
    _fetch(rows[:_ROWS_A_BATCH], cells, words, first, stop)
    for done in range(0, len(rows), _ROWS_A_BATCH):
        own_rows, fetched = rows[done : done + _ROWS_A_BATCH], done + _ROWS_A_BATCH
        _gather(own_rows, cells, words, first, stop, gathered, batch.words)
        for own in range(first, stop):
            bins, feature = batch.bins[own], BUNDLE * own
            one, two = histogram[starts[feature] :], histogram[starts[feature + 1] :]
            three, four = histogram[starts[feature + 2] :], histogram[starts[feature + 3] :]
            for step in range(0, len(own_rows), _ROWS_A_STEP):
                _fetch(rows[fetched : fetched + fetched_a_step], cells, words, first, stop)
                fetched += fetched_a_step
                for place in range(step, min(step + _ROWS_A_STEP, len(own_rows))):
                    gradient, rest = gathered[unsigned(2 * place)], gathered[unsigned(2 * place + 1)]
                    add_pair(one, 2 * bins[unsigned(BUNDLE * place)], gradient, rest)
                    add_pair(two, 2 * bins[unsigned(BUNDLE * place + 1)], gradient, rest)
                    add_pair(three, 2 * bins[unsigned(BUNDLE * place + 2)], gradient, rest)
                    add_pair(four, 2 * bins[unsigned(BUNDLE * place + 3)], gradient, rest)


@inline
def _fetch(rows: Rows, cells: Integers, words: Any, first: int, stop: int) -> None:
    for row in rows:
        prefetch(cells, 2 * row)
        prefetch(words, row * words.shape[1] + first)
        prefetch(words, row * words.shape[1] + stop - 1)


@inner
def _gather(rows: Rows, cells: Integers, words: Any, first: int, stop: int, to_cells: Integers, to_words: Any) -> None:
    """Copy the rows' cells and words side by side, a few rows at a time, so that those stay in the nearest cache."""
    for done in range(0, len(rows), _ROWS_A_STEP):
        some, own_cells = rows[done : done + _ROWS_A_STEP], to_cells[2 * done :]
        for place in range(len(some)):
            gradient, rest = cells[unsigned(2 * some[place])], cells[unsigned(2 * some[place] + 1)]
            own_cells[unsigned(2 * place)], own_cells[unsigned(2 * place + 1)] = gradient, rest
        for own in range(first, stop):
            own_words = to_words[own][done:]
            for place in range(len(some)):
                own_words[place] = words[some[place], unsigned(own)]


@inner
def clear(histogram: Integers) -> None:
    for position in range(len(histogram)):
        histogram[position] = 0


@inner
def add_histogram(histogram: Integers, other: Integers) -> None:
    for position in range(len(histogram)):
        histogram[position] += other[position]


@inner
def subtract_histogram(histogram: Integers, other: Integers) -> None:
    for position in range(len(histogram)):
        histogram[position] -= other[position]


@inline
def _unpack(gradient: int, rest: int, units: Units, sums: Floats) -> None:
    sums[WEIGHT] = (rest & ((1 << units.weight_bits) - 1)) * units.weight
    sums[HESSIAN] = (rest >> units.weight_bits) * units.hessian
    sums[GRADIENT] = gradient * units.gradient


@inner
def fill_tally(histogram: Integers, units: Units, tally: Tally) -> int:
    """Copy one feature's occupied bins to a tally, and return how many they are."""
    count = all_gradient = all_rest = 0
    for own_bin in range(len(histogram) // 2):
        all_gradient += histogram[unsigned(2 * own_bin)]
        all_rest += histogram[unsigned(2 * own_bin + 1)]
        tally.bins[unsigned(count)] = own_bin
        count += histogram[unsigned(2 * own_bin + 1)] != 0
    for place in range(count):
        position = 2 * tally.bins[place]
        _unpack(histogram[unsigned(position)], histogram[unsigned(position + 1)], units, tally.sums[place])
    _unpack(all_gradient, all_rest, units, tally.totals)
    return count
