"""k-means by Lloyd's algorithm (1982), with k-means++ initialisation.

For a one-hot encoded category a centre takes the mode instead of the mean, as in k-prototypes (Huang, 1998). The points
may be sharded, and `kmeans_sums.py` has the computations on one shard.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from operator import methodcaller
from typing import Any, NamedTuple

import numpy as np

from haogua.algorithms.arrays import Floats, Integers, require, require_finite
from haogua.algorithms.cluster.kmeans_sums import (
    ClusterStats,
    KMeansShard,
    Labelling,
    bytes_per_row,
    mean_of_shard,
    prepare_shard,
)
from haogua.algorithms.cluster.metrics import KScores, choose_by_silhouette
from haogua.algorithms.data.moments import Means
from haogua.algorithms.data.parts import Parts, Shard, gather_rows, one_shard
from haogua.algorithms.data.points import check_points, draw_landmarks
from haogua.algorithms.data.sampling import draw_seeds
from haogua.algorithms.data.sparse_points import SparsePoints
from haogua.algorithms.runtime.progress import progress_part, report_step

Shards = Parts[KMeansShard]

_MAX_RECORDED_CELLS = 100_000
_MAX_ROWS_TRACED = 100
_MAX_ROWS_TO_CHOOSE_K = 10_000
_MAX_ROWS_TO_SHUFFLE = 10_000_000
# Real clusters are found in a few iterations. Hundreds more only shift the borders within one cloud.
_MAX_ITER_TO_CHOOSE_K = 20


class KMeansParams(NamedTuple):
    n_starts: int = 1
    max_iter: int = 300
    tolerance: float = 1e-4
    categories: Sequence[slice] = ()
    """The columns that hold each category's indicators."""
    uses_plus_plus: bool = True
    seed: int = 0
    n_threads: int = 1
    draw_start: Callable[[int, int], Floats] | None = None
    """The user's own way to draw the first centres, from their number and a seed."""


@dataclass(frozen=True)
class KMeansFit:
    centres: Floats
    inertia: float
    history: Floats
    """The initial centres and those after each iteration, up to a limit on memory."""
    members: Integers
    """Each point's label in those iterations. It has no columns for a large table."""
    moved: Integers
    """How many points changed cluster in each iteration."""
    inertia_by_start: Floats

    def check(self, n_clusters: int, n_columns: int) -> None:
        check_points(self.centres, n_columns)
        require(len(self.centres) == n_clusters > 0, "number of centres")
        require(self.members.ndim == 2 and self.moved.ndim == self.inertia_by_start.ndim == 1, "shape of the rounds")
        require(len(self.members) <= len(self.moved) and self.inertia_by_start.size, "number of rounds")
        require_finite(self.history, (len(self.members) + 1, n_clusters, n_columns), "rounds")


def fit_kmeans(points: Any, weights: Floats, init: int | Floats, params: KMeansParams) -> tuple[Integers, KMeansFit]:
    """`points` are a matrix or `SparsePoints`."""
    shards, found = find_centres(one_shard(points, weights), init, params)
    return labels_of(shards, Labelling(found.centres)), found


def find_centres(points: Parts[Shard], init: int | Floats, params: KMeansParams) -> tuple[Shards, KMeansFit]:
    """Run k-means from the initial centres `init` or, if it is their number, keep the best of several restarts."""
    (weight, mean), n_threads = (
        points.map(mean_of_shard).merged(Means.merged),
        points.threads_per_part(params.n_threads),
    )
    shards = points.map_with(lambda own, offset: prepare_shard(own, offset, n_threads), points.offsets.tolist())
    shards = shards.kept_if_room(bytes_per_row(len(mean)))
    min_shift = params.tolerance * shards.total(lambda shard: shard.inertia(mean[None])) / float(weight) / len(mean)
    if not isinstance(init, int):
        return shards, _lloyd(shards, init, min_shift, params)
    best, inertias, weights = None, [], np.array(shards.map(KMeansShard.weight).gather())
    for start, seed in enumerate(draw_seeds(params.seed, params.n_starts)):
        with progress_part(start, params.n_starts):
            run = _lloyd(shards, _init_centres(shards, weights, (init, len(mean)), seed, params), min_shift, params)
        inertias.append(run.inertia)
        if best is None or run.inertia < best.inertia * (1 - 1e-12):
            best = run
    assert best is not None
    return shards, replace(best, inertia_by_start=np.array(inertias))


