"""Giving every column a distinct name, and the training file's name where there is a model."""

import re
from collections import Counter

from haogua.errors import InputError
from haogua.phrases import Phrase
from haogua.tables.reading.expectation import Expectation
from haogua.tables.reading.layout.sample import Row
from haogua.tables.reading.notes import Notes

# Chinese has no spaces between words, so these come from a wrapped or padded cell: 姓  名.
_BREAK_IN_CHINESE = re.compile(r"(?<=[一-鿿])\s*\n\s*(?=[一-鿿(（])|(?<=^[一-鿿])\s+(?=[一-鿿]$)")


def positional_name(key: str) -> str:
    return f"column_{int(key) + 1}"


def with_groups(header: Row, groups: Row) -> Row:
    """Fill blank names from the row above, and tell repeated ones apart by the group that they stand under."""
    uses = Counter(header)
    names = []
    group = None
    for name, above in zip(header, groups, strict=True):
        group = above or group
        repeated = name is not None and uses[name] > 1 and group is not None
        names.append(f"{group} {name}" if repeated else name or above)
    return tuple(names)


def names_from_header(header: dict[str, str | None], expected: Expectation, notes: Notes) -> dict[str, str]:
    written = {key: _on_one_line(cell) if cell else positional_name(key) for key, cell in header.items()}
    taken = set(written.values())
    uses: Counter[str] = Counter()
    names = {}
    for key, name in written.items():
        names[key] = name
        while uses[name] and names[key] in taken:
            names[key] = f"{name}.{uses[name]}"
            uses[name] += 1
        uses[name] = max(uses[name], 1)
        taken.add(names[key])
        if header[key] is None:
            notes.add_for(names[key], "reading.unnamed")
        elif names[key] != name:
            notes.add_for(names[key], "reading.repeated_names")
    return dict(zip(names, match_names(list(names.values()), expected, notes), strict=True))


def _on_one_line(name: str) -> str:
    return " ".join(_BREAK_IN_CHINESE.sub("", name).split())


def match_names(names: list[str], expected: Expectation, notes: Notes) -> list[str]:
    """Take "AGE " for the model's "Age", unless the file has that too."""
    taken = set(names)
    matched, changes = [], []
    for name in names:
        known = expected.name_for(name) or name
        if name in expected.columns or known in taken:
            known = name
        else:
            changes.append(Phrase("reading.respelled", old=name, new=known))
        taken.add(known)
        matched.append(known)
    if changes:
        notes.add("reading.renamed", changes=changes)
    return matched


def names_by_position(keys: list[str], used: list[str], expected: Expectation) -> dict[str, str]:
    """Name the columns of a file that has no header. `used` are those of `keys` that have any cell."""
    trained = list(expected.columns)
    if not trained:
        return {key: positional_name(key) for key in used}
    layouts = [trained, [name for name in trained if name != expected.target]]
    # Without the target, a file may be as wide as one without an identifier. The features alone are never in doubt.
    layouts.append([name for name in trained if name in expected.features])
    for layout in layouts:
        for columns in (keys, used):
            if len(columns) == len(layout):
                return dict(zip(columns, layout, strict=True))
    own = {key: positional_name(key) for key in keys}
    if len(keys) > len(trained) and set(trained) <= set(own.values()):
        return {key: name for key, name in own.items() if key in used or name in expected.columns}
    raise InputError("reading.cannot_match_by_position", count=len(keys), trained=len(trained))
