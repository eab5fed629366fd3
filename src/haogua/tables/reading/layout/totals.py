"""Detecting rows of totals, subtotals and statistics by checking their arithmetic against the other rows.

A row can match by chance, so evidence is measured in digits, as −log₁₀ of the probability of a chance match: 3 means
about one in a thousand. A row needs less evidence if it also has a cue, such as the label "Total".
"""

import re
from collections import defaultdict
from enum import IntEnum
from typing import NamedTuple, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray

from haogua.tables.reading.layout.sample import HeadSample, cell_type
from haogua.tables.reading.parsing.numbers import parse_numbers

Numbers: TypeAlias = NDArray[np.float64]
Rows: TypeAlias = NDArray[np.int64]

_SUM = r"[合总總小共]\s*[计計]|总\s*和|汇\s*总|\b(?:(?:grand |sub-? ?)?totals?|sum|gesamt|summe)"
_AFTER_LABEL = r"\s*(?:[(（].*[)）])?[:：]?(?:\s*共?\d+[人户条笔项家个])?$"
TOTAL = rf"(?i)^(?:{_SUM}){_AFTER_LABEL}"
_LABEL = (
    rf"(?i)(?:{_SUM}|平均[值分数]?|均[值分]|中位数|标准差|最[高大低小][值分]?"
    rf"|\b(?:average|avg\.?|mean|median|std|max(?:imum)?|min(?:imum)?|highest|lowest)){_AFTER_LABEL}"
)
_ALSO_A_NAME = re.compile(r"(?i)total|sum|汇总")
_EDGE = 10  # the most rows of statistics above or below the data
_PROBED_ROWS = 500
_MAX_COLUMNS = 12
_ROUNDING = 0.005


class Cue(IntEnum):
    """What, apart from its numbers, suggests that a row is a total."""

    NONE = 0
    ODD = 1
    """It lacks a cell that every data row has, has a word among numbers, or follows an empty row."""
    REPEATED = 2
    """Its label is in other rows too. That is so of subtotals, but also of a rating such as "average"."""
    LABEL = 3
    SURE = 4
    """Its only word is a label that no data row could have."""


_MIN_EVIDENCE = {Cue.NONE: 3.5, Cue.REPEATED: 3.5, Cue.ODD: 1.5, Cue.LABEL: 0.0}
_MIN_FOR_SUBTOTALS, _MIN_PER_SUBTOTAL = 5, 1.75


class TableBody(NamedTuple):
    """The rows below a header. `apart` marks those that come after an empty row, and `levels` are a model's."""

    cells: pl.DataFrame
    lines: Rows
    apart: NDArray[np.bool_]
    sample: HeadSample
    levels: set[str]

    def numbers(self, rows: Rows | slice = slice(None)) -> Numbers:
        positions = [position for position, kind in self.sample.value_columns.items() if kind == "number"]
        columns = [_as_numbers(self.cells.to_series(position)[rows]) for position in positions[:_MAX_COLUMNS]]
        return np.array(columns).reshape(len(columns), len(self.lines[rows])).T

    def cues(self) -> NDArray[np.uint8]:
        cells, height, values = self.cells, self.cells.height, self.sample.value_columns
        cues = np.zeros(height, np.uint8)
        if cells.width < 2 or height < 2:
            return cues
        positions = [at for at in range(cells.width) if at < 3 or at not in values][: 2 * _MAX_COLUMNS]
        for column in (cells.to_series(at) for at in positions if at == 0 or values.get(at) != "number"):
            if 0 < column.null_count() <= min(2 * _EDGE, height - 2):
                blanks, order = column.is_null().arg_true().to_numpy(), np.arange(column.null_count())
                if ((blanks == order) | (blanks == height - len(order) + order)).all():
                    cues[blanks] = Cue.ODD
        if 0 < len(gaps := np.flatnonzero(self.apart[1:]) + 1) <= 2 and gaps[-1] >= height - _EDGE:
            cues[gaps[gaps >= height - _EDGE][0] :] = Cue.ODD

        labelled = cells.select(pl.coalesce(cells.columns[:3]).str.contains(_LABEL)).to_series()
        rows = np.union1d(labelled.arg_true().to_numpy().astype(np.int64), np.r_[:_EDGE, -_EDGE:0] % height)
        labels = defaultdict(list)
        for row, own in zip(rows, cells[rows, positions].iter_rows(), strict=True):
            words = {at: cell for at, cell in zip(positions, own, strict=True) if cell_type(cell) == "word"}
            is_odd = len(words) <= 1 and bool(cues[row] or values.keys() & words.keys())
            label = next((word for word in words.values() if re.search(_LABEL, word) and word not in self.levels), "")
            if len(words) == 1 and re.match(TOTAL, label) and (is_odd or not _ALSO_A_NAME.fullmatch(label)):
                cues[row] = Cue.SURE
            elif label and (len(words) <= 2 or re.search(f"(?i){_SUM}", label)):
                labels[label].append(row)
            else:
                cues[row] = is_odd
        for alike in labels.values():
            cues[alike] = Cue.LABEL if len(alike) == 1 else Cue.REPEATED
        return cues

    def is_suspect(self, cues: NDArray[np.uint8]) -> bool:
        """A cheap screen on a few rows, which spares most tables the full search."""
        if cues.any():
            return True
        probe = self.numbers(np.union1d(_probed(len(cues)), np.arange(min(len(cues), _PROBED_ROWS))))
        head = np.nan_to_num(probe[:_PROBED_ROWS])
        for terms in (own for own in (head, head[1:]) if len(own) > 2):  # the first group of subtotals
            sums = np.cumsum(terms, 0)[1:-1]
            if ((np.isclose(terms[2:], sums) | np.isclose(2 * terms[0], sums + terms[2:])) & (abs(sums) >= 10)).any():
                return True
        return bool(_stands_out(probe).any() or _stands_out(probe[::-1]).any())


