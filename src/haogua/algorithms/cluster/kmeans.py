"""k-means: give each point to its nearest centre, move each centre to its points' mean, and repeat (Lloyd, 1982).

In a category's indicators a centre takes the most common level instead, as in k-prototypes (Huang, 1998).
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from haogua.algorithms.arrays import Floats, Integers, require, require_finite
from haogua.algorithms.cluster.assignment import Assignment, Sketch, sketch_of, squares_to_own, transfer
from haogua.algorithms.cluster.distances import squared_distances
from haogua.algorithms.cluster.quality import Choice, choose_by_silhouette
from haogua.algorithms.manifold.points import check_points, draw_landmarks
from haogua.algorithms.progress import current_watcher
from haogua.algorithms.projection.principal import weighted_mean
from haogua.algorithms.sampling import draw_seeds

_MOST_RECORDED_CELLS = 100_000
_MOST_ROWS_FOLLOWED = 100
_MOST_ROWS_TO_CHOOSE_BY = 10_000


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
    """`start` is the first centres, or their number, and then the best of several runs is kept."""
    sketch = sketch_of(points)
    spread = _squares(sketch, weighted_mean(points, weights)[None], np.zeros(len(points), np.int64))
    least_shift = settings.tolerance * np.average(spread, weights=weights) / points.shape[1]
    if not isinstance(start, int):
        return _lloyd(sketch, weights, start, least_shift, settings)
    best, inertias = None, []
    for seed in draw_seeds(settings.seed, settings.n_starts):
        run = _lloyd(sketch, weights, _draw_centres(points, weights, start, seed, settings), least_shift, settings)
        inertias.append(run[1].inertia)
        if best is None or inertias[-1] < best[1].inertia * (1 - 1e-12):
            best = run
        current_watcher().on_step(len(inertias), settings.n_starts)
    assert best is not None
    return best[0], replace(best[1], inertia_by_start=np.array(inertias))


def choose_count(points: Floats, weights: Floats, counts: list[int], settings: Settings) -> tuple[int, Choice]:
    rows = draw_landmarks(len(points), _MOST_ROWS_TO_CHOOSE_BY, settings.seed)
    points, weights = points[rows], weights[rows]
    tried = {k: fit_kmeans(points, weights, k, settings)[0] for k in counts}
    return choose_by_silhouette(points, weights, tried, settings.seed)


def _draw_centres(points: Floats, weights: Floats, k: int, seed: int, settings: Settings) -> Floats:
    """k-means++: a point's chance grows with its squared distance from the centres so far, and of a few draws the one
    that helps most is kept (Arthur and Vassilvitskii, 2007).
    """
    random = np.random.default_rng(seed)
    chosen: list[int] = []
    nearest = np.full(len(points), np.inf)
    for _ in range(k):
        is_weighed = settings.spreads_starts and bool(chosen)
        chances = np.cumsum(weights * (nearest if is_weighed else nearest > 0))
        draws = random.random(2 + int(math.log(k)) if is_weighed else 1) * chances[-1]
        tried = np.minimum(np.searchsorted(chances, draws, "right"), len(points) - 1)
        squares = np.minimum(squared_distances(points, points[tried], settings.n_threads), nearest[:, None])
        best = np.einsum("r,rt->t", weights, squares).argmin()
        chosen.append(tried[best])
        nearest = squares[:, best]
    return points[chosen]


def _lloyd(
    sketch: Sketch, weights: Floats, centres: Floats, least_shift: float, settings: Settings
) -> tuple[Integers, Centres]:
    assignment, labels = Assignment(sketch, settings.n_threads), np.full(len(weights), -1)
    sums, history, moved = np.zeros(centres.shape), [centres], []
    members: list[Integers] = []
    for _ in range(settings.max_rounds):
        before, labels = labels, _with_no_cluster_empty(assignment.to(centres), sketch, centres)
        moved.append(np.count_nonzero(labels != before))
        transfer(sketch, weights, before, labels, sums)
        sizes = np.bincount(labels, weights, len(centres))[:, None]
        means = np.where(sizes > 0, sketch.origin + sums / np.where(sizes > 0, sizes, 1), centres)
        for columns in settings.categories:
            shares = means[:, columns].round(9)
            means[:, columns] = np.arange(shares.shape[1]) == shares.argmax(axis=1)[:, None]
        shift, centres = ((means - centres) ** 2).sum(), means
        if len(history) * centres.size <= _MOST_RECORDED_CELLS or not members:
            history.append(centres)
            members.append(labels if len(labels) <= _MOST_ROWS_FOLLOWED else labels[:0].copy())
        if shift <= least_shift:
            break
    labels = assignment.to(centres)
    inertia = float((weights * _squares(sketch, centres, labels)).sum())
    return labels, Centres(centres, inertia, np.array(history), np.array(members), np.array(moved), np.array([inertia]))


def _with_no_cluster_empty(labels: Integers, sketch: Sketch, centres: Floats) -> Integers:
    """An empty cluster takes the point that is farthest from its own centre."""
    if len(empty := np.flatnonzero(np.bincount(labels, minlength=len(centres)) == 0)):
        squares = _squares(sketch, centres, labels)
        farthest = np.argsort(-squares, kind="stable")[: min(len(empty), np.count_nonzero(squares))]
        labels[farthest] = empty[: len(farthest)]
    return labels


def _squares(sketch: Sketch, centres: Floats, labels: Integers) -> Floats:
    squares = np.empty(len(labels))
    squares_to_own(sketch.points, np.array(centres, order="C"), labels, squares)
    return squares
