"""y = β₀ + x·β + normal noise, with priors. Normal priors are pseudo-observations in one least-squares problem.

Each row of that problem holds a multiplier for every term, and last the target of their sum.
"""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from haogua.algorithms.arrays import Floats, require, require_finite
from haogua.algorithms.bayesian.priors import FLAT, NORMAL, UNIFORM, Distribution, NoisePrior
from haogua.algorithms.linear.factor import ROUNDING, QRFactor

ABSENT_INTERCEPT = Distribution(NORMAL)
"""A model without an intercept keeps the term, cut off from the data, where it changes nothing. It is reported as 0."""


@dataclass(frozen=True)
class BayesianModel:
    factor: QRFactor
    has_intercept: bool
    priors: tuple[Distribution, ...] = field(metadata={"stored_as": "laws"})
    joint_rows: Floats
    """The whitened rows of the multivariate normal priors."""
    noise: Distribution

    @property
    def data_rows(self) -> Floats:
        """A compressed table: a few rows with the whole table's residual sum of squares, for any coefficients."""
        rows = self.factor.reduced_rows(centred=False)[1]
        return np.column_stack([np.eye(len(rows), 1) * math.sqrt(self.factor.total) * self.has_intercept, rows])

    @property
    def min_rss(self) -> float:
        """Added to every residual sum of squares. Without it, an exact fit would let σ fall to 0."""
        return float(10 * ROUNDING * (self.factor.lengths[-1] or 1.0)) ** 2

    @property
    def normal_rows(self) -> Floats:
        """The normal priors as rows, whose residuals are standard normal under the prior."""
        own = [term for term, prior in enumerate(self.priors) if prior.family == NORMAL and not prior.joint]
        return np.vstack([self.rows_of(own), self.joint_rows])

    @property
    def non_normal_terms(self) -> list[int]:
        """The terms whose priors are neither normal nor flat."""
        return [term for term, prior in enumerate(self.priors) if not prior.is_normal_or_flat]

    def rows_of(self, terms: list[int]) -> Floats:
        """Rows whose residuals are these terms, standardised by their priors' locations and scales."""
        rows = np.zeros((len(terms), len(self.priors) + 1))
        for row, term in zip(rows, terms, strict=True):
            row[[term, -1]] = np.array([1, self.priors[term].location]) / self.priors[term].scale
        return rows

    def approximated(self, widening: float) -> "BayesianModel":
        """The model with a normal approximation to each other prior. Unbounded ones are widened by `widening`."""
        priors = list(self.priors)
        for term in self.non_normal_terms:
            prior = priors[term]
            if prior.family == UNIFORM:
                priors[term] = Distribution(NORMAL, prior.location + prior.scale / 2, prior.scale / math.sqrt(12))
            else:
                priors[term] = Distribution(NORMAL, prior.location, prior.scale * math.sqrt(2) * widening)
        return replace(self, priors=tuple(priors))

    def undetermined_term(self) -> int | None:
        """A term with a flat prior that is collinear with other such terms, which makes the posterior improper."""
        flat = [term for term, prior in enumerate(self.priors) if prior.family == FLAT]
        columns = np.vstack([self.data_rows, np.zeros((len(flat), len(self.priors) + 1))])[:, flat]
        lost = np.abs(np.diag(np.linalg.qr(columns, mode="r"))) <= 10 * ROUNDING * np.linalg.norm(columns, axis=0)
        return flat[lost.argmax()] if lost.any() else None

    def has_enough_rows(self) -> bool:
        """Whether the noise has a posterior mean, and every term a posterior variance."""
        n_flat = sum(prior.family == FLAT for prior in self.priors)
        return self.factor.total - n_flat + NoisePrior.of(self.noise).tail > (3 if n_flat else 2)

    def check(self, n_columns: int) -> None:
        self.factor.check(n_columns)
        require(len(self.priors) == n_columns + 1 and self.joint_rows.ndim == 2, "priors")
        require_finite(self.joint_rows, (sum(prior.joint for prior in self.priors), n_columns + 2), "the joint prior")
        for prior in self.priors:
            prior.check(of_noise=False)
        self.noise.check(of_noise=True)
        require(self.undetermined_term() is None, "flat priors")


def residuals_of(rows: Floats, terms: Floats) -> Floats:
    return rows[:, :-1] @ terms - rows[:, -1]
