"""Rows among or below the data that are not data: repeated headers, notes and totals."""

import re
from collections.abc import Callable, Iterator
from itertools import takewhile
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from haogua.tables.reading.missing import blank_where
from haogua.tables.reading.numbers import parse_numbers
from haogua.tables.reading.shapes import Row, Sample, filled, shape_of

_MOST_NOTE_ROWS = 50
_NOTE_START = re.compile(
    r"(?i)(?:注|备注|附注|说明|注释|注意|(?:数据|资料)?来源|制表人?|填表人|审核人?|单位|sources?|notes?|remarks?)\s*\d*\s*[:：]"
    r"|[(（]?以下空白|[*※©]|# |```|\(\d+ rows?|(?:generated|exported|printed|prepared) (?:on|by|at)\b"
)
_SUM_LABEL = (
    r"合\s*计|总\s*计|小\s*计|共\s*计|合\s*計|總\s*計|总\s*和|汇\s*总|(?:grand |sub-? ?)?totals?|sum|gesamt|summe"
)
_TOTAL = rf"(?i)^(?:{_SUM_LABEL})\s*(?:[(（].*[)）])?[:：]?(?:\s*共?\d+[人户条笔项家个])?$"
# A spreadsheet's subtotals and pivot tables put the group's name first: "East Total", "销售部 汇总".
_GROUP_TOTAL = r"(?i)^(.+?)(?:\s*(?:合计|总计|小计|汇总|合計|小計)|\s+(?:sub-?)?total)$"
_AVERAGE = r"(?i)^(?:平均[值分数]?|均[值分]|average|avg\.?|mean)[:：]?$"
_STATISTICS: dict[str, Callable[[NDArray[np.float64]], Any]] = {
    _AVERAGE: np.mean,
    r"(?i)^(?:中位数|median)[:：]?$": np.median,
    r"(?i)^(?:最[高大][值分]?|max(?:imum)?)[:：]?$": np.max,
    r"(?i)^(?:最[低小][值分]?|min(?:imum)?)[:：]?$": np.min,
}
_LABEL_COLUMNS = 3
_ROUNDING = 0.005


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


