"""What a tree's out-of-bag rows tell: the features' importances, and predictions for rows that it never saw."""

import numpy as np

from haogua.algorithms.arrays import Floats, Integers, Records, Rows
from haogua.algorithms.runtime.jit import kernel, unsigned
from haogua.algorithms.tree.model.flat import LEAF

_MIN_WEIGHT = 1e-300


@kernel
def add_oob_gains(
    nodes: Records,
    values: Floats,
    y: Floats,
    n_classes: int,
    weights: Floats,
    scored: Integers,
    leaf_of_row: Rows,
    sums: Floats,
    parents: Rows,
    gains: Floats,
) -> None:
    """Add each split's unbiased impurity decrease, as measured on the rows `scored`, to its feature's importance.

    A split's impurity decrease is w_left · w_right / w times the squared difference between its sides. Here one of the
    two factors of that square comes from out-of-bag rows, so a split that fits only noise earns nothing on average,
    however many values its feature offered (after Zhou and Hooker, 2021).
    """
    n_outputs = values.shape[1]
    for row in scored:
        own = sums[leaf_of_row[row]]
        own[n_outputs] += weights[row]
        own[int(y[row]) if n_classes else 0] += weights[row] * (1.0 if n_classes else y[row] - values[0, 0])
    # Each split made the next two nodes. So going by pairs finds the splits from the last up, with no test for leaves.
    for node in range(len(nodes)):
        parents[(nodes[node]["child"] + 1) // 2 * (nodes[node]["kind"] != LEAF)] = node
    for pair in range(len(nodes) // 2, 0, -1):
        parent, left, right, agreement = parents[pair], unsigned(2 * pair - 1), unsigned(2 * pair), 0.0
        left_weight, right_weight = sums[left, n_outputs], sums[right, n_outputs]
        for output in range(n_outputs):
            difference = sums[left, output] * right_weight - sums[right, output] * left_weight
            agreement += difference * (values[left, output] - values[right, output])
            sums[parent, output] = sums[left, output] + sums[right, output]
        sums[parent, n_outputs] = left_weight + right_weight
        gains[nodes[parent]["feature"]] += agreement / max(left_weight + right_weight, _MIN_WEIGHT)


@kernel
def add_oob_predictions(
    values: Floats,
    oob: Integers,
    y: Floats,
    n_classes: int,
    weights: Floats,
    predictions: Floats,
    n_votes: Floats,
    row_errors: Floats,
) -> float:
    """Add one tree's predictions, `values`, for its out-of-bag rows. Return the weight of those that had none."""
    weight = 0.0
    for place in range(len(oob)):
        row = unsigned(oob[place])
        weight += weights[row] * (n_votes[row] == 0)
        n_votes[row] += 1
        totals, likeliest, highest = predictions[row], 0, -np.inf
        for output in range(len(totals)):
            total = totals[output] = totals[output] + values[place, output]
            likeliest, highest = output if total > highest else likeliest, max(highest, total)
        residual = totals[0] / n_votes[row] - y[row]
        row_errors[row] = weights[row] * (1.0 * (likeliest != y[row]) if n_classes else residual * residual)
    return weight
