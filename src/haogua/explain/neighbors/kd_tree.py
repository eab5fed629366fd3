"""The working of a kd-tree, and the trace of one search in it."""

import math
from collections import deque
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from haogua.algorithms.arrays import Floats
from haogua.algorithms.neighbors import kd_tree
from haogua.algorithms.neighbors.search import Index, Neighbors
from haogua.display.blocks import Block, Chart, Grid, GridColumn, Note, Series, Text, Tree, TreeNode
from haogua.display.working import Working
from haogua.phrases import Phrase

_MAX_DEPTH_SHOWN = 7
_MAX_COORDINATES = 6


class _Node(NamedTuple):
    parent: int | None
    is_right: bool
    depth: int
    pos: int
    size: int
    axis: int | None
    """None for a leaf."""
    box: Floats
    """The lowest and the highest corner of its cell."""


def explain_tree(tree: kd_tree.FlatKDTree, names: list[str]) -> Working:
    nodes = list(_nodes(tree, _bounding_box(tree.points), ()))
    columns = [
        GridColumn("depth", Phrase("kd_tree.depth"), [node.depth for node in nodes]),
        GridColumn("row", Phrase("neighbors.row"), [tree.rows[node.pos] + 1 for node in nodes]),
        GridColumn("point", Phrase("kd_tree.point"), [_point_text(tree.points[node.pos]) for node in nodes]),
        GridColumn("axis", Phrase("kd_tree.axis"), [None if node.axis is None else names[node.axis] for node in nodes]),
        GridColumn("points", Phrase("kd_tree.points"), [node.size for node in nodes]),
    ]
    blocks = [
        Note(Phrase("kd_tree.rule", points=len(tree.rows), leaf_size=tree.leaf_size)),
        _tree_block(tree, nodes, names, ()),
        *_partition(tree, nodes, names, []),
        Grid("nodes", Phrase("kd_tree.title"), columns, most_rows=0),
    ]
    return Working(Phrase("kd_tree.title"), blocks)


def explain_search(index: Index, query: Floats, found: Neighbors, trace: kd_tree.Trace, names: list[str]) -> Working:
    tree, distances, rows = index.tree(), found.distances[0], found.rows[0]
    measured = trace.positions[np.isin(trace.actions, [kd_tree.REACH_LEAF, kd_tree.BACKTRACK])]
    visited = set(measured.tolist())
    nodes = list(_nodes(tree, _bounding_box(np.vstack([tree.points, query])), visited))
    points = [_point_text(point) for point in index.points[rows]]
    nearest = [
        GridColumn("row", Phrase("neighbors.row"), rows + 1),
        GridColumn("point", Phrase("kd_tree.point"), points),
        GridColumn("distance", Phrase("neighbors.distance"), distances),
    ]
    verdict = Phrase("kd_tree.found", query=_point_text(query), point=points[0], distance=float(distances[0]))
    blocks: list[Block] = [
        Note(verdict, "verdict"),
        Note(Phrase("kd_tree.effort", measured=len(measured), points=len(tree.rows))),
        _steps_grid(tree, trace, names),
        Grid("neighbors", Phrase("neighbors.nearest_rows"), nearest, most_rows=30 if len(rows) > 1 else 0),
        _tree_block(tree, nodes, names, visited),
    ]
    if len(names) == 2:
        marks = [
            _dots(tree.points[measured], "measured"),
            _dots(index.points[rows], "nearest"),
            _dots(query[None], "query"),
            _ball(query, distances[-1], index.metric.p),
        ]
        blocks += _partition(tree, nodes, names, marks)
    return Working(Phrase("kd_tree.search"), blocks)


