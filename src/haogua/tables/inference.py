"""Schema inference: each column's kind and levels, from its cells."""

import datetime as dt
import re
from collections.abc import Iterable
from contextlib import suppress
from difflib import get_close_matches
from numbers import Integral
from typing import Any

import numpy as np
import polars as pl

from haogua.errors import InputError
from haogua.tables.cells import (
    Cells,
    CodedCells,
    PlainCells,
    as_coded,
    as_plain,
    cells_of,
    is_blank,
    is_missing,
    parse_iso,
)
from haogua.tables.frames import Source, as_series
from haogua.tables.free_text.detection import is_free_text
from haogua.tables.levels import in_natural_order, level_text, spells_number
from haogua.tables.schema import MAX_LEVELS, Column

# Text with this many different numbers in it is a column of measurements, not a list of codes.
_MANY_NUMBERS = 20
_MAX_STRAY_WORDS = 3
_ISO_DATE = re.compile(r"[12][0-9]{3}-[01][0-9](?:-[0-3][0-9](?:[ T][0-9].*)?)?")


def chosen_columns(source: Source, chosen: Any, parameter: str) -> set[int]:
    """The positions of columns given by name, by position or as a mask."""
    if chosen is None:
        return set()
    items = list(chosen) if isinstance(chosen, Iterable) and not isinstance(chosen, str) else [chosen]
    if len(items) == len(source.names) and all(isinstance(item, bool | np.bool_) for item in items):
        return {position for position, item in enumerate(items) if item}
    return {column_position(source.names, item, parameter) for item in items}


def column_position(names: list[str], column: Any, parameter: str) -> int:
    """The position of a column that a parameter gives by name or by position."""
    if isinstance(column, Integral) and -len(names) <= int(column) < len(names):
        return int(column) % len(names)
    if str(column) not in names:
        near = get_close_matches(str(column), names, cutoff=0.4) or names
        raise InputError("table.unknown_column", parameter=parameter, column=str(column), near=near)
    return names.index(str(column))


def infer_column(name: str, cells: Cells, *, as_category: bool, keep_integers_apart: bool) -> Column:
    if is_blank(cells):
        return Column(name, "empty")
    if as_category or (isinstance(cells, CodedCells) and cells.declared):
        return _category(name, as_coded(cells))
    if is_free_text(name, cells):
        return Column(name, "text")
    plain = as_plain(_with_dates(name, cells)) if isinstance(cells, CodedCells) else cells
    if plain is not None:
        return _plain_column(name, plain, keep_integers_apart)
    assert isinstance(cells, CodedCells)
    if all(isinstance(value, dt.time) for value in cells.distinct):
        return Column(name, "time")
    return Column(name, "number") if _holds_measurements(name, cells) else _category(name, cells)


def spelled_dates(column: pl.Series) -> pl.Series:
    """A column of ISO text as its dates, and any other as it is."""
    if column.dtype != pl.String or not _ISO_DATE.fullmatch(next(iter(column.drop_nulls().head(1)), "")):
        return column
    with suppress(InputError):  # words among them are for a fit to refuse
        return as_series(_with_dates(column.name, as_coded(cells_of(column, column.name))), column.name)
    return column


def _with_dates(name: str, cells: CodedCells) -> CodedCells:
    """ISO text as the dates that it spells, if all of it does. A few words among many dates are refused."""
    datetimes, words = [], []
    for value in cells.distinct:
        with suppress(ValueError):
            if isinstance(value, str) and _ISO_DATE.fullmatch(value):
                datetimes.append(parse_iso(value))
                continue
        words.append(str(value))
        if len(words) > _MAX_STRAY_WORDS or re.fullmatch(r"[0-9]{4}-[0-9]{2}", words[-1]):  # a season, as 2012-13
            return cells
    if words and len(datetimes) > _MANY_NUMBERS:
        raise InputError("reading.words_among_dates", column=name, words=words)
    return cells if words else CodedCells(cells.codes, datetimes)


def _plain_column(name: str, cells: PlainCells, keep_integers_apart: bool) -> Column:
    kind = cells.values.dtype.kind
    if kind == "M":
        present = cells.values[~is_missing(cells)]
        has_times = cells.time_zone is not None or bool((present != present.astype("datetime64[D]")).any())
        return Column(name, "datetime" if has_times else "date", time_zone=cells.time_zone)
    if kind in "iu" and keep_integers_apart:
        present = cells.values if cells.missing is None else cells.values[~cells.missing]
        lowest, highest = int(present.min()), int(present.max())
        if max(-lowest, highest) > 2**53 >= highest - lowest:
            return Column(name, "number", origin=lowest)
    return Column(name, "boolean" if kind == "b" else "duration" if kind == "m" else "number")


def _holds_measurements(name: str, cells: CodedCells) -> bool:
    """Whether a column with text in it is really numbers. A few words among many numbers are refused."""
    texts = [level_text(value) for value in cells.distinct]
    words = [text for text in texts if not spells_number(text)]
    if not words:
        is_all_text = all(isinstance(value, str) for value in cells.distinct)
        return not is_all_text or (cells.untyped and any("." in text for text in texts))
    n_numbers = len(texts) - len(words)
    has_decimals = any(isinstance(value, float) and not value.is_integer() for value in cells.distinct)
    is_stray = len(words) <= _MAX_STRAY_WORDS and not any(word.isdigit() for word in words)
    if is_stray and (n_numbers > _MANY_NUMBERS or (has_decimals and n_numbers > len(words))):
        raise InputError("table.words_among_numbers", column=name, words=words)
    return False


def _category(name: str, cells: CodedCells) -> Column:
    levels = list(dict.fromkeys(level_text(value) for value in cells.distinct))
    if len(levels) > MAX_LEVELS:
        raise InputError("table.too_many_levels", column=name, count=len(levels), limit=MAX_LEVELS)
    return Column(name, "category", tuple(levels if cells.declared else in_natural_order(levels)))
