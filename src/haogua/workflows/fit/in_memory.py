"""`fit` for a table that one machine holds."""

import itertools
import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl
from sklearn.base import clone

from haogua.errors import InputError
from haogua.phrases import Phrase
from haogua.validation.cross_validation import check_scoring
from haogua.validation.folds import fit_arguments
from haogua.workflows.common.labelled import (
    options_for,
    read_labelled,
    without,
)
from haogua.workflows.common.models import AUTO_MODEL, build_model
from haogua.workflows.common.pipeline import as_reported
from haogua.workflows.common.recipe import Progress, Recipe
from haogua.workflows.fit.assembly import assemble
from haogua.workflows.fit.result import FitResult
from haogua.workflows.fit.search_options import check_search, steer_search
from haogua.workflows.fit.second_process import SecondProcess
from haogua.workflows.fit.shared_folds import share_folds
from haogua.workflows.prepare.describe import findings
from haogua.workflows.report.scoring import Scorer


def fit_in_memory(source: Any, recipe: Recipe, progress: Progress, second: SecondProcess) -> FitResult:
    on_note, on_stage = progress
    on_stage(Phrase("command.reading"), 0, 1)
    read = read_labelled(source, recipe, on_note)
    X, y, task, notes, structure = read.X, read.y, read.task, read.notes, read.structure
    estimator = build_model(recipe.model, task, recipe.settings, recipe.seed, recipe.priors)
    check_search(recipe.model, task, recipe.metric, recipe.time_limit)
    if recipe.metric and recipe.model != AUTO_MODEL:
        notes.append(Phrase("folds.metric_only_scores", name=recipe.model))
        on_note(notes[-1])
    if getattr(estimator, "priors", None) and recipe.steps.scale:
        raise InputError("command.priors_after_steps")
    if recipe.steps.scale and getattr(estimator, "scale", False):
        notes.append(Phrase("command.scales_again"))
        on_note(notes[-1])
    estimator, X = assemble(estimator, recipe.steps, X, task, recipe.seed)
    positive = check_scoring(estimator, y, recipe.positive, recipe.beta)

    scoring = {"pos_label": recipe.positive, "beta": recipe.beta, "metric": recipe.metric}
    scorer = Scorer(estimator, X, y, structure, recipe.seed, scoring)
    plans = scorer.plan()
    if recipe.model == AUTO_MODEL:
        # Besides the folds: the final fit, which is made again if the forward test decides.
        n_searches = plans.n_fits + 1 + (plans.forward is not None)
        steer_search(estimator, recipe.metric, recipe.time_limit, n_searches, positive, recipe.beta)
    stages, fits = plans.n_fits + 2, itertools.count(1)
    shared_fit = share_folds(second, estimator, X, y, plans.main) if recipe.model == AUTO_MODEL else None

    def fitted(time: pl.Series | None) -> Any:
        return clone(estimator).fit(X, y, **fit_arguments(estimator, structure.groups_to_fit(X.height), time))

    def on_fit() -> None:
        on_stage(Phrase("command.validating", number=(number := next(fits)), total=plans.n_fits), number, stages)

    # On all rows first, so that an error's row number is the table's and not a fold's.
    on_stage(Phrase("command.fitting"), 0, stages)
    model = fitted(plans.main.time)
    found = findings(without(read.table, recipe.drop), recipe.target, task, structure, plans.main.groups, read.left_out)
    scored = scorer.score(plans, model, found.leaks, fit=shared_fit, on_fit=on_fit)
    on_stage(Phrase("command.reporting"), stages - 1, stages)
    if scored.shuffled and fit_arguments(estimator, None, structure.time):
        model = fitted(structure.time)
    model = as_reported(model, positive)
    model.reading_ = read.reading
    options = replace(options_for(recipe), target=None if read.has_target.all() else recipe.target)
    scored.lend_answers(model)
    name = Path(source).name if isinstance(source, str | os.PathLike) else None
    return FitResult(recipe, name, options, read._replace(X=X), found.blocks, model, scored)
