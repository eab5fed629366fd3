"""`fit` for a table that fits in one machine's memory."""

import itertools
import os
import time
from pathlib import Path
from typing import Any

from haogua.errors import InputError
from haogua.phrases import Phrase
from haogua.storage.model_file import keep_reading
from haogua.tables.free_text.detection import with_declared_text
from haogua.tables.steps import steps_of
from haogua.validation.cross_validation import check_scoring
from haogua.validation.folds import fit_arguments
from haogua.workflows.common.columns import without
from haogua.workflows.common.labelled import read_labelled
from haogua.workflows.common.models import AUTO_MODEL
from haogua.workflows.common.recipe import Progress, Recipe
from haogua.workflows.common.shaping import check_takes_weights, unweighted_steps
from haogua.workflows.fit.assembly import assemble
from haogua.workflows.fit.constraints import constrain
from haogua.workflows.fit.costs import checked_costs
from haogua.workflows.fit.for_export import cost_note, size_note, without_free_text
from haogua.workflows.fit.result import FitResult
from haogua.workflows.fit.scorecard import configure_card
from haogua.workflows.fit.second_process import SecondProcess
from haogua.workflows.fit.shared_folds import share_folds
from haogua.workflows.fit.stages import (
    checked_model,
    configure_search,
    model_to_save,
    table_findings,
    with_positive_class,
)
from haogua.workflows.report.scoring import Validator


def fit_in_memory(source: Any, recipe: Recipe, progress: Progress, second: SecondProcess) -> FitResult:
    (on_note, on_stage), started = progress, time.time()
    on_stage(Phrase("command.reading"), 0, 1)
    data = read_labelled(source, recipe, on_note)
    recipe = with_positive_class(recipe, data)
    every_column = data.X
    if recipe.export_to:
        data = without_free_text(data, recipe.export_to, on_note)
    estimator, y, structure = checked_model(recipe, data.task), data.y, data.structure
    if recipe.metric and recipe.model != AUTO_MODEL:
        data.notes.append(Phrase("folds.metric_only_scores", name=recipe.model))
        on_note(data.notes[-1])
    if getattr(estimator, "priors", None) and recipe.steps.scale:
        raise InputError("command.priors_after_steps")
    if recipe.steps.scale and getattr(estimator, "scale", False):
        data.notes.append(Phrase("command.scales_again"))
        on_note(data.notes[-1])
    positive = check_scoring(estimator, y, recipe.positive, recipe.beta, data.weights)
    check_takes_weights(estimator, data.weights)
    scoring = recipe.scoring | {"costs": checked_costs(recipe, estimator, y)}
    data = configure_card(estimator, recipe, data, positive, on_note)
    directions = list[Phrase]()  # stated only once the model has accepted them
    constrain(estimator, recipe, data, positive, directions.append)
    estimator, X = assemble(estimator, recipe.steps, data.X, data.task, recipe.seed)
    if data.weights is not None and (note := unweighted_steps(steps_of(estimator))):
        data.notes.append(note)
        on_note(note)

    validator = Validator(estimator, with_declared_text(X), y, structure, recipe.seed, scoring, data.weights)
    plans, shared_fit = validator.plan(), None
    if recipe.model == AUTO_MODEL:
        configure_search(steps_of(estimator)[-1], recipe, plans, time.time() - started, positive)
        shared_fit = share_folds(second, estimator, validator.X, y, plans.main)
    stages, fits = plans.n_fits + 2, itertools.count(1)

    def on_fit() -> None:
        on_stage(Phrase("command.validating", number=(number := next(fits)), total=plans.n_fits), number, stages)

    # On all rows first, so that an error's row number is the table's and not a fold's.
    on_stage(Phrase("command.fitting"), 0, stages)
    model = validator.fit_all_rows(plans.main.time)
    if recipe.export_to:
        keep_reading(model, data.reading)
        size_note(model, recipe.export_to)  # a refusal shouldn't wait for the folds
    if recipe.export_to and recipe.model == AUTO_MODEL:
        text = without(every_column, X.columns)
        data.notes.append(cost_note(model, validator, X.hstack(text.get_columns()), recipe.export_to, plans.main.time))
        on_note(data.notes[-1])
    for note in directions:
        on_note(note)
    found = table_findings(recipe, data, plans.main)
    scored = validator.score(plans, model, found.leaks, fit=shared_fit, on_fit=on_fit)
    on_stage(Phrase("command.reporting"), stages - 1, stages)
    if scored.shuffled and fit_arguments(estimator, None, structure.time):
        model = validator.fit_all_rows(structure.time)
    model = model_to_save(model, positive, data, scored, recipe.reading.numbers)
    name = Path(source).name if isinstance(source, str | os.PathLike) else None
    return FitResult(recipe, name, data._replace(X=X), found.blocks, model, scored)
