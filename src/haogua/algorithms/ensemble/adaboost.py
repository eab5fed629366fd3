"""AdaBoost: each round fits a member to the rows that those before it got most wrong.

Classes follow SAMME (Zhu, Zou, Rosset and Hastie, 2009), which for two classes is Freund and Schapire's method with
every say doubled. Numbers follow AdaBoost.R2 (Drucker, 1997).
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Generic, Literal, NamedTuple, TypeAlias, TypeVar

import numpy as np

from haogua.algorithms.arrays import Floats, Integers, require, require_finite
from haogua.algorithms.data.softmax import probabilities

Member = TypeVar("Member")
RowLoss: TypeAlias = Literal["linear", "square", "exponential"]
Stop: TypeAlias = Literal["rounds", "perfect", "chance", "collapsed"]

HEAVIEST_ROWS = 3
_MOST_ROWS_ALL_NOTED = 30

# No row's weight falls to zero, from which it could never come back.
_LEAST_WEIGHT = float(np.finfo(np.float64).eps)
_COLLAPSED_ERROR = 1e-12


class Round(NamedTuple, Generic[Member]):
    member: Member | None
    """None if it was no better than chance, and is left out."""
    error: float
    say: float
    heaviest_rows: Integers
    heaviest_shares: Floats
    """Of the weights that the member was fitted with."""
    stop: Stop | None


@dataclass(frozen=True)
class History:
    """The rounds whose members were kept."""

    errors: Floats
    says: Floats
    heaviest_rows: Integers
    heaviest_shares: Floats
    stop: Stop

    def check(self, n_members: int) -> None:
        for figures in self.errors, self.says:
            require_finite(figures, (n_members,), "rounds")
        require(n_members > 0 and (self.says > 0).all(), "says")
        require(self.heaviest_rows.ndim == 2 and len(self.heaviest_rows) == n_members, "heaviest rows")
        require_finite(self.heaviest_shares, self.heaviest_rows.shape, "heaviest rows")


def history_of(rounds: list[Round[Member]], row_numbers: Integers) -> History:
    kept = [each for each in rounds if each.member is not None]
    return History(
        np.array([each.error for each in kept]),
        np.array([each.say for each in kept]),
        row_numbers[[each.heaviest_rows for each in kept]],
        np.array([each.heaviest_shares for each in kept]),
        rounds[-1].stop or "rounds",
    )


def adaboost(
    fit: Callable[[Floats], tuple[Member, Floats]], given_weights: Floats, n_classes: int, learning_rate: float
) -> Iterator[Round[Member]]:
    """`fit(weights)` returns a member and each row's loss, from 0 to 1. `n_classes` is 0 for a number."""
    total, chance_error = given_weights.sum(), 1 - 1 / max(2, n_classes)
    log_factors, is_first = np.zeros(len(given_weights)), True  # as logarithms, which can't overflow
    while True:
        shares = log_factors - log_factors.max()
        np.exp(shares, out=shares)
        shares[shares < _LEAST_WEIGHT] = _LEAST_WEIGHT
        shares *= given_weights
        shares /= shares.sum()
        member, losses = fit(shares * total)
        error, heaviest = float((shares * losses).sum()), _heaviest(shares)
        if error >= chance_error - 1e-12 or not losses.any():
            is_perfect = not losses.any()
            kept = member if is_perfect or is_first else None
            yield Round(kept, error, 1.0, heaviest, shares[heaviest], "perfect" if is_perfect else "chance")
            return
        say = learning_rate * math.log((1 - error) / max(error, 1e-300) * (max(2, n_classes) - 1))
        if error < _COLLAPSED_ERROR and not is_first:
            yield Round(None, error, say, heaviest, shares[heaviest], "collapsed")
            return
        yield Round(member, error, say, heaviest, shares[heaviest], None)
        log_factors += say * losses
        is_first = False


def _heaviest(shares: Floats) -> Integers:
    """Of equal shares, the earlier row's comes first. A table that can be checked by hand has all its rows noted."""
    count = len(shares) if len(shares) <= _MOST_ROWS_ALL_NOTED else HEAVIEST_ROWS
    others, rows = shares.copy(), np.empty(count, np.int64)
    for place in range(len(rows)):
        rows[place] = others.argmax()
        others[rows[place]] = -1
    return rows


def row_losses(answers: Floats, y: Floats, loss: RowLoss) -> Floats:
    """Each row's error against the largest."""
    errors = np.abs(answers - y)
    if errors.max() <= 1e-12 * np.abs(y).max():
        return np.zeros(len(y))
    errors /= errors.max()
    return errors**2 if loss == "square" else 1 - np.exp(-errors) if loss == "exponential" else errors


def decision_values(votes: Floats) -> Floats:
    """From shares of the vote, by class on the last axis. A vote counts 1 for its class and -1 / (K - 1) for each
    other.
    """
    n_classes = votes.shape[-1]
    scores: Floats = (n_classes * votes - votes.sum(axis=-1, keepdims=True)) / (n_classes - 1)
    return scores[..., 1:] - scores[..., :1] if n_classes == 2 else scores


def class_probabilities(decisions: Floats) -> Floats:
    return probabilities(decisions / max(1, decisions.shape[1] - 1))
