"""A short rule that describes a cluster, from a shallow one-vs-rest decision tree."""

from typing import NamedTuple

import numpy as np

from haogua.algorithms.arrays import Flags
from haogua.display.blocks import Text
from haogua.estimators.tree.cart import DecisionTreeClassifier
from haogua.explain.tree.rules import TreeWording
from haogua.tables.encoding import Encoded

_MAX_CONDITIONS = 3
_MAX_LEVELS = 50
# One more test must raise the F score by this much to be worth reading.
_CONDITION_COST = 0.02


class ShortRule(NamedTuple):
    text: Text
    coverage: float
    """The share of the cluster's rows that meet the rule (its recall)."""
    precision: float
    """The share of the rows that meet the rule that are in the cluster."""


def short_rule(table: Encoded, is_member: Flags) -> ShortRule | None:
    """The rule of the node with the best F1 score, less a cost per condition, if its precision is over a half."""
    if is_member.all() or not is_member.any():
        return None
    # A split on a column of many levels is a list too long to read, and mostly picks out single rows.
    if not len(readable := np.flatnonzero([len(column.levels) <= _MAX_LEVELS for column in table.schema.columns])):
        return None
    table = table.select(readable)
    learned = DecisionTreeClassifier(max_depth=_MAX_CONDITIONS, random_state=0).fit(table, is_member).learned_
    assert learned.target is not None
    wording, n_members = TreeWording(learned.state, learned.schema, learned.target), is_member.sum()
    best, best_score = None, 0.0
    for node, rule, _ in wording.walk():
        n_passing, precision = float(wording.shape.trees.weights[node]), float(wording.shape.trees.values[node, 1])
        score = 2 * precision * n_passing / (n_passing + n_members) - _CONDITION_COST * (len(rule) - 1)
        if rule and precision > 0.5 and score > best_score:
            best = ShortRule(wording.rule_text(rule), float(precision * n_passing / n_members), precision)
            best_score = score
    return best