def _steps_grid(tree: kd_tree.FlatKDTree, trace: kd_tree.Trace, names: list[str]) -> Grid:
    points = [_point_text(point) for point in tree.points[trace.positions]]
    actions, outcomes = [kd_tree.ACTIONS[code] for code in trace.actions], []
    for action, pos, kept in zip(actions, trace.positions, trace.kept, strict=True):
        axis = tree.axes[pos]
        key = f"kd_tree.{action}{'_and_keep' * kept}_step"
        outcomes.append(Phrase(key, axis=names[axis], value=_number(tree.points[pos, axis])))
    columns = [
        GridColumn("action", Phrase("kd_tree.action"), [Phrase(f"kd_tree.{action}") for action in actions]),
        GridColumn("point", Phrase("kd_tree.point"), points),
        GridColumn("distance", Phrase("neighbors.distance"), trace.distances),
        GridColumn("best", Phrase("kd_tree.best"), np.where(np.isinf(trace.radii), np.nan, trace.radii)),
        GridColumn("outcome", Phrase("kd_tree.outcome"), outcomes),
    ]
    return Grid("steps", Phrase("kd_tree.steps"), columns, most_rows=60)


def _nodes(tree: kd_tree.FlatKDTree, frame: Floats, visited: Collection[int]) -> Iterator[_Node]:
    """The top of the tree, level by level, and below that the children of the visited nodes."""
    waiting: deque[tuple[int | None, bool, int, int, int, Floats]] = deque([(None, False, 0, 0, len(tree.rows), frame)])
    position = 0
    while waiting:
        parent, is_right, depth, start, stop, box = waiting.popleft()
        pos, children = (start + stop) // 2, kd_tree.child_ranges(start, stop, tree.leaf_size)
        axis = int(tree.axes[pos]) if children else None
        yield _Node(parent, is_right, depth, pos, stop - start, axis, box)
        for side, (first, last) in enumerate(children if depth < _MAX_DEPTH_SHOWN or pos in visited else []):
            if first < last:
                half = box.copy()
                half[1 - side, axis] = tree.points[pos, axis]
                waiting.append((position, bool(side), depth + 1, first, last, half))
        position += 1


def _tree_block(tree: kd_tree.FlatKDTree, nodes: list[_Node], names: list[str], visited: Collection[int]) -> Tree:
    boxes = []
    for node in nodes:
        is_bucket = node.axis is None and node.size > 1
        line: Text = Phrase("kd_tree.bucket", count=node.size) if is_bucket else _point_text(tree.points[node.pos])
        edge = None
        if node.parent is not None:
            pos = nodes[node.parent].pos
            axis = tree.axes[pos]
            edge = f"{names[axis]} {'≥' if node.is_right else '≤'} {_number(tree.points[pos, axis])}"
        boxes.append(TreeNode(node.parent, [line], edge, on_path=node.pos in visited))
    return Tree(Phrase("kd_tree.title"), boxes)


def _partition(tree: kd_tree.FlatKDTree, nodes: list[_Node], names: list[str], marks: Sequence[Series]) -> list[Block]:
    if len(names) != 2:
        return []
    cuts = []
    for node in nodes:
        if node.axis is not None:
            ends = node.box.copy()
            ends[:, node.axis] = tree.points[node.pos, node.axis]
            cuts.append(Series(ends[:, 0], ends[:, 1], Phrase("kd_tree.cuts"), "guide"))
    return [Chart(Phrase("kd_tree.partition"), names[0], names[1], [*cuts, _dots(tree.points, "points"), *marks])]


def _bounding_box(points: Floats) -> Floats:
    lowest, highest = points.min(axis=0), points.max(axis=0)
    margin = np.where(highest > lowest, highest - lowest, 1.0) / 8
    return np.array([lowest - margin, highest + margin])


def _dots(points: Floats, name: str) -> Series:
    return Series(points[:, 0], points[:, 1], Phrase(f"kd_tree.{name}"), "points")


def _ball(centre: Floats, radius: float, p: float) -> Series:
    angles = np.linspace(0, 2 * math.pi, 97)
    rays = np.array([np.cos(angles), np.sin(angles)])
    rays /= np.abs(rays).max(axis=0)
    x, y = centre[:, None] + radius * rays / np.linalg.norm(rays, p, axis=0)
    return Series(x, y, Phrase("kd_tree.reach"))


def _point_text(point: Floats) -> str:
    return f"({', '.join([*map(_number, point[:_MAX_COORDINATES]), *'…' * (len(point) > _MAX_COORDINATES)])})"


def _number(value: float) -> str:
    return f"{value:z.{4 if abs(value) < 1 else min(15, 3 + len(f'{abs(value):.0f}'))}g}"
