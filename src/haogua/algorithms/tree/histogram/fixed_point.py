"""Quantized gradients: gradients, hessians and weights as fixed-point integers.

Integer sums don't depend on their order, so any number of threads or machines gives the same tree, and histogram
subtraction is exact. A row or a bin is two int64s, updated with one vector add: the gradient, and a *packed* word with
the hessian above the weight. The units follow the totals, so sums can't overflow. A row's hessian keeps about 61 -
2·log2(rows) bits: 21 for a million rows, and just enough for the length of a step at `MAX_ROWS`.
"""

import math
from typing import NamedTuple

import numpy as np

from haogua.algorithms.arrays import Floats, Integers
from haogua.algorithms.runtime.elementary import as_float, nearest_integer
from haogua.algorithms.runtime.jit import inline, unsigned

MAX_ROWS = 2**30 - 1

# Sums stay exact when they are turned back into floats, with room for the rounding of every row.
_MAX_BITS = 50
_ROUNDED_SUM_BITS = 36


class Units(NamedTuple):
    """The value of 1 in each fixed-point sum. All are powers of two, so converting is exact."""

    weight: float
    weight_bits: int
    gradient: float = 1.0
    hessian: float = 1.0


def weight_units(total: float, n_rows: int, all_whole: bool) -> Units:
    """Count whole weights exactly, and others to about a thousandth of the mean weight."""
    fine = unit_for(total, min(30, n_rows.bit_length() + 10))
    unit = max(fine, 1.0) if all_whole else fine
    return Units(unit, int(total / unit + n_rows).bit_length())


def finest_units(units: Units, absolute_gradient: float, hessian: float) -> tuple[float, float]:
    """The finest units of gradient and hessian that hold weighted sums of these sizes."""
    return unit_for(absolute_gradient, _MAX_BITS), unit_for(hessian, min(_MAX_BITS, 62 - units.weight_bits))


def unit_for(total: float, bits: int) -> float:
    """The smallest power-of-two unit in which `total` fits in `bits` bits."""
    return math.ldexp(1.0, max(math.frexp(total)[1] - bits, -1000))


@inline
def quantize(gradients: Floats, hessians: Floats, weights: Floats, units: Units, quantized: Integers) -> None:
    """Every row gets at least one unit of weight and of hessian, so that no occupied bin looks empty."""
    per_gradient, per_hessian, per_weight = 1 / units.gradient, 1 / units.hessian, 1 / units.weight
    for row in range(len(weights)):
        weight = weights[row]
        hessian = nearest_integer(at_least_one(hessians[row] * weight * per_hessian))
        quantized[unsigned(2 * row)] = nearest_integer(gradients[row] * weight * per_gradient)
        count = nearest_integer(at_least_one(weight * per_weight))
        quantized[unsigned(2 * row + 1)] = (hessian << units.weight_bits) + count


@inline
def at_least_one(x: float) -> float:
    return x if x > 1.0 else 1.0


@inline
def unpack(gradient: int, packed: int, units: Units) -> tuple[float, float, float]:
    """Convert a quantized pair to its weight, hessian and gradient."""
    weight = packed & ((1 << units.weight_bits) - 1)
    hessian = int(np.int64(unsigned(packed) >> unsigned(units.weight_bits)))
    return as_float(weight) * units.weight, as_float(hessian) * units.hessian, as_float(gradient) * units.gradient


def round_sum(total: float, scale: float | None = None) -> float:
    """Round a sum to eleven digits of `scale`, or of itself, to drop the bits that depend on the sharding."""
    if not math.isfinite(total):
        return total
    unit = unit_for(abs(total) if scale is None else scale, _ROUNDED_SUM_BITS)
    return round(total / unit) * unit
