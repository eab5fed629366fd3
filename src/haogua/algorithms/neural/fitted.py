"""The fitted state of a multi-layer perceptron (MLP)."""

from dataclasses import dataclass

import numpy as np

from haogua.algorithms.arrays import Floats, Integers, require, require_finite
from haogua.algorithms.data.design import Design
from haogua.algorithms.neural.encoding import PiecewiseLinear
from haogua.algorithms.neural.training import Network, TrainingHistory


@dataclass(frozen=True)
class MLPFit:
    design: Design
    network: Network
    history: TrainingHistory
    target_centre: float
    target_scale: float
    """The network predicts `(y - target_centre) / target_scale`."""
    first_inputs: Floats
    first_target: float
    """The first training row, encoded and scaled, for the worked example of back-propagation."""
    encoding: PiecewiseLinear | None = None

    def inputs(self, matrix: Floats) -> Floats:
        """The network's inputs for rows of the design matrix."""
        return self.encoding.inputs(matrix) if self.encoding else matrix

    def check(self, level_counts: Integers, n_classes: int) -> None:
        self.design.check(level_counts)
        if self.encoding:
            self.encoding.check(len(self.design))
        n_inputs = len(self.encoding.columns if self.encoding else self.design)
        self.network.check(n_inputs, count_outputs(n_classes))
        require(self.network.shape.has_classes == bool(n_classes), "kind of output")
        require_finite(self.first_inputs, (n_inputs,), "first row")
        require(np.isfinite([self.target_centre, self.target_scale, self.first_target]), "target")
        require(not n_classes or 0 <= self.first_target < n_classes, "first row")
        trained, held_out = self.history.training, self.history.held_out
        require(trained.ndim == 1 and held_out.shape in ((0,), trained.shape), "history")
        require(1 <= self.history.kept_epoch <= len(trained), "history")


def count_outputs(n_classes: int) -> int:
    return n_classes if n_classes > 2 else 1
