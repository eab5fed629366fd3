"""The compiled loop that grows part of a CART tree.

A node owns one stretch of the row order, and the same stretch of every feature's sorted entries. A split divides each
stretch and keeps both sides in order, so nothing is sorted twice. Entries name rows by their position in the node, so
all that a node reads lies close together.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from haogua.algorithms.arrays import Floats, Integers, Records, Rows
from haogua.algorithms.data.sampling import draw_into_place
from haogua.algorithms.runtime.jit import inline, inner, kernel, unsigned
from haogua.algorithms.tree.exact.presort import BIN_SHIFT, POSITION_MASK, Ranked, tally_entries
from haogua.algorithms.tree.exact.structure import CANDIDATE, ELIGIBLE, MOST_LEVELS_NOTED, Problem
from haogua.algorithms.tree.histogram.growing import (
    NO_LIMIT,
    Sapling,
    dequeue,
    divide_rows,
    enqueue,
    most_words_a_rule,
    new_sapling,
    write_rule,
)
from haogua.algorithms.tree.histogram.node_totals import Limits, sum_classes, sum_numbers
from haogua.algorithms.tree.histogram.splitting import GRADIENT, SPLIT, WEIGHT, Rules, Tally, improve_split, new_tally
from haogua.algorithms.tree.model.flat import RESERVED_WORDS, Tree, make_leaf

MOST_LEVELS_TRIED_IN_FULL = 8
"""With more than two classes no order of the levels is sure to hold the best subset, so few levels get every subset."""

_FEWEST_ROWS_HANDED_ON = 256
_CELLS_A_CALL = 30_000_000
_N_NODES, _N_EXAMINED, _N_WORDS, _N_QUEUED, _N_SITES, _N_NOTED = range(6)


class CartSettings(NamedTuple):
    limits: Limits
    rules: Rules
    min_entropy: float
    seed: int


class Part(NamedTuple):
    """Thresholds are still the last values that go left, and `uppers` the first that go right."""

    tree: Tree
    uppers: Floats
    variances: Floats
    site_nodes: Integers
    """The leaves that are left for others to grow."""
    sites: Integers
    """For each of those: where its rows start and stop, and its depth."""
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
    variances: Floats
    site_nodes: Integers
    candidates: Records
    candidate_uppers: Floats


def grow_part(
    problem: Problem,
    ranked: Ranked,
    order: Rows,
    settings: CartSettings,
    site: tuple[int, ...],
    most_rows_handed_on: int,
    n_candidates: int,
) -> Part:
    """Grow the subtree of one site, all but the nodes small enough to hand on, and note the first candidates."""
    (start, stop, depth), binned, limits = site, ranked.binned, settings.limits
    n_rows, n_outputs, rule_words = stop - start, max(1, problem.n_classes), most_words_a_rule(binned)
    most_leaves = min(limits.max_leaves, n_rows, 2 ** min(limits.max_depth - depth, 62))
    most_bins = min(n_rows, int(np.diff(binned.starts).max()))
    sapling = new_sapling(most_leaves, RESERVED_WORDS + 64 * rule_words, n_outputs)
    scratch = _Scratch(
        counters=np.array([1, 0, RESERVED_WORDS, 0, 0, 0], np.int64),
        spans=np.empty((2 * most_leaves, 2, 2), np.int64),
        spare_rows=np.empty(n_rows, np.uint32),
        spare_entries=np.empty(n_rows, np.int64),
        new_positions=np.empty(n_rows, np.uint32),
        features=np.arange(len(binned.columns), dtype=np.int64),
        effects=np.empty(2 * n_rows),
        class_places=np.empty(problem.n_classes, np.int64),
        best=np.zeros(2, SPLIT),
        levels=np.empty(most_bins + 1, np.int64),
        uppers=np.zeros(2 * most_leaves),
        variances=np.zeros(2 * most_leaves),
        site_nodes=np.empty(n_rows // _FEWEST_ROWS_HANDED_ON, np.int64),
        candidates=np.zeros(n_candidates, CANDIDATE),
        candidate_uppers=np.zeros(n_candidates),
    )
    scratch.spans[0], sapling.depths[0] = [(0, n_rows), (0, 0)], depth
    rows = order[start:stop], start, problem.y, problem.weights, problem.n_classes
    tallies = new_tally(most_bins, n_outputs), new_tally(2, n_outputs)
    while not _grow(ranked, *rows, settings, most_rows_handed_on, rule_words, sapling, scratch, *tallies):
        if scratch.counters[_N_WORDS] + 2 * rule_words > len(sapling.subsets):
            sapling = sapling._replace(subsets=np.tile(sapling.subsets, 2))
    n_nodes, _, n_words, _, n_sites, n_noted = scratch.counters
    site_nodes = scratch.site_nodes[:n_sites]
    return Part(
        sapling.cut(n_nodes, n_words),
        scratch.uppers[:n_nodes],
        scratch.variances[:n_nodes],
        site_nodes,
        np.column_stack([start + scratch.spans[site_nodes, 0], sapling.depths[site_nodes]]),
        scratch.candidates[:n_noted],
        scratch.candidate_uppers[:n_noted],
    )


@kernel
def _grow(
    ranked: Ranked,
    order: Rows,
    offset: int,
    y: Floats,
    weights: Floats,
    n_classes: int,
    settings: CartSettings,
    most_rows_handed_on: int,
    rule_words: int,
    sapling: Sapling,
    scratch: _Scratch,
    tally: Tally,
    pair: Tally,
) -> bool:
    """Return whether the part is finished. If not, call again, with more words for subsets if they ran short."""
    nodes, spans, counters, best, limits = (
        sapling.nodes,
        scratch.spans,
        scratch.counters,
        scratch.best[0],
        settings.limits,
    )
    n_cells = 0
    while n_cells < _CELLS_A_CALL and counters[_N_WORDS] + 2 * rule_words <= len(sapling.subsets):
        for node in range(counters[_N_EXAMINED], counters[_N_NODES]):
            make_leaf(nodes, node)
            rows, value = order[spans[node, 0, 0] : spans[node, 0, 1]], sapling.values[node]
            if n_classes:
                criterion = settings.rules.criterion
                width = sum_classes(rows, y, weights, criterion, value, scratch.effects, scratch.class_places, tally)
                width *= settings.min_entropy == 0 or _entropy(value) > settings.min_entropy
            else:
                width = sum_numbers(rows, y, weights, value, scratch.effects, tally)
                scratch.variances[node] = _squared_error(rows, y, weights, value[0]) / tally.totals[WEIGHT]
            weight = sapling.weights[node] = tally.totals[WEIGHT]
            if width == 0 or weight < limits.min_split_weight or sapling.depths[node] >= limits.max_depth:
                continue
            if _FEWEST_ROWS_HANDED_ON <= len(rows) <= most_rows_handed_on:
                scratch.site_nodes[counters[_N_SITES]] = node
                counters[_N_SITES] += 1
                continue

            start, stop = offset + spans[node, 0, 0], offset + spans[node, 0, 1]
            factor = 2.0 if n_classes and width == GRADIENT + 1 else 1.0  # the other class gains as much
            _search_node(ranked, start, stop, node, width, factor / weight, settings, scratch, tally, pair)
            n_cells += len(rows) * len(scratch.features)
            if factor * best["gain"] > limits.min_gain:
                best["bin_threshold"], scratch.uppers[node] = _neighbours(ranked, start, stop, best)
                counters[_N_WORDS] = write_rule(sapling, node, best, scratch.levels, ranked.binned, counters[_N_WORDS])
                priority = factor * best["gain"]
                if limits.max_leaves == NO_LIMIT:  # level by level for the notes, and else depth first for the cache
                    priority = float(-node if len(scratch.candidates) else node)
                enqueue(sapling.queue, sapling.priorities, counters[_N_QUEUED], node, priority)
                counters[_N_QUEUED] += 1

        left = counters[_N_EXAMINED] = counters[_N_NODES]
        if counters[_N_QUEUED] == 0 or left // 2 + 1 == limits.max_leaves:
            for place in range(counters[_N_QUEUED]):
                make_leaf(nodes, sapling.queue[place])
            return True
        parent = dequeue(sapling.queue, sapling.priorities, counters[_N_QUEUED])
        counters[_N_QUEUED] -= 1
        counters[_N_NODES] += 2
        nodes[parent]["child"] = left
        sapling.depths[left] = sapling.depths[left + 1] = sapling.depths[parent] + 1
        start, stop = spans[parent, 0, 0], spans[parent, 0, 1]
        for position in range(stop - start):
            scratch.new_positions[position] = order[unsigned(start + position)]
        divide_rows(sapling, parent, ranked.binned.columns, order, scratch.spare_rows, spans)
        if sapling.depths[left] < limits.max_depth and stop - start > 2:
            n_left = spans[left, 0, 1] - start
            _find_new_positions(order[start:stop], n_left, scratch.new_positions)
            for feature in range(len(ranked.entries)):
                entries = ranked.entries[feature][offset + start : offset + stop]
                _divide_entries(entries, n_left, scratch.new_positions, scratch.spare_entries)
    return False


@inner
def _search_node(
    ranked: Ranked,
    start: int,
    stop: int,
    node: int,
    width: int,
    gain_scale: float,
    settings: CartSettings,
    scratch: _Scratch,
    tally: Tally,
    pair: Tally,
) -> None:
    """Leave the node's best split in `scratch.best`. While there is room, note each feature's own best too."""
    best, features, quota = scratch.best[0], scratch.features, settings.limits.features_a_node
    is_noted = scratch.counters[_N_NOTED] + len(features) <= len(scratch.candidates)
    best["gain"], winner, winning_gain = -np.inf, -1, -np.inf
    for place in range(len(features)):
        if place >= quota and winner >= 0:  # like scikit-learn, go on past the quota until some feature can split
            break
        feature = place
        if quota < len(features):
            feature = draw_into_place(features, place, settings.seed + start, node * len(features) + place)
        if is_noted:
            best["gain"] = -np.inf
        entries, is_category = ranked.entries[feature][start:stop], ranked.binned.is_category[feature]
        _search_feature(entries, width, feature, is_category, settings.rules, scratch, tally, pair)
        if best["gain"] > winning_gain:
            winner, winning_gain = feature, best["gain"]
        if is_noted:
            _note_candidate(ranked, start, stop, node, feature, gain_scale, scratch)
    if is_noted and winner >= 0:
        best["gain"] = -np.inf
        entries, is_category = ranked.entries[winner][start:stop], ranked.binned.is_category[winner]
        _search_feature(entries, width, winner, is_category, settings.rules, scratch, tally, pair)


@inner
def _search_feature(
    entries: Integers,
    width: int,
    feature: int,
    is_category: bool,
    rules: Rules,
    scratch: _Scratch,
    tally: Tally,
    pair: Tally,
) -> None:
    if entries[0] >> BIN_SHIFT == entries[len(entries) - 1] >> BIN_SHIFT:
        return
    count = tally_entries(entries, scratch.effects, width, tally)
    if is_category and width > GRADIENT + 2 and count <= MOST_LEVELS_TRIED_IN_FULL:
        _try_every_subset(tally, count, width, feature, rules, scratch.best, scratch.levels, pair)
    else:
        improve_split(tally, count, width, feature, is_category, rules, scratch.best[0], scratch.levels)


@inner
def _try_every_subset(
    tally: Tally, count: int, width: int, feature: int, rules: Rules, splits: Records, levels: Integers, pair: Tally
) -> None:
    """Score each subset as a tally of two bins. As in `improve_split`, the lighter side goes right."""
    best, trial = splits[0], splits[1]
    trial["gain"], pair.bins[0], pair.bins[1], chosen = best["gain"], 1, 2, 0
    for subset in range(1, 1 << count - 1):
        for channel in range(width):
            pair.sums[0, channel] = pair.sums[1, channel] = 0.0
            pair.totals[channel] = tally.totals[channel]
        for level in range(count):
            for channel in range(width):
                pair.sums[subset >> level & 1, channel] += tally.sums[level, channel]
        improve_split(pair, 2, width, feature, False, rules, trial, levels)
        if trial["gain"] > best["gain"]:
            best["gain"], chosen = trial["gain"], ~subset if pair.sums[1, WEIGHT] > pair.sums[0, WEIGHT] else subset
    if chosen:
        best["feature"], best["n_right_levels"] = feature, 0
        for level in range(count):
            if chosen >> level & 1:
                levels[best["n_right_levels"]] = tally.bins[level]
                best["n_right_levels"] += 1


@inner
def _note_candidate(
    ranked: Ranked, start: int, stop: int, node: int, feature: int, gain_scale: float, scratch: _Scratch
) -> None:
    best, place = scratch.best[0], scratch.counters[_N_NOTED]
    candidate = scratch.candidates[place]
    scratch.counters[_N_NOTED] += 1
    candidate["node"], candidate["feature"], candidate["threshold"] = node, feature, np.nan
    if best["gain"] == -np.inf:
        return
    candidate["standing"], candidate["gain"] = ELIGIBLE, max(best["gain"] * gain_scale, 0.0)
    if ranked.binned.is_category[feature]:
        candidate["n_levels"] = best["n_right_levels"]
        for position in range(min(best["n_right_levels"], MOST_LEVELS_NOTED)):
            candidate["levels"][position] = scratch.levels[position]
    else:
        last_left, scratch.candidate_uppers[place] = _neighbours(ranked, start, stop, best)
        candidate["threshold"] = ranked.binned.edges[ranked.binned.starts[feature] + last_left]
        candidate["missing_right"] = best["missing_right"]


@inner
def _neighbours(ranked: Ranked, start: int, stop: int, split: Any) -> tuple[int, float]:
    """The node's last bin that goes left at a threshold, and its first value that goes right."""
    entries, feature = ranked.entries[split["feature"]], split["feature"]
    last, first = start, stop - 1
    while first - last > 1:
        middle = (last + first) // 2
        if entries[middle] >> BIN_SHIFT <= split["bin_threshold"]:
            last = middle
        else:
            first = middle
    return entries[last] >> BIN_SHIFT, ranked.binned.edges[
        ranked.binned.starts[feature] + (entries[first] >> BIN_SHIFT)
    ]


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
