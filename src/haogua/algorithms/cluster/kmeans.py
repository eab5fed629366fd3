"""k-means: give each point to its nearest centre, move each centre to its points' mean, and repeat (Lloyd, 1982).

In a category's indicators a centre takes the most common level instead, as in k-prototypes (Huang, 1998). The
points may be in parts, and `shares.py` has what is asked of each.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from operator import methodcaller
from typing import NamedTuple

import numpy as np

from haogua.algorithms.arrays import Floats, Integers, require, require_finite
from haogua.algorithms.cluster.kmeans_sums import Labelling, Round, Share, bytes_a_row
from haogua.algorithms.cluster.metrics import Choice, choose_by_silhouette
from haogua.algorithms.data.moments import mean_of
from haogua.algorithms.data.parts import Parts, Shard, gather_rows, one_shard
from haogua.algorithms.data.points import check_points, draw_landmarks
from haogua.algorithms.data.sampling import draw_seeds
from haogua.algorithms.runtime.progress import report_step

_MOST_RECORDED_CELLS = 100_000
_MOST_ROWS_FOLLOWED = 100
_MOST_ROWS_TO_CHOOSE_BY = 10_000
_MOST_ROWS_TO_SHUFFLE = 10_000_000


class Settings(NamedTuple):
    n_starts: int = 1
    max_rounds: int = 300
    tolerance: float = 1e-4
    categories: Sequence[slice] = ()
    """The columns that hold each category's indicators."""
    spreads_starts: bool = True
    seed: int = 0
    n_threads: int = 1


@dataclass(frozen=True)
class Centres:
    centres: Floats
    inertia: float
    history: Floats
    """The centres at the start and after each round, for as many rounds as is cheap to keep."""
    members: Integers
    """Those rounds by points: each point's cluster. Of a large table, no points."""
    moved: Integers
    """How many points changed cluster in each round."""
    inertia_by_start: Floats

    def check(self, n_clusters: int, n_columns: int) -> None:
        check_points(self.centres, n_columns)
        require(len(self.centres) == n_clusters > 0, "number of centres")
        require(self.members.ndim == 2 and self.moved.ndim == self.inertia_by_start.ndim == 1, "shape of the rounds")
        require(len(self.members) <= len(self.moved) and self.inertia_by_start.size, "number of rounds")
        require_finite(self.history, (len(self.members) + 1, n_clusters, n_columns), "rounds")


def fit_kmeans(points: Floats, weights: Floats, start: int | Floats, settings: Settings) -> tuple[Integers, Centres]:
    shares, found = find_centres(one_shard(points, weights), start, settings)
    return labels_of(shares, Labelling(found.centres)), found


def find_centres(points: Parts[Shard], start: int | Floats, settings: Settings) -> tuple[Parts[Share], Centres]:
    """`start` is the first centres, or their number, and then the best of several runs is kept."""
    (weight, mean), n_threads = mean_of(points), points.threads_a_part(settings.n_threads)
    shares = points.map_with(lambda own, offset: Share(own, offset, n_threads), points.offsets.tolist())
    shares = shares.kept_if_room(bytes_a_row(len(mean)))
    least_shift = settings.tolerance * shares.total(lambda share: share.inertia(mean[None])) / float(weight) / len(mean)
    if not isinstance(start, int):
        return shares, _lloyd(shares, start, least_shift, settings)
    best, inertias, weights = None, [], np.array(shares.map(Share.weight).gather())
    for seed in draw_seeds(settings.seed, settings.n_starts):
        run = _lloyd(shares, _draw_centres(shares, weights, (start, len(mean)), seed, settings), least_shift, settings)
        inertias.append(run.inertia)
        if best is None or run.inertia < best.inertia * (1 - 1e-12):
            best = run
        report_step(len(inertias), settings.n_starts)
    assert best is not None
    return shares, replace(best, inertia_by_start=np.array(inertias))


