"""One worker of distributed boosting: its binned shards, and their raw scores in each run."""

import operator
from collections.abc import Callable, Iterable
from functools import cached_property, reduce
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from haogua.algorithms.arrays import Floats, Integers, Records
from haogua.algorithms.boosting.backend import RunConfig
from haogua.algorithms.boosting.distributed.batched_grower import BatchedGrower, HistogramRequest
from haogua.algorithms.boosting.distributed.shard_rows import ShardRows
from haogua.algorithms.boosting.loss_function import new_scores
from haogua.algorithms.boosting.raw_scores import RawScores
from haogua.algorithms.boosting.round_trees import RoundTrees
from haogua.algorithms.boosting.validation_splits import ValidationMask
from haogua.algorithms.data.distributed_quantiles import SortedGroups
from haogua.algorithms.runtime.threads import Item, Result, map_in_order
from haogua.algorithms.tree.binning import Binned
from haogua.algorithms.tree.distributed_binning import BinnedShard
from haogua.algorithms.tree.histogram.growing import TreeBuffer
from haogua.algorithms.tree.histogram.histograms import histogram_starts, to_row_major
from haogua.algorithms.tree.model.flat import LEAF


class _ShardState(NamedTuple):
    """One shard in one run."""

    scores: RawScores
    rows: ShardRows


def _aligned(shard: BinnedShard) -> BinnedShard:
    """Make the arrays aligned and writable, or Numba would compile again for a shard from another worker."""
    columns, starts, edges, is_category, y, weights = (
        np.require(own, None, ["C", "A", "W"]) for own in (*shard.binned, *shard[1:])
    )
    return BinnedShard(Binned(columns, starts, edges, is_category), y, weights)


class WorkerState:
    """`shards` are keyed by their first row in the whole table. Methods name a run by its index."""

    config: RunConfig
    _ranking: SortedGroups

    def __init__(self, shards: dict[int, BinnedShard], n_threads: int) -> None:
        shards = {first_row: _aligned(shard) for first_row, shard in shards.items()}
        self._shards, self._n_threads = shards, min(n_threads, len(shards))
        self._row_major = self._map(lambda shard: to_row_major(shard.binned, 1), shards.values())
        self._bins = next(iter(shards.values())).binned
        self._runs: list[list[_ShardState]] = []

    def map_shards(self, function: Callable[[BinnedShard, int], Result]) -> dict[int, Result]:
        results = self._map(lambda first_row: function(self._shards[first_row], first_row), self._shards)
        return dict(zip(self._shards, results, strict=True))

    def start_runs(self, masks: list[ValidationMask], config: RunConfig) -> None:
        self.config, self._runs = config, []
        vars(self).pop("leader_state", None)
        for mask in masks:
            self._runs.append([])
            for (first_row, shard), row_major in zip(self._shards.items(), self._row_major, strict=True):
                held_out = mask(shard, first_row)
                rows = ShardRows(shard.binned, row_major, held_out, first_row, config.limits, config.units)
                self._runs[-1].append(_ShardState(new_scores(config.loss, shard.y, shard.weights, held_out, 1), rows))

    @cached_property
    def leader_state(self) -> tuple[RoundTrees, BatchedGrower]:
        loss, limits, rules, _ = self.config
        return RoundTrees(self._bins, loss.n_scores, limits.max_leaves), BatchedGrower(self._bins, limits, rules)

    def update_gradients(self, run: int, steps: Floats, infos: Records, delta: float) -> dict[int, Floats]:
        return self._by_shard(lambda shard: shard.scores.update_gradients(steps, self.config.units, infos, delta), run)

    def follow(self, run: int, score: int, row_seed: int, request: HistogramRequest) -> Integers:
        shape = len(request.to_build), int(histogram_starts(self._bins)[-1])

        def build_on_thread(thread: int) -> Integers:
            histograms = np.zeros(shape, np.int64)
            for scores, rows in self._runs[run][thread :: self._n_threads]:
                rows.follow(request, row_seed, scores.quantized[score], histograms)
            return histograms

        histograms: Integers = reduce(operator.iadd, self._map(build_on_thread, range(self._n_threads)))
        return histograms

    def finish(self, run: int, score: int, nodes: Records, draft_numbers: Integers) -> None:
        self._map(lambda own: own.rows.finish(nodes, draft_numbers, own.scores.leaf_of_row[score]), self._runs[run])

    def replay_trees(self, run: int, buffers: list[TreeBuffer]) -> None:
        """Send the rows down trees that were grown before this worker was started."""
        none = np.empty(0, np.int64)
        for score, tree in enumerate(buffers):
            for parents in none, np.flatnonzero(tree.nodes["kind"] != LEAF):
                self.follow(run, score, 0, HistogramRequest(tree, parents, none))
            self.finish(run, score, tree.nodes, np.arange(len(tree.nodes)))

    def rank_residuals(self, run: int, n_nodes: int) -> Floats:
        """Sort the residuals for `weight_up_to`, and return each node's weight."""
        by_shard = [own.scores.residuals() for own in self._runs[run]]
        leaves, residuals, weights = map(np.concatenate, zip(*by_shard, strict=True))
        self._ranking = SortedGroups(leaves, n_nodes, residuals, weights)
        return self._ranking.weights

    def rank_errors(self, run: int, steps: Floats) -> Floats:
        errors, weights = map(np.concatenate, zip(*(own.scores.errors(steps) for own in self._runs[run]), strict=True))
        self._ranking = SortedGroups(np.zeros(len(errors), np.uint32), 1, errors, weights)
        return self._ranking.weights

    def weight_up_to(self, keys: NDArray[np.uint64]) -> Floats:
        return self._ranking.weight_up_to(keys)

    def clipped_sums(self, run: int, centres: Floats, limit: float) -> dict[int, Floats]:
        return self._by_shard(lambda shard: shard.scores.clipped_sums(centres, limit), run)

    def totals(self, run: int) -> dict[int, Floats]:
        return self._by_shard(lambda shard: shard.scores.totals(), run)

    def gradients(self, run: int, infos: Records) -> dict[int, Floats]:
        return self._by_shard(lambda shard: shard.scores.gradients(infos), run)

    def _map(self, function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        return list(map_in_order(function, items, self._n_threads))

    def _by_shard(self, function: Callable[[_ShardState], Floats], run: int) -> dict[int, Floats]:
        """Floats are not added up here, or their sum would depend on which worker has which shards."""
        return dict(zip(self._shards, self._map(function, self._runs[run]), strict=True))
