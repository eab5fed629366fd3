"""The working of metric learning."""

import numpy as np

from haogua.algorithms.neighbors.metric_learning import LearnedMetric
from haogua.display.blocks import Block, Chart, Grid, GridColumn, Note, Series
from haogua.display.working import Working
from haogua.explain.base.design import design_names
from haogua.phrases import Phrase
from haogua.tables.schema import Schema

_MAX_SHOWN = 12


def explain_metric(metric: LearnedMetric, schema: Schema) -> Working:
    names, projection = design_names(metric.design, schema), metric.projection
    ratios = [apart / inside if inside else None for inside, apart in zip(metric.within, metric.between, strict=True)]
    distances = [
        GridColumn("metric", Phrase("neighbors.distance"), [Phrase("metric.before"), Phrase("metric.after")]),
        GridColumn("within", Phrase("metric.within"), metric.within),
        GridColumn("between", Phrase("metric.between"), metric.between),
        GridColumn("ratio", Phrase("metric.ratio"), ratios),
    ]
    stretches = np.linalg.norm(projection, axis=1)
    order = np.argsort(-stretches, kind="stable")
    by_column = [
        GridColumn("column", Phrase("contribution.column"), [names[column] for column in order]),
        GridColumn("stretch", Phrase("metric.stretch"), stretches[order], "bar"),
    ]
    blocks: list[Block] = [
        Note(Phrase(f"metric.{metric.method}")),
        Grid("distances", Phrase("metric.distances"), distances),
        Grid("stretches", Phrase("metric.stretches"), by_column, 20),
    ]
    if len(names) <= _MAX_SHOWN:
        cells = [GridColumn(f"x:{name}", name, own) for name, own in zip(names, projection @ projection.T, strict=True)]
        blocks.append(Grid("matrix", Phrase("metric.matrix"), [GridColumn("column", "", names), *cells]))
    if len(metric.losses):
        rounds, by_round, loss = np.arange(len(metric.losses)), Phrase("ensemble.round"), Phrase("metric.loss")
        title = Phrase("ensemble.loss_by_round")
        columns = [GridColumn("round", by_round, rounds), GridColumn("loss", loss, metric.losses)]
        blocks += [Chart(title, by_round, loss, [Series(rounds, metric.losses)]), Grid("losses", title, columns, 0)]
    return Working(Phrase("metric.title"), blocks)
