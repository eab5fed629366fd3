"""Detection and treatment of outliers in number columns."""

from typing import Any, ClassVar, get_args

import numpy as np

from haogua.algorithms.preprocessing.outliers import (
    DEFAULT_THRESHOLDS,
    Action,
    OutlierMethod,
    Smoothing,
    find_fences,
    learn_bin_means,
)
from haogua.display.working import Working
from haogua.estimators.base.estimator import Learned
from haogua.estimators.base.parameters import NONE, Allowed, one_of, real, whole
from haogua.estimators.preprocessing.base import Preprocessor, TrainingTable, require_columns
from haogua.explain.preprocessing.transformers import explain_smoothing
from haogua.tables.cells import Cells
from haogua.tables.decoding import patched
from haogua.tables.matched import Matched
from haogua.tables.schema import MAX_LEVELS


class OutlierSmoother(Preprocessor[Smoothing]):
    """Finds outliers in each number column, and clips, blanks or smooths them. No row is dropped.

    A column of two values, or one whose spread is zero because most of it is one value, is left alone.

    Parameters
    ----------
    method : "iqr", "zscore" or "mad"
        An outlier lies more than `threshold` interquartile ranges outside the quartiles, standard deviations from the
        mean, or standard deviations as estimated by the median absolute deviation from the median.
    action : "clip", "blank" or "bin_means"
        Move an outlier to the limit that it passed; make it missing; or clip it and then replace every value of the
        column with the mean of its bin.
    threshold : float or None
        By default 1.5 for "iqr", 3 for "zscore" and 3.5 for "mad".
    n_bins : int
        The number of bins of equal frequency, for "bin_means".
    columns : names, positions or a mask
        The columns to treat. The default is every number column.
    categorical : names, positions or a mask
        Number columns to take as categories, and so to leave alone.
    """

    state_type = Smoothing
    _allowed: ClassVar[dict[str, Allowed]] = {
        "method": one_of(*get_args(OutlierMethod)),
        "action": one_of(*get_args(Action)),
        "threshold": NONE | real("(0, inf)"),
        "n_bins": whole(2, MAX_LEVELS),
    }
    _needs: ClassVar[dict[str, tuple[str, Allowed]]] = {"n_bins": ("action", one_of("bin_means"))}

    method: OutlierMethod
    action: Action
    threshold: float | None
    n_bins: int

    def __init__(
        self,
        method: OutlierMethod = "iqr",
        *,
        action: Action = "clip",
        threshold: float | None = None,
        n_bins: int = 10,
        columns: Any = None,
        categorical: Any = None,
    ) -> None:
        self._store_parameters(locals())

    def explain(self) -> Working:
        """Show each column's limits, and how many training rows lay beyond them."""
        return explain_smoothing(self._learned.state, self.schema_)

    def _learn(self, sample: TrainingTable) -> Smoothing:
        threshold = float(self.threshold or DEFAULT_THRESHOLDS[self.method])
        fences, bins = [], []
        for position in sample.number_columns():
            present = sample.present(position)
            fences.append(find_fences(position, *present, self.method, threshold))
            bins.append(learn_bin_means(*present, fences[-1], self.n_bins) if self.action == "bin_means" else None)
        return Smoothing(self.method, self.action, threshold, tuple(fences), tuple(bins))

    def _check_state(self, learned: Learned[Smoothing]) -> None:
        learned.state.check()
        require_columns((fences.column for fences in learned.state.fences), learned.schema, "number")

    def _changed(self, table: Matched) -> dict[int, Cells]:
        smoothing, changed = self._learned.state, {}
        for index, position in enumerate(fences.column for fences in smoothing.fences):
            numbers = table.numbers(position)
            smoothed = smoothing.smooth(index, numbers)
            if (rows := (smoothed != numbers) & ~np.isnan(numbers)).any():
                changed[position] = patched(table.cells(position), table.schema.columns[position], smoothed, rows)
        return changed
