"""Decide once how a table's rows depend on each other: by groups, and by time."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from haogua.tables.groups import (
    Columns,
    Grouping,
    find_duplicates,
    find_group_column,
    groups_of,
    many_level_columns,
    numbers_or_codes,
    with_duplicates,
)
from haogua.tables.times import find_time_column, find_year_and_month

NONE: Literal["none"] = "none"
Choice = pl.Series | Literal["none"] | None
"""A column that the user gave, "none" for no such column, or None to look for one."""

_MIN_CORRELATION_WITHIN = 0.1
_TEXT_BONUS = 0.05


@dataclass(frozen=True)
class RowStructure:
    group: pl.Series | None = None
    time: pl.Series | None = None
    is_group_given: bool = False
    """True also for "none", and then only exact duplicates are held out together."""
    is_time_given: bool = False
    """A time that was detected, and not given, decides the splits only if later rows are clearly harder to predict."""
    year_and_month: tuple[str, str] | None = None
    """The two columns that `time` was made of, if it isn't one of the table's."""

    def groups_to_fit(self, n_rows: int) -> pl.Series | range | None:
        """The `groups` for the final model. Without any it finds the same duplicates and near-duplicates itself."""
        return range(n_rows) if self.group is None and self.is_group_given else self.group


class RowGroups(NamedTuple):
    groups: NDArray[np.int64]
    """For each row, the first row of its group."""
    duplicates: int = 0
    """How many rows are in a group for repeating an earlier one, exactly or, if `are_near`, nearly."""
    are_near: bool = False
    shared_columns: tuple[str, ...] = ()
    """The columns in which those agree, if they agree exactly in any."""


def group_rows(
    X: pl.DataFrame, y: pl.Series, *, has_classes: bool, group: pl.Series | None, near_duplicates: bool = True
) -> RowGroups:
    """Group the duplicates of a row, and also the rows with one value of `group`, or without it near-duplicates."""
    columns, alone = Columns.of_frame(X), np.arange(X.height)
    sample, grouping = columns.sample(numbers_or_codes(y), has_classes), Grouping()
    named = alone if group is None else groups_of(numbers_or_codes(group))
    if group is None and near_duplicates:
        grouping = find_duplicates(columns, sample)
        groups = alone if (found := grouping.of_rows(columns)) is None else found
    else:
        groups = with_duplicates(named, columns, sample)
    duplicates = int(np.count_nonzero(named == alone) - np.count_nonzero(groups == alone))
    return RowGroups(groups, duplicates, grouping.is_near, tuple(X.columns[column] for column in grouping.key))


def find_structure(
    table: pl.DataFrame, y: pl.Series | None, *, has_classes: bool, group: Choice = None, time: Choice = None
) -> RowStructure:
    """Find the group and time columns. `table` has every column but the target, even those that aren't features."""
    own_time = time if isinstance(time, pl.Series) else None if time else find_time_column(table)
    own_group = group if isinstance(group, pl.Series) else None
    others = pl.DataFrame([column for column in table if own_time is None or column.name != own_time.name])
    if group is None and others.width:
        columns = Columns.of_frame(others)
        position = find_group_column(columns, columns.sample(None if y is None else numbers_or_codes(y), has_classes))
        own_group = None if position is None else others.to_series(position)
    if time is None and own_time is not None and own_group is not None and own_time.name == own_group.name:
        own_time = None  # the user holds out whole years, in any order
    parts, grouped_by = None, None if own_group is None else own_group.name
    if time is None and own_time is None and (found := find_year_and_month(table)) and grouped_by not in found[1]:
        own_time, parts = found
    return RowStructure(own_group, own_time, group is not None, time is not None, parts)


def find_recurring_column(
    X: pl.DataFrame, y: pl.Series, importances: Mapping[str, float], *, has_classes: bool
) -> pl.Series | None:
    """The high-cardinality column, such as a postcode, that predicts the target best, if any predicts it.

    A column's effect may show only once a stronger one is allowed for, so the model's `importances` count too.
    """
    columns = Columns.of_frame(X)
    sample = columns.sample(numbers_or_codes(y), has_classes)
    strengths = {}
    for column in many_level_columns(columns, sample):
        correlation = sample.target_correlation(sample.pairs_within(sample.codes(column)))
        strengths[column] = max(correlation, 2 * importances.get(X.columns[column], 0))
    # A number that is constant within the postcodes predicts as well as they do, so text is preferred.
    best = max(strengths, key=lambda at: strengths[at] + _TEXT_BONUS * columns.is_category[at], default=None)
    return None if best is None or strengths[best] < _MIN_CORRELATION_WITHIN else X.to_series(best)
