"""Blocks for permutation importance, partial dependence, and the segments of rows with the largest errors."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from haogua.algorithms.arrays import Floats
from haogua.algorithms.tree.exact.rounded_thresholds import shortest_within
from haogua.display.blocks import Block, Chart, Grid, GridColumn, Note, Section, Series, Text
from haogua.display.cells import cell_as_text, number_text
from haogua.explain.base.rows import shortened
from haogua.explain.evaluation.metrics import shown_apart
from haogua.phrases import Phrase
from haogua.tables.levels import without_midnight
from haogua.validation.inspection_results import Dependence, Importance, Inspection, ValueBin
from haogua.validation.scores import Assessment

_SHOWN_COLUMNS = 15
_OPEN_CHARTS, _MAX_CHARTS = 6, 18
_MAX_CLASSES_CHARTED = 4
_Z_IMPORTANT = 2
_SLIGHT_SHARE = 0.02
_MAX_WIDENING = 0.1
# Hundreds of bins are tested, and some would pass a lower threshold by chance.
_Z_WEAK, _MIN_WEAK_RATIO, _MIN_WEAK_ROWS, _MAX_WEAK = 4, 1.5, 30, 5


def importance_blocks(inspection: Inspection, assessment: Assessment, n_columns: int) -> list[Block]:
    shares = inspection.shares
    untested = Note(Phrase("reliance.some_tested", tested=len(shares), columns=n_columns))
    limits: list[Block] = [untested] if len(shares) < n_columns else []
    if not any(shares.values()):
        return [Note(Phrase("reliance.nothing")), *limits]
    measured = list(inspection.importances.values())
    margins = [inspection.share_of(_Z_IMPORTANT * one.standard_error) for one in measured]
    style: Any = "percent" if assessment.classes else "plain"
    lost = Phrase("reliance.accuracy_lost" if assessment.classes else "reliance.error_added")
    columns = [
        *_share_columns(shares),
        GridColumn("margin", Phrase("reliance.margin"), [round(100 * margin, 1) for margin in margins]),
        GridColumn("score_lost", lost, [one.score_lost for one in measured], style),
        GridColumn("moves", Phrase("reliance.moves"), [one.moves for one in measured], style),
    ]
    grid = Grid("reliance", Phrase("reliance.importance"), columns, _SHOWN_COLUMNS)
    doubts = _unproven_columns(inspection) if assessment.is_ahead else [Note(Phrase("reliance.unsure"), "warning")]
    shapley = _shapley_blocks(inspection.shapley_shares)
    return [Note(Phrase("reliance.importance_means")), grid, *doubts, *limits, *shapley]


def is_important(importances: Importance) -> bool:
    return importances.rise > _Z_IMPORTANT * importances.standard_error


def _unproven_columns(inspection: Inspection) -> list[Block]:
    """Notes on the columns that aren't significant: those shown to add little, and those with too wide an interval."""
    kinds: dict[str, list[str]] = {"cannot_tell": [], "slight": []}
    for name, one in inspection.importances.items():
        upper_bound = inspection.share_of(max(one.rise, 0.0) + _Z_IMPORTANT * one.standard_error)
        if not is_important(one) and not np.isnan(upper_bound):
            kinds["slight" if upper_bound < _SLIGHT_SHARE else "cannot_tell"].append(name)
    return [Note(Phrase(f"reliance.{key}", columns=own, most=_SLIGHT_SHARE)) for key, own in kinds.items() if own]


def _shapley_blocks(shares: dict[str, float]) -> list[Block]:
    if not shares:
        return []
    columns = list(_share_columns(dict(sorted(shares.items(), key=lambda item: -item[1]))))
    grid = Grid("shapley", Phrase("reliance.shapley_means"), columns, _SHOWN_COLUMNS)
    return [Section(Phrase("reliance.shapley"), [grid], folded=True)]


def _share_columns(shares: dict[str, float]) -> Iterator[GridColumn]:
    yield GridColumn("column", Phrase("report.column"), list(shares))
    yield GridColumn("percent", Phrase("reliance.share"), [round(100 * share, 1) for share in shares.values()], "bar")


