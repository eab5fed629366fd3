"""Histogram building: sum the rows' quantized gradients by bin. This is where boosting spends most of its time.

A processor stores to about one cache line per cycle, which bounds the updates of a histogram, but only while the
histogram is in its L1 cache. So a batch of rows is first gathered into contiguous arrays, and then summed a *group* of
four features at a time. For the gather the bins are kept row-major, in *strips* of up to four 64-bit words, so that a
row of a strip is half a cache line.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from haogua.algorithms.arrays import Integers, Rows, aligned_zeros
from haogua.algorithms.runtime.intrinsics import add_pair, prefetch
from haogua.algorithms.runtime.jit import inline, inner, unsigned
from haogua.algorithms.runtime.threads import blocks, run_all, threads_worth
from haogua.algorithms.tree.binning import Binned

BUNDLE = 4

_MOST_WORDS_A_STRIP = 4
_ROWS_A_BATCH = 1024
_ROWS_A_STEP = 64
_ROWS_AHEAD = 32
_SCATTERED = 3
# The features that pad the last group spread their updates over a few bins, which are never read.
_PADDING_BINS = 8


class Bundled(NamedTuple):
    words: NDArray[np.uint64]
    """Shape (strips, rows, words)."""
    bundles_a_word: int
    starts: Integers
    """Where each feature starts in a histogram, which has two numbers for each bin."""


class Batch(NamedTuple):
    """Contiguous copies of some rows' gradients and words. `bins` is a view of `words`."""

    cells: Integers
    words: NDArray[np.uint64]
    bins: NDArray[np.unsignedinteger[Any]]


def bundle(binned: Binned, n_threads: int) -> Bundled:
    (n_features, n_rows), features_a_word = binned.columns.shape, 8 // binned.columns.itemsize
    n_words = -(-n_features // features_a_word)
    n_strips = -(-n_words // _MOST_WORDS_A_STRIP)
    words = aligned_zeros((n_strips, n_rows, -(-n_words // n_strips)), np.uint64)
    strips = words.view(binned.columns.dtype)
    width, n_padding = strips.shape[2], -n_features % BUNDLE

    def transpose(rows: slice) -> None:
        strips[-1, rows] = 0
        for number, strip in enumerate(strips):
            own = binned.columns[number * width : (number + 1) * width, rows]
            strip[rows, : len(own)] = own.T
        strip[rows, len(own) : len(own) + n_padding] = (np.arange(rows.start, rows.stop) % _PADDING_BINS)[:, None]

    run_all(transpose, blocks(n_rows, 2000), threads_worth(strips.size, n_threads))
    return Bundled(words, features_a_word // BUNDLE, histogram_starts(binned))


def histogram_starts(binned: Binned) -> Integers:
    n_padding = -len(binned.columns) % BUNDLE
    starts: Integers = 2 * np.append(binned.starts, binned.starts[-1] + _PADDING_BINS * np.arange(1, n_padding + 1))
    return starts


def new_batch(bundled: Bundled) -> Batch:
    size = min(bundled.words.shape[1], _ROWS_A_BATCH)
    # Rows of exactly 1,024 words would all compete for the same few cache lines.
    words = np.empty((_MOST_WORDS_A_STRIP, size + 8), np.uint64)
    return Batch(np.empty(2 * size, np.int64), words, words.view(f"u{2 // bundled.bundles_a_word}"))


@inline
def end_of_strip(bundled: Bundled, own_bundle: int) -> int:
    """The first group of the next strip."""
    width: int = bundled.bundles_a_word * bundled.words.shape[2]
    return (own_bundle // width + 1) * width


@inner
def add_rows(
    histogram: Integers, rows: Rows, cells: Integers, bundled: Bundled, first: int, stop: int, batch: Batch
) -> None:
    """Add rows to the histograms of the feature groups `first:stop`.

    Waiting for a deep node's scattered rows would cost as much as summing them. So the next batch is prefetched, a few
    rows at a time, while this one is summed.
    """
    starts, gathered, bundles_a_word = bundled.starts, batch.cells, bundled.bundles_a_word
    width, stride = bundles_a_word * bundled.words.shape[2], BUNDLE * bundles_a_word
    # The hardware prefetcher handles rows that lie close together.
    are_scattered = len(rows) > _ROWS_A_BATCH and rows[-1] - rows[0] > _SCATTERED * len(rows)
    for strip in range(first // width, (stop + width - 1) // width):
        words, own_first, own_stop = bundled.words[strip], max(first, strip * width), min(stop, (strip + 1) * width)
        rows_a_step = _ROWS_A_STEP if are_scattered else _ROWS_A_BATCH
        fetched_a_step = _ROWS_A_STEP // (own_stop - own_first) if are_scattered else 0
        for done in range(0, len(rows), _ROWS_A_BATCH):
            count, fetched = min(_ROWS_A_BATCH, len(rows) - done), done + _ROWS_A_BATCH + _ROWS_AHEAD
            _gather(rows[done:], count, cells, words, gathered, batch.words)
            for own in range(own_first, own_stop):
                bins = batch.bins[own % width // bundles_a_word][BUNDLE * (own % bundles_a_word) :]
                one, two = histogram[starts[BUNDLE * own] :], histogram[starts[BUNDLE * own + 1] :]
                three, four = histogram[starts[BUNDLE * own + 2] :], histogram[starts[BUNDLE * own + 3] :]
                for step in range(0, count, rows_a_step):
                    for position in range(fetched, min(fetched + fetched_a_step, len(rows))):
                        _fetch(rows[unsigned(position)], cells, words)
                    fetched += fetched_a_step
                    for place in range(step, min(step + rows_a_step, count)):
                        gradient, rest = gathered[unsigned(2 * place)], gathered[unsigned(2 * place + 1)]
                        add_pair(one, 2 * bins[unsigned(stride * place)], gradient, rest)
                        add_pair(two, 2 * bins[unsigned(stride * place + 1)], gradient, rest)
                        add_pair(three, 2 * bins[unsigned(stride * place + 2)], gradient, rest)
                        add_pair(four, 2 * bins[unsigned(stride * place + 3)], gradient, rest)


@inline
def _fetch(row: int, cells: Integers, words: Any) -> None:
    prefetch(cells, 2 * row)
    prefetch(words, words.shape[1] * row)


@inline
def _gather(rows: Rows, count: int, cells: Integers, words: Any, to_cells: Integers, to_words: Any) -> None:
    """Copy the gradients and words of the first `count` rows to contiguous arrays."""
    n_words, later = words.shape[1], rows[_ROWS_AHEAD:]
    for place in range(count):
        if place < len(later):
            _fetch(later[place], cells, words)
        row = rows[place]
        gradient, rest = cells[unsigned(2 * row)], cells[unsigned(2 * row + 1)]
        to_cells[unsigned(2 * place)], to_cells[unsigned(2 * place + 1)] = gradient, rest
        for word in range(_MOST_WORDS_A_STRIP):  # a constant, so that the loop is unrolled
            if word < n_words:
                to_words[word, place] = words[row, word]


@inline
def clear(histogram: Integers) -> None:
    for position in range(len(histogram)):
        histogram[position] = 0


@inline
def add_histogram(histogram: Integers, other: Integers) -> None:
    for position in range(len(histogram)):
        histogram[position] += other[position]


@inline
def subtract_histogram(histogram: Integers, other: Integers) -> None:
    for position in range(len(histogram)):
        histogram[position] -= other[position]
