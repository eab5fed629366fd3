"""Finding where a table starts, and whether with a header."""

import re
from itertools import dropwhile, pairwise
from statistics import median
from typing import NamedTuple

from haogua.tables.reading.expectation import Expectation
from haogua.tables.reading.shapes import Row, Sample, filled, shape_of

MOST_ROWS_ABOVE = 30
_YEAR = re.compile(r"(?:19|20)\d\d")
_UNIT = re.compile(r"(?i)[(\[（].*[)\]）]|units?:?|单位：?|:?[-=]+:?|/")


class Start(NamedTuple):
    """Positions among the rows of the sample."""

    header: int | None
    body: int
    groups: int | None = None
    """A row of group names directly above the header."""
    units: int | None = None


def find_start(
    sample: Sample, lines: list[int], lengths: list[int], header: bool | int | None, expected: Expectation
) -> Start:
    if not isinstance(header, bool) and header:
        return _around(sample, lines, 0)

    if header is None or header:
        shares = [expected.share_named(row) for row in sample.rows[:MOST_ROWS_ABOVE]]
        best = shares.index(max(shares))
        # Group names and repeated names are not in one row as they were remembered, so a part is enough.
        if shares[best] > 0.5:
            return _around(sample, lines, best)

    top = _first_table_row(sample, lines, lengths)
    if header is None:
        trained_without = expected.from_file and not expected.has_names
        header = sample.count_misfits(sample.rows[top]) > 0 if trained_without else _is_header(sample, top)
        if not header and top == 1 and lines[1] == lines[0] + 1 and lengths[0] < lengths[1] == 2:
            return Start(0, 1)  # one name above 12,5 and 3,4: the long rows will be refused
    if header:
        return _around(sample, lines, top)
    while top and sample.count_values(sample.rows[top - 1]) and not sample.count_misfits(sample.rows[top - 1]):
        top -= 1  # rows of data with many blanks, and not titles
    return Start(None, top)


def _first_table_row(sample: Sample, lines: list[int], lengths: list[int]) -> int:
    rows = sample.rows
    sizes = list(map(filled, rows))
    # The usual row is the measure, since one with too many cells would make a header look like a title.
    wide = list(dropwhile(lambda size: size == 1, sizes))
    measured = wide if len(wide) > 1 and median(wide) > 1 and not sample.count_values(rows[1]) else sizes
    usual = sorted(measured)[(len(measured) - 1) * 3 // 4]
    top = next(
        index
        for index, row in enumerate(rows)
        if sizes[index] >= usual or (sizes[index] > usual / 2 and not _is_remark(row)) or _lacks_corner(row, usual)
    )
    # Details of an export can be as wide as a narrow table. A header below them is wider still, or stands apart.
    for index in range(top + 1, min(len(rows) - 1, top + MOST_ROWS_ABOVE)):
        row, above = rows[index], rows[top:index]
        wider = sizes[index] > max(sizes[top:index])
        apart = lines[index] > lines[index - 1] + 1
        if not (wider or apart) or (sample.count_values(row) and not names_periods(sample, index)):
            continue
        if sample.value_columns:
            misfits = sample.count_misfits(row)
            headlike = misfits > len(sample.value_columns) / 2 or names_periods(sample, index)
            # Two different words are too many for a slip in a row of data.
            surely = misfits > 1 and len(set(filter(None, row))) == sizes[index]
            likely = (wider or len(above) > 1 or sizes[top] == 1) and not any(_is_data(sample, r) for r in above[1:])
            if headlike and (surely or likely) and row != rows[top] and not _is_units_row(sample, row):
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


def _is_data(sample: Sample, row: Row) -> bool:
    return not _is_remark(row) and any(shape_of(row[position]) == "number" for position in sample.value_columns)


def _is_header(sample: Sample, index: int) -> bool:
    row = sample.rows[index]
    if not sample.value_columns:
        return not sample.recurs(index)
    misfits = sample.count_misfits(row)
    if misfits:
        return misfits >= sample.count_values(row) or not sample.recurs(index)
    if not sample.count_values(row):  # the only values may be row numbers, which pandas gives no name
        return all(row[position] is None for position in sample.value_columns) and not sample.recurs(index)
    return names_periods(sample, index) or _numbers_columns(sample, index)


def names_periods(sample: Sample, index: int) -> bool:
    """Whether the row has years, in order, above measurements."""
    row, below = sample.rows[index], sample.rows[index + 1 :]
    cells = {
        position: cell for position in sample.value_columns if shape_of(cell := row[position]) == "number" and cell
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


def _numbers_columns(sample: Sample, index: int) -> bool:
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


def _around(sample: Sample, lines: list[int], header: int) -> Start:
    """Look directly above and below the header for more of it."""
    rows = sample.rows
    below = rows[header + 1] if header + 2 < len(rows) and lines[header + 1] == lines[header] + 1 else None
    if below and _splits_groups(rows[header], below):
        return Start(header + 1, header + 2, groups=header)
    if below and _is_units_row(sample, below):
        fills_gaps = any(name is None and cell for name, cell in zip(rows[header], below, strict=True))
        return (
            Start(header + 1, header + 2, groups=header) if fills_gaps else Start(header, header + 2, units=header + 1)
        )
    adjoining = header > 0 and lines[header - 1] == lines[header] - 1
    return Start(header, header + 1, groups=header - 1 if adjoining and filled(rows[header - 1]) > 1 else None)


def _splits_groups(header: Row, below: Row) -> bool:
    """Whether the row names the parts of names that span columns. Under the others it is blank, or repeats them."""
    first = next(position for position, name in enumerate(header) if name)
    gaps = {position for position in range(first, len(header)) if header[position] is None and below[position]}
    spanned = gaps | {position - 1 for position in gaps}
    others = [(name, below[position]) for position, name in enumerate(header) if name and position not in spanned]
    parts = [below[position] or "" for position in spanned]
    return (
        bool(gaps and others)
        and all(cell in (None, name) for name, cell in others)
        and all(shape_of(part or None) == "word" or _YEAR.fullmatch(part) for part in parts)
    )


def _is_units_row(sample: Sample, row: Row) -> bool:
    """Words in the columns of values, and nothing in the others: "Ann, absent, absent" is a row of data."""
    cells = [cell for cell in row if cell]
    # Dashes in every column are a row of missing cells, but dashes in some and blanks in the rest stand for "no unit".
    if all(map(_UNIT.fullmatch, cells)) and (any(len(cell) > 2 for cell in cells) or 0 < len(cells) < len(row)):
        return True
    misfits = sample.count_misfits(row)
    if sample.count_values(row) or misfits < (2 if len(sample.value_columns) == len(row) else 1):
        return False
    return all(map(_UNIT.fullmatch, sample.words(row).values()))
