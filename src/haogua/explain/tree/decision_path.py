"""Explains a tree's prediction for one row: its decision path and its Shapley values."""

import numpy as np

from haogua.algorithms.arrays import Floats, Integers
from haogua.display.blocks import Block, Grid, Note, Section
from haogua.display.cells import say
from haogua.display.working import Working
from haogua.explain.base.rows import cells_of_row
from haogua.explain.tree.rules import TreeWording, column
from haogua.phrases import Phrase
from haogua.tables.encoding import Encoded

_MAX_NODES_SHOWN = 15
_MAX_STEPS_SHOWN = 40


def explain_path(
    wording: TreeWording, row: Encoded, nodes: Integers, shares: Floats, contributions: list[Block]
) -> Working:
    """`nodes` are those that the row reaches, level by level, and `contributions` starts with the verdict."""
    wording = wording.true_for(row.values[0], nodes)
    shape, features, cells = wording.shape, wording.schema.features, cells_of_row(row)
    tested = shape.trees.nodes["feature"][shape.parents[nodes[1:]]].tolist()
    tests = [wording.edge(node) for node in nodes]
    is_shared = np.count_nonzero(shape.is_leaf[nodes]) > 1
    predictions = [wording.prediction(node) for node in nodes]
    outcomes = [column("rows", shape.trees.weights[nodes]), column("prediction", predictions)]
    if wording.labels:
        outcomes.append(column("probability", shape.trees.values[nodes].max(axis=1), "percent"))
    number, share = column("node", shape.numbers[nodes]), column("share", shares, "percent")
    value = column("value", [None, *(cells[features[feature].source] for feature in tested)])
    names = column("column", [None, *(features[feature].name for feature in tested)])
    data = [number, names, value, column("test", [test and say(test, "en") for test in tests]), share, *outcomes]
    translated_tests = column("test", [Phrase("tree.any_row"), *tests[1:]])
    shown = [number, translated_tests, value, *([share] if is_shared else []), *outcomes]
    title = Phrase("tree.way_down")
    blocks: list[Block] = [Grid("path", title, data, most_rows=0), Grid("steps", title, shown, _MAX_STEPS_SHOWN)]
    if is_shared:
        blocks.append(Note(Phrase("tree.shared_rows")))
    elif np.isnan(row.values[0, tested])[~wording.state.has_missing[tested]].any():
        blocks.append(Note(Phrase("tree.new_missing")))
    if (own := shape.row_values[nodes[-1], -1]) != (clipped := shape.trees.values[nodes[-1], -1]):
        blocks.append(Note(Phrase("tree.clipped_leaf", own=own, clipped=clipped)))
    blocks.append(wording.picture(_MAX_NODES_SHOWN, set(nodes[:_MAX_STEPS_SHOWN].tolist())))
    verdict, *details = contributions
    return Working(Phrase("contribution.title"), [verdict, *blocks, Section(Phrase("tree.shapley_values"), details)])
