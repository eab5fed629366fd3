"""Learning a Mahalanobis distance, √((a − b)ᵀ M (a − b)), that draws each class together and pushes the others away.

Both methods work on standardised columns, so that the result doesn't depend on units, and give an L with M = L Lᵀ.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from haogua.algorithms.arrays import Floats, Integers, require, require_finite
from haogua.algorithms.blas import one_blas_thread
from haogua.algorithms.neighbors.large_margin import learn_large_margin
from haogua.algorithms.preparation.design import Design


@dataclass(frozen=True)
class LearnedMetric:
    method: Literal["lmnn", "sums"]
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


@dataclass(frozen=True)
class Settings:
    method: Literal["lmnn", "sums"]
    n_components: int
    n_neighbors: int
    regularization: float
    most_rounds: int
    seed: int
    n_threads: int


@one_blas_thread()
def learn_metric(
    design: Design, points: Floats, labels: Integers, weights: Floats, settings: Settings
) -> LearnedMetric:
    within, between = _scatters(points, labels, weights)
    # The fewer the rows for each column, the nearer M stays to the plain distance.
    caution = settings.regularization * points.shape[1] / weights.sum()
    if settings.method == "sums":
        matrix, losses = _by_sums(within, between, caution), np.empty(0)
    else:
        root, losses = learn_large_margin(
            points,
            labels,
            weights,
            settings.n_neighbors,
            caution,
            settings.most_rounds,
            settings.seed,
            settings.n_threads,
        )
        matrix = root @ root.T
    # A column that never varied gave no evidence, so it mustn't count when it does vary.
    varies = np.ptp(points, axis=0) > 0
    projection = _projection(matrix * np.outer(varies, varies), within + between, settings.n_components)
    before_and_after = [(float(own.trace()), float((own @ projection * projection).sum())) for own in (within, between)]
    return LearnedMetric(settings.method, design, projection, before_and_after[0], before_and_after[1], losses)


def _scatters(points: Floats, labels: Integers, weights: Floats) -> tuple[Floats, Floats]:
    """The mean of (a − b)(a − b)ᵀ over all pairs of one class, and of different classes, without listing the pairs."""
    shares = weights / weights.sum()
    sizes = np.bincount(labels, shares)
    means = (
        np.array([np.bincount(labels, shares * column) for column in points.T]).T / np.maximum(sizes, 1e-300)[:, None]
    )
    inside, apart = points - means[labels], means - sizes @ means
    alike = sizes @ sizes
    within = 2 * (inside.T * (shares * sizes[labels])) @ inside
    between = 2 * ((inside.T * (shares * (1 - sizes[labels]))) @ inside + (apart.T * sizes) @ apart)
    return within / alike, between / max(1 - alike, 1e-12)


def _by_sums(within: Floats, between: Floats, caution: float) -> Floats:
    """Minimise the distances within classes under M, plus those between classes under M⁻¹.

    The answer solves M · within · M = between (Zadeh, Hosseini and Sra, 2016).
    """
    ridge = (caution + 1e-9) * np.eye(len(within))
    root, inverse_root = _power(within + ridge, 0.5), _power(within + ridge, -0.5)
    return inverse_root @ _power(root @ (between + ridge) @ root, 0.5) @ inverse_root


def _projection(matrix: Floats, spread: Floats, n_components: int) -> Floats:
    """M's symmetric root, which keeps each coordinate near its column, or the directions in which the rows then spread most."""
    root = _power(matrix, 0.5)
    if n_components == len(matrix):
        return root
    projection = root @ np.linalg.eigh(root @ spread @ root)[1][:, : -n_components - 1 : -1]
    largest = projection[np.abs(projection).argmax(axis=0), np.arange(n_components)]
    return np.where(largest < 0, -projection, projection)


def _power(matrix: Floats, exponent: float) -> Floats:
    sizes, directions = np.linalg.eigh(matrix)
    counts = sizes > 1e-14 * sizes.max() if exponent > 0 else sizes > 0
    powered: Floats = (directions[:, counts] * sizes[counts] ** exponent) @ directions[:, counts].T
    return powered
