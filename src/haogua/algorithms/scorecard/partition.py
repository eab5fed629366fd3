"""Optimal binning: the best way to merge a sequence of fine bins into a few, by dynamic programming."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import xlogy

from haogua.algorithms.arrays import Floats, Integers
from haogua.algorithms.runtime.jit import kernel

_ROUNDING = 1e-9


def log_likelihood(good: Floats, bad: Floats) -> Floats:
    """Of each bin's rows, at the bin's own bad rate."""
    return np.asarray(xlogy(good, good) + xlogy(bad, bad) - xlogy(good + bad, good + bad))


def weight_of_evidence(good: Floats, bad: Floats, totals: Floats) -> Floats:
    """ln(share of all the bad / share of all the good). `totals` are those two sums, the good first.

    A bin that lacks a class is given half a row of the rarer class, and of the other in proportion.
    """
    added = np.where((good > 0) & (bad > 0), 0, 0.5 / totals.min())
    return np.asarray(np.log((bad / totals[1] + added) / (good / totals[0] + added)))


def best_partition(
    counts: Floats,
    totals: Floats,
    directions: tuple[int, ...],
    min_weight: float,
    max_bins: int,
    penalty: float | Floats,
    worth: tuple[float, float] = (1, 1),
) -> Integers:
    """The fine bins at which each merged bin after the first starts. `counts` is (2, fine bins): the good, the bad.

    It maximises the log-likelihood less `penalty` for each bin, which may depend on where the bin starts. Each bin
    holds at least `min_weight`, and the weights of evidence move in one of the `directions`: 1 is up, -1 down, and 0
    any way. `worth` scales each class's counts in the likelihood.
    """
    n_ends = counts.shape[1] + 1
    running = np.concatenate([np.zeros((2, 1)), counts.cumsum(axis=1)], axis=1)
    good, bad = running[:, None, :] - running[:, :, None]  # of the bin from one end to another
    allowed = good + bad >= max(min_weight * (1 - _ROUNDING), np.finfo(float).tiny)
    good, bad = good[allowed], bad[allowed]
    gains, woe = np.full((n_ends, n_ends), -np.inf), np.zeros((n_ends, n_ends))
    gains[allowed] = log_likelihood(worth[0] * good, worth[1] * bad)
    gains -= np.reshape(penalty, (-1, 1))
    woe[allowed] = weight_of_evidence(good, bad, totals)

    shape, tolerance = (min(max_bins, n_ends - 1), n_ends, n_ends), _ROUNDING * totals.sum()
    highest, cuts = -np.inf, list[int]()
    for direction in directions:
        best, earlier = np.full(shape, -np.inf), np.zeros(shape, np.int16)
        _fill_table(gains, woe, direction, tolerance, best, earlier)
        whole = best[:, :, -1]
        if whole.max() > highest + tolerance:
            highest, cuts, end = whole.max(), [], n_ends - 1
            n_cuts, start = divmod(int((whole >= highest - tolerance).argmax()), n_ends)
            for before in range(n_cuts, 0, -1):
                cuts.append(start)
                start, end = int(earlier[before, start, end]), start
    return np.array(cuts[::-1], np.int64)


@kernel
def _fill_table(
    gains: Floats, woe: Floats, direction: int, tolerance: float, best: Floats, earlier: NDArray[np.int16]
) -> None:
    """`best[k, i, j]` is the best total of k bins and then one from i to j. The kth starts at `earlier[k, i, j]`."""
    n_ends = len(gains)
    for end in range(n_ends):
        best[0, 0, end] = gains[0, end]
    for before in range(1, len(best)):
        for start in range(before, n_ends):
            for previous in range(start):
                so_far = best[before - 1, previous, start]
                if so_far == -np.inf:
                    continue
                for end in range(start + 1, n_ends):
                    follows = direction == 0 or direction * (woe[start, end] - woe[previous, start]) > _ROUNDING
                    if follows and so_far + gains[start, end] > best[before, start, end] + tolerance:
                        best[before, start, end] = so_far + gains[start, end]
                        earlier[before, start, end] = previous
