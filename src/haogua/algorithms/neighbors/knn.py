"""The k-nearest-neighbour rule (Cover and Hart, 1967).

There are k votes. A row takes as many as its weight, nearest first, and the rows tied at the last distance share the
votes that are left, so the order of the table never matters. Rows that are copies of each other stand at one site.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from haogua.algorithms.arrays import Floats, Integers, Matrix, require, require_finite
from haogua.algorithms.data.duplicates import group_copies
from haogua.algorithms.data.splits import Relations, Split
from haogua.algorithms.neighbors.search import Index, Method
from haogua.algorithms.neighbors.space import Space
from haogua.algorithms.runtime.threads import blocks

_TIED, _DECIMALS = 1e-9, 12
_NEIGHBOURS_A_BLOCK = 1_000_000
_CANDIDATES = np.array([*range(1, 21), 25, 30, 40, 50, 75, 100])
_MOST_PROBES = 10_000
_FOLDS = 5


class Sites(NamedTuple):
    search: Index
    examples: Integers
    """A row at each site."""
    of_row: Integers
    weights: Floats
    totals: csr_array
    """Sites by outputs: the weight of each class, or the weighted sum of the target."""


class Poll(NamedTuple):
    """For some of the queries, enough of the nearest sites to fill k votes, ties included."""

    queries: Integers
    distances: Floats
    sites: Integers
    weights: Floats


@dataclass(frozen=True)
class ErrorByK:
    """The error rate or mean squared error on training rows, each left out in turn, or else with its fold."""

    ks: Integers
    errors: Floats
    n_probes: int
    by_folds: bool = False

    @property
    def best(self) -> int:
        """Of several that are equally good, the middle one."""
        tied = self.ks[self.errors <= self.errors.min() * (1 + _TIED)]
        return int(tied[len(tied) // 2])


@dataclass(frozen=True)
class Voters:
    space: Space
    values: Floats
    y: Floats
    weights: Floats
    row_numbers: Integers
    """Each row's position in the user's table."""
    n_classes: int
    k: int
    by_distance: bool
    method: Method
    leaf_size: int
    error_by_k: ErrorByK | None = None

    @cached_property
    def sites(self) -> Sites:
        examples, of_row = group_copies(self.values)
        outputs = self.y.astype(np.int64) if self.n_classes else np.zeros_like(of_row)
        amounts = self.weights if self.n_classes else self.weights * self.y
        totals = csr_array((amounts, (of_row, outputs)), shape=(len(examples), max(1, self.n_classes)))
        weights = np.bincount(of_row, self.weights).astype(np.float64)
        return Sites(self._index_of(self.values[examples]), examples, of_row, weights, totals)

    @cached_property
    def index_of_rows(self) -> Index:
        return self._index_of(self.values)

    def _index_of(self, values: Floats) -> Index:
        return Index(self.space.place(values), self.space.metric, self.method, self.leaf_size)

    def check(self, level_counts: Integers, n_classes: int) -> None:
        self.space.check(level_counts)
        n_rows = len(self.values)
        require(n_rows and self.values.shape == (n_rows, len(level_counts)), "shape of the rows")
        require(~np.isinf(self.values), "cells")
        codes = np.nan_to_num(self.values[:, level_counts > 0])
        require((codes >= 0) & (codes < level_counts[level_counts > 0]), "codes")
        for figures in self.y, self.weights, self.row_numbers:
            require_finite(figures, (n_rows,), "figures of the rows")
        require(self.weights > 0, "weights")
        require(np.diff(self.row_numbers) > 0, "row numbers")
        require(self.n_classes == n_classes and (not n_classes or 0 <= self.y.min() <= self.y.max() < n_classes), "y")
        require(1 <= self.k <= 2**62 and 1 <= self.leaf_size <= 2**62, "sizes")
        if curve := self.error_by_k:
            require(curve.ks.ndim == 1 and curve.ks.size and (curve.errors >= 0).all(), "errors by k")
            require(curve.errors.shape == curve.ks.shape, "errors by k")


def vote(voters: Voters, values: Matrix, n_threads: int) -> Floats:
    """Each query's share of the vote by class, or in one column the mean of its neighbours."""
    answers = np.empty((len(values), voters.sites.totals.shape[1]))
    for poll in _polls(voters, voters.space.place(values), voters.k, n_threads):
        answers[poll.queries] = _count(voters, poll, _say_of_weight(poll, voters.k, voters.by_distance))
    if voters.n_classes:  # so that a tied vote is exactly a tie, and a unanimous one exactly 1
        answers = answers.round(_DECIMALS)
        answers /= answers.sum(axis=1, keepdims=True)
    return answers


def ballot(voters: Voters, query: Matrix) -> tuple[Integers, Floats, Floats]:
    """The rows that vote on one query, nearest first, with their distances and their shares of the vote."""
    (poll,) = _polls(voters, voters.space.place(query), voters.k, 1)
    says, distances = np.zeros((2, len(voters.sites.weights)))
    says[poll.sites], distances[poll.sites] = _say_of_weight(poll, voters.k, voters.by_distance), poll.distances
    says, distances = says[voters.sites.of_row] * voters.weights, distances[voters.sites.of_row]
    rows = np.flatnonzero(says)
    rows = rows[np.argsort(distances[rows], kind="stable")]
    return rows, distances[rows], says[rows]


