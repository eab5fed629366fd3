"""Which columns a model relies on, how its answer goes with each, and among which rows it is weakest."""

from itertools import takewhile
from typing import Any

import numpy as np
from numpy.typing import NDArray

from haogua.display.blocks import Block, Chart, Grid, GridColumn, Note, Section, Series, Text
from haogua.display.cells import numbers_apart, percents_apart
from haogua.phrases import Phrase
from haogua.validation.inspection_results import Dependence, Group, Inspection, Reliance
from haogua.validation.scores import Assessment

_NAMED_COLUMNS = 3
_LEAST_NAMED_SHARE = 0.05
_SHOWN_COLUMNS = 15
_OPEN_CHARTS, _MOST_CHARTS = 6, 18
_MOST_CLASSES_CHARTED = 4
_Z_HELPS = 2
_SLIGHT_SHARE = 0.02
# Hundreds of groups are looked at, and some would stand out by luck at a lower bar.
_Z_WEAK, _LEAST_WEAK_RATIO, _FEWEST_WEAK_ROWS, _MOST_WEAK = 4, 1.5, 30, 5
_LONGEST_CELL = 40


def leading_columns(inspection: Inspection) -> list[Block]:
    """The top of the ranking, down to the first column that is small or not shown to help."""
    leading = takewhile(
        lambda item: item[1] >= _LEAST_NAMED_SHARE and _helps(inspection.reliance[item[0]]), inspection.shares.items()
    )
    named = [Phrase("reliance.column_share", name=name, share=share) for name, share in leading][:_NAMED_COLUMNS]
    return [Note(Phrase("reliance.relies_most", columns=named))] if named else []


def importance_blocks(inspection: Inspection, assessment: Assessment, n_columns: int) -> list[Block]:
    shares = inspection.shares
    untested = Note(Phrase("reliance.some_tested", tested=len(shares), columns=n_columns))
    limits: list[Block] = [untested] if len(shares) < n_columns else []
    if not any(shares.values()):
        return [Note(Phrase("reliance.nothing")), *limits]
    measured = list(inspection.reliance.values())
    margins = [inspection.share_of(_Z_HELPS * one.standard_error) for one in measured]
    style: Any = "percent" if assessment.classes else "plain"
    lost = Phrase("reliance.accuracy_lost" if assessment.classes else "reliance.error_added")
    columns = [
        GridColumn("column", Phrase("report.column"), list(shares)),
        GridColumn("percent", Phrase("reliance.share"), [round(100 * share, 1) for share in shares.values()], "bar"),
        GridColumn("margin", Phrase("reliance.margin"), [round(100 * margin, 1) for margin in margins]),
        GridColumn("score_lost", lost, [one.score_lost for one in measured], style),
        GridColumn("moves", Phrase("reliance.moves"), [one.moves for one in measured], style),
    ]
    blocks: list[Block] = [
        Note(Phrase("reliance.importance_means")),
        Grid("reliance", Phrase("reliance.importance"), columns, _SHOWN_COLUMNS),
        *(_unproven_columns(inspection) if assessment.is_ahead else [Note(Phrase("reliance.unsure"), "warning")]),
    ]
    return [*blocks, *limits, *_shapley_blocks(inspection.shapley_shares)]


def _helps(reliance: Reliance) -> bool:
    return reliance.rise > _Z_HELPS * reliance.standard_error


def _unproven_columns(inspection: Inspection) -> list[Block]:
    """Columns that are shown to add little, apart from those of which the rows can't tell."""
    at_most = {
        name: inspection.share_of(max(one.rise, 0.0) + _Z_HELPS * one.standard_error)
        for name, one in inspection.reliance.items()
        if not _helps(one)
    }
    kinds = {
        "cannot_tell": [name for name, share in at_most.items() if share >= _SLIGHT_SHARE],
        "slight": [name for name, share in at_most.items() if share < _SLIGHT_SHARE],
    }
    return [Note(Phrase(f"reliance.{key}", columns=own, most=_SLIGHT_SHARE)) for key, own in kinds.items() if own]


def _shapley_blocks(shares: dict[str, float]) -> list[Block]:
    if not shares:
        return []
    names, title = sorted(shares, key=lambda name: -shares[name]), Phrase("reliance.shapley")
    columns = [
        GridColumn("column", Phrase("report.column"), names),
        GridColumn("percent", Phrase("reliance.share"), [round(100 * shares[name], 1) for name in names], "bar"),
    ]
    return [Section(title, [Grid("shapley", Phrase("reliance.shapley_means"), columns, _SHOWN_COLUMNS)], folded=True)]


def dependence_blocks(inspection: Inspection, assessment: Assessment) -> list[Block]:
    """A chart for each column that moves the answer, and every figure as data."""
    moving = {
        name: one
        for name, one in inspection.dependence.items()
        if inspection.reliance[name].moves > 0 and len(one.groups) > 1
    }
    if not moving:
        return []
    kind = "number" if not assessment.classes else "chance" if inspection.has_probabilities else "answers"
    charts: list[Block] = [_chart(name, one, assessment, kind) for name, one in list(moving.items())[:_MOST_CHARTS]]
    blocks = [Note(Phrase("reliance.dependence_means")), *charts[:_OPEN_CHARTS]]
    if len(charts) > _OPEN_CHARTS:
        blocks.append(Section(Phrase("reliance.more_columns"), charts[_OPEN_CHARTS:], folded=True))
    return [Section(Phrase("reliance.dependence"), [*blocks, _dependence_grid(moving, assessment)])]


