"""Which columns a tree model relies on."""

import numpy as np

from haogua.algorithms.arrays import Floats
from haogua.display.blocks import Grid, GridColumn, Note, Section
from haogua.phrases import Phrase
from haogua.tables.schema import Schema


def shares_by_column(gain_by_feature: Floats, schema: Schema) -> Floats:
    """Shares that sum to 1, or all zeros if no split gained anything."""
    gains = np.maximum(schema.sum_by_column(gain_by_feature), 0)
    return gains / (gains.sum() or 1.0)


def importance_section(gain_by_feature: Floats, schema: Schema, meaning: Phrase) -> Section:
    shares = shares_by_column(gain_by_feature, schema)
    order = np.argsort(-shares, kind="stable")
    columns = [
        GridColumn("column", Phrase("ensemble.column"), [schema.names[position] for position in order]),
        GridColumn("importance", Phrase("ensemble.importance"), shares[order], "bar"),
    ]
    grid = Grid("importances", Phrase("ensemble.importances"), columns, most_rows=20)
    return Section(Phrase("ensemble.relies_on"), [Note(meaning), grid])
