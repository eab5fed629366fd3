"""Exact Shapley values of a tree model's prediction (TreeSHAP; Lundberg, Erion and Lee, 2018).

The players are the user's columns, so the parts of a date act as one. When a column is unknown, a row goes down every
branch of its splits, in the training proportions.

For one leaf, column j passes a fraction z_j of the rows when it is unknown, and a fraction o_j of this row when it is
known: 0 or 1, unless C4.5 divides a missing value. The leaf's part of column i's value is then

    value · (o_i − z_i) · ∫₀¹ ∏_{j≠i} ((1 − t) · z_j + t · o_j) dt

because Shapley's weights are the Beta integrals of tˢ(1 − t)ᵈ⁻ˢ⁻¹. The integrand is a polynomial, so Gauss-Legendre
quadrature is exact. Products are carried down the tree and sums back up, so a row costs each node a few
multiplications for each point (after Yu and others, Linear TreeShap, 2022).
"""

from typing import NamedTuple

import numpy as np

from haogua.algorithms.arrays import Flags, Floats, Integers, Matrix
from haogua.algorithms.runtime.jit import inline, kernel
from haogua.algorithms.runtime.threads import blocks, run_all, threads_for
from haogua.algorithms.tree.model.flat import EVERY_BRANCH, LEAF, TreeArrays, Trees, branch_of, count_branches

_NODE_VISITS_PER_TASK = 2_000_000
_MIN_COVER = 1e-12
_NO_LEVEL = -1


class _Path(NamedTuple):
    """The path from the root to the current node. Every array but `latest` has an entry for each depth."""

    nodes: Integers
    next_sides: Integers
    earlier: Integers
    """The level of the last split above on the same column."""
    zero_fractions: Floats
    one_fractions: Floats
    inverse_factors: Floats
    """At each quadrature point, 1 / ((1 − t) · z + t · o) for the column that led here."""
    products: Floats
    """At each quadrature point, the product of the factors of all columns on the path."""
    sums: Floats
    """For each output and point, the sum of value · product over the finished leaves below."""
    latest: Integers
    """For each column, the depth of its last split."""


