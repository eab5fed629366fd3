"""The working of linear discriminant analysis."""

import numpy as np

from haogua.algorithms.arrays import Floats
from haogua.algorithms.data.design import Design
from haogua.algorithms.decomposition.lda import Discriminants
from haogua.algorithms.decomposition.pca import MAX_COLUMNS_SHOWN
from haogua.display.blocks import Block, Equation, Grid, GridColumn, Note, Section
from haogua.display.working import Working
from haogua.explain.base.design import design_names
from haogua.explain.base.points import (
    MAX_SHOWN,
    colour_groups,
    cut_note,
    matrix_blocks,
    named,
    numbered,
    scatter,
    square_blocks,
)
from haogua.explain.base.rows import cells_of_row, class_verdict, probability_grid
from haogua.explain.linear.coefficients import against_references, design_notes, term_names, terms_grid
from haogua.phrases import Phrase
from haogua.tables.encoding import Encoded
from haogua.tables.levels import level_text
from haogua.tables.schema import Schema
from haogua.tables.target import Target


def explain_discriminants(found: Discriminants, design: Design, schema: Schema, target: Target) -> Working:
    names, labels = design_names(design, schema), [level_text(label) for label in target.labels]
    shares = found.ratios / (found.ratios.sum() or 1.0)
    verdict = Phrase("projection.lda_verdict", classes=len(labels), ratio=found.ratios[0], share=shares[0])
    blocks: list[Block] = [Note(verdict, "verdict")]
    if found.shrinkage:
        key = "projection.singular" if found.is_singular else "projection.shrunk"
        blocks.append(Note(Phrase(key, shrinkage=found.shrinkage)))
    if len(labels) == 2:
        blocks += _log_odds(found, design, schema, target)
    by_class = [GridColumn(label, label, mean, "mixed") for label, mean in zip(labels, found.means, strict=True)]
    sizes = [named("projection.class", labels), named("projection.rows", found.sizes)]
    classes: list[Block] = [
        Grid("classes", Phrase("projection.classes"), [*sizes, named("projection.prior", found.priors, "percent")]),
        *matrix_blocks("projection.means", named("projection.column", names), by_class[:MAX_SHOWN], len(labels)),
    ]
    steps = ["S_w = Σₖ Σ (x − μₖ)(x − μₖ)ᵀ", "S_b = Σₖ nₖ (μₖ − μ)(μₖ − μ)ᵀ", "S_b w = λ S_w w"]
    scatters: list[Block] = [
        Equation(Phrase("projection.lda_steps"), steps),
        *square_blocks("projection.within_scatter", found.within[:MAX_COLUMNS_SHOWN, :MAX_COLUMNS_SHOWN], names),
        *square_blocks("projection.between_scatter", found.between(MAX_COLUMNS_SHOWN), names),
    ]
    eigenvalues = [
        named("projection.direction", np.arange(1, len(shares) + 1)),
        named("projection.eigenvalue", found.ratios),
        named("projection.separation", shares, "percent"),
    ]
    weights = [named("projection.column", names), *numbered("projection.direction_number", found.directions, "mixed")]
    colours = colour_groups(np.arange(len(labels)), labels, "")
    directions: list[Block] = [
        Grid("eigenvalues", Phrase("projection.eigenvalues"), eigenvalues),
        Grid("directions", Phrase("projection.direction_weights"), weights),
        *cut_note(MAX_SHOWN, len(shares)),
        scatter(Phrase("projection.projected_means"), found.project(found.means), colours),
    ]
    sections = {"classes": classes, "scatters": scatters, "directions": directions}
    blocks += [Section(Phrase(f"projection.{name}"), own) for name, own in sections.items()]
    return Working(Phrase("projection.lda"), blocks)


def _log_odds(found: Discriminants, design: Design, schema: Schema, target: Target) -> list[Block]:
    """The log-odds coefficients for two classes. Unlike a discriminant's, their signs aren't arbitrary."""
    positive = target.class_to_explain(1)
    by_class = np.column_stack([found.scores(np.zeros((1, len(design))))[0], found.coefficients])
    terms, shown = against_references(by_class[positive] - by_class[1 - positive], design, schema)
    with np.errstate(over="ignore"):
        figures = {"coefficient": terms, "odds_ratio": np.exp(terms)}
    return [
        Note(Phrase("linear.two_classes", label=level_text(target.labels[positive]))),
        terms_grid("coefficients", term_names(shown, schema), figures),
        *design_notes(shown, schema),
    ]


def explain_row(
    found: Discriminants, design: Design, row: Encoded, point: Floats, proba: Floats, target: Target
) -> Working:
    labels = [level_text(label) for label in target.labels]
    distances = [
        named("projection.class", labels),
        named("projection.squared_distance", ((found.project(point) - found.project(found.means)) ** 2).sum(axis=1)),
        named("projection.prior", found.priors, "percent"),
    ]
    first, second = np.argsort(-proba, kind="stable")[:2]
    if target.positive is not None:
        first, second = target.positive, 1 - target.positive
    halfway = (found.means[first] + found.means[second]) / 2
    terms = (found.coefficients[first] - found.coefficients[second]) * (point[0] - halfway)
    by_column = row.schema.sum_by_column(np.bincount(design.features, terms, len(row.schema.features)).astype(float))
    order, cells = np.argsort(-np.abs(by_column), kind="stable"), cells_of_row(row)
    columns = [
        named("projection.column", [row.schema.names[position] for position in order]),
        named("projection.value", [cells[position] for position in order]),
        named("projection.log_odds", by_column[order], "bar"),
    ]
    blocks: list[Block] = [
        class_verdict(proba, target),
        probability_grid(proba, target),
        Note(Phrase("projection.lda_rule")),
        Grid("distances", Phrase("projection.distances"), distances),
        Grid("contributions", Phrase("projection.one_against", first=labels[first], second=labels[second]), columns),
    ]
    return Working(Phrase("projection.lda_row"), blocks)
