"""Boosting's defaults, by the size of the table."""

from typing import NamedTuple


from haogua.algorithms.losses import QUANTILE, Loss

FEWEST_ROWS_TO_HOLD_OUT = 30

_ROWS_IN_A_TAIL = 10


class Suggested(NamedTuple):
    learning_rate: float
    most_rounds: int
    max_leaf_nodes: int
    min_samples_leaf: int
    subsample: float
    features_a_node: int


def suggest(n_rows: float, n_features: int, loss: Loss, *, tunes_rounds: bool) -> Suggested:
    """When held-out rows choose the number of rounds, shorter and more random steps pay off."""
    leaves = int(min(max(0.25 * n_rows**0.5, 4), 255))
    leaf_size = int(min(max(n_rows**0.5 * 0.2, 1), 20))
    if loss.code == QUANTILE:  # a leaf needs some rows beyond its quantile, or the quantile shrinks toward the median
        leaf_size = int(max(leaf_size, min(_ROWS_IN_A_TAIL / min(loss.quantile, 1 - loss.quantile), n_rows / 10)))
    if not tunes_rounds:
        return Suggested(0.1, 100, min(leaves, 31), leaf_size, 1.0, n_features)
    return Suggested(
        learning_rate=0.05 if n_rows < 100_000 else 0.1,
        most_rounds=2000,
        max_leaf_nodes=leaves,
        min_samples_leaf=leaf_size,
        subsample=0.8,
        features_a_node=max(min(n_features, 3), round(0.3 * n_features)),
    )


def patience(learning_rate: float) -> int:
    return int(min(max(2 / learning_rate, 10), 200))
