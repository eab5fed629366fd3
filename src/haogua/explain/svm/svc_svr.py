"""The explanation of a support vector machine: its margin, duality gap and support vectors."""

from dataclasses import replace

import numpy as np

from haogua.algorithms.arrays import Floats, Integers
from haogua.algorithms.data.design import Design, design_matrix
from haogua.algorithms.svm.fit import KernelMachine, decision_values, pairs_of
from haogua.algorithms.svm.fitted import SVMFit
from haogua.algorithms.svm.kernels import GIVEN, PRECOMPUTED, kernel_sums
from haogua.algorithms.svm.one_vs_one import ovo_proba, ovo_scores
from haogua.algorithms.svm.sparse_rows import SparseRows
from haogua.display.blocks import Block, Equation, Grid, GridColumn, Note, Section
from haogua.display.working import Working
from haogua.explain.base.design import design_names
from haogua.explain.base.points import named
from haogua.explain.base.rows import class_verdict, number_verdict, probability_grid
from haogua.explain.evaluation.decision_regions import Scorer, decision_map, has_map
from haogua.explain.linear.coefficients import against_references, contrast_notes, lowest_ranks_shown, term_ranks
from haogua.phrases import Phrase, format_number
from haogua.tables.encoding import Encoded
from haogua.tables.levels import level_text
from haogua.tables.schema import Schema
from haogua.tables.target import Target

_KERNELS = "svm.linear", "svm.polynomial", "svm.rbf", "svm.sigmoid", "svm.precomputed", "svm.callable"
_SOLVERS = {"smo": "svm.smo", "interior": "svm.interior_point", "coordinate": "svm.coordinate_descent"}
_MAX_COORDINATES = 6


def explain_machine(model: SVMFit, schema: Schema, target: Target, scorer: Scorer) -> Working:
    model = _of_positive(model, target)
    machine, names, function = model.machine, list(map(level_text, target.labels)), model.machine.function
    rule = "svm.pairs_rule" if len(names) > 2 else "svm.margin_rule" if names else "svm.tube_rule"
    blocks: list[Block] = [
        Note(Phrase(rule, epsilon=model.epsilon * model.target_scale, pairs=len(machine.fits.intercepts))),
        Note(Phrase(_KERNELS[function.code], gamma=function.gamma, degree=function.degree, offset=function.offset)),
    ]
    if function.code != PRECOMPUTED:
        blocks.append(Note(Phrase("neighbors.scaled" if (model.design.scales != 1).any() else "neighbors.unscaled")))
    if model.target_scale != 1:
        blocks.append(Note(Phrase("svm.target_scaled", centre=model.target_centre, scale=model.target_scale)))
    if model.temperature is not None:
        blocks.append(Note(Phrase("svm.temperature", temperature=model.temperature)))
    if has_map(schema, target) and function.code != PRECOMPUTED:
        points = Encoded(schema, _in_own_units(model))
        blocks.append(decision_map(points, _groups(machine).astype(float), target, scorer, Phrase("svm.map_vectors")))
    if len(names) == 2:
        blocks.append(_sign_note(target, 0))
    if machine.coefs is not None and len(machine.coefs) == 1:
        terms, design = _plane(model, schema, 0)
        rows = [*design_names(design, schema), Phrase("svm.intercept")]
        grid = Grid("weights", Phrase("svm.plane"), [named("svm.term", rows), named("svm.weight", np.roll(terms, -1))])
        ranks = term_ranks(design, schema)
        if isinstance(machine.vectors, SparseRows):  # of many words, the first in the table say little
            ranks[1:] = np.argsort(np.argsort(-np.abs(terms[1:]), kind="stable")) + 1
        grid = lowest_ranks_shown(grid, np.roll(ranks, -1))
        blocks += [grid, *contrast_notes(design, model.design, schema)]
    blocks += [_optimum_section(model, target), _vector_section(model, schema, names)]
    return Working(Phrase("svm.title"), blocks)


