"""Leaf-wise (best-first) growth: always split the leaf with the highest gain (Shi, 2007; Ke et al., 2017).

This module sees no rows or histograms. It takes the best splits of the newest nodes, and chooses the node to split
next. The local and the distributed grower both follow it, so they grow the same tree.
"""

from typing import Any, NamedTuple

import numpy as np

from haogua.algorithms.arrays import Floats, Integers, Records
from haogua.algorithms.boosting.round_trees import TreeParams
from haogua.algorithms.boosting.split_search import child_seed
from haogua.algorithms.runtime.jit import inline, inner
from haogua.algorithms.tree.binning import Binned
from haogua.algorithms.tree.histogram.growing import TreeBuffer, dequeue, enqueue, write_split
from haogua.algorithms.tree.histogram.splitting import GRADIENT, HESSIAN, SPLIT, WEIGHT
from haogua.algorithms.tree.model.flat import RESERVED_WORDS, make_leaf

HISTOGRAM_BYTES = 1 << 29
"""The memory limit on the pool of histograms, which are kept for histogram subtraction."""
SPARE_SLOTS = 2
"""The first slots are temporary, for nodes that find the pool full."""

_PLAN = np.dtype(
    [
        *[(name, "i8") for name in ("parent", "n_children", "subtract", "n_queued", "n_free_slots")],
        ("children", "i8", 2),
    ],
    align=True,
)
_NODE_STATS = np.dtype([("sums", "f8", 3), ("child_sums", "f8", (2, 3)), ("slot", "i8"), ("seed", "i8")], align=True)


class GrowerState(NamedTuple):
    plan: Records
    """One record. `children` are the nodes to search next, the lighter one first."""
    node_stats: Records
    """Each node's sums, its seed, and the `slot` of its histogram in the pool."""
    free_slots: Integers
    best: Records
    """The best split by thread and child. The threads' blocks of features are in order."""
    best_levels: Integers


def new_grower_state(max_leaves: int, n_slots: int, n_searchers: int, max_bins: int) -> GrowerState:
    return GrowerState(
        np.zeros(1, _PLAN),
        np.empty(2 * max_leaves, _NODE_STATS),
        np.empty(n_slots, np.int64),
        np.empty((n_searchers, 2), SPLIT),
        np.empty((n_searchers, 2, max_bins + 1), np.int64),
    )


@inner
def plan_root(info: Any, depths: Integers, state: GrowerState) -> None:
    plan, root, free_slots = state.plan[0], state.node_stats[0], state.free_slots
    plan["n_children"], plan["n_queued"], plan["n_free_slots"] = 1, 0, len(free_slots) - SPARE_SLOTS
    plan["children"][0] = depths[0] = 0
    info["n_nodes"], info["n_words"] = 1, RESERVED_WORDS
    for place in range(plan["n_free_slots"]):
        free_slots[place] = len(free_slots) - 1 - place
    root["slot"], root["seed"] = _take_slot(free_slots, plan, 0), info["feature_seed"]


@inner
def plan_split(
    binned: Binned,
    limits: TreeParams,
    l2: float,
    tree: TreeBuffer,
    info: Any,
    state: GrowerState,
    gain_by_feature: Floats,
) -> bool:
    """Give the nodes just searched their leaf values, queue those worth splitting, and split the best in the queue.

    Return False when the tree is finished.
    """
    plan, node_stats, nodes = state.plan[0], state.node_stats, tree.nodes
    for child in range(plan["n_children"]):
        node = plan["children"][child]
        sums = node_stats[node]["sums"]
        make_leaf(nodes, node)
        step = -sums[GRADIENT] / (sums[HESSIAN] + l2) if sums[WEIGHT] > 0 else 0.0
        tree.values[node, 0] = min(max(step, -limits.max_step), limits.max_step) * limits.learning_rate
        tree.weights[node], tree.hessians[node] = sums[WEIGHT], sums[HESSIAN] + l2
        winner = 0  # a tie goes to the earlier feature
        for searcher in range(len(state.best)):
            if state.best[searcher, child]["gain"] > state.best[winner, child]["gain"]:
                winner = searcher
        split = state.best[winner, child]
        if split["gain"] > limits.min_gain:
            info["n_words"] = write_split(tree, node, split, state.best_levels[winner, child], binned, info["n_words"])
            child_sums = node_stats[node]["child_sums"]
            for channel in range(3):
                child_sums[0, channel], child_sums[1, channel] = split["left"][channel], split["right"][channel]
            enqueue(tree.queue, tree.priorities, plan["n_queued"], node, split["gain"])
            plan["n_queued"] += 1
        elif node_stats[node]["slot"] >= SPARE_SLOTS:
            state.free_slots[plan["n_free_slots"]] = node_stats[node]["slot"]
            plan["n_free_slots"] += 1

    if plan["n_queued"] == 0 or info["n_nodes"] == 2 * limits.max_leaves - 1:
        for place in range(plan["n_queued"]):
            make_leaf(nodes, tree.queue[place])
        return False
    parent, left = dequeue(tree.queue, tree.priorities, plan["n_queued"]), info["n_nodes"]
    plan["n_queued"] -= 1
    info["n_nodes"] += 2
    nodes[parent]["child"] = left
    gain_by_feature[nodes[parent]["feature"]] += tree.gains[parent]
    child_sums, parent_slot = node_stats[parent]["child_sums"], node_stats[parent]["slot"]
    smaller_side = int(child_sums[1, WEIGHT] < child_sums[0, WEIGHT])
    plan["parent"], plan["n_children"] = parent, 2
    plan["subtract"] = parent_slot >= SPARE_SLOTS
    for child in range(2):
        side = smaller_side ^ child
        stats, plan["children"][child] = node_stats[left + side], left + side
        tree.depths[left + side], stats["seed"] = tree.depths[parent] + 1, child_seed(node_stats[parent]["seed"], side)
        stats["slot"] = parent_slot if child and plan["subtract"] else _take_slot(state.free_slots, plan, child)
        for channel in range(3):
            stats["sums"][channel] = child_sums[side, channel]
    return True


@inline
def _take_slot(free_slots: Integers, plan: Any, spare_slot: int) -> int:
    if plan["n_free_slots"] == 0:
        return spare_slot
    plan["n_free_slots"] -= 1
    return int(free_slots[plan["n_free_slots"]])
