"""A scorecard's `edges`, `special_codes` and `monotonic_cst`, resolved from a table's columns to its features."""

import re
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from haogua.algorithms.arrays import Floats, Integers
from haogua.algorithms.scorecard.binning import Request
from haogua.algorithms.scorecard.card import Scorecard
from haogua.errors import HaoguaWarning, InputError, warn
from haogua.estimators.base.parameters import NONE, Allowed, real
from haogua.phrases import Phrase
from haogua.tables.bands import are_one_scale, in_band_order
from haogua.tables.inference import column_position
from haogua.tables.levels import level_text, match_levels
from haogua.tables.schema import Column, Schema

MAX_GIVEN = 100
_GRADE = re.compile("[A-Z][0-9]?")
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
    directions = _directions(monotonic_cst, schema)
    requests, sign = {}, 1 if bad_class else -1
    for feature, (source, column, _) in enumerate(schema.features):
        if column.kind in CALENDAR_KINDS:
            continue
        allowed = (directions[source] * sign,) if source in directions else (1, -1) if monotonic else (0,)
        if column.levels:
            special = np.unique(_codes_of(codes.get(source, ()), column)).astype(np.float64)
            groups = _groups_of(edges[source], column) if source in edges else None
            order = _level_order(column, is_directed=bool(directions.get(source)), has_groups=groups is not None)
            requests[feature] = Request(allowed, special, None, groups, None if allowed == (0,) else order)
        else:
            given = _numbers_of(edges[source], column, "edges") if source in edges else None
            requests[feature] = Request(allowed, _numbers_of(codes.get(source, ()), column, "special_codes"), given)
    return requests


def warn_of_unmet(requests: Mapping[int, Request], card: Scorecard, schema: Schema) -> None:
    """Warn of a column that was given bins or a direction and lost them, and of a code that no row has."""
    for one in card.characteristics:
        request, bins, name = requests[one.feature], one.bins, schema.features[one.feature].name
        n_ordinary = len(bins.woe) - 1 - len(request.special)
        is_against = request.is_directed and n_ordinary <= 1
        if is_against or (request.is_fixed and one.outcome != "kept"):
            why = Phrase(f"scorecard.{'against_direction' if is_against else one.outcome}")
            warn(HaoguaWarning("scorecard.fixed_left_out", column=name, reason=why), stacklevel=4)
        sizes = (bins.good + bins.bad)[len(bins.edges) + 1 :]
        if absent := [level_text(code) for code, size in zip(bins.special.tolist(), sizes, strict=False) if not size]:
            warn(HaoguaWarning("scorecard.absent_codes", column=name, codes=absent), stacklevel=4)


def _directions(monotonic_cst: Any, schema: Schema) -> dict[int, int]:
    """By the position of each column that is named. Unlike a tree's, a card's category may have one."""
    if not hasattr(monotonic_cst, "items"):
        given = [] if monotonic_cst is None else list(monotonic_cst)
        if monotonic_cst is not None and len(given) != len(schema.columns):
            raise InputError("parameter.monotonic_length", given=len(given), columns=len(schema.columns))
        monotonic_cst = dict(enumerate(given))
    found = {column_position(schema.names, key, "monotonic_cst"): int(own) for key, own in monotonic_cst.items()}
    for position, direction in found.items():
        if direction and (column := schema.columns[position]).kind in (*CALENDAR_KINDS, "text"):
            raise InputError("scorecard.cannot_fix", parameter="monotonic_cst", column=column.name)
    return found


def _level_order(column: Column, *, is_directed: bool, has_groups: bool) -> Integers | None:
    """The codes from low to high, of bands such as 18-25, and of grades such as A to G or A1 to G5."""
    levels, ordered = column.levels, None
    if are_one_scale(levels):
        ordered = in_band_order(levels)
    elif all(map(_GRADE.fullmatch, levels)) and len(levels) <= MAX_GIVEN:
        ordered = sorted(levels)
    if is_directed and (ordered is None or has_groups):
        raise InputError("scorecard.no_order", column=column.name)
    return None if ordered is None else np.array([column.code_of[level] for level in ordered], np.int64)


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
