"""One column of a pandas frame, a polars frame or an array, in a form that doesn't depend on the library.

Only polars' plain Series methods are used here. Its expressions run on a thread pool, and hang in a forked process.
"""

import datetime as dt
import re
import sys
from collections import defaultdict
from dataclasses import dataclass
from decimal import Decimal
from itertools import count
from numbers import Integral, Real
from typing import Any, Literal, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray

from haogua.errors import InputTypeError
from haogua.tables.arrow_types import standard_series


@dataclass(frozen=True)
class PlainCells:
    """A column as a NumPy array of numbers, booleans, dates or durations. Integers and booleans may have a mask."""

    values: NDArray[Any]
    missing: NDArray[np.bool_] | None = None
    time_zone: str | None = None
    """If it is set, `values` are in UTC."""


@dataclass(frozen=True)
class CodedCells:
    """A dictionary-encoded column: each cell is a position in `distinct`, or -1 if it is missing."""

    codes: NDArray[np.signedinteger[Any]]
    distinct: list[Any]
    declared: bool = False
    """The column's type says that it is a category, and gives the order of `distinct`."""
    untyped: bool = False
    """It came from a list or an array, where text may be only how numbers were stored."""
    is_free_text: bool | None = None
    """What the column's type says, if anything."""


Cells: TypeAlias = PlainCells | CodedCells

KIND_OF_DTYPE: dict[type[pl.DataType], Literal["boolean", "date", "datetime", "time", "duration"]] = {
    pl.Boolean: "boolean",
    pl.Date: "date",
    pl.Datetime: "datetime",
    pl.Time: "time",
    pl.Duration: "duration",
}
_SCALARS = (str, Real, Decimal, np.bool_, dt.date, dt.time, dt.timedelta, np.datetime64, bytes)
_ZONES_BETWEEN_HOURS = (
    *("Asia/Kolkata", "Asia/Kathmandu", "Asia/Kabul", "Asia/Tehran", "Asia/Yangon", "America/St_Johns"),
    *("Australia/Darwin", "Australia/Adelaide", "Australia/Eucla", "Pacific/Chatham", "Pacific/Marquesas"),
)


def free_text_type() -> pl.DataType:
    """The type that declares a polars column to be free text. A constant would keep every such cell in memory."""
    return pl.Categorical("free_text")


def cells_of(column: Any, name: str) -> Cells:
    """Convert a polars or pandas Series, or a one-dimensional array."""
    if isinstance(column, pl.Series):
        return _from_polars(standard_series(column.alias("")), name)  # polars takes a name like "^a.*$" for a regex
    if isinstance(column, np.ndarray):
        return _from_array(column, name)
    return _from_pandas(column, name)


def is_missing(cells: Cells) -> NDArray[np.bool_]:
    if isinstance(cells, CodedCells):
        return cells.codes < 0
    if cells.missing is not None:
        return cells.missing
    return np.zeros(len(cells.values), bool) if cells.values.dtype.kind in "biu" else np.isnan(cells.values)


def is_blank(cells: Cells) -> bool:
    """Whether every cell is missing. The first usually settles it."""
    if isinstance(cells, PlainCells) and cells.missing is None and not np.isnan(cells.values[:1]).all():
        return False
    return bool(is_missing(cells).all())


def as_coded(cells: Cells) -> CodedCells:
    if isinstance(cells, CodedCells):
        return cells
    if cells.missing is None and cells.values.dtype.kind in "biu":
        return _coded_integers(cells.values)
    present = ~is_missing(cells)
    distinct, positions = np.unique(cells.values[present], return_inverse=True)
    codes = np.full(len(present), -1)
    codes[present] = positions
    return CodedCells(codes, list(distinct))


def _coded_integers(values: NDArray[Any]) -> CodedCells:
    """Small non-negative integers, as most class labels are, are coded by counting, without a sort."""
    if len(values) and values.min() >= 0 and values.max() <= len(values):
        places = values.astype(np.intp, copy=False)
        occurs = np.bincount(places) > 0
        return CodedCells((np.cumsum(occurs) - 1).take(places), list(np.flatnonzero(occurs).astype(values.dtype)))
    distinct, codes = np.unique(values, return_inverse=True)
    return CodedCells(codes, list(distinct))


def as_plain(cells: CodedCells) -> PlainCells | None:
    """Recognise Python objects that are all booleans, all numbers, all dates or all durations."""

    def all_are(*kinds: type) -> bool:
        return all(isinstance(value, kinds) for value in cells.distinct)

    if not cells.distinct:
        return PlainCells(np.full(len(cells.codes), np.nan))
    if all_are(bool, np.bool_):
        return PlainCells(np.array(cells.distinct, bool)[cells.codes], cells.codes < 0)
    if all_are(dt.timedelta, np.timedelta64):
        return PlainCells(np.array([*cells.distinct, None], "timedelta64[us]")[cells.codes])
    if all_are(Integral) and all(abs(int(value)) < 2**63 for value in cells.distinct):
        return PlainCells(np.array(cells.distinct, np.int64)[cells.codes], cells.codes < 0)
    if all_are(Real, Decimal, np.bool_):
        return PlainCells(np.array([*cells.distinct, np.nan], np.float64)[cells.codes])
    if all(type(value).__name__ == "Period" for value in cells.distinct):
        return as_plain(CodedCells(cells.codes, [value.start_time for value in cells.distinct]))
    if all_are(dt.date, np.datetime64):
        local_times = [
            value.replace(tzinfo=None) if isinstance(value, dt.datetime) else value for value in cells.distinct
        ]
        return PlainCells(np.array([*local_times, None], "datetime64[us]")[cells.codes])
    return None


