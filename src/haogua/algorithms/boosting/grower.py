"""The leaf-wise tree grower on one machine, with histogram subtraction (Ke et al., 2017).

A team of threads grows each tree. Each has a shard of the rows and a block of the features, and a split has two phases:

    PARTITION   by shard: move the rows to the children, and for a large node build the smaller child's histogram
    SEARCH      by feature: complete that histogram, subtract it from the parent's, and find both children's best splits

A first phase assigns the rows to the root, and a last one records each row's leaf. Thread 0 plans the phases.
"""

from typing import NamedTuple

import numpy as np

from haogua.algorithms.arrays import Flags, Floats, Integers, Records, Rows
from haogua.algorithms.boosting.leaf_wise import HISTOGRAM_BYTES, SPARE_SLOTS, Crown, new_crown, plan_root, plan_split
from haogua.algorithms.boosting.round_trees import Grove, Limits, seat_rows
from haogua.algorithms.boosting.split_search import (
    Searcher,
    draw_features,
    new_searcher,
    search_feature,
    sum_bins,
)
from haogua.algorithms.runtime import thread_team as team
from haogua.algorithms.runtime.jit import inline, inner, kernel
from haogua.algorithms.runtime.threads import run_all, threads_worth
from haogua.algorithms.tree.binning import Binned
from haogua.algorithms.tree.histogram.fixed_point import Units
from haogua.algorithms.tree.histogram.growing import Sapling, divide_rows, note_leaves
from haogua.algorithms.tree.histogram.histograms import (
    BUNDLE,
    Batch,
    Bundled,
    add_histogram,
    add_rows,
    clear,
    end_of_strip,
    new_batch,
    subtract_histogram,
)
from haogua.algorithms.tree.histogram.splitting import GRADIENT, HESSIAN, WEIGHT, Rules

# Threads synchronise twice per split, which for this many splits costs as much as a hand-off through Python.
_LEAVES_WORTH_A_HAND_OFF = 12
_MOST_LEAVES_COUNTED = 64
_START, _DIVIDE, _SEARCH, _FINISH = range(4)
_NOTICE = np.dtype([(name, "i8") for name in ("phase", "score", "needs_sums", "by_shard")])


class _Shared(NamedTuple):
    notice: Records
    """One record, which describes the current phase."""
    board: Integers
    order: Rows
    """The row indices grouped by node, and a scratch array of the same size."""
    spans: Integers
    """For each thread, the spans that `divide_rows` describes."""
    histograms: Integers
    """The pool of slots, and then one histogram for each thread's shard."""
    is_drawn: Flags
    """Shape (2, features): whether each child may split on the feature."""