def choose_count(points: Parts[Shard], counts: list[int], settings: Settings) -> tuple[int, Choice]:
    if points.n_rows <= _MOST_ROWS_TO_SHUFFLE:
        rows = draw_landmarks(points.n_rows, _MOST_ROWS_TO_CHOOSE_BY, settings.seed)
    else:
        rows = np.sort(np.random.default_rng(settings.seed).choice(points.n_rows, _MOST_ROWS_TO_CHOOSE_BY, False))
    sample, _, weights = gather_rows(points, rows)
    tried = {k: fit_kmeans(sample, weights, k, settings)[0] for k in counts}
    return choose_by_silhouette(sample, weights, tried, settings.seed)


def _draw_centres(
    shares: Parts[Share], weights: Floats, shape: tuple[int, int], seed: int, settings: Settings
) -> Floats:
    """k-means++: a point's chance grows with its squared distance from the centres so far, and of a few draws the one
    that helps most is kept (Arthur and Vassilvitskii, 2007). `weights` has each share's total.
    """
    random, (k, n_columns), spreads = np.random.default_rng(seed), shape, settings.spreads_starts
    chosen, chances = np.empty((0, n_columns)), weights
    for _ in range(k):
        is_weighed = spreads and len(chosen) > 0
        draws = random.random(2 + int(math.log(k)) if is_weighed else 1) * chances.sum()
        tried = _points_at(shares, chances, draws, chosen, is_weighed)
        totals = np.array(shares.map(methodcaller("chances_with_each", chosen, tried, spreads)).gather())
        best = totals[:, 0].sum(axis=0).argmin()
        chosen, chances = np.vstack([chosen, tried[best]]), totals[:, 1, best]
    return chosen


def _points_at(shares: Parts[Share], chances: Floats, draws: Floats, chosen: Floats, is_weighed: bool) -> Floats:
    """Each draw falls first on a share, whose total is in `chances`, and then on one of its points."""
    stops = np.cumsum(chances)
    owners = np.minimum(np.searchsorted(stops, draws, "right"), len(stops) - 1)
    asked, within = np.unique(owners), draws - (stops - chances)[owners]
    found = shares.only(asked).map_with(
        lambda share, own: share.points_at(own, chosen, is_weighed), [within[owners == owner] for owner in asked]
    )
    points = np.empty((len(draws), chosen.shape[1]))
    points[np.argsort(owners, kind="stable")] = np.concatenate(found.gather())
    return points


def _lloyd(shares: Parts[Share], centres: Floats, least_shift: float, settings: Settings) -> Centres:
    labelling, history, moved = None, [centres], []
    members: list[Integers] = []
    for _ in range(settings.max_rounds):
        labelling, found = _round(shares, labelling, centres)
        moved.append(found.moved)
        means = np.where(found.means.weights > 0, found.means.means, centres)
        for columns in settings.categories:
            levels = means[:, columns].round(9)
            means[:, columns] = np.arange(levels.shape[1]) == levels.argmax(axis=1)[:, None]
        shift, centres = ((means - centres) ** 2).sum(), means
        if len(history) * centres.size <= _MOST_RECORDED_CELLS or not members:
            history.append(centres)
            followed = shares.n_rows <= _MOST_ROWS_FOLLOWED
            members.append(labels_of(shares, labelling) if followed else np.zeros(0, np.int64))
        if shift <= least_shift:
            break
    inertia = shares.total(lambda share: share.inertia(centres))
    return Centres(centres, inertia, np.array(history), np.array(members), np.array(moved), np.array([inertia]))


def labels_of(shares: Parts[Share], labelling: Labelling) -> Integers:
    return np.concatenate(shares.map(lambda share: share.labels(labelling)).gather())


def _round(shares: Parts[Share], before: Labelling | None, centres: Floats) -> tuple[Labelling, Round]:
    """An empty cluster takes the point that is farthest from its own centre."""

    def tally(after: Labelling) -> Round:
        return shares.map(lambda share: share.round(before, after)).merged(Round.merged)

    found = tally(labelling := Labelling(centres))
    if len(empty := np.flatnonzero(found.counts == 0)):
        candidates = shares.total(lambda share: share.farthest(centres, len(empty)))
        rows = tuple(row for _, row in sorted(candidates, key=lambda each: -each[0])[: len(empty)])
        found = tally(labelling := Labelling(centres, rows, tuple(empty[: len(rows)].tolist())))
    return labelling, found
