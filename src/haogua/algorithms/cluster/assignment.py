"""Each point's nearest centre, round after round, without measuring most distances.

A point keeps an upper bound on the distance to its own centre and a lower bound on that to any other, and is passed
over while they don't meet (Hamerly, 2010). Otherwise a pass in single precision, which allows for its own rounding,
rules out all but the nearest two or three, and those are measured in full. Of two ties the earlier centre wins.
"""

import math
from typing import NamedTuple

import numpy as np

from haogua.algorithms.arrays import Floats, Integers, Singles
from haogua.algorithms.data.distances import as_kernel_array, squared_gap
from haogua.algorithms.runtime.intrinsics import lowest_set_bit
from haogua.algorithms.runtime.jit import inner, kernel
from haogua.algorithms.runtime.panels import LANES, as_panels, lanes_within, sum_squared_gaps
from haogua.algorithms.runtime.threads import blocks, run_all, threads_worth

_ROUNDING = float(np.finfo(np.float32).eps)
_ROWS_A_TASK = 4096
# Bounds gather rounding error from round to round.
_SAFELY = 1 + 1e-9


class Sketch(NamedTuple):
    """The points, and again as `(point - origin) / unit` in single precision, where they lie between -1 and 1."""

    points: Floats
    origin: Floats
    unit: float
    rounded: Singles


class _Bounds(NamedTuple):
    nearest: Integers
    second: Integers
    upper: Floats
    lower: Floats


def sketch_of(points: Floats) -> Sketch:
    origin = points[:: 1 + len(points) // 256].mean(axis=0) if len(points) else np.zeros(points.shape[1])
    moved = points - origin
    unit = float(max(moved.max(initial=0), -moved.min(initial=0))) or 1.0
    moved /= unit
    return Sketch(as_kernel_array(points), origin, unit, moved.astype(np.float32, order="C"))


class Assignment:
    def __init__(self, sketch: Sketch, n_threads: int) -> None:
        n_points = len(sketch.points)
        self._sketch, self._n_threads, self._centres = sketch, n_threads, np.zeros(0)
        nearest, second = np.zeros((2, n_points), np.int64)
        self._bounds = _Bounds(nearest, second, np.full(n_points, np.inf), np.zeros(n_points))

    def to(self, centres: Floats) -> Integers:
        """Each point's nearest of these centres, which have usually moved little since the last call."""
        sketch, centres = self._sketch, np.array(centres, order="C")
        moves = np.linalg.norm(centres - self._centres, axis=1) if self._centres.size else np.zeros(len(centres))
        others_move = np.full(len(centres), moves.max())
        others_move[moves.argmax()] = np.sort(moves)[-2:][0]
        panels = as_panels(np.clip((centres - sketch.origin) / sketch.unit, -1e15, 1e15).astype(np.float32))

        def of_block(rows: slice) -> None:
            totals = np.empty(LANES, np.float32)
            _assign(sketch, centres, panels, moves, others_move, self._bounds, rows.start, rows.stop, totals)

        n_threads = threads_worth(sketch.points.size * len(panels), self._n_threads)
        run_all(of_block, blocks(len(sketch.points), _ROWS_A_TASK), n_threads)
        self._centres = centres
        return self._bounds.nearest.copy()


def nearest_centres(points: Floats, centres: Floats, n_threads: int = 1) -> Integers:
    return Assignment(sketch_of(points), n_threads).to(centres)


@kernel
def _assign(
    sketch: Sketch,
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
        if bounds.upper[row] * _SAFELY >= bounds.lower[row]:
            square = squared_gap(sketch.points[row], centres[own])
            bounds.upper[row] = math.sqrt(square)
            if bounds.upper[row] * _SAFELY >= bounds.lower[row]:
                _search(sketch, centres, panels, bounds, row, square, totals)


@inner
def _search(
    sketch: Sketch, centres: Floats, panels: Singles, bounds: _Bounds, row: int, least: float, totals: Singles
) -> None:
    """The nearest two of last time are usually still so, and then let no other centre through."""
    point, old_nearest, old_second = sketch.points[row], bounds.nearest[row], bounds.second[row]
    nearest, second = old_nearest, old_second
    next_least = math.inf if second == nearest else squared_gap(point, centres[second])
    if (next_least, second) < (least, nearest):
        nearest, second, least, next_least = second, nearest, next_least, least
    slack, stretch = 4 * _ROUNDING * math.sqrt(len(point)), 1 + (len(point) + 8) * _ROUNDING
    limit = ((math.sqrt(next_least) / sketch.unit + slack) * stretch) ** 2
    for panel in range(len(panels)):
        sum_squared_gaps(panels[panel], sketch.rounded[row], totals)
        passed = lanes_within(totals, np.float32(limit))
        while passed:
            lane = lowest_set_bit(passed)
            passed &= passed - np.uint64(1)
            centre = panel * LANES + lane
            if centre >= len(centres):
                break
            if centre in (old_nearest, old_second) or totals[lane] > limit:
                continue
            square = squared_gap(point, centres[centre])
            if (square, centre) < (least, nearest):
                nearest, second, least, next_least = centre, nearest, square, least
            elif square < next_least:
                second, next_least = centre, square
            limit = ((math.sqrt(next_least) / sketch.unit + slack) * stretch) ** 2
    bounds.nearest[row], bounds.second[row] = nearest, second
    bounds.upper[row], bounds.lower[row] = math.sqrt(least), math.sqrt(next_least)


@kernel
def transfer(sketch: Sketch, weights: Floats, before: Integers, after: Integers, sums: Floats) -> None:
    """Move each point that changed cluster between the clusters' sums of w (x − origin). It was in none if at -1."""
    for row in range(len(after)):
        if before[row] != after[row]:
            for column in range(len(sketch.origin)):
                part = weights[row] * (sketch.points[row, column] - sketch.origin[column])
                sums[after[row], column] += part
                if before[row] >= 0:
                    sums[before[row], column] -= part


@kernel
def squares_to_own(points: Floats, centres: Floats, labels: Integers, squares: Floats) -> None:
    for row in range(len(points)):
        squares[row] = squared_gap(points[row], centres[labels[row]])
