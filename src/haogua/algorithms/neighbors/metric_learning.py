"""Learning a Mahalanobis distance, √((a − b)ᵀ M (a − b)), that draws each class together and pushes the others away.

Both methods work on standardised columns, so that the result doesn't depend on units, and give an L with M = L Lᵀ.
"""

from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np
from scipy.linalg import eigh

from haogua.algorithms.arrays import Floats, Integers, require, require_finite
from haogua.algorithms.data.design import Design
from haogua.algorithms.neighbors.lmnn import Settings, learn_large_margin
from haogua.algorithms.runtime.blas import one_blas_thread

Method: TypeAlias = Literal["lmnn", "sums"]

_LEAST_RIDGE = 1e-9


@dataclass(frozen=True)
class LearnedMetric:
    method: Method
    design: Design
    projection: Floats
    """L: the design's columns by the new coordinates."""
    within: tuple[float, float]
    between: tuple[float, float]
    """Mean squared distances between two rows of one class, and of different classes: before, and after."""
    losses: Floats
    """Of the large-margin method, at the start and after each round."""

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
    method: Method,
    n_components: int,
    settings: Settings,
) -> LearnedMetric:
    within, between = _scatters(points, labels, weights)
    # The fewer the rows for each column, the nearer M stays to the plain distance.
    caution = settings.regularization * points.shape[1] / weights.sum()
    projection, losses = _by_sums(within, between, caution)[:, :n_components], np.empty(0)
    is_full = n_components == points.shape[1]
    if method == "lmnn":
        # Fewer coordinates are chosen first: an L that loses rank on the way would lose its rows' targets with it.
        start = np.eye(points.shape[1]) if is_full else projection
        root, losses = learn_large_margin(points @ start, labels, weights, settings)
        projection = start @ root
    # A column that never varied gave no evidence, so it mustn't count when it does vary.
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


def _by_sums(within: Floats, between: Floats, caution: float) -> Floats:
    """Maximise the summed distances between classes, tr(M · between), while tr((M · within)²) stays fixed.

    The answer is M = within⁻¹ · between · within⁻¹. L's columns are in order of how far they set the classes apart.
    """
    ridge = (caution + _LEAST_RIDGE) * np.eye(len(within))
    ratios, directions = eigh(between + ridge, within + ridge)
    projection = (directions * np.sqrt(np.maximum(ratios, 0)))[:, ::-1]
    largest = projection[np.abs(projection).argmax(axis=0), np.arange(len(ratios))]
    return np.where(largest < 0, -projection, projection)
