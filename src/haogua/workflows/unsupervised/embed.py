"""The `embed` workflow: embed a table in two dimensions by one method or by all, and score their trustworthiness."""

import time
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from sklearn.manifold import trustworthiness

from haogua.algorithms.arrays import Floats, Integers
from haogua.algorithms.data.design import learn_design
from haogua.algorithms.data.points import distinct_points
from haogua.algorithms.runtime.progress import progress_between
from haogua.display.blocks import Block, Chart, Grid, Note, Section
from haogua.display.working import Working
from haogua.errors import InputError
from haogua.estimators.base.design import matrix_of
from haogua.explain.base.points import MAX_SHOWN, NO_GROUPS, colour_groups, named, scatter
from haogua.explain.base.rows import cell_text
from haogua.phrases import Language, Phrase
from haogua.tables.encoding import encode_to_fit
from haogua.tables.frames import source_of
from haogua.tables.reading.record import ReadOptions
from haogua.tables.schema import Column
from haogua.workflows.common.names import check_name
from haogua.workflows.unsupervised.common import InputTable, OnNote, OnStage, build_methods, read_unlabelled, titled
from haogua.workflows.unsupervised.evaluate_clusters import coded_labels
from haogua.workflows.unsupervised.options import EMBEDDINGS, Request

_N_QUANTILES = 5
_SCORED_ROWS, _TRUST_NEIGHBOURS = 2000, 5
_SHARE_OF_FIT = 0.9  # of a method's part of the progress bar


class Colours(NamedTuple):
    classes: Integers
    """Each row's position among the names, or -1 for a missing cell."""
    names: list[str]


class MethodResult(NamedTuple):
    model: Any
    coords: Floats
    trustworthiness: float | None
    seconds: float


@dataclass(frozen=True)
class EmbedResult:
    request: Request
    read: InputTable
    colours: Colours | None
    maps: dict[str, MethodResult]
    skipped: list[Phrase]

    def coordinates(self) -> dict[str, Floats]:
        return {
            f"{name}_{number}": values
            for name, result in self.maps.items()
            for number, values in enumerate(result.coords.T, 1)
        }

    def summary(self) -> Working:
        return Working(titled("embed.title", self.read), [*self._opening(), *self._comparison()])

    def page(self) -> Working:
        workings = [result.model.explain() for result in self.maps.values()]
        sections = [
            Section(Phrase("embed.maps"), [*(self._chart(name) for name in self.maps), *self._colour_notes()]),
            Section(Phrase("embed.how_far"), self._comparison()),
            self.read.section(self.request.seed),
            Section(Phrase("embed.workings"), [Section(own.title, own.blocks, folded=True) for own in workings]),
        ]
        return Working(titled("embed.title", self.read), [*self._opening(), *sections])

    def figures(self, lang: Language) -> dict[str, object]:
        maps = {
            name: {"trustworthiness": own.trustworthiness, "seconds": own.seconds} for name, own in self.maps.items()
        }
        return {"methods": maps, "skipped": [why.say(lang) for why in self.skipped], **self.read.figures(lang)}

    def _opening(self) -> list[Block]:
        name, best = max(self.maps.items(), key=lambda item: item[1].trustworthiness or 0)
        if best.trustworthiness is None:
            return [Note(Phrase("embed.too_few_to_judge"), "warning")]
        key = "embed.best" if len(self.maps) > 1 else "embed.one"
        return [Note(Phrase(key, method=Phrase(f"embed.{name}"), trust=best.trustworthiness), "verdict")]

    def _comparison(self) -> list[Block]:
        columns = [
            named("embed.method", [Phrase(f"embed.{name}") for name in self.maps]),
            named("embed.trustworthiness", [result.trustworthiness for result in self.maps.values()], "bar"),
            named("embed.seconds", [round(result.seconds, 2) for result in self.maps.values()]),
            named("embed.keeps", [Phrase(f"embed.{name}_keeps") for name in self.maps]),
        ]
        means = Phrase("embed.trust_means", neighbours=_TRUST_NEIGHBOURS, rows=_SCORED_ROWS)
        return [Grid("methods", Phrase("embed.methods"), columns), Note(means), *map(Note, self.skipped)]

    def _chart(self, name: str) -> Chart:
        result, caption = self.maps[name], None
        if result.trustworthiness is not None:
            caption = Phrase("embed.caption", trust=result.trustworthiness, seconds=result.seconds)
        groups = colour_groups(*self.colours, Phrase("embed.missing")) if self.colours else NO_GROUPS
        return scatter(Phrase(f"embed.{name}"), result.coords, groups, caption)

    def _colour_notes(self) -> list[Block]:
        key = "embed.coloured_with_lda" if "lda" in self.maps else "embed.coloured"
        return [Note(Phrase(key, column=self.request.aside))] if self.colours else []


