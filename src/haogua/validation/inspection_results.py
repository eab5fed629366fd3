"""The results of inspecting a model on held-out rows: importance, partial dependence, calibration and worst rows.

A prediction here is a row of numbers: a probability for each class, or the one predicted value.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from haogua.algorithms.arrays import Floats, Integers
from haogua.display.blocks import Tree
from haogua.phrases import Phrase
from haogua.validation.scores import Metrics

_LEADING_SHARE = 0.4


class Importance(NamedTuple):
    """The effect of permuting one column."""

    rise: float
    """The increase in squared error, which for classes is the Brier score."""
    standard_error: float
    score_lost: float
    """The accuracy lost, or the mean absolute error added."""
    moves: float
    """The mean distance that a prediction moves."""


class ValueBin(NamedTuple):
    """A bin of one column's values. All three are None for the bin of missing values."""

    low: Any
    typical: Any
    high: Any


@dataclass(frozen=True)
class Dependence:
    """For each bin of a column, the mean target, the mean prediction and the partial dependence."""

    is_continuous: bool
    """Whether the bins are drawn along a numeric axis, and not as bars."""
    bins: list[ValueBin]
    rows: Integers
    actual: Floats
    predicted: Floats
    partial: Floats
    errors: Floats
    """The error rate, or the mean absolute error."""
    z_scores: Floats
    """How many standard errors `errors` lies above that of all rows."""
    is_ordered: bool = False
    """Whether the bins are of numbers or dates, in ascending order."""
    has_other_levels: bool = False
    """Whether some levels were too rare to get a bin."""


@dataclass(frozen=True)
class Calibration:
    """A calibration curve: the size, mean prediction and mean target of each bin of similar predictions."""

    rows: Integers
    predicted: Floats
    actual: Floats
    is_off: bool
    """Whether the gaps between the two are statistically significant."""

    @property
    def mean_gap(self) -> float:
        return float(np.average(np.abs(self.predicted - self.actual), weights=self.rows))


class Reason(NamedTuple):
    column: str
    cell: Any
    effect: float
    words: tuple[str, ...] = ()
    """Of free text, those that push the same way as the whole cell."""


class Mistake(NamedTuple):
    """A badly predicted row. `row` is its position in the table, classes are codes, and `size` ranks the errors."""

    size: float
    row: int
    actual: Any
    predicted: Any
    probability: float | None
    reasons: list[Reason]


class PerformanceGap(NamedTuple):
    """How much worse one model is than another by a metric. It is negative where it is better."""

    metric: str
    size: float
    standard_error: float


@dataclass(frozen=True)
class BaselineTree:
    """A shallow decision tree, and the scores of such trees on the same splits as the model."""

    picture: Tree
    rules: list[Phrase]
    left_out: list[str]
    metrics: Metrics
    gaps: list[PerformanceGap]
    only_ranks: bool
    """Whether only ranking metrics are compared, since the model's labels have another threshold or are of no use."""


@dataclass(frozen=True)
class Inspection:
    """The results of inspecting a model on held-out rows. Columns are in descending order of importance."""

    importances: dict[str, Importance]
    dependence: dict[str, Dependence]
    calibration: Calibration | None
    mistakes: list[Mistake]
    baseline_tree: BaselineTree | None
    has_probabilities: bool
    shapley_shares: dict[str, float]
    """Each column's part of the mean absolute Shapley value. Empty unless every fold's model is made of trees."""

    @property
    def shares(self) -> dict[str, float]:
        """Each column's share of the total permutation importance. A negative importance counts as 0."""
        return {name: self.share_of(max(one.rise, 0.0)) for name, one in self.importances.items()}

    @property
    def leading(self) -> list[str]:
        """The columns without which a row's prediction would be a different one."""
        return [name for name, share in self.shares.items() if share >= _LEADING_SHARE]

    def share_of(self, rise: float) -> float:
        total = sum(max(one.rise, 0.0) for one in self.importances.values())
        return rise / total if 0 < total < float("inf") else 0.0
