"""Isomap: classical MDS of geodesic distances on the k-nearest-neighbour graph (Tenenbaum et al., 2000)."""

from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from haogua.algorithms.arrays import Floats, Integers, require, require_finite
from haogua.algorithms.data.points import check_positions
from haogua.algorithms.manifold.classical import classical_scaling
from haogua.algorithms.manifold.graph import SHARE_OF_SEARCH, neighbour_graph
from haogua.algorithms.manifold.shortest_paths import SOURCES_AT_ONCE, path_lengths, reordered_graph
from haogua.algorithms.neighbors.point_set import PointSet
from haogua.algorithms.neighbors.search import Neighbors
from haogua.algorithms.runtime.blas import one_blas_thread
from haogua.algorithms.runtime.progress import progress_between, report_step
from haogua.algorithms.runtime.threads import blocks, map_in_order

_NEIGHBOURS_PER_BATCH = 10_000_000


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
    radius: float | None = None
    """If points were linked within a radius, `n_neighbors` is only the most that one had."""
    error: float | None = None

    @one_blas_thread()
    def transform(self, points: PointSet, coords: Floats, queries: Floats, n_threads: int) -> Floats:
        k = self.n_neighbors
        if self.radius is not None:
            k = max(int(points.count_within(queries, self.radius, n_threads).max()), 1)
        one_way = sparse.csr_array((self.lengths, tuple(self.edges)), (len(points),) * 2)
        csr, parts = reordered_graph(one_way + one_way.T), list[Floats]()

        def of_block(near: Neighbors, rows: slice) -> Floats:
            distances = path_lengths(csr, near.rows[rows], near.distances[rows])[:, self.landmarks]
            return (self.mean_squares - distances**2) @ self.triangulation

        for batch in blocks(len(queries), SOURCES_AT_ONCE * (1 + _NEIGHBOURS_PER_BATCH // (k * SOURCES_AT_ONCE))):
            near = points.nearest(queries[batch], k, n_threads)
            if self.radius is not None:  # a row with no neighbour in reach is still linked to its nearest
                near.distances[:, 1:][near.distances[:, 1:] > self.radius] = np.inf
            parts += map_in_order(partial(of_block, near), blocks(len(near.rows), SOURCES_AT_ONCE), n_threads)
        return np.vstack(parts)

    def check(self, points: Floats, n_components: int) -> None:
        require(1 <= self.n_neighbors < len(points), "number of neighbours")
        require(self.radius is None or self.radius > 0, "radius")
        require(self.lengths.ndim == 1 and self.edges.shape == (2, self.lengths.size), "shape of the links")
        require((self.lengths > 0) & (self.lengths < np.inf), "lengths")
        check_positions(self.edges.ravel(), len(points))
        check_positions(self.landmarks, len(points))
        require_finite(self.mean_squares, self.landmarks.shape, "mean squares")
        require_finite(self.triangulation, (len(self.landmarks), n_components), "triangulation")
        require_finite(self.eigenvalues, (n_components,), "eigenvalues")


@one_blas_thread()
def fit_isomap(
    points: PointSet,
    weights: Floats,
    landmarks: Integers,
    k: int,
    radius: float | None,
    n_components: int,
    n_threads: int,
) -> tuple[Floats, IsomapFit]:
    """Each point is linked to its `k` nearest, or to those of them that are within `radius`."""
    graph = neighbour_graph(points, k, n_threads, radius)
    lengths = graph.lengths()
    with progress_between(SHARE_OF_SEARCH, 1):
        scaling = classical_scaling(
            _squared_path_lengths(lengths, landmarks, n_threads), weights, landmarks, n_components
        )
    upper = sparse.coo_array(sparse.triu(lengths))
    return scaling.coords, IsomapFit(
        graph.neighbors.rows.shape[1],
        graph.n_connected,
        np.array(upper.coords, np.int64),
        upper.data,
        landmarks,
        scaling.mean_squares,
        scaling.triangulation,
        scaling.eigenvalues,
        scaling.trace,
        radius,
        scaling.error,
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
