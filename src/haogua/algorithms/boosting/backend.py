"""The interface between the boosting loop and its rows, which may be on one machine or many."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

from haogua.algorithms.arrays import Floats, Integers
from haogua.algorithms.boosting.losses import Loss, Residuals
from haogua.algorithms.boosting.round_batch import RoundBatch
from haogua.algorithms.boosting.round_trees import RoundTrees, TreeParams
from haogua.algorithms.boosting.validation_splits import ValidationMask
from haogua.algorithms.tree.distributed_binning import BinnedTable
from haogua.algorithms.tree.histogram.fixed_point import Units
from haogua.algorithms.tree.histogram.splitting import SplitConstraints


class RunConfig(NamedTuple):
    """What stays the same from round to round."""

    loss: Loss
    limits: TreeParams
    rules: SplitConstraints
    units: Units


class Batching(NamedTuple):
    """`run` takes each round's seeds and the rows' weight, and does `grow` and `update_gradients` for each round.

    It returns the number of rounds in `results`, which is lower after a bad guess of the units.
    """

    run: Callable[[Integers, float], int]
    results: RoundBatch


class BoostingRun(Residuals, Protocol):
    """The per-row state of one model being fitted. Every row starts with its offset as raw score, in node 0."""

    trees: RoundTrees
    batching: Batching | None
    """None where each step has to return to Python."""

    def update_gradients(self, steps: Floats, delta: float) -> Floats:
        """Call `RawScores.update_gradients` on all rows, with the fixed-point units in `trees.infos`."""

    def grow(self) -> None:
        """Grow the round's trees on the current gradients, and record each row's leaves."""

    def totals(self) -> Floats:
        """Under the log link, the weighted sums of the targets and of the predictions."""

    def gradients(self) -> Floats:
        """The current gradients, of shape (scores, rows)."""


class BoostingData(BinnedTable, Protocol):
    offsets: Floats | None
    """Known terms of the raw scores, of shape (scores, rows). Only a table on one machine has any."""

    def start_runs(self, masks: list[ValidationMask], config: RunConfig) -> list[BoostingRun]:
        """Start one boosting run for each validation split. This ends all earlier runs."""