class GradientTreeGrower:
    """Holds the working memory, which is reused from tree to tree."""

    def __init__(
        self, binned: Binned, bundled: Bundled, held_out: Flags, limits: Limits, rules: Rules, n_threads: int
    ) -> None:
        n_features, n_rows = binned.columns.shape
        self._problem = binned, bundled, held_out, limits, rules
        n_hand_offs = max(1, min(limits.max_leaves, _MOST_LEAVES_COUNTED) / _LEAVES_WORTH_A_HAND_OFF)
        n_members = threads_worth(tree_steps(binned, limits.max_leaves) / n_hand_offs, n_threads)
        most_bins, size = int(np.diff(binned.starts).max()), int(bundled.starts[-1])
        n_slots = SPARE_SLOTS + min(limits.max_leaves, HISTOGRAM_BYTES // (8 * size))
        self._own = [(member, new_searcher(most_bins), new_batch(bundled)) for member in range(n_members)]
        self._crown = new_crown(limits.max_leaves, n_slots, n_members, most_bins)
        self._shared = _Shared(
            notice=np.zeros(1, _NOTICE),
            board=team.new_board(n_members),
            order=np.empty((2, n_rows), np.uint32),
            spans=np.empty((n_members, 2 * limits.max_leaves, 2, 2), np.int64),
            histograms=np.empty((n_slots + n_members, size), np.int64),
            is_drawn=np.empty((2, n_features), bool),
        )

    def grow(self, cells: Integers, leaf_of_row: Rows, units: Units, grove: Grove, scores: slice) -> None:
        """Grow the round's trees for a range of scores, and fill in `leaf_of_row`."""
        self._shared.board.fill(0)
        this_round = (
            cells,
            leaf_of_row,
            units,
            grove.stacked,
            grove.jobs,
            grove.gain_by_feature,
            scores.start,
            scores.stop,
        )
        arguments = *self._problem, self._crown, self._shared, *this_round

        def take_part(own: tuple[int, Searcher, Batch]) -> None:
            try:
                _take_part(own[0], own[1], own[2], *arguments)
            finally:
                if own[0] == 0:  # the others would wait for ever for a leader whom Ctrl-C stopped before it began
                    team.dismiss(self._shared.board)

        run_all(take_part, self._own, len(self._own))


def tree_steps(binned: Binned, n_leaves: int) -> int:
    """Roughly the work of one tree: a few passes over the table, and a search of each node's bins."""
    return 3 * binned.columns.size + 2 * min(n_leaves, _MOST_LEAVES_COUNTED) * len(binned.edges)


@kernel
def _take_part(
    member: int,
    searcher: Searcher,
    batch: Batch,
    binned: Binned,
    bundled: Bundled,
    held_out: Flags,
    limits: Limits,
    rules: Rules,
    crown: Crown,
    shared: _Shared,
    cells: Integers,
    leaf_of_row: Rows,
    weight_units: Units,
    saplings: Sapling,
    jobs: Records,
    gain_by_feature: Floats,
    score: int,
    stop_score: int,
) -> None:
    n_members, plan, notice = len(shared.spans), crown.plan[0], shared.notice[0]
    board, order = shared.board, shared.order[0]
    phase = 0
    while True:
        if member > 0:
            phase = team.await_phase(board, phase)
        else:
            if phase > 0 and notice["phase"] == _FINISH:
                score += 1
            if score == stop_score:
                phase = team.DISMISSED - 1
            elif phase == 0 or notice["phase"] == _FINISH:
                plan_root(jobs[score], saplings.depths[score], crown)
                notice["phase"], notice["score"] = _START, score
                notice["needs_sums"], notice["by_shard"] = True, _is_worth_sharding(shared, 1.0)
            elif notice["phase"] == _SEARCH:
                sapling, gains = _sapling(saplings, score), gain_by_feature[score]
                goes_on = plan_split(binned, limits, rules.l2, sapling, jobs[score], crown, gains)
                lighter, heavier = plan["children"][0], plan["children"][1]
                if goes_on and not _may_split(heavier, crown.buds, sapling.depths, limits, rules):
                    notice["needs_sums"] = notice["by_shard"] = False
                else:
                    share_of_rows = crown.buds[lighter]["sums"][WEIGHT] / sapling.weights[0]
                    notice["needs_sums"], notice["by_shard"] = True, _is_worth_sharding(shared, share_of_rows)
                notice["phase"] = _DIVIDE if goes_on else _FINISH
            else:
                notice["phase"] = _SEARCH
                for child in range(plan["n_children"]):
                    seed = crown.buds[plan["children"][child]]["seed"]
                    draw_features(shared.is_drawn[child], limits.features_a_node, seed)
            phase += 1
            team.announce(board, phase)
        if phase == team.DISMISSED:
            return

        for turn in range(n_members):
            task = (member + turn) % n_members
            if not team.claim(board, task, phase):
                continue
            job, spans, own_cells = jobs[notice["score"]], shared.spans[task], cells[notice["score"]]
            sapling = _sapling(saplings, notice["score"])
            if notice["phase"] == _SEARCH:
                units = Units(weight_units.weight, weight_units.weight_bits, job["gradient_unit"], job["hessian_unit"])
                searcher.tally.noise[0] = job["noise"]
                depths = sapling.depths
                _search(task, binned, bundled, own_cells, units, limits, rules, depths, crown, shared, searcher, batch)
            elif notice["phase"] == _FINISH:
                note_leaves(sapling.nodes, job["n_nodes"], order, spans, leaf_of_row[notice["score"]])
            else:
                if notice["phase"] == _START:
                    start, stop = _share_of(len(order), task, n_members)
                    riders = shared.order[1][start:stop]
                    seat_rows(order[start:stop], riders, held_out, start, limits.row_share, job["row_seed"], 0, spans)
                else:
                    divide_rows(sapling, plan["parent"], binned.columns, order, shared.order[1], spans)
                if notice["by_shard"]:
                    histogram, own = shared.histograms[len(crown.free_slots) + task], spans[plan["children"][0], 0]
                    clear(histogram)
                    add_rows(histogram, order[own[0] : own[1]], own_cells, bundled, 0, _count_bundles(bundled), batch)
            team.finish(board, task, phase)
        if member == 0:
            for task in range(n_members):
                team.await_task(board, task, phase)


@inline
def _sapling(stacked: Sapling, score: int) -> Sapling:
    nodes, subsets, values, weights, gains, depths, bin_thresholds, queue, priorities = stacked
    return Sapling(
        nodes[score],
        subsets[score],
        values[score],
        weights[score],
        gains[score],
        depths[score],
        bin_thresholds[score],
        queue[score],
        priorities[score],
    )


@inline
def _share_of(count: int, task: int, n_tasks: int) -> tuple[int, int]:
    return count * task // n_tasks, count * (task + 1) // n_tasks


@inline
def _count_bundles(bundled: Bundled) -> int:
    return len(bundled.starts) // BUNDLE


@inline
def _may_split(node: int, buds: Records, depths: Integers, limits: Limits, rules: Rules) -> bool:
    return bool(buds[node]["sums"][WEIGHT] >= 2 * rules.min_leaf_weight and depths[node] < limits.max_depth)


@inline
def _is_worth_sharding(shared: _Shared, share_of_rows: float) -> bool:
    """Row-parallel histograms read each row once instead of once per thread, but then have to be merged."""
    n_members, n_updates = len(shared.spans), share_of_rows * shared.order.shape[1] * shared.is_drawn.shape[1]
    return bool(n_members > 1 and n_updates > 2 * n_members * shared.histograms.shape[1])


@inner
def _search(
    task: int,
    binned: Binned,
    bundled: Bundled,
    cells: Integers,
    units: Units,
    limits: Limits,
    rules: Rules,
    depths: Integers,
    crown: Crown,
    shared: _Shared,
    searcher: Searcher,
    batch: Batch,
) -> None:
    """Build and search one task's features, a strip at a time so that the histograms are still in the cache."""
    plan, histograms, starts, n_members = crown.plan[0], shared.histograms, bundled.starts, len(shared.spans)
    first, last = _share_of(_count_bundles(bundled), task, n_members)
    crown.best[task, 0]["gain"] = crown.best[task, 1]["gain"] = limits.min_gain
    while first < last and shared.notice[0]["needs_sums"]:
        stop = min(last, end_of_strip(bundled, first))
        own = slice(starts[BUNDLE * first], starts[BUNDLE * stop])
        for child in range(plan["n_children"]):
            node = plan["children"][child]
            bud = crown.buds[node]
            histogram, sums = histograms[bud["slot"]], bud["sums"]
            if child and plan["subtract"]:
                subtract_histogram(histogram[own], histograms[crown.buds[plan["children"][0]]["slot"]][own])
            else:
                clear(histogram[own])
                for shard in range(n_members):
                    if shared.notice[0]["by_shard"] and not child:
                        add_histogram(histogram[own], histograms[len(crown.free_slots) + shard][own])
                    else:
                        rows = shared.order[0][shared.spans[shard, node, 0, 0] : shared.spans[shard, node, 0, 1]]
                        add_rows(histogram, rows, cells, bundled, first, stop, batch)
            if node == 0 and first == 0:
                sums[WEIGHT], sums[HESSIAN], sums[GRADIENT] = sum_bins(histogram[: starts[1]], units)
            if node > 0 and not _may_split(node, crown.buds, depths, limits, rules):
                continue
            best, levels = crown.best[task, child], crown.best_levels[task, child]
            for feature in range(BUNDLE * first, min(BUNDLE * stop, len(binned.is_category))):
                if shared.is_drawn[child, feature]:
                    bins = histogram[starts[feature] : starts[feature + 1]]
                    search_feature(bins, feature, binned.is_category[feature], units, rules, searcher, best, levels)
        first = stop
