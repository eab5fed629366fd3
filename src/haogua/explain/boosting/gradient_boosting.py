"""The explanation of gradient boosting: loss curves, first gradients, importances and parameters."""

from dataclasses import asdict

import numpy as np

from haogua.algorithms.arrays import Floats
from haogua.algorithms.boosting.boosted_trees import BoostedTrees
from haogua.algorithms.tree.histogram.growing import NO_LIMIT
from haogua.display.blocks import Block, Chart, Grid, GridColumn, Note, Section, Series
from haogua.display.working import Working
from haogua.explain.base.constraints import constraint_sections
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
        *offset_notes(model),
        *([Note(Phrase("boosting.resumed", rounds=model.resumed_at))] if model.resumed_at else []),
        *constraint_sections(model.directions, model.interactions, schema, target),
        _loss_section(model),
        *([_gradient_section(model, target)] if len(model.first_targets) else []),
        importance_section(model.gain_by_feature, model.trees, schema, Phrase("ensemble.boosting_importance")),
        _settings_grid(model),
    ]
    return Working(Phrase("ensemble.boosting"), blocks)


def offset_notes(model: BoostedTrees) -> list[Block]:
    key = "boosting.has_exposure" if model.loss.link.scale == "logarithm" else "boosting.has_offsets"
    return [Note(Phrase(key))] if model.has_offsets else []


def _loss_section(model: BoostedTrees) -> Section:
    metric = "boosting.own_loss" if model.has_loss_function else f"ensemble.{model.loss.metric}"
    loss, trained, held_out = Phrase(metric, power=model.power), model.training_losses, model.held_out_losses
    first = model.resumed_at
    blocks: list[Block] = [Note(Phrase("ensemble.training_fell", loss=loss, first=trained[first], last=trained[-1]))]
    if len(held_out):
        best, (_, scores) = model.best_round, model.scores
        if model.scoring is None:
            note = Phrase("ensemble.held_out_best", loss=loss, first=held_out[first], best=held_out[best], round=best)
        else:
            note = Phrase("boosting.best_score", name=model.scoring, first=scores[first], best=scores[best], round=best)
        blocks = [Note(note)]
        if model.refitted or model.n_rounds < len(held_out) - 1:
            outcome = "ensemble.refitted" if model.refitted else "ensemble.cut_back"
            blocks.append(Note(Phrase(outcome, rounds=model.n_rounds)))
        if model.split_seed is not None:
            blocks.append(Note(Phrase("boosting.held_out_not_learned")))
        if model.refitted and model.loss.name in ("gamma", "tweedie"):
            blocks.append(Note(Phrase("boosting.total_corrected")))
    blocks += _curves("losses", "loss", Phrase("ensemble.loss_by_round"), loss, (trained, held_out), first)
    if model.scoring is not None:
        name = Phrase("common.text", text=model.scoring)
        blocks += _curves("scores", "score", Phrase("boosting.score_by_round"), name, model.scores, first)
    return Section(Phrase("ensemble.how_it_learned"), blocks)


def _curves(key: str, unit: str, title: Phrase, axis: Phrase, curves: tuple[Floats, Floats], first: int) -> list[Block]:
    """A chart and a grid of the training and any held-out rows' curves, from round `first` on."""
    rounds, by_round = np.arange(first, len(curves[0])), Phrase("ensemble.round")
    shown = {rows: own[first:] for rows, own in zip(("training", "held_out"), curves, strict=True) if len(own)}
    series = [Series(rounds, values, Phrase(f"ensemble.{rows}_loss")) for rows, values in shown.items()]
    columns = [GridColumn(f"{rows}_{unit}", Phrase(f"ensemble.{rows}_loss"), values) for rows, values in shown.items()]
    grid = Grid(key, title, [GridColumn("round", by_round, rounds), *columns], most_rows=0)
    return [Chart(title, by_round, axis, series), grid]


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
    blocks: list[Block] = [
        Note(Phrase("boosting.own_gradients" if model.has_loss_function else "ensemble.gradients_meaning")),
        Grid("gradients", title, columns, most_rows=50),
    ]
    return Section(Phrase("ensemble.what_rounds_fitted"), blocks)


def _settings_grid(model: BoostedTrees) -> Grid:
    params = {name: value for name, value in asdict(model.params).items() if value != NO_LIMIT}
    columns = [
        GridColumn("parameter", Phrase("ensemble.parameter"), list(params)),
        GridColumn("value", Phrase("ensemble.value"), [float(value) for value in params.values()], "mixed"),
        GridColumn("meaning", Phrase("ensemble.meaning"), [Phrase(f"ensemble.{name}") for name in params]),
    ]
    return Grid("settings", Phrase("ensemble.settings"), columns)
