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

Holding: TypeAlias = Callable[[BinnedShard, int], Flags]
"""Marks the held-out rows of a shard, given the index of its first row in the table."""

MOST_ROWS_TO_STRATIFY = 200_000
"""In a longer table each row or group is drawn on its own, which needs nothing of the other shards."""

# A small table gets several splits, until they hold out about this many rows in all.
_ENOUGH_HELD_OUT_ROWS = 600
# Rows that are drawn one by one could leave a smaller class with none to learn from.
_FEWEST_ROWS_OF_A_DRAWN_CLASS = 20


class Dependence(NamedTuple):
    """The rows' groups and times. A long table's groups may instead be a `key`: the features that their rows share."""

    relations: Relations
    key: Sequence[int] = ()


def hold_none(shard: BinnedShard, first_row: int) -> Flags:
    return np.zeros(len(shard.y), bool)


def plan_trials(
    table: BinnedTable, dependence: Dependence, class_sizes: Integers, share: float, repeats: bool, seed: int
) -> list[Holding]:
    """The held-out rows of each split. `class_sizes` is empty for regression."""
    relations, key = dependence
    if (latest := relations.latest(share)) is not None:
        return [partial(_hold_marked, latest)]
    if relations.groups is None and table.n_rows > MOST_ROWS_TO_STRATIFY:
        return [partial(_hold_drawn, key, class_sizes >= _FEWEST_ROWS_OF_A_DRAWN_CLASS, share, seed)]
    y = np.concatenate(table.each(lambda shard, _: shard.y))
    ranks = relations.ranks(y, seed)
    can_leave, n_groups = np.ones(len(y), bool), int(ranks.max()) + 1
    if len(class_sizes):  # a class's only group stays, since it couldn't be predicted
        labels = y.astype(np.intp)
        groups_by_class = np.bincount(np.unique(labels * n_groups + ranks) // n_groups)
        can_leave = ~np.isin(ranks, ranks[groups_by_class[labels] == 1])
    n_trials = min(int(1 / share), math.ceil(_ENOUGH_HELD_OUT_ROWS / (share * n_groups))) if repeats else 1
    # Systematic sampling: of the groups in order of target, take one whenever rank · fraction passes an integer.
    ranks = ranks + np.arange(n_trials)[:, None]
    return [
        partial(_hold_marked, mask) for mask in can_leave & (np.floor((ranks + 1) * share) > np.floor(ranks * share))
    ]


def _hold_marked(marks: Flags, shard: BinnedShard, first_row: int) -> Flags:
    return marks[first_row : first_row + len(shard.y)]


def _hold_drawn(
    key: Sequence[int], can_leave: Flags, share: float, seed: int, shard: BinnedShard, first_row: int
) -> Flags:
    held_out = np.empty(len(shard.y), bool)
    keys = hash_bins(shard.binned, key).view(np.int64) if key else first_row + np.arange(len(held_out))
    _draw(keys, share, ~seed, held_out)
    return held_out if can_leave.all() else held_out & can_leave[shard.y.astype(np.intp)]


@kernel
def _draw(keys: Integers, share: float, seed: int, is_drawn: Flags) -> None:
    for row in range(len(keys)):
        is_drawn[row] = random_fraction(seed, keys[row]) < share
