"""Levels that are bands of a quantity, such as `18以下`, `18-25岁` and `10+`, and their order."""

import math
import re
import unicodedata
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple, TypeVar

_Item = TypeVar("_Item")

_MAX_BANDS, _MAX_LENGTH, _MAX_WORDINGS = 100, 60, 3
_MULTIPLIERS = {"千": 1e3, "k": 1e3, "万": 1e4, "萬": 1e4, "亿": 1e8, "million": 1e6}
# In days, since one scale may run from months to years.
_PERIODS = {"分钟": 1 / 1440, "小时": 1 / 24, "天": 1, "周": 7, "月": 30, "年": 365, "岁": 365, "周岁": 365}
_PERIODS |= {"min": 1 / 1440, "hour": 1 / 24, "hr": 1 / 24, "day": 1, "week": 7, "month": 30, "year": 365, "yr": 365}
_QUANTITY = re.compile(
    r"((?:(?<![^\s(\[,<>=≤≥~])-)?(?:[0-9]{1,3}(?:,[0-9]{3})+(?![0-9])|[0-9]+)(?:\.[0-9]+)?) ?"
    rf"({'|'.join(_MULTIPLIERS)})?(?:(?<![a-z])|(?![a-z]))"  # the k of kg is no multiplier
    rf"\+? ?个?({'|'.join(sorted(_PERIODS, key=len, reverse=True))})?"
)
_TO = re.compile(r"[^\d]{0,6}(?:[-~–—〜至到]|\bto\b|\band\b)[^\d]{0,14}|_|to")
_BELOW = re.compile(
    r"[<≤]|以下|以内|之内|以前|之前|不到|不足|不满|未满|[小少低]于|不超过|-inf"
    r"|(?<![a-z])(?:under|below|less|fewer|younger|up to|at most|within|before|lt)(?![a-z])"
)
_ABOVE = re.compile(
    r"[>≥+]|以上|以后|之后|[大多高]于|超过|至少"
    r"|(?<![a-z])(?:over|above|more|greater|older|at least|plus|after|up|inf|gt)(?![a-z])"
)
_NONE = re.compile(r"无|没有|从不|从未|none|never|no")


class Band(NamedTuple):
    wording: str
    """What stands before the numbers, such as 每天 or 每周. Only bands with the same wording can be compared."""
    low: float
    high: float


def in_band_order(levels: Sequence[str]) -> list[str] | None:
    """The levels from low to high, with words such as "other" last. None unless most of them are bands."""
    if len(levels) > _MAX_BANDS or not (bands := _bands(levels)):
        return None
    others = sorted(level for level in levels if level not in bands)
    first = [level for level in others if _NONE.fullmatch(level.lower())]
    return [
        *first,
        *sorted(bands, key=lambda level: (bands[level], level)),
        *(own for own in others if own not in first),
    ]


def sorted_if_bands(items: Sequence[_Item], level_of: Callable[[_Item], object]) -> list[_Item]:
    """The items in the order of their levels if those are bands, with a missing level last; otherwise as they are."""
    levels = [level for item in items if isinstance(level := level_of(item), str)]
    ranks: dict[object, int] = {level: rank for rank, level in enumerate(in_band_order(levels) or ())}
    return sorted(items, key=lambda item: ranks.get(level_of(item), len(ranks)))


def are_disjoint_bands(levels: Sequence[str]) -> bool:
    """Whether the levels cut one scale into bands. Ranges that overlap, as salaries in job listings do, don't."""
    bands = sorted(_bands(levels).values()) if len(levels) <= _MAX_BANDS else []
    overlaps = sum(one.wording == other.wording and one.high > other.low for one, other in pairwise(bands))
    return bool(bands) and overlaps <= len(bands) / 5


def are_one_scale(levels: Sequence[str]) -> bool:
    """Whether every level is a band with the same wording, or a word for none, so that all can be compared."""
    if not are_disjoint_bands(levels):
        return False
    bands = _bands(levels)
    wordings = {band.wording for band in bands.values()}
    return len(wordings) == 1 and all(level in bands or _NONE.fullmatch(level.lower()) for level in levels)


def _bands(levels: Sequence[str]) -> dict[str, Band]:
    bands = {level: band for level in levels if len(level) <= _MAX_LENGTH and (band := _band(level))}
    wide = sum(band.low < band.high for band in bands.values())
    is_one_scale = len({band.wording for band in bands.values()}) <= _MAX_WORDINGS
    return bands if wide and is_one_scale and len(bands) >= max(2, len(levels) / 2) else {}


def _band(level: str) -> Band | None:
    text = unicodedata.normalize("NFKC", level).lower()
    found = list(_QUANTITY.finditer(text))
    if not 1 <= len(found) <= 2:
        return None
    first, last = found[0], found[-1]
    before = _ABOVE.sub("", _BELOW.sub("", text[: first.start()]))
    wording = re.sub(r"\b(?:than|from|between|aged?)\b|[\W_]", "", before)
    high = float(last[1].replace(",", "")) * _MULTIPLIERS.get(last[2], 1) * _PERIODS.get(last[3], 1)
    if first is last:
        if _BELOW.search(text):
            return Band(wording, -math.inf, high)
        return Band(wording, high, math.inf if _ABOVE.search(text) else high)
    between = text[first.end() : last.start()]
    if not (_TO.fullmatch(between) or (between.strip() == "," and text[0] in "([")):
        return None
    low = float(first[1].replace(",", "")) * _PERIODS.get(first[3] or last[3], 1)
    # The 1 of 1-2万 has the multiplier too, and the 5000 of 5000-1万 doesn't.
    scaled = low * _MULTIPLIERS.get(first[2] or last[2], 1)
    low = scaled if first[2] or scaled <= high else low
    return Band(wording, low, high) if low <= high else None
