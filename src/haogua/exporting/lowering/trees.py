"""Single trees, forests and boosting."""

import sys
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from haogua.algorithms.arrays import Floats
from haogua.algorithms.tree.model.flat import BRANCHES, LEAF, LISTED, Trees
from haogua.errors import InputError
from haogua.exporting import operations as op
from haogua.exporting.form import Node, TreeSum
from haogua.exporting.lowering.columns import Answer, Row, features_of
from haogua.exporting.splits import splits_of
from haogua.tables.schema import Schema

_TIE = 1e-9


def tree_sum(trees: Trees, schema: Schema, row: Row, start: Floats) -> list[Node]:
    """The trees' sums, as a block that reads only the features that they split on."""
    features, nodes = features_of(schema, row), trees.nodes.copy()
    splits = nodes["kind"] != LEAF
    used, nodes["feature"][splits] = np.unique(nodes["feature"][splits], return_inverse=True)
    if not len(used):
        return list(map(op.node_of, (start + trees.values.reshape(-1, len(start)).sum(axis=0)).tolist()))
    operands = tuple(features[feature] for feature in used)
    return op.items(
        TreeSum(replace(trees, nodes=nodes), schema.level_counts[used], start, operands=operands), len(start)
    )


def cart(model: Any, row: Row) -> Answer:
    trees = model.learned_.state.shape.trees
    return Answer(tree_sum(trees, model.schema_, row, np.zeros(trees.values.shape[1])))


def forest(model: Any, row: Row) -> Answer:
    trees = model.learned_.state.trees
    # Even of two classes both are summed: 1 - 0.9 would fall short of a threshold of 0.1.
    sums = tree_sum(trees, model.schema_, row, np.zeros(trees.values.shape[1]))
    return Answer([op.divide(own, len(trees)) for own in sums])


def boosting(model: Any, row: Row) -> Answer:
    state = model.learned_.state
    if state.has_offsets:
        raise InputError("export.offsets", model=type(model).__name__)
    scores, scale = tree_sum(state.trees, model.schema_, row, state.start), state.loss.link.scale
    return Answer(
        op.probabilities(scores) if scale == "log_odds" else [op.exp(scores[0])] if scale == "logarithm" else scores
    )


def multiway(model: Any, row: Row) -> Answer:
    """ID3 and C4.5. A gap goes down every branch, so each node is the mean of its children, weighted by the row."""
    state, features = model.learned_.state, features_of(model.schema_, row)
    tree, n_children = state.shape.tree, state.shape.trees.count_children()
    splits = splits_of(state.shape.trees, model.schema_.level_counts)
    shares: dict[int, Sequence[Node | float]] = {}
    for at in reversed(range(len(tree.nodes))):
        node = tree.nodes[at]
        if node["kind"] == LEAF:
            shares[at] = tree.values[at].tolist()
            continue
        cell, children = features[node["feature"]], range(node["child"], node["child"] + n_children[at])
        of_gaps = (tree.weights[children] / tree.weights[at]).tolist()
        if node["kind"] <= LISTED:  # such as a checkbox's, whose gaps have a branch
            of_gaps = [not splits.gaps_go_right[at], splits.gaps_go_right[at]]
        if node["kind"] == BRANCHES:
            groups = [[code - 1] for code in tree.subsets[node["subset"] + 1 :][: len(children) - 1].tolist()]
        elif splits.set_numbers[at] >= 0:
            right = splits.sets[splits.set_numbers[at]]
            groups = [[code for code in range(model.schema_.level_counts[node["feature"]]) if code not in right]]
        else:
            cell, groups = op.bin_of(cell, [np.nextafter(splits.thresholds[at], sys.float_info.max)]), [[0]]
        fractions = [op.lookup(cell, dict.fromkeys(own, 1), 0, gap) for own, gap in zip(groups, of_gaps, strict=False)]
        fractions.append(op.lookup(cell, {code: 0 for own in groups for code in own}, 1, of_gaps[-1]))
        by_class = zip(*(shares.pop(child) for child in children), strict=True)
        shares[at] = [op.add(*map(op.multiply, fractions, own)) for own in by_class]
    values = list(map(op.node_of, shares[0]))
    tied, order = op.subtract(op.largest(values), _TIE), state.class_order.tolist()
    winner = op.argmax([op.where(op.apply("at_least", values[code], tied), 1, 0) for code in order])
    return Answer(values, op.take(order, winner))
