"""Validation splits for early stopping. A group stays on one side, or memorising it would pass for learning."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple, TypeAlias

import numpy as np

from haogua.algorithms.arrays import Flags, Integers
from haogua.algorithms.data.sampling import random_fraction
from haogua.algorithms.data.splits import Relations
from haogua.algorithms.runtime.jit import kernel
from haogua.algorithms.tree.binning import hash_bins
from haogua.algorithms.tree.distributed_binning import BinnedShard, BinnedTable

ValidationMask: TypeAlias = Callable[[BinnedShard, int], Flags]
"""Marks the held-out rows of a shard, given the index of its first row in the table."""

MAX_ROWS_TO_STRATIFY = 200_000
"""In a longer table each row or group is drawn on its own, which needs nothing of the other shards."""

# A small table gets several splits, until they hold out about this many rows in all.
_ENOUGH_HELD_OUT_ROWS = 600
# Rows that are drawn one by one could leave a smaller class with none to learn from.
_MIN_ROWS_PER_CLASS = 20


class RowDependence(NamedTuple):
    """The rows' groups and times. A long table's groups may instead be a `key`: the features that their rows share."""

    relations: Relations
    key: Sequence[int] = ()


def no_validation(shard: BinnedShard, first_row: int) -> Flags:
    return np.zeros(len(shard.y), bool)


def plan_splits(
    table: BinnedTable, dependence: RowDependence, class_sizes: Integers, fraction: float, repeats: bool, seed: int
) -> list[ValidationMask]:
    """The held-out rows of each split. `class_sizes` is empty for regression."""
    relations, key = dependence
    if (latest := relations.latest(fraction)) is not None:
        return [partial(_slice_mask, latest)]
    if relations.groups is None and table.n_rows > MAX_ROWS_TO_STRATIFY:
        return [partial(_random_mask, key, class_sizes >= _MIN_ROWS_PER_CLASS, fraction, seed)]
    y = np.concatenate(table.map_shards(lambda shard, _: shard.y))
    ranks = relations.ranks(y, seed)
    can_hold_out, n_groups = np.ones(len(y), bool), int(ranks.max()) + 1
    if len(class_sizes):  # a class's only group stays, since it couldn't be predicted
        labels = y.astype(np.intp)
        groups_by_class = np.bincount(np.unique(labels * n_groups + ranks) // n_groups)
        can_hold_out = ~np.isin(ranks, ranks[groups_by_class[labels] == 1])
    n_splits = min(int(1 / fraction), math.ceil(_ENOUGH_HELD_OUT_ROWS / (fraction * n_groups))) if repeats else 1
    # Systematic sampling: of the groups in order of target, take one whenever rank · fraction passes an integer.
    ranks = ranks + np.arange(n_splits)[:, None]
    masks = can_hold_out & (np.floor((ranks + 1) * fraction) > np.floor(ranks * fraction))
    return [partial(_slice_mask, mask) for mask in masks]


def _slice_mask(marks: Flags, shard: BinnedShard, first_row: int) -> Flags:
    return marks[first_row : first_row + len(shard.y)]


def _random_mask(
    key: Sequence[int], can_hold_out: Flags, fraction: float, seed: int, shard: BinnedShard, first_row: int
) -> Flags:
    held_out = np.empty(len(shard.y), bool)
    keys = hash_bins(shard.binned, key).view(np.int64) if key else first_row + np.arange(len(held_out))
    _draw(keys, fraction, ~seed, held_out)
    return held_out if can_hold_out.all() else held_out & can_hold_out[shard.y.astype(np.intp)]


@kernel
def _draw(keys: Integers, fraction: float, seed: int, is_drawn: Flags) -> None:
    for row in range(len(keys)):
        is_drawn[row] = random_fraction(seed, keys[row]) < fraction
