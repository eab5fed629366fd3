"""A decision tree as text: each branch's condition, each node's decision rule, and the tree diagram."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Literal

import numpy as np

from haogua.algorithms.arrays import Floats, Integers
from haogua.algorithms.tree.exact.fit import SingleTree
from haogua.algorithms.tree.exact.structure import TreeStructure
from haogua.algorithms.tree.model.flat import BITSET, BRANCHES, LEAF, LISTED, ONLY_MISSING, THRESHOLD
from haogua.display.blocks import GridColumn, Note, Text, Tree, TreeNode, Values
from haogua.display.tree_outline import outline
from haogua.explain.tree.conditions import Condition, condition_text, feature_text, is_plain_number
from haogua.phrases import Phrase, format_number
from haogua.tables.levels import level_text
from haogua.tables.schema import Schema
from haogua.tables.target import Target

Rule = dict[int, Condition]
"""The conditions on the path to a node, by feature, in the order in which a row meets them."""
Stump = tuple[Text, str | float, str | float]
"""A condition, the prediction where it holds, and the prediction where it doesn't."""

_MAX_LEVELS_SHOWN = 8
_MAX_LABELLED_NODES = 1000


def column(key: str, values: Values, style: Literal["plain", "percent", "bar"] = "plain") -> GridColumn:
    """A grid's column, whose header is the phrase of the same name."""
    return GridColumn(key, Phrase(f"tree.{key}"), values, style)


