"""Header detection: where a table starts, and which rows hold its names, group names and units."""

import re
from itertools import dropwhile, pairwise
from statistics import median
from typing import NamedTuple

from haogua.tables.reading.expectation import Expectation
from haogua.tables.reading.layout.sample import HeadSample, Row, cell_type, filled

MAX_ROWS_ABOVE = 30
_YEAR = re.compile(r"(?:19|20)\d\d")
_UNIT = re.compile(r"(?i)[(\[（].*[)\]）]|units?:?|单位：?|:?[-=]+:?|/")


class TableStart(NamedTuple):
    """Where the header and the data begin, as positions among the sample's rows."""

    header: int | None
    body: int
    groups: int | None = None
    """A row of group names directly above the header."""
    units: int | None = None


def find_start(
    sample: HeadSample, lines: list[int], lengths: list[int], header: bool | int | None, expected: Expectation
) -> TableStart:
    if not isinstance(header, bool) and header:
        return _extend_header(sample, lines, 0)

    if header is None or header:
        shares = [expected.share_named(row) for row in sample.rows[:MAX_ROWS_ABOVE]]
        best = shares.index(max(shares))
        # The model's names may have been joined from two rows or numbered, so matching half of them is enough.
        if shares[best] > 0.5:
            return _extend_header(sample, lines, best)

    top = _first_table_row(sample, lines, lengths)
    if header is None:
        trained_without = expected.from_file and not expected.has_names
        header = sample.count_mismatches(sample.rows[top]) > 0 if trained_without else _is_header(sample, top)
        if not header and top == 1 and lines[1] == lines[0] + 1 and lengths[0] < lengths[1] == 2:
            return TableStart(0, 1)  # one name above 12,5 and 3,4: the long rows will be refused
    if header:
        return _extend_header(sample, lines, top)
    while top and sample.count_values(sample.rows[top - 1]) and not sample.count_mismatches(sample.rows[top - 1]):
        top -= 1  # rows of data with many blanks, and not titles
    return TableStart(None, top)


