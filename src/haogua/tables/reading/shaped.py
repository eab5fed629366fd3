"""Shaping a table that has been read: joins, then the parts of compound cells, added columns, and last the filter."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import polars as pl

from haogua.errors import InputError
from haogua.phrases import Phrase
from haogua.tables.names import folded, nearest_names
from haogua.tables.reading.expectation import Expectation, ReadContext
from haogua.tables.reading.notes import asks_for_check
from haogua.tables.reading.record import ColumnReading, Reading, ReadOptions, join_source
from haogua.tables.reading.shaping.columns import add_columns, derive_again, rows_where, with_columns
from haogua.tables.reading.shaping.compound import find_compound_columns, split_compound
from haogua.tables.reading.shaping.joining import apply_join, plan_join
from haogua.tables.reading.shaping.record import CompoundColumn, Join, Shaping
from haogua.tables.reading.shaping.roll_up import NO_CUTOFF

ReadResult = tuple[pl.DataFrame, Reading, list[Phrase]]
ReadOther = Callable[[str | None, ReadOptions, Expectation], ReadResult]
"""Reads a file or, given None, another sheet of the table's own workbook."""


class Shaped(NamedTuple):
    frame: pl.DataFrame
    reading: Reading
    notes: list[Phrase]
    is_kept: pl.Series | None
    """Which rows pass the filter, if there is one."""


def shape(frame: pl.DataFrame, reading: Reading, context: ReadContext, path: str | None, read: ReadOther) -> Shaped:
    """Apply the options' steps, and those of the model that the table is read for."""
    options, expected, _ = context
    known, target = expected.record.shaping, expected.target if options.target is None else None
    needed = known.sources_of({*expected.model_columns, *filter(None, [options.target])})
    joins, joined_columns, notes, names = list[Join](), list[tuple[ColumnReading, ...]](), [], set(frame.columns)
    for file, sheet, position in _tables_to_join(frame, reading, options, known, needed, path):
        earlier = None if position is None else (known.joins[position], expected.record.joined_columns[position])
        other, own_reading, own_notes = _read_other(read, file, sheet, options, reading, earlier)
        join = earlier[0] if earlier else Join(file and Path(file).name, own_reading.sheet, (), ())
        if not earlier:
            join = plan_join(frame, other, join, options.on, options.before, has_target=options.target is not None)
            _refuse_serial_dates(join, own_notes, options)
        shown = replace(join, file=file and Path(file).name, sheet=own_reading.sheet)
        columns, join_notes = apply_join(frame, other, shown, options.before)
        frame = with_columns(frame, columns)
        notes += [*(_in_table(shown.label, note) for note in own_notes if note.key != "reading.sheet"), *join_notes]
        joins.append(join)
        joined_columns.append(own_reading.columns)
        names.update(other.columns)
    _check_options(options, names, joins)

    compound = _compound_columns(frame, reading, options) if options.split_cells and not expected.columns else ()
    frame, split_notes = split_compound(frame, compound)
    frame, added, added_notes = add_columns(frame, options.add)
    frame, derived_notes = derive_again(frame, known, needed, target)
    is_kept, filter_notes = rows_where(frame, options.where) if options.where else (None, [])
    if is_kept is not None and not (is_kept.any() or expected.columns):  # a chunk of a long file may have none
        raise InputError("shaping.no_row_passes", conditions=options.where)
    shaping = Shaping(tuple(joins), compound, added, options.where, options.keep, options.weight)
    reading = replace(reading, shaping=shaping, joined_columns=tuple(joined_columns))
    return Shaped(frame, reading, [*notes, *split_notes, *added_notes, *derived_notes, *filter_notes], is_kept)


def with_unkept_unused(context: ReadContext, names: Collection[str]) -> ReadContext:
    """With `keep`, the faults of a column that no option mentions don't matter, as those of the `unused` don't."""
    if not (options := context.options).keep:
        return context
    roles = options.target, options.weight, options.before
    mentions = "\n".join([*options.keep, *options.add, *options.where, *options.on, *filter(None, roles)]).casefold()
    sources = context.expected.features
    unkept = [name for name in names if name.casefold() not in mentions and name not in sources]
    context.notes.unused.update(unkept)
    return context._replace(options=replace(options, unused=(*options.unused, *unkept)))


def kept_columns(shaping: Shaping, options: ReadOptions) -> set[str]:
    """The columns that `keep` names, and their parts."""
    return {*options.keep, *(part for own in shaping.compound if own.name in options.keep for part in own.parts)}


def only_kept(
    frame: pl.DataFrame, shaping: Shaping, options: ReadOptions, also: Collection[object] = ()
) -> pl.DataFrame:
    """With `keep`, only those columns, the target, the weights, and any named in `also`."""
    for name in options.keep:
        if name not in frame.columns:
            raise InputError("command.unknown_column", name=name, advice=nearest_names(name, frame.columns))
    wanted = {*kept_columns(shaping, options), options.target, options.weight, *also}
    return pl.DataFrame([column for column in frame if column.name in wanted]) if options.keep else frame


