"""Choosing the nodes of a tree to show, breadth first, and translating their text."""

from collections.abc import Iterator
from dataclasses import dataclass

from haogua.display.blocks import Tree, TreeNode
from haogua.display.cells import say
from haogua.phrases import Language, Phrase


@dataclass(frozen=True)
class ShownNode:
    """A node of an outline. `children` are positions in the outline, which lists a parent before its children."""

    node: TreeNode
    edge: str
    lines: list[str]
    children: list[int]

    @property
    def text(self) -> str:
        """The node on one line."""
        return (f"{self.edge} → " if self.edge else "") + " · ".join(self.lines)


def outline(tree: Tree, lang: Language) -> tuple[list[ShownNode], Phrase | None]:
    """Return the nodes to show, level by level, and the line that says so if some are left out."""
    children: list[list[int]] = [[] for _ in tree.nodes]
    for position, node in enumerate(tree.nodes):
        if node.parent is not None:
            children[node.parent].append(position)

    order = [0] if tree.nodes else []
    shown: list[ShownNode] = []
    for position in order:  # grows as it is walked
        node, below = tree.nodes[position], children[position]
        room = max(tree.max_nodes - len(order), 0)
        # Branches are shown all together or not at all, unless there are too many for any picture.
        fitting = len(below) if len(below) <= room else room if len(below) >= tree.max_nodes else 0
        kept = [child for rank, child in enumerate(below) if rank < fitting or tree.nodes[child].on_path]
        lines = [say(line, lang) for line in node.lines]
        if left_out := set(below).difference(kept):
            lines.append(Phrase("display.nodes_left_out", count=_count_under(list(left_out), children)).say(lang))
        edge = "" if node.edge is None else say(node.edge, lang)
        shown.append(ShownNode(node, edge, lines, list(range(len(order), len(order) + len(kept)))))
        order += kept
    if len(shown) == len(tree.nodes):
        return shown, None
    return shown, Phrase("display.tree_cut", shown=len(shown), total=len(tree.nodes))


def indented_lines(tree: Tree, lang: Language) -> Iterator[tuple[int, str, bool]]:
    """Each node shown, depth first: its depth, its text, and whether it is on the path."""
    nodes, _ = outline(tree, lang)
    waiting = [(0, 0)] if nodes else []
    while waiting:
        position, depth = waiting.pop()
        yield depth, nodes[position].text, bool(nodes[position].node.on_path)
        waiting += [(child, depth + 1) for child in reversed(nodes[position].children)]


def _count_under(tops: list[int], children: list[list[int]]) -> int:
    count = 0
    while tops:
        tops += children[tops.pop()]
        count += 1
    return count
