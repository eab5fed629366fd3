"""The saved results of automatic model selection: the leaderboard and the decision threshold."""

from dataclasses import dataclass, field
from typing import Literal, TypeAlias

# The families that `Auto*` compares, from the simplest to the most complex.
_FORESTS = ("forest", "extra-trees")
_BOOSTERS = ("boosting-screened", "boosting", "boosting-derived")
CLASSIFIERS = ("lasso", "logistic", "naive-bayes", "cart", "knn", *_FORESTS, *_BOOSTERS, "svm", "mlp")
REGRESSORS = (
    "lasso",
    "ridge",
    "cart",
    "knn",
    *_FORESTS,
    "hurdle",
    *_BOOSTERS,
    "boosting-on-linear",
    "boosting-on-log",
    "svm",
    "mlp",
)

Effort: TypeAlias = Literal["quick", "normal", "best"]
Metric: TypeAlias = Literal[
    "log_loss", "auc", "average_precision", "accuracy", "balanced_accuracy", "f1", "f_beta", "rmse", "mae"
]
SkipReason: TypeAlias = Literal["too_many_rows", "too_many_levels", "too_many_classes", "too_costly", "no_constraints"]
Status: TypeAlias = Literal["won", "blended", "tied", "behind", "dropped", "failed", "out_of_time", SkipReason]
ThresholdOrigin: TypeAlias = Literal["given", "metric", "rare", "suggested"]
FoldKind: TypeAlias = Literal["shuffled", "grouped", "forward"]


@dataclass(frozen=True)
class ValidationScore:
    """A score on held-out rows. `gap` is how far it is behind the best single model on those same rows."""

    score: float
    gap: float
    standard_error: float = field(metadata={"stored_as": "noise"})
    """The standard error of `gap`."""
    rows_scored: int
    rows_learned: int


@dataclass(frozen=True)
class CandidateResult:
    name: str
    variant: str
    """The hyperparameter that distinguishes it from others of its family."""
    status: Status = field(metadata={"stored_as": "fate"})
    result: ValidationScore | None = None
    error: tuple[str, str] | None = None
    """A failed candidate's error message, in English and in Chinese."""


@dataclass(frozen=True)
class Threshold:
    """A decision threshold on the probability of class `positive`, with its validation recall and precision."""

    positive: int
    probability: float = field(metadata={"stored_as": "chance"})
    origin: ThresholdOrigin
    """A suggested one is shown and not applied."""
    recall: float
    precision: float


@dataclass(frozen=True)
class Leaderboard:
    """The candidates, from the baseline to the most complex. `best` is the index of the best single model."""

    metric: Metric
    beta: float
    candidates: list[CandidateResult] = field(metadata={"stored_as": "entrants"})
    best: int
    blend: ValidationScore | None
    n_folds: int
    folds: FoldKind
    out_of_time: bool

    @property
    def is_blend(self) -> bool:
        return any(candidate.status == "blended" for candidate in self.candidates)

    @property
    def chosen(self) -> list[CandidateResult]:
        return [candidate for candidate in self.candidates if candidate.status in ("won", "blended")]
