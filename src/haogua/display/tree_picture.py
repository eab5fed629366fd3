"""A tree as SVG, laid out level by level with each parent over the middle of its children."""

from collections.abc import Iterator
from dataclasses import dataclass
from html import escape

from haogua.display.blocks import Tree
from haogua.display.cells import say
from haogua.display.drawing import GREY, Drawing, LegendEntry, colour, text_width
from haogua.display.text import printable, wrap
from haogua.display.tree_outline import ShownNode, outline
from haogua.phrases import Language

_FONT, _LINE, _PADDING, _GAP = 12, 17, 9, 12
_SHARES_HEIGHT = 6
_MAX_CELLS = 28
_PATH_COLOUR = "#d9622b"


@dataclass
class _Box:
    shown: ShownNode
    edge: list[str]
    lines: list[str]
    depth: int = 0
    x: float = 0
    y: float = 0
    turn: float = 0
    """The height at which the line from the parent runs across."""

    @property
    def width(self) -> float:
        return _widest(self.lines) + 2 * _PADDING

    @property
    def height(self) -> float:
        return len(self.lines) * _LINE + _PADDING + (_SHARES_HEIGHT + 4 if len(self.shown.node.shares) else 0)

    @property
    def reach(self) -> float:
        """Half the width of the box, or of the edge label above it if that is wider."""
        return max(self.width, _widest(self.edge)) / 2


def draw_tree(tree: Tree, lang: Language) -> Drawing:
    """Draw a tree for a page, whose font and text colour it takes."""
    nodes, notice = outline(tree, lang)
    shapes, width, height = _shapes(nodes)
    svg = (
        f'<svg role="img" aria-label="{_escaped(say(tree.title, lang))}" viewBox="0 0 {width:.0f} {height:.0f}" '
        f'style="width:100%;min-width:{0.8 * width:.0f}px;max-width:{width:.0f}px">{shapes}</svg>'
    )
    legend = [LegendEntry(say(name, lang), colour(rank), "bars") for rank, name in enumerate(tree.classes)]
    return Drawing(svg, legend, notice)


def tree_svg(tree: Tree, lang: Language = "en") -> str:
    """Return a tree as an SVG file of its own, with its legend."""
    nodes, notice = outline(tree, lang)
    shapes, width, height = _shapes(nodes)
    footer = [(say(name, lang), colour(rank)) for rank, name in enumerate(tree.classes)]
    if notice:
        footer.append((notice.say(lang), "none"))
    for label, fill in footer:
        shapes += f'<rect x="{_GAP}" y="{height:.0f}" width="10" height="10" fill="{fill}"/>'
        shapes += f'<text x="{_GAP + 16}" y="{height + 9:.0f}" font-size="{_FONT}">{_escaped(label)}</text>'
        width, height = max(width, text_width(printable(label), _FONT) + 2 * _GAP + 16), height + _LINE
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width:.0f}" height="{height:.0f}" '
        f'viewBox="0 0 {width:.0f} {height:.0f}" font-family="sans-serif" color="#1f2428">'
        f"<title>{_escaped(say(tree.title, lang))}</title>"
        f'<rect width="100%" height="100%" fill="#fff"/>{shapes}</svg>\n'
    )


def _shapes(nodes: list[ShownNode]) -> tuple[str, float, float]:
    boxes = [_Box(shown, _wrapped([shown.edge]), _wrapped(shown.lines)) for shown in nodes]
    width, height = _place_across(boxes), _place_down(boxes)
    branches = [(parent, boxes[child]) for parent in boxes for child in parent.shown.children]
    # The path goes last, so that it lies over the stems that it shares.
    shapes = [_branch(*pair) for pair in sorted(branches, key=lambda pair: pair[1].shown.node.on_path)]
    shapes += [shape for box in boxes for shape in _box_shapes(box)]
    return f'<g font-size="{_FONT}" text-anchor="middle" fill="currentColor">{"".join(shapes)}</g>', width, height


