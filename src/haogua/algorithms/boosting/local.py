"""The single-machine backend of boosting."""

from functools import cached_property

import numpy as np

from haogua.algorithms.arrays import Flags, Floats
from haogua.algorithms.boosting.backend import Run, Terms
from haogua.algorithms.boosting.grower import GradientTreeGrower, tree_steps
from haogua.algorithms.boosting.raw_scores import Scores
from haogua.algorithms.boosting.round_trees import Grove
from haogua.algorithms.boosting.validation_splits import Holding
from haogua.algorithms.data.sampling import weighted_quantile
from haogua.algorithms.runtime.threads import blocks, run_all, threads_worth
from haogua.algorithms.tree.distributed_binning import BinnedShard, WholeTable
from haogua.algorithms.tree.histogram.histograms import Bundled, bundle

# Small trees share a call, which saves its cost. Large ones return to Python in between, for Ctrl-C.
_STEPS_A_CALL = 50_000_000


class LocalRows(WholeTable):
    def __init__(self, shard: BinnedShard, n_threads: int) -> None:
        super().__init__(shard)
        self._n_threads = n_threads

    @cached_property
    def _bundled(self) -> Bundled:
        return bundle(self.bins, self._n_threads)

    def open(self, holdings: list[Holding], terms: Terms) -> list[Run]:
        return [_LocalRun(self.shard, self._bundled, own(self.shard, 0), terms, self._n_threads) for own in holdings]


class _LocalRun:
    def __init__(self, shard: BinnedShard, bundled: Bundled, held_out: Flags, terms: Terms, n_threads: int) -> None:
        loss, limits, rules, self._units = terms
        self.grove = Grove(shard.binned, loss.n_scores, limits.max_leaves)
        self._scores = Scores(loss, shard.y, shard.weights, held_out, n_threads)
        # With several trees a round for each thread, it is quicker to share out the trees than the work of each.
        n_at_once = n_threads if loss.n_scores >= 2 * n_threads else 1
        steps = tree_steps(shard.binned, limits.max_leaves)
        self._n_at_once = threads_worth(loss.n_scores * steps, n_at_once)
        is_team = self._n_at_once == 1
        self._idle = [
            GradientTreeGrower(shard.binned, bundled, held_out, limits, rules, n_threads if is_team else 1)
            for _ in range(self._n_at_once)
        ]
        self._tasks = blocks(loss.n_scores, max(1, _STEPS_A_CALL // steps) if is_team else 1)

    def advance(self, steps: Floats, delta: float) -> Floats:
        return self._scores.advance(steps, self._units, self.grove.jobs, delta)

    def grow(self) -> None:
        run_all(self._grow_some, self._tasks, self._n_at_once)

    def _grow_some(self, scores: slice) -> None:
        grower = self._idle.pop()
        grower.grow(self._scores.cells, self._scores.leaf_of_row, self._units, self.grove, scores)
        self._idle.append(grower)

    def quantiles(self, quantile: float) -> Floats:
        leaves, residuals, weights = self._scores.residuals()
        found, counts = np.full(self.grove.steps.shape[1], np.nan), np.bincount(leaves)
        order, stops = np.argsort(leaves.astype(np.min_scalar_type(len(found))), kind="stable"), np.cumsum(counts)
        for leaf in np.flatnonzero(counts):
            own = order[stops[leaf] - counts[leaf] : stops[leaf]]
            found[leaf] = weighted_quantile(residuals[own], weights[own], quantile)
        return found

    def clipped_sums(self, centres: Floats, limit: float) -> Floats:
        return self._scores.clipped_sums(centres, limit)

    def error_quantile(self, quantile: float) -> float:
        return weighted_quantile(*self._scores.errors(self.grove.steps[0]), quantile)

    def gradients(self) -> Floats:
        return self._scores.gradients(self.grove.jobs)