def find_total_rows(body: TableBody) -> Rows:
    cues = body.cues()
    return totals_among(body.numbers(), cues) if body.is_suspect(cues) else np.empty(0, np.int64)


def totals_among(numbers: Numbers, cues: NDArray[np.uint8]) -> Rows:
    """The rows that summarise others. Subtotals are removed first, since a grand total sums the remaining rows."""
    rows = np.arange(len(cues))
    rows = np.delete(rows, _labelled_subtotals(numbers, np.flatnonzero(cues >= Cue.REPEATED)))
    while len(found := _subtotals(numbers[rows])):
        rows = np.delete(rows, found)
    sure = cues[rows] == Cue.SURE
    rows = rows if sure.all() else rows[~sure]
    for _ in ("below", "above"):
        # Rows without a number that lie past the statistics are notes.
        end = len(rows) - int(np.isfinite(numbers[rows[::-1][:_EDGE]]).any(1).argmax())
        own = numbers[rows[:end]], cues[rows[:end]]
        # Statistics at one end leave out a total at the other.
        count = _count_closing(*own) or (_count_closing(own[0][1:], own[1][1:]) if end > 3 else 0)
        rows = rows[: end - count if count else None][::-1]
    return np.delete(np.arange(len(cues)), rows)


def _labelled_subtotals(numbers: Numbers, rows: Rows) -> Rows:
    """The labelled `rows` that equal the sum or mean of their group, or the grand total; none unless most do."""
    if not len(rows):
        return rows
    agreeing, grouped = np.zeros((2, len(rows)), int)
    for column in numbers.T:
        written, is_term = column[rows], np.isfinite(column)
        is_term[rows] = False
        groups = np.add.reduceat(np.r_[0, np.where(is_term, column, 0)], np.r_[0, rows + 1])
        sizes = np.add.reduceat(np.r_[0, is_term], np.r_[0, rows + 1])
        sums, terms = (np.array([own[:-1], own[1:], np.full(len(rows), own.sum())]) for own in (groups, sizes))
        is_sum = np.isclose(written, sums, _ROUNDING)
        is_mean = (terms > 1) & (abs(written - sums / np.maximum(terms, 1)) <= np.minimum(_precision(written), 0.1) / 2)
        stated = np.isfinite(written) & (written != 0)
        agreeing += np.where((is_sum | is_mean).any(0), 1, -1) * stated
        grouped += stated & ((is_sum & (terms > 1)) | (is_mean & (written % 1 != 0) & (len(rows) > 1))).any(0)
    found = (agreeing >= 0) & ((agreeing > 0) | (grouped > 0))
    return rows[found] if found.mean() > 0.5 and grouped[found].any() else rows[:0]


