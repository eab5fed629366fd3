"""The logarithm of a skewed target, and the way back to its mean."""

from dataclasses import dataclass, replace

import numpy as np

from haogua.algorithms.arrays import Floats, require

# A prediction may pass the largest training target by this much on the log scale, which is by 65%.
_MAX_EXCESS = 0.5


@dataclass(frozen=True)
class LogTarget:
    """The model learns `log(y + shift)`, and its answer `z` becomes `factor * exp(z) - shift`."""

    shift: float
    highest: float
    factor: float = 1.0

    def forward(self, y: Floats) -> Floats:
        return np.log(y + self.shift)

    def inverse(self, z: Floats) -> Floats:
        return np.asarray(np.maximum(self.factor * np.exp(np.minimum(z, self.highest)) - self.shift, 0))

    def balanced(self, fitted: Floats, y: Floats, weights: Floats) -> "LogTarget":
        """`exp` of a mean logarithm is near the median, and so too low. The factor restores the total."""
        observed = np.average(y + self.shift, weights=weights)
        return replace(
            self, factor=float(observed / np.average(np.exp(fitted.clip(max=self.highest)), weights=weights))
        )

    def check(self) -> None:
        require(np.isfinite([self.shift, self.highest, self.factor]).all() and self.factor > 0, "log target")


def learn_log_target(y: Floats) -> LogTarget:
    """`y` is not negative, and not all 0. Zeros are shifted by half of the median positive target."""
    shift = 0.0 if y.min() > 0 else float(np.median(y[y > 0])) / 2
    return LogTarget(shift, float(np.log(y.max() + shift)) + _MAX_EXCESS)
