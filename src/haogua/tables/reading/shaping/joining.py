"""Attaching another table's columns by key: its one row for a key, or a summary of its several rows.

The summaries are those of `aggregate`. Each row may have its own cut-off, so they are kept as running totals within a
key, and looked up by an as-of join: pairing every row with all of its key's events could take quadratic memory.
"""

import datetime as dt
from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from haogua.errors import InputError
from haogua.phrases import Phrase
from haogua.tables.free_text.detection import holds_free_text
from haogua.tables.labels import label_columns
from haogua.tables.levels import level_text, normalise_text
from haogua.tables.names import nearest_names
from haogua.tables.reading.notes import excerpt
from haogua.tables.reading.shaping.record import Join, JoinedColumn, Summary
from haogua.tables.rebuilding import free_names
from haogua.tables.times import days_of, is_named_as_event, is_named_as_start, present

NO_CUTOFF = "none"

_EXAMPLES = 3
_MIN_DATED_SHARE = 0.9
_FEW = 0.02
_DAY = 86_400_000  # milliseconds


def plan_join(
    table: pl.DataFrame, other: pl.DataFrame, join: Join, on: Sequence[str], before: str | None, *, has_target: bool
) -> Join:
    """Complete a `join` that names only its file: its keys, its new columns and its dates."""
    join = replace(join, keys=_key_pairs(table, other, join.label, on))
    own_keys, keys = _key_codes(table, other, join)
    if not own_keys.is_in(keys.drop_nulls().implode()).any():
        examples = {"own": _key_examples(table, join, 0), "others": _key_examples(other, join, 1)}
        raise InputError("shaping.no_key_matches", table=join.label, **examples)
    key_names, stem = [name for _, name in join.keys], join.sheet or str(join.file).rpartition(".")[0] or str(join.file)
    rest = [column for column in other if column.name not in key_names and not column.dtype.is_nested()]
    before, own_time = _split_before(before, table, other)
    time = own_time or _time_column(rest, is_wanted=before not in (None, NO_CUTOFF))
    # A sparse log may have one row for each key, and a cut-off says that it is a log.
    if _is_lookup(keys, rest) and (time is None or before in (None, NO_CUTOFF)):
        wanted: list[tuple[str, str | None, Summary | None]] = [(column.name, column.name, None) for column in rest]
    else:
        if time is not None:
            join = replace(join, time=time, span=_span(other.get_column(time)))
            join = _with_cutoff(table, other, join, before, has_target=has_target)
        wanted = _summaries(other, keys, rest, stem, is_log=time is not None)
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
    own_keys, keys = _key_codes(table, other, join)
    is_matched = own_keys.is_in(keys.drop_nulls().implode()).fill_null(False)
    fields = {"table": join.label, "keys": [own for own, _ in join.keys], "columns": [own.name for own in join.columns]}
    if is_lookup := not any(column.summary for column in join.columns):
        sources = [other.get_column(str(column.source)) for column in join.columns]
        if not _is_lookup(keys, sources):
            repeated = other.filter(keys.is_duplicated() & keys.is_not_null())
            raise InputError("shaping.keys_repeat", table=join.label, examples=_key_examples(repeated, join, 1))
        rows = pl.DataFrame({"key": keys}).with_row_index("row").unique("key", keep="first")
        places = pl.DataFrame({"key": own_keys}).join(rows, on="key", how="left", maintain_order="left")["row"]
        columns, notes = [column.alias("").gather(places) for column in sources], [Phrase("shaping.attached", **fields)]
        if before is None:
            notes += _attached_from_later(table, sources, places, join.label)
    else:
        columns, notes = _rolled_up(table, other, join, before, own_keys, keys)
        notes.insert(0, Phrase("shaping.rolled_up", **fields))
    if count := table.height - int(is_matched.sum()):
        examples = _key_examples(table.filter(~is_matched), join, 0)
        key = "reading.doubt_unmatched_keys" if is_lookup else "shaping.keys_without_rows"
        notes.append(Phrase(key, table=join.label, count=count, rows=table.height, examples=examples))
    return [column.alias(own.name) for column, own in zip(columns, join.columns, strict=True)], notes


