"""Which rows are held out together, so that a cross-validated score is one that new rows would get."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from haogua.errors import InputError

Positions: TypeAlias = NDArray[np.intp]

_FOLDS = 5
_FOLDS_WHEN_LARGE = 3
_LARGE_ROWS = 100_000
_MOST_SHUFFLES = 20
_SHUFFLED_CELLS = 20_000
_LATER_SHARE = 0.2
_FORWARD_SHARE = 0.5
_FEWEST_DATED_ROWS = 20
_FEWEST_DATES = 5
_ENOUGH_OF_A_CLASS = 100
_ENOUGH_GROUPS = 100
_ORDINARY_TAIL = 5
_MOST_TAIL_FACTOR = 8


class Split(NamedTuple):
    training: Positions
    held_out: Positions


@dataclass(frozen=True)
class TimeSplit:
    """The rows before `start` in the date column `column`, and those from then on."""

    column: str
    start: str
    earlier: Positions
    later: Positions


@dataclass(frozen=True)
class FoldPlan:
    """Each row's fold among `count`, or -1 if it is never held out; and its group, whose rows are never on both sides.

    `splits` are the folds to score, the latest first where they follow `time`. `copies` counts the rows that were
    grouped for repeating another. `group` and `time` are the columns that the user gave.
    """

    folds: Positions
    count: int
    splits: list[Split]
    groups: Positions
    copies: int
    time_split: TimeSplit | None
    group: pl.Series | None
    time: pl.Series | None

    @property
    def fits(self) -> int:
        return len(self.splits) + (self.time_split is not None)

    def cut_to(self, enough_rows: float, y: NDArray[Any], *, classify: bool) -> "FoldPlan":
        """Only the first folds, once they hold out enough rows, groups, and rows of the rarer of two classes.

        `y` is numbers, or positions among the classes. Numbers with a long tail need more rows.
        """
        if not classify:
            enough_rows *= _tail_factor(y)
        for taken in range(1, len(self.splits)):
            rows = np.concatenate([split.held_out for split in self.splits[:taken]])
            is_rare = classify and y.max() == 1 and min(y[rows].sum(), (1 - y[rows]).sum()) < _ENOUGH_OF_A_CLASS
            if len(rows) >= enough_rows and len(np.unique(self.groups[rows])) >= _ENOUGH_GROUPS and not is_rare:
                return replace(self, splits=self.splits[:taken])
        return self


def plan_folds(
    X: pl.DataFrame,
    y: pl.Series,
    *,
    stratify: bool,
    dates: Sequence[pl.Series] = (),
    group: pl.Series | None = None,
    time: pl.Series | None = None,
    seed: int = 0,
) -> FoldPlan:
    """Shuffled folds that keep copies of a row together and, with `stratify`, spread each class evenly.

    Rows with one value of `group` stay together too. With `time` the folds are successive periods, each predicted from
    the rows before it. Without it, the fullest of `dates` gives one such split beside the shuffled folds.
    """
    random = np.random.default_rng(seed)
    # Names are set aside, since many methods of polars take one such as "^a.*$" for a pattern.
    X, y = pl.DataFrame({str(position): column for position, column in enumerate(X)}), y.rename("y")
    groups, alone = _groups_of_copies(X, y, random), np.arange(X.height)
    copies = int((groups != alone).sum())
    if group is not None:
        groups = _joined(groups, _first_of_group(group))
        if not groups.any():
            raise InputError("folds.one_group", name=group.name)
    most = _FOLDS if X.height <= _LARGE_ROWS else _FOLDS_WHEN_LARGE
    dealt = _dealt(groups, _first_equal(y.hash().to_numpy()) if stratify else np.zeros_like(groups), most, random)

    if time is None:
        splits = [Split(alone[dealt != fold], alone[dealt == fold]) for fold in range(dealt.max() + 1)]
        later = _time_split(dates, groups, dealt)
        return FoldPlan(dealt, len(splits), splits, groups, copies, later, group, None)
    splits, folds = _forward_splits(time, most, groups, dealt), np.full(X.height, -1)
    for fold, split in enumerate(splits):
        folds[split.held_out] = fold
    return FoldPlan(folds, len(splits), splits, groups, copies, None, group, time)


def _tail_factor(y: NDArray[np.float64]) -> float:
    """The variance of a mean squared error grows with the kurtosis less 1, which for a normal distribution is 2."""
    if np.ptp(y) == 0:
        return 1
    squares = ((y - y.mean()) / np.ptp(y)) ** 2
    return float(np.clip(squares.var() / squares.mean() ** 2 / _ORDINARY_TAIL, 1, _MOST_TAIL_FACTOR))


def _dealt(groups: Positions, strata: Positions, most: int, random: np.random.Generator) -> Positions:
    """Each row's fold. The groups are dealt like cards, by class and then by size.

    scikit-learn's splitters refuse classes that all have fewer rows than folds, and loop over groups in Python.
    """
    sizes = np.bincount(groups, minlength=len(groups))
    deck = random.permutation(np.flatnonzero(sizes))
    deck = deck[np.lexsort((-sizes[deck], strata[deck]))]
    fold_of = np.empty(len(groups), np.intp)
    fold_of[deck] = np.arange(len(deck)) % most
    return fold_of[groups]


def _groups_of_copies(X: pl.DataFrame, y: pl.Series, random: np.random.Generator) -> Positions:
    """Each row's first copy, where rows repeat far more than they do once every column is shuffled on its own.

    Rows of a few yes/no columns repeat by nature, and new rows will be repeats too: those stay ungrouped.
    Boosting has a test of its own in `algorithms/trees/copies.py`, since it sees only bins, and perhaps only shards.
    """
    alone = np.arange(X.height)
    whole = X.hstack([y])
    repeats = _repeats(whole)
    if not repeats:
        return alone
    shuffles = 1 + min(_MOST_SHUFFLES, _SHUFFLED_CELLS // (whole.height * whole.width))
    by_chance = sum(_repeats(_shuffled(whole, random)) for _ in range(shuffles)) / shuffles
    if repeats <= max(1.5 * by_chance, by_chance + 4 * math.sqrt(by_chance)):
        return alone
    groups = _first_equal(X.hash_rows().to_numpy())
    return groups if groups.any() else alone


def _shuffled(frame: pl.DataFrame, random: np.random.Generator) -> pl.DataFrame:
    return pl.DataFrame([column.gather(random.permutation(frame.height)) for column in frame])


def _repeats(frame: pl.DataFrame) -> int:
    return frame.height - frame.hash_rows().n_unique()


def _first_equal(keys: NDArray[np.integer]) -> Positions:
    """The first row with each row's key, which unlike a hash is the same in every version of polars."""
    _, first, inverse = np.unique(keys, return_index=True, return_inverse=True)
    return first[inverse]


