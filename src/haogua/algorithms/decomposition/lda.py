"""Linear discriminant analysis (LDA; Fisher, 1936): the directions that maximise between- over within-class scatter.

They solve S_b w = λ S_w w. Once S_w is whitened, they are the principal axes of the class means.
"""

from dataclasses import dataclass

import numpy as np

from haogua.algorithms.arrays import Floats, Integers, require, require_finite
from haogua.algorithms.data.moments import scatter_about, weighted_mean
from haogua.algorithms.decomposition.pca import with_fixed_signs
from haogua.algorithms.runtime.blas import one_blas_thread

_MIN_VARIANCE = 1e-10
_MIN_SHRINKAGE = 1e-4
# A column that is constant within every class is given this fraction of its between-class deviation.
_CONSTANT_SPREAD = 0.1


@dataclass(frozen=True)
class Discriminants:
    sizes: Floats
    priors: Floats
    means: Floats
    """The class means, of shape (n_classes, n_columns)."""
    within: Floats
    """The within-class scatter S_w, before any shrinking."""
    shrinkage: float
    is_singular: bool
    """Whether the classes differ along a direction in which none of them varies."""
    directions: Floats
    """The discriminants, one per column, scaled to a within-class variance of 1."""
    ratios: Floats
    """The eigenvalues: the between-class variance along each discriminant."""

    @property
    def centre(self) -> Floats:
        return weighted_mean(self.means, self.priors)

    @property
    def coefficients(self) -> Floats:
        """The coefficients of each class's linear score, of shape (n_classes, n_columns)."""
        return self.project(self.means) @ self.directions.T

    def between(self, n_columns: int) -> Floats:
        """The between-class scatter S_b of the first columns."""
        return scatter_about(self.centre[:n_columns], self.means[:, :n_columns], self.priors * self.sizes.sum())

    @one_blas_thread()
    def project(self, points: Floats) -> Floats:
        return (points - self.centre) @ self.directions

    @one_blas_thread()
    def scores(self, points: Floats) -> Floats:
        """Each class's log posterior, up to a constant for each row."""
        means = self.project(self.means)
        with np.errstate(divide="ignore"):
            scores: Floats = self.project(points) @ means.T - (means**2).sum(axis=1) / 2 + np.log(self.priors)
        return scores

    def check(self, n_classes: int, n_columns: int) -> None:
        count = min(n_classes - 1, n_columns)
        for figures in self.sizes, self.priors:
            require_finite(figures, (n_classes,), "sizes of the classes")
            require(figures.min() >= 0 and figures.sum() > 0, "sizes of the classes")
        require_finite(self.means, (n_classes, n_columns), "class means")
        require_finite(self.within, (n_columns, n_columns), "scatter")
        require_finite(self.directions, (n_columns, count), "discriminants")
        require_finite(self.ratios, (count,), "eigenvalues")


@one_blas_thread()
def fit_discriminants(
    points: Floats, classes: Integers, weights: Floats, priors: Floats, shrinkage: float | None, n_threads: int
) -> Discriminants:
    """A `shrinkage` of None is estimated, and so is one of 0 where the within-class scatter is singular."""
    n_columns, n_rows = points.shape[1], weights.sum()
    sizes = np.bincount(classes, weights, len(priors)).astype(np.float64)
    means, within = np.tile(weighted_mean(points, weights), (len(priors), 1)), np.zeros((n_columns, n_columns))
    for label in np.flatnonzero(sizes):
        own, own_weights = points[classes == label], weights[classes == label]
        means[label] = weighted_mean(own, own_weights)
        within += scatter_about(means[label], own, own_weights, n_threads)
    gaps = (means - weighted_mean(means, priors)) * np.sqrt(priors)[:, None]

    # Standardise, so that neither the rank nor the shrinkage depends on the user's units.
    spreads = np.sqrt(within.diagonal() / n_rows)
    units = np.where(spreads > 0, spreads, _CONSTANT_SPREAD * np.linalg.norm(gaps, axis=0))
    n_varying = np.count_nonzero(units)
    units[units == 0] = np.inf
    variances, axes = np.linalg.eigh(within / n_rows / units / units[:, None])
    gaps = gaps / units @ axes
    is_null = variances <= _MIN_VARIANCE
    is_singular = bool((gaps[:, is_null] ** 2).sum() > 1e3 * _MIN_VARIANCE * max(1.0, (gaps**2).sum()))
    if shrinkage is None or (is_singular and shrinkage == 0):
        shrinkage = _oracle_shrinkage(variances[n_columns - n_varying :], n_rows)
    variances = (1 - shrinkage) * variances + shrinkage
    whitening = 1 / np.sqrt(np.where(variances > _MIN_VARIANCE, variances, np.inf))

    _, roots, rotation = np.linalg.svd(gaps * whitening, full_matrices=False)
    count = min(len(priors) - 1, n_columns)
    directions = with_fixed_signs(axes * whitening @ rotation[:count].T) / units[:, None]
    directions *= roots[:count] > 1e-8 * roots[0]  # along the others the means don't differ, and any would do
    return Discriminants(sizes, priors, means, within, shrinkage, is_singular, directions, roots[:count] ** 2)


def _oracle_shrinkage(eigenvalues: Floats, n_rows: float) -> float:
    """The oracle approximating shrinkage intensity (OAS; Chen, Wiesel, Eldar and Hero, 2010)."""
    trace, squares = eigenvalues.sum(), (eigenvalues**2).sum()
    excess = (n_rows + 1) * (squares - trace**2 / max(len(eigenvalues), 1))
    return float(np.clip((squares + trace**2) / excess, _MIN_SHRINKAGE, 1)) if excess > 0 else 1.0
