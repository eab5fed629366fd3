"""Checking new data against the model's summary of its training table: changed units, empty columns and odd cells."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from scipy.special import bdtrc

from haogua.algorithms.arrays import Flags, Floats
from haogua.errors import InputError
from haogua.phrases import Language, Phrase
from haogua.tables.cells import as_coded
from haogua.tables.encoding import positions_in
from haogua.tables.frames import source_of
from haogua.tables.levels import level_text
from haogua.tables.matched import Matched
from haogua.tables.reading.expectation import expectation_of
from haogua.tables.reading.read import LoadedTable
from haogua.tables.reading.record import Reading
from haogua.tables.reading.shaping.compound import unfit_cells
from haogua.tables.reading.shaping.record import Shaping
from haogua.tables.steps import steps_of
from haogua.tables.summary.cells import cell_text, column_cells, range_text
from haogua.tables.summary.mismatches import MIN_CELLS, Mismatch, find_mismatches, written_factors
from haogua.tables.summary.odd_cells import is_odd
from haogua.tables.summary.record import Summary

_MAX_CELLS_NAMED = 3
_MAX_LEVEL_LENGTH = 40
_SELDOM_BLANK, _MAX_P_VALUE = 0.02, 1e-4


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
            elif hasattr(step, "ratios") or not self.table.schema.named:  # derived columns may use them
                break
        columns = self.table.schema.columns
        return [at for at, column in enumerate(columns) if column.name not in dropped and column.kind != "empty"]

    @cached_property
    def mismatches(self) -> list[Mismatch]:
        factors = written_factors(getattr(self.model, "reading_", None), self.reading) if self.reading else None
        return find_mismatches(self.summary, self.table, self.kept, factors)

    @cached_property
    def is_non_data_row(self) -> Flags:
        """Flag non-data rows, such as headings: every cell that the model uses is missing, as in no training row."""
        is_unusual = len(self.kept) > 1 and not self.summary.blank_shares[self.kept].all()
        are_empty = np.full(self.table.source.n_rows, is_unusual)
        for position in self.kept:
            if are_empty.any():
                are_empty &= np.isnan(column_cells(self.table, position))
        return are_empty

    def unreadable_in(self, loaded: LoadedTable) -> list[pl.Series]:
        """The cells that the model would have used but that couldn't be read, as columns that are null elsewhere."""
        used = self._shaping.sources_of(self.table.schema.names[position] for position in self.kept)
        found = [loaded.unreadable_cells(name).alias(name) for name in loaded.unreadable if name in used]
        compound = (own for own in self._shaping.compound if own.name in used and own.name in loaded.frame.columns)
        return [*found, *(unfit_cells(loaded.frame, own) for own in compound)]

    def too_unreadable(self, unreadable: Sequence[pl.Series]) -> list[pl.Series]:
        """Those of a leading column that was seldom blank: what the model makes of a gap there can be far off."""
        shares = dict(zip(self.table.schema.names, self.summary.blank_shares, strict=True))
        leading = expectation_of(self.model).record.leading
        needed = self._shaping.sources_of(name for name in leading if shares.get(name, 1) < _SELDOM_BLANK)
        return [own for own in unreadable if own.name in needed and own.count()]

    def warnings(self, lang: Language, unreadable: Sequence[pl.Series] = (), *, is_whole: bool = True) -> pl.Series:
        """Return a warning about each row's unusual cells, or null. Only a whole table can show an empty column."""
        n_rows, by_row = self.table.source.n_rows, defaultdict[int, list[str]](list)
        schema, mismatched = self.table.schema, {each.position for each in self.mismatches}
        lost = _unreadable_texts(unreadable, lang)
        for position in self.kept:
            if position not in mismatched:
                cells = column_cells(self.table, position)
                is_gap = np.isnan(cells)
                sources = self._shaping.sources_of([schema.names[position]]) if unreadable else set()
                for own in (own for own in unreadable if own.name in sources):
                    is_gap &= own.is_null().to_numpy()
                if phrase := self._of_gaps(position, is_gap, is_whole=is_whole):
                    empty = phrase.say(lang)
                    for row in np.flatnonzero(is_gap).tolist():
                        by_row[row].append(empty)
                rows = np.flatnonzero(is_odd(self.summary, schema, position, cells))
                for row, text in zip(rows.tolist(), self._texts(position, cells, rows, lang), strict=True):
                    by_row[row].append(text)
        for_all_rows = [
            Phrase("drift.cell_empty" if each.is_empty else "drift.cell_unit", column=schema.names[each.position])
            for each in self.mismatches
            if is_whole or not each.is_empty
        ]
        common = [phrase.say(lang) for phrase in for_all_rows]
        texts = [_joined(common, lang)] * n_rows
        for row in by_row.keys() | lost.keys():
            texts[row] = _joined([*lost.get(row, ()), *common, *by_row[row]], lang)
        for row in np.flatnonzero(self.is_non_data_row).tolist():
            texts[row] = _joined([Phrase("drift.no_cells").say(lang), *lost.get(row, ())], lang)
        return pl.Series("warning", texts, pl.String)

    @cached_property
    def _shaping(self) -> Shaping:
        return expectation_of(self.model).record.shaping

    def _of_gaps(self, position: int, is_gap: Flags, *, is_whole: bool) -> Phrase | None:
        """The warning for each of a column's gaps, where training gives the model no sound guess for one."""
        column, share = self.table.schema.columns[position], self.summary.blank_shares[position]
        if share >= _SELDOM_BLANK or not (now := int(is_gap.sum())):
            return None
        is_empty = is_whole and now == len(is_gap) < MIN_CELLS
        if not share and (is_empty or column.kind == "text"):  # a model leans on its text
            return Phrase("drift.cell_empty", column=column.name)
        # Far more gaps than in training have another cause, so what the model learned from its few doesn't hold.
        then = round(share * self.summary.n_sampled)
        p_value = bdtrc(now - 1, now + then, len(is_gap) / (len(is_gap) + self.summary.n_sampled))
        if is_whole and p_value < _MAX_P_VALUE:
            return Phrase("drift.cell_seldom_empty", column=column.name, share=float(share))
        return None

    def _texts(self, position: int, cells: Floats, rows: Any, lang: Language) -> list[str]:
        column, in_full = self.table.schema.columns[position], self.summary.are_periods[position]
        if not len(rows):
            return []
        if column.levels:
            coded = as_coded(self.table.cells(position))
            distinct, places = np.unique(coded.codes[rows], return_inverse=True)
            values = (level_text(coded.distinct[code])[:_MAX_LEVEL_LENGTH] for code in distinct)
            phrases = [Phrase("drift.cell_unseen", column=column.name, value=value) for value in values]
        else:
            distinct, places = np.unique(cells[rows], return_inverse=True)
            span = range_text(column, *self.summary.ranges[position], in_full=in_full)
            values = (cell_text(column, number, in_full=in_full) for number in distinct.tolist())
            phrases = [Phrase("drift.cell_far", column=column.name, value=value, then=span) for value in values]
        texts = [phrase.say(lang) for phrase in phrases]
        return [texts[place] for place in places]


