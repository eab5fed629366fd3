"""An ensemble's trees one by one, for the tools that read scikit-learn's `estimators_`."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from haogua.algorithms.forest.fit import Criterion, Forest
from haogua.algorithms.tree.model.flat import LEAF
from haogua.estimators.base.node_arrays import as_sklearn_tree, node_arrays
from haogua.tables.schema import Schema
from haogua.tables.target import Target


class Members(Sequence[Any]):
    """Makes a tree when it is asked for, since all of a forest's take several times the forest's memory."""

    def __init__(self, make: Callable[[int], Any], count: int) -> None:
        self._make, self._positions = make, range(count)

    def __len__(self) -> int:
        return len(self._positions)

    def __getitem__(self, index: Any) -> Any:
        chosen = self._positions[index]
        return list(map(self._make, chosen)) if isinstance(chosen, range) else self._make(chosen)

    def __repr__(self) -> str:
        return f"<{len(self)} trees>"


def members_of(forest: Forest, schema: Schema, target: Target, criterion: Criterion) -> Members:
    """Raise AttributeError if any tree splits a category or a date."""
    trees, classes = forest.trees, target.classes if target.labels else None

    def make(index: int) -> Any:
        arrays = node_arrays(trees[index], schema, forest.impurities_of(index, criterion))
        return as_sklearn_tree(arrays, schema, classes, criterion)

    is_other = np.array([feature.column.kind not in ("number", "boolean") for feature in schema.features])
    if is_other.any() and (uses_other := is_other[trees.nodes["feature"]] & (trees.nodes["kind"] != LEAF)).any():
        make(int(np.searchsorted(trees.node_starts, uses_other.argmax(), "right")) - 1)
    return Members(make, len(trees))