def embed_table(
    path: str,
    request: Request,
    options: ReadOptions,
    *,
    on_note: OnNote = lambda note: None,
    on_stage: OnStage = lambda stage, done, total: None,
) -> EmbedResult:
    check_name(request.method, [*EMBEDDINGS, "all"], "embed.unknown_method")
    models = build_methods(
        {name: own for name, own in EMBEDDINGS.items() if request.method in (name, "all")}, request, {}
    )
    on_stage(Phrase("command.reading"), 0, 1)
    read = read_unlabelled(path, request, options, on_note)
    colours = None if read.aside is None else _colours(read.aside)
    table, ones = read.table, np.ones(len(read.table.values))
    scale = bool(request.settings.get("scale", True))
    design = learn_design(table.values, table.schema.level_counts, ones, scale=scale)
    points, scored = _rows_to_score(matrix_of(table, design), request.seed)
    rank = min(table.n_rows, len(design))

    maps, skipped = {}, []
    for done, (name, model) in enumerate(models.items()):
        on_stage(Phrase(f"embed.{name}"), done, len(models))
        started = time.perf_counter()
        try:
            with progress_between(0, _SHARE_OF_FIT):
                fitted = _fitted(name, model, read, colours, rank, request)
            coords = fitted.embedding_ if hasattr(fitted, "embedding_") else fitted.transform(table)
        except InputError as error:
            if len(models) == 1 or error.phrase.key == "parameter.invalid":
                raise
            skipped.append(Phrase("embed.skipped", method=Phrase(f"embed.{name}"), reason=error.phrase))
            continue
        seconds = time.perf_counter() - started
        maps[name] = MethodResult(model, coords, _trustworthiness(points, coords[scored]), seconds)
    if not maps:
        raise InputError("embed.all_skipped", first=skipped[0])
    on_stage(Phrase("command.reporting"), len(models), len(models))
    return EmbedResult(request, read, colours, maps, skipped)


def _rows_to_score(points: Floats, seed: int) -> tuple[Floats, Integers]:
    """A sample of the distinct points, and their rows."""
    # Duplicate rows are neighbours in every embedding, and would inflate the trustworthiness.
    firsts = np.unique(distinct_points(points, np.ones(len(points)))[2], return_index=True)[1]
    rows = np.random.default_rng(seed).permutation(firsts)[:_SCORED_ROWS]
    return points[rows], rows


def _fitted(name: str, model: Any, read: InputTable, colours: Colours | None, rank: int, request: Request) -> Any:
    """Fit one method. PCA and LDA, which keep every component by default, here keep at most two."""
    wanted = request.settings.get("n_components")
    weights = read.fit_arguments(model)
    if name != "lda":
        model = model.set_params(n_components=wanted or min(2, rank)) if name == "pca" else model
        return model.fit(read.table, **weights)
    if colours is None or not 0 < colours.classes.max() < min(len(colours.classes) / 2, 500):
        raise InputError("embed.lda_needs_classes")
    known = colours.classes >= 0
    model.set_params(n_components=wanted or min(2, rank, int(colours.classes.max())))
    labels = np.array(colours.names, object)[colours.classes[known]]
    return model.fit(read.table.take(known), labels, **{key: own.filter(known) for key, own in weights.items()})


def _trustworthiness(points: Floats, coords: Floats) -> float | None:
    if len(points) <= 2 * _TRUST_NEIGHBOURS:
        return None
    return float(trustworthiness(points - points.mean(axis=0), coords, n_neighbors=_TRUST_NEIGHBOURS))


def _colours(cells: pl.Series) -> Colours:
    """A colour for each level, or for each quintile of a column of many numbers."""
    encoded = encode_to_fit(source_of(pl.DataFrame({"colour": cells.rename("colour")})))
    column, values = encoded.schema.columns[0], encoded.first_features()[:, 0].astype(np.float64)
    present = values[~np.isnan(values)]
    if column.kind in ("category", "text") or len(np.unique(present)) <= MAX_SHOWN:
        classes, names = coded_labels(cells, len(cells), "--color")
    else:
        ends = np.unique(np.quantile(present, np.arange(1, _N_QUANTILES + 1) / _N_QUANTILES, method="lower"))
        classes = np.where(np.isnan(values), -1, np.searchsorted(ends, values))
        names = [_range_text(column, present[classes[classes >= 0] == own]) for own in range(len(ends))]
    return Colours(classes, names)


def _range_text(column: Column, values: Floats) -> str:
    return " – ".join(str(cell_text(column, float(end))) for end in np.unique([values.min(), values.max()]))
