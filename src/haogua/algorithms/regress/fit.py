"""One regression: its estimates, their covariance and their tests. It is solved in whitened columns."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
from scipy.special import chdtrc, fdtrc

from haogua.algorithms.arrays import Flags, Floats, Integers
from haogua.algorithms.linear.collinearity import independent_columns
from haogua.algorithms.linear.factor import factorise
from haogua.algorithms.linear.inference import Inference
from haogua.algorithms.regress.firth import Firth
from haogua.algorithms.regress.likelihoods import Gaussian, Likelihood, Multinomial, Ordinal, Poisson, gram
from haogua.algorithms.regress.newton import Maximum, maximise

Family: TypeAlias = Literal["linear", "logistic", "multinomial", "ordinal", "poisson"]
Errors: TypeAlias = Literal["classical", "robust", "hc3"]

LEVEL = 0.95
_LIKELIHOODS: dict[Family, type[Likelihood]] = {
    "linear": Gaussian,
    "logistic": Multinomial,
    "multinomial": Multinomial,
    "ordinal": Ordinal,
    "poisson": Poisson,
}
_UNBOUNDED_SHARE = 1e-6
_ROUNDING = 1e-10
_FEW_TERMS = 10
_PERFECT = 1e-3
_LEAST_CURVATURE = 1e-15


@dataclass(frozen=True)
class Sample:
    """All but the columns. A weight is a count of equal rows, unless `is_survey`: then the weights average 1."""

    family: Family
    y: Floats
    weights: Floats
    offset: Floats
    errors: Errors = "classical"
    clusters: Integers | None = None
    is_survey: bool = False
    is_firth: bool = False

    @cached_property
    def counts(self) -> Floats:
        """How many observations each row stands for."""
        return np.ones(len(self.y)) if self.is_survey else self.weights

    @property
    def size(self) -> float:
        return float(self.counts.sum())

    @property
    def n_clusters(self) -> int:
        return 0 if self.clusters is None else int(self.clusters.max()) + 1

    @property
    def is_independent(self) -> bool:
        """Whether tests that take the rows for a simple random sample hold."""
        return self.clusters is None and not self.is_survey


class Test(NamedTuple):
    """A χ² test or, with a finite `df_residual`, an F test. The statistic is NaN where there is no test."""

    statistic: float
    df: float
    df_residual: float = math.inf

    @property
    def p_value(self) -> float:
        if math.isinf(self.df_residual):
            return float(chdtrc(self.df, self.statistic))
        return float(fdtrc(self.df, self.df_residual, self.statistic))


NO_TEST = Test(math.nan, math.nan)


@dataclass(frozen=True)
class Fit:
    """A term that is redundant or separated has NaN for every figure."""

    sample: Sample
    estimates: Floats
    covariance: Floats
    df: float
    """That of the t tests, and infinite for z tests."""
    intercepts: Integers
    """The positions of each equation's intercept, or of the thresholds."""
    slopes: Integers
    """The positions of the columns' coefficients, by equation."""
    redundant: Flags
    separated: Flags
    fitted: Floats
    n_params: int
    log_likelihood: float
    null_log_likelihood: float
    firth: tuple[Firth, Floats] | None = None
    """Firth's model, and the matrix that turns its parameters into the terms."""
    with_aliased: "Fit | None" = None
    """The same fit before `without_aliased`, if that took any estimates away."""

    @property
    def as_solved(self) -> "Fit":
        return self.with_aliased or self

    @property
    def is_perfect(self) -> bool:
        """Whether the columns tell nearly every row's class."""
        return self.sample.family != "linear" and self.log_likelihood > _PERFECT * self.null_log_likelihood

    @cached_property
    def inference(self) -> Inference:
        return Inference(self.estimates, np.sqrt(np.diag(self.covariance)), self.df, self.sample.size)

    @cached_property
    def p_values(self) -> Floats:
        if self.firth:
            return np.array([self.test(np.array([term])).p_value for term in range(len(self.estimates))])
        return self.inference.p_values

    @cached_property
    def intervals(self) -> tuple[Floats, Floats]:
        if not self.firth:
            return self.inference.intervals(LEVEL)
        model, to_terms = self.firth
        covariance = np.asarray(np.linalg.inv(gram(model.X, model.weights * self.fitted.prod(axis=1))), np.float64)
        ends = np.full((2, len(to_terms)), np.nan)
        for term in np.flatnonzero(~self.redundant):
            ends[:, term] = model.interval(to_terms[term], covariance, LEVEL)
        return ends[0], ends[1]

    def test(self, terms: Integers) -> Test:
        """The joint test that the terms that have a standard error are 0: Wald's, or Firth's likelihood ratio."""
        terms = terms[np.isfinite(self.inference.errors[terms])]
        errors = self.inference.errors[terms]
        if not len(terms):
            return NO_TEST
        if self.firth:
            return Test(self.firth[0].statistic(self.firth[1][terms]), len(terms))
        eigenvalues, directions = np.linalg.eigh(self.covariance[np.ix_(terms, terms)] / errors / errors[:, None])
        # A sandwich from fewer clusters than terms is singular.
        if eigenvalues[0] < (_LEAST_CURVATURE if self.sample.errors == "classical" else _ROUNDING):
            return NO_TEST
        statistic = float(np.sum((self.estimates[terms] / errors @ directions) ** 2 / eigenvalues))
        return Test(statistic if math.isinf(self.df) else statistic / len(terms), len(terms), self.df)

    @property
    def is_mostly_separated(self) -> bool:
        """If so, too little is left for a likelihood ratio to follow χ², and each would be a long fit."""
        return bool(self.separated.sum() > max(np.isfinite(self.estimates).sum(), _FEW_TERMS))

    @property
    def is_by_likelihood_ratio(self) -> bool:
        return self.sample.errors == "classical" and self.sample.family != "linear"

    @cached_property
    def model_test(self) -> Test:
        """The test against the model without columns."""
        if self.firth or not self.is_by_likelihood_ratio:
            return self.as_solved.test(self.slopes.ravel())
        return Test(max(2 * (self.log_likelihood - self.null_log_likelihood), 0), self.n_params - len(self.intercepts))


