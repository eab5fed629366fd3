"""CART (Breiman, Friedman, Olshen and Stone, 1984): split each node in two, wherever the impurity falls most.

The table is sorted once. The top of a large tree is grown first, and then the subtrees below it side by side; which
nodes those are doesn't depend on the number of threads.
"""

import numpy as np

from haogua.algorithms.arrays import Floats, Integers
from haogua.algorithms.data import information
from haogua.algorithms.runtime.progress import report_step
from haogua.algorithms.runtime.threads import map_in_order
from haogua.algorithms.tree.exact.cart_search import CartSettings, Part, grow_part
from haogua.algorithms.tree.exact.presort import thresholds_between
from haogua.algorithms.tree.exact.structure import Grown, Problem, Shape, in_order, nodes_to_note
from haogua.algorithms.tree.histogram.growing import NO_LIMIT
from haogua.algorithms.tree.histogram.splitting import ENTROPY
from haogua.algorithms.tree.model.flat import BITSET, LISTED, THRESHOLD, Tree, Trees

_SUBTREE_SHARE = 1 / 12
_SHALLOW = 6
_GAIN_PRECISION = 1e-9


def grow_cart(problem: Problem, settings: CartSettings, n_threads: int) -> Grown:
    ranked, limits = problem.rank(n_threads), settings.limits
    if problem.ranked and limits.max_depth > 1:  # a stump moves no entries
        ranked = ranked._replace(entries=ranked.entries.copy())
    n_features, n_rows = ranked.entries.shape
    order = np.arange(n_rows, dtype=np.uint32)
    can_hand_on = limits.max_leaves == NO_LIMIT and limits.max_depth > _SHALLOW
    most_rows_handed_on = int(_SUBTREE_SHARE * n_rows) if can_hand_on else 0
    shared = problem, ranked, order, settings
    top = grow_part(*shared, (0, n_rows, 0), most_rows_handed_on, nodes_to_note(n_features) * n_features)

    parts, rows_left = [top], int(np.diff(top.sites[:, :2]).sum())
    subtrees = map_in_order(lambda site: grow_part(*shared, tuple(site), 0, 0), top.sites.tolist(), n_threads)
    for subtree, (start, stop, _) in zip(subtrees, top.sites.tolist(), strict=True):
        parts.append(subtree)
        rows_left -= stop - start
        report_step(n_rows - rows_left, n_rows)

    tree, uppers, variances = _graft(parts)
    nodes, cuts = tree.nodes, tree.nodes["kind"] == THRESHOLD
    nodes["threshold"][cuts] = thresholds_between(nodes["threshold"][cuts], uppers[cuts], midway=True)
    level_order = np.concatenate(Trees.join([tree]).levels())
    trees = in_order(tree, level_order)
    impurities = variances[level_order]
    if problem.n_classes:
        impurities = (information.entropy if settings.rules.criterion == ENTROPY else information.gini)(trees.values)
    candidates = top.candidates
    candidates["threshold"] = thresholds_between(candidates["threshold"], top.candidate_uppers, midway=True)
    candidates["node"] = _positions_in(level_order, len(nodes))[candidates["node"]]
    after = impurities[candidates["node"]] - candidates["gain"]
    candidates["after"] = np.where(after > _GAIN_PRECISION * candidates["gain"], after, 0.0)
    candidates = candidates[np.lexsort([candidates["feature"], candidates["node"]])]
    return Grown(Shape(trees, impurities, np.arange(len(level_order))), candidates)


def _graft(parts: list[Part]) -> tuple[Tree, Floats, Floats]:
    """Lay the parts end to end as one tree, with each subtree's root copied to its site in the top."""
    joined = Trees.join([part.tree for part in parts])
    nodes, sizes = joined.nodes, np.diff(joined.node_starts)
    nodes["child"] += np.repeat(joined.node_starts[:-1], sizes).astype(np.uint32)
    has_words = (nodes["kind"] == BITSET) | (nodes["kind"] == LISTED)
    nodes["subset"] += (has_words * np.repeat(joined.subset_starts[:-1], sizes)).astype(np.uint32)
    uppers, variances = (
        np.concatenate([part.uppers for part in parts]),
        np.concatenate([part.variances for part in parts]),
    )
    sites, roots = parts[0].site_nodes, joined.node_starts[1:-1]
    nodes[sites], uppers[sites] = nodes[roots], uppers[roots]
    nodes["child"][sites] = np.where(sizes[1:] == 1, sites, nodes["child"][sites])
    return Tree(nodes, joined.subsets, joined.values, joined.weights), uppers, variances


def _positions_in(order: Integers, length: int) -> Integers:
    positions = np.zeros(length, np.int64)
    positions[order] = np.arange(len(order))
    return positions
