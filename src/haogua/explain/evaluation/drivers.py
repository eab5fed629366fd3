"""What drives a model's predictions, and in which direction, for a reader who decides and doesn't audit."""

import datetime as dt
from dataclasses import replace
from itertools import takewhile

import numpy as np

from haogua.display.blocks import Block, Grid, GridColumn, Note
from haogua.explain.base.sentences import sentences
from haogua.explain.evaluation.inspection import dependence_chart, is_important, main_effect
from haogua.phrases import Phrase
from haogua.validation.inspection_results import Dependence, Inspection
from haogua.validation.scores import Assessment

_MAX_DRIVERS = 5
_MIN_SHARE = 0.03
_MIN_TREND = 0.8  # the correlation of the bins' order with their partial dependence
_MIN_TREND_SHARE = 0.25  # of the column's whole effect; the rest is that of a missing cell


def drivers(inspection: Inspection) -> list[str]:
    """The most important columns, down to the first that is minor or not significant."""
    shares = inspection.shares
    leading = takewhile(lambda name: shares[name] >= _MIN_SHARE and is_important(inspection.importances[name]), shares)
    return list(leading)[:_MAX_DRIVERS]


def driver_blocks(inspection: Inspection, assessment: Assessment) -> list[Block]:
    if not (names := drivers(inspection)):
        return []
    shares = inspection.shares
    effects = [_direction(inspection.dependence.get(name), inspection, assessment) for name in names]
    columns = [
        GridColumn("column", Phrase("report.column"), names),
        GridColumn("percent", Phrase("reliance.share"), [round(100 * shares[name]) for name in names], "bar"),
        GridColumn("direction", Phrase("reliance.direction"), effects),
    ]
    return [Grid("drivers", Phrase("reliance.drivers"), columns), Note(Phrase("reliance.drivers_means"))]


def driver_charts(inspection: Inspection, assessment: Assessment, count: int) -> list[Block]:
    names = [name for name in drivers(inspection) if name in inspection.dependence]
    charts = (dependence_chart(name, inspection, assessment) for name in names[:count])
    checked = Phrase("reliance.predicted")  # which is for the audit
    return [replace(own, series=[one for one in own.series if one.label != checked], caption=None) for own in charts]


def _direction(dependence: Dependence | None, inspection: Inspection, assessment: Assessment) -> Phrase:
    if dependence is None:
        return Phrase("reliance.by_words")
    code, fields = main_effect(dependence, inspection, assessment)
    if fields["low"] == fields["high"]:
        return Phrase("reliance.only_with_others")
    known = [at for at, own in enumerate(dependence.bins) if own.typical is not None]
    partial = dependence.partial[known, code]
    varies = Phrase(
        "reliance.varies_among" if dependence.has_other_levels else "reliance.varies", count=len(known), **fields
    )
    if not (dependence.is_ordered and np.ptp(partial) > _MIN_TREND_SHARE * np.ptp(dependence.partial[:, code])):
        return sentences(varies, _against_the_table(dependence, code))
    trend, steps = np.corrcoef(np.arange(len(known)), partial)[0, 1], np.diff(partial)
    if abs(trend) < _MIN_TREND and steps.min() < 0 < steps.max():
        return sentences(varies, _against_the_table(dependence, code))
    filled = replace(dependence, bins=dependence.bins[: len(known)], partial=dependence.partial[known])
    more = Phrase("reliance.later" if isinstance(filled.bins[0].typical, dt.date) else "reliance.higher")
    own = main_effect(filled, inspection, assessment, code)[1]
    text = Phrase("reliance.rises" if trend > 0 else "reliance.falls", more=more, **own)
    missing = None
    if (
        len(known) < len(dependence.bins)
        and not partial.min() <= (own_gap := dependence.partial[-1, code]) <= partial.max()
    ):
        missing = Phrase("reliance.when_missing", value=fields["high" if own_gap > partial.max() else "low"])
    return sentences(text, missing, _against_the_table(dependence, code))


def _against_the_table(dependence: Dependence, code: int) -> Phrase | None:
    """A sentence if the observed means run against the partial dependence, as they can among correlated columns."""
    seen = dependence.rows > 0
    both = np.array([dependence.partial[seen, code], dependence.actual[seen, code]])
    if seen.sum() < 2 or not np.ptp(both, axis=1).all():
        return None
    return Phrase("reliance.reversed") if np.cov(both, aweights=dependence.rows[seen])[0, 1] < 0 else None
