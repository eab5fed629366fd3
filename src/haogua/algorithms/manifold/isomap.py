"""Isomap: classical scaling of the distances along the neighbour graph (Tenenbaum, de Silva and Langford, 2000).

Only landmarks need be scaled. Every point, old or new, is then placed by its distances to them (de Silva and
Tenenbaum, 2003), which gives a landmark its own place back.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from haogua.algorithms.arrays import Floats, Integers, require, require_finite
from haogua.algorithms.data.points import check_positions, padded
from haogua.algorithms.decomposition.pca import with_fixed_signs
from haogua.algorithms.manifold.graph import highest_eigenvectors, neighbour_graph
from haogua.algorithms.manifold.shortest_paths import SOURCES_AT_ONCE, lay_roads, path_lengths
from haogua.algorithms.neighbors.search import Index
from haogua.algorithms.runtime.blas import one_blas_thread
from haogua.algorithms.runtime.progress import report_step
from haogua.algorithms.runtime.threads import blocks, map_in_order


@dataclass(frozen=True)
class Geodesics:
    n_neighbors: int
    n_pieces: int
    links: Integers
    """The two ends of each link, as two rows. The distances themselves would make a model file vast."""
    lengths: Floats
    landmarks: Integers
    mean_squares: Floats
    """Each landmark's mean squared distance to the others."""
    triangulation: Floats
    """Landmarks by coordinates."""
    eigenvalues: Floats
    trace: float

    @one_blas_thread()
    def place(self, points: Floats, places: Floats, queries: Floats, n_threads: int) -> Floats:
        near = Index(points).nearest(queries, self.n_neighbors, n_threads)
        one_way = sparse.csr_array((self.lengths, tuple(self.links)), (len(points),) * 2)
        roads = lay_roads(one_way + one_way.T)

        def of_block(rows: slice) -> Floats:
            distances = path_lengths(roads, near.rows[rows], near.distances[rows])[:, self.landmarks]
            return (self.mean_squares - distances**2) @ self.triangulation

        return np.vstack(list(map_in_order(of_block, blocks(len(queries), SOURCES_AT_ONCE), n_threads)))

    def check(self, points: Floats, n_components: int) -> None:
        require(1 <= self.n_neighbors < len(points), "number of neighbours")
        require(self.lengths.ndim == 1 and self.links.shape == (2, self.lengths.size), "shape of the links")
        require((self.lengths > 0) & (self.lengths < np.inf), "lengths")
        check_positions(self.links.ravel(), len(points))
        check_positions(self.landmarks, len(points))
        require_finite(self.mean_squares, self.landmarks.shape, "mean squares")
        require_finite(self.triangulation, (len(self.landmarks), n_components), "triangulation")
        require_finite(self.eigenvalues, (n_components,), "eigenvalues")


@one_blas_thread()
def fit_isomap(
    points: Floats, weights: Floats, landmarks: Integers, k: int, n_components: int, n_threads: int
) -> tuple[Floats, Geodesics]:
    graph = neighbour_graph(points, k, n_threads)
    lengths = graph.lengths()
    squares = _squared_path_lengths(lengths, landmarks, n_threads)
    shares = weights[landmarks] / weights[landmarks].sum()
    are_all = len(landmarks) == len(points)
    among = squares if are_all else squares[:, landmarks]
    mean_squares = among @ shares

    # B = −½ J D² J holds the inner products of points that have those distances. It takes the place of D².
    for rows in blocks(len(among), 16):
        own = among[rows]
        own -= mean_squares + (mean_squares[rows] - mean_squares @ shares)[:, None]
        own *= np.outer(np.sqrt(shares[rows]), -np.sqrt(shares) / 2)
    variances, vectors = highest_eigenvectors(among, n_components)
    count = np.count_nonzero(variances > 1e-12 * variances[0])
    scaled = with_fixed_signs(vectors[:, :count] / np.sqrt(shares)[:, None]) * np.sqrt(variances[:count])
    triangulation = padded(scaled * shares[:, None] / variances[:count] / 2, n_components)
    places = padded(scaled, n_components) if are_all else mean_squares @ triangulation - squares.T @ triangulation

    upper, total = sparse.coo_array(sparse.triu(lengths)), weights[landmarks].sum()
    return places, Geodesics(
        graph.neighbors.rows.shape[1],
        graph.n_pieces,
        np.array(upper.coords, np.int64),
        upper.data,
        landmarks,
        mean_squares,
        triangulation,
        padded(variances[None, :count], n_components)[0] * total,
        float(among.trace() * total),
    )


def _squared_path_lengths(lengths: Any, sources: Integers, n_threads: int) -> Floats:
    roads, squares = lay_roads(lengths), np.empty((len(sources), lengths.shape[0]))
    order = np.argsort(roads.numbers[sources])  # sources that are close together settle in the same sweeps

    def fill(block: slice) -> int:
        own = order[block]
        squares[own] = path_lengths(roads, sources[own, None], np.zeros((len(own), 1))) ** 2
        return int(block.stop)

    for done in map_in_order(fill, blocks(len(sources), SOURCES_AT_ONCE), n_threads):
        report_step(done, len(sources))
    return squares
