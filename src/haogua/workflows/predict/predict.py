"""A model's predictions as columns to append to the input table."""

import itertools
from typing import Any

import polars as pl
from sklearn.base import is_clusterer, is_regressor

from haogua.errors import HaoguaWarning, InputError, quietly, warn
from haogua.estimators.base.intervals import conformal_interval
from haogua.workflows.common.pipeline import final_predictor, through_steps


def prediction_columns(model: Any, frame: pl.DataFrame, level: float | None = None) -> pl.DataFrame:
    """Return `prediction`, each `probability_<class>`, a card's `score`, and an interval at `level`."""
    predictor = final_predictor(model)
    if level is not None and not 0 < level < 1:
        raise InputError("command.bad_level", level=level)
    if level is not None and not is_regressor(predictor):
        raise InputError("command.no_class_intervals", model=type(predictor).__name__)
    model, frame = through_steps(model, frame)
    predicted = model.predict(frame)
    name = "cluster" if is_clusterer(model) else "prediction"
    columns = {name: predicted.tolist() if predicted.dtype == object else predicted}
    with quietly():  # `predict` has just given the same warnings
        if hasattr(model, "predict_proba"):
            probabilities = model.predict_proba(frame)
            labels = getattr(model, "classes_", range(probabilities.shape[1]))
            columns |= {f"probability_{label}": probabilities[:, code] for code, label in enumerate(labels)}
        if hasattr(model, "points"):
            columns["score"] = model.points(frame)
        if level is not None:
            columns["prediction_low"], columns["prediction_high"] = _interval(model, frame, predicted, level).T
    return pl.DataFrame(columns)


def _interval(model: Any, frame: pl.DataFrame, predicted: Any, level: float) -> Any:
    """The model's own interval, if it has one. A forest with monotonic constraints has no quantiles."""
    if hasattr(model, "predict_interval"):
        return model.predict_interval(frame, level=level)
    if hasattr(model, "predict_quantiles") and model.monotonic_cst is None:
        return model.predict_quantiles(frame, [(1 - level) / 2, (1 + level) / 2])
    return conformal_interval(model, predicted, level)


def beside_input(table: pl.DataFrame, predictions: pl.DataFrame) -> pl.DataFrame:
    """Append `predictions` to the table. An input column with a clashing name gets a numbered one."""
    clashing = [name for name in predictions.columns if name in table.columns]
    if clashing:
        taken = {*table.columns, *predictions.columns}
        number = next(n for n in itertools.count(1) if taken.isdisjoint(f"{name}_{n}" for name in clashing))
        renamed = {name: f"{name}_{number}" for name in clashing}
        table = table.rename(renamed)
        warning = HaoguaWarning("command.columns_renamed", old=clashing, new=list(renamed.values()))
        warn(warning, stacklevel=2)
    return table.hstack(predictions)
