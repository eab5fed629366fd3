"""Rebuild bins from the thresholds of fitted trees, so that many rows can be binned once and compared as integers."""

from typing import Any, NamedTuple

import numpy as np

from haogua.algorithms.arrays import Integers, Records
from haogua.algorithms.runtime.intrinsics import bits_of_float
from haogua.algorithms.runtime.jit import inline, kernel, unsigned
from haogua.algorithms.runtime.threads import map_in_order, threads_for
from haogua.algorithms.tree.binning import MAX_BINS, Binned, bins_of
from haogua.algorithms.tree.model.flat import BITSET, LEAF, NODE, THRESHOLD, Trees

_SLOT = np.dtype([("threshold", "f8"), ("feature", "i4"), ("last_left_bin", "i4")], align=True)
_EMPTY = -2
_THRESHOLDS_PER_FEATURE = 256
_SLOTS_PER_THRESHOLD = 4
_MIXER = np.uint64(0x9E3779B97F4A7C15)


class Thresholds(NamedTuple):
    slots: Records
    """A hash table, with a slot for each distinct test."""
    features: Integers
    """The features that the trees split on."""
    bins: Binned
    """The bin edges of those features."""


def number_thresholds(trees: Trees, level_counts: Integers, n_threads: int) -> Thresholds | None:
    """Return None for trees that weren't grown on bins, or have nodes other than thresholds and bitsets."""
    if not LEAF < trees.highest_kind <= BITSET:
        return None
    max_tests = min(len(trees.nodes), _THRESHOLDS_PER_FEATURE * len(level_counts) + 1)

    def distinct_tests(nodes: Records) -> tuple[Records, Records | None]:
        slots = np.zeros(1 << (_SLOTS_PER_THRESHOLD * max_tests).bit_length(), _SLOT)
        slots["feature"] = _EMPTY
        firsts = np.empty(max_tests, np.int64)
        count = _collect(nodes, slots, firsts)
        return slots, nodes[firsts[:count]] if count else None

    chunks = np.array_split(trees.nodes, threads_for(len(trees.nodes), n_threads))
    found = [tests for _, tests in map_in_order(distinct_tests, chunks, len(chunks)) if tests is not None]
    if len(found) < len(chunks):
        return None
    slots, tests = distinct_tests(np.concatenate(found, dtype=NODE))
    if tests is None:
        return None
    taken = np.flatnonzero(slots["feature"] >= 0)
    taken = taken[np.argsort(slots["feature"][taken], kind="stable")]
    features, firsts = np.unique(slots["feature"][taken].astype(np.int64), return_index=True)
    edges = []
    for n_levels, own in zip(level_counts[features], np.split(taken, firsts[1:]), strict=True):
        thresholds = slots["threshold"][own]
        edges.append(np.full(n_levels + 1, np.inf) if n_levels else np.union1d(thresholds, [-np.inf, np.inf]))
        slots["last_left_bin"][own] = np.searchsorted(edges[-1], thresholds)
    if max(map(len, edges)) > MAX_BINS:
        return None
    return Thresholds(slots, features, bins_of(edges, level_counts[features] > 0))


@inline
def slot_of(slots: Records, node: Any) -> Any:
    """The slot of a node's test, or the empty one where it belongs. Leaves have a slot too, which spares a branch."""
    mixed = (np.uint64(bits_of_float(node["threshold"])) + np.uint64(node["feature"]) * _MIXER) * _MIXER
    place = np.int64(((mixed ^ (mixed >> np.uint64(32))) * _MIXER) >> np.uint64(32))
    while True:
        slot = slots[unsigned(place & (len(slots) - 1))]
        is_same = (slot["feature"] == node["feature"]) & (slot["threshold"] == node["threshold"])
        if is_same | (slot["feature"] == _EMPTY):
            return slot
        place += 1


@kernel
def _collect(nodes: Records, slots: Records, firsts: Integers) -> int:
    """Give each distinct test a slot, and list the first node that makes it. Return how many, or 0 to give up."""
    count = 0
    for position in range(len(nodes)):
        node = nodes[position]
        slot = slot_of(slots, node)
        if slot["feature"] == _EMPTY:
            if count == len(firsts) or (node["kind"] == THRESHOLD and not node["threshold"] < np.inf):
                return 0
            slot["feature"], slot["threshold"], firsts[count] = node["feature"], node["threshold"], position
            count += 1
    return count
