"""Agglomerative clustering in which only groups that a given graph links may merge.

Ward's distance is that between the whole groups. The other linkages take only the distances along the graph's edges.
"""

import heapq
from itertools import combinations
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from haogua.algorithms.arrays import Floats, Integers
from haogua.algorithms.neighbors.point_set import PointSet
from haogua.algorithms.runtime.progress import report_step

_MERGES_PER_STEP = 256


def edges_of(graph: Any, points: PointSet) -> list[dict[int, float]]:
    """Each point's distance to those it is linked with in the boolean `graph`.

    Every two connected components get one more edge, between their nearest points.
    """
    links = sparse.csr_array(graph + graph.T)
    edges: list[dict[int, float]] = [{} for _ in range(len(points))]
    for this in range(len(points)):
        others = links.indices[links.indptr[this] : links.indptr[this + 1]].astype(np.int64)
        if len(others := others[others > this]):
            lengths = points.distances_to(others, points.points[this : this + 1])[0]
            for that, length in zip(others.tolist(), lengths.tolist(), strict=True):
                edges[this][that] = edges[that][this] = length
    n_connected, labels = connected_components(links, directed=False)
    for these, those in combinations([np.flatnonzero(labels == own) for own in range(n_connected)], 2):
        distances, rows = points.take(those).nearest(points.points[these], 1, 1)
        this, that = int(these[best := distances.argmin()]), int(those[rows[best, 0]])
        edges[this][that] = edges[that][this] = float(distances[best, 0])
    return edges


def constrained_merges(points: Floats, edges: list[dict[int, float]], linkage: str) -> tuple[Integers, Floats]:
    """The two groups of each merge and its height, which may be below the one before. `edges` is used up."""
    n_points = len(edges)
    sizes, centres = np.ones(2 * n_points), np.vstack([points, points]) if linkage == "ward" else np.zeros(0)
    queue = [(length, this, that) for this, own in enumerate(edges) for that, length in own.items() if this < that]
    heapq.heapify(queue)
    children, heights = list[tuple[int, int]](), list[float]()
    while queue:
        height, this, that = heapq.heappop(queue)
        if that not in edges[this]:  # one of them has merged since
            continue
        merged, first, second = len(edges), edges[this], edges[that]
        del first[that], second[this]
        sizes[merged] = sizes[this] + sizes[that]
        share, joined = float(sizes[that] / sizes[merged]), first | second
        if linkage == "ward":
            centres[merged] = centres[this] + (centres[that] - centres[this]) * share
            others = np.array(list(joined), np.int64)
            factors = 2 * sizes[others] * sizes[merged] / (sizes[others] + sizes[merged])
            lengths = np.sqrt(factors * ((centres[others] - centres[merged]) ** 2).sum(axis=1))
            joined = dict(zip(joined, lengths.tolist(), strict=True))
        else:
            for other in first.keys() & second.keys():
                joined[other] = _combined(first[other], second[other], share, linkage)
        for other, length in joined.items():
            edges[other].pop(this, None)
            edges[other].pop(that, None)
            edges[other][merged] = length
            heapq.heappush(queue, (length, other, merged))
        edges[this], edges[that] = {}, {}
        edges.append(joined)
        children.append((this, that))
        heights.append(height)
        if len(heights) % _MERGES_PER_STEP == 0:
            report_step(len(heights), n_points - 1)
    return np.array(children, np.int64).reshape(-1, 2), np.array(heights)


def _combined(first: float, second: float, share_of_second: float, linkage: str) -> float:
    if linkage == "average":
        return first + (second - first) * share_of_second
    return max(first, second) if linkage == "complete" else min(first, second)
