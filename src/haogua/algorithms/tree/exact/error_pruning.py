"""C4.5's error-based pruning (Quinlan, 1993, chapter 4), which needs no validation set.

A leaf's errors are estimated pessimistically, by the upper limit of a confidence interval. From the bottom up, a
subtree is replaced by a leaf, or by its largest branch (subtree raising), if that is expected to make no more errors.
"""

import math
from collections.abc import Iterator
from statistics import NormalDist

import numpy as np

from haogua.algorithms.arrays import Floats, Records
from haogua.algorithms.tree.exact.c45 import C45Grower
from haogua.algorithms.tree.exact.c45_nodes import Node, NodeRows, Partition
from haogua.algorithms.tree.exact.pruning import KEPT, PRUNED, PRUNING_STEP, RAISED

_ROUNDING = 1e-6
# The simpler tree is taken even if it is expected to make this many more errors.
_PRUNING_SLACK = 0.1 + _ROUNDING


class ErrorPruner:
    def __init__(self, grower: C45Grower, confidence: float, raises_subtrees: bool) -> None:
        self._grower, self._confidence, self._raises_subtrees = grower, confidence, raises_subtrees
        self._z = -NormalDist().inv_cdf(confidence)

    def prune(self, root: Node) -> Records:
        """Change the tree in place, and return each step."""
        steps, errors = [], dict[Node, float]()
        pending = [(root, self._grower.all_rows, self._redistribute(root, self._grower.all_rows))]
        while pending:
            node, sample, branches = pending[-1]
            if branch := next(branches, None):
                pending.append((*branch, self._redistribute(*branch)))
                continue
            pending.pop()
            as_leaf = errors[node] = self._estimate(node.counts)
            if node.split is None:
                continue
            as_subtree, largest = sum(errors.pop(child, 0.0) for child in node.children.values()), _largest_child(node)
            as_raised = self._estimate_with(largest, sample) if self._raises_subtrees and largest.split else math.inf
            if as_leaf <= min(as_subtree, as_raised) + _PRUNING_SLACK:
                action = PRUNED
            else:
                action = RAISED if as_raised <= as_subtree + _PRUNING_SLACK else KEPT
            steps.append((node.number, action, as_leaf, as_subtree, as_raised if as_raised < math.inf else math.nan))
            if action == PRUNED:
                node.make_leaf()
            elif action == RAISED:
                node.split, node.children, node.number = largest.split, largest.children, largest.number
                pending.append((node, sample, self._redistribute(node, sample)))
            else:
                errors[node] = as_subtree
        return np.array(steps, PRUNING_STEP)

    def _redistribute(self, node: Node, sample: NodeRows) -> Iterator[tuple[Node, NodeRows]]:
        """Recount each child. A raised subtree gets more rows than it was grown on, and may meet new levels."""
        if node.split:
            partition = Partition(sample, node.split, self._grower.binned)
            for key in partition.keys:
                part = partition[key]
                counts = self._grower.count_classes(part)
                child = node.children.setdefault(key, Node(counts))
                child.counts = counts
                yield child, part

    def _estimate_with(self, top: Node, sample: NodeRows) -> float:
        """The estimated errors of a subtree if all these rows were sent down it."""
        total, pending = 0.0, [(top, sample)]
        while pending:
            node, sample = pending.pop()
            assert node.split is not None
            partition = Partition(sample, node.split, self._grower.binned)
            for key in partition.keys:
                if (child := node.children.get(key)) and child.split:
                    pending.append((child, partition[key]))
                else:
                    total += self._estimate(self._grower.count_classes(partition[key]))
        return total

    def _estimate(self, counts: Floats) -> float:
        by_class = counts.tolist()
        weight = math.fsum(by_class)
        return self._upper_limit(weight, weight - max(by_class)) if weight > _ROUNDING else 0.0

    def _upper_limit(self, weight: float, errors: float) -> float:
        """The exact binomial limit at 0 errors, Wilson's with a continuity correction from 1, and linear between."""
        if errors < 1:
            without_errors = weight * (1 - math.pow(self._confidence, 1 / weight))
            with_one = max(self._upper_limit(weight, 1.0), 1.0)
            return without_errors + errors * (with_one - without_errors)
        if errors + 0.5 >= weight:
            return weight
        rate, spread = (errors + 0.5) / weight, self._z**2 / weight
        return weight * (rate + spread / 2 + math.sqrt(spread * rate * (1 - rate) + spread**2 / 4)) / (1 + spread)


def _largest_child(node: Node) -> Node:
    """The child with the most weight. The last wins a tie."""
    weights = {key: child.counts.sum() for key, child in node.children.items()}
    minimum = max(weights.values()) - _ROUNDING
    return node.children[max(key for key, weight in weights.items() if weight >= minimum)]
