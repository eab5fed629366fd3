"""`haogua select`: feature selection on a file."""

import os
from collections.abc import Callable
from dataclasses import dataclass

import polars as pl

from haogua.display.blocks import Note
from haogua.display.working import Working
from haogua.errors import InputError
from haogua.phrases import Phrase
from haogua.validation.folds import fit_arguments
from haogua.workflows.common.labelled import read_labelled
from haogua.workflows.common.models import selector_for
from haogua.workflows.common.names import check_name
from haogua.workflows.common.recipe import Recipe
from haogua.workflows.common.shaping import check_takes_weights, shaping_section


@dataclass(frozen=True)
class Selected:
    """The result of `select`. `table` has every row, with the kept columns and the target in their original order."""

    kept: list[str]
    dropped: list[str]
    table: pl.DataFrame
    working: Working


def select_from_file(
    path: str | os.PathLike[str], recipe: Recipe, method: str, keep: int | None, on_note: Callable[[Phrase], None]
) -> Selected:
    """Select among the columns that `fit` would use. The recipe's `settings` are the selector's parameters."""
    parameters = list(selector_for(method, "classify", 0).get_params())
    for key in recipe.settings:
        check_name(key, parameters, "selection.unknown_setting")
    if keep is not None and "n_features_to_select" not in parameters:
        raise InputError("selection.cannot_count", method=method)
    count = {} if keep is None else {"n_features_to_select": keep}

    data = read_labelled(path, recipe, on_note)
    selector = selector_for(method, data.task, recipe.seed).set_params(**{**recipe.settings, **count})
    check_takes_weights(selector, data.weights)
    selector.fit(data.X, data.y, **fit_arguments(selector, data.structure.group, None, data.weights))
    kept = list(selector.get_feature_names_out())
    table = pl.DataFrame(
        [column for column in data.table if column.name in (recipe.target, recipe.reading.weight, *kept)]
    )
    own, caution = selector.explain(), Note(Phrase("selection.score_inside_folds", method=method))
    dropped = [name for name in data.X.columns if name not in kept]
    return Selected(kept, dropped, table, Working(own.title, [*own.blocks, caution, *shaping_section(data.notes)]))
