"""The fitted state of a Bayesian linear regression, and the estimates and intervals derived from it."""

from dataclasses import dataclass

import numpy as np

from haogua.algorithms.arrays import Floats, Integers, require
from haogua.algorithms.bayesian.exact_posterior import ExactPosterior, exact_posterior
from haogua.algorithms.bayesian.mcmc import SampledPosterior, SamplerParams, sample_posterior
from haogua.algorithms.bayesian.model import BayesianModel
from haogua.algorithms.bayesian.posterior_mode import posterior_mode
from haogua.algorithms.data.design import Design
from haogua.algorithms.linear.factor import QRFactor
from haogua.algorithms.linear.least_squares import LeastSquares, least_squares
from haogua.algorithms.linear.terms import check_points
from haogua.algorithms.runtime.blas import one_blas_thread
from haogua.algorithms.runtime.threads import blocks

_ROWS_PER_BLOCK = 512


@dataclass(frozen=True)
class BayesianFit:
    design: Design
    model: BayesianModel
    posterior: ExactPosterior | SampledPosterior
    points: Floats
    seed: int

    @property
    def factor(self) -> QRFactor:
        return self.model.factor

    @property
    def terms(self) -> Floats:
        return self.posterior.mean

    @property
    def deviations(self) -> Floats:
        return np.asarray(np.linalg.norm(self.posterior.root, axis=1))

    @property
    def noise(self) -> tuple[float, float]:
        """The posterior mean and standard deviation of σ."""
        weights, sigmas = self.posterior.weights, self.posterior.sigmas
        mean = float(sigmas[0] + weights @ (sigmas - sigmas[0]))
        return mean, float(np.sqrt(weights @ (sigmas - mean) ** 2))

    def without_priors(self) -> LeastSquares:
        return least_squares(self.factor, intercept=self.model.has_intercept)

    def mle(self) -> Floats:
        """The maximum-likelihood terms, with NaN for those that the rows alone don't determine."""
        fit = self.without_priors()
        return np.where(fit.estimable, fit.terms, np.nan)

    @one_blas_thread()
    def mode(self) -> Floats:
        return posterior_mode(self.model, self.terms, self.deviations)

    @one_blas_thread()
    def intervals(self, level: float) -> Floats:
        """Equal-tailed credible intervals: a row for each term, and last for σ."""
        noise = self.posterior.noise_quantiles(np.array([1 - level, 1 + level]) / 2)
        return np.vstack([self.posterior.interval(np.eye(len(self.terms)), level), noise])

    @one_blas_thread()
    def predictive_intervals(self, matrix: Floats, extra_variance: Floats, level: float) -> Floats:
        intervals = np.empty((len(matrix), 2))
        for rows in blocks(len(matrix), _ROWS_PER_BLOCK):
            expected = self.posterior.mixture(np.insert(matrix[rows], 0, 1.0, axis=1))
            intervals[rows] = expected.predictive(extra_variance[rows]).interval(level)
        return intervals

    @one_blas_thread()
    def chains(self, n_chains: int, n_draws: int) -> Floats:
        """The MCMC chains or, for an exact posterior, independent draws in the same shape."""
        if isinstance(self.posterior, SampledPosterior):
            return self.posterior.chains.copy()
        return self.posterior.draw(n_chains * n_draws, np.random.default_rng(self.seed)).reshape(n_chains, n_draws, -1)

    def check(self, level_counts: Integers) -> None:
        self.design.check(level_counts)
        self.posterior.check(len(self.design) + 1)
        self.model.check(len(self.design))
        check_points(self.points)
        require(self.seed >= 0, "seed")


@one_blas_thread()
def posterior_of(
    model: BayesianModel, params: SamplerParams, *, must_sample: bool
) -> ExactPosterior | SampledPosterior:
    return sample_posterior(model, params) if must_sample or model.non_normal_terms else exact_posterior(model)
