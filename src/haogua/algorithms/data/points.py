"""What the maps do alike with their points: merge copies, recognise training rows, and draw landmarks."""

import numpy as np

from haogua.algorithms.arrays import Floats, Integers, require, require_finite
from haogua.algorithms.data.duplicates import group_copies

FARTHEST = 1e100
"""Squared distances between coordinates up to this size can be summed without overflow."""

_MOST_DISTANCES = 25_000_000
_FEWEST_LANDMARKS = 200


def distinct_points(points: Floats, weights: Floats) -> tuple[Floats, Floats, Integers]:
    """One of each point in the order of first appearance, their summed weights, and each row's position among them."""
    groups = group_copies(points + 0.0)[1]  # adding zero turns -0.0 into 0.0
    firsts = np.unique(groups, return_index=True)[1]
    positions = np.argsort(np.argsort(firsts))[groups]
    return points[np.sort(firsts)], np.bincount(positions, weights).astype(np.float64), positions


def positions_among(known: Floats, queries: Floats) -> Integers:
    """The known point that each query equals, or -1."""
    groups = group_copies(np.vstack([known, queries]) + 0.0)[1]
    positions = np.full(len(groups), -1)
    positions[groups[: len(known)]] = np.arange(len(known))
    return positions[groups[len(known) :]]


def affordable_landmarks(n_points: int) -> int:
    """How many points can have their distance to every other in 200 MB: all, up to 5,000."""
    return max(_FEWEST_LANDMARKS, _MOST_DISTANCES // n_points)


def draw_landmarks(n_points: int, count: int, seed: int) -> Integers:
    return np.sort(np.random.default_rng(seed).permutation(n_points)[:count])


def padded(places: Floats, n_components: int) -> Floats:
    """Where the points span fewer dimensions than were asked for, the other coordinates are 0."""
    return np.pad(places, ((0, 0), (0, n_components - places.shape[1])))


def check_points(points: Floats, n_columns: int) -> None:
    require(points.ndim == 2, "shape of the points")
    require_finite(points, (len(points), n_columns), "points")
    require(np.abs(points) <= FARTHEST, "size of the points")


def check_positions(positions: Integers, n_points: int) -> None:
    require(positions.ndim == 1 and positions.size, "shape of the positions")
    require((positions >= 0) & (positions < n_points), "positions")