def explain_decision(model: SVMFit, row: Encoded, point: Floats, winner: int, target: Target) -> Working:
    """`point` is the row as `decision_values` takes it, and `winner` any predicted class."""
    machine, names = model.machine, list(map(level_text, target.labels))
    values = decision_values(machine, point, 1)[0]
    if not names:
        prediction = model.target_centre + model.target_scale * values
        blocks = [number_verdict(prediction[0]), *_terms(model, row, point, 0, names)]
        if model.target_scale != 1:
            sums = f"{format_number(model.target_centre)} + {format_number(model.target_scale)} · f(x)"
            blocks.append(Equation(Phrase("svm.in_own_units"), [sums, f"= {format_number(prediction[0])}"]))
        return Working(Phrase("contribution.title"), blocks)

    ovo, (earlier, later) = ovo_scores(machine, point, 1), pairs_of(len(names))
    own = np.flatnonzero((earlier == winner) | (later == winner))
    leads = np.where(later[own] == winner, values[own], -values[own])
    own, leads = own[np.argsort(leads, kind="stable")], np.sort(leads)
    blocks = [Note(Phrase("svm.predicted", label=names[winner]), "verdict")]
    if model.temperature is not None:
        proba = ovo_proba(ovo, model.temperature)[0]
        blocks = [
            class_verdict(proba, target) if proba.argmax() == winner else blocks[0],
            probability_grid(proba, target),
        ]
    if len(names) > 2:
        opponents = [names[code] for code in earlier[own] + later[own] - winner]
        columns = [named("svm.opponent", opponents), named("svm.lead", leads)]
        votes = round(ovo.scores[0, winner])
        blocks.append(Note(Phrase("svm.votes_won", label=names[winner], votes=votes, pairs=len(own))))
        blocks.append(Grid("contests", Phrase("svm.contests", label=names[winner]), columns))
    blocks.append(_sign_note(target, own[0]))
    blocks += _terms(_of_positive(model, target), row, point, own[0], names)
    return Working(Phrase("contribution.title"), blocks)


def _of_positive(model: SVMFit, target: Target) -> SVMFit:
    """A copy for display, in which f(x) is above 0 for the positive class."""
    if not target.is_reversed:
        return model
    own = model.machine
    fits = replace(own.fits, intercepts=0.0 - own.fits.intercepts)
    coefs = None if own.coefs is None else 0.0 - own.coefs
    return replace(model, machine=replace(own, betas=0.0 - own.betas, fits=fits, coefs=coefs))


def _sides(target: Target) -> tuple[Integers, Integers]:
    """For each pair of classes, the one where the f(x) that is shown is below 0, and the one where it is above."""
    earlier, later = pairs_of(len(target.labels))
    return (later, earlier) if target.is_reversed else (earlier, later)


def _sign_note(target: Target, pair: int) -> Note:
    negative, positive = (level_text(target.labels[codes[pair]]) for codes in _sides(target))
    return Note(Phrase("svm.sign", negative=negative, positive=positive))


def _plane(model: SVMFit, schema: Schema, pair: int) -> tuple[Floats, Design]:
    """The intercept b followed by the weights w, as contrasts against reference levels, and their design."""
    assert model.machine.coefs is not None
    terms = np.r_[model.machine.fits.intercepts[pair], model.machine.coefs[pair]]
    return against_references(terms, model.design, schema)


def _optimum_section(model: SVMFit, target: Target) -> Section:
    fits, names, sides = model.machine.fits, list(map(level_text, target.labels)), []
    if names:
        for key, codes in zip(("negative", "positive"), _sides(target), strict=True):
            sides.append(named(f"svm.{key}", [names[code] for code in codes]))
        with np.errstate(divide="ignore"):
            sides.append(named("svm.margin", 2 / np.sqrt(fits.squared_norms)))
    figures = {
        "vectors": fits.n_vectors,
        "at_bound": fits.n_at_bound,
        "primal": fits.primals,
        "dual": fits.duals,
        "gap": np.maximum(fits.primals - fits.duals, 0.0),
        "steps": fits.n_steps,
    }
    columns = [*sides, *(GridColumn(key, Phrase(f"svm.{key}_column"), values) for key, values in figures.items())]
    solver = Phrase(_SOLVERS[model.solver])
    blocks: list[Block] = [
        Note(Phrase("svm.duality", solver=solver)),
        Grid("machines", Phrase("svm.machines"), columns, 15),
    ]
    if not fits.converged.all():
        blocks.append(Note(Phrase("svm.not_converged"), "warning"))
    return Section(Phrase("svm.optimum"), blocks)


