"""Find rows that were entered more than once, as by a join or by oversampling, and tables that count them instead.

A long table is judged by some *witnesses*. They are chosen by the hash of their bins, so that a row's copies come too.
`validation/folds.py` has a test of its own, which shuffles the user's cells. This one sees only bins, in shards, so it
works out the chance instead.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from haogua.algorithms.arrays import Floats, Integers
from haogua.algorithms.trees.binned_parts import BinnedShard, BinnedTable
from haogua.algorithms.trees.binning import Binned

MOST_ROWS_ALL_WITNESSES = 200_000

_TIMES_EXPECTED = 5
_TIMES_CHANCE = 10
_LEAST_SHARE_OF_COPIES = 0.02
_LEAST_AGREEMENT = 0.9
_LEAST_SHARE_OF_TWINS = 0.1


class Witnesses(NamedTuple):
    hashes: NDArray[np.uint64]
    y: Floats
    n_rows: int
    """Of the table."""
    chance: float
    """That two rows would share their bins if the columns were independent."""


def call_witnesses(table: BinnedTable) -> Witnesses:
    """There are none where a few combinations of values fill the table, as they can only by nature."""
    n_rows, one_in = table.n_rows, -(-table.n_rows // MOST_ROWS_ALL_WITNESSES)
    counts, n_called, hashes, y = zip(*table.each(partial(_testify, one_in)), strict=True)
    by_bin = np.sum(counts, axis=0, dtype=np.float64)
    pairs = np.add.reduceat(by_bin * (by_bin - 1), table.bins.starts[:-1])
    stop = None if sum(n_called) <= _TIMES_EXPECTED * MOST_ROWS_ALL_WITNESSES else 0
    chance = float(np.prod(pairs / max(1, n_rows * (n_rows - 1))))
    return Witnesses(np.concatenate(hashes)[:stop], np.concatenate(y)[:stop], n_rows, chance)


def _testify(one_in: int, shard: BinnedShard, first_row: int) -> tuple[Integers, int, NDArray[np.uint64], Floats]:
    sizes, hashes = np.diff(shard.binned.starts), row_hashes(shard.binned)
    counts = [np.bincount(column, minlength=size) for column, size in zip(shard.binned.columns, sizes, strict=True)]
    called = np.flatnonzero(hashes % np.uint64(one_in) == 0)
    sent = called[: _TIMES_EXPECTED * MOST_ROWS_ALL_WITNESSES]
    return np.concatenate(counts), len(called), hashes[sent], shard.y[sent]


def row_hashes(binned: Binned) -> NDArray[np.uint64]:
    by_bin = np.random.default_rng(0).integers(2**64, size=len(binned.edges), dtype=np.uint64)
    hashes = np.zeros(binned.columns.shape[1], np.uint64)
    for column, start in zip(binned.columns, binned.starts, strict=False):
        hashes += by_bin[start:].take(column)
    return hashes


def first_copies(witnesses: Witnesses) -> Integers | None:
    """For each witness, the first one that it is a copy of, or itself. None if the table has no copies.

    Rows of a few coarse columns repeat by nature, and are independent all the same. So repeats count as copies only if
    they are far more common than the columns' values would predict, and agree on the target.
    """
    hashes, y, n_rows, chance = witnesses
    _, firsts, groups, sizes = np.unique(hashes, return_index=True, return_inverse=True, return_counts=True)
    originals = firsts[groups]
    is_copy = originals != np.arange(len(y))
    is_unnatural = sizes @ (sizes - 1) > _TIMES_CHANCE * chance * len(y) * (n_rows - 1)
    if (
        is_unnatural
        and is_copy.mean() >= _LEAST_SHARE_OF_COPIES
        and (y == y[originals])[is_copy].mean() >= _LEAST_AGREEMENT
    ):
        return originals
    return None


def is_tally(witnesses: Witnesses) -> bool:
    """Whether a table of uneven weights has a row for each outcome of each combination, whose weight says how often.

    No row of such a table can be held out: what stays behind of its combination is only the other outcomes.
    """
    y = witnesses.y
    outcomes, outcome_of_row = np.unique(y, return_inverse=True)
    if not 0 < len(outcomes) <= len(y) / 2:
        return False
    combinations, combination_of_row = np.unique(witnesses.hashes, return_inverse=True)
    n_pairs = len(np.unique(combination_of_row * len(outcomes) + outcome_of_row))
    return n_pairs == len(y) and len(combinations) <= (1 - _LEAST_SHARE_OF_TWINS) * len(y)
