"""A scorecard's `edges`, `special_codes` and `monotonic_cst`, resolved from a table's columns to its features."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from haogua.algorithms.arrays import Floats, Integers
from haogua.algorithms.scorecard.binning import Request
from haogua.errors import HaoguaWarning, InputError, warn
from haogua.estimators.base.constraints import monotonic_directions
from haogua.estimators.base.parameters import NONE, Allowed, real
from haogua.phrases import Phrase
from haogua.tables.inference import column_position
from haogua.tables.levels import level_text, match_levels
from haogua.tables.schema import Column, Schema

MAX_GIVEN = 100
_NUMBER = real("[-inf, inf]")
CALENDAR_KINDS = ("date", "datetime", "time")


def _is_list(value: Any) -> bool:
    is_collection = isinstance(value, Collection) and not isinstance(value, str | bytes | Mapping)
    return is_collection and getattr(value, "ndim", 1) > 0


LISTS_BY_COLUMN = NONE | Allowed(
    lambda value: isinstance(value, Mapping) and all(map(_is_list, value.values())), Phrase("scorecard.lists_by_column")
)


def requests_for(
    schema: Schema, edges: Any, special_codes: Any, monotonic_cst: Any, *, monotonic: bool, bad_class: int
) -> dict[int, Request]:
    """A request for each feature but those of dates, whose bins would say nothing of later rows."""
    edges, codes = _by_position(edges, schema, "edges"), _by_position(special_codes, schema, "special_codes")
    directions = monotonic_directions(monotonic_cst, schema, 2) * (1 if bad_class else -1)
    if hasattr(monotonic_cst, "items"):
        directed = {column_position(schema.names, key, "monotonic_cst") for key, _ in monotonic_cst.items()}
    else:
        directed = set(() if monotonic_cst is None else range(len(schema.columns)))
    requests = {}
    for feature, (source, column, _) in enumerate(schema.features):
        if column.kind in CALENDAR_KINDS:
            continue
        allowed = (int(directions[feature]),) if source in directed else (1, -1) if monotonic else (0,)
        if column.levels:
            special = np.unique(_codes_of(codes.get(source, ()), column)).astype(np.float64)
            groups = _groups_of(edges[source], column) if source in edges else None
            requests[feature] = Request(allowed, special, groups=groups)
        else:
            given = _numbers_of(edges[source], column, "edges") if source in edges else None
            requests[feature] = Request(allowed, _numbers_of(codes.get(source, ()), column, "special_codes"), given)
    return requests


def _by_position(given: Any, schema: Schema, parameter: str) -> dict[int, Any]:
    by_position = {column_position(schema.names, key, parameter): own for key, own in (given or {}).items()}
    for position, own in by_position.items():
        if (column := schema.columns[position]).kind in (*CALENDAR_KINDS, "text"):
            raise InputError("scorecard.cannot_fix", parameter=parameter, column=column.name)
        if len(own) > MAX_GIVEN:
            raise InputError("scorecard.too_many", parameter=parameter, column=column.name, most=MAX_GIVEN)
    return by_position


def _numbers_of(given: Any, column: Column, parameter: str) -> Floats:
    """In ascending order. The infinite ends that other libraries' edges have are implied."""
    for value in given:
        if not _NUMBER.accepts(value):
            raise InputError("scorecard.not_a_number", parameter=parameter, column=column.name, value=str(value)[:40])
    numbers = np.unique(np.array([value - column.origin for value in given], np.float64))
    return numbers[np.isfinite(numbers)]


def _codes_of(levels: Any, column: Column) -> list[int]:
    matches = match_levels(levels := list(levels), column.levels)
    # Not an error, since a fold may lack a rare level.
    if absent := [level_text(level) for level, match in zip(levels, matches, strict=True) if match is None]:
        warn(HaoguaWarning("scorecard.absent_levels", column=column.name, levels=absent), stacklevel=6)
    return [match for match in matches if match is not None]


def _groups_of(given: Any, column: Column) -> Integers:
    """Each level's group. The levels that no group lists make one more."""
    if not all(map(_is_list, given)):
        raise InputError("scorecard.needs_groups", column=column.name)
    groups = np.full(len(column.levels), len(given))
    for group, levels in enumerate(given):
        codes = _codes_of(levels, column)
        if twice := [column.levels[code] for code in codes if groups[code] < group]:
            raise InputError("scorecard.level_twice", column=column.name, levels=twice)
        groups[codes] = group
    return groups
