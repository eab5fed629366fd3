"""`fit --for`: a model that will export, the size of its file, and what that cost in accuracy."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import polars as pl
from sklearn.base import clone

from haogua.errors import InputError, quietly
from haogua.exporting.file import Destination, exported, require_back_end
from haogua.exporting.form import Format
from haogua.phrases import Phrase
from haogua.tables.cells import free_text_type
from haogua.tables.free_text.detection import with_declared_text
from haogua.tables.steps import steps_of
from haogua.validation.objectives import Objective
from haogua.validation.search_results import Leaderboard
from haogua.workflows.common.columns import without
from haogua.workflows.common.labelled import LabelledTable
from haogua.workflows.report.scoring import Validator


def without_free_text(data: LabelledTable, format: Format, on_note: Callable[[Phrase], None]) -> LabelledTable:
    require_back_end(format)
    names = [column.name for column in with_declared_text(data.X) if column.dtype == free_text_type()]
    if len(names) == data.X.width:
        raise InputError("export.only_free_text", columns=names)
    if names:
        data.notes.append(Phrase("export.text_left_out", columns=names))
        on_note(data.notes[-1])
    left_out = data.left_out | dict.fromkeys(names, Phrase("export.is_free_text"))
    return data._replace(X=without(data.X, names), left_out=left_out)


def size_note(model: Any, format: Format) -> Phrase:
    """Raises if the model doesn't export after all. SQLite has the tightest limits."""
    return Phrase("export.will_export", format=format, size=exported(model, Destination(format)).kilobytes)


def cost_note(model: Any, validator: Validator, X: pl.DataFrame, format: Format, time: pl.Series | None) -> Phrase:
    """Search once more, on the same folds, with every candidate and column, and compare the two winners."""
    steps_of(free := clone(validator.estimator))[-1].set_params(candidates=None)
    with quietly():
        rival = replace(validator, estimator=free, X=with_declared_text(X)).fit_all_rows(time)
    own, other = (steps_of(each)[-1].learned_.state.leaderboard for each in (model, rival))
    scores = _score(own), _score(other)
    loss = (scores[0] - scores[1]) * Objective(own.metric).sign
    fields = {
        "format": format,
        "metric": Phrase(f"folds.{own.metric}", beta=own.beta),
        "own": scores[0],
        "other": scores[1],
    }
    if loss <= 0:
        return Phrase("export.cost_nothing", **fields)
    names = list(dict.fromkeys(each.name for each in other.chosen))
    return Phrase("export.cost", loss=loss, models=names, **fields)


def _score(leaderboard: Leaderboard) -> float:
    result = leaderboard.blend if leaderboard.is_blend else leaderboard.chosen[0].result
    assert result is not None
    return result.score
