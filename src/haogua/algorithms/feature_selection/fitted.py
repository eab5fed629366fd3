"""What a selector keeps: which columns it chose, and the figures that it chose them by."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from haogua.algorithms.arrays import Flags, Floats, require, require_finite
from haogua.algorithms.feature_selection.search import Trials

Measure: TypeAlias = Literal["error_rate", "brier_score", "squared_error", "information_gain", "aic", "bic"]


@dataclass(frozen=True)
class Ranking:
    """A score for each column. `details` holds, by name, the figures of each column that it came from."""

    method: Literal["relief", "relief_numbers", "lasso", "forest"]
    scores: Floats
    support: Flags
    rule: Literal["own", "threshold", "count", "best_alone"]
    details: dict[str, Floats]
    rows: int

    def check(self, n_columns: int) -> None:
        require(self.support.shape == (n_columns,) and self.support.any(), "chosen columns")
        require(
            self.details.keys() <= {"near_hit", "near_miss", "evened_score", "standard_error"}, "names of the figures"
        )
        for figures in self.scores, *self.details.values():
            require_finite(figures, (n_columns,), "scores")


def choose(
    scores: Floats, passes_own_test: Flags, threshold: float | None, count: int | None
) -> tuple[Flags, Literal["own", "threshold", "count", "best_alone"]]:
    """The best `count`, of those above `threshold` if both are given. A table needs a column, so the best one stays."""
    ranks = np.argsort(np.argsort(-scores, kind="stable"))
    support = passes_own_test if threshold is None else scores >= threshold
    if count is not None:
        support = (ranks < count) & (threshold is None or support)
    if not support.any():
        return ranks == 0, "best_alone"
    return support, "count" if support.sum() == count else "own" if threshold is None and count is None else "threshold"


@dataclass(frozen=True)
class Search:
    """For the information gain a cost is `by_chance` less the gain. `judge` names the model that was scored."""

    method: Literal["forward", "backward", "both", "las_vegas"]
    measure: Measure
    trials: Trials
    by_chance: Floats
    folds: int
    judge: str

    @property
    def support(self) -> Flags:
        return self.trials.best

    def check(self, n_columns: int) -> None:
        self.trials.check(n_columns)
        require(self.by_chance.shape == self.trials.costs.shape, "gains by chance")
