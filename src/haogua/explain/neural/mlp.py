"""The explanation of an MLP: its learning curve, a worked example of back-propagation, and input gradients."""

from typing import NamedTuple

import numpy as np

from haogua.algorithms.arrays import Floats
from haogua.algorithms.data.design import design_matrix
from haogua.algorithms.data.softmax import probabilities
from haogua.algorithms.neural.fitted import MLPFit
from haogua.algorithms.neural.network import Architecture, ForwardPass, Layer, backward, forward, loss_and_gradient
from haogua.algorithms.neural.training import Network, TrainingHistory
from haogua.display.blocks import Block, Chart, Grid, GridColumn, Note, Section, Series
from haogua.display.working import Working
from haogua.explain.base.design import design_names
from haogua.explain.base.points import named
from haogua.explain.base.rows import class_verdict, number_verdict, probability_grid
from haogua.phrases import Phrase
from haogua.tables.encoding import Encoded
from haogua.tables.levels import level_text
from haogua.tables.schema import Schema
from haogua.tables.target import Target

_MAX_WEIGHTS_SHOWN = 100


class _Traced(NamedTuple):
    layers: list[Layer]
    cache: ForwardPass
    sums: list[Floats]
    """Each layer's pre-activations, the output layer's included."""


def explain_network(model: MLPFit, schema: Schema, target: Target) -> Working:
    shape = model.network.shape
    widths, activation = " → ".join(map(str, shape.widths)), Phrase(f"neural.{shape.activation}")
    blocks: list[Block] = [
        Note(Phrase("neural.size", widths=widths, activation=activation, parameters=shape.n_parameters)),
        Note(Phrase("neighbors.scaled" if (model.design.scales != 1).any() else "neighbors.unscaled")),
        *([Note(Phrase("neural.binned"))] if model.encoding else []),
        *_notes_on_units(model),
        _curve_section(model.history, shape),
    ]
    if shape.n_weights <= _MAX_WEIGHTS_SHOWN:
        blocks.append(_worked_pass(model, _unit_names(model, schema, target), target))
    else:
        blocks.append(Note(Phrase("neural.too_large_to_show", most=_MAX_WEIGHTS_SHOWN)))
    return Working(Phrase("neural.title"), blocks)


def explain_forward_pass(model: MLPFit, row: Encoded, target: Target) -> Working:
    network, names = model.network, _unit_names(model, row.schema, target)
    inputs = design_matrix(model.design, row.values)
    traced = _trace(network, model.inputs(inputs))
    if target.labels:
        proba = probabilities(traced.cache.scores)[0]
        blocks: list[Block] = [class_verdict(proba, target), probability_grid(proba, target)]
        chosen = target.class_to_explain(int(proba.argmax()))
        # The gradient of the log loss is minus that of ln p.
        errors = -proba[chosen] * loss_and_gradient(network.shape, traced.cache.scores, np.array([chosen]))[1]
        quantity = Phrase("contribution.probability", label=level_text(target.labels[chosen]))
    else:
        blocks = [number_verdict(model.target_centre + model.target_scale * traced.cache.scores[0, 0])]
        errors, quantity = np.array([[model.target_scale]]), Phrase("contribution.number")
    slopes = traced.layers[0].weights @ _gradients(network.shape, traced, errors)[0][0][0]
    if model.encoding:
        slopes = model.encoding.slopes_by_column(inputs[0], slopes)
    order = np.argsort(-np.abs(slopes), kind="stable")
    columns = [
        named("neural.input", [names[0][place] for place in order]),
        named("neural.value", inputs[0, order]),
        named("neural.slope", slopes[order]),
    ]
    blocks += [
        Note(Phrase("neural.sensitivity", quantity=quantity)),
        Grid("sensitivity", Phrase("neural.most_sensitive"), columns, 15),
    ]
    if network.shape.n_weights <= _MAX_WEIGHTS_SHOWN:
        blocks += [
            *_notes_on_units(model),
            Grid("units", Phrase("neural.forward"), _unit_columns(network.shape, traced, names), 200),
        ]
    return Working(Phrase("contribution.title"), blocks)


def _notes_on_units(model: MLPFit) -> list[Block]:
    blocks: list[Block] = [Note(Phrase("neural.normalised"))] if model.network.shape.normalised else []
    if model.target_scale != 1:
        blocks.append(Note(Phrase("svm.target_scaled", centre=model.target_centre, scale=model.target_scale)))
    return blocks


