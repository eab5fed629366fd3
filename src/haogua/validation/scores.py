"""The records of an evaluation: metrics, curves, and the comparison with the baseline."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from haogua.algorithms.arrays import Floats
from haogua.phrases import Phrase
from haogua.validation.gains import CostDecision, Ranking

CLASS_METRICS = ("precision", "recall", "f1", "f_beta", "tpr", "fpr", "fnr", "tnr", "auc", "average_precision")
"""The one-vs-rest metrics of each class."""

Metrics: TypeAlias = dict[str, float | None]

Verdict: TypeAlias = Literal["better", "ranks", "unproven", "no_better", "leak"]
"""The verdict against the baseline: significantly better; better only by AUC; ahead, but not significantly; not ahead;
or ahead with columns that leak the target."""


class Forecast(NamedTuple):
    """The baseline of a forward test: the mean of all earlier rows, of the latest `times`, or of the same season."""

    kind: Literal["mean", "latest", "weekday", "recent_weekday", "hour", "weekday_and_hour", "month"]
    times: int = 0


class Curves(NamedTuple):
    """The ROC and precision-recall curves of one class, from the highest threshold down."""

    fpr: Floats
    tpr: Floats
    roc_thresholds: Floats
    recall: Floats
    precision: Floats
    precision_thresholds: Floats


class ClassFigures(NamedTuple):
    metrics: Metrics
    curves: Curves | None


@dataclass(frozen=True)
class Scores:
    """The metrics of one model, and why any is None. The confusion matrix has a row for each true class."""

    metrics: Metrics
    undefined: dict[str, Phrase]
    confusion: Floats = field(default_factory=lambda: np.empty((0, 0)))
    by_class: dict[int, ClassFigures] = field(default_factory=dict)


class Comparison(NamedTuple):
    """The headline metric with its 95% interval, and the number of independent rows behind it."""

    metric: str
    interval: tuple[float, float] | None
    standing: Verdict
    independent_rows: int
    auc_interval: tuple[float, float] | None = None

    @property
    def beats_baseline(self) -> bool:
        return self.standing in ("better", "ranks")


class Leaks(NamedTuple):
    """The columns that leak the target, and those that are suspected to."""

    sure: tuple[str, ...] = ()
    suspected: tuple[str, ...] = ()


NO_LEAKS = Leaks()


@dataclass(frozen=True)
class Assessment:
    """A model's scores and the baseline's, which predicts `constant` unless it is a `forecast`.

    Classes are given as indices into `classes`.
    """

    truth: NDArray[Any]
    predicted: NDArray[Any]
    classes: tuple[object, ...]
    positive: int | None
    beta: float
    model: Scores
    baseline: Scores
    constant: Any
    comparison: Comparison
    forecast: Forecast | None = None
    leaks: tuple[str, ...] = ()
    suspected_leaks: tuple[str, ...] = ()
    weights: Floats | None = None
    ranking: Ranking | None = None
    """For two classes that both occur, if the model gives scores."""
    decision: CostDecision | None = None
    """The costs and the threshold behind `predicted`, if the user gave costs."""

    @property
    def class_names(self) -> list[str]:
        return [str(label) for label in self.classes]

    @property
    def is_ahead(self) -> bool:
        """Whether the score is clearly better than the baseline's, fairly or by a leak."""
        return self.comparison.beats_baseline or bool(self.leaks)

    def with_leaks(self, leaks: Leaks) -> "Assessment":
        if not self.comparison.beats_baseline:
            return self
        if not leaks.sure:
            return replace(self, suspected_leaks=leaks.suspected)
        return replace(self, comparison=self.comparison._replace(standing="leak"), leaks=leaks.sure)
