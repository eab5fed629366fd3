"""Boosting's defaults, by the size of the table."""

import math
from typing import NamedTuple

from haogua.algorithms.losses import QUANTILE, Loss

FEWEST_ROWS_TO_HOLD_OUT = 30

_ROWS_IN_A_TAIL = 10
_MANY_ROWS = 100_000
_MANY_CLASSES = 10
_MANY_FEATURES = 500


class Suggested(NamedTuple):
    learning_rate: float
    most_rounds: int
    max_leaf_nodes: int
    min_samples_leaf: int
    subsample: float
    features_a_node: int
    l2_regularization: float


def suggest(n_rows: float, n_features: int, loss: Loss, *, tunes_rounds: bool) -> Suggested:
    """When held-out rows choose the number of rounds, shorter and more random steps pay off."""
    leaves = int(min(max(math.sqrt(n_rows) / 4, 4), 255))
    leaf_size = int(min(max(math.sqrt(n_rows) / 5, 1), 20))
    if loss.code == QUANTILE:  # a leaf needs some rows beyond its quantile, or the quantile shrinks toward the median
        leaf_size = int(max(leaf_size, min(_ROWS_IN_A_TAIL / min(loss.quantile, 1 - loss.quantile), n_rows / 10)))
    # Among many classes each one's hessians are small, and a penalty of 1 would all but stop the learning.
    has_many_classes = loss.n_scores >= _MANY_CLASSES
    l2 = 1 / loss.n_scores if has_many_classes else 1.0
    if not tunes_rounds:
        return Suggested(0.1, 100, min(leaves, 31), leaf_size, 1.0, n_features, l2)
    is_costly = n_rows >= _MANY_ROWS or has_many_classes or n_features >= _MANY_FEATURES
    return Suggested(
        learning_rate=0.1 if is_costly else 0.05,
        most_rounds=2000,
        max_leaf_nodes=leaves,
        min_samples_leaf=leaf_size,
        subsample=0.8,
        features_a_node=max(min(n_features, 3), round(0.3 * n_features)),
        l2_regularization=l2,
    )


def patience(learning_rate: float) -> int:
    return int(min(max(2 / learning_rate, 10), 200))