def weak_spots(inspection: Inspection, assessment: Assessment) -> tuple[list[Block], list[Block]]:
    """A note on the group of rows with the most mistakes beyond its share, and a grid of each column's worst."""
    metrics = assessment.model.metrics
    overall = 1 - (metrics["accuracy"] or 0) if assessment.classes else metrics["mae"] or 0
    found = []
    for name, one in inspection.dependence.items():
        weak = (one.excess > _Z_WEAK) & (one.misses > _LEAST_WEAK_RATIO * overall) & (one.rows >= _FEWEST_WEAK_ROWS)
        if weak.any():
            at = np.where(weak, one.misses, 0).argmax()
            found.append((float(one.misses[at]), name, _range_text(one.groups[at]), int(one.rows[at])))
    if not found:
        return [], []
    misses, names, values, rows = zip(*sorted(found, key=lambda spot: -spot[0])[:_MOST_WEAK], strict=True)
    kind = "class" if assessment.classes else "number"
    columns = [
        GridColumn("column", Phrase("report.column"), names),
        GridColumn("values", Phrase("reliance.values"), values),
        GridColumn("rows", Phrase("evaluation.rows"), rows),
        GridColumn("misses", Phrase(f"reliance.{kind}_misses"), misses, "percent" if assessment.classes else "plain"),
    ]
    there, everywhere = (percents_apart if assessment.classes else numbers_apart)(misses[0], overall)
    note = Note(Phrase(f"reliance.weakest_{kind}", column=names[0], values=values[0], misses=there, overall=everywhere))
    return [note], [Grid("weak_spots", Phrase("reliance.weak_spots", overall=everywhere), columns)]


def brief(cell: Any) -> Text:
    """A cell of the user's, short enough for a sentence."""
    if cell is None or cell != cell:
        return Phrase("contribution.missing")
    if isinstance(cell, bool):
        return Phrase("display.yes" if cell else "display.no")
    text = f"{cell:.7g}" if isinstance(cell, float) and abs(cell) < 1e7 else str(cell)
    return text if len(text) <= _LONGEST_CELL else text[: _LONGEST_CELL - 1] + "…"


def _range_text(group: Group) -> Text:
    low, high = _rounded(group.low, group.high)
    return low if group.low == group.high else Phrase("reliance.range", low=low, high=high)


def _rounded(first: Any, second: Any) -> tuple[Text, Text]:
    """Computed fractions such as 0.52675561 are cut short, as far as leaves the two apart."""
    if all(isinstance(cell, float) and abs(cell) < 1000 and float(f"{cell:.7g}") != cell for cell in (first, second)):
        for digits in range(4, 7):
            if (low := f"{first:.{digits}g}") != (high := f"{second:.{digits}g}") or first == second:
                return low, high
    return brief(first), brief(second)


def _charted(dependence: Dependence, assessment: Assessment) -> list[int]:
    """The answers to show: the number, the positive class, or the classes that the column moves most."""
    if assessment.positive is not None or not assessment.classes:
        return [assessment.positive or 0]
    if len(assessment.classes) <= _MOST_CLASSES_CHARTED:
        return list(range(len(assessment.classes)))
    return sorted(np.argsort(-np.ptp(dependence.partial, axis=0), kind="stable")[:_MOST_CLASSES_CHARTED].tolist())


def _chart(name: str, dependence: Dependence, assessment: Assessment, kind: str) -> Chart:
    groups, codes, factor = dependence.groups, _charted(dependence, assessment), 100 if assessment.classes else 1
    drawn = [at for at, group in enumerate(groups) if group.typical is not None or not dependence.is_scale]
    x = [groups[at].typical if dependence.is_scale else brief(groups[at].typical) for at in drawn]

    def series(values: NDArray[np.float64], code: int, label: Text, mark: Any) -> Series:
        return Series(x, factor * values[drawn, code], label, mark if dependence.is_scale else "bars")

    if len(codes) == 1:
        marks = [
            series(dependence.partial, codes[0], Phrase("reliance.partial"), "line"),
            series(dependence.actual, codes[0], Phrase("reliance.actual"), "points"),
            series(dependence.predicted, codes[0], Phrase("reliance.predicted"), "guide"),
        ]
    else:
        marks = [series(dependence.partial, code, str(assessment.classes[code]), "line") for code in codes]
        if dependence.is_scale:
            marks += [series(dependence.actual, code, str(assessment.classes[code]), "points") for code in codes]

    code = max(codes, key=lambda code: np.ptp(dependence.partial[:, code]))
    label = str(assessment.classes[code]) if assessment.classes else ""
    own = dependence.partial[:, code]
    low, high = (percents_apart if assessment.classes else numbers_apart)(own.min(), own.max())
    at_low, at_high = _rounded(groups[own.argmin()].typical, groups[own.argmax()].typical)
    caption = Phrase(
        "reliance.flat" if low == high else "reliance.span",
        quantity=Phrase(f"reliance.{kind}_of", label=label),
        low=low,
        high=high,
        at_low=at_low,
        at_high=at_high,
    )
    axis = Phrase(f"reliance.{kind}_axis" if len(codes) == 1 else "reliance.classes_axis", label=label)
    return Chart(name, "", axis, marks, caption)


def _dependence_grid(by_column: dict[str, Dependence], assessment: Assessment) -> Grid:
    rows = [
        (
            name,
            None if group.typical is None else str(group.typical),
            str(assessment.classes[code]) if assessment.classes else None,
            one.rows[at],
            *(figures[at, code] for figures in (one.partial, one.predicted, one.actual)),
        )
        for name, one in by_column.items()
        for code in _charted(one, assessment)
        for at, group in enumerate(one.groups)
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
