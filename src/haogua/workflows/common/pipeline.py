"""Helpers that treat a single estimator and a `Pipeline` alike."""

import copy
from collections.abc import Sequence
from typing import Any

from haogua.display.blocks import Block, Note, Section
from haogua.display.working import Working
from haogua.errors import InputError
from haogua.phrases import Phrase
from haogua.tables.steps import steps_of


def final_predictor(model: Any) -> Any:
    """Return the final estimator, and raise if it has no `predict`, or has several targets."""
    last = steps_of(model)[-1]
    if not hasattr(last, "predict"):
        raise InputError("command.not_a_predictor", model=type(last).__name__)
    if getattr(last, "n_outputs_", 1) > 1:
        raise InputError("table.several_targets", name=repr(next(iter(last.by_target_))))
    return last


def transformed(steps: Sequence[Any], table: Any) -> Any:
    for step in steps:
        table = step.transform(table)
    return table


def through_steps(model: Any, table: Any) -> tuple[Any, Any]:
    """Return the final estimator, and the table as transformed by the steps before it."""
    *steps, last = steps_of(model)
    return last, transformed(steps, table)


def as_reported(model: Any, pos_label: object = None) -> Any:
    """Return a shallow copy without the p-values that earlier steps invalidate, and with `pos_label` if binary."""
    from haogua.estimators.linear.withheld_tests import reason_to_withhold, without_tests

    *steps, last = steps_of(model)
    reason = reason_to_withhold(steps)
    last = copy.copy(last) if reason is None else without_tests(last, reason)
    if pos_label is not None and len(last.classes_) == 2:
        last.set_positive_class(pos_label)
    return with_final_step(model, last)


def with_final_step(model: Any, last: Any) -> Any:
    if not hasattr(model, "steps"):
        return last
    other = copy.copy(model)
    at = max(at for at, (_, step) in enumerate(model.steps) if step not in (None, "passthrough"))
    name, step = model.steps[at]
    other.steps = [*model.steps[:at], (name, with_final_step(step, last)), *model.steps[at + 1 :]]
    return other


def step_sections(steps: Sequence[Any]) -> list[Block]:
    workings = [step.explain() for step in steps]
    return [Section(working.title, working.blocks) for working in workings]


def model_working(model: Any) -> Working:
    """Explain how each preprocessing step was fitted, and then the final estimator."""
    *steps, last = steps_of(as_reported(model))
    own: Working = last.explain()
    if not steps:
        return own
    final = Section(own.title, [*preprocessing_notes(model), *own.blocks])
    return Working(Phrase("prepare.steps_title"), [*step_sections(steps), final])


def preprocessing_notes(model: Any) -> list[Block]:
    """Return a note that the final estimator's working shows preprocessed values, if it does."""
    *steps, last = steps_of(model)
    return [Note(Phrase("prepare.sees_prepared"))] if steps and hasattr(last, "predict") else []
