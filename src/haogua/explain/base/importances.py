"""Gain-based (impurity) feature importance for tree models."""

import numpy as np

from haogua.algorithms.arrays import Floats, Integers
from haogua.algorithms.tree.model.flat import LEAF, Trees
from haogua.display.blocks import Grid, GridColumn, Note, Section
from haogua.phrases import Phrase
from haogua.tables.schema import Schema


def shares_by_column(gain_by_feature: Floats, schema: Schema) -> Floats:
    """Importances that sum to 1, or all zeros if no split gained anything."""
    gains = np.maximum(schema.sum_by_column(gain_by_feature), 0)
    return gains / (gains.sum() or 1.0)


def _structure_columns(trees: Trees, schema: Schema, order: Integers) -> list[GridColumn]:
    """How often and how near the top each column is split on."""
    depths = np.empty(len(trees.nodes))
    for depth, nodes in enumerate(trees.levels()):
        depths[nodes] = depth
    is_split = trees.nodes["kind"] != LEAF
    features, depths = trees.nodes["feature"][is_split], depths[is_split]
    splits, roots, depth_sums = (
        schema.sum_by_column(np.bincount(features, figure, len(schema.features)).astype(np.float64))[order]
        for figure in (np.ones(len(depths)), depths == 0, depths)
    )
    return [
        GridColumn("splits", Phrase("ensemble.splits"), splits.astype(np.int64)),
        GridColumn("roots", Phrase("ensemble.roots"), roots.astype(np.int64)),
        GridColumn("mean_depth", Phrase("ensemble.mean_depth"), depth_sums / np.where(splits > 0, splits, np.nan)),
    ]


def importance_section(gain_by_feature: Floats, trees: Trees, schema: Schema, meaning: Phrase) -> Section:
    importances = shares_by_column(gain_by_feature, schema)
    order = np.argsort(-importances, kind="stable")
    columns = [
        GridColumn("column", Phrase("ensemble.column"), [schema.names[position] for position in order]),
        GridColumn("importance", Phrase("ensemble.importance"), importances[order], "bar"),
        *_structure_columns(trees, schema, order),
    ]
    grid = Grid("importances", Phrase("ensemble.importances"), columns, most_rows=20)
    return Section(Phrase("ensemble.relies_on"), [Note(meaning), grid])
