"""The inverse of encoding: from numbers and category codes back to cells."""

import datetime as dt
from numbers import Real
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from haogua.tables.cells import Cells, CodedCells, PlainCells, as_coded, as_plain, is_missing
from haogua.tables.encoding import Encoded, Numbers
from haogua.tables.frames import as_series
from haogua.tables.levels import match_levels, spells_number
from haogua.tables.schema import Column

_MICROSECONDS = {"date": 86_400e6, "datetime": 86_400e6, "time": 3_600e6, "duration": 1e6}


def decoded(table: Encoded) -> Any:
    """The table for an estimator that doesn't take encoded ones: an array if it came as one, or else a polars frame."""
    schema = table.schema
    if schema.is_plain and not schema.named:
        return table.values
    columns = zip(schema.columns, table.first_features().T.astype(np.float64), strict=True)
    return pl.DataFrame([as_series(cells_in(table, column, numbers), column.name) for column, numbers in columns])


def cells_in(table: Encoded, column: Column, numbers: Numbers) -> Cells:
    """One of the table's columns, whose first feature is `numbers`."""
    return table.texts[column.name].as_cells() if column.kind == "text" else decoded_cells(column, numbers)


def decoded_cells(column: Column, numbers: Numbers) -> Cells:
    """Undo the encoding of a column's first feature. Dates are rounded to the day, and times to the second."""
    missing = np.isnan(numbers)
    if column.kind == "category":
        return CodedCells(np.where(missing, -1, numbers).astype(np.int64), list(column.levels), declared=True)
    if column.kind == "text":  # of which the numbers tell only the length
        return CodedCells(np.full(len(numbers), -1), [])
    if column.kind == "boolean":
        return PlainCells(numbers >= 0.5, missing)
    if column.kind not in _MICROSECONDS:
        return PlainCells(numbers + column.origin)
    if column.kind == "date":
        return PlainCells(np.round(numbers).astype("datetime64[D]"))
    ticks = np.round(numbers * _MICROSECONDS[column.kind], 0 if column.kind == "duration" else -6)
    if column.kind == "duration":
        return PlainCells(ticks.astype("timedelta64[us]"))
    times = ticks.astype("datetime64[us]")
    if column.kind == "time":
        coded = as_coded(PlainCells(times))
        return CodedCells(coded.codes, [instant.astype(dt.datetime).time() for instant in coded.distinct])
    return PlainCells(_in_utc(times, column.time_zone) if column.time_zone else times, time_zone=column.time_zone)


def _in_utc(local_times: NDArray[Any], time_zone: str) -> NDArray[Any]:
    def convert(times: NDArray[Any]) -> NDArray[Any]:
        return pl.Series(times).dt.replace_time_zone(time_zone, ambiguous="earliest", non_existent="null").to_numpy()

    # An hour that daylight saving skips becomes the one after it.
    times = convert(local_times)
    return np.where(np.isnat(times), convert(local_times + np.timedelta64(1, "h")), times)


def patched(cells: Cells, column: Column, numbers: Numbers, rows: NDArray[np.bool_]) -> Cells:
    """The cells, with those in `rows` taken from the encoded `numbers`. The type stays if it can hold them."""
    new = decoded_cells(column, numbers)
    if isinstance(new, CodedCells):
        own = as_coded(cells)
        stays = column.kind == "category" or all(isinstance(value, dt.time) for value in own.distinct)
        return with_levels(own, rows, new.codes[rows], new.distinct) if stays else new
    plain = as_plain(cells) if isinstance(cells, CodedCells) else cells
    if plain is None or not _can_hold(plain, new, rows):
        return new
    values, missing = plain.values.copy(), np.where(rows, is_missing(new), is_missing(plain))
    has_mask = values.dtype.kind in "biu"
    changed = rows & ~missing if has_mask else rows
    values[changed] = new.values[changed]
    return PlainCells(values, missing if has_mask else None, plain.time_zone)


def _can_hold(plain: PlainCells, new: PlainCells, rows: NDArray[np.bool_]) -> bool:
    kind, values = plain.values.dtype.kind, new.values[rows & ~is_missing(new)]
    if kind in "iu" and values.dtype.kind == "f":
        limits = np.iinfo(plain.values.dtype)
        return bool(((values == np.round(values)) & (values >= limits.min) & (values < limits.max + 1)).all())
    return kind == values.dtype.kind


def with_levels(cells: CodedCells, rows: NDArray[np.bool_], codes: NDArray[Any], levels: list[Any]) -> CodedCells:
    """Put `levels[code]` in each of `rows`, spelled as the column already spells it."""
    used = np.unique(codes[codes >= 0])
    distinct, code_of = list(cells.distinct), np.full(len(levels) + 1, -1)
    holds_numbers = bool(distinct) and all(isinstance(value, Real) for value in distinct)
    for code, match in zip(used, match_levels([levels[code] for code in used], cells.distinct), strict=True):
        if match is None:
            level, match = levels[code], len(distinct)
            distinct.append(_number_in(level) if holds_numbers and spells_number(level) else level)
        code_of[code] = match
    result = cells.codes.astype(np.int64)
    result[rows] = code_of[codes]
    return CodedCells(result, distinct, cells.declared)


def _number_in(text: str) -> float:
    return int(text) if text.lstrip("+-").isdecimal() else float(text)