def fit_regression(X: Floats, sample: Sample) -> Fit:
    """`X` has no intercept. Of collinear columns, the later ones are left out."""
    factor = factorise(X, sample.y, sample.weights, 1)
    redundant, _, whitening, _ = independent_columns(factor, centred=True)
    centre, whitening = factor.means[:-1], whitening * math.sqrt(factor.total)
    whitened = np.column_stack([np.ones(len(X)), (X - centre) @ whitening])
    model = _LIKELIHOODS[sample.family](whitened, sample.y, sample.weights, sample.offset)
    to_terms, intercepts, slopes = _layout(model, centre, whitening)
    firth = Firth(whitened, sample.y, sample.weights) if sample.is_firth else None
    identity = np.eye(to_terms.shape[1])
    maximum = Maximum(firth.params, identity, identity[:, :0]) if firth else maximise(model)

    is_redundant = np.zeros(len(to_terms), bool)
    is_redundant[slopes[:, redundant]] = True
    reach = np.linalg.norm(to_terms @ maximum.unbounded, axis=1)
    separated = reach > _UNBOUNDED_SHARE * np.linalg.norm(to_terms, axis=1)
    known = np.where(is_redundant | separated, np.nan, 1)
    n_params, df = len(identity), math.inf
    likelihoods = model.total(maximum.params), model.total(model.start())
    variance = 1.0
    if sample.family == "linear":
        df = sample.n_clusters - 1 if sample.n_clusters else sample.size - n_params
        variance = -2 * likelihoods[0] / (sample.size - n_params)
        if likelihoods[0] > _ROUNDING**2 * likelihoods[1]:  # an exact fit has no noise to test against
            variance = math.nan
        likelihoods = _gaussian(likelihoods[0], sample.size), _gaussian(likelihoods[1], sample.size)
    covariance = _covariance(model, maximum, sample, to_terms, variance) * known * known[:, None]
    fit = Fit(
        sample,
        to_terms @ maximum.params * known,
        covariance,
        df,
        intercepts,
        slopes,
        is_redundant,
        separated,
        model.fitted(maximum.params),
        n_params,
        *likelihoods,
    )
    return replace(fit, firth=(firth, to_terms)) if firth else fit


def without_aliased(X: Floats, fit: Fit, variables: Sequence[Integers]) -> Fit:
    """Take away the estimates that depend on which of a variable's columns was left out as redundant.

    An empty cell of an interaction, for one, changes what other terms compare. A variable that is redundant as a whole
    is simply not in the model.
    """
    is_left_out = fit.redundant[fit.slopes[0]]
    columns = [column for own in variables if not is_left_out[own].all() for column in own]
    if not is_left_out[columns].any():
        return fit
    factor = factorise(X[:, columns], fit.sample.y, fit.sample.weights, 1)
    estimable, redundant = independent_columns(factor, centred=True).estimable, fit.redundant.copy()
    redundant[fit.slopes[:, columns]] |= ~estimable[1:]
    redundant[fit.intercepts] = not estimable[0]
    known = np.where(redundant, np.nan, 1)
    estimates, covariance = fit.estimates * known, fit.covariance * known * known[:, None]
    return replace(fit, estimates=estimates, covariance=covariance, redundant=redundant, with_aliased=fit)


