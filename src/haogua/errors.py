"""Exceptions and warnings. Each holds a message key and its fields, so that the command can translate it."""

import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from functools import partial

from haogua.phrases import Phrase

_KEY = re.compile(r"\w+\.\w+", re.ASCII)
# The filters of `warnings` are the whole process's, and two threads that change them can leave it silenced for good.
_listener = ContextVar[Callable[[Warning], None] | None]("listener", default=None)


class _Phrased(Exception):
    def __init__(self, key: str, /, **fields: object) -> None:
        # Other libraries make an exception again from its message, as `type(error)(text)`.
        self.phrase = Phrase(key, **fields) if _KEY.fullmatch(key) else Phrase("common.text", text=key)
        # English, because scikit-learn's checks and users' own code match on the text.
        super().__init__(self.phrase.say("en"))

    def __reduce__(self) -> tuple[object, ...]:
        return partial(type(self), self.phrase.key, **self.phrase.fields), ()


class HaoguaError(_Phrased):
    """The base of every error that haogua raises on purpose."""


class InputError(HaoguaError, ValueError):
    """A table, a file or a parameter can't be used as given."""


class InputTypeError(InputError, TypeError):
    """A cell or an argument is of a type that has no meaning here."""


class ModelFileError(HaoguaError, ValueError):
    """A model can't be saved, or a model file can't be opened."""


class HaoguaWarning(_Phrased, UserWarning):
    """Something that the user should know about a result that is still valid."""


def warn(warning: Warning, stacklevel: int) -> None:
    """`warnings.warn`, unless this context has a listener of its own."""
    if listener := _listener.get():
        listener(warning)
    else:
        warnings.warn(warning, stacklevel=stacklevel + 1)  # noqa: TID251


@contextmanager
def warnings_to(listener: Callable[[Warning], None]) -> Iterator[None]:
    """Send haogua's warnings in this context to `listener`, which may be called from any thread of the pool."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def quietly() -> AbstractContextManager[None]:
    """Drop haogua's warnings in this context."""
    return warnings_to(_drop)


def is_quiet() -> bool:
    """Whether warnings are dropped here. Work for another process must pass this on, since the context doesn't."""
    return _listener.get() is _drop


def _drop(warning: Warning) -> None:
    pass
