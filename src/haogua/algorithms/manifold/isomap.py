"""Isomap: classical MDS of geodesic distances on the k-nearest-neighbour graph (Tenenbaum et al., 2000).

As in landmark Isomap (de Silva and Tenenbaum, 2003), MDS runs on the landmarks only. Every point, old or new, is then
triangulated from its distances to them, which reproduces a landmark's own coordinates.
"""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import sparse

from haogua.algorithms.arrays import Floats, Integers, require, require_finite
from haogua.algorithms.data.points import check_positions, padded
from haogua.algorithms.decomposition.pca import with_fixed_signs
from haogua.algorithms.manifold.graph import highest_eigenvectors, neighbour_graph
from haogua.algorithms.manifold.shortest_paths import SOURCES_AT_ONCE, path_lengths, reordered_graph
from haogua.algorithms.neighbors.search import Index
from haogua.algorithms.runtime.blas import one_blas_thread
from haogua.algorithms.runtime.progress import report_step
from haogua.algorithms.runtime.threads import blocks, map_in_order


@dataclass(frozen=True)
class IsomapFit:
    n_neighbors: int
    n_connected: int = field(metadata={"stored_as": "n_pieces"})
    edges: Integers = field(metadata={"stored_as": "links"})
    """The edges, of shape (2, n_edges). Storing the geodesic distances instead would make a model file huge."""
    lengths: Floats
    landmarks: Integers
    mean_squares: Floats
    """Each landmark's mean squared distance to the others."""
    triangulation: Floats
    """Maps squared distances from the landmarks to coordinates. Its shape is (n_landmarks, n_components)."""
    eigenvalues: Floats
    trace: float

    @one_blas_thread()
    def transform(self, points: Floats, coords: Floats, queries: Floats, n_threads: int) -> Floats:
        near = Index(points).nearest(queries, self.n_neighbors, n_threads)
        one_way = sparse.csr_array((self.lengths, tuple(self.edges)), (len(points),) * 2)
        csr = reordered_graph(one_way + one_way.T)

        def of_block(rows: slice) -> Floats:
            distances = path_lengths(csr, near.rows[rows], near.distances[rows])[:, self.landmarks]
            return (self.mean_squares - distances**2) @ self.triangulation

        return np.vstack(list(map_in_order(of_block, blocks(len(queries), SOURCES_AT_ONCE), n_threads)))

    def check(self, points: Floats, n_components: int) -> None:
        require(1 <= self.n_neighbors < len(points), "number of neighbours")
        require(self.lengths.ndim == 1 and self.edges.shape == (2, self.lengths.size), "shape of the links")
        require((self.lengths > 0) & (self.lengths < np.inf), "lengths")
        check_positions(self.edges.ravel(), len(points))
        check_positions(self.landmarks, len(points))
        require_finite(self.mean_squares, self.landmarks.shape, "mean squares")
        require_finite(self.triangulation, (len(self.landmarks), n_components), "triangulation")
        require_finite(self.eigenvalues, (n_components,), "eigenvalues")


@one_blas_thread()
def fit_isomap(
    points: Floats, weights: Floats, landmarks: Integers, k: int, n_components: int, n_threads: int
) -> tuple[Floats, IsomapFit]:
    graph = neighbour_graph(points, k, n_threads)
    lengths = graph.lengths()
    squares = _squared_path_lengths(lengths, landmarks, n_threads)
    shares = weights[landmarks] / weights[landmarks].sum()
    are_all = len(landmarks) == len(points)
    among = squares if are_all else squares[:, landmarks]
    mean_squares = among @ shares

    # Double centring, in place: B = −½ J D² J is the Gram matrix of points that have those distances.
    for rows in blocks(len(among), 16):
        own = among[rows]
        own -= mean_squares + (mean_squares[rows] - mean_squares @ shares)[:, None]
        own *= np.outer(np.sqrt(shares[rows]), -np.sqrt(shares) / 2)
    variances, vectors = highest_eigenvectors(among, n_components)
    count = np.count_nonzero(variances > 1e-12 * variances[0])
    scaled = with_fixed_signs(vectors[:, :count] / np.sqrt(shares)[:, None]) * np.sqrt(variances[:count])
    triangulation = padded(scaled * shares[:, None] / variances[:count] / 2, n_components)
    coords = padded(scaled, n_components) if are_all else mean_squares @ triangulation - squares.T @ triangulation

    upper, total = sparse.coo_array(sparse.triu(lengths)), weights[landmarks].sum()
    return coords, IsomapFit(
        graph.neighbors.rows.shape[1],
        graph.n_connected,
        np.array(upper.coords, np.int64),
        upper.data,
        landmarks,
        mean_squares,
        triangulation,
        padded(variances[None, :count], n_components)[0] * total,
        float(among.trace() * total),
    )


def _squared_path_lengths(lengths: Any, sources: Integers, n_threads: int) -> Floats:
    csr, squares = reordered_graph(lengths), np.empty((len(sources), lengths.shape[0]))
    order = np.argsort(csr.node_of[sources])  # sources that are close together converge in the same sweeps

    def fill(block: slice) -> int:
        own = order[block]
        squares[own] = path_lengths(csr, sources[own, None], np.zeros((len(own), 1))) ** 2
        return int(block.stop)

    for done in map_in_order(fill, blocks(len(sources), SOURCES_AT_ONCE), n_threads):
        report_step(done, len(sources))
    return squares
