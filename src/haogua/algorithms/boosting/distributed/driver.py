"""The distributed backend of boosting, as the client sees it.

Each worker keeps some shards, with their raw scores. One worker is the leader: it sums all the workers' histograms and
finds the splits, so only finished trees come back to the client.
"""

import operator
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np

from haogua.algorithms.arrays import Floats, Integers, Records
from haogua.algorithms.boosting.backend import Batching, BoostingRun, RunConfig
from haogua.algorithms.boosting.distributed.batched_grower import HistogramRequest
from haogua.algorithms.boosting.distributed.worker import WorkerState
from haogua.algorithms.boosting.round_trees import RoundTrees
from haogua.algorithms.boosting.validation_splits import ValidationMask
from haogua.algorithms.data.distributed_quantiles import quantiles_by_group
from haogua.algorithms.runtime.worker_group import Broadcast, Result, WorkerGroup
from haogua.algorithms.tree.binning import Binned
from haogua.algorithms.tree.distributed_binning import BinnedShard
from haogua.algorithms.tree.histogram.growing import TreeBuffer

_call = operator.methodcaller


class DistributedData:
    offsets: Floats | None = None

    def __init__(self, workers: WorkerGroup[WorkerState], bins: Binned, n_rows: int) -> None:
        self._workers, self.bins, self.n_rows = workers, bins, n_rows

    def map_shards(self, function: Callable[[BinnedShard, int], Result]) -> list[Result]:
        return _in_row_order(self._workers.broadcast(_call("map_shards", function)))

    def start_runs(self, masks: list[ValidationMask], config: RunConfig) -> list[BoostingRun]:
        self._workers.replay_log.clear()
        _apply_and_log(self._workers, _call("start_runs", masks, config))
        return [_DistributedRun(self._workers, number, self.bins, config) for number in range(len(masks))]


class _DistributedRun:
    batching: Batching | None = None

    def __init__(self, workers: WorkerGroup[WorkerState], number: int, bins: Binned, config: RunConfig) -> None:
        self._workers, self._number = workers, number
        self.trees = RoundTrees(bins, config.loss.n_scores, config.limits.max_leaves)

    def update_gradients(self, steps: Floats, delta: float) -> Floats:
        n_nodes = max(1, int(self.trees.infos["n_nodes"].max()))
        arguments = self._number, steps[:, :n_nodes].copy(), self.trees.infos.copy(), delta
        return _total(_apply_and_log(self._workers, _call("update_gradients", *arguments)))

    def grow(self) -> None:
        trees, job = self.trees, partial(_grow, self._number, self.trees.infos)
        trees.infos[:], grown, trees.gain_by_feature[:] = self._workers.run_on_leader(job)
        for buffer, tree in zip(trees.buffers, grown, strict=True):
            buffer.copy_from(tree)
        self._workers.replay_log.append(_call("replay_trees", self._number, grown))

    def quantiles(self, quantile: float) -> Floats:
        found, n_nodes = np.full(self.trees.steps.shape[1], np.nan), max(1, int(self.trees.infos["n_nodes"][0]))
        rank = _call("rank_residuals", self._number, n_nodes)
        found[:n_nodes] = self._workers.run_on_leader(partial(_quantiles, rank, quantile))
        return found

    def clipped_sums(self, centres: Floats, limit: float) -> Floats:
        return _total(self._workers.broadcast(_call("clipped_sums", self._number, centres, limit)))

    def error_quantile(self, quantile: float) -> float:
        rank = _call("rank_errors", self._number, self.trees.steps[0])
        return float(self._workers.run_on_leader(partial(_quantiles, rank, quantile))[0])

    def totals(self) -> Floats:
        return _total(self._workers.broadcast(_call("totals", self._number)))

    def gradients(self) -> Floats:
        return np.hstack(_in_row_order(self._workers.broadcast(_call("gradients", self._number, self.trees.infos))))


def _apply_and_log(workers: WorkerGroup[WorkerState], change: Callable[[WorkerState], Result]) -> list[Result]:
    results = workers.broadcast(change)
    workers.replay_log.append(change)
    return results


def _in_row_order(by_worker: list[dict[int, Result]]) -> list[Result]:
    results = {first_row: result for own in by_worker for first_row, result in own.items()}
    return [results[first_row] for first_row in sorted(results)]


def _total(by_worker: list[dict[int, Floats]]) -> Floats:
    return np.asarray(np.sum(_in_row_order(by_worker), axis=0))


def _grow(
    number: int, infos: Records, leader: WorkerState, broadcast: Broadcast[WorkerState]
) -> tuple[Records, list[TreeBuffer], Floats]:
    trees, grower = leader.leader_state
    trees.infos[:], trees.gain_by_feature[:] = infos, 0.0
    buffers = []

    def exchange(score: int, row_seed: int, request: HistogramRequest) -> Integers:
        return np.asarray(reduce(operator.iadd, broadcast(_call("follow", number, score, row_seed, request))))

    for score, (info, tree) in enumerate(zip(trees.infos, trees.buffers, strict=True)):
        draft_numbers = grower.grow(partial(exchange, score, int(info["row_seed"])), leader.config.units, trees, score)
        buffers.append(tree.head(info["n_nodes"], info["n_words"]))
        broadcast(_call("finish", number, score, buffers[-1].nodes, draft_numbers))
    return trees.infos, buffers, trees.gain_by_feature


def _quantiles(
    rank: Callable[[WorkerState], Any], quantile: float, leader: WorkerState, broadcast: Broadcast[WorkerState]
) -> Floats:
    weights = np.sum(broadcast(rank), axis=0)
    return quantiles_by_group(lambda keys: np.sum(broadcast(_call("weight_up_to", keys)), axis=0), weights, quantile)
