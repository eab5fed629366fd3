"""Duplicate rows, duplicate columns, and pairs of columns with a high Spearman correlation."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from haogua.tables.groups import Columns
from haogua.tables.profile.columns import ColumnProfile

MAX_CORRELATED_COLUMNS = 500
_CORRELATION_ROWS = 5000
_MAX_PAIRS = 200
_MIN_SHARED_ROWS = 10
_MIN_CORRELATION = 0.5


@dataclass(frozen=True)
class RepeatedRows:
    count: int
    """Rows that equal an earlier row."""
    example: tuple[int, int]
    """The positions of an original row and of the first duplicate."""
    by_chance: bool
    """Whether this many duplicates are expected by chance. If not, duplicates are held out together."""


def repeated_rows(columns: Sequence[ColumnProfile]) -> RepeatedRows | None:
    if not columns or any(column.kind == "other" or column.distinct == len(column.cells) for column in columns):
        return None
    frame = pl.DataFrame({str(position): column.cells for position, column in enumerate(columns)})
    # Hashes narrow the search cheaply; the cells themselves decide.
    suspects = frame.with_row_index("row").filter(frame.hash_rows().is_duplicated())
    rows = suspects.select("row", original=pl.col("row").min().over(frame.columns)).filter(
        pl.col("row") != pl.col("original")
    )
    if rows.is_empty():
        return None
    by_chance = not Columns.of_frame(frame).sample(None, has_classes=False).has_duplicates()
    return RepeatedRows(rows.height, (rows["original"][0], rows["row"][0]), by_chance)


def duplicate_columns(columns: Sequence[ColumnProfile]) -> list[list[str]]:
    """Group the columns that are duplicates of each other, or the same categories under other labels."""
    alike: dict[object, list[ColumnProfile]] = {}
    for column in columns:
        if column.distinct and column.distinct > 1:
            alike.setdefault((column.distinct, column.missing, f"{column.match_probability:.10g}"), []).append(column)
    twins: dict[object, list[str]] = {}
    for signature, group in alike.items():
        for column in group if len(group) > 1 else []:
            # Any two columns whose values seldom repeat would pass for relabellings of each other.
            relabelled = 10 * (column.distinct or 0) <= len(column.cells) - column.missing
            cells = column.cells.to_frame().with_row_index("row")
            pattern = pl.col("row").min().over("value") if relabelled else pl.col("value")
            digest = cells.select(pl.struct("row", pattern.alias("pattern")).hash().bitwise_xor()).item()
            twins.setdefault((signature, digest), []).append(column.name)
    return [names for names in twins.values() if len(names) > 1]


def correlated_pairs(columns: Sequence[ColumnProfile]) -> list[tuple[str, str, float]]:
    """The most rank-correlated pairs of numeric columns, on the pairwise-complete rows of a sample."""
    columns = columns[:MAX_CORRELATED_COLUMNS]
    if len(columns) < 2:
        return []
    height = len(columns[0].cells)
    rows = np.sort(np.random.default_rng(0).choice(height, min(height, _CORRELATION_ROWS), replace=False))
    ranks = np.column_stack([column.cells.gather(rows).rank().to_numpy() for column in columns])
    known = (~np.isnan(ranks)).astype(np.float64)
    ranks = np.nan_to_num(ranks)
    # Ranks are halves, so these sums are exact in whatever order the threads add them.
    shared, sums = known.T @ known, ranks.T @ known
    variation = shared * (np.square(ranks).T @ known) - sums**2
    with np.errstate(divide="ignore", invalid="ignore"):
        correlation = (shared * (ranks.T @ ranks) - sums * sums.T) / np.sqrt(variation * variation.T)
    strength = np.where((shared >= _MIN_SHARED_ROWS) & np.isfinite(correlation), abs(correlation), 0)
    first, second = np.nonzero(np.triu(strength, 1) >= _MIN_CORRELATION)
    order = np.argsort(-strength[first, second], kind="stable")[:_MAX_PAIRS]
    return [
        (columns[i].name, columns[j].name, float(correlation[i, j]))
        for i, j in zip(first[order], second[order], strict=True)
    ]
