"""Pruning by rows that the tree wasn't grown on: before each split, or from the bottom up (Quinlan, 1987)."""

import numpy as np

from haogua.algorithms.arrays import Floats, Records
from haogua.algorithms.tree.exact.structure import Problem, Shape
from haogua.algorithms.tree.model.decision_path import visits

STEP = np.dtype([("node", "<i4"), ("action", "<i4"), ("as_leaf", "<f8"), ("as_subtree", "<f8"), ("as_raised", "<f8")])
"""The errors that one step of pruning weighed, at the node of that number."""
KEPT, CUT, RAISED = range(3)

_TIE = 1e-9


def errors_by_node(shape: Shape, rows: Problem, *, by_probability: bool = False) -> Floats:
    """What each node would get wrong as a leaf: the weight of misclassified rows, or their squared error.

    `by_probability` takes the squared error of the classes' probabilities instead, which is Brier's score.
    """
    tree, errors = shape.tree, np.zeros(len(shape.numbers))
    answers = tree.values.argmax(axis=1) if rows.n_classes else tree.values[:, 0]
    squares = np.square(tree.values).sum(axis=1)
    for block, reached in visits(tree, rows.values, rows.level_counts > 0, leaves_only=False):
        row = block.start + np.repeat(np.arange(reached.shape[0]), np.diff(reached.indptr))
        if rows.n_classes and by_probability:
            losses = 1 + squares[reached.indices] - 2 * tree.values[reached.indices, rows.y[row].astype(np.intp)]
        else:
            misses = answers[reached.indices] - rows.y[row]
            losses = misses != 0 if rows.n_classes else misses**2
        errors += np.bincount(reached.indices, losses * rows.weights[row] * reached.data, len(errors))
    return errors


def stop_by_validation(shape: Shape, errors: Floats) -> tuple[Shape, Records]:
    """From the top down, keep a split only if its children, as leaves, make fewer errors than the node."""
    as_split = shape.sum_over_children(errors)
    pruned = shape.cut(as_split >= errors * (1 - _TIE))
    weighed = np.flatnonzero(np.isin(shape.numbers, pruned.numbers) & ~shape.is_leaf)
    steps = np.zeros(len(weighed), STEP)
    steps["node"], steps["as_leaf"], steps["as_subtree"] = shape.numbers[weighed], errors[weighed], as_split[weighed]
    steps["action"] = np.where(np.isin(steps["node"], pruned.numbers[pruned.is_leaf]), CUT, KEPT)
    steps["as_raised"] = np.nan
    return pruned, steps


def reduce_error(shape: Shape, errors: Floats, prune_ties: bool) -> tuple[Shape, Records]:
    """From the bottom up, make a leaf of each node that then makes fewer errors than what is left below it."""
    steps, is_cut = [], np.zeros(len(errors), bool)
    below, parents, numbers = [0.0] * (len(errors) + 1), shape.parents.tolist(), shape.numbers.tolist()
    for node, as_leaf, is_leaf in reversed(list(zip(range(len(errors)), errors.tolist(), shape.is_leaf, strict=True))):
        as_subtree = below[node]
        if not is_leaf:
            is_cut[node] = as_leaf <= as_subtree * (1 + _TIE) if prune_ties else as_leaf < as_subtree * (1 - _TIE)
            steps.append((numbers[node], CUT if is_cut[node] else KEPT, as_leaf, as_subtree, np.nan))
        below[parents[node]] += as_leaf if is_leaf or is_cut[node] else as_subtree
    return shape.cut(is_cut), np.array(steps, STEP)
