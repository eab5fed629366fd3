"""Exceptions and warnings: a key and its fields, so that the command can say them in either language."""

import re
from functools import partial

from haogua.phrases import Phrase

_KEY = re.compile(r"\w+\.\w+", re.ASCII)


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
    """Something that the user should know about a result that is still sound."""
