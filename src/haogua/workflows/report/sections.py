"""Assembling the sections of the report, for both `haogua fit` and `hg.report`."""

from collections.abc import Mapping, Sequence
from itertools import filterfalse
from typing import Any

import numpy as np
import polars as pl

from haogua.display.blocks import Block, Code, Grid, GridColumn, Note, Section
from haogua.display.working import Working
from haogua.errors import ModelFileError
from haogua.estimators.auto.estimators import AutoClassifier, AutoRegressor
from haogua.explain.base.words import split_off_words
from haogua.explain.evaluation.baseline_tree import baseline_tree_blocks
from haogua.explain.evaluation.calibration import calibration_blocks
from haogua.explain.evaluation.inspection import dependence_blocks, importance_blocks, weak_spots
from haogua.explain.evaluation.working import cross_validated
from haogua.explain.evaluation.worst_rows import worst_row_blocks
from haogua.explain.table.description import column_grids
from haogua.phrases import Phrase
from haogua.storage.model_file import unpacked_size
from haogua.tables.profile.table import profile_table
from haogua.tables.steps import steps_of
from haogua.workflows.common.pipeline import preprocessing_notes, step_sections
from haogua.workflows.report.inputs import ReportInputs
from haogua.workflows.report.scorecard import card_audit, card_report, is_card
from haogua.workflows.report.scoring import ValidationResults
from haogua.workflows.report.script import Script, UnwritableError
from haogua.workflows.report.summary import is_warning, summary, warning_notes

_MAX_OPENING_WARNINGS = 3
_MAX_COLUMNS_DESCRIBED = 100


def whole_report(inputs: ReportInputs, reading: Sequence[Block], reproduction: Sequence[Block]) -> Working:
    """Lay out the report: a summary for whoever decides, and the audit folded below it."""
    evaluation, inspection, last = inputs.evaluation, inputs.inspection, steps_of(inputs.model)[-1]
    assessment, own = evaluation.assessment, last.explain()
    comparison, (own_blocks, words) = [], split_off_words(own.blocks)
    if isinstance(last, AutoClassifier | AutoRegressor):
        # The comparison has its own place in the report. What remains is a section for each model that was kept.
        comparison, own_blocks = last.comparison_blocks(), [block for block in own_blocks if isinstance(block, Section)]
    if card := card_report(inputs).sections:
        own_blocks = []  # the card is the report's subject, and so comes first
    simpler = baseline_tree_blocks(inspection.baseline_tree, assessment) if inspection.baseline_tree else []
    if simpler and inputs.scored is None:
        simpler.append(Note(Phrase("report.tree_had_other_rows")))
    weakest, weak = weak_spots(inspection, assessment)
    numbers = [int(inputs.row_numbers[one.row]) for one in inspection.mistakes]
    sections = {
        "how_good": [*map(Note, inputs.method), *evaluation.scores, *_forward_scores(inputs.scored)],
        "relies_on": [
            *importance_blocks(inspection, assessment, inputs.X.width),
            *words,
            *dependence_blocks(inspection, assessment),
        ],
        "acting": evaluation.gains,
        "simpler": simpler,
        "mistakes": [*weakest, *evaluation.mistakes, *calibration_blocks(inspection.calibration, assessment), *weak],
        "worst": worst_row_blocks(inspection.mistakes, assessment, numbers),
        "findings": [*warning_notes(inputs)[_MAX_OPENING_WARNINGS:], *filterfalse(is_warning, inputs.findings)],
        "what_was_read": [*reading, _columns(inputs), *_preparation(inputs.model)],
        "comparison": comparison,
    }
    sections = card_audit(inputs, sections) if card else sections
    preface = [Note(Phrase("report.working_is_in_sample")), *preprocessing_notes(inputs.model), *_size(inputs.model)]
    return Working(
        title(inputs),
        [
            *summary(inputs, _MAX_OPENING_WARNINGS),
            *card,
            *(Section(Phrase(f"report.{key}"), blocks, folded=True) for key, blocks in sections.items() if blocks),
            Section(Phrase("report.working", model=own.title), [*preface, *own_blocks, _parameters(last)], folded=True),
            Section(Phrase("report.reproduce"), reproduction, folded=True),
        ],
    )


def title(inputs: ReportInputs) -> Phrase:
    return Phrase("scorecard.report_title" if is_card(inputs) else "report.title", target=inputs.y.name)


def reproduction(script: Script, model: Any, note: Phrase, arguments: Mapping[str, str]) -> list[Block]:
    """Finish a script with the model's fit, and add notes on why running it may give a different model."""
    try:
        script.fit(model, arguments)
    except UnwritableError as error:
        return [Note(Phrase("report.unwritable", what=str(error)))]
    blocks: list[Block] = [Note(note), Code(str(script))]
    steps = steps_of(model)
    if any(not isinstance(getattr(step, "random_state", 0), int | np.integer) for step in steps):
        blocks.append(Note(Phrase("report.unseeded")))
    if isinstance(steps[-1], AutoClassifier | AutoRegressor) and steps[-1].time_limit is not None:
        blocks.append(Note(Phrase("report.time_limited")))
    return blocks


def _forward_scores(scored: ValidationResults | None) -> list[Block]:
    if scored is None or scored.forward is None:
        return []
    return [Section(Phrase("report.later_scores"), cross_validated(scored.forward).scores, folded=True)]


def _columns(inputs: ReportInputs) -> Section:
    """Summarise each column or, of a wide table, only those whose importance was tested."""
    is_wide = inputs.X.width > _MAX_COLUMNS_DESCRIBED
    columns = [column for column in inputs.X if not is_wide or column.name in inputs.inspection.importances]
    target = [] if inputs.y.name in inputs.X.columns else [inputs.y]
    grids = column_grids(profile_table(pl.DataFrame([*target, *columns]), None, classify=False))
    blocks: list[Block] = [grid for grid in grids if isinstance(grid, Grid) and grid.key != "head"]
    if is_wide:
        blocks.append(Note(Phrase("report.some_described", shown=len(columns), columns=inputs.X.width)))
    return Section(Phrase("report.columns"), blocks, folded=True)


def _preparation(model: Any) -> list[Block]:
    steps = steps_of(model)[:-1]
    blocks: list[Block] = [Note(Phrase("report.steps_in_folds"))]
    for step in steps:
        foreign = Note(Phrase("report.foreign_step", step=type(step).__name__))
        blocks += step_sections([step]) if hasattr(step, "explain") else [foreign]
    return [Section(Phrase("report.prepared"), blocks)] if steps else []


def _size(model: Any) -> list[Block]:
    try:
        return [Note(Phrase("report.size", size=1 + unpacked_size(model) // 1024))]
    except ModelFileError:  # it has a step from another library
        return []


def _parameters(last: Any) -> Grid:
    settings = last.get_params(deep=False)
    columns = [
        GridColumn("parameter", Phrase("report.parameter"), list(settings)),
        GridColumn("value", Phrase("report.value"), [" ".join(repr(value).split()) for value in settings.values()]),
    ]
    return Grid("parameters", Phrase("report.parameters"), columns, len(settings))
