"""Parsing columns of text into typed columns.

Each column is read under one convention, such as a decimal mark or a date order. Its own cells, the options, the
file's other columns or the model decide which.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from haogua.errors import InputError
from haogua.phrases import Phrase
from haogua.tables.cells import KIND_OF_DTYPE
from haogua.tables.free_text.detection import holds_free_text
from haogua.tables.reading.expectation import ReadContext
from haogua.tables.reading.grid import select_columns
from haogua.tables.reading.missing import ALWAYS_NA, NA_VALUES, UNCALCULATED, blank_numeric_codes
from haogua.tables.reading.notes import excerpt
from haogua.tables.reading.parsing.conventions import Conventions, proven_convention
from haogua.tables.reading.parsing.dates import at_offset, offsets, resolve_century
from haogua.tables.reading.parsing.durations import may_be_durations
from haogua.tables.reading.parsing.hints import hinted_kind, may_be_choices, may_be_codes, tick_mark
from haogua.tables.reading.parsing.inference import ParsedCells, parse_cells, parse_most
from haogua.tables.reading.parsing.levels import match_model_levels, merge_spellings
from haogua.tables.reading.parsing.numbers import POWERS
from haogua.tables.reading.parsing.plain_numbers import PlainColumn, cast_plain_numbers
from haogua.tables.reading.problems import SETTLED_BY_NUMBERS
from haogua.tables.reading.record import UTC, CellKind, ColumnReading

_MIN_MEASUREMENTS, _MOSTLY = 10, 0.8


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
    return KIND_OF_DTYPE.get(dtype.base_type(), "text")


def read_columns(table: TextTable, codes: dict[str, list[str]], context: ReadContext) -> list[TypedColumn]:
    """Parse every column, with `codes` as its missing values. Faults are added to the notes' problems."""
    options, expected, notes = context
    cells = table.cells.with_columns(
        pl.col(key).replace(list(dict.fromkeys(codes[name])), None) for key, name in table.names.items() if codes[name]
    )
    conventions = Conventions(table.separator, context)
    readers = {key: _ColumnReader(cells[key], table, conventions, context) for key in table.names}
    plain = cast_plain_numbers(select_columns(cells, [key for key, reader in readers.items() if reader.may_be_plain]))
    # A sheet stores its fractions with points, so a comma among them is a fault, and a point proves nothing.
    plain = {key: column for key, column in plain.items() if not (readers[key].is_stored and column.mark == ",")}
    target = next((key for key, name in table.names.items() if name == options.target), None)
    labelled = readers[target].labelled_rows(plain.get(target), codes[table.names[target]]) if target else None
    parses = {key: readers[key].parse(None if key == target else labelled) for key in readers if key not in plain}
    for key in readers.keys() - table.stored_fractions:
        convention = plain[key].mark if key in plain else proven_convention(parses[key], table.separator)
        if convention and table.names[key] not in options.unused:
            conventions.seen.add(convention)

    columns = []
    for key, name in table.names.items():
        try:
            column = readers[key].finish(plain[key] if key in plain else parses[key])
        except InputError as error:
            column = TypedColumn(cells[key], ColumnReading(name, "text"))
            if expected.columns and name not in expected.features:
                notes.add("reading.doubt_kept_as_text", column=name, fault=error.phrase)
            elif name not in options.unused:
                notes.problems.append(error.phrase)
                if error.phrase.key in SETTLED_BY_NUMBERS:
                    notes.problems += readers[key].faults_once_coerced(None if key == target else labelled)
        columns.append(column._replace(values=blank_numeric_codes(column.values, codes[name])))
    if notes.problems and not expected.columns:
        # Alone these get only a warning. Named now, they spare the user another run.
        mixed = (key for key, own in parses.items() if own.family == "mixed" and table.names[key] not in options.unused)
        notes.problems += [fault for key in mixed for fault in readers[key].words_among_measurements(parses[key])]
    return columns


