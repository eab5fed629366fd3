"""Elementary functions as plain arithmetic. Unlike calls to the C library, loops over these vectorise."""

import math

from haogua.algorithms.runtime.intrinsics import bits_of_float, float_from_bits, multiply_add
from haogua.algorithms.runtime.jit import strict

# Adding this leaves a float's nearest integer in its lowest bits.
_ROUNDER = 1.5 * 2.0**52
_LN_2 = math.log(2)
_EXP_SERIES = tuple(1 / math.factorial(power) for power in range(11, -1, -1))
_ATANH_SERIES = tuple(1 / power for power in range(21, 0, -2))
_DROPPED_BITS = 22


@strict
def exp(x: float) -> float:
    """e^x to 13 digits, as 2^k · e^r with a small r. It levels off beyond ±700."""
    x = min(max(x, -700.0), 700.0)
    rounded = x * (1 / _LN_2) + _ROUNDER
    rest = x - (rounded - _ROUNDER) * _LN_2
    total = 0.0
    for coefficient in _EXP_SERIES:
        total = multiply_add(total, rest, coefficient)
    power_of_two: float = float_from_bits((bits_of_float(rounded) + 1023) << 52)
    return total * power_of_two


@strict
def log1p_of_fraction(x: float) -> float:
    """ln(1 + x) to 11 digits for x in [0, 1], as 2 · atanh(x / (2 + x))."""
    ratio = x / (2.0 + x)
    total = 0.0
    for coefficient in _ATANH_SERIES:
        total = multiply_add(total, ratio * ratio, coefficient)
    return 2.0 * ratio * total


@strict
def nearest_integer(x: float) -> int:
    """Round to an integer, for x within ±2^51."""
    rounded: int = bits_of_float(x + _ROUNDER) - bits_of_float(_ROUNDER)
    return rounded


@strict
def as_float(integer: int) -> float:
    """Convert an integer within ±2^51. AVX2 has no instruction to convert several at once."""
    shifted: float = float_from_bits(integer + bits_of_float(_ROUNDER))
    return shifted - _ROUNDER


@strict
def round_for_ties(x: float) -> float:
    """Round to nine digits, so that two scores that differ only by rounding error count as a tie."""
    rounded: float = float_from_bits((bits_of_float(x) + (1 << _DROPPED_BITS - 1)) >> _DROPPED_BITS << _DROPPED_BITS)
    return rounded
