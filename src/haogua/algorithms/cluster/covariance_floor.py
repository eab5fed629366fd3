"""Covariance regularisation for Gaussian mixtures (`reg_covar="auto"`), scaled to each column's units.

The likelihood is unbounded when a component collapses onto tied values, so the covariances need a lower bound.
"""

import math
from typing import NamedTuple

import numpy as np

from haogua.algorithms.arrays import Floats
from haogua.algorithms.data.moments import scatter_about
from haogua.algorithms.runtime.blas import one_blas_thread

MIN_SHARE_ADDED = 1e-11

_SHARE_ADDED = 1e-6
# At this variance, in squared rounding steps, the densities at rounded values sum to 1.003. Below it the sum diverges.
_MIN_VARIANCE_IN_STEPS = 1 / 3


class CovarianceFloor(NamedTuple):
    added: Floats
    """The amount added to each column's variance."""
    units: Floats
    floor: Floats | None = None
    """The lower bound on a covariance, or on its diagonal, in `units`."""

    def apply(self, covariances: Floats) -> None:
        """Regularise each component's matrix, or diagonal, in place."""
        if self.floor is not None and covariances.ndim == 3:
            squares = np.outer(self.units, self.units)
            covariances += _clipped(self.floor - covariances / squares) * squares
        elif self.floor is not None:
            np.maximum(covariances, self.floor * self.units**2, out=covariances)
        # Next to a large variance the addition is lost in rounding, and collinear columns would make it singular.
        diagonals = np.einsum("kcc->kc", covariances) if covariances.ndim == 3 else covariances
        diagonals += np.maximum(self.added, MIN_SHARE_ADDED * diagonals + 1e-300)


@one_blas_thread()
def auto_floor(numbers: Floats, weights: Floats, *, has_matrices: bool) -> CovarianceFloor:
    """The floor never exceeds the table's own covariance, so a single component recovers that covariance."""
    centred = numbers - numbers[0]
    centred -= np.average(centred, axis=0, weights=weights)
    variances = np.average(centred**2, axis=0, weights=weights)
    steps, extents = np.zeros((2, len(variances)))
    for position, column in enumerate(numbers.T):
        if len(own := np.diff(np.unique(column))):
            steps[position], median = np.quantile(own, [0.1, 0.5], method="nearest")
            extents[position] = median * len(own)  # unlike the variance, it doesn't grow with the gaps between groups
    scales = np.minimum(variances, extents**2)
    added = np.maximum(_SHARE_ADDED * np.where(scales > 0, scales, scales.max(initial=0) or 1), 1e-300)
    units = np.maximum(steps * math.sqrt(_MIN_VARIANCE_IN_STEPS), np.sqrt(np.maximum(added, 1e-30 * variances)))
    if not has_matrices:
        return CovarianceFloor(added, units, np.minimum(variances / units**2, 1))
    covariance = scatter_about(np.zeros(len(units)), centred / units, weights / weights.sum())
    return CovarianceFloor(added, units, _clipped(covariance))


def _clipped(matrices: Floats) -> Floats:
    """Clip the matrices' eigenvalues to [0, 1]."""
    values, vectors = np.linalg.eigh(matrices)
    clipped = (vectors * values.clip(0, 1)[..., None, :]) @ vectors.swapaxes(-1, -2)
    return np.asarray((clipped + clipped.swapaxes(-1, -2)) / 2)
