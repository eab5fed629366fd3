"""Assembling the sections of the report, for both `haogua fit` and `hg.report`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import filterfalse
from typing import Any, TypeGuard

import numpy as np
import polars as pl
from numpy.typing import NDArray

from haogua.display.blocks import Block, Code, Grid, GridColumn, Note, Section
from haogua.display.working import Working
from haogua.errors import ModelFileError
from haogua.estimators.auto.estimators import AutoClassifier, AutoRegressor
from haogua.explain.auto.leaderboard import chosen_families
from haogua.explain.base.model_names import model_name
from haogua.explain.base.words import split_off_words
from haogua.explain.evaluation.baseline_tree import baseline_tree_blocks
from haogua.explain.evaluation.calibration import calibration_blocks, calibration_warning
from haogua.explain.evaluation.inspection import dependence_blocks, importance_blocks, leading_columns, weak_spots
from haogua.explain.evaluation.validation import forward_note, shuffled_note, unseen_levels_note
from haogua.explain.evaluation.working import Evaluation, cross_validated
from haogua.explain.evaluation.worst_rows import worst_row_blocks
from haogua.explain.table.description import column_grids
from haogua.phrases import Phrase
from haogua.storage.model_file import unpacked_size
from haogua.tables.profile.table import profile_table
from haogua.tables.steps import steps_of
from haogua.validation.inspection_results import Inspection
from haogua.workflows.common.pipeline import preprocessing_notes, step_sections
from haogua.workflows.report.scoring import ValidationResults
from haogua.workflows.report.script import Script, UnwritableError

_MAX_OPENING_WARNINGS = 3
_MAX_COLUMNS_DESCRIBED = 100


@dataclass(frozen=True)
class ReportInputs:
    """The inputs of a report: a fitted model, its table and its out-of-fold results."""

    model: Any
    X: pl.DataFrame
    y: pl.Series
    row_numbers: NDArray[np.intp]
    """The number by which the user knows each row of `X`."""
    evaluation: Evaluation
    inspection: Inspection
    method: list[Phrase]
    """Sentences that describe how rows were held out."""
    findings: list[Block]
    scored: ValidationResults | None = None
    """None with `held_out=True`, where the model itself was scored on a test set."""
    caveats: list[Block] = field(default_factory=list)


def whole_report(inputs: ReportInputs, reading: Sequence[Block], reproduction: Sequence[Block]) -> Working:
    """Lay out the report: the verdict, then the evidence for it, and last the technical details."""
    evaluation, inspection, last = inputs.evaluation, inputs.inspection, steps_of(inputs.model)[-1]
    assessment, own = evaluation.assessment, last.explain()
    comparison, (own_blocks, words) = [], split_off_words(own.blocks)
    if isinstance(last, AutoClassifier | AutoRegressor):
        # The comparison has its own place in the report. What remains is a section for each model that was kept.
        comparison, own_blocks = last.comparison_blocks(), [block for block in own_blocks if isinstance(block, Section)]
    simpler = baseline_tree_blocks(inspection.baseline_tree, assessment) if inspection.baseline_tree else []
    if simpler and inputs.scored is None:
        simpler.append(Note(Phrase("report.tree_had_other_rows")))
    weakest, weak_grid = weak_spots(inspection, assessment)
    numbers = [int(inputs.row_numbers[one.row]) for one in inspection.mistakes]
    sections = {
        "findings": [*warning_notes(inputs)[_MAX_OPENING_WARNINGS:], *filterfalse(_is_warning, inputs.findings)],
        "what_was_read": [*reading, _columns(inputs), *_preparation(inputs.model)],
        "comparison": comparison,
        "how_good": [*map(Note, inputs.method), *evaluation.scores, *_forward_scores(inputs.scored)],
        "mistakes": [*evaluation.mistakes, *calibration_blocks(inspection.calibration, assessment), *weak_grid],
        "relies_on": [
            *importance_blocks(inspection, assessment, inputs.X.width),
            *words,
            *dependence_blocks(inspection, assessment),
        ],
        "simpler": simpler,
        "worst": worst_row_blocks(inspection.mistakes, assessment, numbers),
    }
    preface = [Note(Phrase("report.working_is_in_sample")), *preprocessing_notes(inputs.model), *_size(inputs.model)]
    return Working(
        title(inputs),
        [
            *opening(inputs, _MAX_OPENING_WARNINGS),
            *weakest,
            *(Section(Phrase(f"report.{key}"), blocks) for key, blocks in sections.items() if blocks),
            Section(Phrase("report.working", model=own.title), [*preface, *own_blocks, _parameters(last)], folded=True),
            Section(Phrase("report.reproduce"), reproduction, folded=True),
        ],
    )


def title(inputs: ReportInputs) -> Phrase:
    return Phrase("report.title", target=inputs.y.name)


def opening(inputs: ReportInputs, max_warnings: int | None = None) -> list[Block]:
    """Return the verdict: the score with its interval and baseline, the model, its leading columns, and warnings."""
    blocks = [*inputs.evaluation.opening, *other_scores(inputs.scored), *inputs.caveats]
    last, is_ahead, is_baseline = steps_of(inputs.model)[-1], inputs.evaluation.assessment.is_ahead, False
    if isinstance(last, AutoClassifier | AutoRegressor):
        is_baseline = last.winner_ == "baseline"
        # Each fold ran its own search, so the folds may beat a baseline that the final search kept.
        mismatch = Note(Phrase("report.kept_baseline_alone"), "warning")
        blocks.append(mismatch if is_ahead and is_baseline else _winner(last))
        if threshold := last.threshold_note():
            blocks.append(Note(threshold))
    else:
        blocks.append(Note(Phrase("report.model_is", model=model_name(type(last).__name__))))
    if is_ahead and not is_baseline:
        blocks += leading_columns(inputs.inspection)
    return [*blocks, *warning_notes(inputs)[:max_warnings]]


def other_scores(scored: ValidationResults | None) -> list[Note]:
    """Return notes that compare the other validation splits with the headline score."""
    if scored is None:
        return []
    main, time, notes = scored.validation.assessment, scored.validation.plan.time, []
    if (own := scored.unseen_levels) and own.plan.group is not None:
        notes.append(unseen_levels_note(own.assessment, main, own.plan.group.name))
    if (own := scored.shuffled) and time is not None:
        notes.append(shuffled_note(own.assessment, main, time.name))
    if (own := scored.forward) and own.plan.time is not None:
        notes.append(forward_note(own.assessment, own.plan.time.name, str(own.start)))
    return notes


def warning_notes(inputs: ReportInputs) -> list[Note]:
    miscalibration = calibration_warning(inputs.inspection.calibration, inputs.evaluation.assessment)
    return [*filter(_is_warning, inputs.findings), *miscalibration]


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


def _winner(search: AutoClassifier | AutoRegressor) -> Note:
    kinds = chosen_families(search.learned_.state.leaderboard)
    key = "baseline" if not kinds else "blend" if len(kinds) > 1 else "one"
    return Note(Phrase(f"report.kept_{key}", models=kinds))


def _is_warning(block: Block) -> TypeGuard[Note]:
    return isinstance(block, Note) and block.tone == "warning"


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
