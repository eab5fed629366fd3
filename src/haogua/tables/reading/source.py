"""Getting a file's bytes, and telling its format from them, since exports often have the wrong suffix."""

import os
import re
import sys
from pathlib import Path

from haogua.errors import InputError
from haogua.tables.reading.record import FileFormat

_SIGNATURES: dict[bytes, FileFormat] = {
    b"PK\x03\x04": "workbook",
    b"\xd0\xcf\x11\xe0": "workbook",
    b"PAR1\x15": "parquet",
}
_OTHER_FORMATS = {
    "gzip": rb"\x1f\x8b",
    "PDF": rb"%PDF-",
    "HTML/XML": rb"(?i)(?:\xef\xbb\xbf)?\s*(?:<(?:!doctype|html|table|\?xml|meta|head|body|div|style)\b|<!--|mime-v)",
    "JSON": rb'(?:\xef\xbb\xbf)?\s*(?:\[\s*)?\{\s*"[^"]*"\s*:',
}


def read_bytes(path: str | os.PathLike[str]) -> bytes:
    try:
        raw = sys.stdin.buffer.read() if path == "-" else Path(path).expanduser().read_bytes()
    except FileNotFoundError as error:
        raise InputError("reading.not_found", path=os.fspath(path)) from error
    except OSError as error:
        raise InputError("reading.cannot_read", path=os.fspath(path), reason=error.strerror) from error
    if not raw:
        raise InputError("reading.empty_file")
    return raw


def file_format(raw: bytes) -> FileFormat:
    for signature, found in _SIGNATURES.items():
        if raw.startswith(signature):
            return found
    for name, pattern in _OTHER_FORMATS.items():
        if re.match(pattern, raw[:1000]):
            raise InputError("reading.other_format", format=name)
    # A table with no rows has no page, and so begins differently.
    return "parquet" if raw.startswith(b"PAR1") and raw.endswith(b"PAR1") else "text"