def joint_test(X: Floats, fit: Fit, columns: Integers) -> Test:
    """The test of some columns together. Wald's can't see a separated term, so the likelihood ratio takes over."""
    terms = fit.slopes[:, columns].ravel()
    if fit.as_solved.redundant[terms].any():  # its other terms together still say what it adds
        fit = fit.as_solved
    if not (fit.separated[terms].any() and fit.is_by_likelihood_ratio):
        return fit.test(terms)
    if len(columns) == X.shape[1]:
        return fit.model_test
    if fit.is_mostly_separated:
        return NO_TEST
    smaller = fit_regression(np.delete(X, columns, axis=1), fit.sample)
    df = fit.n_params - smaller.n_params
    return Test(max(2 * (fit.log_likelihood - smaller.log_likelihood), 0), df) if df else NO_TEST


def _gaussian(unit_log_likelihood: float, size: float) -> float:
    """The log-likelihood at the best variance, from that at a variance of 1."""
    variance = -2 * unit_log_likelihood / size
    return -size / 2 * (math.log(2 * math.pi * variance) + 1) if variance > 0 else math.inf


def _layout(model: Likelihood, centre: Floats, whitening: Floats) -> tuple[Floats, Integers, Integers]:
    """The matrix that turns the whitened parameters into terms, and the positions of the intercepts and slopes."""
    width, shift = len(centre), centre @ whitening
    if isinstance(model, Ordinal):
        count = len(model.class_totals) - 1
        matrix = np.block([[np.eye(count), np.tile(shift, (count, 1))], [np.zeros((width, count)), whitening]])
        return matrix, np.arange(count), count + np.arange(width)[None]
    count = len(model.class_totals) - 1 if isinstance(model, Multinomial) else 1
    matrix = np.block([[np.ones((1, 1)), -shift[None]], [np.zeros((width, 1)), whitening]])
    positions = np.arange(count * (width + 1)).reshape(count, -1)
    return np.kron(np.eye(count), matrix).astype(np.float64), positions[:, 0], positions[:, 1:]


def _covariance(model: Likelihood, maximum: Maximum, sample: Sample, to_terms: Floats, variance: float) -> Floats:
    """The inverse information, or the sandwich of Huber and White, with statsmodels' small-sample factors."""
    params, basis = maximum.params, maximum.determined
    eigenvalues, directions = np.linalg.eigh(basis.T @ model.information(params) @ basis)
    # Near separation, the least curvature may be lost in rounding. The terms along it then get huge errors.
    root = basis @ directions / np.sqrt(np.maximum(eigenvalues, _LEAST_CURVATURE * eigenvalues.max(initial=0)))
    inverse, spreads = root @ root.T, to_terms @ root
    classical: Floats = variance * spreads @ spreads.T
    if sample.errors == "classical":
        return classical
    size, n_params, shares = sample.size, len(params), sample.weights / sample.counts
    scores = model.scores(params) * shares[:, None]
    factor = size / (size - n_params) if sample.errors == "robust" and sample.family == "linear" else 1
    # A row of leverage 1, such as a level's only row, has no residual to measure the terms that rest on it by.
    is_unmeasured = np.zeros(len(to_terms), bool)
    if sample.family in ("linear", "poisson"):
        unit_rows = model.X @ root * np.sqrt(model.fitted(params) if sample.family == "poisson" else 1.0).reshape(-1, 1)
        leverages = np.einsum("ij,ij->i", unit_rows, unit_rows)
        is_exact = (sample.weights * leverages > 1 - 1e3 * _ROUNDING) & ~model.saturated(params)
        resting = sample.weights[is_exact] @ (unit_rows[is_exact] @ spreads.T) ** 2
        is_unmeasured = resting > _ROUNDING * (spreads**2).sum(axis=1)
        if sample.errors == "hc3":
            scores /= np.where(is_exact, 1, 1 - shares * leverages)[:, None]
    if sample.clusters is None:
        sums = scores * np.sqrt(sample.counts)[:, None]
    else:
        sums = np.column_stack([np.bincount(sample.clusters, column * sample.counts) for column in scores.T])
        factor = len(sums) / (len(sums) - 1) * (size - 1) / (size - n_params)
    influences = sums @ inverse @ to_terms.T
    sandwich = factor * influences.T @ influences
    # Where the fit forces every score that bears on a term to 0, as when a level is one cluster, nothing is measured.
    known = np.where((np.diag(sandwich) > _ROUNDING * np.diag(classical)) & ~is_unmeasured, 1, np.nan)
    return np.asarray(sandwich * known * known[:, None])
