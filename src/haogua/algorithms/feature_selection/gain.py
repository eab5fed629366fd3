"""The information gain of a feature subset, g = H(D) − H(D | groups), grouping rows equal on all its features.

Adding a column always raises the gain, since smaller groups look purer. So each gain comes with a permutation baseline:
the mean gain of the same groups with the target shuffled.
"""

import numpy as np

from haogua.algorithms.arrays import Flags, Floats, Integers
from haogua.algorithms.data.information import Joint
from haogua.algorithms.data.sampling import weighted_quantile

_QUARTILES = (0.25, 0.5, 0.75)
_MAX_SHUFFLES = 30
_SHUFFLED_ROWS = 100_000


def discretize(numbers: Floats, weights: Floats, *, is_category: bool) -> Integers:
    """Bin a column: by quartile if it is numeric with over four values. Missing values get a bin of their own."""
    present = ~np.isnan(numbers)
    if not is_category and len(np.unique(numbers[present])) > len(_QUARTILES) + 1:
        cuts = [weighted_quantile(numbers[present], weights[present], share) for share in _QUARTILES]
        # A value on a cut is set apart, or a column that is mostly one value could fall wholly in one group.
        is_heavy = np.isin(numbers, [cut for cut in cuts if weights @ (numbers == cut) > weights.sum() / 4])
        numbers = np.where(present, 2 * np.searchsorted(cuts, numbers) + is_heavy, np.nan)
    return np.unique(numbers, return_inverse=True)[1].astype(np.int64)


class SubsetGain:
    def __init__(self, columns: list[Integers], labels: Integers, weights: Floats, seed: int) -> None:
        self._columns, self._labels, self._weights = columns, labels, weights
        random, count = np.random.default_rng(seed), min(_MAX_SHUFFLES, 2 + _SHUFFLED_ROWS // len(labels))
        self._shuffled = [random.permutation(labels) for _ in range(count)]

    def of(self, subset: Flags) -> tuple[float, float]:
        """The gain in bits, and its mean by chance."""
        groups, count = np.zeros(len(self._labels), np.int64), 1
        for position in np.flatnonzero(subset):
            column = self._columns[position]
            groups, count = groups + count * column, count * (int(column.max()) + 1)
            if count > len(groups):
                distinct, groups = np.unique(groups, return_inverse=True)
                count = len(distinct)
        by_chance = float(np.mean([self._gain(groups, labels) for labels in self._shuffled]))
        return self._gain(groups, self._labels), by_chance

    def _gain(self, groups: Integers, labels: Integers) -> float:
        totals, classes = (np.bincount(codes, self._weights).astype(np.float64) for codes in (groups, labels))
        cells, which = np.unique(groups * len(classes) + labels, return_inverse=True)
        counts = np.bincount(which, self._weights).astype(np.float64)
        return Joint(totals, classes, counts, cells // len(classes)).gain()
