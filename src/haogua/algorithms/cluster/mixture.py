"""Gaussian mixture models, fitted by expectation-maximisation (EM; Dempster, Laird and Rubin, 1977).

A Gaussian over one-hot columns would collapse onto one level, so each component has a categorical distribution for each
category, independent of its numeric columns. A missing category has all indicators 0. A "tick" column, which has one
level and blanks, is Bernoulli: its blank is the other outcome and not a missing value.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
from scipy import linalg
from scipy.special import logsumexp

from haogua.algorithms.arrays import Flags, Floats, Integers, require, require_finite
from haogua.algorithms.cluster.covariance_floor import MIN_SHARE_ADDED, CovarianceFloor
from haogua.algorithms.data.moments import scatter_about
from haogua.algorithms.runtime.blas import one_blas_thread
from haogua.algorithms.runtime.progress import report_step
from haogua.algorithms.runtime.threads import map_in_order, threads_for

CovarianceType: TypeAlias = Literal["full", "tied", "diag", "spherical"]

# Additive smoothing of each component's level counts, so that no level has probability 0.
_PSEUDO_COUNT = 0.01


class CollapseError(ArithmeticError):
    """A component has no variance left in some direction, so the likelihood is unbounded."""


class MixedRows(NamedTuple):
    numbers: Floats
    indicators: Floats
    is_tick: Flags
    """Whether each indicator is a tick column."""


class EMParams(NamedTuple):
    shape: CovarianceType
    level_counts: Sequence[int]
    floor: CovarianceFloor
    tolerance: float
    max_iter: int
    n_threads: int


@dataclass(frozen=True)
class Mixture:
    shape: CovarianceType
    proportions: Floats
    means: Floats
    covariances: Floats
    """A matrix for each component if full or tied, and otherwise its diagonal."""
    level_shares: Floats
    n_parameters: int
    likelihoods: Floats
    """The mean log-likelihood before each step."""
    converged: bool

    @one_blas_thread()
    def e_step(self, rows: MixedRows, n_threads: int) -> tuple[Floats, Floats]:
        """The E-step: each row's log-likelihood, and the responsibility (posterior probability) of each component."""

        def log_density(component: int) -> Floats:
            gaps, covariance = rows.numbers - self.means[component], self.covariances[component]
            if covariance.ndim == 2 and covariance.size:
                factor = np.linalg.cholesky(covariance)
                gaps = gaps @ linalg.solve_triangular(factor, np.eye(len(factor)), lower=True).T
                roots = factor.diagonal()
            else:
                roots = np.sqrt(covariance.ravel())
                gaps /= roots
            density: Floats = -np.einsum("rc,rc->r", gaps, gaps) / 2 - np.log(roots * math.sqrt(2 * math.pi)).sum()
            return density

        n_threads = threads_for(3 * rows.numbers.size * len(self.means), n_threads)
        joint = np.array(list(map_in_order(log_density, range(len(self.means)), n_threads)))
        joint += np.log(self.level_shares) @ rows.indicators.T + np.log(self.proportions)[:, None]
        joint += np.log1p(-self.level_shares[:, rows.is_tick]) @ (1 - rows.indicators[:, rows.is_tick]).T
        likelihoods = logsumexp(joint, axis=0)
        return likelihoods, np.exp(joint - likelihoods).T

    def shaped(self, stored: Floats) -> Floats:
        """Covariances, or the like, in scikit-learn's shape for each type."""
        return stored[0] if self.shape == "tied" else stored[:, :1].ravel() if self.shape == "spherical" else stored

    @one_blas_thread()
    def precision_factors(self) -> Floats:
        """For each component the upper triangle U, or its diagonal, for which U Uᵀ is the inverse covariance."""
        if self.covariances.ndim == 2:
            return 1 / np.sqrt(self.covariances)
        return np.triu(np.linalg.inv(np.linalg.cholesky(self.covariances).swapaxes(1, 2)))

    @one_blas_thread()
    def sample(self, count: int, level_counts: Sequence[int], is_tick: Flags, seed: int) -> tuple[MixedRows, Integers]:
        """Random rows, and the component that each came from."""
        random = np.random.default_rng(seed)
        labels = np.repeat(np.arange(len(self.means)), random.multinomial(count, self.proportions))
        numbers = random.standard_normal((count, self.means.shape[1]))
        for component, covariance in enumerate(self.covariances):
            own = numbers[labels == component]
            own = own @ np.linalg.cholesky(covariance).T if covariance.ndim == 2 else own * np.sqrt(covariance)
            numbers[labels == component] = own + self.means[component]
        indicators, stops = self.level_shares[labels], np.cumsum(level_counts, dtype=int)
        for own in np.split(indicators, stops, axis=1)[:-1]:
            own[:] = np.diff(own.cumsum(axis=1) > random.random((count, 1)), axis=1, prepend=False)
        return MixedRows(numbers, indicators, is_tick), labels

    def bic(self, likelihood: float, n_rows: float) -> float:
        return -2 * likelihood + self.n_parameters * math.log(n_rows)

    def check(self, k: int, n_numbers: int, is_tick: Flags) -> None:
        has_matrices = self.shape in ("full", "tied")
        require_finite(self.proportions, (max(k, 1),), "proportions")
        require_finite(self.means, (k, n_numbers), "means")
        require_finite(self.covariances, (k, n_numbers, n_numbers)[: 2 + has_matrices], "covariances")
        require_finite(self.level_shares, (k, len(is_tick)), "shares of the levels")
        require(self.level_shares[:, is_tick] < 1, "shares of the ticks")
        require_finite(self.likelihoods, (max(self.likelihoods.size, 1),), "likelihoods")
        require(np.r_[self.proportions, self.level_shares.ravel()] > 0, "shares")
        roots = np.linalg.cholesky(self.covariances).diagonal(0, 1, 2) if has_matrices else self.covariances
        require(roots > 0, "covariances")


