"""The explanation of a logistic regression: odds ratios, tests and the solver's steps."""

import math
from dataclasses import replace

import numpy as np

from haogua.algorithms.arrays import Floats
from haogua.algorithms.data.design import VALUE, Design
from haogua.algorithms.linear.fitted import LogisticFit
from haogua.algorithms.linear.inference import Inference
from haogua.algorithms.linear.logistic import SolverHistory
from haogua.display.blocks import Block, Chart, Equation, Grid, GridColumn, Note, Section, Series, Text
from haogua.display.working import Working
from haogua.explain.base.points import named
from haogua.explain.linear.coefficients import (
    against_references,
    coefficient_grid,
    contrast_notes,
    fit_grid,
    flagged_names,
    number_column,
    redundancy_notes,
    term_names,
    terms_grid,
    tests_section,
)
from haogua.phrases import Phrase
from haogua.tables.levels import level_text
from haogua.tables.schema import Schema
from haogua.tables.target import Target

_VISIBLE_LOG_ODDS = 0.005
_PROXIMAL = "β ← β + argmin (∇L · d + ½ dᵀ H d + λ Σ |β + d|)"
_UPDATES = {
    "newton": "β ← β − H⁻¹ ∇L",
    "gradient": "β ← β − η ∇L",
    "lbfgs": "β ← β − η B ∇L",
    "newton_cg": "β ← β + d,  H d ≈ −∇L",
    "proximal_newton": _PROXIMAL,
    "coordinate_newton": _PROXIMAL,
}


def fit_warnings(fit: LogisticFit, schema: Schema) -> list[Phrase]:
    if (separating := np.any([solution.separating for solution in fit.solutions], axis=0)).any():
        return [Phrase("linear.separation", columns=flagged_names(separating, fit.design, schema))]
    unfinished = [len(solution.steps.losses) - 1 for solution in fit.solutions if not solution.steps.converged]
    return [Phrase("linear.unconverged", steps=max(unfinished))] if unfinished else []


def shown_terms(fit: LogisticFit, schema: Schema, target: Target) -> tuple[Floats, Design]:
    """The terms for the positive class, as contrasts against reference levels, and their design."""
    terms = 0.0 - fit.terms if target.is_reversed else fit.terms
    return against_references(terms, fit.design, schema) if math.isfinite(fit.C) else (terms, fit.design)


def explain_logistic(fit: LogisticFit, schema: Schema, target: Target) -> Working:
    (terms, design), inference = shown_terms(fit, schema, target), fit.inference
    labels = [level_text(label) for label in target.labels]
    if target.is_reversed:
        inference = replace(inference, estimates=0.0 - inference.estimates)
    classes, penalised = labels if len(labels) > 2 else [], math.isfinite(fit.C)
    form = "two_classes" if not classes else "against_rest" if len(fit.solutions) > 1 else "softmax"
    with np.errstate(over="ignore"):
        figures = {"coefficient": terms, "odds_ratio": np.exp(terms)}
    blocks: list[Block] = [
        *(Note(phrase, "warning") for phrase in fit_warnings(fit, schema)),
        *redundancy_notes(fit.solutions[0].redundant, fit.design, schema),
        Note(Phrase(f"linear.{form}", label=labels[target.class_to_explain(-1)])),
        *_objective_notes(fit),
    ]
    if form == "softmax" and not fit.l1_ratio:
        blocks.append(Note(Phrase("linear.scores_sum_to_0" if penalised else "linear.first_scores_0", label=labels[0])))
    blocks += [
        coefficient_grid("coefficients", design, schema, figures, classes),
        *contrast_notes(design, fit.design, schema),
        tests_section(
            inference, fit.rows, fit.design, schema, classes, of_odds=True, is_separated=bool(fit.separating.any())
        ),
        *_small_unit_grids(terms, inference, design, schema, classes),
    ]
    if fit.separating.any() and fit.inference.rows < fit.rows:
        blocks.append(Note(Phrase("linear.separating", columns=flagged_names(fit.separating, fit.design, schema))))
    if not penalised and len(fit.solutions) == 1 and fit.solver != "newton_cg":
        blocks.append(fit_grid({}, fit.solutions[0].log_likelihood, fit.solutions[0].n_params, fit.rows))
    blocks.append(_solver_section(fit, term_names(fit.design, schema), classes, target))
    return Working(Phrase("linear.logistic"), blocks)


