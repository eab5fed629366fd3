"""Compiled kernels on disk: one file for each kernel, list of argument types and processor.

Numba's own cache numbers its files through an index that has no lock, so two processes can leave it pointing at code
for other argument types. Here a file is named after all that its code depends on, and starts with a checksum. Whatever
becomes of it, such as two writers at once or a full disk, costs only a compilation.
"""

import hashlib
import os
import pickle
import re
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.serialize import dumps
from numba.misc.appdirs import user_cache_dir

_IMPORT = re.compile(rb"^from haogua\.algorithms\.([\w.]+) import", re.MULTILINE)
_SUFFIX = ".haogua-kernel"
_SECONDS_KEPT_UNUSED = 90 * 24 * 3600


class KernelCache(NullCache):  # type: ignore[misc]
    """What a Numba dispatcher asks before it compiles, and tells afterwards."""

    def __init__(self, function: Callable[..., Any]) -> None:
        assert function.__closure__ is None, "the values of a closure would be missing from a file's name"
        self._name = function.__name__
        self._source = _source_digest(function.__module__)  # now, since an upgrade may replace the source later
        self._folder = Path(os.environ.get("HAOGUA_CACHE_DIR") or user_cache_dir("haogua", False))

    def load_overload(self, signature: Any, context: Any) -> Any:
        path = self._path(signature, context.codegen())
        try:
            checksum, _, content = path.read_bytes().partition(b"\n")
        except OSError:
            return None
        if checksum != _checksum(content):
            return None
        context.refresh()
        saved_signature, parts = pickle.loads(content)
        if saved_signature != signature:  # named tuples from two modules can have one name
            return None
        with suppress(OSError):  # a folder that is only readable still serves
            os.utime(path)
        return CompileResult._rebuild(context, *parts)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if compiled.library.has_dynamic_globals:  # addresses, which hold only in this process
            return
        content = dumps((signature, compiled._reduce()))
        with suppress(OSError):
            self._folder.mkdir(parents=True, exist_ok=True)
            _remove_unused(self._folder)
            self._path(signature, compiled.codegen).write_bytes(_checksum(content) + b"\n" + content)

    def _path(self, signature: Any, codegen: Any) -> Path:
        tools = sys.version, numba.__version__, numba.config.BOUNDSCHECK, codegen.magic_tuple()
        digest = hashlib.sha256(f"{self._source} {tools} {[str(kind) for kind in signature]}".encode())
        return self._folder / f"{self._name}-{digest.hexdigest()[:32]}{_SUFFIX}"


def _checksum(content: bytes) -> bytes:
    return hashlib.sha256(content).hexdigest().encode()


@cache
def _source_digest(module: str) -> str:
    """Of all the source that a module's kernels can reach, so that an edit to a callee in another file counts."""
    digest = hashlib.sha256()
    reached = [module.removeprefix("haogua.algorithms.")]
    for name in reached:
        source = Path(__file__).parent.joinpath(*name.split(".")).with_suffix(".py").read_bytes()
        digest.update(source)
        reached += sorted({found.decode() for found in _IMPORT.findall(source)}.difference(reached))
    return digest.hexdigest()


@cache
def _remove_unused(folder: Path) -> None:
    """Earlier versions' files would pile up for ever. Another installation may share the folder, so age decides."""
    for path in folder.glob(f"*{_SUFFIX}"):
        with suppress(OSError):
            if path.stat().st_mtime < time.time() - _SECONDS_KEPT_UNUSED:
                path.unlink()
