"""A node's target totals and the limits on growth, for forests and single trees."""

from typing import NamedTuple

import numpy as np

from haogua.algorithms.arrays import Floats, Integers, Rows
from haogua.algorithms.runtime.jit import inner, unsigned
from haogua.algorithms.tree.histogram.splitting import GRADIENT, HESSIAN, SQUARES, WEIGHT, FeatureHistogram

# Under the null hypothesis a split gains half a nat in all, as in the G-test.
_NULL_GAIN_BITS = 0.5 / np.log(2)


class GrowthLimits(NamedTuple):
    max_leaves: int
    max_depth: int
    min_split_weight: float
    min_gain: float
    max_features: int


@inner
def sum_targets(rows: Rows, y: Floats, weights: Floats, value: Floats, entries: Floats, hist: FeatureHistogram) -> int:
    """Store a node's mean and per-row `entries`. Return the sums per bin, or 0 if the targets are all equal."""
    # Targets are measured from one of their own, so that a large common part can't drown their differences.
    origin, weight, excess, squares, totals = y[rows[0]], 0.0, 0.0, 0.0, hist.totals
    for position in range(len(rows)):
        row = rows[position]
        own_weight, own_excess = weights[row], y[row] - origin
        entries[unsigned(2 * position)], entries[unsigned(2 * position + 1)] = own_weight, own_weight * own_excess
        weight += own_weight
        excess += own_weight * own_excess
        squares += own_weight * own_excess * own_excess
    value[0] = origin + excess / weight
    totals[WEIGHT], totals[HESSIAN], totals[GRADIENT] = weight, weight, excess
    hist.noise[0] = (squares - excess * excess / weight) / weight
    return GRADIENT + 1 if squares > 0 else 0


@inner
def sum_classes(
    rows: Rows,
    y: Floats,
    weights: Floats,
    criterion: int,
    proportions: Floats,
    entries: Floats,
    places: Integers,
    hist: FeatureHistogram,
) -> int:
    """The same for class proportions. Only the classes present get a sum, and for Gini two classes need only one."""
    totals = hist.totals
    for label in range(len(proportions)):
        proportions[label] = 0.0
    for position in range(len(rows)):
        row = rows[position]
        entries[2 * position], entries[2 * position + 1] = weights[row], y[row]
        proportions[unsigned(int(y[row]))] += weights[row]
    weight, n_present, first_label = 0.0, 0, 0
    for label in range(len(proportions)):
        if proportions[label] > 0:
            first_label = label if n_present == 0 else first_label
            totals[GRADIENT + n_present] = proportions[label]
            weight += proportions[label]
            n_present += 1
            places[label] = n_present
    gini = 1.0
    for label in range(len(proportions)):
        proportions[label] /= weight
        gini -= proportions[label] * proportions[label]
    hist.noise[0] = gini / 2 if criterion == SQUARES else _NULL_GAIN_BITS
    totals[WEIGHT] = totals[HESSIAN] = weight
    if n_present == 1:
        return 0
    if n_present == 2 and criterion == SQUARES:
        for position in range(len(rows)):
            entries[2 * position + 1] = entries[2 * position] * (entries[2 * position + 1] == first_label)
        return GRADIENT + 1
    for position in range(len(rows)):
        entries[2 * position + 1] = places[int(entries[2 * position + 1])]
    return GRADIENT + n_present
