"""Exact distributed weighted quantiles by radix selection, without moving the values.

A float's bits make an integer *key* in the same order. The key of a quantile is found a few bits at a time, by asking
every machine how much of its weight lies up to each of the keys that are still possible.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from haogua.algorithms.arrays import Floats, Rows
from haogua.algorithms.data.sampling import EITHER_SIDE

Keys = NDArray[np.uint64]

_BITS_PER_EXCHANGE = 8
_SIGN = np.uint64(1 << 63)


class SortedGroups:
    """One machine's values, in order within each group."""

    def __init__(self, groups: Rows, n_groups: int, values: Floats, weights: Floats) -> None:
        bits = values.view(np.uint64)
        keys = np.where(bits >= _SIGN, ~bits, bits | _SIGN)
        order = np.argsort(keys)
        order = order[np.argsort(groups[order].astype(np.min_scalar_type(n_groups)), kind="stable")]
        by_group = np.split(order, np.cumsum(np.bincount(groups, minlength=n_groups))[:-1])
        self._groups = [(keys[own], np.append(0.0, np.cumsum(weights[own]))) for own in by_group]
        self.weights = np.array([upto[-1] for _, upto in self._groups])

    def weight_up_to(self, keys: Keys) -> Floats:
        """`keys` has the group as its first axis."""
        pairs = zip(self._groups, keys, strict=True)
        return np.array([upto[np.searchsorted(ordered, own, "right")] for (ordered, upto), own in pairs])


def quantiles_by_group(weight_up_to: Callable[[Keys], Floats], weights: Floats, quantile: float) -> Floats:
    """What `weighted_quantile` gives for each group, or NaN for one without weight."""
    wanted = np.minimum(np.outer(quantile * weights, EITHER_SIDE), weights[:, None])[:, :, None]
    keys, digits = np.zeros(wanted.shape, np.uint64), np.arange(1 << _BITS_PER_EXCHANGE, dtype=np.uint64)
    for shift in map(np.uint64, range(64 - _BITS_PER_EXCHANGE, -1, -_BITS_PER_EXCHANGE)):
        highest = keys | digits << shift | (np.uint64(1) << shift) - np.uint64(1)
        keys |= digits[(weight_up_to(highest) >= wanted).argmax(axis=2, keepdims=True)] << shift
    values = np.where(keys >= _SIGN, keys ^ _SIGN, ~keys).view(np.float64)
    quantiles: Floats = np.where(weights[:, None, None] > 0, values, np.nan).mean(axis=(1, 2))
    return quantiles
