"""Multidimensional scaling: places whose distances are as near as can be to those between the rows.

Classical scaling of Euclidean distances gives the principal components (Gower, 1966), so it needs no square matrix.
From there, majorization lowers the stress Σ (d − δ)² (SMACOF; de Leeuw, 1977). Kept to linear maps of the columns, the
same steps find the one that best keeps distances (Webb, 1995).
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from haogua.algorithms.arrays import Floats, Integers, require, require_finite
from haogua.algorithms.data.distances import squared_distances
from haogua.algorithms.data.points import check_positions, padded
from haogua.algorithms.decomposition.pca import principal_components
from haogua.algorithms.runtime.blas import one_blas_thread
from haogua.algorithms.runtime.jit import kernel, reduction
from haogua.algorithms.runtime.progress import report_step
from haogua.algorithms.runtime.threads import blocks, map_in_order, run_all, threads_worth

Method: TypeAlias = Literal["classical", "stress", "linear"]

_ROWS_A_TASK = 128
_STEPS_TO_PLACE = 30


class Settings(NamedTuple):
    method: Method
    n_components: int
    max_steps: int
    tolerance: float
    n_threads: int


@dataclass(frozen=True)
class Scaling:
    method: Method
    mean: Floats
    projection: Floats
    """Columns by coordinates. By stress, it only gives a new row its start."""
    eigenvalues: Floats
    trace: float
    landmarks: Integers
    weights: Floats
    stresses: Floats
    """Among the landmarks, at the start and after each step."""
    sum_of_squares: float
    """Of their distances in the table."""

    @one_blas_thread()
    def place(self, points: Floats, places: Floats, queries: Floats, n_threads: int) -> Floats:
        starts = (queries - self.mean) @ self.projection
        if self.method != "stress":
            return starts
        landmarks, anchors = points[self.landmarks], places[self.landmarks]
        middle = np.average(anchors, axis=0, weights=self.weights)

        def of_block(rows: slice) -> Floats:
            distances, own = np.sqrt(squared_distances(queries[rows], landmarks)), starts[rows]
            for _ in range(_STEPS_TO_PLACE):
                own = middle + _guttman(distances, own, anchors, self.weights, 1)[0]
            return own

        return np.vstack(list(map_in_order(of_block, blocks(len(queries), _ROWS_A_TASK), n_threads)))

    def check(self, points: Floats, n_components: int) -> None:
        check_positions(self.landmarks, len(points))
        require_finite(self.mean, points.shape[1:], "mean")
        require_finite(self.projection, (points.shape[1], n_components), "projection")
        require_finite(self.eigenvalues, (n_components,), "eigenvalues")
        require_finite(self.weights, self.landmarks.shape, "weights")
        require_finite(self.stresses, (max(self.stresses.size, 1),), "stresses")
        require(self.weights > 0, "weights")


@one_blas_thread()
def fit_scaling(points: Floats, weights: Floats, landmarks: Integers, settings: Settings) -> tuple[Floats, Scaling]:
    """Returns the places of the landmarks."""
    method, n_components = settings.method, settings.n_components
    principal = principal_components(points, weights, min(n_components, *points.shape))
    divisor, spanned = max(principal.n_rows - 1, 1.0), principal.variances[:n_components]
    spanned = spanned[spanned > 1e-12 * spanned[0]]
    projection = padded(principal.axes[: len(spanned)].T, n_components)
    centred, weights = points[landmarks] - principal.mean, weights[landmarks]
    distances = squared_distances(centred, centred, settings.n_threads)
    sum_of_squares = float(weights @ distances @ weights / 2)
    np.sqrt(distances, out=distances)

    start = centred @ projection
    if method == "linear":
        roots, about_own_mean = np.sqrt(weights), centred - np.average(centred, axis=0, weights=weights)
        regression = np.linalg.pinv(about_own_mean * roots[:, None], rtol=1e-10) * roots
        places, stresses = _majorize(distances, weights, start, lambda free: centred @ (regression @ free), settings)
        projection = regression @ places
    else:
        places, stresses = _majorize(distances, weights, start, lambda free: free, settings)
    eigenvalues, trace = padded(spanned[None], n_components)[0] * divisor, principal.total_variance * divisor
    return places, Scaling(
        method, principal.mean, projection, eigenvalues, trace, landmarks, weights, stresses, sum_of_squares
    )


def _majorize(
    distances: Floats, weights: Floats, places: Floats, allowed: Callable[[Floats], Floats], settings: Settings
) -> tuple[Floats, Floats]:
    """Guttman's steps with Nesterov's momentum, which is dropped whenever it would raise the stress."""
    stepped, stress = _guttman(distances, places, places, weights, settings.n_threads)
    stresses, before, run = [weights @ stress / 2], places, 0
    least_gain = settings.tolerance * stresses[0]
    for step in range(0 if settings.method == "classical" else settings.max_steps):
        plain = allowed(stepped)
        tried = plain + run / (run + 3) * (plain - before)
        following, stress = _guttman(distances, tried, tried, weights, settings.n_threads)
        gain = stresses[-1] - weights @ stress / 2
        if gain > 0:
            places, stepped, before = tried, following, plain
            stresses.append(weights @ stress / 2)
        if gain <= least_gain and run == 0:
            break
        run = run + 1 if gain > least_gain else 0
        report_step(step + 1, settings.max_steps)
    return places, np.array(stresses)


def _guttman(distances: Floats, own: Floats, anchors: Floats, weights: Floats, n_threads: int) -> tuple[Floats, Floats]:
    """For each place y, the weighted mean of (δ / d)(y − anchor), and its stress against the anchors."""
    stepped, stresses = np.empty(own.shape), np.empty(len(own))
    own, by_axis = np.ascontiguousarray(own), anchors.T.copy()

    def of_block(rows: slice) -> None:
        _pull(distances[rows], own[rows], by_axis, weights, stepped[rows], stresses[rows], np.empty(len(weights)))

    run_all(of_block, blocks(len(own), _ROWS_A_TASK), threads_worth(distances.size, n_threads))
    return stepped / weights.sum(), stresses


@kernel
def _pull(
    distances: Floats, own: Floats, anchors: Floats, weights: Floats, stepped: Floats, stresses: Floats, scratch: Floats
) -> None:
    for row in range(len(own)):
        stresses[row] = _pull_one(distances[row], own[row], anchors, weights, stepped[row], scratch)


@reduction
def _pull_one(wanted: Floats, own: Floats, anchors: Floats, weights: Floats, stepped: Floats, scratch: Floats) -> float:
    for other in range(len(wanted)):
        scratch[other] = 0.0
    for axis in range(len(own)):
        here, there = own[axis], anchors[axis]
        for other in range(len(wanted)):
            scratch[other] += (here - there[other]) ** 2
    stress = 0.0
    for other in range(len(wanted)):
        distance = math.sqrt(scratch[other])
        stress += weights[other] * (distance - wanted[other]) ** 2
        scratch[other] = weights[other] * wanted[other] / distance if distance > 0 else 0.0
    for axis in range(len(own)):
        here, there, total = own[axis], anchors[axis], 0.0
        for other in range(len(wanted)):
            total += scratch[other] * (here - there[other])
        stepped[axis] = total
    return stress
