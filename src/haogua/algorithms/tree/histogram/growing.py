"""What the tree growers share: the tree buffer, the priority queue of leaves, and row partitioning."""

from typing import Any, NamedTuple

import numpy as np

from haogua.algorithms.arrays import Floats, Integers, Records, Rows
from haogua.algorithms.runtime.jit import inline, inner, unsigned
from haogua.algorithms.runtime.permutations import LANES, MAX_CODE, has_fast_permutation, partition_lanes
from haogua.algorithms.tree.binning import Binned
from haogua.algorithms.tree.model.flat import (
    BITSET,
    LISTED,
    NODE,
    NOTHING,
    ONLY_MISSING,
    THRESHOLD,
    Tree,
    Words,
    in_subset,
)

NO_LIMIT = 2**62

_MAX_PLAIN_BITSET_LENGTH = 8
_MIN_ROWS_FOR_VECTORS = 32


class TreeBuffer(NamedTuple):
    """A tree that is being grown, and a heap of the nodes that have a split but no children yet."""

    nodes: Records
    subsets: Words
    values: Floats
    weights: Floats
    hessians: Floats
    """For boosting: the denominator of each node's Newton step."""
    gains: Floats
    depths: Integers
    bin_thresholds: Integers
    queue: Integers
    priorities: Floats

    def head(self, n_nodes: int, n_words: int) -> "TreeBuffer":
        """A copy of the part that is in use."""
        return TreeBuffer._make(array[: n_words if array is self.subsets else n_nodes].copy() for array in self)

    def copy_from(self, head: "TreeBuffer") -> None:
        for field in self._fields:
            getattr(self, field)[: len(getattr(head, field))] = getattr(head, field)

    def cut(self, n_nodes: int, n_words: int) -> Tree:
        """Copy out the finished tree."""
        nodes = self.nodes[:n_nodes].view(np.int64).copy().view(NODE)
        return Tree(nodes, self.subsets[:n_words].copy(), self.values[:n_nodes].copy(), self.weights[:n_nodes].copy())


def new_tree_buffer(max_leaves: int, n_words: int, n_outputs: int) -> TreeBuffer:
    size = 2 * max_leaves
    subsets = np.empty(n_words, np.uint32)
    subsets[NOTHING], subsets[ONLY_MISSING] = NOTHING, ONLY_MISSING
    return TreeBuffer(
        nodes=np.empty(size, NODE),
        subsets=subsets,
        values=np.empty((size, n_outputs)),
        weights=np.empty(size),
        hessians=np.empty(size),
        gains=np.empty(size),
        depths=np.empty(size, np.int64),
        bin_thresholds=np.empty(size, np.int64),
        queue=np.empty(size, np.int64),
        priorities=np.empty(size),
    )


def max_words_per_split(binned: Binned) -> int:
    return int((np.diff(binned.starts) * binned.is_category).max() + 31) // 32


@inline
def _goes_first(priority: float, node: int, other_priority: float, other_node: int) -> bool:
    return priority > other_priority or (priority == other_priority and node < other_node)


