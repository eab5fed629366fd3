"""The fitted state of SVC and SVR, and the default gamma."""

import math
from dataclasses import dataclass

import numpy as np

from haogua.algorithms.arrays import Floats, Integers, require
from haogua.algorithms.data.design import Design
from haogua.algorithms.svm.dual import Solver
from haogua.algorithms.svm.fit import KernelMachine


@dataclass(frozen=True)
class SVMFit:
    design: Design
    machine: KernelMachine
    """Its `rows` are positions in the user's table."""
    n_rows: int
    by_interior_point: bool
    temperature: float | None = None
    target_centre: float = 0.0
    target_scale: float = 1.0
    """The machine predicts `(y - target_centre) / target_scale`, and `epsilon` is in those units."""
    epsilon: float = 0.0
    by_coordinates: bool = False

    @property
    def solver(self) -> Solver:
        return "interior" if self.by_interior_point else "coordinate" if self.by_coordinates else "smo"

    def check(self, level_counts: Integers, n_classes: int) -> None:
        self.design.check(level_counts)
        self.machine.check(len(self.design), max(1, n_classes))
        require(self.temperature is None or 0 < self.temperature < math.inf, "temperature")
        require(np.isfinite([self.target_centre, self.target_scale, self.epsilon]), "scale of the target")
        require(self.n_rows >= 1, "rows")


def default_gamma(points: Floats, weights: Floats) -> float:
    """1 / (columns · the variance of all cells together), as in scikit-learn."""
    points = points - points[0, 0]  # so that a constant table has exactly no variance
    means = points.mean(axis=1)
    variance = np.average(points.var(axis=1) + (means - np.average(means, weights=weights)) ** 2, weights=weights)
    if not math.isfinite(variance):
        raise OverflowError
    return float(1 / (points.shape[1] * variance)) if variance > 1e-300 else 1.0
