"""Reading a file's bytes, and detecting its format, its encoding and its separator from them."""

import errno
import os
import re
import sys
from encodings import aliases, normalize_encoding
from pathlib import Path

import charset_normalizer
import clevercsv

from haogua.errors import InputError
from haogua.tables.reading.notes import Notes
from haogua.tables.reading.record import FileFormat

_SIGNATURES: dict[FileFormat, bytes] = {
    "workbook": rb"PK\x03\x04|\xd0\xcf\x11\xe0",
    "parquet": rb"PAR1\x15",
    "spss": rb"\$FL[23]@\(#\)",
    "stata": rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01",
    "arff": rb"(?i)(?:\xef\xbb\xbf)?(?:\s|%[^\r\n]*+)*+@relation\s",
}
_OTHER_FORMATS = {
    "gzip": rb"\x1f\x8b",
    "PDF": rb"%PDF-",
    "HTML/XML": rb"(?i)(?:\xef\xbb\xbf)?\s*(?:<(?:!doctype|html|table|\?xml|meta|head|body|div|style)\b|<!--|mime-v)",
    "JSON": rb'(?:\xef\xbb\xbf)?\s*(?:\[\s*)?\{\s*"[^"]*"\s*:',
}
_ENCODINGS = ["utf_8", "utf_16", "gb18030", "cp1252", "cp950"]
_FOREIGN_WORD = re.compile(r"[A-Za-z]{0,8}[^\x00-\x7f]\w{0,8}")
_HEAD_LENGTH = 32_000
_SEPARATORS = [",", ";", "\t", "|", "，"]
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}
_ALIGNED_NUMBERS = re.compile(r" *[-\d.?]+(?: [-\d.?]+)*  +[-\d.?]+[ \t]")
_SNIFFED_LENGTH = 8_000


def read_bytes(path: str | os.PathLike[str]) -> bytes:
    try:
        raw = sys.stdin.buffer.read() if path == "-" else Path(path).expanduser().read_bytes()
    except OSError as error:
        if error.errno in (errno.ENOENT, errno.EINVAL):  # the second is Windows' answer to an illegal name
            raise InputError("reading.not_found", path=os.fspath(path)) from error
        raise InputError("reading.cannot_read", path=os.fspath(path), reason=error.strerror) from error
    if not raw:
        raise InputError("reading.empty_file")
    return raw


def file_format(raw: bytes) -> FileFormat:
    """Detect the format from the magic bytes, since exports often have the wrong suffix."""
    for found, signature in _SIGNATURES.items():
        if re.match(signature, raw):
            return found
    for name, pattern in _OTHER_FORMATS.items():
        if re.match(pattern, raw[:1000]):
            raise InputError("reading.other_format", format=name)
    # A table with no rows has no page, and so begins differently.
    return "parquet" if raw.startswith(b"PAR1") and raw.endswith(b"PAR1") else "text"


def decode(raw: bytes, encoding: str | None, trained: str | None, notes: Notes) -> tuple[str, str]:
    """Return the text and the name of its encoding. `trained` is the encoding of a model's training file."""
    if encoding is None:
        alias = normalize_encoding((trained or "").lower())
        known = ["utf_8", aliases.aliases.get(alias, alias) or "utf_8"]  # the library says latin_1 for ISO-8859-1
        matches = charset_normalizer.from_bytes(
            raw, cp_isolation=_ENCODINGS + known, threshold=10, language_threshold=1
        )
        # Take the library's best match, but break ties in favour of GBK. Alphabetical order would favour Big5.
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


def choose_separator(text: str, given: str | None, trained: str | None, suffix: str) -> str:
    """The given separator, or else the one that CleverCSV detects. `trained` is that of a model's training file."""
    if given is not None:
        separator = _SEPARATOR_NAMES.get(given.lower(), given)
        if len(separator) != 1 or separator in '"\r\n':
            raise InputError("reading.bad_separator", separator=given)
        return separator

    lines = re.split(r"\r\n?|\n", text[:_SNIFFED_LENGTH])
    if len(text) > _SNIFFED_LENGTH and len(lines[-1]) < _SNIFFED_LENGTH / 2:
        lines.pop()  # it is incomplete; but in a very wide table, part of a line may be all there is
    head = "\n".join(lines).replace("\0", "")  # the sniffer refuses them
    candidates = [*_SEPARATORS, *([] if suffix in (".csv", ".tsv") else [" "]), *(trained or "")]
    dialect = clevercsv.Sniffer().sniff(head, delimiters=list(dict.fromkeys(candidates)))
    if dialect is None:
        raise InputError("reading.unclear_separator")
    # The sniffer takes one separator, and aligned numbers often have a single tab before a name.
    if dialect.delimiter == "\t" and " " in candidates and all(map(_ALIGNED_NUMBERS.match, filter(None, lines))):
        return " "
    return str(dialect.delimiter) or ","  # a single column has none