def dependence_blocks(inspection: Inspection, assessment: Assessment) -> list[Block]:
    """A partial dependence plot for each column that changes the prediction, and every figure as data."""
    affecting = [name for name in inspection.dependence if inspection.importances[name].moves > 0]
    moving = {name: one for name in affecting if len((one := inspection.dependence[name]).bins) > 1}
    if not moving:
        return []
    charts: list[Block] = [dependence_chart(name, inspection, assessment) for name in list(moving)[:_MAX_CHARTS]]
    blocks = [Note(Phrase("reliance.dependence_means")), *charts[:_OPEN_CHARTS]]
    if len(charts) > _OPEN_CHARTS:
        blocks.append(Section(Phrase("reliance.more_columns"), charts[_OPEN_CHARTS:], folded=True))
    return [Section(Phrase("reliance.dependence"), [*blocks, _dependence_grid(moving, assessment)])]


def weak_spots(inspection: Inspection, assessment: Assessment) -> tuple[list[Block], list[Block]]:
    """A note on the bin of rows with the largest significant excess of errors, and a grid of each column's worst."""
    metrics = assessment.model.metrics
    overall = 1 - (metrics["accuracy"] or 0) if assessment.classes else metrics["mae"] or 0
    found = []
    for name, one in inspection.dependence.items():
        weak = (one.z_scores > _Z_WEAK) & (one.errors > _MIN_WEAK_RATIO * overall) & (one.rows >= _MIN_WEAK_ROWS)
        if weak.any():
            at = np.where(weak, one.errors, 0).argmax()
            found.append((float(one.errors[at]), name, _range_text(one.bins, int(at)), int(one.rows[at])))
    if not found:
        return [], []
    misses, names, values, rows = zip(*sorted(found, key=lambda spot: -spot[0])[:_MAX_WEAK], strict=True)
    kind = "class" if assessment.classes else "number"
    columns = [
        GridColumn("column", Phrase("report.column"), names),
        GridColumn("values", Phrase("reliance.values"), values),
        GridColumn("rows", Phrase("evaluation.rows"), rows),
        GridColumn("misses", Phrase(f"reliance.{kind}_misses"), misses, "percent" if assessment.classes else "plain"),
    ]
    there, everywhere = shown_apart(assessment, misses[0], overall)
    note = Note(Phrase(f"reliance.weakest_{kind}", column=names[0], values=values[0], misses=there, overall=everywhere))
    return [note], [Grid("weak_spots", Phrase("reliance.weak_spots", overall=everywhere), columns)]


def brief(cell: Any) -> Text:
    """A cell's value as text that is short enough for a sentence."""
    if cell is None or cell != cell:
        return Phrase("contribution.missing")
    if isinstance(cell, bool):
        return Phrase("display.yes" if cell else "display.no")
    return shortened(
        f"{cell:.{7 if abs(cell) < 1e7 else 15}g}" if isinstance(cell, float) else str(without_midnight(cell))
    )


def _range_text(bins: list[ValueBin], at: int) -> Text:
    """A bin's range. Fractions are rounded outwards, as far as takes in no value of the bins beside it."""
    low, _, high = bins[at]
    if low == high:
        return brief(low)
    if not isinstance(low, float):
        return Phrase("reliance.range", low=brief(low), high=brief(high))
    spare = _MAX_WIDENING * (high - low)
    below = max([low - spare, *(other.high for other in bins[:at])])
    above = min([high + spare, *(other.low for other in bins[at + 1 :] if other.low is not None)])
    ends = np.array([-low, high])
    negated, high = shortest_within(ends, ends, np.array([-below, above]))
    return Phrase("reliance.range", low=number_text(0.0 - negated), high=number_text(high))


def _rounded(first: Any, second: Any) -> tuple[Text, Text]:
    """Shorten computed fractions such as 0.52675561 to the fewest digits that still tell the two apart."""
    if all(isinstance(cell, float) and abs(cell) < 1000 and float(f"{cell:.7g}") != cell for cell in (first, second)):
        for digits in range(4, 7):
            if (low := f"{first:.{digits}g}") != (high := f"{second:.{digits}g}") or first == second:
                return low, high
    return brief(first), brief(second)


