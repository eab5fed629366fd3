"""Shared by `embed` and `cluster`: reading a table that has no target, building the estimators, and writing results."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import polars as pl

from haogua.display.blocks import Block, Grid, GridColumn, Note, Section
from haogua.display.working import Working
from haogua.errors import InputError
from haogua.estimators.base.text import with_text_features
from haogua.estimators.catalogue import estimator_class
from haogua.phrases import Language, Phrase
from haogua.storage.model_file import save
from haogua.tables.encoding import Encoded, encode_to_fit
from haogua.tables.frames import source_of
from haogua.tables.reading.read import LoadedTable, read_with_cells
from haogua.tables.reading.record import ReadOptions
from haogua.tables.reading.shaped import kept_columns
from haogua.tables.roles import unusable_columns
from haogua.tables.target import row_weights
from haogua.tables.writing import keeps_types, write_table
from haogua.validation.folds import fit_arguments
from haogua.workflows.common.columns import without
from haogua.workflows.common.names import check_columns, check_name
from haogua.workflows.common.outputs import keeping_older_files
from haogua.workflows.common.shaping import (
    check_takes_weights,
    left_out_by_shaping,
    left_out_notes,
    not_overruled,
    weights_in,
)
from haogua.workflows.predict.predict import beside_input
from haogua.workflows.unsupervised.options import Destinations, Request

OnNote = Callable[[Phrase], None]
OnStage = Callable[[Phrase, int, int], None]

_MIN_ROWS = 3


@dataclass(frozen=True)
class InputTable:
    name: str
    loaded: LoadedTable
    table: Encoded
    """The columns that the method sees."""
    aside: pl.Series | None
    left_out: dict[str, Phrase]
    weights: pl.Series | None = None

    def fit_arguments(self, model: Any) -> dict[str, Any]:
        check_takes_weights(model, self.weights)
        return fit_arguments(model, None, None, self.weights)

    def with_results(self, results: Mapping[str, Any], destination: Path | None) -> pl.DataFrame:
        cells = self.loaded.own_cells(as_text=not keeps_types(destination))
        if made := [column for column in self.loaded.frame if column.name not in cells.columns]:
            cells = cells.hstack(self.loaded.lined_up(pl.DataFrame(made)))
        return beside_input(cells, self.loaded.lined_up(pl.DataFrame(dict(results))))

    def section(self, seed: int) -> Section:
        (rows, columns), used = self.loaded.frame.shape, self.table.schema.names
        blocks: list[Block] = [Note(Phrase("embed.read", rows=rows, columns=columns, used=used, seed=seed))]
        blocks += [Note(note) for note in self.loaded.notes]
        if self.left_out:
            names = GridColumn("column", Phrase("projection.column"), list(self.left_out))
            reasons = GridColumn("reason", Phrase("embed.reason"), list(self.left_out.values()))
            blocks.append(Grid("left_out", Phrase("embed.left_out"), [names, reasons], len(self.left_out)))
        return Section(Phrase("embed.what_was_read"), blocks)

    def figures(self, lang: Language) -> dict[str, object]:
        return {
            "rows": len(self.table.values),
            "columns": self.table.schema.names,
            "left_out": {name: why.say(lang) for name, why in self.left_out.items()},
            "notes": [note.say(lang) for note in self.loaded.notes],
        }


def read_unlabelled(path: str, request: Request, options: ReadOptions, on_note: OnNote) -> InputTable:
    aside = request.aside
    keep = (*options.keep, aside) if options.keep and aside else options.keep
    loaded = read_with_cells(path, replace(options, unused=request.drop, keep=keep, split_cells=True))
    frame, shaping = loaded.frame, loaded.reading.shaping
    check_columns([aside, *request.drop], frame.columns)
    if frame.height < _MIN_ROWS:
        raise InputError("embed.too_few_rows", rows=frame.height, least=_MIN_ROWS)
    left_out = left_out_by_shaping(frame.columns, shaping, options, aside, [aside])
    left_out |= dict.fromkeys(request.drop, Phrase("command.dropped"))
    wanted = without(frame, {aside, *left_out})
    left_out |= not_overruled(unusable_columns(wanted, None), kept_columns(shaping, options))
    weights = None
    if options.weight is not None:
        weights, weight_notes = weights_in(frame, options.weight)
        loaded = replace(loaded, notes=[*loaded.notes, *weight_notes])
    for note in (*loaded.notes, *left_out_notes(left_out)):
        on_note(note)
    if not (usable := without(wanted, left_out)).width:
        raise InputError("embed.no_columns")
    if aside is not None:
        left_out[aside] = Phrase("embed.set_aside")
    table = with_text_features(encode_to_fit(source_of(usable)), row_weights(weights, frame.height))
    name = "-" if path == "-" else Path(path).name
    return InputTable(name, loaded, table, None if aside is None else frame.get_column(aside), left_out, weights)


def titled(key: str, read: InputTable) -> Phrase:
    return Phrase(key, name=Phrase("embed.standard_input") if read.name == "-" else read.name)


def build_methods(classes: Mapping[str, str], request: Request, defaults: Mapping[str, object]) -> dict[str, Any]:
    """Unfitted estimators by name. Each takes those of the defaults and the user's settings that it has."""
    models = {name: estimator_class(class_name)() for name, class_name in classes.items()}
    # The table is encoded before any method sees it, so `--text` takes the place of `categorical`.
    known = sorted({key for model in models.values() for key in model.get_params()} - {"categorical"})
    for key in request.settings:
        check_name(key, known, "command.unknown_setting")
    wanted = {"scale": True, "random_state": request.seed, **defaults, **request.settings}
    for model in models.values():
        model.set_params(**{key: value for key, value in wanted.items() if key in model.get_params()})
    return models


def write_results(
    destinations: Destinations, table: pl.DataFrame, page: Working, lang: Language, model: Any = None
) -> dict[Path, Path]:
    """Write all the files or none, and return the new names of any older files that were moved aside."""
    with keeping_older_files(destinations.unchosen) as renamed:
        for path in destinations.reports:
            page.save(path, lang)
        if destinations.model is not None:
            save(model, destinations.model)
        if destinations.table is not None:
            write_table(table, destinations.table)  # last, since replacing a file named with -o can't be undone
    return renamed