class _ColumnReader:
    """Parses one column. `cells` has null for the user's missing codes, and `written` still has them."""

    def __init__(self, cells: pl.Series, table: TextTable, conventions: Conventions, context: ReadContext) -> None:
        self.cells, self.written, self.name = cells, table.cells[cells.name], table.names[cells.name]
        self.lines, self.conventions = table.lines, conventions
        self.options, self.expected, self.notes = context
        self.known = known = context.expected.columns.get(self.name)
        self.is_stored = cells.name in table.stored_fractions
        self.is_verbatim = self.name in context.options.text or bool(known and known.verbatim)
        self.is_coerced = self.name in context.options.numbers or bool(known and known.coerced)
        self.tick = self._tick()
        self.kind = self._kind()
        self.may_be_plain = self.kind in (None, "empty", "integer", "number") and not (known and known.unit)

    def labelled_rows(self, plain: PlainColumn | None, codes: list[str]) -> pl.Series | None:
        """For the target: a mask of the rows that have a value, or None if all rows or none do."""
        if self.tick:
            return None
        has_target = blank_numeric_codes(plain.values if plain else self.cells, codes).is_not_null()
        if not plain:
            has_target &= self.cells.is_in(self.parse(None).values.implode()) & ~self.cells.is_in(ALWAYS_NA)
        return has_target if has_target.any() and not has_target.all() else None

    def parse(self, rows: pl.Series | None) -> ParsedCells:
        """Infer the kind from the cells in the mask `rows`, or from all."""
        cells = self.cells if rows is None else self.cells.filter(rows)
        parsed = parse_cells(cells, self.kind, self.known.unit if self.known else None)
        favours_commas = self.options.decimal == "," or self.conventions.separator == ";"
        if self.is_coerced:
            parsed = self._coerced(parsed if parsed.readings or self.known else parse_most(parsed))
        elif self.kind is None and not (parsed.fitting and favours_commas) and may_be_choices(parsed.values):
            parsed = ParsedCells("choices", parsed.values, parsed.counts)
        if rows is None or parsed.readings:
            return parsed
        return replace(parse_cells(self.cells, "code" if parsed.family == "code" else "text"), family=parsed.family)

    def finish(self, parsed: PlainColumn | ParsedCells) -> TypedColumn:
        if isinstance(parsed, PlainColumn):
            return self._as_expected(self._plain_column(parsed))
        return self._as_expected(self._value_column(parsed)) if parsed.readings else self._text_column(parsed)

    def faults_once_coerced(self, rows: pl.Series | None) -> list[Phrase]:
        """What would still be wrong with `--numbers`, such as dates that can be read two ways."""
        self.is_coerced = True
        try:
            self.finish(self.parse(rows))
        except InputError as error:
            return [error.phrase]
        return []

    def words_among_measurements(self, text: ParsedCells) -> list[Phrase]:
        parsed = parse_most(text)
        readable = parsed.readable
        is_measured = readable.sum() > _MIN_MEASUREMENTS and parsed.rows(readable) >= _MOSTLY * int(parsed.counts.sum())
        if readable.all() or not is_measured:
            return []
        return [self._parse_error(parsed, ~readable).phrase, *self.faults_once_coerced(None)]

    def _coerced(self, parsed: ParsedCells) -> ParsedCells:
        """Only the cells that are written as most rows are, and in the model's unit if it has one."""
        if not parsed.readings or parsed.values.is_empty():
            return parsed
        preferred = sorted(parsed.readings, key=lambda own: own not in self.conventions.given)
        options = ["."] if parsed.family == "number" and self.is_stored else preferred
        values = max((parsed.readings[own] for own in options), key=lambda own: parsed.rows(own.is_not_null()))
        fits = values.is_not_null()
        if not (fits.any() or self.known):
            raise InputError("reading.no_numbers", column=self.name, cell=excerpt(parsed.values[0]))
        if (units := parsed.units) is not None:
            written = units.filter(fits).drop_nulls().unique(maintain_order=True)
            usual = max(written, key=lambda own: parsed.rows(units == own), default=None)
            if self.known and self.known.unit:
                usual = self.known.unit
            elif usual == "%" and parsed.rows(units == usual) < parsed.rows(units.is_null() & (values.abs() > 1)):
                usual = None
            is_bare_percentage = (values.abs() > 1) & (usual == "%" and not self.is_stored)
            fits &= units.eq_missing(usual) | (units.is_null() & ~is_bare_percentage)
        return parsed.only(fits)

    def _note(self, key: str, **fields: object) -> None:
        self.notes.add_for(self.name, key, **fields)

    def _tick(self) -> str | None:
        """The tick mark, if this is a checkbox column, in which a blank means false."""
        if self.is_verbatim or (self.known.kind != "boolean" if self.known else self.is_coerced):
            return None
        return self.known.unit if self.known and self.expected.from_file else tick_mark(self.written)

    def _kind(self) -> CellKind | None:
        """The kind that an option, the model or the name implies. None leaves it to the cells."""
        if self.is_verbatim:
            return "text"
        if self.known:
            return self.known.kind
        hinted = "boolean" if self.tick else hinted_kind(self.name, self.cells)
        return None if self.is_coerced and hinted == "code" else hinted

    def _plain_column(self, column: PlainColumn) -> TypedColumn:
        mark = None if self.is_stored else column.mark
        if mark == ",":
            self._note("reading.decimal_comma")
        self.conventions.note_change(self.name, mark)
        self._note_markers(column.markers)
        return TypedColumn(column.values, ColumnReading(self.name, kind_of(column.values.dtype), mark))

    def _value_column(self, parsed: ParsedCells) -> TypedColumn:
        stored = parsed.family == "number" and self.is_stored
        allowed = ["."] if stored else self.conventions.allowed(parsed)
        closest = max(allowed, key=lambda convention: parsed.rows(parsed.readings[convention].is_not_null()))
        if parsed.readings[closest].null_count():
            raise self._parse_error(parsed, parsed.readings[closest].is_null())
        convention = closest if stored else self.conventions.resolve(self.name, parsed, allowed)
        if convention is None:
            raise self._ambiguity_error(parsed)

        values = parsed.readings[convention]
        matters = not stored and any(not values.equals(other) for other in parsed.readings.values())
        self._refuse_other_meanings(parsed)
        decided: dict[str, Any] = {}
        if parsed.family == "number":
            decided = {"decimal": convention if matters else None, "unit": self._unit(parsed, values)}
            decided["multiplier"] = parsed.usual_multiplier(values)
            assert parsed.multipliers is not None
            for word in parsed.multipliers.drop_nulls().unique(maintain_order=True):
                self._note("reading.multiplied", word=word, value=15 * 10 ** (POWERS[word] - 1))
            if decided["decimal"] == ",":
                self._note("reading.decimal_comma")
            elif not (parsed.plain or decided["unit"] or parsed.multipliers.count()):
                self._note("reading.formatted_numbers")
        elif parsed.family == "date":
            values = self._resolve_century(parsed, values)
            values, decided["unit"] = self._resolve_offsets(parsed, values)
            if matters:
                decided["date_order"] = convention
                self._note("reading.date_order", order=Phrase(f"reading.order_{convention}"))
        elif matters:
            decided = {"unit": convention}
            self._note("reading.minutes" if convention == "m:ss" else "reading.hours")
        self.conventions.note_change(self.name, decided.get("decimal") or decided.get("date_order"))
        distinct = parsed.values
        if self.options.target and parsed.counts.sum() < self.cells.count():
            distinct, values = self._with_unlabelled(distinct, values, convention, decided.get("unit"))
        column = self._map_to_rows(distinct, values)
        decided["coerced"] = self._note_dropped(column)
        if self.tick:
            decided = {"unit": self.tick}
            column = column.scatter(self.written.is_null().arg_true(), False)
            self._note("reading.ticks")
        return TypedColumn(column, ColumnReading(self.name, kind_of(values.dtype), **decided))

    def _note_dropped(self, column: pl.Series) -> bool:
        """Name the cells that were read as missing though they are no marker for it, and say whether there are any."""
        if column.null_count() == self.cells.null_count():
            return False
        dropped = self.cells.filter(column.is_null() & ~self.cells.is_in(NA_VALUES))
        if len(dropped):
            key = "reading.doubt_coerced" if self.is_coerced else "reading.coerced_unlabelled"
            distinct = self.notes.unreadable[self.name] = dropped.unique(maintain_order=True).to_list()
            cells = list(map(excerpt, distinct[:3]))
            self.notes.add(key, column=self.name, count=len(dropped), cells=cells)
        return bool(len(dropped))

    def _with_unlabelled(
        self, distinct: pl.Series, values: pl.Series, convention: str, unit: str | None
    ) -> tuple[pl.Series, pl.Series]:
        """Add the cells that only rows without a target have, where they fit the convention and unit of the rest."""
        cells = self.cells.filter(~self.cells.is_in(distinct.implode()))
        if (other := parse_cells(cells, kind_of(values.dtype), unit)).values.is_empty():
            return distinct, values
        more = other.readings[convention]
        if other.units is not None:
            fits = other.units.eq_missing(unit) | (other.units.is_null() & (unit != "%"))
            more = more.scatter((~fits).arg_true(), None)
        elif other.family == "date":
            more, offset = self._resolve_offsets(other, resolve_century(self.name, other.values, more))
            more = more if (offset == UTC) == (unit == UTC) else values.clear(len(more))
        together = pl.concat([values.to_frame("value"), more.to_frame("value")], how="vertical_relaxed")
        return pl.concat([distinct, other.values]), together.to_series()

    def _refuse_other_meanings(self, parsed: ParsedCells) -> None:
        """Raise an error for cells with two meanings, such as 3:45, if no model, name or option has chosen one."""
        family, kind, values = parsed.family, self.kind, parsed.values
        if family == "time" != kind and (doubtful := may_be_durations(self.name, values)).any():
            raise InputError("reading.time_or_duration", **self._location(parsed, doubtful))
        is_said = self.options.decimal is not None or self.is_coerced
        if family == "number" != kind and not is_said and (doubtful := may_be_codes(values)).any():
            value = parsed.readings["."].filter(doubtful)[0]
            raise InputError("reading.number_or_code", value=f"{value:g}", **self._location(parsed, doubtful))

    def _resolve_century(self, parsed: ParsedCells, dates: pl.Series) -> pl.Series:
        resolved = resolve_century(self.name, parsed.values, dates)
        if resolved.has_nulls():
            year = dates.filter(resolved.is_null())[0].year
            place = self._location(parsed, resolved.is_null())
            raise InputError("reading.two_centuries", earlier=str(year - 100), later=str(year), **place)
        if not resolved.equals(dates):
            self._note("reading.last_century")
        return resolved

    def _resolve_offsets(self, parsed: ParsedCells, datetimes: pl.Series) -> tuple[pl.Series, str | None]:
        """Keep local times and drop their offsets. UTC is converted to or from the training file's offset."""
        own = offsets(parsed.values)
        if not (found := own.drop_nulls().unique().to_list()):
            return datetimes, None
        offset = found[0] if len(found) == 1 else None
        trained = self.known.unit if self.known else None
        if trained and UTC in (trained, offset):
            datetimes, offset = at_offset(datetimes, own, trained), trained
        if offset == UTC:
            return datetimes.dt.replace_time_zone("UTC"), offset
        self._note("reading.local_clock")
        return datetimes, offset

    def _unit(self, parsed: ParsedCells, values: pl.Series) -> str | None:
        assert parsed.units is not None
        written: list[str] = parsed.units.drop_nulls().unique(maintain_order=True).to_list()
        unit = self.known.unit if self.known and self.known.unit else written[0] if written else None
        if unit is None:
            return None
        if (other := parsed.units != unit).any():
            raise InputError("reading.mixed_units", unit=unit, **self._location(parsed, other))
        # A bare 0.12 is a fraction, as a sheet stores 12%. A bare 12 could be either.
        if unit == "%" and (bare := parsed.units.is_null() & (values.abs() > 1)).any():
            if not self.is_stored:
                raise InputError("reading.bare_percentage", **self._location(parsed, bare))
            self._note("reading.doubt_large_share")
        if self.known and not self.known.unit:
            self._note("reading.doubt_new_unit", unit=unit)
        elif written:
            self._note("reading.percentages" if unit == "%" else "reading.unit", unit=unit)
        return unit

    def _text_column(self, parsed: ParsedCells) -> TypedColumn:
        if self.is_verbatim:
            return TypedColumn(self.cells, ColumnReading(self.name, "text", verbatim=True))
        if parsed.family == "empty":
            self._note("reading.blank_columns")
            return TypedColumn(self.cells, ColumnReading(self.name, "empty"))
        if parsed.family != "text" and not self.known:
            self._note("reading.codes" if parsed.family == "code" else f"reading.doubt_{parsed.family}")

        levels = self.expected.levels.get(self.name, ())
        kept = ~parsed.values.is_in([marker for marker in ALWAYS_NA if marker not in levels])
        values = parsed.values.filter(kept)
        spellings = merge_spellings(values, parsed.counts.filter(kept))
        if levels:
            spellings = match_model_levels(values, levels).fill_null(spellings)
        elif not values.equals(spellings) and holds_free_text(self.cells, self.name):
            spellings = values  # remarks are not levels, and stay as they were written
        changed = values != spellings
        if changed.any():
            pairs = zip(values.filter(changed).head(100), spellings.filter(changed).head(100), strict=True)
            changes = [Phrase("reading.respelled", old=excerpt(old), new=excerpt(new)) for old, new in pairs]
            self.notes.add("reading.spellings", column=self.name, changes=changes)
        untouched = not changed.any() and kept.all() and parsed.family != "code"
        column = self.cells if untouched else self._map_to_rows(values, spellings)
        return TypedColumn(column, ColumnReading(self.name, "code" if parsed.family == "code" else "text"))

    def _map_to_rows(self, distinct: pl.Series, values: pl.Series) -> pl.Series:
        """Map each row to its parsed value. Missing markers and unreadable cells of unlabelled rows become null."""
        cells = self.cells
        positions = pl.int_range(len(distinct), dtype=pl.UInt32, eager=True)
        column = values.gather(cells.replace_strict(distinct, positions, default=None, return_dtype=pl.UInt32))
        if column.null_count() > cells.null_count():
            markers = cells.filter(column.is_null() & cells.is_in(NA_VALUES)).unique(maintain_order=True)
            self._note_markers(markers.to_list())
        return column

    def _note_markers(self, markers: list[str]) -> None:
        for marker in markers:
            self._note("reading.doubt_uncalculated" if marker == UNCALCULATED else "reading.marker", marker=marker)

    def _as_expected(self, column: TypedColumn) -> TypedColumn:
        """Widen to the training file's type, so that a lone 3 in a column of floats is read as a float."""
        widening = (column.reading.kind, self.known.kind if self.known else None)
        if widening not in (("integer", "number"), ("date", "datetime")):
            return column
        wider = column.values.cast(pl.Float64 if widening[0] == "integer" else pl.Datetime("us"))
        return TypedColumn(wider, replace(column.reading, kind=kind_of(wider.dtype)))

    def _location(self, parsed: ParsedCells, faulty: pl.Series) -> dict[str, object]:
        """The column, line and text of the first faulty cell, as the fields of a message."""
        cell = parsed.values.filter(faulty)[0]
        row = (self.cells == cell).arg_true()[0]
        return {"column": self.name, "line": int(self.lines[row]), "cell": excerpt(cell)}

    def _parse_error(self, parsed: ParsedCells, faulty: pl.Series) -> InputError:
        stray = faulty & ~parsed.readable
        if not stray.any():
            return InputError(f"reading.two_{parsed.family}_conventions", **self._location(parsed, faulty))
        others = parsed.values.filter(stray).slice(1, 100)
        return InputError(
            "reading.stray_for_model" if self.known else "reading.stray",
            kind=Phrase(f"reading.kind_{parsed.family}"),
            count=parsed.rows(stray),
            others=Phrase("reading.other_strays", cells=list(map(excerpt, others))) if len(others) else "",
            **self._location(parsed, stray),
        )

    def _ambiguity_error(self, parsed: ParsedCells) -> InputError:
        first, *others = (parsed.readings[convention] for convention in parsed.fitting)
        differs = pl.select(pl.any_horizontal(first != other for other in others)).to_series()
        if parsed.family == "duration":
            return InputError("reading.hours_or_minutes", **self._location(parsed, differs))
        examples = {convention: str(parsed.readings[convention].filter(differs)[0]) for convention in parsed.fitting}
        choices = [Phrase(f"reading.{parsed.family}_choice", convention=own, value=examples[own]) for own in examples]
        return InputError("reading.ambiguous", choices=choices, **self._location(parsed, differs))
