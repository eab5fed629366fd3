"""The posterior under normal or flat priors on the terms, without sampling.

Given the noise σ it is normal, in closed form. An unknown σ is then summed out over an even grid in log σ, where the
trapezoid rule's error falls exponentially. One basis makes the precision diagonal at every σ, so the grid costs little.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.linalg import solve_triangular
from scipy.special import logsumexp

from haogua.algorithms.arrays import Floats, require, require_finite
from haogua.algorithms.bayesian.model import BayesianModel, residuals_of
from haogua.algorithms.bayesian.normal_mixture import Mixture
from haogua.algorithms.bayesian.priors import FLAT, KNOWN, Noise, noise_log_density

_GRID_POINTS = 513
_REACH = 32.0
"""How far the first grid reaches to either side, in log σ."""
_NEGLIGIBLE = 36.0
"""A log density this far below the peak."""


@dataclass(frozen=True)
class ExactPosterior:
    """The terms are `centre + basis @ u`. Given σ, with t = (reference / σ)², the entries of u are independent normals
    of precision `from_prior + t · from_data` and mean `pulls · (t − 1) / precision`.
    """

    centre: Floats
    basis: Floats
    from_prior: Floats
    from_data: Floats
    pulls: Floats
    reference: float
    noises: Floats
    chances: Floats
    log_evidence: float

    def given(self, noises: Floats) -> tuple[Floats, Floats]:
        """The means and variances of u, a row for each σ."""
        ratios = (self.reference / noises[:, None]) ** 2
        variances = 1 / (self.from_prior + ratios * self.from_data)
        return self.pulls * (ratios - 1) * variances, variances

    @cached_property
    def mean(self) -> Floats:
        return self.centre + self.basis @ (self.chances @ self.given(self.noises)[0])

    @property
    def root(self) -> Floats:
        """`root @ root.T` is the terms' covariance."""
        means, variances = self.given(self.noises)
        between = (means - self.chances @ means).T * np.sqrt(self.chances)
        return np.hstack([self.basis * np.sqrt(self.chances @ variances), self.basis @ between])

    def mixture(self, rows: Floats) -> Mixture:
        """The distribution of each row's product with the terms. A much coarser grid is as exact for this."""
        step = math.log(self.noises[1] / self.noises[0]) if len(self.noises) > 1 else 1.0
        kept = slice(None, None, max(1, int(min(0.15 / step, 0.2 / self.chances.max()))))
        (means, variances), along = self.given(self.noises[kept]), rows @ self.basis
        chances = self.chances[kept] / self.chances[kept].sum()
        means = (rows @ self.centre)[:, None] + along @ means.T
        return Mixture(chances, means, along**2 @ variances.T, self.noises[kept])

    def interval(self, rows: Floats, level: float) -> Floats:
        return self.mixture(rows).interval(level)

    def density(self, term: int, values: Floats) -> Floats:
        return self.mixture(np.eye(1, len(self.centre), term)).density(0, values)

    def noise_quantiles(self, shares: Floats) -> Floats:
        return np.exp(np.interp(shares, np.cumsum(self.chances) - self.chances / 2, np.log(self.noises)))

    def draw(self, count: int, random: np.random.Generator) -> Floats:
        """Independent draws of the terms and, last, σ."""
        noises = self.noise_quantiles(random.random(count))
        means, variances = self.given(noises)
        return np.column_stack([self.centre + random.normal(means, np.sqrt(variances)) @ self.basis.T, noises])

    def check(self, n_terms: int) -> None:
        for vector in self.centre, self.from_prior, self.from_data, self.pulls:
            require_finite(vector, (n_terms,), "the posterior")
        require_finite(self.basis, (n_terms, n_terms), "the posterior's basis")
        require((self.from_prior >= 0) & (self.from_data >= 0) & (self.from_prior + self.from_data > 0), "precisions")
        require(self.noises.ndim == 1 and 0 < len(self.noises) <= _GRID_POINTS and self.reference > 0, "the grid")
        require_finite(self.chances, self.noises.shape, "chances of the noise")
        require((np.diff(np.r_[0, self.noises, np.inf]) > 0).all() and (self.chances > 0).all(), "values of the noise")


def exact_posterior(model: BayesianModel) -> ExactPosterior:
    factor = model.factor
    if model.noise.family == KNOWN:
        return _over_grid(model, model.noise.scale, np.array([model.noise.scale]))
    reference = float(factor.deviations[-1] or abs(factor.means[-1]) or 1.0)
    ends = math.log(reference) + np.array([-_REACH, _REACH])
    # Each round closes in on where σ lies, and takes the basis there, since it is most accurate near its reference.
    for _ in range(8):
        logs = np.linspace(ends[0], ends[1], _GRID_POINTS)
        posterior = _over_grid(model, reference, np.exp(logs))
        heights, peak = np.log(posterior.chances), int(posterior.chances.argmax())
        heights += 2 * np.maximum(logs - logs[peak], 0)  # far up, σ² weighs the tail in the variances
        matters = np.flatnonzero(heights > heights[peak] - _NEGLIGIBLE)
        if not matters.size:
            raise OverflowError("the priors are too far from the data for double precision")
        if matters[-1] - matters[0] > _GRID_POINTS / 2 and abs(logs[peak] - math.log(reference)) < 3:
            break
        ends, reference = logs[np.clip(matters[[0, -1]] + [-1, 1], 0, _GRID_POINTS - 1)], math.exp(logs[peak])
    return posterior


def _over_grid(model: BayesianModel, reference: float, noises: Floats) -> ExactPosterior:
    prior, data = model.normal_rows, model.data_rows / reference
    stacked = np.vstack([data, prior])
    orthogonal, triangle = np.linalg.qr(stacked[:, :-1])
    centre = solve_triangular(triangle, stacked[:, -1] @ orthogonal)
    # The two parts' squares sum to the identity, so what makes one diagonal makes both.
    rotation = np.linalg.svd(orthogonal[: len(data)])[2].T
    on_data, on_prior = orthogonal[: len(data)] @ rotation, orthogonal[len(data) :] @ rotation
    data_misses, prior_misses = residuals_of(data, centre), residuals_of(prior, centre)
    basis = solve_triangular(triangle, rotation)
    basis[0], centre[0] = basis[0] * model.has_intercept, centre[0] * model.has_intercept
    parts = np.square(on_prior).sum(axis=0), np.square(on_data).sum(axis=0)
    posterior = ExactPosterior(centre, basis, *parts, -data_misses @ on_data, reference, noises, noises, math.nan)

    means, variances = posterior.given(noises)
    squares = np.square(data_misses + means @ on_data.T).sum(axis=1) * reference**2 + model.least_squares_sum
    misfits = squares / noises**2 + np.square(prior_misses + means @ on_prior.T).sum(axis=1)
    heights = (np.log(variances).sum(axis=1) - misfits - model.factor.total * np.log(2 * np.pi * noises**2)) / 2
    if len(noises) > 1:
        heights += noise_log_density(Noise.of(model.noise), noises) + np.log(noises * math.log(noises[1] / noises[0]))
    total = float(logsumexp(heights))
    posterior = replace(posterior, chances=np.exp(np.maximum(heights - total, -700)))
    if any(law.family == FLAT for law in (*model.laws, model.noise)):
        return posterior  # a flat prior has no constant, so the evidence has no value
    log_determinants = np.linalg.slogdet(prior[:, :-1])[1] - np.log(abs(np.diag(triangle))).sum()
    return replace(posterior, log_evidence=total + float(log_determinants))
