"""`fit`, the entry point from a table to a validated model. The `haogua fit` command is a thin wrapper around it."""

import os
from dataclasses import replace
from threading import Event
from typing import TYPE_CHECKING, Any

from haogua.algorithms.runtime.progress import current_callbacks, raise_if_cancelled, using_callbacks
from haogua.distributed.tasks import has_cluster
from haogua.phrases import Phrase
from haogua.tables.pieces import is_many, is_parquet
from haogua.workflows.common.models import AUTO_MODEL
from haogua.workflows.common.recipe import DEFAULT_MODEL, Progress, Recipe
from haogua.workflows.fit.precompile import precompiling

if TYPE_CHECKING:
    from haogua.workflows.fit.result import FitResult

_DEFAULT_ON_SHARDS = "boosting"
_SILENT = Progress()


def fit(source: Any, recipe: Recipe, progress: Progress = _SILENT, cancel: Event | None = None) -> "FitResult":
    """Read a table, cross-validate the recipe's model on it, and fit that model on all rows.

    `source` is a data frame, the path of a file, or a folder or pattern of Parquet files. Once another thread sets
    `cancel`, the next stage or step of a solver raises `FitCancelled`.
    """
    path = os.fspath(source) if isinstance(source, str | os.PathLike) else None
    in_shards = path is not None and _is_read_in_shards(path, recipe.model)
    if recipe.model == DEFAULT_MODEL:
        recipe = replace(recipe, model=_DEFAULT_ON_SHARDS if in_shards else AUTO_MODEL)

    def on_stage(stage: Phrase, done: int, total: int) -> None:
        raise_if_cancelled()
        progress.on_stage(stage, done, total)

    cancellable = progress._replace(on_stage=on_stage)
    with using_callbacks(replace(current_callbacks(), cancel=cancel)), precompiling(recipe) as second:
        # Imported here, so that the second process makes its own slow imports at the same time.
        if path is not None and in_shards:
            from haogua.workflows.fit.sharded import fit_sharded

            result = fit_sharded(path, recipe, cancellable)
        else:
            from haogua.workflows.fit.in_memory import fit_in_memory

            result = fit_in_memory(source, recipe, cancellable, second)
    if recipe.export_to:
        from haogua.workflows.fit.for_export import size_note

        result.labelled.notes.append(note := size_note(result.model, recipe.export_to))
        progress.on_note(note)
    return result


def _is_read_in_shards(path: str, model: str) -> bool:
    """Whether the workers read the table. Otherwise it is read here, and a cluster only runs the folds' fits."""
    if is_many(path):
        return True
    if not (has_cluster() and is_parquet(path)):
        return False
    from haogua.workflows.fit.sharded import distributable_models

    return model in (DEFAULT_MODEL, *distributable_models())
