"""The k-nearest-neighbour graph, made connected, and the eigensolvers for spectral embeddings."""

from concurrent.futures import CancelledError
from functools import partial
from threading import Event
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import LinearOperator, eigsh, splu

from haogua.algorithms.arrays import Floats, Integers
from haogua.algorithms.neighbors.point_set import PointSet
from haogua.algorithms.neighbors.search import Neighbors
from haogua.algorithms.runtime.interruptible import interruptibly
from haogua.algorithms.runtime.progress import progress_between

SHARE_OF_SEARCH = 0.25
"""The part of the progress bar that the search for neighbours takes."""

_MAX_FOR_DENSE = 300
_SHIFT = 1e-12


class Edges(NamedTuple):
    starts: Integers
    ends: Integers
    lengths: Floats


class NeighborGraph(NamedTuple):
    neighbors: Neighbors
    """In a graph by radius, those beyond it are at an infinite distance."""
    bridges: Edges
    """The shortest edges that join the connected components, if the neighbour edges leave more than one."""
    n_connected: int

    def lengths(self) -> Any:
        """A symmetric sparse matrix of every edge's length."""
        n_points, k = self.neighbors.rows.shape
        starts = np.r_[np.repeat(np.arange(n_points), k), self.bridges.starts]
        ends = np.r_[self.neighbors.rows.ravel(), self.bridges.ends]
        # A stored zero would count as no edge.
        lengths = np.maximum(np.r_[self.neighbors.distances.ravel(), self.bridges.lengths], 1e-300)
        is_edge = lengths < np.inf
        one_way = sparse.csr_array((lengths[is_edge], (starts[is_edge], ends[is_edge])), (n_points, n_points))
        return one_way.maximum(one_way.T)


def neighbour_graph(points: PointSet, k: int, n_threads: int, radius: float | None = None) -> NeighborGraph:
    """Build the kNN graph. Components are joined as in Borůvka's algorithm: each adds its shortest outgoing edge."""
    with progress_between(0, SHARE_OF_SEARCH):
        neighbors = points.nearest_others(min(k, len(points) - 1), n_threads)
    if radius is not None:
        neighbors.distances[neighbors.distances > radius] = np.inf
    graph = NeighborGraph(neighbors, Edges(np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0)), 1)
    while (found := connected_components(graph.lengths(), directed=False))[0] > 1:
        exits = _shortest_exits(points, found[1], n_threads)
        bridges = Edges._make(map(np.concatenate, zip(graph.bridges, exits, strict=True)))
        graph = NeighborGraph(neighbors, bridges, max(graph.n_connected, int(found[0])))
    return graph


def _shortest_exits(points: PointSet, labels: Any, n_threads: int) -> Edges:
    """Each component's shortest outgoing edge. Any two labels differ in some bit, so two searches per bit suffice."""
    ends, lengths = np.zeros(len(points), np.int64), np.full(len(points), np.inf)
    for bit in range(int(labels.max()).bit_length()):
        sides = [np.flatnonzero(labels >> bit & 1 == side) for side in (0, 1)]
        for these, those in sides, sides[::-1]:
            distances, rows = points.take(those).nearest(points.points[these], 1, n_threads)
            nearer = distances[:, 0] < lengths[these]
            ends[these[nearer]], lengths[these[nearer]] = those[rows[nearer, 0]], distances[nearer, 0]
    order = np.argsort(lengths, kind="stable")
    starts = order[np.unique(labels[order], return_index=True)[1]]
    return Edges(starts, ends[starts], lengths[starts])


def lowest_eigenvectors(matrix: Any, trivial: Floats, count: int) -> tuple[Floats, Floats]:
    """The smallest eigenpairs of a sparse positive semi-definite matrix, excluding the null vector `trivial`."""
    size, trivial = len(trivial), trivial / np.linalg.norm(trivial)
    count = min(count, size - 1)
    if size <= max(_MAX_FOR_DENSE, 4 * count):
        dense = matrix.toarray()
        lifted = dense + 2 * np.abs(dense).sum(axis=1).max() * np.outer(trivial, trivial)
        return linalg.eigh(lifted, subset_by_index=(0, count - 1))
    return interruptibly(partial(_shift_invert, matrix, trivial, count))


def _shift_invert(matrix: Any, trivial: Floats, count: int, abandoned: Event) -> tuple[Floats, Floats]:
    """Shift-invert mode, which separates the clustered small eigenvalues. The factorisation can take many seconds."""
    size = len(trivial)
    shifted = sparse.csc_array(matrix + _SHIFT * sparse.eye_array(size))
    factors = splu(shifted, "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})

    def solve(vector: Any) -> Any:
        if abandoned.is_set():
            raise CancelledError
        solved = factors.solve(vector - trivial * (trivial @ vector))
        return solved - trivial * (trivial @ solved)

    inverses, vectors = highest_eigenvectors(LinearOperator((size, size), solve, dtype=np.float64), count)
    return 1 / inverses - _SHIFT, vectors


def highest_eigenvectors(matrix: Any, count: int) -> tuple[Floats, Floats]:
    """The largest eigenpairs of a symmetric matrix, in decreasing order."""
    size = matrix.shape[0]
    if size <= max(_MAX_FOR_DENSE, 4 * count):
        values, vectors = linalg.eigh(matrix, subset_by_index=(max(size - count, 0), size - 1))
    else:
        values, vectors = eigsh(matrix, count, which="LA", v0=np.random.default_rng(0).uniform(-1, 1, size), tol=1e-12)
    return values[::-1].copy(), vectors[:, ::-1]
