"""The working of k-means."""

import numpy as np

from haogua.algorithms.arrays import Floats
from haogua.algorithms.cluster.fitted import Clustering
from haogua.algorithms.cluster.kmeans import KMeansFit
from haogua.display.blocks import Block, Chart, Grid, GridColumn, Note, Section, Series
from haogua.display.working import Working
from haogua.explain.base.design import design_names
from haogua.explain.base.points import MAX_SHOWN, cut_note, distinct_keys, named
from haogua.explain.cluster.base import by_cluster, cluster_name, clusters_working, in_own_units
from haogua.phrases import Phrase
from haogua.tables.schema import Schema


def explain_kmeans(fitted: Clustering[KMeansFit], schema: Schema) -> Working:
    found, names = fitted.method, design_names(fitted.design, schema)
    blocks: list[Block] = [Note(Phrase("cluster.kmeans_rule", rounds=len(found.moved), inertia=found.inertia))]
    if len(found.inertia_by_start) > 1:
        starts = found.inertia_by_start
        blocks.append(Note(Phrase("cluster.best_start", count=len(starts), worst=starts.max())))
    if (fitted.design.levels >= 0).any():
        blocks.append(Note(Phrase("cluster.modes")))
    blocks += by_cluster("cluster.centres", names, in_own_units(found.centres, fitted.design))
    history = in_own_units(found.history, fitted.design)
    if len(names) == 2 and len(found.centres) <= MAX_SHOWN:
        paths = [Series(history[:, own, 0], history[:, own, 1], cluster_name(own)) for own in range(len(found.centres))]
        ends = [Series(path.x[-1:], path.y[-1:], path.label, "points") for path in paths]
        blocks.append(Chart(Phrase("cluster.paths"), names[0], names[1], [*paths, *ends]))
    blocks += _rounds(found, history, names)
    return clusters_working("kmeans", fitted, schema, [Section(Phrase("cluster.how_found"), blocks)])


def distance_blocks(distances: Floats) -> list[Block]:
    order = np.argsort(distances, kind="stable")
    columns = [named("cluster.cluster", order), named("map.distance", distances[order], "bar")]
    return [Grid("distances", Phrase("cluster.to_centres"), columns)]


def _rounds(found: KMeansFit, history: Floats, names: list[str]) -> list[Block]:
    n_rounds, k = history.shape[:2]
    columns = [
        named("cluster.round", np.repeat(np.arange(n_rounds), k)),
        named("cluster.cluster", np.tile(np.arange(k), n_rounds)),
        *(GridColumn(name, name, history[:, :, column].ravel()) for column, name in enumerate(names[:MAX_SHOWN])),
    ]
    if found.members.size:
        members = [", ".join(map(str, np.flatnonzero(own == label) + 1)) for own in found.members for label in range(k)]
        columns.append(named("cluster.members", [None] * k + [*members]))
    moves = [named("cluster.round", np.arange(1, len(found.moved) + 1)), named("cluster.moved", found.moved)]
    blocks: list[Block] = [
        Grid("rounds", Phrase("cluster.rounds"), distinct_keys(columns)),
        *cut_note(MAX_SHOWN, len(names)),
        Grid("moves", Phrase("cluster.moves"), moves, most_rows=10),
    ]
    if n_rounds <= len(found.moved):
        blocks.append(Note(Phrase("cluster.first_rounds", count=n_rounds - 1)))
    return blocks
