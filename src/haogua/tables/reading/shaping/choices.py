"""Lists of choices, such as a survey's `A┋B`: finding the separator and the choices that recur."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from haogua.tables.levels import normalise_text

MAX_CHOICES = 60
SURVEY_SEPARATOR = "┋"
"""Survey sites write it between answers, and nothing else uses it."""
SEPARATORS = (SURVEY_SEPARATOR, "|", "\n", ";", "、", ",", "+", "/", " ")
_MIN_LISTS, _NEARLY_ALL = 0.1, 0.9
_MIN_ROWS, _MAX_LABEL_LENGTH = 2, 30
_WRITTEN_IN = re.compile(r"〖[^〖〗]*〗")  # what was typed beside "other"
_FULL_WIDTH = {"|": "｜", ";": "；", ",": "，", "+": "＋", "/": "／", " ": "\u3000"}


def chosen(cell: str, separator: str) -> list[str]:
    """The pieces of a list, which may be written as a program prints it: ['a', 'b']."""
    cell = _WRITTEN_IN.sub("", cell).replace(_FULL_WIDTH.get(separator, separator), separator)
    is_printed = cell[:1] + cell[-1:] in ("[]", "{}")
    pieces = (cell[1:-1] if is_printed else cell).split(separator)
    return [own for piece in pieces if (own := piece.strip().strip("'\"" if is_printed else ""))]


def find_choices(counts: Mapping[str, int]) -> tuple[str, tuple[str, ...]] | None:
    """The separator, and the choices from the commonest down, if the cells are lists of a few recurring pieces."""
    for separator in SEPARATORS:
        if any(separator in cell or _FULL_WIDTH.get(separator, separator) in cell for cell in counts):
            if choices := _recurring(counts, separator):
                return separator, choices
            if separator == SURVEY_SEPARATOR:
                break
    return None


def choice_labels(choices: Sequence[str]) -> list[str]:
    """Each choice without the explanation that follows it, as long as that tells them apart."""
    short = [re.split("[:：(（]", choice)[0].strip()[:_MAX_LABEL_LENGTH] for choice in choices]
    return [own if own and short.count(own) == 1 else choice for own, choice in zip(short, choices, strict=True)]


def _recurring(counts: Mapping[str, int], separator: str) -> tuple[str, ...]:
    rows, places, spelled = Counter[str](), defaultdict[str, set[int]](set), dict[str, str]()
    lists = Counter[tuple[str, ...]]()
    for cell, count in counts.items():
        pieces = chosen(cell, separator)
        keys = tuple(map(normalise_text, pieces))
        lists[keys] += count
        for place, (key, piece) in enumerate(zip(keys, pieces, strict=True)):
            rows[key] += count
            places[key].add(place)
            spelled.setdefault(key, piece)
    common = [key for key in sorted(rows, key=lambda key: (-rows[key], key))[:MAX_CHOICES] if rows[key] >= _MIN_ROWS]
    choices = tuple(spelled[key] for key in common) if len(common) > 1 else ()
    if separator == SURVEY_SEPARATOR:
        return choices

    # "City, State" and "Very good" have pieces that recur too, but each in its own place or with few others.
    is_list = (
        len(common) > 2
        and sum(rows[key] for key in common) >= _NEARLY_ALL * rows.total()
        and sum(count for keys, count in lists.items() if len(keys) > 1) >= _MIN_LISTS * lists.total()
        and sum(count for keys, count in lists.items() if len(set(keys)) < len(keys)) <= 0.02 * lists.total()
        and sum(len(places[key]) > 1 for key in common) >= len(common) / 2
        and len(lists) >= 1.5 * len(common)
        and {len(keys) for keys in lists} != {2}
    )
    if separator == " ":
        is_list &= all(re.fullmatch(r"[\u4e00-\u9fff]+", key) for key in common)
    if any(re.fullmatch(r"[0-9.]+", key) for key in common):
        is_list &= separator not in "+/" and all(len(key) <= 2 for key in common)
    return choices if is_list and not any(key.endswith(("。", "!", "?")) for key in common) else ()