def _curve_section(history: TrainingHistory, shape: Architecture) -> Section:
    loss = Phrase("ensemble.log_loss" if shape.has_classes else "neural.half_squared_error")
    epochs, by_epoch, title = np.arange(1, len(history.training) + 1), Phrase("neural.epoch"), Phrase("neural.curve")
    curves = {"training_loss": history.training}
    summary = Phrase("ensemble.training_fell", loss=loss, first=history.training[0], last=history.training[-1])
    if len(history.held_out):
        curves["held_out_loss"] = history.held_out
        summary = Phrase(
            "neural.kept", loss=loss, best=history.held_out[history.kept_epoch - 1], epoch=history.kept_epoch
        )
    ending = "annealed" if history.finished_schedule else "converged" if history.converged else "ran_out"
    labelled = [(key, Phrase(f"ensemble.{key}"), losses) for key, losses in curves.items()]
    blocks: list[Block] = [
        Note(summary),
        Note(Phrase(f"neural.{ending}", epoch=len(epochs))),
        Chart(title, by_epoch, loss, [Series(epochs, losses, label) for _, label, losses in labelled]),
        Grid("losses", title, [GridColumn("epoch", by_epoch, epochs), *(GridColumn(*one) for one in labelled)], 0),
    ]
    return Section(Phrase("ensemble.how_it_learned"), blocks)


def _worked_pass(model: MLPFit, names: list[list[str]], target: Target) -> Section:
    shape, traced = model.network.shape, _trace(model.network, model.first_inputs[None])
    losses, errors = loss_and_gradient(shape, traced.cache.scores, np.array([model.first_target]))
    deltas, gradients = _gradients(shape, traced, errors)
    units = _unit_columns(shape, traced, names)
    of_inputs = np.full(shape.widths[0], np.nan)
    units.append(GridColumn("delta", "δ", np.concatenate([of_inputs, *(delta[0] for delta in deltas)])))
    links = []
    for before, after, layer, gradient in zip(names[:-1], names[1:], traced.layers, gradients, strict=True):
        sources = [*before, Phrase("neural.bias"), *([Phrase("neural.gain")] if layer.gains.size else [])]
        values, slopes = (np.vstack([array for array in own if array.size]) for own in (layer, gradient))
        links += [
            (source, unit, values[place, column], slopes[place, column])
            for column, unit in enumerate(after)
            for place, source in enumerate(sources)
        ]
    keys = "source", "unit", "weight", "gradient"
    by_link = [named(f"neural.{key}", cells) for key, cells in zip(keys, zip(*links, strict=True), strict=True)]
    truth = level_text(target.labels[int(model.first_target)]) if target.labels else model.first_target
    blocks: list[Block] = [
        Note(Phrase("neural.forward_note", truth=truth, loss=float(losses[0]))),
        Note(Phrase("neural.backward_note")),
        Grid("units", Phrase("neural.units"), units, 200),
        Grid("gradients", Phrase("neural.gradients"), by_link, 300),
    ]
    return Section(Phrase("neural.one_pass"), blocks)


def _trace(network: Network, inputs: Floats) -> _Traced:
    layers, sums = network.layers, list[Floats]()
    cache = forward(network.shape, layers, inputs, network.moments, None, sums)
    return _Traced(layers, cache, [*sums, cache.scores])


def _gradients(shape: Architecture, traced: _Traced, errors: Floats) -> tuple[list[Floats], list[Layer]]:
    gradients = shape.layers_in(np.zeros(shape.n_parameters))
    return backward(shape, traced.layers, traced.cache, errors, gradients), gradients


def _unit_columns(shape: Architecture, traced: _Traced, names: list[list[str]]) -> list[GridColumn]:
    scores = traced.cache.scores
    outputs = probabilities(scores)[:, -scores.shape[1] :] if shape.has_classes else scores
    return [
        named("neural.unit", [name for layer in names for name in layer]),
        named("neural.sum", np.r_[np.full(shape.widths[0], np.nan), np.hstack(traced.sums)[0]]),
        named("neural.output", np.hstack([*traced.cache.inputs, outputs])[0]),
    ]


def _unit_names(model: MLPFit, schema: Schema, target: Target) -> list[list[str]]:
    """The units' names by layer: the design's columns and their bins, then h1.1, h1.2 and so on, then the outputs."""
    widths = model.network.shape.widths
    hidden = [[f"h{layer}.{unit + 1}" for unit in range(width)] for layer, width in enumerate(widths[1:-1], 1)]
    outputs = [f"P({level_text(label)})" for label in target.labels[-widths[-1] :]] or ["f(x)"]
    inputs = design_names(model.design, schema)
    if model.encoding:
        binned = model.encoding.columns[len(inputs) :]
        numbers = np.arange(len(binned)) - np.searchsorted(binned, binned) + 1
        inputs += [f"{inputs[column]}[{number}]" for column, number in zip(binned, numbers, strict=True)]
    return [inputs, *hidden, outputs]
