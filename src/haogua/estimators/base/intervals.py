"""Conformal prediction intervals for a regressor that has held-out errors."""

import math
from dataclasses import replace
from typing import Any

from haogua.algorithms.arrays import Floats
from haogua.algorithms.data.conformal import held_out_errors
from haogua.errors import InputError
from haogua.estimators.base.parameters import real

_LEVEL = real("(0, 1)")


def check_level(level: Any) -> None:
    if not _LEVEL.accepts(level):
        raise InputError("linear.bad_level", level=repr(level))


def keep_held_out_errors(model: Any, predictions: Floats, truth: Floats, weights: Floats, all_targets: Floats) -> None:
    model.learned_ = replace(model.learned_, held_out_errors=held_out_errors(predictions, truth, weights, all_targets))


def conformal_interval(model: Any, predictions: Floats, level: float) -> Floats:
    """Each prediction's low and high end."""
    check_level(level)
    if (errors := getattr(getattr(model, "learned_", None), "held_out_errors", None)) is None:
        raise InputError("command.no_intervals", model=type(model).__name__)
    if level > errors.highest_level + 1e-12:
        needed = math.ceil(2 / (1 - level) - 1 - 1e-9)
        raise InputError("command.too_few_errors", level=level, rows=len(errors.errors), needed=needed)
    bounds: Floats = errors.interval(predictions, level)
    return bounds
