"""Schema inference in one pass over the partitions. It finds the schema that the whole table would get."""

from collections.abc import Collection
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from haogua.algorithms.arrays import Floats, Integers
from haogua.algorithms.data.parts import Parts
from haogua.distributed.column_summary import ColumnSummary, merge_summaries, summarize_column
from haogua.errors import InputError
from haogua.tables.cells import CodedCells, as_coded, cells_of, is_missing
from haogua.tables.frames import as_column, source_of
from haogua.tables.inference import chosen_columns, infer_column
from haogua.tables.schema import MAX_LEVELS, Column, Schema
from haogua.tables.target import encode_classes, row_weights


class Partition(NamedTuple):
    """Some rows as the user has them. `y` and `weights` may be None."""

    X: Any
    y: Any
    weights: Any


class PartitionStats(NamedTuple):
    """A partition's row count, and its weight by class. Regression counts as one class."""

    n_rows: int
    labels: list[Any]
    weights: Floats
    """The total weight of each label. `n_weighted` counts each label's rows whose weight isn't 0."""
    n_weighted: Integers
    n_missing_targets: int
    first_missing_target: int


class _Scan(NamedTuple):
    summaries: dict[str, ColumnSummary | None]
    """None for the columns of a plain float array, which are numbers whatever they hold."""
    named: bool
    categories: set[str]
    all_stats: list[PartitionStats]


def scan_partitions(
    partitions: Parts[Partition], categorical: Any, *, has_classes: bool, keep_integers_apart: bool
) -> tuple[Schema, list[PartitionStats]]:
    def scan(in_full: Collection[str]) -> _Scan:
        scan_one = partial(_scan, categorical, in_full, has_classes)
        return partitions.map_with(scan_one, range(1, len(partitions) + 1)).merged(_merge)

    found = scan(())
    if mixed := [name for name, summary in found.summaries.items() if summary and not summary.is_sufficient]:
        found = scan(mixed)
    n_rows = sum(stats.n_rows for stats in found.all_stats)
    if not found.summaries or not n_rows:
        raise InputError("table.no_rows" if found.summaries else "table.no_columns", rows=n_rows)
    columns = [
        _column(name, summary, name in found.categories, keep_integers_apart)
        for name, summary in found.summaries.items()
    ]
    return Schema(tuple(columns), found.named), found.all_stats


def target_column(partition: Partition) -> Any:
    column = as_column(partition.y)
    return column[:, 0] if column.shape[1:] == (1,) else column


def _column(name: str, summary: ColumnSummary | None, as_category: bool, keep_integers_apart: bool) -> Column:
    if summary is None:
        return Column(name, "number")
    try:
        column = infer_column(name, summary.cells, as_category=as_category, keep_integers_apart=keep_integers_apart)
    except InputError as error:
        if error.phrase.key == "table.too_many_levels":  # whose count would be that of the capped summary
            raise InputError("distributed.too_many_values", column=name, most=MAX_LEVELS) from None
        raise
    if column.kind == "text":
        raise InputError("text.not_on_dask", column=name)
    return column


def _scan(categorical: Any, in_full: Collection[str], has_classes: bool, partition: Partition, number: int) -> _Scan:
    source = source_of(partition.X)
    categories = {source.names[position] for position in chosen_columns(source, categorical, "categorical")}
    is_plain = source.matrix is not None and not categories
    in_full = {*categories, *in_full}
    summaries = {
        name: None if is_plain else summarize_column(source.cells(position), in_full=name in in_full)
        for position, name in enumerate(source.names)
    }
    check_alignment(partition, source.n_rows, number)
    return _Scan(summaries, source.named, categories, [_stats_of(partition, source.n_rows, has_classes)])


def check_alignment(partition: Partition, n_rows: int, number: int) -> None:
    for name, column in ("y", partition.y), ("sample_weight", partition.weights):
        if column is None or np.isscalar(column):
            continue
        if column.shape[1:] and (name, column.shape[1:]) != ("y", (1,)):
            raise InputError("distributed.not_one_column", name=name)
        if column.shape[0] != n_rows:
            raise InputError("distributed.other_rows", name=name, number=number, given=len(column), own=n_rows)
        # An index that merely counts the rows says nothing of which they are.
        indexes = [each.index for each in (partition.X, column) if hasattr(each, "iloc")]
        informative = [index for index in indexes if not np.array_equal(index, np.arange(len(index)))]
        if len(informative) == 2 and not informative[0].equals(informative[1]):
            raise InputError("distributed.other_index", name=name, number=number)


def _stats_of(partition: Partition, n_rows: int, has_classes: bool) -> PartitionStats:
    weights, missing = row_weights(partition.weights, n_rows), np.zeros(0, np.int64)
    labels = CodedCells(np.zeros(n_rows, np.int64), [None])
    if partition.y is not None:
        cells = cells_of(target_column(partition), "y")
        missing = np.flatnonzero(is_missing(cells))
        labels = as_coded(cells) if has_classes else labels
    if len(missing):
        return PartitionStats(n_rows, [], np.zeros(0), np.zeros(0, np.int64), len(missing), int(missing[0]))
    used = np.flatnonzero(np.bincount(labels.codes))
    distinct = [labels.distinct[code] for code in used]
    if len(distinct) > 1:  # so that quantities are refused before they are sent as classes
        encode_classes(np.array(distinct, object), None)
    totals, counts = (np.bincount(labels.codes, each)[used] for each in (weights, weights > 0))
    return PartitionStats(n_rows, distinct, totals.astype(np.float64), counts.astype(np.int64), 0, 0)


def _merge(first: _Scan, second: _Scan) -> _Scan:
    if odd := first.summaries.keys() ^ second.summaries.keys():
        raise InputError("distributed.other_columns", columns=sorted(odd))
    summaries = {
        name: merge_summaries(own, other) if own and (other := second.summaries[name]) else None
        for name, own in first.summaries.items()
    }
    return first._replace(summaries=summaries, all_stats=first.all_stats + second.all_stats)
