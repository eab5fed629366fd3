"""A proximal Newton step on a wide table, by coordinate descent on sparse columns (Yuan, Ho and Lin, 2012).

It works on the coefficients that are not 0 and those most likely to leave it, with Anderson's extrapolation every few
sweeps (Bertrand and Massias, 2021).
"""

from typing import Any, NamedTuple

import numpy as np

from haogua.algorithms.arrays import Floats, Integers
from haogua.algorithms.linear.curvature import ElasticPenalty, RowDerivatives
from haogua.algorithms.linear.lasso import soft_threshold
from haogua.algorithms.linear.sparse import CentredMatrix
from haogua.algorithms.runtime.jit import kernel, reduction, unsigned

_MIN_NEW_COEFFICIENTS = 200
_SWEEPS_PER_EXTRAPOLATION = 5
# Added to the curvature of a standardised column, which is 0 if all its rows are predicted with certainty.
_DAMPING = 1e-12


class _Columns(NamedTuple):
    """A CSC matrix, and the intercept's column in the same form."""

    ends: Any
    rows: Any
    cells: Floats
    every_row: Any
    ones: Floats


class _WorkingSet(NamedTuple):
    """An entry for each coefficient that may move. `slopes` are those of the loss, without the penalty."""

    terms: Integers
    equations: Integers
    slopes: Floats
    l1: Floats
    l2: Floats
    units: Floats
    diagonal: Floats
    """The loss's curvature. The first sweep fills in this and `sums`."""
    sums: Floats
    """Each column's sum, weighted by the rows' curvature."""
    inverse_total: float
    """1 over the intercept's sum if it follows each move, which acts as centring does. Otherwise 0."""


def proximal_step(
    matrix: CentredMatrix,
    rows: RowDerivatives,
    penalty: ElasticPenalty,
    position: Floats,
    gradient: Floats,
    violations: Floats,
    units: Floats,
    *,
    tol: float,
    max_sweeps: int,
) -> tuple[Floats, Floats, int]:
    """Minimise the loss's quadratic model plus the penalty. Returns the step, the scores' change, and the sweeps."""
    terms, equations = _choose(position, violations, intercept=matrix.intercept)
    start, l1, l2 = position[terms, equations], penalty.l1[terms], penalty.l2[terms]
    slopes = gradient[terms, equations] - l2 * start
    is_free = matrix.intercept and rows.shares is None and not (l1[0] or l2[0])
    inverse_total = 1 / (rows.curvature.sum() + _DAMPING) if is_free else 0.0
    diagonal, sums = np.zeros((2, len(terms)))
    chosen = _WorkingSet(terms, equations, slopes, l1, l2, units[terms], diagonal, sums, float(inverse_total))
    csc, n_rows = matrix.stored, len(rows.curvature)
    columns = _Columns(csc.indptr, csc.indices, csc.data, np.arange(n_rows, dtype=csc.indices.dtype), np.ones(n_rows))
    curvature = rows.curvature.T.copy()
    shares = np.empty((0, n_rows)) if rows.shares is None else rows.shares.T.copy()

    def unpacked(state: Floats) -> tuple[Floats, Floats, Floats]:
        """The coefficients, the change in the scores, and each row's mean change. The last two follow the first."""
        by_row = state[len(terms) :].reshape(-1, n_rows)
        return state[: len(terms)], by_row[:-1], by_row[-1]

    def model(state: Floats) -> float:
        values, change, mean_change = unpacked(state)
        if penalty.positive and (values[terms > 0] < 0).any():
            return np.inf
        moved, quadratic = values - start, np.vdot(curvature * change, change - mean_change)
        return float((slopes + l2 * (values + start) / 2) @ moved + l1 @ (abs(values) - abs(start)) + quadratic / 2)

    state, sweeps = np.concatenate([start, np.zeros(curvature.size + n_rows)]), 0
    recent: list[Floats] = []
    while True:
        sweeps += 1
        if (
            _sweep(columns, chosen, curvature, shares, penalty.positive, *unpacked(state)) <= tol
            or sweeps >= max_sweeps
        ):
            break
        recent.append(state.copy())
        if len(recent) > _SWEEPS_PER_EXTRAPOLATION:
            state, recent = min(state, _extrapolated(recent, np.sqrt(chosen.diagonal)), key=model), []
    (values, change, _), step = unpacked(state), np.zeros_like(position)
    step[terms, equations] = values - start
    return step, change.T, sweeps


