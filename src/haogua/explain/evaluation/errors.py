"""Where a model goes wrong: the confusion matrix and the curves, or predicted against actual."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from haogua.display.blocks import Block, Chart, Grid, GridColumn, Note, Section, Series
from haogua.phrases import Phrase
from haogua.validation.scores import CLASS_METRICS, Assessment, Curves

_MOST_CURVES = 5
_MOST_CURVE_POINTS = 300
_MOST_POINTS = 1000
_OPEN_CLASSES = 8
_MOST_SHOWN_CLASSES = 40
_MOST_CONFUSIONS = 10
_SHOWN_BY_CLASS = ("precision", "recall", "f1", "auc")
_CLOSENESS = (0.5, 0.8, 0.95)


def class_mistakes(assessment: Assessment) -> list[Block]:
    names = [str(label) for label in assessment.classes]
    confusion = assessment.model.confusion
    counts = confusion.astype(np.int64) if (confusion == confusion.round()).all() else confusion
    columns = [GridColumn("actual", Phrase("evaluation.actual_by_predicted"), names)]
    columns += [GridColumn(f"predicted_{name}", name, counts[:, code], "heat") for code, name in enumerate(names)]
    shown = len(names) if len(names) <= _MOST_SHOWN_CLASSES else 0
    tables: list[Block] = [Grid("confusion", Phrase("evaluation.confusion"), columns, shown)]
    if shown:
        tables.append(Note(Phrase("evaluation.confusion_means")))
    if len(assessment.model.by_class) > 1:
        tables += _by_class(assessment, names, counts.sum(axis=1))
    if len(names) > _OPEN_CLASSES:
        tables = [*_commonest_confusions(counts, names), Section(Phrase("evaluation.every_class"), tables, folded=True)]
    return [*tables, *_curves(assessment, names)]


def number_mistakes(assessment: Assessment) -> list[Block]:
    truth, predicted = assessment.truth, assessment.predicted
    misses = np.quantile(np.abs(predicted - truth), _CLOSENESS, method="inverted_cdf")
    closeness = [
        GridColumn("share", Phrase("evaluation.share_of_rows"), _CLOSENESS, "percent"),
        GridColumn("within", Phrase("evaluation.within"), misses),
    ]
    # Evenly through the sorted answers, so that the extremes are always drawn.
    drawn = np.argsort(truth, kind="stable")[_evenly(len(truth), _MOST_POINTS)]
    # No further than the predictions go, or one huge value would flatten them all.
    ends = np.clip([predicted.min(), predicted.max()], truth.min(), truth.max())
    ends = ends if ends[0] < ends[1] else np.array([truth.min(), truth.max()])
    series = [
        Series(truth[drawn], predicted[drawn], Phrase("evaluation.a_row"), "points"),
        Series(ends, ends, Phrase("evaluation.perfect"), "guide"),
    ]
    caption = Phrase("evaluation.scatter_means")
    if len(drawn) < len(truth):
        sample = Phrase("evaluation.sampled", shown=len(drawn), rows=len(truth))
        caption = Phrase("evaluation.sentences", first=caption, second=sample)
    axes = Phrase("evaluation.actual"), Phrase("evaluation.predicted")
    return [
        Grid("closeness", Phrase("evaluation.closeness"), closeness),
        Chart(Phrase("evaluation.scatter"), *axes, series, caption),
    ]


def _by_class(assessment: Assessment, names: list[str], rows: NDArray[Any]) -> list[Block]:
    """Two grids of each class's figures: a few to read, and all of them as data."""
    figures = assessment.model.by_class.values()
    columns = {
        name: GridColumn(name, Phrase(f"evaluation.{name}", beta=assessment.beta), [f.metrics[name] for f in figures])
        for name in CLASS_METRICS
    }
    first = [
        GridColumn("class", Phrase("evaluation.class"), names),
        GridColumn("rows", Phrase("evaluation.rows"), rows),
    ]
    title = Phrase("evaluation.by_class")
    return [
        Grid("class_summary", title, [*first, *(columns[name] for name in _SHOWN_BY_CLASS)], _MOST_SHOWN_CLASSES),
        Grid("classes", title, [*first, *columns.values()], 0),
    ]


def _commonest_confusions(counts: NDArray[Any], names: list[str]) -> list[Block]:
    wrong = np.where(np.eye(len(names), dtype=bool), 0, counts)
    worst = np.argsort(-wrong, axis=None, kind="stable")[: min(_MOST_CONFUSIONS, np.count_nonzero(wrong))]
    actual, predicted = np.unravel_index(worst, wrong.shape)
    columns = [
        GridColumn("actual", Phrase("evaluation.actual"), [names[code] for code in actual]),
        GridColumn("predicted", Phrase("evaluation.predicted"), [names[code] for code in predicted]),
        GridColumn("rows", Phrase("evaluation.rows"), wrong[actual, predicted], "bar"),
    ]
    return [Grid("confusions", Phrase("evaluation.confusions"), columns)] if len(worst) else []


def _curves(assessment: Assessment, names: list[str]) -> list[Block]:
    by_class = assessment.model.by_class
    wanted = by_class if assessment.positive is None else [assessment.positive]
    curves = {code: found for code in wanted if (found := by_class[code].curves)}
    if not curves:
        return []
    hardest = sorted(sorted(curves, key=lambda code: by_class[code].metrics["auc"] or 0)[:_MOST_CURVES])
    roc = [_thinned(curves[code].fpr, curves[code].tpr, names[code]) for code in hardest]
    roc.append(Series([0, 1], [0, 1], Phrase("evaluation.baseline"), "guide"))
    trade = [_thinned(curves[code].recall, curves[code].precision, names[code]) for code in hardest]
    if assessment.positive is not None:
        share = assessment.baseline.metrics["average_precision"]
        trade.append(Series([0, 1], [share, share], Phrase("evaluation.baseline"), "guide"))

    def label(name: str) -> Phrase:
        return Phrase(f"evaluation.{name}")

    cut = [Note(Phrase("evaluation.hardest", shown=len(hardest)))] if len(hardest) < len(curves) else []
    named = [(names[code], found) for code, found in curves.items()]
    return [
        *cut,
        Chart(label("roc"), label("fpr"), label("tpr"), roc, label("roc_means")),
        Chart(label("precision_recall"), label("recall"), label("precision"), trade, label("precision_recall_means")),
        _curve_grid("roc", named, {"threshold": "roc_thresholds", "fpr": "fpr", "tpr": "tpr"}),
        _curve_grid(
            "precision_recall",
            named,
            {"threshold": "precision_thresholds", "recall": "recall", "precision": "precision"},
        ),
    ]


def _curve_grid(key: str, curves: Sequence[tuple[str, Curves]], fields: dict[str, str]) -> Grid:
    names = np.array([name for name, _ in curves], object)
    lengths = [len(getattr(found, fields["threshold"])) for _, found in curves]
    columns = [GridColumn("class", Phrase("evaluation.class"), names.repeat(lengths))]
    columns += [
        GridColumn(name, Phrase(f"evaluation.{name}"), np.concatenate([getattr(found, field) for _, found in curves]))
        for name, field in fields.items()
    ]
    return Grid(key, Phrase(f"evaluation.{key}"), columns, most_rows=0)


def _thinned(x: NDArray[np.float64], y: NDArray[np.float64], label: str) -> Series:
    kept = _evenly(len(x), _MOST_CURVE_POINTS)
    return Series(x[kept], y[kept], label)


def _evenly(count: int, most: int) -> NDArray[np.intp]:
    return np.linspace(0, count - 1, min(count, most)).round().astype(np.intp)
