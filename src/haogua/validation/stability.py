"""The population stability index (PSI) of two histograms, and its distribution when there is no drift."""

from typing import Literal, NamedTuple, TypeAlias

import numpy as np
from scipy.special import chdtri

from haogua.algorithms.arrays import Floats, Integers

DriftLevel: TypeAlias = Literal["large", "moderate", "unclear", "later", "stable"]

MODERATE, LARGE = 0.1, 0.25
"""The usual limits in credit scoring."""

_SIGNIFICANCE = 0.01


class Stability(NamedTuple):
    psi: float
    by_chance: float
    """The mean index of two samples of these sizes from one population."""
    limit: float
    """The critical value at 1%, with a Bonferroni correction for the comparisons that are made together."""

    @property
    def standing(self) -> DriftLevel:
        if self.psi < MODERATE:
            return "stable"
        if self.psi <= self.limit:
            return "unclear"
        excess = self.psi - self.by_chance
        return "large" if excess >= LARGE else "moderate" if excess >= MODERATE else "unclear"


def psi_terms(expected: Floats, actual: Floats, n_expected: float, n_actual: float) -> Floats:
    """Each bin's (p - q) ln(p / q), from counts. `n_expected` and `n_actual` are the effective sample sizes.

    An empty bin counts as half a row, but never as a larger share than the other table has there.
    """
    p, q = actual / actual.sum(), expected / expected.sum()
    p, q = np.where(p > 0, p, np.minimum(0.5 / n_actual, q)), np.where(q > 0, q, np.minimum(0.5 / n_expected, p))
    return np.asarray((p - q) * np.log(np.divide(p, q, out=np.ones(len(p)), where=q > 0)))


def stability(terms: Floats, n_expected: float, n_actual: float, n_comparisons: int) -> Stability:
    """Without drift the index is 1/n + 1/m times a chi-squared variable with (bins - 1) degrees of freedom."""
    degrees, scale = max(len(terms) - 1, 1), 1 / n_expected + 1 / n_actual
    limit = scale * chdtri(degrees, _SIGNIFICANCE / n_comparisons)
    return Stability(float(terms.sum()), float(scale * degrees), float(limit))


def design_effect(bins: Integers, groups: Integers) -> float:
    """How many times more the bins' shares vary than with independent rows (Rao and Scott's mean design effect)."""
    bins, groups = (np.unique(own, return_inverse=True)[1] for own in (bins, groups))
    shares, sizes = np.bincount(bins) / len(bins), np.bincount(groups)
    if len(shares) == 1 or len(sizes) == 1:
        return 1.0
    cells, counts = np.unique(groups * len(shares) + bins, return_counts=True)
    # The sum over groups and bins of (count - size × share)² / share, without the cells that are empty.
    squares = (counts**2 / shares[cells % len(shares)]).sum() - (sizes**2).sum()
    return max(1.0, float(squares / len(bins) / (len(shares) - 1) * len(sizes) / (len(sizes) - 1)))