def _subtotals(numbers: Numbers) -> Rows:
    """Unlabelled subtotals: rows that partition the table into groups, each the sum of the group above or below it."""
    terms, order = np.nan_to_num(numbers), np.arange(len(numbers))
    for rows in (order, order[1:], order[::-1], order[-2::-1]):  # a grand total may come first
        found, evidence, start = [], 0.0, 0
        while size := _group_size(terms, rows[start:]):
            group = terms[rows[start : start + size]]
            evidence += _sum_evidence(terms[rows[start + size]], group)[abs(group.sum(0)) > abs(group).max(0)].sum()
            found.append(start + size)
            start += size + 1
        is_convincing = len(found) > 1 and evidence >= max(_MIN_FOR_SUBTOTALS, _MIN_PER_SUBTOTAL * len(found))
        if is_convincing and len(rows) - start <= np.diff([-1, *found]).max():
            return rows[found]
    return order[:0]


def _group_size(terms: Numbers, rows: Rows) -> int:
    """How many rows come before one that is their sum in most columns; 0 if none is."""
    for length in (64, 4096, len(rows)):
        window = terms[rows[:length]]
        sums, written = np.cumsum(window, 0)[:-1], window[1:]
        equal = (abs(written - sums) <= 1e-9 * abs(sums)) & (written != 0)
        sizes = np.flatnonzero(equal.any(1) & (2 * equal.sum(1) >= (written != 0).sum(1))) + 1
        if len(sizes) or length >= len(rows):
            break
    return int(min(sizes, key=lambda size: (size == 1, size), default=0))  # two equal rows may just be data


def _count_closing(numbers: Numbers, cues: NDArray[np.uint8]) -> int:
    """How many of the last rows are statistics of the rows before them."""
    stands_out = _stands_out(numbers[_probed(len(numbers))])
    for count in range(min(_EDGE, len(numbers) - 2), 0, -1):
        if cues[-count] or stands_out[-count]:
            data, closing = np.sort(numbers[:-count], 0), numbers[-count:]
            first, surplus = _totals_by_level(closing, data) if cues[-count] else (0, 0.0)
            for at in range(first, count):
                row, cue = closing[at], Cue(cues[at - count])
                evidence = _evidence(row, cue, data) - _MIN_EVIDENCE[cue]
                # What follows a statistic and looks unlike data is another, such as a standard error.
                outside = (row < data[0]) | (row > np.fmax.reduce(data))
                is_unusual = cue in (Cue.ODD, Cue.LABEL) or 2 * outside.sum() > np.isfinite(row).sum()
                surplus += max(evidence, -_MIN_EVIDENCE[Cue.NONE]) if at and is_unusual else evidence
                if surplus == -np.inf:
                    break
            if surplus >= 0:
                return count
    return 0


def _totals_by_level(closing: Numbers, data: Numbers) -> tuple[int, float]:
    """How many closing rows are per-level totals that sum to the grand total, and the surplus evidence for that."""
    sums, terms = np.nancumsum(closing, 0), np.nan_to_num(data)
    equal = np.isclose(sums, terms.sum(0), 1e-9) & (sums != 0)
    for at in np.flatnonzero(2 * equal.sum(1) > np.isfinite(closing).sum(1)).tolist():
        if 0 < at < len(data) / 2 and (surplus := _sum_evidence(sums[at], terms).sum() - _MIN_FOR_SUBTOTALS) >= 0:
            return at + 1, float(surplus)
    return 0, 0.0


def _stands_out(numbers: Numbers) -> NDArray[np.bool_]:
    """Which of the last rows are far larger than the earlier rows, have more decimals, or equal their mean."""
    if len(numbers) < 3:
        return np.zeros(0, bool)
    units, before = _precision(numbers), numbers[1:-1]
    usual = abs(before[_EDGE:-_EDGE] if len(before) > 3 * _EDGE else before)
    far = abs(numbers[2:]) > 2 * np.fmin(np.fmax.accumulate(abs(before)), np.fmax.reduce(usual))
    finer = units[2:] < np.fmin.accumulate(units[1:-1])
    means = np.nancumsum(numbers, 0) / np.maximum(np.cumsum(np.isfinite(numbers), 0), 1)
    central = abs(numbers[2:] - means[1:-1]) <= np.minimum(units[2:], 1) / 2
    stands_out: NDArray[np.bool_] = (far | finer).any(1) | (central.any(1) & (central | np.isnan(numbers[2:])).all(1))
    return stands_out[-_EDGE:]


