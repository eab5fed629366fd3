"""Matching text to levels. ONNX can't trim text or change its case, but it has regular expressions."""

import math
from collections.abc import Sequence

import numpy as np

from haogua.errors import InputError
from haogua.exporting.form import Input, Match
from haogua.exporting.onnx_graph.builder import Builder
from haogua.exporting.spellings import keys_of, spellings_of, twins_of
from haogua.tables.levels import spells_number

_SPACES = r"[\t-\r\x{1c}-\x{1f}\x{85}\pZ]*"
# RE2 limits the size of one expression. A longer level matches only as it is spelled.
_LEVELS_PER_GROUP, _MAX_SPELLING = 255, 200


def matched(add: Builder, match: Match, text: str) -> str:
    """One expression tests each bit of a level's number, so 255 levels take eight, on the distinct texts only."""
    column, keys = match.operands[0], keys_of(match)
    assert isinstance(column, Input)
    if "" in match.levels and match.rule != "gaps":
        raise InputError("export.empty_level", column=column.name)
    distinct, _, places = add.several(3, "Unique", text, sorted=0)
    exact = {"": 0} if match.rule == "gaps" else {"": -1} | {own: code for code, own in enumerate(match.levels)}
    codes = add(
        "LabelEncoder", distinct, keys_strings=list(exact), values_int64s=list(exact.values()), default_int64=-2
    )
    by_code: dict[int, list[str]] = {}
    for spelling, code in spellings_of(match, keys).items():
        if len(spelling) <= _MAX_SPELLING:
            by_code.setdefault(code, []).append(_pattern(spelling))
    groups, loose = list(by_code.items()), add.constant(np.array(-1))
    for start in range(0, len(groups), _LEVELS_PER_GROUP):
        own, number = groups[start : start + _LEVELS_PER_GROUP], add.constant(np.array(0))
        for bit in range(len(own).bit_length()):
            patterns = [pattern for at, (_, each) in enumerate(own, 1) if at >> bit & 1 for pattern in each]
            is_set = add("RegexFullMatch", distinct, pattern=_any_of(patterns, keys.ignore_case))
            number = add("Add", number, add("Mul", add.integer(is_set), np.array(1 << bit)))
        table = np.full(1 << len(own).bit_length(), -1)
        table[1 : len(own) + 1] = [code for code, _ in own]
        loose = add("Max", loose, add("Gather", table, number))
    found = add.double(add("Where", add("Equal", codes, np.array(-2)), loose, codes))
    return add("Gather", add("Where", add("Less", found, 0), math.nan, found), places)


def _any_of(patterns: Sequence[str], ignore_case: bool) -> str:
    return f"{'(?i)' if ignore_case else ''}{_SPACES}(?:{'|'.join(patterns)}){_SPACES}"


def _pattern(text: str) -> str:
    is_whole = text.lstrip("+-").isdecimal() and spells_number(text)
    return "".join(map(_either_width, text)) + (r"(?:[.．][0０]+)?" if is_whole else "")


def _either_width(letter: str) -> str:
    own = letter if letter.isalnum() else rf"\x{{{ord(letter):x}}}"
    return f"[{own}{twins}]" if (twins := twins_of(letter)) else own
