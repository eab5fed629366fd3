"""Figures as journals print them, several to a cell."""

import math
from collections.abc import Sequence

from haogua.phrases import Phrase

ABSENT = "—"
_MAX_DECIMALS = 8
_LARGEST_IN_FULL = 1e9


def with_intervals(rows: Sequence[Sequence[float]], *, is_ratio: bool) -> list[str]:
    """Each estimate and its two ends, such as `1.52 (1.10, 2.09)`, all with the same decimals."""
    decimals = max(_decimals_for(*row, is_ratio=is_ratio) for row in rows)
    texts = [[_ratio(number, decimals) if is_ratio else _fixed(number, decimals) for number in row] for row in rows]
    return [estimate if low == ABSENT else f"{estimate} ({low}, {high})" for estimate, low, high in texts]


def _decimals_for(estimate: float, low: float, high: float, *, is_ratio: bool) -> int:
    """Enough to show an interval's width, and one more if an end would print as no effect."""
    if math.isnan(low):
        return 0 if math.isnan(estimate) else _decimals(abs(estimate), 2)
    decimals = _decimals(2 * (high - low), 2 if is_ratio or high - low < 100 else 0)
    return decimals + any(round(end, decimals) == is_ratio for end in (low, high))


def mean_and_deviation(mean: float, deviation: float) -> str:
    decimals = _decimals(deviation / 10, 0)
    return f"{_fixed(mean, decimals)} ({_fixed(deviation, decimals)})"


def median_and_quartiles(low: float, median: float, high: float) -> str:
    is_whole = all(float(number).is_integer() for number in (low, median, high))
    decimals = 0 if is_whole else _decimals((high - low or abs(median)) / 10, 0)
    return f"{_fixed(median, decimals)} ({_fixed(low, decimals)}, {_fixed(high, decimals)})"


def count_and_share(count: int, share: float) -> str:
    return f"{count:,} ({100 * share:.1f})"


def p_phrase(p_value: float) -> Phrase:
    return Phrase("regress.p_below") if p_value < 0.001 else Phrase("regress.p_equals", p=p_value)


def _decimals(size: float, least: int) -> int:
    """Enough to give `size` two significant digits."""
    return min(max(1 - math.floor(math.log10(size)), least), _MAX_DECIMALS) if 0 < size < math.inf else least


def _ratio(number: float, decimals: int) -> str:
    return _fixed(number, decimals) if round(number, decimals) else f"{number:.1g}".replace("-", "−")


def _fixed(number: float, decimals: int) -> str:
    if not math.isfinite(number):
        return ABSENT if math.isnan(number) else "∞"
    is_extreme = abs(number) >= _LARGEST_IN_FULL or (decimals == _MAX_DECIMALS and 0 < abs(number) < 1e-6)
    return (f"{number:.2e}" if is_extreme else f"{number:z,.{decimals}f}").replace("-", "−")
