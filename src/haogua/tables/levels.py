"""Canonical text for categorical levels, and matching values to known levels."""

import datetime as dt
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from decimal import Decimal
from numbers import Integral, Real

import numpy as np

from haogua.tables.bands import in_band_order

_PLAIN_NUMBER = re.compile(r"[+-]?((0|[1-9][0-9]*)(\.[0-9]*)?|\.[0-9]+)([eE][+-]?[0-9]{1,2})?")
_ZERO_DECIMALS = re.compile(r"(?<=[0-9])\.0+$")


def level_text(value: object) -> str:
    """The canonical text of a value: 2, 2.0 and "2" are all "2"."""
    if type(value) is str:
        return value
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if isinstance(value, Integral):
        return str(value)
    if isinstance(value, Real | Decimal):
        return str(int(float(value))) if float(value).is_integer() else str(value)
    return str(value)


def without_midnight(value: object) -> object:
    """The date alone, for a reader, where a column of dates was stored with times."""
    return value.date() if isinstance(value, dt.datetime) and value.time() == dt.time() else value


def spells_number(text: str) -> bool:
    """Whether text is an ordinary number. A code with leading zeros, such as 007, is not."""
    return _PLAIN_NUMBER.fullmatch(text.strip()) is not None


def in_natural_order(texts: Sequence[str]) -> list[str]:
    if all(spells_number(text) for text in texts):
        return sorted(texts, key=lambda text: (float(text), text))
    return in_band_order(texts) or sorted(texts)


def match_levels(values: Sequence[object], levels: Sequence[object]) -> list[int | None]:
    """Each value's position among the levels, or None.

    A value is matched as it is; failing that, without regard to width and outer spaces; failing that, without regard to
    case, unless case is what tells two of the levels apart.
    """
    known, texts = [level_text(level) for level in levels], [level_text(value) for value in values]
    exact = {text: position for position, text in enumerate(known)}
    matches = [exact.get(text) for text in texts]
    if None not in matches:
        return matches
    loose, ignore_case = loose_keys(known)
    return [
        loose.get(loose_key(text, ignore_case)) if match is None else match
        for text, match in zip(texts, matches, strict=True)
    ]


def loose_keys(levels: Sequence[str]) -> tuple[dict[str, int], bool]:
    """The position of each level by its `loose_key`, and whether those keys ignore case."""
    tidy = [_tidy(text) for text in levels]
    ignore_case = len({text.casefold() for text in tidy}) == len(set(tidy))
    keys = [text.casefold() if ignore_case else text for text in tidy]
    counts = Counter(keys)  # a value that fits two levels fits neither
    return {key: position for position, key in enumerate(keys) if counts[key] == 1}, ignore_case


def loose_key(text: str, ignore_case: bool) -> str:
    return _tidy(text).casefold() if ignore_case else _tidy(text)


def _tidy(text: str) -> str:
    text = unicodedata.normalize("NFKC", text).strip()
    return _ZERO_DECIMALS.sub("", text) if spells_number(text) else text


def normalise_text(text: str) -> str:
    """Normalise character width (NFKC), spacing and case."""
    return " ".join(unicodedata.normalize("NFKC", text).split()).casefold()
