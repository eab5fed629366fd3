"""The working that all clusterers share: sizes, means, the choice of k, and the assignment of one row."""

from typing import Any

import numpy as np

from haogua.algorithms.arrays import Floats
from haogua.algorithms.cluster.fitted import Clustering
from haogua.algorithms.data.design import Design
from haogua.algorithms.neighbors.space import MetricSpace
from haogua.display.blocks import Block, Grid, GridColumn, Note, Section, Text
from haogua.display.working import Working
from haogua.explain.base.design import design_names
from haogua.explain.base.distances import item_names
from haogua.explain.base.points import MAX_SHOWN, curve_blocks, design_note, matrix_blocks, named
from haogua.explain.base.rows import cell_text, cells_of_row
from haogua.phrases import Phrase
from haogua.tables.encoding import Encoded
from haogua.tables.schema import Schema


def cluster_name(label: int) -> Phrase:
    return Phrase("cluster.cluster_number", number=label) if label >= 0 else Phrase("cluster.noise")


def clusters_working(
    name: str,
    fitted: Clustering[Any],
    schema: Schema,
    sections: list[Section],
    measure: str = "silhouette",
    space: MetricSpace | None = None,
) -> Working:
    """The common blocks, followed by `sections`. `measure` is the score that chose k, if k wasn't given."""
    count, design = len(fitted.sizes), fitted.design
    sizes = [named("cluster.cluster", np.arange(count)), named("projection.rows", fitted.sizes, "bar")]
    clusters: list[Block] = [Grid("sizes", Phrase("cluster.sizes"), sizes)]
    found = Phrase("cluster.found", count=count, rows=len(fitted.labels) or round(fitted.sizes.sum()))
    blocks: list[Block] = [Note(found, "verdict")]
    if space and space.is_precomputed:
        items = [named("distances.item", item_names(schema)), named("cluster.cluster", fitted.labels)]
        clusters.append(Grid("items", Phrase("distances.item_clusters"), items))
    else:
        blocks.append(design_note(design))
        clusters += by_cluster("cluster.means", design_names(design, schema), in_own_units(fitted.means, design))
    if count:
        blocks.append(Section(Phrase("cluster.the_clusters"), clusters))
    if fitted.choice:
        counts = named("cluster.clusters", fitted.choice.counts)
        scores = named(f"cluster.{measure}", fitted.choice.scores)
        chosen = Note(Phrase(f"cluster.chosen_by_{measure}", count=count))
        blocks.append(Section(Phrase("cluster.how_many"), [chosen, *curve_blocks("cluster.choice", counts, scores)]))
    return Working(Phrase(f"cluster.{name}"), [*blocks, *sections])


def by_cluster(key: str, names: list[str], figures: Floats) -> list[Block]:
    """A grid of `figures`, transposed so that each cluster is a column. `key` is the phrase of its title."""
    shown = enumerate(figures[:MAX_SHOWN])
    columns = [GridColumn(f"cluster_{label}", cluster_name(label), own, "mixed") for label, own in shown]
    return matrix_blocks(key, named("projection.column", names), columns, len(figures))


def in_own_units(points: Floats, design: Design) -> Floats:
    """Undo the scaling. A value that is only rounding error, relative to its column's largest, becomes 0."""
    own = points * design.scales + design.centres
    largest = np.abs(own).reshape(-1, len(design)).max(axis=0, initial=0)
    return np.where(np.abs(own) < 1e-14 * largest, 0.0, own)


def explain_membership(fitted: Clustering[Any], row: Encoded, label: int, reasons: list[Block]) -> Working:
    verdict = Phrase("cluster.belongs", number=label) if label >= 0 else Phrase("cluster.is_noise")
    columns = [named("projection.column", row.schema.names), named("projection.value", cells_of_row(row))]
    if label >= 0:
        columns.append(named("cluster.typical", _typical_cells(fitted.means[label], fitted.design, row.schema)))
    grid = Grid("row", Phrase("cluster.beside_cluster"), columns)
    return Working(Phrase("cluster.one_row"), [Note(verdict, "verdict"), *reasons, grid])


def _typical_cells(mean: Floats, design: Design, schema: Schema) -> list[Text]:
    """For each of the user's columns, the mean or the most common level."""
    mean, values = in_own_units(mean, design), np.full(len(schema.features), np.nan)
    for column in np.argsort(mean, kind="stable"):  # so the most common level is written last
        feature = design.features[column]
        if schema.level_counts[feature] == 1 and mean[column] < 0.5:
            continue  # a column of ticks that is mostly blank
        if (design.levels[column] >= 0) == bool(schema.level_counts[feature]):
            values[feature] = design.levels[column] if design.levels[column] >= 0 else mean[column]
    firsts = Encoded(schema, values[None]).first_features()[0]
    return [cell_text(column, float(value)) for column, value in zip(schema.columns, firsts, strict=True)]
