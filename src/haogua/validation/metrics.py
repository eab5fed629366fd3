"""Every metric of a set of outcomes. One that is undefined on the data is None, with the reason."""

import math
from numbers import Real

import numpy as np
from numpy.typing import NDArray
from sklearn import metrics as sk

from haogua.errors import InputError
from haogua.phrases import Phrase
from haogua.tables.levels import match_levels
from haogua.validation.outcomes import Outcomes
from haogua.validation.scores import CLASS_METRICS, ClassFigures, Curves, Scores

# Up to here a curve keeps every threshold, as one drawn by hand would. Beyond, it keeps its corners.
_MOST_THRESHOLDS = 1000

_Figure = float | Phrase
"""A value, or why there is none."""


def check_beta(beta: object) -> None:
    if not (isinstance(beta, Real) and 0 < float(beta) < 1e6):
        raise InputError("evaluation.bad_beta", beta=str(beta))


def positive_class(outcomes: Outcomes, label: object) -> int | None:
    """The position of the class named, or of the rarer of two; None where there are many and none is named."""
    classes = outcomes.classes
    if label is None:
        # A tie goes to the second class, which is scikit-learn's positive one.
        return int(outcomes.class_weights[1] <= outcomes.class_weights[0]) if len(classes) == 2 else None
    if not classes:
        raise InputError("evaluation.positive_for_numbers")
    [position] = match_levels([label], classes)
    if position is None:
        raise InputError("evaluation.unknown_positive", label=str(label), classes=list(classes))
    return position


def score_numbers(outcomes: Outcomes, columns: int) -> Scores:
    pair, weights = (outcomes.truth, outcomes.predicted), outcomes.weights
    mse = sk.mean_squared_error(*pair, sample_weight=weights)
    figures: dict[str, _Figure] = {"mae": sk.mean_absolute_error(*pair, sample_weight=weights), "mse": mse}
    figures["rmse"] = math.sqrt(mse)
    if zeros := int((outcomes.truth == 0).sum()):
        figures["mape"] = Phrase("evaluation.why_zeros", count=zeros)
    else:
        figures["mape"] = sk.mean_absolute_percentage_error(*pair, sample_weight=weights)

    if np.ptp(outcomes.truth) == 0:
        figures["r2"] = figures["adjusted_r2"] = Phrase("evaluation.why_constant")
        return _scores(figures)
    figures["r2"] = r2 = round(sk.r2_score(*pair, sample_weight=weights), 14)  # the mean itself scores 0, not 2e-16
    rows = round(weights.sum(), 6)
    if rows > columns + 1:
        figures["adjusted_r2"] = 1 - (1 - r2) * (rows - 1) / (rows - columns - 1)
    else:
        figures["adjusted_r2"] = Phrase("evaluation.why_few_rows", columns=columns)
    return _scores(figures)


def score_classes(outcomes: Outcomes, positive: int | None, beta: float) -> Scores:
    """The figures of the positive class against the rest, or without one the plain mean over the classes present."""
    labels = np.arange(len(outcomes.classes))
    # sklearn.metrics.confusion_matrix warns of a single class, which is told here in other words.
    cells = outcomes.truth * len(labels) + outcomes.predicted
    confusion = np.bincount(cells, outcomes.weights, len(labels) ** 2).reshape(len(labels), -1).astype(np.float64)
    scored = [positive] if positive is not None and len(labels) == 2 else labels.tolist()
    against_rest = {code: _against_rest(outcomes, confusion, code, beta) for code in scored}

    figures: dict[str, _Figure] = {"accuracy": float(confusion.trace() / confusion.sum())}
    if positive is not None:
        figures |= against_rest[positive][0]
    else:
        present = [against_rest[code][0] for code in scored if confusion[code].any()]
        figures |= {name: _plain_mean(name, [each[name] for each in present]) for name in CLASS_METRICS}
    figures["log_loss"] = _log_loss(outcomes)
    by_class = {code: ClassFigures(_scores(own).metrics, curves) for code, (own, curves) in against_rest.items()}
    scores = _scores(figures)
    return Scores(scores.metrics, scores.undefined, confusion, by_class)


def _against_rest(
    outcomes: Outcomes, confusion: NDArray[np.float64], code: int, beta: float
) -> tuple[dict[str, _Figure], Curves | None]:
    others = np.arange(len(confusion)) != code
    tp, fn, fp = confusion[code, code], confusion[code, others].sum(), confusion[others, code].sum()
    tn = confusion[others].sum() - fp
    absent, alone, unused = (
        Phrase(f"evaluation.why_{why}", label=str(outcomes.classes[code])) for why in ("absent", "alone", "unused")
    )
    figures = {
        "precision": _ratio(tp, fp, unused),
        "recall": _ratio(tp, fn, absent),
        "f1": _ratio(2 * tp, fn + fp, absent),
        "f_beta": _ratio((1 + beta**2) * tp, beta**2 * fn + fp, absent),
        "tpr": _ratio(tp, fn, absent),
        "fpr": _ratio(fp, tn, alone),
        "fnr": _ratio(fn, tp, absent),
        "tnr": _ratio(tn, fp, alone),
    }
    is_positive = outcomes.truth == code
    if outcomes.scores is None or is_positive.all() or not is_positive.any():
        why = Phrase("evaluation.why_no_scores") if outcomes.scores is None else alone if is_positive.any() else absent
        return figures | {"auc": why, "average_precision": why}, None

    ranking = is_positive, outcomes.scores[:, code]
    options = {"sample_weight": outcomes.weights, "drop_intermediate": len(is_positive) > _MOST_THRESHOLDS}
    fpr, tpr, roc_thresholds = sk.roc_curve(*ranking, **options)
    precision, recall, thresholds = sk.precision_recall_curve(*ranking, **options)
    figures |= {"auc": sk.auc(fpr, tpr), "average_precision": -np.diff(recall) @ precision[:-1]}
    return figures, Curves(fpr, tpr, roc_thresholds, recall[::-1], precision[::-1], np.append(thresholds, np.inf)[::-1])


def _ratio(part: float, rest: float, why: Phrase) -> _Figure:
    return part / (part + rest) if part + rest > 0 else why


def _plain_mean(name: str, figures: list[_Figure]) -> _Figure:
    if name == "precision":
        # Leaving out a class that is never predicted would reward the model for ignoring it.
        figures = [0.0 if isinstance(figure, Phrase) else figure for figure in figures]
    values = [figure for figure in figures if not isinstance(figure, Phrase)]
    return sum(values) / len(values) if values else figures[0]


def _log_loss(outcomes: Outcomes) -> _Figure:
    if outcomes.scores is None or not outcomes.are_probabilities:
        return Phrase("evaluation.why_no_probabilities")
    # Each row's chance of its true class is all that counts, which spares a dense matrix of labels.
    chances = outcomes.scores[np.arange(len(outcomes.truth)), outcomes.truth].clip(0, 1)
    return float(sk.log_loss(np.ones(len(chances)), chances, sample_weight=outcomes.weights, labels=[0, 1]))


def _scores(figures: dict[str, _Figure]) -> Scores:
    overflow = Phrase("evaluation.why_overflow")
    figures = {
        name: figure if isinstance(figure, Phrase) or math.isfinite(figure) else overflow
        for name, figure in figures.items()
    }
    return Scores(
        {name: None if isinstance(figure, Phrase) else float(figure) for name, figure in figures.items()},
        {name: figure for name, figure in figures.items() if isinstance(figure, Phrase)},
    )
