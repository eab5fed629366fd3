"""Encoding a new table's cells for comparison with a training summary, and formatting such values."""

from dataclasses import replace

import numpy as np

from haogua.errors import quietly
from haogua.phrases import Phrase, format_number
from haogua.tables.cells import as_coded, is_missing
from haogua.tables.decoding import decoded_cells
from haogua.tables.encoding import Numbers
from haogua.tables.free_text.cells import characters_in
from haogua.tables.matched import Matched
from haogua.tables.schema import Column
from haogua.tables.summary.histograms import UNSEEN

_FIRST_DAY, _LAST_DAY = -719_162, 2_932_896  # of the years 1 to 9999


def column_cells(table: Matched, position: int) -> Numbers:
    """As in `Encoded.cells`, except that an unseen level is `UNSEEN`, and not a blank."""
    column = replace(table.schema.columns[position], date_features=None, text_features=None)
    with quietly():
        cells = replace(table, schema=replace(table.schema, columns=(column,)), positions=[table.positions[position]])
        numbers = cells.numbers(0)
    if column.levels and (is_unknown := np.isnan(numbers)).any():
        return np.where(is_unknown & ~is_missing(table.cells(position)), UNSEEN, numbers)
    return numbers


def cell_text(column: Column, number: float, *, in_full: bool = False) -> str:
    """A value as its column would show it. `in_full` is for codes such as 201801, which aren't rounded."""
    if column.levels or column.kind == "boolean":
        return (column.levels or ("false", "true"))[int(number)]
    if column.kind == "text":
        return str(characters_in(number))
    if column.kind == "duration":
        return f"{format_number(number)} s"
    if column.kind == "time":
        return "{:02}:{:02}".format(*divmod(round(number % 24 * 60), 60))
    if column.kind in ("date", "datetime"):
        days = np.clip([number], _FIRST_DAY, _LAST_DAY)
        instant = as_coded(decoded_cells(replace(column, time_zone=None), days)).distinct[0]
        return str(instant).replace("T", " ")[: 10 if column.kind == "date" else 16].removesuffix(" 00:00")
    if column.origin or ((in_full or abs(number) < 10_000) and number % 1 == 0):
        return str(int(number) + column.origin)
    return format_number(number)


def range_text(column: Column, low: float, high: float, *, in_full: bool = False) -> Phrase | str:
    first, last = (cell_text(column, float(end), in_full=in_full) for end in (low, high))
    return first if first == last else Phrase("drift.range", low=first, high=last)
