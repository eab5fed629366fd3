"""The texts that a `Match` accepts, for engines that can trim and change case but can't normalise Unicode."""

from typing import NamedTuple

from haogua.exporting.form import Match
from haogua.tables.levels import loose_key, loose_keys

FULL_WIDTH = {code: code + 0xFEE0 for code in range(0x21, 0x7F)}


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
    """Each level's key, its own spelling and, for one in another script, its full-width form. All are trimmed."""
    spellings: dict[str, int] = {}
    for level in match.levels:
        if (key := loose_key(level, keys.ignore_case)) in keys.by_key:
            wide = [] if key.isascii() else [key.translate(FULL_WIDTH)]
            spellings |= dict.fromkeys([key, level.strip(), *wide], keys.by_key[key])
    return spellings
