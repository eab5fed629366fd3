"""How members' answers are combined, and how far their errors overlap.

A vote helps only as far as its members go wrong on different rows.
"""

from dataclasses import dataclass

import numpy as np

from haogua.algorithms.arrays import Floats, Integers, require

MOST_JUDGING_ROWS = 2000
MOST_COMPARED_MEMBERS = 20


@dataclass(frozen=True)
class Agreement:
    """Errors are the share of rows misclassified, or the mean squared error. NaN where no row could judge."""

    errors: Floats
    overlap: Floats
    """For pairs of the first members: the share of rows that both get wrong, or the mean product of their errors."""
    combined_error: float
    n_rows: int

    def check(self, n_members: int) -> None:
        compared = min(n_members, MOST_COMPARED_MEMBERS)
        require(self.errors.shape == (n_members,) and self.overlap.shape == (compared, compared), "members' errors")


class Poll:
    """Collects the members' answers one at a time: class probabilities, or one column of numbers."""

    def __init__(self, y: Floats, weights: Floats, n_classes: int) -> None:
        self._y, self._weights, self._has_classes = y, weights, n_classes > 0
        self._sums, self._says = np.zeros((len(y), max(1, n_classes))), np.zeros(len(y))
        self._errors: list[float] = []
        self._misses: list[Floats] = []

    def add(self, rows: Integers | slice, answers: Floats, say: float = 1.0) -> None:
        self._sums[rows] += say * answers
        self._says[rows] += say
        misses = np.full(len(self._y), np.nan)
        misses[rows] = self._miss(answers, self._y[rows])
        self._errors.append(self._mean(misses**2))
        if len(self._misses) < MOST_COMPARED_MEMBERS:
            self._misses.append(misses)

    def answers(self) -> Floats:
        """The combined answers, NaN for a row on which no member was asked."""
        return self._sums / np.where(self._says > 0, self._says, np.nan)[:, None]

    def agreement(self) -> Agreement:
        overlap = np.array([[self._mean(first * second) for second in self._misses] for first in self._misses])
        misses = np.where(self._says > 0, self._miss(self.answers(), self._y), np.nan)
        return Agreement(np.array(self._errors), overlap, self._mean(misses**2), int(np.count_nonzero(self._says)))

    def _miss(self, answers: Floats, y: Floats) -> Floats:
        misses: Floats = (answers.argmax(axis=1) != y) * 1.0 if self._has_classes else answers[:, 0] - y
        return misses

    def _mean(self, by_row: Floats) -> float:
        judged = ~np.isnan(by_row)
        return float(np.average(by_row[judged], weights=self._weights[judged])) if judged.any() else np.nan


def judging_rows(n_rows: int) -> Integers:
    """Enough rows to compare members on, since asking each about every row could cost more than the fit."""
    return np.sort(np.random.default_rng(0).choice(n_rows, min(n_rows, MOST_JUDGING_ROWS), replace=False))


def as_votes(probabilities: Floats) -> Floats:
    """All of each row's say for its likeliest class."""
    votes: Floats = (probabilities.argmax(axis=1)[:, None] == np.arange(probabilities.shape[1])) * 1.0
    return votes


def weighted_medians(answers: Floats, says: Floats) -> Floats:
    """For each row of rows by members, the lowest answer that has half of the say at or below it."""
    order = np.argsort(answers, axis=1, kind="stable")
    below = np.cumsum(says[order], axis=1)
    middle = (below >= below[:, -1:] / 2).argmax(axis=1)
    rows = np.arange(len(answers))
    medians: Floats = answers[rows, order[rows, middle]]
    return medians
