"""Agglomerative (hierarchical) clustering: merge the two nearest groups until one is left, then cut the dendrogram."""

from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist, squareform

from haogua.algorithms.arrays import Floats, Integers, require, require_finite
from haogua.algorithms.cluster.linear_memory_linkage import single_merges, ward_merges
from haogua.algorithms.neighbors.space import MetricSpace

Linkage: TypeAlias = Literal["single", "complete", "average", "ward"]

_LINEAR_MEMORY = {"single": single_merges, "ward": ward_merges}
# Up to this size, use SciPy: the distance matrix is small, nothing is compiled, and ties break as in other libraries.
_MAX_FOR_ALL_DISTANCES = 3000


class TopMerges(NamedTuple):
    """A truncated dendrogram: the last merges, and the groups at its leaves from left to right."""

    groups: list[int]
    merges: range


@dataclass(frozen=True)
class MergeTree:
    """The merge tree. As in SciPy, with n points, merge m creates group n + m."""

    linkage: Linkage
    space: MetricSpace
    points: Floats
    children: Integers
    heights: Floats
    is_constrained: bool = False
    """Whether only groups that the user's graph links could merge."""

    def cut(self, n_clusters: int) -> Integers:
        """Each point's cluster, numbered in the order of their first points."""
        n_points = len(self.points)
        tops = np.arange(2 * n_points - 1)
        for merge in reversed(range(n_points - n_clusters)):
            tops[self.children[merge]] = tops[n_points + merge]
        _, firsts, labels = np.unique(tops[:n_points], return_index=True, return_inverse=True)
        return np.argsort(np.argsort(firsts))[labels]

    def top(self, n_groups: int) -> TopMerges:
        n_points = len(self.points)
        groups, merges = [2 * n_points - 2], range(max(n_points - n_groups, 0), n_points - 1)
        for merge in reversed(merges):
            position = groups.index(n_points + merge)
            groups[position : position + 1] = self.children[merge].tolist()
        return TopMerges(groups, merges)

    def sizes_and_firsts(self) -> tuple[list[int], list[int]]:
        """The size of every group, and the index of its first point."""
        sizes, firsts = [1] * len(self.points), list(range(len(self.points)))
        for left, right in self.children.tolist():
            sizes.append(sizes[left] + sizes[right])
            firsts.append(min(firsts[left], firsts[right]))
        return sizes, firsts

    def check(self, n_points: int, n_clusters: int, level_counts: Integers) -> None:
        require(1 <= n_clusters <= n_points, "number of clusters")
        self.space.check_kept(self.points, np.arange(n_points), level_counts)
        require(not self.space.is_precomputed or n_points == len(level_counts), "number of items")
        require(len(self.points) == n_points and self.children.shape == (n_points - 1, 2), "shape of the merges")
        require(np.sort(self.children, axis=None) == np.arange(2 * n_points - 2), "merged groups")
        require(self.children < n_points + np.arange(n_points - 1)[:, None], "order of the merges")
        require_finite(self.heights, (n_points - 1,), "heights")


def needs_all_distances(n_points: int, space: MetricSpace, linkage: Linkage) -> bool:
    return linkage not in _LINEAR_MEMORY or not space.is_euclidean or n_points <= _MAX_FOR_ALL_DISTANCES


def merge_all(points: Floats, space: MetricSpace, linkage: Linkage) -> MergeTree:
    if not needs_all_distances(len(points), space, linkage):
        return MergeTree(linkage, space, points.copy(), *_LINEAR_MEMORY[linkage](points))
    if space.is_precomputed:
        distances = squareform(points, checks=False)
    else:
        distances = space.to_metric(pdist(points, "minkowski", p=space.p))
    merges = hierarchy.linkage(distances, linkage) if len(points) > 1 else np.zeros((0, 4))
    return MergeTree(
        linkage, space, space.to_keep(points), merges[:, :2].astype(np.int64), merges[:, 2].astype(np.float64)
    )
