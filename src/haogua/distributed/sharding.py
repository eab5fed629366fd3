"""Encode the user's partitions as shards that share one schema, one target encoding and one scale of weights."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from haogua.algorithms.arrays import Flags, Floats, Integers
from haogua.algorithms.data.parts import Part, Parts, Shard
from haogua.distributed.extra import is_collection, require_extra
from haogua.distributed.partition_stats import Partition, PartitionStats, scan_partitions, target_column
from haogua.errors import InputError
from haogua.tables.date_features import DateStyle, distinct_times
from haogua.tables.encoding import Encoded, dated_schema, encode
from haogua.tables.frames import source_of
from haogua.tables.places import counted_from
from haogua.tables.schema import Schema
from haogua.tables.target import Target, class_weights, encode_classes, encode_like, row_weights

MAX_ROWS_REMEMBERED = 10_000_000
"""A model of a longer table keeps nothing for each of its training rows."""


@dataclass(frozen=True)
class Sharded:
    """A table to learn from. Each use of a shard encodes its partition again, so no worker holds all the floats."""

    schema: Schema
    target: Target | None
    shards: Parts[Shard]
    """The rows that have weight. No shard is empty."""
    every_row: Parts[Shard]
    """The same, with the rows whose weight is 0."""
    weight_by_class: Floats
    """Each class's total weight. For regression it has one entry."""

    @property
    def n_classes(self) -> int:
        return len(self.target.labels) if self.target else 0

    @property
    def total_weight(self) -> float:
        return float(self.weight_by_class.sum())

    def kept(self) -> Flags:
        """Which of the user's rows are in `shards`."""
        if self.every_row.n_rows == self.shards.n_rows:
            return np.ones(self.shards.n_rows, bool)
        return np.concatenate(self.every_row.map(lambda shard: shard.weights > 0).gather())


class EncodingOptions(NamedTuple):
    """The estimator's settings that decide how its table is encoded and weighted."""

    model_name: str
    categorical: Any
    class_weight: Any
    has_classes: bool
    keep_integers_apart: bool
    date_style: DateStyle
    counts_rows: bool


def is_partitioned(X: object) -> bool:
    return isinstance(X, Parts) or is_collection(X)


@contextmanager
def sharded(X: Any, y: Any, sample_weight: Any, options: EncodingOptions) -> Iterator[Sharded]:
    """Yield the table as shards, and free the workers' memory on exit.

    `X` is a Dask collection, or else `Parts` of `Partition`s with their own targets and weights. `y` is then empty.
    """
    if isinstance(X, Parts):
        yield _shard(X, y, options)
        return
    require_extra()
    from haogua.distributed.dask_parts import open_session
    from haogua.distributed.partitions import partitions_of

    with open_session() as session:
        yield _shard(partitions_of(session, X, y, sample_weight), y, options)


@contextmanager
def on_workers(items: Sequence[Part], sizes: Sequence[int]) -> Iterator[Parts[Part]]:
    """Make parts of small items, such as file names, each of which stands for `sizes` rows."""
    require_extra()
    from haogua.distributed.dask_parts import open_session

    with open_session() as session:
        yield replace(session.parts_of(items), sizes=np.array(sizes, np.int64))


def _shard(partitions: Parts[Partition], y: Any, options: EncodingOptions) -> Sharded:
    schema, all_stats = scan_partitions(
        partitions,
        options.categorical,
        has_classes=options.has_classes,
        keep_integers_apart=options.keep_integers_apart,
    )
    partitions = replace(partitions, sizes=np.array([stats.n_rows for stats in all_stats]))
    _refuse_missing_targets(all_stats, partitions.offsets)
    target, codes = _target_of(y, all_stats, options.has_classes)
    totals = np.bincount(codes, np.concatenate([stats.weights for stats in all_stats])).astype(np.float64)
    if target is not None:
        target = target.with_default_positive(totals)
    factors, sizes = _class_factors(all_stats, codes, totals, target, options)

    def encoded(partition: Partition, offset: int) -> Shard:
        with counted_from(offset):
            values = encode(schema, source_of(partition.X), options.model_name).values
            own = np.zeros(len(values)) if target is None else encode_like(target, target_column(partition))
        by_row = factors[own.astype(np.intp)] if options.has_classes else factors[0]
        return Shard(values, own, row_weights(partition.weights, len(values)) * by_row)

    def encoded_parts(own_sizes: Integers) -> Parts[Shard]:
        numbers = np.flatnonzero(own_sizes)
        parts = partitions.only(numbers).map_with(encoded, partitions.offsets[numbers].tolist())
        return replace(parts, sizes=own_sizes[numbers])

    shards = encoded_parts(sizes).map(lambda shard: shard if shard.weights.all() else shard.take(shard.weights > 0))
    return _with_date_style(Sharded(schema, target, shards, encoded_parts(partitions.sizes), factors * totals), options)


def _with_date_style(table: Sharded, options: EncodingOptions) -> Sharded:
    """The date features that one machine would choose from the whole table."""
    schema, shards = table.schema, table.shards

    def times_of(position: int) -> Floats:
        column, first = schema.columns[position], schema.first_positions[position]
        return shards.map(lambda own: distinct_times(column, own.values[:, first])).merged(np.union1d)

    dated = dated_schema(schema, options.date_style, lambda: shards.first(lambda own: own.values[:1]), times_of)
    if not dated.has_date_features:
        return table

    def expanded(shard: Shard) -> Shard:
        return shard._replace(values=Encoded(schema, shard.values).like(dated).values)

    return replace(table, schema=dated, shards=shards.map(expanded), every_row=table.every_row.map(expanded))


def _refuse_missing_targets(all_stats: list[PartitionStats], offsets: Integers) -> None:
    for stats, offset in zip(all_stats, offsets, strict=True):
        if stats.n_missing_targets:
            count = sum(each.n_missing_targets for each in all_stats)
            raise InputError("table.missing_target", count=count, row=int(offset) + stats.first_missing_target + 1)


def _target_of(y: Any, all_stats: list[PartitionStats], has_classes: bool) -> tuple[Target | None, Integers]:
    """The target, and the class code of each partition's labels in turn."""
    labels = [label for stats in all_stats for label in stats.labels]
    # A Dask array's name is that of its tasks.
    name = None if hasattr(y, "chunks") or getattr(y, "name", None) in (None, "") else str(y.name)
    if not has_classes:
        return None if y is None else Target(name), np.zeros(len(labels), np.int64)
    is_text_array = isinstance(dtype := getattr(y, "dtype", None), np.dtype) and dtype.kind == "U"
    target, codes = encode_classes(np.array(labels, str if is_text_array else object), name)
    return target, codes.astype(np.int64)


def _class_factors(
    all_stats: list[PartitionStats], codes: Integers, totals: Floats, target: Target | None, options: EncodingOptions
) -> tuple[Floats, Integers]:
    """The factor on each class's weights, and each partition's number of rows with weight."""
    factors = np.ones(len(totals))
    if options.class_weight is not None and target is not None:
        factors = class_weights(options.class_weight, target, np.arange(len(totals), dtype=np.float64), totals)
    counts = np.concatenate([stats.n_weighted for stats in all_stats]) * (factors[codes] > 0)
    owners = np.repeat(np.arange(len(all_stats)), [len(stats.labels) for stats in all_stats])
    sizes = np.bincount(owners, counts, len(all_stats)).astype(np.int64)
    if not sizes.any():
        raise InputError("table.zero_weights")
    if options.counts_rows:
        factors /= min(1.0, factors @ totals / sizes.sum())  # as in `as_row_counts`
    return factors, sizes