def _tables_to_join(
    frame: pl.DataFrame, reading: Reading, options: ReadOptions, known: Shaping, needed: set[str], path: str | None
) -> list[tuple[str | None, str | None, int | None]]:
    """Each table's file and sheet, and the position of the model's join that it is for, if any."""
    given = [join_source(text, path) for text in options.join]
    named = {}
    for position, join in enumerate(known.joins):
        if same := [
            own for own in given if (own[0] and Path(own[0]).name, own[1] or join.sheet) == (join.file, join.sheet)
        ]:
            named[position] = given.pop(given.index(same[0]))
    tables: list[tuple[str | None, str | None, int | None]] = []
    for position, join in enumerate(known.joins):
        lacking = {column.name for column in join.columns} & needed - set(frame.columns)
        is_own_sheet = join.file is None and reading.format == "workbook"
        if position in named:
            tables.append((*named[position], position))
        elif given and (not is_own_sheet or len(given) >= len(known.joins) - position):
            tables.append((*given.pop(0), position))
        elif lacking and is_own_sheet:
            tables.append((None, join.sheet, position))
        elif lacking:
            raise InputError("shaping.join_again", table=join.label, example=join.label if join.file else "FILE")
    return [*tables, *((*own, None) for own in given)]


def _read_other(
    read: ReadOther,
    file: str | None,
    sheet: str | None,
    options: ReadOptions,
    reading: Reading,
    earlier: tuple[Join, Sequence[ColumnReading]] | None,
) -> ReadResult:
    """Read a table to join, with the options that are about cells and not about one file's layout."""
    label = ":".join(filter(None, (file, sheet)))
    if file is None and reading.format != "workbook":
        raise InputError("shaping.no_such_table", table=label)
    expected = Expectation()
    if earlier:
        join, columns = earlier
        used = {join.time, *(name for _, name in join.keys), *(column.source for column in join.columns)}
        record = Reading(reading.format, tuple(columns), sheet=join.sheet)
        by_name = {column.name: column for column in columns}
        expected = Expectation(by_name, frozenset(used & by_name.keys()), has_names=True, from_file=True, record=record)  # type: ignore[arg-type]
    own = replace(options, sheet=sheet, encoding=None, separator=None, header=None, target=None, join=(label,))
    try:
        other, own_reading, notes = read(file, own, expected)
    except InputError as error:
        raise InputError("shaping.in_table", table=label, text=error.phrase) from None
    if file is None and own_reading.sheet == reading.sheet:
        raise InputError("shaping.joins_itself", sheet=reading.sheet)
    return other, own_reading, notes


def _refuse_serial_dates(join: Join, notes: Sequence[Phrase], options: ReadOptions) -> None:
    """A log whose dates were saved as a spreadsheet's day numbers would be summarised with no cut-off."""
    if join.time is None and options.before is None and any(column.summary for column in join.columns):
        for note in (note for note in notes if note.key == "reading.doubt_serial_dates"):
            raise InputError("shaping.serial_dates", table=join.label, columns=note.fields["columns"])


def _in_table(label: str, note: Phrase) -> Phrase:
    return Phrase("reading.doubt_in_table" if asks_for_check(note) else "shaping.in_table", table=label, text=note)


def _check_options(options: ReadOptions, names: set[str], joins: Sequence[Join]) -> None:
    if joins and options.before not in (None, NO_CUTOFF) and not any(join.time for join in joins):
        raise InputError("shaping.no_dates_to_cut", table=[join.label for join in joins])
    own, _, time = (part.strip() for part in (options.before or "").rpartition("="))
    if joins and own and options.before not in names and time not in names:
        raise InputError("command.unknown_column", name=time, advice=nearest_names(time, sorted(names)))
    used = {folded(name) for join in joins for pair in join.keys for name in pair}
    if joins and (odd := [text for text in options.on if not {folded(text), folded(text.partition("=")[2])} & used]):
        name, labels = odd[0].rpartition("=")[2], [join.label for join in joins]
        raise InputError("shaping.unknown_key", table=labels, name=name, advice=nearest_names(name, sorted(names)))
    if not joins and (options.on or options.before is not None):
        raise InputError("shaping.needs_join", option="--on" if options.on else "--before")
    # With a join, these may name a column of either table, so that neither's reader checks them.
    for option, given in ("text", options.text), ("numbers", options.numbers):
        if absent := [name for name in given if name not in names]:
            raise InputError("reading.no_such_column", option=option, column=absent[0], columns=sorted(names))


def _compound_columns(frame: pl.DataFrame, reading: Reading, options: ReadOptions) -> tuple[CompoundColumn, ...]:
    """Those that will be used: a column that is left out is taken apart only if an option names one of its parts."""
    left_out = {*options.unused, *(set(frame.columns) - set(options.keep) if options.keep else ())}
    mentions = "\n".join([*options.keep, *options.add, *options.where])
    skip = {*options.text, *filter(None, (options.target, options.weight))}
    found = find_compound_columns(frame, skip, options.decimal or reading.decimal)
    return tuple(own for own in found if own.name not in left_out or any(part in mentions for part in own.parts))
