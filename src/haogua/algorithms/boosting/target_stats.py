"""Statistics of the target and the weights, from which boosting starts."""

from typing import NamedTuple

import numpy as np

from haogua.algorithms.arrays import Floats, Integers
from haogua.algorithms.boosting.losses import SQUARED, Loss
from haogua.algorithms.boosting.validation_splits import ValidationMask, no_validation
from haogua.algorithms.tree.distributed_binning import BinnedShard, BinnedTable
from haogua.algorithms.tree.histogram.fixed_point import Units, round_sum, weight_units

_MIN_ROWS_FOR_NARROW = 50_000
# An average row keeps about 10 bits of its gradient and of its hessian, or with a hessian of 1, 19 of its gradient.
_NARROW_HESSIAN_BITS, _NARROW_CONSTANT_HESSIAN_BITS = 25, 16
_MAX_RANGE_IN_DEVIATIONS = 1000


class TargetStats(NamedTuple):
    weight: float
    units: Units
    has_even_weights: bool
    lowest: float
    highest: float
    """The range of the target."""
    class_sizes: Integers


class SplitTotals(NamedTuple):
    """The totals of one validation split."""

    training_weight: float
    held_out_weight: float
    targets: Floats
    """Each class's weight, or the target's mean, over the training rows."""


def target_stats(table: BinnedTable, n_classes: int) -> TargetStats:
    def count(shard: BinnedShard, first_row: int) -> tuple[float, bool, Floats, Integers]:
        _, y, weights = shard
        sizes = np.bincount(y.astype(np.intp), minlength=n_classes) if n_classes else np.zeros(0, np.int64)
        ends = np.array([[y.min(), weights.min()], [y.max(), weights.max()]])
        return float(weights.sum()), np.array_equal(weights, np.rint(weights)), ends, sizes

    weights, are_whole, ends, sizes = zip(*table.map_shards(count), strict=True)
    (lowest, lightest), (highest, heaviest) = np.min(ends, axis=(0, 1)).tolist(), np.max(ends, axis=(0, 1)).tolist()
    weight = round_sum(sum(weights))
    units = weight_units(weight, table.n_rows, all(are_whole))
    return TargetStats(weight, units, lightest == heaviest, lowest, highest, np.sum(sizes, axis=0))


def split_totals(table: BinnedTable, stats: TargetStats, mask: ValidationMask) -> SplitTotals:
    n_classes, lowest = len(stats.class_sizes), stats.lowest

    def sums(shard: BinnedShard, first_row: int) -> Floats:
        y, held_out = shard.y, mask(shard, first_row)
        weights = np.where(held_out, 0.0, shard.weights)
        totals = np.bincount(y.astype(np.intp), weights, n_classes) if n_classes else [np.sum(weights * (y - lowest))]
        return np.array([weights.sum(), shard.weights[held_out].sum(), *totals])

    training, held_out, *totals = np.sum(table.map_shards(sums), axis=0).tolist()
    if n_classes:
        totals = [round_sum(total) for total in totals]
    elif training:  # exact for a constant target
        totals = [lowest + round_sum(totals[0] / training, stats.highest - lowest)]
    return SplitTotals(round_sum(training), round_sum(held_out), np.array(totals))


def units_for(table: BinnedTable, stats: TargetStats, loss: Loss, offsets: Floats | None) -> Units:
    """Take narrow rows where they are many, all weigh 1, and no gradient or hessian dwarfs the others."""
    is_unweighted = stats.has_even_weights and stats.weight == table.n_rows
    if table.n_rows < _MIN_ROWS_FOR_NARROW or not is_unweighted or loss.function or loss.spec.link.scale == "logarithm":
        return stats.units
    if loss.spec.is_classification:
        return stats.units._replace(narrow_hessian_bits=_NARROW_HESSIAN_BITS, max_gradient=1.0)
    if loss.code == SQUARED:  # the other losses bound their gradients
        mean = split_totals(table, stats, no_validation).targets[0]
        deviation = (
            round_sum(sum(table.map_shards(lambda shard, _: float(np.abs(shard.y - mean).sum())))) / table.n_rows
        )
        if (
            max(stats.highest - stats.lowest, 0.0 if offsets is None else np.ptp(offsets))
            > _MAX_RANGE_IN_DEVIATIONS * deviation
        ):
            return stats.units
    return stats.units._replace(narrow_hessian_bits=_NARROW_CONSTANT_HESSIAN_BITS)
