"""Statistics of the target and the weights, from which boosting starts."""

from typing import NamedTuple

import numpy as np

from haogua.algorithms.arrays import Floats, Integers
from haogua.algorithms.boosting.validation_splits import Holding
from haogua.algorithms.tree.distributed_binning import BinnedShard, BinnedTable
from haogua.algorithms.tree.histogram.fixed_point import Units, settled, weight_units


class Census(NamedTuple):
    weight: float
    units: Units
    has_even_weights: bool
    lowest: float
    highest: float
    """The range of the target."""
    class_sizes: Integers


class Share(NamedTuple):
    """The totals of one validation split."""

    training_weight: float
    held_out_weight: float
    targets: Floats
    """Each class's weight, or the target's mean, over the training rows."""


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
    n_classes, lowest = len(census.class_sizes), census.lowest

    def sums(shard: BinnedShard, first_row: int) -> Floats:
        y, held_out = shard.y, holding(shard, first_row)
        weights = np.where(held_out, 0.0, shard.weights)
        totals = np.bincount(y.astype(np.intp), weights, n_classes) if n_classes else [np.sum(weights * (y - lowest))]
        return np.array([weights.sum(), shard.weights[held_out].sum(), *totals])

    training, held_out, *totals = np.sum(table.each(sums), axis=0).tolist()
    if n_classes:
        totals = [settled(total) for total in totals]
    elif training:  # exact for a constant target
        totals = [lowest + settled(totals[0] / training, census.highest - lowest)]
    return Share(settled(training), settled(held_out), np.array(totals))
