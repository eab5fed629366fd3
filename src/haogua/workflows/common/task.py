"""Inferring the task, classification or regression, from the target, and rejecting targets that can't be learned."""

import itertools
from typing import NamedTuple

import polars as pl

from haogua.errors import InputError
from haogua.estimators.catalogue import Task
from haogua.phrases import Phrase

MAX_CLASSES = 500
MIN_ROWS = 3
_MAX_ARBITRARY_CODES = 5
_MAX_CODES = 30
_MIN_ROWS_FOR_ROW_NUMBER = 20


class PreparedTarget(NamedTuple):
    """The target as the model gets it, the task, and the sentence that tells the user why."""

    values: pl.Series
    task: Task
    reason: Phrase


def prepare_target(column: pl.Series, task: Task | None) -> PreparedTarget:
    """Check a column without missing cells, and infer the task unless it is given."""
    name, kind = column.name, column.dtype
    column = column.rename("")  # many methods of a polars Series take a name such as "^a.*$" for a pattern
    if column.len() < MIN_ROWS:
        raise InputError("command.too_few_rows", name=name, rows=column.len(), least=MIN_ROWS)
    if not (kind.is_numeric() or kind in (pl.String, pl.Categorical, pl.Enum, pl.Boolean)):
        raise InputError("command.target_kind", name=name, example=str(column[:1].to_list()[0]))
    if kind.is_decimal():
        column = column.cast(pl.Float64)
    if kind.is_float() and column.is_infinite().any():
        raise InputError("command.target_infinite", name=name)
    distinct = column.n_unique()
    if distinct == 1:
        raise InputError("command.one_class", name=name, value=str(column[0]))

    is_int = kind.is_numeric() and bool(((column == column.floor()) & (column.cast(pl.Float64).abs() < 2.0**63)).all())
    if task is not None:
        why = "as_told"
    elif not kind.is_numeric():
        task, why = "classify", "text"
    elif is_int and _are_class_codes(column):
        task, why = "classify", "codes"
    elif is_int and _is_row_number(column):
        raise InputError("command.target_row_number", name=name)
    else:
        task, why = "regress", "counts" if is_int and distinct <= _MAX_CODES else "numbers"

    values = _classes(column, name, distinct, is_int) if task == "classify" else _quantities(column, name)
    return PreparedTarget(values.rename(name), task, Phrase(f"command.{task}_{why}", name=name, distinct=distinct))


def _classes(column: pl.Series, name: str, distinct: int, is_int: bool) -> pl.Series:
    if distinct == column.len() or distinct > max(column.len() / 2, 2 * _MAX_ARBITRARY_CODES):
        key = "command.target_not_classes" if column.dtype.is_numeric() else "command.target_identifier"
        raise InputError(key, name=name, distinct=distinct, rows=column.len())
    if distinct > MAX_CLASSES:
        raise InputError("command.too_many_classes", name=name, distinct=distinct, limit=MAX_CLASSES)
    if column.dtype == pl.Boolean:
        return column
    # The estimator protocol takes fractions for a regression target, so as class names they must be text.
    return column.cast(pl.Int64 if is_int else pl.String)


def _quantities(column: pl.Series, name: str) -> pl.Series:
    if column.dtype.is_numeric() or column.dtype == pl.Boolean:
        return column.cast(pl.Float64)
    raise InputError("command.target_not_numbers", name=name, example=str(column[0]))


def _are_class_codes(column: pl.Series) -> bool:
    """Whether integers are class labels: there are few of them, they repeat, and they don't look like counts."""
    values, rows = (part.to_list() for part in column.rename("value").value_counts().sort("value"))
    if len(values) == 2:
        return True
    if len(values) > _MAX_CODES or column.len() < 2 * len(values) or _look_like_counts(values, rows):
        return False
    are_consecutive = values[0] in (0, 1) and values[-1] - values[0] < len(values) + 2
    return len(values) <= _MAX_ARBITRARY_CODES or are_consecutive


def _look_like_counts(values: list[int], rows: list[int]) -> bool:
    """Whether the values look like counts: they start at 0 or are many, and get steadily rarer past the mode."""
    if len(values) <= (3 if values[0] == 0 else _MAX_ARBITRARY_CODES):
        return False
    tail = rows[rows.index(max(rows)) :]
    steady = all(later <= earlier + 2 * earlier**0.5 + 1 for earlier, later in itertools.pairwise(tail))
    return len(tail) > 2 and steady and 5 * tail[-1] < tail[0]


def _is_row_number(column: pl.Series) -> bool:
    return column.len() >= _MIN_ROWS_FOR_ROW_NUMBER and bool((column.cast(pl.Float64).diff().drop_nulls() == 1).all())
