"""The profile of a whole table, in one record."""

from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from haogua.phrases import Phrase
from haogua.tables.profile.columns import ColumnProfile, profile_column
from haogua.tables.profile.repeats import RepeatedRows, duplicate_columns, repeated_rows
from haogua.tables.profile.target import TargetProfile, profile_target
from haogua.tables.roles import unusable_columns


@dataclass(frozen=True)
class TableProfile:
    rows: int
    columns: list[ColumnProfile]
    unusable: dict[str, Phrase]
    repeats: RepeatedRows | None
    repeats_but_for_ids: RepeatedRows | None
    twins: list[list[str]]
    target: TargetProfile | None
    blank_by_design: Collection[str] = ()
    """The columns whose missing cells call for no warning."""

    @property
    def usable(self) -> list[ColumnProfile]:
        return [column for column in self.columns if column.name not in self.unusable]


def profile_table(
    frame: pl.DataFrame,
    target: str | None,
    *,
    classify: bool,
    group: str | None = None,
    time: pl.Series | None = None,
    groups: NDArray[np.int64] | None = None,
    unusable: dict[str, Phrase] | None = None,
) -> TableProfile:
    """Profile a table that has rows. A `target` must have at least two different values.

    `group` names the grouping column. `time` and `groups` are as for `profile_target`.
    `unusable` are the columns that a model is not given, where that has been decided already.
    """
    with ThreadPoolExecutor(pl.thread_pool_size()) as pool:
        columns = list(pool.map(profile_column, frame))
    unusable = unusable_columns(frame, target) if unusable is None else unusable
    usable = [column for column in columns if column.name not in unusable]
    has_ids = any((column.distinct or 0) > 1 for column in columns if column.name in unusable)
    links = None
    if target is not None:
        features = [column for column in usable if column.name not in (target, group)]
        links = profile_target(
            columns[frame.get_column_index(target)], features, classify=classify, time=time, groups=groups
        )
    but_for_ids = repeated_rows(usable) if has_ids else None
    return TableProfile(
        frame.height, columns, unusable, repeated_rows(columns), but_for_ids, duplicate_columns(usable), links
    )