def choose_k(points: Parts[Shard], counts: list[int], params: KMeansParams) -> tuple[int, KScores]:
    if points.n_rows <= _MAX_ROWS_TO_SHUFFLE:
        rows = draw_landmarks(points.n_rows, _MAX_ROWS_TO_CHOOSE_K, params.seed)
    else:
        rows = np.sort(np.random.default_rng(params.seed).choice(points.n_rows, _MAX_ROWS_TO_CHOOSE_K, False))
    # Only a table on one machine is sparse, and its one piece needs no joining.
    sample, _, weights = points.pick(rows, Shard.take)[0] if len(points) == 1 else gather_rows(points, rows)
    tried, params = {}, params._replace(max_iter=min(params.max_iter, _MAX_ITER_TO_CHOOSE_K))
    for number, k in enumerate(counts):
        with progress_part(number, len(counts) + 1):
            tried[k] = fit_kmeans(sample, weights, k, params)[0]
    with progress_part(len(counts), len(counts) + 1):
        if isinstance(sample, SparsePoints):
            return choose_by_silhouette(np.arange(len(sample)), weights, tried, params.seed, sample.distances_between)
        return choose_by_silhouette(sample, weights, tried, params.seed)


def share_spent_choosing(n_rows: int) -> float:
    """Roughly the share of a fit's time that `choose_k` takes, for the progress bar."""
    work = 5 * min(n_rows, _MAX_ROWS_TO_CHOOSE_K)
    return work / (work + n_rows)


def _init_centres(shards: Shards, weights: Floats, shape: tuple[int, int], seed: int, params: KMeansParams) -> Floats:
    """Greedy k-means++ (Arthur and Vassilvitskii, 2007). `weights` has each shard's total.

    Each step draws a few points with probability proportional to their squared distance from the centres so far, and
    keeps the one that lowers the inertia most.
    """
    if params.draw_start:
        return params.draw_start(shape[0], seed)
    random, (k, n_columns), plus_plus = np.random.default_rng(seed), shape, params.uses_plus_plus
    chosen, masses = np.empty((0, n_columns)), weights
    for _ in range(k):
        by_distance = plus_plus and len(chosen) > 0
        draws = random.random(2 + int(math.log(k)) if by_distance else 1) * masses.sum()
        tried = _points_at(shards, masses, draws, chosen, by_distance)
        totals = np.array(shards.map(methodcaller("score_candidates", chosen, tried, plus_plus)).gather())
        best = totals[:, 0].sum(axis=0).argmin()
        chosen, masses = np.vstack([chosen, tried[best]]), totals[:, 1, best]
    return chosen


def _points_at(shards: Shards, masses: Floats, draws: Floats, chosen: Floats, by_distance: bool) -> Floats:
    """Sample in two stages: a shard, by its total probability mass in `masses`, and then one of its points."""
    stops = np.cumsum(masses)
    owners = np.minimum(np.searchsorted(stops, draws, "right"), len(stops) - 1)
    asked, within = np.unique(owners), draws - (stops - masses)[owners]
    found = shards.only(asked).map_with(
        lambda shard, own: shard.points_at(own, chosen, by_distance), [within[owners == owner] for owner in asked]
    )
    points = np.empty((len(draws), chosen.shape[1]))
    points[np.argsort(owners, kind="stable")] = np.concatenate(found.gather())
    return points


def _lloyd(shards: Shards, centres: Floats, min_shift: float, params: KMeansParams) -> KMeansFit:
    labelling, history, moved = None, [centres], []
    members: list[Integers] = []
    for _ in range(params.max_iter):
        labelling, found = _assign_step(shards, labelling, centres)
        moved.append(found.moved)
        means, is_empty = found.means.means.copy(), found.means.weights[:, 0] <= 0
        means[is_empty] = centres[is_empty]
        for columns in params.categories:
            levels = means[:, columns].round(9)
            means[:, columns] = np.arange(levels.shape[1]) == levels.argmax(axis=1)[:, None]
        shift, centres = ((means - centres) ** 2).sum(), means
        if len(history) * centres.size <= _MAX_RECORDED_CELLS or not members:
            history.append(centres)
            is_traced = shards.n_rows <= _MAX_ROWS_TRACED
            members.append(labels_of(shards, labelling) if is_traced else np.zeros(0, np.int64))
        if shift <= min_shift:
            break
        report_step(len(moved), params.max_iter)
    inertia = shards.total(lambda shard: shard.inertia(centres))
    return KMeansFit(centres, inertia, np.array(history), np.array(members), np.array(moved), np.array([inertia]))


def labels_of(shards: Shards, labelling: Labelling) -> Integers:
    return np.concatenate(shards.map(lambda shard: shard.labels(labelling)).gather())


def _assign_step(shards: Shards, before: Labelling | None, centres: Floats) -> tuple[Labelling, ClusterStats]:
    """One assignment step. An empty cluster is relocated to the point that is farthest from its centre."""

    def stats_of(after: Labelling) -> ClusterStats:
        return shards.map(lambda shard: shard.cluster_stats(before, after)).merged(ClusterStats.merged)

    found = stats_of(labelling := Labelling(centres))
    if len(empty := np.flatnonzero(found.counts == 0)):
        candidates = shards.total(lambda shard: shard.farthest(centres, len(empty)))
        rows = tuple(row for _, row in sorted(candidates, key=lambda each: -each[0])[: len(empty)])
        found = stats_of(labelling := Labelling(centres, rows, tuple(empty[: len(rows)].tolist())))
    return labelling, found
