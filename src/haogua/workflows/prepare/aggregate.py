"""Aggregating rows by group and period: days to months, or an event log to one row per entity."""

import datetime as dt
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
import polars as pl

from haogua.errors import HaoguaWarning, InputError, warn
from haogua.tables.cells import cells_of
from haogua.tables.frames import as_frame
from haogua.tables.free_text.detection import holds_free_text
from haogua.tables.labels import label_columns
from haogua.tables.rebuilding import free_names, table_like
from haogua.workflows.common.names import check_columns, check_name

PERIODS = {"hour": "1h", "day": "1d", "week": "1w", "month": "1mo", "quarter": "1q", "year": "1y"}

_MULTIPLE = re.compile(r"[1-9][0-9]{0,3}(s|m|h|d|w|mo|q|y)")
_YEAR_FIRST = re.compile(r"^([0-9]{4})[-/.年]([0-9]{1,2})[-/.月]([0-9]{1,2})日?")
_NUMERIC_SUMMARIES: dict[str, Callable[[pl.Expr], pl.Expr]] = {
    # Polars sums nothing to 0, which would pass for a real total.
    "sum": lambda cells: pl.when(cells.count() > 0).then(cells.sum()),
    "mean": pl.Expr.mean,
    "median": pl.Expr.median,
    "std": pl.Expr.std,
}
_SUMMARIES = _NUMERIC_SUMMARIES | {
    "min": pl.Expr.min,
    "max": pl.Expr.max,
    "count": lambda cells: cells.count().cast(pl.Int64),
    "distinct": lambda cells: cells.drop_nulls().n_unique().cast(pl.Int64),
    "first": lambda cells: cells.drop_nulls().first(),
    "last": lambda cells: cells.drop_nulls().last(),
}


def aggregate(
    table: Any,
    by: str | Iterable[str] | None = None,
    *,
    time: str | None = None,
    every: str | None = None,
    cutoff: dt.date | str | None = None,
    summaries: Mapping[str, str | Iterable[str]] | None = None,
) -> Any:
    """Return a row per group, or per group and period, with its `count` of rows and summaries like `amount_sum`.

    With `time` and without `every`, the table is a log of events, and each entity also gets its latest values, and the
    days since its first and its last event.

    Parameters
    ----------
    by : str or list of str
        The columns that the rows are grouped by.
    time : str
        A column of dates: when each row happened.
    every : str
        The period: "hour", "day", "week", "month", "quarter", "year", or a multiple such as "15m", "10d" or "6mo".
        Each is labelled with its start, and weeks start on Monday. Periods without rows don't appear.
    cutoff : date or str
        A date, ISO text, or a column that holds each entity's own. Only rows strictly before it are used, and days
        are counted up to it. By default they are counted up to the latest event in the table.
    summaries : dict
        For a column, one or more of "sum", "mean", "median", "std", "min", "max", "count", "distinct", "first", "last".
        Missing cells are skipped. The default is the sum and mean of numbers, and the distinct values of text.
    """
    frame = as_frame(table)
    if not frame.height:
        raise InputError("table.no_rows")
    keys = list(dict.fromkeys(_as_list(by)))
    _check_arguments(frame.columns, keys, time, every, cutoff, summaries)
    own_cutoff = cutoff if isinstance(cutoff, str) and cutoff in frame.columns else None
    is_log = time is not None and every is None
    wanted = _summary_pairs(frame, summaries, {*keys, time, own_cutoff}, is_log)

    # Polars would take a name such as "^a.*$" for a pattern, so inside, the columns go by their positions.
    inner = {name: str(position) for position, name in enumerate(frame.columns)}
    events = pl.DataFrame([_widened(column.alias(inner[column.name])) for column in frame])
    groups = [inner[name] for name in keys]
    figures = [("count", pl.len().cast(pl.Int64))]
    figures += [(f"{name}_{summary}", _SUMMARIES[summary](pl.col(inner[name]))) for name, summary in wanted]
    if time is not None:
        times = _dates(frame.get_column(time))
        cutoffs = _cutoffs(times, _dates(frame.get_column(own_cutoff)) if own_cutoff else cutoff)
        events = _before_cutoff(events.with_columns(time=times, cutoff=cutoffs), time, has_cutoff=cutoff is not None)
        if own_cutoff and is_log and events.select((pl.col("cutoff").n_unique().over(groups) > 1).any()).item():
            raise InputError("preparation.many_cutoffs", column=own_cutoff)
        if every is not None:
            events = events.with_columns(pl.col("time").dt.truncate(PERIODS.get(every, every)))
            keys, groups = [*keys, time], [*groups, "time"]
        else:
            for end in ("first", "last"):
                figures.append((f"days_since_{end}", _days_since(_SUMMARIES[end](pl.col("time")))))

    expressions = [expression.alias(f"figure {number}") for number, (_, expression) in enumerate(figures)]
    result = events.group_by(groups).agg(expressions).sort(groups, nulls_last=True)
    result.columns = [*keys, *free_names((name for name, _ in figures), keys)]
    if isinstance(table, pl.DataFrame):
        return result
    return table_like(table, {column.name: cells_of(column, column.name) for column in result}, same_rows=False)


def _as_list(names: Any) -> list[str]:
    if names is None:
        return []
    return [str(name) for name in names] if isinstance(names, Iterable) and not isinstance(names, str) else [str(names)]


