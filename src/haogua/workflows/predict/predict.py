"""A model's answers for a table, as columns to set beside the table's own."""

import itertools
from typing import Any

import polars as pl
from sklearn.base import is_clusterer

from haogua.errors import HaoguaWarning, InputError, quietly, warn
from haogua.workflows.common.pipeline import predictor_in, through_steps


def prediction_columns(model: Any, frame: pl.DataFrame, level: float | None = None) -> pl.DataFrame:
    """`prediction`; for a classifier, each `probability_<class>`; and for a `level`, the ends of that interval."""
    predictor = predictor_in(model)
    if level is not None and not 0 < level < 1:
        raise InputError("command.bad_level", level=level)
    if level is not None and not (hasattr(predictor, "predict_interval") or hasattr(predictor, "predict_quantiles")):
        raise InputError("command.no_intervals", model=type(predictor).__name__)
    model, frame = through_steps(model, frame)
    predicted = model.predict(frame)
    name = "cluster" if is_clusterer(model) else "prediction"
    columns = {name: predicted.tolist() if predicted.dtype == object else predicted}
    with quietly():  # `predict` has just given them
        if hasattr(model, "predict_proba"):
            probabilities = model.predict_proba(frame)
            labels = getattr(model, "classes_", range(probabilities.shape[1]))
            columns |= {f"probability_{label}": probabilities[:, code] for code, label in enumerate(labels)}
        if level is not None:
            columns["prediction_low"], columns["prediction_high"] = _interval(model, frame, level).T
    return pl.DataFrame(columns)


def _interval(model: Any, frame: pl.DataFrame, level: float) -> Any:
    if hasattr(model, "predict_interval"):
        return model.predict_interval(frame, level=level)
    return model.predict_quantiles(frame, [(1 - level) / 2, (1 + level) / 2])


def beside_input(table: pl.DataFrame, answers: pl.DataFrame) -> pl.DataFrame:
    """The table, then the answers. As with files, the newest takes a name and its older holder gets a number."""
    clashing = [name for name in answers.columns if name in table.columns]
    if clashing:
        taken = {*table.columns, *answers.columns}
        number = next(n for n in itertools.count(1) if taken.isdisjoint(f"{name}_{n}" for name in clashing))
        renamed = {name: f"{name}_{number}" for name in clashing}
        table = table.rename(renamed)
        warning = HaoguaWarning("command.columns_renamed", old=clashing, new=list(renamed.values()))
        warn(warning, stacklevel=2)
    return table.hstack(answers)
