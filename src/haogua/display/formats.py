"""The formats in which a working can be saved. It has no heavy import, so that a name is checked before any work."""

import os
from pathlib import Path

from haogua.errors import InputError
from haogua.extras import require

SUFFIXES = (".html", ".htm", ".xlsx", ".docx")


def checked_suffix(path: str | os.PathLike[str]) -> str:
    """Return the name's suffix in lower case, and raise unless a working can be saved in that format here."""
    suffix = Path(path).suffix.lower()
    if suffix not in SUFFIXES:
        raise InputError("display.unknown_format", path=os.fspath(path))
    if suffix == ".docx":
        require("word", "docx")
    return suffix
