"""Default reference levels. A separated one, or one with an empty cell, would cost the others their estimates."""

from collections.abc import Sequence

import numpy as np

from haogua.algorithms.arrays import Flags, Integers
from haogua.algorithms.regress.fit import Sample
from haogua.explain.regress.study import Variable

# A level with less than this share of the rows of the most frequent one would make every comparison imprecise.
_RARE_LEVEL = 0.05


def default_reference(variable: Variable, crossed: Sequence[Variable], sample: Sample) -> int:
    """The first level that isn't rare, of those with the fewest empty or separated cells."""
    codes, count = variable.values.astype(np.int64), len(variable.levels)
    sizes, faults = np.bincount(codes, sample.counts), np.zeros(count)
    for other in (other for other in crossed if other.kind != "number"):
        width = int(other.values.max()) + 1
        cells = codes * width + other.values.astype(np.int64)
        faults += _has_no_estimate(cells, count * width, sample).reshape(count, width).sum(axis=1)
    is_rare = (sizes < _RARE_LEVEL * sizes.max()) & (count > 2)
    return int(np.lexsort([is_rare, faults, _has_no_estimate(codes, count, sample)])[0])


def _has_no_estimate(cells: Integers, count: int, sample: Sample) -> Flags:
    y = sample.y
    needed = {"linear": [np.ones(len(y), bool)], "poisson": [y > 0], "ordinal": [y > 0, y < y.max()]}.get(sample.family)
    rows = needed or [y == code for code in np.unique(y)]
    return np.asarray(np.any([np.bincount(cells[own], minlength=count) == 0 for own in rows], axis=0))
