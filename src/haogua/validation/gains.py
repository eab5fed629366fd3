"""Acting on the rows that a binary classifier ranks highest: the gains table, and the cost of each threshold."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from haogua.algorithms.arrays import Floats, Integers
from haogua.validation.objectives import decisions
from haogua.validation.outcomes import Outcomes

_PARTS = 10
# The cheapest of many thresholds is ahead partly by chance.
_Z_CHEAPER = 2.576


class Costs(NamedTuple):
    """The cost of a false negative and of a false positive."""

    missed: float
    false_alarm: float

    @property
    def bayes_threshold(self) -> float:
        """The threshold of least expected cost, if the probabilities are calibrated (Elkan, 2001)."""
        return self.false_alarm / (self.false_alarm + self.missed)


@dataclass(frozen=True)
class Ranking:
    """The distinct scores in descending order, and the weight of the rows, and of the positive ones, above each.

    The totals start with 0, and so are one longer than `scores`.
    """

    scores: Floats
    rows: Floats
    positives: Floats

    @classmethod
    def of(cls, outcomes: Outcomes, positive: int) -> "Ranking":
        assert outcomes.scores is not None
        negated, places = np.unique(-outcomes.scores[:, positive], return_inverse=True)
        parts = outcomes.weights, outcomes.weights * (outcomes.truth == positive)
        return cls(-negated, *(np.r_[0, np.bincount(places, own).cumsum()] for own in parts))

    def at(self, thresholds: Floats) -> tuple[Floats, Floats]:
        """The weight of the rows, and of the positive ones, whose score reaches each threshold."""
        places = np.searchsorted(-self.scores, -thresholds, side="right")
        return self.rows[places], self.positives[places]

    def costs_at(self, thresholds: Floats, costs: Costs) -> Floats:
        flagged, caught = self.at(thresholds)
        return np.asarray((self.positives[-1] - caught) * costs.missed + (flagged - caught) * costs.false_alarm)


class Gains(NamedTuple):
    """For each tenth of the rows, from the highest scores down: its size, its positive rows, and its lowest score."""

    rows: Floats
    positives: Floats
    lowest: Floats

    @property
    def caught(self) -> Floats:
        """The share of all positive rows in this tenth and those before it."""
        return np.asarray(self.positives.cumsum() / self.positives.sum())

    @property
    def lift(self) -> Floats:
        return np.asarray(self.positives / self.positives.mean())


def gains_by_tenths(ranking: Ranking) -> Gains:
    """Rows that tie across a boundary are shared out in proportion, so that their order in the table doesn't count."""
    ends = ranking.rows[-1] * np.arange(_PARTS + 1) / _PARTS
    last = np.searchsorted(ranking.rows[1:-1], ends[1:] * (1 - 1e-12))
    return Gains(np.diff(ends), np.diff(np.interp(ends, ranking.rows, ranking.positives)), ranking.scores[last])


class CostDecision(NamedTuple):
    costs: Costs
    threshold: float

    @property
    def is_tuned(self) -> bool:
        return self.threshold != self.costs.bayes_threshold


def cheapest_threshold(outcomes: Outcomes, positive: int, costs: Costs, groups: Integers) -> CostDecision:
    """The Bayes threshold, unless another is significantly cheaper on these rows.

    The Bayes threshold isn't tuned on the rows, so the cost that they show for it is not optimistic.
    """
    ranking, bayes = Ranking.of(outcomes, positive), costs.bayes_threshold
    between = (ranking.scores[:-1] + ranking.scores[1:]) / 2
    if not len(between := between[(between > 0) & (between < 1)]):
        return CostDecision(costs, bayes)
    best = float(between[ranking.costs_at(between, costs).argmin()])
    prices = outcomes.weights * np.where(outcomes.truth == positive, costs.missed, costs.false_alarm)
    errors = [thresholded(outcomes, positive, own).predicted != outcomes.truth for own in (bayes, best)]
    saved = prices * errors[0] - prices * errors[1]
    is_clear = saved.sum() > _Z_CHEAPER * np.sqrt(np.square(np.bincount(groups, saved)).sum())
    return CostDecision(costs, best if is_clear else bayes)


def thresholded(outcomes: Outcomes, positive: int, threshold: float) -> Outcomes:
    assert outcomes.scores is not None
    return replace(outcomes, predicted=decisions(outcomes.scores, positive, threshold))
