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


class NumberText(str):
    """A number written out, in a grid's column of text. A workbook stores it as a number."""


@dataclass(frozen=True)
class Note:
    """A paragraph. A `verdict` is the one sentence that a reader in a hurry should see. An `item` is one of a list."""

    text: Text
    tone: Literal["plain", "verdict", "warning", "item"] = "plain"


@dataclass(frozen=True)
class Code:
    """Lines of a program, or of what it printed, shown exactly as they are."""

    text: str
    is_output: bool = False


@dataclass(frozen=True)
class Links:
    """Links to other files in a page's folder: in a row or, where each has a summary, in a list. HTML only."""

    targets: Sequence[tuple[Text, str]]
    summaries: Sequence[Text] = ()


@dataclass(frozen=True)
class GridColumn:
    """One column of a grid. `key` names it in `working[...]`, where a phrase in a cell becomes the name in its key.

    `None` and NaN are blank. The `bar` style also draws each number, and `heat` shades it against the whole grid.
    Numbers are rounded alike down a column, except in a `mixed` one, whose rows have different units. Each cell of a
    `spark` column is a list of counts, drawn as a tiny histogram. A `p_value` has three decimals, or is <0.001.
    `figures` are text, such as an estimate with its interval, that is aligned and kept whole as numbers are.
    """

    key: str
    header: Text
    values: Values
    style: Literal["plain", "percent", "bar", "heat", "mixed", "spark", "p_value", "figures"] = "plain"


@dataclass(frozen=True)
class Grid:
    """A table, found under `working[key]`. Rendering stops after `most_rows`, and says so; 0 keeps it as data only."""

    key: str
    title: Text
    columns: Sequence[GridColumn]
    most_rows: int = 30
    indents: Sequence[int] = ()
    """How many steps each cell of the first column is indented, as a level is under its variable."""
    footnotes: Sequence[Text] = ()


@dataclass(frozen=True)
class Series:
    """One set of marks on a chart. A `guide` is a dashed line to compare with; `bars` may have text for `x`.

    `intervals` make a forest plot: each name in `x` has a point at `y`, on a line from `low` to `high`.
    """

    x: Values
    y: Values
    label: Text | None = None
    mark: Literal["line", "steps", "points", "bars", "guide", "intervals"] = "line"
    low: Values = ()
    high: Values = ()


@dataclass(frozen=True)
class Regions:
    """Shading beneath a chart's marks: the point (`x[j]`, `y[i]`) belongs to the class `labels[classes[i, j]]`.

    A series with the same label as a class takes its colour.
    """

    x: Values
    y: Values
    classes: NDArray[Any]
    labels: Sequence[Text]
    x_levels: Sequence[Text] = ()
    """For a categorical axis, the labels of the positions 0, 1, 2 and so on."""
    y_levels: Sequence[Text] = ()


@dataclass(frozen=True)
class Chart:
    """A picture for pages. The terminal leaves it out, so its facts also belong in a grid or a note."""

    title: Text
    x_label: Text
    y_label: Text
    series: Sequence[Series]
    caption: Text | None = None
    regions: Regions | None = None
    log_scale: bool = False
    """Whether the axis of `y` is logarithmic. Only for a chart whose `x` are names."""


@dataclass(frozen=True)
class Equation:
    """A calculation in plain Unicode, a step to a line, such as `H(D) = −Σ p log₂ p` and then `= 0.971`."""

    label: Text
    steps: Sequence[Text]


@dataclass(frozen=True)
class TreeNode:
    """One box of a tree. `parent` is a position in the tree's nodes, and `edge` labels the line from there."""

    parent: int | None
    lines: Sequence[Text]
    edge: Text | None = None
    shares: Values = ()
    """The node's class distribution, as counts or fractions."""
    on_path: bool = False


@dataclass(frozen=True)
class Tree:
    """A flat list of nodes, the root first. Rendering keeps the path, and about `max_nodes` from the top."""

    title: Text
    nodes: Sequence[TreeNode]
    classes: Sequence[Text] = ()
    max_nodes: int = 63


@dataclass(frozen=True)
class Section:
    """A titled sequence of blocks. A `folded` one is collapsed on a page until the reader opens it."""

    title: Text
    blocks: Sequence["Block"]
    folded: bool = False


Block: TypeAlias = Section | Note | Grid | Chart | Equation | Tree | Code | Links