def error_by_k(voters: Voters, relations: Relations, n_threads: int) -> ErrorByK:
    """Predict training rows from the others, for every k from one search.

    A row's duplicates or its group are left out with it, or k = 1 would always look perfect.
    """
    sites, n_rows = voters.sites, len(voters.y)
    ks = _CANDIDATES[: max(1, np.count_nonzero(voters.weights.sum() / 2 >= _CANDIDATES))]
    groups = relations.groups
    groups_are_sites = groups is None or len(np.unique(groups)) == len(sites.weights)
    if (relations.times is not None or not groups_are_sites) and (splits := relations.folds(voters.y, _FOLDS, 0)):
        return _error_in_folds(voters, ks, splits, n_threads)
    probes = np.lexsort((voters.y, sites.of_row))[:: -(-n_rows // _MOST_PROBES)]
    homes, y, weights = sites.of_row[probes], voters.y[probes], voters.weights[probes]
    if groups is not None or len(sites.weights) == n_rows > 1:
        gone, gone_totals = sites.weights[homes], sites.totals[homes].toarray()
    else:
        gone = np.minimum(weights, 1.0)
        gone_totals = gone[:, None] * (y[:, None] == np.arange(voters.n_classes) if voters.n_classes else y[:, None])
    errors = np.zeros(len(ks))
    for poll in _polls(voters, sites.search.points[homes], ks[-1] + gone, n_threads):
        own = poll.queries
        is_home = poll.sites == homes[own, None]
        poll = poll._replace(weights=poll.weights - is_home * gone[own, None])
        for position, k in enumerate(ks):
            says = _say_of_weight(poll, k, voters.by_distance)
            answers = _count(voters, poll, says) - (says * is_home).sum(axis=1, keepdims=True) * gone_totals[own]
            errors[position] += (_losses(voters, answers, y[own]) * weights[own]).sum()
    return ErrorByK(ks, errors / weights.sum(), len(probes))


def _error_in_folds(voters: Voters, ks: Integers, splits: list[Split], n_threads: int) -> ErrorByK:
    errors, scored = np.zeros(len(ks)), []
    for kept, held_out in splits:
        others = replace(voters, values=voters.values[kept], y=voters.y[kept], weights=voters.weights[kept])
        scored.append(probes := held_out[:: -(-len(held_out) * len(splits) // _MOST_PROBES)])
        for poll in _polls(others, voters.space.place(voters.values[probes]), ks[-1], n_threads):
            rows = probes[poll.queries]
            for position, k in enumerate(ks):
                answers = _count(others, poll, _say_of_weight(poll, k, voters.by_distance))
                errors[position] += (_losses(voters, answers, voters.y[rows]) * voters.weights[rows]).sum()
    rows = np.concatenate(scored)
    return ErrorByK(ks, errors / voters.weights[rows].sum(), len(rows), by_folds=True)


def _losses(voters: Voters, answers: Floats, y: Floats) -> Floats:
    wrong = answers.round(_DECIMALS).argmax(axis=1) != y if voters.n_classes else (answers[:, 0] - y) ** 2
    return np.asarray(wrong, np.float64)


def _polls(voters: Voters, points: Floats, votes: float | Floats, n_threads: int) -> Iterator[Poll]:
    """Search again, more widely, for the queries whose last site might tie with one not yet found."""
    sites, wanted = voters.sites, np.full(len(points), votes, np.float64)
    pending, width = np.arange(len(points)), int(np.median(wanted)) + 1 if len(points) else 0
    while len(pending):
        width, unsettled = min(width, len(sites.weights)), []
        for block in blocks(len(pending), max(1, _NEIGHBOURS_A_BLOCK // width)):
            queries = pending[block]
            between_points, found = sites.search.nearest(points[queries], width, n_threads)
            poll = Poll(queries, voters.space.named_distances(between_points), found, sites.weights[found])
            edges = _last_distance(poll, wanted[queries, None])[:, 0]
            settled = (poll.distances[:, -1] > edges * (1 + _TIED)) | (width == len(sites.weights))
            unsettled.append(queries[~settled])
            if settled.any():
                yield Poll(queries[settled], poll.distances[settled], found[settled], poll.weights[settled])
        pending, width = np.concatenate(unsettled), 4 * width


def _last_distance(poll: Poll, k: float | Floats) -> Floats:
    last = (np.cumsum(poll.weights[:, :-1], axis=1) < k * (1 - _TIED)).sum(axis=1, keepdims=True)
    return np.take_along_axis(poll.distances, last, axis=1)


def _say_of_weight(poll: Poll, k: int, by_distance: bool) -> Floats:
    """The share of the vote that one unit of weight has at each site."""
    edge = _last_distance(poll, k)
    is_nearer = poll.distances < edge * (1 - _TIED)
    is_tied = ~is_nearer & (poll.distances <= edge * (1 + _TIED))
    taken, sharing = ((poll.weights * marked).sum(axis=1, keepdims=True) for marked in (is_nearer, is_tied))
    says: Floats = (is_nearer + is_tied * (k - taken) / np.maximum(sharing, k - taken)) * (poll.weights > 0)
    if by_distance:
        # In proportion to 1 / distance, so that rows at no distance take the whole vote.
        least = np.where(says > 0, poll.distances, np.inf).min(axis=1, keepdims=True)
        says *= np.divide(least, poll.distances, out=np.ones_like(says), where=poll.distances > least)
    total = (says * poll.weights).sum(axis=1, keepdims=True)
    says /= np.where(total > 0, total, 1.0)
    return says


def _count(voters: Voters, poll: Poll, says: Floats) -> Floats:
    starts = np.arange(len(says) + 1) * says.shape[1]
    by_site = csr_array((says.ravel(), poll.sites.ravel(), starts), shape=(len(says), len(voters.sites.weights)))
    return np.asarray((by_site @ voters.sites.totals).toarray(), np.float64)
