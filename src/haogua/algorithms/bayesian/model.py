"""y = β₀ + x·β + normal noise, with priors. Data and normal priors are both rows of one least-squares problem.

Each such row holds a weight for every term, and last the value that their sum should have.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from haogua.algorithms.arrays import Floats, require, require_finite
from haogua.algorithms.bayesian.priors import FLAT, NORMAL, UNIFORM, Law, Noise
from haogua.algorithms.linear.factor import ROUNDING, Factor

ABSENT_INTERCEPT = Law(NORMAL)
"""A model without an intercept keeps the term, cut off from the data, where it changes nothing. It is reported as 0."""


@dataclass(frozen=True)
class BayesianModel:
    factor: Factor
    has_intercept: bool
    laws: tuple[Law, ...]
    joint_rows: Floats
    """Normal priors that concern several terms at once."""
    noise: Law

    @property
    def data_rows(self) -> Floats:
        """Their residuals have the same sum of squares as the table's."""
        rows = self.factor.about(centred=False)[1]
        return np.column_stack([np.eye(len(rows), 1) * math.sqrt(self.factor.total) * self.has_intercept, rows])

    @property
    def least_squares_sum(self) -> float:
        """Added to every sum of squared residuals. Without it, an exact fit would leave the noise no lower bound."""
        return float(10 * ROUNDING * (self.factor.lengths[-1] or 1.0)) ** 2

    @property
    def normal_rows(self) -> Floats:
        """Their residuals are standard normal under the prior."""
        own = [term for term, law in enumerate(self.laws) if law.family == NORMAL and not law.joint]
        return np.vstack([self.rows_of(own), self.joint_rows])

    @property
    def other_terms(self) -> list[int]:
        """Those whose priors are neither normal nor flat."""
        return [term for term, law in enumerate(self.laws) if not law.is_normal_or_flat]

    def rows_of(self, terms: list[int]) -> Floats:
        """Rows whose residuals are these terms, standardised by their priors' locations and scales."""
        rows = np.zeros((len(terms), len(self.laws) + 1))
        for row, term in zip(rows, terms, strict=True):
            row[[term, -1]] = np.array([1, self.laws[term].location]) / self.laws[term].scale
        return rows

    def approximated(self, widening: float) -> "BayesianModel":
        """With a normal prior in place of each other one. Unbounded ones are made wider by `widening`."""
        laws = list(self.laws)
        for term in self.other_terms:
            law = laws[term]
            if law.family == UNIFORM:
                laws[term] = Law(NORMAL, law.location + law.scale / 2, law.scale / math.sqrt(12))
            else:
                laws[term] = Law(NORMAL, law.location, law.scale * math.sqrt(2) * widening)
        return replace(self, laws=tuple(laws))

    def undetermined_term(self) -> int | None:
        """A term with a flat prior that the data can't tell apart from other such terms."""
        flat = [term for term, law in enumerate(self.laws) if law.family == FLAT]
        columns = np.vstack([self.data_rows, np.zeros((len(flat), len(self.laws) + 1))])[:, flat]
        lost = np.abs(np.diag(np.linalg.qr(columns, mode="r"))) <= 10 * ROUNDING * np.linalg.norm(columns, axis=0)
        return flat[lost.argmax()] if lost.any() else None

    def has_enough_rows(self) -> bool:
        """Whether the noise has a posterior mean, and every term a posterior variance."""
        n_flat = sum(law.family == FLAT for law in self.laws)
        return self.factor.total - n_flat + Noise.of(self.noise).tail > (3 if n_flat else 2)

    def check(self, n_columns: int) -> None:
        self.factor.check(n_columns)
        require(len(self.laws) == n_columns + 1 and self.joint_rows.ndim == 2, "priors")
        require_finite(self.joint_rows, (sum(law.joint for law in self.laws), n_columns + 2), "the joint prior")
        for law in self.laws:
            law.check(of_noise=False)
        self.noise.check(of_noise=True)
        require(self.undetermined_term() is None, "flat priors")


def residuals_of(rows: Floats, terms: Floats) -> Floats:
    return rows[:, :-1] @ terms - rows[:, -1]
