"""Trees as CASE expressions."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from haogua.exporting.form import TreeSum
from haogua.exporting.splits import first_outputs, splits_of
from haogua.exporting.sql.dialects import Dialect


class Branch(NamedTuple):
    whens: str
    """Empty for a leaf."""
    otherwise: str
    depth: int

    @property
    def text(self) -> str:
        return f"CASE {self.whens}ELSE {self.otherwise} END" if self.whens else self.otherwise


def tree_terms(block: TreeSum, columns: Sequence[str], dialect: Dialect) -> list[list[Branch]]:
    """For each output, its trees.

    A node's deeper child continues the same CASE, so the nesting grows only with the logarithm of the leaves.
    """
    splits, number, bound = splits_of(block.trees, block.level_counts), cache(dialect.number), cache(dialect.bound)
    lefts, gaps_go_right, ends = splits.lefts.tolist(), splits.gaps_go_right.tolist(), block.trees.node_starts[1:]
    listed = [", ".join(map(str, codes or [-1])) for codes in splits.sets]

    @cache
    def test(node: int, goes_right: bool) -> str:
        feature = splits.features[node]
        is_side_of_gaps = block.operands[feature].has_gaps and goes_right == gaps_go_right[node]
        is_right = goes_right != is_side_of_gaps
        if (own := splits.set_numbers[node]) < 0:
            text = f"{columns[feature]} {'>' if is_right else '<='} {bound(float(splits.thresholds[node]))}"
        else:
            text = f"{columns[feature]} {'IN' if is_right else 'NOT IN'} ({listed[own]})"
        return f"({text}) IS NOT TRUE" if is_side_of_gaps else text

    def branch_of(root: int, end: int, output: int) -> Branch:
        below: dict[int, Branch] = {}
        for node, value in zip(
            range(end - 1, root - 1, -1), block.trees.values[root:end, output][::-1].tolist(), strict=True
        ):
            if lefts[node] == node:
                below[node] = Branch("", number(value), 0)
                continue
            left, right = below.pop(lefts[node]), below.pop(lefts[node] + 1)
            goes_right = right.depth < left.depth or (right.depth == left.depth and not gaps_go_right[node])
            inner, rest = (right, left) if goes_right else (left, right)
            whens = f"WHEN {test(node, goes_right)} THEN {inner.text} {rest.whens}"
            below[node] = left if left == right else Branch(whens, rest.otherwise, max(rest.depth, inner.depth + 1))
        return below[root]

    terms = [[Branch("", number(start), 0)] for start in block.start.tolist()]
    for root, end, first in zip(splits.roots.tolist(), ends.tolist(), first_outputs(block).tolist(), strict=True):
        for output in range(block.trees.values.shape[1]):
            terms[first + output].append(branch_of(root, end, output))
        test.cache_clear()
    return [[term for term in own if term.text != "0"] or own[:1] for own in terms]


def fewest_bytes(block: TreeSum) -> int:
    """A lower bound on the text, to refuse a huge model at once: a WHEN for each leaf that isn't 0."""
    is_leaf = block.trees.nodes["feature"] < 0
    return len("WHEN x > 0 THEN 0 ") * int(np.count_nonzero(block.trees.values[is_leaf]))
