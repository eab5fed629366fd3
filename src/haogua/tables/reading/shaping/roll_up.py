"""Summarising a log's rows for each row of another table, up to that row's cut-off.

The summaries are those of `aggregate`. Each row may have its own cut-off, so they are kept as running totals within a
key, and looked up by an as-of join: pairing every row with all of its key's events could take quadratic memory.
"""

import datetime as dt
from collections.abc import Sequence

import numpy as np
import polars as pl

from haogua.errors import InputError
from haogua.phrases import Phrase
from haogua.tables.free_text.detection import holds_free_text
from haogua.tables.labels import label_columns
from haogua.tables.names import nearest_names
from haogua.tables.reading.shaping.keys import key_examples
from haogua.tables.reading.shaping.record import Join, Summary
from haogua.tables.times import days_of, present

NO_CUTOFF = "none"
FEW = 0.02
"""A share of rows or keys that is small enough to be mistakes."""

_DAY = 86_400_000  # milliseconds


def summaries_for(
    other: pl.DataFrame, keys: pl.Series, columns: Sequence[pl.Series], stem: str, *, is_log: bool
) -> list[tuple[str, str | None, Summary | None]]:
    of_rows: list[Summary] = ["count", "days_since_first", "days_since_last"] if is_log else ["count"]
    wanted: list[tuple[str, str | None, Summary | None]] = [(f"{stem}_{own}", None, own) for own in of_rows]
    labels = label_columns(other)
    for column in columns:
        if not (column.name in labels or column.dtype.is_temporal() or is_dated(column) or holds_free_text(column)):
            is_summable = column.dtype.is_numeric() or column.dtype == pl.Boolean
            summaries: list[Summary] = ["sum", "mean"] if is_summable else ["distinct"]
            summaries += ["last"] if is_log or not is_summable else []
            # The customer's own city, repeated on each order, says nothing of the orders.
            pairs = pl.DataFrame({"key": keys, "cell": column}).drop_nulls()
            if not is_summable and pairs.n_unique() == pairs["key"].n_unique():
                summaries = ["last"]
            wanted += [(f"{column.name}_{summary}", column.name, summary) for summary in summaries]
    return wanted


def is_dated(column: pl.Series) -> bool:
    return column.count() > 0 and days_of(column) is not None


def milliseconds(column: pl.Series) -> pl.Series:
    """Milliseconds since 1970, by the column's own clock."""
    if not column.count():
        return pl.repeat(None, len(column), dtype=pl.Int64, eager=True)
    if (days := days_of(column)) is None:
        raise InputError("preparation.not_dates", column=column.name, example=str(column.alias("").drop_nulls()[0]))
    return pl.Series(days * _DAY, nan_to_null=True).round().cast(pl.Int64)


def _cutoffs(
    table: pl.DataFrame, other: pl.DataFrame, join: Join, before: str | None
) -> tuple[pl.Series | None, Phrase]:
    before = join.before if before is None else before
    if join.time is not None and before in table.columns:
        own, zone = table.get_column(str(before)), getattr(other.schema[join.time], "time_zone", None)
        if zone and getattr(own.dtype, "time_zone", None):
            own = own.alias("").dt.convert_time_zone(zone)
        return milliseconds(own), Phrase("shaping.before_own", time=join.time, column=before)
    if join.time is None or before in (None, NO_CUTOFF):
        return None, Phrase("shaping.all_rows_count", table=join.label)
    try:
        moment = dt.datetime.fromisoformat(before)
    except ValueError:
        raise InputError("shaping.bad_before", text=before, advice=nearest_names(before, table.columns)) from None
    cutoffs = milliseconds(pl.Series([moment])).new_from_index(0, table.height)
    return cutoffs, Phrase("shaping.before_date", time=join.time, date=before)


def days_spanned(table: pl.DataFrame, other: pl.DataFrame, join: Join, before: str | None) -> float:
    times = milliseconds(other.get_column(str(join.time))).drop_nulls()
    if before not in (None, *table.columns) and (cutoffs := _cutoffs(table, other, join, before)[0]) is not None:
        times = times.filter(times < cutoffs.max())
    return float(np.ptp(times.to_numpy())) / _DAY if len(times) else 0.0


def rolled_up(
    table: pl.DataFrame, other: pl.DataFrame, join: Join, before: str | None, own_keys: pl.Series, keys: pl.Series
) -> tuple[list[pl.Series], list[Phrase]]:
    times = (
        pl.zeros(other.height, pl.Int64, eager=True) if join.time is None else milliseconds(other.get_column(join.time))
    )
    cutoffs, note = _cutoffs(table, other, join, before)
    if cutoffs is not None and not (times % _DAY != 0).any():
        cutoffs -= cutoffs % _DAY  # an event that has only a date may have come at any time of that day
    notes, sources = [note], {}
    if join.span and not 0.5 < (span := days_spanned(table, other, join, before)) / join.span < 2:
        notes.append(Phrase("reading.doubt_other_span", table=join.label, now=span, then=join.span))
    if 0 < len(repeated := keys.filter(keys.is_duplicated()).drop_nulls().unique()) < FEW * keys.n_unique():
        examples = key_examples(other.filter(keys.is_in(repeated.implode())), join, 1)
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
    if summary == "last":
        return cells.forward_fill()
    return pl.col("time").cum_min() if summary == "days_since_first" else pl.col("time")


def _finished(summary: Summary | None, figure: pl.Expr) -> pl.Expr:
    if summary in ("days_since_first", "days_since_last"):
        return (pl.col("cutoff") - figure) / _DAY
    has_no_events = pl.col("time").is_null() & pl.col("cutoff").is_not_null() & pl.col("key").is_not_null()
    return pl.when(has_no_events).then(0).otherwise(figure) if summary in ("count", "sum", "distinct") else figure