def _evidence(row: Numbers, cue: Cue, data: Numbers) -> float:
    """The evidence that a row is a statistic of `data`, whose columns are sorted; minus infinity if it is not."""
    stated = np.isfinite(row) & np.isfinite(data[0])
    if not stated.any():
        return -np.inf
    row, data, is_marked = row[stated], data[:, stated], cue in (Cue.ODD, Cue.LABEL)
    count, columns = np.isfinite(data).sum(0), np.arange(len(row))
    places = np.array([[0], [0.25], [0.5], [0.75], [1]]) * (count - 1)
    below, above = data[places.astype(int), columns], data[np.ceil(places).astype(int), columns]
    quantiles = below + places % 1 * (above - below)
    low, high, total = quantiles[0], quantiles[-1], np.nansum(data, 0)
    is_row_number = (high - low == count - 1) & (high < row) & (row <= high + _EDGE) & (count > 2)

    far = abs(row) > 2.05 * np.maximum(high, -low)  # each term of a doubling series is near the sum of the others
    adds = np.isclose(row, total, _ROUNDING) & (row != 0) & ((abs(data) > 0).sum(0) > 1) & (far | is_marked)
    against = ~adds & ~is_row_number & ((row < low) | (row > high))  # a rate lies within the data's range
    if adds.sum() > against.sum() and (is_marked or 3 * adds.sum() >= len(row)):
        return float(_sum_evidence(row, np.nan_to_num(data))[adds].sum())
    if cue == Cue.LABEL and far.all():
        return 0.0  # the total of a longer table

    variance, unit = np.nanvar(data, 0), np.minimum(_precision(row), 1)
    variances = np.array([variance, variance * count / np.maximum(count - 1, 1)])
    statistics = np.array([total / count, *np.sqrt(variances), *variances, count, high - low, *quantiles])
    informative = (high > low) & ~is_row_number
    equal = (abs(row - statistics) <= unit * 0.5001) & informative
    step = np.fmax(unit, np.fmin(_precision(row), np.fmin.reduce(_precision(data[_probed(len(data))]))))
    probability = np.clip((data == row).sum(0) / count, step / np.maximum(high - low, step), 1)
    evidence = equal @ -np.log10(probability)
    if not is_marked:
        evidence[-len(quantiles) - 1 :] = 0  # sorted rows often end in a tie
    fits = equal.sum(1) > informative.sum() * (0.5 if cue == Cue.LABEL else 0.79)
    return float(evidence[fits].max(initial=-np.inf))


def _sum_evidence(row: Numbers, terms: Numbers) -> Numbers:
    error = np.maximum(2 * abs(row - terms.sum(0)), _precision(terms[_probed(len(terms))]).min(0))
    evidence: Numbers = np.log10(np.maximum(abs(row) / error * (terms != 0).sum(0), 1))
    return np.where(np.isclose(row, terms.sum(0), _ROUNDING), evidence, 0)


def _precision(numbers: Numbers) -> Numbers:
    """The place of each number's last digit: 0.01 for 2.75, and 100 for 1200."""
    places = 10.0 ** np.arange(-7, 7)
    scaled = numbers[..., None] / places
    units: Numbers = np.where(abs(scaled - scaled.round()) <= 1e-13 * abs(scaled), places, places[0]).max(-1)
    return np.where(np.isnan(numbers), np.nan, units)


def _probed(height: int) -> Rows:
    return np.union1d(np.arange(0, height, height // _PROBED_ROWS + 1), np.r_[:_EDGE, -_EDGE:0] % height)


def _as_numbers(cells: pl.Series) -> Numbers:
    numbers = cells.cast(pl.Float64, strict=False)
    # A few labels don't call for the full parser, but 1,200 does.
    if numbers.null_count() > cells.null_count() and cells.filter(numbers.is_null()).str.contains(r"\d").any():
        distinct = cells.drop_nulls().unique()
        parsed = min(parse_numbers(distinct).by_mark.values(), key=pl.Series.null_count)
        numbers = cells.replace_strict(distinct, parsed, default=None, return_dtype=pl.Float64)
    values = numbers.to_numpy()
    return np.where(abs(values) < 1e100, values, np.nan)
