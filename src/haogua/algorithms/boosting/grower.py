"""The leaf-wise tree grower on one machine, with histogram subtraction (Ke et al., 2017).

A team of threads grows each tree. Each has a shard of the rows and a block of the features, and a split has two phases:

    PARTITION   by shard: move the rows to the children, and for a large node build the smaller child's histogram
    SEARCH      by feature: complete that histogram, subtract it from the parent's, and find both children's best splits

A first phase assigns the rows to the root, and a last one records each row's leaf. Thread 0 plans the phases. When
the team runs whole rounds, one more phase after a round's trees updates the gradients, by shard.
"""

from typing import Any, NamedTuple

import numpy as np

from haogua.algorithms.arrays import Flags, Floats, Integers, Records, Rows
from haogua.algorithms.boosting import leaf_wise
from haogua.algorithms.boosting.leaf_wise import GrowerState
from haogua.algorithms.boosting.raw_scores import ScoreArrays, new_scratch, update_blocks
from haogua.algorithms.boosting.round_batch import RoundBatch, finish_round
from haogua.algorithms.boosting.round_setup import take_next_units
from haogua.algorithms.boosting.round_trees import RoundTrees, TreeParams, tree_units
from haogua.algorithms.boosting.row_leaves import init_partition, is_sweep_quicker, sweep_leaves
from haogua.algorithms.boosting.split_search import (
    SearchBuffers,
    draw_allowed_features,
    draw_features,
    new_branches,
    new_search_buffers,
    search_feature,
    sum_bins,
)
from haogua.algorithms.runtime import thread_team as team
from haogua.algorithms.runtime.jit import inline, inner, kernel
from haogua.algorithms.runtime.threads import run_team, threads_for
from haogua.algorithms.tree.binning import Binned
from haogua.algorithms.tree.histogram.fixed_point import Units
from haogua.algorithms.tree.histogram.growing import TreeBuffer, divide_rows, record_leaves
from haogua.algorithms.tree.histogram.histograms import (
    GROUP,
    RowBatch,
    RowMajorBins,
    add_histogram,
    add_rows,
    clear,
    count_groups,
    end_of_strip,
    new_batch,
    subtract_histogram,
)
from haogua.algorithms.tree.histogram.splitting import GRADIENT, HESSIAN, WEIGHT, SplitConstraints
from haogua.algorithms.tree.model.sweep import ROWS_PER_BLOCK, SweepScratch, new_sweep_scratch

# Threads synchronise once or twice per split, which for this many splits costs as much as a hand-off through Python.
_LEAVES_PER_HAND_OFF = 26
# The leader partitions a node of fewer rows in less time than it takes to start a phase.
_MIN_ROWS_TO_SHARE = 2000
_MAX_LEAVES_COUNTED = 64
_START, _PARTITION, _SEARCH, _FINISH, _GRADIENTS = range(5)
_PHASE_INFO = np.dtype([(name, "i8") for name in ("phase", "score", "n_rounds", "needs_histograms", "by_shard")])


class _Shared(NamedTuple):
    phase_info: Records
    """One record, which describes the current phase."""
    flags: Integers
    order: Rows
    """The row indices grouped by node, and a scratch array of the same size."""
    spans: Integers
    """For each thread, the spans that `divide_rows` describes."""
    histograms: Integers
    """The pool of slots, and then one histogram for each thread's shard."""
    is_drawn: Flags
    """Shape (2, features): whether each child may split on the feature."""


class _Job(NamedTuple):
    """One call's work: the trees of some scores and then, for each row of `seeds`, the rest of a round."""

    first_score: int
    stop_score: int
    steps: Floats
    """What the gradient phase adds to the raw scores."""
    seeds: Integers
    weight: float
    """Of all rows. Only a round that is followed by another needs it."""


