"""A quick look at the first rows: enough to tell a header or a note from data, before any column is typed."""

import re
from collections import Counter
from functools import cached_property
from typing import Literal, TypeAlias

from haogua.tables.reading.missing import MARKERS

Row: TypeAlias = tuple[str | None, ...]
Shape: TypeAlias = Literal["blank", "word", "number", "date"]

_MARKERS = frozenset(MARKERS) - {"Na"}  # as a name, it is sodium
_DATE = re.compile(
    r"\d{1,4}[-/.年]\d{1,2}(?:[-/.]\d|月)|\d{4}-[01]\d$|\d\d?:\d\d"
    r"|\d\d?[- ][A-Za-z]{3,9}[- ]\d\d|[A-Z][a-z]{2,8} \d\d?, \d{4}"
)
_NUMBER = re.compile(r"[-+−(（]?[¥￥$€£]? ?-?[.,]?\d[\d.,，．'\s]{0,40}(?:[eE][-+]?\d+)?[%％‰万亿元€)）-]{0,2}")


def shape_of(cell: str | None) -> Shape:
    if cell is None or cell in _MARKERS:
        return "blank"
    if _DATE.match(cell):
        return "date"
    return "number" if _NUMBER.fullmatch(cell) else "word"


def filled(row: Row) -> int:
    return len(row) - row.count(None)


class Sample:
    """The first rows that are not empty."""

    def __init__(self, rows: list[Row]) -> None:
        self.rows = rows

    @cached_property
    def value_columns(self) -> dict[int, Shape]:
        """The columns that hold numbers or dates, judged by the later rows, since titles come first."""
        widest = max(map(filled, self.rows))
        full = [row for row in self.rows if filled(row) > widest / 2]
        body = full[len(full) // 2 :] if len(full) > 1 else full
        if len(body) < len(self.rows) / 4:  # a table that is mostly blank
            body = self.rows[len(self.rows) // 4 :]
        columns: dict[int, Shape] = {}
        for position, cells in enumerate(zip(*body, strict=True)):
            shapes = Counter(map(shape_of, cells))
            if shapes["number"] + shapes["date"] >= max(shapes["word"], 1):
                columns[position] = "number" if shapes["number"] >= shapes["date"] else "date"
        return columns

    def count_values(self, row: Row) -> int:
        """How many of the row's cells are what their column of values should hold."""
        return sum(shape_of(row[position]) == shape for position, shape in self.value_columns.items())

    def count_misfits(self, row: Row) -> int:
        return sum(shape_of(row[position]) not in (shape, "blank") for position, shape in self.value_columns.items())

    def words(self, row: Row) -> dict[int, str]:
        """The row's cells outside the columns of values."""
        return {position: cell for position, cell in enumerate(row) if cell and position not in self.value_columns}

    def recurs(self, index: int) -> bool:
        """Whether most of a row's words come again lower in their columns, as levels do and names don't."""
        row = self.rows[index]
        below = [other for other in self.rows[index + 1 :] if other != row or len(row) == 1]  # not a repeated header
        words = self.words(row)
        again = sum(any(other[position] == cell for other in below) for position, cell in words.items())
        return again > len(words) / 2