def parse_iso(text: str) -> dt.datetime:
    """Parse ISO 8601 text, or raise ValueError. A month, such as 2023-06, gives its first day."""
    return dt.datetime.fromisoformat(f"{text}-01" if len(text) == len("2023-06") and text[4] == "-" else text)


def _from_polars(series: pl.Series, name: str) -> Cells:
    dtype = series.dtype
    if isinstance(dtype, pl.Categorical):
        # Its codes are shared with other columns, so they are renumbered in order of appearance.
        firsts = series.unique(maintain_order=True).drop_nulls()
        shared = firsts.to_physical().to_numpy()
        renumbered = np.empty(int(shared.max(initial=0)) + 1, np.int32)
        renumbered[shared] = np.arange(len(shared))
        codes = renumbered.take(series.to_physical().drop_nulls().to_numpy())
        return CodedCells(_with_gaps(codes, series, -1), firsts.to_list(), is_free_text=dtype == free_text_type())
    if dtype == pl.String or isinstance(dtype, pl.Enum):
        declared = isinstance(dtype, pl.Enum)
        if not declared:
            series = series.cast(pl.Enum(series.unique(maintain_order=True).drop_nulls()))
        assert isinstance(series.dtype, pl.Enum)
        levels = series.dtype.categories.to_list()
        codes = series.to_physical().drop_nulls().to_numpy().astype(np.int32)
        return CodedCells(_with_gaps(codes, series, -1), levels, declared)
    if dtype == pl.Boolean or (dtype.is_integer() and dtype not in (pl.Int128, pl.UInt128)):
        missing = series.is_null().to_numpy() if series.has_nulls() else None
        return PlainCells(_with_gaps(series.drop_nulls().to_numpy(), series, 0), missing)
    if dtype.is_numeric() or dtype == pl.Null:
        return PlainCells((series if dtype == pl.Float32 else series.cast(pl.Float64)).to_numpy())
    if isinstance(dtype, pl.Date | pl.Datetime | pl.Duration):
        return PlainCells(series.to_numpy(), time_zone=getattr(dtype, "time_zone", None))
    return _from_objects(series.to_list(), name)


def _with_gaps(present: NDArray[Any], series: pl.Series, filler: int) -> NDArray[Any]:
    if not series.has_nulls():
        return present
    values = np.full(len(series), filler, present.dtype)
    values[series.is_not_null().to_numpy()] = present
    return values


def _from_pandas(series: Any, name: str) -> Cells:
    pandas, dtype = sys.modules["pandas"], series.dtype
    if isinstance(dtype, pandas.CategoricalDtype):
        return CodedCells(series.cat.codes.to_numpy(), dtype.categories.tolist(), declared=True)
    if isinstance(dtype, pandas.DatetimeTZDtype):
        zone = _zone_name(series)
        return PlainCells(
            (series.dt.tz_convert(None) if zone else series.dt.tz_localize(None)).to_numpy(), time_zone=zone
        )
    if isinstance(dtype, np.dtype):
        return _from_array(series.to_numpy(), name)
    if dtype.kind == "f":
        return PlainCells(series.to_numpy(np.float32 if dtype.itemsize == 4 else np.float64, na_value=np.nan))
    codes, distinct = series.factorize()
    return CodedCells(codes, distinct.tolist())


def _zone_name(series: Any) -> str | None:
    """The name of an IANA time zone that gives the same local times, if there is one."""
    zone = series.dt.tz
    if name := getattr(zone, "key", None) or getattr(zone, "zone", None):
        return str(name)
    if (offset := zone.utcoffset(None)) is None:
        names = re.findall(r"zoneinfo/([\w/+-]+)", repr(zone))  # dateutil's show only their file
    else:
        hours, rest = divmod(offset, dt.timedelta(hours=1))
        if not rest and -12 <= hours <= 14:
            return f"Etc/GMT{-hours:+d}" if hours else "UTC"  # the database reverses the sign
        names = list(_ZONES_BETWEEN_HOURS)
    clocks = series.dt.tz_localize(None)
    return next((name for name in names if series.dt.tz_convert(name).dt.tz_localize(None).equals(clocks)), None)


def _from_array(values: NDArray[Any], name: str) -> Cells:
    if values.dtype.kind == "c":
        raise InputTypeError("table.complex", column=name)
    return PlainCells(values) if values.dtype.kind in "biufmM" else _from_objects(values.tolist(), name)


def _from_objects(values: list[Any], name: str) -> CodedCells:
    positions = defaultdict[Any, int](count().__next__)
    try:
        codes = np.fromiter(map(positions.__getitem__, values), np.int64, len(values))
    except TypeError:
        strange = next(value for value in values if not (isinstance(value, _SCALARS) or _marks_missing(value)))
        raise InputTypeError("table.strange_cell", column=name, type=type(strange).__name__) from None
    is_present = np.array([not _marks_missing(value) for value in positions], bool)
    distinct = [value for value, present in zip(positions, is_present, strict=True) if present]
    return CodedCells(np.where(is_present, np.cumsum(is_present) - 1, -1)[codes], distinct, untyped=True)


def _marks_missing(value: object) -> bool:
    # NaN and NaT are unequal to themselves. Comparing pandas.NA gives NA, which has no truth value.
    differs: object = value != value
    is_nan = differs is True or differs is np.True_
    return value is None or is_nan or value is getattr(sys.modules.get("pandas"), "NA", None)
