"""Sharing k votes among a query's neighbours, nearest first. Those tied at the k-th distance share what is left."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from haogua.algorithms.arrays import Flags, Floats, Integers
from haogua.algorithms.runtime.intrinsics import prefetch
from haogua.algorithms.runtime.jit import inline, kernel, unsigned
from haogua.algorithms.runtime.threads import blocks, run_all, threads_for

TIE_TOL = 1e-9
_QUERIES_AHEAD = 4
_NEIGHBOURS_PER_TASK, _STEPS_PER_NEIGHBOUR = 50_000, 5


class NeighborBatch(NamedTuple):
    """For a batch of queries, their nearest distinct points."""

    queries: Integers
    distances: Floats
    ids: Integers
    weights: Floats


class Votes(NamedTuple):
    shares: Floats
    """The share of the vote for each unit of sample weight, at each neighbour."""
    sums: Floats
    """For each query, the neighbours' totals times their shares."""


def weigh_neighbours(batch: NeighborBatch, weights: Floats, n_votes: Floats, n_threads: int) -> Flags:
    """Fill in the batch's weights, and tell for each query whether it has every neighbour that votes, ties included."""
    is_complete = np.empty(len(n_votes), bool)
    _over_queries(lambda own: _weigh(batch, weights, n_votes, is_complete, own.start, own.stop), batch, n_threads)
    return is_complete


def count_votes(batch: NeighborBatch, totals: csr_array, k: int, by_distance: bool, n_threads: int) -> Votes:
    votes = Votes(np.empty(batch.ids.shape), np.zeros((len(batch.ids), totals.shape[1])))
    table = np.asarray(totals.indptr, np.int64), np.asarray(totals.indices, np.int64), totals.data
    _over_queries(
        lambda own: _count(batch, *table, float(k), by_distance, votes, own.start, own.stop), batch, n_threads
    )
    return votes


def _over_queries(task: Callable[[slice], None], batch: NeighborBatch, n_threads: int) -> None:
    parts = blocks(len(batch.ids), 1 + _NEIGHBOURS_PER_TASK // batch.ids.shape[1])
    run_all(task, parts, threads_for(_STEPS_PER_NEIGHBOUR * batch.ids.size, n_threads))


@kernel
def _weigh(batch: NeighborBatch, weights: Floats, n_votes: Floats, is_complete: Flags, start: int, stop: int) -> None:
    width = batch.ids.shape[1]
    for query in range(start, stop):
        for place in range(width):
            batch.weights[query, place] = weights[unsigned(batch.ids[query, place])]
    for query in range(start, stop):
        kth = _kth_distance(batch, query, n_votes[query])
        is_complete[query] = batch.distances[query, width - 1] > kth * (1 + TIE_TOL)


@kernel
def _count(
    batch: NeighborBatch,
    starts: Integers,
    outputs: Integers,
    amounts: Floats,
    k: float,
    by_distance: bool,
    votes: Votes,
    start: int,
    stop: int,
) -> None:
    for query in range(start, stop):
        _share(batch, query, k, by_distance, votes.shares[query])
        for place in range(batch.ids.shape[1]):
            # The neighbours' totals lie far apart in memory.
            prefetch(starts, batch.ids[min(query + 2 * _QUERIES_AHEAD, stop - 1), place])
            coming = starts[unsigned(batch.ids[min(query + _QUERIES_AHEAD, stop - 1), place])]
            prefetch(outputs, coming)
            prefetch(amounts, coming)
            share, point = votes.shares[query, place], batch.ids[query, place]
            for entry in range(starts[unsigned(point)], starts[unsigned(point + 1)]):
                votes.sums[query, unsigned(outputs[unsigned(entry)])] += share * amounts[unsigned(entry)]


@inline
def _share(batch: NeighborBatch, query: int, k: float, by_distance: bool, shares: Floats) -> None:
    distances, weights, kth = batch.distances[query], batch.weights[query], _kth_distance(batch, query, k)
    low, high, taken, sharing = kth * (1 - TIE_TOL), kth * (1 + TIE_TOL), 0.0, 0.0
    for place in range(len(shares)):
        if distances[place] < low:
            taken += weights[place]
        elif distances[place] <= high:
            sharing += weights[place]
    tied_share, nearest, total = (k - taken) / max(sharing, k - taken), np.inf, 0.0
    for place in range(len(shares)):
        distance, share = distances[place], 0.0
        if weights[place] > 0 and distance <= high:
            share, nearest = 1.0 if distance < low else tied_share, min(nearest, distance)
            if by_distance and distance > nearest:
                share *= nearest / distance  # in proportion to 1 / distance, so rows at distance 0 take the whole vote
        shares[place] = share
        total += share * weights[place]
    if total > 0:
        for place in range(len(shares)):
            shares[place] /= total


@inline
def _kth_distance(batch: NeighborBatch, query: int, k: float) -> float:
    last, total = 0, 0.0
    for place in range(batch.ids.shape[1] - 1):
        total += batch.weights[query, place]
        last += total < k * (1 - TIE_TOL)
    return float(batch.distances[query, last])
