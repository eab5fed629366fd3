"""The records in which a comparison of models hands over its result to be kept and explained."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

Metric: TypeAlias = Literal[
    "log_loss", "auc", "average_precision", "accuracy", "balanced_accuracy", "f1", "f_beta", "rmse", "mae"
]
Unsuited: TypeAlias = Literal["too_many_rows", "too_many_levels", "too_many_classes"]
Fate: TypeAlias = Literal["won", "blended", "tied", "behind", "dropped", "failed", "out_of_time", Unsuited]


@dataclass(frozen=True)
class Result:
    """A score on held-out rows. `gap` is how far it is behind the best single model on those same rows."""

    score: float
    gap: float
    noise: float
    """The standard error of `gap`."""
    rows_scored: int
    rows_learned: int


@dataclass(frozen=True)
class Entrant:
    name: str
    variant: str
    """The setting that tells it from others of its family."""
    fate: Fate
    result: Result | None = None
    error: tuple[str, str] | None = None
    """In English and in Chinese."""


@dataclass(frozen=True)
class Threshold:
    """The probability of the class `positive` from which it is predicted, and how that did on the held-out rows."""

    positive: int
    chance: float
    origin: Literal["given", "metric", "rare", "suggested"]
    """A suggested one is shown and not applied."""
    recall: float
    precision: float


@dataclass(frozen=True)
class Standings:
    """The entrants run from the simplest, the baseline, to the most complex. `best` has the best single score."""

    metric: Metric
    beta: float
    entrants: list[Entrant]
    best: int
    blend: Result | None
    n_folds: int
    folds: Literal["shuffled", "grouped", "forward"]
    out_of_time: bool

    @property
    def is_blend(self) -> bool:
        return any(entrant.fate == "blended" for entrant in self.entrants)

    @property
    def chosen(self) -> list[Entrant]:
        return [entrant for entrant in self.entrants if entrant.fate in ("won", "blended")]
