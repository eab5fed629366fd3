"""One worker of distributed boosting: its binned shards, and their raw scores in each run."""

import operator
from collections.abc import Callable, Iterable
from functools import cached_property, reduce
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from haogua.algorithms.arrays import Floats, Integers, Records
from haogua.algorithms.boosting.backend import Terms
from haogua.algorithms.boosting.distributed.batched_grower import BatchedGrower, Request
from haogua.algorithms.boosting.distributed.shard_rows import ShardRows
from haogua.algorithms.boosting.raw_scores import Scores
from haogua.algorithms.boosting.round_trees import Grove
from haogua.algorithms.boosting.validation_splits import Holding
from haogua.algorithms.data.distributed_quantiles import Ranking
from haogua.algorithms.runtime.threads import Item, Result, map_in_order
from haogua.algorithms.tree.binning import Binned
from haogua.algorithms.tree.distributed_binning import BinnedShard
from haogua.algorithms.tree.histogram.growing import Sapling
from haogua.algorithms.tree.histogram.histograms import bundle, histogram_starts
from haogua.algorithms.tree.model.flat import LEAF


class _Piece(NamedTuple):
    """One shard in one run."""

    scores: Scores
    rows: ShardRows


def _as_kernels_take(shard: BinnedShard) -> BinnedShard:
    """Make the arrays aligned and writable, or Numba would compile again for a shard from another worker."""
    columns, starts, edges, is_category, y, weights = (
        np.require(own, None, ["C", "A", "W"]) for own in (*shard.binned, *shard[1:])
    )
    return BinnedShard(Binned(columns, starts, edges, is_category), y, weights)


class Member:
    """`shards` are keyed by their first row in the whole table. Methods name a run by its index."""

    terms: Terms
    _ranking: Ranking

    def __init__(self, shards: dict[int, BinnedShard], n_threads: int) -> None:
        shards = {first_row: _as_kernels_take(shard) for first_row, shard in shards.items()}
        self._shards, self._n_threads = shards, min(n_threads, len(shards))
        self._bundled = self._map(lambda shard: bundle(shard.binned, 1), shards.values())
        self._bins = next(iter(shards.values())).binned
        self._runs: list[list[_Piece]] = []

    def each(self, function: Callable[[BinnedShard, int], Result]) -> dict[int, Result]:
        results = self._map(lambda first_row: function(self._shards[first_row], first_row), self._shards)
        return dict(zip(self._shards, results, strict=True))

    def open(self, holdings: list[Holding], terms: Terms) -> None:
        self.terms, self._runs = terms, []
        vars(self).pop("leading", None)
        for holding in holdings:
            self._runs.append([])
            for (first_row, shard), bundled in zip(self._shards.items(), self._bundled, strict=True):
                held_out = holding(shard, first_row)
                rows = ShardRows(shard.binned, bundled, held_out, first_row, terms.limits)
                self._runs[-1].append(_Piece(Scores(terms.loss, shard.y, shard.weights, held_out, 1), rows))

    @cached_property
    def leading(self) -> tuple[Grove, BatchedGrower]:
        loss, limits, rules, _ = self.terms
        return Grove(self._bins, loss.n_scores, limits.max_leaves), BatchedGrower(self._bins, limits, rules)

    def advance(self, run: int, steps: Floats, jobs: Records, delta: float) -> dict[int, Floats]:
        return self._by_shard(lambda piece: piece.scores.advance(steps, self.terms.units, jobs, delta), run)

    def follow(self, run: int, score: int, row_seed: int, request: Request) -> Integers:
        shape = len(request.summed), int(histogram_starts(self._bins)[-1])

        def sum_share(thread: int) -> Integers:
            histograms = np.zeros(shape, np.int64)
            for scores, rows in self._runs[run][thread :: self._n_threads]:
                rows.follow(request, row_seed, scores.cells[score], histograms)
            return histograms

        histograms: Integers = reduce(operator.iadd, self._map(sum_share, range(self._n_threads)))
        return histograms

    def finish(self, run: int, score: int, nodes: Records, draft_numbers: Integers) -> None:
        self._map(lambda own: own.rows.finish(nodes, draft_numbers, own.scores.leaf_of_row[score]), self._runs[run])

    def retrace(self, run: int, saplings: list[Sapling]) -> None:
        """Send the rows down trees that were grown before this worker was started."""
        none = np.empty(0, np.int64)
        for score, sapling in enumerate(saplings):
            for parents in none, np.flatnonzero(sapling.nodes["kind"] != LEAF):
                self.follow(run, score, 0, Request(sapling, parents, none))
            self.finish(run, score, sapling.nodes, np.arange(len(sapling.nodes)))

    def rank_residuals(self, run: int, n_nodes: int) -> Floats:
        """Sort the residuals for `weight_up_to`, and return each node's weight."""
        by_shard = [own.scores.residuals() for own in self._runs[run]]
        leaves, residuals, weights = map(np.concatenate, zip(*by_shard, strict=True))
        self._ranking = Ranking(leaves, n_nodes, residuals, weights)
        return self._ranking.weights

    def rank_errors(self, run: int, steps: Floats) -> Floats:
        errors, weights = map(np.concatenate, zip(*(own.scores.errors(steps) for own in self._runs[run]), strict=True))
        self._ranking = Ranking(np.zeros(len(errors), np.uint32), 1, errors, weights)
        return self._ranking.weights

    def weight_up_to(self, keys: NDArray[np.uint64]) -> Floats:
        return self._ranking.weight_up_to(keys)

    def clipped_sums(self, run: int, centres: Floats, limit: float) -> dict[int, Floats]:
        return self._by_shard(lambda piece: piece.scores.clipped_sums(centres, limit), run)

    def gradients(self, run: int, jobs: Records) -> dict[int, Floats]:
        return self._by_shard(lambda piece: piece.scores.gradients(jobs), run)

    def _map(self, function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        return list(map_in_order(function, items, self._n_threads))

    def _by_shard(self, function: Callable[[_Piece], Floats], run: int) -> dict[int, Floats]:
        """Floats are not added up here, or their sum would depend on which worker has which shards."""
        return dict(zip(self._shards, self._map(function, self._runs[run]), strict=True))
