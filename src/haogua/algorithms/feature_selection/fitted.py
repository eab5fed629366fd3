"""The fitted state of the feature selectors: the chosen columns, and the scores behind the choice."""

from dataclasses import dataclass, field
from typing import Literal, TypeAlias

import numpy as np

from haogua.algorithms.arrays import Flags, Floats, require, require_finite
from haogua.algorithms.feature_selection.search import Trials

Measure: TypeAlias = Literal["error_rate", "brier_score", "squared_error", "information_gain", "aic", "bic"]
SelectionRule: TypeAlias = Literal["own", "threshold", "count", "best_alone"]

_DETAILS = {"near_hit", "near_miss", "evened_score", "standard_error"}


@dataclass(frozen=True)
class Ranking:
    """The state of a filter or embedded selector. `details` holds the per-column statistics behind `scores`."""

    method: Literal["relief", "relief_numbers", "lasso", "forest", "from_model", "elimination"]
    scores: Floats
    support: Flags
    rule: SelectionRule
    details: dict[str, Floats]
    rows: int

    def check(self, n_columns: int) -> None:
        require(self.support.shape == (n_columns,) and self.support.any(), "chosen columns")
        require(self.details.keys() <= _DETAILS, "names of the figures")
        for figures in self.scores, *self.details.values():
            require_finite(figures, (n_columns,), "scores")


def select_top(
    scores: Floats, passes_own_test: Flags, threshold: float | None, count: int | None
) -> tuple[Flags, SelectionRule]:
    """Select the top `count` columns, those that reach `threshold`, or both. The best column is always kept."""
    ranks = np.argsort(np.argsort(-scores, kind="stable"))
    support = passes_own_test if threshold is None else scores >= threshold
    if count is not None:
        support = (ranks < count) & (threshold is None or support)
    if not support.any():
        return ranks == 0, "best_alone"
    return support, "count" if support.sum() == count else "own" if threshold is None and count is None else "threshold"


@dataclass(frozen=True)
class SubsetSearch:
    """The state of a wrapper selector. For information gain, a cost is `by_chance` minus the gain."""

    method: Literal["forward", "backward", "both", "las_vegas"]
    measure: Measure
    trials: Trials
    by_chance: Floats
    folds: int
    model_name: str = field(metadata={"stored_as": "judge"})
    """The class name of the model that scored the subsets."""

    @property
    def support(self) -> Flags:
        return self.trials.best

    def check(self, n_columns: int) -> None:
        self.trials.check(n_columns)
        require(self.by_chance.shape == self.trials.costs.shape, "gains by chance")
