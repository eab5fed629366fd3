"""Locally linear embedding (LLE; Roweis and Saul, 2000) and Laplacian eigenmaps (Belkin and Niyogi, 2003).

Both keep each point close to a weighted mean of its neighbours: LLE with the weights that best reconstruct it, and
Laplacian eigenmaps with heat-kernel weights. A new point is embedded at that same mean of its neighbours' coordinates.
"""

from dataclasses import dataclass, field

import numpy as np
from scipy import sparse

from haogua.algorithms.arrays import Floats, Integers, require, require_finite
from haogua.algorithms.data.points import check_positions, padded
from haogua.algorithms.decomposition.pca import with_fixed_signs
from haogua.algorithms.manifold.graph import lowest_eigenvectors, neighbour_graph
from haogua.algorithms.neighbors.point_set import PointSet
from haogua.algorithms.runtime.blas import one_blas_thread
from haogua.algorithms.runtime.threads import blocks

# A weaker edge would all but disconnect the graph, and a few outliers would then take up a whole coordinate.
_MIN_AFFINITY = 1e-3


@dataclass(frozen=True)
class SpectralFit:
    n_neighbors: int
    n_connected: int = field(metadata={"stored_as": "n_pieces"})
    landmarks: Integers
    eigenvalues: Floats

    def check(self, points: Floats, n_components: int) -> None:
        check_positions(self.landmarks, len(points))
        require(1 <= self.n_neighbors < len(self.landmarks), "number of neighbours")
        require_finite(self.eigenvalues, (n_components,), "eigenvalues")


@dataclass(frozen=True)
class LLEFit(SpectralFit):
    regularization: float

    @one_blas_thread()
    def transform(self, points: PointSet, coords: Floats, queries: Floats, n_threads: int) -> Floats:
        rows = self.landmarks[points.take(self.landmarks).nearest(queries, self.n_neighbors, n_threads).rows]
        return _weighted_mean(barycentric_weights(queries, points.points, rows, self.regularization), coords[rows])

    def check(self, points: Floats, n_components: int) -> None:
        super().check(points, n_components)
        require(1e-12 <= self.regularization <= 1e12, "regularization")


@dataclass(frozen=True)
class LaplacianFit(SpectralFit):
    gamma: float

    def transform(self, points: PointSet, coords: Floats, queries: Floats, n_threads: int) -> Floats:
        """The Nyström extension: on the graph, the mean of a point's neighbours is 1 − λ times its own coordinates."""
        distances, rows = points.take(self.landmarks).nearest(queries, self.n_neighbors, n_threads)
        heat = _heat_kernel(distances, self.gamma)
        means = _weighted_mean(heat / heat.sum(axis=1, keepdims=True), coords[self.landmarks[rows]])
        return means / np.maximum(1 - self.eigenvalues, 0.5)


@one_blas_thread()
def fit_lle(
    points: PointSet, landmarks: Integers, k: int, n_components: int, regularization: float, n_threads: int
) -> tuple[Floats, LLEFit]:
    """Fit LLE, and return the landmarks' coordinates with the fitted state."""
    points = points.take(landmarks)
    graph = neighbour_graph(points, k, n_threads)
    rows = graph.neighbors.rows.copy()
    rows[graph.bridges.starts, -1] = graph.bridges.ends
    weights = barycentric_weights(points.points, points.points, rows, regularization)
    starts = np.arange(len(points) + 1) * rows.shape[1]
    mixing = sparse.csr_array((weights.ravel(), rows.ravel(), starts), (len(rows),) * 2)
    residual = sparse.eye_array(len(points)) - mixing
    errors, vectors = lowest_eigenvectors(residual.T @ residual, np.ones(len(points)), n_components)
    fit = LLEFit(rows.shape[1], graph.n_connected, landmarks, padded(errors[None], n_components)[0], regularization)
    return padded(with_fixed_signs(vectors), n_components), fit


def barycentric_weights(queries: Floats, points: Floats, neighbours: Integers, regularization: float) -> Floats:
    """LLE's barycentric weights: they sum to 1, and best reconstruct each query from its neighbours."""
    weights, k = np.empty(neighbours.shape), neighbours.shape[1]
    for rows in blocks(len(queries), 1 + 1_000_000 // (k * max(k, points.shape[1]))):
        gaps = points[neighbours[rows]] - queries[rows, None]
        gram = gaps @ gaps.transpose(0, 2, 1)
        traces = np.trace(gram, axis1=1, axis2=2)[:, None, None]
        gram = gram / np.where(traces > 0, traces, 1.0) + regularization * np.eye(k)
        weights[rows] = np.linalg.solve(gram, np.ones(k))
    weights /= weights.sum(axis=1, keepdims=True)
    return weights


@one_blas_thread()
def fit_laplacian(
    points: PointSet, landmarks: Integers, k: int, n_components: int, gamma: float | None, n_threads: int
) -> tuple[Floats, LaplacianFit]:
    """Solves L y = λ D y, where L = D − W, by way of the symmetric D^-½ L D^-½. Returns the landmarks' coordinates."""
    graph = neighbour_graph(points.take(landmarks), k, n_threads)
    gamma = gamma or 1 / max(float(np.mean(graph.neighbors.distances**2)), 1e-300)
    weights = graph.lengths()
    weights.data = _heat_kernel(weights.data, gamma)
    roots = np.sqrt(weights.sum(axis=1))
    laplacian = sparse.eye_array(len(roots)) - sparse.diags_array(1 / roots) @ weights @ sparse.diags_array(1 / roots)
    values, vectors = lowest_eigenvectors(laplacian, roots, n_components)
    eigenvalues = padded(values[None], n_components)[0]
    fit = LaplacianFit(graph.neighbors.rows.shape[1], graph.n_connected, landmarks, eigenvalues, gamma)
    return padded(with_fixed_signs(vectors / roots[:, None]), n_components), fit


def _heat_kernel(distances: Floats, gamma: float) -> Floats:
    with np.errstate(over="ignore"):
        return np.maximum(np.exp(-gamma * distances**2), _MIN_AFFINITY)


def _weighted_mean(weights: Floats, coords: Floats) -> Floats:
    mixed: Floats = (weights[:, :, None] * coords).sum(axis=1)
    return mixed
