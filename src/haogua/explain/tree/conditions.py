"""Split conditions as text, in the table's own units. Each routes every training row as the model does."""

import datetime as dt
import math
from typing import NamedTuple

import numpy as np

from haogua.display.blocks import Text
from haogua.display.cells import number_text
from haogua.phrases import Phrase
from haogua.tables.encoding import Encoded
from haogua.tables.schema import Feature

_SECONDS_PER_UNIT = {"elapsed": 86_400, "hour": 3600}
_MAX_SECONDS = 6e10
_MICROSECOND = 1e-6


class Condition(NamedTuple):
    """A condition on one feature: numbers in (lower, upper], or the levels whose bits are set in `levels`."""

    feature: int
    missing: bool
    lower: float = -math.inf
    upper: float = math.inf
    levels: int = 0

    def __and__(self, other: "Condition") -> "Condition":
        lower, upper = max(self.lower, other.lower), min(self.upper, other.upper)
        return Condition(self.feature, self.missing and other.missing, lower, upper, self.levels & other.levels)


def feature_text(feature: Feature) -> Text:
    if feature.column.kind == "text":
        return feature.name
    if feature.part in ("value", "elapsed") or feature.column.kind == "time":
        return feature.column.name
    return Phrase(f"tree.{feature.part}_of", column=feature.column.name)


def condition_text(condition: Condition, feature: Feature, subseconds: bool, max_levels: int | None = None) -> Text:
    name, n_levels = feature_text(feature), len(feature.column.levels)
    passes_none = condition.levels == 0 if n_levels else condition.upper <= condition.lower
    is_unbounded = condition.lower == -math.inf and condition.upper == math.inf
    passes_all = condition.levels.bit_count() == n_levels and is_unbounded
    if passes_none or passes_all:
        return Phrase("tree.is_missing" if passes_none else "tree.is_present", column=name)
    if n_levels:
        test = _levels_text(condition.levels, feature, max_levels)
    elif feature.column.kind == "boolean":
        test = f"{name} = {condition.upper == math.inf}"
    else:
        lower, upper = (threshold_text(end, feature, subseconds) for end in (condition.lower, condition.upper))
        key = "above" if condition.upper == math.inf else "up_to" if condition.lower == -math.inf else "between"
        test = Phrase(f"tree.{key}", column=name, lower=lower, upper=upper)
    return Phrase("tree.or_missing", test=test) if condition.missing else test


def _levels_text(passing: int, feature: Feature, max_levels: int | None) -> Text:
    """List the levels that pass, or the others if those are fewer."""
    name, levels = feature.column.name, feature.column.levels
    is_negated = 2 * passing.bit_count() > len(levels)
    listed = passing ^ ((1 << len(levels)) - 1) if is_negated else passing
    bits = np.unpackbits(np.frombuffer(listed.to_bytes(len(levels) // 8 + 1, "little"), np.uint8), bitorder="little")
    positions = np.flatnonzero(bits)
    if len(positions) == 1:
        return f"{name} {'≠' if is_negated else '='} {levels[positions[0]]}"
    return set_text(name, [levels[position] for position in positions[:max_levels]], len(positions), is_negated)


def set_text(name: str, first_levels: list[str], count: int, is_negated: bool = False) -> Text:
    items: Text = ", ".join(f'"{level}"' if "," in level else level for level in first_levels)
    if count > len(first_levels):
        items = Phrase("common.cut_list", items=items, total=count)
    return Phrase("tree.not_among" if is_negated else "tree.among", column=name, levels=items)


def threshold_text(threshold: float, feature: Feature, subseconds: bool) -> Text:
    """Format a threshold. One on whole days or seconds is rounded down, which changes no comparison."""
    kind, part = feature.column.kind, feature.part
    if not math.isfinite(threshold):
        return str(threshold)
    if part == "weekday" and 1 <= threshold < 8:
        return Phrase(f"tree.weekday_{int(threshold)}")
    if part in ("month", "day"):
        return str(math.floor(threshold))
    seconds = threshold * _SECONDS_PER_UNIT.get(part, 1)
    if _is_time(feature) and abs(seconds) < _MAX_SECONDS:
        elapsed = dt.timedelta(seconds=seconds if subseconds else math.floor(seconds + _MICROSECOND))
        if kind == "duration":
            return str(elapsed)
        moment = dt.datetime(1970, 1, 1) + elapsed
        return str(moment.time() if part == "hour" else moment.date() if kind == "date" else moment)
    if feature.column.origin:
        return str(math.floor(threshold) + feature.column.origin)
    return number_text(threshold)


def has_subseconds(table: Encoded) -> bool:
    for position, feature in enumerate(table.schema.features):
        if _is_time(feature):
            seconds = table.values[:, position] * _SECONDS_PER_UNIT.get(feature.part, 1)
            if (np.abs(seconds - np.rint(seconds)) > _MICROSECOND).any():
                return True
    return False


def is_plain_number(feature: Feature) -> bool:
    """Whether a threshold is printed as it is stored, so that rounding it shortens it."""
    return feature.column.kind in ("number", "text") and not feature.column.origin


def _is_time(feature: Feature) -> bool:
    return feature.part in _SECONDS_PER_UNIT or feature.column.kind == "duration"
