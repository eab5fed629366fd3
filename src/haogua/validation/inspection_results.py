"""The records in which a close look at a model, on rows that it had not seen, is handed over to be explained.

An answer is a row of numbers: a probability for each class, or the one predicted number.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from haogua.display.blocks import Tree
from haogua.phrases import Phrase
from haogua.validation.scores import Metrics


class Reliance(NamedTuple):
    """What swapping one column's values for other rows' does."""

    rise: float
    """In squared error."""
    standard_error: float
    score_lost: float
    """The accuracy lost, or the mean absolute error added."""
    moves: float
    """The mean distance that an answer moves."""


class Group(NamedTuple):
    """Rows with like values in one column. All three values are None for the missing cells."""

    low: Any
    typical: Any
    high: Any


@dataclass(frozen=True)
class Dependence:
    """For each group of a column's values, the mean true answer, the mean prediction and the partial dependence."""

    is_scale: bool
    """Whether the typical values have places along an axis."""
    groups: list[Group]
    rows: NDArray[np.intp]
    actual: NDArray[np.float64]
    predicted: NDArray[np.float64]
    partial: NDArray[np.float64]
    misses: NDArray[np.float64]
    """The share of wrong answers, or the mean absolute error."""
    excess: NDArray[np.float64]
    """How many standard errors `misses` lies above that of all rows."""


@dataclass(frozen=True)
class Calibration:
    """Rows in bands of like predictions, and what came true in each."""

    rows: NDArray[np.intp]
    predicted: NDArray[np.float64]
    actual: NDArray[np.float64]
    is_off: bool
    """Whether the gaps between the two are more than chance would leave."""

    @property
    def mean_gap(self) -> float:
        return float(np.average(np.abs(self.predicted - self.actual), weights=self.rows))


class Reason(NamedTuple):
    column: str
    cell: Any
    effect: float


class Mistake(NamedTuple):
    """`row` is a position in the table, and classes are positions too. `size` orders mistakes."""

    size: float
    row: int
    actual: Any
    predicted: Any
    chance: float | None
    reasons: list[Reason]


class Shortfall(NamedTuple):
    """How much worse one model is than another by a metric. It is negative where it is better."""

    metric: str
    size: float
    standard_error: float


@dataclass(frozen=True)
class StandIn:
    """A tree small enough to read, and how its like did on the rows that the model was scored on."""

    picture: Tree
    rules: list[Phrase]
    left_out: list[str]
    metrics: Metrics
    shortfalls: list[Shortfall]
    only_ranks: bool
    """Whether its plain answers can't be set beside the model's, which have another threshold or are of no use."""


@dataclass(frozen=True)
class Inspection:
    """Columns come in the order of the model's reliance on them."""

    reliance: dict[str, Reliance]
    dependence: dict[str, Dependence]
    calibration: Calibration | None
    mistakes: list[Mistake]
    stand_in: StandIn | None
    has_probabilities: bool
    shapley_shares: dict[str, float]
    """Each column's part of the mean absolute Shapley value. Empty unless every fold's model is made of trees."""

    @property
    def shares(self) -> dict[str, float]:
        """Each column's part of all the harm that swapping does. A column whose swap helps has none."""
        return {name: self.share_of(max(one.rise, 0.0)) for name, one in self.reliance.items()}

    def share_of(self, rise: float) -> float:
        total = sum(max(one.rise, 0.0) for one in self.reliance.values())
        return rise / total if 0 < total < float("inf") else 0.0
