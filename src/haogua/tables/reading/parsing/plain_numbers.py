"""Fast path for columns of unformatted numbers, which are all cast in one pass.

A column that fails any check here takes the general path in columns.py, which agrees on those that pass.
"""

import math
from typing import NamedTuple

import polars as pl

from haogua.tables.reading.grid import select_columns
from haogua.tables.reading.missing import NA_VALUES
from haogua.tables.reading.parsing.dates import YEAR_POINT_MONTH
from haogua.tables.reading.parsing.hints import CHOICES, DOTTED, ROUND_PART
from haogua.tables.reading.record import DecimalMark

_HEAD_ROWS = 200
_WHOLE = r"^-?(?:0|[1-9][0-9]{0,14})$"
# 1.200 is left out: its point could group thousands.
_SURELY_A_POINT = r"^-?(?:(?:0|[0-9]{4,})\.[0-9]+|[0-9]+\.(?:[0-9]{1,2}|[0-9]{4,}))$"
_SURELY_A_COMMA = _SURELY_A_POINT.replace(r"\.", ",")
_WITH_A_COMMA = r"^-?[0-9]+(?:,[0-9]+)?$"


class PlainColumn(NamedTuple):
    values: pl.Series
    markers: list[str]
    """The missing-value markers that occur in it."""
    mark: DecimalMark | None
    """None for whole numbers."""


def cast_plain_numbers(cells: pl.DataFrame) -> dict[str, PlainColumn]:
    if cells.is_empty():
        return {}
    cell = pl.col("value")
    head = cells.head(_HEAD_ROWS).unpivot().filter(~cell.is_in(NA_VALUES))
    guesses = head.group_by("variable").agg(
        whole=cell.str.contains(_WHOLE).all(),
        fractional=cell.str.contains(_SURELY_A_POINT).any() & cell.cast(pl.Float64, strict=False).is_not_null().all(),
        commas=cell.str.contains(_SURELY_A_COMMA).any() & cell.str.contains(_WITH_A_COMMA).all(),
        choices=cell.str.contains(CHOICES).all(),
        months=cell.str.contains(YEAR_POINT_MONTH).all(),
        dotted=cell.str.contains(DOTTED).all(),
    )
    whole = select_columns(cells, guesses.filter("whole")["variable"].to_list())
    fractions = guesses.filter("fractional", months=False).select("variable", "dotted").rows()
    keys = [key for key, dotted in fractions if not (dotted and cells[key].str.contains(ROUND_PART).any())]
    commas = guesses.filter("commas", choices=False)["variable"].to_list()
    plain = _cast(select_columns(cells, keys), ".") | _cast(select_columns(cells, commas), ",")
    if whole.width:
        text = pl.all()
        length = text.str.len_bytes()
        maybe_code = (text.str.starts_with("0") & (length > 1)) | text.str.starts_with("+") | (length > 15)
        codes = whole.select(maybe_code.any()).row(0, named=True)
        plain |= _cast(whole.drop(name for name, found in codes.items() if found), None)
    return plain


def _cast(cells: pl.DataFrame, mark: DecimalMark | None) -> dict[str, PlainColumn]:
    if not cells.width:
        return {}
    spelled = pl.all()
    if mark == ",":
        spelled = pl.when(spelled.str.contains(_WITH_A_COMMA)).then(spelled.str.replace(",", ".", literal=True))
    numbers = cells.select(spelled.cast(pl.Float64 if mark else pl.Int64, strict=False))
    plain = {}
    for text, values in zip(cells, numbers, strict=True):
        if mark and math.isnan(values.sum()):  # testing is far cheaper than filling, over thousands of columns
            values = values.fill_nan(None)
        if values.null_count() == text.null_count():
            plain[text.name] = PlainColumn(values, [], mark)
            continue
        others = text.filter(values.is_null()).drop_nulls().unique(maintain_order=True)
        if others.is_in(NA_VALUES).all():
            plain[text.name] = PlainColumn(values, others.to_list(), mark)
    return plain
