"""Converting Arrow types that polars holds but can't compute with: extension types, and UTC offsets like +05:30."""

import base64
import io
import json
import re
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from haogua.errors import InputError
from haogua.tables.new_process import in_new_process

T = TypeVar("T")

_BETWEEN_HOURS = re.compile(r"([+-])([0-9]{2}):(?!00)([0-9]{2})")
_MONTHS = ("JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC")
_WEEKDAYS = ("SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT")
_MONTHS_IN = {"Y": 12, "A": 12, "Q": 3, "M": 1}
_NUMPY_UNITS = {"H": "h", "min": "m", "T": "m", "S": "s", "L": "ms", "U": "us", "N": "ns"}


def parquet_shape(source: bytes | str) -> tuple[list[str], int]:
    """The names and the number of rows, from the footer."""
    return _on_parquet(source, _shape)


def parquet_rows(source: bytes | str, start: int = 0, count: int | None = None) -> pl.DataFrame:
    return _on_parquet(source, partial(_rows, start, count))


def _shape(source: bytes | str) -> tuple[list[str], int]:
    table = pl.scan_parquet(source, glob=False, hive_partitioning=False)
    return table.collect_schema().names(), table.select(pl.len()).collect().item()


def _rows(start: int, count: int | None, source: bytes | str) -> pl.DataFrame:
    return standard_frame(pl.scan_parquet(source, glob=False, hive_partitioning=False).slice(start, count).collect())


def _on_parquet(source: bytes | str, work: Callable[[bytes | str], T]) -> T:
    """Run `work` on a file. An offset like +05:30 needs a process-wide polars setting, and so a new process."""
    path = source if isinstance(source, str) else ""
    try:
        metadata, schema = pl.read_parquet_metadata(io.BytesIO(source) if isinstance(source, bytes) else source), ""
        with suppress(ValueError):  # damage is for polars to report
            schema = base64.b64decode(metadata.get("ARROW:schema", "")).decode("latin-1")
        if _BETWEEN_HOURS.search(schema):
            return in_new_process(partial(work, source), POLARS_IGNORE_TIMEZONE_PARSE_ERROR="1")
        return work(source)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        if path and isinstance(error, FileNotFoundError):
            raise InputError("distributed.not_on_worker", path=path) from error
        reason = f"{path}: {error}" if path else str(error)
        raise InputError("reading.damaged", reason=reason.partition("\n")[0]) from error


def with_local_times(table: Any) -> Any:
    """Convert a pyarrow table's timestamps with an offset like +05:30 to naive local times."""
    from pyarrow import compute, timestamp

    for position, field in enumerate(table.schema):
        if _BETWEEN_HOURS.fullmatch(zone := getattr(field.type, "tz", None) or ""):
            utc = table.column(position).cast(timestamp(field.type.unit))
            table = table.set_column(position, field.name, compute.add(utc, _offset(zone)))
    return table


def _offset(zone: str) -> np.timedelta64:
    sign, hours, minutes = _BETWEEN_HOURS.findall(zone)[0]
    return np.timedelta64(int(sign + hours) * 3600 + int(sign + minutes) * 60, "s")


def standard_frame(frame: pl.DataFrame) -> pl.DataFrame:
    return pl.DataFrame([standard_series(column) for column in frame]) if any(map(_is_unusual, frame.dtypes)) else frame


def standard_series(series: pl.Series) -> pl.Series:
    """A period becomes its start, an interval its text, and a time with an offset like +05:30 a naive local time."""
    dtype, name = series.dtype, series.name
    if not _is_unusual(dtype):
        return series
    if not isinstance(dtype, pl.BaseExtension):
        return pl.Series(name, series.to_numpy() + _offset(str(dtype)))

    stored, kind = series.alias("").ext.storage(), dtype.ext_name()
    if kind == "pandas.period":
        starts = _period_starts(stored.fill_null(0).to_numpy(), json.loads(dtype.ext_metadata() or "")["freq"])
        starts[stored.is_null().to_numpy()] = None
        return pl.Series(name, starts)
    if kind == "pandas.interval":
        closed = json.loads(dtype.ext_metadata() or "")["closed"]
        left, right = "[" if closed in ("left", "both") else "(", "]" if closed in ("right", "both") else ")"
        spelled = [own and f"{left}{own['left']}, {own['right']}{right}" for own in stored.to_list()]
        return pl.Series(name, spelled, pl.String)
    return (stored.cast(pl.Boolean) if kind == "arrow.bool8" else stored).alias(name)


def _period_starts(ordinals: NDArray[np.int64], frequency: str) -> NDArray[Any]:
    """pandas counts periods from 1970. A frequency such as Q-MAR or W-SUN names where its year or its week ends."""
    unit, _, end = frequency.lstrip("0123456789").partition("-")
    if unit in _MONTHS_IN:
        return (ordinals * _MONTHS_IN[unit] + _MONTHS.index(end or "DEC") - 11).astype("M8[M]").astype("M8[D]")
    if unit == "W":
        return (ordinals * 7 + _WEEKDAYS.index(end or "SUN") - 10).astype("M8[D]")
    if unit == "B":
        return np.busday_offset(np.zeros(1, "M8[D]"), ordinals)
    return ordinals.astype(f"M8[{_NUMPY_UNITS.get(unit, unit)}]").astype("M8[D]" if unit == "D" else "M8[us]")


def _is_unusual(dtype: pl.DataType) -> bool:
    zone = getattr(dtype, "time_zone", None) or ""
    return isinstance(dtype, pl.BaseExtension) or bool(_BETWEEN_HOURS.fullmatch(zone))
