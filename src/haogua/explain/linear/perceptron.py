"""The explanation of a perceptron: its hyperplanes and each update."""

from dataclasses import replace

import numpy as np

from haogua.algorithms.arrays import Floats
from haogua.algorithms.data.design import Design
from haogua.algorithms.linear.perceptron import Hyperplane
from haogua.display.blocks import Block, Equation, Grid, GridColumn, Note, Section
from haogua.display.working import Working
from haogua.explain.base.design import design_names
from haogua.explain.base.points import MAX_SHOWN, curve_blocks, cut_note, design_note, distinct_keys, named
from haogua.explain.linear.coefficients import lowest_ranks_shown, term_ranks
from haogua.phrases import Phrase
from haogua.tables.levels import level_text
from haogua.tables.schema import Schema
from haogua.tables.target import Target

_RULE = ["y (w · x + b) ≤ 0", "w ← w + η y x", "b ← b + η y"]


def explain_perceptron(planes: list[Hyperplane], design: Design, schema: Schema, target: Target) -> Working:
    planes = _of_positive(planes, target)
    names, labels = design_names(design, schema), _positive_labels(planes, target)
    by_class = [_of_class(label, plane.terms) for label, plane in zip(labels, planes, strict=True)]
    grid = Grid("coefficients", Phrase("perceptron.plane"), [named("perceptron.term", [*names, "b"]), *by_class])
    sections = [
        Section(Phrase("perceptron.positive", label=label), _training_blocks(plane, names), folded=len(planes) > 1)
        for label, plane in zip(labels[:MAX_SHOWN], planes, strict=False)
    ]
    blocks: list[Block] = [
        Equation(Phrase("perceptron.rule"), _RULE),
        design_note(design),
        lowest_ranks_shown(grid, np.roll(term_ranks(design, schema), -1)),
        *sections,
        *cut_note(len(sections), len(planes)),
    ]
    return Working(Phrase("perceptron.title"), blocks)


def explain_perceptron_prediction(
    planes: list[Hyperplane], point: Floats, predicted: object, design: Design, schema: Schema, target: Target
) -> Working:
    inputs, labels = np.append(point, 1.0), _positive_labels(planes, target)
    parts = np.array([plane.terms * inputs for plane in _of_positive(planes, target)])
    columns = [
        named("perceptron.term", [*design_names(design, schema), "b"]),
        GridColumn("input", "x", inputs),
        *(_of_class(label, own) for label, own in zip(labels, parts, strict=True)),
    ]
    scores = [named("contribution.class", labels), GridColumn("score", "w · x + b", parts.sum(axis=1))]
    blocks: list[Block] = [
        Note(Phrase("perceptron.prediction", label=level_text(predicted)), "verdict"),
        Grid("scores", Phrase("perceptron.side" if len(planes) == 1 else "perceptron.highest"), scores),
        Grid("terms", Phrase("perceptron.parts"), columns),
    ]
    return Working(Phrase("contribution.title"), blocks)


def _of_class(label: str, figures: Floats) -> GridColumn:
    return GridColumn(f"class_{label}", Phrase("perceptron.for_class", label=label), figures)


def _positive_labels(planes: list[Hyperplane], target: Target) -> list[str]:
    return [level_text(label) for label in (target.labels[:1] if target.is_reversed else target.labels[-len(planes) :])]


def _of_positive(planes: list[Hyperplane], target: Target) -> list[Hyperplane]:
    """The hyperplanes for the positive class. Swapping the labels only negates each update."""
    if not target.is_reversed:
        return planes
    return [replace(plane, terms=0.0 - plane.terms, path=0.0 - plane.path) for plane in planes]


def _training_blocks(plane: Hyperplane, names: list[str]) -> list[Block]:
    passes, best = len(plane.errors), int(plane.errors.argmin())
    outcome = Phrase("perceptron.separated", passes=passes, updates=plane.n_updates)
    if plane.errors[best]:
        outcome = Phrase("perceptron.not_separated", passes=passes, best=best + 1, share=plane.errors[best])
    columns = [
        named("perceptron.update", np.arange(1, len(plane.rows) + 1)),
        named("perceptron.row", plane.rows + 1),
        *(GridColumn(name, name, own) for name, own in zip(names[:MAX_SHOWN], plane.path.T, strict=False)),
        GridColumn("b", "b", plane.path[:, -1]),
    ]
    title = Phrase("perceptron.updates" if plane.n_updates == len(plane.rows) else "perceptron.first_updates")
    by_pass = named("perceptron.pass", np.arange(1, passes + 1)), named("perceptron.wrong", plane.errors)
    return [
        Note(outcome, "verdict"),
        Grid("updates", title, distinct_keys(columns), most_rows=len(plane.rows)),
        *cut_note(MAX_SHOWN, len(names)),
        *curve_blocks("perceptron.errors", *by_pass),
    ]
