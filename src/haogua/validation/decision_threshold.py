"""Threshold tuning: the probability from which a binary classifier predicts its positive class."""

import numpy as np

from haogua.algorithms.arrays import Floats
from haogua.validation.objectives import Objective, decisions
from haogua.validation.racing_rules import HeldOut
from haogua.validation.search_results import Threshold, ThresholdOrigin

_RARE_SHARE, _MINORITY_SHARE, _MIN_RECALL = 0.15, 0.3, 0.25
_MIN_POSITIVE_ROWS = 10


def is_rare(positive: int | None, share: float, proba: Floats, rows: HeldOut) -> bool:
    """Whether a class with this share of the table is rare, or a minority with a low recall at a threshold of 0.5."""
    if (actual := rows.truth == positive).sum() < _MIN_POSITIVE_ROWS:
        return False
    recall = np.average(proba[actual].argmax(axis=1) == positive, weights=rows.weights[actual])
    return bool(share < _RARE_SHARE or (share < _MINORITY_SHARE and recall < _MIN_RECALL))


def tune_threshold(
    objective: Objective, proba: Floats, rows: HeldOut, origin: ThresholdOrigin, given: float | None = None
) -> Threshold | None:
    """The given or else the best threshold, with its recall and precision. One for a rare class must beat 0.5."""
    positive, truth, weights = objective.positive, rows.truth, rows.weights
    assert positive is not None
    threshold = objective.best_threshold(truth, proba, weights) if given is None else given
    if origin in ("rare", "suggested"):
        predictions = (decisions(proba, positive, own) for own in (threshold, None))
        tuned, untuned = (objective.values(truth, proba, own, weights[None])[0] for own in predictions)
        if round(threshold, 2) == 0.5 or not tuned > untuned:
            return None
    actual, predicted = truth == positive, proba[:, positive] >= threshold
    true_positives, *totals = (float(weights[each].sum()) for each in (actual & predicted, actual, predicted))
    return Threshold(positive, threshold, origin, *(true_positives / total if total else 0.0 for total in totals))
