"""The part of a report that only a scorecard has: the card, its score bands, boosting's lead, and its stability."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from haogua.algorithms.arrays import Floats
from haogua.algorithms.scorecard.fit import as_counts
from haogua.display.blocks import Block, Grid, Note, Section
from haogua.errors import quietly
from haogua.estimators.scorecard.classifier import ScorecardClassifier
from haogua.explain.evaluation.gains import cost_blocks, cost_note
from haogua.explain.evaluation.inspection import importance_blocks
from haogua.explain.scorecard.card import leading_columns
from haogua.explain.scorecard.performance import (
    PeriodFigures,
    band_blocks,
    boosting_grid,
    boosting_note,
    card_verdict,
    ks_note,
    stability_blocks,
    stability_note,
)
from haogua.phrases import Phrase
from haogua.tables.levels import level_text
from haogua.tables.steps import steps_of
from haogua.tables.target import encode_like, row_weights
from haogua.tables.times import find_time_column
from haogua.validation.metrics import score_classes
from haogua.validation.outcomes import Outcomes, model_outcomes
from haogua.validation.performance_gap import performance_gaps
from haogua.validation.score_bands import ScoreCounts, periods_of, score_deciles, stability_by_period
from haogua.workflows.common.pipeline import preprocessing_notes, through_steps
from haogua.workflows.report.inputs import ReportInputs

_MIN_ROWS_OF_A_CLASS = 10  # for a period to have an AUC


class CardReport(NamedTuple):
    """Both are empty for any other model."""

    notes: list[Note]
    """For the summary."""
    sections: list[Block]


def is_card(inputs: ReportInputs) -> bool:
    return isinstance(steps_of(inputs.model)[-1], ScorecardClassifier)


def card_opening(inputs: ReportInputs) -> list[Block]:
    """The start of the summary. It describes the saved card, where that of other models describes the folds' models."""
    evaluation, card = inputs.evaluation, steps_of(inputs.model)[-1]
    comparison, blocks = evaluation.assessment.comparison, [*evaluation.opening, *inputs.scope]
    if comparison.beats_baseline and card.learned_.state.kept:
        if comparison.auc_interval and comparison.auc_interval[0] > 0.5:
            blocks[0] = card_verdict(evaluation.assessment, evaluation.population)
        blocks += [*card_report(inputs).notes, leading_columns(card.learned_.state, card.schema_)]
        if not evaluation.assessment.model.confusion[:, evaluation.assessment.positive].any():
            blocks.append(Note(Phrase("export.card_no_cutoff", label=level_text(evaluation.pos_label))))
    return [*blocks, *cost_note(evaluation.assessment)]


def card_audit(inputs: ReportInputs, sections: dict[str, list[Block]]) -> dict[str, list[Block]]:
    """The usual sections, less those on classes and partial dependence, which the card and its bands replace."""
    assessment = inputs.evaluation.assessment
    card, measured = steps_of(inputs.model)[-1], inputs.inspection.importances
    kept = {card.schema_.features[one.feature].name for one in card.learned_.state.kept}
    on_card = replace(inputs.inspection, importances={name: measured[name] for name in measured if name in kept})
    importance: list[Block] = [
        replace(own, columns=[one for one in own.columns if one.key != "score_lost"]) if isinstance(own, Grid) else own
        for own in importance_blocks(on_card, assessment, len(on_card.importances))
    ]  # a card's accuracy says nothing, since its cut-off is chosen later
    return sections | {
        "relies_on": [*([Note(Phrase("scorecard.of_the_folds"))] if inputs.scored else []), *importance],
        "acting": cost_blocks(assessment),
        **{key: [] for key in ("simpler", "mistakes", "worst")},
    }


