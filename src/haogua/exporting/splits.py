"""The splits of a `TreeSum` in the one shape that all back ends write."""

from typing import NamedTuple

import numpy as np

from haogua.algorithms.arrays import Flags, Floats, Integers
from haogua.algorithms.tree.model.flat import BITSET, LEAF, LISTED, ONLY_MISSING, Trees
from haogua.exporting.form import TreeSum


class Splits(NamedTuple):
    """Arrays over the nodes of all trees. A row goes right if it is above the threshold, or its level is in the set."""

    roots: Integers
    features: Integers
    """-1 at a leaf."""
    thresholds: Floats
    lefts: Integers
    """The right child follows the left."""
    gaps_go_right: Flags
    set_numbers: Integers
    """A position in `sets`, or -1 at a split of a number."""
    sets: list[tuple[int, ...]]


def splits_of(trees: Trees, level_counts: Integers) -> Splits:
    nodes, sizes = trees.nodes, np.diff(trees.node_starts)
    first_words = nodes["subset"] + np.repeat(trees.subset_starts[:-1], sizes)
    gaps_go_right, set_numbers = nodes["subset"] == ONLY_MISSING, np.full(len(nodes), -1)
    number_of: dict[tuple[int, ...], int] = {}
    for node in np.flatnonzero(np.isin(nodes["kind"], (BITSET, LISTED))).tolist():
        words, n_levels = trees.subsets[first_words[node] :], level_counts[nodes["feature"][node]]
        if nodes["kind"][node] == LISTED:
            codes = words[1 : 1 + words[0]].tolist()
        else:
            bits = np.unpackbits(words[: n_levels // 32 + 1].astype("<u4").view(np.uint8), bitorder="little")
            codes = np.flatnonzero(bits[: n_levels + 1]).tolist()
        gaps_go_right[node] = 0 in codes
        set_numbers[node] = number_of.setdefault(tuple(code - 1 for code in codes if code), len(number_of))
    features = np.where(nodes["kind"] == LEAF, -1, nodes["feature"]).astype(np.int64)
    lefts = nodes["child"] + np.repeat(trees.node_starts[:-1], sizes)
    # A split that parts only the gaps from the numbers has an infinite threshold, which SQL can't spell.
    thresholds = np.clip(nodes["threshold"], np.finfo(float).min, np.finfo(float).max)
    return Splits(trees.node_starts[:-1], features, thresholds, lefts, gaps_go_right, set_numbers, list(number_of))


def first_outputs(block: TreeSum) -> Integers:
    """The first of the outputs that each tree adds to. Boosting's trees take the classes in turn."""
    return np.asarray(np.arange(len(block.trees)) * block.trees.values.shape[1] % len(block.start))
