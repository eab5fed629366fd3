"""Minimal cost-complexity pruning (Breiman, Friedman, Olshen and Stone, 1984, chapter 3).

A tree's cost is its mean impurity plus alpha per leaf. As alpha rises, the optimal tree repeatedly loses its weakest
link: the subtree with the smallest impurity decrease per added leaf.
"""

import heapq
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from haogua.algorithms.arrays import Floats, Integers, Records
from haogua.algorithms.data.frequency_weights import frequency_counts, split_counts
from haogua.algorithms.data.splits import Relations
from haogua.algorithms.tree.exact.pruning import errors_by_node
from haogua.algorithms.tree.exact.structure import TreeData, TreeStructure

PATH_STEP = np.dtype([("node", "<i8"), ("leaves", "<i8"), ("alpha", "<f8"), ("impurity", "<f8"), ("error", "<f8")])
"""A tree on the pruning path: the node pruned to get it (or -1), and its cross-validated error (or NaN)."""

_TIE = 1e-9


class PruningPath(NamedTuple):
    path: Records
    alphas: Floats
    """For each node, the smallest alpha at which it is pruned."""


def weakest_links(shape: TreeStructure, level_counts: Integers) -> PruningPath:
    """Compute the whole pruning path in one bottom-up pass.

    Each node gathers its descendants' links in a heap, the largest alpha on top. A link with a larger alpha than the
    node's own is never pruned before the node, so it is merged into the node's link.
    """
    gains, n_branches, parents = shape.gains().tolist(), shape.n_branches(level_counts).tolist(), shape.parents.tolist()
    heaps: dict[int, list[tuple[float, int, float, int]]] = {}
    alphas = np.zeros(len(gains))
    for node in np.flatnonzero(~shape.is_leaf)[::-1].tolist():
        heap, gain, added = heaps.pop(node, []), gains[node], n_branches[node] - 1
        while heap and -heap[0][0] >= gain / added * (1 - _TIE):
            _, _, its_gain, its_added = heapq.heappop(heap)
            gain, added = gain + its_gain, added + its_added
        alphas[node] = gain / added
        heapq.heappush(heap, (-gain / added, node, gain, added))
        smaller, larger = sorted([heap, heaps.get(parents[node], [])], key=len)
        for link in smaller:
            heapq.heappush(larger, link)
        heaps[parents[node]] = larger
    for level in shape.levels[1:]:
        alphas[level] = np.minimum(alphas[level], alphas[shape.parents[level]])

    links = np.array(sorted(heaps.get(-1, []), reverse=True)).reshape(-1, 4)
    path = np.zeros(len(links) + 1, PATH_STEP)
    path["node"] = np.r_[-1, shape.numbers[links[:, 1].astype(np.intp)]]
    path["alpha"], path["error"] = np.r_[0.0, 0.0 - links[:, 0]], np.nan
    path["impurity"] = np.cumsum(np.r_[shape.risks()[shape.is_leaf].sum(), links[:, 2]])
    path["leaves"] = shape.count_leaves(level_counts) - np.cumsum(np.r_[0, links[:, 3]])
    return PruningPath(path, alphas)


def cross_validate_path(
    path: Records,
    problem: TreeData,
    grow: Callable[[TreeData], TreeStructure],
    relations: Relations,
    n_folds: int,
    seed: int,
    absolute: bool,
) -> float:
    """Fill in each tree's cross-validated error, and return the best alpha. The smallest tree wins a tie.

    A tree is optimal for a range of alphas, and the folds' trees are pruned at the geometric mean of that range.
    Classifiers are scored by the Brier score: a split can find a rare class without changing any leaf's majority class,
    so the error rate would prune such a tree to its root.
    """
    roots = np.sqrt(path["alpha"])
    middles = np.r_[roots[:-1] * roots[1:], np.inf]
    errors, weight = np.zeros(len(path)), 0.0
    for kept, held in _folds(problem, relations, n_folds, seed):
        shape, weight = grow(problem.portion(kept)), weight + float((problem.weights * held).sum())
        as_leaf = errors_by_node(shape, problem.portion(held), by_probability=True, absolute=absolute)
        alphas = weakest_links(shape, problem.level_counts).alphas
        splits = np.flatnonzero(~shape.is_leaf)
        splits = splits[np.argsort(-alphas[splits], kind="stable")]
        by_size = np.cumsum(np.r_[as_leaf[0], (shape.sum_over_children(as_leaf) - as_leaf)[splits]])
        errors += by_size[np.searchsorted(-alphas[splits], -middles)]
    path["error"] = np.maximum(errors, 0) / (weight or 1.0)
    best = np.flatnonzero(path["error"] <= path["error"].min() + _TIE * path["error"].max())[-1]
    return float(middles[best] if best < len(path) - 1 else path["alpha"][best])


def _folds(problem: TreeData, relations: Relations, n_folds: int, seed: int) -> Iterator[tuple[Floats, Floats]]:
    """For each fold, the fraction of each row's weight in its training set and in its validation set."""
    n_folds, rows = min(n_folds, len(problem.y)), np.arange(len(problem.y))
    if (counts := frequency_counts(problem.values, problem.y, problem.weights)) is not None:
        dealt = split_counts(counts, np.full(n_folds, 1 / n_folds), seed)
        return ((1 - held, held) for held in dealt if held.any() and held.min() < 1)
    splits = relations.folds(problem.y, n_folds, seed)
    return ((np.isin(rows, kept).astype(float), np.isin(rows, held).astype(float)) for kept, held in splits)
