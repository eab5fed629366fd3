"""`monotonic_cst` and `interaction_cst`, resolved from a table's columns to the features that trees split on."""

from collections.abc import Collection, Mapping
from itertools import combinations
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from haogua.algorithms.arrays import Flags
from haogua.errors import InputError
from haogua.estimators.base.parameters import NONE, Allowed, one_of
from haogua.phrases import Phrase
from haogua.tables.inference import column_position
from haogua.tables.schema import Schema


def _is_collection(value: Any) -> bool:
    return isinstance(value, Collection) and not isinstance(value, str | bytes) and getattr(value, "ndim", 1) > 0


def _is_monotonic_cst(value: Any) -> bool:
    return _is_collection(value) and all(
        isinstance(direction, Real) and direction in (-1, 0, 1)
        for direction in (value.values() if isinstance(value, Mapping) else value)
    )


MONOTONIC_CST = NONE | Allowed(_is_monotonic_cst, Phrase("parameter.monotonic_cst"))
INTERACTION_CST = one_of(None, "pairwise", "no_interactions") | Allowed(
    lambda value: _is_collection(value) and all(map(_is_collection, value)), Phrase("parameter.interaction_cst")
)


def monotonic_directions(monotonic_cst: Any, schema: Schema, n_classes: int) -> NDArray[np.int8]:
    """For each feature, 1 if the prediction must not fall as it rises, -1 if it must not rise, and otherwise 0."""
    if hasattr(monotonic_cst, "items"):  # a dict, or a pandas Series
        given = {column_position(schema.names, key, "monotonic_cst"): own for key, own in monotonic_cst.items()}
    else:
        given = dict(enumerate([] if monotonic_cst is None else monotonic_cst))
        if monotonic_cst is not None and len(given) != len(schema.columns):
            raise InputError("parameter.monotonic_length", given=len(given), columns=len(schema.columns))
    directions = np.zeros(len(schema.features), np.int8)
    for position, direction in given.items():
        column = schema.columns[position]
        if direction and column.kind == "text":
            raise InputError("text.not_monotonic", column=column.name)
        if direction and (column.levels or len(column.parts) > 1):
            raise InputError(f"parameter.monotonic_{'category' if column.levels else 'date'}", column=column.name)
        directions[schema.first_positions[position]] = direction
    if n_classes > 2 and directions.any():
        raise InputError("parameter.monotonic_multiclass", count=n_classes)
    return directions


def interaction_sets(interaction_cst: Any, schema: Schema) -> Flags:
    """Shape (sets, features): a branch may only split on the features of one set. No sets means no constraint.

    As in scikit-learn, the columns that no set lists make one more set.
    """
    columns = range(len(schema.columns))
    sets: list[Collection[int]] = []
    if isinstance(interaction_cst, str):
        sets += combinations(columns, 1 if interaction_cst == "no_interactions" else 2)
    elif interaction_cst is not None:
        sets += ({column_position(schema.names, key, "interaction_cst") for key in own} for own in interaction_cst)
        if rest := set(columns).difference(*sets):
            sets.append(rest)
    by_column = np.zeros((len(sets), len(columns)), bool)
    for row, own in zip(by_column, sets, strict=True):
        row[list(own)] = True
    return np.ascontiguousarray(by_column[:, [feature.source for feature in schema.features]])
