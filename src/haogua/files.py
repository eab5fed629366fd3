"""Writing files whole or not at all: each is a draft beside its destination until all of it is on the disk."""

import os
import secrets
import shutil
import threading
from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from io import BufferedWriter
from pathlib import Path
from typing import BinaryIO

from haogua.errors import InputError


@dataclass(frozen=True)
class _Draft:
    name: str
    """As the user gave it."""
    destination: Path
    stream: BufferedWriter

    @property
    def path(self) -> Path:
        return Path(self.stream.name)

    def discard(self) -> None:
        """Remove it, and any scratch folder that is named after it."""
        with suppress(OSError):
            self.stream.raw.close()  # Windows can't remove an open file
            self.path.unlink(missing_ok=True)
            for folder in self.path.parent.glob(f"{self.path.name}*"):
                shutil.rmtree(folder)


@dataclass(frozen=True)
class _Batch:
    drafts: list[_Draft]
    vacated: Collection[Path]


_batch = ContextVar[_Batch | None]("batch", default=None)
_unplaced: set[_Draft] = set()
_naming = threading.Lock()
"""Held while names appear or change in a folder."""


@contextmanager
def written_whole(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Yield a stream whose bytes take the place of `path` only once all of them are on the disk."""
    batch = _batch.get()
    if batch is None:
        with written_together(), written_whole(path) as stream:
            yield stream
        return
    follows_link = Path(path) not in batch.vacated
    destination = Path(os.path.realpath(path)) if follows_link else Path(path).absolute()
    with refusals_named(path):
        destination.parent.mkdir(parents=True, exist_ok=True)
        with _naming:
            beside = destination.parent / f".haogua-{secrets.token_hex(6)}.part"
            draft = _Draft(os.fspath(path), destination, beside.open("xb"))
            batch.drafts.append(draft)
            _unplaced.add(draft)
        if follows_link and destination.is_file():
            shutil.copymode(destination, beside)  # a private file stays private
        yield draft.stream
        draft.stream.flush()
        os.fsync(draft.stream.fileno())
        draft.stream.close()


@contextmanager
def written_together(
    vacated: Collection[Path] = (), making_way: Callable[[], AbstractContextManager[object]] = nullcontext
) -> Iterator[None]:
    """Give the files that the block writes their names only once all are whole, and none if it fails.

    That last step runs inside `making_way()`, which moves whatever holds the names in `vacated`.
    """
    batch = _Batch([], vacated)
    token = _batch.set(batch)
    try:
        yield
        with _naming, making_way():
            for draft in batch.drafts:
                with refusals_named(draft.name):
                    draft.path.replace(draft.destination)
                _unplaced.remove(draft)
    finally:
        _batch.reset(token)
        with _naming:
            for draft in _unplaced.intersection(batch.drafts):
                draft.discard()
                _unplaced.remove(draft)


def stop_writing() -> None:
    """For a process about to end from another thread: discard every draft, and let no thread make or place one."""
    _naming.acquire()
    for draft in _unplaced:
        draft.discard()


@contextmanager
def refusals_named(path: str | os.PathLike[str]) -> Iterator[None]:
    """Turn the system's refusal into an error that names the user's file."""
    try:
        yield
    except OSError as error:
        raise InputError("common.cannot_write", path=os.fspath(path), reason=error.strerror or str(error)) from error
