"""Metric multidimensional scaling (MDS): an embedding whose distances best match those between the rows.

Classical MDS of Euclidean distances equals PCA (Gower, 1966), so only other distances need `classical.py`. Starting
from it, SMACOF (de Leeuw, 1977) lowers the stress Σ (d − δ)² by majorization. Restricted to linear maps of the columns,
the same iteration finds the projection that best preserves distances (Webb, 1995).
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
from scipy.linalg import orthogonal_procrustes

from haogua.algorithms.arrays import Floats, Integers, require, require_finite
from haogua.algorithms.data.distances import squared_distances
from haogua.algorithms.data.points import check_positions, padded
from haogua.algorithms.decomposition.pca import principal_components
from haogua.algorithms.manifold.classical import MAX_ITEMS_SHOWN, classical_scaling
from haogua.algorithms.neighbors.point_set import PointSet
from haogua.algorithms.runtime.blas import one_blas_thread
from haogua.algorithms.runtime.jit import kernel, reduction
from haogua.algorithms.runtime.progress import report_step
from haogua.algorithms.runtime.threads import blocks, map_in_order, run_all, threads_for

MDSMethod: TypeAlias = Literal["classical", "stress", "linear"]

_ROWS_PER_TASK = 128
_TRANSFORM_STEPS = 30


class MDSParams(NamedTuple):
    method: MDSMethod
    n_components: int
    max_iter: int
    tolerance: float
    n_threads: int
    n_random_starts: int = 0
    seed: int = 0


@dataclass(frozen=True)
class MDSFit:
    method: MDSMethod
    mean: Floats
    projection: Floats
    """Of shape (n_columns, n_components). With the "stress" method it only initialises a new row."""
    eigenvalues: Floats
    trace: float
    landmarks: Integers
    weights: Floats
    stresses: Floats
    """The stress among the landmarks, at the start and after each iteration."""
    sum_of_squares: float
    """The sum of the landmarks' squared input distances, which normalises the stress."""
    inner_products: Floats | None = None
    """For distances other than Euclidean, the top left corner of the double-centred matrix.

    `mean` is then the landmarks' mean squared distances, and `projection` their triangulation.
    """
    n_random_starts: int = 0

    @one_blas_thread()
    def transform(self, points: PointSet, coords: Floats, queries: Floats, n_threads: int) -> Floats:
        starts = (queries - self.mean) @ self.projection if self.inner_products is None else None
        if starts is not None and self.method != "stress":
            return starts
        landmarks, anchors = points.take(self.landmarks), coords[self.landmarks]
        middle = np.average(anchors, axis=0, weights=self.weights)

        def of_block(rows: slice) -> Floats:
            distances = landmarks.distances(queries[rows])
            own: Floats = (self.mean - distances**2) @ self.projection if starts is None else starts[rows]
            for _ in range(_TRANSFORM_STEPS if self.method == "stress" else 0):
                own = middle + _guttman(distances, own, anchors, self.weights, 1)[0]
            return own

        return np.vstack(list(map_in_order(of_block, blocks(len(queries), _ROWS_PER_TASK), n_threads)))

    def check(self, points: Floats, n_components: int) -> None:
        check_positions(self.landmarks, len(points))
        size = points.shape[1] if self.inner_products is None else len(self.landmarks)
        require_finite(self.mean, (size,), "mean")
        require_finite(self.projection, (size, n_components), "projection")
        if self.inner_products is not None:
            require_finite(self.inner_products, (min(size, MAX_ITEMS_SHOWN),) * 2, "inner products")
        require_finite(self.eigenvalues, (n_components,), "eigenvalues")
        require_finite(self.weights, self.landmarks.shape, "weights")
        require_finite(self.stresses, (max(self.stresses.size, 1),), "stresses")
        require(self.weights > 0, "weights")


@one_blas_thread()
def fit_mds(points: PointSet, weights: Floats, landmarks: Integers, params: MDSParams) -> tuple[Floats, MDSFit]:
    """Fit MDS, and return the landmarks' coordinates with the fitted state."""
    if points.space is None:
        return _from_points(points.points, weights, landmarks, params)
    distances, weights = points.distances_to(landmarks, points.points[landmarks], params.n_threads), weights[landmarks]
    squares = distances**2
    sum_of_squares = float(weights @ squares @ weights / 2)
    found = classical_scaling(squares, weights, np.arange(len(weights)), params.n_components)
    coords, stresses = _lower_stress(distances, weights, found.coords, params)
    figures = found.mean_squares, found.triangulation, found.eigenvalues, found.trace
    return coords, MDSFit(
        params.method,
        *figures,
        landmarks,
        weights,
        stresses,
        sum_of_squares,
        found.inner_products,
        params.n_random_starts,
    )


