"""The report's first screen, which the terminal shows too: how good the model is, what drives it, what it catches."""

from collections.abc import Sequence
from typing import TypeGuard

from haogua.display.blocks import Block, Note
from haogua.estimators.auto.estimators import AutoClassifier, AutoRegressor
from haogua.explain.auto.leaderboard import chosen_families
from haogua.explain.base.model_names import model_name
from haogua.explain.evaluation.calibration import calibration_warning
from haogua.explain.evaluation.drivers import driver_blocks, driver_charts
from haogua.explain.evaluation.gains import cost_note, gains_chart, gains_note
from haogua.explain.evaluation.validation import forward_note, shuffled_note, unseen_levels_note
from haogua.phrases import Phrase
from haogua.tables.steps import steps_of
from haogua.validation.scores import Assessment
from haogua.workflows.report.inputs import ReportInputs
from haogua.workflows.report.scorecard import card_opening, is_card
from haogua.workflows.report.scoring import ValidationResults

_CHARTS = 2


def summary(inputs: ReportInputs, max_warnings: int | None = None) -> list[Block]:
    """A model that isn't shown to beat the baseline, or that reads the answer off a leak, promises no gains."""
    assessment, last = inputs.evaluation.assessment, steps_of(inputs.model)[-1]
    if is_card(inputs):
        warnings = warning_notes(inputs)[:max_warnings]
        return [*card_opening(inputs), *other_scores(inputs.scored), *inputs.caveats, *warnings]
    is_constant = getattr(last, "winner_", None) == "baseline"
    blocks = [*inputs.evaluation.opening, *inputs.scope]
    if is_constant and assessment.is_ahead:
        # Each fold ran its own search, so the folds may beat a baseline that the final search kept.
        blocks.append(Note(Phrase("report.kept_baseline_alone"), "warning"))
    elif assessment.is_ahead:
        is_useful = assessment.comparison.beats_baseline
        charts = gains_chart(assessment) if is_useful else []
        charts += driver_charts(inputs.inspection, assessment, _CHARTS - len(charts))
        blocks += [*driver_blocks(inputs.inspection, assessment), *(gains_note(assessment) if is_useful else [])]
        blocks += [*cost_note(assessment), *charts]
    if not assessment.is_ahead or is_constant:
        blocks += cost_note(assessment)
    if isinstance(last, AutoClassifier | AutoRegressor) and (threshold := last.threshold_note()):
        blocks.append(Note(threshold))
    blocks += [*other_scores(inputs.scored), *inputs.caveats, *warning_notes(inputs)[:max_warnings]]
    return [*blocks, *([] if is_constant and assessment.is_ahead else [_model(last)]), *_more_scores(assessment)]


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
    return [*filter(is_warning, inputs.findings), *miscalibration]


def is_warning(block: Block) -> TypeGuard[Note]:
    return isinstance(block, Note) and block.tone == "warning"


def _model(last: object) -> Note:
    if not isinstance(last, AutoClassifier | AutoRegressor):
        return Note(Phrase("report.model_is", model=model_name(type(last).__name__)))
    kinds = chosen_families(last.learned_.state.leaderboard)
    key = "baseline" if not kinds else "blend" if len(kinds) > 1 else "one"
    return Note(Phrase(f"report.kept_{key}", models=kinds))


def _more_scores(assessment: Assessment) -> Sequence[Block]:
    metrics = assessment.model.metrics
    names = ("auc", "ks", "f1", "log_loss") if assessment.classes else ("mae", "rmse", "r2")
    if (metrics.get("auc") or 0) < 0.5:  # KS has no sign, and would make a backward ranking look good
        metrics = {**metrics, "ks": None}
    scores = [
        Phrase("report.score", name=Phrase(f"evaluation.{name}"), value=metrics[name])
        for name in names
        if metrics.get(name) is not None
    ]
    return [Note(Phrase("report.more_scores", scores=scores, rows=len(assessment.truth)))]
