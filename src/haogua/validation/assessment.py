"""Score a model's predictions and a baseline's, and compare the two."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from haogua.errors import InputError
from haogua.validation.comparison import compare
from haogua.validation.metrics import score_classes, score_numbers
from haogua.validation.outcomes import Outcomes
from haogua.validation.scores import Assessment


def assess(
    outcomes: Outcomes,
    guess: Outcomes,
    positive: int | None,
    beta: float,
    columns: int,
    *,
    groups: NDArray[Any] | None = None,
    periods: NDArray[Any] | None = None,
) -> Assessment:
    """Score a model's outcomes and the baseline's, and compare the two. `periods` are those of a forward test."""
    if outcomes.classes:
        own, baseline = (score_classes(each, positive, beta) for each in (outcomes, guess))
    elif np.isfinite(outcomes.predicted).all():
        own, baseline = score_numbers(outcomes, columns), score_numbers(guess, 0)
    else:
        raise InputError("evaluation.predictions_not_finite")
    comparison = compare(outcomes, guess, own.metrics["auc"] if len(outcomes.classes) == 2 else None, groups, periods)
    pair = outcomes.truth, outcomes.predicted
    return Assessment(*pair, outcomes.classes, positive, beta, own, baseline, guess.predicted[0].item(), comparison)
