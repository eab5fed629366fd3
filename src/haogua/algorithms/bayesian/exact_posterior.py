"""The posterior under normal or flat priors on the terms, without sampling.

Given the noise σ it is normal, in closed form. An unknown σ is then integrated out over an even grid in log σ, where
the trapezoid rule converges exponentially. One basis makes the precision diagonal at every σ, so the grid costs little.
"""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from scipy.linalg import solve_triangular
from scipy.special import logsumexp

from haogua.algorithms.arrays import Floats, require, require_finite
from haogua.algorithms.bayesian.model import BayesianModel, residuals_of
from haogua.algorithms.bayesian.normal_mixture import NormalMixture
from haogua.algorithms.bayesian.priors import FLAT, KNOWN, NoisePrior, noise_log_density

_GRID_POINTS = 513
_GRID_RADIUS = 32.0
"""How far the first grid reaches to either side, in log σ."""
_NEGLIGIBLE = 36.0
"""A log density this far below the peak is negligible."""


@dataclass(frozen=True)
class ExactPosterior:
    """A mixture of normals over a grid of `sigmas`, with the posterior `weights`. The terms are `centre + basis @ u`.

    Given σ, with t = (reference / σ)², the entries of u are independent normals of precision `prior_precisions + t ·
    data_precisions` and mean `gradients · (t − 1) / precision`.
    """

    centre: Floats
    basis: Floats
    prior_precisions: Floats = field(metadata={"stored_as": "from_prior"})
    data_precisions: Floats = field(metadata={"stored_as": "from_data"})
    gradients: Floats = field(metadata={"stored_as": "pulls"})
    reference: float
    sigmas: Floats = field(metadata={"stored_as": "noises"})
    weights: Floats = field(metadata={"stored_as": "chances"})
    log_evidence: float

    def given(self, sigmas: Floats) -> tuple[Floats, Floats]:
        """The means and variances of u, a row for each σ."""
        ratios = (self.reference / sigmas[:, None]) ** 2
        variances = 1 / (self.prior_precisions + ratios * self.data_precisions)
        return self.gradients * (ratios - 1) * variances, variances

    @cached_property
    def mean(self) -> Floats:
        return self.centre + self.basis @ (self.weights @ self.given(self.sigmas)[0])

    @property
    def root(self) -> Floats:
        """`root @ root.T` is the terms' covariance."""
        means, variances = self.given(self.sigmas)
        between = (means - self.weights @ means).T * np.sqrt(self.weights)
        return np.hstack([self.basis * np.sqrt(self.weights @ variances), self.basis @ between])

    def mixture(self, rows: Floats) -> NormalMixture:
        """The posterior of each row's linear predictor. A much coarser grid is as accurate for this."""
        step = math.log(self.sigmas[1] / self.sigmas[0]) if len(self.sigmas) > 1 else 1.0
        kept = slice(None, None, max(1, int(min(0.15 / step, 0.2 / self.weights.max()))))
        (means, variances), along = self.given(self.sigmas[kept]), rows @ self.basis
        weights = self.weights[kept] / self.weights[kept].sum()
        means = (rows @ self.centre)[:, None] + along @ means.T
        return NormalMixture(weights, means, along**2 @ variances.T, self.sigmas[kept])

    def interval(self, rows: Floats, level: float) -> Floats:
        return self.mixture(rows).interval(level)

    def density(self, term: int, values: Floats) -> Floats:
        return self.mixture(np.eye(1, len(self.centre), term)).density(0, values)

    def noise_quantiles(self, shares: Floats) -> Floats:
        return np.exp(np.interp(shares, np.cumsum(self.weights) - self.weights / 2, np.log(self.sigmas)))

    def draw(self, count: int, random: np.random.Generator) -> Floats:
        """Independent draws of the terms and, last, σ."""
        sigmas = self.noise_quantiles(random.random(count))
        means, variances = self.given(sigmas)
        return np.column_stack([self.centre + random.normal(means, np.sqrt(variances)) @ self.basis.T, sigmas])

    def check(self, n_terms: int) -> None:
        for vector in self.centre, self.prior_precisions, self.data_precisions, self.gradients:
            require_finite(vector, (n_terms,), "the posterior")
        require_finite(self.basis, (n_terms, n_terms), "the posterior's basis")
        precisions = np.array([self.prior_precisions, self.data_precisions])
        require((precisions >= 0) & (precisions.sum(axis=0) > 0), "precisions")
        require(self.sigmas.ndim == 1 and 0 < len(self.sigmas) <= _GRID_POINTS and self.reference > 0, "the grid")
        require_finite(self.weights, self.sigmas.shape, "weights of the grid")
        require((np.diff(np.r_[0, self.sigmas, np.inf]) > 0).all() and (self.weights > 0).all(), "values of the noise")


