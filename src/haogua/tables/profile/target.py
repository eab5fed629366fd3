"""Univariate association of each column with the target, which is used to detect target leakage.

A row is predicted by the mean target of the other rows that have its value or, for numbers, the nearest values. The
strength is the share of squared error that this saves over the mean of all other rows: a leave-one-out R², which is
near 0 for noise however many levels it has.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from haogua.tables.bands import sorted_if_bands
from haogua.tables.groups import MANY_LEVELS
from haogua.tables.profile.columns import ColumnProfile
from haogua.tables.profile.formulas import Formula, find_formula
from haogua.tables.times import order_of

SAMPLE_ROWS = 20_000
LEAK_THRESHOLD = 0.95
SUSPECT_THRESHOLD = 0.8
_MIN_SPEARMAN = 0.999
_MIN_ROWS_PER_CLASS = 100
_MAX_CLASSES = 30
_MIN_ROWS = 10


@dataclass(frozen=True)
class Association:
    """A column's leave-one-out R² from 0 to 1, and that of its missingness indicator alone."""

    column: ColumnProfile
    strength: float
    blank_strength: float
    is_expected: bool = False
    """Whether a numeric target naturally depends on it, as sales do on the date or the shop. That is not leakage."""

    @property
    def tells_by_blanks(self) -> bool:
        """A column that is filled for only one outcome is nearly always leakage, so the threshold is lower."""
        return self.blank_strength >= SUSPECT_THRESHOLD


@dataclass(frozen=True)
class TargetProfile:
    column: ColumnProfile
    classes: list[tuple[str | bool | int | float, int]]
    """Each class with its count, the commonest first; empty for regression."""
    links: list[Association]
    """The strongest first."""
    rows: int
    """How many rows the associations were measured on."""
    formula: Formula | None = None

    @property
    def giveaways(self) -> list[Association]:
        return [
            link
            for link in self.links
            if link.tells_by_blanks or (link.strength >= LEAK_THRESHOLD and not link.is_expected)
        ]

    @property
    def suspects(self) -> list[Association]:
        """Columns that may leak. Legitimate ones are as often this strong, as petal width is for the iris species."""
        strong = (link for link in self.links if SUSPECT_THRESHOLD <= link.strength < LEAK_THRESHOLD)
        return [link for link in strong if not (link.is_expected or link.tells_by_blanks)]

    @property
    def leaks(self) -> list[str]:
        """The names of the columns that leak the target, alone or as a pair."""
        pair = [self.formula.first, self.formula.second] if self.formula else []
        return list(dict.fromkeys([*(link.column.name for link in self.giveaways), *pair]))


def profile_target(
    target: ColumnProfile,
    features: Sequence[ColumnProfile],
    *,
    classify: bool,
    time: pl.Series | None = None,
    groups: NDArray[np.int64] | None = None,
) -> TargetProfile:
    """Measure each feature's association with the target. `time` and `groups` cover the rows that have a target.

    One row of each group is used, or any column that is constant within the groups would seem to leak the target.
    """
    labelled = target.cells.is_not_null().arg_true().to_numpy()
    order = np.random.default_rng(0).permutation(len(labelled))
    if groups is not None:
        order = order[np.sort(np.unique(groups[order], return_index=True)[1])]
    rows = labelled[order]
    classes = []
    if classify:
        classes = target.cells.drop_nulls().value_counts().sort("count", "value", descending=[True, False]).rows()
        shuffled = target.cells.gather(rows).to_frame()
        rare = shuffled.select(pl.int_range(pl.len()).over("value") < _MIN_ROWS_PER_CLASS).to_series().to_numpy()
        rows = np.union1d(rows[:SAMPLE_ROWS], rows[rare])
        labels = [label for label, _ in classes]
        codes = target.cells.gather(rows).replace_strict(labels, range(len(labels)), return_dtype=pl.Int64).to_numpy()
        outcomes = [_TargetVectors(np.minimum(codes, _MAX_CLASSES), np.ones(len(rows)))]
    else:
        rows = np.sort(rows[:SAMPLE_ROWS])
        cells = target.cells.gather(rows).cast(pl.Float64)
        amounts, slot = cells.to_numpy(), np.zeros(len(rows), np.int64)
        # Ranks show an association that a long tail hides. Clipping keeps a few extreme rows from making one.
        clipped = np.clip(amounts, *np.quantile(amounts, [0.01, 0.99], method="nearest"))
        scales = (clipped / (abs(clipped).max() or 1), cells.rank().to_numpy())
        outcomes = [_TargetVectors(slot, scale - scale.mean()) for scale in scales if np.ptp(scale)]
    links = [_association(column, rows, outcomes) for column in features] if len(rows) >= _MIN_ROWS and outcomes else []
    if not classify:
        times = None if time is None else pl.Series(order_of(time)[labelled.searchsorted(rows)], nan_to_null=True)
        links = [
            replace(link, is_expected=_is_expected(link, target.cells.gather(rows), rows, times)) for link in links
        ]
    formula = find_formula(target, features)
    return TargetProfile(target, classes, sorted(links, key=lambda link: -link.strength), len(rows), formula)


def _is_expected(link: Association, y: pl.Series, rows: NDArray[np.int64], times: pl.Series | None) -> bool:
    """True for a high-cardinality category, and for a proxy of time unless the target is computed from that time."""
    column = link.column
    if link.strength < SUSPECT_THRESHOLD or link.tells_by_blanks:
        return False
    cells = column.cells.gather(rows)
    is_a_time = times is not None and (column.kind in ("date", "datetime") or _are_rank_correlated(cells, times))
    if is_a_time or (column.kind == "category" and (column.distinct or 0) >= MANY_LEVELS):
        return column.kind == "category" or not _is_monotonic_in_time(y, cells)
    return False


