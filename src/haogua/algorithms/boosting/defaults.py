"""The default hyperparameters of boosting, which follow the size of the table."""

import math
from typing import NamedTuple

from haogua.algorithms.boosting.losses import GAMMA, TWEEDIE, Loss
from haogua.algorithms.boosting.validation_splits import RowDependence

MIN_ROWS_TO_HOLD_OUT = 30
TOLERANCE = 1e-4

_USUAL_LEAF, _TUNED_LEAF = 20, 5
_MANY_ROWS = 100_000
# Past this size a tree gains little from more rows, and the model little from those that were held out.
_LONG_TABLE = 200_000
_HELD_OUT_OF_LONG_TABLE = 20_000
_SUBSAMPLE, _LEAST_SUBSAMPLE = 0.8, 0.4
_MANY_CLASSES = 10
_MANY_FEATURES = 500


class Suggested(NamedTuple):
    learning_rate: float
    max_rounds: int
    max_leaf_nodes: int
    leaf_sizes: list[int]
    """Candidates for `min_samples_leaf`. The validation loss chooses one."""
    min_level_weight: float
    """Rare categories fit noise, so their minimum weight doesn't shrink with the leaves."""
    subsample: float
    max_features: int
    l2_regularization: float


def suggest(n_rows: float, n_features: int, loss: Loss, *, tunes_rounds: bool) -> Suggested:
    """When early stopping chooses the number of rounds, a lower learning rate and subsampling pay off."""
    leaf_size = int(min(max(math.sqrt(n_rows) / 5, 1), _USUAL_LEAF))
    for_quantile = min(loss.spec.rows_for_quantile(loss.quantile), n_rows / 10)
    # Among many classes each one's hessians are small, and a penalty of 1 would all but stop the learning.
    has_many_classes = loss.n_scores >= _MANY_CLASSES
    l2 = loss.spec.default_l2 * loss.hessian_scale / (loss.n_scores if has_many_classes else 1)
    usual_size = max(leaf_size, int(min(for_quantile, _USUAL_LEAF)))
    if not tunes_rounds:
        return Suggested(0.1, 100, min(_leaves_for(n_rows), 31), [usual_size], 0.0, 1.0, n_features, l2)
    # A tree sees only some of a rare value's rows, since others are held out or not drawn. And the held-out rows guard
    # against the noise that small leaves let in.
    sizes = loss.spec.leaf_sizes(min(leaf_size, _TUNED_LEAF), usual_size, for_quantile)
    is_costly = n_rows >= _MANY_ROWS or has_many_classes or n_features >= _MANY_FEATURES
    subsample = min(_SUBSAMPLE, max(round(_LONG_TABLE / n_rows, 2), _LEAST_SUBSAMPLE))
    thinning = subsample / _SUBSAMPLE  # sizes count the drawn rows, and a value must be learned from as few as ever
    # In a long table the histograms cost far more than their search, and a wider search needs fewer rounds.
    feature_share = 0.5 if n_rows > _LONG_TABLE else 0.3
    return Suggested(
        learning_rate=0.1 if is_costly else 0.05,
        max_rounds=2000,
        max_leaf_nodes=_leaves_for(max(min(n_rows, _LONG_TABLE), subsample * n_rows)),
        leaf_sizes=[math.ceil(own * thinning) if own <= _TUNED_LEAF else own for own in sizes],
        min_level_weight=thinning * leaf_size / 2,
        subsample=subsample,
        max_features=max(min(n_features, 3), round(feature_share * n_features)),
        l2_regularization=l2,
    )


def _leaves_for(n_rows: float) -> int:
    return int(min(max(math.sqrt(n_rows) / 4, 4), 255))


def validation_fraction(n_rows: int) -> float:
    return max(round(_HELD_OUT_OF_LONG_TABLE / n_rows, 2), 0.05) if n_rows > _LONG_TABLE else 0.2


def needs_refit(n_rows: int, loss: Loss, dependence: RowDependence, *, has_even_weights: bool) -> bool:
    """Whether the held-out rows are worth a second fit.

    Whole groups, heavy rows or the latest ones hold what the others can't teach. And only a refit corrects the
    total of amounts.
    """
    are_related = bool(dependence.key) or not dependence.relations.are_independent
    return n_rows <= _LONG_TABLE or are_related or not has_even_weights or loss.code in (GAMMA, TWEEDIE)


def patience(learning_rate: float) -> int:
    return int(min(max(2 / learning_rate, 10), 200))
