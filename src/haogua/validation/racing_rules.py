"""The rules of racing: which candidates are dropped, and which one wins by the one-standard-error rule."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from haogua.algorithms.arrays import Floats
from haogua.algorithms.ensemble.stacking import blend, learn_blend_weights
from haogua.validation.objectives import NEED_A_THRESHOLD, Objective, bootstrap, decisions

_DRAWS = 200
_BLEND_FOLDS = 5
_MIN_ROWS_TO_DROP = 40
_MIN_GROUPS_TO_DROP = 10
_MIN_ROWS_TO_BLEND = 100
# In standard errors of the difference between two models.
_WITHIN_NOISE = 1.0
_CLEARLY_WORSE = 2.0
_UNLIKELY_TO_LEAD = 1.0
# One huge error widens a gap and its standard error alike. So a tie must also be small: at most this share of the best
# model's loss, and what the baseline loses on this many rows.
_SMALL_SHARE, _SMALL_ROWS = 0.01, 2
_MIN_GAIN_OF_A_BLEND = 0.005
_MIN_WEIGHT_TO_STAY = 0.1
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
    weights: Floats
    predictions: Floats
    """Cross-fitted predictions: each row's come from weights that were learned on other rows."""
    score: float
    gap: Gap


class PairedComparison:
    """Compares models by a paired bootstrap on the same rows. They run from the baseline to the most complex."""

    def __init__(
        self, predictions: Floats, rows: HeldOut, objective: Objective, threshold: float | None, seed: int
    ) -> None:
        self.predictions, self.rows, self.objective, self._threshold = predictions, rows, objective, threshold
        self._weightings = np.vstack([rows.weights, *bootstrap(rows.weights, rows.groups, _DRAWS, seed)])
        if np.isnan(self._losses(predictions[0])[0]):  # such as the AUC of rows of one class
            self.objective = replace(objective, metric="log_loss")
        losses = np.array([self._losses(own) for own in predictions])
        self.best = int(losses[:, 0].argmin())
        self._best_losses = losses[self.best]
        self.scores = self.objective.sign * losses[:, 0]
        self._scale = self.scores[0] if self.objective.sign > 0 else 1.0
        self._best_error = self._best_losses[0] + (self.objective.sign < 0)  # for a score, its distance from 1
        self.gaps = [self._gap(own) for own in losses]

    def survivors(self) -> list[int]:
        """The models that stay in the race: all but the clear losers.

        The baseline costs nothing and always stays, as does a model with some weight in a blend. A model that is
        more complex than the best must overtake it to win, so it is dropped at a smaller gap.
        """
        if len(self.rows.truth) < _MIN_ROWS_TO_DROP or len(np.unique(self.rows.groups)) < _MIN_GROUPS_TO_DROP:
            return list(range(len(self.gaps)))
        blend_weights = self._blend_weights(np.ones(len(self.rows.truth), bool))
        return [
            place
            for place, gap in enumerate(self.gaps)
            if place in (0, self.best)
            or blend_weights[place] >= _MIN_WEIGHT_TO_STAY
            or gap.size <= (_CLEARLY_WORSE if place < self.best else _UNLIKELY_TO_LEAD) * gap.noise
        ]

    def as_good_as_the_best(self) -> list[int]:
        small = _SMALL_SHARE * self._best_error + self._scale * _SMALL_ROWS / len(self.rows.truth)
        return [place for place, gap in enumerate(self.gaps) if gap.size <= min(_WITHIN_NOISE * gap.noise, small)]

    def single_winner(self, blended: Blend | None, are_simple: Sequence[bool]) -> int | None:
        """The model that wins, or None if the blend does.

        A simple model that is as good as the best gives way only to a blend that is clearly better. Among complex
        models nothing is saved by choosing one, and the one that leads has been lucky as often as not.
        """
        simplest = self.as_good_as_the_best()[0]
        if blended is None:
            return simplest
        if -blended.gap.size > _WITHIN_NOISE * blended.gap.noise:
            return None
        fitted = self._losses(blend(self.predictions, blended.weights))[0]
        adds_little = self._best_losses[0] - fitted < _MIN_GAIN_OF_A_BLEND * self._best_error
        is_worse = blended.gap.size > _WITHIN_NOISE * blended.gap.noise
        is_one_model = np.count_nonzero(blended.weights[1:]) == 1
        return simplest if are_simple[simplest] or adds_little or is_worse or is_one_model else None

    def blend(self) -> Blend | None:
        """The stacked blend, or None if there are too few rows, or if it would equal one of the models."""
        members = np.unique(self.rows.groups, return_inverse=True)[1]
        if len(members) < _MIN_ROWS_TO_BLEND or members.max() + 1 < _BLEND_FOLDS or len(self.predictions) < 2:
            return None
        blend_weights = self._blend_weights(np.ones(len(members), bool))
        if not blend_weights[1:].any() or blend_weights.max() == blend_weights.sum() == 1:
            return None
        predictions = np.empty_like(self.predictions[0])
        for fold in range(_BLEND_FOLDS):
            own = members % _BLEND_FOLDS == fold
            predictions[own] = blend(self.predictions[:, own], self._blend_weights(~own))
        losses = self._losses(predictions)
        return Blend(blend_weights, predictions, self.objective.sign * float(losses[0]), self._gap(losses))

    def _blend_weights(self, rows: NDArray[np.bool_]) -> Floats:
        truth, weights = self.rows.truth[rows], self.rows.weights[rows]
        return learn_blend_weights(self.predictions[:, rows], truth, weights, absolute=self.objective.metric == "mae")

    def _losses(self, predictions: Floats) -> Floats:
        """The loss on the actual rows, and then on each bootstrap draw. Each model gets its own best threshold."""
        objective, threshold = self.objective, self._threshold
        if threshold is None and objective.metric in NEED_A_THRESHOLD and predictions.shape[1] == 2:
            threshold = objective.best_threshold(self.rows.truth, predictions, self.rows.weights)
        decided = decisions(predictions, objective.positive, threshold)
        return objective.sign * objective.values(self.rows.truth, predictions, decided, self._weightings)

    def _gap(self, losses: Floats) -> Gap:
        differences = losses - self._best_losses
        drawn = differences[1:][np.isfinite(differences[1:])]
        # Two perfect models tie, whatever their rounding.
        size = 0.0 if abs(differences[0]) <= _ROUNDING * self._scale else float(differences[0])
        return Gap(size, float(drawn.std()) if len(drawn) else 0.0)
