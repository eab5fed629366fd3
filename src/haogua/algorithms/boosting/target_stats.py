"""The totals that boosting starts from.

A float sum's last bits depend on how the table is cut into shards. Such sums are *settled*, by rounding those bits
away, so that the trees don't depend on it.
"""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from haogua.algorithms.arrays import Floats, Integers
from haogua.algorithms.boosting.validation_splits import Holding
from haogua.algorithms.tree.distributed_binning import BinnedShard, BinnedTable
from haogua.algorithms.tree.histogram.fixed_point import Units, unit_for, weight_units

_SETTLED_BITS = 36


class Census(NamedTuple):
    weight: float
    units: Units
    has_even_weights: bool
    lowest: float
    highest: float
    """Of the target."""
    class_sizes: Integers


class Share(NamedTuple):
    """What one run learns from."""

    training_weight: float
    held_out_weight: float
    totals: Floats
    """Of the training rows: each class's weight, or the target's mean."""


def settled(total: float, scale: float | None = None) -> float:
    """To about eleven digits of `scale`, which by default is the total itself."""
    if not math.isfinite(total):
        return total
    unit = unit_for(abs(total) if scale is None else scale, _SETTLED_BITS)
    return round(total / unit) * unit


def take_census(table: BinnedTable, n_classes: int) -> Census:
    def count(shard: BinnedShard, first_row: int) -> tuple[float, bool, Floats, Integers]:
        _, y, weights = shard
        sizes = np.bincount(y.astype(np.intp), minlength=n_classes) if n_classes else np.zeros(0, np.int64)
        ends = np.array([[y.min(), weights.min()], [y.max(), weights.max()]])
        return float(weights.sum()), np.array_equal(weights, np.rint(weights)), ends, sizes

    weights, are_whole, ends, sizes = zip(*table.each(count), strict=True)
    (lowest, lightest), (highest, heaviest) = np.min(ends, axis=(0, 1)).tolist(), np.max(ends, axis=(0, 1)).tolist()
    weight = settled(sum(weights))
    units = weight_units(weight, table.n_rows, all(are_whole))
    return Census(weight, units, lightest == heaviest, lowest, highest, np.sum(sizes, axis=0))


def weigh_share(table: BinnedTable, census: Census, holding: Holding) -> Share:
    n_classes = len(census.class_sizes)
    training, held_out, *totals = np.sum(
        table.each(partial(_weigh, holding, n_classes, census.lowest)), axis=0
    ).tolist()
    if n_classes:
        totals = [settled(total) for total in totals]
    elif training:  # exact for a constant target
        totals = [census.lowest + settled(totals[0] / training, census.highest - census.lowest)]
    return Share(settled(training), settled(held_out), np.array(totals))


def _weigh(holding: Holding, n_classes: int, lowest: float, shard: BinnedShard, first_row: int) -> Floats:
    held_out = holding(shard, first_row)
    weights = np.where(held_out, 0.0, shard.weights)
    totals = (
        np.bincount(shard.y.astype(np.intp), weights, n_classes)
        if n_classes
        else [np.sum(weights * (shard.y - lowest))]
    )
    return np.array([weights.sum(), shard.weights[held_out].sum(), *totals])
