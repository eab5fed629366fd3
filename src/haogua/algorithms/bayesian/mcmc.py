"""The posterior by MCMC: overdispersed starts, an adaptive warm-up, and sampling until R-hat and ESS are good."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular

from haogua.algorithms.arrays import Floats, require, require_finite
from haogua.algorithms.bayesian.diagnostics import effective_size, r_hat
from haogua.algorithms.bayesian.exact_posterior import exact_posterior
from haogua.algorithms.bayesian.model import BayesianModel, residuals_of
from haogua.algorithms.bayesian.normal_mixture import NormalMixture
from haogua.algorithms.bayesian.priors import KNOWN, UNIFORM, NoisePrior
from haogua.algorithms.bayesian.slice_sampler import StateLayout, run_chain
from haogua.algorithms.runtime.progress import report_step
from haogua.algorithms.runtime.threads import blocks, run_all, threads_for

GOOD_R_HAT = 1.01
_MIN_ESS = 400
_WARM_UP = (50, 100, 150, 300, 400)
_COMPONENTS = 1000
_STEPS_PER_CALL = 2e8


class SamplerParams(NamedTuple):
    n_chains: int
    n_draws: int
    max_sweeps: int
    seed: int
    n_threads: int


@dataclass(frozen=True)
class SampledPosterior:
    """`chains` has shape (chains, draws, terms + 1), with σ last. A fixed quantity's diagnostics are NaN."""

    chains: Floats
    sweeps: int
    r_hats: Floats
    effective_sizes: Floats

    @property
    def min_ess(self) -> float:
        return max(_MIN_ESS, len(self._pooled) / 8)

    @property
    def converged(self) -> bool:
        return not ((self.r_hats > GOOD_R_HAT) | (self.effective_sizes < self.min_ess)).any()

    @cached_property
    def mean(self) -> Floats:
        return np.asarray(self._pooled[:, :-1].mean(axis=0))

    @property
    def root(self) -> Floats:
        return np.asarray((self._pooled[:, :-1] - self.mean).T / np.sqrt(len(self._pooled) - 1))

    @property
    def sigmas(self) -> Floats:
        return self._pooled[:, -1]

    @property
    def weights(self) -> Floats:
        return np.full(len(self._pooled), 1 / len(self._pooled))

    def mixture(self, rows: Floats) -> NormalMixture:
        draws = self._pooled[:: -(-len(self._pooled) // _COMPONENTS)]
        means = rows @ (draws[:, :-1] + (self.mean - draws[:, :-1].mean(axis=0))).T
        return NormalMixture(np.full(len(draws), 1 / len(draws)), means, np.zeros_like(means), draws[:, -1])

    def interval(self, rows: Floats, level: float) -> Floats:
        return np.asarray(np.quantile(self._pooled[:, :-1] @ rows.T, [(1 - level) / 2, (1 + level) / 2], axis=0).T)

    def density(self, term: int, values: Floats) -> Floats:
        """A kernel density estimate, reflected at the ends of the draws so that it respects a prior's bounds."""
        draws = self._pooled[:, term]
        low, high = np.quantile(draws, [0.25, 0.75])
        width = 0.8 * (high - low) * len(draws) ** -0.2 or 1.0
        mirrored = np.concatenate([draws, 2 * draws.min() - draws, 2 * draws.max() - draws])
        densities = np.array([np.exp(-(((mirrored - value) / width) ** 2) / 2).sum() for value in values])
        inside = (draws.min() <= values) & (values <= draws.max())
        return np.asarray(densities * inside / len(draws) / width / np.sqrt(2 * np.pi))

    def noise_quantiles(self, shares: Floats) -> Floats:
        return np.asarray(np.quantile(self.sigmas, shares))

    def check(self, n_terms: int) -> None:
        require(self.chains.ndim == 3 and min(self.chains.shape[:2]) > 1, "shape of the chains")
        require_finite(self.chains, (*self.chains.shape[:2], n_terms + 1), "draws")
        require(self.r_hats.shape == self.effective_sizes.shape == (n_terms + 1,), "diagnostics")
        require(self.sigmas > 0, "draws of the noise")

    @property
    def _pooled(self) -> Floats:
        return self.chains.reshape(-1, self.chains.shape[2])


def sample_posterior(model: BayesianModel, params: SamplerParams) -> SampledPosterior:
    """Sample the posterior. While the diagnostics are poor, the run is doubled and thinned to `n_draws` again."""
    chains = _Chains(model, params)
    for sweeps in _WARM_UP:
        chains.adapt_to(chains.advance(sweeps, 1)[:, sweeps // 3 :])
    thinning, draws = 1, chains.advance(params.n_draws, 1)
    while True:
        report_step(thinning, 2 * thinning)
        draws[..., 0] *= model.has_intercept
        fixed = {0: not model.has_intercept, len(model.priors): model.noise.family == KNOWN}
        figures = [
            (np.nan, np.nan) if fixed.get(position) else (r_hat(own), effective_size(own))
            for position, own in enumerate(np.moveaxis(draws, 2, 0))
        ]
        posterior = SampledPosterior(draws, thinning * params.n_draws, *np.array(figures).T.copy())
        if posterior.converged or 2 * posterior.sweeps > params.max_sweeps:
            return posterior
        thinning, kept = 2 * thinning, draws[:, 1::2]
        draws = np.concatenate([kept, chains.advance(params.n_draws - kept.shape[1], thinning)], axis=1)


class _Chains:
    def __init__(self, model: BayesianModel, params: SamplerParams) -> None:
        self._random, self._n_threads = np.random.default_rng(params.seed), params.n_threads
        self._noise, self._others, n_terms = NoisePrior.of(model.noise), model.non_normal_terms, len(model.priors)
        groups = [np.eye(n_terms, n_terms + 1), model.data_rows, model.normal_rows, model.rows_of(self._others)]
        self._rows = np.vstack(groups)
        data, normal, other = np.cumsum([len(group) for group in groups[:-1]]).tolist()
        priors = [model.priors[term] for term in self._others]
        families = np.array([prior.family for prior in priors], np.int64)
        shapes = np.array([prior.shape for prior in priors], float)
        self._layout = StateLayout(data, normal, other, families, shapes, model.factor.total, model.min_rss)

        # A heavy-tailed prior that the data contradict gives two modes, so half the chains start as if it were vague.
        near, vague = (exact_posterior(model.approximated(widening)) for widening in (1, 100))
        self._latest = np.vstack([(near, vague)[chain % 2].draw(1, self._random) for chain in range(params.n_chains)])
        for term, prior in zip(self._others, priors, strict=True):
            if prior.family == UNIFORM:
                inside = prior.location + prior.scale * np.array([1e-6, 1 - 1e-6])
                self._latest[:, term] = np.clip(self._latest[:, term], *inside)

        # With the non-normal terms last in a triangular basis, the first directions never run into their bounds.
        self._order = [term for term in range(n_terms) if term not in self._others] + self._others
        rows = np.vstack([model.data_rows / near.reference, model.approximated(1).normal_rows])[:, self._order]
        self._basis = solve_triangular(np.linalg.qr(rows, mode="r"), np.eye(n_terms))

    def adapt_to(self, draws: Floats) -> None:
        """Make the basis a Cholesky factor of the draws' covariance, shrunk towards its diagonal."""
        terms = draws.reshape(-1, draws.shape[2])[:, self._order]
        whitened = solve_triangular(self._basis, (terms - terms.mean(axis=0)).T)
        covariance = whitened @ whitened.T / len(terms)
        shrinkage = len(covariance) / (len(covariance) + len(terms) / 5)
        covariance = (1 - shrinkage) * covariance + np.diag(shrinkage * np.diag(covariance) + 1e-12)
        self._basis = self._basis @ np.linalg.cholesky(covariance[::-1, ::-1])[::-1, ::-1]

    def advance(self, n_draws: int, thinning: int) -> Floats:
        moves = self._moves()
        draws = np.empty((len(self._latest), n_draws, self._latest.shape[1]))
        steps = thinning * len(moves) * (moves.shape[1] + 50 * len(self._others) + 100)

        def run(task: tuple[int, int, slice]) -> None:
            chain, seed, part = task
            state = np.append(residuals_of(self._rows, self._latest[chain, :-1]), np.log(self._latest[chain, -1]))
            run_chain(self._layout, self._noise, moves, state, seed, thinning, draws[chain, part])
            self._latest[chain] = draws[chain, part.stop - 1]

        for part in blocks(n_draws, max(1, int(_STEPS_PER_CALL / steps))):
            seeds = self._random.integers(2**62, size=len(draws)).tolist()
            tasks = [(chain, seed, part) for chain, seed in enumerate(seeds)]
            run_all(run, tasks, threads_for(steps * n_draws, self._n_threads))
        return draws

    def _moves(self) -> Floats:
        """The slice directions: the basis, and one for each non-normal term alone, which can move along a bound."""
        first, basis = len(self._order) - len(self._others), self._basis
        if len(self._others) > 1:
            inverse = solve_triangular(basis[first:, first:], np.eye(len(self._others)))
            alone = basis[:, first:] @ inverse
            alone[first:] = np.eye(len(self._others))
            basis = np.hstack([basis, alone / np.linalg.norm(inverse, axis=0)])
        return np.ascontiguousarray((self._rows[:, self._order] @ basis).T)
