"""Voting and averaging of an ensemble's predictions, and the overlap of its members' errors (diversity).

An ensemble helps only as far as its members err on different rows.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from haogua.algorithms.arrays import Floats, Integers, require

MAX_SCORING_ROWS = 2000
MAX_COMPARED_MEMBERS = 20


@dataclass(frozen=True)
class MemberErrors:
    """The members' and the ensemble's error rates or mean squared errors. NaN where no row could be scored."""

    errors: Floats
    overlap: Floats
    """For pairs of the first members: the share of rows that both get wrong, or the mean product of their errors."""
    combined_error: float
    n_rows: int

    def check(self, n_members: int) -> None:
        compared = min(n_members, MAX_COMPARED_MEMBERS)
        require(self.errors.shape == (n_members,) and self.overlap.shape == (compared, compared), "members' errors")


class VoteAccumulator:
    """Accumulates the members' predictions one at a time: class probabilities, or one column for regression."""

    def __init__(self, y: Floats, weights: Floats, n_classes: int) -> None:
        self._y, self._weights, self._has_classes = y, weights, n_classes > 0
        self._sums, self._totals = np.zeros((len(y), max(1, n_classes))), np.zeros(len(y))
        self._errors: list[float] = []
        self._losses: list[Floats] = []

    def add(self, rows: Integers | slice, predictions: Floats, member_weight: float = 1.0) -> None:
        self._sums[rows] += member_weight * predictions
        self._totals[rows] += member_weight
        losses = np.full(len(self._y), np.nan)
        losses[rows] = self._row_errors(predictions, self._y[rows])
        self._errors.append(self._mean(losses**2))
        if len(self._losses) < MAX_COMPARED_MEMBERS:
            self._losses.append(losses)

    def predictions(self) -> Floats:
        """The weighted mean prediction, NaN for a row that no member predicted."""
        return self._sums / np.where(self._totals > 0, self._totals, np.nan)[:, None]

    def agreement(self) -> MemberErrors:
        overlap = np.array([[self._mean(first * second) for second in self._losses] for first in self._losses])
        losses = np.where(self._totals > 0, self._row_errors(self.predictions(), self._y), np.nan)
        return MemberErrors(np.array(self._errors), overlap, self._mean(losses**2), int(np.count_nonzero(self._totals)))

    def _row_errors(self, predictions: Floats, y: Floats) -> Floats:
        losses: Floats = (predictions.argmax(axis=1) != y) * 1.0 if self._has_classes else predictions[:, 0] - y
        return losses

    def _mean(self, by_row: Floats) -> float:
        is_scored = ~np.isnan(by_row)
        return float(np.average(by_row[is_scored], weights=self._weights[is_scored])) if is_scored.any() else np.nan


def member_errors(
    predictions: Iterable[Floats], member_weights: Floats, y: Floats, weights: Floats, n_classes: int
) -> MemberErrors:
    votes = VoteAccumulator(y, weights, n_classes)
    for own, member_weight in zip(predictions, member_weights, strict=True):
        votes.add(slice(None), own, member_weight)
    return votes.agreement()


def scoring_rows(n_rows: int) -> Integers:
    """A sample of rows to score the members on, since predicting every row with each could cost more than the fit."""
    return np.sort(np.random.default_rng(0).choice(n_rows, min(n_rows, MAX_SCORING_ROWS), replace=False))


def as_votes(probabilities: Floats) -> Floats:
    """Hard votes: a one-hot encoding of each row's most probable class."""
    votes: Floats = (probabilities.argmax(axis=1)[:, None] == np.arange(probabilities.shape[1])) * 1.0
    return votes


def weighted_medians(predictions: Floats, member_weights: Floats) -> Floats:
    """Each row's lower weighted median. `predictions` is rows by members."""
    order = np.argsort(predictions, axis=1, kind="stable")
    below = np.cumsum(member_weights[order], axis=1)
    middle = (below >= below[:, -1:] / 2).argmax(axis=1)
    rows = np.arange(len(predictions))
    medians: Floats = predictions[rows, order[rows, middle]]
    return medians
