"""Two maps that keep each point close to a weighted mean of its neighbours, and differ in the weights.

Locally linear embedding (Roweis and Saul, 2000) takes those that best rebuild the point. Laplacian eigenmaps (Belkin
and Niyogi, 2003) take the heat kernel's. A new point goes to that same mean of its neighbours' places.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from haogua.algorithms.arrays import Floats, Integers, require, require_finite
from haogua.algorithms.data.points import check_positions, padded
from haogua.algorithms.decomposition.pca import with_fixed_signs
from haogua.algorithms.manifold.graph import lowest_eigenvectors, neighbour_graph
from haogua.algorithms.neighbors.search import Index
from haogua.algorithms.runtime.blas import one_blas_thread
from haogua.algorithms.runtime.threads import blocks

# A weaker link would be as good as none, and a few outlying points would then take up a whole coordinate.
_LEAST_HEAT = 1e-3


@dataclass(frozen=True)
class Local:
    n_neighbors: int
    n_pieces: int
    landmarks: Integers
    eigenvalues: Floats

    def check(self, points: Floats, n_components: int) -> None:
        check_positions(self.landmarks, len(points))
        require(1 <= self.n_neighbors < len(self.landmarks), "number of neighbours")
        require_finite(self.eigenvalues, (n_components,), "eigenvalues")


@dataclass(frozen=True)
class Patches(Local):
    regularization: float

    @one_blas_thread()
    def place(self, points: Floats, places: Floats, queries: Floats, n_threads: int) -> Floats:
        rows = self.landmarks[Index(points[self.landmarks]).nearest(queries, self.n_neighbors, n_threads).rows]
        return _mixed(rebuilding_weights(queries, points, rows, self.regularization), places[rows])

    def check(self, points: Floats, n_components: int) -> None:
        super().check(points, n_components)
        require(1e-12 <= self.regularization <= 1e12, "regularization")


@dataclass(frozen=True)
class Heat(Local):
    gamma: float

    def place(self, points: Floats, places: Floats, queries: Floats, n_threads: int) -> Floats:
        """Nyström's extension: on the graph, the mean of a point's neighbours is 1 − λ times its own place."""
        distances, rows = Index(points[self.landmarks]).nearest(queries, self.n_neighbors, n_threads)
        heat = _heat(distances, self.gamma)
        means = _mixed(heat / heat.sum(axis=1, keepdims=True), places[self.landmarks[rows]])
        return means / np.maximum(1 - self.eigenvalues, 0.5)


@one_blas_thread()
def fit_patches(
    points: Floats, landmarks: Integers, k: int, n_components: int, regularization: float, n_threads: int
) -> tuple[Floats, Patches]:
    """Returns the places of the landmarks."""
    points = points[landmarks]
    graph = neighbour_graph(points, k, n_threads)
    rows = graph.neighbors.rows.copy()
    rows[graph.bridges.starts, -1] = graph.bridges.ends
    weights = rebuilding_weights(points, points, rows, regularization)
    starts = np.arange(len(points) + 1) * rows.shape[1]
    misfit = sparse.eye_array(len(points)) - sparse.csr_array((weights.ravel(), rows.ravel(), starts), (len(rows),) * 2)
    errors, vectors = lowest_eigenvectors(misfit.T @ misfit, np.ones(len(points)), n_components)
    patches = Patches(rows.shape[1], graph.n_pieces, landmarks, padded(errors[None], n_components)[0], regularization)
    return padded(with_fixed_signs(vectors), n_components), patches


def rebuilding_weights(queries: Floats, points: Floats, neighbours: Integers, regularization: float) -> Floats:
    """For each query, the weights that sum to 1 and bring its neighbours' mean nearest to it."""
    weights, k = np.empty(neighbours.shape), neighbours.shape[1]
    for rows in blocks(len(queries), 1 + 1_000_000 // (k * max(k, points.shape[1]))):
        gaps = points[neighbours[rows]] - queries[rows, None]
        products = gaps @ gaps.transpose(0, 2, 1)
        traces = np.trace(products, axis1=1, axis2=2)[:, None, None]
        products = products / np.where(traces > 0, traces, 1.0) + regularization * np.eye(k)
        weights[rows] = np.linalg.solve(products, np.ones(k))
    weights /= weights.sum(axis=1, keepdims=True)
    return weights


@one_blas_thread()
def fit_heat(
    points: Floats, landmarks: Integers, k: int, n_components: int, gamma: float | None, n_threads: int
) -> tuple[Floats, Heat]:
    """Solves L y = λ D y, where L = D − W, by way of the symmetric D^-½ L D^-½. Returns the landmarks' places."""
    graph = neighbour_graph(points[landmarks], k, n_threads)
    gamma = gamma or 1 / max(float(np.mean(graph.neighbors.distances**2)), 1e-300)
    weights = graph.lengths()
    weights.data = _heat(weights.data, gamma)
    roots = np.sqrt(weights.sum(axis=1))
    laplacian = sparse.eye_array(len(roots)) - sparse.diags_array(1 / roots) @ weights @ sparse.diags_array(1 / roots)
    values, vectors = lowest_eigenvectors(laplacian, roots, n_components)
    heat = Heat(graph.neighbors.rows.shape[1], graph.n_pieces, landmarks, padded(values[None], n_components)[0], gamma)
    return padded(with_fixed_signs(vectors / roots[:, None]), n_components), heat


def _heat(distances: Floats, gamma: float) -> Floats:
    with np.errstate(over="ignore"):
        return np.maximum(np.exp(-gamma * distances**2), _LEAST_HEAT)


def _mixed(weights: Floats, places: Floats) -> Floats:
    mixed: Floats = (weights[:, :, None] * places).sum(axis=1)
    return mixed
