"""All that each linear model keeps. Coefficients are in the table's own units, whatever the penalty saw."""

from dataclasses import dataclass

import numpy as np

from haogua.algorithms.arrays import Flags, Floats, Integers, require, require_finite
from haogua.algorithms.data.design import Design
from haogua.algorithms.linear.factor import Factor
from haogua.algorithms.linear.inference import Inference
from haogua.algorithms.linear.least_squares import LeastSquares
from haogua.algorithms.linear.logistic import Logistic
from haogua.algorithms.linear.penalised import Penalty, Trials
from haogua.algorithms.linear.solvers import Solver
from haogua.algorithms.linear.terms import check_points


@dataclass(frozen=True)
class LinearFit:
    design: Design
    factor: Factor
    solution: LeastSquares
    inference: Inference
    points: Floats

    @property
    def terms(self) -> Floats:
        return self.solution.terms

    def check(self, level_counts: Integers) -> None:
        self.design.check(level_counts)
        self.factor.check(len(self.design))
        self.solution.check(len(self.design))
        self.inference.check((1, len(self.terms)))
        check_points(self.points)


@dataclass(frozen=True)
class PenalisedFit:
    design: Design
    factor: Factor
    penalty: Penalty
    alpha: float
    terms: Floats
    sweeps: int
    converged: bool
    trials: Trials | None

    def check(self, level_counts: Integers) -> None:
        self.design.check(level_counts)
        self.factor.check(len(self.design))
        self.penalty.check(len(self.design))
        require(0 <= self.alpha < np.inf, "alpha")
        require_finite(self.terms, (len(self.design) + 1,), "coefficients")
        if self.trials:
            self.trials.check()


@dataclass(frozen=True)
class LogisticFit:
    """One part, or for one-against-rest a part for each class."""

    design: Design
    parts: tuple[Logistic, ...]
    inference: Inference
    rows: float
    C: float
    solver: Solver
    separating: Flags
    """The columns that separate the classes in the complete rows."""

    @property
    def terms(self) -> Floats:
        return np.vstack([part.terms for part in self.parts])

    def check(self, level_counts: Integers, n_classes: int) -> None:
        self.design.check(level_counts)
        require(len(self.parts) == 1 or len(self.parts) == n_classes > 2, "parts")
        require(0 < self.rows < np.inf and self.C > 0, "rows and penalty")
        for part in self.parts:
            part.check(n_classes // len(self.parts) if n_classes > 2 else 1, len(self.design))
        require(self.separating.shape == (len(self.design),), "separating columns")
        self.inference.check(self.terms.shape)
