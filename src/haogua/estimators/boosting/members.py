"""The boosted trees one by one, for the tools that read scikit-learn's `estimators_`."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from haogua.algorithms.boosting.boosted_trees import BoostedTrees
from haogua.estimators.base.node_arrays import as_sklearn_tree, node_arrays
from haogua.tables.schema import Schema


def members_of(model: BoostedTrees, schema: Schema) -> NDArray[Any]:
    """Shape (rounds, scores). As in scikit-learn, values are not yet shrunk. Impurities weren't kept, and are NaN."""
    members = np.empty(len(model.trees), object)
    for number in range(len(members)):
        tree = model.trees[number]
        unshrunk = tree._replace(values=tree.values / model.params.learning_rate)
        arrays = node_arrays(unshrunk, schema, np.full(len(tree.nodes), np.nan))
        members[number] = as_sklearn_tree(arrays, schema, None, "squared_error")
    return members.reshape(model.n_rounds, -1)
