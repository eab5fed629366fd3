"""Progress callbacks and cancellation for long fits. They are held in a context variable, which threads inherit."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from threading import Event


class FitCancelled(BaseException):
    """Like `KeyboardInterrupt`, it passes the handlers that let a model search survive one candidate's failure."""


@dataclass(frozen=True)
class Callbacks:
    on_step: Callable[[int, int], None] = lambda done, total: None
    """Called after each step of a solver, which may converge short of `total`."""
    on_compile: Callable[[], None] = lambda: None
    """Called before each kernel is compiled, from any thread."""
    cancel: Event | None = None
    """Once it is set, the next step raises `FitCancelled`."""


_SILENT = Callbacks()
_callbacks = ContextVar("callbacks", default=_SILENT)


@contextmanager
def using_callbacks(callbacks: Callbacks) -> Iterator[None]:
    """Apply `callbacks` to every fit in this context."""
    token = _callbacks.set(callbacks)
    try:
        yield
    finally:
        _callbacks.reset(token)


def current_callbacks() -> Callbacks:
    return _callbacks.get()


def raise_if_cancelled() -> None:
    if (cancel := _callbacks.get().cancel) and cancel.is_set():
        raise FitCancelled


def report_step(done: int, total: int) -> None:
    raise_if_cancelled()
    _callbacks.get().on_step(done, total)
