"""Pruning by cost and complexity (Breiman, Friedman, Olshen and Stone, 1984, chapter 3).

A tree costs its mean impurity plus alpha for each leaf. As alpha rises, the cheapest tree loses its weakest link again
and again: the subtree that lowers the impurity least for each leaf that it adds.
"""

import heapq
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from haogua.algorithms.arrays import Floats, Integers, Records
from haogua.algorithms.data.frequency_weights import deal, frequency_counts
from haogua.algorithms.data.splits import Relations
from haogua.algorithms.tree.exact.pruning import errors_by_node
from haogua.algorithms.tree.exact.structure import Problem, Shape

LINK = np.dtype([("node", "<i8"), ("leaves", "<i8"), ("alpha", "<f8"), ("impurity", "<f8"), ("error", "<f8")])
"""A tree on the path: the number of the node that was cut to get it, or -1, and its cross-validated error, or NaN."""

_TIE = 1e-9


class Links(NamedTuple):
    path: Records
    alphas: Floats
    """For each node: the alpha from which it no longer splits."""


def weakest_links(shape: Shape, level_counts: Integers) -> Links:
    """Find the whole path in one pass from the bottom up.

    Each node gathers its descendants' links in a heap, the strongest on top. Those stronger than the node's own can't
    go before it does, so they become part of it.
    """
    gains, breadths, parents = shape.gains().tolist(), shape.breadths(level_counts).tolist(), shape.parents.tolist()
    heaps: dict[int, list[tuple[float, int, float, int]]] = {}
    alphas = np.zeros(len(gains))
    for node in np.flatnonzero(~shape.is_leaf)[::-1].tolist():
        heap, gain, added = heaps.pop(node, []), gains[node], breadths[node] - 1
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
    path = np.zeros(len(links) + 1, LINK)
    path["node"] = np.r_[-1, shape.numbers[links[:, 1].astype(np.intp)]]
    path["alpha"], path["error"] = np.r_[0.0, 0.0 - links[:, 0]], np.nan
    path["impurity"] = np.cumsum(np.r_[shape.risks()[shape.is_leaf].sum(), links[:, 2]])
    path["leaves"] = shape.count_leaves(level_counts) - np.cumsum(np.r_[0, links[:, 3]])
    return Links(path, alphas)


def cross_validate_path(
    path: Records, problem: Problem, grow: Callable[[Problem], Shape], relations: Relations, n_folds: int, seed: int
) -> float:
    """Fill in each tree's error, and return the alpha of the best one, the smallest tree among equals.

    A tree is the cheapest for a range of alphas, and the folds' trees are pruned at the geometric middle of that range.
    The error is a squared one for classes too. A split can find a rare class and change no leaf's likeliest answer, so
    a count of wrong answers would cut such a tree back to its root.
    """
    roots = np.sqrt(path["alpha"])
    middles = np.r_[roots[:-1] * roots[1:], np.inf]
    errors, weight = np.zeros(len(path)), 0.0
    for kept, held in _folds(problem, relations, n_folds, seed):
        shape, weight = grow(problem.portion(kept)), weight + float((problem.weights * held).sum())
        as_leaf = errors_by_node(shape, problem.portion(held), by_probability=True)
        alphas = weakest_links(shape, problem.level_counts).alphas
        splits = np.flatnonzero(~shape.is_leaf)
        splits = splits[np.argsort(-alphas[splits], kind="stable")]
        by_size = np.cumsum(np.r_[as_leaf[0], (shape.sum_over_children(as_leaf) - as_leaf)[splits]])
        errors += by_size[np.searchsorted(-alphas[splits], -middles)]
    path["error"] = np.maximum(errors, 0) / (weight or 1.0)
    best = np.flatnonzero(path["error"] <= path["error"].min() + _TIE * path["error"].max())[-1]
    return float(middles[best] if best < len(path) - 1 else path["alpha"][best])


def _folds(problem: Problem, relations: Relations, n_folds: int, seed: int) -> Iterator[tuple[Floats, Floats]]:
    """The fraction of each row that each fold learns from, and the fraction that it holds out."""
    n_folds, rows = min(n_folds, len(problem.y)), np.arange(len(problem.y))
    if (counts := frequency_counts(problem.values, problem.y, problem.weights)) is not None:
        dealt = deal(counts, np.full(n_folds, 1 / n_folds), seed)
        return ((1 - held, held) for held in dealt if held.any() and held.min() < 1)
    splits = relations.folds(problem.y, n_folds, seed)
    return ((np.isin(rows, kept).astype(float), np.isin(rows, held).astype(float)) for kept, held in splits)
