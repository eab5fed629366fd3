"""The tests in a table of a sample's characteristics: whether a column differs between the outcome's classes."""

import math
from typing import Literal, TypeAlias

import numpy as np
from scipy.special import gammaln
from scipy.stats import fisher_exact, random_table

from haogua.algorithms.arrays import Floats
from haogua.algorithms.regress.fit import Test

Method: TypeAlias = Literal["pearson", "fisher", "simulated", "welch"]

DRAWS = 20_000
_MIN_EXPECTED = 5
_MAX_SIMULATED_CELLS = 200


def association(counts: Floats) -> tuple[Method, float]:
    """The p-value of Pearson's χ² or, where a cell expects under 5 rows, of Fisher's exact test.

    Beyond 2 × 2 that is estimated from seeded random tables with the same totals.
    """
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
    if expected.min() >= _MIN_EXPECTED:
        df = (counts.shape[0] - 1) * (counts.shape[1] - 1)
        return "pearson", Test(float(np.sum((counts - expected) ** 2 / expected)), df).p_value
    whole = counts.astype(np.int64)
    if counts.shape == (2, 2):
        return "fisher", float(fisher_exact(whole).pvalue)
    if counts.size > _MAX_SIMULATED_CELLS:
        return "simulated", math.nan
    tables = random_table(whole.sum(axis=1), whole.sum(axis=0), seed=np.random.default_rng(0))
    drawn = tables.rvs(DRAWS, method="patefield")
    as_rare = gammaln(drawn + 1).sum(axis=(1, 2)) >= gammaln(whole + 1).sum() - 1e-7
    return "simulated", float(1 + as_rare.sum()) / (1 + DRAWS)


def welch(sizes: Floats, means: Floats, variances: Floats) -> float:
    """The p-value of Welch's (1951) analysis of variance, which for two groups is his t test."""
    if not ((sizes > 1) & (variances > 0)).all():
        return math.nan
    count, precisions = len(sizes), sizes / variances
    between = precisions @ (means - np.average(means, weights=precisions)) ** 2 / (count - 1)
    spread = np.sum((1 - precisions / precisions.sum()) ** 2 / (sizes - 1)) / (count**2 - 1)
    return Test(between / (1 + 2 * (count - 2) * spread), count - 1, 1 / (3 * spread)).p_value
