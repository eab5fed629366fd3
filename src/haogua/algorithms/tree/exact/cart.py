"""CART (Breiman, Friedman, Olshen and Stone, 1984): greedy binary splits that maximise the impurity decrease.

Features are presorted once. The top of a large tree is grown first, and the subtrees below it are deferred and grown in
parallel. Which nodes are deferred doesn't depend on the number of threads.
"""

import numpy as np

from haogua.algorithms.arrays import Floats
from haogua.algorithms.data import information
from haogua.algorithms.runtime.progress import report_step
from haogua.algorithms.runtime.threads import map_in_order
from haogua.algorithms.tree.exact.cart_search import CartParams, Subtree, grow_subtree
from haogua.algorithms.tree.exact.presort import thresholds_between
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

_SUBTREE_SHARE = 1 / 12
_SHALLOW = 6


def grow_cart(problem: TreeData, params: CartParams, n_threads: int) -> GrownTree:
    ranked, limits = problem.rank(n_threads), params.limits
    if problem.ranked and limits.max_depth > 1:  # a stump moves no entries
        ranked = ranked._replace(entries=ranked.entries.copy())
    n_features, n_rows = ranked.entries.shape
    order = np.arange(n_rows, dtype=np.uint32)
    can_defer = limits.max_leaves == NO_LIMIT and limits.max_depth > _SHALLOW
    max_deferred_rows = int(_SUBTREE_SHARE * n_rows) if can_defer else 0
    shared = problem, ranked, order, params
    top = grow_subtree(*shared, (0, n_rows, 0), max_deferred_rows, n_recorded_nodes(n_features) * n_features)

    parts, rows_left = [top], int(np.diff(top.deferred[:, :2]).sum())
    subtrees = map_in_order(lambda span: grow_subtree(*shared, tuple(span), 0, 0), top.deferred.tolist(), n_threads)
    for subtree, (start, stop, _) in zip(subtrees, top.deferred.tolist(), strict=True):
        parts.append(subtree)
        rows_left -= stop - start
        report_step(n_rows - rows_left, n_rows)

    tree, uppers, variances = _join_subtrees(parts)
    nodes, cuts = tree.nodes, tree.nodes["kind"] == THRESHOLD
    nodes["threshold"][cuts] = thresholds_between(nodes["threshold"][cuts], uppers[cuts], midway=True)
    level_order = np.concatenate(Trees.join([tree]).levels())
    trees = reorder_nodes(tree, level_order)
    impurities = variances[level_order]
    if problem.n_classes:
        impurities = (information.entropy if params.rules.criterion == ENTROPY else information.gini)(trees.values)
    candidates = top.candidates
    candidates["threshold"] = thresholds_between(candidates["threshold"], top.candidate_uppers, midway=True)
    candidates["node"] = positions_in(level_order, len(nodes))[candidates["node"]]
    after = impurities[candidates["node"]] - candidates["gain"]
    candidates["after"] = np.where(after > GAIN_PRECISION * candidates["gain"], after, 0.0)
    candidates = candidates[np.lexsort([candidates["feature"], candidates["node"]])]
    return GrownTree(TreeStructure(trees, impurities, np.arange(len(level_order))), candidates)


def _join_subtrees(parts: list[Subtree]) -> tuple[Tree, Floats, Floats]:
    """Join the subtrees into one tree, with each one's root copied to its deferred node in the first."""
    joined = Trees.join([part.tree for part in parts])
    nodes, sizes = joined.nodes, np.diff(joined.node_starts)
    nodes["child"] += np.repeat(joined.node_starts[:-1], sizes).astype(np.uint32)
    has_words = (nodes["kind"] == BITSET) | (nodes["kind"] == LISTED)
    nodes["subset"] += (has_words * np.repeat(joined.subset_starts[:-1], sizes)).astype(np.uint32)
    uppers = np.concatenate([part.uppers for part in parts])
    variances = np.concatenate([part.variances for part in parts])
    deferred, roots = parts[0].deferred_nodes, joined.node_starts[1:-1]
    nodes[deferred], uppers[deferred] = nodes[roots], uppers[roots]
    nodes["child"][deferred] = np.where(sizes[1:] == 1, deferred, nodes["child"][deferred])
    return Tree(nodes, joined.subsets, joined.values, joined.weights), uppers, variances
