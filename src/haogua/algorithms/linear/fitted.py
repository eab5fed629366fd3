"""The fitted state of each linear model. Coefficients are in the table's units, even if the penalty was scaled."""

import math
from dataclasses import dataclass, field

import numpy as np

from haogua.algorithms.arrays import Flags, Floats, Integers, require, require_finite
from haogua.algorithms.data.design import Design
from haogua.algorithms.linear.factor import QRFactor
from haogua.algorithms.linear.inference import Inference
from haogua.algorithms.linear.least_squares import LeastSquares
from haogua.algorithms.linear.logistic import LogisticSolution, Method
from haogua.algorithms.linear.penalised import CVScores, Penalty
from haogua.algorithms.linear.terms import check_points


@dataclass(frozen=True)
class LinearFit:
    design: Design
    factor: QRFactor | None
    """None for a sparse table that was too wide to factorise."""
    solution: LeastSquares
    inference: Inference
    points: Floats
    positive: bool = False

    @property
    def terms(self) -> Floats:
        return self.solution.terms

    def check(self, level_counts: Integers) -> None:
        self.design.check(level_counts)
        require(self.solution.has_rank == (self.factor is not None), "the factor")
        if self.factor:
            self.factor.check(len(self.design))
        self.solution.check(len(self.design))
        self.inference.check((1, len(self.terms)))
        check_points(self.points)


@dataclass(frozen=True)
class PenalisedFit:
    design: Design
    factor: QRFactor | None
    """None for a sparse table that was too wide to factorise."""
    penalty: Penalty
    alpha: float
    terms: Floats
    sweeps: int
    converged: bool
    cv_scores: CVScores | None = field(metadata={"stored_as": "trials"})
    gap: float = math.nan
    """The duality gap."""

    @property
    def positive(self) -> bool:
        return self.penalty.positive

    def check(self, level_counts: Integers) -> None:
        self.design.check(level_counts)
        if self.factor:
            self.factor.check(len(self.design))
        self.penalty.check(len(self.design))
        require(0 <= self.alpha < np.inf, "alpha")
        require_finite(self.terms, (len(self.design) + 1,), "coefficients")
        if self.cv_scores:
            self.cv_scores.check()


@dataclass(frozen=True)
class LogisticFit:
    """`solutions` has one entry, or for one-vs-rest one for each class."""

    design: Design
    solutions: tuple[LogisticSolution, ...] = field(metadata={"stored_as": "parts"})
    inference: Inference
    rows: float
    C: float
    solver: Method
    separating: Flags
    """The columns that separate the classes in the complete rows."""
    l1_ratio: float = 0.0
    penalises_intercept: bool = False

    @property
    def terms(self) -> Floats:
        return np.vstack([solution.terms for solution in self.solutions])

    def check(self, level_counts: Integers, n_classes: int) -> None:
        self.design.check(level_counts)
        require(len(self.solutions) == 1 or len(self.solutions) == n_classes > 2, "parts")
        require(0 < self.rows < np.inf and self.C > 0 and 0 <= self.l1_ratio <= 1, "rows and penalty")
        for solution in self.solutions:
            solution.check(n_classes // len(self.solutions) if n_classes > 2 else 1, len(self.design))
        require(self.separating.shape == (len(self.design),), "separating columns")
        self.inference.check(self.terms.shape)