def _place_across(boxes: list[_Box]) -> float:
    """Push each subtree as close to its left neighbours as their outlines allow (Reingold and Tilford, 1981)."""
    outlines: dict[int, list[tuple[float, float]]] = {}
    for position, box in reversed(list(enumerate(boxes))):
        merged: list[tuple[float, float]] = []
        children = box.shown.children
        for child in children:
            levels = outlines.pop(child)
            shift = max((old[1] + _GAP - new[0] for old, new in zip(merged, levels, strict=False)), default=0)
            boxes[child].x = shift
            moved = [(left + shift, right + shift) for left, right in levels]
            shared = [(old[0], new[1]) for old, new in zip(merged, moved, strict=False)]
            merged = shared + merged[len(shared) :] + moved[len(shared) :]
        middle = boxes[children[-1]].x / 2 if children else 0
        for child in children:
            boxes[child].x -= middle
        outlines[position] = [(-box.reach, box.reach), *((left - middle, right - middle) for left, right in merged)]
    if boxes:
        boxes[0].x = _GAP - min(left for left, _ in outlines[0])
    for box in boxes:
        for child in box.shown.children:
            boxes[child].x += box.x
            boxes[child].depth = box.depth + 1
    return max((box.x + box.reach for box in boxes), default=0) + _GAP


def _place_down(boxes: list[_Box]) -> float:
    levels: dict[int, list[_Box]] = {}
    for box in boxes:
        levels.setdefault(box.depth, []).append(box)
    bottom = 0.0
    for depth, level in levels.items():
        top = bottom + (3 * _GAP if depth else _GAP) + _LINE * max(len(box.edge) for box in level)
        for box in level:
            box.y, box.turn = top, bottom + 1.5 * _GAP
        bottom = top + max(box.height for box in level)
    return bottom + _GAP


def _branch(parent: _Box, child: _Box) -> str:
    start, end = parent.y + parent.height, child.y - _LINE * len(child.edge) - (4 if child.edge else 0)
    bend = f"V{child.turn:.1f}H{child.x:.1f}V{end:.1f}"
    return f'<path d="M{parent.x:.1f} {start:.1f}{bend}" fill="none" {_stroke(child)}/>'


def _box_shapes(box: _Box) -> Iterator[str]:
    shares = [float(share) for share in box.shown.node.shares]
    total = sum(shares)
    left, leaf = box.x - box.width / 2, not box.shown.children
    fill = colour(shares.index(max(shares))) if leaf and total else GREY
    yield (
        f'<rect x="{left:.1f}" y="{box.y:.1f}" width="{box.width:.1f}" height="{box.height:.1f}" rx="6" '
        f'fill="{fill}" fill-opacity="{0.18 if leaf else 0.06}" {_stroke(box)}/>'
    )
    for rank, line in enumerate(reversed(box.edge)):
        yield f'<text x="{box.x:.1f}" y="{box.y - 5 - rank * _LINE:.1f}">{_escaped(line)}</text>'
    for rank, line in enumerate(box.lines):
        weight = ' opacity=".8"' if rank else ' font-weight="600"'
        yield f'<text x="{box.x:.1f}" y="{box.y + (rank + 1) * _LINE:.1f}"{weight}>{_escaped(line)}</text>'
    left, top = left + _PADDING, box.y + box.height - _SHARES_HEIGHT - 6
    for rank, share in enumerate(shares):
        if share:
            width = (box.width - 2 * _PADDING) * share / total
            size = f'width="{width:.1f}" height="{_SHARES_HEIGHT}"'
            yield f'<rect x="{left:.1f}" y="{top:.1f}" {size} fill="{colour(rank)}"/>'
            left += width


def _stroke(box: _Box) -> str:
    return f'stroke="{_PATH_COLOUR}" stroke-width="2.5"' if box.shown.node.on_path else f'stroke="{GREY}"'


def _wrapped(texts: list[str]) -> list[str]:
    return [line for text in texts if text for line in wrap(printable(text), _MAX_CELLS)]


def _widest(lines: list[str]) -> float:
    return max((text_width(line, _FONT) for line in lines), default=0)


def _escaped(text: str) -> str:
    return escape(printable(text))
