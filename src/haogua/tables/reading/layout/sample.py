"""Rough cell types in a sample of the first rows, to tell headers and notes from data before any column is parsed."""

import re
from collections import Counter
from functools import cached_property
from typing import Literal, TypeAlias

from haogua.tables.reading.missing import NA_VALUES

Row: TypeAlias = tuple[str | None, ...]
CellType: TypeAlias = Literal["blank", "word", "number", "date"]

_NA_VALUES = frozenset(NA_VALUES) - {"Na"}  # as a name, it is sodium
_DATE = re.compile(
    r"\d{1,4}[-/.年]\d{1,2}(?:[-/.]\d|月)|\d{4}-[01]\d$|\d\d?:\d\d"
    r"|\d\d?[- ][A-Za-z]{3,9}[- ]\d\d|[A-Z][a-z]{2,8} \d\d?, \d{4}"
)
_NUMBER = re.compile(r"[-+−(（]?[¥￥$€£]? ?-?[.,]?\d[\d.,，．'\s]{0,40}(?:[eE][-+]?\d+)?[%％‰万亿元€)）-]{0,2}")


def cell_type(cell: str | None) -> CellType:
    if cell is None or cell in _NA_VALUES:
        return "blank"
    if _DATE.match(cell):
        return "date"
    return "number" if _NUMBER.fullmatch(cell) else "word"


def filled(row: Row) -> int:
    return len(row) - row.count(None)


class HeadSample:
    """The first rows that are not empty."""

    def __init__(self, rows: list[Row]) -> None:
        self.rows = rows

    @cached_property
    def value_columns(self) -> dict[int, CellType]:
        """The columns that hold numbers or dates. Only the later rows are used, since titles come first."""
        widest = max(map(filled, self.rows))
        full = [row for row in self.rows if filled(row) > widest / 2]
        body = full[len(full) // 2 :] if len(full) > 1 else full
        if len(body) < len(self.rows) / 4:  # a table that is mostly blank
            body = self.rows[len(self.rows) // 4 :]
        columns: dict[int, CellType] = {}
        for position, cells in enumerate(zip(*body, strict=True)):
            types = Counter(map(cell_type, cells))
            if types["number"] + types["date"] >= max(types["word"], 1):
                columns[position] = "number" if types["number"] >= types["date"] else "date"
        return columns

    def count_values(self, row: Row) -> int:
        """How many of the row's cells in `value_columns` have their column's type."""
        return sum(cell_type(row[position]) == kind for position, kind in self.value_columns.items())

    def count_mismatches(self, row: Row) -> int:
        return sum(cell_type(row[position]) not in (kind, "blank") for position, kind in self.value_columns.items())

    def words(self, row: Row) -> dict[int, str]:
        """The row's cells outside the columns of values."""
        return {position: cell for position, cell in enumerate(row) if cell and position not in self.value_columns}

    def recurs(self, index: int) -> bool:
        """Whether most of a row's words recur lower in their columns, as levels do and column names don't."""
        row = self.rows[index]
        below = [other for other in self.rows[index + 1 :] if other != row or len(row) == 1]  # not a repeated header
        words = self.words(row)
        again = sum(any(other[position] == cell for other in below) for position, cell in words.items())
        return again > len(words) / 2
