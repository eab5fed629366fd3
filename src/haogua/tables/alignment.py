"""Checking that pandas inputs are aligned. haogua pairs rows by position, where pandas pairs them by index label."""

from collections.abc import Mapping
from typing import Any

from haogua.errors import InputError
from haogua.tables.frames import is_pandas


def refuse_other_orders(**given: Any) -> None:
    """Raise if two per-row arguments have the same index labels in different orders. Unrelated indexes pass."""
    indexes = [(name, own.index) for name, own in _with_columns(given) if is_pandas(own, "Series", "DataFrame")]
    for position, (name, index) in enumerate(indexes):
        for earlier_name, earlier in indexes[:position]:
            if index.equals(earlier):
                break
            if _have_the_same_labels(index, earlier):
                raise InputError("table.other_order", first=earlier_name, second=name)


def _with_columns(given: Mapping[str, Any]) -> list[tuple[str, Any]]:
    """The named arguments, with a dict of columns replaced by its columns."""
    pairs: list[tuple[str, Any]] = []
    for name, own in given.items():
        is_dict = isinstance(own, Mapping) and not hasattr(own, "shape")  # SciPy's dok_array is a mapping too
        pairs += [(f"{name}[{key!r}]", own[key]) for key in own] if is_dict else [(name, own)]
    return pairs


def _have_the_same_labels(first: Any, second: Any) -> bool:
    if len(first) != len(second) or first.nlevels != second.nlevels:
        return False
    # Equal labels of two types, such as a categorical index and a plain one, are in the same order.
    return bool(first.isin(second).all() and second.isin(first).all()) and list(first) != list(second)
