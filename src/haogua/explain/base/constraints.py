"""The monotonic and interaction constraints that a tree model keeps."""

import numpy as np

from haogua.algorithms.arrays import Flags
from haogua.algorithms.tree.isotonic import Directions
from haogua.display.blocks import Block, Grid, GridColumn, Note, Section
from haogua.phrases import Phrase
from haogua.tables.levels import level_text
from haogua.tables.schema import Schema
from haogua.tables.target import Target


def constraint_sections(
    directions: Directions | None, interactions: Flags | None, schema: Schema, target: Target
) -> list[Block]:
    """One section, or none if there are no constraints."""
    blocks = [] if directions is None else _monotonic_blocks(directions, schema, target)
    blocks += [] if interactions is None else _interaction_blocks(interactions, schema)
    return [Section(Phrase("constraints.title"), blocks)] if blocks else []


def _monotonic_blocks(directions: Directions, schema: Schema, target: Target) -> list[Block]:
    features, subject = np.flatnonzero(directions).tolist(), Phrase("constraints.prediction")
    signs = directions[features].astype(np.int64) * (-1 if target.is_reversed else 1)
    if target.labels:
        subject = Phrase("constraints.probability", label=level_text(target.labels[0 if target.is_reversed else 1]))
    effects = [Phrase("constraints.never_falls" if sign > 0 else "constraints.never_rises") for sign in signs]
    columns = [
        GridColumn("column", Phrase("ensemble.column"), [schema.features[feature].name for feature in features]),
        GridColumn("direction", Phrase("constraints.direction"), signs),
        GridColumn("meaning", Phrase("ensemble.meaning"), effects),
    ]
    grid = Grid("monotonic_constraints", Phrase("constraints.monotonic"), columns)
    return [Note(Phrase("constraints.monotonic_meaning", subject=subject)), grid]


def _interaction_blocks(interactions: Flags, schema: Schema) -> list[Block]:
    names = np.array(schema.names, object)
    sets = [", ".join(names[members]) for members in interactions[:, schema.first_positions]]
    columns = [
        GridColumn("set", Phrase("constraints.set"), np.arange(1, len(sets) + 1)),
        GridColumn("columns", Phrase("constraints.columns"), sets),
    ]
    grid = Grid("interaction_constraints", Phrase("constraints.interactions"), columns, most_rows=20)
    return [Note(Phrase("constraints.interactions_meaning")), grid]
