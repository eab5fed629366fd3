"""The compiled loop that grows a CART subtree by exact greedy search on presorted features.

A node owns one range of the row order, and the same range of every feature's sorted entries. A split partitions each
range stably, so nothing is sorted twice. Entries refer to rows by their position in the node, for cache locality.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from haogua.algorithms.arrays import Floats, Integers, Records, Rows
from haogua.algorithms.data.sampling import draw_into_place, random_bits
from haogua.algorithms.runtime.jit import inline, inner, kernel, unsigned
from haogua.algorithms.tree.exact.presort import BIN_SHIFT, POSITION_MASK, RankedTable, build_histogram
from haogua.algorithms.tree.exact.row_scan import (
    RowScan,
    ScanParams,
    bound_children,
    keep_middle,
    load_node,
    new_row_scan,
    scan_levels,
    scan_thresholds,
)
from haogua.algorithms.tree.exact.structure import CANDIDATE, ELIGIBLE, MAX_RECORDED_LEVELS, TreeData
from haogua.algorithms.tree.histogram.growing import (
    NO_LIMIT,
    TreeBuffer,
    dequeue,
    divide_rows,
    enqueue,
    max_words_per_split,
    new_tree_buffer,
    write_split,
)
from haogua.algorithms.tree.histogram.node_totals import GrowthLimits, sum_classes, sum_targets
from haogua.algorithms.tree.histogram.splitting import (
    GRADIENT,
    SPLIT,
    WEIGHT,
    FeatureHistogram,
    SplitConstraints,
    improve_split,
    new_feature_histogram,
)
from haogua.algorithms.tree.model.flat import RESERVED_WORDS, Tree, make_leaf

MAX_EXHAUSTIVE_LEVELS = 8
"""With over two classes, no ordering of levels is sure to hold the best subset. Up to this many, all are tried."""

_MIN_DEFERRED_ROWS = 256
_CELLS_PER_CALL = 30_000_000
_N_NODES, _N_EXAMINED, _N_WORDS, _N_QUEUED, _N_DEFERRED, _N_RECORDED = range(6)


class CartParams(NamedTuple):
    limits: GrowthLimits
    rules: SplitConstraints
    min_entropy: float
    seed: int
    scan: ScanParams | None = None
    """Set where the search is that of row_scan.py. Otherwise Numba compiles none of it."""


class Subtree(NamedTuple):
    """A grown subtree. Its thresholds are still the last values that go left, and `uppers` the first that go right."""

    tree: Tree
    uppers: Floats
    impurities: Floats
    """For regression only."""
    row_counts: Integers
    bounds: Floats
    """Each node's lowest and highest allowed prediction. The tree's values are not yet clipped to them."""
    deferred_nodes: Integers
    """The leaves whose growth is deferred to other tasks."""
    deferred: Integers
    """For each deferred node: the start and stop of its rows, and its depth."""
    candidates: Records
    candidate_uppers: Floats


class _Scratch(NamedTuple):
    counters: Integers
    spans: Integers
    spare_rows: Rows
    spare_entries: Integers
    new_positions: Rows
    features: Integers
    effects: Floats
    class_places: Integers
    best: Records
    """The best split so far, and room for one on trial."""
    levels: Integers
    uppers: Floats
    impurities: Floats
    deferred_nodes: Integers
    candidates: Records
    candidate_uppers: Floats


def grow_subtree(
    problem: TreeData,
    ranked: RankedTable,
    order: Rows,
    params: CartParams,
    target_ranks: Integers,
    span: tuple[int, ...],
    bounds: Floats,
    max_deferred_rows: int,
    n_candidates: int,
) -> Subtree:
    """Grow a subtree, deferring nodes that are small enough, and record its first `n_candidates` candidate splits."""
    (start, stop, depth), binned, limits = span, ranked.binned, params.limits
    n_rows, n_outputs, rule_words = stop - start, max(1, problem.n_classes), max_words_per_split(binned)
    max_leaves = min(limits.max_leaves, n_rows, 2 ** min(limits.max_depth - depth, 62))
    max_bins = min(n_rows, int(np.diff(binned.starts).max()))
    buffer = new_tree_buffer(max_leaves, RESERVED_WORDS + 64 * rule_words, n_outputs)
    scratch = _Scratch(
        counters=np.array([1, 0, RESERVED_WORDS, 0, 0, 0], np.int64),
        spans=np.empty((2 * max_leaves, 2, 2), np.int64),
        spare_rows=np.empty(n_rows, np.uint32),
        spare_entries=np.empty(n_rows, np.int64),
        new_positions=np.empty(n_rows, np.uint32),
        features=np.arange(len(binned.columns), dtype=np.int64),
        effects=np.empty(2 * n_rows),
        class_places=np.empty(problem.n_classes, np.int64),
        best=np.zeros(2, SPLIT),
        levels=np.empty(max_bins + 1, np.int64),
        uppers=np.zeros(2 * max_leaves),
        impurities=np.zeros(2 * max_leaves),
        deferred_nodes=np.empty(n_rows // _MIN_DEFERRED_ROWS, np.int64),
        candidates=np.zeros(n_candidates, CANDIDATE),
        candidate_uppers=np.zeros(n_candidates),
    )
    scratch.spans[0], buffer.depths[0] = [(0, n_rows), (0, 0)], depth
    rows = order[start:stop], start, problem.y, problem.weights, problem.n_classes
    histograms = new_feature_histogram(max_bins, n_outputs), new_feature_histogram(2, n_outputs)
    scan = None
    if params.scan:
        sizes = n_rows, 2 * max_leaves, problem.n_classes
        scan = new_row_scan(params.scan, params.rules.min_leaf_weight, target_ranks, *sizes)
        scan.bounds[0] = bounds
    while not _grow(ranked, *rows, params, max_deferred_rows, rule_words, buffer, scratch, *histograms, scan):
        if scratch.counters[_N_WORDS] + 2 * rule_words > len(buffer.subsets):
            buffer = buffer._replace(subsets=np.tile(buffer.subsets, 2))
    n_nodes, _, n_words, _, n_deferred, n_recorded = scratch.counters
    deferred_nodes = scratch.deferred_nodes[:n_deferred]
    return Subtree(
        buffer.cut(n_nodes, n_words),
        scratch.uppers[:n_nodes],
        scratch.impurities[:n_nodes],
        scratch.spans[:n_nodes, 0, 1] - scratch.spans[:n_nodes, 0, 0],
        scan.bounds[:n_nodes] if scan else np.broadcast_to(bounds, (n_nodes, 2)),
        deferred_nodes,
        np.column_stack([start + scratch.spans[deferred_nodes, 0], buffer.depths[deferred_nodes]]),
        scratch.candidates[:n_recorded],
        scratch.candidate_uppers[:n_recorded],
    )


@kernel
def _grow(
    ranked: RankedTable,
    order: Rows,
    offset: int,
    y: Floats,
    weights: Floats,
    n_classes: int,
    params: CartParams,
    max_deferred_rows: int,
    rule_words: int,
    buffer: TreeBuffer,
    scratch: _Scratch,
    hist: FeatureHistogram,
    pair: FeatureHistogram,
    scan: RowScan | None,
) -> bool:
    """Return whether the subtree is finished. If not, call again, after enlarging `subsets` if it is full."""
    nodes, spans, counters = buffer.nodes, scratch.spans, scratch.counters
    best, limits = scratch.best[0], params.limits
    n_cells = 0
    while n_cells < _CELLS_PER_CALL and counters[_N_WORDS] + 2 * rule_words <= len(buffer.subsets):
        for node in range(counters[_N_EXAMINED], counters[_N_NODES]):
            make_leaf(nodes, node)
            rows, value = order[spans[node, 0, 0] : spans[node, 0, 1]], buffer.values[node]
            if n_classes:
                criterion = params.rules.criterion
                width = sum_classes(rows, y, weights, criterion, value, scratch.effects, scratch.class_places, hist)
                width *= params.min_entropy == 0 or _entropy(value) > params.min_entropy
            else:
                width = sum_targets(rows, y, weights, value, scratch.effects, hist)
                scratch.impurities[node] = _squared_error(rows, y, weights, value[0]) / hist.totals[WEIGHT]
            weight = buffer.weights[node] = hist.totals[WEIGHT]
            if scan is not None:  # noqa: SIM102 (Numba removes a branch only on this test alone)
                if width:
                    scratch.impurities[node] = load_node(scan, node, rows, y, weights, value, scratch.impurities[node])
            if width == 0 or weight < limits.min_split_weight or buffer.depths[node] >= limits.max_depth:
                continue
            if _MIN_DEFERRED_ROWS <= len(rows) <= max_deferred_rows:
                scratch.deferred_nodes[counters[_N_DEFERRED]] = node
                counters[_N_DEFERRED] += 1
                continue

            start, stop = offset + spans[node, 0, 0], offset + spans[node, 0, 1]
            factor = 2.0 if n_classes and width == GRADIENT + 1 else 1.0  # the other class gains as much
            if scan is not None:
                factor = 1.0
            _search_node(ranked, start, stop, node, width, factor / weight, params, scratch, hist, pair, scan)
            n_cells += len(rows) * len(scratch.features)
            if factor * best["gain"] > limits.min_gain:
                best["bin_threshold"], scratch.uppers[node] = _cut_bounds(ranked, start, stop, best)
                counters[_N_WORDS] = write_split(buffer, node, best, scratch.levels, ranked.binned, counters[_N_WORDS])
                if scan is not None:
                    keep_middle(scan, node, best)
                priority = factor * best["gain"]
                if limits.max_leaves == NO_LIMIT:  # breadth-first to record candidates, else depth-first for locality
                    priority = float(-node if len(scratch.candidates) else node)
                enqueue(buffer.queue, buffer.priorities, counters[_N_QUEUED], node, priority)
                counters[_N_QUEUED] += 1

        left = counters[_N_EXAMINED] = counters[_N_NODES]
        if counters[_N_QUEUED] == 0 or left // 2 + 1 == limits.max_leaves:
            for place in range(counters[_N_QUEUED]):
                make_leaf(nodes, buffer.queue[place])
            return True
        parent = dequeue(buffer.queue, buffer.priorities, counters[_N_QUEUED])
        counters[_N_QUEUED] -= 1
        counters[_N_NODES] += 2
        nodes[parent]["child"] = left
        buffer.depths[left] = buffer.depths[left + 1] = buffer.depths[parent] + 1
        if scan is not None:
            bound_children(scan, parent, left, nodes[parent]["feature"])
        start, stop = spans[parent, 0, 0], spans[parent, 0, 1]
        for position in range(stop - start):
            scratch.new_positions[position] = order[unsigned(start + position)]
        divide_rows(buffer, parent, ranked.binned.columns, order, scratch.spare_rows, spans)
        if buffer.depths[left] < limits.max_depth and stop - start > 2:
            n_left = spans[left, 0, 1] - start
            _find_new_positions(order[start:stop], n_left, scratch.new_positions)
            for feature in range(len(ranked.entries)):
                entries = ranked.entries[feature][offset + start : offset + stop]
                _divide_entries(entries, n_left, scratch.new_positions, scratch.spare_entries)
    return False


@inner
def _search_node(
    ranked: RankedTable,
    start: int,
    stop: int,
    node: int,
    width: int,
    gain_scale: float,
    params: CartParams,
    scratch: _Scratch,
    hist: FeatureHistogram,
    pair: FeatureHistogram,
    scan: RowScan | None,
) -> None:
    """Leave the node's best split in `scratch.best`. While there is room, record each feature's best too."""
    best, features, quota = scratch.best[0], scratch.features, params.limits.max_features
    is_recorded = scratch.counters[_N_RECORDED] + len(features) <= len(scratch.candidates)
    best["gain"], winner, winning_gain = -np.inf, -1, -np.inf
    for place in range(len(features)):
        if place >= quota and winner >= 0:  # like scikit-learn, go on past the quota until some feature can split
            break
        feature = place
        if quota < len(features):
            feature = draw_into_place(features, place, params.seed + start, node * len(features) + place)
        if is_recorded:
            best["gain"] = -np.inf
        _search_feature(ranked, start, stop, node, width, feature, params, scratch, hist, pair, scan)
        if best["gain"] > winning_gain:
            winner, winning_gain = feature, best["gain"]
        if is_recorded:
            _record_candidate(ranked, start, stop, node, feature, gain_scale, scratch)
    if is_recorded and winner >= 0:
        best["gain"] = -np.inf
        _search_feature(ranked, start, stop, node, width, winner, params, scratch, hist, pair, scan)


@inner
def _search_feature(
    ranked: RankedTable,
    start: int,
    stop: int,
    node: int,
    width: int,
    feature: int,
    params: CartParams,
    scratch: _Scratch,
    hist: FeatureHistogram,
    pair: FeatureHistogram,
    scan: RowScan | None,
) -> None:
    entries, is_category, rules = ranked.entries[feature][start:stop], ranked.binned.is_category[feature], params.rules
    if entries[0] >> BIN_SHIFT == entries[len(entries) - 1] >> BIN_SHIFT:
        return
    if scan is not None:
        seed = random_bits(random_bits(params.seed, start), node * len(scratch.features) + feature)
        if is_category:
            scan_levels(scan, entries, feature, seed, scratch.best[0], scratch.levels)
        else:
            edges = ranked.binned.edges[ranked.binned.starts[feature] :]
            scan_thresholds(scan, entries, edges, feature, seed, scratch.best[0])
        return
    count = build_histogram(entries, scratch.effects, width, hist)
    if is_category and width > GRADIENT + 2 and count <= MAX_EXHAUSTIVE_LEVELS:
        _try_every_subset(hist, count, width, feature, rules, scratch.best, scratch.levels, pair)
    else:
        improve_split(hist, count, width, feature, is_category, rules, scratch.best[0], scratch.levels)


@inner
def _try_every_subset(
    hist: FeatureHistogram,
    count: int,
    width: int,
    feature: int,
    rules: SplitConstraints,
    splits: Records,
    levels: Integers,
    pair: FeatureHistogram,
) -> None:
    """Score each subset as a histogram of two bins. As in `improve_split`, the lighter side goes right."""
    best, trial = splits[0], splits[1]
    trial["gain"], pair.bins[0], pair.bins[1], chosen = best["gain"], 1, 2, 0
    for subset in range(1, 1 << count - 1):
        for channel in range(width):
            pair.sums[0, channel] = pair.sums[1, channel] = 0.0
            pair.totals[channel] = hist.totals[channel]
        for level in range(count):
            for channel in range(width):
                pair.sums[subset >> level & 1, channel] += hist.sums[level, channel]
        improve_split(pair, 2, width, feature, False, rules, trial, levels)
        if trial["gain"] > best["gain"]:
            best["gain"], chosen = trial["gain"], ~subset if pair.sums[1, WEIGHT] > pair.sums[0, WEIGHT] else subset
    if chosen:
        best["feature"], best["n_right_levels"] = feature, 0
        for level in range(count):
            if chosen >> level & 1:
                levels[best["n_right_levels"]] = hist.bins[level]
                best["n_right_levels"] += 1


@inner
def _record_candidate(
    ranked: RankedTable, start: int, stop: int, node: int, feature: int, gain_scale: float, scratch: _Scratch
) -> None:
    best, place = scratch.best[0], scratch.counters[_N_RECORDED]
    candidate = scratch.candidates[place]
    scratch.counters[_N_RECORDED] += 1
    candidate["node"], candidate["feature"], candidate["threshold"] = node, feature, np.nan
    if best["gain"] == -np.inf:
        return
    candidate["standing"], candidate["gain"] = ELIGIBLE, max(best["gain"] * gain_scale, 0.0)
    if ranked.binned.is_category[feature]:
        candidate["n_levels"] = best["n_right_levels"]
        for position in range(min(best["n_right_levels"], MAX_RECORDED_LEVELS)):
            candidate["levels"][position] = scratch.levels[position]
    else:
        last_left, scratch.candidate_uppers[place] = _cut_bounds(ranked, start, stop, best)
        candidate["threshold"] = ranked.binned.edges[ranked.binned.starts[feature] + last_left]
        candidate["missing_right"] = best["missing_right"]


@inner
def _cut_bounds(ranked: RankedTable, start: int, stop: int, split: Any) -> tuple[int, float]:
    """The node's last bin on the left of a threshold, and its first value on the right."""
    entries, feature = ranked.entries[split["feature"]], split["feature"]
    last, first = start, stop - 1
    while first - last > 1:
        middle = (last + first) // 2
        if entries[middle] >> BIN_SHIFT <= split["bin_threshold"]:
            last = middle
        else:
            first = middle
    upper = ranked.binned.edges[ranked.binned.starts[feature] + (entries[first] >> BIN_SHIFT)]
    return entries[last] >> BIN_SHIFT, upper


