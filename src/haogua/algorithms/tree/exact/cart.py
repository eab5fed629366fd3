"""CART (Breiman, Friedman, Olshen and Stone, 1984): greedy binary splits that maximise the impurity decrease.

Features are presorted once. The top of a large tree is grown first, and the subtrees below it are deferred and grown in
parallel. Which nodes are deferred doesn't depend on the number of threads.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from haogua.algorithms.arrays import Floats, Integers
from haogua.algorithms.data import information
from haogua.algorithms.runtime.progress import report_step
from haogua.algorithms.runtime.threads import map_in_order
from haogua.algorithms.tree.exact.cart_search import CartParams, Subtree, grow_subtree
from haogua.algorithms.tree.exact.presort import thresholds_between
from haogua.algorithms.tree.exact.row_scan import ABSOLUTE_ERROR
from haogua.algorithms.tree.exact.structure import (
    GAIN_PRECISION,
    GrownTree,
    TreeData,
    TreeStructure,
    n_recorded_nodes,
    positions_in,
    reorder_nodes,
)
from haogua.algorithms.tree.histogram.growing import NO_LIMIT
from haogua.algorithms.tree.histogram.splitting import ENTROPY
from haogua.algorithms.tree.model.flat import BITSET, LISTED, THRESHOLD, Tree, Trees

UNBOUNDED = -np.inf, np.inf

_SUBTREE_SHARE = 1 / 12
_SHALLOW = 6


def grow_cart(
    problem: TreeData, params: CartParams, n_threads: int, root_bounds: tuple[float, ...] = UNBOUNDED
) -> GrownTree:
    ranked, limits = problem.rank(n_threads), params.limits
    if problem.ranked and limits.max_depth > 1:  # a stump moves no entries
        ranked = ranked._replace(entries=ranked.entries.copy())
    n_features, n_rows = ranked.entries.shape
    order = np.arange(n_rows, dtype=np.uint32)
    can_defer = limits.max_leaves == NO_LIMIT and limits.max_depth > _SHALLOW
    max_deferred_rows = int(_SUBTREE_SHARE * n_rows) if can_defer else 0
    target_ranks = np.zeros(0, np.int64)
    if params.scan and params.scan.criterion == ABSOLUTE_ERROR:
        target_ranks = positions_in(np.argsort(problem.y, kind="stable"), n_rows)
    shared, n_candidates = (problem, ranked, order, params, target_ranks), n_recorded_nodes(n_features) * n_features
    top = grow_subtree(*shared, (0, n_rows, 0), np.array(root_bounds), max_deferred_rows, n_candidates)

    parts, rows_left = [top], int(np.diff(top.deferred[:, :2]).sum())
    tasks = list(zip(map(tuple, top.deferred.tolist()), top.bounds[top.deferred_nodes], strict=True))
    for subtree in map_in_order(lambda task: grow_subtree(*shared, *task, 0, 0), tasks, n_threads):
        parts.append(subtree)
        rows_left -= int(subtree.row_counts[0])
        report_step(n_rows - rows_left, n_rows)

    tree, uppers = _join_subtrees(parts)
    nodes, cuts = tree.nodes, np.flatnonzero(tree.nodes["kind"] == THRESHOLD)
    nodes["threshold"][cuts] = _thresholds(nodes["threshold"][cuts], uppers[cuts], cuts, params)
    level_order = np.concatenate(Trees.join([tree]).levels())
    trees = reorder_nodes(tree, level_order)

    def by_node(field: str) -> NDArray[Any]:
        return np.concatenate([getattr(part, field) for part in parts])[level_order]

    impurities = by_node("impurities")
    if problem.n_classes:
        impurities = (information.entropy if params.rules.criterion == ENTROPY else information.gini)(trees.values)
    shape = TreeStructure(trees, impurities, np.arange(len(level_order))).with_row_counts(by_node("row_counts"))
    if params.scan and params.scan.directions.any():
        shape = shape.within(by_node("bounds"))
    candidates = top.candidates
    candidates["threshold"] = _thresholds(candidates["threshold"], top.candidate_uppers, candidates["node"], params)
    candidates["node"] = positions_in(level_order, len(nodes))[candidates["node"]]
    after = impurities[candidates["node"]] - candidates["gain"]
    candidates["after"] = np.where(after > GAIN_PRECISION * candidates["gain"], after, 0.0)
    return GrownTree(shape, candidates[np.lexsort([candidates["feature"], candidates["node"]])])


def _thresholds(lower: Floats, upper: Floats, nodes: Integers, params: CartParams) -> Floats:
    """Thresholds in the gaps that the search chose: midway or, as a random one is, anywhere with equal chance."""
    if not (params.scan and params.scan.is_random):
        return thresholds_between(lower, upper, midway=True)
    fractions = np.random.default_rng(params.seed).random(nodes.max(initial=0) + 1)[nodes]
    drawn = lower * (1 - fractions) + upper * fractions
    return thresholds_between(np.where((lower < drawn) & (drawn < upper), drawn, lower), upper, midway=False)


def _join_subtrees(parts: list[Subtree]) -> tuple[Tree, Floats]:
    """Join the subtrees into one tree, with each one's root copied to its deferred node in the first."""
    joined = Trees.join([part.tree for part in parts])
    nodes, sizes = joined.nodes, np.diff(joined.node_starts)
    nodes["child"] += np.repeat(joined.node_starts[:-1], sizes).astype(np.uint32)
    has_words = (nodes["kind"] == BITSET) | (nodes["kind"] == LISTED)
    nodes["subset"] += (has_words * np.repeat(joined.subset_starts[:-1], sizes)).astype(np.uint32)
    uppers = np.concatenate([part.uppers for part in parts])
    deferred, roots = parts[0].deferred_nodes, joined.node_starts[1:-1]
    nodes[deferred], uppers[deferred] = nodes[roots], uppers[roots]
    nodes["child"][deferred] = np.where(sizes[1:] == 1, deferred, nodes["child"][deferred])
    return Tree(nodes, joined.subsets, joined.values, joined.weights), uppers
