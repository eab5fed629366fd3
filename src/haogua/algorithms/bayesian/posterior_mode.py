"""The joint MAP estimate of the terms and σ, by alternating maximisation from the posterior mean.

Student's t and Laplace priors are scale mixtures of normals, so each iteration is a weighted least-squares fit (EM).
"""

import math

import numpy as np

from haogua.algorithms.arrays import Floats
from haogua.algorithms.bayesian.model import BayesianModel, residuals_of
from haogua.algorithms.bayesian.priors import KNOWN, LAPLACE, STUDENT, Distribution, NoisePrior, noise_log_density

_MAX_ITER = 500
_TOLERANCE = 1e-8
"""The largest change at convergence, in posterior standard deviations."""


def posterior_mode(model: BayesianModel, mean: Floats, deviations: Floats) -> Floats:
    from scipy.optimize import lsq_linear

    data, normal, other = model.data_rows, model.normal_rows, model.rows_of(model.non_normal_terms)
    units, terms = np.where(deviations > 0, deviations, 1.0), mean.copy()
    priors = [model.priors[term] for term in model.non_normal_terms]
    low, high = np.array([prior.support for prior in model.priors]).T
    for _ in range(_MAX_ITER):
        sigma = _noise_mode(model, float(np.square(residuals_of(data, terms)).sum()))
        precisions = np.array([_precision(*each) for each in zip(priors, residuals_of(other, terms), strict=True)])
        rows = np.vstack([other * np.sqrt(precisions)[:, None], data / sigma, normal])
        bounds = (low - terms) / units, (high - terms) / units
        columns, residuals = rows[:, :-1] * units, -residuals_of(rows, terms)
        if not (np.isfinite(np.square(columns).sum() + residuals @ residuals) and (bounds[0] < bounds[1]).all()):
            return np.full(len(terms), np.nan)  # beyond the range of a float
        change = lsq_linear(columns, residuals, bounds, method="bvls").x
        terms += change * units
        if np.abs(change).max() < _TOLERANCE:
            break
    for term, prior in enumerate(model.priors):
        # EM approaches the cusp of a Laplace prior without reaching it.
        if prior.family == LAPLACE and abs(terms[term] - prior.location) < 1e-4 * units[term]:
            terms[term] = prior.location
    terms[0] *= model.has_intercept
    return np.asarray(np.clip(terms, low, high))


def _precision(prior: Distribution, standardised: float) -> float:
    if prior.family == STUDENT:
        return (prior.shape + 1) / (prior.shape + standardised**2)
    return 1 / max(abs(standardised), 1e-12) if prior.family == LAPLACE else 0.0


def _noise_mode(model: BayesianModel, squares: float) -> float:
    from scipy.optimize import minimize_scalar

    if model.noise.family == KNOWN:
        return model.noise.scale
    noise, rows = NoisePrior.of(model.noise), model.factor.total
    alone = math.sqrt((squares + model.min_rss) / rows)

    def negative_log_density(shift: float) -> float:
        return float(rows * (shift + math.expm1(-2 * shift) / 2) - noise_log_density(noise, alone * math.exp(shift)))

    return alone * math.exp(minimize_scalar(negative_log_density, bounds=(-35, 35), options={"xatol": 1e-10}).x)
