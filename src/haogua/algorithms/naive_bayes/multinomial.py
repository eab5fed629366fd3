"""Multinomial naive Bayes (McCallum and Nigam, 1998): P(class | row) ∝ P(class) · Π P(term | class)^count.

A term is a column of counts, such as a word, or a level of a category, which a row has once or not at all.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from haogua.algorithms.arrays import Flags, Floats, Integers, Matrix, require, require_finite
from haogua.algorithms.data.design import VALUE, Design
from haogua.algorithms.data.softmax import probabilities
from haogua.algorithms.runtime.blas import one_blas_thread


@dataclass(frozen=True)
class MultinomialFit:
    terms: Design
    classes: Floats
    counts: Floats
    """The weighted total of each term in each class, of shape (classes, terms)."""
    alphas: Floats
    """The additive smoothing of each term."""
    prior: Floats

    @cached_property
    def log_prior(self) -> Floats:
        with np.errstate(divide="ignore"):
            return np.log(self.prior)

    @cached_property
    def log_shares(self) -> Floats:
        """ln P(term | class). A class with no counts and no smoothing gets a uniform distribution."""
        smoothed = self.counts + self.alphas
        smoothed[~smoothed.any(axis=1)] = 1
        with np.errstate(divide="ignore"):
            logs: Floats = np.log(smoothed) - np.log(smoothed.sum(axis=1, keepdims=True))
        return logs

    def check(self, level_counts: Integers, n_classes: int) -> None:
        self.terms.check(level_counts)
        require(len(self.terms) > 0, "terms")
        shapes = (n_classes,), (n_classes, len(self.terms)), (len(self.terms),), (n_classes,)
        for array, shape in zip((self.classes, self.counts, self.alphas, self.prior), shapes, strict=True):
            require_finite(array, shape, "counts")
            require(array >= 0, "signs of the counts")
        require(self.prior.any() and self.classes.any(), "prior")


def terms_of(level_counts: Integers, is_count: Flags) -> Design:
    """A term for each level of a category, and for each number that `is_count`. A missing cell counts as 0."""
    widths = np.where(level_counts > 0, level_counts, is_count)
    features = np.repeat(np.arange(len(widths)), widths)
    levels = np.arange(len(features)) - (np.cumsum(widths) - widths)[features]
    zeros = np.zeros(len(features))
    return Design(features, np.where(level_counts[features] > 0, levels, VALUE), zeros, zeros, zeros + 1)


def term_counts(terms: Design, values: Matrix) -> Any:
    """The counts, of shape (rows, terms). With categories it is a CSR matrix, since they may have many levels."""
    if (terms.levels == VALUE).all():
        cells = np.asarray(values if len(terms) == values.shape[1] else values[:, terms.features], np.float64)
        return np.nan_to_num(cells) if np.isnan(cells.min(initial=0)) else cells
    from scipy.sparse import csr_array

    features, starts, widths = np.unique(terms.features, return_index=True, return_counts=True)
    cells, is_number = values[:, features].astype(np.float64), terms.levels[starts] == VALUE
    rows, places = np.nonzero(np.where(is_number, np.nan_to_num(cells) != 0, (cells >= 0) & (cells < widths)))
    stored, is_number = cells[rows, places], is_number[places]
    columns = starts[places] + np.where(is_number, 0, stored).astype(np.int64)
    return csr_array((np.where(is_number, stored, 1.0), (rows, columns)), (len(values), len(terms)))


def totals_by_class(counts: Any, y: Floats, weights: Floats, n_classes: int) -> Floats:
    from scipy.sparse import csr_array

    members = csr_array((weights, (y.astype(np.intp), np.arange(len(y)))), (n_classes, len(y)))
    totals = members @ counts
    return np.asarray(totals if isinstance(totals, np.ndarray) else totals.toarray())


def places_among(earlier: Design, terms: Design, feature_places: Integers) -> Integers:
    """The index of each earlier term among `terms`, or -1. A category's new levels come after its old ones."""
    features = feature_places[earlier.features]
    places = np.searchsorted(terms.features, features) + np.maximum(earlier.levels, 0)
    return np.where(np.isin(features, terms.features), places, -1)


@one_blas_thread()
def joint_logs(model: MultinomialFit, counts: Any) -> tuple[Floats, Floats]:
    """For each row and class, the logarithm of the product of the factors that aren't 0, and how many are 0."""
    is_zero = np.isinf(model.log_shares)
    logs = counts @ np.where(is_zero, 0.0, model.log_shares).T + model.log_prior
    zeros = counts @ is_zero.T.astype(np.float64) if is_zero.any() else np.zeros_like(logs)
    return logs, zeros


def log_posterior_odds(model: MultinomialFit, counts: Any) -> Floats:
    """Scores for a softmax. If every class has factors of 0, those with the fewest are compared on their others."""
    logs, zeros = joint_logs(model, counts)
    zeros[:, model.prior == 0] = np.inf
    return np.where(zeros == zeros.min(axis=1, keepdims=True), logs, -np.inf)


def multinomial_posterior(model: MultinomialFit, counts: Any) -> Floats:
    return probabilities(log_posterior_odds(model, counts))