def _choose(position: Floats, violations: Floats, *, intercept: bool) -> tuple[Integers, Integers]:
    """The coefficients that are not 0, and up to as many again of those that most violate the KKT conditions."""
    is_chosen = position != 0
    is_chosen[0] = intercept
    others, most = np.flatnonzero((violations > 0) & ~is_chosen), max(_MIN_NEW_COEFFICIENTS, int(is_chosen.sum()))
    if len(others) > most:
        others = others[np.argsort(-violations.ravel()[others], kind="stable")[:most]]
    is_chosen.flat[others] = True
    # Neighbouring columns are often alike, which slows a sweep in the table's order. The intercepts stay first.
    order = np.flatnonzero(is_chosen)
    np.random.default_rng(len(order)).shuffle(order[is_chosen[0].sum() :])
    terms, equations = np.divmod(order, position.shape[1])
    return terms, equations


def _extrapolated(states: list[Floats], lengths: Floats) -> Floats:
    """The affine combination of the states whose combined move is shortest."""
    moves = np.diff([state[: len(lengths)] for state in states], axis=0) * lengths
    gram = moves @ moves.T
    if not (size := gram.trace()) > 1e-300:
        return states[-1]
    mix = np.linalg.solve(gram / size + 1e-12 * np.eye(len(gram)), np.ones(len(gram)))
    return np.asarray(states[-1] + (mix / mix.sum()) @ (np.array(states[1:]) - states[-1]))


@kernel
def _sweep(
    columns: _Columns,
    chosen: _WorkingSet,
    curvature: Floats,
    shares: Floats,
    positive: bool,
    values: Floats,
    change: Floats,
    mean_change: Floats,
) -> float:
    """Update each coefficient once. Returns the largest violation of the KKT conditions that it met."""
    worst, followed, is_coupled = 0.0, 0.0, len(shares) > 0
    for at in range(len(values)):
        term, equation, old = chosen.terms[at], chosen.equations[at], values[at]
        rows, cells = columns.every_row[:], columns.ones[:]
        if term:
            first, last = columns.ends[term - 1], columns.ends[term]
            rows, cells = columns.rows[first:last], columns.cells[first:last]
        weights, own_change = curvature[equation], change[equation]
        if chosen.diagonal[at] == 0:
            diagonal = weighted_sum = 0.0
            for place in range(len(rows)):
                row = unsigned(rows[place])
                diagonal += cells[place] ** 2 * weights[row] * (1 - shares[equation, row] if is_coupled else 1.0)
                weighted_sum += cells[place] * weights[row]
            chosen.sums[at] = weighted_sum if term else 0.0
            centred = max(diagonal - chosen.sums[at] ** 2 * chosen.inverse_total, 0.0)
            chosen.diagonal[at] = centred + _DAMPING / chosen.units[at] ** 2
        slope = chosen.slopes[at] + _weighted_dot(rows, cells, weights, own_change) + followed * chosen.sums[at]
        if is_coupled:
            slope -= _weighted_dot(rows, cells, weights, mean_change)
        total = chosen.diagonal[at] + chosen.l2[at]
        values[at] = soft_threshold(chosen.diagonal[at] * old - slope, chosen.l1[at], positive and term > 0) / total
        moved = values[at] - old
        if moved == 0:
            continue
        worst = max(worst, abs(moved) * total * chosen.units[at])
        followed -= moved * chosen.sums[at] * chosen.inverse_total
        if len(rows) == len(own_change):
            for row in range(len(rows)):
                own_change[row] += moved * cells[row]
        else:
            for place in range(len(rows)):
                own_change[unsigned(rows[place])] += moved * cells[place]
        if is_coupled:
            for place in range(len(rows)):
                row = unsigned(rows[place])
                mean_change[row] += moved * cells[place] * shares[equation, row]
    if followed != 0:
        values[0] += followed
        for row in range(change.shape[1]):
            change[0, row] += followed
    return worst


@reduction
def _weighted_dot(rows: Any, cells: Floats, weights: Floats, by_row: Floats) -> float:
    total = 0.0
    if len(rows) == len(weights):  # a full column needs no indices, and vectorises
        for row in range(len(rows)):
            total += cells[row] * weights[row] * by_row[row]
        return total
    for place in range(len(rows)):
        row = unsigned(rows[place])
        total += cells[place] * weights[row] * by_row[row]
    return total
