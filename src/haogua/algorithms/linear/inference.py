"""Wald tests and confidence intervals for coefficients, and the reasons for which they may be withheld."""

from dataclasses import dataclass, field
from typing import Literal, TypeAlias

import numpy as np
from scipy.special import stdtr, stdtrit

from haogua.algorithms.arrays import Floats, require

Withheld: TypeAlias = Literal[
    "penalty",
    "separation",
    "selection",
    "imputation",
    "resampling",
    "supervised_step",
    "class_weight",
    "survey_weights",
    "too_few_rows",
    "unconverged",
    "too_wide",
    "constraint",
    "sparse",
]


@dataclass(frozen=True)
class Inference:
    """Estimates and standard errors, of shape (equations, terms) and NaN for a term that has no test.

    With infinite degrees of freedom `df`, the t tests are z tests.
    """

    estimates: Floats
    errors: Floats
    df: float = field(metadata={"stored_as": "degrees"})
    rows: float
    """The weight of the complete rows, from which the estimates and errors come."""
    withheld: Withheld | None = None

    @classmethod
    def none(cls, shape: tuple[int, ...], rows: float, reason: Withheld) -> "Inference":
        return cls(np.full(shape, np.nan), np.full(shape, np.nan), np.inf, rows, reason)

    @property
    def statistics(self) -> Floats:
        # An exact fit has no noise to measure an effect against.
        return self.estimates / np.where(self.errors > 0, self.errors, np.nan)

    @property
    def p_values(self) -> Floats:
        return np.asarray(2 * stdtr(self.df, -np.abs(self.statistics)))

    def intervals(self, level: float) -> tuple[Floats, Floats]:
        margins = critical_value(self.df, level) * self.errors
        return self.estimates - margins, self.estimates + margins

    def check(self, shape: tuple[int, ...]) -> None:
        require(self.estimates.shape == self.errors.shape == shape and self.df > 0, "tests")


def critical_value(df: float, level: float) -> float:
    """The two-sided critical value of Student's t: an interval's half-width, in standard errors."""
    return float(stdtrit(df, (1 + level) / 2))


def information_criteria(log_likelihood: float, n_terms: int, rows: float) -> tuple[float, float]:
    """AIC and BIC."""
    return 2 * n_terms - 2 * log_likelihood, float(np.log(rows)) * n_terms - 2 * log_likelihood
