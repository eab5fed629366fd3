"""k-nearest neighbours (Cover and Hart, 1967), and the choice of k by leave-one-out or cross-validation.

There are k votes. Rows take as many as their sample weight, nearest first, and rows tied at the k-th distance share the
rest, so row order never matters. Duplicate rows are merged into one weighted point before the search.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from haogua.algorithms.arrays import Floats, Integers, Matrix, require, require_finite
from haogua.algorithms.data.duplicates import group_duplicates
from haogua.algorithms.data.splits import Relations, Split
from haogua.algorithms.neighbors.search import Algorithm, BaseIndex
from haogua.algorithms.neighbors.space import MetricSpace
from haogua.algorithms.neighbors.voting import TIE_TOL, NeighborBatch, Votes, count_votes, weigh_neighbours
from haogua.algorithms.runtime.threads import blocks

_DECIMALS = 12
_NEIGHBOURS_PER_BLOCK = 1_000_000
_CANDIDATE_KS = np.array([*range(1, 21), 25, 30, 40, 50, 75, 100])
_MAX_SCORED_ROWS = 10_000
_FOLDS = 5


class DistinctPoints(NamedTuple):
    search: BaseIndex
    examples: Integers
    """The index of one training row for each distinct point."""
    inverse: Integers
    weights: Floats
    totals: csr_array
    """For each distinct point, the weight of each class, or the weighted sum of the target."""


@dataclass(frozen=True)
class ErrorByK:
    """The error rate or mean squared error for each k, by leave-one-out or, if `by_folds`, by cross-validation."""

    ks: Integers
    errors: Floats
    n_scored: int = field(metadata={"stored_as": "n_probes"})
    by_folds: bool = False

    @property
    def best(self) -> int:
        """The k with the lowest error. Of several that tie, the middle one."""
        tied = self.ks[self.errors <= self.errors.min() * (1 + TIE_TOL)]
        return int(tied[len(tied) // 2])


@dataclass(frozen=True)
class KNNModel:
    space: MetricSpace
    values: Floats
    y: Floats
    weights: Floats
    row_numbers: Integers
    """Each row's position in the user's table."""
    n_classes: int
    k: int
    by_distance: bool
    method: Algorithm
    leaf_size: int
    error_by_k: ErrorByK | None = None
    n_table_rows: int = 0
    """The rows of the user's table, with those of weight 0. Older files don't say."""

    @cached_property
    def distinct(self) -> DistinctPoints:
        # Items with equal rows of precomputed distances may still be at different distances from a query.
        examples, inverse = (
            (np.arange(len(self.y)),) * 2 if self.space.is_precomputed else group_duplicates(self.values)
        )
        outputs = self.y.astype(np.int64) if self.n_classes else np.zeros_like(inverse)
        amounts = self.weights if self.n_classes else self.weights * self.y
        totals = csr_array((amounts, (inverse, outputs)), shape=(len(examples), max(1, self.n_classes)))
        weights = np.bincount(inverse, self.weights).astype(np.float64)
        return DistinctPoints(
            self._index_of(slice(None) if self.space.is_precomputed else examples), examples, inverse, weights, totals
        )

    @cached_property
    def index_of_rows(self) -> BaseIndex:
        return self._index_of(slice(None))

    def take(self, rows: Integers) -> "KNNModel":
        """The model of some of the training rows."""
        parts: dict[str, Any] = {name: getattr(self, name)[rows] for name in ("values", "y", "weights", "row_numbers")}
        return replace(self, **parts)

    def _index_of(self, rows: Integers | slice) -> BaseIndex:
        points = self.space.transform(self.values[rows] if isinstance(rows, slice) else self.values.take(rows, axis=0))
        return self.space.index(points, self.row_numbers[rows], self.method, self.leaf_size)

    def check(self, level_counts: Integers, n_classes: int) -> None:
        self.space.check(level_counts)
        n_rows = len(self.values)
        require(n_rows and self.values.shape == (n_rows, len(level_counts)), "shape of the rows")
        require(~np.isinf(self.values), "cells")
        codes = np.nan_to_num(self.values[:, level_counts > 0])
        require((codes >= 0) & (codes < level_counts[level_counts > 0]), "codes")
        for figures in self.y, self.weights, self.row_numbers:
            require_finite(figures, (n_rows,), "figures of the rows")
        self.space.check_items(self.row_numbers, n_rows)
        require(not self.space.is_precomputed or (self.values >= 0).all(), "distances")
        require(self.weights > 0, "weights")
        require(np.diff(self.row_numbers) > 0, "row numbers")
        require(self.n_classes == n_classes and (not n_classes or 0 <= self.y.min() <= self.y.max() < n_classes), "y")
        require(1 <= self.k <= 2**62 and 1 <= self.leaf_size <= 2**62, "sizes")
        if curve := self.error_by_k:
            require(curve.ks.ndim == 1 and curve.ks.size and (curve.errors >= 0).all(), "errors by k")
            require(curve.errors.shape == curve.ks.shape, "errors by k")


def vote(knn: KNNModel, values: Matrix, n_threads: int) -> Floats:
    """Each query's class probabilities or, for regression, its neighbours' mean as a single column."""
    predictions = np.empty((len(values), knn.distinct.totals.shape[1]))
    for batch in _batches(knn, knn.space.transform(values), knn.k, n_threads):
        predictions[batch.queries] = _votes(knn, batch, knn.k, n_threads).sums
    if knn.n_classes:  # so that a tied vote is exactly a tie, and a unanimous one exactly 1
        predictions = predictions.round(_DECIMALS)
        predictions /= np.einsum("qc->q", predictions)[:, None]
    return predictions


def voting_rows(knn: KNNModel, query: Matrix) -> tuple[Integers, Floats, Floats]:
    """The rows that vote on one query, nearest first, with their distances and their shares of the vote."""
    (batch,) = _batches(knn, knn.space.transform(query), knn.k, 1)
    votes, distances = np.zeros((2, len(knn.distinct.weights)))
    votes[batch.ids], distances[batch.ids] = _votes(knn, batch, knn.k, 1).shares, batch.distances
    votes, distances = votes[knn.distinct.inverse] * knn.weights, distances[knn.distinct.inverse]
    rows = np.flatnonzero(votes)
    rows = rows[np.argsort(distances[rows], kind="stable")]
    return rows, distances[rows], votes[rows]


def error_by_k(knn: KNNModel, relations: Relations, n_threads: int) -> ErrorByK:
    """Estimate the error of every candidate k from a single neighbour search.

    A row's duplicates or its group are left out with it, or k = 1 would always look perfect.
    """
    distinct, n_rows = knn.distinct, len(knn.y)
    ks = _CANDIDATE_KS[: max(1, np.count_nonzero(knn.weights.sum() / 2 >= _CANDIDATE_KS))]
    groups = relations.groups
    groups_are_duplicates = groups is None or len(np.unique(groups)) == len(distinct.weights)
    if (relations.times is not None or not groups_are_duplicates) and (splits := relations.folds(knn.y, _FOLDS, 0)):
        return _error_in_folds(knn, ks, splits, n_threads)
    sampled = np.lexsort((knn.y, distinct.inverse))[:: -(-n_rows // _MAX_SCORED_ROWS)]
    own_ids, y, weights = distinct.inverse[sampled], knn.y[sampled], knn.weights[sampled]
    if groups is not None or len(distinct.weights) == n_rows > 1:
        left_out, left_totals = distinct.weights[own_ids], distinct.totals[own_ids].toarray()
    else:
        left_out = np.minimum(weights, 1.0)
        left_totals = left_out[:, None] * (y[:, None] == np.arange(knn.n_classes) if knn.n_classes else y[:, None])
    errors = np.zeros(len(ks))
    for batch in _batches(knn, distinct.search.points[own_ids], ks[-1] + left_out, n_threads):
        own = batch.queries
        is_own = batch.ids == own_ids[own, None]
        batch = batch._replace(weights=batch.weights - is_own * left_out[own, None])
        for position, k in enumerate(ks):
            shares, sums = _votes(knn, batch, k, n_threads)
            predictions = sums - (shares * is_own).sum(axis=1, keepdims=True) * left_totals[own]
            errors[position] += (_losses(knn, predictions, y[own]) * weights[own]).sum()
    return ErrorByK(ks, errors / weights.sum(), len(sampled))


def _error_in_folds(knn: KNNModel, ks: Integers, splits: list[Split], n_threads: int) -> ErrorByK:
    errors, scored = np.zeros(len(ks)), []
    for kept, held_out in splits:
        others = knn.take(kept)
        scored.append(sampled := held_out[:: -(-len(held_out) * len(splits) // _MAX_SCORED_ROWS)])
        for batch in _batches(others, knn.space.transform(knn.values[sampled]), ks[-1], n_threads):
            rows = sampled[batch.queries]
            for position, k in enumerate(ks):
                predictions = _votes(others, batch, k, n_threads).sums
                errors[position] += (_losses(knn, predictions, knn.y[rows]) * knn.weights[rows]).sum()
    rows = np.concatenate(scored)
    return ErrorByK(ks, errors / knn.weights[rows].sum(), len(rows), by_folds=True)


def _losses(knn: KNNModel, predictions: Floats, y: Floats) -> Floats:
    wrong = predictions.round(_DECIMALS).argmax(axis=1) != y if knn.n_classes else (predictions[:, 0] - y) ** 2
    return np.asarray(wrong, np.float64)


def _batches(knn: KNNModel, points: Floats, n_votes: float | Floats, n_threads: int) -> Iterator[NeighborBatch]:
    """Yield the queries' neighbours, searching again with a wider k where the last one found might be in a tie."""
    distinct, wanted = knn.distinct, np.full(len(points), n_votes, np.float64)
    pending, width = np.arange(len(points)), int(np.median(wanted)) + 1 if len(points) else 0
    while len(pending):
        width, retry = min(width, len(distinct.weights)), []
        for block in blocks(len(pending), max(1, _NEIGHBOURS_PER_BLOCK // width)):
            queries = pending[block]
            distances, found = distinct.search.nearest(points.take(queries, axis=0), width, n_threads)
            batch = NeighborBatch(queries, knn.space.to_metric(distances), found, np.empty(found.shape))
            is_done = weigh_neighbours(batch, distinct.weights, wanted[queries], n_threads)
            is_done |= width == len(distinct.weights)
            retry.append(queries[~is_done])
            if is_done.any():
                yield batch if is_done.all() else NeighborBatch._make(part.compress(is_done, axis=0) for part in batch)
        pending, width = np.concatenate(retry), 4 * width


def _votes(knn: KNNModel, batch: NeighborBatch, k: int, n_threads: int) -> Votes:
    return count_votes(batch, knn.distinct.totals, k, knn.by_distance, n_threads)