def _from_points(points: Floats, weights: Floats, landmarks: Integers, params: MDSParams) -> tuple[Floats, MDSFit]:
    method, n_components = params.method, params.n_components
    principal = principal_components(points, weights, min(n_components, *points.shape))
    divisor, spanned = max(principal.n_rows - 1, 1.0), principal.variances[:n_components]
    spanned = spanned[spanned > 1e-12 * spanned[0]]
    projection = padded(principal.axes[: len(spanned)].T, n_components)
    centred, weights = points[landmarks] - principal.mean, weights[landmarks]
    distances = squared_distances(centred, centred, params.n_threads)
    sum_of_squares = float(weights @ distances @ weights / 2)
    np.sqrt(distances, out=distances)

    start = centred @ projection
    if method == "linear":
        roots, about_own_mean = np.sqrt(weights), centred - np.average(centred, axis=0, weights=weights)
        regression = np.linalg.pinv(about_own_mean * roots[:, None], rtol=1e-10) * roots
        coords, stresses = _smacof(distances, weights, start, lambda free: centred @ (regression @ free), params)
        projection = regression @ coords
    else:
        coords, stresses = _lower_stress(distances, weights, start, params)
    eigenvalues, trace = padded(spanned[None], n_components)[0] * divisor, principal.total_variance * divisor
    return coords, MDSFit(
        method,
        principal.mean,
        projection,
        eigenvalues,
        trace,
        landmarks,
        weights,
        stresses,
        sum_of_squares,
        None,
        params.n_random_starts,
    )


def _lower_stress(distances: Floats, weights: Floats, classical: Floats, params: MDSParams) -> tuple[Floats, Floats]:
    if not params.n_random_starts:
        return _smacof(distances, weights, classical, lambda free: free, params)
    random, spread = np.random.default_rng(params.seed), classical.std()
    starts = (random.normal(0, spread, classical.shape) for _ in range(params.n_random_starts))
    runs = (_smacof(distances, weights, start, lambda free: free, params) for start in starts)
    coords, stresses = min(runs, key=lambda run: run[1][-1])
    # A new row starts at its classical coordinates, so the map is turned to match those.
    return coords @ orthogonal_procrustes(coords, classical)[0], stresses


def _smacof(
    distances: Floats, weights: Floats, coords: Floats, allowed: Callable[[Floats], Floats], params: MDSParams
) -> tuple[Floats, Floats]:
    """SMACOF: Guttman transforms with Nesterov momentum, which is restarted whenever it would raise the stress."""
    out, stress = _guttman(distances, coords, coords, weights, params.n_threads)
    stresses, before, run = [weights @ stress / 2], coords, 0
    min_gain = params.tolerance * stresses[0]
    for step in range(0 if params.method == "classical" else params.max_iter):
        plain = allowed(out)
        tried = plain + run / (run + 3) * (plain - before)
        following, stress = _guttman(distances, tried, tried, weights, params.n_threads)
        gain = stresses[-1] - weights @ stress / 2
        if gain > 0:
            coords, out, before = tried, following, plain
            stresses.append(weights @ stress / 2)
        if gain <= min_gain and run == 0:
            break
        run = run + 1 if gain > min_gain else 0
        report_step(step + 1, params.max_iter)
    return coords, np.array(stresses)


def _guttman(distances: Floats, own: Floats, anchors: Floats, weights: Floats, n_threads: int) -> tuple[Floats, Floats]:
    """The Guttman transform of each y, the weighted mean of (δ / d)(y − anchor), and its stress."""
    out, stresses = np.empty(own.shape), np.empty(len(own))
    own, by_axis = np.ascontiguousarray(own), anchors.T.copy()

    def of_block(rows: slice) -> None:
        _guttman_rows(distances[rows], own[rows], by_axis, weights, out[rows], stresses[rows], np.empty(len(weights)))

    run_all(of_block, blocks(len(own), _ROWS_PER_TASK), threads_for(distances.size, n_threads))
    return out / weights.sum(), stresses


@kernel
def _guttman_rows(
    distances: Floats, own: Floats, anchors: Floats, weights: Floats, out: Floats, stresses: Floats, scratch: Floats
) -> None:
    for row in range(len(own)):
        stresses[row] = _guttman_row(distances[row], own[row], anchors, weights, out[row], scratch)


@reduction
def _guttman_row(targets: Floats, own: Floats, anchors: Floats, weights: Floats, out: Floats, scratch: Floats) -> float:
    for other in range(len(targets)):
        scratch[other] = 0.0
    for axis in range(len(own)):
        here, there = own[axis], anchors[axis]
        for other in range(len(targets)):
            scratch[other] += (here - there[other]) ** 2
    stress = 0.0
    for other in range(len(targets)):
        distance = math.sqrt(scratch[other])
        stress += weights[other] * (distance - targets[other]) ** 2
        scratch[other] = weights[other] * targets[other] / distance if distance > 0 else 0.0
    for axis in range(len(own)):
        here, there, total = own[axis], anchors[axis], 0.0
        for other in range(len(targets)):
            total += scratch[other] * (here - there[other])
        out[axis] = total
    return stress
