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
from haogua.algorithms.runtime.threads import blocks, run_all, threads_for
from haogua.algorithms.tree.binning import Binned

GROUP = 4

_MAX_WORDS_PER_STRIP = 4
_ROWS_PER_BATCH = 1024
_ROWS_PER_STEP = 64
_ROWS_AHEAD = 32
_SCATTERED = 3
# The features that pad the last group spread their updates over a few bins, which are never read.
_PADDING_BINS = 8


class RowMajorBins(NamedTuple):
    words: NDArray[np.uint64]
    """Shape (strips, rows, words)."""
    groups_per_word: int
    starts: Integers
    """Where each feature starts in a histogram, which has two numbers for each bin."""


class RowBatch(NamedTuple):
    """Contiguous copies of some rows' gradients and words. `bins` is a view of `words`."""

    quantized: Integers
    words: NDArray[np.uint64]
    bins: NDArray[np.unsignedinteger[Any]]


def to_row_major(binned: Binned, n_threads: int) -> RowMajorBins:
    (n_features, n_rows), features_per_word = binned.columns.shape, 8 // binned.columns.itemsize
    n_words = -(-n_features // features_per_word)
    n_strips = -(-n_words // _MAX_WORDS_PER_STRIP)
    words = aligned_zeros((n_strips, n_rows, -(-n_words // n_strips)), np.uint64)
    strips = words.view(binned.columns.dtype)
    width, n_padding = strips.shape[2], -n_features % GROUP

    def transpose(rows: slice) -> None:
        strips[-1, rows] = 0
        for number, strip in enumerate(strips):
            own = binned.columns[number * width : (number + 1) * width, rows]
            strip[rows, : len(own)] = own.T
        strip[rows, len(own) : len(own) + n_padding] = (np.arange(rows.start, rows.stop) % _PADDING_BINS)[:, None]

    run_all(transpose, blocks(n_rows, 2000), threads_for(strips.size, n_threads))
    return RowMajorBins(words, features_per_word // GROUP, histogram_starts(binned))


def histogram_starts(binned: Binned) -> Integers:
    n_padding = -len(binned.columns) % GROUP
    starts: Integers = 2 * np.append(binned.starts, binned.starts[-1] + _PADDING_BINS * np.arange(1, n_padding + 1))
    return starts


def new_batch(row_major: RowMajorBins) -> RowBatch:
    size = min(row_major.words.shape[1], _ROWS_PER_BATCH)
    # Rows of exactly 1,024 words would all compete for the same few cache lines.
    words = np.empty((_MAX_WORDS_PER_STRIP, size + 8), np.uint64)
    return RowBatch(np.empty(2 * size, np.int64), words, words.view(f"u{2 // row_major.groups_per_word}"))


@inline
def count_groups(row_major: RowMajorBins) -> int:
    return len(row_major.starts) // GROUP


@inline
def end_of_strip(row_major: RowMajorBins, own_group: int) -> int:
    """The first group of the next strip."""
    width: int = row_major.groups_per_word * row_major.words.shape[2]
    return (own_group // width + 1) * width


@inner
def add_rows(
    histogram: Integers,
    rows: Rows,
    quantized: Integers,
    row_major: RowMajorBins,
    first: int,
    stop: int,
    batch: RowBatch,
) -> None:
    """Add rows to the histograms of the feature groups `first:stop`.

    Waiting for a deep node's scattered rows would cost as much as summing them. So the next batch is prefetched, a few
    rows at a time, while this one is summed.
    """
    starts, gathered, groups_per_word = row_major.starts, batch.quantized, row_major.groups_per_word
    width, stride = groups_per_word * row_major.words.shape[2], GROUP * groups_per_word
    # The hardware prefetcher handles rows that lie close together.
    are_scattered = len(rows) > _ROWS_PER_BATCH and rows[-1] - rows[0] > _SCATTERED * len(rows)
    for strip in range(first // width, (stop + width - 1) // width):
        words, own_first, own_stop = row_major.words[strip], max(first, strip * width), min(stop, (strip + 1) * width)
        rows_per_step = _ROWS_PER_STEP if are_scattered else _ROWS_PER_BATCH
        fetched_per_step = _ROWS_PER_STEP // (own_stop - own_first) if are_scattered else 0
        for done in range(0, len(rows), _ROWS_PER_BATCH):
            count, fetched = min(_ROWS_PER_BATCH, len(rows) - done), done + _ROWS_PER_BATCH + _ROWS_AHEAD
            _gather(rows[done:], count, quantized, words, gathered, batch.words)
            for own in range(own_first, own_stop):
                bins = batch.bins[own % width // groups_per_word][GROUP * (own % groups_per_word) :]
                one, two = histogram[starts[GROUP * own] :], histogram[starts[GROUP * own + 1] :]
                three, four = histogram[starts[GROUP * own + 2] :], histogram[starts[GROUP * own + 3] :]
                for step in range(0, count, rows_per_step):
                    for position in range(fetched, min(fetched + fetched_per_step, len(rows))):
                        _fetch(rows[unsigned(position)], quantized, words)
                    fetched += fetched_per_step
                    for place in range(step, min(step + rows_per_step, count)):
                        gradient, packed = gathered[unsigned(2 * place)], gathered[unsigned(2 * place + 1)]
                        add_pair(one, 2 * bins[unsigned(stride * place)], gradient, packed)
                        add_pair(two, 2 * bins[unsigned(stride * place + 1)], gradient, packed)
                        add_pair(three, 2 * bins[unsigned(stride * place + 2)], gradient, packed)
                        add_pair(four, 2 * bins[unsigned(stride * place + 3)], gradient, packed)


@inline
def _fetch(row: int, quantized: Integers, words: Any) -> None:
    prefetch(quantized, 2 * row)
    prefetch(words, words.shape[1] * row)


@inline
def _gather(rows: Rows, count: int, quantized: Integers, words: Any, to_quantized: Integers, to_words: Any) -> None:
    """Copy the gradients and words of the first `count` rows to contiguous arrays."""
    n_words, later = words.shape[1], rows[_ROWS_AHEAD:]
    for place in range(count):
        if place < len(later):
            _fetch(later[place], quantized, words)
        row = rows[place]
        gradient, packed = quantized[unsigned(2 * row)], quantized[unsigned(2 * row + 1)]
        to_quantized[unsigned(2 * place)], to_quantized[unsigned(2 * place + 1)] = gradient, packed
        for word in range(_MAX_WORDS_PER_STRIP):  # a constant, so that the loop is unrolled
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
