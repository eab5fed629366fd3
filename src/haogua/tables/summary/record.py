"""The summary that a model keeps of its training table."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from haogua.tables.date_features import days_of_periods
from haogua.tables.encoding import Numbers
from haogua.tables.schema import Schema
from haogua.tables.summary.histograms import BLANK, Histograms

PredictionKind: TypeAlias = Literal["number", "probability", "class"]

_are_wanted = ContextVar("summaries_are_wanted", default=True)


@contextmanager
def without_summaries() -> Iterator[None]:
    """Models in this context neither build a summary nor check inputs against one. Folds and members need none."""
    token = _are_wanted.set(False)
    try:
        yield
    finally:
        _are_wanted.reset(token)


def wants_summaries() -> bool:
    return _are_wanted.get()


@dataclass(frozen=True)
class PredictionSummary:
    """The distribution of a model's predictions: of numbers, of one class's probability, or of predicted classes."""

    kind: PredictionKind
    bins: Histograms
    means: Numbers
    deviations: Numbers
    """Standard deviations. Like `means`, one for regression, or one for each class's probability."""
    binned: int = 0
    """The class whose probability is binned."""

    def check(self, n_classes: int) -> None:
        if (self.kind == "number") != (n_classes == 0) or (self.kind == "probability" and n_classes != 2):
            raise ValueError("kind of the predictions")
        if self.binned not in range(2 if self.kind == "probability" else 1):
            raise ValueError("class of the predictions")
        self.bins.check(np.array([n_classes if self.kind == "class" else 0]))
        for figures in self.means, self.deviations:
            if figures.shape != (max(n_classes, 1),) or not np.isfinite(figures).all():
                raise ValueError("figures of the predictions")


@dataclass(frozen=True)
class Summary:
    """Statistics of the training columns, in the units of `Encoded.cells`. Arrays have one entry per column.

    `ranges` and `single_levels` come from all rows, and the rest from a sample. NaN means unknown. Sample weights are
    ignored.
    """

    n_rows: int
    n_sampled: int
    bins: Histograms
    """The counts are scaled to add up to `n_rows`."""
    ranges: Numbers
    """The lowest value and the highest."""
    sizes: Numbers
    """The 0.5% quantile and the median of the non-zero absolute values."""
    are_whole: NDArray[np.bool_]
    trends: NDArray[np.int64]
    """1 for a column that rises down the table, as a counter does, -1 for one that falls, and else 0."""
    single_levels: NDArray[np.int64]
    """How many levels had only one row. About as many of `n_rows` new rows will have an unseen one (Good–Turing)."""
    predictions: PredictionSummary | None = field(default=None, metadata={"stored_as": "answers"})
    """The model's predictions for training rows."""
    held_out_predictions: PredictionSummary | None = field(default=None, metadata={"stored_as": "held_out_answers"})
    """Its out-of-fold predictions."""

    @cached_property
    def largest(self) -> Numbers:
        return np.asarray(np.abs(self.ranges).max(axis=1))

    @cached_property
    def blank_shares(self) -> Numbers:
        return np.asarray(self.bins.counts[:, BLANK] / self.bins.counts.sum(axis=1))

    @cached_property
    def are_periods(self) -> NDArray[np.bool_]:
        """Whether the numbers could be months such as 201801, or days such as 20180131."""
        known = np.column_stack([self.ranges, self.bins.edges[:, :9]])
        return np.asarray(self.are_whole & ~np.isnan(days_of_periods(known)).any(axis=1))

    def check(self, schema: Schema, n_classes: int) -> None:
        """Raise ValueError unless a summary that came from a file is valid."""
        count = len(schema.columns)
        self.bins.check(column_level_counts(schema))
        if not 1 <= self.n_sampled <= self.n_rows < 2**62:
            raise ValueError("rows of the summary")
        for pairs in self.ranges, self.sizes:
            if pairs.shape != (count, 2) or np.isinf(pairs).any() or (pairs[:, 0] > pairs[:, 1]).any():
                raise ValueError("ranges")
        if any(figures.shape != (count,) for figures in (self.are_whole, self.trends, self.single_levels)):
            raise ValueError("shape of the summary")
        if (self.sizes <= 0).any() or not np.isin(self.trends, (-1, 0, 1)).all() or (self.single_levels < 0).any():
            raise ValueError("figures of the summary")
        for predictions in filter(None, (self.predictions, self.held_out_predictions)):
            predictions.check(n_classes)


def column_level_counts(schema: Schema) -> NDArray[np.int64]:
    """The number of levels of each column: 2 for a boolean, and 0 for any other that is not a category."""
    return np.array([2 if column.kind == "boolean" else len(column.levels) for column in schema.columns], np.int64)
