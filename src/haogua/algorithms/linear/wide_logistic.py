"""Logistic regression on a sparse table, or with an L1 penalty on a wide one, in memory that follows the table's."""

import math
from functools import partial
from typing import Any

import numpy as np

from haogua.algorithms.arrays import Flags, Floats, Integers
from haogua.algorithms.data.parts import Parts, Shard
from haogua.algorithms.linear.curvature import ElasticPenalty, log_loss
from haogua.algorithms.linear.logistic import LogisticParams, LogisticSolution, Recorder
from haogua.algorithms.linear.sparse import CentredMatrix, column_moments
from haogua.algorithms.linear.truncated_newton import Iterate, Problem, inverse_roots, truncated_newton
from haogua.algorithms.runtime.blas import one_blas_thread


@one_blas_thread()
def fit_wide_logistic(
    rows: Parts[Shard], n_classes: int, params: LogisticParams, earlier: Floats | None = None
) -> LogisticSolution:
    """The model of `fit_logistic`, without standard errors. The rows must be one shard."""
    [(values, y, weights)], penalised = rows.gather(), math.isfinite(params.C)
    total, labels, n_equations = float(weights.sum()), y.astype(np.int64), n_classes if n_classes > 2 else 1
    (means, variances), intercept = column_moments(values, weights), params.intercept
    centre = means * intercept if params.origin is None else params.origin
    if params.l1_ratio:
        matrix = CentredMatrix.by_columns(values, centre, intercept=intercept, exact=params.origin is not None)
    else:
        matrix = CentredMatrix.by_rows(values, centre, variances, intercept=intercept)
    squares = variances + (means - centre) ** 2 + 4 * params.scales**2 / (params.C * total)
    penalty, units = ElasticPenalty(*params.strengths(total)), inverse_roots(np.r_[float(intercept), squares])
    problem, recorder = (
        Problem(matrix, partial(log_loss, labels, weights / total), penalty, units),
        Recorder((n_classes - 1) * len(units)),
    )

    def terms_of(position: Floats) -> Floats:
        terms = matrix.terms_of(position)
        if n_equations > 1 and penalised:
            terms[:, 0] -= terms[:, 0].mean()
        elif n_equations > 1:
            terms -= terms[0].copy()
        return terms

    def record(iterate: Iterate) -> None:
        recorder.add(iterate.objective, iterate.gradient_norm, lambda: terms_of(iterate.position))

    start = np.zeros((len(units), n_equations)) if earlier is None else matrix.position_of(earlier)
    end = truncated_newton(problem, start, params.tol, max_steps=params.max_steps, on_step=record)
    terms, steps = (
        terms_of(end.position),
        recorder.history(params.tol, sampled_start=False, warm_start=earlier is not None),
    )
    separating = np.zeros(len(means), bool)
    if not penalised:
        separating = _separating(values, labels, end.scores, np.abs(terms[:, 1:]).max(axis=0) * np.sqrt(variances))
    log_likelihood, n_params = (
        total * (penalty.at(end.position) - end.objective),
        (n_classes - 1) * int((units > 0).sum()),
    )
    return LogisticSolution(
        terms, np.full(terms.shape, np.nan), steps, log_likelihood, n_params, np.zeros_like(separating), separating
    )


def _separating(csr: Any, labels: Integers, scores: Floats, effects: Floats) -> Flags:
    """The separation that shows without a Hessian: every row is right, or a column of one sign lacks a class."""
    if ((scores[:, 0] > 0 if scores.shape[1] == 1 else scores.argmax(axis=1)) == labels).all():
        return np.asarray(effects >= 0.1 * effects.max())
    signed = csr.sign().T
    counts = abs(signed) @ (labels[:, None] == np.unique(labels)).astype(np.float64)
    has_one_sign = np.abs(signed @ np.ones(len(labels))) == counts.sum(axis=1)
    return np.asarray(has_one_sign & counts.any(axis=1) & ~counts.all(axis=1))
