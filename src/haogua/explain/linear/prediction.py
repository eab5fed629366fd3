"""The explanation of one prediction of a linear model, as a sum of contributions."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from haogua.algorithms.arrays import Floats
from haogua.algorithms.data.design import Design, design_matrix
from haogua.algorithms.linear.fitted import LogisticFit
from haogua.algorithms.linear.terms import imputed_cells
from haogua.display.blocks import Block, Equation, Note
from haogua.display.working import Working
from haogua.explain.base.rows import class_verdict, number_verdict, probability_grid
from haogua.explain.linear.coefficients import number_column, term_names, terms_grid, written_sum
from haogua.explain.linear.logistic import shown_terms
from haogua.phrases import Phrase
from haogua.tables.encoding import Encoded
from haogua.tables.levels import level_text
from haogua.tables.target import Target

_MAX_WRITTEN_OUT = 12


def explain_linear_prediction(terms: Floats, design: Design, row: Encoded, prediction: float) -> Working:
    return Working(Phrase("linear.one_prediction"), [number_verdict(prediction), *_sums(terms[None], design, row)])


def explain_logistic_prediction(fit: LogisticFit, row: Encoded, proba: Floats, target: Target) -> Working:
    labels = [level_text(label) for label in target.labels]
    terms, design = shown_terms(fit, row.schema, target)
    scores = terms @ np.r_[1, design_matrix(design, row.values)[0]]
    blocks: list[Block] = [class_verdict(proba, target)]
    if len(labels) == 2:
        positive = target.class_to_explain(1)
        steps = [f"z = {scores[0]:.5g}", "p = 1 / (1 + exp(−z))", f"= {proba[positive]:.4g}"]
        blocks += [*_sums(terms, design, row), Equation(Phrase("linear.probability_of", label=labels[positive]), steps)]
        scores = np.where(np.arange(2) == positive, scores, 0.0)
    else:
        rule = Phrase("linear.against_rest" if len(fit.solutions) > 1 else "linear.softmax")
        blocks += [*_sums(terms, design, row, labels), Note(rule)]
    grid = probability_grid(proba, target)
    blocks.append(replace(grid, columns=[*grid.columns, number_column("score", scores)]))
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
    if len(filled := np.unique(design.features[imputed_cells(design, row.values)[0]])):
        columns = list(dict.fromkeys(row.schema.features[feature].column.name for feature in filled))
        blocks.append(Note(Phrase("linear.filled_in", columns=columns)))
    if not classes:
        steps = [written_sum(products[0, shown].tolist(), [""] * len(shown))] if len(shown) <= _MAX_WRITTEN_OUT else []
        blocks.append(Equation(Phrase("linear.sum"), [*steps, "= " + written_sum([products.sum()], [""])]))
    return blocks
