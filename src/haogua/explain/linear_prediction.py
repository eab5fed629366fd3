"""Why a linear model gave one row its answer."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from haogua.algorithms.arrays import Floats
from haogua.algorithms.linear.fits import LogisticFit
from haogua.algorithms.linear.terms import filled_cells
from haogua.algorithms.preparation.design import Design, design_matrix
from haogua.display.blocks import Block, Equation, Grid, GridColumn, Note
from haogua.display.working import Working
from haogua.explain.coefficients import figure, term_names, terms_grid, written_sum
from haogua.phrases import Phrase
from haogua.tables.encoding import Encoded
from haogua.tables.target import Target

_MOST_WRITTEN_OUT = 12


def explain_sum(terms: Floats, design: Design, row: Encoded, prediction: float, target: Target) -> Working:
    verdict = Phrase("linear.predicted_number", target=target.name or "y", value=prediction)
    return Working(Phrase("linear.one_prediction"), [Note(verdict, "verdict"), *_sums(terms[None], design, row)])


def explain_odds(fit: LogisticFit, row: Encoded, chances: Floats, target: Target) -> Working:
    labels, best = [str(label) for label in target.labels], int(chances.argmax())
    scores = fit.terms @ np.r_[1, design_matrix(fit.design, row.values)[0]]
    blocks: list[Block] = [Note(Phrase("linear.predicted_class", label=labels[best], chance=chances[best]), "verdict")]
    if len(labels) == 2:
        steps = ["p = 1 / (1 + exp(−z))", f"= 1 / (1 + exp({-scores[0]:.5g}))", f"= {chances[1]:.4g}"]
        blocks += [*_sums(fit.terms, fit.design, row), Equation(Phrase("linear.chance_of", label=labels[1]), steps)]
        scores = np.r_[0, scores]
    else:
        rule = Phrase("linear.against_rest" if len(fit.parts) > 1 else "linear.softmax")
        blocks += [*_sums(fit.terms, fit.design, row, labels), Note(rule)]
    columns = [
        GridColumn("class", Phrase("linear.class"), labels),
        figure("score", scores),
        GridColumn("probability", Phrase("linear.probability"), chances, "percent"),
    ]
    blocks.append(Grid("probabilities", Phrase("linear.probabilities"), columns))
    return Working(Phrase("linear.one_prediction"), blocks)


def _sums(terms: Floats, design: Design, row: Encoded, classes: Sequence[Any] = ()) -> list[Block]:
    """The intercept, and then the terms that this row has, the largest first."""
    cells, names = np.r_[1, design_matrix(design, row.values)[0]], term_names(design, row.schema)
    products, is_level = terms * cells, np.r_[False, design.levels >= 0]
    order = 1 + np.argsort(-np.abs(products[:, 1:]).max(axis=0), kind="stable")
    shown = np.r_[0, order[(cells[order] != 0) | ~is_level[order]]]
    figures = {
        "value": np.tile(cells[shown], len(terms)),
        "coefficient": terms[:, shown],
        "contribution": products[:, shown],
    }
    blocks: list[Block] = [terms_grid("contributions", [names[term] for term in shown], figures, classes)]
    if len(filled := np.unique(design.features[filled_cells(design, row.values)[0]])):
        columns = list(dict.fromkeys(row.schema.features[feature].column.name for feature in filled))
        blocks.append(Note(Phrase("linear.filled_in", columns=columns)))
    if not classes:
        steps = [written_sum(products[0, shown].tolist(), [""] * len(shown))] if len(shown) <= _MOST_WRITTEN_OUT else []
        blocks.append(Equation(Phrase("linear.sum"), [*steps, "= " + written_sum([products.sum()], [""])]))
    return blocks
