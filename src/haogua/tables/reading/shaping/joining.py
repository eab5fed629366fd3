"""Attaching another table's columns by key: its one row for a key, or a summary of its several rows."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from haogua.errors import InputError
from haogua.phrases import Phrase
from haogua.tables.reading.shaping.keys import key_codes, key_examples, key_pairs
from haogua.tables.reading.shaping.record import Join, JoinedColumn, Summary
from haogua.tables.reading.shaping.roll_up import (
    FEW,
    NO_CUTOFF,
    days_spanned,
    is_dated,
    milliseconds,
    rolled_up,
    summaries_for,
)
from haogua.tables.rebuilding import free_names
from haogua.tables.times import is_named_as_event, is_named_as_start

_MIN_DATED_SHARE = 0.9


def plan_join(
    table: pl.DataFrame, other: pl.DataFrame, join: Join, on: Sequence[str], before: str | None, *, has_target: bool
) -> Join:
    """Complete a `join` that names only its file: its keys, its new columns and its dates."""
    join = replace(join, keys=key_pairs(table, other, join.label, on))
    own_keys, keys = key_codes(table, other, join)
    if not own_keys.is_in(keys.drop_nulls().implode()).any():
        examples = {"own": key_examples(table, join, 0), "others": key_examples(other, join, 1)}
        raise InputError("shaping.no_key_matches", table=join.label, **examples)
    key_names, stem = [name for _, name in join.keys], join.sheet or str(join.file).rpartition(".")[0] or str(join.file)
    rest = [column for column in other if column.name not in key_names and not column.dtype.is_nested()]
    before, own_time = _split_before(before, table, other)
    is_cut, is_lookup = before not in (None, NO_CUTOFF), _is_lookup(keys, rest)
    time = own_time or _time_column(rest, is_wanted=is_cut and not is_lookup)
    # A sparse log may have one row for each key, and a cut-off says that it is a log. A list of sign-ups is none.
    if is_lookup and not own_time and (time is None or is_named_as_start(time) or not is_cut):
        wanted: list[tuple[str, str | None, Summary | None]] = [(column.name, column.name, None) for column in rest]
    else:
        if time is not None:
            join = _with_cutoff(table, other, replace(join, time=time), before, has_target=has_target)
            join = replace(join, span=days_spanned(table, other, join, before))
        wanted = summaries_for(other, keys, rest, stem, is_log=time is not None)
    names = free_names((f"{stem}_{name}" if name in table.columns else name for name, *_ in wanted), table.columns)
    return replace(join, columns=tuple(JoinedColumn(name, *own[1:]) for name, own in zip(names, wanted, strict=True)))


def apply_join(
    table: pl.DataFrame, other: pl.DataFrame, join: Join, before: str | None
) -> tuple[list[pl.Series], list[Phrase]]:
    """The new columns, with a cell for each row of `table`, and the notes. `before` is used if the join had a date."""
    for frame, names, label in (
        (table, join.inputs, None),
        (other, [*(name for _, name in join.keys), join.time, *(own.source for own in join.columns)], join.label),
    ):
        if absent := [name for name in dict.fromkeys(names) if name is not None and name not in frame.columns]:
            raise InputError("shaping.join_lacks" if label else "shaping.table_lacks_keys", table=label, columns=absent)
    own_keys, keys = key_codes(table, other, join)
    is_matched = own_keys.is_in(keys.drop_nulls().implode()).fill_null(False)
    fields = {"table": join.label, "keys": [own for own, _ in join.keys], "columns": [own.name for own in join.columns]}
    if is_lookup := not any(column.summary for column in join.columns):
        sources = [other.get_column(str(column.source)) for column in join.columns]
        if not _is_lookup(keys, sources):
            repeated = other.filter(keys.is_duplicated() & keys.is_not_null())
            raise InputError("shaping.keys_repeat", table=join.label, examples=key_examples(repeated, join, 1))
        rows = pl.DataFrame({"key": keys}).with_row_index("row").unique("key", keep="first")
        places = pl.DataFrame({"key": own_keys}).join(rows, on="key", how="left", maintain_order="left")["row"]
        columns, notes = [column.alias("").gather(places) for column in sources], [Phrase("shaping.attached", **fields)]
        if repeats := keys.count() - keys.drop_nulls().n_unique():
            notes.append(Phrase("shaping.repeats_once", table=join.label, count=repeats))
        if before != NO_CUTOFF:
            notes += _attached_from_later(table, sources, places, join.label)
    else:
        columns, notes = rolled_up(table, other, join, _split_before(before, table, other)[0], own_keys, keys)
        notes.insert(0, Phrase("shaping.rolled_up", **fields))
    if count := table.height - int(is_matched.sum()):
        examples = key_examples(table.filter(~is_matched), join, 0)
        key = "reading.doubt_unmatched_keys" if is_lookup else "shaping.keys_without_rows"
        notes.append(Phrase(key, table=join.label, count=count, rows=table.height, examples=examples))
    return [column.alias(own.name) for column, own in zip(columns, join.columns, strict=True)], notes


def _is_lookup(keys: pl.Series, columns: Sequence[pl.Series]) -> bool:
    """Whether each key has one row. A few rows that were pasted twice don't make a log of events."""
    rows = pl.DataFrame({"key": keys, **{str(at): own for at, own in enumerate(columns)}}).drop_nulls("key")
    n_keys = rows["key"].n_unique()
    return bool(columns) and (n_keys == rows.height or n_keys == rows.n_unique() >= 0.9 * rows.height)


