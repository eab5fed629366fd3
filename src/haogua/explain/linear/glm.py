"""The explanation of a generalised linear model: rate ratios, tests, deviance and dispersion."""

import math
from dataclasses import replace

import numpy as np
from scipy.special import chdtrc

from haogua.algorithms.arrays import Floats
from haogua.algorithms.data.design import VALUE, Design
from haogua.algorithms.linear.glm import GLMFit
from haogua.algorithms.linear.inference import information_criteria
from haogua.algorithms.linear.tweedie import Tweedie
from haogua.display.blocks import Block, Equation, Grid, GridColumn, Note, Section
from haogua.display.working import Working
from haogua.explain.base.points import curve_blocks, named
from haogua.explain.linear.coefficients import (
    MAX_TERMS,
    against_references,
    contrast_notes,
    flagged_names,
    lowest_ranks_shown,
    number_column,
    redundancy_notes,
    term_names,
    term_ranks,
    tests_section,
    written_sum,
)
from haogua.explain.linear.prediction import explain_linear_prediction
from haogua.phrases import Phrase
from haogua.tables.encoding import Encoded
from haogua.tables.schema import Schema

_DISTRIBUTIONS = {0.0: "normal", 1.0: "poisson", 2.0: "gamma", 3.0: "inverse_gaussian"}
_VISIBLE_LOG_RATIO = 0.005
# Overdispersion is pointed out when it is beyond chance, and widens the standard errors by a tenth or more.
_NOTABLE_DISPERSION, _SIGNIFICANCE = 1.21, 0.01


def distribution_name(family: Tweedie) -> Phrase:
    return Phrase(f"glm.{_DISTRIBUTIONS.get(family.power, 'tweedie')}", power=family.power)


def explain_glm(fit: GLMFit, schema: Schema) -> Working:
    (terms, design), solution, link = _shown_terms(fit, schema), fit.solution, fit.family.link
    blocks: list[Block] = []
    if not solution.converged:
        blocks.append(Note(Phrase(f"glm.unconverged_{link}", steps=len(solution.losses) - 1), "warning"))
    if unbounded := flagged_names(solution.unbounded, fit.design, schema):
        blocks.append(Note(Phrase("glm.unbounded", columns=unbounded), "warning"))
    if fit.terms[1:][solution.redundant].any():
        blocks.append(Note(Phrase("linear.wide", columns=len(design)), "warning"))
    else:
        blocks += redundancy_notes(solution.redundant, fit.design, schema)
    blocks.append(Note(Phrase(f"glm.{link}_link", power=fit.family.power)))
    if fit.has_offsets:
        blocks.append(Note(Phrase(f"glm.{link}_offset")))
    blocks.append(Note(Phrase("glm.penalised", alpha=fit.alpha) if fit.alpha else Phrase("glm.unpenalised")))
    if fit.scaled_penalty:
        blocks.append(Note(Phrase("linear.scaled")))
    columns = [number_column("coefficient", terms)]
    if link == "log":
        columns.append(_ratio_column(fit.family, terms))
    blocks += [_by_term("coefficients", Phrase("linear.coefficients"), columns, design, schema)]
    blocks += [*contrast_notes(design, fit.design, schema), _tests(fit, schema)]
    if link == "log":
        blocks += _ratio_grids(fit, terms, design, schema)
    steps = named("linear.step", np.arange(len(solution.losses))), named("linear.loss", solution.losses)
    solving = [Note(Phrase("glm.newton")), *curve_blocks("linear.loss_by_step", *steps)]
    return Working(distribution_name(fit.family), [*blocks, _fit_grid(fit), Section(Phrase("linear.solving"), solving)])


def explain_glm_prediction(fit: GLMFit, row: Encoded, score: float, offset: float) -> Working:
    """`score` is the sum of the terms, without the offset."""
    prediction = float(fit.family.means(np.array(score + offset)))
    working = explain_linear_prediction(*_shown_terms(fit, row.schema), row, prediction)
    blocks, parts = list(working.blocks), [score, offset] if offset else [score]
    inside = written_sum(parts, [""] * len(parts))
    if fit.family.link == "log" or offset:
        steps = [f"exp({inside})" if fit.family.link == "log" else inside, f"= {prediction:.5g}"]
        blocks.append(Equation(Phrase("glm.with_offset" if offset else "glm.mean"), steps))
    if fit.has_offsets and not offset:
        blocks.append(Note(Phrase(f"glm.{fit.family.link}_no_offset")))
    return Working(working.title, blocks)


