"""How narrow a mixture's component may be, in each column's own unit.

The likelihood has no bound where a component shrinks onto tied values, so without a floor it would always do that.
"""

import math
from typing import NamedTuple

import numpy as np

from haogua.algorithms.arrays import Floats
from haogua.algorithms.data.moments import scatter_about
from haogua.algorithms.runtime.blas import one_blas_thread

_SHARE_ADDED = 1e-6
# At this variance, in squared steps, a Gaussian's densities at rounded values add up to 1.003. Below it they soon soar.
_LEAST_IN_STEPS = 1 / 3


class Narrowest(NamedTuple):
    added: Floats
    """To each column's variance."""
    units: Floats
    floor: Floats | None = None
    """A covariance, or its diagonal, in those units."""

    def widen(self, covariances: Floats) -> None:
        """Change each component's matrix, or diagonal, in place."""
        if self.floor is not None and covariances.ndim == 3:
            squares = np.outer(self.units, self.units)
            covariances += _clipped(self.floor - covariances / squares) * squares
        elif self.floor is not None:
            np.maximum(covariances, self.floor * self.units**2, out=covariances)
        # Beside a large variance the addition is lost in rounding, and a redundant column would stop the fit.
        diagonals = np.einsum("kcc->kc", covariances) if covariances.ndim == 3 else covariances
        diagonals += np.maximum(self.added, 1e-11 * diagonals + 1e-300)


@one_blas_thread()
def narrowest_for(numbers: Floats, weights: Floats, *, has_matrices: bool) -> Narrowest:
    """In no direction is the floor wider than the whole table, so one component gets the table's covariance."""
    gaps = numbers - numbers[0]
    gaps -= np.average(gaps, axis=0, weights=weights)
    variances = np.average(gaps**2, axis=0, weights=weights)
    steps, reaches = np.zeros((2, len(variances)))
    for position, column in enumerate(numbers.T):
        if len(own := np.diff(np.unique(column))):
            steps[position], median = np.quantile(own, [0.1, 0.5], method="nearest")
            reaches[position] = median * len(own)  # unlike the variance, it doesn't grow with the gaps between groups
    scales = np.minimum(variances, reaches**2)
    added = np.maximum(_SHARE_ADDED * np.where(scales > 0, scales, scales.max(initial=0) or 1), 1e-300)
    units = np.maximum(steps * math.sqrt(_LEAST_IN_STEPS), np.sqrt(np.maximum(added, 1e-30 * variances)))
    if not has_matrices:
        return Narrowest(added, units, np.minimum(variances / units**2, 1))
    return Narrowest(added, units, _clipped(scatter_about(np.zeros(len(units)), gaps / units, weights / weights.sum())))


def _clipped(matrices: Floats) -> Floats:
    """With their eigenvalues brought between 0 and 1."""
    values, vectors = np.linalg.eigh(matrices)
    clipped = (vectors * values.clip(0, 1)[..., None, :]) @ vectors.swapaxes(-1, -2)
    return np.asarray((clipped + clipped.swapaxes(-1, -2)) / 2)
