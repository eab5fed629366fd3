"""The linked nodes of ID3 and C4.5 trees during growth and pruning, and C4.5's fractional instances."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from haogua.algorithms.arrays import Floats, Integers
from haogua.algorithms.data import information
from haogua.algorithms.tree.binning import MAX_BINS, MISSING_BIN, Binned
from haogua.algorithms.tree.exact.structure import TreeStructure
from haogua.algorithms.tree.model.flat import (
    BRANCHES,
    LEAF,
    LISTED,
    NO_FEATURE,
    NODE,
    NOTHING,
    ONLY_MISSING,
    SHARED_THRESHOLD,
    Tree,
    Trees,
)

UNNUMBERED = -1
_OTHER_LEVELS = MAX_BINS + 1


class NodeRows(NamedTuple):
    """The rows of a node and their weights, which are fractional below a split on a value that they lack."""

    rows: Integers
    weights: Floats


class NodeSplit(NamedTuple):
    """A node's split. The kinds THRESHOLD and LISTED only test whether the value is missing."""

    feature: int
    kind: int
    last_left: int
    """The last bin that goes left."""
    threshold: float


@dataclass(slots=True, eq=False)
class Node:
    counts: Floats
    """The weight of each class."""
    split: NodeSplit | None = None
    children: dict[int, "Node"] = field(default_factory=dict)
    """Keyed by a level's code, or by 1 and 2 for the two sides of a threshold."""
    number: int = UNNUMBERED

    def make_leaf(self) -> None:
        self.split, self.children = None, {}


class Partition:
    """A node's rows by branch. A row with a missing value goes down every branch, in proportion to its weight."""

    def __init__(self, sample: NodeRows, split: NodeSplit, binned: Binned) -> None:
        keys = binned.columns[split.feature][sample.rows]
        if split.kind != BRANCHES:
            has_branch = keys != MISSING_BIN if split.kind == SHARED_THRESHOLD else 1
            keys = (keys > split.last_left).view(np.uint8) + has_branch
        self._totals = np.bincount(keys, sample.weights)
        self._ends = np.bincount(keys).cumsum()
        order = keys.astype(np.uint16).argsort(kind="stable")
        self._rows, self._weights = sample.rows[order], sample.weights[order]
        self.keys: list[int] = (self._totals[1:].nonzero()[0] + 1).tolist()
        self._known = self._totals[1:].sum() if self._ends[0] else 0.0

    def __getitem__(self, key: int) -> NodeRows:
        own, missing = slice(self._ends[key - 1], self._ends[key]), slice(self._ends[0])
        if not self._ends[0]:
            return NodeRows(self._rows[own], self._weights[own])
        rows = np.concatenate([self._rows[own], self._rows[missing]])
        fractions = self._weights[missing] * (self._totals[key] / self._known)
        return NodeRows(rows, np.concatenate([self._weights[own], fractions]))


def breadth_first(root: Node) -> list[Node]:
    nodes = [root]
    for node in nodes:  # grows as it is walked
        nodes += [node.children[key] for key in sorted(node.children)]
    return nodes


def flatten(root: Node, level_counts: Integers, first_number: int) -> TreeStructure:
    """Convert linked nodes to arrays. Unnumbered nodes are numbered from `first_number`."""
    for node in breadth_first(root):
        if node.split and node.split.kind == BRANCHES:
            empty = node.children.pop(_OTHER_LEVELS, None) or Node(np.zeros_like(node.counts))
            if len(node.children) < level_counts[node.split.feature]:
                node.children[_OTHER_LEVELS] = empty

    nodes, words, records, sources = breadth_first(root), [NOTHING, ONLY_MISSING], [], [root.counts]
    for position, node in enumerate(nodes):
        if node.number == UNNUMBERED:
            node.number, first_number = first_number, first_number + 1
        if node.split is None:
            records.append((np.inf, NO_FEATURE, position, NOTHING, LEAF))
            continue
        keys, subset = sorted(node.children), NOTHING
        if node.split.kind in (BRANCHES, LISTED):
            codes = keys[:-1] if node.split.kind == BRANCHES else [node.split.last_left + 1]
            subset = len(words)
            words += [len(codes), *codes]
        records.append((node.split.threshold, node.split.feature, len(sources), subset, node.split.kind))
        sources += [node.counts if key == _OTHER_LEVELS else node.children[key].counts for key in keys]

    counts, class_counts = np.array([node.counts for node in nodes]), np.array(sources)
    shares = class_counts / class_counts.sum(axis=1, keepdims=True)
    tree = Tree(np.array(records, NODE), np.array(words, np.uint32), shares, counts.sum(axis=1))
    return TreeStructure(
        Trees.join([tree]), information.entropy(counts), np.array([node.number for node in nodes], np.int64)
    )
