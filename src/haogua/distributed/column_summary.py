"""Mergeable summaries of a column's partitions: the few cells that decide its type and its categories."""

from collections import Counter
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from haogua.tables.cells import Cells, CodedCells, PlainCells, as_coded, as_plain, is_missing
from haogua.tables.free_text.detection import MAX_COUNTED_ROWS
from haogua.tables.schema import MAX_LEVELS


class ColumnSummary(NamedTuple):
    cells: Cells
    """Representative cells, none of them missing."""
    is_partial: bool = False
    """Whether a few numbers or dates stand for all. That isn't enough if the column turns out to hold text too."""

    @property
    def is_sufficient(self) -> bool:
        return not self.is_partial or _as_plain(self.cells) is not None


def summarize_column(cells: Cells, *, in_full: bool) -> ColumnSummary:
    """`in_full` keeps every distinct value, up to one more than a category may have."""
    if isinstance(cells, CodedCells) and cells.declared:
        return ColumnSummary(replace(cells, codes=cells.codes[cells.codes >= 0][:1], distinct=_capped(cells.distinct)))
    plain = None if in_full else _as_plain(cells)
    if plain is None:
        coded = as_coded(cells)
        return ColumnSummary(_few_of_each(coded))
    values = plain.values[~is_missing(plain)]
    informative = [values.argmin(), values.argmax()] if len(values) else []
    if informative and values.dtype.kind == "M":
        informative.append((values != values.astype("datetime64[D]")).argmax())  # one with a time of day
    kept = PlainCells(values[informative], np.zeros(len(informative), bool), plain.time_zone)
    return ColumnSummary(kept, is_partial=bool(informative))


def merge_summaries(first: ColumnSummary, second: ColumnSummary) -> ColumnSummary:
    one, other = first.cells, second.cells
    is_partial = first.is_partial or second.is_partial
    if isinstance(one, CodedCells) and isinstance(other, CodedCells) and one.declared and other.declared:
        levels = _capped(list(dict.fromkeys([*one.distinct, *other.distinct])))
        codes = np.zeros(min(1, len(one.codes) + len(other.codes)), np.int64)
        return ColumnSummary(CodedCells(codes, levels, declared=True))
    if not len(is_missing(one)) or not len(is_missing(other)):  # a column without cells has no type to speak of
        return first if len(is_missing(one)) else second
    if isinstance(one, PlainCells) and isinstance(other, PlainCells) and _are_alike(one, other):
        both = PlainCells(np.concatenate([one.values, other.values]), time_zone=one.time_zone or other.time_zone)
        return summarize_column(both, in_full=False)
    return ColumnSummary(_few_of_each(as_coded(one), as_coded(other)), is_partial)


def _as_plain(cells: Cells) -> PlainCells | None:
    return as_plain(cells) if isinstance(cells, CodedCells) else cells


def _are_alike(one: PlainCells, other: PlainCells) -> bool:
    kinds = {one.values.dtype.kind, other.values.dtype.kind}
    return len(kinds) == 1 or kinds <= set("biuf")


def _few_of_each(*parts: CodedCells) -> CodedCells:
    """Each value, with as many of its rows as it takes to tell a category from free text."""
    rows = Counter[object]()
    for cells in parts:
        counts = np.bincount(cells.codes + 1, minlength=len(cells.distinct) + 1)[1:]
        rows.update(dict(zip(_capped(cells.distinct), counts.tolist(), strict=False)))
    distinct = _capped(list(rows))
    repeats = np.array([rows[value] for value in distinct], np.int64).clip(1, MAX_COUNTED_ROWS)
    codes, untyped = np.repeat(np.arange(len(distinct), dtype=np.int32), repeats), any(own.untyped for own in parts)
    return CodedCells(codes, distinct, untyped=untyped, is_free_text=parts[0].is_free_text)


def _capped(values: list[object]) -> list[object]:
    return values[: MAX_LEVELS + 1]
