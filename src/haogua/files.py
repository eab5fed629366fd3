"""Writing a file whole or not at all."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from haogua.errors import InputError


@contextmanager
def written_whole(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Yield a stream whose bytes take the place of `path` only once all of them are on the disk."""
    destination = Path(os.path.realpath(path))
    draft = destination.parent / f".haogua-{secrets.token_hex(6)}.part"
    try:
        destination.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("xb") as stream:
                if destination.is_file():
                    shutil.copymode(destination, draft)  # a private file stays private
                yield stream
                stream.flush()
                os.fsync(stream.fileno())
            draft.replace(destination)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError("common.cannot_write", path=os.fspath(path), reason=error.strerror or str(error)) from error