def exact_posterior(model: BayesianModel) -> ExactPosterior:
    factor = model.factor
    if model.noise.family == KNOWN:
        return _over_grid(model, model.noise.scale, np.array([model.noise.scale]))
    reference = float(factor.deviations[-1] or abs(factor.means[-1]) or 1.0)
    ends = math.log(reference) + np.array([-_GRID_RADIUS, _GRID_RADIUS])
    # Each round narrows the grid around σ's peak and rebuilds the basis there, where it is most accurate.
    for _ in range(8):
        logs = np.linspace(ends[0], ends[1], _GRID_POINTS)
        posterior = _over_grid(model, reference, np.exp(logs))
        log_weights, peak = np.log(posterior.weights), int(posterior.weights.argmax())
        log_weights += 2 * np.maximum(logs - logs[peak], 0)  # the variances weight the upper tail by σ²
        matters = np.flatnonzero(log_weights > log_weights[peak] - _NEGLIGIBLE)
        if not matters.size:
            raise OverflowError("the priors are too far from the data for double precision")
        if matters[-1] - matters[0] > _GRID_POINTS / 2 and abs(logs[peak] - math.log(reference)) < 3:
            break
        ends, reference = logs[np.clip(matters[[0, -1]] + [-1, 1], 0, _GRID_POINTS - 1)], math.exp(logs[peak])
    return posterior


def _over_grid(model: BayesianModel, reference: float, sigmas: Floats) -> ExactPosterior:
    prior_rows, data = model.normal_rows, model.data_rows / reference
    stacked = np.vstack([data, prior_rows])
    orthogonal, triangle = np.linalg.qr(stacked[:, :-1])
    centre = solve_triangular(triangle, stacked[:, -1] @ orthogonal)
    # The two blocks' Gram matrices sum to the identity, so one rotation diagonalises both (the CS decomposition).
    rotation = np.linalg.svd(orthogonal[: len(data)])[2].T
    on_data, on_prior = orthogonal[: len(data)] @ rotation, orthogonal[len(data) :] @ rotation
    data_residuals, prior_residuals = residuals_of(data, centre), residuals_of(prior_rows, centre)
    basis = np.ascontiguousarray(solve_triangular(triangle, rotation))  # as when loaded, for the same last bits
    basis[0], centre[0] = basis[0] * model.has_intercept, centre[0] * model.has_intercept
    parts = np.square(on_prior).sum(axis=0), np.square(on_data).sum(axis=0)
    posterior = ExactPosterior(centre, basis, *parts, -data_residuals @ on_data, reference, sigmas, sigmas, math.nan)

    means, variances = posterior.given(sigmas)
    squares = np.square(data_residuals + means @ on_data.T).sum(axis=1) * reference**2 + model.min_rss
    misfits = squares / sigmas**2 + np.square(prior_residuals + means @ on_prior.T).sum(axis=1)
    log_weights = (np.log(variances).sum(axis=1) - misfits - model.factor.total * np.log(2 * np.pi * sigmas**2)) / 2
    if len(sigmas) > 1:
        log_widths = np.log(sigmas * math.log(sigmas[1] / sigmas[0]))
        log_weights += noise_log_density(NoisePrior.of(model.noise), sigmas) + log_widths
    total = float(logsumexp(log_weights))
    posterior = replace(posterior, weights=np.exp(np.maximum(log_weights - total, -700)))
    if any(prior.family == FLAT for prior in (*model.priors, model.noise)):
        return posterior  # a flat prior is improper, so the marginal likelihood is undefined
    log_determinants = np.linalg.slogdet(prior_rows[:, :-1])[1] - np.log(abs(np.diag(triangle))).sum()
    return replace(posterior, log_evidence=total + float(log_determinants))
