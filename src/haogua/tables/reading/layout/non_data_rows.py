"""Finding rows among or below the data that are not data: repeated headers, footnotes and a second table."""

import re

import numpy as np
import polars as pl
from numpy.typing import NDArray

from haogua.tables.reading.expectation import Expectation
from haogua.tables.reading.layout.header import MAX_ROWS_ABOVE, names_periods
from haogua.tables.reading.layout.sample import HeadSample, Row, cell_type, filled
from haogua.tables.reading.layout.totals import TOTAL, Rows

_MAX_NOTE_ROWS = 50
_MAX_GAPS = 20
_NOTE_START = re.compile(
    r"(?i)(?:注|备注|附注|说明|注释|注意|(?:数据|资料)?来源|制表人?|填表人|审核人?|单位|sources?|(?:foot)?notes?|remarks?)"
    r"\s*\d*\s*(?:[:：]|$)|[(（]?以下空白|[*※©]|# |```|\(\d+ rows?"
    r"|(?:generated|exported|printed|prepared) (?:on|by|at)\b"
)
_CAPTION = re.compile(r"\D{1,20}(?:: |：)")  # "Source: …" in any language


def repeated_headers(body: pl.DataFrame, header: Row, sizes: NDArray[np.int64]) -> Rows:
    """The rows that repeat the header, as in joined files or printed pages, and the titles directly above them."""
    named = [(key, name) for key, name in zip(body.columns, header, strict=True) if name]
    rows = (body[named[0][0]] == named[0][1]).arg_true().to_numpy().astype(np.int64)
    if not len(rows):
        return rows
    rows = rows[np.array([row == header for row in body[rows].iter_rows()])]
    found = set(rows.tolist())
    for row in rows - 1:
        while row >= 0 and sizes[row] == 1 < len(named) - 1 and cell_type(next(filter(None, body.row(row)))) == "word":
            found.add(int(row))
            row -= 1
    return np.array(sorted(found), np.int64)


def first_table_height(cells: pl.DataFrame, rows: Rows, apart: NDArray[np.bool_], expected: Expectation) -> int:
    """How many rows come before an empty row that is followed by another header."""
    for gap in np.flatnonzero(apart)[-_MAX_GAPS:].tolist():
        after = cells[rows[gap : gap + 8]].rows()
        titles = next((index for index, row in enumerate(after) if filled(row) > 1), len(after))
        if gap < 3 or len(after) < titles + 2 or expected.share_named(after[titles]) > 0.5:
            continue
        names = list(filter(None, after[titles]))
        lower, values = HeadSample(after[titles:]), sum(cell_type(name) != "word" for name in names)
        if len(set(names)) < len(names) or (values and not (values > 1 and names_periods(lower, 0))):
            continue
        upper = HeadSample(cells[rows[: min(gap, MAX_ROWS_ABOVE)]].rows())
        width = max(map(filled, upper.rows))
        # A short block above a much longer table is an export's metadata or a summary.
        is_preamble = gap < MAX_ROWS_ABOVE and len(rows) - gap > (gap if width <= 2 else 3 * gap)
        if is_preamble or after[titles] in upper.rows or sum(filled(row) > 1 for row in upper.rows) < 3:
            continue
        header_like = 2 if values else upper.count_mismatches(after[titles]) + lower.count_mismatches(after[titles]) / 2
        unlike = bool(titles) + (len(names) != width) + (lower.value_columns != upper.value_columns)
        if header_like and header_like + unlike >= 2:
            return int(gap)
    return len(rows)


def count_footnotes(
    body: pl.DataFrame, apart: NDArray[np.bool_], lengths: NDArray[np.int64], sample: HeadSample
) -> int:
    """How many of the last rows are footnotes. A row with only its first cell is data, without other evidence."""
    rows = body.tail(_MAX_NOTE_ROWS + 1).rows()
    offset = body.height - len(rows)
    sparse = len(rows)
    while sparse > 1 and _could_be_note(rows[sparse - 1], sample):
        sparse -= 1
    if sparse == 1 and _could_be_note(rows[0], sample):
        return 0  # all the rows are like that, as in a file whose other column is yet to be predicted
    for index in range(sparse, len(rows)):
        row, at = rows[index], offset + index
        position, cell = next((position, cell) for position, cell in enumerate(row) if cell)
        above = [other[position] or "" for other in rows[:sparse]]
        if _NOTE_START.match(cell) and not any(map(_NOTE_START.match, above)):
            return len(rows) - index
        longest = max(len(other[position] or "") for other in [*rows[:sparse], *sample.rows[1 : len(sample.rows) // 2]])
        is_alone = filled(row) == 1 or cell.endswith((":", "："))
        is_apart = apart[at] and sparse > 1 and not apart[offset + sparse - 1]
        is_apart &= sum(other[position] == cell for other in rows) == 1  # a categorical level would recur
        evidence = (
            position in sample.value_columns and (position == 0 or all(other[0] for other in rows[:sparse])),
            is_apart and (is_alone or sample.value_columns),
            lengths[at] == 1 < lengths[:at].min(),
            is_alone and len(cell) > max(2 * longest, 15),
            is_alone and _CAPTION.match(cell) and not any(map(_CAPTION.match, above)),
            re.match(TOTAL, next(filter(None, rows[index - 1]))),
        )
        if len(row) > 1 and any(evidence):
            return len(rows) - index
    return 0


def _could_be_note(row: Row, sample: HeadSample) -> bool:
    first = next(filter(None, row))
    if len(row) == 1 and not sample.value_columns:
        return False  # any sentence may be a cell of a list
    if _NOTE_START.match(first) and not sample.count_values(row):
        return filled(row) <= max(3, len(row) / 2)
    if re.match(TOTAL, first) or cell_type(first) == "blank" or len(row) == 1:
        return False
    if first.endswith((":", "：")) and filled(row) == 2 < len(row):
        return True
    shared = (
        cell == own for other in sample.rows if other != row for cell, own in zip(row, other, strict=True) if cell
    )
    if filled(row) > 1 and any(shared):
        return False  # a data row with a stray word, since it shares a level with other rows
    return not sample.count_values(row) and filled(row) <= (max(2, len(row) / 2) if sample.value_columns else 1)