@one_blas_thread()
def fit_mixture(rows: MixedRows, weights: Floats, mixture: Mixture, params: EMParams) -> Mixture:
    """Run EM from `mixture`. If that has been fitted before, its last likelihood counts toward convergence."""
    history, converged = [float(mixture.likelihoods[-1]) if mixture.likelihoods.size else -math.inf], False
    while not converged and len(history) <= params.max_iter:
        _refuse_collapse(mixture, params)
        likelihoods, resp = mixture.e_step(rows, params.n_threads)
        mixture = m_step(rows, weights, resp, params)
        history.append(float(np.average(likelihoods, weights=weights)))
        converged = abs(history[-1] - history[-2]) < params.tolerance
        report_step(len(history) - 1, params.max_iter)
    _refuse_collapse(mixture, params)
    return replace(mixture, likelihoods=np.array(history[1:]), converged=converged)


def _refuse_collapse(mixture: Mixture, params: EMParams) -> None:
    """Without regularisation, a component's variance in some direction can fall to rounding error."""
    if params.floor.added.any():
        return
    covariances = mixture.covariances
    variances = covariances.diagonal(0, 1, 2) if covariances.ndim == 3 else covariances
    if (variances <= (1e-14 * mixture.means) ** 2 + 1e-200).any():
        raise CollapseError
    if covariances.ndim == 3:
        roots = np.sqrt(variances)
        if (np.linalg.eigvalsh(covariances / roots[:, None] / roots[:, :, None]) <= 2 * MIN_SHARE_ADDED).any():
            raise CollapseError


@one_blas_thread()
def m_step(rows: MixedRows, weights: Floats, resp: Floats, params: EMParams) -> Mixture:
    """The likeliest mixture for the responsibilities `resp`, of shape (n_rows, n_components)."""
    (_, n_numbers), k, shape = rows.numbers.shape, resp.shape[1], params.shape
    parts = resp.T * weights
    sizes = parts.sum(axis=1) + 1e-15
    means = rows.numbers[0] + parts @ (rows.numbers - rows.numbers[0]) / sizes[:, None]

    def spread(own: int) -> Floats:
        if shape in ("full", "tied"):
            return np.asarray(scatter_about(means[own], rows.numbers, parts[own]) / sizes[own])
        return np.asarray(parts[own] @ (rows.numbers - means[own]) ** 2 / sizes[own])

    n_threads = threads_for(3 * k * rows.numbers.size, params.n_threads)
    covariances = np.array(list(map_in_order(spread, range(k), n_threads)))
    if shape == "tied":
        covariances[:] = np.average(covariances, axis=0, weights=sizes)
    params.floor.apply(covariances)
    if shape == "spherical" and n_numbers:
        covariances[:] = covariances.mean(axis=1, keepdims=True)

    level_shares = parts @ rows.indicators + _PSEUDO_COUNT
    tick_shares = level_shares[:, rows.is_tick] / (sizes[:, None] + 2 * _PSEUDO_COUNT)
    for own in np.split(level_shares, np.cumsum(params.level_counts, dtype=int), axis=1):
        own /= own.sum(axis=1, keepdims=True)
    level_shares[:, rows.is_tick] = np.minimum(tick_shares, np.nextafter(1, 0))
    n_level_params = sum(count - 1 for count in params.level_counts) + int(rows.is_tick.sum())
    per_matrix = n_numbers * (n_numbers + 1) // 2
    by_type = {"full": k * per_matrix, "tied": per_matrix, "diag": k * n_numbers, "spherical": k * (n_numbers > 0)}
    n_parameters = k - 1 + k * (n_numbers + n_level_params) + by_type[shape]
    return Mixture(shape, sizes / sizes.sum(), means, covariances, level_shares, n_parameters, np.zeros(0), False)
