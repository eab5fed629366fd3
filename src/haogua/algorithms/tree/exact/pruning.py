"""Pruning on a validation set: pre-pruning, and reduced-error pruning (Quinlan, 1987)."""

import numpy as np

from haogua.algorithms.arrays import Floats, Records
from haogua.algorithms.tree.exact.structure import TreeData, TreeStructure
from haogua.algorithms.tree.model.decision_path import visits

PRUNING_STEP = np.dtype(
    [("node", "<i4"), ("action", "<i4"), ("as_leaf", "<f8"), ("as_subtree", "<f8"), ("as_raised", "<f8")]
)
"""One pruning decision: the node's number, the action taken, and the errors of the alternatives."""
KEPT, PRUNED, RAISED = range(3)

_TIE = 1e-9


def errors_by_node(
    shape: TreeStructure, rows: TreeData, *, by_probability: bool = False, absolute: bool = False
) -> Floats:
    """Each node's error if it were a leaf: the weight of misclassified rows, or the sum of squared or absolute errors.

    With `by_probability`, a classifier's error is the summed Brier score instead.
    """
    tree, errors = shape.tree, np.zeros(len(shape.numbers))
    predictions = tree.values.argmax(axis=1) if rows.n_classes else tree.values[:, 0]
    squares = np.square(tree.values).sum(axis=1)
    for block, reached in visits(tree, rows.values, rows.level_counts > 0, leaves_only=False):
        row = block.start + np.repeat(np.arange(reached.shape[0]), np.diff(reached.indptr))
        if rows.n_classes and by_probability:
            losses = 1 + squares[reached.indices] - 2 * tree.values[reached.indices, rows.y[row].astype(np.intp)]
        else:
            residuals = predictions[reached.indices] - rows.y[row]
            losses = residuals != 0 if rows.n_classes else np.abs(residuals) if absolute else residuals**2
        errors += np.bincount(reached.indices, losses * rows.weights[row] * reached.data, len(errors))
    return errors


def pre_prune(shape: TreeStructure, errors: Floats) -> tuple[TreeStructure, Records]:
    """Pre-pruning: from the top down, keep a split only if its children, as leaves, make fewer errors."""
    as_split = shape.sum_over_children(errors)
    pruned = shape.cut(as_split >= errors * (1 - _TIE))
    visited = np.flatnonzero(np.isin(shape.numbers, pruned.numbers) & ~shape.is_leaf)
    steps = np.zeros(len(visited), PRUNING_STEP)
    steps["node"], steps["as_leaf"], steps["as_subtree"] = shape.numbers[visited], errors[visited], as_split[visited]
    steps["action"] = np.where(np.isin(steps["node"], pruned.numbers[pruned.is_leaf]), PRUNED, KEPT)
    steps["as_raised"] = np.nan
    return pruned, steps


def reduced_error_prune(shape: TreeStructure, errors: Floats, prune_ties: bool) -> tuple[TreeStructure, Records]:
    """From the bottom up, replace each subtree by a leaf if the leaf makes fewer errors."""
    steps, is_cut = [], np.zeros(len(errors), bool)
    below, parents, numbers = [0.0] * (len(errors) + 1), shape.parents.tolist(), shape.numbers.tolist()
    for node, as_leaf, is_leaf in reversed(list(zip(range(len(errors)), errors.tolist(), shape.is_leaf, strict=True))):
        as_subtree = below[node]
        if not is_leaf:
            is_cut[node] = as_leaf <= as_subtree * (1 + _TIE) if prune_ties else as_leaf < as_subtree * (1 - _TIE)
            steps.append((numbers[node], PRUNED if is_cut[node] else KEPT, as_leaf, as_subtree, np.nan))
        below[parents[node]] += as_leaf if is_leaf or is_cut[node] else as_subtree
    return shape.cut(is_cut), np.array(steps, PRUNING_STEP)
