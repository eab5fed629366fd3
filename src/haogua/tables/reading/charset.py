"""From a text file's bytes to its text."""

import re

import charset_normalizer

from haogua.errors import InputError
from haogua.tables.reading.notes import Notes

_ENCODINGS = ["utf_8", "utf_16", "gb18030", "cp1252", "cp950"]
_FOREIGN_WORD = re.compile(r"[A-Za-z]{0,8}[^\x00-\x7f]\w{0,8}")
_HEAD_LENGTH = 32_000


def decode(raw: bytes, encoding: str | None, trained: str | None, notes: Notes) -> tuple[str, str]:
    """Return the text and the name of its encoding. `trained` is the encoding of a model's training file."""
    if encoding is None:
        known = ["utf_8", trained or "utf_8"]
        matches = charset_normalizer.from_bytes(
            raw, cp_isolation=_ENCODINGS + known, threshold=10, language_threshold=1
        )
        # The library's best, where its ties go to GBK and not by the alphabet to Big5.
        best = min(sorted(matches, key=lambda own: own.encoding != "gb18030"), default=None)
        match = next((own for name in known for own in matches if name in own.could_be_from_charset), best)
        if match is None:
            raise InputError("reading.not_text")
        text, encoding = str(match), match.encoding
        if not encoding.startswith("utf") and (word := _FOREIGN_WORD.search(text)):
            notes.add("reading.encoding", encoding=encoding, example=word[0])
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
