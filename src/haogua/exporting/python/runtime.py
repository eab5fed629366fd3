"""The functions that an exported Python file is given, as far as it calls them. They need only the standard library.

NaN stands for a missing number. `writer.py` copies their source, so each finds what it needs by the names below.
"""

import datetime
import sys
import unicodedata
from array import array
from binascii import a2b_base64
from itertools import accumulate
from math import dist, exp, inf, nan, tanh
from operator import mul
from typing import Any


def _unpack(code: str, text: str) -> Any:
    numbers = array(code, a2b_base64(text))
    if sys.byteorder == "big":
        numbers.byteswap()
    return numbers


def _rows(numbers: Any, count: int) -> Any:
    width, view = len(numbers) // count, memoryview(numbers)
    return [view[row * width : (row + 1) * width] for row in range(count)]


def _cell(row: Any, name: str) -> Any:
    if name not in row:
        raise ValueError(f"The row has no column {name!r}. It has {list(row)!r}.")
    cell = row[name]
    # NaN and pandas' NaT differ from themselves, and pandas' NA can't be compared.
    return None if type(cell).__name__ == "NAType" or cell != cell or cell == "" else cell


def _number(row: Any, name: str) -> float:
    cell = _cell(row, name)
    try:
        number = nan if cell is None else float(cell)
    except (TypeError, ValueError, OverflowError):
        number = inf
    if abs(number) == inf:
        raise ValueError(f"Column {name!r} needs a finite number, and has {cell!r}.")
    return number


def _boolean(row: Any, name: str) -> float:
    text = str(cell := _cell(row, name)).strip().lower()
    if cell is not None and text not in ("true", "1", "1.0", "false", "0", "0.0"):
        raise ValueError(f"Column {name!r} needs True or False, and has {cell!r}.")
    return nan if cell is None else float(text[0] in "t1")


def _days(row: Any, name: str, time_zone: Any) -> float:
    if (cell := _cell(row, name)) is None:
        return nan
    try:
        moment = datetime.datetime.fromisoformat(str(cell).strip())
    except ValueError:
        raise ValueError(f"Column {name!r} needs a date such as 2025-01-31, and has {cell!r}.") from None
    if moment.tzinfo and time_zone == "UTC":
        moment = moment.astimezone(datetime.timezone.utc)
    elif moment.tzinfo and time_zone:
        from zoneinfo import ZoneInfo

        moment = moment.astimezone(ZoneInfo(time_zone))
    return (moment.replace(tzinfo=None) - datetime.datetime(1970, 1, 1)) / datetime.timedelta(days=1)


def _time(row: Any, name: str) -> float:
    if (cell := _cell(row, name)) is None:
        return nan
    try:
        time = datetime.time.fromisoformat(str(cell).strip())
    except ValueError:
        raise ValueError(f"Column {name!r} needs a time such as 08:30:00, and has {cell!r}.") from None
    return time.hour * 3600 + time.minute * 60 + time.second + time.microsecond / 1e6


def _duration(row: Any, name: str) -> float:
    cell = _cell(row, name)
    return cell.total_seconds() if isinstance(cell, datetime.timedelta) else _number(row, name)


def _text(row: Any, name: str) -> Any:
    cell = _cell(row, name)
    if cell is None or isinstance(cell, str):
        return row[name] if isinstance(row[name], str) else None
    if type(cell).__name__ in ("bool", "bool_"):
        return "true" if cell else "false"
    return str(int(cell)) if isinstance(cell, float) and cell.is_integer() else str(cell)


def _match(text: Any, exact: Any, loose: Any, ignore_case: bool) -> Any:
    """A level's code: as it is spelled, or else without regard to width, outer spaces and perhaps case."""
    if text is None or text in exact:
        return exact.get(text, nan)
    text = unicodedata.normalize("NFKC", text).strip()
    whole, point, decimals = text.partition(".")
    digits = whole[1:] if whole.startswith(("+", "-")) else whole
    if (
        point
        and set(decimals) == {"0"}
        and digits.isascii()
        and digits.isdigit()
        and (digits == "0" or digits[0] != "0")
    ):
        text = whole
    return loose.get(text.casefold() if ignore_case else text, nan)


