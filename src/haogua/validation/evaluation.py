"""`evaluate`: every metric of a fitted model on rows with known answers, beside a baseline."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from haogua.display.blocks import Block, Note
from haogua.display.working import Working
from haogua.errors import HaoguaWarning, InputError
from haogua.explain.evaluation import cautions, metrics_blocks, verdict
from haogua.explain.mistakes import class_mistakes, number_mistakes
from haogua.explain.scores import Assessment
from haogua.phrases import Phrase
from haogua.tables.levels import match_levels
from haogua.validation.comparison import compare
from haogua.validation.metrics import check_beta, positive_class, score_classes, score_numbers
from haogua.validation.outcomes import Outcomes, constant_guess, distinct_labels, model_outcomes

_MOST_UNSEEN = 500


class Evaluation(Working):
    """The working of `evaluate`. `metrics` and `baseline` have the same keys, with None for an undefined metric."""

    def __init__(self, assessment: Assessment, notes: Sequence[Phrase] = ()) -> None:
        self.assessment = assessment
        self.metrics = assessment.model.metrics
        self.baseline = assessment.baseline.metrics
        self.pos_label = None if assessment.positive is None else assessment.classes[assessment.positive]
        self.cautions = [*cautions(assessment), *notes]
        self.opening: list[Block] = [verdict(assessment), *(Note(caution, "warning") for caution in self.cautions)]
        self.scores = metrics_blocks(assessment)
        self.mistakes = class_mistakes(assessment) if assessment.classes else number_mistakes(assessment)
        super().__init__(Phrase("evaluation.title"), [*self.opening, *self.scores, *self.mistakes])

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
    answers = _one_column(y, "y")
    is_classifier = hasattr(model, "classes_")
    truth, classes, notes = _class_codes(answers, model.classes_) if is_classifier else (_numbers(answers), [], [])
    answered = truth >= 0 if is_classifier else ~np.isnan(truth)
    if not answered.any():
        raise InputError("evaluation.no_answers")
    if not answered.all():
        notes.append(Phrase("evaluation.missing_answers", count=int((~answered).sum())))

    outcomes = model_outcomes(model, X, truth, classes)
    if sample_weight is not None:
        outcomes = replace(outcomes, weights=_weights(sample_weight, answered))
    outcomes = outcomes.take(answered & (outcomes.weights > 0))
    for note in notes:
        warnings.warn(HaoguaWarning(note.key, **note.fields), stacklevel=2)
    positive = positive_class(outcomes.classes, outcomes.class_weights if classes else np.empty(0), pos_label)
    columns = getattr(model, "n_features_in_", None) or (*np.shape(X), 1)[1]
    return Evaluation(assess(outcomes, positive, beta, columns), notes)


def assess(
    outcomes: Outcomes,
    positive: int | None,
    beta: float,
    columns: int,
    *,
    groups: NDArray[Any] | None = None,
    known: Outcomes | None = None,
) -> Assessment:
    """Score outcomes and the baseline, whose guess comes from the answers in `known`, and compare the two."""
    guess = constant_guess(outcomes, known)
    if outcomes.classes:
        own, baseline = (score_classes(each, positive, beta) for each in (outcomes, guess))
    elif np.isfinite(outcomes.predicted).all():
        own, baseline = score_numbers(outcomes, columns), score_numbers(guess, 0)
    else:
        raise InputError("evaluation.predictions_not_finite")
    comparison = compare(outcomes, guess, own.metrics["auc"] if len(outcomes.classes) == 2 else None, groups)
    pair = outcomes.truth, outcomes.predicted
    return Assessment(*pair, outcomes.classes, positive, beta, own, baseline, guess.predicted[0].item(), comparison)


def _one_column(values: Any, name: str) -> NDArray[Any]:
    # A list of text and NaN would otherwise become all text.
    cells = np.asarray(values, object if isinstance(values, list | tuple) else None)
    if cells.ndim == 0 or cells.size != len(cells):
        raise InputError("evaluation.not_one_column", name=name)
    return cells.ravel()


def _is_missing(cell: object) -> bool:
    same = cell == cell  # NaN and NaT differ from themselves, and pandas's NA won't say
    return cell is None or not isinstance(same, bool | np.bool_) or not same


def _class_codes(answers: NDArray[Any], known: Any) -> tuple[NDArray[Any], list[object], list[Phrase]]:
    """Each answer's position among the model's classes and then any new ones; -1 where it is missing."""
    if np.ndim(known[0]):
        raise InputError("evaluation.many_outputs")
    classes: list[object] = np.asarray(known).tolist()
    labels, codes = distinct_labels(answers)
    present = [position for position, label in enumerate(labels) if not _is_missing(label)]
    matches = match_levels([labels[position] for position in present], classes)
    unseen = [position for position, match in zip(present, matches, strict=True) if match is None]
    new_labels = [labels[position] for position in unseen]
    if unseen and (len(unseen) == len(present) or len(unseen) > _MOST_UNSEEN):
        raise InputError("evaluation.foreign_answers", labels=new_labels, classes=classes)

    code_of = np.full(len(labels), -1)
    code_of[present] = [match or 0 for match in matches]
    code_of[unseen] = len(classes) + np.arange(len(unseen))
    truth = code_of[codes]
    note = Phrase("evaluation.unseen_labels", labels=new_labels, count=int((truth >= len(classes)).sum()))
    return truth, classes + new_labels, [note] if unseen else []


def _numbers(cells: NDArray[Any], name: str = "y") -> NDArray[np.float64]:
    if cells.dtype.kind in "biuf":
        numbers = cells.astype(np.float64)
    else:
        numbers = np.array([_number(cell, name) for cell in cells.tolist()], np.float64)
    if np.isinf(numbers).any():
        raise InputError("evaluation.not_a_number", name=name, example="inf")
    return numbers


def _number(cell: Any, name: str) -> float:
    try:
        return np.nan if _is_missing(cell) else float(cell)
    except (TypeError, ValueError):
        raise InputError("evaluation.not_a_number", name=name, example=str(cell)) from None


def _weights(sample_weight: Any, answered: NDArray[np.bool_]) -> NDArray[np.float64]:
    weights = _numbers(_one_column(sample_weight, "sample_weight"), "sample_weight")
    if len(weights) != len(answered):
        raise InputError("evaluation.lengths_differ", name="sample_weight", count=len(weights), rows=len(answered))
    if not ((weights >= 0).all() and weights[answered].any()):
        raise InputError("evaluation.bad_weights")
    return weights


def _json_label(label: object) -> object:
    is_plain = label is None or isinstance(label, str | int) or (isinstance(label, float) and np.isfinite(label))
    return label if is_plain else str(label)
