"""The explanation of gradient boosting: loss curves, first gradients, importances and parameters."""

from dataclasses import asdict

import numpy as np

from haogua.algorithms.boosting.fit import BoostedTrees
from haogua.algorithms.tree.histogram.growing import NO_LIMIT
from haogua.display.blocks import Block, Chart, Grid, GridColumn, Note, Section, Series
from haogua.display.working import Working
from haogua.explain.base.importances import importance_section
from haogua.phrases import Phrase
from haogua.tables.levels import level_text
from haogua.tables.schema import Schema
from haogua.tables.target import Target


def explain_boosting(model: BoostedTrees, schema: Schema, target: Target) -> Working:
    size = Phrase(
        "ensemble.boosting_size", rounds=model.n_rounds, trees=len(model.trees), leaves=model.trees.count_leaves()
    )
    blocks: list[Block] = [
        Note(size),
        _loss_section(model),
        *([_gradient_section(model, target)] if len(model.first_targets) else []),
        importance_section(model.gain_by_feature, model.trees, schema, Phrase("ensemble.boosting_importance")),
        _settings_grid(model),
    ]
    return Working(Phrase("ensemble.boosting"), blocks)


def _loss_section(model: BoostedTrees) -> Section:
    loss, trained, held_out = Phrase(f"ensemble.{model.loss.metric}"), model.training_losses, model.held_out_losses
    rounds = np.arange(len(trained))
    curves = {"training_loss": trained, "held_out_loss": held_out} if len(held_out) else {"training_loss": trained}
    blocks: list[Block] = [Note(Phrase("ensemble.training_fell", loss=loss, first=trained[0], last=trained[-1]))]
    if len(held_out):
        best = model.best_round
        blocks = [
            Note(Phrase("ensemble.held_out_best", loss=loss, first=held_out[0], best=held_out[best], round=best)),
            Note(Phrase("ensemble.refitted" if model.refitted else "ensemble.cut_back", rounds=model.n_rounds)),
        ]
    series = [Series(rounds, values, Phrase(f"ensemble.{key}")) for key, values in curves.items()]
    columns = [GridColumn(key, Phrase(f"ensemble.{key}"), values) for key, values in curves.items()]
    title, by_round = Phrase("ensemble.loss_by_round"), Phrase("ensemble.round")
    grid = Grid("losses", title, [GridColumn("round", by_round, rounds), *columns], most_rows=0)
    return Section(Phrase("ensemble.how_it_learned"), [*blocks, Chart(title, by_round, loss, series), grid])


def _gradient_section(model: BoostedTrees, target: Target) -> Section:
    n_rounds, n_scores, n_rows = model.first_gradients.shape
    labels = np.array([level_text(label) for label in target.labels], object)
    targets = labels[model.first_targets.astype(int)] if target.labels else model.first_targets
    columns = [
        GridColumn("row", Phrase("ensemble.row"), np.repeat(np.arange(1, n_rows + 1), n_scores)),
        GridColumn("target", Phrase("ensemble.target"), np.repeat(targets, n_scores)),
    ]
    owners, by_round = labels[-n_scores:], model.first_gradients
    if target.is_reversed:
        owners, by_round = labels[:1], 0.0 - by_round
    if target.labels:
        columns.append(GridColumn("class", Phrase("ensemble.tree_of_class"), np.tile(owners, n_rows)))
    columns += [
        GridColumn(f"round_{number}", Phrase("ensemble.round_number", number=number), gradients.T.ravel())
        for number, gradients in enumerate(by_round, 1)
    ]
    title = Phrase("ensemble.gradients", shown=n_rounds, rounds=model.n_rounds)
    blocks: list[Block] = [Note(Phrase("ensemble.gradients_meaning")), Grid("gradients", title, columns, most_rows=50)]
    return Section(Phrase("ensemble.what_rounds_fitted"), blocks)


def _settings_grid(model: BoostedTrees) -> Grid:
    params = {name: value for name, value in asdict(model.params).items() if value != NO_LIMIT}
    columns = [
        GridColumn("parameter", Phrase("ensemble.parameter"), list(params)),
        GridColumn("value", Phrase("ensemble.value"), [float(value) for value in params.values()], "mixed"),
        GridColumn("meaning", Phrase("ensemble.meaning"), [Phrase(f"ensemble.{name}") for name in params]),
    ]
    return Grid("settings", Phrase("ensemble.settings"), columns)
