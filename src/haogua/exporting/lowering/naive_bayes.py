"""Naive Bayes. Without smoothing, the classes with the fewest factors of 0 share the probability."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from haogua.algorithms.arrays import Floats
from haogua.algorithms.naive_bayes.posterior import log_likelihoods
from haogua.exporting import operations as op
from haogua.exporting.form import Node
from haogua.exporting.lowering.columns import Answer, Row, design_columns, features_of
from haogua.exporting.lowering.linear import IMPOSSIBLE

_MAX_Z = 1e45  # its square overflows nowhere, and stays above IMPOSSIBLE


def naive_bayes(model: Any, row: Row) -> Answer:
    state = model.learned_.state
    prior = state.prior.values
    # A class's terms are added in the order of `posterior`, since a narrow Gaussian's can be large enough to round.
    logs = [[op.node_of(own)] for own in np.log(np.where(prior > 0, prior, 1.0)).tolist()]
    zeros: list[list[Node]] = [[] for _ in prior]
    for feature, cell in enumerate(features_of(model.schema_, row)):
        if feature in state.categories:
            codes = np.append(np.arange(state.stats.level_counts[feature]), np.nan)
            for code, factors in enumerate(log_likelihoods(state, feature, codes)):
                for by_class, own in (logs, np.where(np.isfinite(factors), factors, 0)), (zeros, factors == -np.inf):
                    *by_level, gap = own.astype(float).tolist()
                    by_class[code].append(op.lookup(cell, dict(enumerate(by_level)), gap, gap))
        elif state.gaussians.used[feature]:
            means, deviations = (own[:, feature].tolist() for own in state.gaussians[:2])
            cell = op.clip(cell, -_MAX_Z * min(deviations), _MAX_Z * min(deviations))
            for terms, mean, deviation in zip(logs, means, deviations, strict=True):
                square = op.apply("square", op.divide(op.subtract(cell, mean), deviation))
                density = op.subtract(op.multiply(-0.5, square), math.log(deviation * math.sqrt(2 * math.pi)))
                terms.append(op.fill(density, 0))
    proba = _posterior([op.add(*own) for own in logs], [op.add(*own) for own in zeros], prior)
    return Answer(proba, None if state.costs is None else op.argmax(op.product(proba, -state.costs)))


def multinomial(model: Any, row: Row) -> Answer:
    state = model.learned_.state
    counts, is_zero = design_columns(state.terms, features_of(model.schema_, row)), np.isinf(state.log_shares).T
    logs = op.product(counts, np.where(is_zero, 0, state.log_shares.T), np.where(state.prior > 0, state.log_prior, 0))
    return Answer(_posterior(logs, op.product(counts, is_zero * 1.0), state.prior))


def _posterior(logs: Sequence[Node], zeros: Sequence[Node], prior: Floats) -> list[Node]:
    zeros = [own if share > 0 else op.node_of(-IMPOSSIBLE) for own, share in zip(zeros, prior, strict=True)]
    fewest = op.smallest(zeros)
    kept = [op.where(op.apply("equal", count, fewest), own, IMPOSSIBLE) for own, count in zip(logs, zeros, strict=True)]
    return op.probabilities(kept)
