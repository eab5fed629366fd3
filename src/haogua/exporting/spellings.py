"""The texts that a `Match` accepts, for engines that can trim and change case but can't normalise Unicode."""

from typing import NamedTuple

from haogua.exporting.form import Match
from haogua.tables.levels import loose_key, loose_keys

SPACES = [code for code in range(0x3001) if chr(code).isspace()]


class Keys(NamedTuple):
    by_key: dict[str, int]
    """The code of each `loose_key`."""
    ignore_case: bool
    exact: dict[str, int]
    """The levels that have no key of their own, and so match only as they are spelled."""


def keys_of(match: Match) -> Keys:
    if match.rule == "gaps":
        return Keys({loose_key(text, False): 0 for text in match.levels}, False, {})
    by_key, ignore_case = ({}, False) if match.rule == "exact" else loose_keys(match.levels)
    found = set(by_key.values())
    return Keys(by_key, ignore_case, {text: code for code, text in enumerate(match.levels) if code not in found})


def spellings_of(match: Match, keys: Keys) -> dict[str, int]:
    """Each level's key, and its own spelling without outer spaces."""
    keyed = ((loose_key(level, keys.ignore_case), level.strip()) for level in match.levels)
    return {own: keys.by_key[key] for key, spelled in keyed if key in keys.by_key for own in (key, spelled)}


def twins_of(letter: str) -> str:
    """The other characters that are usually typed for one of ASCII: its full-width form, and the no-break space."""
    return "\u3000\u00a0" if letter == " " else chr(ord(letter) + 0xFEE0) if "!" <= letter <= "~" else ""
