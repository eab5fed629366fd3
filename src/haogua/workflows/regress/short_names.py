"""The short names of questions: `2、年龄：` is printed as `年龄`, and is also column `2`."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from haogua.workflows.regress.specification import Specification

_NUMBER = re.compile(r"^(Q?\d+)(?:[、．]|\.\s|\.(?=[^\x00-\x7f]))\s*")
_ENDING = re.compile(r"是?\s*[:：]$")


def column_labels(names: Sequence[str], given: Mapping[str, str]) -> dict[str, str]:
    """The numbering is taken off, unless it is what tells two questions apart."""
    counts = Counter(map(_printed, names))
    return {name: given.get(name, _printed(name) if counts[_printed(name)] == 1 else name) for name in names}


def with_full_names(spec: Specification, columns: Sequence[str], parts: set[str]) -> Specification:
    """Replace each short name that fits only one column. The `parts` of a column share its number, and don't count."""
    whole = [name for name in columns if name not in parts]
    pairs = [(_printed(name), name) for name in whole] + [
        (found[1], name) for name in whole if (found := _NUMBER.match(name))
    ]
    counts, used = Counter(short for short, _ in pairs), set[str]()
    names = {short: name for short, name in pairs if counts[short] == 1 and short not in columns}

    def full(name: str) -> str:
        used.add(name)
        return names.get(name, name)

    def crossed(interaction: str | Sequence[str]) -> str | Sequence[str]:
        halves = [half.strip() for half in interaction.split("*")] if isinstance(interaction, str) else interaction
        return tuple(map(full, halves)) if len(halves) == 2 and names.keys() & set(halves) else interaction

    def labelled(key: str) -> str:
        """A bare number may be a level, so it means a column only if another option has used it for that."""
        name, equals, level = key.partition("=")
        return names[name] + equals + level if name in names and (name in used or not name.isdigit()) else key

    changes: dict[str, Any] = {option: full(name) for option, name in spec.roles.items()}
    changes |= {option: list(map(full, getattr(spec, option))) for option in ("keep", "drop", "categorical")}
    for option in ("reference", "order", "per"):
        changes[option] = {full(name): value for name, value in getattr(spec, option).items()}
    changes["interactions"] = list(map(crossed, spec.interactions))
    return replace(spec, **changes, labels={labelled(key): text for key, text in spec.labels.items()})


def _printed(name: str) -> str:
    return _ENDING.sub("", _NUMBER.sub("", name)) or name