class TreeWording:
    """Formats the nodes of a fitted tree: the one used for prediction, with rounded thresholds, or another `shape`."""

    def __init__(self, state: SingleTree, schema: Schema, target: Target, shape: TreeStructure | None = None) -> None:
        self.state, self.schema, self.target, self.shape = state, schema, target, shape or state.shape
        self.labels = [level_text(label) for label in target.labels]
        self.impurity = Phrase(f"tree.{state.impurity}")
        self._branches: dict[int, list[Condition]] = {}
        nodes = self.shape.trees.nodes
        self.thresholds = nodes["threshold"].copy()
        if shape is None and state.rounded_thresholds is not None:
            is_rounded = np.array(list(map(is_plain_number, schema.features)))[nodes["feature"]]
            self.thresholds[is_rounded] = state.rounded_thresholds[is_rounded]

    @property
    def centre(self) -> str:
        """What a regression leaf predicts."""
        return "median" if self.state.impurity == "absolute_error" else "mean"

    def as_grown(self) -> "TreeWording":
        """The unpruned tree with its exact thresholds, which a reader needs to check the calculation."""
        return TreeWording(self.state, self.schema, self.target, self.state.grown)

    def true_for(self, row: Floats, reached: Integers) -> "TreeWording":
        """The same, but with the exact threshold wherever the rounded one would send this row the other way."""
        wording, nodes = TreeWording(self.state, self.schema, self.target), self.shape.trees.nodes[reached]
        cells = row[nodes["feature"]]
        differs = (cells <= nodes["threshold"]) != (cells <= self.thresholds[reached])
        wording.thresholds[reached[differs]] = nodes["threshold"][differs]
        return wording

    def rounding_notes(self) -> list[Note]:
        is_exact = np.array_equal(self.thresholds, self.shape.trees.nodes["threshold"])
        return [] if is_exact else [Note(Phrase("tree.thresholds_rounded"))]

    def text(self, condition: Condition, max_levels: int | None = _MAX_LEVELS_SHOWN) -> Text:
        feature = self.schema.features[condition.feature]
        return condition_text(condition, feature, self.state.has_subseconds, max_levels)

    def rule_text(self, rule: Rule) -> Text:
        return _joined([self.text(condition) for condition in rule.values()] or [Phrase("tree.any_row")])

    def prediction(self, node: int) -> str | float:
        values = self.shape.trees.values[node]
        return self.labels[values.argmax()] if self.labels else float(values[0])

    def in_units(self, impurities: Values, weights: Values) -> Values:
        """Errors of regression are shown as sums, as textbooks do, and the other impurities as means."""
        return np.asarray(impurities) if self.labels else np.asarray(np.multiply(impurities, weights))

    def walk(self) -> Iterator[tuple[int, Rule, Condition | None]]:
        """Each node from left to right, with its rule and the test on its own branch."""
        pending: list[tuple[int, Rule, Condition | None]] = [(0, {}, None)]
        while pending:
            node, rule, _ = visit = pending.pop()
            yield visit
            first_child = int(self.shape.trees.nodes["child"][node])
            for branch, own in reversed(list(enumerate(self._conditions(node)))):
                merged = own & rule[own.feature] if own.feature in rule else own
                pending.append((first_child + branch, {**rule, own.feature: merged}, merged if own.levels else own))

    def rule_of(self, node: int) -> Rule:
        path, rule = [node], Rule()
        while path[-1] > 0:
            path.append(int(self.shape.parents[path[-1]]))
        for own in map(self._branch_to, path[-2::-1]):
            rule[own.feature] = own & rule.get(own.feature, own)
        return rule

    def _conditions(self, node: int) -> list[Condition]:
        """Missing cells are mentioned only for a feature that had some, and only where they take one side."""
        threshold, (_, feature, _, subset, kind) = float(self.thresholds[node]), self.shape.trees.nodes[node].item()
        if kind == LEAF:
            return []
        words, n_levels = self.shape.trees.subsets[subset:], int(self.schema.level_counts[feature])
        has_missing, every_level = bool(self.state.has_missing[feature]), (1 << n_levels) - 1
        if kind == BRANCHES:
            levels = [1 << min(code, n_levels) >> 1 for code in words[1 : 1 + words[0]].tolist()]
            return [Condition(feature, False, levels=own) for own in [*levels, every_level & ~sum(levels)]]
        if kind in (BITSET, LISTED):
            right = int.from_bytes(words[: n_levels // 32 + 1].astype("<u4").tobytes(), "little")
            if kind == LISTED:
                right = sum(1 << code for code in set(words[1 : 1 + words[0]].tolist()) if code <= n_levels)
            return [
                Condition(feature, has_missing and bool(codes & 1), levels=codes >> 1 & every_level)
                for codes in (~right, right)
            ]
        takes_missing = has_missing and kind == THRESHOLD
        return [
            Condition(feature, takes_missing and subset != ONLY_MISSING, upper=threshold),
            Condition(feature, takes_missing and subset == ONLY_MISSING, lower=threshold),
        ]

    def edge(self, node: int) -> Text | None:
        """The test on the branch that leads to a node."""
        if node == 0:
            return None
        own = self._branch_to(node)
        return self.text(self.rule_of(node)[own.feature] if own.levels else own)

    def as_stump(self) -> Stump | None:
        """The tree as a decision stump, or None unless it has exactly one binary split."""
        return (
            (self.text(self._branch_to(1)), self.prediction(1), self.prediction(2))
            if len(self.shape.numbers) == 3
            else None
        )

    def picture(self, max_nodes: int, path: Collection[int] = (), title: str = "the_tree") -> Tree:
        """The tree diagram. In a very large tree, the nodes that won't be shown get no text."""
        boxes = [
            TreeNode(parent if node else None, (), on_path=node in path)
            for node, parent in enumerate(self.shape.parents.tolist())
        ]
        tree = Tree(Phrase(f"tree.{title}"), boxes, self.labels, max_nodes)
        worded = boxes if len(boxes) <= _MAX_LABELLED_NODES else [shown.node for shown in outline(tree, "en")[0]]
        wanted = set(map(id, worded))
        nodes = [self._box(node, box) if id(box) in wanted else box for node, box in enumerate(boxes)]
        return replace(tree, nodes=nodes)

    def _box(self, node: int, bare: TreeNode) -> TreeNode:
        trees, prediction = self.shape.trees, self.prediction(node)
        feature, weight = trees.nodes["feature"][node], float(trees.weights[node])
        heading: Text = prediction if isinstance(prediction, str) else format_number(prediction)
        if feature >= 0:
            heading = Phrase("tree.question", column=feature_text(self.schema.features[feature]))
        lines = [heading, Phrase("tree.node_size", node=int(self.shape.numbers[node]), rows=weight)]
        if (impurity := self.in_units(self.shape.impurities[node : node + 1], [weight])[0]) > 0:
            lines.append(Phrase(f"tree.node_{self.state.impurity}", value=format_number(impurity, 3)))
        shares = self.shape.row_values[node] * weight if self.labels else ()
        return replace(bare, lines=lines, edge=self.edge(node), shares=shares)

    def _branch_to(self, node: int) -> Condition:
        parent = int(self.shape.parents[node])
        if parent not in self._branches:
            self._branches[parent] = self._conditions(parent)
        return self._branches[parent][node - int(self.shape.trees.nodes["child"][parent])]


def _joined(tests: list[Text]) -> Text:
    """Join conditions with "and", as a balanced tree so that a long rule doesn't nest deeply."""
    half = len(tests) // 2
    return Phrase("tree.and", first=_joined(tests[:half]), second=_joined(tests[half:])) if half else tests[0]