class GradientTreeGrower:
    """Holds the working memory, which is reused from tree to tree."""

    def __init__(
        self,
        binned: Binned,
        row_major: RowMajorBins,
        scores: ScoreArrays,
        units: Units,
        limits: TreeParams,
        rules: SplitConstraints,
        trees: RoundTrees,
        rounds: RoundBatch,
        n_threads: int,
    ) -> None:
        n_features, n_rows = binned.columns.shape
        self._problem, self._n_scores = (binned, row_major, scores, units, limits, rules), len(trees.infos)
        self._out_of_sample_share = 1 - limits.subsample * (1 - float(scores.held_out.mean()))
        self._outputs, self._steps = (trees.stacked, trees.infos, trees.gain_by_feature, rounds), trees.steps
        n_hand_offs = max(1, min(limits.max_leaves, _MAX_LEAVES_COUNTED) / _LEAVES_PER_HAND_OFF)
        team_size = threads_for(tree_steps(binned, limits.max_leaves) / n_hand_offs, n_threads)
        max_bins, size = int(np.diff(binned.starts).max()), int(row_major.starts[-1])
        n_slots = leaf_wise.SPARE_SLOTS + min(limits.max_leaves, leaf_wise.HISTOGRAM_BYTES // (8 * size))
        self._interactions = limits.interactions, new_branches(2 * limits.max_leaves, limits.interactions)
        self._own = [
            (
                thread,
                new_search_buffers(max_bins),
                new_batch(row_major),
                new_sweep_scratch(min(n_rows, ROWS_PER_BLOCK)),
                new_scratch(scores.loss),
            )
            for thread in range(team_size)
        ]
        self._state = leaf_wise.new_grower_state(limits.max_leaves, n_slots, team_size, max_bins)
        self._shared = _Shared(
            phase_info=np.zeros(1, _PHASE_INFO),
            flags=team.new_flags(team_size),
            order=np.empty((2, n_rows), np.uint32),
            spans=np.empty((team_size, 2 * limits.max_leaves, 2, 2), np.int64),
            histograms=np.empty((n_slots + team_size, size), np.int64),
            is_drawn=np.empty((2, n_features), bool),
        )

    def grow(self, scores: slice) -> None:
        """Grow the round's trees for a range of scores, and record each row's leaves."""
        self._run(_Job(scores.start, scores.stop, self._steps, seeds=np.empty((0, 0), np.int64), weight=np.nan))

    def run_rounds(self, seeds: Integers, weight: float) -> int:
        """See `Batching`."""
        self._run(_Job(0, self._n_scores, self._steps, seeds, weight))
        return int(self._shared.phase_info["n_rounds"][0])

    def update_gradients(self, steps: Floats) -> None:
        """Run a round that grows no tree, and only adds `steps`."""
        self._run(_Job(0, 0, steps, seeds=np.empty((1, 0), np.int64), weight=np.nan))

    def _run(self, job: _Job) -> None:
        self._shared.flags.fill(0)
        memory = *self._interactions, self._state, self._shared, *self._outputs
        arguments: tuple[Any, ...] = *self._problem, *memory, self._out_of_sample_share, job
        run_team(
            lambda thread: _team_worker(*self._own[thread], *arguments),
            len(self._own),
            lambda: team.stop(self._shared.flags),
        )


def tree_steps(binned: Binned, n_leaves: int) -> int:
    """Roughly the work of one tree: a few passes over the table, and a search of each node's occupied bins."""
    n_cells = binned.columns.size
    return 3 * n_cells + min(2 * min(n_leaves, _MAX_LEAVES_COUNTED) * len(binned.edges), 10 * n_cells)


@kernel
def _team_worker(
    thread: int,
    searcher: SearchBuffers,
    batch: RowBatch,
    sweeper: SweepScratch,
    scratch: Floats,
    binned: Binned,
    row_major: RowMajorBins,
    scores: ScoreArrays,
    weight_units: Units,
    limits: TreeParams,
    rules: SplitConstraints,
    interactions: Flags | None,
    branches: Any,
    state: GrowerState,
    shared: _Shared,
    buffers: TreeBuffer,
    infos: Records,
    gain_by_feature: Floats,
    rounds: RoundBatch,
    out_of_sample_share: float,
    job: _Job,
) -> None:
    score, stop_score, steps, seeds, weight = job
    team_size, plan, phase_info = len(shared.spans), state.plan[0], shared.phase_info[0]
    flags, order = shared.flags, shared.order[0]
    sweeps = is_sweep_quicker(binned, limits.max_leaves, out_of_sample_share)
    phase = n_rounds = 0
    while True:
        is_shared = True
        if thread > 0:
            phase = team.await_phase(flags, phase)
        else:
            is_done = False
            if phase > 0 and phase_info["phase"] == _FINISH:
                score += 1
                is_done = score == stop_score and len(seeds) == 0
            elif phase > 0 and phase_info["phase"] == _GRADIENTS:
                is_done = not finish_round(
                    rounds, n_rounds, seeds, scores.block_sums, weight_units, weight, buffers, infos, gain_by_feature
                )
                score, n_rounds = 0, n_rounds + 1
            if is_done:
                phase, phase_info["n_rounds"] = team.STOPPED - 1, n_rounds
            elif score == stop_score:
                take_next_units(infos)
                phase_info["phase"] = _GRADIENTS
            elif phase == 0 or phase_info["phase"] >= _FINISH:
                leaf_wise.plan_root(infos[score], buffers.depths[score], state)
                phase_info["phase"], phase_info["score"] = _START, score
                phase_info["needs_histograms"], phase_info["by_shard"] = True, _is_worth_sharding(shared, 1.0)
            elif phase_info["phase"] == _SEARCH:
                tree, gains = _buffer(buffers, score), gain_by_feature[score]
                goes_on = leaf_wise.plan_split(binned, limits, rules.l2, tree, infos[score], state, gains)
                lighter, heavier = plan["children"][0], plan["children"][1]
                needs = not goes_on or _may_split(heavier, state.node_stats, tree.depths, limits, rules)
                row_fraction = state.node_stats[lighter]["sums"][WEIGHT] / tree.weights[0]
                phase_info["needs_histograms"] = needs
                phase_info["by_shard"] = needs and _is_worth_sharding(shared, row_fraction)
                phase_info["phase"] = _PARTITION if goes_on else _FINISH
                n_rows = len(order) * tree.weights[plan["parent"]] / tree.weights[0] if goes_on else len(order)
                is_shared = phase_info["by_shard"] or not goes_on or n_rows >= _MIN_ROWS_TO_SHARE
            else:
                phase_info["phase"] = _SEARCH
                for child in range(plan["n_children"]):
                    node, is_drawn, count = plan["children"][child], shared.is_drawn[child], limits.max_features
                    seed = state.node_stats[node]["seed"]
                    if interactions is None:
                        draw_features(is_drawn, count, seed)
                    else:
                        nodes, parent = buffers.nodes[score], plan["parent"]
                        draw_allowed_features(is_drawn, count, seed, interactions, branches, nodes, parent, node)
            if is_shared:
                phase += 1
                team.start_phase(flags, phase)
        if phase == team.STOPPED:
            return

        for task in range(thread, thread + 1 if thread else team_size):
            if is_shared and not team.claim(flags, task, phase):
                continue
            info, spans, quantized = (
                infos[phase_info["score"]],
                shared.spans[task],
                scores.quantized[phase_info["score"]],
            )
            tree, units = _buffer(buffers, phase_info["score"]), tree_units(weight_units, info)
            if phase_info["phase"] == _SEARCH:
                depths, searcher.hist.noise[0] = tree.depths, info["noise"]
                _search(
                    task, binned, row_major, quantized, units, limits, rules, depths, state, shared, searcher, batch
                )
            elif phase_info["phase"] == _FINISH and sweeps:
                start, stop = _block_of(len(order), task, team_size)
                sweep_leaves(
                    tree, info["n_nodes"], binned, start, stop, sweeper, scores.leaf_of_row[phase_info["score"]]
                )
            elif phase_info["phase"] == _FINISH:
                record_leaves(tree.nodes, info["n_nodes"], order, spans, scores.leaf_of_row[phase_info["score"]])
            elif phase_info["phase"] == _GRADIENTS:
                start, stop = _block_of(len(scores.block_sums), task, team_size)
                update_blocks(scores, steps, weight_units, infos, 0.0, start, stop, scratch)
            else:
                if phase_info["phase"] == _START:
                    start, stop = _block_of(len(order), task, team_size)
                    spare, seed = shared.order[1][start:stop], info["row_seed"]
                    init_partition(
                        order[start:stop], spare, scores.held_out, limits.subsample, seed, 0, start, not sweeps, spans
                    )
                else:
                    divide_rows(tree, plan["parent"], binned.columns, order, shared.order[1], spans)
                if phase_info["by_shard"]:
                    histogram, own = shared.histograms[len(state.free_slots) + task], spans[plan["children"][0], 0]
                    clear(histogram)
                    rows = order[own[0] : own[1]]
                    add_rows(histogram, rows, quantized, units, row_major, 0, count_groups(row_major), batch)
            if is_shared:
                team.finish(flags, task, phase)
        if thread == 0 and is_shared:
            for task in range(team_size):
                team.await_task(flags, task, phase)


@inline
def _buffer(stacked: TreeBuffer, score: int) -> TreeBuffer:
    nodes, subsets, values, weights, hessians, gains, depths, bin_thresholds, queue, priorities = stacked
    return TreeBuffer(
        nodes[score],
        subsets[score],
        values[score],
        weights[score],
        hessians[score],
        gains[score],
        depths[score],
        bin_thresholds[score],
        queue[score],
        priorities[score],
    )


@inline
def _block_of(count: int, task: int, n_tasks: int) -> tuple[int, int]:
    return count * task // n_tasks, count * (task + 1) // n_tasks


@inline
def _may_split(node: int, node_stats: Records, depths: Integers, limits: TreeParams, rules: SplitConstraints) -> bool:
    return bool(node_stats[node]["sums"][WEIGHT] >= 2 * rules.min_leaf_weight and depths[node] < limits.max_depth)


@inline
def _is_worth_sharding(shared: _Shared, row_fraction: float) -> bool:
    """Row-parallel histograms read each row once instead of once per thread, but then have to be merged."""
    team_size, n_updates = len(shared.spans), row_fraction * shared.order.shape[1] * shared.is_drawn.shape[1]
    return bool(team_size > 1 and n_updates > 2 * team_size * shared.histograms.shape[1])


@inner
def _search(
    task: int,
    binned: Binned,
    row_major: RowMajorBins,
    quantized: Integers,
    units: Units,
    limits: TreeParams,
    rules: SplitConstraints,
    depths: Integers,
    state: GrowerState,
    shared: _Shared,
    searcher: SearchBuffers,
    batch: RowBatch,
) -> None:
    """Build and search one task's features, a strip at a time so that the histograms are still in the cache."""
    plan, histograms, starts, team_size = state.plan[0], shared.histograms, row_major.starts, len(shared.spans)
    first, last = _block_of(count_groups(row_major), task, team_size)
    state.best[task, 0]["gain"] = state.best[task, 1]["gain"] = limits.min_gain
    while first < last and shared.phase_info[0]["needs_histograms"]:
        stop = min(last, end_of_strip(row_major, first))
        own = slice(starts[GROUP * first], starts[GROUP * stop])
        for child in range(plan["n_children"]):
            node = plan["children"][child]
            stats = state.node_stats[node]
            histogram, sums = histograms[stats["slot"]], stats["sums"]
            if child and plan["subtract"]:
                subtract_histogram(histogram[own], histograms[state.node_stats[plan["children"][0]]["slot"]][own])
            else:
                clear(histogram[own])
                for shard in range(team_size):
                    if shared.phase_info[0]["by_shard"] and not child:
                        add_histogram(histogram[own], histograms[len(state.free_slots) + shard][own])
                    else:
                        rows = shared.order[0][shared.spans[shard, node, 0, 0] : shared.spans[shard, node, 0, 1]]
                        add_rows(histogram, rows, quantized, units, row_major, first, stop, batch)
            if node == 0 and first == 0:
                sums[WEIGHT], sums[HESSIAN], sums[GRADIENT] = sum_bins(histogram[: starts[1]], units)
            if node > 0 and not _may_split(node, state.node_stats, depths, limits, rules):
                continue
            best, levels = state.best[task, child], state.best_levels[task, child]
            for feature in range(GROUP * first, min(GROUP * stop, len(binned.is_category))):
                if shared.is_drawn[child, feature]:
                    bins, is_category = histogram[starts[feature] : starts[feature + 1]], binned.is_category[feature]
                    search_feature(bins, feature, is_category, limits.directions, units, rules, searcher, best, levels)
        first = stop