def _key_pairs(table: pl.DataFrame, other: pl.DataFrame, label: str, on: Sequence[str]) -> tuple[tuple[str, str], ...]:
    """Those of the `--on` keys that the other table has. Each is a name, or `OWN=OTHER`."""
    if not on:
        shared = [name for name in table.columns if name in other.columns]
        raise InputError("shaping.needs_on" if shared else "shaping.needs_on_pair", table=label, columns=shared)
    pairs = []
    for text in on:
        own, equals, name = (part.strip() for part in text.partition("="))
        pairs.append((own, name) if equals and text not in table.columns else (text, text))
    if not (found := tuple(dict.fromkeys(pair for pair in pairs if pair[1] in other.columns))):
        name = pairs[0][1]
        raise InputError("shaping.unknown_key", table=label, name=name, advice=nearest_names(name, other.columns))
    for own, _ in found:
        if own not in table.columns:
            raise InputError("command.unknown_column", name=own, advice=nearest_names(own, table.columns))
    return found


def _key_codes(table: pl.DataFrame, other: pl.DataFrame, join: Join) -> tuple[pl.Series, pl.Series]:
    """Both tables' keys as integers that are equal where the keys match, or null where a cell is missing."""
    parts = [_comparable(table.get_column(own), other.get_column(name)) for own, name in join.keys]
    both = pl.DataFrame({str(position): part for position, part in enumerate(parts)})
    is_complete = pl.all_horizontal(pl.all().is_not_null())
    codes = both.select(key=pl.when(is_complete).then(pl.struct(pl.all()).rank("dense"))).to_series()
    return codes[: table.height], codes[table.height :]


def _comparable(*sides: pl.Series) -> pl.Series:
    """Both sides' cells as text, one after the other.

    Width, outer spaces and case are ignored, and so are leading zeros if one side has lost them by holding numbers,
    unless that would make two of a side's keys into one.
    """
    cells = [present(side) for side in sides]
    if all(own.dtype in (pl.Date, pl.Datetime) for own in cells):
        return pl.concat([pl.Series(days_of(own), nan_to_null=True) for own in cells])
    if all(own.dtype.is_integer() for own in cells):
        return pl.concat([own.cast(pl.String) for own in cells])
    has_numbers = any(own.dtype.is_numeric() for own in cells)

    def loose(text: str) -> str:
        text = normalise_text(text)
        return text.lstrip("0") or "0" if has_numbers and text.isdigit() else text

    distinct = [own.drop_nulls().unique() for own in cells]
    exact = [[level_text(value).strip() for value in own] for own in distinct]
    merged = [list(map(loose, own)) for own in exact]
    keeps_apart = all(len(set(before)) == len(set(after)) for before, after in zip(exact, merged, strict=True))
    triples = zip(cells, distinct, merged if keeps_apart else exact, strict=True)
    return pl.concat([_replaced(own, old, [text or None for text in new]) for own, old, new in triples])


def _replaced(cells: pl.Series, old: pl.Series, new: list[str | None]) -> pl.Series:
    lookup = pl.DataFrame({"cell": old, "text": pl.Series(new, dtype=pl.String)})
    if cells.dtype == pl.Null:
        return cells.cast(pl.String).alias("text")
    return pl.DataFrame({"cell": cells}).join(lookup, on="cell", how="left", maintain_order="left")["text"]


def _key_examples(frame: pl.DataFrame, join: Join, side: int) -> list[str | Phrase]:
    keys = pl.DataFrame({str(at): frame.get_column(pair[side]) for at, pair in enumerate(join.keys)})
    return [
        Phrase("contribution.missing") if None in row else excerpt(" + ".join(map(level_text, row)))
        for row in keys.unique(maintain_order=True).head(_EXAMPLES).rows()
    ]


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
    times = _times(next(column for column in sources if column.name == time)).gather(places)
    count = (times > _times(table.get_column(own))).sum()
    fields = {"table": label, "time": time, "column": own, "count": count}
    return [Phrase("reading.doubt_attached_later", **fields)] if count > _FEW * times.count() else []


def _split_before(before: str | None, table: pl.DataFrame, other: pl.DataFrame) -> tuple[str | None, str | None]:
    """`--before`, and the other table's column of dates if it is named too, as in `applied=paid`."""
    if before is None or before in table.columns or "=" not in before:
        return before, None
    own, _, time = (part.strip() for part in before.rpartition("="))
    return own, time if time in other.columns else None


