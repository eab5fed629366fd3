"""Validation splits that respect groups and time: stratified hold-out, group k-fold and forward chaining.

Every method that holds rows out takes them from here: early stopping, pruning, and each cross-validated choice.
"""

from typing import NamedTuple

import numpy as np

from haogua.algorithms.arrays import Flags, Floats, Integers
from haogua.algorithms.data.sampling import stratified_ranks

_FORWARD_SHARE = 0.5


class Split(NamedTuple):
    training: Integers
    held_out: Integers


class Relations(NamedTuple):
    """Rows with one value of `groups` are never on both sides of a split. With `times`, held-out rows come later."""

    groups: Integers | None = None
    times: Floats | None = None
    """Only their order matters. A row whose time is NaN is never held out."""

    @property
    def are_independent(self) -> bool:
        return self.groups is None and self.times is None

    def ranks(self, y: Floats, seed: int) -> Integers:
        """As `stratified_ranks`, with one rank for all the rows of a group."""
        if self.groups is None:
            return stratified_ranks(y, seed)
        _, firsts, members = np.unique(self.groups, return_index=True, return_inverse=True)
        return stratified_ranks(y[firsts], seed)[members]

    def latest(self, share: float) -> Flags | None:
        """A mask of the latest `share` of the rows, roughly, with the rest of their groups.

        It is None without times, or where the groups run through time, as customers do through monthly snapshots. Whole
        groups must then be held out instead.
        """
        if self.times is None or len(in_order := np.sort(self.times[~np.isnan(self.times)])) < 2:
            return None
        is_late = (self.times >= in_order[int((1 - share) * len(in_order))]) & (self.times > in_order[0])
        held_out = is_late if self.groups is None else np.isin(self.groups, self.groups[is_late])
        return held_out if 0 < held_out.sum() <= 1.5 * is_late.sum() and not held_out.all() else None

    def hold_out(self, y: Floats, share: float, seed: int) -> Flags:
        """A validation mask: the latest rows, or else a sample of rows or groups that is stratified by the target."""
        if (latest := self.latest(share)) is not None:
            return latest
        ranks = self.ranks(y, seed)
        return np.asarray(np.floor((ranks + 1) * share + 0.5) > np.floor(ranks * share + 0.5))

    def folds(self, y: Floats, n_folds: int, seed: int) -> list[Split]:
        """Forward in time if possible, and otherwise shuffled and stratified. Each has rows on both sides."""
        fold_ids = self.ranks(y, seed) % n_folds
        return self.forward_folds(n_folds, fold_ids) or shuffled_folds(fold_ids)

    def forward_folds(self, n_folds: int, fold_ids: Integers) -> list[Split]:
        """Expanding-window splits over the later half of the rows, in about equal periods, the latest first.

        Rows of one time stay together. A group with rows both before and in a period is used on one side only: for
        validation if it is in that split's fold of `fold_ids`, and otherwise for training.
        """
        times = self.times
        if times is None or not len(in_order := np.sort(times[~np.isnan(times)])) or in_order[0] == in_order[-1]:
            return []
        places = len(in_order) * (1 - _FORWARD_SHARE * np.arange(1, n_folds + 1) / n_folds)
        starts = np.unique(in_order[places.astype(np.intp)].clip(in_order[in_order > in_order[0]][0]))[::-1]
        splits = []
        for turn, (start, end) in enumerate(zip(starts, [np.inf, *starts[:-1]], strict=True)):
            earlier, later = times < start, (times >= start) & (times < end)
            if self.groups is not None:
                shared = np.isin(self.groups, np.intersect1d(self.groups[earlier], self.groups[later]))
                if len(folds := np.unique(fold_ids[shared])):
                    scored = fold_ids == folds[turn % len(folds)]
                    earlier, later = earlier & ~(shared & scored), later & ~(shared & ~scored)
            if earlier.any() and later.any():
                splits.append(Split(np.flatnonzero(earlier), np.flatnonzero(later)))
        return splits


def shuffled_folds(fold_ids: Integers) -> list[Split]:
    folds = np.unique(fold_ids)
    return [
        Split(np.flatnonzero(fold_ids != fold), np.flatnonzero(fold_ids == fold)) for fold in folds if len(folds) > 1
    ]
