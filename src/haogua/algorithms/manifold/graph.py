"""The graph that links each point to its nearest neighbours, and the eigenvectors of sparse matrices on it."""

from concurrent.futures import CancelledError
from functools import partial
from threading import Event
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import LinearOperator, eigsh, splu

from haogua.algorithms.arrays import Floats, Integers
from haogua.algorithms.neighbors.search import Index, Neighbors
from haogua.algorithms.runtime.interruptible import interruptibly

_MOST_FOR_DENSE = 300
_SHIFT = 1e-12


class Links(NamedTuple):
    starts: Integers
    ends: Integers
    lengths: Floats


class Graph(NamedTuple):
    neighbors: Neighbors
    bridges: Links
    """The shortest links that join the pieces, where the neighbours alone leave more than one."""
    n_pieces: int

    def lengths(self) -> Any:
        """A symmetric sparse matrix of every link's length."""
        n_points, k = self.neighbors.rows.shape
        starts = np.r_[np.repeat(np.arange(n_points), k), self.bridges.starts]
        ends = np.r_[self.neighbors.rows.ravel(), self.bridges.ends]
        # A stored zero would count as no link.
        lengths = np.maximum(np.r_[self.neighbors.distances.ravel(), self.bridges.lengths], 1e-300)
        one_way = sparse.csr_array((lengths, (starts, ends)), (n_points, n_points))
        return one_way.maximum(one_way.T)


def neighbour_graph(points: Floats, k: int, n_threads: int) -> Graph:
    """Pieces are joined as in Borůvka's spanning tree: each takes its shortest way out, until one is left."""
    neighbors = Index(points).nearest_others(min(k, len(points) - 1), n_threads)
    graph = Graph(neighbors, Links(np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0)), 1)
    while (found := connected_components(graph.lengths(), directed=False))[0] > 1:
        ways_out = _ways_out(points, found[1], n_threads)
        bridges = Links._make(map(np.concatenate, zip(graph.bridges, ways_out, strict=True)))
        graph = Graph(neighbors, bridges, max(graph.n_pieces, int(found[0])))
    return graph


def _ways_out(points: Floats, pieces: Any, n_threads: int) -> Links:
    """Any two pieces differ in some bit of their numbers, so two searches for each bit cover every pair."""
    ends, lengths = np.zeros(len(points), np.int64), np.full(len(points), np.inf)
    for bit in range(int(pieces.max()).bit_length()):
        sides = [np.flatnonzero(pieces >> bit & 1 == side) for side in (0, 1)]
        for these, those in sides, sides[::-1]:
            distances, rows = Index(points[those]).nearest(points[these], 1, n_threads)
            nearer = distances[:, 0] < lengths[these]
            ends[these[nearer]], lengths[these[nearer]] = those[rows[nearer, 0]], distances[nearer, 0]
    order = np.argsort(lengths, kind="stable")
    starts = order[np.unique(pieces[order], return_index=True)[1]]
    return Links(starts, ends[starts], lengths[starts])


def lowest_eigenvectors(matrix: Any, trivial: Floats, count: int) -> tuple[Floats, Floats]:
    """Of a sparse positive semi-definite matrix, leaving out `trivial`, which has the eigenvalue 0."""
    size, trivial = len(trivial), trivial / np.linalg.norm(trivial)
    count = min(count, size - 1)
    if size <= max(_MOST_FOR_DENSE, 4 * count):
        dense = matrix.toarray()
        lifted = dense + 2 * np.abs(dense).sum(axis=1).max() * np.outer(trivial, trivial)
        return linalg.eigh(lifted, subset_by_index=(0, count - 1))
    return interruptibly(partial(_lowest_by_inverse, matrix, trivial, count))


def _lowest_by_inverse(matrix: Any, trivial: Floats, count: int, abandoned: Event) -> tuple[Floats, Floats]:
    """The lowest eigenvalues are crowded, and those of the inverse are far apart. Factorising can take many seconds."""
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
    """Of a symmetric matrix, the highest first."""
    size = matrix.shape[0]
    if size <= max(_MOST_FOR_DENSE, 4 * count):
        values, vectors = linalg.eigh(matrix, subset_by_index=(max(size - count, 0), size - 1))
    else:
        values, vectors = eigsh(matrix, count, which="LA", v0=np.random.default_rng(0).uniform(-1, 1, size), tol=1e-12)
    return values[::-1].copy(), vectors[:, ::-1]
