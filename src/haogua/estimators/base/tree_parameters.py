"""The parameters that tree models have in common."""

import math
from numbers import Integral
from typing import Any

from haogua.algorithms.tree.binning import MAX_BINS
from haogua.algorithms.tree.histogram.growing import NO_LIMIT
from haogua.algorithms.tree.histogram.node_totals import GrowthLimits
from haogua.estimators.base.parameters import NONE, count_of, one_of, real, whole

ROW_COUNT = whole(1) | real("(0, 1)")
TREE_PARAMETERS = {
    "max_depth": NONE | whole(1),
    "max_leaf_nodes": NONE | whole(2),
    "min_samples_leaf": ROW_COUNT,
    "min_samples_split": whole(2) | real("(0, 1]"),
    "min_weight_fraction_leaf": real("[0, 0.5]"),
    "min_impurity_decrease": real("[0, inf)"),
    "max_features": one_of("sqrt", "log2", None) | whole(1) | real("(0, 1]"),
    "max_bins": whole(2, MAX_BINS),
}


def limit_of(value: int | None) -> int:
    return NO_LIMIT if value is None else int(value)


def min_leaf_weight_of(min_samples_leaf: float, min_weight_fraction_leaf: float, total_weight: float) -> float:
    """A leaf size of 1 means no limit, also for rows that weigh less than 1."""
    count = count_of(min_samples_leaf, total_weight)
    return max(count if count > 1 else 1e-9, float(min_weight_fraction_leaf * total_weight))


def max_features_of(max_features: float | str | None, n_features: int) -> int:
    if isinstance(max_features, str):
        count = math.sqrt(n_features) if max_features == "sqrt" else math.log2(n_features)
    elif max_features is None:
        count = n_features
    else:
        count = max_features if isinstance(max_features, Integral) else max_features * n_features
    return min(max(1, int(count)), n_features)


def growth_limits(model: Any, total_weight: float, n_features: int, leaf: float, min_gain: float) -> GrowthLimits:
    """The limits that CART's or a forest's parameters set. `leaf` is a leaf's minimum weight."""
    split = count_of(model.min_samples_split, total_weight)
    return GrowthLimits(
        max_leaves=limit_of(model.max_leaf_nodes),
        max_depth=limit_of(model.max_depth),
        min_split_weight=max(split if split > 2 else 0.0, 2 * leaf),
        min_gain=float(min_gain) or -math.inf,
        max_features=max_features_of(model.max_features, n_features),
    )