def _attached_from_later(
    table: pl.DataFrame, sources: Sequence[pl.Series], places: pl.Series, label: str
) -> list[Phrase]:
    time, own = (_time_column(columns, is_wanted=False) for columns in (sources, table.get_columns()))
    if time is None or own is None or is_named_as_start(own):
        return []
    times = milliseconds(next(column for column in sources if column.name == time)).gather(places)
    count = (times > milliseconds(table.get_column(own))).sum()
    fields = {"table": label, "time": time, "column": own, "count": count}
    return [Phrase("reading.doubt_attached_later", **fields)] if count > FEW * times.count() else []


def _split_before(before: str | None, table: pl.DataFrame, other: pl.DataFrame) -> tuple[str | None, str | None]:
    """`--before`, and the other table's column of dates if it is named too, as in `applied=paid`."""
    if before is None or before in table.columns or "=" not in before:
        return before, None
    own, _, time = (part.strip() for part in before.rpartition("="))
    return own, time if time in other.columns else None


def _time_column(columns: Sequence[pl.Series], *, is_wanted: bool) -> str | None:
    """The dates of a table's rows. Those of a deadline or a birthday serve only if the user has asked for a cut-off."""
    dates = [own for own in columns if 2 * own.count() >= len(own) and is_dated(own)]
    dates = [own for own in dates if is_named_as_event(own.name)] or (dates if is_wanted else [])
    return min(dates, key=lambda own: (is_named_as_start(own.name), own.null_count())).name if dates else None


def _with_cutoff(table: pl.DataFrame, other: pl.DataFrame, join: Join, before: str | None, *, has_target: bool) -> Join:
    if before is not None:
        return replace(join, before=before if before in table.columns else None)
    dated = [column for column in table if is_dated(column) and is_named_as_event(column.name)]
    # A date that only some rows have may be that of the outcome, whose blanks would give it away.
    dates = [column.name for column in dated if column.count() >= _MIN_DATED_SHARE * table.height]
    if len(dates := [name for name in dates if not is_named_as_start(name)] or dates) > 1:
        raise InputError("shaping.which_date", table=join.label, columns=dates)
    if not dates:
        if dated:
            raise InputError("shaping.date_has_gaps", table=join.label, columns=[column.name for column in dated])
        return join
    own_keys, keys = key_codes(table, other, join)
    latest = pl.DataFrame({"key": own_keys, "cutoff": milliseconds(table.get_column(dates[0]))}).group_by("key").max()
    events = pl.DataFrame({"key": keys, "time": milliseconds(other.get_column(str(join.time)))}).join(latest, on="key")
    if (events["time"] < events["cutoff"]).sum() >= FEW * events.height:
        return replace(join, before=dates[0])
    # A date such as the day of signing up starts the history. For a prediction, only the user knows where it ends.
    if has_target:
        raise InputError("shaping.nothing_earlier", table=join.label, column=dates[0])
    return join
