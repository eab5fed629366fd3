"""Schema inference in one pass over the partitions. It finds the schema that the whole table would get."""

from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np

from haogua.algorithms.arrays import Floats, Integers
from haogua.algorithms.data.parts import Parts
from haogua.distributed.column_summary import Witness, merge_witnesses, witness_of
from haogua.errors import InputError
from haogua.tables.cells import Coded, as_coded, cells_of, is_missing
from haogua.tables.frames import as_column, source_of
from haogua.tables.inference import chosen_columns, infer_column
from haogua.tables.schema import MOST_LEVELS, Column, Schema
from haogua.tables.target import encode_classes, row_weights


class Partition(NamedTuple):
    """Some rows as the user has them. `y` and `weights` may be None."""

    X: Any
    y: Any
    weights: Any


class Census(NamedTuple):
    """A partition's row count, and its weight by class. Regression counts as one class."""

    n_rows: int
    labels: list[Any]
    weights: Floats
    """The total weight of each label. `n_weighted` counts each label's rows whose weight isn't 0."""
    n_weighted: Integers
    n_unanswered: int
    first_unanswered: int


class _Survey(NamedTuple):
    witnesses: dict[str, Witness | None]
    """None for the columns of a plain float array, which are numbers whatever they hold."""
    named: bool
    categories: set[str]
    censuses: list[Census]


def survey(
    partitions: Parts[Partition], categorical: Any, *, has_classes: bool, keep_integers_apart: bool
) -> tuple[Schema, list[Census]]:
    def look(in_full: Collection[str]) -> _Survey:
        return partitions.map_with(
            lambda partition, number: _survey_of(partition, number, categorical, in_full, has_classes),
            range(1, len(partitions) + 1),
        ).merged(_merge)

    found = look(())
    if mixed := [name for name, witness in found.witnesses.items() if witness and not witness.is_enough]:
        found = look(mixed)
    n_rows = sum(census.n_rows for census in found.censuses)
    if not found.witnesses or not n_rows:
        raise InputError("table.no_rows" if found.witnesses else "table.no_columns", rows=n_rows)
    columns = [
        _column(name, witness, name in found.categories, keep_integers_apart)
        for name, witness in found.witnesses.items()
    ]
    return Schema(tuple(columns), found.named), found.censuses


def target_column(partition: Partition) -> Any:
    column = as_column(partition.y)
    return column[:, 0] if column.shape[1:] == (1,) else column


def _column(name: str, witness: Witness | None, as_category: bool, keep_integers_apart: bool) -> Column:
    if witness is None:
        return Column(name, "number")
    try:
        return infer_column(name, witness.cells, as_category=as_category, keep_integers_apart=keep_integers_apart)
    except InputError as error:
        if error.phrase.key == "table.too_many_levels":  # whose count would be that of the capped summary
            raise InputError("distributed.too_many_values", column=name, most=MOST_LEVELS) from None
        raise


def _survey_of(
    partition: Partition, number: int, categorical: Any, in_full: Collection[str], has_classes: bool
) -> _Survey:
    source = source_of(partition.X)
    categories = {source.names[position] for position in chosen_columns(source, categorical, "categorical")}
    is_plain = source.matrix is not None and not categories
    witnesses = {
        name: None if is_plain else witness_of(source.cells(position), in_full=name in categories or name in in_full)
        for position, name in enumerate(source.names)
    }
    check_alignment(partition, source.n_rows, number)
    return _Survey(witnesses, source.named, categories, [_census_of(partition, source.n_rows, has_classes)])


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
        telling = [index for index in indexes if not np.array_equal(index, np.arange(len(index)))]
        if len(telling) == 2 and not telling[0].equals(telling[1]):
            raise InputError("distributed.other_index", name=name, number=number)


def _census_of(partition: Partition, n_rows: int, has_classes: bool) -> Census:
    weights, unanswered = row_weights(partition.weights, n_rows), np.zeros(0, np.int64)
    labels = Coded(np.zeros(n_rows, np.int64), [None])
    if partition.y is not None:
        cells = cells_of(target_column(partition), "y")
        unanswered = np.flatnonzero(is_missing(cells))
        labels = as_coded(cells) if has_classes else labels
    if len(unanswered):
        return Census(n_rows, [], np.zeros(0), np.zeros(0, np.int64), len(unanswered), int(unanswered[0]))
    used = np.flatnonzero(np.bincount(labels.codes))
    distinct = [labels.distinct[code] for code in used]
    if len(distinct) > 1:  # so that quantities are refused before they are sent as classes
        encode_classes(np.array(distinct, object), None)
    totals, counts = (np.bincount(labels.codes, each)[used] for each in (weights, weights > 0))
    return Census(n_rows, distinct, totals.astype(np.float64), counts.astype(np.int64), 0, 0)


def _merge(first: _Survey, second: _Survey) -> _Survey:
    if odd := first.witnesses.keys() ^ second.witnesses.keys():
        raise InputError("distributed.other_columns", columns=sorted(odd))
    witnesses = {
        name: merge_witnesses(own, other) if own and (other := second.witnesses[name]) else None
        for name, own in first.witnesses.items()
    }
    return first._replace(witnesses=witnesses, censuses=first.censuses + second.censuses)
