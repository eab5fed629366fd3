"""The groups and times of an estimator's training rows: those given to `fit`, or else the groups in the table."""

from typing import Any

import numpy as np

from haogua.algorithms.arrays import Floats, Integers
from haogua.algorithms.data.parts import gather_rows
from haogua.algorithms.data.splits import Relations
from haogua.distributed.sharding import Sharded
from haogua.errors import InputError
from haogua.tables.cells import as_coded, cells_of
from haogua.tables.duplicates import RowSample, connected_groups, first_equal, hash_rows, rows_to_sample
from haogua.tables.encoding import Encoded
from haogua.tables.frames import as_column, as_series
from haogua.tables.groups import Columns, Grouping, find_groups, groups_of, with_duplicates
from haogua.tables.schema import Schema
from haogua.tables.times import order_of

# A narrower sparse table is searched as a dense one is, on a sample of its rows.
_MAX_SPARSE_COLUMNS = 200
_MAX_COPIES_BY_CHANCE = 0.01


def encode_groups(groups: Any, table: Encoded, y: Floats, *, has_classes: bool) -> Integers:
    """The `groups` given to `fit`, as codes. The groups of duplicate rows are merged."""
    codes, rows = group_codes(groups, table.n_rows), np.arange(table.n_rows)
    if _is_wide_and_sparse(table):
        return connected_groups(np.tile(rows, 2), np.r_[codes, _sparse_duplicates(table.sparse)], table.n_rows)
    columns = Columns.of_encoded(table)
    return with_duplicates(codes, columns, columns.sample(y, has_classes))


def group_codes(groups: Any, n_rows: int) -> Integers:
    codes = as_coded(_cells(groups, "groups", n_rows)).codes
    return groups_of(np.where(codes < 0, np.nan, codes))


def encode_times(times: Any, n_rows: int) -> Floats:
    """The `times` given to `fit`, as numbers in the same order."""
    return order_of(as_series(_cells(times, "times", n_rows), "times"))


def relations_of(table: Encoded, y: Floats, groups: Integers | None, times: Floats | None, classify: bool) -> Relations:
    if groups is None:
        grouping = grouping_of(table, y, classify)
        groups = grouping.of_rows(Columns.of_encoded(table)) if grouping.key else grouping.groups
    return Relations(_if_useful(groups), times)


def grouping_of(table: Encoded, y: Floats, has_classes: bool) -> Grouping:
    if _is_wide_and_sparse(table):
        return Grouping(groups=_if_useful(_sparse_duplicates(table.sparse)))
    columns = Columns.of_encoded(table)
    return find_groups(columns, columns.sample(y, has_classes))


def key_features(grouping: Grouping, schema: Schema) -> list[int]:
    return [schema.first_positions[column] for column in grouping.key]


def grouping_of_shards(table: Sharded) -> Grouping:
    """The grouping that one machine would find, from the same sample of the rows."""
    n_rows = table.shards.n_rows
    values, y, _ = gather_rows(table.shards, rows_to_sample(n_rows))
    columns = Columns.of_encoded(Encoded(table.schema, values))
    cells = [columns.cells(position) for position in range(len(columns.names))]
    return find_groups(columns, RowSample(cells, columns.is_category, y, table.n_classes > 0, n_rows))


def groups_of_shards(table: Sharded, grouping: Grouping) -> Integers | None:
    """Each row's group in a distributed table. This gathers one number per row on this machine."""
    if not grouping.key:
        return _if_useful(grouping.groups)
    features = key_features(grouping, table.schema)
    if len(features) == 1 < len(table.schema.columns):
        return _if_useful(groups_of(np.concatenate(table.shards.map(lambda own: own.values[:, features[0]]).gather())))
    hashes = table.shards.map(lambda own: hash_rows(own.values[:, feature] for feature in features)).gather()
    return _if_useful(first_equal(np.concatenate(hashes)))


def _is_wide_and_sparse(table: Encoded) -> bool:
    return table.sparse is not None and table.sparse.shape[1] > _MAX_SPARSE_COLUMNS


def _sparse_duplicates(csr: Any) -> Integers:
    """For each row, the first that equals it. A row of a few common cells also repeats by chance, and stays alone."""
    n_rows, is_stored = csr.shape[0], csr.data != 0

    def row_sums(by_cell: Any) -> Any:
        running = np.zeros(len(by_cell) + 1, by_cell.dtype)
        np.cumsum(by_cell * is_stored, out=running[1:])
        return np.diff(running[csr.indptr])

    cells = hash_rows([csr.indices, csr.data, np.ones(1)])
    firsts = first_equal(row_sums(cells))
    if (firsts == np.arange(n_rows)).all():
        return firsts
    # A cell's chance is the share of the distinct rows that have it.
    is_first = np.repeat(firsts == np.arange(n_rows), np.diff(csr.indptr))
    codes = np.unique(cells, return_inverse=True)[1]
    shares = np.bincount(codes, is_first).clip(1) / len(np.unique(firsts))
    is_rare = row_sums(np.log(shares)[codes]) + np.log(n_rows) < np.log(_MAX_COPIES_BY_CHANCE)
    return np.where(is_rare, firsts, np.arange(n_rows))


def _if_useful(groups: Integers | None) -> Integers | None:
    """None if every row is its own group, or if all are in one, since some rows must still be held out."""
    return groups if groups is not None and 1 < np.count_nonzero(np.bincount(groups)) < len(groups) else None


def _cells(values: Any, name: str, n_rows: int) -> Any:
    column = as_column(values)
    if column.shape != (n_rows,):
        raise InputError("auto.one_for_each_row", name=name, rows=n_rows, shape=str(column.shape))
    return cells_of(column, name)
