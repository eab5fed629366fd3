"""From columns of text to typed columns: one convention for each, settled by its cells, the file or the model."""

from dataclasses import replace
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from haogua.errors import InputError
from haogua.phrases import Phrase
from haogua.tables.reading.conventions import Conventions, sole_convention
from haogua.tables.reading.dates import UTC, at_offset, in_their_century, offsets
from haogua.tables.reading.durations import may_be_durations
from haogua.tables.reading.expectation import Expectation
from haogua.tables.reading.grid import only
from haogua.tables.reading.hints import hinted_kind, may_be_choices, may_be_codes, tick_mark
from haogua.tables.reading.kinds import Draft, draft_column
from haogua.tables.reading.levels import match_levels, merge_spellings
from haogua.tables.reading.missing import MARKERS, NEVER_A_WORD, UNCALCULATED, blank_numeric_codes
from haogua.tables.reading.notes import Notes, excerpt
from haogua.tables.reading.plain_numbers import PlainColumn, cast_plain_numbers
from haogua.tables.reading.record import CellKind, ColumnReading, ReadOptions

_KINDS: dict[type[pl.DataType], CellKind] = {
    pl.Boolean: "boolean",
    pl.Date: "date",
    pl.Datetime: "datetime",
    pl.Time: "time",
    pl.Duration: "duration",
}
_MOST_FAULTS = 6


class TextTable(NamedTuple):
    """A table's trimmed cells. Columns are named by position, since polars reads some names as patterns."""

    cells: pl.DataFrame
    names: dict[str, str]
    lines: NDArray[np.int64]
    separator: str | None = None
    stored_fractions: frozenset[str] = frozenset()


class TypedColumn(NamedTuple):
    values: pl.Series
    reading: ColumnReading


def kind_of(dtype: pl.DataType) -> CellKind:
    if dtype.is_numeric():
        return "integer" if dtype.is_integer() else "number"
    return _KINDS.get(dtype.base_type(), "text")


