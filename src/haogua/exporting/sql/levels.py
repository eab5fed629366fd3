"""Matching text to levels in SQL, which has no Unicode normalisation, and in some databases only ASCII's lower case."""

from typing import NamedTuple

from haogua.exporting.form import Match
from haogua.exporting.spellings import Keys, spellings_of, twins_of
from haogua.tables.levels import spells_number

_FEW_NUMBERS = 30


class Folding(NamedTuple):
    """A cell is looked up in `exact`. Failing that it is trimmed, changed, and looked up in `loose`."""

    exact: dict[str, int]
    replacements: dict[str, str]
    lowers: bool
    loose: dict[str, int]


def folding_for(match: Match, keys: Keys, *, lowers_any_letter: bool) -> Folding:
    """Each replacement costs a call for every row, so widths are folded only in a column of another script."""
    spellings, exact, replacements = spellings_of(match, keys), dict(keys.exact), {}
    letters = sorted(set("".join(spellings)))
    if match.rule == "levels" and not "".join(letters).isascii():
        forms = [form for own in letters for form in ((own.upper(), own) if keys.ignore_case else own)]
        replacements = {twin: form for form in forms if len(form) == 1 for twin in twins_of(form)}
        spellings = {own.translate(str.maketrans(replacements)): code for own, code in spellings.items()}
    if keys.ignore_case:
        cased = {own for own in letters if not own.isascii() and own.upper() != own.lower() and own not in replacements}
        # Databases disagree on the lower case of letters such as İ and Σ, so those are first matched as they are.
        exact |= {own: code for code, own in enumerate(match.levels) if not cased.isdisjoint(own)}
        capitals = [] if lowers_any_letter else sorted(own.upper() for own in cased if len(own.upper()) == 1)
        replacements |= {own: own.lower() for own in capitals}
        spellings = {own.lower(): code for own, code in spellings.items()}
    # A number column that is read as text gives 2.0 or 2.00 for the level 2.
    whole = [own for own in spellings if own.lstrip("-").isdecimal() and spells_number(own)]
    endings = ["", *("." + "0" * count for count in range(1, 7 if len(whole) <= _FEW_NUMBERS else 3))]
    spellings = {own + ending: spellings[own] for own in whole for ending in endings} | spellings
    return Folding(exact, replacements, keys.ignore_case and any(own.upper() != own for own in spellings), spellings)
