"""Shortest paths by the Bellman-Ford algorithm, vectorised over 64 sources.

Bellman-Ford relaxes more edges than Dijkstra's algorithm, but needs no heap, so one SIMD operation serves several
sources. With the nodes in reverse Cuthill-McKee order, a few alternating sweeps make every distance converge.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy.sparse.csgraph import reverse_cuthill_mckee

from haogua.algorithms.arrays import Flags, Floats, Integers
from haogua.algorithms.runtime.jit import kernel, unsigned

SOURCES_AT_ONCE = 64


class CsrGraph(NamedTuple):
    """A symmetric CSR matrix of edge lengths, reordered so that point p is node `node_of[p]`."""

    starts: Integers
    ends: Integers
    lengths: Floats
    node_of: Integers


def reordered_graph(lengths: Any) -> CsrGraph:
    order = reverse_cuthill_mckee(lengths, symmetric_mode=True)
    ordered = lengths[order][:, order]
    return CsrGraph(ordered.indptr.astype(np.int64), ordered.indices.astype(np.int64), ordered.data, np.argsort(order))


def path_lengths(csr: CsrGraph, entries: Integers, offsets: Floats) -> Floats:
    """Distances from up to 64 sources to all points. Source s enters at the points `entries[s]`, at `offsets[s]`."""
    reached, is_dirty = np.full((len(csr.node_of), SOURCES_AT_ONCE), np.inf), np.zeros(len(csr.node_of), bool)
    reached[csr.node_of[entries], np.arange(len(entries))[:, None]] = offsets
    is_dirty[csr.node_of[entries]] = True
    _relax(csr, reached, is_dirty, np.empty(SOURCES_AT_ONCE))
    return reached[csr.node_of, : len(entries)].T


@kernel
def _relax(csr: CsrGraph, reached: Floats, is_dirty: Flags, own: Floats) -> None:
    """Relax edges until nothing changes. `is_dirty` marks nodes whose distances fell since their edges were relaxed."""
    n_points, upward, converged = len(reached), True, False
    while not converged:
        converged, upward = True, not upward
        for step in range(n_points):
            point = step if upward else n_points - 1 - step
            if not is_dirty[point]:
                continue
            is_dirty[point] = converged = False
            for source in range(len(own)):
                own[source] = reached[point, source]
            for edge in range(csr.starts[point], csr.starts[point + 1]):
                other, length, n_nearer = reached[unsigned(csr.ends[edge])], csr.lengths[edge], 0
                for source in range(len(own)):
                    through, before = own[source] + length, other[source]
                    n_nearer += through < before
                    other[source] = min(before, through)
                is_dirty[unsigned(csr.ends[edge])] |= n_nearer > 0
