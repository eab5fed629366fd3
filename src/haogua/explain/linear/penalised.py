"""The explanation of ridge, the lasso and the elastic net: coefficients, regularisation path and cross-validation."""

from dataclasses import replace

import numpy as np

from haogua.algorithms.linear.factor import QRFactor
from haogua.algorithms.linear.fitted import PenalisedFit
from haogua.algorithms.linear.penalised import CVScores, alpha_grid, path
from haogua.display.blocks import Block, Chart, Grid, Note, Section, Series
from haogua.display.working import Working
from haogua.explain.base.design import design_names
from haogua.explain.base.points import named
from haogua.explain.linear.coefficients import (
    against_references,
    coefficient_grid,
    contrast_notes,
    number_column,
    terms_grid,
)
from haogua.phrases import Phrase
from haogua.tables.schema import Schema

_MAX_LINES = 8
# Enough for a picture, and a bound on what a model file can ask for.
_SWEEPS_TO_DRAW = 500


def explain_penalised(fit: PenalisedFit, schema: Schema) -> Working:
    kind, used = fit.penalty.kind, int(np.count_nonzero(fit.terms[1:]))
    counts = {"used": used, "columns": len(fit.design)}
    blocks: list[Block] = [
        Note(Phrase(f"linear.{kind}_summary", alpha=fit.alpha, ratio=fit.penalty.l1_ratio, **counts))
    ]
    if fit.positive:
        blocks.append(Note(Phrase("linear.positive", **counts)))
    if (fit.penalty.scales != 1).any():
        blocks.append(Note(Phrase("linear.scaled")))
    if not fit.converged:
        blocks.append(Note(Phrase("linear.unconverged", steps=fit.penalty.max_sweeps), "warning"))
    terms, design = (fit.terms, fit.design) if fit.positive else against_references(fit.terms, fit.design, schema)
    blocks += [
        coefficient_grid("coefficients", design, schema, {"coefficient": terms}),
        *contrast_notes(design, fit.design, schema),
        Note(Phrase("linear.no_tests_penalty")),
        _path_section(fit, fit.factor, design_names(fit.design, schema))
        if fit.factor
        else Note(Phrase("linear.no_path")),
    ]
    if fit.cv_scores:
        blocks.append(_cv_section(fit.cv_scores, fit.alpha))
    return Working(Phrase(f"linear.{kind}"), blocks)


def _path_section(fit: PenalisedFit, factor: QRFactor, names: list[str]) -> Section:
    alphas = np.union1d(alpha_grid(factor, fit.penalty), [fit.alpha] if fit.alpha else [])[::-1]
    coefficients = path(factor, replace(fit.penalty, max_sweeps=_SWEEPS_TO_DRAW), alphas).terms[:, 1:]
    # In the target's units, so that columns in any units share one axis.
    effects = coefficients * factor.deviations[:-1]
    drawn = np.sort(np.argsort(-np.abs(effects).sum(axis=0), kind="stable")[:_MAX_LINES])
    series = [Series(np.log10(alphas), effects[:, column], names[column]) for column in drawn]
    if fit.alpha:
        series.append(_marker(fit.alpha, effects.min(initial=0), effects.max(initial=0)))
    caption = Phrase("linear.largest_drawn", shown=len(drawn), total=len(names)) if len(drawn) < len(names) else None
    columns = [
        number_column("alpha", np.repeat(alphas, len(names))),
        named("linear.term", names * len(alphas)),
        number_column("coefficient", coefficients.ravel()),
    ]
    selects = fit.penalty.strengths(1.0, 1.0)[0] > 0
    blocks: list[Block] = [
        Note(Phrase(f"linear.{fit.penalty.kind if selects else 'positive' if fit.positive else 'ridge'}_path")),
        Chart(Phrase("linear.path"), "log₁₀ α", Phrase("linear.effect"), series, caption),
        Grid("path", Phrase("linear.path"), columns, most_rows=0),
    ]
    if selects:
        entries = np.where(coefficients != 0, alphas[:, None], 0).max(axis=0)
        order = [column for column in np.argsort(-entries, kind="stable") if entries[column]]
        blocks.append(terms_grid("entries", [names[column] for column in order], {"alpha": entries[order]}))
    return Section(Phrase("linear.as_penalty_grows"), blocks)


def _cv_section(cv_scores: CVScores, alpha: float) -> Section:
    title, error = Phrase("linear.cross_validation"), Phrase("linear.squared_error")
    chosen = np.abs(cv_scores.alphas - alpha).argmin()
    series = [Series(np.log10(cv_scores.alphas), cv_scores.errors, error)]
    series.append(_marker(cv_scores.alphas[chosen], cv_scores.errors.min(), cv_scores.errors.max()))
    figures = {
        "alpha": cv_scores.alphas,
        "squared_error": cv_scores.errors,
        "standard_error": cv_scores.standard_errors,
    }
    errors = {"error": cv_scores.errors[chosen], "lowest": cv_scores.errors.min()}
    blocks: list[Block] = [
        Note(Phrase("linear.chosen_by_folds", alpha=alpha, count=len(cv_scores.alphas), **errors)),
        Chart(title, "log₁₀ α", error, series),
        Grid("cross_validation", title, [number_column(key, values) for key, values in figures.items()], most_rows=0),
    ]
    return Section(Phrase("linear.choosing_alpha"), blocks)


def _marker(alpha: float, low: float, high: float) -> Series:
    return Series([np.log10(alpha)] * 2, [low, high], Phrase("linear.alpha_used"), "guide")
