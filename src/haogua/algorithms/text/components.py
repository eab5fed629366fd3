"""Latent semantic analysis (Deerwester and others, 1990): the principal components of tf-idf vectors."""

import numpy as np

from haogua.algorithms.arrays import Floats
from haogua.algorithms.runtime.blas import one_blas_thread
from haogua.algorithms.runtime.progress import raise_if_cancelled
from haogua.algorithms.text.product import SparseProduct

_EXTRA_DIRECTIONS, _POWER_ITERATIONS = 10, 6
_NEGLIGIBLE = 1e-10


@one_blas_thread()
def principal_directions(matrix: SparseProduct, weights: Floats, count: int) -> Floats:
    """Up to `count` directions, as columns, by subspace iteration. The largest loading of each is positive."""
    shares = weights / weights.sum()

    def covariance_times(basis: Floats) -> Floats:
        raise_if_cancelled()
        scores = matrix.times(basis)
        return matrix.transposed_times(shares[:, None] * (scores - shares @ scores))

    basis = np.random.default_rng(0).standard_normal((matrix.shape[1], count + _EXTRA_DIRECTIONS))
    for _ in range(_POWER_ITERATIONS):
        basis = np.linalg.qr(covariance_times(basis)).Q
    variances, rotation = np.linalg.eigh(basis.T @ covariance_times(basis))
    directions = (basis @ rotation[:, variances > _NEGLIGIBLE])[:, ::-1][:, :count]
    return np.asarray(directions * np.sign(directions[np.abs(directions).argmax(axis=0), range(directions.shape[1])]))
