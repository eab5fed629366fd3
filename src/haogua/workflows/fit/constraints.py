"""`--increasing` and `--decreasing`, as the model's `monotonic_cst`."""

from collections.abc import Callable, Sequence
from typing import Any

import polars as pl

from haogua.errors import InputError
from haogua.estimators.catalogue import MODELS, estimator_class
from haogua.phrases import Phrase
from haogua.tables.levels import level_text
from haogua.tables.target import encode_classes
from haogua.workflows.common.labelled import LabelledTable
from haogua.workflows.common.names import check_columns
from haogua.workflows.common.recipe import Recipe


def constrain(
    model: Any, recipe: Recipe, data: LabelledTable, positive: object, on_note: Callable[[Phrase], None]
) -> None:
    """Give an unfitted model the recipe's constraints, and state each direction in a note."""
    directions = dict.fromkeys(recipe.increasing, 1) | dict.fromkeys(recipe.decreasing, -1)
    if not directions:
        return
    _check(model, recipe, data, list(directions))
    # The options are about the positive class, and `monotonic_cst` about the second.
    sign = -1 if _is_first_of_two(positive, data.y) else 1
    model.set_params(monotonic_cst={name: sign * direction for name, direction in directions.items()})
    what = (
        Phrase("command.the_prediction")
        if positive is None
        else Phrase("command.chance_of", label=level_text(positive))
    )
    for key, names in ("increasing", recipe.increasing), ("decreasing", recipe.decreasing):
        if names:
            data.notes.append(Phrase(f"command.{key}", what=what, columns=list(names)))
            on_note(data.notes[-1])


def _is_first_of_two(label: object, y: pl.Series) -> bool:
    return label is not None and encode_classes(y, y.name)[0].labels[:-1] == (label,)


def _check(model: Any, recipe: Recipe, data: LabelledTable, names: Sequence[str]) -> None:
    check_columns(names, data.table.columns)
    if unused := [name for name in names if name not in data.X.columns]:
        raise InputError("command.constraint_on_unused", columns=unused)
    if both := [name for name in recipe.increasing if name in recipe.decreasing]:
        raise InputError("command.both_directions", columns=both)
    if not hasattr(model, "monotonic_cst"):
        classes = {name: estimator_class(tasks[data.task]) for name, tasks in MODELS.items() if data.task in tasks}
        able = [name for name, cls in classes.items() if hasattr(cls(), "monotonic_cst")]
        raise InputError("command.takes_no_constraints", name=recipe.model, others=", ".join(able))
    steps = [f"--{step}" for step in ("outliers", "impute", "select") if getattr(recipe.steps, step)]
    if others := steps + ["--set monotonic_cst"] * (model.monotonic_cst is not None):
        raise InputError("command.constraints_with", option=others[0])
