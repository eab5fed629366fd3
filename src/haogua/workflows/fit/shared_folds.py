"""Run half of the outer folds of a model search in a second process. The models are the same in either process.

Fits on a small table mostly hold Python's global interpreter lock, so threads can't speed them up.
"""

import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import polars as pl

from haogua.distributed.tasks import has_cluster
from haogua.tables.steps import steps_of
from haogua.validation.cross_validation import fit_on_fold
from haogua.validation.folds import FoldPlan, Positions
from haogua.workflows.fit.second_process import SecondProcess

# Above this the threads of one process are as quick.
_MAX_CELLS = 30_000


def share_folds(
    second: SecondProcess, estimator: Any, X: pl.DataFrame, y: pl.Series, plan: FoldPlan
) -> Callable[[Positions], Any] | None:
    """Send the later half of the folds to `second`, if that is faster, and return a `fit` for `cross_validate`."""
    # Under a time limit, each fit should have the machine to itself.
    is_faster = X.height * X.width <= _MAX_CELLS and steps_of(estimator)[-1].time_limit is None and not has_cluster()
    fit_here = partial(fit_on_fold, estimator, X, y, plan)
    searched = plan.splits[: plan.n_searched]
    handed_over = [split.training for split in searched[len(searched) // 2 :]]
    if is_faster:
        second.run(map, fit_here, handed_over)
    second.run(sys.exit)  # which frees its memory

    def fit(training: Positions) -> Any:
        model = second.result() if any(training is rows for rows in handed_over) else None
        return fit_here(training) if model is None else model

    return fit if is_faster else None
