"""Building the `Pipeline` that `fit` cross-validates: the preprocessing steps from the options, then the model."""

from typing import Any

import polars as pl
from sklearn.pipeline import make_pipeline

from haogua.errors import InputError
from haogua.estimators.auto.estimators import AutoClassifier
from haogua.estimators.catalogue import Task, estimator_class
from haogua.tables.cells import CodedCells, as_coded
from haogua.tables.frames import as_series, source_of
from haogua.tables.inference import chosen_columns
from haogua.workflows.common.models import selector_for
from haogua.workflows.common.recipe import Steps
from haogua.workflows.common.step_options import outlier_parameters, scale_parameters


def assemble(model: Any, steps: Steps, X: pl.DataFrame, task: Task, seed: int) -> tuple[Any, pl.DataFrame]:
    """Return the unfitted estimator, a `Pipeline` only if a step precedes the model, and the table to fit it on."""
    if task != "classify" and (steps.resample or steps.impute == "class_mean"):
        raise InputError("command.needs_classes", option="--resample" if steps.resample else "--impute class_mean")
    before = []
    if steps.outliers is not None:
        before.append(estimator_class("OutlierSmoother")(**outlier_parameters(steps.outliers)))
    if steps.impute is not None:
        before.append(estimator_class("Imputer")(steps.impute, skip_complete=True, random_state=seed))
    if steps.scale is not None:
        before.append(estimator_class("Scaler")(**scale_parameters(steps.scale)))
    if steps.select is not None:
        before.append(selector_for(steps.select, task, seed))
        if hasattr(model, "ignore_absent") and (priors := model.priors):
            # The selector may drop a column that has a prior. A name that no column has is still a mistake.
            columns = ("intercept", *X.columns)
            terms = tuple(name + mark for name in X.columns for mark in "=.")
            if unknown := [name for name in priors if name not in columns and not name.startswith(terms)]:
                raise InputError("command.prior_for_no_column", name=unknown[0], columns=X.columns)
            model.set_params(ignore_absent=True)
    if before and getattr(model, "categorical", None) is not None:
        # Declare the categories in the table: the steps need them too, and a selector may drop a listed column.
        X = _with_categories(X, model.categorical)
        model.set_params(categorical=None)
    if steps.resample is not None and isinstance(model, AutoClassifier):
        model.set_params(resample=steps.resample)  # so that the search never validates on resampled rows
    elif steps.resample is not None:
        model = estimator_class("ResampledClassifier")(model, method=steps.resample, random_state=seed)
    return make_pipeline(*before, model) if before else model, X


def _with_categories(X: pl.DataFrame, categorical: Any) -> pl.DataFrame:
    source, columns = source_of(X), X.get_columns()
    for position in chosen_columns(source, categorical, "categorical"):
        cells = as_coded(source.cells(position))
        columns[position] = as_series(CodedCells(cells.codes, cells.distinct, declared=True), source.names[position])
    return pl.DataFrame(columns)
