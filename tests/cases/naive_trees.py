"""Plain, slow versions of what the tree engine does, as oracles."""

import itertools
import math

import numpy as np

from haogua.algorithms.tree.model.flat import BITSET, LEAF, ONLY_MISSING, THRESHOLD


def child_of(tree, index, value):
    node = tree.nodes[index]
    if node["kind"] == THRESHOLD:
        right = node["subset"] == ONLY_MISSING if math.isnan(value) else value > node["threshold"]
    else:
        code, words = 0 if math.isnan(value) else int(value) + 1, tree.subsets[node["subset"] :]
        right = int(words[code // 32]) >> code % 32 & 1 if node["kind"] == BITSET else code in words[1 : 1 + words[0]]
    return int(node["child"]) + int(right)


def rows_by_node(tree, X):
    """For each node, a mask of the rows that pass through it."""
    passes = np.zeros((len(tree.nodes), len(X)), bool)
    for position, row in enumerate(X):
        index = 0
        while tree.nodes[index]["kind"] != LEAF:
            passes[index, position] = True
            index = child_of(tree, index, row[tree.nodes[index]["feature"]])
        passes[index, position] = True
    return passes


def every_split(X, level_counts):
    """Masks of the rows on one side: every threshold with missing cells on either side, and every subset of levels."""
    for column, n_levels in zip(X.T, level_counts, strict=True):
        missing, distinct = np.isnan(column), np.unique(column[~np.isnan(column)])
        if n_levels:
            sides = [
                np.isin(column, some)
                for size in range(len(distinct) + 1)
                for some in itertools.combinations(distinct, size)
            ]
        else:
            sides = [column <= value for value in distinct]
        for side in sides:
            yield from (mask for mask in (side, side | missing) if mask.any() and not mask.all())


def gain(side, gradients, hessians, l2=0.0):
    """`gradients` is rows by outputs."""

    def score(rows):
        return (gradients[rows].sum(axis=0) ** 2).sum() / (hessians[rows].sum() + l2)

    return score(side) + score(~side) - score(side | ~side)


def shapley_values(answer_given, n_players):
    """From the definition. `answer_given(known)` takes a set of players; the last entry is its answer for none."""
    values = [0.0] * n_players
    for player in range(n_players):
        others = [other for other in range(n_players) if other != player]
        for size in range(n_players):
            for known in map(set, itertools.combinations(others, size)):
                change = answer_given(known | {player}) - answer_given(known)
                values[player] += change / (n_players * math.comb(n_players - 1, size))
    return np.array([*values, answer_given(set())])


def expected_value(tree, row, known_features, index=0):
    node = tree.nodes[index]
    if node["kind"] == LEAF:
        return tree.values[index]
    if node["feature"] in known_features:
        return expected_value(tree, row, known_features, child_of(tree, index, row[node["feature"]]))
    children = [node["child"], node["child"] + 1]
    answers = [expected_value(tree, row, known_features, child) for child in children]
    return np.average(answers, axis=0, weights=tree.weights[children])


def random_table(random, n_rows, level_counts):
    """Few distinct values, so that ties occur, and a tenth of the cells missing."""
    columns = [random.integers(n, size=n_rows) if n else random.normal(size=n_rows).round(1) for n in level_counts]
    return np.where(random.random((n_rows, len(columns))) < 0.1, np.nan, np.column_stack(columns))
