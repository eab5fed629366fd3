"""Shortest paths through a graph, for 64 sources at once.

Bellman and Ford's method relaxes more links than Dijkstra's, but needs no heap, so one vector operation serves several
sources. With linked points numbered close together, a few sweeps up and down settle every distance.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy.sparse.csgraph import reverse_cuthill_mckee

from haogua.algorithms.arrays import Flags, Floats, Integers
from haogua.algorithms.runtime.jit import kernel, unsigned

SOURCES_AT_ONCE = 64


class Roads(NamedTuple):
    """A symmetric CSR matrix of lengths, in which point p has the number `numbers[p]`."""

    starts: Integers
    ends: Integers
    lengths: Floats
    numbers: Integers


def lay_roads(lengths: Any) -> Roads:
    order = reverse_cuthill_mckee(lengths, symmetric_mode=True)
    ordered = lengths[order][:, order]
    return Roads(ordered.indptr.astype(np.int64), ordered.indices.astype(np.int64), ordered.data, np.argsort(order))


def path_lengths(roads: Roads, entries: Integers, ways_in: Floats) -> Floats:
    """Sources by points, for up to 64 sources. Source s joins the graph at `entries[s]`, after `ways_in[s]`."""
    reached, is_fresh = np.full((len(roads.numbers), SOURCES_AT_ONCE), np.inf), np.zeros(len(roads.numbers), bool)
    reached[roads.numbers[entries], np.arange(len(entries))[:, None]] = ways_in
    is_fresh[roads.numbers[entries]] = True
    _relax(roads, reached, is_fresh, np.empty(SOURCES_AT_ONCE))
    return reached[roads.numbers, : len(entries)].T


@kernel
def _relax(roads: Roads, reached: Floats, is_fresh: Flags, own: Floats) -> None:
    """A fresh point has come nearer to some source since its neighbours last heard from it."""
    n_points, upward, is_settled = len(reached), True, False
    while not is_settled:
        is_settled, upward = True, not upward
        for step in range(n_points):
            point = step if upward else n_points - 1 - step
            if not is_fresh[point]:
                continue
            is_fresh[point] = is_settled = False
            for source in range(len(own)):
                own[source] = reached[point, source]
            for link in range(roads.starts[point], roads.starts[point + 1]):
                other, length, n_nearer = reached[unsigned(roads.ends[link])], roads.lengths[link], 0
                for source in range(len(own)):
                    through, before = own[source] + length, other[source]
                    n_nearer += through < before
                    other[source] = min(before, through)
                is_fresh[unsigned(roads.ends[link])] |= n_nearer > 0
