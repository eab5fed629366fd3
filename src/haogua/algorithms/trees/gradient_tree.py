"""Grow one tree on gradients, always splitting the leaf that gains most.

A team of threads grows it together. Each member has a shard of the rows and a share of the features, and each split
takes two phases:

    DIVIDE   by shard: move the rows to the children, and for a large node sum the smaller child's histogram
    SEARCH   by feature: complete that histogram, subtract it from the parent's, and find both children's best splits

The root starts with a phase that quantises the gradients, and a last phase notes each row's leaf.
"""

from typing import Any, NamedTuple

import numpy as np

from haogua.algorithms.arrays import Flags, Floats, Integers, Records, Rows
from haogua.algorithms.jit import inline, inner, kernel, unsigned
from haogua.algorithms.sampling import draw_into_place, random_fraction
from haogua.algorithms.team import DISMISSED, announce, await_phase, await_task, claim, finish, new_board
from haogua.algorithms.threads import run_all, threads_worth
from haogua.algorithms.trees.binning import Binned
from haogua.algorithms.trees.flat import RESERVED_WORDS, Tree, make_leaf
from haogua.algorithms.trees.growing import (
    Sapling,
    dequeue,
    divide_rows,
    enqueue,
    most_words_a_rule,
    new_sapling,
    note_leaves,
    seat_riders,
    write_rule,
)
from haogua.algorithms.trees.histograms import (
    BUNDLE,
    Batch,
    Bundled,
    Units,
    add_histogram,
    add_rows,
    clear,
    fill_tally,
    new_batch,
    quantise,
    subtract_histogram,
)
from haogua.algorithms.trees.splitting import GRADIENT, HESSIAN, SPLIT, WEIGHT, Rules, Tally, improve_split, new_tally

_START, _DIVIDE, _SEARCH, _FINISH = range(4)
_PLAN = np.dtype(
    [
        (name, "i8")
        for name in (
            *("phase", "parent", "smaller", "larger", "by_shard", "subtract"),
            *("n_nodes", "n_words", "n_queued", "n_free_slots"),
        )
    ],
    align=True,
)
_NO_NODE = -1
# Histograms are kept for the leaves that may yet be split, up to this much. Slots 0 and 1 serve when none is free.
_HISTOGRAM_BYTES = 1 << 29
_SPARE_SLOTS = 2


class Limits(NamedTuple):
    max_leaves: int
    max_depth: int
    min_gain: float
    row_share: float
    features_a_node: int
    max_step: float


class Job(NamedTuple):
    """What differs from one tree to the next."""

    gradients: Floats
    hessians: Floats
    leaf_of_row: Rows
    units: Units
    rules: Rules
    row_seed: int
    feature_seed: int


class _Shared(NamedTuple):
    weights: Floats
    held_out: Flags
    plan: Records
    board: Integers
    cells: Integers
    order: Rows
    spare: Rows
    spans: Integers
    """By member, then as `divide_rows` describes."""
    partial_histograms: Integers
    histograms: Integers
    slots: Integers
    """Which histogram is each node's."""
    free_slots: Integers
    sums: Floats
    """By node: the weight, hessian and gradient."""
    child_sums: Floats
    features: Integers
    drawn_for: Integers
    """By child (smaller, larger) and feature: the last node that was allowed to use it."""
    best: Records
    """By member and child."""
    best_levels: Integers


