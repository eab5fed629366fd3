"""Distributed random forests: each worker grows some of the trees.

If the binned table fits on a worker, each gets a replica, and the forest is the one that a single machine grows. If
not, the rows of every shard are assigned at random to samples that do fit, and the trees are divided among the samples.
This is pasting (Breiman, 1999). Each sample represents the whole table, however the files are sorted.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from haogua.algorithms.arrays import Integers
from haogua.algorithms.data.parts import Parts
from haogua.algorithms.data.sampling import draw_seeds
from haogua.algorithms.forest.fit import (
    Forest,
    ForestBuilder,
    ForestParams,
    GrownTree,
    Sampling,
    assemble_forest,
    digest_of,
    draws_of,
)
from haogua.algorithms.tree.binning import Binned
from haogua.algorithms.tree.distributed_binning import BinnedShard, join_binned

# A grower's working memory and a deep tree's nodes.
_BYTES_PER_ROW, _BYTES_PER_ROW_AND_OUTPUT = 250, 32
_MAX_VALIDATION_ROWS = 50_000
_VALIDATION_FRACTION = 0.1
_MIN_ROWS = 1000


def plan_sampling(shards: Parts[BinnedShard], bins: Binned, n_classes: int, n_trees: int) -> Sampling | None:
    """Plan the samples for pasting, or return None if every thread of every worker has memory for the whole table."""
    table_bytes = 2 * (len(bins.columns) * bins.columns.itemsize + 16)  # it is in memory twice, while joining
    bytes_per_row = table_bytes + _BYTES_PER_ROW + _BYTES_PER_ROW_AND_OUTPUT * max(1, n_classes)
    max_rows = max(_MIN_ROWS, shards.room().bytes_per_thread / bytes_per_row)
    if shards.n_rows <= max_rows:
        return None
    n_validation = int(min(_MAX_VALIDATION_ROWS, _VALIDATION_FRACTION * max_rows))
    n_buckets = math.ceil((shards.n_rows - n_validation) / (max_rows - n_validation))
    return Sampling(shards.n_rows, (shards.n_rows - n_validation) // n_buckets, min(n_buckets, n_trees), n_validation)


def fit_on_replicas(table: Parts[BinnedShard], n_classes: int, params: ForestParams, seed: int) -> Forest:
    """Fit on the whole table, which is a single part that stays on the workers."""
    y, weights, digest = table.first(lambda own: (own.y, own.weights, digest_of(*own, params)))
    seeds = draw_seeds(seed, params.n_trees)
    jobs = (table.map(partial(_grow, n_classes, params, seed, 0, own)) for own in seeds)
    forest = assemble_forest(table.in_turn(jobs), y, weights, n_classes, params, seed)
    return replace(forest, draws=draws_of(seeds, weights, params, digest))


def fit_by_pasting(
    shards: Parts[BinnedShard], sampling: Sampling, n_classes: int, params: ForestParams, seed: int
) -> Forest:
    """Fit on samples. Some validation rows are in none, and take the place of the out-of-bag rows."""
    validation_rows = np.sort(np.random.default_rng(seed).choice(shards.n_rows, sampling.n_validation, replace=False))
    validation = join_binned(shards.pick(validation_rows, BinnedShard.take))
    n_buckets = (shards.n_rows - sampling.n_validation) // sampling.rows_per_sample
    places = list(zip(shards.offsets.tolist(), shards.positions_of(validation_rows), strict=True))

    def jobs() -> Iterator[Parts[GrownTree]]:
        for number, tree_seeds in enumerate(np.array_split(draw_seeds(seed, params.n_trees), sampling.n_samples)):
            pieces = shards.map_with(partial(_rows_of_sample, number, n_buckets, seed), places)
            sample = pieces.joined(lambda own: join_binned([validation, *own])).kept()
            for own in tree_seeds.tolist():
                yield sample.map(partial(_grow, n_classes, params, seed, sampling.n_validation, own))

    forest = assemble_forest(shards.in_turn(jobs()), validation.y, validation.weights, n_classes, params, seed)
    return replace(forest, oob_predictions=forest.oob_predictions[:0], sampling=sampling)


def _rows_of_sample(
    number: int, n_buckets: int, seed: int, shard: BinnedShard, place: tuple[int, Integers]
) -> BinnedShard:
    """The shard's rows for one sample. Rows are assigned round-robin, from where the last shard left off."""
    offset, validation = place
    is_chosen = (offset + np.random.default_rng([seed, offset]).permutation(len(shard.y))) % n_buckets == number
    is_chosen[validation] = False
    return shard.take(np.flatnonzero(is_chosen))


def _grow(
    n_classes: int, params: ForestParams, seed: int, n_validation: int, tree_seed: int, table: BinnedShard
) -> GrownTree:
    return ForestBuilder(*table, n_classes, params, seed, n_validation).grow(tree_seed)
