"""`evaluate`: every metric of a fitted model on rows with known answers, beside a baseline."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from haogua.display.blocks import Block, Note
from haogua.display.working import Working
from haogua.distributed.extra import is_collection
from haogua.errors import HaoguaWarning, InputError, warn
from haogua.explain.evaluation import cautions, metrics_blocks, verdict
from haogua.explain.mistakes import class_mistakes, number_mistakes
from haogua.explain.scores import Assessment, Leaks
from haogua.phrases import Phrase
from haogua.tables.alignment import refuse_other_orders
from haogua.tables.cells import Cells, Coded, as_coded, cells_of
from haogua.tables.encoding import numbers_of
from haogua.tables.frames import as_column
from haogua.tables.levels import level_text, match_levels
from haogua.tables.schema import Column
from haogua.tables.target import as_row_counts, row_weights
from haogua.validation.comparison import compare
from haogua.validation.metrics import check_beta, positive_class, score_classes, score_numbers
from haogua.validation.outcomes import Outcomes, constant_guess, model_outcomes

_MOST_UNSEEN = 500


class Evaluation(Working):
    """The working of `evaluate`. `metrics` and `baseline` have the same keys, with None for an undefined metric."""

    def __init__(self, assessment: Assessment, notes: Sequence[Phrase] = (), audience: Phrase | None = None) -> None:
        self.assessment, self.audience, self._notes = assessment, audience, notes
        self.metrics = assessment.model.metrics
        self.baseline = assessment.baseline.metrics
        self.pos_label = None if assessment.positive is None else assessment.classes[assessment.positive]
        self.cautions = [*cautions(assessment), *notes]
        self.opening: list[Block] = [
            verdict(assessment, audience),
            *(Note(caution, "warning") for caution in self.cautions),
        ]
        self.scores = metrics_blocks(assessment)
        self.mistakes = class_mistakes(assessment) if assessment.classes else number_mistakes(assessment)
        super().__init__(Phrase("evaluation.title"), [*self.opening, *self.scores, *self.mistakes])

    def with_leaks(self, leaks: Leaks) -> "Evaluation":
        return Evaluation(self.assessment.with_leaks(leaks), self._notes, self.audience)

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
        return figures


def evaluate(
    model: Any, X: Any, y: Any, *, pos_label: object = None, beta: float = 2, sample_weight: Any = None
) -> Evaluation:
    """Score a fitted estimator or `Pipeline` on `X`, whose true answers are `y`.

    Of two classes the rarer is the positive one, unless `pos_label` names it. Many classes get the plain mean of each
    class's figures, or those of `pos_label` against the rest. `beta` is how many times more recall counts than
    precision in `f_beta`. Rows without an answer are left out, and a weight of 2 is the row twice.
    """
    check_beta(beta)
    if is_collection(X):
        raise InputError("distributed.would_collect")
    refuse_other_orders(X=X, y=y, sample_weight=sample_weight)
    answers = _answer_cells(y)
    if hasattr(model, "classes_"):
        truth, classes, notes = _class_codes(as_coded(answers), model.classes_)
        answered = truth >= 0
    else:
        truth, classes, notes = numbers_of(answers, Column("y", "number")), [], []
        answered = ~np.isnan(truth)
    if not answered.any():
        raise InputError("evaluation.no_answers")
    if not answered.all():
        notes.append(Phrase("evaluation.missing_answers", count=int((~answered).sum())))

    weights = as_row_counts(row_weights(sample_weight, len(truth)) * answered)
    outcomes = replace(model_outcomes(model, X, truth, classes), weights=weights).take(weights > 0)
    for note in notes:
        warn(HaoguaWarning(note.key, **note.fields), stacklevel=2)
    positive = positive_class(outcomes, pos_label)
    columns = getattr(model, "n_features_in_", None) or (*np.shape(X), 1)[1]
    return Evaluation(assess(outcomes, constant_guess(outcomes), positive, beta, columns), notes)


def assess(
    outcomes: Outcomes,
    guess: Outcomes,
    positive: int | None,
    beta: float,
    columns: int,
    *,
    groups: NDArray[Any] | None = None,
    periods: NDArray[Any] | None = None,
) -> Assessment:
    """Score a model's outcomes and the baseline's, and compare the two. `periods` are those of a forward test."""
    if outcomes.classes:
        own, baseline = (score_classes(each, positive, beta) for each in (outcomes, guess))
    elif np.isfinite(outcomes.predicted).all():
        own, baseline = score_numbers(outcomes, columns), score_numbers(guess, 0)
    else:
        raise InputError("evaluation.predictions_not_finite")
    comparison = compare(outcomes, guess, own.metrics["auc"] if len(outcomes.classes) == 2 else None, groups, periods)
    pair = outcomes.truth, outcomes.predicted
    return Assessment(*pair, outcomes.classes, positive, beta, own, baseline, guess.predicted[0].item(), comparison)


def _answer_cells(y: Any) -> Cells:
    column = as_column(y)
    if column.shape[1:] == (1,):
        column = column[:, 0]
    if len(column.shape) != 1:
        raise InputError("evaluation.not_one_column")
    return cells_of(column, "y")


def _class_codes(answers: Coded, known: Any) -> tuple[NDArray[Any], list[object], list[Phrase]]:
    """Each answer's position among the model's classes and then any new ones; -1 where it is missing."""
    if np.ndim(known[0]):
        raise InputError("evaluation.many_outputs")
    classes: list[object] = np.asarray(known).tolist()
    matches = match_levels(answers.distinct, classes)
    used = np.unique(answers.codes[answers.codes >= 0]).tolist()  # a declared category may list levels that no row has
    unseen = [position for position in used if matches[position] is None]
    new_labels = [level_text(answers.distinct[position]) for position in unseen]
    if unseen and (unseen == used or len(unseen) > _MOST_UNSEEN):
        raise InputError("evaluation.foreign_answers", labels=new_labels, classes=classes)

    code_of = np.array([*(match or 0 for match in matches), -1])
    code_of[unseen] = len(classes) + np.arange(len(unseen))
    truth = code_of[answers.codes]
    note = Phrase("evaluation.unseen_labels", labels=new_labels, count=int((truth >= len(classes)).sum()))
    return truth, [*classes, *new_labels], [note] if unseen else []


def _json_label(label: object) -> object:
    is_plain = label is None or isinstance(label, str | int) or (isinstance(label, float) and np.isfinite(label))
    return label if is_plain else str(label)
