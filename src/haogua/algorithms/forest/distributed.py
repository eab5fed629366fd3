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
from haogua.algorithms.forest.fit import Forest, Grown, Planter, Sampling, Settings, forest_of
from haogua.algorithms.tree.binning import Binned
from haogua.algorithms.tree.distributed_binning import BinnedShard, join_binned

# A grower's working memory and a deep tree's nodes.
_BYTES_A_ROW, _BYTES_A_ROW_AND_OUTPUT = 250, 32
_MOST_JUDGES = 50_000
_SHARE_OF_JUDGES = 0.1
_FEWEST_ROWS = 1000


def plan_sampling(shards: Parts[BinnedShard], bins: Binned, n_classes: int, n_trees: int) -> Sampling | None:
    """Plan the samples for pasting, or return None if every thread of every worker has memory for the whole table."""
    table_bytes = len(bins.columns) * bins.columns.itemsize + 16
    bytes_a_row = 2 * table_bytes + _BYTES_A_ROW + _BYTES_A_ROW_AND_OUTPUT * max(1, n_classes)  # twice, while joining
    most_rows = max(_FEWEST_ROWS, shards.room().bytes_a_thread / bytes_a_row)
    if shards.n_rows <= most_rows:
        return None
    n_judges = int(min(_MOST_JUDGES, _SHARE_OF_JUDGES * most_rows))
    n_dealt = math.ceil((shards.n_rows - n_judges) / (most_rows - n_judges))
    return Sampling(shards.n_rows, (shards.n_rows - n_judges) // n_dealt, min(n_dealt, n_trees), n_judges)


def forest_on_copies(table: Parts[BinnedShard], n_classes: int, settings: Settings, seed: int) -> Forest:
    """Fit on the whole table, which is a single part that stays on the workers."""
    y, weights = table.first(lambda own: (own.y, own.weights))
    jobs = (table.map(partial(_grow, n_classes, settings, seed, 0, own)) for own in draw_seeds(seed, settings.n_trees))
    return forest_of(table.in_turn(jobs), y, weights, n_classes, settings, seed)


def forest_on_samples(
    shards: Parts[BinnedShard], sampling: Sampling, n_classes: int, settings: Settings, seed: int
) -> Forest:
    """Fit on samples. Some validation rows are in none, and take the place of the out-of-bag rows."""
    judged = np.sort(np.random.default_rng(seed).choice(shards.n_rows, sampling.n_judges, replace=False))
    judges = join_binned(shards.pick(judged, BinnedShard.take))
    n_dealt = (shards.n_rows - sampling.n_judges) // sampling.rows_a_sample
    places = list(zip(shards.offsets.tolist(), shards.positions_of(judged), strict=True))

    def jobs() -> Iterator[Parts[Grown]]:
        for number, tree_seeds in enumerate(np.array_split(draw_seeds(seed, settings.n_trees), sampling.n_samples)):
            pieces = shards.map_with(partial(_dealt_to, number, n_dealt, seed), places)
            sample = pieces.joined(lambda own: join_binned([judges, *own])).kept()
            for own in tree_seeds.tolist():
                yield sample.map(partial(_grow, n_classes, settings, seed, sampling.n_judges, own))

    forest = forest_of(shards.in_turn(jobs()), judges.y, judges.weights, n_classes, settings, seed)
    return replace(forest, out_of_bag_answers=forest.out_of_bag_answers[:0], sampling=sampling)


def _dealt_to(number: int, n_dealt: int, seed: int, shard: BinnedShard, place: tuple[int, Integers]) -> BinnedShard:
    """The shard's rows for one sample. Rows are assigned round-robin, from where the last shard left off."""
    offset, judges = place
    is_dealt = (offset + np.random.default_rng([seed, offset]).permutation(len(shard.y))) % n_dealt == number
    is_dealt[judges] = False
    return shard.take(np.flatnonzero(is_dealt))


def _grow(n_classes: int, settings: Settings, seed: int, n_judges: int, tree_seed: int, table: BinnedShard) -> Grown:
    return Planter(*table, n_classes, settings, seed, n_judges).grow(tree_seed)
