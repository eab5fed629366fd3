"""How a long fit tells whoever is watching how far it has come."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass


@dataclass(frozen=True)
class Watcher:
    """`on_step(done, total)` follows a solver, which may stop short of `total`. `on_compile()` precedes a compilation.

    `on_compile` may be called from any thread, and once for each kernel.
    """

    on_step: Callable[[int, int], None] = lambda done, total: None
    on_compile: Callable[[], None] = lambda: None


_NOBODY = Watcher()
_watcher = ContextVar("watcher", default=_NOBODY)


@contextmanager
def watched_by(watcher: Watcher) -> Iterator[None]:
    """Send the progress of every fit in this context to `watcher`."""
    token = _watcher.set(watcher)
    try:
        yield
    finally:
        _watcher.reset(token)


def current_watcher() -> Watcher:
    return _watcher.get()