class GradientTreeGrower:
    """Holds the working memory, which serves one tree after another."""

    def __init__(
        self, binned: Binned, bundled: Bundled, weights: Floats, held_out: Flags, limits: Limits, n_threads: int
    ) -> None:
        n_features, n_rows = binned.columns.shape
        most_leaves = min(limits.max_leaves, n_rows, 2 ** min(limits.max_depth, 62))
        self._limits = limits._replace(max_leaves=most_leaves)
        self._binned, self._bundled = binned, bundled
        self._n_members = n_members = threads_worth(tree_steps(binned, most_leaves), n_threads)
        most_bins, size = int(np.diff(binned.starts).max()), int(bundled.starts[-1])
        n_slots = _SPARE_SLOTS + min(most_leaves, _HISTOGRAM_BYTES // (8 * size))
        self._sapling = new_sapling(most_leaves, RESERVED_WORDS + 2 * most_leaves * most_words_a_rule(binned), 1)
        self._own = [(new_tally(most_bins, 1), new_batch(bundled)) for _ in range(n_members)]
        self._shared = _Shared(
            weights,
            held_out,
            plan=np.zeros(1, _PLAN),
            board=new_board(n_members),
            cells=np.empty(2 * n_rows, np.int64),
            order=np.empty(n_rows, np.uint32),
            spare=np.empty(n_rows, np.uint32),
            spans=np.empty((n_members, 2 * most_leaves, 2, 2), np.int64),
            partial_histograms=np.empty((n_members, size), np.int64),
            histograms=np.empty((n_slots, size), np.int64),
            slots=np.empty(2 * most_leaves, np.int64),
            free_slots=np.empty(n_slots, np.int64),
            sums=np.empty((2 * most_leaves, 3)),
            child_sums=np.empty((2 * most_leaves, 2, 3)),
            features=np.empty(n_features, np.int64),
            drawn_for=np.empty((2, n_features), np.int64),
            best=np.empty((n_members, 2), SPLIT),
            best_levels=np.empty((n_members, 2, most_bins + 1), np.int64),
        )

    def grow(self, job: Job, gain_by_feature: Floats) -> Tree:
        """Return a tree whose values are Newton steps. Fill in `job.leaf_of_row`, and add to `gain_by_feature`."""
        self._shared.board.fill(0)

        def take_part(member: int) -> None:
            table = self._binned, self._bundled
            _take_part(
                member, *table, self._limits, job, self._sapling, self._shared, *self._own[member], gain_by_feature
            )

        run_all(take_part, range(self._n_members), self._n_members)
        plan = self._shared.plan[0]
        return self._sapling.cut(plan["n_nodes"], plan["n_words"])


def tree_steps(binned: Binned, n_leaves: int) -> int:
    """Roughly the work of one tree: a few passes over the table, and a search of each node's bins."""
    return 3 * binned.columns.size + 4 * min(n_leaves, 64) * len(binned.edges)


@kernel
def _take_part(
    member: int,
    binned: Binned,
    bundled: Bundled,
    limits: Limits,
    job: Job,
    sapling: Sapling,
    shared: _Shared,
    tally: Tally,
    batch: Batch,
    gain_by_feature: Floats,
) -> None:
    n_members, plan, board = len(shared.best), shared.plan[0], shared.board
    phase = 0
    while True:
        if member > 0:
            phase = await_phase(board, phase)
        else:
            if phase == 0:
                _plan_root(sapling, shared)
            elif plan["phase"] == _SEARCH:
                _queue_children(binned, limits, job.rules, sapling, shared)
                _plan_next_split(limits, sapling, shared, gain_by_feature)
            elif plan["phase"] == _FINISH:
                phase = DISMISSED - 1
            else:
                _plan_search(limits, job.feature_seed, shared)
            phase += 1
            announce(board, phase)
        if phase == DISMISSED:
            return

        for turn in range(n_members):
            task = (member + turn) % n_members
            if not claim(board, task, phase):
                continue
            spans = shared.spans[task]
            if plan["phase"] == _SEARCH:
                _complete_histograms(task, bundled, shared, batch)
                _search(task, binned, limits, job, sapling, shared, tally)
            elif plan["phase"] == _FINISH:
                note_leaves(sapling.nodes, plan["n_nodes"], shared.order, spans, job.leaf_of_row)
            else:
                if plan["phase"] == _START:
                    _start_shard(task, limits.row_share, job, shared)
                else:
                    divide_rows(sapling, plan["parent"], binned.columns, shared.order, shared.spare, spans)
                if plan["by_shard"]:
                    clear(shared.partial_histograms[task])
                    rows = shared.order[_training_span(spans, plan["smaller"])]
                    n_bundles = bundled.words.shape[1]
                    add_rows(shared.partial_histograms[task], rows, shared.cells, bundled, 0, n_bundles, batch)
            finish(board, task, phase)
        if member == 0:
            for task in range(n_members):
                await_task(board, task, phase)


@inline
def _share_of(count: int, task: int, n_tasks: int) -> tuple[int, int]:
    return count * task // n_tasks, count * (task + 1) // n_tasks


@inline
def _training_span(spans: Integers, node: int) -> slice:
    return slice(spans[node, 0, 0], spans[node, 0, 1])


@inner
def _plan_root(sapling: Sapling, shared: _Shared) -> None:
    plan = shared.plan[0]
    plan["phase"], plan["smaller"], plan["larger"] = _START, 0, _NO_NODE
    plan["n_nodes"], plan["n_words"], plan["n_queued"] = 1, RESERVED_WORDS, 0
    plan["n_free_slots"] = len(shared.free_slots) - _SPARE_SLOTS
    for place in range(plan["n_free_slots"]):
        shared.free_slots[place] = len(shared.free_slots) - 1 - place
    for feature in range(len(shared.features)):
        shared.features[feature] = feature
        shared.drawn_for[0, feature] = shared.drawn_for[1, feature] = _NO_NODE
    sapling.depths[0], shared.slots[0] = 0, _take_slot(shared, plan, 0)
    plan["by_shard"] = _is_worth_sharding(shared, 1.0)


@inline
def _take_slot(shared: _Shared, plan: Any, spare_slot: int) -> int:
    if plan["n_free_slots"] == 0:
        return spare_slot
    plan["n_free_slots"] -= 1
    return int(shared.free_slots[plan["n_free_slots"]])


@inline
def _is_worth_sharding(shared: _Shared, share_of_rows: float) -> bool:
    """Sums by shard read each row once instead of once a member, but then have to be merged."""
    n_members, size = shared.partial_histograms.shape
    return bool(n_members > 1 and share_of_rows * len(shared.order) * len(shared.features) > 2 * n_members * size)


@inner
def _start_shard(shard: int, row_share: float, job: Job, shared: _Shared) -> None:
    start, stop = _share_of(len(shared.order), shard, len(shared.best))
    own = slice(start, stop)
    quantise(job.gradients[own], job.hessians[own], shared.weights[own], job.units, shared.cells[2 * start :])
    order, riders, n_riders = shared.order[own], shared.spare[own], 0
    for position in range(stop - start):
        row = unsigned(start + position)
        order[unsigned(position - n_riders)] = riders[unsigned(n_riders)] = row
        n_riders += shared.held_out[row] | (row_share < 1 and random_fraction(job.row_seed, row) >= row_share)
    seat_riders(order, riders, start, n_riders, shared.spans[shard])


@inner
def _plan_search(limits: Limits, seed: int, shared: _Shared) -> None:
    plan = shared.plan[0]
    plan["phase"] = _SEARCH
    for child in range(2):
        node = plan["larger"] if child else plan["smaller"]
        for place in range(limits.features_a_node):
            feature = draw_into_place(shared.features, place, seed, node * len(shared.features) + place)
            shared.drawn_for[child, feature] = node


@inner
def _complete_histograms(task: int, bundled: Bundled, shared: _Shared, batch: Batch) -> None:
    plan, n_members = shared.plan[0], len(shared.best)
    first, stop = _share_of(bundled.words.shape[1], task, n_members)
    own = slice(bundled.starts[BUNDLE * first], bundled.starts[BUNDLE * stop])
    for child in range(2):
        node = plan["larger"] if child else plan["smaller"]
        if node == _NO_NODE or first == stop:
            continue
        histogram = shared.histograms[shared.slots[node]]
        if child and plan["subtract"]:
            subtract_histogram(histogram[own], shared.histograms[shared.slots[plan["smaller"]]][own])
            continue
        clear(histogram[own])
        for shard in range(n_members):
            if plan["by_shard"] and not child:
                add_histogram(histogram[own], shared.partial_histograms[shard][own])
            else:
                rows = shared.order[_training_span(shared.spans[shard], node)]
                add_rows(histogram, rows, shared.cells, bundled, first, stop, batch)


@inner
def _search(
    task: int, binned: Binned, limits: Limits, job: Job, sapling: Sapling, shared: _Shared, tally: Tally
) -> None:
    plan, n_features, starts = shared.plan[0], len(shared.features), binned.starts
    first, stop = _share_of((n_features + BUNDLE - 1) // BUNDLE, task, len(shared.best))
    for child in range(2):
        node, best = plan["larger"] if child else plan["smaller"], shared.best[task, child]
        best["gain"] = limits.min_gain
        if node == _NO_NODE:
            continue
        histogram = shared.histograms[shared.slots[node]]
        if node == 0 and first == 0 < stop:
            fill_tally(histogram[: 2 * starts[1]], job.units, tally)
            for channel in range(3):
                shared.sums[0, channel] = tally.totals[channel]
        if node > 0 and shared.sums[node, WEIGHT] < 2 * job.rules.min_leaf_weight:
            continue
        if sapling.depths[node] >= limits.max_depth:
            continue
        for feature in range(BUNDLE * first, min(BUNDLE * stop, n_features)):
            if shared.drawn_for[child, feature] == node:
                count = fill_tally(histogram[2 * starts[feature] : 2 * starts[feature + 1]], job.units, tally)
                if count > 1:
                    levels, width = shared.best_levels[task, child], len(tally.totals)
                    improve_split(tally, count, width, feature, binned.is_category[feature], job.rules, best, levels)


@inner
def _queue_children(binned: Binned, limits: Limits, rules: Rules, sapling: Sapling, shared: _Shared) -> None:
    """Make leaves of the nodes just searched, and queue those that have a split worth making."""
    plan = shared.plan[0]
    for child in range(2):
        node = plan["larger"] if child else plan["smaller"]
        if node == _NO_NODE:
            continue
        make_leaf(sapling.nodes, node)
        sums = shared.sums[node]
        step = -sums[GRADIENT] / (sums[HESSIAN] + rules.l2) if sums[WEIGHT] > 0 else 0.0
        sapling.values[node, 0] = min(max(step, -limits.max_step), limits.max_step)
        sapling.weights[node] = sums[WEIGHT]

        winner = 0  # members hold the features in order, so a tie goes to the earlier feature
        for member in range(len(shared.best)):
            if shared.best[member, child]["gain"] > shared.best[winner, child]["gain"]:
                winner = member
        split = shared.best[winner, child]
        if split["gain"] > limits.min_gain:
            levels = shared.best_levels[winner, child]
            plan["n_words"] = write_rule(sapling, node, split, levels, binned, plan["n_words"])
            for channel in range(3):
                shared.child_sums[node, 0, channel] = split["left"][channel]
                shared.child_sums[node, 1, channel] = split["right"][channel]
            enqueue(sapling.queue, sapling.priorities, plan["n_queued"], node, split["gain"])
            plan["n_queued"] += 1
        elif shared.slots[node] >= _SPARE_SLOTS:
            shared.free_slots[plan["n_free_slots"]] = shared.slots[node]
            plan["n_free_slots"] += 1


@inner
def _plan_next_split(limits: Limits, sapling: Sapling, shared: _Shared, gain_by_feature: Floats) -> None:
    plan = shared.plan[0]
    if plan["n_queued"] == 0 or plan["n_nodes"] == 2 * limits.max_leaves - 1:
        for place in range(plan["n_queued"]):
            make_leaf(sapling.nodes, sapling.queue[place])
        plan["phase"] = _FINISH
        return
    parent, left = dequeue(sapling.queue, sapling.priorities, plan["n_queued"]), plan["n_nodes"]
    plan["n_queued"] -= 1
    plan["n_nodes"] += 2
    sapling.nodes[parent]["child"] = left
    gain_by_feature[sapling.nodes[parent]["feature"]] += sapling.gains[parent]
    for side in range(2):
        sapling.depths[left + side] = sapling.depths[parent] + 1
        for channel in range(3):
            shared.sums[left + side, channel] = shared.child_sums[parent, side, channel]
    right_is_smaller = shared.sums[left + 1, WEIGHT] < shared.sums[left, WEIGHT]
    smaller, larger = left + right_is_smaller, left + 1 - right_is_smaller
    plan["phase"], plan["parent"], plan["smaller"], plan["larger"] = _DIVIDE, parent, smaller, larger
    plan["by_shard"] = _is_worth_sharding(shared, shared.sums[smaller, WEIGHT] / shared.sums[0, WEIGHT])
    plan["subtract"] = shared.slots[parent] >= _SPARE_SLOTS
    shared.slots[smaller] = _take_slot(shared, plan, 0)
    shared.slots[larger] = shared.slots[parent] if plan["subtract"] else _take_slot(shared, plan, 1)