def _is_dated(column: pl.Series) -> bool:
    return column.count() > 0 and days_of(column) is not None


def _time_column(columns: Sequence[pl.Series], *, is_wanted: bool) -> str | None:
    """The dates of a table's rows. Those of a deadline or a birthday serve only if the user has asked for a cut-off."""
    dates = [own for own in columns if 2 * own.count() >= len(own) and _is_dated(own)]
    dates = [own for own in dates if is_named_as_event(own.name)] or (dates if is_wanted else [])
    return min(dates, key=lambda own: (is_named_as_start(own.name), own.null_count())).name if dates else None


def _span(column: pl.Series) -> float:
    times = _times(column).drop_nulls().to_numpy()
    return float(times.max() - times.min()) / _DAY if len(times) else 0.0


def _with_cutoff(table: pl.DataFrame, other: pl.DataFrame, join: Join, before: str | None, *, has_target: bool) -> Join:
    if before is not None:
        is_a_date = before not in table.columns and before != NO_CUTOFF
        return replace(join, before=before if before in table.columns else None, is_before_a_date=is_a_date)
    dated = [column for column in table if _is_dated(column) and is_named_as_event(column.name)]
    # A date that only some rows have may be that of the outcome, whose blanks would give it away.
    dates = [column.name for column in dated if column.count() >= _MIN_DATED_SHARE * table.height]
    if len(dates := [name for name in dates if not is_named_as_start(name)] or dates) > 1:
        raise InputError("shaping.which_date", table=join.label, columns=dates)
    if not dates:
        if dated:
            raise InputError("shaping.date_has_gaps", table=join.label, columns=[column.name for column in dated])
        return join
    own_keys, keys = _key_codes(table, other, join)
    latest = pl.DataFrame({"key": own_keys, "cutoff": _times(table.get_column(dates[0]))}).group_by("key").max()
    events = pl.DataFrame({"key": keys, "time": _times(other.get_column(str(join.time)))}).join(latest, on="key")
    if (events["time"] < events["cutoff"]).sum() >= _FEW * events.height:
        return replace(join, before=dates[0])
    # A date such as the day of signing up starts the history. For a prediction, only the user knows where it ends.
    if has_target:
        raise InputError("shaping.nothing_earlier", table=join.label, column=dates[0])
    return join


def _summaries(
    other: pl.DataFrame, keys: pl.Series, columns: Sequence[pl.Series], stem: str, *, is_log: bool
) -> list[tuple[str, str | None, Summary | None]]:
    of_rows: list[Summary] = ["count", "days_since_first", "days_since_last"] if is_log else ["count"]
    wanted: list[tuple[str, str | None, Summary | None]] = [(f"{stem}_{own}", None, own) for own in of_rows]
    labels = label_columns(other)
    for column in columns:
        if not (column.name in labels or column.dtype.is_temporal() or _is_dated(column) or holds_free_text(column)):
            is_summable = column.dtype.is_numeric() or column.dtype == pl.Boolean
            summaries: list[Summary] = ["sum", "mean"] if is_summable else ["distinct"]
            summaries += ["last"] if is_log or not is_summable else []
            # The customer's own city, repeated on each order, says nothing of the orders.
            pairs = pl.DataFrame({"key": keys, "cell": column}).drop_nulls()
            if not is_summable and pairs.n_unique() == pairs["key"].n_unique():
                summaries = ["last"]
            wanted += [(f"{column.name}_{summary}", column.name, summary) for summary in summaries]
    return wanted


def _times(column: pl.Series) -> pl.Series:
    """Milliseconds since 1970."""
    if not column.count():
        return pl.repeat(None, len(column), dtype=pl.Int64, eager=True)
    if getattr(column.dtype, "time_zone", None):
        return column.alias("").dt.epoch("ms")
    if (days := days_of(column)) is None:
        raise InputError("preparation.not_dates", column=column.name, example=str(column.alias("").drop_nulls()[0]))
    return pl.Series(days * _DAY, nan_to_null=True).round().cast(pl.Int64)