def _objective_notes(fit: LogisticFit) -> list[Block]:
    key = "maximum_likelihood" if math.isinf(fit.C) else "penalised_by_l1" if fit.l1_ratio else "penalised_by"
    counts = {"used": int(np.count_nonzero(fit.terms[:, 1:])), "columns": fit.terms[:, 1:].size}
    note = Note(Phrase(f"linear.{key}", C=fit.C, ratio=fit.l1_ratio, **counts))
    return [note, Note(Phrase("linear.intercept_penalised"))] if fit.penalises_intercept else [note]


def _small_unit_grids(
    terms: Floats, inference: Inference, design: Design, schema: Schema, classes: list[str]
) -> list[Block]:
    """An odds ratio that would print as 1.000 is given again for a larger increase, which is a power of ten."""
    sizes = np.abs(terms).max(axis=0)
    small = np.flatnonzero(np.r_[False, design.levels == VALUE] & (sizes > 1e-100) & (sizes < _VISIBLE_LOG_ODDS))
    if not len(small):
        return []
    increases, names = 10.0 ** np.ceil(np.log10(_VISIBLE_LOG_ODDS / sizes[small])), term_names(design, schema)
    logs = {"odds_ratio": terms}
    if not inference.withheld:
        low, high = inference.intervals(0.95)
        logs = {"odds_ratio": inference.estimates, "odds_ratio_low": low, "odds_ratio_high": high}
    with np.errstate(over="ignore"):
        figures = {key: np.exp(values[:, small] * increases) for key, values in logs.items()}
    figures = {"increase": np.tile(increases, len(terms))} | figures
    return [terms_grid("scaled_odds_ratios", [names[term] for term in small], figures, classes)]


def _solver_section(fit: LogisticFit, names: list[Text], classes: list[str], target: Target) -> Section:
    runs = [solution.steps for solution in fit.solutions]
    if target.is_reversed:
        runs = [replace(run, terms=0.0 - run.terms) for run in runs]
    owners: list[Text] = list(classes) if len(runs) > 1 else [Phrase("linear.loss")]
    series = [Series(np.arange(len(run.losses)), run.losses, owner) for run, owner in zip(runs, owners, strict=True)]
    start = "warm" if runs[0].warm_start else "sampled" if runs[0].sampled_start else "at_zero"
    if start == "sampled" and fit.l1_ratio:
        start = "sampled_l1"
    blocks: list[Block] = [
        Equation(Phrase(f"linear.{fit.solver}"), [_UPDATES[fit.solver]]),
        Note(Phrase(f"linear.{fit.solver}_means")),
        Note(Phrase(f"linear.start_{start}")),
        _steps_grid(runs, names, classes),
        Chart(Phrase("linear.loss_by_step"), Phrase("linear.step"), Phrase("linear.loss"), series),
    ]
    return Section(Phrase("linear.solving"), blocks)


def _steps_grid(runs: list[SolverHistory], names: list[Text], classes: list[str]) -> Grid:
    columns = [
        named("linear.step", np.concatenate([np.arange(len(run.losses)) for run in runs])),
        named("linear.loss", np.concatenate([run.losses for run in runs])),
        number_column("largest_slope", np.concatenate([run.gradient_norms for run in runs])),
    ]
    if len(runs) > 1:
        owners = [label for label, run in zip(classes, runs, strict=True) for _ in run.losses]
        columns.insert(0, named("linear.class", owners))
    if all(run.terms.shape[1] == len(names) for run in runs):
        by_term = np.vstack([run.terms for run in runs]).T
        columns += [GridColumn(f"b{term}", name, by_term[term], "mixed") for term, name in enumerate(names)]
    return Grid("steps", Phrase("linear.steps"), columns)
