"""Ward linkage by the nearest-neighbour chain, and single linkage by a minimum spanning tree, both in O(n) memory.

Each returns the merges in order of height: the two groups of each, and its height.
"""

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from haogua.algorithms.arrays import Floats, Integers
from haogua.algorithms.data.distances import squared_distances
from haogua.algorithms.runtime.progress import report_step

_MERGES_PER_STEP = 256


def ward_merges(points: Floats) -> tuple[Integers, Floats]:
    """Follow the nearest-neighbour chain until two groups are each other's nearest, and merge them.

    Ward's distance needs only the groups' centres and sizes. Those still unmerged are kept at the front of the arrays.
    """
    centres, sizes, members = np.array(points - points[0], order="C"), np.ones(len(points)), list(range(len(points)))
    chain, links = list[int](), list[tuple[int, int, float]]()
    for last in range(len(points) - 1, 0, -1):
        chain = chain or [0]
        while True:
            tip, others = chain[-1], sizes[: last + 1]
            costs = squared_distances(centres[tip : tip + 1], centres[: last + 1])[0]
            costs *= others * sizes[tip] / (others + sizes[tip])
            costs[chain[:-2]] = costs[tip] = np.inf  # only rounding could lead back into the chain
            nearest = int(costs.argmin())
            if len(chain) > 1 and costs[chain[-2]] <= costs[nearest]:
                break
            chain.append(nearest)
        links.append((members[tip], members[chain[-2]], 2 * costs[chain[-2]]))
        kept, gone = sorted(chain[-2:])
        sizes[kept] += sizes[gone]
        centres[kept] += (centres[gone] - centres[kept]) * (sizes[gone] / sizes[kept])
        centres[gone], sizes[gone], members[gone] = centres[last], sizes[last], members[last]
        del chain[-2:]
        if last in chain:
            chain[chain.index(last)] = gone
        _report_progress(len(links), len(points))
    return _in_order_of_height(links)


def single_merges(points: Floats) -> tuple[Integers, Floats]:
    """The edges of the minimum spanning tree, by Prim's algorithm. Points outside the tree are kept at the front."""
    outside, members = np.array(points, order="C"), np.arange(len(points))
    gaps, anchors = np.full(len(points), np.inf), np.zeros(len(points), np.int64)
    joining, links = 0, list[tuple[int, int, float]]()
    for last in range(len(points) - 1, 0, -1):
        newest = int(members[joining])
        for array in outside, members, gaps, anchors:
            array[joining] = array[last]
        squares = squared_distances(points[newest : newest + 1], outside[:last])[0]
        nearer = np.flatnonzero(squares < gaps[:last])
        gaps[nearer], anchors[nearer] = squares[nearer], newest
        joining = int(gaps[:last].argmin())
        links.append((int(members[joining]), int(anchors[joining]), gaps[joining]))
        _report_progress(len(links), len(points))
    return _in_order_of_height(links)


def _report_progress(n_merges: int, n_points: int) -> None:
    if n_merges % _MERGES_PER_STEP == 0:
        report_step(n_merges, n_points - 1)


def _in_order_of_height(links: list[tuple[int, int, float]]) -> tuple[Integers, Floats]:
    """Convert links (a point of each group, and the squared height) to sorted merges. Merge m creates group n + m."""
    n_points, links = len(links) + 1, sorted(links, key=lambda link: link[2])
    joined, group_of_root, children = DisjointSet(range(n_points)), list(range(n_points)), []
    for merge, (this, that, _) in enumerate(links):
        children.append(sorted([group_of_root[joined[this]], group_of_root[joined[that]]]))
        joined.merge(this, that)
        group_of_root[joined[this]] = n_points + merge
    return np.array(children, np.int64), np.sqrt([square for _, _, square in links])
