"""A forest whose trees are grown on many workers.

If the binned table fits on a worker, each gets a copy, and the forest is the one that a single machine grows. If not,
the rows of every shard are dealt at random into samples that do fit, and the trees are shared among the samples. A
sample is then like the whole table however the files are sorted (Breiman's pasting, 1999).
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
    """None if every thread of every worker has room for the whole table."""
    table_bytes = len(bins.columns) * bins.columns.itemsize + 16
    bytes_a_row = 2 * table_bytes + _BYTES_A_ROW + _BYTES_A_ROW_AND_OUTPUT * max(1, n_classes)  # twice, while joining
    most_rows = max(_FEWEST_ROWS, shards.room().bytes_a_thread / bytes_a_row)
    if shards.n_rows <= most_rows:
        return None
    n_judges = int(min(_MOST_JUDGES, _SHARE_OF_JUDGES * most_rows))
    n_dealt = math.ceil((shards.n_rows - n_judges) / (most_rows - n_judges))
    return Sampling(shards.n_rows, (shards.n_rows - n_judges) // n_dealt, min(n_dealt, n_trees), n_judges)


def forest_on_copies(table: Parts[BinnedShard], n_classes: int, settings: Settings, seed: int) -> Forest:
    """`table` is one part that is kept."""
    y, weights = table.first(lambda own: (own.y, own.weights))
    jobs = (table.map(partial(_grow, n_classes, settings, seed, 0, own)) for own in draw_seeds(seed, settings.n_trees))
    return forest_of(table.in_turn(jobs), y, weights, n_classes, settings, seed)


def forest_on_samples(
    shards: Parts[BinnedShard], sampling: Sampling, n_classes: int, settings: Settings, seed: int
) -> Forest:
    """Some rows are in no sample. They ride through every tree, and give the forest its out-of-bag figures."""
    judged = np.sort(np.random.default_rng(seed).choice(shards.n_rows, sampling.n_judges, replace=False))
    judges = join_binned(shards.pick(judged, BinnedShard.take))
    n_dealt = (shards.n_rows - sampling.n_judges) // sampling.rows_a_sample
    places = list(zip(shards.offsets.tolist(), shards.positions_of(judged), strict=True))

    def jobs() -> Iterator[Parts[Grown]]:
        for number, tree_seeds in enumerate(np.array_split(draw_seeds(seed, settings.n_trees), sampling.n_samples)):
            pieces = shards.map_with(partial(_dealt_to, number, n_dealt, seed), places)
            sample = pieces.joined(partial(_after, judges)).kept()
            for own in tree_seeds.tolist():
                yield sample.map(partial(_grow, n_classes, settings, seed, sampling.n_judges, own))

    forest = forest_of(shards.in_turn(jobs()), judges.y, judges.weights, n_classes, settings, seed)
    return replace(forest, out_of_bag_answers=forest.out_of_bag_answers[:0], sampling=sampling)


def _dealt_to(number: int, n_dealt: int, seed: int, shard: BinnedShard, place: tuple[int, Integers]) -> BinnedShard:
    """The shard's rows for one sample. The deal goes on round the samples from where the last shard left off."""
    offset, judges = place
    is_dealt = (offset + np.random.default_rng([seed, offset]).permutation(len(shard.y))) % n_dealt == number
    is_dealt[judges] = False
    return shard.take(np.flatnonzero(is_dealt))


def _after(judges: BinnedShard, pieces: list[BinnedShard]) -> BinnedShard:
    return join_binned([judges, *pieces])


def _grow(n_classes: int, settings: Settings, seed: int, n_judges: int, tree_seed: int, table: BinnedShard) -> Grown:
    return Planter(*table, n_classes, settings, seed, n_judges).grow(tree_seed)
