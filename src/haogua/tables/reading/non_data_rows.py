"""What stands among or below the data and is not data: repeated headers, notes and a second table."""

import re

import numpy as np
import polars as pl
from numpy.typing import NDArray

from haogua.tables.reading.expectation import Expectation
from haogua.tables.reading.header import MOST_ROWS_ABOVE, names_periods
from haogua.tables.reading.shapes import Row, Sample, filled, shape_of
from haogua.tables.reading.summaries import TOTAL

_MOST_NOTE_ROWS = 50
_MOST_GAPS = 20
_NOTE_START = re.compile(
    r"(?i)(?:注|备注|附注|说明|注释|注意|(?:数据|资料)?来源|制表人?|填表人|审核人?|单位|sources?|(?:foot)?notes?|remarks?)"
    r"\s*\d*\s*(?:[:：]|$)|[(（]?以下空白|[*※©]|# |```|\(\d+ rows?"
    r"|(?:generated|exported|printed|prepared) (?:on|by|at)\b"
)
_CAPTION = re.compile(r"\D{1,20}(?:: |：)")  # "Source: …" in any language


def repeated_headers(body: pl.DataFrame, header: Row, sizes: NDArray[np.int64]) -> NDArray[np.int64]:
    """The header again, as in joined files or printed pages, and the titles directly above it."""
    named = [(key, name) for key, name in zip(body.columns, header, strict=True) if name]
    rows = (body[named[0][0]] == named[0][1]).arg_true().to_numpy().astype(np.int64)
    if not len(rows):
        return rows
    rows = rows[np.array([row == header for row in body[rows].iter_rows()])]
    found = set(rows.tolist())
    for row in rows - 1:
        while row >= 0 and sizes[row] == 1 < len(named) - 1 and shape_of(next(filter(None, body.row(row)))) == "word":
            found.add(int(row))
            row -= 1
    return np.array(sorted(found), np.int64)


def first_table_height(
    cells: pl.DataFrame, rows: NDArray[np.int64], apart: NDArray[np.bool_], expected: Expectation
) -> int:
    """How many rows come before an empty row that is followed by another header."""
    for gap in np.flatnonzero(apart)[-_MOST_GAPS:].tolist():
        after = cells[rows[gap : gap + 8]].rows()
        titles = next((index for index, row in enumerate(after) if filled(row) > 1), len(after))
        if gap < 3 or len(after) < titles + 2 or expected.share_named(after[titles]) > 0.5:
            continue
        names = list(filter(None, after[titles]))
        lower, values = Sample(after[titles:]), sum(shape_of(name) != "word" for name in names)
        if len(set(names)) < len(names) or (values and not (values > 1 and names_periods(lower, 0))):
            continue
        upper = Sample(cells[rows[: min(gap, MOST_ROWS_ABOVE)]].rows())
        width = max(map(filled, upper.rows))
        # Details of an export, or a short summary, stand above a much longer table.
        is_preamble = gap < MOST_ROWS_ABOVE and len(rows) - gap > (gap if width <= 2 else 3 * gap)
        if is_preamble or after[titles] in upper.rows or sum(filled(row) > 1 for row in upper.rows) < 3:
            continue
        headlike = 2 if values else upper.count_misfits(after[titles]) + lower.count_misfits(after[titles]) / 2
        unlike = bool(titles) + (len(names) != width) + (lower.value_columns != upper.value_columns)
        if headlike and headlike + unlike >= 2:
            return int(gap)
    return len(rows)


def count_notes_below(body: pl.DataFrame, apart: NDArray[np.bool_], lengths: NDArray[np.int64], sample: Sample) -> int:
    """How many of the last rows are notes. A row that has only its first cell is data, unless something says not."""
    rows = body.tail(_MOST_NOTE_ROWS + 1).rows()
    offset = body.height - len(rows)
    sparse = len(rows)
    while sparse > 1 and _could_be_note(rows[sparse - 1], sample):
        sparse -= 1
    if sparse == 1 and _could_be_note(rows[0], sample):
        return 0  # all the rows are like that, as in a file whose other column is yet to be predicted
    for index in range(sparse, len(rows)):
        row, at = rows[index], offset + index
        position, cell = next((position, cell) for position, cell in enumerate(row) if cell)
        if _NOTE_START.match(cell) and not any(_NOTE_START.match(other[position] or "") for other in rows[:sparse]):
            return len(rows) - index
        longest = max(len(other[position] or "") for other in [*rows[:sparse], *sample.rows[1 : len(sample.rows) // 2]])
        is_alone = filled(row) == 1 or cell.endswith((":", "："))
        is_apart = apart[at] and sparse > 1 and not apart[offset + sparse - 1]
        is_apart &= sum(other[position] == cell for other in rows) == 1  # a level comes again
        signs = (
            position in sample.value_columns and (position == 0 or all(other[0] for other in rows[:sparse])),
            is_apart and (is_alone or sample.value_columns),
            lengths[at] == 1 < lengths[:at].min(),
            is_alone and len(cell) > max(2 * longest, 15),
            is_alone
            and _CAPTION.match(cell)
            and not any(_CAPTION.match(other[position] or "") for other in rows[:sparse]),
            re.match(TOTAL, next(filter(None, rows[index - 1]))),
        )
        if len(row) > 1 and any(signs):
            return len(rows) - index
    return 0


def _could_be_note(row: Row, sample: Sample) -> bool:
    first = next(filter(None, row))
    if len(row) == 1 and not sample.value_columns:
        return False  # any sentence may be a cell of a list
    if _NOTE_START.match(first) and not sample.count_values(row):
        return filled(row) <= max(3, len(row) / 2)
    if re.match(TOTAL, first) or shape_of(first) == "blank" or len(row) == 1:
        return False
    if first.endswith((":", "：")) and filled(row) == 2 < len(row):
        return True
    shared = (
        cell == own for other in sample.rows if other != row for cell, own in zip(row, other, strict=True) if cell
    )
    if filled(row) > 1 and any(shared):
        return False  # a case with a stray word, since it has a level that other cases have
    return not sample.count_values(row) and filled(row) <= (max(2, len(row) / 2) if sample.value_columns else 1)
