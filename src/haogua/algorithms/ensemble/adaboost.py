"""AdaBoost: each round fits a weak learner with more weight on the rows that earlier ones got wrong.

Classification is SAMME (Zhu, Zou, Rosset and Hastie, 2009), which for two classes is Freund and Schapire's AdaBoost
with every estimator weight α doubled. Regression is AdaBoost.R2 (Drucker, 1997).
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Generic, Literal, NamedTuple, TypeAlias, TypeVar

import numpy as np

from haogua.algorithms.arrays import Floats, Integers, require, require_finite
from haogua.algorithms.data.softmax import probabilities

Member = TypeVar("Member")
RowLoss: TypeAlias = Literal["linear", "square", "exponential"]
StopReason: TypeAlias = Literal["rounds", "perfect", "chance", "collapsed"]

HEAVIEST_ROWS = 3
_MAX_ROWS_ALL_RECORDED = 30

# A floor on sample weights, since a weight that underflows to zero could never recover.
_MIN_WEIGHT = float(np.finfo(np.float64).eps)
_COLLAPSED_ERROR = 1e-12


class AdaBoostRound(NamedTuple, Generic[Member]):
    member: Member | None
    """None if it was no better than chance, and is left out."""
    error: float
    alpha: float
    heaviest_rows: Integers
    heaviest_shares: Floats
    """The heaviest rows' normalised sample weights in this round."""
    stop: StopReason | None


@dataclass(frozen=True)
class AdaBoostHistory:
    """The weighted error, estimator weight and heaviest rows of each round whose member was kept."""

    errors: Floats
    alphas: Floats = field(metadata={"stored_as": "says"})
    heaviest_rows: Integers
    heaviest_shares: Floats
    stop: StopReason

    def check(self, n_members: int) -> None:
        for figures in self.errors, self.alphas:
            require_finite(figures, (n_members,), "rounds")
        require(n_members > 0 and (self.alphas > 0).all(), "member weights")
        require(self.heaviest_rows.ndim == 2 and len(self.heaviest_rows) == n_members, "heaviest rows")
        require_finite(self.heaviest_shares, self.heaviest_rows.shape, "heaviest rows")


def history_of(rounds: list[AdaBoostRound[Member]], row_numbers: Integers) -> AdaBoostHistory:
    kept = [each for each in rounds if each.member is not None]
    return AdaBoostHistory(
        np.array([each.error for each in kept]),
        np.array([each.alpha for each in kept]),
        row_numbers[[each.heaviest_rows for each in kept]],
        np.array([each.heaviest_shares for each in kept]),
        rounds[-1].stop or "rounds",
    )


def adaboost(
    fit: Callable[[Floats], tuple[Member, Floats]], given_weights: Floats, n_classes: int, learning_rate: float
) -> Iterator[AdaBoostRound[Member]]:
    """Yield boosting rounds. `fit(weights)` returns a member and row losses in [0, 1]. Regression has 0 classes."""
    total, chance_error = given_weights.sum(), 1 - 1 / max(2, n_classes)
    log_factors, is_first = np.zeros(len(given_weights)), True  # as logarithms, which can't overflow
    while True:
        shares = log_factors - log_factors.max()
        np.exp(shares, out=shares)
        shares[shares < _MIN_WEIGHT] = _MIN_WEIGHT
        shares *= given_weights
        shares /= shares.sum()
        member, losses = fit(shares * total)
        error, heaviest = float((shares * losses).sum()), _heaviest(shares)
        if error >= chance_error - 1e-12 or not losses.any():
            is_perfect = not losses.any()
            kept = member if is_perfect or is_first else None
            yield AdaBoostRound(kept, error, 1.0, heaviest, shares[heaviest], "perfect" if is_perfect else "chance")
            return
        alpha = learning_rate * math.log((1 - error) / max(error, 1e-300) * (max(2, n_classes) - 1))
        if error < _COLLAPSED_ERROR and not is_first:
            yield AdaBoostRound(None, error, alpha, heaviest, shares[heaviest], "collapsed")
            return
        yield AdaBoostRound(member, error, alpha, heaviest, shares[heaviest], None)
        log_factors += alpha * losses
        is_first = False


def _heaviest(shares: Floats) -> Integers:
    """The rows with the largest weights, earlier ones first among ties. For a small table, all rows."""
    count = len(shares) if len(shares) <= _MAX_ROWS_ALL_RECORDED else HEAVIEST_ROWS
    others, rows = shares.copy(), np.empty(count, np.int64)
    for place in range(len(rows)):
        rows[place] = others.argmax()
        others[rows[place]] = -1
    return rows


def row_losses(predictions: Floats, y: Floats, loss: RowLoss) -> Floats:
    """AdaBoost.R2's loss for each row, from its absolute error divided by the largest."""
    errors = np.abs(predictions - y)
    if errors.max() <= 1e-12 * np.abs(y).max():
        return np.zeros(len(y))
    errors /= errors.max()
    return errors**2 if loss == "square" else 1 - np.exp(-errors) if loss == "exponential" else errors


def decision_values(votes: Floats) -> Floats:
    """SAMME's decision function from vote shares. A vote is 1 for its class and -1 / (K - 1) for the others."""
    n_classes = votes.shape[-1]
    scores: Floats = (n_classes * votes - votes.sum(axis=-1, keepdims=True)) / (n_classes - 1)
    return scores[..., 1:] - scores[..., :1] if n_classes == 2 else scores


def class_probabilities(decisions: Floats) -> Floats:
    return probabilities(decisions / max(1, decisions.shape[1] - 1))
