"""Checking names that the user typed, with "did you mean" suggestions."""

import unicodedata
from collections.abc import Iterable, Sequence
from difflib import get_close_matches

from haogua.errors import InputError
from haogua.phrases import Phrase


def check_name(name: str, known: Sequence[str], error_key: str) -> None:
    """Raise the phrase `error_key`, with the fields `name` and `advice`, unless `name` is one of `known`."""
    if name in known:
        return
    spellings = {_folded(each): each for each in reversed(known)}
    # The usual cutoff of 0.6 would miss a name of two Chinese characters with one wrong.
    nearest = [spellings[match] for match in get_close_matches(_folded(name), spellings, cutoff=0.5)]
    advice = Phrase("command.nearest", names=nearest) if nearest else Phrase("command.choices", names=list(known))
    raise InputError(error_key, name=name, advice=advice)


def check_columns(names: Iterable[str | None], columns: Sequence[str]) -> None:
    """Raise for the first name that is not a column. None stands for an option that was not given."""
    for name in names:
        if name is not None:
            check_name(name, columns, "command.unknown_column")


def _folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold().strip()
