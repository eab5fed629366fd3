"""Checks of a fitted regression: collinearity, calibration, and each family's own assumption."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from haogua.algorithms.arrays import Floats, Integers
from haogua.algorithms.regress.fit import NO_TEST, Fit, Sample, Test, fit_regression
from haogua.algorithms.regress.likelihoods import gram

_BANDS = 10
_MIN_EXPECTED, _MIN_MEAN_EXPECTED = 1e-6, 2.5


class Calibration(NamedTuple):
    """The weight of each class in each band of the predictions."""

    observed: Floats
    expected: Floats
    test: Test


def variance_inflation(X: Floats, weights: Floats, owners: Integers) -> tuple[Floats, Floats]:
    """Each column's VIF, and each owner's generalised VIF (Fox and Monette, 1992). `X` must have full rank."""
    centred = X - np.average(X, axis=0, weights=weights)
    centred /= np.sqrt(weights @ centred**2)
    # The triangle keeps the digits that a correlation matrix would lose.
    triangle = np.asarray(np.linalg.qr(centred * np.sqrt(weights)[:, None], mode="r"))
    root = np.linalg.inv(triangle)
    correlation, inverse = triangle.T @ triangle, root @ root.T
    blocks = [np.ix_(owners == owner, owners == owner) for owner in np.unique(owners)]
    logs = [np.linalg.slogdet(correlation[own])[1] + np.linalg.slogdet(inverse[own])[1] for own in blocks]
    return np.diag(inverse), np.exp(logs)


def hosmer_lemeshow(fit: Fit) -> Calibration:
    """The test over tenths of the predictions, with equal ones kept together.

    Fagerland, Hosmer and Bofin (2008) extend it to a multinomial model, and Fagerland and Hosmer (2013) to an ordinal.
    """
    sample, proba = fit.sample, fit.fitted
    n_classes, is_ordinal = proba.shape[1], sample.family == "ordinal"
    risk = np.round(proba @ np.arange(n_classes) if is_ordinal else 1 - proba[:, 0], 12)
    shares = np.arange(1, _BANDS) / _BANDS
    edges = np.quantile(risk, shares, weights=sample.weights, method="inverted_cdf")
    bands = np.unique(np.searchsorted(edges, risk), return_inverse=True)[1]
    observed, expected = (
        np.column_stack([np.bincount(bands, sample.weights * column) for column in table.T]).astype(np.float64)
        for table in (sample.y[:, None] == np.arange(n_classes), proba)
    )
    if (
        len(observed) < 3
        or expected.mean(axis=0).min() < 1
        or expected.mean() < _MIN_MEAN_EXPECTED
        or not sample.is_independent
    ):
        return Calibration(observed, expected, NO_TEST)
    statistic = float(np.sum((observed - expected) ** 2 / np.maximum(expected, _MIN_EXPECTED)))
    df = (len(observed) - 2) * (n_classes - 1) + is_ordinal * (n_classes - 2)
    return Calibration(observed, expected, Test(statistic, df))


def concordance(fit: Fit) -> float:
    """The area under the ROC curve of a logistic model."""
    ranks = np.unique(np.round(fit.fitted[:, 1], 12), return_inverse=True)[1]
    events, others = (np.bincount(ranks, fit.sample.weights * (fit.sample.y == code)) for code in (1, 0))
    return float(events @ (np.cumsum(others) - others / 2) / (events.sum() * others.sum()))


def breusch_pagan(X: Floats, fit: Fit) -> Test:
    """Koenker's form of the test for constant variance: n R², from the regression of the squared residuals."""
    sample = fit.sample
    squares = fit_regression(X, replace(sample, y=(sample.y - fit.fitted) ** 2, errors="classical"))
    return Test(sample.size * r_squared(squares), fit.n_params - 1)


def reset(X: Floats, fit: Fit) -> Test:
    """Ramsey's test for a curve that the model misses: whether the fitted values' square and cube add anything."""
    if fit.sample.size <= fit.n_params + 2 or not fit.fitted.std():
        return NO_TEST
    standard = (fit.fitted - fit.fitted.mean()) / fit.fitted.std()
    wider = fit_regression(np.column_stack([X, standard**2, standard**3]), fit.sample)
    return wider.test(wider.slopes[0, -2:])


def r_squared(fit: Fit) -> float:
    """The share of variance that a linear model explains, which for other families is Cox and Snell's R²."""
    return -math.expm1(2 * min(fit.null_log_likelihood - fit.log_likelihood, 0) / fit.sample.size)


def pearson_residuals(fit: Fit) -> Floats:
    return np.asarray((fit.sample.y - fit.fitted) / np.sqrt(np.maximum(fit.fitted, 1e-300)))


def dispersion(fit: Fit) -> Test:
    """Pearson's χ² of a Poisson model, which is about its degrees of freedom if the variance equals the mean."""
    return Test(float(fit.sample.weights @ pearson_residuals(fit) ** 2), fit.sample.size - fit.n_params)


def brant(X: Floats, sample: Sample) -> Test:
    """Brant's (1990) test of proportional odds: whether a logistic model at each threshold has the same slopes.

    `X` must have full rank. There is no test if any of those models is separated.
    """
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    binary = replace(sample, family="logistic", errors="classical")
    fits = [
        fit_regression(X, replace(binary, y=(sample.y > cut).astype(np.float64))) for cut in range(int(sample.y.max()))
    ]
    if not all(np.isfinite(fit.estimates).all() for fit in fits):
        return NO_TEST
    design = np.column_stack([np.ones(len(X)), X])

    def between(first: int, second: int) -> Floats:
        low, high = fits[min(first, second)], fits[max(first, second)]
        shared = gram(design, sample.weights * high.fitted[:, 1] * low.fitted[:, 0])
        return np.asarray(fits[first].covariance @ shared @ fits[second].covariance)[1:, 1:]

    cuts = range(len(fits))
    covariance = np.block([[between(first, second) for second in cuts] for first in cuts])
    contrasts = np.kron(np.diff(np.eye(len(fits)), axis=0), np.eye(X.shape[1]))
    gaps = contrasts @ np.concatenate([fit.estimates[1:] for fit in fits])
    variances, directions = np.linalg.eigh(contrasts @ covariance @ contrasts.T)
    if variances[0] <= 0:  # the separate models' curves cross
        return NO_TEST
    return Test(float(np.sum((gaps @ directions) ** 2 / variances)), len(gaps))
