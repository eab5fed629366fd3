"""From a text file's bytes to its text and its separator."""

import re

import charset_normalizer
import clevercsv

from haogua.errors import InputError
from haogua.tables.reading.expectation import Expectation
from haogua.tables.reading.notes import Notes

_ENCODINGS = ["utf_8", "utf_16", "gb18030", "cp1252"]
_SEPARATORS = [",", ";", "\t", "|", "，"]
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}
_FOREIGN_WORD = re.compile(r"[A-Za-z]{0,8}[^\x00-\x7f]\w{0,8}")
_HEAD_LENGTH = 32_000
_SNIFFED_LENGTH = 8_000


def decode(raw: bytes, encoding: str | None, expected: Expectation, notes: Notes) -> tuple[str, str]:
    """Return the text and the name of its encoding."""
    if encoding is None:
        text, encoding = _detect(raw, expected, notes)
    else:
        try:
            text = raw.decode(encoding)
        except LookupError as error:
            raise InputError("reading.unknown_encoding", encoding=encoding) from error
        except UnicodeError as error:
            line = raw.count(b"\n", 0, getattr(error, "start", 0)) + 1
            raise InputError("reading.wrong_encoding", encoding=encoding, line=line) from error
    head = text[:_HEAD_LENGTH]
    if head.count("\0") > len(head) / 4:
        raise InputError("reading.not_text")
    return text.removeprefix("\ufeff"), encoding


def _detect(raw: bytes, expected: Expectation, notes: Notes) -> tuple[str, str]:
    remembered = [expected.encoding] if expected.encoding else []
    matches = charset_normalizer.from_bytes(raw, cp_isolation=_ENCODINGS + remembered, threshold=10)
    if not matches:
        raise InputError("reading.not_text")

    # The library may rank valid UTF-8 second, as for a table with one € in it; and a model knows its own words.
    def merit(match: charset_normalizer.CharsetMatch) -> tuple[bool, int, bool]:
        words = expected.count_words(str(match)[:_HEAD_LENGTH]) if expected.columns else 0
        return match.encoding.startswith("utf"), words, match.encoding in remembered

    best = max(matches, key=merit)  # the first of equals, which is the library's own choice
    text = str(best)
    if not best.encoding.startswith("utf") and (word := _FOREIGN_WORD.search(text)):
        # Almost any bytes are valid Windows-1252, so its fitting proves little.
        is_doubtful = best.encoding == "cp1252" and best.encoding not in remembered
        notes.add(
            "reading.doubt_encoding" if is_doubtful else "reading.encoding", encoding=best.encoding, example=word[0]
        )
    return text, best.encoding


def choose_separator(text: str, given: str | None, suffix: str, expected: Expectation) -> str:
    if given is not None:
        separator = _SEPARATOR_NAMES.get(given.lower(), given)
        if len(separator) != 1 or separator in '"\r\n':
            raise InputError("reading.bad_separator", separator=given)
        return separator

    lines = re.split(r"\r\n?|\n", text[:_SNIFFED_LENGTH])
    if len(text) > _SNIFFED_LENGTH and len(lines[-1]) < _SNIFFED_LENGTH / 2:
        lines.pop()  # cut short; but of a very wide table, a part of a line is all there is
    head = "\n".join(lines).replace("\0", "")  # the sniffer refuses them
    candidates = [*_SEPARATORS, *([] if suffix in (".csv", ".tsv") else [" "]), *(expected.separator or "")]
    dialect = clevercsv.Sniffer().sniff(head, delimiters=list(dict.fromkeys(candidates)))
    if dialect is None:
        raise InputError("reading.unclear_separator")
    return str(dialect.delimiter) or ","  # a single column has none
