"""Concept hierarchies, which roll categorical levels up to broader ones, such as cities to provinces."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from haogua.errors import InputError
from haogua.tables.cells import CodedCells
from haogua.tables.levels import level_text, match_levels


@dataclass(frozen=True)
class Hierarchy:
    column: int
    steps: tuple[dict[str, str], ...]
    """From level to parent, applied in turn."""

    def climb(self, cells: CodedCells) -> tuple[CodedCells, list[str]]:
        """Return the cells rolled up to the top, and the values that have no parent, which stay as they are."""
        occurs = np.bincount(cells.codes[cells.codes >= 0], minlength=len(cells.distinct)) > 0
        texts, strays = [level_text(value) for value in cells.distinct], []
        for step in self.steps:
            parents, matches = list(step.values()), match_levels(texts, list(step))
            at_top = set(parents)
            strays += [
                text
                for text, match, counts in zip(texts, matches, occurs, strict=True)
                if match is None and counts and text not in at_top
            ]
            texts = [text if match is None else parents[match] for text, match in zip(texts, matches, strict=True)]
        code_of = {text: code for code, text in enumerate(dict.fromkeys(texts))}
        codes = np.array([*(code_of[text] for text in texts), -1])[cells.codes]
        return CodedCells(codes, list(code_of), cells.declared), list(dict.fromkeys(strays))


def hierarchy_of(column: int, name: str, given: Any) -> Hierarchy:
    """Take one mapping or a list of them, each from level to parent or from parent to a list of levels."""
    mappings = given if isinstance(given, list | tuple) else [given]
    if not (mappings and all(isinstance(mapping, Mapping) for mapping in mappings)):
        raise InputError("preparation.bad_hierarchy", column=name)
    return Hierarchy(column, tuple(_parents(mapping, name) for mapping in mappings))


def _parents(mapping: Mapping[Any, Any], name: str) -> dict[str, str]:
    parents: dict[str, str] = {}
    for key, value in mapping.items():
        if value is None or isinstance(value, Mapping):
            raise InputError("preparation.bad_hierarchy", column=name)
        is_list = isinstance(value, list | tuple | set | frozenset)
        parent = level_text(key if is_list else value)
        for level in map(level_text, value if is_list else [key]):
            if parents.setdefault(level, parent) != parent:
                raise InputError("preparation.two_parents", column=name, level=level, parents=[parents[level], parent])
    return dict(sorted(parents.items()))