def count_notes_below(body: pl.DataFrame, lines: NDArray[np.int64], lengths: NDArray[np.int64], sample: Sample) -> int:
    """How many of the last rows are notes. A row that has only its first cell is data, unless something says not."""
    rows = body.tail(_MOST_NOTE_ROWS + 1).rows()
    offset = body.height - len(rows)
    sparse = len(rows)
    while sparse > 1 and _could_be_note(rows[sparse - 1], sample):
        sparse -= 1
    if sparse == 1 and filled(rows[0]) == 1:
        return 0  # all the rows are like that, as in a file whose other column is yet to be predicted
    for index in range(sparse, len(rows)):
        row, at = rows[index], offset + index
        position, cell = next((position, cell) for position, cell in enumerate(row) if cell)
        if _NOTE_START.match(cell) and not any(_NOTE_START.match(other[position] or "") for other in rows[:sparse]):
            return len(rows) - index
        longest = max(len(other[position] or "") for other in [*rows[:sparse], *sample.rows[1 : len(sample.rows) // 2]])
        first = next(filter(None, rows[index - 1]))
        signs = (
            position == 0 and position in sample.value_columns,
            lines[at] > lines[at - 1] + 1
            and sparse > 1
            and lines[offset + sparse - 1] == lines[offset + sparse - 2] + 1,
            lengths[at] == 1 < lengths[:at].min(),
            len(cell) > max(2 * longest, 15),
            re.match(_TOTAL, first),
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
    if re.match(_TOTAL, first) or shape_of(first) != "word" or len(row) == 1:
        return False
    return filled(row) == 1 or (first.endswith((":", "：")) and filled(row) == 2 < len(row))


def total_rows(body: pl.DataFrame, sample: Sample, levels: set[str]) -> NDArray[np.int64]:
    """Rows that sum up the others: totals, the subtotals of groups, and closing averages and extremes."""
    if body.height < 2 or body.width < 2:
        return np.empty(0, np.int64)
    labels = body.select(pl.coalesce(body.columns[:_LABEL_COLUMNS])).to_series()
    labels = blank_where(labels, labels.is_in(list(levels))) if levels else labels
    statistics = _closing_statistics(body, labels, sample)
    end = body.height - len(statistics)
    body, labels = body.head(end), labels.head(end)
    totals = _plain_totals(body, labels.clone(), sample, levels)
    return np.concatenate([np.union1d(totals, _group_totals(body, labels, totals, sample)), statistics])


def _closing_statistics(body: pl.DataFrame, labels: pl.Series, sample: Sample) -> NDArray[np.int64]:
    """The last rows, if they are labelled as the mean, the highest and so on, and their numbers are just that."""
    closing = []
    for label in labels.tail(len(_STATISTICS) + 1).reverse():
        statistic = next((each for name, each in _STATISTICS.items() if re.match(name, label or "")), None)
        if statistic is None and not re.match(_TOTAL, label or ""):
            break
        closing.append(statistic)
    n_data, last = body.height - len(closing), list(filter(None, takewhile(bool, closing)))
    agreeing, stated = np.zeros(len(last)), np.zeros(len(last))
    for numbers in _number_columns(body, sample) if last and n_data > 2 else ():
        data, written = numbers[:n_data][np.isfinite(numbers[:n_data])], numbers[::-1][: len(last)]
        if len(data) and np.ptp(data):
            agreeing += np.isclose(written, [statistic(data) for statistic in last], _ROUNDING, _ROUNDING)
            stated += np.isfinite(written)
    count = int(np.cumprod(agreeing > stated / 2).sum())
    return np.arange(body.height - count, body.height)


def _group_totals(
    body: pl.DataFrame, labels: pl.Series, totals: NDArray[np.int64], sample: Sample
) -> NDArray[np.int64]:
    """Rows labelled as the total of a group that the table has, whose numbers add up the rows since the last total."""
    rows = labels.str.contains(_GROUP_TOTAL).arg_true().to_numpy().astype(np.int64)
    if len(rows):
        groups = pl.concat(body.get_columns()[:_LABEL_COLUMNS]).unique()
        rows = rows[labels.gather(rows).str.extract(_GROUP_TOTAL).is_in(groups.implode()).to_numpy()]
    if not len(rows):
        return rows
    rows = np.union1d(rows, totals)
    return np.compress(_share_adding_up(body, rows, sample, _ROUNDING) > 0.5, rows)


def _plain_totals(body: pl.DataFrame, labels: pl.Series, sample: Sample, levels: set[str]) -> NDArray[np.int64]:
    """Rows labelled as a total that end the table or add up the others. Total is also a company, and a level."""
    # The last row may have been numbered along with the rest.
    last = [cell for cell in body.row(-1)[:_LABEL_COLUMNS] if cell and shape_of(cell) == "word"]
    labels = labels.scatter(body.height - 1, last[0]) if last else labels
    labelled = labels.str.contains(f"{_TOTAL}|{_AVERAGE}") & ~labels.is_in(list(levels))
    rows = labelled.arg_true().to_numpy().astype(np.int64)
    if not len(rows):
        return _unlabelled_total(body, sample)

    label_is_alone = np.array(
        [
            sum(shape_of(cell) == "word" for cell in row) == 1 and (sample.value_columns or filled(row) == 1)
            for row in body[rows].iter_rows()
        ],
        bool,
    )
    names = labels.gather(rows)
    at_end = rows == body.height - len(rows) + np.arange(len(rows))
    closing = at_end & names.is_unique().to_numpy() & label_is_alone
    is_sum = names.str.contains(_TOTAL).to_numpy()
    # "Average" is a common rating, so it must come with a total, or stand where a number or a date should.
    misplaced = body[rows, 0].is_not_null().to_numpy() & (0 in sample.value_columns)
    closing &= is_sum | (closing & is_sum).any()
    totals = closing | (misplaced & label_is_alone)
    if (is_sum & ~totals).any():
        totals |= is_sum & (_share_adding_up(body, rows, sample, _ROUNDING) >= 0.5)
    return np.compress(totals, rows)


def _unlabelled_total(body: pl.DataFrame, sample: Sample) -> NDArray[np.int64]:
    """A last row that alone lacks its first cell, and whose every number is the sum of its column."""
    row, last = np.array([body.height - 1]), body.row(-1)
    suspect = body.height > 3 and last[0] is None and body.to_series().null_count() == 1 and not sample.words(last)
    return row if suspect and _share_adding_up(body, row, sample, 1e-9)[0] == 1 else row[:0]


def _share_adding_up(
    body: pl.DataFrame, rows: NDArray[np.int64], sample: Sample, tolerance: float
) -> NDArray[np.float64]:
    """The share of each row's numbers that are the sum of all other rows, or of those since the last total."""
    agreeing, stated = np.zeros(len(rows)), np.zeros(len(rows))
    for numbers in _number_columns(body, sample):
        totals = numbers[rows]
        numbers[rows] = 0
        running = np.cumsum(np.where(np.isfinite(numbers), numbers, 0))
        since_last = np.diff(running[rows], prepend=0)
        counts = np.isfinite(totals) & (totals != 0)
        agreeing += counts & (np.isclose(totals, running[-1], tolerance) | np.isclose(totals, since_last, tolerance))
        stated += counts
    return agreeing / np.maximum(stated, 1)


def _number_columns(body: pl.DataFrame, sample: Sample) -> Iterator[NDArray[np.float64]]:
    positions = [position for position, shape in sample.value_columns.items() if shape == "number"]
    return (_as_numbers(body.to_series(position)) for position in positions[:20])


def _as_numbers(cells: pl.Series) -> NDArray[np.float64]:
    numbers = cells.cast(pl.Float64, strict=False)
    if numbers.null_count() > cells.null_count():
        distinct = cells.drop_nulls().unique()
        parsed = min(parse_numbers(distinct).by_mark.values(), key=pl.Series.null_count)
        numbers = cells.replace_strict(distinct, parsed, default=None, return_dtype=pl.Float64)
    return numbers.to_numpy(writable=True)
