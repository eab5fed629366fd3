"""A model fitted on other rows as a prior: its estimates and their covariance, restated in this table's terms."""

from collections.abc import Collection
from typing import Any

import numpy as np

from haogua.algorithms.arrays import Flags, Floats
from haogua.algorithms.bayesian.fitted import BayesianFit
from haogua.algorithms.bayesian.priors import Law, power_prior
from haogua.algorithms.data.design import MISSING_FLAG, VALUE, Design
from haogua.algorithms.linear.fitted import LinearFit
from haogua.errors import InputError
from haogua.tables.levels import match_levels
from haogua.tables.schema import Schema


def borrow(
    lender: Any, weight: float, design: Design, schema: Schema, named: Collection[int]
) -> tuple[dict[int, Law], Floats]:
    """The marginal priors by term, and the rows of their joint prior. Terms in `named` have priors of their own."""
    fit = lender.learned_.state
    estimates, root, is_known = _knowledge_of(fit)
    theirs, ours = _shared_quantities(fit.design, lender.schema_, design, schema)
    terms = [
        term
        for term, mixed in enumerate(theirs)
        if term not in named and mixed.any() and is_known[mixed != 0].all() and (mixed @ root).any()
    ]
    if not terms:
        raise InputError("bayesian.nothing_to_borrow", columns=lender.schema_.names)
    laws, rows = power_prior(theirs[terms] @ estimates, theirs[terms] @ root, weight, ours[terms])
    return dict(zip(terms, laws, strict=True)), rows


def _knowledge_of(fit: LinearFit | BayesianFit) -> tuple[Floats, Floats, Flags]:
    """The terms, a root of their covariance, and which of them the lender's rows determined."""
    if isinstance(fit, BayesianFit):
        return fit.terms, fit.posterior.root, np.ones(len(fit.terms), bool)
    solution = fit.solution
    if not solution.noise > 0:
        raise InputError("bayesian.lender_is_exact")
    is_known = np.r_[solution.estimable[0] or not solution.has_intercept, solution.estimable[1:]]
    return solution.terms, solution.root * solution.noise, is_known


def _shared_quantities(lent: Design, lent_schema: Schema, design: Design, schema: Schema) -> tuple[Floats, Floats]:
    """For each of our terms, one quantity as a sum of the lender's terms, and of ours. Zeros mean that it has none.

    A level's is its difference from our reference level, which may not be the lender's. The intercept's is the
    prediction with shared columns at 0 or at that level, and each model's other columns at their means.
    """
    theirs, ours = np.zeros((len(design) + 1, len(lent) + 1)), np.eye(len(design) + 1)
    theirs[0], ours[0] = np.r_[1, lent.fills], np.r_[1, design.fills]
    lent_features = {feature.name: position for position, feature in enumerate(lent_schema.features)}
    for position, feature in enumerate(schema.features):
        if (twin := lent_features.get(feature.name)) is None:
            continue
        levels, lent_column = feature.column.levels, lent_schema.features[twin].column
        if bool(levels) != bool(lent_column.levels):
            continue
        matches = {VALUE: VALUE, MISSING_FLAG: MISSING_FLAG} | dict(enumerate(match_levels(levels, lent_column.levels)))
        own, is_twin = np.flatnonzero(design.features == position), np.r_[False, lent.features == twin]
        lent_levels, reference = np.r_[0, lent.levels], np.zeros(len(lent) + 1)
        if unlisted := [level for level in range(len(levels)) if level not in design.levels[own]]:
            if matches[unlisted[0]] is None:
                continue
            reference += is_twin & (lent_levels == matches[unlisted[0]])
        theirs[0, is_twin], ours[0, 1 + own] = reference[is_twin], 0
        for column in own:
            if (match := matches[int(design.levels[column])]) is not None:
                theirs[1 + column] = (is_twin & (lent_levels == match)) - reference
    return theirs, ours
