"""Checking names that the user typed, with "did you mean" suggestions."""

from collections.abc import Iterable, Sequence

from haogua.errors import InputError
from haogua.tables.names import nearest_names


def check_name(name: str, known: Sequence[str], error_key: str) -> None:
    """Raise the phrase `error_key`, with the fields `name` and `advice`, unless `name` is one of `known`."""
    if name not in known:
        raise InputError(error_key, name=name, advice=nearest_names(name, known))


def check_columns(names: Iterable[str | None], columns: Sequence[str]) -> None:
    """Raise for the first name that is not a column. None stands for an option that was not given."""
    for name in names:
        if name is not None:
            check_name(name, columns, "command.unknown_column")