def _first_table_row(sample: HeadSample, lines: list[int], lengths: list[int]) -> int:
    rows = sample.rows
    sizes = list(map(filled, rows))
    # Compare with a typical width, not the largest: one overlong row would make the header look like a title.
    wide = list(dropwhile(lambda size: size == 1, sizes))
    measured = wide if len(wide) > 1 and median(wide) > 1 and not sample.count_values(rows[1]) else sizes
    usual = sorted(measured)[(len(measured) - 1) * 3 // 4]
    top = next(
        index
        for index, row in enumerate(rows)
        if sizes[index] >= usual or (sizes[index] > usual / 2 and not _is_remark(row)) or _lacks_corner(row, usual)
    )
    # An export's metadata can be as wide as a narrow table. A header below it is wider, or follows a blank line.
    for index in range(top + 1, min(len(rows) - 1, top + MAX_ROWS_ABOVE)):
        row, above = rows[index], rows[top:index]
        wider = sizes[index] > max(sizes[top:index])
        apart = lines[index] > lines[index - 1] + 1
        if not (wider or apart) or (sample.count_values(row) and not names_periods(sample, index)):
            continue
        if sample.value_columns:
            mismatches = sample.count_mismatches(row)
            header_like = mismatches > len(sample.value_columns) / 2 or names_periods(sample, index)
            # Two different words are too many for typos in a row of data.
            surely = mismatches > 1 and len(set(filter(None, row))) == sizes[index]
            likely = (wider or len(above) > 1 or sizes[top] == 1) and not any(_is_data(sample, r) for r in above[1:])
            if header_like and (surely or likely) and row != rows[top] and not _is_units_row(sample, row):
                return index
        elif wider and (apart or lengths[index] > lengths[top]) and sizes[index] == usual and not sample.recurs(index):
            return index
    return top


def _is_remark(row: Row) -> bool:
    first = next(filter(None, row))
    return first.startswith(("# ", "//")) or first.endswith((":", "："))


def _lacks_corner(row: Row, usual: int) -> bool:
    """pandas and R leave the name of their row numbers blank."""
    return row[0] is None and len(row) == usual == 2


def _is_data(sample: HeadSample, row: Row) -> bool:
    return not _is_remark(row) and any(cell_type(row[position]) == "number" for position in sample.value_columns)


def _is_header(sample: HeadSample, index: int) -> bool:
    row = sample.rows[index]
    if not sample.value_columns:
        return not sample.recurs(index)
    mismatches = sample.count_mismatches(row)
    if mismatches:
        return mismatches >= sample.count_values(row) or not sample.recurs(index)
    if not sample.count_values(row):  # the only values may be row numbers, which pandas gives no name
        return all(row[position] is None for position in sample.value_columns) and not sample.recurs(index)
    return names_periods(sample, index) or _numbers_columns(sample, index)


def names_periods(sample: HeadSample, index: int) -> bool:
    """Whether the row has years, in order, above measurements."""
    row, below = sample.rows[index], sample.rows[index + 1 :]
    cells = {
        position: cell for position in sample.value_columns if cell_type(cell := row[position]) == "number" and cell
    }
    if not below or not cells or not all(map(_YEAR.fullmatch, cells.values())):
        return False
    steps = {int(later) - int(earlier) for earlier, later in pairwise(cells.values())}
    in_order = bool(steps) and (all(0 < step <= 10 for step in steps) or all(-10 <= step < 0 for step in steps))
    under = [cell for other in below for position in cells if (cell := other[position])]
    years_under = sum(bool(_YEAR.fullmatch(cell)) for cell in under)
    if in_order:
        return years_under <= len(under) / 2
    # One year alone could be a price, unless nothing below it is written alike.
    alike = any(cell.isdigit() and len(cell) == 4 for cell in under)
    return not alike and bool(sample.words(row)) and not sample.recurs(index)


def _numbers_columns(sample: HeadSample, index: int) -> bool:
    """Whether the row counts in even steps above other numbers: wavelengths, or the 0, 1, 2 that pandas writes."""
    row, below = sample.rows[index], sample.rows[index + 1 :]
    numbers = _even_steps(row)
    if not numbers or not below or _even_steps(below[0]):
        return False
    cells = [cell for other in below for cell in other if cell]
    above_fractions = sum(map(str.isdecimal, cells)) < len(cells) / 2
    return len(numbers) > 4 or (above_fractions and (len(numbers) == 4 or numbers[:2] == [0, 1]))


def _even_steps(row: Row) -> list[int]:
    numbers = [int(cell) for cell in row if cell and cell.isdecimal() and len(cell) < 10]
    steps = {later - earlier for earlier, later in pairwise(numbers)}
    return numbers if len(numbers) >= filled(row) - 1 and len(steps) == 1 and steps != {0} else []


def _extend_header(sample: HeadSample, lines: list[int], header: int) -> TableStart:
    """Extend the header with a row of group names or of units directly above or below it."""
    rows = sample.rows
    below = rows[header + 1] if header + 2 < len(rows) and lines[header + 1] == lines[header] + 1 else None
    has_units = bool(below and _is_units_row(sample, below))
    fills_gaps = below and any(name is None and cell for name, cell in zip(rows[header], below, strict=True))
    if below and (_splits_groups(rows[header], below) or (has_units and fills_gaps)):
        return TableStart(header + 1, header + 2, groups=header)
    if has_units:
        return TableStart(header, header + 2, units=header + 1)
    adjoining = header > 0 and lines[header - 1] == lines[header] - 1
    return TableStart(header, header + 1, groups=header - 1 if adjoining and filled(rows[header - 1]) > 1 else None)


def _splits_groups(header: Row, below: Row) -> bool:
    """Whether `below` has subheadings for names that span columns, and blanks or repeats under the other names."""
    first = next(position for position, name in enumerate(header) if name)
    gaps = {position for position in range(first, len(header)) if header[position] is None and below[position]}
    spanned = gaps | {position - 1 for position in gaps}
    others = [(name, below[position]) for position, name in enumerate(header) if name and position not in spanned]
    parts = [below[position] or "" for position in spanned]
    return (
        bool(gaps and others)
        and all(cell in (None, name) for name, cell in others)
        and all(cell_type(part or None) == "word" or _YEAR.fullmatch(part) for part in parts)
    )


def _is_units_row(sample: HeadSample, row: Row) -> bool:
    """Whether the row has words only in numeric and date columns. "Ann, absent, absent" is a row of data."""
    cells = [cell for cell in row if cell]
    # Dashes in every column are a row of missing cells, but dashes in some and blanks in the rest stand for "no unit".
    if all(map(_UNIT.fullmatch, cells)) and (any(len(cell) > 2 for cell in cells) or 0 < len(cells) < len(row)):
        return True
    mismatches = sample.count_mismatches(row)
    if sample.count_values(row) or mismatches < (2 if len(sample.value_columns) == len(row) else 1):
        return False
    return all(map(_UNIT.fullmatch, sample.words(row).values()))
