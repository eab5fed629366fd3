"""Cutting the table out of a grid: its header, its rows and its columns, with a note of all that is left out."""

from itertools import groupby
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from haogua.errors import InputError
from haogua.tables.reading.asides import count_notes_below, repeated_headers, total_rows
from haogua.tables.reading.expectation import Expectation
from haogua.tables.reading.grid import Grid, count_filled
from haogua.tables.reading.header import Start, find_start
from haogua.tables.reading.names import names_by_position, names_from_header, with_groups
from haogua.tables.reading.notes import Notes, row_excerpt
from haogua.tables.reading.shapes import Row, Sample, filled

_SAMPLE_ROWS = 120
_SAMPLE_CELLS = 200_000


class Layout(NamedTuple):
    rows: NDArray[np.int64]
    """The rows of the grid that are data."""
    names: dict[str, str]
    """The name of each column of the grid that is data."""
    has_header: bool
    first_row: int
    """The first row below the header, whether it is data or not."""


def find_layout(grid: Grid, header: bool | int | None, expected: Expectation, notes: Notes) -> Layout:
    cells = _without_side_columns(grid, expected, notes)
    sizes = cells.select(pl.sum_horizontal(pl.all().is_not_null())).to_series().to_numpy()
    rows = np.flatnonzero(sizes)
    if not isinstance(header, bool) and header:
        skipped, rows = rows[grid.lines[rows] < header], rows[grid.lines[rows] >= header]
        if not len(rows):
            raise InputError("reading.no_header_line", line=header)
        _note_rows("reading.title_rows", skipped, grid, notes)

    head = rows[: min(_SAMPLE_ROWS, max(20, _SAMPLE_CELLS // cells.width))]
    sample = Sample(cells[head].rows())
    start = find_start(sample, grid.lines[head].tolist(), grid.lengths[head].tolist(), header, expected)
    titles, header_row = _read_header(sample, start, head, grid, notes)
    _note_rows("reading.title_rows", titles, grid, notes)
    rows = rows[start.body :]
    if not len(rows):
        raise InputError("reading.no_rows")

    if start.header is not None:
        again = repeated_headers(take_rows(cells, rows), sample.rows[start.header], sizes[rows])
        _note_rows("reading.repeated_header", rows[again], grid, notes)
        rows = np.delete(rows, again)
        if not len(rows):
            raise InputError("reading.no_rows")
    end = len(rows) - count_notes_below(take_rows(cells, rows), grid.lines[rows], grid.lengths[rows], sample)
    _note_rows("reading.notes_below", rows[end:], grid, notes)
    rows = rows[:end]

    written = None if start.header is None else int(grid.lengths[head[start.header]])
    names = _name_columns(cells, rows, header_row, written, grid, expected, notes)
    levels = {level for levels in expected.levels.values() for level in levels}
    totals = total_rows(take_rows(cells, rows), sample, levels)
    _note_rows("reading.doubt_totals", rows[totals], grid, notes)
    _note_empty_rows(grid, sizes, rows, notes)
    first_row = rows[0] if start.header is None else head[start.header] + 1
    return Layout(np.delete(rows, totals), names, start.header is not None, int(first_row))


def take_rows(cells: pl.DataFrame, rows: NDArray[np.int64]) -> pl.DataFrame:
    """Ascending rows; a run of them, which is the usual case, needs no copy."""
    return cells.slice(rows[0], len(rows)) if rows[-1] - rows[0] == len(rows) - 1 else cells[rows]


def _without_side_columns(grid: Grid, expected: Expectation, notes: Notes) -> pl.DataFrame:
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
    sample: Sample, start: Start, head: NDArray[np.int64], grid: Grid, notes: Notes
) -> tuple[NDArray[np.int64], Row | None]:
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
    cells: pl.DataFrame,
    rows: NDArray[np.int64],
    header_row: Row | None,
    header_length: int | None,
    grid: Grid,
    expected: Expectation,
    notes: Notes,
) -> dict[str, str]:
    body = take_rows(cells, rows)
    used = [key for key, count in count_filled(body).items() if count]
    usual_length = int(np.bincount(grid.lengths[rows]).argmax())
    if header_row is None or header_length is None:
        _check_row_lengths(body, rows, grid, usual_length, usual_length, notes)
        notes.add("reading.doubt_no_header" if not expected.columns else "reading.by_position")
        return names_by_position(grid.cells.columns[:usual_length], used, expected)

    if grid.separator in (" ", "\t") and usual_length == header_length + 1 == cells.width and cells.columns[-1] in used:
        # R writes no name for its row names.
        header_row, header_length = (None, *header_row[:-1]), usual_length
    header = dict(zip(cells.columns, header_row, strict=True))
    named_length = max(int(key) + 1 for key, name in header.items() if name)
    _check_row_lengths(body, rows, grid, header_length, named_length, notes)
    in_use = set(used)
    names = names_from_header({key: name for key, name in header.items() if name or key in in_use}, expected, notes)
    if expected.columns and not expected.has_names and not expected.from_file and len(names) == len(expected.columns):
        return dict(zip(names, expected.columns, strict=True))
    return names


def _check_row_lengths(
    body: pl.DataFrame, rows: NDArray[np.int64], grid: Grid, length: int, named_length: int, notes: Notes
) -> None:
    lengths, lines = grid.lengths[rows], grid.lines[rows]
    long = lengths > length
    if long.any() and (beyond := [key for key in body.columns if int(key) >= named_length]):
        spilled = long & body.select(pl.any_horizontal(pl.col(beyond).is_not_null())).to_series().to_numpy()
        if spilled.any():
            row = spilled.argmax()
            raise InputError("reading.too_long_row", line=int(lines[row]), count=int(lengths[row]), expected=length)
    # A separator at the end of every row is a habit. On a few rows, it may be a sign of shifted cells.
    uneven = (lengths < named_length) | (long if long.mean() < 0.5 else False)
    if uneven.any():
        notes.add("reading.doubt_uneven_rows", lines=lines[uneven].tolist(), expected=length)


def _note_rows(key: str, rows: NDArray[np.int64], grid: Grid, notes: Notes) -> None:
    if len(rows):
        notes.add(key, lines=grid.lines[rows].tolist(), text=row_excerpt(grid.trimmed.row(int(rows[0]))))


def _note_empty_rows(grid: Grid, sizes: NDArray[np.int64], rows: NDArray[np.int64], notes: Notes) -> None:
    """List those from the first row of data on. In a text file, a blank line has no row in the grid."""
    empty = grid.lines[rows[0] :][sizes[rows[0] :] == 0]
    lines = np.union1d(
        empty, grid.blank_lines[(grid.blank_lines > grid.lines[rows[0]]) & (grid.blank_lines < grid.lines[-1])]
    )
    if len(lines):
        notes.add("reading.empty_rows", lines=lines.tolist())
