"""The record of a fitted boosting model."""

from dataclasses import dataclass, field, replace

import numpy as np

from haogua.algorithms.arrays import Flags, Floats, Integers, require, require_finite
from haogua.algorithms.boosting.losses import LOSS_NAMES, Loss, LossSpec
from haogua.algorithms.boosting.rounds import BoostingParams
from haogua.algorithms.tree.isotonic import Directions, check_directions
from haogua.algorithms.tree.model.flat import Trees

ROUNDS_TO_SHOW = 5


@dataclass(frozen=True)
class BoostedTrees:
    """A fitted model. The curves of losses and scores start at round 0; with early stopping they run past the best."""

    loss_code: int = field(metadata={"stored_as": "loss", "words": LOSS_NAMES})
    params: BoostingParams = field(metadata={"stored_as": "settings"})
    start: Floats
    trees: Trees
    gain_by_feature: Floats
    training_losses: Floats
    held_out_losses: Floats
    refitted: bool
    first_gradients: Floats
    """Shape (rounds, scores, rows): what the first rounds fitted, for a table small enough to show."""
    first_targets: Floats
    """The targets of those rows."""
    power: float | None = None
    """The Tweedie loss's."""
    has_loss_function: bool = False
    """If so, `loss_code` gives only the link, and the losses are changes since the first round of their fit."""
    has_offsets: bool = False
    scoring: str | None = None
    """The name of the scorer that judged the rounds in place of the loss. Without one, the scores are empty."""
    training_scores: Floats = field(default_factory=lambda: np.empty(0))
    held_out_scores: Floats = field(default_factory=lambda: np.empty(0))
    stopped_early: bool | None = None
    """Whether early stopping was on. In older files it was if there are held-out losses."""
    split_seed: int | None = None
    """The seed that chose the held-out rows, if no tree has been trained on them."""
    resumed_at: int = 0
    """The number of rounds that a warm start took over. Up to there the curves are the earlier fit's, or NaN."""
    directions: Directions | None = None
    interactions: Flags | None = None
    """Shape (sets, features): each branch splits on the features of one set."""

    @property
    def loss(self) -> LossSpec:
        return Loss(self.loss_code).spec

    @property
    def n_rounds(self) -> int:
        return len(self.trees) // len(self.start)

    @property
    def best_round(self) -> int:
        return self.resumed_at + best_round(self.scores[1][self.resumed_at :])

    @property
    def scores(self) -> tuple[Floats, Floats]:
        """The curves of the training and the held-out rows by which rounds are judged. Higher is better."""
        if self.scoring is not None:
            return self.training_scores, self.held_out_scores
        factor = score_factor(self.loss, self.has_loss_function)
        return factor * self.training_losses, factor * self.held_out_losses

    def trees_of_round(self, number: int) -> Trees:
        """The trees of one round, counting from 0."""
        n_scores = len(self.start)
        return Trees.join([self.trees[number * n_scores + score] for score in range(n_scores)])

    def has_held_out_rows_of(self, later: "BoostedTrees") -> bool:
        """Whether a warm start began at this model's held-out loss. A loss function has no value to tell by."""
        ended, began = self.held_out_losses[self.n_rounds], later.held_out_losses[0]
        return self.has_loss_function or bool(np.isclose(began, ended, rtol=1e-6, atol=0))

    def followed_by(self, later: "BoostedTrees") -> "BoostedTrees":
        """Append the rounds that were fitted with this model's raw scores as their offsets."""

        def curve(name: str, is_comparable: bool) -> Floats:
            before, after = getattr(self, name)[: self.n_rounds], getattr(later, name)
            if not is_comparable or self.refitted or len(before) < self.n_rounds:
                before = np.full(self.n_rounds, np.nan)
            return np.concatenate([before, after]) if len(after) else np.empty(0)

        same_loss, same_scorer = not later.has_loss_function, self.scoring == later.scoring
        return replace(
            later,
            start=self.start,
            trees=Trees.join([own[tree] for own in (self.trees, later.trees) for tree in range(len(own))]),
            gain_by_feature=self.gain_by_feature + later.gain_by_feature,
            training_losses=curve("training_losses", same_loss),
            held_out_losses=curve("held_out_losses", same_loss),
            training_scores=curve("training_scores", same_scorer),
            held_out_scores=curve("held_out_scores", same_scorer),
            first_gradients=self.first_gradients,
            first_targets=self.first_targets,
            resumed_at=self.n_rounds,
        )

    def check(self, level_counts: Integers, n_scores: int) -> None:
        self.trees.check(level_counts, 1)
        require_finite(self.start, (n_scores,), "starting scores")
        require(len(self.trees) % n_scores == 0, "number of trees")
        require_finite(self.gain_by_feature, level_counts.shape, "gains")
        require(self.training_losses.ndim == 1 and 0 <= self.resumed_at < len(self.training_losses) - 1, "losses")
        require(self.held_out_losses.shape in ((0,), self.training_losses.shape), "losses")
        require(self.scores[0].shape == self.training_losses.shape, "scores")
        require(self.scores[1].shape == self.held_out_losses.shape, "scores")
        check_directions(self.directions, level_counts)
        require(self.interactions is None or self.interactions.shape[1:] == level_counts.shape, "interactions")
        require(self.split_seed is None or self.split_seed >= 0, "seed")
        require(self.first_gradients.shape[1:] == (n_scores, *self.first_targets.shape), "first gradients")
        require(self.first_targets.ndim == 1 and len(self.first_gradients) <= ROUNDS_TO_SHOW, "first gradients")
        if self.loss.is_classification:
            require(np.isin(self.first_targets, range(max(2, n_scores))), "first targets")


def best_round(scores: Floats) -> int:
    """A model has at least one round."""
    return 1 + int(np.argmax(scores[1:]))


def score_factor(loss: LossSpec, is_function: bool) -> float:
    """Turns a recorded loss into scikit-learn's score, which is minus the loss whose gradients are fitted."""
    return -0.5 if loss.is_doubled and not is_function else -1.0
