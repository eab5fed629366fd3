"""A file that a model is asked about, checked against the model's summary of its training table."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from haogua.algorithms.arrays import Flags, Floats
from haogua.errors import InputError
from haogua.phrases import Language, Phrase
from haogua.tables.cells import as_coded
from haogua.tables.encoding import positions_in
from haogua.tables.frames import source_of
from haogua.tables.levels import level_text
from haogua.tables.matched import Matched
from haogua.tables.reading.record import Reading
from haogua.tables.summary.cells import cell_text, column_cells, range_text
from haogua.tables.summary.mismatches import FEWEST_CELLS, Mismatch, find_mismatches, written_factors
from haogua.tables.summary.odd_cells import is_odd
from haogua.tables.summary.record import Summary
from haogua.workflows.common.pipeline import steps_of

_MOST_NAMED = 3
_LONGEST_LEVEL = 40


@dataclass(frozen=True)
class NextFile:
    model: Any
    summary: Summary
    table: Matched
    reading: Reading | None

    @cached_property
    def kept(self) -> list[int]:
        """The positions of the columns that no selector drops."""
        dropped = set[str]()
        for step in steps_of(self.model)[:-1]:
            if hasattr(step, "get_support") and hasattr(step, "schema_"):
                dropped |= set(np.array(step.schema_.names)[~step.get_support()].tolist())
            elif hasattr(step, "ratios") or not self.table.schema.named:  # they may live on in other columns
                break
        columns = self.table.schema.columns
        return [at for at, column in enumerate(columns) if column.name not in dropped and column.kind != "empty"]

    @cached_property
    def mismatches(self) -> list[Mismatch]:
        factors = written_factors(getattr(self.model, "reading_", None), self.reading) if self.reading else None
        return find_mismatches(self.summary, self.table, self.kept, factors)

    @cached_property
    def are_not_cases(self) -> Flags:
        """Rows such as a heading, with none of the cells that the model uses, where training had no such row."""
        is_unusual = len(self.kept) > 1 and not self.summary.blank_shares[self.kept].all()
        are_empty = np.full(self.table.source.n_rows, is_unusual)
        for position in self.kept:
            if are_empty.any():
                are_empty &= np.isnan(column_cells(self.table, position))
        return are_empty

    def warnings(self, lang: Language, *, is_whole: bool = True) -> pl.Series:
        """For each row, what is odd about its cells, or null. One piece can't tell that a column is empty."""
        n_rows, said = self.table.source.n_rows, defaultdict[int, list[str]](list)
        schema, passed = self.table.schema, {each.position for each in self.mismatches}
        for position in self.kept:
            if position not in passed:
                cells = column_cells(self.table, position)
                if n_rows < FEWEST_CELLS and is_whole and self._has_a_first_blank(position, cells):
                    for row in range(n_rows):
                        empty = Phrase("drift.cell_empty", column=schema.names[position])
                        said[row].append(empty.say(lang))
                rows = np.flatnonzero(is_odd(self.summary, schema, position, cells))
                for row, text in zip(rows.tolist(), self._texts(position, cells, rows, lang), strict=True):
                    said[row].append(text)
        of_all = [
            Phrase("drift.cell_empty" if each.is_empty else "drift.cell_unit", column=schema.names[each.position])
            for each in self.mismatches
            if is_whole or not each.is_empty
        ]
        common = [phrase.say(lang) for phrase in of_all]
        texts = [_joined(common, lang)] * n_rows
        for row, own in said.items():
            texts[row] = _joined([*common, *own], lang)
        for row in np.flatnonzero(self.are_not_cases).tolist():
            texts[row] = Phrase("drift.no_cells").say(lang)
        return pl.Series("warning", texts, pl.String)

    def _has_a_first_blank(self, position: int, cells: Floats) -> bool:
        """Wholly empty, and never blank in training. One or two rows are too few to be refused for it."""
        return bool(np.isnan(cells).all() and not self.summary.blank_shares[position])

    def _texts(self, position: int, cells: Floats, rows: Any, lang: Language) -> list[str]:
        column, in_full = self.table.schema.columns[position], self.summary.are_periods[position]
        if not len(rows):
            return []
        if column.levels:
            coded = as_coded(self.table.cells(position))
            distinct, places = np.unique(coded.codes[rows], return_inverse=True)
            values = (level_text(coded.distinct[code])[:_LONGEST_LEVEL] for code in distinct)
            phrases = [Phrase("drift.cell_unseen", column=column.name, value=value) for value in values]
        else:
            distinct, places = np.unique(cells[rows], return_inverse=True)
            then = range_text(column, *self.summary.ranges[position], in_full=in_full)
            values = (cell_text(column, number, in_full=in_full) for number in distinct.tolist())
            phrases = [Phrase("drift.cell_far", column=column.name, value=value, then=then) for value in values]
        texts = [phrase.say(lang) for phrase in phrases]
        return [texts[place] for place in places]


def next_file(model: Any, X: Any, reading: Reading | None = None) -> NextFile | None:
    """None for a model that has no summary."""
    first = steps_of(model)[0]
    if (summary := getattr(getattr(first, "learned_", None), "summary", None)) is None:
        return None
    schema, source = first.schema_, source_of(X)
    table = Matched(schema, source, positions_in(source, schema, type(first).__name__))
    return NextFile(model, summary, table, reading)


def refuse_or_note(mismatches: Sequence[Mismatch], *, force: bool) -> list[Phrase]:
    """Raise for the plain ones, unless the user has asked to go on, and else return what to tell of them all."""
    if not force and (plain := [each.phrase for each in mismatches if each.is_plain]):
        raise InputError("drift.refused", columns=plain)
    return [Phrase("drift.mismatched", columns=[each.phrase for each in mismatches])] if mismatches else []


def _joined(texts: list[str], lang: Language) -> str | None:
    if len(texts) > _MOST_NAMED:
        texts = [*texts[:_MOST_NAMED], Phrase("drift.more_cells", count=len(texts) - _MOST_NAMED).say(lang)]
    return Phrase("drift.separator").say(lang).join(texts) or None
