"""Which rows judge the number of rounds. Copies of a row go together, or memorising them would pass for learning."""

import math
from collections.abc import Callable
from functools import partial
from typing import TypeAlias

import numpy as np

from haogua.algorithms.arrays import Flags, Integers
from haogua.algorithms.jit import kernel
from haogua.algorithms.sampling import random_fraction, stratified_ranks
from haogua.algorithms.trees.binned_parts import BinnedShard
from haogua.algorithms.trees.copies import MOST_ROWS_ALL_WITNESSES, Witnesses, first_copies, row_hashes

Holding: TypeAlias = Callable[[BinnedShard, int], Flags]
"""Marks the held-out rows of a shard that starts at some row of the table."""

# A small table is held out several times over, until about this many rows have judged the number of rounds.
_ENOUGH_HELD_OUT_ROWS = 600
# Rows that are drawn one by one could leave a smaller class with none to learn from.
_FEWEST_ROWS_OF_A_DRAWN_CLASS = 20


def hold_none(shard: BinnedShard, first_row: int) -> Flags:
    return np.zeros(len(shard.y), bool)


def plan_trials(witnesses: Witnesses, class_sizes: Integers, share: float, repeats: bool, seed: int) -> list[Holding]:
    """A number's `class_sizes` are empty."""
    originals = first_copies(witnesses)
    if witnesses.n_rows > MOST_ROWS_ALL_WITNESSES:
        can_leave = class_sizes >= _FEWEST_ROWS_OF_A_DRAWN_CLASS
        return [partial(_hold_drawn, originals is not None, can_leave, share, seed)]
    distinct, group_of_row = np.unique(
        np.arange(witnesses.n_rows) if originals is None else originals, return_inverse=True
    )
    y = witnesses.y[distinct]
    can_leave = np.ones(len(y), bool)
    if len(class_sizes):  # a class's only row stays, since it couldn't be predicted
        labels = y.astype(np.intp)
        can_leave = np.bincount(labels)[labels] > 1
    n_trials = min(int(1 / share), math.ceil(_ENOUGH_HELD_OUT_ROWS / (share * len(y)))) if repeats else 1
    # Of the rows in order of their target, take one each time that rank · share passes a whole number.
    ranks = stratified_ranks(y, seed) + np.arange(n_trials)[:, None]
    masks = can_leave & (np.floor((ranks + 1) * share) > np.floor(ranks * share))
    return [partial(_hold_marked, mask[group_of_row]) for mask in masks]


def _hold_marked(marks: Flags, shard: BinnedShard, first_row: int) -> Flags:
    return marks[first_row : first_row + len(shard.y)]


def _hold_drawn(by_bins: bool, can_leave: Flags, share: float, seed: int, shard: BinnedShard, first_row: int) -> Flags:
    held_out = np.empty(len(shard.y), bool)
    keys = row_hashes(shard.binned).view(np.int64) if by_bins else first_row + np.arange(len(held_out))
    _draw(keys, share, ~seed, held_out)
    return held_out if can_leave.all() else held_out & can_leave[shard.y.astype(np.intp)]


@kernel
def _draw(keys: Integers, share: float, seed: int, is_drawn: Flags) -> None:
    for row in range(len(keys)):
        is_drawn[row] = random_fraction(seed, keys[row]) < share