def _cutoffs(table: pl.DataFrame, join: Join, before: str | None) -> tuple[pl.Series | None, Phrase]:
    before = join.before if before is None else before
    if join.time is not None and before in table.columns:
        return _times(table.get_column(str(before))), Phrase("shaping.before_own", time=join.time, column=before)
    if join.time is None or before in (None, NO_CUTOFF):
        return None, Phrase("shaping.all_rows_count", table=join.label)
    try:
        moment = dt.datetime.fromisoformat(before)
    except ValueError:
        raise InputError("shaping.bad_before", text=before, advice=nearest_names(before, table.columns)) from None
    cutoffs = _times(pl.Series([moment])).new_from_index(0, table.height)
    return cutoffs, Phrase("shaping.before_date", time=join.time, date=before)


def _rolled_up(
    table: pl.DataFrame, other: pl.DataFrame, join: Join, before: str | None, own_keys: pl.Series, keys: pl.Series
) -> tuple[list[pl.Series], list[Phrase]]:
    times = pl.zeros(other.height, pl.Int64, eager=True) if join.time is None else _times(other.get_column(join.time))
    cutoffs, note = _cutoffs(table, join, _split_before(before, table, other)[0])
    if cutoffs is not None and not (times % _DAY != 0).any():
        cutoffs -= cutoffs % _DAY  # an event that has only a date may have come at any time of that day
    notes, sources = [note], {}
    if join.span and not 0.5 < (span := _span(other.get_column(str(join.time)))) / join.span < 2:
        notes.append(Phrase("reading.doubt_other_span", table=join.label, now=span, then=join.span))
    if 0 < len(repeated := keys.filter(keys.is_duplicated()).drop_nulls().unique()) < _FEW * keys.n_unique():
        examples = _key_examples(other.filter(keys.is_in(repeated.implode())), join, 1)
        notes.append(Phrase("reading.doubt_few_repeats", table=join.label, examples=examples, count=len(repeated)))
    for at, column in enumerate(join.columns):
        if column.source is not None:
            cells = present(other.get_column(column.source))
            if column.summary in ("sum", "mean") and not (cells.dtype.is_numeric() or cells.dtype == pl.Boolean):
                if cells.count():
                    raise InputError("preparation.summary_of_text", column=column.source, summary=column.summary)
                cells = cells.cast(pl.Float64)
            sources[f"cells {at}"] = cells
    if undated := times.null_count():
        notes.append(Phrase("preparation.undated_rows", column=join.time, count=undated))
    events = pl.DataFrame({"key": keys, "time": times, **sources}).drop_nulls(["key", "time"])
    running = {str(at): _running(own.summary, pl.col(f"cells {at}")).over("key") for at, own in enumerate(join.columns)}
    totals = events.sort("time", maintain_order=True).select("key", "time", **running)

    rows = pl.DataFrame({"key": own_keys}).with_columns(cutoff=pl.lit(times.max()) if cutoffs is None else cutoffs)
    rows = rows.with_row_index("row").cast({"cutoff": pl.Int64}).sort("cutoff")
    as_of = {"left_on": "cutoff", "right_on": "time", "by": "key"}
    found = rows.join_asof(totals, **as_of, allow_exact_matches=cutoffs is None, check_sortedness=False).sort("row")  # type: ignore[arg-type]
    finished = {str(at): _finished(own.summary, pl.col(str(at))) for at, own in enumerate(join.columns)}
    return found.select(**finished).get_columns(), notes


def _running(summary: Summary | None, cells: pl.Expr) -> pl.Expr:
    """The summary of a key's events up to and including each one."""
    if summary in ("sum", "mean"):
        total, count = cells.cast(pl.Float64).fill_null(0).cum_sum(), cells.cum_count()
        return pl.when(count > 0).then(total if summary == "sum" else total / count)
    if summary == "distinct":
        return (cells.is_first_distinct() & cells.is_not_null()).cum_sum().cast(pl.Int64)
    if summary == "count":
        return pl.col("time").cum_count().cast(pl.Int64)
    return (
        cells.forward_fill()
        if summary == "last"
        else pl.col("time").cum_min()
        if summary == "days_since_first"
        else pl.col("time")
    )


def _finished(summary: Summary | None, figure: pl.Expr) -> pl.Expr:
    if summary in ("days_since_first", "days_since_last"):
        return (pl.col("cutoff") - figure) / _DAY
    has_no_events = pl.col("time").is_null() & pl.col("cutoff").is_not_null() & pl.col("key").is_not_null()
    return pl.when(has_no_events).then(0).otherwise(figure) if summary in ("count", "sum", "distinct") else figure