def shapley_values(
    trees: Trees, values: Matrix, is_category: Flags, columns: Integers, n_scores: int, n_threads: int
) -> Floats:
    """Return shape (rows, columns + 1, scores). The last column is the base value: the expected prediction.

    `columns` gives each feature's column. The trees take the scores in turn, as in `sum_trees`.
    """
    n_columns, n_outputs = int(columns.max()) + 1, trees.values.shape[1]
    depth = len(trees.levels()) - 1
    points, point_weights = np.polynomial.legendre.leggauss(max(1, (min(depth, n_columns) + 1) // 2))
    quadrature = (points + 1) / 2, point_weights / 2
    result = np.zeros((len(values), n_columns + 1, n_scores))

    def explain(rows: slice) -> None:
        size = depth + 1
        path = _Path(
            nodes=np.empty(size, np.int64),
            next_sides=np.empty(size, np.int64),
            earlier=np.empty(size, np.int64),
            zero_fractions=np.empty(size),
            one_fractions=np.empty(size),
            inverse_factors=np.empty((size, len(points))),
            products=np.empty((size, len(points))),
            sums=np.empty((size, n_outputs, len(points))),
            latest=np.full(n_columns, _NO_LEVEL, np.int64),
        )
        block = np.require(values[rows], np.float64, ["C", "W", "A", "E"])
        _add_trees(trees.arrays, trees.weights, block, is_category, columns, *quadrature, path, result[rows])

    tasks = blocks(len(values), max(1, min(256, _NODE_VISITS_PER_TASK // len(trees.nodes))))
    run_all(explain, tasks, threads_for(20 * len(values) * len(trees.nodes), n_threads))
    result[:, -1] = _base_values(trees, n_scores)
    return result


def _base_values(trees: Trees, n_scores: int) -> Floats:
    leaf_weights = np.where(trees.nodes["kind"] == LEAF, np.maximum(trees.weights, _MIN_COVER), 0.0)
    starts = trees.node_starts[:-1]
    totals = np.add.reduceat(trees.values * leaf_weights[:, None], starts)
    predictions: Floats = (totals / np.add.reduceat(leaf_weights, starts)[:, None]).reshape(-1, n_scores).sum(axis=0)
    return predictions


@kernel
def _add_trees(
    trees: TreeArrays,
    all_weights: Floats,
    rows: Floats,
    is_category: Flags,
    columns: Integers,
    points: Floats,
    point_weights: Floats,
    path: _Path,
    result: Floats,
) -> None:
    all_nodes, all_subsets, all_values, node_starts, subset_starts = trees
    n_outputs = all_values.shape[1]
    for tree in range(len(node_starts) - 1):
        start, subsets = node_starts[tree], all_subsets[subset_starts[tree] :]
        nodes, values, weights = all_nodes[start:], all_values[start:], all_weights[start:]
        first_score = tree * n_outputs % result.shape[2]
        for row in range(len(rows)):
            level, path.nodes[0], path.next_sides[0] = 0, 0, 0
            for point in range(len(points)):
                path.products[0, point] = 1.0
            while level >= 0:
                index, side = path.nodes[level], path.next_sides[level]
                node = nodes[index]
                if side == 0:
                    for output in range(n_outputs):
                        value = values[index, output] if node["kind"] == LEAF else 0.0
                        for point in range(len(points)):
                            path.sums[level, output, point] = value * path.products[level, point]
                n_branches = count_branches(node, subsets)
                if side < n_branches:
                    feature, child = node["feature"], node["child"]
                    taken = branch_of(node, subsets, rows[row, feature], is_category[feature])
                    own = max(weights[child + side], _MIN_COVER)
                    fraction = own / max(weights[index] if n_branches > 2 else own + weights[child + 1 - side], own)
                    known = fraction if taken == EVERY_BRANCH else 1.0 * (taken == side)
                    path.next_sides[level] += 1
                    level += 1
                    path.nodes[level], path.next_sides[level] = child + side, 0
                    _step_down(path, level, columns[feature], fraction, known, points)
                else:
                    if level > 0:
                        column = columns[nodes[path.nodes[level - 1]]["feature"]]
                        _step_up(path, level, column, point_weights, result[row, column][first_score:])
                    level -= 1


@inline
def _step_down(path: _Path, level: int, column: int, unknown: float, known: float, points: Floats) -> None:
    """Put the column's factor into the product, in place of the one from its last split."""
    earlier = path.earlier[level] = path.latest[column]
    path.latest[column] = level
    if earlier != _NO_LEVEL:
        unknown, known = max(unknown * path.zero_fractions[earlier], 1e-200), known * path.one_fractions[earlier]
    path.zero_fractions[level], path.one_fractions[level] = unknown, known
    for point in range(len(points)):
        factor = unknown + points[point] * (known - unknown)
        path.inverse_factors[level, point] = 1 / factor
        replaced = 1.0 if earlier == _NO_LEVEL else path.inverse_factors[earlier, point]
        path.products[level, point] = path.products[level - 1, point] * replaced * factor


@inline
def _step_up(path: _Path, level: int, column: int, point_weights: Floats, credits: Floats) -> None:
    """Credit the column with the leaves below, and take back what its earlier split will claim for them."""
    earlier = path.latest[column] = path.earlier[level]
    change = path.one_fractions[level] - path.zero_fractions[level]
    for output in range(path.sums.shape[1]):
        credit = 0.0
        for point in range(len(point_weights)):
            factor = change * path.inverse_factors[level, point]
            if earlier != _NO_LEVEL:
                earlier_change = path.one_fractions[earlier] - path.zero_fractions[earlier]
                factor -= earlier_change * path.inverse_factors[earlier, point]
            credit += point_weights[point] * factor * path.sums[level, output, point]
            path.sums[level - 1, output, point] += path.sums[level, output, point]
        credits[output] += credit