@inner
def enqueue(queue: Integers, priorities: Floats, length: int, node: int, priority: float) -> None:
    place = length
    while place > 0 and _goes_first(priority, node, priorities[(place - 1) // 2], queue[(place - 1) // 2]):
        above = (place - 1) // 2
        queue[place], priorities[place] = queue[above], priorities[above]
        place = above
    queue[place], priorities[place] = node, priority


@inner
def dequeue(queue: Integers, priorities: Floats, length: int) -> int:
    """Take the node of highest priority out of a heap of `length` nodes."""
    first: int = queue[0]
    last, place = length - 1, 0
    while 2 * place + 1 < last:
        below = 2 * place + 1
        below += below + 1 < last and _goes_first(
            priorities[below + 1], queue[below + 1], priorities[below], queue[below]
        )
        if not _goes_first(priorities[below], queue[below], priorities[last], queue[last]):
            break
        queue[place], priorities[place] = queue[below], priorities[below]
        place = below
    queue[place], priorities[place] = queue[last], priorities[last]
    return first


@inline
def write_split(tree: TreeBuffer, index: int, split: Any, levels: Integers, binned: Binned, n_words: int) -> int:
    """Store a split in a node, and return how many words of `subsets` are then in use."""
    node, feature, subsets = tree.nodes[index], split["feature"], tree.subsets
    node["feature"], tree.gains[index] = feature, split["gain"]
    if not binned.is_category[feature]:
        node["kind"], node["subset"] = THRESHOLD, ONLY_MISSING if split["missing_right"] else NOTHING
        node["threshold"] = binned.edges[binned.starts[feature] + split["bin_threshold"]]
        tree.bin_thresholds[index] = split["bin_threshold"]
        return n_words
    count: int = split["n_right_levels"]
    length: int = (binned.starts[feature + 1] - binned.starts[feature] + 31) // 32
    node["subset"] = n_words
    if length > max(_MAX_PLAIN_BITSET_LENGTH, 4 * count):
        node["kind"], subsets[n_words] = LISTED, count
        for place in range(count):
            subsets[n_words + 1 + place] = levels[place]
        return n_words + 1 + count
    node["kind"] = BITSET
    for word in range(length):
        subsets[n_words + word] = 0
    for place in range(count):
        subsets[n_words + (levels[place] >> 5)] |= 1 << (levels[place] & 31)
    return n_words + length


@inner
def partition(rows: Rows, spare: Rows, column: Any, node: Any, bin_threshold: int, subsets: Words) -> int:
    """Put the rows that go left first, keeping the order on each side, and return how many they are.

    Each row is written to both sides, and only the count of its own side moves on. That avoids a branch that would be
    mispredicted for half of the rows. With rows a B c D, where capitals go right:

        rows  a B c D  ->  a B c D  ->  a c c D  ->  a c D D  ->  a c B D
        spare a            B            B c          B D
    """
    first = n_right = 0
    has_small_codes = bin_threshold < MAX_CODE if node["kind"] == THRESHOLD else column.itemsize == 1
    if has_fast_permutation() and len(rows) >= _MIN_ROWS_FOR_VECTORS and has_small_codes:
        first = len(rows) - len(rows) % LANES
        n_right = _partition_vectors(rows[:first], spare, column, node, bin_threshold, subsets)
    if node["kind"] == THRESHOLD:
        # Taking 1 off wraps the missing bin, 0, round to the top, which sends it right.
        shift = int(node["subset"] == ONLY_MISSING)
        limit = unsigned(bin_threshold - shift)
        for position in range(first, len(rows)):
            row = rows[position]
            rows[unsigned(position - n_right)] = spare[unsigned(n_right)] = row
            n_right += unsigned(int(column[row]) - shift) > limit
    else:
        for position in range(first, len(rows)):
            row = rows[position]
            rows[unsigned(position - n_right)] = spare[unsigned(n_right)] = row
            n_right += in_subset(node, subsets, column[row])
    right_rows = rows[len(rows) - n_right :]
    for position in range(n_right):
        right_rows[position] = spare[position]
    return len(rows) - n_right


@inner
def _partition_vectors(rows: Rows, spare: Rows, column: Any, node: Any, bin_threshold: int, subsets: Words) -> int:
    split = node, bin_threshold, subsets
    low = _word(0, *split), _word(1, *split), _word(2, *split), _word(3, *split)
    high = _word(4, *split), _word(5, *split), _word(6, *split), _word(7, *split)
    n_right = 0
    for position in range(0, len(rows), LANES):
        n_right += partition_lanes(rows, spare, position, n_right, column, low + high)
    return n_right


@inline
def _word(place: int, node: Any, bin_threshold: int, subsets: Words) -> np.uint32:
    """A word of the bitset of the bins that go right. Those past the feature's last bin may be anything."""
    if node["kind"] != THRESHOLD:
        return np.uint32(subsets[min(node["subset"] + place, len(subsets) - 1)])
    above = -1 << min(max(bin_threshold + 1 - 32 * place, 0), 32)
    return np.uint32(above | (place == 0 and node["subset"] == ONLY_MISSING))


@inner
def set_root_spans(order: Rows, out_of_sample: Rows, start: int, n_out: int, spans: Integers) -> None:
    """Put the out-of-sample rows after the training rows in `order`, a shard from `start`, and give the root both."""
    n_training = len(order) - n_out
    for position in range(n_out):
        order[n_training + position] = out_of_sample[position]
    spans[0, 0, 0], spans[0, 0, 1] = start, start + n_training
    spans[0, 1, 0], spans[0, 1, 1] = start + n_training, start + len(order)


@inline
def divide_rows(tree: TreeBuffer, parent: int, columns: Any, order: Rows, spare: Rows, spans: Integers) -> None:
    """Partition a node's rows between its two children.

    `spans[node]` gives two ranges of `order`: the node's training rows, and its out-of-sample rows. Those are held out
    or not sampled. They don't affect the splits, but partitioning them too is a cheap way to find their leaves.
    """
    node = tree.nodes[parent]
    left, column = node["child"], columns[node["feature"]]
    for group in range(2):
        start, stop = spans[parent, group, 0], spans[parent, group, 1]
        middle = start + partition(
            order[start:stop], spare[start:stop], column, node, tree.bin_thresholds[parent], tree.subsets
        )
        spans[left, group, 0], spans[left, group, 1] = start, middle
        spans[left + 1, group, 0], spans[left + 1, group, 1] = middle, stop


@inner
def record_leaves(nodes: Records, n_nodes: int, order: Rows, spans: Integers, leaf_of_row: Rows) -> None:
    for node in range(n_nodes):
        if nodes[node]["child"] == node:
            for group in range(2):
                for row in order[spans[node, group, 0] : spans[node, group, 1]]:
                    leaf_of_row[row] = node