def _charted(dependence: Dependence, assessment: Assessment) -> list[int]:
    """The outputs to plot: the regression value, the positive class, or the classes that the column affects most."""
    if assessment.positive is not None or not assessment.classes:
        return [assessment.positive or 0]
    if len(assessment.classes) <= _MAX_CLASSES_CHARTED:
        return list(range(len(assessment.classes)))
    return sorted(np.argsort(-np.ptp(dependence.partial, axis=0), kind="stable")[:_MAX_CLASSES_CHARTED].tolist())


def dependence_chart(name: str, inspection: Inspection, assessment: Assessment) -> Chart:
    dependence, kind = inspection.dependence[name], _kind(inspection, assessment)
    bins, codes, factor = dependence.bins, _charted(dependence, assessment), 100 if assessment.classes else 1
    drawn = [at for at, group in enumerate(bins) if group.typical is not None or not dependence.is_continuous]
    x = [bins[at].typical if dependence.is_continuous else brief(bins[at].typical) for at in drawn]

    def series(values: Floats, code: int, label: Text, mark: Any) -> Series:
        return Series(x, factor * values[drawn, code], label, mark if dependence.is_continuous else "bars")

    if len(codes) == 1:
        marks = [
            series(dependence.partial, codes[0], Phrase("reliance.partial"), "line"),
            series(dependence.actual, codes[0], Phrase("reliance.actual"), "points"),
            series(dependence.predicted, codes[0], Phrase("reliance.predicted"), "guide"),
        ]
    else:
        marks = [series(dependence.partial, code, assessment.class_names[code], "line") for code in codes]
        if dependence.is_continuous:
            marks += [series(dependence.actual, code, assessment.class_names[code], "points") for code in codes]

    code, fields = main_effect(dependence, inspection, assessment)
    caption = Phrase("reliance.flat" if fields["low"] == fields["high"] else "reliance.span", **fields)
    label = assessment.class_names[code] if assessment.classes else ""
    axis = Phrase(f"reliance.{kind}_axis" if len(codes) == 1 else "reliance.classes_axis", label=label)
    return Chart(name, "", axis, marks, caption)


def main_effect(
    dependence: Dependence, inspection: Inspection, assessment: Assessment, code: int | None = None
) -> tuple[int, dict[str, Text]]:
    """The output that a column moves most, and the phrase fields of its lowest and highest partial dependence."""
    if code is None:
        code = max(_charted(dependence, assessment), key=lambda code: np.ptp(dependence.partial[:, code]))
    label = assessment.class_names[code] if assessment.classes else ""
    own, bins = dependence.partial[:, code], dependence.bins
    low, high = shown_apart(assessment, own.min(), own.max())
    at_low, at_high = _rounded(bins[own.argmin()].typical, bins[own.argmax()].typical)
    quantity = Phrase(f"reliance.{_kind(inspection, assessment)}_of", label=label)
    return code, {"quantity": quantity, "low": low, "high": high, "at_low": at_low, "at_high": at_high}


def _kind(inspection: Inspection, assessment: Assessment) -> str:
    return "number" if not assessment.classes else "probability" if inspection.has_probabilities else "label"


def _dependence_grid(by_column: dict[str, Dependence], assessment: Assessment) -> Grid:
    rows = [
        (
            name,
            None if group.typical is None else cell_as_text(group.typical),
            assessment.class_names[code] if assessment.classes else None,
            one.rows[at],
            *(figures[at, code] for figures in (one.partial, one.predicted, one.actual)),
        )
        for name, one in by_column.items()
        for code in _charted(one, assessment)
        for at, group in enumerate(one.bins)
    ]
    headers = {
        "column": "report.column",
        "value": "reliance.values",
        "class": "evaluation.class",
        "rows": "evaluation.rows",
        **{key: f"reliance.{key}" for key in ("partial", "predicted", "actual")},
    }
    cells = zip(headers.items(), zip(*rows, strict=True), strict=True)
    columns = [GridColumn(key, Phrase(header), values) for (key, header), values in cells]
    return Grid("dependence", Phrase("reliance.dependence"), columns, most_rows=0)
