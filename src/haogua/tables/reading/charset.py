"""From a text file's bytes to its text."""

import re
from itertools import islice

import charset_normalizer

from haogua.errors import InputError
from haogua.tables.reading.expectation import Expectation
from haogua.tables.reading.notes import Notes

_ENCODINGS = ["utf_8", "utf_16", "gb18030", "cp1252"]
_FOREIGN_WORD = re.compile(r"[A-Za-z]{0,8}[^\x00-\x7f]\w{0,8}")
# A Chinese character is two high bytes. An accent is one or, as in Größe and AÇÃO, two letters inside a word.
_ACCENT_OR_CHINESE = re.compile(
    rb"(?=[\x80-\xff])(?:((?:(?<=[a-z])[\xdf-\xff]{2}|(?<=[A-Z])[\xc0-\xde]{2}(?=[A-Z])|[\x91-\x94\xa0]?[\x80-\xff])"
    rb"(?![\x80-\xff]))|[\x80-\xff]+)"
)
_RUNS_COUNTED = 10_000
_HEAD_LENGTH = 32_000


def decode(raw: bytes, encoding: str | None, expected: Expectation, notes: Notes) -> tuple[str, str]:
    """Return the text and the name of its encoding."""
    if encoding is None:
        match = _best_match(raw, expected)
        text, encoding = str(match), match.encoding
        if not encoding.startswith("utf") and (word := _first_foreign_word(text)):
            notes.add("reading.encoding", encoding=encoding, example=word)
    else:
        try:
            text = raw.decode(encoding)
        except UnicodeError as error:
            line = raw.count(b"\n", 0, getattr(error, "start", 0)) + 1
            raise InputError("reading.wrong_encoding", encoding=encoding, line=line) from error
        except (LookupError, ValueError) as error:
            raise InputError("reading.unknown_encoding", encoding=encoding) from error
    head = text[:_HEAD_LENGTH]
    if head.count("\0") > len(head) / 4:
        raise InputError("reading.not_text")
    return text.removeprefix("\ufeff"), encoding


def _best_match(raw: bytes, expected: Expectation) -> charset_normalizer.CharsetMatch:
    """The library says which encodings fit. Its ranking is for prose, and takes a few Chinese cells for Western."""
    remembered = [expected.encoding] if expected.encoding else []
    matches = charset_normalizer.from_bytes(raw, cp_isolation=_ENCODINGS + remembered, threshold=10)
    if not matches:
        raise InputError("reading.not_text")

    def merit(match: charset_normalizer.CharsetMatch) -> tuple[int, bool, bool]:
        words = expected.count_words(str(match)[:_HEAD_LENGTH]) if expected.columns else 0
        return words, match.encoding.startswith("utf"), match.encoding not in _ENCODINGS

    best = max(matches, key=merit)
    equals = {match.encoding: match for match in matches if merit(match) == merit(best)}
    if equals.keys() != {"gb18030", "cp1252"}:
        return best
    runs = [bool(run[1]) for run in islice(_ACCENT_OR_CHINESE.finditer(raw), _RUNS_COUNTED)]
    accents, chinese = runs.count(True), runs.count(False)
    if 0 < chinese < accents / 4:  # half of a rare or traditional character can pass for an accent
        words = {name: _first_foreign_word(str(match)) for name, match in equals.items()}
        raise InputError("reading.two_encodings", chinese=words["gb18030"], western=words["cp1252"])
    return equals["gb18030" if chinese else "cp1252"]


def _first_foreign_word(text: str) -> str:
    word = _FOREIGN_WORD.search(text)
    return word[0] if word else ""
