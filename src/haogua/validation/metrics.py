"""Classification and regression metrics. A metric that is undefined on the data is None, with the reason."""

import math
from dataclasses import replace
from numbers import Real

import numpy as np
from sklearn import metrics as sk

from haogua.algorithms.arrays import Floats
from haogua.errors import InputError
from haogua.phrases import Phrase
from haogua.tables.levels import match_levels
from haogua.validation.outcomes import Outcomes
from haogua.validation.scores import CLASS_METRICS, ClassFigures, Curves, Scores

# Up to here a curve keeps every threshold, as one drawn by hand would. Beyond, it keeps its corners.
_MAX_THRESHOLDS = 1000

_Value = float | Phrase
"""A value, or why there is none."""


def check_beta(beta: object) -> None:
    if not (isinstance(beta, Real) and 0 < float(beta) < 1e6):
        raise InputError("evaluation.bad_beta", beta=str(beta))


def positive_class(outcomes: Outcomes, label: object) -> int | None:
    """The code of the class named, or else of the minority class of two. None for many classes, if none is named."""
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


def score_numbers(outcomes: Outcomes, n_columns: int) -> Scores:
    pair, weights = (outcomes.truth, outcomes.predicted), outcomes.weights
    mse = sk.mean_squared_error(*pair, sample_weight=weights)
    values: dict[str, _Value] = {"mae": sk.mean_absolute_error(*pair, sample_weight=weights), "mse": mse}
    values["rmse"] = math.sqrt(mse)
    if zeros := int((outcomes.truth == 0).sum()):
        values["mape"] = Phrase("evaluation.why_zeros", count=zeros)
    else:
        values["mape"] = sk.mean_absolute_percentage_error(*pair, sample_weight=weights)

    if np.ptp(outcomes.truth) == 0:
        values["r2"] = values["adjusted_r2"] = Phrase("evaluation.why_constant")
        return _scores(values)
    values["r2"] = r2 = round(sk.r2_score(*pair, sample_weight=weights), 14)  # the mean itself scores 0, not 2e-16
    rows = round(weights.sum(), 6)
    if rows > n_columns + 1:
        values["adjusted_r2"] = 1 - (1 - r2) * (rows - 1) / (rows - n_columns - 1)
    else:
        values["adjusted_r2"] = Phrase("evaluation.why_few_rows", columns=n_columns)
    return _scores(values)


def score_classes(outcomes: Outcomes, positive: int | None, beta: float) -> Scores:
    """The metrics of the positive class, one-vs-rest, or without one their macro average over the classes present."""
    labels = np.arange(len(outcomes.classes))
    # sklearn.metrics.confusion_matrix warns of a single class, which is reported here as an undefined metric.
    cells = outcomes.truth * len(labels) + outcomes.predicted
    confusion = np.bincount(cells, outcomes.weights, len(labels) ** 2).reshape(len(labels), -1).astype(np.float64)
    scored = [positive] if positive is not None and len(labels) == 2 else labels.tolist()
    one_vs_rest = {code: _one_vs_rest(outcomes, confusion, code, beta) for code in scored}

    values: dict[str, _Value] = {"accuracy": float(confusion.trace() / confusion.sum())}
    if positive is not None:
        values |= one_vs_rest[positive][0]
    else:
        present = [one_vs_rest[code][0] for code in scored if confusion[code].any()]
        values |= {name: _macro_average(name, [each[name] for each in present]) for name in CLASS_METRICS}
    if positive is not None and len(labels) == 2:
        curves = one_vs_rest[positive][1]
        values["ks"] = values["auc"] if curves is None else float(np.abs(curves.tpr - curves.fpr).max())
    values["log_loss"] = _log_loss(outcomes)
    by_class = {code: ClassFigures(_scores(own).metrics, curves) for code, (own, curves) in one_vs_rest.items()}
    return replace(_scores(values), confusion=confusion, by_class=by_class)


def _one_vs_rest(
    outcomes: Outcomes, confusion: Floats, code: int, beta: float
) -> tuple[dict[str, _Value], Curves | None]:
    others = np.arange(len(confusion)) != code
    tp, fn, fp = confusion[code, code], confusion[code, others].sum(), confusion[others, code].sum()
    tn = confusion[others].sum() - fp
    absent, alone, unused = (
        Phrase(f"evaluation.why_{why}", label=str(outcomes.classes[code])) for why in ("absent", "alone", "unused")
    )
    values = {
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
        return values | {"auc": why, "average_precision": why}, None

    ranking = is_positive, outcomes.scores[:, code]
    options = {"sample_weight": outcomes.weights, "drop_intermediate": len(is_positive) > _MAX_THRESHOLDS}
    fpr, tpr, roc_thresholds = sk.roc_curve(*ranking, **options)
    precision, recall, thresholds = sk.precision_recall_curve(*ranking, **options)
    values |= {"auc": sk.auc(fpr, tpr), "average_precision": -np.diff(recall) @ precision[:-1]}
    return values, Curves(fpr, tpr, roc_thresholds, recall[::-1], precision[::-1], np.append(thresholds, np.inf)[::-1])


def _ratio(part: float, rest: float, why: Phrase) -> _Value:
    return part / (part + rest) if part + rest > 0 else why


def _macro_average(name: str, values: list[_Value]) -> _Value:
    if name == "precision":
        # Leaving out a class that is never predicted would reward the model for ignoring it.
        values = [0.0 if isinstance(value, Phrase) else value for value in values]
    defined = [value for value in values if not isinstance(value, Phrase)]
    return sum(defined) / len(defined) if defined else values[0]


def _log_loss(outcomes: Outcomes) -> _Value:
    if outcomes.scores is None or not outcomes.are_probabilities:
        return Phrase("evaluation.why_no_probabilities")
    # Only each row's probability of its true class is needed, which spares a dense matrix of labels.
    proba = outcomes.scores[np.arange(len(outcomes.truth)), outcomes.truth].clip(0, 1)
    return float(sk.log_loss(np.ones(len(proba)), proba, sample_weight=outcomes.weights, labels=[0, 1]))


def _scores(values: dict[str, _Value]) -> Scores:
    scores = Scores(dict.fromkeys(values), {})
    for name, value in values.items():
        if isinstance(value, Phrase) or not math.isfinite(value):
            scores.undefined[name] = value if isinstance(value, Phrase) else Phrase("evaluation.why_overflow")
        else:
            scores.metrics[name] = float(value)
    return scores
