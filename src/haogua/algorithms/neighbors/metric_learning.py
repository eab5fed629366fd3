"""Supervised metric learning: a Mahalanobis distance √((a − b)ᵀ M (a − b)), by LMNN or in closed form.

Both methods work on standardised columns, so that the result doesn't depend on units, and give an L with M = L Lᵀ.
"""

from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np
from scipy.linalg import eigh

from haogua.algorithms.arrays import Floats, Integers, require, require_finite
from haogua.algorithms.data.design import Design
from haogua.algorithms.neighbors.lmnn import LMNNParams, fit_lmnn
from haogua.algorithms.runtime.blas import one_blas_thread

MetricMethod: TypeAlias = Literal["lmnn", "sums"]

_MIN_RIDGE = 1e-9


@dataclass(frozen=True)
class LearnedMetric:
    method: MetricMethod
    design: Design
    projection: Floats
    """L, of shape (n_design_columns, n_components)."""
    within: tuple[float, float]
    between: tuple[float, float]
    """Mean squared distances between two rows of one class, and of different classes: before, and after."""
    losses: Floats
    """LMNN's loss at the start and after each round."""

    def check(self, level_counts: Integers) -> None:
        self.design.check(level_counts)
        require(self.projection.ndim == 2 and 1 <= self.projection.shape[1] <= len(self.design), "coordinates")
        require_finite(self.projection, (len(self.design), self.projection.shape[1]), "projection")
        require(self.losses.ndim == 1 and (len(self.losses) > 0) == (self.method == "lmnn"), "losses")


@one_blas_thread()
def learn_metric(
    design: Design,
    points: Floats,
    labels: Integers,
    weights: Floats,
    method: MetricMethod,
    n_components: int,
    params: LMNNParams,
) -> LearnedMetric:
    within, between = _scatters(points, labels, weights)
    # With fewer rows per column, M is shrunk more towards the Euclidean distance.
    shrinkage = params.regularization * points.shape[1] / weights.sum()
    projection, losses = _closed_form(within, between, shrinkage)[:, :n_components], np.empty(0)
    is_full = n_components == points.shape[1]
    if method == "lmnn":
        # Reduce the dimension first: if L lost rank during LMNN, the target neighbours would no longer be valid.
        start = np.eye(points.shape[1]) if is_full else projection
        root, losses = fit_lmnn(points @ start, labels, weights, params)
        projection = start @ root
    # A column that is constant in training gets weight 0, since nothing is known of its relevance.
    projection = projection * (np.ptp(points, axis=0) > 0)[:, None]
    if is_full:  # of all the L that give this M, the symmetric one keeps each coordinate nearest to its column
        directions, sizes, _ = np.linalg.svd(projection)
        projection = (directions * sizes) @ directions.T
    before_and_after = [(float(own.trace()), float((own @ projection * projection).sum())) for own in (within, between)]
    return LearnedMetric(method, design, projection, before_and_after[0], before_and_after[1], losses)


def _scatters(points: Floats, labels: Integers, weights: Floats) -> tuple[Floats, Floats]:
    """The mean of (a − b)(a − b)ᵀ over all pairs of one class, and of different classes, without listing the pairs."""
    shares = weights / weights.sum()
    sizes = np.bincount(labels, shares)
    sums = np.array([np.bincount(labels, shares * column) for column in points.T]).T
    means = sums / np.maximum(sizes, 1e-300)[:, None]
    inside, apart = points - means[labels], means - sizes @ means
    alike = sizes @ sizes
    within = 2 * (inside.T * (shares * sizes[labels])) @ inside
    between = 2 * ((inside.T * (shares * (1 - sizes[labels]))) @ inside + (apart.T * sizes) @ apart)
    return within / alike, between / max(1 - alike, 1e-12)


def _closed_form(within: Floats, between: Floats, shrinkage: float) -> Floats:
    """Maximise the summed distances between classes, tr(M · between), while tr((M · within)²) stays fixed.

    The solution is M = within⁻¹ · between · within⁻¹. L's columns are sorted by how well they separate the classes.
    """
    ridge = (shrinkage + _MIN_RIDGE) * np.eye(len(within))
    ratios, directions = eigh(between + ridge, within + ridge)
    projection = (directions * np.sqrt(np.maximum(ratios, 0)))[:, ::-1]
    largest = projection[np.abs(projection).argmax(axis=0), np.arange(len(ratios))]
    return np.where(largest < 0, -projection, projection)
