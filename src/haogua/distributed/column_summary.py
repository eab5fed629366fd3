"""Mergeable summaries of a column's partitions: the few cells that decide its type and its categories."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from haogua.tables.cells import Cells, Coded, Plain, as_coded, as_plain, is_missing
from haogua.tables.schema import MOST_LEVELS


class Witness(NamedTuple):
    cells: Cells
    """Representative cells, none of them missing."""
    abridged: bool = False
    """Whether a few numbers or dates stand for all. That isn't enough if the column turns out to hold text too."""

    @property
    def is_enough(self) -> bool:
        return not self.abridged or _as_plain(self.cells) is not None


def witness_of(cells: Cells, *, in_full: bool) -> Witness:
    """`in_full` keeps every distinct value, up to one more than a category may have."""
    if isinstance(cells, Coded) and cells.declared:
        return Witness(replace(cells, codes=cells.codes[cells.codes >= 0][:1], distinct=_capped(cells.distinct)))
    plain = None if in_full else _as_plain(cells)
    if plain is None:
        coded = as_coded(cells)
        return Witness(_each_once(coded.distinct, untyped=coded.untyped))
    values = plain.values[~is_missing(plain)]
    telling = [values.argmin(), values.argmax()] if len(values) else []
    if telling and values.dtype.kind == "M":
        telling.append((values != values.astype("datetime64[D]")).argmax())  # one with a time of day
    return Witness(Plain(values[telling], np.zeros(len(telling), bool), plain.time_zone), bool(telling))


def merge_witnesses(first: Witness, second: Witness) -> Witness:
    one, other = first.cells, second.cells
    abridged = first.abridged or second.abridged
    if isinstance(one, Coded) and isinstance(other, Coded) and one.declared and other.declared:
        levels = _capped(list(dict.fromkeys([*one.distinct, *other.distinct])))
        return Witness(Coded(np.zeros(min(1, len(one.codes) + len(other.codes)), np.int64), levels, declared=True))
    if not len(is_missing(one)) or not len(is_missing(other)):  # a column without cells has no type to speak of
        return first if len(is_missing(one)) else second
    if isinstance(one, Plain) and isinstance(other, Plain) and _are_alike(one, other):
        both = Plain(np.concatenate([one.values, other.values]), time_zone=one.time_zone or other.time_zone)
        return witness_of(both, in_full=False)
    one, other = as_coded(one), as_coded(other)
    return Witness(_each_once([*one.distinct, *other.distinct], untyped=one.untyped or other.untyped), abridged)


def _as_plain(cells: Cells) -> Plain | None:
    return as_plain(cells) if isinstance(cells, Coded) else cells


def _are_alike(one: Plain, other: Plain) -> bool:
    kinds = {one.values.dtype.kind, other.values.dtype.kind}
    return len(kinds) == 1 or kinds <= set("biuf")


def _each_once(values: list[object], *, untyped: bool) -> Coded:
    distinct = _capped(list(dict.fromkeys(values)))
    return Coded(np.arange(len(distinct)), distinct, untyped=untyped)


def _capped(values: list[object]) -> list[object]:
    return values[: MOST_LEVELS + 1]