def _check_arguments(columns: list[str], keys: list[str], time: Any, every: Any, cutoff: Any, summaries: Any) -> None:
    if not (summaries is None or isinstance(summaries, Mapping)):
        raise InputError("preparation.bad_summaries")
    check_columns([*keys, None if time is None else str(time), *_as_list(summaries)], columns)
    if time is None and not (every is None and cutoff is None):
        raise InputError("preparation.needs_time")
    if not keys and every is None:
        raise InputError("preparation.needs_groups")
    if time in keys:
        raise InputError("preparation.time_is_key", column=time)
    if every is not None and not (isinstance(every, str) and (every in PERIODS or _MULTIPLE.fullmatch(every))):
        raise InputError("preparation.bad_period", every=str(every), periods=list(PERIODS))


def _summary_pairs(frame: pl.DataFrame, summaries: Any, taken: set[str | None], is_log: bool) -> list[tuple[str, str]]:
    if summaries is None:
        taken = taken.union(label_columns(frame), (column.name for column in frame if holds_free_text(column)))
        columns = [column for column in frame if column.name not in taken and not column.dtype.is_nested()]
        summaries = {
            column.name: [*(("sum", "mean") if _is_summable(column) else ("distinct",)), *(("last",) if is_log else ())]
            for column in columns
        }
    wanted = list(dict.fromkeys((str(name), each) for name, own in summaries.items() for each in _as_list(own)))
    for name, summary in wanted:
        check_name(summary, list(_SUMMARIES), "preparation.unknown_summary")
        if summary in _NUMERIC_SUMMARIES and not _is_summable(frame.get_column(name)):
            raise InputError("preparation.summary_of_text", column=name, summary=summary)
    return wanted


def _is_summable(column: pl.Series) -> bool:
    return column.dtype.is_numeric() or column.dtype in (pl.Boolean, pl.Duration)


def _widened(column: pl.Series) -> pl.Series:
    """Cast to 64 bits, since polars sums in a column's own type, where 32 bits overflow or lose the cents."""
    if column.dtype in (pl.Int32, pl.UInt32):
        return column.cast(pl.Int64)
    return column.cast(pl.Float64) if column.dtype == pl.Float32 else column


def _dates(column: pl.Series) -> pl.Series:
    name, cells = column.name, column.alias("cells")
    if cells.dtype in (pl.Date, pl.Datetime):
        return cells
    if cells.dtype.is_integer() and cells.is_between(10**7, 10**8 - 1).all():
        cells = cells.cast(pl.String)  # 20240131, as banks and data warehouses write a date
    if cells.dtype == pl.String:
        spelled = cells.drop_nulls().unique(maintain_order=True)
        if not spelled.is_empty():
            moments = pl.Series([_moment(text, name) for text in spelled], strict=False)
            return cells.replace_strict(spelled, moments, default=None)
    raise InputError("preparation.not_dates", column=name, example=str(next(iter(cells.drop_nulls()), "")))


def _moment(text: str, column: str | None) -> dt.datetime:
    try:
        return dt.datetime.fromisoformat(_YEAR_FIRST.sub(lambda day: "{}-{:0>2}-{:0>2}".format(*day.groups()), text))
    except ValueError:
        key = "preparation.not_dates" if column else "preparation.bad_cutoff"
        raise InputError(key, column=column, example=text) from None


def _cutoffs(times: pl.Series, cutoff: Any) -> pl.Series:
    """Return each row's cut-off. One without a time zone is taken to be in the events' zone."""
    moments = _with_times(times)
    if cutoff is None:
        return moments.sort(nulls_last=True, descending=True).head(1).new_from_index(0, len(times))
    if isinstance(cutoff, np.datetime64):
        cutoff = cutoff.astype("datetime64[us]").item()
    if not isinstance(cutoff, pl.Series):
        moment = cutoff if isinstance(cutoff, dt.date) else _moment(str(cutoff), None)
        cutoff = pl.Series([moment]).new_from_index(0, len(times))
    cutoffs = _with_times(cutoff)
    zone, own_zone = (getattr(each.dtype, "time_zone", None) for each in (moments, cutoffs))
    if own_zone and not zone:
        raise InputError("preparation.zoned_cutoff")
    if own_zone:
        return cutoffs.dt.convert_time_zone(str(zone))
    return cutoffs.dt.replace_time_zone(zone, ambiguous="earliest", non_existent="null")


def _with_times(dates: pl.Series) -> pl.Series:
    return dates.cast(pl.Datetime("us", getattr(dates.dtype, "time_zone", None)))


def _before_cutoff(events: pl.DataFrame, name: str, *, has_cutoff: bool) -> pl.DataFrame:
    """Return the dated rows before the cut-off, oldest first. Rows with equal times keep their order."""
    dated = events.drop_nulls(["time", "cutoff"])
    if undated := events.height - dated.height:
        warn(HaoguaWarning("preparation.undated_rows", column=name, count=undated), stacklevel=3)
    if has_cutoff:
        dated = dated.filter(_with_times(dated["time"]) < dated["cutoff"])
        if dated.is_empty():
            raise InputError("preparation.nothing_before")
    return dated.sort("time", maintain_order=True)


def _days_since(moment: pl.Expr) -> pl.Expr:
    return (pl.col("cutoff").first().dt.epoch("us") - moment.dt.epoch("us")) / 86_400e6
