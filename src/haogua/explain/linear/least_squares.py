"""The explanation of an ordinary least-squares fit."""

import numpy as np

from haogua.algorithms.linear.factor import QRFactor
from haogua.algorithms.linear.fitted import LinearFit
from haogua.display.blocks import Block, Chart, Equation, Grid, GridColumn, Note, Section, Series
from haogua.display.working import Working
from haogua.explain.base.design import design_names
from haogua.explain.linear.coefficients import (
    coefficient_grid,
    design_notes,
    fit_grid,
    measures_grid,
    redundancy_notes,
    tests_section,
    written_sum,
)
from haogua.phrases import Phrase
from haogua.tables.schema import Schema
from haogua.tables.target import Target

_MAX_IN_EQUATION = 6
_MAX_ROWS_LISTED = 30


def explain_least_squares(fit: LinearFit, schema: Schema, target: Target) -> Working:
    solution, columns = fit.solution, design_names(fit.design, schema)
    measures = {
        "r2": solution.r_squared,
        "adjusted_r2": solution.adjusted_r_squared,
        "residual_sd": solution.residual_sd,
    }
    blocks: list[Block] = []
    if len(columns) <= _MAX_IN_EQUATION:
        line = f"{target.name or 'y'} = {written_sum(fit.terms.tolist(), ['', *columns])}"
        blocks.append(Equation(Phrase("linear.fitted_equation"), [line]))
    if fit.positive:
        blocks.append(Note(Phrase("linear.positive", used=int(np.count_nonzero(fit.terms[1:])), columns=len(columns))))
    elif solution.rows <= len(columns) or fit.terms[1:][solution.redundant].any():
        blocks.append(Note(Phrase("linear.wide", columns=len(columns)), "warning"))
    else:
        blocks += redundancy_notes(solution.redundant, fit.design, schema)
    blocks.append(coefficient_grid("coefficients", fit.design, schema, {"coefficient": fit.terms}))
    blocks += design_notes(fit.design, schema)
    if fit.factor and len(columns) == 1 and not (solution.redundant[0] or fit.positive):
        blocks.append(_derivation(fit, fit.factor, columns[0], target.name or "y"))
    blocks.append(tests_section(fit.inference, solution.rows, fit.design, schema))
    if solution.has_rank:
        blocks.append(fit_grid(measures, solution.log_likelihood, solution.rank, solution.rows))
    else:
        blocks.append(measures_grid({"rows": solution.rows, "r2": solution.r_squared}))
    return Working(Phrase("linear.least_squares"), blocks)


def _derivation(fit: LinearFit, factor: QRFactor, x_name: str, y_name: str) -> Section:
    centred, (intercept, slope) = fit.solution.has_intercept, fit.terms
    (x_mean, y_mean), rows = factor.reduced_rows(centred=centred)
    squares, products = rows[:, 0] @ rows
    dx, dy = ("(x − x̄)", "(y − ȳ)") if centred else ("x", "y")
    x, y, weights = fit.points.T
    blocks: list[Block] = [Note(Phrase("linear.x_and_y", x=x_name))]
    sums = {"sxx": squares, "sxy": products}
    if centred:
        sums = {"x_mean": x_mean, "y_mean": y_mean} | sums
        blocks.append(Equation(Phrase("linear.means"), [f"x̄ = {x_mean:.6g}", f"ȳ = {y_mean:.6g}"]))
    if len(x) == factor.total <= _MAX_ROWS_LISTED and (weights == 1).all():
        by_row = [
            GridColumn("x", "x", x),
            GridColumn("y", "y", y),
            GridColumn("square", f"{dx}²", (x - x_mean) ** 2, "mixed"),
            GridColumn("product", dx + dy, (x - x_mean) * (y - y_mean), "mixed"),
        ]
        blocks.append(Grid("rows", Phrase("linear.row_by_row"), by_row))
    steps = [f"b = Σ{dx}{dy} / Σ{dx}²", f"= {products:.6g} / {squares:.6g}", f"= {slope:.6g}"]
    blocks.append(Equation(Phrase("linear.slope"), steps))
    if centred:
        steps = ["a = ȳ − b·x̄", f"= {y_mean:.6g} − ({slope:.6g}) × ({x_mean:.6g})", f"= {intercept:.6g}"]
        blocks.append(Equation(Phrase("linear.intercept"), steps))
    ends = np.array([x.min(initial=factor.means[0]), x.max(initial=factor.means[0])])
    series = [
        Series(x, y, Phrase("linear.data"), "points"),
        Series(ends, intercept + slope * ends, Phrase("linear.line")),
    ]
    as_data = [GridColumn(key, key, [value]) for key, value in sums.items()]
    blocks += [Chart(Phrase("linear.line"), x_name, y_name, series), Grid("sums", Phrase("linear.sum"), as_data, 0)]
    return Section(Phrase("linear.derivation"), blocks)