def card_report(inputs: ReportInputs) -> CardReport:
    card, assessment = steps_of(inputs.model)[-1], inputs.evaluation.assessment
    if not isinstance(card, ScorecardClassifier):
        return CardReport([], [])
    own = [*preprocessing_notes(inputs.model), *card.explain().blocks]
    notes, sections = list[Note](), list[Block]([Section(Phrase("scorecard.title"), own)])
    if not card.learned_.state.kept or assessment.ranking is None:
        return CardReport(notes, sections)
    state, weights = card.learned_.state, row_weights(inputs.weights, inputs.X.height)
    counted = as_counts(weights, encode_like(card._target, inputs.y) == state.bad_class)  # as in the card's own table
    counts = ScoreCounts.of(assessment.ranking, state.scale, float(counted[0] / weights[0]))
    source = Note(Phrase("scorecard.bands_from_test" if inputs.scored is None else "scorecard.bands_from_folds"))
    parts = {
        "cut_offs": (ks_note(counts), [source, *band_blocks(counts)]),
        "cost_of_simplicity": _against_boosting(inputs),
        "over_time": _over_time(inputs, counted),
    }
    for key, part in parts.items():
        if part is not None:
            notes.append(part[0])
            sections.append(Section(Phrase(f"scorecard.{key}"), [part[0], *part[1]]))
    return CardReport(notes, sections)


def _against_boosting(inputs: ReportInputs) -> tuple[Note, list[Block]] | None:
    if inputs.scored is None or (boosting := inputs.scored.boosting) is None:
        return None
    own = inputs.scored.validation
    (gap,) = performance_gaps(own.outcomes, boosting.outcomes, own.assessment.positive, own.plan.groups[own.rows])
    metrics = own.assessment.model.metrics, boosting.assessment.model.metrics
    note = boosting_note(gap, *metrics, int(np.bincount(own.outcomes.truth).min()))
    return note, [boosting_grid(*metrics), Note(Phrase("scorecard.boosting_means"))]


def _over_time(inputs: ReportInputs, weights: Floats) -> tuple[Note, list[Block]] | None:
    """The saved card's scores need no target, so all the rows show their stability. AUC needs held-out rows."""
    tested = inputs.scored and (inputs.scored.forward or inputs.scored.validation)
    time: pl.Series | None = tested.plan.time if tested else find_time_column(inputs.X)
    if time is None or (periods := periods_of(time)) is None:
        return None
    with quietly():
        model, X = through_steps(inputs.model, inputs.X)
        card, table, truth = model.learned_.state, model._encode(X), encode_like(model._target, inputs.y)
        rows, outcomes = (tested.rows, tested.outcomes) if tested else _test_outcomes(model, table, truth, weights)
    scores, figures = card.scores(table.values), []
    for code in range(len(periods.names)):
        own, held_out = periods.codes == code, outcomes.take(periods.codes[rows] == code)
        is_enough = np.bincount(held_out.truth, minlength=2).min() >= _MIN_ROWS_OF_A_CLASS
        metrics = score_classes(held_out, card.bad_class, 1).metrics if is_enough else {}
        means = (float(np.average(each[own], weights=weights[own])) for each in (scores, truth == card.bad_class))
        mean_score, bad_rate = means
        figures.append(PeriodFigures(weights[own].sum(), mean_score, bad_rate, metrics.get("auc"), metrics.get("ks")))
    of_scores = stability_by_period(score_deciles(scores, weights, periods), weights, periods, 1)
    of_columns = {
        table.schema.features[one.feature].name: stability_by_period(
            one.bins.of(table.values[:, one.feature]), weights, periods, len(card.kept)
        )
        for one in card.kept
    }
    blocks = stability_blocks(periods, figures, of_scores, of_columns, is_forward=bool(tested))
    return stability_note(time.name, periods, of_scores, of_columns), blocks


def _test_outcomes(model: Any, table: Any, truth: Any, weights: Any) -> tuple[Any, Outcomes]:
    rows = np.flatnonzero(~np.isnan(truth))
    outcomes = model_outcomes(model, table.take(rows), truth[rows].astype(np.intp), model._target.labels)
    return rows, replace(outcomes, weights=weights[rows])
