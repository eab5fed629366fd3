"""Rank-normalised split R-hat and bulk effective sample size (Vehtari et al., 2021), of one quantity's draws."""

import numpy as np
from scipy.special import ndtri

from haogua.algorithms.arrays import Floats


def r_hat(chains: Floats) -> float:
    """Split R-hat, which is near 1 when the halves of all chains agree in both location and scale."""
    halves = _halves(chains)
    spreads = [_variances(_normal_scores(each)) for each in (halves, np.abs(halves - np.median(halves)))]
    return max(float(np.sqrt(overall / within)) if within > 0 else np.inf for within, overall in spreads)


def effective_size(chains: Floats) -> float:
    """The bulk effective sample size: how many independent draws these are worth."""
    scores = _normal_scores(_halves(chains))
    length, (within, overall) = scores.shape[1], _variances(scores)
    if not within > 0:
        return 0.0
    spectrum = np.fft.rfft(scores - scores.mean(axis=1, keepdims=True), 2 * length)
    covariances = np.fft.irfft(np.abs(spectrum) ** 2)[:, :length].mean(axis=0) / length
    correlations = np.r_[1, 1 - (within - covariances[1:]) / overall]
    # Geyer's (1992) initial monotone sequence: true sums of adjacent pairs are positive and falling; the rest is noise.
    pairs = np.minimum.accumulate(correlations[: length // 2 * 2].reshape(-1, 2).sum(axis=1))
    return float(scores.size / max(2 * pairs[pairs > 0].sum() - 1, 1 / np.log10(scores.size)))


def _halves(chains: Floats) -> Floats:
    half = chains.shape[1] // 2
    return np.vstack([chains[:, :half], chains[:, -half:]])


def _normal_scores(chains: Floats) -> Floats:
    _, inverse, counts = np.unique(chains, return_inverse=True, return_counts=True)
    ranks = (np.cumsum(counts) - (counts - 1) / 2)[inverse].reshape(chains.shape)
    return np.asarray(ndtri((ranks - 0.375) / (chains.size + 0.25)))


def _variances(chains: Floats) -> tuple[float, float]:
    """The variance within a chain, and the estimate that also counts the differences between chains."""
    within = float(chains.var(axis=1, ddof=1).mean())
    return within, within * (1 - 1 / chains.shape[1]) + float(chains.mean(axis=1).var(ddof=1))
