"""Boosting's defaults, by the size of the table."""

import math
from typing import NamedTuple

from haogua.algorithms.boosting.losses import ABSOLUTE, HUBER, QUANTILE, Loss

FEWEST_ROWS_TO_HOLD_OUT = 30
HELD_OUT_SHARE = 0.2
TOLERANCE = 1e-4

_USUAL_LEAF, _TUNED_LEAF = 20, 5
_ROWS_IN_A_TAIL = 10
_MANY_ROWS = 100_000
_MANY_CLASSES = 10
_MANY_FEATURES = 500


class Suggested(NamedTuple):
    learning_rate: float
    most_rounds: int
    max_leaf_nodes: int
    leaf_sizes: list[int]
    """Held-out rows choose among them."""
    least_level: float
    """Many small levels fit noise, so their least size doesn't shrink with the leaves."""
    subsample: float
    features_a_node: int
    l2_regularization: float


def suggest(n_rows: float, n_features: int, loss: Loss, *, tunes_rounds: bool) -> Suggested:
    """When held-out rows choose the number of rounds, shorter and more random steps pay off."""
    leaves = int(min(max(math.sqrt(n_rows) / 4, 4), 255))
    leaf_size = int(min(max(math.sqrt(n_rows) / 5, 1), _USUAL_LEAF))
    # A leaf needs some rows beyond its quantile, or a few outliers decide it, or it shrinks toward the median. But a
    # group that is smaller than a leaf never moves that leaf's quantile, so no one size suits every table.
    tail = min(loss.quantile, 1 - loss.quantile) if loss.code == QUANTILE else 0.5
    for_tail = 0 if loss.has_curvature else min(_ROWS_IN_A_TAIL / tail, n_rows / 10)
    # Among many classes each one's hessians are small, and a penalty of 1 would all but stop the learning.
    has_many_classes = loss.n_scores >= _MANY_CLASSES
    l2 = 1 / loss.n_scores if has_many_classes else 1.0
    if loss.code in (ABSOLUTE, QUANTILE):  # their leaves' values ignore it, and it would keep ties in a leaf
        l2 = 0.0
    usual_size = max(leaf_size, int(min(for_tail, _USUAL_LEAF)))
    if not tunes_rounds:
        return Suggested(0.1, 100, min(leaves, 31), [usual_size], 0.0, 1.0, n_features, l2)
    # A tree sees only some of a rare value's rows, since others are held out or not drawn. And the held-out rows guard
    # against the noise that small leaves let in.
    sizes = [min(leaf_size, _TUNED_LEAF)]
    if loss.code == QUANTILE and for_tail > sizes[0] + 1:
        sizes.insert(0, int(for_tail))
    elif loss.code in (ABSOLUTE, HUBER):  # outliers would fill a small leaf, and Huber's gradients draw splits to them
        sizes = [usual_size if loss.code == HUBER else min(usual_size, _ROWS_IN_A_TAIL)]
    is_costly = n_rows >= _MANY_ROWS or has_many_classes or n_features >= _MANY_FEATURES
    return Suggested(
        learning_rate=0.1 if is_costly else 0.05,
        most_rounds=2000,
        max_leaf_nodes=leaves,
        leaf_sizes=sizes,
        least_level=leaf_size / 2,
        subsample=0.8,
        features_a_node=max(min(n_features, 3), round(0.3 * n_features)),
        l2_regularization=l2,
    )


def patience(learning_rate: float) -> int:
    return int(min(max(2 / learning_rate, 10), 200))
