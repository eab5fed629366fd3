"""The most probable terms and noise together (MAP), by turns, climbing from the posterior mean.

Student's t and Laplace priors are mixtures of normals, so each turn is a weighted least-squares problem (EM).
"""

import math

import numpy as np

from haogua.algorithms.arrays import Floats
from haogua.algorithms.bayesian.model import BayesianModel, residuals_of
from haogua.algorithms.bayesian.priors import KNOWN, LAPLACE, STUDENT, UNIFORM, Law, Noise, noise_log_density

_MOST_TURNS = 500
_SETTLED = 1e-8
"""A change of this many posterior standard deviations."""


def posterior_mode(model: BayesianModel, mean: Floats, deviations: Floats) -> Floats:
    from scipy.optimize import lsq_linear

    data, normal, other = model.data_rows, model.normal_rows, model.rows_of(model.other_terms)
    units, terms = np.where(deviations > 0, deviations, 1.0), mean.copy()
    laws = [model.laws[term] for term in model.other_terms]
    low, high = np.array(
        [(law.location, law.location + law.scale) if law.family == UNIFORM else (-np.inf, np.inf) for law in model.laws]
    ).T
    for _ in range(_MOST_TURNS):
        sigma = _likeliest_noise(model, float(np.square(residuals_of(data, terms)).sum()))
        precisions = np.array([_precision(*each) for each in zip(laws, residuals_of(other, terms), strict=True)])
        rows = np.vstack([other * np.sqrt(precisions)[:, None], data / sigma, normal])
        bounds = (low - terms) / units, (high - terms) / units
        columns, misses = rows[:, :-1] * units, -residuals_of(rows, terms)
        if not (np.isfinite(np.square(columns).sum() + misses @ misses) and (bounds[0] < bounds[1]).all()):
            return np.full(len(terms), np.nan)  # beyond the range of a float
        change = lsq_linear(columns, misses, bounds, method="bvls").x
        terms += change * units
        if np.abs(change).max() < _SETTLED:
            break
    for term, law in enumerate(model.laws):
        # The turns only approach the point of a Laplace prior.
        if law.family == LAPLACE and abs(terms[term] - law.location) < 1e-4 * units[term]:
            terms[term] = law.location
    terms[0] *= model.has_intercept
    return np.asarray(np.clip(terms, low, high))


def _precision(law: Law, standardised: float) -> float:
    if law.family == STUDENT:
        return (law.shape + 1) / (law.shape + standardised**2)
    return 1 / max(abs(standardised), 1e-12) if law.family == LAPLACE else 0.0


def _likeliest_noise(model: BayesianModel, squares: float) -> float:
    from scipy.optimize import minimize_scalar

    if model.noise.family == KNOWN:
        return model.noise.scale
    noise, rows = Noise.of(model.noise), model.factor.total
    alone = math.sqrt((squares + model.least_squares_sum) / rows)

    def depth(shift: float) -> float:
        return float(rows * (shift + math.expm1(-2 * shift) / 2) - noise_log_density(noise, alone * math.exp(shift)))

    return alone * math.exp(minimize_scalar(depth, bounds=(-35, 35), options={"xatol": 1e-10}).x)
