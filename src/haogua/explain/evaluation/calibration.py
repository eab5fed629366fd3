"""The reliability diagram of a classifier, the residual plots of a regressor, and a warning of miscalibration."""

import numpy as np

from haogua.display.blocks import Block, Chart, Grid, GridColumn, Note, Series
from haogua.display.cells import percent
from haogua.explain.evaluation.errors import scatter_caption
from haogua.explain.evaluation.metrics import shown_apart
from haogua.phrases import Phrase, format_number
from haogua.validation.inspection_results import Calibration
from haogua.validation.scores import Assessment

# A significant gap may still be too small to matter: in probability, or as a share of the MAE. The MAE of a nearly
# exact model is too small to compare with, so it is taken as at least a share of the baseline's.
_MIN_PROBABILITY_GAP, _MIN_RELATIVE_BIAS, _MIN_RELATIVE_MAE = 0.03, 0.25, 0.04
_MIN_ROWS = 50
_MAX_POINTS = 1000
_BINS = 30


def calibration_warning(calibration: Calibration | None, assessment: Assessment) -> list[Note]:
    if calibration is None or not calibration.is_off:
        return []
    min_gap = _MIN_PROBABILITY_GAP
    if not assessment.classes:
        own, baseline = (scores.metrics["mae"] or 0 for scores in (assessment.model, assessment.baseline))
        min_gap = _MIN_RELATIVE_BIAS * max(own, _MIN_RELATIVE_MAE * baseline)
    if calibration.mean_gap <= min_gap:
        return []
    gaps = np.abs(calibration.predicted - calibration.actual)
    worst = np.where(gaps >= min_gap, gaps * calibration.rows, 0).argmax()
    predicted, actual = shown_apart(assessment, float(calibration.predicted[worst]), float(calibration.actual[worst]))
    key = "report.chances_off" if assessment.classes else "report.numbers_lean"
    return [Note(Phrase(key, said=predicted, true=actual), "warning")]


def calibration_blocks(calibration: Calibration | None, assessment: Assessment) -> list[Block]:
    """The charts come first, so that they follow the evaluation's own charts on the page."""
    if calibration is None:
        return []
    columns = [
        GridColumn("rows", Phrase("evaluation.rows"), calibration.rows),
        GridColumn("predicted", Phrase("evaluation.predicted"), calibration.predicted),
        GridColumn("actual", Phrase("evaluation.actual"), calibration.actual),
    ]
    charts = [_reliability(calibration, assessment)] if assessment.classes else _residuals(calibration, assessment)
    title = Phrase("report.calibration" if assessment.classes else "report.calibration_of_numbers")
    return [*charts, Grid("calibration", title, columns, most_rows=0)]


def _reliability(calibration: Calibration, assessment: Assessment) -> Chart:
    subject = Phrase("report.its_answer")
    if assessment.positive is not None:
        subject = Phrase("common.quoted", text=assessment.class_names[assessment.positive])
    predicted, actual, label = calibration.predicted, calibration.actual, Phrase("report.band")
    top = min(1.0, 1.1 * max(predicted.max(), actual.max())) or 1.0
    series = [
        Series(predicted, actual, label, "points"),
        Series(predicted, actual, label),
        Series([0, top], [0, top], Phrase("evaluation.perfect"), "guide"),
    ]
    standing = "off" if calibration.is_off else "chance" if calibration.rows.sum() >= _MIN_ROWS else "unknown"
    gap = format_number(round(100 * calibration.mean_gap, 6), 2)
    caption = Phrase("report.calibration_means", gap=gap, end=Phrase(f"report.gap_{standing}"))
    axes = Phrase("report.chance_given", subject=subject), Phrase("report.came_true")
    return Chart(Phrase("report.calibration"), *axes, series, caption)


def _residuals(calibration: Calibration, assessment: Assessment) -> list[Chart]:
    predicted, residuals = assessment.predicted, assessment.truth - assessment.predicted
    drawn = np.random.default_rng(0).permutation(len(predicted))[:_MAX_POINTS]
    drawn = np.union1d(drawn, [residuals.argmin(), residuals.argmax()])
    series = [
        Series(predicted[drawn], residuals[drawn], Phrase("evaluation.a_row"), "points"),
        Series(calibration.predicted, calibration.actual - calibration.predicted, Phrase("report.band_mean")),
        Series([predicted[drawn].min(), predicted[drawn].max()], [0, 0], Phrase("evaluation.perfect"), "guide"),
    ]
    caption = scatter_caption(Phrase("report.residuals_means"), len(drawn), len(predicted))
    low, high = np.quantile(residuals, [0.01, 0.99], method="nearest")
    bins = min(_BINS, int(np.sqrt(len(residuals))) + 1)
    shares = (residuals.clip(low, high) - low) / (high - low or 1)
    counts = np.bincount(np.minimum(shares * bins, bins - 1).astype(np.intp), minlength=bins)
    bars = Series(low + (np.arange(bins) + 0.5) * (high - low) / bins, counts, mark="bars")
    spread = Phrase("report.spread_means", over=percent(float((residuals < 0).mean())), mean=float(residuals.mean()))
    axis = Phrase("report.residual")
    return [
        Chart(Phrase("report.residuals"), Phrase("evaluation.predicted"), axis, series, caption),
        Chart(Phrase("report.spread"), axis, Phrase("evaluation.rows"), [bars], spread),
    ]