@inner
def _find_new_positions(divided_rows: Rows, n_left: int, places: Rows) -> None:
    """`places` holds the rows in their old order, and gets the position of each among `divided_rows`."""
    left = 0
    for position in range(len(divided_rows)):
        goes_left = (left < n_left) & (divided_rows[unsigned(left)] == places[position])
        places[position] = left if goes_left else n_left + position - left
        left += goes_left


@inner
def _divide_entries(entries: Integers, n_left: int, new_positions: Rows, spare: Integers) -> None:
    """Like `partition`, and each entry gets its position in the child."""
    n_right = 0
    for position in range(len(entries)):
        entry = entries[position]
        place = new_positions[unsigned(entry & POSITION_MASK)] - n_left
        moved = entry & ~POSITION_MASK | place + (n_left & place >> 63)
        entries[unsigned(position - n_right)] = spare[unsigned(n_right)] = moved
        n_right += place >= 0
    right = entries[n_left:]
    for position in range(n_right):
        right[position] = spare[position]


@inline
def _entropy(shares: Floats) -> float:
    bits = 0.0
    for share in shares:
        bits -= share * math.log2(share) if share > 0 else 0.0
    return bits


@inner
def _squared_error(rows: Rows, y: Floats, weights: Floats, mean: float) -> float:
    total = 0.0
    for row in rows:
        total += weights[row] * (y[row] - mean) * (y[row] - mean)
    return total
