"""The single-machine backend of boosting."""

from functools import cached_property

import numpy as np

from haogua.algorithms.arrays import Flags, Floats
from haogua.algorithms.boosting.backend import Batching, BoostingRun, RunConfig
from haogua.algorithms.boosting.grower import GradientTreeGrower, tree_steps
from haogua.algorithms.boosting.loss_function import new_scores
from haogua.algorithms.boosting.round_batch import new_round_batch
from haogua.algorithms.boosting.round_trees import RoundTrees
from haogua.algorithms.boosting.validation_splits import ValidationMask
from haogua.algorithms.data.sampling import weighted_quantile
from haogua.algorithms.runtime.threads import blocks, run_all, threads_for
from haogua.algorithms.tree.distributed_binning import BinnedShard, WholeTable
from haogua.algorithms.tree.histogram.histograms import RowMajorBins, to_row_major

# Small trees share a call, which saves its cost. Large ones return to Python in between, for Ctrl-C.
_STEPS_PER_CALL = 50_000_000
# Early stopping wastes the rest of a call's rounds.
_MAX_TREES_PER_BATCH = 16


class LocalData(WholeTable):
    def __init__(self, shard: BinnedShard, n_threads: int, offsets: Floats | None = None) -> None:
        super().__init__(shard)
        self._n_threads, self.offsets = n_threads, offsets

    @cached_property
    def _row_major(self) -> RowMajorBins:
        return to_row_major(self.bins, self._n_threads)

    def start_runs(self, masks: list[ValidationMask], config: RunConfig) -> list[BoostingRun]:
        table = self.shard, self.offsets, self._row_major
        return [_LocalRun(*table, mask(self.shard, 0), config, self._n_threads) for mask in masks]


class _LocalRun:
    def __init__(
        self,
        shard: BinnedShard,
        offsets: Floats | None,
        row_major: RowMajorBins,
        held_out: Flags,
        config: RunConfig,
        n_threads: int,
    ) -> None:
        loss, limits, rules, self._units = config
        self.trees = RoundTrees(shard.binned, loss.n_scores, limits.max_leaves)
        self._scores = new_scores(loss, shard.y, shard.weights, held_out, n_threads, offsets)
        # With several trees a round for each thread, it is quicker to share out the trees than the work of each.
        n_at_once = n_threads if loss.n_scores >= 2 * n_threads else 1
        steps = tree_steps(shard.binned, limits.max_leaves)
        self._n_at_once = threads_for(loss.n_scores * steps, n_at_once)
        is_team = self._n_at_once == 1
        self._tasks = blocks(loss.n_scores, max(1, _STEPS_PER_CALL // steps) if is_team else 1)
        needs_python = loss.function or loss.spec.leaf_update or limits.directions is not None or len(self._tasks) > 1
        n_trees = min(_MAX_TREES_PER_BATCH, _STEPS_PER_CALL // steps)
        batch = new_round_batch(self.trees, 0 if needs_python else max(1, n_trees // loss.n_scores))
        problem = shard.binned, row_major, self._scores.arrays, self._units, limits, rules, self.trees, batch
        self._idle = [GradientTreeGrower(*problem, n_threads if is_team else 1) for _ in range(self._n_at_once)]
        self.batching = None if needs_python else Batching(self._idle[0].run_rounds, batch)

    def update_gradients(self, steps: Floats, delta: float) -> Floats:
        if self.batching:  # the grower has the same code, which then needn't be compiled twice
            self._idle[0].update_gradients(steps)
            return np.array(self.batching.results.sums[0])
        return self._scores.update_gradients(steps, self._units, self.trees.infos, delta)

    def grow(self) -> None:
        run_all(self._grow_some, self._tasks, self._n_at_once)

    def _grow_some(self, scores: slice) -> None:
        grower = self._idle.pop()
        grower.grow(scores)
        self._idle.append(grower)

    def quantiles(self, quantile: float) -> Floats:
        leaves, residuals, weights = self._scores.residuals()
        found, counts = np.full(self.trees.steps.shape[1], np.nan), np.bincount(leaves)
        order, stops = np.argsort(leaves.astype(np.min_scalar_type(len(found))), kind="stable"), np.cumsum(counts)
        for leaf in np.flatnonzero(counts):
            own = order[stops[leaf] - counts[leaf] : stops[leaf]]
            found[leaf] = weighted_quantile(residuals[own], weights[own], quantile)
        return found

    def clipped_sums(self, centres: Floats, limit: float) -> Floats:
        return self._scores.clipped_sums(centres, limit)

    def error_quantile(self, quantile: float) -> float:
        return weighted_quantile(*self._scores.errors(self.trees.steps[0]), quantile)

    def totals(self) -> Floats:
        return self._scores.totals()

    def gradients(self) -> Floats:
        return self._scores.gradients(self.trees.infos)