def _trees(cells: Any, totals: Any, trees: Any) -> Any:
    """A node's right child follows its left. At a leaf, `lefts` holds the complement of where its values start.

    A rule is twice the place in `sets` of the bits of the levels that go right, plus 1 if gaps do.
    """
    roots, firsts, features, lefts, rules, places, bounds, sets, values, width = trees
    for node, first in zip(roots, firsts):
        while (left := lefts[node]) >= 0:
            cell, rule = cells[features[node]], rules[node]
            if cell != cell:
                node = left + (rule & 1)
            elif rule < 2:
                node = left + (cell > bounds[places[node]])
            else:
                node = left + (sets[(rule >> 1) + (int(cell) >> 3)] >> (int(cell) & 7) & 1)
        for output in range(width):
            totals[first + output] += values[~left + output]
    return totals


def _product(cells: Any, weights: Any, tables: Any, bias: Any, activation: str) -> Any:
    sums = [start + sum(map(mul, own, cells)) for start, own in zip(bias, weights)]
    for table, row in zip(tables, cells[len(cells) - len(tables) :]):
        sums = [total + own for total, own in zip(sums, table[int(row)])]
    if activation == "relu":
        return [own if own > 0 else 0.0 for own in sums]
    if activation == "logistic":
        return [(1 + tanh(own / 2)) / 2 for own in sums]
    return list(map(tanh, sums)) if activation == "tanh" else sums


def _median(cells: Any, weights: Any) -> Any:
    order = sorted(range(len(cells)), key=cells.__getitem__)
    below = list(accumulate(weights[at] for at in order))
    return [next(cells[at] for at, own in zip(order, below) if own >= below[-1] / 2)]


def _kernel_sum(
    cells: Any, vectors: Any, coefficients: Any, kernel: str, gamma: float, degree: int, offset: float
) -> Any:
    if kernel == "rbf":
        values = [exp(-gamma * dist(cells, own) ** 2) for own in vectors]
    else:
        dots = [gamma * sum(map(mul, cells, own)) + offset for own in vectors]
        values = [tanh(own) if kernel == "sigmoid" else own**degree for own in dots]
    return [sum(map(mul, values, own)) for own in coefficients]


def _distance(cells: Any, point: Any, order: float) -> float:
    """Minkowski's distance, or for an order of 0 Gower's."""
    gaps = [abs(one - other) for one, other in zip(cells, point)]
    if not order:
        known = [min(gap, 1.0) for gap in gaps if gap == gap]
        return float(sum(known)) / len(known) if known else 1.0
    if order == 1:
        return float(sum(gaps))
    top = float(max(gaps))
    return top if order == inf or not top else top * float(sum((gap / top) ** order for gap in gaps) ** (1 / order))


def _neighbours(
    cells: Any, points: Any, weights: Any, totals: Any, k: int, order: float, power: int, by_distance: bool
) -> Any:
    """The points that tie for the last place share it."""
    distances = [(dist(cells, own) if order == 2 else _distance(cells, own, order)) ** power for own in points]
    ranked, reached = sorted(range(len(points)), key=distances.__getitem__), 0.0
    for last in ranked:
        if (reached := reached + weights[last]) >= k * (1 - 1e-9):
            break
    low, high, nearest = distances[last] * (1 - 1e-9), distances[last] * (1 + 1e-9), distances[ranked[0]]
    voters = [at for at in ranked if distances[at] <= high]
    left = k - sum(weights[at] for at in voters if distances[at] < low)
    tied = left / max(left, sum(weights[at] for at in voters if distances[at] >= low))
    shares = [1.0 if distances[at] < low else tied for at in voters]
    if by_distance:
        shares = [own * (nearest / distances[at] if distances[at] > nearest else 1) for at, own in zip(voters, shares)]
    total = sum(map(mul, shares, map(weights.__getitem__, voters)))
    return [sum(map(mul, shares, map(own.__getitem__, voters))) / total for own in totals]