def _shown_terms(fit: GLMFit, schema: Schema) -> tuple[Floats, Design]:
    return against_references(fit.terms, fit.design, schema) if fit.alpha else (fit.terms, fit.design)


def _by_term(key: str, title: Phrase, columns: list[GridColumn], design: Design, schema: Schema) -> Grid:
    grid = Grid(key, title, [named("linear.term", term_names(design, schema)), *columns], MAX_TERMS)
    return lowest_ranks_shown(grid, term_ranks(design, schema))


def _ratio_column(family: Tweedie, logs: Floats) -> GridColumn:
    header = Phrase("glm.rate_ratio" if family.power == 1 else "glm.mean_ratio")
    return GridColumn("ratio", header, family.means(logs), "mixed")


def _ratio_grids(fit: GLMFit, terms: Floats, design: Design, schema: Schema) -> list[Block]:
    """The ratios with their intervals. One that would print as 1.000 is for a larger increase, a power of ten."""
    has_tests = not fit.inference.withheld
    logs = fit.inference.estimates[0] if has_tests else terms
    is_small = np.r_[False, design.levels == VALUE] & (np.abs(logs) > 1e-100) & (np.abs(logs) < _VISIBLE_LOG_RATIO)
    if not (has_tests or is_small.any()):
        return []
    increases = 10.0 ** np.ceil(np.log10(_VISIBLE_LOG_RATIO / np.where(is_small, np.abs(logs), _VISIBLE_LOG_RATIO)))
    columns = [number_column("increase", increases)] if is_small.any() else []
    columns.append(_ratio_column(fit.family, logs * increases))
    if has_tests:
        ends = zip(("low", "high"), fit.inference.intervals(0.95), strict=True)
        columns += [number_column(key, fit.family.means(end[0] * increases)) for key, end in ends]
    return [_by_term("ratios", Phrase("glm.ratios" if has_tests else "glm.larger_increases"), columns, design, schema)]


def _tests(fit: GLMFit, schema: Schema) -> Section:
    solution, inference = fit.solution, fit.inference
    section = tests_section(inference, solution.rows, fit.design, schema)
    if inference.withheld:
        return replace(section, blocks=[Note(Phrase("glm.no_tests"))]) if inference.withheld == "penalty" else section
    note, dispersion = Note(Phrase("glm.dispersion_estimated")), solution.dispersion
    if math.isinf(inference.df):
        note = Note(Phrase("glm.dispersion_fixed"))
        if dispersion > _NOTABLE_DISPERSION and chdtrc(solution.df, dispersion * solution.df) < _SIGNIFICANCE:
            note = Note(Phrase("glm.overdispersed", dispersion=dispersion, factor=math.sqrt(dispersion)), "warning")
    return replace(section, blocks=[note, *section.blocks])


def _fit_grid(fit: GLMFit) -> Grid:
    """Goodness of fit, without the measures that this fit doesn't have."""
    own = fit.solution
    aic, bic = information_criteria(own.log_likelihood, own.rank or 0, own.rows)
    measures = {
        "glm.rows": own.rows,
        "glm.deviance": own.deviance,
        "glm.null_deviance": own.null_deviance,
        "glm.d2": 1 - own.deviance / own.null_deviance if own.null_deviance > 0 else math.nan,
        "glm.df": own.df,
        "glm.dispersion": own.dispersion,
        "linear.log_likelihood": own.log_likelihood,
        "linear.aic": aic,
        "linear.bic": bic,
    }
    known = {key: value for key, value in measures.items() if not math.isnan(value)}
    columns = [named("linear.measure", list(map(Phrase, known))), number_column("value", list(known.values()))]
    return Grid("fit", Phrase("linear.fit"), columns)