def _vector_section(model: SVMFit, schema: Schema, names: list[str]) -> Section:
    machine = model.machine
    sizes = machine.betas[:, 0] if len(names) <= 2 else np.abs(machine.betas).max(axis=1)
    order = np.lexsort((machine.rows, -np.abs(sizes)))
    columns = [
        *_identities(machine, order, names),
        GridColumn("beta", Phrase("svm.largest_alpha" if len(names) > 2 else "svm.beta"), sizes[order]),
    ]
    if len(model.design) <= _MAX_COORDINATES and machine.function.code != PRECOMPUTED:
        for name, cells in zip(design_names(model.design, schema), _in_own_units(model)[order].T, strict=True):
            columns.append(GridColumn(f"x:{name}", name, cells))
    note = Note(Phrase("svm.vector_count", vectors=len(order), rows=model.n_rows))
    return Section(Phrase("svm.vectors"), [note, Grid("support_vectors", Phrase("svm.by_size"), columns, 15)])


def _terms(model: SVMFit, row: Encoded, point: Floats, pair: int, names: list[str]) -> list[Block]:
    """The terms of one pair's f(x): by column for the linear kernel, and otherwise by support vector."""
    machine, intercept = model.machine, float(model.machine.fits.intercepts[pair])
    if machine.coefs is not None:
        plane, design = _plane(model, row.schema, pair)
        intercept, weights, formula = float(plane[0]), plane[1:], "w · x + b"
        amounts = design_matrix(design, row.values)[0]
        order = np.argsort(-np.abs(weights * amounts), kind="stable")
        terms = design_names(design, row.schema)
        columns = [
            named("svm.term", [terms[place] for place in order]),
            named("svm.weight", weights[order]),
            GridColumn("value", "x", amounts[order]),
        ]
    else:
        weights, formula = _betas_of(machine, pair), "Σ βᵢ K(xᵢ, x) + b"
        amounts = point[0]
        if machine.function.code not in GIVEN:
            amounts = kernel_sums(machine.function, point, np.ones((1, 1)), machine.points, 1)[:, 0]
        order = np.argsort(-np.abs(weights * amounts), kind="stable")
        order = order[weights[order] != 0]
        columns = [
            *_identities(machine, order, names),
            named("svm.beta", weights[order]),
            GridColumn("kernel", "K(xᵢ, x)", amounts[order]),
        ]
    products = (weights * amounts)[order]
    total = float(products.sum())
    steps = [
        f"f(x) = {formula}",
        f"= {format_number(total)} {'−' if intercept < 0 else '+'} {format_number(abs(intercept))}",
        f"= {format_number(total + intercept)}",
    ]
    grid = Grid("terms", Phrase("svm.terms"), [*columns, named("svm.product", products)], 15)
    return [Equation(Phrase("svm.decision_value"), steps), grid]


def _betas_of(machine: KernelMachine, pair: int) -> Floats:
    if machine.betas.shape[1] == 1:
        return machine.betas[:, 0]
    earlier, later = (codes[pair] for codes in pairs_of(len(machine.group_sizes)))
    groups = _groups(machine)
    return np.select([groups == earlier, groups == later], [machine.betas[:, later - 1], machine.betas[:, earlier]])


def _identities(machine: KernelMachine, order: Integers, names: list[str]) -> list[GridColumn]:
    columns = [named("neighbors.row", machine.rows[order] + 1)]
    if names:
        columns.append(named("contribution.class", [names[code] for code in _groups(machine)[order]]))
    return columns


def _groups(machine: KernelMachine) -> Integers:
    return np.repeat(np.arange(len(machine.group_sizes)), machine.group_sizes)


def _in_own_units(model: SVMFit) -> Floats:
    if isinstance(model.machine.vectors, SparseRows):
        return np.asarray(model.machine.points.toarray() * model.design.scales)
    return model.machine.vectors * model.design.scales + model.design.centres
