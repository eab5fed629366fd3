"""A comparison's outer folds, shared with a second process. A model doesn't depend on which process fits it."""

import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import polars as pl

from haogua.distributed.tasks import has_cluster
from haogua.validation.cross_validation import fit_on_fold
from haogua.validation.folds import FoldPlan, Positions
from haogua.workflows.common.pipeline import steps_of
from haogua.workflows.fit.second_process import SecondProcess

# Above this the threads of one process are as quick.
_MAX_CELLS = 30_000


def share_folds(
    second: SecondProcess, estimator: Any, X: pl.DataFrame, y: pl.Series, plan: FoldPlan
) -> Callable[[Positions], Any] | None:
    """Hand over the later half of the fits, where that pays, and return the `fit` for `cross_validate`."""
    # Under a time limit, each fit should have the machine to itself.
    pays = X.height * X.width <= _MAX_CELLS and steps_of(estimator)[-1].time_limit is None and not has_cluster()
    fit_here = partial(fit_on_fold, estimator, X, y, plan)
    handed_over = [split.training for split in plan.splits[len(plan.splits) // 2 :]]
    if pays:
        second.run(map, fit_here, handed_over)
    second.run(sys.exit)  # which frees its memory

    def fit(training: Positions) -> Any:
        model = second.result() if any(training is rows for rows in handed_over) else None
        return fit_here(training) if model is None else model

    return fit if pays else None
