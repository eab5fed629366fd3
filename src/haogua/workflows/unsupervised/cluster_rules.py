"""A short rule for a cluster, from a small tree that tells its rows from the others."""

from typing import NamedTuple

from haogua.algorithms.arrays import Flags
from haogua.display.blocks import Text
from haogua.estimators.tree.cart import DecisionTreeClassifier
from haogua.explain.tree.rules import TreeWording
from haogua.tables.encoding import Encoded

_MOST_TESTS = 3
# One more test must raise the F score by this much to be worth reading.
_COST_OF_A_TEST = 0.02


class ShortRule(NamedTuple):
    text: Text
    coverage: float
    """The share of the cluster's rows that pass."""
    precision: float
    """The share of the rows that pass that are in the cluster."""


def short_rule(table: Encoded, is_member: Flags) -> ShortRule | None:
    """The node with the best balance of coverage and precision, if more than half of its rows are the cluster's."""
    if is_member.all() or not is_member.any():
        return None
    learned = DecisionTreeClassifier(max_depth=_MOST_TESTS, random_state=0).fit(table, is_member).learned_
    assert learned.target is not None
    wording, n_members = TreeWording(learned.state, learned.schema, learned.target), is_member.sum()
    best, best_score = None, 0.0
    for node, rule, _ in wording.walk():
        n_passing, precision = float(wording.shape.trees.weights[node]), float(wording.shape.trees.values[node, 1])
        score = 2 * precision * n_passing / (n_passing + n_members) - _COST_OF_A_TEST * (len(rule) - 1)
        if rule and precision > 0.5 and score > best_score:
            best = ShortRule(wording.rule_text(rule), float(precision * n_passing / n_members), precision)
            best_score = score
    return best
