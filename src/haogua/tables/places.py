"""Converting the row and line numbers in a message about one chunk to those of the whole table."""

from collections.abc import Iterator
from contextlib import contextmanager

from haogua.errors import InputError
from haogua.phrases import Phrase


def moved(phrase: Phrase, offset: int, *, after: int = 0) -> Phrase:
    """Add `offset` to the rows and lines that come after the first `after`."""

    def move(place: object) -> object:
        if isinstance(place, list):
            return [move(each) for each in place]
        return place + offset if isinstance(place, int) and place > after else place

    places = {name: move(phrase.fields[name]) for name in ("row", "line", "lines") if name in phrase.fields}
    inner = {name: moved(own, offset, after=after) for name, own in phrase.fields.items() if isinstance(own, Phrase)}
    return Phrase(phrase.key, **phrase.fields | places | inner)


@contextmanager
def counted_from(offset: int, *, after: int = 0) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        phrase = moved(error.phrase, offset, after=after)
        raise type(error)(phrase.key, **phrase.fields) from None
