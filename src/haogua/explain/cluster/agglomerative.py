"""The working of agglomerative clustering."""

import math

import numpy as np

from haogua.algorithms.cluster.agglomerative import MergeTree, TopMerges
from haogua.algorithms.cluster.fitted import Clustering
from haogua.display.blocks import Block, Chart, Grid, Note, Section, Series
from haogua.display.working import Working
from haogua.explain.base.distances import distance_phrase, item_names
from haogua.explain.base.points import named
from haogua.explain.cluster.base import cluster_name, clusters_working
from haogua.phrases import Phrase
from haogua.tables.schema import Schema

_MAX_GROUPS = 30


def explain_hierarchy(fitted: Clustering[MergeTree], schema: Schema) -> Working:
    merged = fitted.method
    top, (sizes, firsts) = merged.top(_MAX_GROUPS), merged.sizes_and_firsts()
    n_rows, n_made = len(merged.points), len(merged.points) - len(fitted.sizes)
    # A group that was made above the cut holds several clusters.
    labels = {group: int(fitted.labels[firsts[group]]) for group in range(n_rows + n_made)}
    groups = [
        named("cluster.position", np.arange(1, len(top.groups) + 1)),
        named("projection.rows", [sizes[group] for group in top.groups]),
        named("cluster.first_row", [firsts[group] + 1 for group in top.groups]),
        named("cluster.cluster", [labels.get(group) for group in top.groups]),
    ]
    names = item_names(schema) if merged.space.is_precomputed else [str(row + 1) for row in range(n_rows)]
    if merged.space.is_precomputed:
        groups.append(named("distances.item", [names[firsts[group]] for group in top.groups]))
    last = np.array(top.merges[::-1], np.int64)
    merges = [
        named("cluster.groups_left", n_rows - 1 - last),
        named("map.distance", merged.heights[last]),
        named("cluster.one_group", [sizes[group] for group in merged.children[last, 0]]),
        named("cluster.other_group", [sizes[group] for group in merged.children[last, 1]]),
    ]
    if n_rows <= _MAX_GROUPS:
        merges.append(named("cluster.members", _merged_rows(merged, names)[::-1]))
    blocks: list[Block] = [
        Note(Phrase(f"cluster.linkage_{merged.linkage}")),
        *([Note(Phrase("cluster.constrained"))] if merged.is_constrained else []),
        Note(distance_phrase(merged.space)),
        *([_dendrogram(merged, top, labels, n_made)] if n_rows > 1 else []),
        Grid("merges", Phrase("cluster.merges"), merges, most_rows=_MAX_GROUPS if n_rows <= _MAX_GROUPS else 10),
        Section(Phrase("cluster.leaves"), [Grid("leaves", Phrase("cluster.leaves"), groups)], folded=True),
    ]
    return clusters_working(
        "agglomerative", fitted, schema, [Section(Phrase("cluster.how_found"), blocks)], space=merged.space
    )


def _merged_rows(merged: MergeTree, names: list[str]) -> list[str]:
    """The rows on both sides of each merge."""
    groups = [[row] for row in range(len(merged.points))]
    for left, right in merged.children.tolist():
        groups.append(sorted(groups[left] + groups[right]))
    return [
        " + ".join(f"{{{', '.join(names[row] for row in groups[side])}}}" for side in pair) for pair in merged.children
    ]


def _dendrogram(merged: MergeTree, top: TopMerges, labels: dict[int, int], n_made: int) -> Chart:
    """Each branch rises from a group and turns toward its sibling. The branches of one cluster are one broken line."""
    tips = {group: (float(position), 0.0) for position, group in enumerate(top.groups, 1)}
    lines: dict[int, list[tuple[float, float]]] = {}
    for merge in top.merges:
        children, height = merged.children[merge].tolist(), float(merged.heights[merge])
        tips[len(merged.points) + merge] = joint = (sum(tips[child][0] for child in children) / 2, height)
        for child in children:
            branch = [tips[child], (tips[child][0], height), joint, (math.nan, math.nan)]
            lines.setdefault(labels.get(child, -1), []).extend(branch)
    series = []
    for label in sorted(lines, key=lambda label: (label < 0, label)):
        x, y = np.array(lines[label]).T
        series.append(Series(x, y, cluster_name(label) if label >= 0 else Phrase("cluster.above_the_cut")))
    if top.merges.start < n_made < top.merges.stop:
        cut = merged.heights[n_made - 1 : n_made + 1].mean()
        series.append(Series([1, len(top.groups)], [cut, cut], Phrase("cluster.cut"), "guide"))
    caption = Phrase("cluster.top_only", count=len(top.groups)) if top.merges.start else None
    return Chart(Phrase("cluster.dendrogram"), Phrase("cluster.position"), Phrase("map.distance"), series, caption)
