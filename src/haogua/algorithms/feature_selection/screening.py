"""Sure independence screening (Fan and Lv, 2008): rank the columns of a very wide table one at a time."""

import numpy as np

from haogua.algorithms.arrays import Floats
from haogua.algorithms.runtime.blas import one_blas_thread


@one_blas_thread()
def marginal_r_squared(matrix: Floats, y: Floats, n_classes: int, weights: Floats) -> Floats:
    """The share of each column's variance that the target explains: by a line, or by the means of its classes."""
    shares = weights / weights.sum()
    centred = matrix / 2 - matrix[0] / 2
    centred /= np.abs(centred).max(axis=0).clip(np.finfo(np.float64).tiny)
    centred -= shares @ centred
    targets = y[:, None] == np.arange(n_classes) if n_classes else (y - shares @ y)[:, None] / (np.ptp(y) or 1.0)
    sizes = shares @ targets**2
    explained = (1 / sizes[sizes > 0]) @ ((targets[:, sizes > 0].T * shares) @ centred) ** 2
    variances = shares @ centred**2
    return np.asarray(np.divide(explained, variances, out=np.zeros(len(variances)), where=variances > 1e-20))
