"""`haogua select`: feature selection on a file."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import polars as pl

from haogua.display.blocks import Note
from haogua.display.working import Working
from haogua.errors import InputError
from haogua.estimators.catalogue import Task
from haogua.phrases import Phrase
from haogua.tables.reading.record import ReadOptions
from haogua.validation.folds import fit_arguments
from haogua.workflows.common.labelled import read_labelled
from haogua.workflows.common.models import DEFAULT_SELECTOR, selector_for
from haogua.workflows.common.names import check_name
from haogua.workflows.common.recipe import Recipe


@dataclass(frozen=True)
class Request:
    """What the user asked `select` for."""

    target: str
    method: str = DEFAULT_SELECTOR
    keep: int | None = None
    settings: Mapping[str, object] = field(default_factory=dict)
    task: Task | None = None
    drop: tuple[str, ...] = ()
    seed: int = 0


@dataclass(frozen=True)
class Selected:
    """`table` has every row that was read, with the kept columns and the target in their own order."""

    kept: list[str]
    dropped: list[str]
    table: pl.DataFrame
    working: Working


def select_from_file(
    path: str | os.PathLike[str], request: Request, options: ReadOptions, on_note: Callable[[Phrase], None]
) -> Selected:
    """Choose among the columns that `fit` would use."""
    parameters = list(selector_for(request.method, "classify", 0).get_params())
    for key in request.settings:
        check_name(key, parameters, "selection.unknown_setting")
    if request.keep is not None and "n_features_to_select" not in parameters:
        raise InputError("selection.cannot_count", method=request.method)
    count = {} if request.keep is None else {"n_features_to_select": request.keep}

    data = read_labelled(path, Recipe(request.target, task=request.task, drop=request.drop, reading=options), on_note)
    selector = selector_for(request.method, data.task, request.seed).set_params(**{**request.settings, **count})
    kept = list(
        selector.fit(data.X, data.y, **fit_arguments(selector, data.structure.group, None)).get_feature_names_out()
    )
    table = pl.DataFrame([column for column in data.table if column.name in (request.target, *kept)])
    own, caution = selector.explain(), Note(Phrase("selection.score_inside_folds", method=request.method))
    dropped = [name for name in data.X.columns if name not in kept]
    return Selected(kept, dropped, table, Working(own.title, [*own.blocks, caution]))
