"""The reader's doubts about codes such as -1, less those that a scorecard gives a bin of their own."""

import re
from collections.abc import Iterable, Sequence
from typing import Any, cast

from haogua.phrases import Phrase
from haogua.tables.steps import steps_of

COMMA = re.compile("[,，、]")


def special_codes_of(model: Any) -> list[str]:
    """As `--special` has them."""
    given = getattr(steps_of(model)[-1], "special_codes", None) or {}
    return [f"{name}={code}".removesuffix(".0") for name, codes in given.items() for code in codes]


def unless_special(notes: Iterable[Phrase], special: Sequence[str]) -> list[Phrase]:
    """`special` holds each `COL=CODE,CODE`."""

    def is_special(name: str, code: object) -> bool:
        lists = (text.removeprefix(f"{name}=") for text in special if text.startswith(f"{name}="))
        return any(item.strip() == code for own in lists for item in COMMA.split(own))

    kept = []
    for note in notes:
        if note.key != "reading.doubt_missing_code":
            kept.append(note)
            continue
        code, names = note.fields["code"], cast("list[str]", note.fields["columns"])
        if others := [name for name in names if not is_special(name, code)]:
            kept.append(Phrase(note.key, columns=others, code=code, example=f"{others[0]}={code}"))
    return kept