def next_file(model: Any, X: Any, reading: Reading | None = None) -> NextFile | None:
    """Match `X` to the model's training summary. Return None for a model that has no summary."""
    first = steps_of(model)[0]
    if (summary := getattr(getattr(first, "learned_", None), "summary", None)) is None:
        return None
    schema, source = first.schema_, source_of(X)
    table = Matched(schema, source, positions_in(source, schema, type(first).__name__))
    return NextFile(model, summary, table, reading)


def refuse_or_note(mismatches: Sequence[Mismatch], *, force: bool) -> list[Phrase]:
    """Raise for unambiguous mismatches unless `force` is set, and otherwise return a note that lists them all."""
    if not force and (plain := [each.phrase for each in mismatches if each.is_plain]):
        raise InputError("drift.refused", columns=plain)
    return [Phrase("drift.mismatched", columns=[each.phrase for each in mismatches])] if mismatches else []


def _unreadable_texts(columns: Sequence[pl.Series], lang: Language) -> dict[int, list[str]]:
    """By row, the warnings that name its cells."""
    texts = defaultdict[int, list[str]](list)
    for column in columns:
        name, cells = column.name, column.alias("")
        said = {
            cell: Phrase("drift.cell_unreadable", column=name, value=cell[:_MAX_LEVEL_LENGTH]).say(lang)
            for cell in cells.drop_nulls().unique()
        }
        for row, cell in zip(cells.is_not_null().arg_true(), cells.drop_nulls(), strict=True):
            texts[row].append(said[cell])
    return dict(texts)


def _joined(texts: list[str], lang: Language) -> str | None:
    if len(texts) > _MAX_CELLS_NAMED:
        texts = [*texts[:_MAX_CELLS_NAMED], Phrase("drift.more_cells", count=len(texts) - _MAX_CELLS_NAMED).say(lang)]
    return Phrase("drift.separator").say(lang).join(texts) or None
