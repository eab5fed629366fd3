"""Quantized gradients: gradients, hessians and weights as fixed-point integers.

Integer sums don't depend on their order, so any number of threads or machines gives the same tree, and histogram
subtraction is exact. A row or a bin is two int64s, updated with one vector add: the gradient, and a *packed* word with
the hessian above the weight. The units follow the totals, so sums can't overflow. A row's hessian keeps about 61 -
2·log2(rows) bits: 21 for a million rows, and just enough for the length of a step at `MAX_ROWS`.

A table of many unweighted rows may take coarser units, in which a row is one *narrow* int64, with room for the sums of
some thousands of rows. That halves the memory that histograms are built in (quantized training; Shi et al., 2022).
"""

import math
from typing import NamedTuple

import numpy as np

from haogua.algorithms.arrays import Floats, Integers
from haogua.algorithms.runtime.elementary import as_float, nearest_integer
from haogua.algorithms.runtime.jit import inline, inner, unsigned

MAX_ROWS = 2**30 - 1
NARROW_COUNT_BITS = 14
"""A narrow sum has the number of rows in its lowest bits, then the hessian, and then the gradient."""

# Sums stay exact when they are turned back into floats, with room for the rounding of every row.
_MAX_BITS = 50
_ROUNDED_SUM_BITS = 36


class Units(NamedTuple):
    """The value of 1 in each fixed-point sum. All are powers of two, so converting is exact."""

    weight: float
    weight_bits: int
    gradient: float = 1.0
    hessian: float = 1.0
    narrow_hessian_bits: int = 0
    """The hessian's share of a narrow sum, or 0 if the units are too fine for narrow sums."""
    max_gradient: float = math.inf


def weight_units(total: float, n_rows: int, all_whole: bool) -> Units:
    """Count whole weights exactly, and others to about a thousandth of the mean weight."""
    fine = unit_for(total, min(30, n_rows.bit_length() + 10))
    unit = max(fine, 1.0) if all_whole else fine
    return Units(unit, int(total / unit + n_rows).bit_length())


@inner
def finest_units(units: Units, weight: float, squares: float, hessian: float, absolute: float) -> tuple[float, float]:
    """The finest units of gradient and hessian, from the totals of weight, squared gradient, hessian and |gradient|."""
    gradient_unit = unit_for(absolute, _MAX_BITS)
    hessian_unit = unit_for(hessian, min(_MAX_BITS, 62 - units.weight_bits))
    if units.narrow_hessian_bits:
        # Any one row must fit, with a hessian of at most 1. Average rows fill a sum as soon as their count does.
        share, largest = 2**NARROW_COUNT_BITS / weight, min(math.sqrt(squares), units.max_gradient)
        gradient_bits = 64 - NARROW_COUNT_BITS - units.narrow_hessian_bits
        gradient_unit = max(gradient_unit, unit_for(max(share * absolute, 4 * largest), gradient_bits))
        hessian_unit = max(hessian_unit, unit_for(max(share * hessian, 4.0), units.narrow_hessian_bits + 1))
    return gradient_unit, hessian_unit


@inner
def unit_for(total: float, bits: int) -> float:
    """The smallest power-of-two unit in which `total` fits in `bits` bits."""
    return math.ldexp(1.0, max(math.frexp(total)[1] - bits, -1000))


@inline
def quantize(
    gradients: Floats, hessians: Floats, weights: Floats, units: Units, quantized: Integers, start: int
) -> None:
    """Write the rows from `start` on. Each gets at least one unit of weight and of hessian, so no bin looks empty."""
    per_gradient, per_hessian, per_weight = 1 / units.gradient, 1 / units.hessian, 1 / units.weight
    if units.narrow_hessian_bits:
        narrow = quantized[start:]
        for row in range(len(weights)):
            gradient = nearest_integer(gradients[row] * per_gradient) << units.narrow_hessian_bits
            narrow[row] = (
                (gradient + nearest_integer(at_least_one(hessians[row] * per_hessian))) << NARROW_COUNT_BITS
            ) + 1
        return
    pairs = quantized[2 * start :]
    for row in range(len(weights)):
        weight = weights[row]
        hessian = nearest_integer(at_least_one(hessians[row] * weight * per_hessian))
        pairs[unsigned(2 * row)] = nearest_integer(gradients[row] * weight * per_gradient)
        count = nearest_integer(at_least_one(weight * per_weight))
        pairs[unsigned(2 * row + 1)] = (hessian << units.weight_bits) + count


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
    return round_to_scale(total, abs(total) if scale is None else scale)


@inner
def round_to_scale(total: float, scale: float) -> float:
    if not math.isfinite(total):
        return total
    unit = unit_for(scale, _ROUNDED_SUM_BITS)
    return round(total / unit) * unit
