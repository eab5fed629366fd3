"""Progress callbacks and cancellation for long fits. They are held in a context variable, which threads inherit."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from threading import Event


class FitCancelled(BaseException):
    """Like `KeyboardInterrupt`, it passes the handlers that let a model search survive one candidate's failure."""


@dataclass(frozen=True)
class Callbacks:
    on_step: Callable[[float, float], None] = lambda done, total: None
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


@contextmanager
def progress_between(start: float, stop: float) -> Iterator[None]:
    """Report the block's steps as the part of the enclosing work from `start` to `stop`, which are shares of 1."""
    outer = _callbacks.get()

    def on_step(done: float, total: float) -> None:
        outer.on_step(start + (stop - start) * min(done / max(total, 1), 1), 1)

    with using_callbacks(replace(outer, on_step=on_step)):
        yield
        report_step(1, 1)


def progress_part(number: int, count: int) -> AbstractContextManager[None]:
    """The same for one of `count` equal parts, numbered from 0."""
    return progress_between(number / count, (number + 1) / count)
