"""A model's errors: the confusion matrix with ROC and precision-recall curves, or predicted against actual."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from haogua.algorithms.arrays import Floats, Integers
from haogua.display.blocks import Block, Chart, Grid, GridColumn, Note, Section, Series
from haogua.explain.base.sentences import sentences
from haogua.phrases import Phrase
from haogua.validation.scores import CLASS_METRICS, Assessment, Curves

_MAX_CURVES = 5
_MAX_CURVE_POINTS = 300
_MAX_POINTS = 1000
_OPEN_CLASSES = 8
_MAX_SHOWN_CLASSES = 40
_MAX_CONFUSIONS = 10
_SHOWN_BY_CLASS = ("precision", "recall", "f1", "auc")
_ERROR_QUANTILES = (0.5, 0.8, 0.95)


def classification_errors(assessment: Assessment) -> list[Block]:
    names = assessment.class_names
    confusion = assessment.model.confusion
    counts = confusion.astype(np.int64) if (confusion == confusion.round()).all() else confusion
    columns = [GridColumn("actual", _phrase("actual_by_predicted"), names)]
    columns += [GridColumn(f"predicted_{name}", name, counts[:, code], "heat") for code, name in enumerate(names)]
    shown = len(names) if len(names) <= _MAX_SHOWN_CLASSES else 0
    tables: list[Block] = [Grid("confusion", _phrase("confusion"), columns, shown)]
    if shown:
        tables.append(Note(_phrase("confusion_means")))
    if len(assessment.model.by_class) > 1:
        tables += _by_class(assessment, names, counts.sum(axis=1))
    if len(names) > _OPEN_CLASSES:
        tables = [*_top_confusions(counts, names), Section(_phrase("every_class"), tables, folded=True)]
    return [*tables, *_curves(assessment, names)]


def regression_errors(assessment: Assessment) -> list[Block]:
    truth, predicted = assessment.truth, assessment.predicted
    quantiles = np.quantile(
        np.abs(predicted - truth), _ERROR_QUANTILES, weights=assessment.weights, method="inverted_cdf"
    )
    closeness = [
        GridColumn("share", _phrase("share_of_rows"), _ERROR_QUANTILES, "percent"),
        GridColumn("within", _phrase("within"), quantiles),
    ]
    # Evenly through the sorted targets, so that the extremes are always drawn.
    drawn = np.argsort(truth, kind="stable")[_evenly_spaced(len(truth), _MAX_POINTS)]
    # No further than the predictions go, or one huge value would flatten them all.
    ends = np.clip([predicted.min(), predicted.max()], truth.min(), truth.max())
    ends = ends if ends[0] < ends[1] else np.array([truth.min(), truth.max()])
    series = [
        Series(truth[drawn], predicted[drawn], _phrase("a_row"), "points"),
        Series(ends, ends, _phrase("perfect"), "guide"),
    ]
    caption = scatter_caption(_phrase("scatter_means"), len(drawn), len(truth))
    chart = Chart(_phrase("scatter"), _phrase("actual"), _phrase("predicted"), series, caption)
    return [Grid("closeness", _phrase("closeness"), closeness), chart]


def scatter_caption(caption: Phrase, shown: int, rows: int) -> Phrase:
    return sentences(caption, _phrase("sampled", shown=shown, rows=rows) if shown < rows else None)


def _by_class(assessment: Assessment, names: list[str], rows: NDArray[Any]) -> list[Block]:
    """Two grids of one-vs-rest metrics: a short one to read, and a full one as data."""
    figures = assessment.model.by_class.values()
    columns = {
        name: GridColumn(name, _phrase(name, beta=assessment.beta), [f.metrics[name] for f in figures])
        for name in CLASS_METRICS
    }
    first = [GridColumn("class", _phrase("class"), names), GridColumn("rows", _phrase("rows"), rows)]
    title = _phrase("by_class")
    return [
        Grid("class_summary", title, [*first, *(columns[name] for name in _SHOWN_BY_CLASS)], _MAX_SHOWN_CLASSES),
        Grid("classes", title, [*first, *columns.values()], 0),
    ]


def _top_confusions(counts: NDArray[Any], names: list[str]) -> list[Block]:
    wrong = np.where(np.eye(len(names), dtype=bool), 0, counts)
    worst = np.argsort(-wrong, axis=None, kind="stable")[: min(_MAX_CONFUSIONS, np.count_nonzero(wrong))]
    actual, predicted = np.unravel_index(worst, wrong.shape)
    columns = [
        GridColumn("actual", _phrase("actual"), [names[code] for code in actual]),
        GridColumn("predicted", _phrase("predicted"), [names[code] for code in predicted]),
        GridColumn("rows", _phrase("rows"), wrong[actual, predicted], "bar"),
    ]
    return [Grid("confusions", _phrase("confusions"), columns)] if len(worst) else []


def _curves(assessment: Assessment, names: list[str]) -> list[Block]:
    by_class = assessment.model.by_class
    wanted = by_class if assessment.positive is None else [assessment.positive]
    curves = {code: found for code in wanted if (found := by_class[code].curves)}
    if not curves:
        return []
    hardest = sorted(sorted(curves, key=lambda code: by_class[code].metrics["auc"] or 0)[:_MAX_CURVES])
    roc = [_downsampled(curves[code].fpr, curves[code].tpr, names[code]) for code in hardest]
    roc.append(Series([0, 1], [0, 1], _phrase("baseline"), "guide"))
    pr = [_downsampled(curves[code].recall, curves[code].precision, names[code]) for code in hardest]
    if assessment.positive is not None:
        share = assessment.baseline.metrics["average_precision"]
        pr.append(Series([0, 1], [share, share], _phrase("baseline"), "guide"))

    cut = [Note(_phrase("hardest", shown=len(hardest)))] if len(hardest) < len(curves) else []
    key, named = "precision_recall", [(names[code], found) for code, found in curves.items()]
    return [
        *cut,
        Chart(_phrase("roc"), _phrase("fpr"), _phrase("tpr"), roc, _phrase("roc_means")),
        Chart(_phrase(key), _phrase("recall"), _phrase("precision"), pr, _phrase("precision_recall_means")),
        _curve_grid("roc", named, threshold="roc_thresholds", fpr="fpr", tpr="tpr"),
        _curve_grid(key, named, threshold="precision_thresholds", recall="recall", precision="precision"),
    ]


def _curve_grid(key: str, curves: Sequence[tuple[str, Curves]], **fields: str) -> Grid:
    names = np.array([name for name, _ in curves], object)
    lengths = [len(getattr(found, fields["threshold"])) for _, found in curves]
    columns = [GridColumn("class", _phrase("class"), names.repeat(lengths))]
    for name, field in fields.items():
        columns.append(GridColumn(name, _phrase(name), np.concatenate([getattr(found, field) for _, found in curves])))
    return Grid(key, _phrase(key), columns, most_rows=0)


def _phrase(name: str, **fields: object) -> Phrase:
    return Phrase(f"evaluation.{name}", **fields)


def _downsampled(x: Floats, y: Floats, label: str) -> Series:
    kept = _evenly_spaced(len(x), _MAX_CURVE_POINTS)
    return Series(x[kept], y[kept], label)


def _evenly_spaced(count: int, max_count: int) -> Integers:
    return np.linspace(0, count - 1, min(count, max_count)).round().astype(np.intp)
