"""The report on a model, section by section. `haogua fit` and `report` both come here."""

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
from haogua.explain.evaluation.baseline_tree import stand_in_blocks
from haogua.explain.evaluation.calibration import calibration_blocks, calibration_warning
from haogua.explain.evaluation.inspection import dependence_blocks, importance_blocks, leading_columns, weak_spots
from haogua.explain.evaluation.validation import forward_note, shuffled_note, unseen_levels_note
from haogua.explain.evaluation.working import Evaluation, cross_validated
from haogua.explain.evaluation.worst_rows import worst_row_blocks
from haogua.explain.table.description import column_grids
from haogua.phrases import Phrase
from haogua.storage.model_file import unpacked_size
from haogua.tables.profile.table import profile_table
from haogua.validation.inspection_results import Inspection
from haogua.workflows.common.pipeline import cautions, step_sections, steps_of
from haogua.workflows.report.scoring import Scored
from haogua.workflows.report.script import Script, UnwritableError

_MOST_WARNINGS_FIRST = 3
_MOST_COLUMNS_DESCRIBED = 100


@dataclass(frozen=True)
class Study:
    """A fitted model, a table, and what was learned of the one from rows of the other that it had not seen."""

    model: Any
    X: pl.DataFrame
    y: pl.Series
    row_numbers: NDArray[np.intp]
    """What the user calls each row of `X`."""
    evaluation: Evaluation
    inspection: Inspection
    method: list[Phrase]
    """How the rows were kept from the model."""
    findings: list[Block]
    scored: Scored | None = None
    """None where the model itself was scored, on other rows than its own."""
    caveats: list[Block] = field(default_factory=list)


def whole_report(study: Study, reading: Sequence[Block], reproduction: Sequence[Block]) -> Working:
    """The verdict first, then what it rests on, and last what only a specialist needs."""
    evaluation, inspection, last = study.evaluation, study.inspection, steps_of(study.model)[-1]
    assessment, own = evaluation.assessment, last.explain()
    comparison, own_blocks = [], list(own.blocks)
    if isinstance(last, AutoClassifier | AutoRegressor):
        # The comparison has its own place in the report. What remains is a section for each model that was kept.
        comparison, own_blocks = last.comparison_blocks(), [block for block in own.blocks if isinstance(block, Section)]
    simpler = stand_in_blocks(inspection.stand_in, assessment) if inspection.stand_in else []
    if simpler and study.scored is None:
        simpler.append(Note(Phrase("report.tree_had_other_rows")))
    weakest, weak_grid = weak_spots(inspection, assessment)
    numbers = [int(study.row_numbers[one.row]) for one in inspection.mistakes]
    sections = {
        "findings": [*warning_notes(study)[_MOST_WARNINGS_FIRST:], *filterfalse(_is_warning, study.findings)],
        "what_was_read": [*reading, _columns(study), *_preparation(study.model)],
        "comparison": comparison,
        "how_good": [*map(Note, study.method), *evaluation.scores, *_later_scores(study.scored)],
        "mistakes": [*evaluation.mistakes, *calibration_blocks(inspection.calibration, assessment), *weak_grid],
        "relies_on": [
            *importance_blocks(inspection, assessment, study.X.width),
            *dependence_blocks(inspection, assessment),
        ],
        "simpler": simpler,
        "worst": worst_row_blocks(inspection.mistakes, assessment, numbers),
    }
    working = [Note(Phrase("report.working_is_in_sample")), *cautions(study.model), *_size(study.model), *own_blocks]
    return Working(
        title(study),
        [
            *opening(study, _MOST_WARNINGS_FIRST),
            *weakest,
            *(Section(Phrase(f"report.{key}"), blocks) for key, blocks in sections.items() if blocks),
            Section(Phrase("report.working", model=own.title), [*working, _parameters(last)], folded=True),
            Section(Phrase("report.reproduce"), reproduction, folded=True),
        ],
    )


def title(study: Study) -> Phrase:
    return Phrase("report.title", target=study.y.name)


def opening(study: Study, most_warnings: int | None = None) -> list[Block]:
    """How good, against what baseline, how sure, and what to watch for."""
    blocks, last = [*study.evaluation.opening, *other_scores(study.scored), *study.caveats], steps_of(study.model)[-1]
    is_ahead, is_baseline = study.evaluation.assessment.is_ahead, False
    if isinstance(last, AutoClassifier | AutoRegressor):
        is_baseline = last.winner_ == "baseline"
        # Each fold ran its own search, so the folds may beat a baseline that the final search kept.
        mismatch = Note(Phrase("report.kept_baseline_alone"), "warning")
        blocks.append(mismatch if is_ahead and is_baseline else _winner(last))
        if threshold := last.threshold_note():
            blocks.append(Note(threshold))
    else:
        blocks.append(Note(Phrase("report.model_is", model=type(last).__name__)))
    if is_ahead and not is_baseline:
        blocks += leading_columns(study.inspection)
    return [*blocks, *warning_notes(study)[:most_warnings]]


def other_scores(scored: Scored | None) -> list[Note]:
    """How the other ways of holding rows out compare with the headline's."""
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


def warning_notes(study: Study) -> list[Note]:
    miscalibration = calibration_warning(study.inspection.calibration, study.evaluation.assessment)
    return [*filter(_is_warning, study.findings), *miscalibration]


def reproduction(script: Script, model: Any, note: Phrase, arguments: Mapping[str, str]) -> list[Block]:
    """Finish a script with the model's fit, and say where running it may not give the same model."""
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
    kinds = list(dict.fromkeys(type(member).__name__ for member in search.estimators_))
    key = "baseline" if not kinds else "blend" if len(kinds) > 1 else "one"
    return Note(Phrase(f"report.kept_{key}", models=kinds))


def _is_warning(block: Block) -> TypeGuard[Note]:
    return isinstance(block, Note) and block.tone == "warning"


def _later_scores(scored: Scored | None) -> list[Block]:
    if scored is None or scored.forward is None:
        return []
    return [Section(Phrase("report.later_scores"), cross_validated(scored.forward).scores, folded=True)]


def _columns(study: Study) -> Section:
    """Of a wide table, only the columns whose importance was tested."""
    is_wide = study.X.width > _MOST_COLUMNS_DESCRIBED
    columns = [column for column in study.X if not is_wide or column.name in study.inspection.reliance]
    target = [] if study.y.name in study.X.columns else [study.y]
    grids = column_grids(profile_table(pl.DataFrame([*target, *columns]), None, classify=False))
    blocks: list[Block] = [grid for grid in grids if isinstance(grid, Grid) and grid.key != "head"]
    if is_wide:
        blocks.append(Note(Phrase("report.some_described", shown=len(columns), columns=study.X.width)))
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
