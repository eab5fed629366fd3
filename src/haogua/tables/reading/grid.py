"""A sheet or a text file as a rectangle of text cells, before its layout or its types are known."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from haogua.errors import InputError
from haogua.tables.reading.limits import MAX_CELL_LENGTH, is_mostly_blank
from haogua.tables.reading.notes import Notes

# Besides ordinary spaces: what fixed-width exports, web pages and joined files leave around a cell.
_PADDING = " \t\r\n\0\x1a\u00a0\u2002\u2003\u2007\u2009\u200b\u200e\u200f\u202f\u3000\ufeff"
_AMOUNT = r"^[-(\p{Sc} ]*[0-9.,' ]*[)\p{Sc}]?$"


@dataclass(frozen=True)
class CellGrid:
    cells: pl.DataFrame
    """The text of each cell as the file has it. Columns are named by position: "0", "1" and so on."""
    lines: NDArray[np.int64]
    """The line on which each row starts, counted from 1."""
    lengths: NDArray[np.int64]
    """How many cells each row was written with. The rows of a sheet are all as long as the sheet is wide."""
    separator: str | None = None
    """None for a sheet."""
    bare: bool = False
    """The file has no space or other padding anywhere, so nothing needs trimming."""
    blank_lines: NDArray[np.int64] = field(default_factory=lambda: np.empty(0, np.int64))
    """Lines of a text file that have nothing on them, and so no row."""
    stored_fractions: frozenset[str] = frozenset()
    """Columns in which a sheet stores fractions as numbers, so that their decimal mark is not in doubt."""
    stored_text: frozenset[str] = frozenset()
    """Columns in which a sheet stores nothing but text, whatever it spells."""

    @cached_property
    def trimmed(self) -> pl.DataFrame:
        """The cells with surrounding whitespace stripped, and null for those that are then empty."""
        return self.cells if self.bare else trim(self.cells)

    def rows_from(self, first: int, keys: list[str]) -> tuple[pl.DataFrame, NDArray[np.int64]]:
        """The rows from `first` on with blank lines put back, and the position of each grid row among them."""
        cells, lines = select_columns(self.cells, keys).slice(first), self.lines[first:]
        blanks = np.searchsorted(self.blank_lines, lines) - np.searchsorted(self.blank_lines, self.lines[first - 1])
        places = np.arange(len(lines)) + (blanks if first else blanks - blanks[0])
        if is_mostly_blank(int(blanks[-1]) * cells.width, int(cells.estimated_size())):
            return cells, np.arange(len(lines))  # the blank lines would take more memory than the table
        return scatter_rows(cells, places, int(places[-1]) + 1), places

    def rest_of_rows(self, rows: NDArray[np.int64], key: str) -> pl.Series:
        """Each row's cells from the column `key` on, joined by the separator as the file has them."""
        cells = zip(self.cells[rows].iter_rows(), self.lengths[rows], strict=True)
        texts = ((self.separator or "").join(cell or "" for cell in row[int(key) : end]) for row, end in cells)
        return pl.Series([text or None for text in texts], dtype=pl.String)

    def check_cell_lengths(self) -> None:
        for column in self.cells:
            if column.estimated_size() <= MAX_CELL_LENGTH or column.str.len_bytes().le(MAX_CELL_LENGTH).all():
                continue
            rows = (column.str.len_chars() > MAX_CELL_LENGTH).arg_true()
            if len(rows):
                raise InputError("reading.cell_too_long", line=int(self.lines[rows[0]]), limit=MAX_CELL_LENGTH)


def count_filled(cells: pl.DataFrame) -> dict[str, int]:
    """The non-null count of each column. `DataFrame.count` plans a query per column, which is slow for thousands."""
    return {column.name: len(column) - column.null_count() for column in cells}


def select_columns(cells: pl.DataFrame, keys: list[str]) -> pl.DataFrame:
    """Select columns without planning a query for each."""
    return cells[keys] if keys else pl.DataFrame()


def take_rows(cells: pl.DataFrame, rows: NDArray[np.int64]) -> pl.DataFrame:
    """Select rows in ascending order. A contiguous range, the usual case, needs no copy."""
    return cells.slice(rows[0], len(rows)) if rows[-1] - rows[0] == len(rows) - 1 else cells[rows]


def with_accounting_zeros(grid: CellGrid, rows: NDArray[np.int64], names: dict[str, str], notes: Notes) -> pl.DataFrame:
    """The table's trimmed cells, with 0 for the padded dash that Excel's accounting format shows among numbers."""
    cells = take_rows(select_columns(grid.trimmed, list(names)), rows)
    if grid.bare or grid.separator == "|":  # Markdown pads every cell
        return cells
    first_row = grid.cells.row(int(rows[0]))
    is_aligned = all(cell != cell.strip() for cell in first_row if cell)
    zeros = []
    for column in (column for column in cells if (column == "-").any()):
        dashes = grid.cells[column.name].gather(rows).str.contains("^ ?-   $" if is_aligned else "^ +- +$|^-  +$")
        if dashes.any() and column.str.contains(_AMOUNT).sum() > column.count() / 2:
            zeros.append(column.clone().scatter(dashes.arg_true(), "0"))
            notes.add_for(names[column.name], "reading.accounting_zeros")
    return cells.with_columns(zeros) if zeros else cells


def scatter_rows(frame: pl.DataFrame, places: NDArray[np.int64], height: int) -> pl.DataFrame:
    """A frame of `height` rows, with the given rows at the ascending `places` and nulls elsewhere."""
    if height == frame.height:
        return frame
    sources = pl.repeat(None, height, dtype=pl.UInt32, eager=True).scatter(places, np.arange(frame.height))
    return pl.DataFrame([column.gather(sources) for column in frame])


def trim(cells: pl.DataFrame) -> pl.DataFrame:
    # Most columns need nothing, and those go on sharing their memory with the original.
    untidy = (pl.all().str.contains_any(list(_PADDING)) | (pl.all() == "")).any()
    names = [name for name, needed in cells.select(untidy).row(0, named=True).items() if needed]
    return cells.with_columns(pl.col(names).str.strip_chars(_PADDING).replace("", None))
