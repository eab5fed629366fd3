"""A flat tree of thresholds as the parallel arrays of scikit-learn's `tree_`, which plotting and rule tools read."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from haogua.algorithms.arrays import Floats, Integers
from haogua.algorithms.tree.model.decision_path import visits
from haogua.algorithms.tree.model.flat import LEAF, NO_FEATURE, ONLY_MISSING, Tree, Trees
from haogua.errors import InputError
from haogua.phrases import Phrase
from haogua.tables.schema import Schema
from haogua.tables.sparse import to_dense

NO_CHILD, UNDEFINED = -1, -2


class NodeArrays:
    """A read-only copy of a tree, with scikit-learn's names. Node i is the flat tree's node i, and the root is 0.

    A row goes to `children_left` if its `feature` is at most `threshold`, or is missing and `missing_go_to_left`.
    `value` has the shape (nodes, 1, classes or 1). The methods take a matrix of numbers.
    """

    n_outputs = 1

    def __init__(self, tree: Tree, n_features: int, impurities: Floats, row_counts: Integers) -> None:
        nodes, is_leaf = tree.nodes, tree.nodes["kind"] == LEAF
        child = nodes["child"].astype(np.intp)
        self._tree = tree
        self.node_count = self.capacity = len(nodes)
        self.n_leaves, self.n_features, self.max_n_classes = int(is_leaf.sum()), n_features, tree.values.shape[1]
        self.n_classes = _read_only([self.max_n_classes], np.intp)
        self.children_left = _read_only(np.where(is_leaf, NO_CHILD, child), np.intp)
        self.children_right = _read_only(np.where(is_leaf, NO_CHILD, child + 1), np.intp)
        self.feature = _read_only(np.where(is_leaf, UNDEFINED, nodes["feature"]), np.intp)
        self.threshold = _read_only(np.where(is_leaf, UNDEFINED, nodes["threshold"]), np.float64)
        self.missing_go_to_left = _read_only(~is_leaf & (nodes["subset"] != ONLY_MISSING), np.uint8)
        self.value = _read_only(tree.values[:, None, :], np.float64)
        self.impurity = _read_only(impurities, np.float64)
        self.n_node_samples = _read_only(row_counts, np.intp)
        self.weighted_n_node_samples = _read_only(tree.weights, np.float64)
        self._levels = Trees.join([tree]).levels()
        self.max_depth = len(self._levels) - 1

    def apply(self, X: Any) -> Integers:
        """Each row's leaf."""
        return np.asarray(self._reached(X, leaves_only=True).indices, np.int64)

    def decision_path(self, X: Any) -> Any:
        """A sparse matrix of rows by nodes, with 1 where a row passes through a node."""
        return self._reached(X, leaves_only=False).astype(np.intp)

    def predict(self, X: Any) -> Floats:
        """The `value` of each row's leaf, of shape (rows, classes or 1)."""
        return self._tree.values[self.apply(X)]

    def compute_node_depths(self) -> Integers:
        """The number of nodes on the path to each node, which is 1 for the root."""
        depths = np.zeros(self.node_count, np.int64)
        for depth, level in enumerate(self._levels, 1):
            depths[level] = depth
        return depths

    def compute_feature_importances(self, normalize: bool = True) -> Floats:
        """Each feature's decrease in the tree's mean impurity, or its share of the total."""
        risks = self.impurity * self.weighted_n_node_samples / self.weighted_n_node_samples[0]
        gains, splits = risks - risks[self.children_left] - risks[self.children_right], self.feature != UNDEFINED
        totals = np.bincount(self.feature[splits], gains[splits], self.n_features).astype(np.float64)
        return totals / totals.sum() if normalize and totals.sum() > 0 else totals

    def _reached(self, X: Any, *, leaves_only: bool) -> Any:
        values = np.asarray(to_dense(X) if sparse.issparse(X) else X, np.float64)
        if values.shape[1:] != (self.n_features,):  # the kernel checks no bounds
            raise InputError("tree.not_a_matrix", columns=self.n_features, shape=str(values.shape))
        blocks = visits(self._tree, values, np.zeros(self.n_features, bool), leaves_only=leaves_only)
        return sparse.vstack([sparse.csr_array((0, self.node_count)), *(own for _, own in blocks)], format="csr")


def node_arrays(tree: Tree, schema: Schema, impurities: Floats, row_counts: Integers | None = None) -> NodeArrays:
    """A tree in terms of the table's columns. Without `row_counts`, a row counts as its weight.

    Raise AttributeError if it splits a category or a date, which no threshold on a column of numbers can express.
    """
    nodes, features = tree.nodes.copy(), schema.features
    for feature in np.unique(nodes["feature"][nodes["kind"] != LEAF]).tolist():
        if (column := features[feature].column).kind not in ("number", "boolean"):
            raise AttributeError(Phrase("tree.no_arrays", column=column.name).say())
    nodes["threshold"] += np.array([feature.column.origin for feature in features], np.float64)[nodes["feature"]]
    nodes["feature"] = np.array([*(feature.source for feature in features), NO_FEATURE])[nodes["feature"]]
    counts = np.rint(tree.weights) if row_counts is None else row_counts
    return NodeArrays(tree._replace(nodes=nodes), len(schema.columns), impurities, counts)


def as_sklearn_tree(arrays: NodeArrays, schema: Schema, classes: NDArray[Any] | None, criterion: str) -> Any:
    """scikit-learn's tree estimator around these arrays, for the tools that insist on its classes."""
    from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

    if classes is None:
        model = DecisionTreeRegressor(criterion=criterion)
    else:
        model = DecisionTreeClassifier(criterion=criterion)
        model.classes_, model.n_classes_ = classes, len(classes)
    model.tree_, model.n_outputs_, model.n_features_in_ = arrays, 1, arrays.n_features
    if schema.named:
        model.feature_names_in_ = np.array(schema.names, object)
    return model


def _read_only(values: Any, dtype: type) -> NDArray[Any]:
    array: NDArray[Any] = np.array(values, dtype)
    array.flags.writeable = False
    return array
