"""The rules of a comparison: which models are clear losers, and which one wins. All are judged on the same rows."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from haogua.algorithms.arrays import Floats
from haogua.algorithms.ensemble.stacking import blend, learn_says
from haogua.validation.objectives import NEED_A_THRESHOLD, Objective, bootstrap, decisions

_DRAWS = 200
_BLEND_FOLDS = 5
_FEWEST_TO_DROP = 40
_FEWEST_GROUPS_TO_DROP = 10
_FEWEST_TO_BLEND = 100
# In standard errors of the difference between two models.
_WITHIN_NOISE = 1.0
_CLEARLY_WORSE = 2.0
_UNLIKELY_TO_LEAD = 1.0
# One huge miss widens a gap and its standard error alike. So a tie must also be small beside the baseline's loss:
# at most this share of it, and the share of this many rows.
_SMALL_SHARE, _SMALL_ROWS = 0.01, 2
_ROUNDING = 1e-9


class Gap(NamedTuple):
    """How much worse one model is than another, and the standard error of that."""

    size: float
    noise: float


@dataclass(frozen=True)
class HeldOut:
    truth: Floats
    weights: Floats
    groups: NDArray[Any]


@dataclass(frozen=True)
class Blend:
    says: Floats
    answers: Floats
    """Each row's, by says that were learned from other rows."""
    score: float
    gap: Gap

    @property
    def is_clearly_better(self) -> bool:
        return -self.gap.size > _WITHIN_NOISE * self.gap.noise


class Judgement:
    """Models' answers, the simplest first and the baseline before all, compared by a paired bootstrap."""

    def __init__(
        self, answers: Floats, rows: HeldOut, objective: Objective, threshold: float | None, seed: int
    ) -> None:
        self.answers, self.rows, self.objective, self._threshold = answers, rows, objective, threshold
        self._weightings = np.vstack([rows.weights, *bootstrap(rows.weights, rows.groups, _DRAWS, seed)])
        if np.isnan(self._losses(answers[0])[0]):  # such as the AUC of rows of one class
            self.objective = replace(objective, metric="log_loss")
        losses = np.array([self._losses(own) for own in answers])
        self.best = int(losses[:, 0].argmin())
        self._best_losses = losses[self.best]
        self.scores = self.objective.sign * losses[:, 0]
        self._scale = self.scores[0] if self.objective.sign > 0 else 1.0
        self.gaps = [self._gap(own) for own in losses]

    def survivors(self) -> list[int]:
        """All but the clear losers. One that would have a say in a blend is no loser, and the baseline is free.

        A model that is more complex than the best must overtake it to win, so it leaves at a smaller gap.
        """
        if len(self.rows.truth) < _FEWEST_TO_DROP or len(np.unique(self.rows.groups)) < _FEWEST_GROUPS_TO_DROP:
            return list(range(len(self.gaps)))
        says = self._says(np.ones(len(self.rows.truth), bool))
        return [
            place
            for place, gap in enumerate(self.gaps)
            if place in (0, self.best)
            or says[place] > 0
            or gap.size <= (_CLEARLY_WORSE if place < self.best else _UNLIKELY_TO_LEAD) * gap.noise
        ]

    def as_good_as_the_best(self) -> list[int]:
        small = self._scale * (_SMALL_SHARE + _SMALL_ROWS / len(self.rows.truth))
        return [place for place, gap in enumerate(self.gaps) if gap.size <= min(_WITHIN_NOISE * gap.noise, small)]

    def blend(self) -> Blend | None:
        """None where the rows are too few to learn the says, or all the say goes to one model unchanged."""
        members = np.unique(self.rows.groups, return_inverse=True)[1]
        if len(members) < _FEWEST_TO_BLEND or members.max() + 1 < _BLEND_FOLDS or len(self.answers) < 2:
            return None
        says = self._says(np.ones(len(members), bool))
        if not says[1:].any() or says.max() == says.sum() == 1:
            return None
        answers = np.empty_like(self.answers[0])
        for fold in range(_BLEND_FOLDS):
            own = members % _BLEND_FOLDS == fold
            answers[own] = blend(self.answers[:, own], self._says(~own))
        losses = self._losses(answers)
        return Blend(says, answers, self.objective.sign * float(losses[0]), self._gap(losses))

    def _says(self, rows: NDArray[np.bool_]) -> Floats:
        truth, weights = self.rows.truth[rows], self.rows.weights[rows]
        return learn_says(self.answers[:, rows], truth, weights, absolute=self.objective.metric == "mae")

    def _losses(self, answers: Floats) -> Floats:
        """On the rows as they are, and then on each draw. Each model gets the threshold that suits it."""
        objective, threshold = self.objective, self._threshold
        if threshold is None and objective.metric in NEED_A_THRESHOLD and answers.shape[1] == 2:
            threshold = objective.best_threshold(self.rows.truth, answers, self.rows.weights)
        decided = decisions(answers, objective.positive, threshold)
        return objective.sign * objective.values(self.rows.truth, answers, decided, self._weightings)

    def _gap(self, losses: Floats) -> Gap:
        differences = losses - self._best_losses
        drawn = differences[1:][np.isfinite(differences[1:])]
        # Two perfect models tie, whatever their rounding.
        size = 0.0 if abs(differences[0]) <= _ROUNDING * self._scale else float(differences[0])
        return Gap(size, float(drawn.std()) if len(drawn) else 0.0)
