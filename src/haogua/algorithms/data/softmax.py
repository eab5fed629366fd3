"""Class probabilities from raw scores, by the sigmoid or the softmax."""

import numpy as np
from scipy.special import expit

from haogua.algorithms.arrays import Floats

_SIGNS = np.array([-1.0, 1.0])


def probabilities(scores: Floats) -> Floats:
    """Rows of class probabilities, from one column of log odds or from a column for each class."""
    if scores.shape[1] == 1:
        both: Floats = expit(scores * _SIGNS)
        return both
    odds: Floats = np.exp(scores - scores.max(axis=1, keepdims=True))
    odds /= odds.sum(axis=1, keepdims=True)
    return odds
