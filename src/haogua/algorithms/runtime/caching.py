"""Compiled kernels on disk: one file for each kernel, list of argument types and processor.

Numba's own cache numbers its files through an index that has no lock, so two processes can leave it pointing at code
for other argument types. Here a file is named after all that its code depends on, and starts with a checksum. Whatever
becomes of it, such as two writers at once or a full disk, costs only a compilation.
"""

import ast
import hashlib
import os
import pickle
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib.util import resolve_name
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.serialize import dumps
from numba.misc.appdirs import user_cache_dir

_PACKAGE, _PACKAGE_FOLDER = "haogua.algorithms", Path(__file__).parents[1]
_SUFFIX = ".haogua-kernel"
_SECONDS_KEPT_UNUSED = 90 * 24 * 3600


class KernelCache(NullCache):  # type: ignore[misc]
    """Replaces Numba's cache: a dispatcher looks here before it compiles, and saves here afterwards."""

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
    """Hash all the source that a module's kernels can reach, so that an edit to a callee in another file counts."""
    digest, reached = hashlib.sha256(), [module]
    for name in reached:
        source, imported = _read_module(name)
        digest.update(source)
        reached += sorted(imported.difference(reached))
    return digest.hexdigest()


@cache
def _read_module(module: str) -> tuple[bytes, frozenset[str]]:
    """A module's source, and the modules of this package that it imports in any way, also inside a function."""
    path = _path_of(module)
    assert path is not None, f"{module} is not in {_PACKAGE}"
    source, names = path.read_bytes(), []
    package = module if path.name == "__init__.py" else module.rpartition(".")[0]
    statements: list[ast.AST] = [ast.parse(source)]
    for node in statements:  # as `ast.walk` does, but without the expressions, which can't hold an import
        statements += [child for child in ast.iter_child_nodes(node) if not isinstance(child, ast.expr)]
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            parent = resolve_name("." * node.level + (node.module or ""), package)
            names += [parent, *(f"{parent}.{alias.name}" for alias in node.names)]
    return source, frozenset(name for name in names if _path_of(name))


@cache
def _path_of(module: str) -> Path | None:
    if not f"{module}.".startswith(f"{_PACKAGE}."):
        return None
    base = _PACKAGE_FOLDER.joinpath(*module.removeprefix(_PACKAGE).split("."))
    return next((path for path in (base / "__init__.py", base.with_suffix(".py")) if path.is_file()), None)


@cache
def _remove_unused(folder: Path) -> None:
    """Earlier versions' files would pile up for ever. Another installation may share the folder, so age decides."""
    for path in folder.glob(f"*{_SUFFIX}"):
        with suppress(OSError):
            if path.stat().st_mtime < time.time() - _SECONDS_KEPT_UNUSED:
                path.unlink()
