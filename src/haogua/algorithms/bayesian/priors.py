"""Prior distributions and their log densities, which serve both NumPy arrays and the sampler's kernel."""

import math
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np
from scipy.linalg import solve_triangular

from haogua.algorithms.arrays import Floats, require
from haogua.algorithms.linear.factor import QRFactor
from haogua.algorithms.runtime.jit import inner

FLAT, NORMAL, STUDENT, LAPLACE, UNIFORM, KNOWN, HALF_NORMAL, HALF_CAUCHY, INVERSE_GAMMA = range(9)
NAMES = ("flat", "normal", "student_t", "laplace", "uniform", "known", "half_normal", "half_cauchy", "inverse_gamma")
_COEFFICIENT_FAMILIES, _NOISE_FAMILIES = range(KNOWN), (FLAT, *range(KNOWN, len(NAMES)))

WEAK_WIDTH = 2.5
"""The scale of the weakly informative priors, in standard deviations of the target (Gelman et al., 2020)."""


@dataclass(frozen=True)
class Distribution:
    """A prior, with SciPy's location and scale. `shape` is Student's degrees of freedom, or the inverse gamma's a.

    A `joint` one is a marginal, kept for display: the fit uses the model's `joint_rows` in its place.
    """

    family: int = field(metadata={"words": NAMES})
    location: float = 0.0
    scale: float = 1.0
    shape: float = 1.0
    source: Literal["given", "weak", "borrowed"] = "given"
    joint: bool = False

    @property
    def is_normal_or_flat(self) -> bool:
        return self.family in (FLAT, NORMAL)

    @property
    def support(self) -> tuple[float, float]:
        return (self.location, self.location + self.scale) if self.family == UNIFORM else (-math.inf, math.inf)

    def check(self, *, of_noise: bool) -> None:
        families = _NOISE_FAMILIES if of_noise else _COEFFICIENT_FAMILIES
        require(self.family in families and math.isfinite(self.location), "a prior")
        require(0 < self.scale < math.inf and 0 < self.shape < math.inf, "scale of a prior")


class NoisePrior(NamedTuple):
    """The prior of the noise, in the form that a kernel takes. `constant` makes its density integrate to 1."""

    family: int
    scale: float
    shape: float
    constant: float

    @classmethod
    def of(cls, prior: Distribution) -> "NoisePrior":
        constant = {
            HALF_NORMAL: math.log(2 / math.pi) / 2 - math.log(prior.scale),
            HALF_CAUCHY: math.log(2 / math.pi / prior.scale),
            INVERSE_GAMMA: math.log(2) + prior.shape * math.log(prior.scale) - math.lgamma(prior.shape),
        }
        return cls(prior.family, float(prior.scale), float(prior.shape), constant.get(prior.family, 0.0))

    @property
    def tail(self) -> float:
        """The power of σ by which the density falls off."""
        return {FLAT: 0.0, HALF_CAUCHY: 2.0, INVERSE_GAMMA: 2 * self.shape + 1}.get(self.family, math.inf)


@inner
def log_relative_density(family: int, shape: float, standardised: Any) -> Any:
    """A coefficient's log prior density relative to its peak, at `(value - location) / scale`."""
    if family == STUDENT:
        return -(shape + 1) / 2 * np.log1p(standardised * standardised / shape)
    if family == LAPLACE:
        return -np.abs(standardised)
    if family == UNIFORM:
        return -1e300 * (np.abs(standardised - 0.5) > 0.5)
    return -0.5 * standardised * standardised * (family == NORMAL)


@inner
def noise_log_density(noise: NoisePrior, sigma: Any) -> Any:
    """The log prior density of σ. The inverse gamma is stated for σ², and so includes the Jacobian."""
    if noise.family == HALF_NORMAL:
        return noise.constant - 0.5 * (sigma / noise.scale) ** 2
    if noise.family == HALF_CAUCHY:
        return noise.constant - np.log1p((sigma / noise.scale) ** 2)
    if noise.family == INVERSE_GAMMA:
        return noise.constant - (2 * noise.shape + 1) * np.log(sigma) - noise.scale / sigma**2
    return 0.0 * sigma


def weak_priors(factor: QRFactor, is_indicator: Any, *, intercept: bool) -> tuple[list[Distribution], Distribution]:
    """Weakly informative priors for the terms and the noise. The intercept's is on the prediction at the mean row."""
    sizes = factor.deviations if intercept else factor.lengths / math.sqrt(factor.total)
    sizes = np.where(sizes > 0, sizes, np.where(factor.means != 0, np.abs(factor.means), 1.0))
    width = WEAK_WIDTH * float(sizes[-1])
    scales = (width / np.where(is_indicator, 1, sizes[:-1])).tolist()
    priors = [Distribution(NORMAL, 0.0, scale, source="weak") for scale in scales]
    level = Distribution(NORMAL, float(factor.means[-1]), width, source="weak", joint=True)
    return [level, *priors], Distribution(HALF_NORMAL, 0.0, width, source="weak")


def power_prior(means: Floats, root: Floats, weight: float, combinations: Floats) -> tuple[list[Distribution], Floats]:
    """A normal prior on `combinations @ terms`, from a fit whose covariance `root @ root.T` is divided by `weight`.

    Returns the marginal distributions, and the whitened rows of the joint prior. See Ibrahim and Chen (2000).
    """
    root = root / np.sqrt(weight)
    lower = np.asarray(np.linalg.qr(root.T, mode="r")).T
    moments = [(float(mean), float(np.linalg.norm(row))) for mean, row in zip(means, root, strict=True)]
    priors = [Distribution(NORMAL, mean, sd, source="borrowed", joint=True) for mean, sd in moments]
    return priors, solve_triangular(lower, np.column_stack([combinations, means]), lower=True)
