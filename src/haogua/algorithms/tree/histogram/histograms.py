"""Histogram building: sum the rows' quantized gradients by bin. This is where boosting spends most of its time.

The bins are kept row-major, in *strips* of up to four 64-bit words, so that a row of a strip is half a cache line. A
processor updates about one bin per cycle, but only while the histogram is in or near its L1 cache. There are three ways
to keep it there:

    by row      for few bins or few rows: add each row to all the features of the strip
    narrow      for narrow rows: the same into a histogram of half the size, which is emptied before it overflows
    by group    otherwise: gather a batch of rows, and add it to one *group* of four features at a time
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from haogua.algorithms.arrays import Integers, Rows, aligned_zeros
from haogua.algorithms.runtime.intrinsics import add_pair, prefetch
from haogua.algorithms.runtime.jit import inline, inner, unsigned
from haogua.algorithms.runtime.threads import blocks, run_all, threads_for
from haogua.algorithms.tree.binning import Binned
from haogua.algorithms.tree.histogram.fixed_point import NARROW_COUNT_BITS, Units

GROUP = 4

_MAX_WORDS_PER_STRIP, _MAX_GROUPS_PER_STRIP = 4, 8
_MAX_BINS_BY_ROW, _FEW_ROWS = 3000, 400
# Features of a byte get equal room, so their places are constants. With just 256 they would share cache sets.
_NARROW_STRIDE = 264
_ROWS_PER_BATCH = 1024
_ROWS_PER_STEP = 64
_ROWS_AHEAD = 32
_SCATTERED = 3
# The features that pad the last group spread their updates over a few bins, which are never read.
_PADDING_BINS = 8


class RowMajorBins(NamedTuple):
    words: NDArray[np.uint64]
    """Shape (strips, rows, words)."""
    bins: NDArray[np.unsignedinteger[Any]]
    """A view of `words`, of shape (strips, rows, features)."""
    groups_per_word: int
    starts: Integers
    """Where each feature starts in a histogram, which has two numbers for each bin."""


class RowBatch(NamedTuple):
    """Contiguous copies of some rows' gradients and words. `bins` is a view of `words`."""

    quantized: Integers
    words: NDArray[np.uint64]
    bins: NDArray[np.unsignedinteger[Any]]
    narrow: Integers
    """A strip's narrow histogram, which is all zero between uses."""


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
    return RowMajorBins(words, strips, features_per_word // GROUP, histogram_starts(binned))


def histogram_starts(binned: Binned) -> Integers:
    n_padding = -len(binned.columns) % GROUP
    starts: Integers = 2 * np.append(binned.starts, binned.starts[-1] + _PADDING_BINS * np.arange(1, n_padding + 1))
    return starts


def new_batch(row_major: RowMajorBins) -> RowBatch:
    size = min(row_major.words.shape[1], _ROWS_PER_BATCH)
    # Rows of exactly 1,024 words would all compete for the same few cache lines.
    words = np.empty((_MAX_WORDS_PER_STRIP, size + 8), np.uint64)
    narrow = np.zeros(row_major.bins.shape[2] * max(_NARROW_STRIDE, np.diff(row_major.starts).max() // 2), np.int64)
    return RowBatch(np.empty(2 * size, np.int64), words, words.view(row_major.bins.dtype), narrow)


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
    units: Units,
    row_major: RowMajorBins,
    first: int,
    stop: int,
    batch: RowBatch,
) -> None:
    """Add rows to the histograms of the feature groups `first:stop`."""
    width = row_major.groups_per_word * row_major.words.shape[2]
    for strip in range(first // width, (stop + width - 1) // width):
        own_first, own_stop = max(first, strip * width), min(stop, (strip + 1) * width)
        starts, bins = row_major.starts[GROUP * own_first : GROUP * own_stop + 1], row_major.bins[strip]
        skipped, done = own_first - strip * width, 0
        if units.narrow_hessian_bits:
            while done < len(rows):
                done += _add_narrow(batch.narrow, starts, rows[done:], quantized, units, bins, skipped)
                _empty_narrow(histogram, starts, units, bins, batch.narrow)
        elif len(rows) <= _FEW_ROWS or starts[-1] - starts[0] <= 2 * _MAX_BINS_BY_ROW:
            _add_by_row(histogram, starts, rows, quantized, bins, skipped)
        else:
            _add_by_group(histogram, starts, rows, quantized, row_major.words[strip], skipped, batch)


@inner
def _add_by_row(
    histogram: Integers, starts: Integers, rows: Rows, quantized: Integers, bins: Any, skipped: int
) -> None:
    """`starts` covers the features to add, which come after `skipped` groups of the strip."""
    n_groups = len(starts) // GROUP
    for place in range(len(rows)):
        _fetch(rows[unsigned(min(place + _ROWS_AHEAD, len(rows) - 1))], quantized, bins)
        row = rows[place]
        gradient, packed = quantized[unsigned(2 * row)], quantized[unsigned(2 * row + 1)]
        for group in range(_MAX_GROUPS_PER_STRIP):  # a constant, so that the loop is unrolled
            if group == n_groups:
                break
            for feature in range(GROUP * group, GROUP * group + GROUP):
                own_bin = bins[row, unsigned(GROUP * skipped + feature)]
                add_pair(histogram, starts[feature] + 2 * own_bin, gradient, packed)


@inner
def _add_narrow(
    narrow: Integers, starts: Integers, rows: Rows, quantized: Integers, units: Units, bins: Any, skipped: int
) -> int:
    """Add as many of the first rows as can't overflow a narrow sum even if all are in one bin. Return their number."""
    n_groups, count = len(starts) // GROUP, min(len(rows), 2**NARROW_COUNT_BITS - 1)
    below_gradient = (1 << NARROW_COUNT_BITS + units.narrow_hessian_bits) - 1
    room, hessian_room = 2**63 - 1, below_gradient
    for place in range(count):
        later = rows[unsigned(min(place + _ROWS_AHEAD, len(rows) - 1))]
        prefetch(quantized, later)
        prefetch(bins, bins.shape[1] * later)
        row = rows[place]
        sums = quantized[row]
        room, hessian_room = room - abs(sums), hessian_room - (sums & below_gradient)
        if room | hessian_room < 0 and place:
            return place
        for group in range(_MAX_GROUPS_PER_STRIP):
            if group == n_groups:
                break
            for feature in range(GROUP * group, GROUP * group + GROUP):
                own_bin = bins[row, unsigned(GROUP * skipped + feature)]
                narrow[unsigned(_narrow_start(starts, bins, feature) + own_bin)] += sums
    return count


@inner
def _empty_narrow(histogram: Integers, starts: Integers, units: Units, bins: Any, narrow: Integers) -> None:
    hessian_bits, weight_bits = units.narrow_hessian_bits, units.weight_bits
    for feature in range(len(starts) - 1):
        wide, own = histogram[starts[feature] : starts[feature + 1]], narrow[_narrow_start(starts, bins, feature) :]
        for own_bin in range(len(wide) // 2):
            sums, own[own_bin] = own[own_bin], 0
            hessian = (sums >> NARROW_COUNT_BITS) & ((1 << hessian_bits) - 1)
            wide[unsigned(2 * own_bin)] += sums >> (NARROW_COUNT_BITS + hessian_bits)
            wide[unsigned(2 * own_bin + 1)] += (hessian << weight_bits) + (sums & (2**NARROW_COUNT_BITS - 1))


@inline
def _narrow_start(starts: Integers, bins: Any, feature: int) -> int:
    return _NARROW_STRIDE * feature if np.iinfo(bins.dtype).bits == 8 else int((starts[feature] - starts[0]) >> 1)


@inner
def _add_by_group(
    histogram: Integers, starts: Integers, rows: Rows, quantized: Integers, words: Any, skipped: int, batch: RowBatch
) -> None:
    """Waiting for a deep node's scattered rows would cost as much as summing them.

    So the next batch is prefetched, a few rows at a time, while this one is summed.
    """
    gathered, n_groups, stride = batch.quantized, len(starts) // GROUP, 64 // np.iinfo(batch.bins.dtype).bits
    # The hardware prefetcher handles rows that lie close together.
    are_scattered = len(rows) > _ROWS_PER_BATCH and rows[-1] - rows[0] > _SCATTERED * len(rows)
    rows_per_step = _ROWS_PER_STEP if are_scattered else _ROWS_PER_BATCH
    fetched_per_step = _ROWS_PER_STEP // n_groups if are_scattered else 0
    for done in range(0, len(rows), _ROWS_PER_BATCH):
        count, fetched = min(_ROWS_PER_BATCH, len(rows) - done), done + _ROWS_PER_BATCH + _ROWS_AHEAD
        _gather(rows[done:], count, quantized, words, gathered, batch.words)
        for group in range(n_groups):
            word, within = divmod(GROUP * (skipped + group), stride)
            bins = batch.bins[word][within:]
            one, two = histogram[starts[GROUP * group] :], histogram[starts[GROUP * group + 1] :]
            three, four = histogram[starts[GROUP * group + 2] :], histogram[starts[GROUP * group + 3] :]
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
def _fetch(row: int, quantized: Integers, strip: Any) -> None:
    prefetch(quantized, 2 * row)
    prefetch(strip, strip.shape[1] * row)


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