def _present(column: pl.Series) -> pl.Series:
    unnamed = column.rename("")
    return unnamed.fill_nan(None) if column.dtype.is_float() else unnamed


def _first_of_group(group: pl.Series) -> Positions:
    """A row whose group is blank is in a group of its own."""
    cells = _present(group)
    return np.where(cells.is_null().to_numpy(), np.arange(len(cells)), _first_equal(cells.hash().to_numpy()))


def _joined(first: Positions, second: Positions) -> Positions:
    """The groups that keep together every pair of rows that either of two groupings does."""
    rows = np.arange(len(first))
    links = coo_array((np.ones(2 * len(rows)), (np.tile(rows, 2), np.r_[first, second])), (len(rows), len(rows)))
    return _first_equal(connected_components(links, directed=False)[1])


def _moments(column: pl.Series) -> NDArray[np.float64]:
    """Each row's place among the distinct times, or NaN."""
    return _present(column).rank("dense").cast(pl.Float64).to_numpy()


def _forward_splits(time: pl.Series, most: int, groups: Positions, dealt: Positions) -> list[Split]:
    """The later half of the rows in periods of about equal size, the latest first. One time is never parted."""
    if not (time.dtype.is_temporal() or time.dtype.is_numeric()):
        raise InputError("folds.not_a_time", name=time.name)
    moments = _moments(time)
    in_order = np.sort(moments[~np.isnan(moments)])
    if not len(in_order) or in_order[-1] == 1:
        raise InputError("folds.one_time", name=time.name)
    places = len(in_order) * (1 - _FORWARD_SHARE * np.arange(1, most + 1) / most)
    starts = np.unique(in_order[places.astype(np.intp)].clip(2))[::-1]
    splits = [
        _without_shared_groups(moments < start, (moments >= start) & (moments < end), groups, dealt, turn)
        for turn, (start, end) in enumerate(zip(starts, [np.inf, *starts[:-1]], strict=True))
    ]
    if not (usable := [split for split in splits if len(split.training) and len(split.held_out)]):
        raise InputError("folds.no_later_groups", name=time.name)
    return usable


def _without_shared_groups(
    earlier: NDArray[np.bool_], later: NDArray[np.bool_], groups: Positions, dealt: Positions, turn: int
) -> Split:
    """Of the groups with rows on both sides, one fold's are only scored, and the rest only learned from."""
    shared = np.isin(groups, np.intersect1d(groups[earlier], groups[later]))
    if shared.any():
        folds = np.unique(dealt[shared])
        scored = dealt == folds[turn % len(folds)]
        earlier, later = earlier & ~(shared & scored), later & ~(shared & ~scored)
    return Split(np.flatnonzero(earlier), np.flatnonzero(later))


def _time_split(dates: Sequence[pl.Series], groups: Positions, dealt: Positions) -> TimeSplit | None:
    """Hold out about the latest fifth by the fullest date column, and never a part of one date's rows."""
    usable = [
        each
        for each in dates
        if _present(each).count() >= _FEWEST_DATED_ROWS and _present(each).n_unique() >= _FEWEST_DATES
    ]
    if not usable:
        return None
    column = max(usable, key=lambda each: _present(each).count())
    moments = _moments(column)
    in_order = np.argsort(moments, kind="stable")[: _present(column).count()]
    first = int(in_order[int((1 - _LATER_SHARE) * len(in_order))])
    earlier, later = _without_shared_groups(moments < moments[first], moments >= moments[first], groups, dealt, 0)
    return TimeSplit(column.name, str(column[first]), earlier, later) if len(earlier) >= len(later) else None
