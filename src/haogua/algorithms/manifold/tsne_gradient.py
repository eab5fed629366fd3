"""t-SNE's perplexity calibration and exact forces. Coordinates are 3D, and w = 1 / (1 + d²) is the Student-t kernel."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from haogua.algorithms.arrays import Floats, Integers, Rows, Singles
from haogua.algorithms.runtime.elementary import exp
from haogua.algorithms.runtime.jit import inner, kernel, reduction, unsigned
from haogua.algorithms.runtime.threads import blocks, run_all, threads_for

Field: TypeAlias = Callable[[Floats], tuple[Floats, Floats]]
"""Gives Σ w and the repulsion Σ w² (y − y_j) at each query y, summed over the points of an embedding."""

_ROWS_PER_TASK = 2048
_ONE = np.float32(1)


class Affinities(NamedTuple):
    """The joint probabilities P, as a CSR matrix."""

    starts: Integers
    others: Rows
    shares: Singles


def calibrate(distances: Floats, perplexity: float, n_threads: int) -> tuple[Floats, Floats]:
    """The conditional probabilities p(j|i) for sorted distances, and the σ, found by bisection, for that perplexity."""
    excess = distances**2 - distances[:, :1] ** 2
    units = np.maximum(excess[:, min(int(perplexity), excess.shape[1] - 1)], 1e-12 * excess[:, -1] + 1e-300)
    excess /= units[:, None]
    proba, precisions, entropy = np.empty(excess.shape), np.empty(len(excess)), math.log(perplexity)
    run_all(
        lambda rows: _bisect(excess[rows], entropy, proba[rows], precisions[rows]),
        blocks(len(excess), _ROWS_PER_TASK),
        threads_for(30 * excess.size, n_threads),
    )
    return proba / proba.sum(axis=1, keepdims=True), np.sqrt(units / precisions / 2)


@kernel
def _bisect(squares: Floats, wanted: float, proba: Floats, precisions: Floats) -> None:
    for row in range(len(squares)):
        low, high = -30.0, 30.0
        while high - low > 1e-6:
            precisions[row] = math.exp((low + high) / 2)
            if _entropy(squares[row], precisions[row], proba[row]) > wanted:
                low = (low + high) / 2
            else:
                high = (low + high) / 2


@inner
def _entropy(squares: Floats, precision: float, proba: Floats) -> float:
    # Not a `reduction`, whose regrouping would undo the rounding that `exp` relies on.
    for other in range(len(squares)):
        proba[other] = exp(-precision * squares[other])
    total = weighted = 0.0
    for other in range(len(squares)):
        total += proba[other]
        weighted += proba[other] * squares[other]
    return math.log(total) + precision * weighted / total


def attraction(affinities: Affinities, coords: Floats) -> tuple[Floats, list[Callable[[], Any]]]:
    """An array for each point's Σ p w (y − y_j), and the tasks that fill it."""
    pull, rounded = np.empty(coords.shape), coords.astype(np.float32)
    parts = blocks(len(pull), _ROWS_PER_TASK)
    return pull, [partial(_attract, affinities, rounded, rows.start, pull[rows]) for rows in parts]


@kernel
def _attract(affinities: Affinities, coords: Singles, first: int, pull: Floats) -> None:
    for row in range(first, first + len(pull)):
        start, stop = affinities.starts[row], affinities.starts[row + 1]
        _attract_one(affinities.others[start:stop], affinities.shares[start:stop], coords, row, pull[row - first])


@reduction
def _attract_one(others: Rows, shares: Singles, coords: Singles, row: int, pull: Floats) -> None:
    x, y, z = coords[row, 0], coords[row, 1], coords[row, 2]
    along_x = along_y = along_z = np.float32(0)
    for edge in range(len(others)):
        other = unsigned(others[edge])
        dx, dy, dz = x - coords[other, 0], y - coords[other, 1], z - coords[other, 2]
        strength = shares[edge] / (_ONE + dx * dx + dy * dy + dz * dz)
        along_x += strength * dx
        along_y += strength * dy
        along_z += strength * dz
    pull[0], pull[1], pull[2] = along_x, along_y, along_z


@kernel
def edge_cost(affinities: Affinities, coords: Floats) -> float:
    """−Σ p ln w, the part of the divergence that depends on the neighbours."""
    total = 0.0
    for row in range(len(coords)):
        for edge in range(affinities.starts[row], affinities.starts[row + 1]):
            stretch = 1.0
            for axis in range(3):
                stretch += (coords[row, axis] - coords[affinities.others[edge], axis]) ** 2
            total += affinities.shares[edge] * math.log(stretch)
    return total


def exact_field(coords: Floats, n_threads: int) -> Field:
    by_axis = coords.T.copy()

    def at(queries: Floats) -> tuple[Floats, Floats]:
        queries, sums = np.ascontiguousarray(queries), np.empty((len(queries), 4))
        threads = threads_for(len(queries) * len(coords), n_threads)
        run_all(lambda rows: _repel(by_axis, queries[rows], sums[rows]), blocks(len(queries), 256), threads)
        return sums[:, 3], sums[:, :3]

    return at


@kernel
def _repel(by_axis: Floats, queries: Floats, sums: Floats) -> None:
    for row in range(len(queries)):
        _repel_one(by_axis[0], by_axis[1], by_axis[2], queries[row], sums[row])


@reduction
def _repel_one(xs: Floats, ys: Floats, zs: Floats, own: Floats, sums: Floats) -> None:
    x, y, z = own[0], own[1], own[2]
    along_x = along_y = along_z = total = 0.0
    for other in range(len(xs)):
        dx, dy, dz = x - xs[other], y - ys[other], z - zs[other]
        similarity = 1.0 / (1.0 + dx * dx + dy * dy + dz * dz)
        total += similarity
        along_x += similarity * similarity * dx
        along_y += similarity * similarity * dy
        along_z += similarity * similarity * dz
    sums[0], sums[1], sums[2], sums[3] = along_x, along_y, along_z, total
