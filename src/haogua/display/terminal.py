"""Blocks as text. Users' text is never read as markup or as an escape sequence, and no number is ever cut."""

from collections.abc import Iterator, Sequence
from itertools import zip_longest

from rich.cells import cell_len
from rich.text import Text as StyledText

from haogua.display.blocks import Block, Code, Equation, Grid, Note, Section, Text, Tree
from haogua.display.cells import ShownColumn, cut_notice, footnote, say, shown_columns, spark_text
from haogua.display.text import printable, words_of, wrap
from haogua.display.tree_outline import outline
from haogua.phrases import Language

_GAP = "  "
_BAR_WIDTH = 12
_NARROWEST_TEXT = 14
_NOTE_STYLES = {"plain": "", "verdict": "bold", "warning": "yellow", "item": ""}
_NOTE_BULLETS = {"warning": "! ", "item": "- "}

_Line = tuple[str, str]
"""Text, and its Rich style."""


def styled_text(title: Text, blocks: Sequence[Block], lang: Language, width: int) -> StyledText:
    lines = _section_lines(Section(title, blocks), lang, width, depth=0)
    return StyledText("\n").join(StyledText(text.rstrip(), style) for text, style in lines)


def _paragraph(text: Text, lang: Language, width: int, style: str = "", bullet: str = "") -> Iterator[_Line]:
    for number, line in enumerate(wrap(printable(say(text, lang)), max(width - len(bullet), 2))):
        yield (" " * len(bullet) if number else bullet) + line, style


def _section_lines(section: Section, lang: Language, width: int, depth: int) -> list[_Line]:
    lines = list(_paragraph(section.title, lang, width, "bold"))
    lines.append(("═─┄"[min(depth, 2)] * max(cell_len(text) for text, _ in lines), "dim"))
    heading = len(lines)
    for block in section.blocks:
        if more := _block_lines(block, lang, width, depth):
            lines += [("", ""), *more] if len(lines) > heading else more
    # A section of nothing but charts would be a bare heading.
    return lines if len(lines) > heading or depth == 0 else []


def _block_lines(block: Block, lang: Language, width: int, depth: int) -> list[_Line]:
    match block:
        case Section():
            return _section_lines(block, lang, width, depth + 1)
        case Note():
            bullet = _NOTE_BULLETS.get(block.tone, "")
            return list(_paragraph(block.text, lang, width, _NOTE_STYLES[block.tone], bullet))
        case Grid() if block.most_rows and block.columns:
            return list(_grid_lines(block, lang, width))
        case Equation():
            steps = [line for step in block.steps for line in _paragraph(step, lang, width, bullet="    ")]
            return [*_paragraph(block.label, lang, width, "bold"), *steps]
        case Code():
            return [(printable(line), "") for line in block.text.split("\n")]
        case Tree():
            return list(_tree_lines(block, lang, width))
    return []


def _grid_lines(grid: Grid, lang: Language, width: int) -> Iterator[_Line]:
    if grid.title:
        yield from _paragraph(grid.title, lang, width, "bold")
    columns = [_TextColumn(column) for column in shown_columns(grid, lang)]
    for number, part in enumerate(_parts_that_fit(columns, width)):
        if number:
            yield "", ""
        headers = [column.lines(column.header)[::-1] for column in part]
        yield from ((text, "dim") for text in reversed(_side_by_side(part, headers)))
        yield _GAP.join("─" * column.width for column in part), "dim"
        for row in zip(*(column.texts for column in part), strict=True):
            cells = [column.lines(text) for column, text in zip(part, row, strict=True)]
            yield from ((text, "") for text in _side_by_side(part, cells))
    for notice in filter(None, [cut_notice(grid), footnote(grid, lang)]):
        yield from _paragraph(notice, lang, width, "dim")


class _TextColumn:
    """A grid column as text, with its current width and its minimum width."""

    def __init__(self, column: ShownColumn) -> None:
        self.header = printable(column.header)
        self.texts = [
            _GAP * indent + printable(text) for indent, text in zip(column.indents, column.texts, strict=True)
        ]
        self.right_aligned = column.numeric and column.style != "bar"
        if column.style == "spark":
            self.texts = [spark_text(counts or []) for counts in column.cells]
        elif column.style == "bar":
            self.texts = _with_bars(column.sizes, self.texts)
        widest = max(map(cell_len, self.texts), default=0)
        self.width = max(widest, cell_len(self.header), 1)
        unbroken = column.numeric or column.style == "spark"
        body = widest if unbroken else max(map(_min_width, self.texts), default=0)
        self.min_width = max(body, min(widest, _NARROWEST_TEXT), _min_width(self.header), min(self.width, 6))

    def lines(self, text: str) -> list[str]:
        return [text] if cell_len(text) <= self.width else wrap(text, self.width)

    def padded(self, text: str) -> str:
        padding = " " * (self.width - cell_len(text))
        return padding + text if self.right_aligned else text + padding


def _min_width(text: str) -> int:
    """Return the width of the longest word, which is broken only if it is very long."""
    pieces = [piece for word in words_of(text) for piece in wrap(word, 2 * _NARROWEST_TEXT)]
    return max(map(cell_len, pieces), default=0)


def _parts_that_fit(columns: list[_TextColumn], width: int) -> list[list[_TextColumn]]:
    """Narrow the columns to fit `width`. Those that still don't fit go in a further part, after the first column."""
    parts = [columns[:1]]
    for column in columns[1:]:
        if len(parts[-1]) > 1 and sum(one.min_width + len(_GAP) for one in parts[-1]) + column.min_width > width:
            parts.append(columns[:1])
        parts[-1].append(column)
    for part in parts:
        for _ in range(sum(column.width + len(_GAP) for column in part) - len(_GAP) - width):
            roomiest = max(part, key=lambda column: column.width - column.min_width)
            roomiest.width = max(roomiest.width - 1, roomiest.min_width)
    return parts


def _side_by_side(columns: list[_TextColumn], cells: list[list[str]]) -> list[str]:
    return [_GAP.join(map(_TextColumn.padded, columns, texts)) for texts in zip_longest(*cells, fillvalue="")]


def _with_bars(sizes: list[float], texts: list[str]) -> list[str]:
    longest = max(map(abs, sizes), default=0) or 1
    digits = max(map(len, texts), default=0)
    return [
        f"{text:>{digits}} " + ("░" if size < 0 else "█") * round(_BAR_WIDTH * abs(size) / longest)
        for size, text in zip(sizes, texts, strict=True)
    ]


def _tree_lines(tree: Tree, lang: Language, width: int) -> Iterator[_Line]:
    yield from _paragraph(tree.title, lang, width, "bold")
    nodes, notice = outline(tree, lang)
    waiting = [(0, "", "")] if nodes else []
    while waiting:
        position, branch, stem = waiting.pop()
        shown = nodes[position]
        on_path = shown.node.on_path
        yield branch + printable(shown.text) + (" ◀" if on_path else ""), "bold" if on_path else ""
        for rank, child in enumerate(reversed(shown.children)):
            waiting.append((child, stem + ("├─ " if rank else "└─ "), stem + ("│  " if rank else "   ")))
    if notice:
        yield from _paragraph(notice, lang, width, "dim")