def _is_monotonic_in_time(y: pl.Series, times: pl.Series) -> bool:
    """Whether the target is monotonic in time, as "days since" is and a noisy trend is not.

    A little noise is allowed, except in a table sorted by time, where a steep trend would look the same.
    """
    pairs = pl.DataFrame({"time": times.rank("dense"), "y": y.cast(pl.Float64)}).drop_nulls()
    _, low, high = pairs.group_by("time").agg(low=pl.min("y"), high=pl.max("y")).sort("time").to_numpy().T
    is_a_series = len(low) >= MANY_LEVELS and (pairs["time"].is_sorted() or pairs["time"].is_sorted(descending=True))
    if not is_a_series and _are_rank_correlated(times, y):
        return True
    steady_steps = max((high[:-1] <= low[1:]).sum(), (low[:-1] >= high[1:]).sum())
    return bool(len(low) >= MANY_LEVELS and steady_steps >= LEAK_THRESHOLD * (len(low) - 1))


def _are_rank_correlated(first: pl.Series, second: pl.Series) -> bool:
    pairs = pl.DataFrame({"x": first.rank(), "y": second}).drop_nulls()
    return bool(abs(pairs.select(pl.corr("x", "y", method="spearman")).item() or 0) >= _MIN_SPEARMAN)


@dataclass(frozen=True)
class _TargetVectors:
    """Each row's target as a vector that holds `amounts` at `slots`: one-hot for a class, of length 1 for a number."""

    slots: NDArray[np.int64]
    amounts: NDArray[np.float64]


def _association(column: ColumnProfile, rows: NDArray[np.int64], outcomes: list[_TargetVectors]) -> Association:
    cells = column.cells.gather(rows)
    blank = cells.is_null().to_numpy().astype(np.int64)
    by_blank = max(_loo_r2(blank, outcome, [0]) for outcome in outcomes) if blank.any() else 0.0
    if column.kind == "other":
        return Association(column, by_blank, by_blank)
    groups = cells.rank("dense").fill_null(0).to_numpy().astype(np.int64)
    # The narrow window finds a sharp rule, and the wide one a noisy trend.
    radii = [0] if column.kind in ("category", "text", "boolean") else [1, round(len(rows) ** (1 / 3))]
    return Association(column, max(by_blank, *(_loo_r2(groups, outcome, radii) for outcome in outcomes)), by_blank)


def _loo_r2(groups: NDArray[np.int64], outcome: _TargetVectors, radii: list[int]) -> float:
    """The best leave-one-out R² over the window radii. Groups are numbered by value, with 0 for missing."""
    counts = np.bincount(groups)
    width = int(outcome.slots.max()) + 1
    sums = np.bincount(groups * width + outcome.slots, outcome.amounts, len(counts) * width).reshape(-1, width)
    squares = np.bincount(groups, outcome.amounts**2)
    rows_before = np.append(0, counts.cumsum())
    sums_before = np.vstack([np.zeros(width), sums.cumsum(axis=0)])
    own, last = np.arange(len(counts)), len(counts) - 1

    def error(first: NDArray[np.int64], final: NDArray[np.int64]) -> float:
        """The squared error when each group is predicted from the groups `first` to `final`."""
        alone = rows_before[final + 1] - rows_before[first] < 2
        first, final = np.where(alone, 0, first), np.where(alone, last, final)
        n, total = rows_before[final + 1] - rows_before[first], sums_before[final + 1] - sums_before[first]
        # A row's own target y leaves the residual y - (total - y) / (n - 1) = (n y - total) / (n - 1).
        products, norms = np.einsum("ij,ij->i", total, sums), np.einsum("ij,ij->i", total, total)
        return float(((n**2 * squares - 2 * n * products + counts * norms) / (n - 1) ** 2).sum())

    errors = []
    for radius in radii:
        small = (counts <= radius) & (own > 0)
        first = np.maximum(rows_before.searchsorted(rows_before[:-1] - radius, "right") - 1, 1)
        final = np.minimum(rows_before.searchsorted(rows_before[1:] + radius) - 1, last)
        errors.append(error(np.where(small, first, own), np.where(small, final, own)))
    return float(np.clip(1 - min(errors) / error(np.zeros_like(own), np.full_like(own, last)), 0, 1))


def target_by_group(
    target: ColumnProfile, column: ColumnProfile, classes: Sequence[Any], max_groups: int
) -> list[tuple[Any, ...]]:
    """Group rows by a column's commonest levels or by its quantiles, with the blanks last.

    Each gives its minimum, maximum and row count, and the share of each of `classes` or else the target's mean.
    """
    x, y = pl.col("x"), pl.col("y")
    frame = pl.DataFrame({"x": column.cells, "y": target.cells}).drop_nulls("y")
    group = x
    if column.levels:
        frame = frame.filter(x.is_in([level for level, _ in column.levels[:max_groups]]) | x.is_null())
    elif (column.distinct or 0) > max_groups:
        group = (x.rank("average") * max_groups / (x.count() + 1)).floor()
    figures = [(y == label).mean() for label in classes] or [y.cast(pl.Float64).mean()]
    named = {f"figure_{place}": figure for place, figure in enumerate(figures)}
    groups = frame.group_by(group.alias("group")).agg(low=x.min(), high=x.max(), rows=pl.len(), **named)
    order = [pl.col("low").is_null(), -pl.col("figure_0") if column.levels else pl.col("low"), pl.col("low")]
    return sorted_if_bands(groups.sort(order).drop("group").rows(), lambda group: group[0])
