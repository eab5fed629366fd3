"""Atomic file writes: each goes to a temporary file beside its destination, and is renamed once it is complete."""

import os
import re
import secrets
import shutil
import threading
from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from io import BufferedWriter
from pathlib import Path, PureWindowsPath
from typing import BinaryIO

from haogua.errors import InputError

_WINDOWS = os.name == "nt"
_ILLEGAL_CHARACTER = re.compile(r'[<>:"|?*\x00-\x1f]')
_DEVICE = re.compile(r"(CON|PRN|AUX|NUL|CONIN\$|CONOUT\$|(?:COM|LPT)[1-9¹²³]) *(?:\.|$)", re.IGNORECASE)
_SHARING_VIOLATION = 32


@dataclass(frozen=True)
class _TempFile:
    name: str
    """The path as the user gave it, for messages."""
    destination: Path
    stream: BufferedWriter

    @property
    def path(self) -> Path:
        return Path(self.stream.name)

    def discard(self) -> None:
        """Remove the file, and any scratch folder that is named after it."""
        with suppress(OSError):
            self.stream.raw.close()  # Windows can't remove an open file
            self.path.unlink(missing_ok=True)
            for folder in self.path.parent.glob(f"{self.path.name}*"):
                shutil.rmtree(folder)


@dataclass(frozen=True)
class _Batch:
    files: list[_TempFile]
    vacated: Collection[Path]


_batch = ContextVar[_Batch | None]("batch", default=None)
_pending: set[_TempFile] = set()
_rename_lock = threading.Lock()
"""Held while names appear or change in a folder."""


@contextmanager
def written_whole(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Yield a stream whose bytes replace `path` only once all of them are on the disk."""
    batch = _batch.get()
    if batch is None:
        with written_together(), written_whole(path) as stream:
            yield stream
        return
    check_name(path)
    follows_link = Path(path) not in batch.vacated
    destination = Path(os.path.realpath(path)) if follows_link else Path(path).absolute()
    with refusals_named(path):
        destination.parent.mkdir(parents=True, exist_ok=True)
        if follows_link and destination.is_file():
            check_replaceable(path)
        with _rename_lock:
            temporary = destination.parent / _temporary_name()
            file = _TempFile(os.fspath(path), destination, temporary.open("xb"))
            batch.files.append(file)
            _pending.add(file)
        if follows_link and destination.is_file():
            shutil.copymode(destination, temporary)  # a private file stays private
        yield file.stream
        file.stream.flush()
        os.fsync(file.stream.fileno())
        file.stream.close()


@contextmanager
def written_together(
    vacated: Collection[Path] = (), making_way: Callable[[], AbstractContextManager[object]] = nullcontext
) -> Iterator[None]:
    """Rename the block's files into place only once all are complete, and none of them if it fails.

    The renaming runs inside `making_way()`, which moves away any existing files at the paths in `vacated`.
    """
    batch = _Batch([], vacated)
    token = _batch.set(batch)
    try:
        yield
        with _rename_lock, making_way():
            for file in batch.files:
                with refusals_named(file.name):
                    file.path.replace(file.destination)
                _pending.remove(file)
    finally:
        _batch.reset(token)
        with _rename_lock:
            for file in _pending.intersection(batch.files):
                file.discard()
                _pending.remove(file)


def check_name(path: str | os.PathLike[str]) -> None:
    """Refuse a name that Windows would reject, shorten, or take for a device or for a hidden stream of another file."""
    if not _WINDOWS:
        return
    name, parsed = os.fspath(path), PureWindowsPath(path)
    for part in parsed.parts[bool(parsed.anchor) :]:
        if illegal := _ILLEGAL_CHARACTER.search(part):
            raise InputError("files.illegal_character", path=name, character=illegal[0])
        if device := _DEVICE.match(part):
            raise InputError("files.reserved_name", path=name, name=device[1])
        if part.endswith((".", " ")) and part != "..":
            raise InputError("files.illegal_ending", path=name)


def check_replaceable(path: str | os.PathLike[str]) -> None:
    """Refuse an existing file that is read-only or open, if the system is Windows. Others replace both."""
    if not _WINDOWS:
        return
    if not os.access(path, os.W_OK):
        raise InputError("files.read_only", path=os.fspath(path))
    with refusals_named(path):
        file = Path(os.path.realpath(path))
        file.rename(file)  # changes nothing, and needs the same access as replacing it


def try_creating(folder: Path, name_length: int) -> None:
    """Make and remove an empty file. `os.access` knows neither Windows' access lists nor its limit on a path."""
    trial = folder / _temporary_name().ljust(name_length, "_")
    with _rename_lock:
        trial.touch(exist_ok=False)
        trial.unlink()


def _temporary_name() -> str:
    return f".haogua-{secrets.token_hex(6)}.part"


def stop_writing() -> None:
    """Discard every temporary file and block further writes, before another thread ends the process."""
    _rename_lock.acquire()
    for file in _pending:
        file.discard()


@contextmanager
def refusals_named(path: str | os.PathLike[str]) -> Iterator[None]:
    """Turn an OSError into an `InputError` that names the user's file."""
    try:
        yield
    except OSError as error:
        if getattr(error, "winerror", None) == _SHARING_VIOLATION:
            raise InputError("files.held_open", path=os.fspath(path)) from error
        reason = (error.strerror or str(error)).rstrip(".。")  # Windows' reasons are whole sentences
        raise InputError("common.cannot_write", path=os.fspath(path), reason=reason) from error
