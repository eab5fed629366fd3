"""The working of principal components."""

import numpy as np

from haogua.algorithms.data.design import Design
from haogua.algorithms.decomposition.pca import Components
from haogua.display.blocks import Block, Chart, Equation, Grid, Note, Section, Series
from haogua.display.working import Working
from haogua.explain.base.design import design_names
from haogua.explain.base.points import design_note, matrix_blocks, named, numbered, square_blocks
from haogua.phrases import Phrase
from haogua.tables.schema import Schema

_MAX_SCREE_BARS = 50


def explain_components(found: Components, design: Design, schema: Schema) -> Working:
    names, count = design_names(design, schema), len(found.axes)
    kept = Phrase("projection.kept", count=count, columns=len(names), share=found.shares[:count].sum())
    steps = ["C = Σ (x − x̄)(x − x̄)ᵀ / (n − 1)", "C w = λ w", "z = wᵀ (x − x̄)"]
    covariance: list[Block] = [
        Equation(Phrase("projection.pca_steps"), steps),
        *square_blocks("projection.covariance", found.covariance, names),
        Note(Phrase(f"projection.solver_{found.solver}")),
    ]
    is_standardised = design.is_scaled and len(design) == len(schema.columns) and bool((design.levels < 0).all())
    if is_standardised:
        covariance.append(Note(Phrase("projection.not_correlation")))
    columns = numbered("projection.component_number", found.axes.T, "heat")
    loadings = matrix_blocks("projection.loadings", named("projection.column", names), columns, count)
    blocks: list[Block] = [Note(kept, "verdict"), design_note(design), *_dominance(found, design, names)]
    sections = [
        Section(Phrase("projection.covariance"), covariance),
        Section(Phrase("projection.eigenvalues"), _eigenvalues(found, is_standardised)),
        Section(Phrase("projection.loadings"), [Note(Phrase("projection.loadings_mean")), *loadings]),
    ]
    return Working(Phrase("projection.pca"), [*blocks, *sections])


def _dominance(found: Components, design: Design, names: list[str]) -> list[Block]:
    leading = np.abs(found.axes[0]).argmax()
    if len(names) > 1 and (design.scales == 1).all() and found.shares[0] * found.axes[0, leading] ** 2 > 0.95:
        return [Note(Phrase("projection.one_column_rules", column=names[leading]), "warning")]
    return []


def _eigenvalues(found: Components, is_standardised: bool) -> list[Block]:
    numbers, running = np.arange(1, len(found.variances) + 1), np.cumsum(found.shares).round(12)
    shown = slice(_MAX_SCREE_BARS)
    series = [
        Series(numbers[shown], found.shares[shown], Phrase("projection.share"), "bars"),
        Series(numbers[shown], running[shown], Phrase("projection.cumulative")),
    ]
    columns = [
        named("projection.component", numbers),
        named("projection.eigenvalue", found.variances),
        *([named("projection.of_correlation", found.variances * (1 - 1 / found.n_rows))] if is_standardised else []),
        named("projection.share", found.shares, "percent"),
        named("projection.cumulative", running, "percent"),
    ]
    return [
        Chart(Phrase("projection.scree"), Phrase("projection.component"), Phrase("projection.share"), series),
        Grid("eigenvalues", Phrase("projection.eigenvalues"), columns),
    ]
