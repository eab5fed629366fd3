"""A power prior from a model fitted on other rows: its estimates and covariance, restated in this table's terms."""

from collections.abc import Collection
from typing import Any

import numpy as np

from haogua.algorithms.arrays import Flags, Floats
from haogua.algorithms.bayesian.fitted import BayesianFit
from haogua.algorithms.bayesian.priors import Distribution, power_prior
from haogua.algorithms.data.design import MISSING_FLAG, VALUE, Design
from haogua.algorithms.linear.fitted import LinearFit
from haogua.errors import InputError
from haogua.tables.levels import match_levels
from haogua.tables.schema import Schema


def prior_from_model(
    source_model: Any, weight: float, design: Design, schema: Schema, named: Collection[int]
) -> tuple[dict[int, Distribution], Floats]:
    """The marginal priors by term, and the rows of their joint prior. Terms in `named` have priors of their own."""
    fit = source_model.learned_.state
    estimates, root, is_known = _estimates_of(fit)
    theirs, ours = _shared_contrasts(fit.design, source_model.schema_, design, schema)
    terms = [
        term
        for term, mixed in enumerate(theirs)
        if term not in named and mixed.any() and is_known[mixed != 0].all() and (mixed @ root).any()
    ]
    if not terms:
        raise InputError("bayesian.nothing_to_borrow", columns=source_model.schema_.names)
    term_priors, rows = power_prior(theirs[terms] @ estimates, theirs[terms] @ root, weight, ours[terms])
    return dict(zip(terms, term_priors, strict=True)), rows


def _estimates_of(fit: LinearFit | BayesianFit) -> tuple[Floats, Floats, Flags]:
    """The source's estimates, a square root of their covariance, and which of them are estimable."""
    if isinstance(fit, BayesianFit):
        return fit.terms, fit.posterior.root, np.ones(len(fit.terms), bool)
    solution = fit.solution
    if not solution.residual_sd > 0:
        raise InputError("bayesian.source_is_exact")
    is_known = np.r_[solution.estimable[0] or not solution.has_intercept, solution.estimable[1:]]
    return solution.terms, solution.root * solution.residual_sd, is_known


def _shared_contrasts(source: Design, source_schema: Schema, design: Design, schema: Schema) -> tuple[Floats, Floats]:
    """For each of our terms, one contrast as a combination of the source's terms, and of ours. Zeros mean none.

    A level's contrast is its difference from our reference level, which may not be the source's. The intercept's is the
    prediction with shared columns at 0 or at that level, and each model's other columns at their means.
    """
    theirs, ours = np.zeros((len(design) + 1, len(source) + 1)), np.eye(len(design) + 1)
    theirs[0], ours[0] = np.r_[1, source.fills], np.r_[1, design.fills]
    source_features = {feature.name: position for position, feature in enumerate(source_schema.features)}
    for position, feature in enumerate(schema.features):
        if (counterpart := source_features.get(feature.name)) is None:
            continue
        levels, source_column = feature.column.levels, source_schema.features[counterpart].column
        if bool(levels) != bool(source_column.levels):
            continue
        matches = dict(enumerate(match_levels(levels, source_column.levels)))
        matches |= {VALUE: VALUE, MISSING_FLAG: MISSING_FLAG}
        own, is_counterpart = np.flatnonzero(design.features == position), np.r_[False, source.features == counterpart]
        source_levels, reference = np.r_[0, source.levels], np.zeros(len(source) + 1)
        if unlisted := [level for level in range(len(levels)) if level not in design.levels[own]]:
            if matches[unlisted[0]] is None:
                continue
            reference += is_counterpart & (source_levels == matches[unlisted[0]])
        theirs[0, is_counterpart], ours[0, 1 + own] = reference[is_counterpart], 0
        for column in own:
            if (match := matches[int(design.levels[column])]) is not None:
                theirs[1 + column] = (is_counterpart & (source_levels == match)) - reference
    return theirs, ours
