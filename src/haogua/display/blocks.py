"""The few kinds of block that every working and report is built from.

Blocks hold full-precision data and phrases. Language, rounding and escaping are decided when they are rendered.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

from numpy.typing import NDArray

from haogua.phrases import Phrase

Text: TypeAlias = Phrase | str
"""A phrase of ours, or a `str` of the user's, which is never translated."""

Values: TypeAlias = Sequence[Any] | NDArray[Any]


@dataclass(frozen=True)
class Note:
    """A paragraph. A `verdict` is the one sentence that a reader in a hurry should see."""

    text: Text
    tone: Literal["plain", "verdict", "warning"] = "plain"


@dataclass(frozen=True)
class GridColumn:
    """One column of a grid. `key` names it in `working[...]`, where a phrase in a cell becomes the name in its key.

    `None` and NaN are blank. The `bar` style also draws each number, and `heat` shades it against the whole grid.
    """

    key: str
    header: Text
    values: Values
    style: Literal["plain", "percent", "bar", "heat"] = "plain"


@dataclass(frozen=True)
class Grid:
    """A table, found under `working[key]`. Rendering stops after `most_rows`, and says so; 0 keeps it as data only."""

    key: str
    title: Text
    columns: Sequence[GridColumn]
    most_rows: int = 30


@dataclass(frozen=True)
class Series:
    """One set of marks on a chart. A `guide` is a dashed line to compare with; `bars` may have text for `x`."""

    x: Values
    y: Values
    label: Text | None = None
    mark: Literal["line", "steps", "points", "bars", "guide"] = "line"


@dataclass(frozen=True)
class Chart:
    """A picture for pages. The terminal leaves it out, so its facts also belong in a grid or a note."""

    title: Text
    x_label: Text
    y_label: Text
    series: Sequence[Series]
    caption: Text | None = None


@dataclass(frozen=True)
class Section:
    """A titled run of blocks. A `folded` one is closed on a page until the reader opens it."""

    title: Text
    blocks: Sequence["Block"]
    folded: bool = False


Block: TypeAlias = Section | Note | Grid | Chart
