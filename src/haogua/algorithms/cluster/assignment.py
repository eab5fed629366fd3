"""The assignment step of k-means, accelerated by the triangle inequality (Hamerly, 2010).

Each point keeps an upper bound on the distance to its own centre and a lower bound on that to any other, and is skipped
while the first is below the second. Otherwise a float32 prefilter, which allows for its own rounding error, leaves two
or three centres to be measured in float64. Ties go to the lower centre index.
"""

import math
from typing import NamedTuple

import numpy as np

from haogua.algorithms.arrays import Floats, Integers, Singles
from haogua.algorithms.data.distances import as_kernel_array, squared_distance
from haogua.algorithms.runtime.intrinsics import lowest_set_bit
from haogua.algorithms.runtime.jit import inner, kernel
from haogua.algorithms.runtime.panels import LANES, as_panels, lanes_within, sum_squared_gaps
from haogua.algorithms.runtime.threads import blocks, run_all, threads_for

_EPS = float(np.finfo(np.float32).eps)
_ROWS_PER_TASK = 4096
# The bounds accumulate rounding error over the iterations.
_SAFETY_FACTOR = 1 + 1e-9


class PreparedPoints(NamedTuple):
    """The points, and a float32 copy `(point - origin) / unit` that lies between -1 and 1, for the prefilter."""

    points: Floats
    origin: Floats
    unit: float
    rounded: Singles


class _Bounds(NamedTuple):
    nearest: Integers
    second: Integers
    upper: Floats
    lower: Floats


def prepare_points(points: Floats) -> PreparedPoints:
    origin = points[:: 1 + len(points) // 256].mean(axis=0) if len(points) else np.zeros(points.shape[1])
    moved = points - origin
    unit = float(max(moved.max(initial=0), -moved.min(initial=0))) or 1.0
    moved /= unit
    return PreparedPoints(as_kernel_array(points), origin, unit, moved.astype(np.float32, order="C"))


class Assignment:
    def __init__(self, data: PreparedPoints, n_threads: int) -> None:
        n_points = len(data.points)
        self._data, self._n_threads, self._centres = data, n_threads, np.zeros(0)
        nearest, second = np.zeros((2, n_points), np.int64)
        self._bounds = _Bounds(nearest, second, np.full(n_points, np.inf), np.zeros(n_points))

    def to(self, centres: Floats) -> Integers:
        """Assign each point to its nearest centre. This is fastest when the centres have moved little."""
        data, centres = self._data, np.array(centres, order="C")
        moves = np.linalg.norm(centres - self._centres, axis=1) if self._centres.size else np.zeros(len(centres))
        others_move = np.full(len(centres), moves.max())
        others_move[moves.argmax()] = np.sort(moves)[-2:][0]
        panels = as_panels(np.clip((centres - data.origin) / data.unit, -1e15, 1e15).astype(np.float32))

        def of_block(rows: slice) -> None:
            totals = np.empty(LANES, np.float32)
            _assign(data, centres, panels, moves, others_move, self._bounds, rows.start, rows.stop, totals)

        n_threads = threads_for(data.points.size * len(panels), self._n_threads)
        run_all(of_block, blocks(len(data.points), _ROWS_PER_TASK), n_threads)
        self._centres = centres
        return self._bounds.nearest.copy()


def nearest_centres(points: Floats, centres: Floats, n_threads: int = 1) -> Integers:
    return Assignment(prepare_points(points), n_threads).to(centres)


@kernel
def _assign(
    data: PreparedPoints,
    centres: Floats,
    panels: Singles,
    moves: Floats,
    others_move: Floats,
    bounds: _Bounds,
    start: int,
    stop: int,
    totals: Singles,
) -> None:
    for row in range(start, stop):
        own = bounds.nearest[row]
        bounds.upper[row] += moves[own]
        bounds.lower[row] -= others_move[own]
        if bounds.upper[row] * _SAFETY_FACTOR >= bounds.lower[row]:
            square = squared_distance(data.points[row], centres[own])
            bounds.upper[row] = math.sqrt(square)
            if bounds.upper[row] * _SAFETY_FACTOR >= bounds.lower[row]:
                _search(data, centres, panels, bounds, row, square, totals)


@inner
def _search(
    data: PreparedPoints, centres: Floats, panels: Singles, bounds: _Bounds, row: int, best: float, totals: Singles
) -> None:
    """Find a point's two nearest centres, starting from the previous two, which usually rule out all others."""
    point, old_nearest, old_second = data.points[row], bounds.nearest[row], bounds.second[row]
    nearest, second = old_nearest, old_second
    next_best = math.inf if second == nearest else squared_distance(point, centres[second])
    if (next_best, second) < (best, nearest):
        nearest, second, best, next_best = second, nearest, next_best, best
    slack, stretch = 4 * _EPS * math.sqrt(len(point)), 1 + (len(point) + 8) * _EPS
    limit = ((math.sqrt(next_best) / data.unit + slack) * stretch) ** 2
    for panel in range(len(panels)):
        sum_squared_gaps(panels[panel], data.rounded[row], totals)
        passed = lanes_within(totals, np.float32(limit))
        while passed:
            lane = lowest_set_bit(passed)
            passed &= passed - np.uint64(1)
            centre = panel * LANES + lane
            if centre >= len(centres):
                break
            if centre in (old_nearest, old_second) or totals[lane] > limit:
                continue
            square = squared_distance(point, centres[centre])
            if (square, centre) < (best, nearest):
                nearest, second, best, next_best = centre, nearest, square, best
            elif square < next_best:
                second, next_best = centre, square
            limit = ((math.sqrt(next_best) / data.unit + slack) * stretch) ** 2
    bounds.nearest[row], bounds.second[row] = nearest, second
    bounds.upper[row], bounds.lower[row] = math.sqrt(best), math.sqrt(next_best)


@kernel
def update_sums(data: PreparedPoints, weights: Floats, before: Integers, after: Integers, sums: Floats) -> None:
    """Update the clusters' sums of w (x − origin) for the points that changed cluster. -1 means no cluster before."""
    for row in range(len(after)):
        if before[row] != after[row]:
            for column in range(len(data.origin)):
                part = weights[row] * (data.points[row, column] - data.origin[column])
                sums[after[row], column] += part
                if before[row] >= 0:
                    sums[before[row], column] -= part


@kernel
def squares_to_own(points: Floats, centres: Floats, labels: Integers, squares: Floats) -> None:
    for row in range(len(points)):
        squares[row] = squared_distance(points[row], centres[labels[row]])
