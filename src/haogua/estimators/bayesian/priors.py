"""Prior distributions, in the table's own units, with SciPy's names for their parameters."""

import math
from dataclasses import dataclass, fields
from numbers import Real

from haogua.errors import InputError

_LARGEST = 1e100


@dataclass(frozen=True)
class Prior:
    def __post_init__(self) -> None:
        for field in fields(self):
            value, is_location = getattr(self, field.name), field.name == "loc"
            number = float(value) if isinstance(value, Real) and not isinstance(value, bool) else math.nan
            if not (-_LARGEST if is_location else 1 / _LARGEST) <= number <= _LARGEST:
                key = "bayesian.bad_location" if is_location else "bayesian.bad_scale"
                raise InputError(key, name=field.name, prior=type(self).__name__, value=repr(value))
            object.__setattr__(self, field.name, number)


@dataclass(frozen=True)
class Normal(Prior):
    """A normal prior on a coefficient, with mean `loc` and standard deviation `scale`."""

    loc: float = 0.0
    scale: float = 1.0


@dataclass(frozen=True)
class StudentT(Prior):
    """Like `Normal` with heavier tails, so that data which contradict it can overrule it. Small `df` is heavier."""

    df: float
    loc: float = 0.0
    scale: float = 1.0


@dataclass(frozen=True)
class Laplace(Prior):
    """Peaked at `loc`, with a mean distance `scale` from it: the lasso's prior."""

    loc: float = 0.0
    scale: float = 1.0


@dataclass(frozen=True)
class Uniform(Prior):
    """Uniform from `loc` to `loc + scale`, as in SciPy: the second number is the width, not the upper end."""

    loc: float = 0.0
    scale: float = 1.0


@dataclass(frozen=True)
class Flat(Prior):
    """An improper uniform prior: over all values of a coefficient, or all positive values of the noise's σ."""


@dataclass(frozen=True)
class HalfNormal(Prior):
    """For the noise: its standard deviation is the absolute value of a normal variable with this `scale`."""

    scale: float = 1.0


@dataclass(frozen=True)
class HalfCauchy(Prior):
    """For the noise: its standard deviation has the median `scale`, and may be far larger."""

    scale: float = 1.0


@dataclass(frozen=True)
class InverseGamma(Prior):
    """For the noise: its variance, not its standard deviation, is inverse gamma with the shape `a`."""

    a: float
    scale: float = 1.0


# Model files and the command name a prior by these tags, and never by its class.
COEFFICIENT_PRIORS: dict[str, type[Prior]] = {
    "normal": Normal,
    "student_t": StudentT,
    "laplace": Laplace,
    "uniform": Uniform,
    "flat": Flat,
}
NOISE_PRIORS: dict[str, type[Prior]] = {
    "half_normal": HalfNormal,
    "half_cauchy": HalfCauchy,
    "inverse_gamma": InverseGamma,
    "flat": Flat,
}
PRIORS = COEFFICIENT_PRIORS | NOISE_PRIORS
