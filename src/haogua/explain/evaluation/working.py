"""The result of `evaluate`: a verdict, the metrics and the errors."""

from collections.abc import Sequence

import numpy as np

from haogua.display.blocks import Block, Note
from haogua.display.working import Working
from haogua.explain.evaluation.errors import classification_errors, regression_errors
from haogua.explain.evaluation.gains import cost_blocks, gains_chart, gains_grid
from haogua.explain.evaluation.metrics import cautions, metrics_blocks, verdict
from haogua.phrases import Phrase
from haogua.validation.cross_validation import CrossValidation
from haogua.validation.scores import Assessment, Leaks


class Evaluation(Working):
    """The working of `evaluate`. `metrics` and `baseline` have the same keys, with None for an undefined metric."""

    def __init__(self, assessment: Assessment, notes: Sequence[Phrase] = (), population: Phrase | None = None) -> None:
        self.assessment, self.population, self._notes = assessment, population, notes
        self.metrics = assessment.model.metrics
        self.baseline = assessment.baseline.metrics
        self.pos_label = None if assessment.positive is None else assessment.classes[assessment.positive]
        self.cautions = [*cautions(assessment), *notes]
        warnings = [Note(caution, "warning") for caution in self.cautions]
        self.opening: list[Block] = [verdict(assessment, population), *warnings]
        self.scores = metrics_blocks(assessment)
        self.mistakes = classification_errors(assessment) if assessment.classes else regression_errors(assessment)
        self.gains = [*gains_grid(assessment), *cost_blocks(assessment)]
        blocks = [*self.opening, *self.scores, *self.mistakes, *gains_chart(assessment), *self.gains]
        super().__init__(Phrase("evaluation.title"), blocks)

    def with_leaks(self, leaks: Leaks) -> "Evaluation":
        return Evaluation(self.assessment.with_leaks(leaks), self._notes, self.population)

    def figures(self) -> dict[str, object]:
        """The results as values that strict JSON can hold."""
        assessment, comparison = self.assessment, self.assessment.comparison
        figures: dict[str, object] = {
            "task": "classify" if assessment.classes else "regress",
            "rows": len(assessment.truth),
            "metrics": self.metrics,
            "baseline": self.baseline,
            "headline": {"metric": comparison.metric, "interval": comparison.interval, "standing": comparison.standing},
        }
        if assessment.classes:
            figures["classes"] = [_json_label(label) for label in assessment.classes]
            figures["positive"] = _json_label(self.pos_label)
            figures["confusion"] = assessment.model.confusion.tolist()
        figures |= {key: self[key].to_dicts() for key in ("gains", "costs") if key in self}
        return figures


def cross_validated(validation: CrossValidation) -> Evaluation:
    """The evaluation of the out-of-fold predictions, with a sentence on any metric that the user chose."""
    assessment, chosen = validation.assessment, validation.chosen
    evaluation, headline = Evaluation(assessment, validation.notes, validation.population), assessment.comparison
    if chosen and not (chosen.metric == headline.metric and headline.interval):  # or the verdict has it already
        figures = chosen._asdict() | {"low": chosen.interval[0], "high": chosen.interval[1]}
        name = Phrase(f"folds.{chosen.metric}", beta=float(assessment.beta))
        evaluation.opening.insert(1, Note(Phrase("folds.chosen", name=name, **figures)))
    return evaluation


def _json_label(label: object) -> object:
    is_plain = label is None or isinstance(label, str | int) or (isinstance(label, float) and np.isfinite(label))
    return label if is_plain else str(label)
