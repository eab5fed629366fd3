"""Helpers for the distance-based methods: deduplicating points, looking up training points, and sampling landmarks."""

import numpy as np

from haogua.algorithms.arrays import Floats, Integers, require, require_finite
from haogua.algorithms.data.duplicates import group_duplicates

MAX_COORDINATE = 1e100
"""Squared distances between coordinates up to this size can be summed without overflow."""

_MAX_DISTANCES = 25_000_000
_MIN_LANDMARKS = 200


def distinct_points(points: Floats, weights: Floats) -> tuple[Floats, Floats, Integers]:
    """The distinct points in order of first appearance, their summed weights, and each row's index among them."""
    groups = group_duplicates(points + 0.0)[1]  # adding zero turns -0.0 into 0.0
    firsts = np.unique(groups, return_index=True)[1]
    positions = np.argsort(np.argsort(firsts))[groups]
    return points[np.sort(firsts)], np.bincount(positions, weights).astype(np.float64), positions


def find_rows(known: Floats, queries: Floats) -> Integers:
    """For each query, the index of the known point that equals it, or -1."""
    groups = group_duplicates(np.vstack([known, queries]) + 0.0)[1]
    positions = np.full(len(groups), -1)
    positions[groups[: len(known)]] = np.arange(len(known))
    return positions[groups[len(known) :]]


def max_landmarks(n_points: int) -> int:
    """The number of landmarks whose distances to all points fit in 200 MB. Up to 5,000 points, that is all."""
    return max(_MIN_LANDMARKS, _MAX_DISTANCES // n_points)


def draw_landmarks(n_points: int, count: int, seed: int) -> Integers:
    return np.sort(np.random.default_rng(seed).permutation(n_points)[:count])


def padded(coords: Floats, n_components: int) -> Floats:
    """Pad with zero columns, for points that span fewer than `n_components` dimensions."""
    return np.pad(coords, ((0, 0), (0, n_components - coords.shape[1])))


def check_points(points: Floats, n_columns: int) -> None:
    require(points.ndim == 2, "shape of the points")
    require_finite(points, (len(points), n_columns), "points")
    require(np.abs(points) <= MAX_COORDINATE, "size of the points")


def check_positions(positions: Integers, n_points: int) -> None:
    require(positions.ndim == 1 and positions.size, "shape of the positions")
    require((positions >= 0) & (positions < n_points), "positions")