class ColumnReader:
    def __init__(
        self, table: TextTable, codes: dict[str, list[str]], options: ReadOptions, expected: Expectation, notes: Notes
    ) -> None:
        self.table, self.codes, self.options, self.expected, self.notes = table, codes, options, expected, notes
        self.conventions = Conventions(options, expected, table.separator, notes)
        self.cells = table.cells.with_columns(
            pl.col(key).replace(list(dict.fromkeys(codes[name])), None)
            for key, name in table.names.items()
            if codes[name]
        )
        self.ticks = {key: mark for key in table.names if (mark := self._tick(key))}
        self.kinds = {key: self._kind(key) for key in table.names}

    def read(self) -> list[TypedColumn]:
        """One error tells of the faults of several columns."""
        names, stored = self.table.names, self.table.stored_fractions
        plain = cast_plain_numbers(only(self.cells, [key for key in names if self._may_be_plain(key)]))
        # A sheet stores its fractions with points, so a comma among them is a fault, and a point proves nothing.
        plain = {key: column for key, column in plain.items() if not (key in stored and column.mark == ",")}
        labelled = self._rows_with_target(plain)
        drafts = {key: self._draft(key, labelled) for key in names if key not in plain}
        for key in names.keys() - stored:
            convention = plain[key].mark if key in plain else sole_convention(drafts[key], self.table.separator)
            if convention and names[key] not in self.options.unused:
                self.conventions.seen.add(convention)

        columns, faults = [], []
        for key, name in names.items():
            try:
                column = self._plain(key, plain[key]) if key in plain else self._finish(key, drafts[key])
            except InputError as error:
                column = TypedColumn(self.cells[key], ColumnReading(name, "text"))
                if self.expected.columns and name not in self.expected.features:
                    self.notes.add("reading.doubt_kept_as_text", column=name, fault=error.phrase)
                elif name not in self.options.unused:
                    faults.append(error.phrase)
            columns.append(column._replace(values=blank_numeric_codes(column.values, self.codes[name])))
        if faults:
            told = reduce(lambda first, more: Phrase("reading.faults", first=first, more=more), faults[:_MOST_FAULTS])
            raise InputError(told.key, **told.fields)
        return columns

    def _rows_with_target(self, plain: dict[str, PlainColumn]) -> pl.Series | None:
        key = next((key for key, name in self.table.names.items() if name == self.options.target), None)
        if key is None or key in self.ticks:
            return None
        values = plain[key].values if key in plain else self.cells[key]
        has_target = blank_numeric_codes(values, self.codes[self.table.names[key]]).is_not_null()
        if key not in plain:
            has_target &= values.is_in(self._draft(key, None).values.implode()) & ~values.is_in(NEVER_A_WORD)
        return has_target if has_target.any() and not has_target.all() else None

    def _draft(self, key: str, rows: pl.Series | None) -> Draft:
        name, cells = self.table.names[key], self.cells[key]
        known = self.expected.columns.get(name)
        cells = cells if rows is None or name == self.options.target else cells.filter(rows)
        draft = draft_column(cells, self.kinds[key], known.unit if known else None)
        has_decimal_commas = draft.fitting and (self.options.decimal == "," or self.table.separator == ";")
        if self.kinds[key] is None and not has_decimal_commas and may_be_choices(draft.values):
            return Draft("choices", draft.values, draft.counts)
        return draft

    def _plain(self, key: str, column: PlainColumn) -> TypedColumn:
        name, mark = self.table.names[key], None if key in self.table.stored_fractions else column.mark
        if mark == ",":
            self.notes.add_for(name, "reading.decimal_comma")
        self.conventions.note_change(name, mark)
        self._note_markers(name, column.markers)
        return self._as_expected(TypedColumn(column.values, ColumnReading(name, kind_of(column.values.dtype), mark)))

    def _is_verbatim(self, name: str) -> bool:
        return name in self.options.text or (name in self.expected.columns and self.expected.columns[name].verbatim)

    def _tick(self, key: str) -> str | None:
        """The mark, if a blank in the column means no."""
        name = self.table.names[key]
        known = self.expected.columns.get(name)
        if self._is_verbatim(name) or (known and known.kind != "boolean"):
            return None
        return known.unit if known and self.expected.from_file else tick_mark(self.table.cells[key])

    def _kind(self, key: str) -> CellKind | None:
        name = self.table.names[key]
        if self._is_verbatim(name):
            return "text"
        if name in self.expected.columns:
            return self.expected.columns[name].kind
        return "boolean" if key in self.ticks else hinted_kind(name, self.cells[key])

    def _may_be_plain(self, key: str) -> bool:
        known = self.expected.columns.get(self.table.names[key])
        numeric = self.kinds[key] in (None, "empty", "integer", "number")
        return numeric and not (known and known.unit)

    def _finish(self, key: str, draft: Draft) -> TypedColumn:
        return self._as_expected(self._values(key, draft)) if draft.readings else self._words(key, draft)

    def _values(self, key: str, draft: Draft) -> TypedColumn:
        name = self.table.names[key]
        stored = draft.family == "number" and key in self.table.stored_fractions
        allowed = ["."] if stored else self.conventions.allowed(draft)
        closest = max(allowed, key=lambda convention: draft.rows(draft.readings[convention].is_not_null()))
        if draft.readings[closest].null_count():
            raise self._misfit(key, draft, draft.readings[closest].is_null())
        convention = closest if stored else self.conventions.settle(name, draft, allowed)
        if convention is None:
            raise self._ambiguity(key, draft)

        values = draft.readings[convention]
        matters = not stored and any(not values.equals(other) for other in draft.readings.values())
        self._refuse_other_meanings(key, draft)
        decided: dict[str, Any] = {}
        if draft.family == "number":
            decided = {"decimal": convention if matters else None, "unit": self._unit(key, draft, values)}
            decided["multiplier"] = draft.usual_multiplier(values)
            if decided["decimal"] == ",":
                self.notes.add_for(name, "reading.decimal_comma")
            elif not draft.plain and not decided["unit"]:
                self.notes.add_for(name, "reading.formatted_numbers")
        elif draft.family == "date":
            values = self._in_their_century(key, draft, values)
            values, decided["unit"] = self._on_one_clock(name, draft, values)
            if matters:
                decided["date_order"] = convention
                self.notes.add_for(name, "reading.date_order", order=Phrase(f"reading.order_{convention}"))
        elif matters:
            decided = {"unit": convention}
            self.notes.add_for(name, "reading.minutes" if convention == "m:ss" else "reading.hours")
        self.conventions.note_change(name, decided.get("decimal") or decided.get("date_order"))
        column = self._spread(key, draft.values, values)
        if key in self.ticks:
            decided = {"unit": self.ticks[key]}
            column = column.scatter(self.table.cells[key].is_null().arg_true(), False)
            self.notes.add_for(name, "reading.ticks")
        return TypedColumn(column, ColumnReading(name, kind_of(values.dtype), **decided))

    def _refuse_other_meanings(self, key: str, draft: Draft) -> None:
        """Where no model, name or option has said what the column holds."""
        family, kind, values = draft.family, self.kinds[key], draft.values
        if family == "time" != kind and (doubtful := may_be_durations(self.table.names[key], values)).any():
            raise InputError("reading.time_or_duration", **self._place(key, draft, doubtful))
        if family == "number" != kind and self.options.decimal is None and (doubtful := may_be_codes(values)).any():
            value = draft.readings["."].filter(doubtful)[0]
            raise InputError("reading.number_or_code", value=f"{value:g}", **self._place(key, draft, doubtful))

    def _in_their_century(self, key: str, draft: Draft, dates: pl.Series) -> pl.Series:
        name = self.table.names[key]
        settled = in_their_century(name, draft.values, dates)
        if settled.has_nulls():
            year = dates.filter(settled.is_null())[0].year
            place = self._place(key, draft, settled.is_null())
            raise InputError("reading.two_centuries", earlier=str(year - 100), later=str(year), **place)
        if not settled.equals(dates):
            self.notes.add_for(name, "reading.last_century")
        return settled

    def _on_one_clock(self, name: str, draft: Draft, moments: pl.Series) -> tuple[pl.Series, str | None]:
        """Times keep their local clocks. UTC shows none, so it is converted to or from the training file's offset."""
        own = offsets(draft.values)
        if not (found := own.drop_nulls().unique().to_list()):
            return moments, None
        offset = found[0] if len(found) == 1 else None
        trained = self.expected.columns[name].unit if name in self.expected.columns else None
        if trained and UTC in (trained, offset):
            moments, offset = at_offset(moments, own, trained), trained
        if offset == UTC:
            return moments.dt.replace_time_zone("UTC"), offset
        self.notes.add_for(name, "reading.local_clock")
        return moments, offset

    def _unit(self, key: str, draft: Draft, values: pl.Series) -> str | None:
        assert draft.units is not None
        name = self.table.names[key]
        known = self.expected.columns.get(name)
        written: list[str] = draft.units.drop_nulls().unique(maintain_order=True).to_list()
        unit = known.unit if known and known.unit else written[0] if written else None
        if unit is None:
            return None
        if (other := draft.units != unit).any():
            raise InputError("reading.mixed_units", unit=unit, **self._place(key, draft, other))
        # A bare 0.12 is a share, as a sheet stores 12%. A bare 12 could be either.
        if unit == "%" and (bare := draft.units.is_null() & (values.abs() > 1)).any():
            if key not in self.table.stored_fractions:
                raise InputError("reading.bare_percentage", **self._place(key, draft, bare))
            self.notes.add_for(name, "reading.doubt_large_share")
        if known and not known.unit:
            self.notes.add_for(name, "reading.doubt_new_unit", unit=unit)
        elif written:
            self.notes.add_for(name, "reading.percentages" if unit == "%" else "reading.unit", unit=unit)
        return unit

    def _words(self, key: str, draft: Draft) -> TypedColumn:
        name = self.table.names[key]
        if self._is_verbatim(name):
            return TypedColumn(self.cells[key], ColumnReading(name, "text", verbatim=True))
        if draft.family == "empty":
            self.notes.add_for(name, "reading.blank_columns")
            return TypedColumn(self.cells[key], ColumnReading(name, "empty"))
        if draft.family != "text" and name not in self.expected.columns:
            self.notes.add_for(name, "reading.codes" if draft.family == "code" else f"reading.doubt_{draft.family}")

        levels = self.expected.levels.get(name, ())
        kept = ~draft.values.is_in([marker for marker in NEVER_A_WORD if marker not in levels])
        values = draft.values.filter(kept)
        spellings = merge_spellings(values, draft.counts.filter(kept))
        if levels:
            spellings = match_levels(values, levels).fill_null(spellings)
        changed = values != spellings
        if changed.any():
            pairs = zip(values.filter(changed).head(100), spellings.filter(changed).head(100), strict=True)
            changes = [Phrase("reading.respelled", old=excerpt(old), new=excerpt(new)) for old, new in pairs]
            self.notes.add("reading.spellings", column=name, changes=changes)
        untouched = not changed.any() and kept.all() and draft.family != "code"
        column = self.cells[key] if untouched else self._spread(key, values, spellings)
        return TypedColumn(column, ColumnReading(name, "code" if draft.family == "code" else "text"))

    def _spread(self, key: str, distinct: pl.Series, values: pl.Series) -> pl.Series:
        """Give each row the value of its distinct cell. One that has none is a marker, or in a row with no target."""
        cells = self.cells[key]
        positions = pl.int_range(len(distinct), dtype=pl.UInt32, eager=True)
        column = values.gather(cells.replace_strict(distinct, positions, default=None, return_dtype=pl.UInt32))
        if column.null_count() > cells.null_count():
            markers = cells.filter(column.is_null() & cells.is_in(MARKERS)).unique(maintain_order=True)
            self._note_markers(self.table.names[key], markers.to_list())
        return column

    def _note_markers(self, name: str, markers: list[str]) -> None:
        for marker in markers:
            key = "reading.doubt_uncalculated" if marker == UNCALCULATED else "reading.marker"
            self.notes.add_for(name, key, marker=marker)

    def _as_expected(self, column: TypedColumn) -> TypedColumn:
        """Widen to the training file's type: one row with 3 in it still belongs to a column of fractions."""
        known = self.expected.columns.get(column.reading.name)
        widening = (column.reading.kind, known.kind if known else None)
        if widening not in (("integer", "number"), ("date", "datetime")):
            return column
        wider = column.values.cast(pl.Float64 if widening[0] == "integer" else pl.Datetime("us"))
        return TypedColumn(wider, replace(column.reading, kind=kind_of(wider.dtype)))

    def _place(self, key: str, draft: Draft, faulty: pl.Series) -> dict[str, object]:
        """The fields of a message about the first faulty cell."""
        cell = draft.values.filter(faulty)[0]
        row = (self.cells[key] == cell).arg_true()[0]
        return {"column": self.table.names[key], "line": int(self.table.lines[row]), "cell": excerpt(cell)}

    def _misfit(self, key: str, draft: Draft, faulty: pl.Series) -> InputError:
        stray = faulty & ~draft.readable
        if not stray.any():
            return InputError(f"reading.two_{draft.family}_conventions", **self._place(key, draft, faulty))
        others = draft.values.filter(stray).slice(1, 100)
        return InputError(
            "reading.stray_for_model" if self.table.names[key] in self.expected.columns else "reading.stray",
            kind=Phrase(f"reading.kind_{draft.family}"),
            others=Phrase("reading.other_strays", cells=list(map(excerpt, others))) if len(others) else "",
            **self._place(key, draft, stray),
        )

    def _ambiguity(self, key: str, draft: Draft) -> InputError:
        first, *others = (draft.readings[convention] for convention in draft.fitting)
        differs = pl.select(pl.any_horizontal(first != other for other in others)).to_series()
        if draft.family == "duration":
            return InputError("reading.hours_or_minutes", **self._place(key, draft, differs))
        choices = [
            Phrase(
                f"reading.{draft.family}_choice",
                convention=convention,
                value=str(draft.readings[convention].filter(differs)[0]),
            )
            for convention in draft.fitting
        ]
        return InputError("reading.ambiguous", choices=choices, **self._place(key, draft, differs))
