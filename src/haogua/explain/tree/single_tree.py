"""Explains a fitted decision tree: its diagram, rules, candidate splits, pruning and feature importances."""

from functools import cache

import numpy as np

from haogua.algorithms.arrays import Floats
from haogua.algorithms.data import information
from haogua.display.blocks import Block, Chart, Grid, Note, Section, Series
from haogua.display.cells import percent, say
from haogua.display.working import Working
from haogua.explain.base.importances import importance_section
from haogua.explain.tree.candidate_splits import candidates_section
from haogua.explain.tree.conditions import Condition
from haogua.explain.tree.pruning import pruning_sections
from haogua.explain.tree.rules import TreeWording, column
from haogua.phrases import Phrase

_MAX_NODES_SHOWN = 31
_MAX_RULES_SHOWN = 20


def explain_tree(wording: TreeWording) -> Working:
    state, shape, schema = wording.state, wording.shape, wording.schema
    size = Phrase("tree.size", leaves=shape.count_leaves(schema.level_counts), depth=len(shape.levels) - 1)
    tests, rules = _full_texts(wording)
    gains = shape.gain_by_feature(len(schema.features))
    blocks: list[Block] = [
        Note(Phrase(f"tree.{'random' if state.has_random_cuts else state.method}_method", impurity=wording.impurity)),
        *([Note(Phrase(f"tree.{state.impurity}_leaves"))] if state.impurity in ("absolute_error", "poisson") else []),
        *_constraint_notes(wording),
        Note(size),
        wording.picture(_MAX_NODES_SHOWN),
        _nodes_grid(wording, tests),
        _rules_section(wording, rules),
        *candidates_section(wording.as_grown()),
        _levels_section(wording),
        *pruning_sections(wording),
        importance_section(gains, shape.trees, schema, Phrase("ensemble.in_bag_importance")),
    ]
    return Working(Phrase(f"tree.{state.method}"), blocks)


def _constraint_notes(wording: TreeWording) -> list[Block]:
    if (directions := wording.state.directions) is None:
        return []
    what = Phrase("tree.probability_of", label=wording.labels[-1]) if wording.labels else Phrase("tree.the_prediction")
    names = np.array([feature.name for feature in wording.schema.features], object)
    groups = {"never_falls": names[directions > 0].tolist(), "never_rises": names[directions < 0].tolist()}
    notes: list[Block] = [Note(Phrase(f"tree.{key}", what=what, columns=own)) for key, own in groups.items() if own]
    return [*notes, Note(Phrase("tree.bounded_nodes"))]


def _full_texts(wording: TreeWording) -> tuple[list[str | None], dict[int, str]]:
    """Each node's condition and each leaf's rule, in full. They are data, so they are always in English."""

    @cache
    def in_full(condition: Condition) -> str:
        return say(wording.text(condition, max_levels=None), "en")

    is_leaf, rules = wording.shape.is_leaf, {}
    tests: list[str | None] = [None] * len(is_leaf)
    for node, rule, test in wording.walk():
        tests[node] = in_full(test) if test else None
        if is_leaf[node]:
            rules[node] = " and ".join(map(in_full, rule.values())) or Phrase("tree.any_row").say()
    return tests, rules


def _nodes_grid(wording: TreeWording, tests: list[str | None]) -> Grid:
    shape, features = wording.shape, wording.schema.features
    nodes, weights = shape.trees.nodes, shape.trees.weights
    origins = np.array([feature.column.origin for feature in features], np.float64)[nodes["feature"]]
    columns = [
        column("node", shape.numbers),
        column("parent", [None, *shape.numbers[shape.parents[1:]].tolist()]),
        column("depth", np.repeat(np.arange(len(shape.levels)), [len(level) for level in shape.levels])),
        column("test", tests),
        column("rows", weights),
        column("prediction", [wording.prediction(node) for node in range(len(nodes))]),
        column(wording.state.impurity, wording.in_units(shape.impurities, weights)),
        column("column", [features[feature].name if feature >= 0 else None for feature in nodes["feature"].tolist()]),
        column("threshold", np.where(np.isfinite(nodes["threshold"]), nodes["threshold"] + origins, np.nan)),
    ]
    if shape.bounds is not None:
        bounds = np.where(np.isfinite(shape.bounds), shape.bounds, np.nan)
        columns += [column("lower_bound", bounds[:, 0]), column("upper_bound", bounds[:, 1])]
    return Grid("nodes", Phrase("tree.nodes"), columns, most_rows=0)


def _rules_section(wording: TreeWording, texts: dict[int, str]) -> Section:
    shape, leaves = wording.shape, np.array(list(texts))
    weights, proba = shape.trees.weights[leaves], shape.trees.values[leaves].max(axis=1)
    accuracy = shape.row_values[leaves, shape.trees.values[leaves].argmax(axis=1)]
    columns = [
        column("node", shape.numbers[leaves]),
        column("rule", list(texts.values())),
        column("prediction", [wording.prediction(leaf) for leaf in leaves]),
        column("rows", weights),
        *([column("probability", proba)] if wording.labels else []),
    ]
    blocks: list[Block] = [Grid("rules", Phrase("tree.rules"), columns, most_rows=0)]
    for place in np.sort(np.argsort(-weights, kind="stable")[:_MAX_RULES_SHOWN]):
        key = "number_rule" if not wording.labels else "class_rule" if weights[place] else "empty_rule"
        rule, answer = wording.rule_text(wording.rule_of(leaves[place])), wording.prediction(leaves[place])
        rows, share = weights[place], percent(accuracy[place])
        blocks.append(Note(Phrase(f"tree.{key}", rule=rule, answer=answer, rows=rows, share=share)))
    if len(leaves) > _MAX_RULES_SHOWN:
        blocks.append(Note(Phrase("tree.rules_cut", shown=_MAX_RULES_SHOWN, total=len(leaves))))
    if wording.state.method != "cart" and wording.state.has_missing.any():
        blocks.append(Note(Phrase("tree.shared_rows")))
    return Section(Phrase("tree.rules"), [*blocks, *wording.rounding_notes()])


def _levels_section(wording: TreeWording) -> Section:
    shape = wording.shape
    shares = shape.trees.weights / shape.trees.weights[0]

    def at_each_depth(by_node: Floats) -> Floats:
        """For each depth, the sum over the leaves of the tree truncated at that depth."""
        own = np.array([by_node[level].sum() for level in shape.levels])
        ended = np.cumsum([by_node[level] @ shape.is_leaf[level] for level in shape.levels])
        totals: Floats = own + np.r_[0.0, ended[:-1]]
        return totals

    measures = {wording.state.impurity: wording.in_units(at_each_depth(shape.risks()), shape.trees.weights[:1])}
    if wording.labels:
        measures = {"entropy": at_each_depth(shares * information.entropy(shape.row_values)), **measures}
    depths, key = np.arange(len(shape.levels)), next(iter(measures))
    added = [(shape.n_branches(wording.schema.level_counts)[level] - 1).clip(0).sum() for level in shape.levels[:-1]]
    columns = [column("depth", depths), column("leaves", np.cumsum([1, *added]))]
    columns += map(column, measures, measures.values())
    impurity, grid = Phrase(f"tree.{key}"), Grid("levels", Phrase("tree.by_depth"), columns, 15)
    blocks: list[Block] = [Note(Phrase("tree.levels_meaning", impurity=impurity)), grid]
    if len(depths) > 3:
        series = [Series(depths, measures[key])]
        blocks.append(Chart(Phrase("tree.falls_with_depth"), Phrase("tree.depth"), impurity, series))
    return Section(Phrase("tree.level_by_level"), blocks)
