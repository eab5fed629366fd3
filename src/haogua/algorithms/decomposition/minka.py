"""The number of principal components with the highest evidence, by Laplace's approximation (Minka, 2000)."""

import math

import numpy as np
from scipy.special import gammaln

from haogua.algorithms.arrays import Floats

_NEGLIGIBLE = 1e-14


def likeliest_count(variances: Floats, n_rows: float) -> int:
    """`variances` are all the eigenvalues, in decreasing order. At least one is left for the noise."""
    shares, size = variances / (variances[0] or 1.0), len(variances)
    evidences, kept_terms = [], 0.0
    for count in range(1, min(size - 1, int(np.count_nonzero(shares > _NEGLIGIBLE))) + 1):
        kept, left = shares[:count], shares[count:]
        noise, half = max(float(left.mean()), _NEGLIGIBLE / 10), (len(left) + 1) / 2
        prior = gammaln(half) - half * math.log(math.pi) - math.log(2)
        curvature = _log_product(kept[-1] - left) + _log_product(1 / kept[-1] - 1 / kept[:-1])
        kept_terms += prior - n_rows / 2 * math.log(kept[-1]) - curvature / 2
        noise_terms = -len(left) / 2 * (n_rows * math.log(noise) + _log_product(1 / noise - 1 / kept))
        n_parameters = size * count - count * (count - 1) / 2
        evidences.append(kept_terms + noise_terms + n_parameters / 2 * math.log(2 * math.pi / n_rows))
    return 1 + int(np.argmax(evidences)) if evidences else 1


def _log_product(gaps: Floats) -> float:
    return float(np.log(np.maximum(gaps, _NEGLIGIBLE / 10)).sum())
