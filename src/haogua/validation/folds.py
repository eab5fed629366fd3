"""Which rows are held out together, so that a cross-validated score is one that new rows would get."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

_FOLDS = 5
_FOLDS_WHEN_LARGE = 3
_LARGE_ROWS = 100_000
_MOST_SHUFFLES = 20
_SHUFFLED_CELLS = 20_000
_LATER_SHARE = 0.2
_FEWEST_DATED_ROWS = 20
_FEWEST_DATES = 5


@dataclass(frozen=True)
class TimeSplit:
    """The rows before `start` in the date column `column`, and those from then on."""

    column: str
    start: str
    earlier: NDArray[np.intp]
    later: NDArray[np.intp]


@dataclass(frozen=True)
class FoldPlan:
    """Each row's fold, and its group: rows of a group share a fold. `copies` counts the rows that joined a group."""

    folds: NDArray[np.intp]
    count: int
    groups: NDArray[np.intp]
    copies: int
    time_split: TimeSplit | None

    @property
    def fits(self) -> int:
        return self.count + (self.time_split is not None)


def plan_folds(
    X: pl.DataFrame, y: pl.Series, *, stratify: bool, dates: Sequence[pl.Series] = (), seed: int = 0
) -> FoldPlan:
    """Shuffled folds that keep copies of a row together and, with `stratify`, spread each class evenly."""
    random = np.random.default_rng(seed)
    # Names are set aside, since many methods of polars take one such as "^a.*$" for a pattern.
    X, y = pl.DataFrame({str(position): column for position, column in enumerate(X)}), y.rename("y")
    groups = _groups_of_copies(X, y, random)
    leaders = np.flatnonzero(groups == np.arange(X.height))
    count = min(_FOLDS if X.height <= _LARGE_ROWS else _FOLDS_WHEN_LARGE, len(leaders))

    # Dealt like cards. scikit-learn's splitters refuse classes that all have fewer rows than folds, and with groups
    # they loop over each in Python.
    deck = random.permutation(leaders)
    if stratify:
        deck = deck[np.argsort(_first_equal(y.hash().to_numpy())[deck], kind="stable")]
    fold_of = np.empty(X.height, np.intp)
    fold_of[deck] = np.arange(len(deck)) % count
    return FoldPlan(fold_of[groups], count, groups, X.height - len(leaders), _time_split(dates))


def _groups_of_copies(X: pl.DataFrame, y: pl.Series, random: np.random.Generator) -> NDArray[np.intp]:
    """Each row's first copy, where rows repeat far more than they do once every column is shuffled on its own.

    Rows of a few yes/no columns repeat by nature, and new rows will be repeats too: those stay ungrouped.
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


def _first_equal(hashes: NDArray[np.uint64]) -> NDArray[np.intp]:
    """The first row with each row's hash, which unlike the hash is the same in every version of polars."""
    _, first, inverse = np.unique(hashes, return_index=True, return_inverse=True)
    return first[inverse]


def _time_split(dates: Sequence[pl.Series]) -> TimeSplit | None:
    """Hold out about the latest fifth by the fullest date column, and never a part of one date's rows."""
    unnamed = {each.name: each.rename("") for each in dates}
    usable = [
        name
        for name, each in unnamed.items()
        if each.count() >= _FEWEST_DATED_ROWS and each.n_unique() >= _FEWEST_DATES
    ]
    if not usable:
        return None
    name = max(usable, key=lambda name: unnamed[name].count())
    column = unnamed[name]
    in_order = column.drop_nulls().sort()
    start = in_order.slice(int((1 - _LATER_SHARE) * len(in_order)), 1)
    earlier, later = (side.arg_true().to_numpy().astype(np.intp) for side in (column < start, column >= start))
    return TimeSplit(name, str(start[0]), earlier, later) if len(earlier) >= len(later) else None
