"""The working of a Gaussian mixture."""

import numpy as np

from haogua.algorithms.arrays import Floats
from haogua.algorithms.cluster.fitted import Clustering
from haogua.algorithms.cluster.mixture import Mixture
from haogua.display.blocks import Block, Equation, Grid, GridColumn, Note, Section
from haogua.display.working import Working
from haogua.explain.base.design import design_names
from haogua.explain.base.points import curve_blocks, named
from haogua.explain.cluster.base import by_cluster, clusters_working, in_own_units
from haogua.phrases import Phrase
from haogua.tables.schema import Schema


def explain_mixture(fitted: Clustering[Mixture], schema: Schema) -> Working:
    mixture, design, names = fitted.method, fitted.design, design_names(fitted.design, schema)
    is_number, means = design.levels < 0, np.empty(fitted.means.shape)
    means[:, is_number], means[:, ~is_number] = mixture.means, mixture.level_shares
    variances = mixture.covariances.diagonal(0, 1, 2) if mixture.covariances.ndim == 3 else mixture.covariances
    numbers = [names[column] for column in np.flatnonzero(is_number)]
    components: list[Block] = [
        Grid("proportions", Phrase("cluster.proportions"), _proportions(mixture)),
        *by_cluster("cluster.component_means", names, in_own_units(means, design)),
        *(by_cluster("cluster.deviations", numbers, np.sqrt(variances) * design.scales[is_number]) if numbers else []),
    ]
    history = mixture.likelihoods
    iterations = named("map.step", np.arange(1, len(history) + 1))
    steps = [
        "γᵢₖ ∝ πₖ N(xᵢ | μₖ, Σₖ)",
        "πₖ = Σ γᵢₖ / n,  μₖ = Σ γᵢₖ xᵢ / Σ γᵢₖ",
        "Σₖ = Σ γᵢₖ (xᵢ − μₖ)(xᵢ − μₖ)ᵀ / Σ γᵢₖ",
    ]
    fitting: list[Block] = [
        Equation(Phrase("cluster.em"), steps),
        Note(Phrase("cluster.em_result", steps=len(history), likelihood=history[-1], parameters=mixture.n_parameters)),
        *([] if mixture.converged else [Note(Phrase("cluster.not_converged", steps=len(history)), "warning")]),
        *curve_blocks("cluster.likelihoods", iterations, named("cluster.likelihood", history)),
    ]
    sections = [Section(Phrase("cluster.components"), components), Section(Phrase("cluster.how_found"), fitting)]
    return clusters_working("mixture", fitted, schema, sections, "bic")


def posterior_blocks(mixture: Mixture, posterior: Floats) -> list[Block]:
    columns = [*_proportions(mixture), named("cluster.probability", posterior, "percent")]
    return [Grid("probabilities", Phrase("cluster.chances"), columns)]


def _proportions(mixture: Mixture) -> list[GridColumn]:
    shares = mixture.proportions
    return [named("cluster.cluster", np.arange(len(shares))), named("cluster.proportion", shares, "percent")]
