"""What acting on a binary classifier would catch: the gains table and chart, and the cost at each threshold."""

import numpy as np

from haogua.display.blocks import Block, Chart, Grid, GridColumn, Note, Series
from haogua.display.cells import numbers_apart, percent
from haogua.explain.base.sentences import sentences
from haogua.phrases import Phrase
from haogua.validation.gains import gains_by_tenths
from haogua.validation.scores import Assessment

_TENTHS = np.arange(1, 11)
_THRESHOLDS = np.array([0.01, 0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9])
_CHART_POINTS = 100


def gains_note(assessment: Assessment) -> list[Block]:
    if assessment.ranking is None:
        return []
    gains = gains_by_tenths(assessment.ranking)
    shares = {"tenth": percent(gains.caught[0]), "third": percent(gains.caught[2]), "lift": float(gains.lift[0])}
    rates = {"rate": percent(gains.positives[0] / gains.rows[0]), "overall": percent(_base_rate(assessment))}
    return [Note(Phrase("gains.would_catch", label=_label(assessment), **shares, **rates))]


def gains_chart(assessment: Assessment) -> list[Block]:
    if assessment.ranking is None:
        return []
    caught, label = 100 * np.r_[0, gains_by_tenths(assessment.ranking).caught], _label(assessment)
    tenths, model = 10 * np.r_[0, _TENTHS], Phrase("evaluation.model")
    series = [
        Series(tenths, caught, model),
        Series(tenths, caught, model, "points"),
        Series([0, 100], [0, 100], Phrase("gains.at_random"), "guide"),
    ]
    return [
        Chart(Phrase("gains.chart"), Phrase("gains.acted_on_axis"), Phrase("gains.caught_axis", label=label), series)
    ]


def gains_grid(assessment: Assessment) -> list[Block]:
    if assessment.ranking is None:
        return []
    gains, label = gains_by_tenths(assessment.ranking), _label(assessment)
    columns = [
        GridColumn("tenth", Phrase("gains.tenth"), _TENTHS),
        GridColumn("lowest_score", Phrase("gains.lowest_score"), gains.lowest),
        GridColumn("positives", Phrase("gains.positives", label=label), gains.positives),
        GridColumn("rate", Phrase("gains.rate"), gains.positives / gains.rows, "percent"),
        GridColumn("lift", Phrase("gains.lift"), gains.lift),
        GridColumn("caught", Phrase("gains.caught"), gains.caught, "percent"),
    ]
    return [
        Grid("gains", Phrase("gains.grid"), columns),
        Note(Phrase("gains.grid_means", label=label, rows=float(gains.rows[0]))),
    ]


def cost_note(assessment: Assessment) -> list[Block]:
    """The chosen threshold, what it flags, and its cost beside those of flagging no row and every row."""
    if assessment.decision is None or (ranking := assessment.ranking) is None:
        return []
    (costs, threshold), n_rows = assessment.decision, ranking.rows[-1]
    (flagged,), (caught,) = ranking.at(np.array([threshold]))
    own, none, every = (ranking.costs_at(np.array([threshold, np.inf, -np.inf]), costs) / n_rows).tolist()
    chosen = Phrase(
        "gains.threshold",
        label=_label(assessment),
        threshold=numbers_apart(threshold, 0, 1, digits=3)[0],
        flagged=percent(flagged / n_rows),
        caught=percent(caught / ranking.positives[-1]),
        **costs._asdict(),
    )
    is_useful = own < min(none, every)
    compared = Phrase("gains.cost", **dict(zip(("own", "none", "every"), numbers_apart(own, none, every), strict=True)))
    tuned = Phrase("gains.tuned") if assessment.decision.is_tuned else None
    text = sentences(chosen, compared, tuned, None if is_useful else Phrase("gains.saves_nothing"))
    return [Note(text, "plain" if is_useful else "warning")]


def cost_blocks(assessment: Assessment) -> list[Block]:
    if assessment.decision is None or (ranking := assessment.ranking) is None:
        return []
    (costs, chosen), n_rows = assessment.decision, ranking.rows[-1]
    thresholds = np.union1d(_THRESHOLDS, [chosen])
    (flagged, caught), totals = ranking.at(thresholds), ranking.costs_at(thresholds, costs)
    columns = [
        GridColumn("threshold", Phrase("evaluation.threshold"), thresholds),
        GridColumn("flagged", Phrase("gains.flagged"), flagged / n_rows, "percent"),
        GridColumn("caught", Phrase("gains.caught"), caught / ranking.positives[-1], "percent"),
        GridColumn("missed", Phrase("gains.missed"), ranking.positives[-1] - caught),
        GridColumn("false_alarms", Phrase("gains.false_alarms"), flagged - caught),
        GridColumn("cost", Phrase("gains.total_cost"), totals),
        GridColumn("cost_per_row", Phrase("gains.cost_per_row"), totals / n_rows, "bar"),
        GridColumn("chosen", Phrase("gains.chosen"), (thresholds == chosen).tolist()),
    ]
    drawn = np.union1d(np.linspace(0, max(ranking.scores[0], chosen), _CHART_POINTS), [chosen])
    curve, axis = ranking.costs_at(drawn, costs) / n_rows, Phrase("gains.cost_per_row")
    series = [Series(drawn, curve, axis), Series([chosen], curve[drawn == chosen], Phrase("gains.chosen"), "points")]
    title = Phrase("gains.costs")
    return [Grid("costs", title, columns), Chart(title, Phrase("evaluation.threshold"), axis, series)]


def _label(assessment: Assessment) -> str:
    return assessment.class_names[assessment.positive or 0]


def _base_rate(assessment: Assessment) -> float:
    confusion = assessment.model.confusion
    return float(confusion[assessment.positive].sum() / confusion.sum())
