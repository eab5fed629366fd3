"""Finding the table in a grid: its header, its data rows and its columns, with a note for all that is left out."""

from collections.abc import Callable
from itertools import groupby
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from haogua.errors import InputError
from haogua.phrases import Phrase
from haogua.tables.reading.expectation import Expectation, ReadContext
from haogua.tables.reading.grid import CellGrid, count_filled, take_rows
from haogua.tables.reading.layout.header import TableStart, find_start
from haogua.tables.reading.layout.names import names_by_position, names_from_header, with_groups
from haogua.tables.reading.layout.non_data_rows import count_footnotes, first_table_height, repeated_headers
from haogua.tables.reading.layout.sample import HeadSample, Row, filled
from haogua.tables.reading.layout.totals import Rows, TableBody, find_total_rows
from haogua.tables.reading.notes import Notes, row_excerpt

_SAMPLE_ROWS = 120
_SAMPLE_CELLS = 200_000


class Layout(NamedTuple):
    rows: Rows
    """The rows of the grid that are data."""
    names: dict[str, str]
    """The name of each column of the grid that is data."""
    has_header: bool
    first_row: int
    """The first row below the header, whether it is data or not."""
    bad_rows: Rows
    """The rows of the grid that were left out for their length."""


class ChunkOptions(NamedTuple):
    """How to read a grid that is one chunk of a file: only the last has footnotes, and totals span all chunks."""

    is_last: bool = True
    find_totals: Callable[[TableBody], Rows] = find_total_rows


