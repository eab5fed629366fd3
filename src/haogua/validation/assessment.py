"""Score a model's predictions and a baseline's, and compare the two."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from haogua.errors import InputError
from haogua.validation.comparison import compare
from haogua.validation.gains import Ranking
from haogua.validation.metrics import score_classes, score_numbers
from haogua.validation.outcomes import Outcomes
from haogua.validation.scores import Assessment


def assess(
    outcomes: Outcomes,
    baseline: Outcomes,
    positive: int | None,
    beta: float,
    n_columns: int,
    *,
    groups: NDArray[Any] | None = None,
    periods: NDArray[Any] | None = None,
) -> Assessment:
    """Score a model and the baseline on the same rows, and compare them. `periods` are those of a forward test."""
    if outcomes.classes:
        scores = [score_classes(each, positive, beta) for each in (outcomes, baseline)]
    elif np.isfinite(outcomes.predicted).all():
        scores = [score_numbers(outcomes, n_columns), score_numbers(baseline, 0)]
    else:
        raise InputError("evaluation.predictions_not_finite")
    auc = scores[0].metrics["auc"] if len(outcomes.classes) == 2 else None
    comparison, constant = compare(outcomes, baseline, auc, groups, periods), baseline.predicted[0].item()
    figures = outcomes.truth, outcomes.predicted, outcomes.classes, positive, beta, scores[0], scores[1]
    ranking = None if auc is None or positive is None else Ranking.of(outcomes, positive)
    return Assessment(*figures, constant, comparison, weights=outcomes.weights, ranking=ranking)
