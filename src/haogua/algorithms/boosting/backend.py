"""What boosting asks of its rows, wherever they are."""

from typing import NamedTuple, Protocol

from haogua.algorithms.arrays import Floats
from haogua.algorithms.boosting.losses import Loss
from haogua.algorithms.boosting.round_trees import Grove, Limits
from haogua.algorithms.boosting.validation_splits import Holding
from haogua.algorithms.tree.distributed_binning import BinnedTable
from haogua.algorithms.tree.histogram.fixed_point import Units
from haogua.algorithms.tree.histogram.splitting import Rules


class Terms(NamedTuple):
    """What stays the same from round to round."""

    loss: Loss
    limits: Limits
    rules: Rules
    units: Units


class Run(Protocol):
    """The rows' side of one model. Their scores start at 0, and they start in node 0."""

    grove: Grove

    def advance(self, steps: Floats, delta: float) -> Floats:
        """As `Scores.advance`, in the units of the grove's jobs."""

    def grow(self) -> None:
        """Fill the grove with trees on the gradients of the last advance, and move each row to its leaves."""

    def quantiles(self, quantile: float) -> Floats:
        """For each node, a quantile of its training rows' residuals, or NaN if it has none."""

    def clipped_means(self, centres: Floats, limit: float) -> Floats:
        """For each node, the mean of the residuals less its centre, clipped to ± `limit`."""

    def error_quantile(self, quantile: float) -> float:
        """Of the training rows' absolute residuals, once the grove's steps are added."""

    def gradients(self) -> Floats:
        """Scores by rows, as the last advance left them."""


class Rows(BinnedTable, Protocol):
    def open(self, holdings: list[Holding], terms: Terms) -> list[Run]:
        """Start a run for each holding. That ends all earlier runs."""
