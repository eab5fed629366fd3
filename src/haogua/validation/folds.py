"""Plan the cross-validation splits: stratified group k-fold, or forward in time with an expanding window."""

from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray
from sklearn.utils.validation import has_fit_parameter

from haogua.algorithms.arrays import Floats, Integers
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
_MIN_PERIODS = 3
_MIN_MINORITY_ROWS = 100
_MIN_GROUPS = 100
_ORDINARY_TAIL = 5
_MAX_TAIL_FACTOR = 8


@dataclass(frozen=True)
class FoldPlan:
    """The splits to score, out of `count` folds, and each row's group. No group is on both sides of a split."""

    splits: list[Split]
    count: int
    groups: Integers
    is_forward: bool
    """Whether each split predicts a period from the rows before it. The latest period then comes first."""
    group: pl.Series | None = None
    time: pl.Series | None = None
    """The columns that define the groups and the order in time."""
    found: RowGroups | None = None
    """How the groups were found."""
    teaches_groups: bool = True
    """Whether each fold's estimator is passed `groups`. If not, it is fitted as the final model is."""
    n_searched: int | None = None
    """For a model search, the number of splits that run it in full. The later ones refit what the last one chose."""
    weights: pl.Series | None = None
    """The rows' sample weights, for the fits and the scores alike."""

    @property
    def duplicates(self) -> int:
        return self.found.duplicates if self.found else 0

    @property
    def folds(self) -> Integers:
        """Each row's split, or -1 if it is never held out."""
        folds = np.full(len(self.groups), -1)
        for fold, split in enumerate(self.splits):
            folds[split.held_out] = fold
        return folds

    def cut_to(self, min_rows: float, y: NDArray[Any], *, classify: bool) -> "FoldPlan":
        """Keep only the first splits, once they hold out enough rows, groups and rows of a binary minority class.

        `y` is a regression target or class codes. A heavy-tailed target needs more rows. A forward test keeps a few
        periods however large they are, since its score varies from one to the next.
        """
        if not classify:
            min_rows *= _tail_factor(y)
        for taken in range(_MIN_PERIODS if self.is_forward else 1, len(self.splits)):
            rows = np.concatenate([split.held_out for split in self.splits[:taken]])
            is_rare = classify and y.max() == 1 and min(y[rows].sum(), (1 - y[rows]).sum()) < _MIN_MINORITY_ROWS
            if len(rows) >= min_rows and len(np.unique(self.groups[rows])) >= _MIN_GROUPS and not is_rare:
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
    """Plan a table's folds. Duplicate rows stay in one fold, and so do the rows with one value of `group`.

    Without a `group`, `near_duplicates` stay together too.
    """
    found = group_rows(X, y, has_classes=stratify, group=group, near_duplicates=near_duplicates)
    if group is not None and not found.groups.any():
        raise InputError("folds.one_group", name=group.name)
    relations = Relations(found.groups, None if time is None else order_of(time))
    plan = make_folds(relations, numbers_or_codes(y), stratify=stratify, seed=seed)
    if time is not None and not plan.is_forward:
        has_two_times = relations.times is not None and (relations.times > 1).any()
        raise InputError("folds.no_later_groups" if has_two_times else "folds.one_time", name=time.name)
    return replace(plan, group=group, time=time, found=found)


def make_folds(relations: Relations, y: NDArray[Any], *, stratify: bool, seed: int) -> FoldPlan:
    """Split forward in time if the rows have usable times. Otherwise shuffle, and perhaps stratify by class."""
    groups = np.arange(len(y)) if relations.groups is None else first_equal(relations.groups)
    n_folds = _FOLDS if len(y) <= _LARGE_ROWS else _FOLDS_WHEN_LARGE
    strata = first_equal(y) if stratify else np.zeros_like(groups)
    fold_ids = _assign_folds(groups, strata, n_folds, np.random.default_rng(seed))
    forward = relations.forward_folds(n_folds, fold_ids)
    splits = forward or shuffled_folds(fold_ids)
    return FoldPlan(splits, len(splits), groups, bool(forward))


def fit_arguments(estimator: Any, groups: Any, times: Any, weights: Any = None) -> dict[str, Any]:
    """The `groups`, `times` and `sample_weight` for the `fit` of an estimator, or of each step that takes them."""
    if hasattr(estimator, "steps"):
        by_step = ((name, fit_arguments(step, groups, times, weights)) for name, step in estimator.steps)
        return {f"{name}__{keyword}": value for name, own in by_step for keyword, value in own.items()}
    given = {"groups": groups, "times": times} if has_fit_parameter(estimator, "times") else {}
    if has_fit_parameter(estimator, "sample_weight"):
        given["sample_weight"] = weights
    return {keyword: value for keyword, value in given.items() if value is not None}


def _tail_factor(y: Floats) -> float:
    """The variance of a mean squared error grows with the kurtosis less 1, which for a normal distribution is 2."""
    if np.ptp(y) == 0:
        return 1
    squares = ((y - y.mean()) / np.ptp(y)) ** 2
    return float(np.clip(squares.var() / squares.mean() ** 2 / _ORDINARY_TAIL, 1, _MAX_TAIL_FACTOR))


def _assign_folds(groups: Integers, strata: Integers, n_folds: int, random: np.random.Generator) -> Integers:
    """Each row's fold. The groups are sorted by class and then by size, and assigned round-robin.

    scikit-learn's splitters refuse classes that all have fewer rows than folds, and loop over groups in Python.
    """
    sizes = np.bincount(groups, minlength=len(groups))
    order = random.permutation(np.flatnonzero(sizes))
    order = order[np.lexsort((-sizes[order], strata[order]))]
    fold_of = np.empty(len(groups), np.intp)
    fold_of[order] = np.arange(len(order)) % n_folds
    return fold_of[groups]
