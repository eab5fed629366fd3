"""Blocks as HTML: a whole page that fetches nothing, or a fragment for a notebook."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import count
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from haogua.display.blocks import Block, Chart, Grid, Section, Text
from haogua.display.cells import ShownColumn, cut_notice, footnote, runs_shown, say, shown_columns
from haogua.display.drawing import Drawing
from haogua.display.text import printable
from haogua.display.tree_picture import draw_tree
from haogua.phrases import Language, Phrase

_MIN_SECTIONS_FOR_CONTENTS = 4


@dataclass(frozen=True)
class _Cell:
    text: str
    numeric: bool
    indent: int
    bar: tuple[float, float] | None = None
    """Where the bar starts and how long it is, in percent."""
    negative: bool = False
    heat: float = 0
    spark: list[float] | None = None


def whole_page(title: Text, blocks: Sequence[Block], lang: Language) -> str:
    sections = [block for block in blocks if isinstance(block, Section)]
    # Folded sections are their own table of contents.
    is_long = len(sections) >= _MIN_SECTIONS_FOR_CONTENTS and not all(section.folded for section in sections)
    contents = sections if is_long else []
    return _rendered("page.html", title, blocks, lang, contents)


def notebook_fragment(title: Text, blocks: Sequence[Block], lang: Language) -> str:
    return _rendered("working.html", title, blocks, lang, contents=[])


def _rendered(template: str, title: Text, blocks: Sequence[Block], lang: Language, contents: list[Section]) -> str:
    page = _environment().get_template(template)
    return page.render(
        title=title,
        blocks=blocks,
        lang=lang,
        contents=contents,
        lead=next((place for place, block in enumerate(blocks) if isinstance(block, Section)), 0),
        contents_title=Phrase("display.contents"),
        anchors={id(section): f"section-{number}" for number, section in enumerate(contents, 1)},
        anchor_key=id,
        say=partial(say, lang=lang),
        runs=runs_shown,
        table=partial(_table, lang=lang),
        cut_notice=cut_notice,
        footnote=partial(footnote, lang=lang),
        draw_chart=partial(_chart, lang=lang, places=count()),
        draw_tree=partial(draw_tree, lang=lang),
    )


@cache
def _environment() -> Environment:
    return Environment(
        loader=PackageLoader("haogua.display"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value,
    )


def _chart(chart: Chart, lang: Language, places: Iterator[int]) -> Drawing:
    from haogua.display.chart_picture import draw_chart  # matplotlib takes longer to import than most pages to draw

    return draw_chart(chart, lang, next(places))


def _table(grid: Grid, lang: Language) -> tuple[list[ShownColumn], list[tuple[_Cell, ...]]]:
    columns = shown_columns(grid, lang)
    max_heat = max((abs(size) for column in columns if column.style == "heat" for size in column.sizes), default=0)
    return columns, list(zip(*(_cells(column, max_heat or 1) for column in columns), strict=True))


def _cells(column: ShownColumn, max_heat: float) -> Iterator[_Cell]:
    sizes, numeric = column.sizes, column.numeric
    low = min([0, *sizes])
    span = max([0, *sizes]) - low or 1
    for cell, size, text, indent in zip(column.cells, sizes, column.texts, column.indents, strict=True):
        drawn: dict[str, Any] = {}
        if column.style == "bar":
            drawn["bar"] = (100 * (min(size, 0) - low) / span, 100 * abs(size) / span)
        elif column.style == "heat":
            drawn["heat"] = abs(size) / max_heat
        elif column.style == "spark" and cell:
            # A bin that holds anything stays visible beside a full one.
            drawn["spark"] = [height and max(height / max(cell), 0.06) for height in cell]
        yield _Cell(text, numeric, indent, negative=size < 0, **drawn)
