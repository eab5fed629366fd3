"""What a round's trees start from: their fixed-point units, their noise and their seeds.

Gradients are quantized as they are computed, so their units must be chosen before their totals are known. They are
guessed from the round before. A bad guess, which is rare, costs a second pass.

These functions are called both from Python and from the kernel that runs several rounds.
"""

import math

from haogua.algorithms.arrays import Floats, Integers, Records
from haogua.algorithms.runtime.jit import inner
from haogua.algorithms.tree.histogram.fixed_point import Units, finest_units, round_to_scale

# A guess has this margin, and may turn out this much too coarse.
_UNIT_MARGIN, _COARSEST_UNITS = 2, 16


@inner
def take_next_units(infos: Records) -> None:
    for score in range(len(infos)):
        info = infos[score]
        info["gradient_unit"], info["hessian_unit"] = info["next_gradient_unit"], info["next_hessian_unit"]


@inner
def review_units(sums: Floats, weight_units: Units, weight: float, infos: Records) -> bool:
    """Set the noise and the next units from the sums of `RawScores.update_gradients`. Return whether the guess held."""
    has_held = True
    for score in range(len(infos)):
        info, own = infos[score], sums[score]
        squares, hessian = round_to_scale(own[0], own[0]), round_to_scale(own[1], own[1])
        gradient_unit, hessian_unit = finest_units(
            weight_units, weight, squares, hessian, round_to_scale(own[2], own[2])
        )
        has_held &= gradient_unit <= info["gradient_unit"] <= _COARSEST_UNITS * gradient_unit
        has_held &= hessian_unit <= info["hessian_unit"] <= _COARSEST_UNITS * hessian_unit
        info["next_gradient_unit"], info["next_hessian_unit"] = (
            _UNIT_MARGIN * gradient_unit,
            _UNIT_MARGIN * hessian_unit,
        )
        info["noise"] = squares / hessian if hessian else 0.0  # about what a split gains by chance alone
    return has_held


@inner
def has_diverged(sums: Floats) -> bool:
    total = 0.0
    for score in range(len(sums)):
        total += sums[score, 0]
    return not math.isfinite(total)


@inner
def set_seeds(infos: Records, seeds: Integers) -> None:
    """A round has a seed for each tree's features, and then one for the rows."""
    for score in range(len(infos)):
        infos[score]["feature_seed"], infos[score]["row_seed"] = seeds[score], seeds[len(infos)]
