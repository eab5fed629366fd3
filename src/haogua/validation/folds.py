"""Which rows are held out together, so that a cross-validated score is one that new rows would get."""

from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray
from sklearn.utils.validation import has_fit_parameter

from haogua.algorithms.arrays import Integers
from haogua.algorithms.data.splits import Relations, Split, shuffled_folds
from haogua.errors import InputError
from haogua.tables.duplicates import first_equal
from haogua.tables.groups import numbers_or_codes
from haogua.tables.structure import RowGroups, group_rows
from haogua.tables.times import order_of

Positions: TypeAlias = Integers

_FOLDS = 5
_FOLDS_WHEN_LARGE = 3
_LARGE_ROWS = 100_000
_FEWEST_PERIODS = 3
_ENOUGH_OF_A_CLASS = 100
_ENOUGH_GROUPS = 100
_ORDINARY_TAIL = 5
_MOST_TAIL_FACTOR = 8


@dataclass(frozen=True)
class FoldPlan:
    """The splits to score, of `count` in all, and each row's group, whose rows are never on both sides of a split."""

    splits: list[Split]
    count: int
    groups: Positions
    is_forward: bool
    """Whether each split predicts a period from the rows before it. The latest period then comes first."""
    group: pl.Series | None = None
    time: pl.Series | None = None
    """The columns that the splits go by."""
    found: RowGroups | None = None
    """How the groups came about."""
    teaches_groups: bool = True
    """Whether each fold's estimator is told the groups. If not, it is fitted as the final model is."""

    @property
    def duplicates(self) -> int:
        return self.found.duplicates if self.found else 0

    @property
    def folds(self) -> Positions:
        """Each row's split, or -1 if it is never held out."""
        folds = np.full(len(self.groups), -1)
        for fold, split in enumerate(self.splits):
            folds[split.held_out] = fold
        return folds

    def cut_to(self, enough_rows: float, y: NDArray[Any], *, classify: bool) -> "FoldPlan":
        """Only the first folds, once they hold out enough rows, groups, and rows of the rarer of two classes.

        `y` is numbers, or positions among the classes. Numbers with a long tail need more rows. A forward test keeps
        a few periods however large they are, since its score varies from one to the next.
        """
        if not classify:
            enough_rows *= _tail_factor(y)
        for taken in range(_FEWEST_PERIODS if self.is_forward else 1, len(self.splits)):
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
    group: pl.Series | None = None,
    time: pl.Series | None = None,
    near_duplicates: bool = True,
    seed: int = 0,
) -> FoldPlan:
    """The folds of a table. Duplicates of a row stay together, and so do the rows with one value of `group`.

    Without a `group`, `near_duplicates` stay together too.
    """
    found = group_rows(X, y, has_classes=stratify, group=group, near_duplicates=near_duplicates)
    if group is not None and not found.groups.any():
        raise InputError("folds.one_group", name=group.name)
    relations = Relations(found.groups, None if time is None else order_of(time))
    plan = deal_folds(relations, numbers_or_codes(y), stratify=stratify, seed=seed)
    if time is not None and not plan.is_forward:
        has_two_times = relations.times is not None and (relations.times > 1).any()
        raise InputError("folds.no_later_groups" if has_two_times else "folds.one_time", name=time.name)
    return replace(plan, group=group, time=time, found=found)


def deal_folds(relations: Relations, y: NDArray[Any], *, stratify: bool, seed: int) -> FoldPlan:
    """Forward in time if the rows allow it. Otherwise shuffled and, with `stratify`, with each class spread evenly."""
    groups = np.arange(len(y)) if relations.groups is None else first_equal(relations.groups)
    most = _FOLDS if len(y) <= _LARGE_ROWS else _FOLDS_WHEN_LARGE
    dealt = _dealt(groups, first_equal(y) if stratify else np.zeros_like(groups), most, np.random.default_rng(seed))
    forward = relations.forward_folds(most, dealt)
    splits = forward or shuffled_folds(dealt)
    return FoldPlan(splits, len(splits), groups, bool(forward))


def fit_arguments(estimator: Any, groups: Any, times: Any) -> dict[str, Any]:
    """The arguments that tell an estimator, or each step of a `Pipeline` that holds rows out, how the rows relate."""
    if hasattr(estimator, "steps"):
        by_step = ((name, fit_arguments(step, groups, times)) for name, step in estimator.steps)
        return {f"{name}__{keyword}": value for name, own in by_step for keyword, value in own.items()}
    given = {"groups": groups, "times": times} if has_fit_parameter(estimator, "times") else {}
    return {keyword: value for keyword, value in given.items() if value is not None}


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
