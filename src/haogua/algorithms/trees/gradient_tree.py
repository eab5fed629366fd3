"""Grow trees on gradients, always splitting the leaf that gains most.

A team of threads grows each tree together. Each member has a shard of the rows and a share of the features, and each
split takes two phases:

    DIVIDE   by shard: move the rows to the children, and for a large node sum the smaller child's histogram
    SEARCH   by feature: complete that histogram, subtract it from the parent's, and find both children's best splits

A first phase gives the rows to the root, and a last one notes each row's leaf.
"""

from typing import Any, NamedTuple

import numpy as np

from haogua.algorithms.arrays import Flags, Floats, Integers, Records, Rows
from haogua.algorithms.jit import inline, inner, kernel
from haogua.algorithms.team import DISMISSED, announce, await_phase, await_task, claim, finish, new_board
from haogua.algorithms.threads import run_all, threads_worth
from haogua.algorithms.trees.binning import Binned
from haogua.algorithms.trees.fixed_point import Units
from haogua.algorithms.trees.flat import RESERVED_WORDS, make_leaf
from haogua.algorithms.trees.grove import Grove, Limits, newton_step, seat_rows
from haogua.algorithms.trees.growing import Sapling, dequeue, divide_rows, enqueue, note_leaves, write_rule
from haogua.algorithms.trees.histogram_search import (
    Searcher,
    child_seed,
    draw_features,
    new_searcher,
    search_feature,
    sum_bins,
)
from haogua.algorithms.trees.histograms import (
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
from haogua.algorithms.trees.splitting import GRADIENT, HESSIAN, SPLIT, WEIGHT, Rules

_START, _DIVIDE, _SEARCH, _FINISH = range(4)
_PLAN = np.dtype(
    [
        *[(name, "i8") for name in ("phase", "score", "parent", "n_children", "by_shard", "subtract")],
        *[(name, "i8") for name in ("n_queued", "n_free_slots")],
        ("children", "i8", 2),  # the smaller one first
    ],
    align=True,
)
_BUD = np.dtype([("sums", "f8", 3), ("child_sums", "f8", (2, 3)), ("slot", "i8"), ("seed", "i8")], align=True)
"""What is known of a node while the tree grows. `slot` says which histogram is its own."""

# Histograms are kept for the leaves that may yet be split, up to this much. Slots 0 and 1 serve when none is free.
_HISTOGRAM_BYTES = 1 << 29
_SPARE_SLOTS = 2


class _Shared(NamedTuple):
    plan: Records
    board: Integers
    order: Rows
    """The rows, and as much room again."""
    spans: Integers
    """By member, then as `divide_rows` describes."""
    histograms: Integers
    """The slots, and then one for each member's shard."""
    free_slots: Integers
    buds: Records
    is_drawn: Flags
    """By child and feature."""
    best: Records
    """By member and child."""
    best_levels: Integers


class GradientTreeGrower:
    """Holds the working memory, which serves one tree after another."""

    def __init__(
        self, binned: Binned, bundled: Bundled, held_out: Flags, limits: Limits, rules: Rules, n_threads: int
    ) -> None:
        n_features, n_rows = binned.columns.shape
        self._problem = binned, bundled, held_out, limits, rules
        n_members = threads_worth(tree_steps(binned, limits.max_leaves), n_threads)
        most_bins, size = int(np.diff(binned.starts).max()), int(bundled.starts[-1])
        n_slots = _SPARE_SLOTS + min(limits.max_leaves, _HISTOGRAM_BYTES // (8 * size))
        self._own = [(member, new_searcher(most_bins), new_batch(bundled)) for member in range(n_members)]
        self._shared = _Shared(
            plan=np.zeros(1, _PLAN),
            board=new_board(n_members),
            order=np.empty((2, n_rows), np.uint32),
            spans=np.empty((n_members, 2 * limits.max_leaves, 2, 2), np.int64),
            histograms=np.empty((n_slots + n_members, size), np.int64),
            free_slots=np.empty(n_slots, np.int64),
            buds=np.empty(2 * limits.max_leaves, _BUD),
            is_drawn=np.empty((2, n_features), bool),
            best=np.empty((n_members, 2), SPLIT),
            best_levels=np.empty((n_members, 2, most_bins + 1), np.int64),
        )

    def grow(self, cells: Integers, leaf_of_row: Rows, units: Units, grove: Grove, scores: slice) -> None:
        """Grow some of the grove's trees, each on its score's cells, and fill in `leaf_of_row`."""
        self._shared.board.fill(0)
        job = cells, leaf_of_row, units, grove.stacked, grove.jobs, grove.gain_by_feature, scores.start, scores.stop
        run_all(lambda own: _take_part(*own, *self._problem, self._shared, *job), self._own, len(self._own))


def tree_steps(binned: Binned, n_leaves: int) -> int:
    """Roughly the work of one tree: a few passes over the table, and a search of each node's bins."""
    return 3 * binned.columns.size + 2 * min(n_leaves, 64) * len(binned.edges)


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
    n_members, plan, board, order = len(shared.best), shared.plan[0], shared.board, shared.order[0]
    phase = 0
    while True:
        if member > 0:
            phase = await_phase(board, phase)
        else:
            if phase > 0 and plan["phase"] == _FINISH:
                score += 1
            if score == stop_score:
                phase = DISMISSED - 1
            elif phase == 0 or plan["phase"] == _FINISH:
                _plan_root(score, jobs[score], shared)
                saplings.depths[score, 0] = 0
            elif plan["phase"] == _SEARCH:
                _plan_split(
                    binned, limits, rules, _sapling(saplings, score), jobs[score], shared, gain_by_feature[score]
                )
            else:
                plan["phase"] = _SEARCH
                for child in range(plan["n_children"]):
                    seed = shared.buds[plan["children"][child]]["seed"]
                    draw_features(shared.is_drawn[child], limits.features_a_node, seed)
            phase += 1
            announce(board, phase)
        if phase == DISMISSED:
            return

        for turn in range(n_members):
            task = (member + turn) % n_members
            if not claim(board, task, phase):
                continue
            job, spans, own_cells = jobs[plan["score"]], shared.spans[task], cells[plan["score"]]
            sapling = _sapling(saplings, plan["score"])
            if plan["phase"] == _SEARCH:
                units = Units(weight_units.weight, weight_units.weight_bits, job["gradient_unit"], job["hessian_unit"])
                searcher.tally.noise[0] = job["noise"]
                _search(task, binned, bundled, own_cells, units, limits, rules, sapling.depths, shared, searcher, batch)
            elif plan["phase"] == _FINISH:
                note_leaves(sapling.nodes, job["n_nodes"], order, spans, leaf_of_row[plan["score"]])
            else:
                if plan["phase"] == _START:
                    start, stop = _share_of(len(order), task, n_members)
                    riders = shared.order[1][start:stop]
                    seat_rows(order[start:stop], riders, held_out, start, limits.row_share, job["row_seed"], 0, spans)
                else:
                    divide_rows(sapling, plan["parent"], binned.columns, order, shared.order[1], spans)
                if plan["by_shard"]:
                    histogram, own = shared.histograms[len(shared.free_slots) + task], spans[plan["children"][0], 0]
                    clear(histogram)
                    add_rows(histogram, order[own[0] : own[1]], own_cells, bundled, 0, _count_bundles(bundled), batch)
            finish(board, task, phase)
        if member == 0:
            for task in range(n_members):
                await_task(board, task, phase)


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


@inner
def _plan_root(score: int, job: Any, shared: _Shared) -> None:
    plan, root, free_slots = shared.plan[0], shared.buds[0], shared.free_slots
    plan["phase"], plan["score"], plan["n_children"], plan["n_queued"] = _START, score, 1, 0
    plan["children"][0], plan["n_free_slots"] = 0, len(free_slots) - _SPARE_SLOTS
    job["n_nodes"], job["n_words"] = 1, RESERVED_WORDS
    for place in range(plan["n_free_slots"]):
        free_slots[place] = len(free_slots) - 1 - place
    root["slot"], root["seed"] = _take_slot(free_slots, plan, 0), job["feature_seed"]
    plan["by_shard"] = _is_worth_sharding(shared, 1.0)


@inline
def _take_slot(free_slots: Integers, plan: Any, spare_slot: int) -> int:
    if plan["n_free_slots"] == 0:
        return spare_slot
    plan["n_free_slots"] -= 1
    return int(free_slots[plan["n_free_slots"]])


@inline
def _is_worth_sharding(shared: _Shared, share_of_rows: float) -> bool:
    """Sums by shard read each row once instead of once a member, but then have to be merged."""
    n_members, n_updates = len(shared.best), share_of_rows * shared.order.shape[1] * shared.is_drawn.shape[1]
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
    shared: _Shared,
    searcher: Searcher,
    batch: Batch,
) -> None:
    """A strip at a time, so that a wide table's histograms are still in the cache when they are searched."""
    plan, histograms, starts, n_members = shared.plan[0], shared.histograms, bundled.starts, len(shared.best)
    first, last = _share_of(_count_bundles(bundled), task, n_members)
    shared.best[task, 0]["gain"] = shared.best[task, 1]["gain"] = limits.min_gain
    while first < last:
        stop = min(last, end_of_strip(bundled, first))
        own = slice(starts[BUNDLE * first], starts[BUNDLE * stop])
        for child in range(plan["n_children"]):
            node = plan["children"][child]
            bud = shared.buds[node]
            histogram, sums = histograms[bud["slot"]], bud["sums"]
            if child and plan["subtract"]:
                subtract_histogram(histogram[own], histograms[shared.buds[plan["children"][0]]["slot"]][own])
            else:
                clear(histogram[own])
                for shard in range(n_members):
                    if plan["by_shard"] and not child:
                        add_histogram(histogram[own], histograms[len(shared.free_slots) + shard][own])
                    else:
                        rows = shared.order[0][shared.spans[shard, node, 0, 0] : shared.spans[shard, node, 0, 1]]
                        add_rows(histogram, rows, cells, bundled, first, stop, batch)
            if node == 0 and first == 0:
                sums[WEIGHT], sums[HESSIAN], sums[GRADIENT] = sum_bins(histogram[: starts[1]], units)
            if (node > 0 and sums[WEIGHT] < 2 * rules.min_leaf_weight) or depths[node] >= limits.max_depth:
                continue
            best, levels = shared.best[task, child], shared.best_levels[task, child]
            for feature in range(BUNDLE * first, min(BUNDLE * stop, len(binned.is_category))):
                if shared.is_drawn[child, feature]:
                    bins = histogram[starts[feature] : starts[feature + 1]]
                    search_feature(bins, feature, binned.is_category[feature], units, rules, searcher, best, levels)
        first = stop


@inner
def _plan_split(
    binned: Binned, limits: Limits, rules: Rules, sapling: Sapling, job: Any, shared: _Shared, gain_by_feature: Floats
) -> None:
    """Make leaves of the nodes just searched, queue those that have a split worth making, and choose the next."""
    plan, buds, nodes = shared.plan[0], shared.buds, sapling.nodes
    for child in range(plan["n_children"]):
        node = plan["children"][child]
        sums = buds[node]["sums"]
        make_leaf(nodes, node)
        sapling.values[node, 0] = newton_step(sums[WEIGHT], sums[HESSIAN], sums[GRADIENT], rules.l2, limits)
        sapling.weights[node] = sums[WEIGHT]
        winner = 0  # members hold the features in order, so a tie goes to the earlier feature
        for member in range(len(shared.best)):
            if shared.best[member, child]["gain"] > shared.best[winner, child]["gain"]:
                winner = member
        split = shared.best[winner, child]
        if split["gain"] > limits.min_gain:
            job["n_words"] = write_rule(sapling, node, split, shared.best_levels[winner, child], binned, job["n_words"])
            child_sums = buds[node]["child_sums"]
            for channel in range(3):
                child_sums[0, channel], child_sums[1, channel] = split["left"][channel], split["right"][channel]
            enqueue(sapling.queue, sapling.priorities, plan["n_queued"], node, split["gain"])
            plan["n_queued"] += 1
        elif buds[node]["slot"] >= _SPARE_SLOTS:
            shared.free_slots[plan["n_free_slots"]] = buds[node]["slot"]
            plan["n_free_slots"] += 1

    if plan["n_queued"] == 0 or job["n_nodes"] == 2 * limits.max_leaves - 1:
        for place in range(plan["n_queued"]):
            make_leaf(nodes, sapling.queue[place])
        plan["phase"] = _FINISH
        return
    parent, left = dequeue(sapling.queue, sapling.priorities, plan["n_queued"]), job["n_nodes"]
    plan["n_queued"] -= 1
    job["n_nodes"] += 2
    nodes[parent]["child"] = left
    gain_by_feature[nodes[parent]["feature"]] += sapling.gains[parent]
    child_sums, parent_slot = buds[parent]["child_sums"], buds[parent]["slot"]
    smaller_side = int(child_sums[1, WEIGHT] < child_sums[0, WEIGHT])
    plan["phase"], plan["parent"], plan["n_children"] = _DIVIDE, parent, 2
    plan["by_shard"] = _is_worth_sharding(shared, child_sums[smaller_side, WEIGHT] / sapling.weights[0])
    plan["subtract"] = parent_slot >= _SPARE_SLOTS
    for child in range(2):
        side = smaller_side ^ child
        bud, plan["children"][child] = buds[left + side], left + side
        sapling.depths[left + side], bud["seed"] = sapling.depths[parent] + 1, child_seed(buds[parent]["seed"], side)
        bud["slot"] = parent_slot if child and plan["subtract"] else _take_slot(shared.free_slots, plan, child)
        for channel in range(3):
            bud["sums"][channel] = child_sums[side, channel]
