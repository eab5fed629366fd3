"""A model's answers for a table, as columns to set beside the table's own."""

import itertools
import warnings
from typing import Any

import polars as pl

from haogua.errors import HaoguaWarning


def prediction_columns(model: Any, frame: pl.DataFrame) -> pl.DataFrame:
    """`prediction`, and for a classifier a `probability_<class>` for each class."""
    predicted = model.predict(frame)
    columns = {"prediction": predicted.tolist() if predicted.dtype == object else predicted}
    if hasattr(model, "predict_proba"):
        with warnings.catch_warnings(action="ignore", category=HaoguaWarning):  # `predict` has just given them
            probabilities = model.predict_proba(frame)
        columns |= {f"probability_{label}": probabilities[:, code] for code, label in enumerate(model.classes_)}
    return pl.DataFrame(columns)


def beside_input(table: pl.DataFrame, answers: pl.DataFrame) -> pl.DataFrame:
    """The table, then the answers. As with files, the newest takes a name and its older holder gets a number."""
    clashing = [name for name in answers.columns if name in table.columns]
    if clashing:
        taken = {*table.columns, *answers.columns}
        number = next(n for n in itertools.count(1) if taken.isdisjoint(f"{name}_{n}" for name in clashing))
        renamed = {name: f"{name}_{number}" for name in clashing}
        table = table.rename(renamed)
        warning = HaoguaWarning("command.columns_renamed", old=clashing, new=list(renamed.values()))
        warnings.warn(warning, stacklevel=2)
    return table.hstack(answers)
