"""What the user is told about a reading."""

from collections import defaultdict
from collections.abc import Iterable

from haogua.phrases import Phrase

_LONGEST_EXCERPT = 60


class Notes:
    """Collects phrases in order. One that applies to many columns is said once, with their names."""

    def __init__(self) -> None:
        self._columns: defaultdict[Phrase, list[str]] = defaultdict(list)

    def add(self, key: str, /, **fields: object) -> None:
        self._columns.setdefault(Phrase(key, **fields), [])

    def add_for(self, column: str, key: str, /, **fields: object) -> None:
        self._columns[Phrase(key, **fields)].append(column)

    def phrases(self) -> list[Phrase]:
        return [
            Phrase(phrase.key, columns=names, **phrase.fields) if names else phrase
            for phrase, names in self._columns.items()
        ]


def is_doubt(note: Phrase) -> bool:
    """Whether a note asks the user to check something, and doesn't merely record a decision."""
    return note.key.startswith("reading.doubt_")


def excerpt(text: str) -> str:
    return text if len(text) <= _LONGEST_EXCERPT else text[:_LONGEST_EXCERPT] + "…"


def row_excerpt(cells: Iterable[str | None]) -> str:
    return excerpt(" ".join(cell for cell in cells if cell))