def find_layout(grid: CellGrid, context: ReadContext, chunk: ChunkOptions) -> Layout:
    options, expected, notes = context
    cells, header = _without_side_columns(grid, expected, notes), options.header
    sizes = cells.select(pl.sum_horizontal(pl.all().is_not_null())).to_series().to_numpy()
    apart = np.r_[False, sizes[:-1] == 0] | np.isin(grid.lines, grid.blank_lines + 1)
    rows = np.flatnonzero(sizes)

    def leave_out(key: str, positions: Rows | slice) -> Rows:
        _note_rows(key, rows[positions], grid, notes)
        return np.delete(rows, positions) if len(rows[positions]) else rows

    if not isinstance(header, bool) and header:
        if header not in grid.lines[rows]:
            raise InputError("reading.no_header_line", line=header)
        rows = leave_out("reading.title_rows", np.flatnonzero(grid.lines[rows] < header))
    rows = leave_out("reading.doubt_second_table", slice(first_table_height(cells, rows, apart[rows], expected), None))

    head = rows[: min(_SAMPLE_ROWS, max(20, _SAMPLE_CELLS // cells.width))]
    sample = HeadSample(cells[head].rows())
    start = find_start(sample, grid.lines[head].tolist(), grid.lengths[head].tolist(), header, expected)
    titles, header_row = _read_header(sample, start, head, grid, notes)
    _note_rows("reading.title_rows", titles, grid, notes)
    rows = rows[start.body :]
    if len(rows) and start.header is not None:
        again = repeated_headers(take_rows(cells, rows), sample.rows[start.header], sizes[rows])
        rows = leave_out("reading.repeated_header", again)
    if not len(rows):
        raise InputError("reading.no_rows")
    first_row = rows[0] if start.header is None else head[start.header] + 1
    if chunk.is_last:
        end = len(rows) - count_footnotes(take_rows(cells, rows), apart[rows], grid.lengths[rows], sample)
        rows = leave_out("reading.notes_below", slice(end, None))

    length = None if start.header is None else int(grid.lengths[head[start.header]])
    names, bad = _name_columns(cells, rows, header_row, length, grid, context)
    bad_rows, rows = rows[bad], leave_out("reading.doubt_bad_rows", bad)
    _note_empty_rows(grid, sizes, rows, notes)
    levels = {level for levels in expected.levels.values() for level in levels}
    body = TableBody(take_rows(cells, rows), grid.lines[rows], apart[rows], sample, levels)
    rows = leave_out("reading.doubt_totals", chunk.find_totals(body))
    return Layout(rows, names, start.header is not None, int(first_row), bad_rows)


def _without_side_columns(grid: CellGrid, expected: Expectation, notes: Notes) -> pl.DataFrame:
    """Leave out empty columns, padding, and short remarks that stand past an empty column."""
    cells = grid.trimmed
    counts = count_filled(cells)
    last = cells.columns[-1]
    if grid.separator and cells.width > 1 and counts[last] and cells[last].str.contains("^[,;]+$").all():
        notes.add("reading.padding")
        counts[last] = 0
    blocks = [list(keys) for used, keys in groupby(counts, lambda key: counts[key] > 0) if used]
    if not blocks:
        raise InputError("reading.empty_file")

    main = max(blocks, key=lambda keys: sum(counts[key] for key in keys))
    height = max(counts[key] for key in main)
    kept = []
    for keys in blocks:
        if keys is not main and max(counts[key] for key in keys) < height / 2:
            block = cells.select(keys)
            used = block.select(pl.any_horizontal(pl.all().is_not_null())).to_series().arg_true()
            first = block.row(used[0])
            overlong = grid.lengths[used[0]] > np.median(grid.lengths)  # a broken row, to be refused later
            if used[-1] - used[0] < height / 2 and not overlong and not expected.share_named(first):
                notes.add("reading.side_notes", column=int(keys[0]) + 1, text=row_excerpt(first))
                continue
        kept += keys
    if len(blocks) > 1 and not expected.columns:
        empty = [int(key) + 1 for key in counts if not counts[key] and int(kept[0]) < int(key) < int(kept[-1])]
        if empty:
            notes.add("reading.empty_columns", positions=empty)
    return cells[kept]


def _read_header(
    sample: HeadSample, start: TableStart, head: Rows, grid: CellGrid, notes: Notes
) -> tuple[Rows, Row | None]:
    """Return the rows above the header, and the names in it."""
    if start.header is None:
        return head[: start.body], None
    if start.units is not None:
        _note_rows("reading.doubt_units_row", head[[start.units]], grid, notes)
    names = sample.rows[start.header]
    if start.groups is None or (joined := with_groups(names, sample.rows[start.groups])) == names:
        return head[: start.header], names
    top = start.groups
    while top and grid.lines[head[top - 1]] == grid.lines[head[top]] - 1 and filled(sample.rows[top - 1]) > 1:
        if (higher := with_groups(joined, sample.rows[top - 1])) == joined:
            break
        top, joined = top - 1, higher
    notes.add("reading.two_row_header", lines=grid.lines[head[top : start.header + 1]].tolist())
    return head[:top], joined


def _name_columns(
    cells: pl.DataFrame, rows: Rows, header_row: Row | None, length: int | None, grid: CellGrid, context: ReadContext
) -> tuple[dict[str, str], Rows]:
    """Return each column's name, and the rows to leave out for their length."""
    options, expected, notes = context
    body, lengths, lines = take_rows(cells, rows), grid.lengths[rows], grid.lines[rows]
    usual = int(np.bincount(lengths).argmax())
    if header_row is None or length is None:
        length = named = usual
    else:
        if grid.separator in (" ", "\t") and usual == length + 1 == cells.width and body[:, -1].count():
            header_row, length = (None, *header_row[:-1]), usual  # R writes no name for its row names
        named = max(int(key) + 1 for key, name in zip(cells.columns, header_row, strict=True) if name)

    long, spilled = lengths > length, np.zeros(len(rows), bool)
    if long.any() and (beyond := [key for key in body.columns if int(key) >= named]):
        spilled = long & body.select(pl.any_horizontal(pl.col(beyond).is_not_null())).to_series().to_numpy()
    if spilled.any() and (spilled.all() or not options.skip_bad_rows):
        line, *others = lines[spilled].tolist()
        more = Phrase("reading.other_long_rows", lines=others) if others else ""
        fault = Phrase("reading.too_long_row", line=line, count=int(lengths[spilled][0]), expected=length, more=more)
        if spilled.all():
            raise InputError(fault.key, **fault.fields)
        notes.problems.append(fault)
    # A separator at the end of every row is harmless. On a few rows, it may be a sign of shifted cells.
    uneven = ((lengths < named) | (long & (long.mean() < 0.5))) & ~spilled
    # Where most rows are short, the program that wrote them leaves off the blanks at their ends.
    skips = options.skip_bad_rows or spilled.any()  # other problems are sought in the rows that the option would keep
    bad = spilled | uneven if skips and uneven[~spilled].mean() <= 0.5 else spilled
    if (uneven & ~bad).any():
        notes.add("reading.doubt_uneven_rows", lines=lines[uneven].tolist(), expected=length)

    counts = count_filled(body.filter(~bad) if bad.any() else body)
    if header_row is None:
        notes.add("reading.doubt_no_header" if not expected.columns else "reading.by_position")
        names = names_by_position(grid.cells.columns[:usual], [key for key in counts if counts[key]], expected)
    else:
        header = {key: name for key, name in zip(cells.columns, header_row, strict=True) if name or counts[key]}
        names = names_from_header(header, expected, notes)
        if not (expected.has_names or expected.from_file) and len(names) == len(expected.columns):
            names = dict(zip(names, expected.columns, strict=True))
    return names, np.flatnonzero(bad)


def _note_rows(key: str, rows: Rows, grid: CellGrid, notes: Notes) -> None:
    if len(rows):
        notes.add(key, lines=grid.lines[rows].tolist(), text=row_excerpt(grid.trimmed.row(int(rows[0]))))


def _note_empty_rows(grid: CellGrid, sizes: NDArray[np.int64], rows: Rows, notes: Notes) -> None:
    """Note the empty rows below the first data row. A blank line of a text file has no row in the grid."""
    first, blank = rows[0], grid.blank_lines
    blank = blank[(blank > grid.lines[first]) & (blank < grid.lines[-1])]
    lines = np.union1d(grid.lines[first:][sizes[first:] == 0], blank)
    if len(lines):
        notes.add("reading.empty_rows", lines=lines.tolist())
