"""The notes and warnings that tell the user how a file was read."""

import re
from collections.abc import Collection, Iterable

from haogua.phrases import Phrase

_MAX_EXCERPT_LENGTH = 60
_ROUNDING_ERROR = re.compile(r"^-?[0-9]+\.[0-9]*(?:0{6}|9{6})[0-9]{1,2}$")  # in a sum, which a spreadsheet hides


class Notes:
    """Collects phrases in order. One that applies to many columns is said once, with their names."""

    def __init__(self, unused: Collection[str] = ()) -> None:
        self.problems: list[Phrase] = []
        """Faults that don't stop the search for more. The file is refused once every column has been tried."""
        self.unused = set(unused)
        self.unreadable: dict[str, list[str]] = {}
        """By column, the distinct cells that were read as missing though they are no marker for it."""
        # Keyed by text, since phrases with one key all hash alike and a wide table has thousands.
        self._notes: dict[str, tuple[Phrase, list[str]]] = {}

    def add(self, key: str, /, **fields: object) -> None:
        self._columns_of(Phrase(key, **fields))

    def add_for(self, column: str, key: str, /, **fields: object) -> None:
        if column not in self.unused:
            self._columns_of(Phrase(key, **fields)).append(column)

    def phrases(self) -> list[Phrase]:
        return [
            Phrase(phrase.key, columns=names, **phrase.fields) if names else phrase
            for phrase, names in self._notes.values()
        ]

    def _columns_of(self, phrase: Phrase) -> list[str]:
        return self._notes.setdefault(repr(phrase), (phrase, []))[1]


def asks_for_check(note: Phrase) -> bool:
    """Whether a note asks the user to check something, and doesn't merely record a decision."""
    return note.key.startswith("reading.doubt_")


def excerpt(text: str) -> str:
    return text if len(text) <= _MAX_EXCERPT_LENGTH else text[:_MAX_EXCERPT_LENGTH] + "…"


def row_excerpt(cells: Iterable[str | None]) -> str:
    return excerpt(" ".join(f"{float(cell):.12g}" if _ROUNDING_ERROR.match(cell) else cell for cell in cells if cell))
