"""The working of `clean`: what it dropped from a table, and what it imputed."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from haogua.algorithms.arrays import Integers
from haogua.display.blocks import Block, Note
from haogua.display.working import Working
from haogua.explain.preprocessing.transformers import grid_of
from haogua.phrases import Phrase


@dataclass
class CleaningLog:
    """A log of the cleaning, filled in as it runs. Rows are positions in the table that was given."""

    shape: tuple[int, int]
    columns: list[tuple[str, float]] = field(default_factory=list)
    """Each dropped column, and the share of it that was missing."""
    rows: dict[str, tuple[Integers, Sequence[object]]] = field(default_factory=dict)
    """By reason, the dropped rows and a detail of each: the row it repeats, its missing share or its outlying
    column."""
    limits: list[tuple[str, float, float, int]] = field(default_factory=list)
    filled: list[tuple[str, str, object, int]] = field(default_factory=list)
    notes: list[Phrase] = field(default_factory=list)


_DETAIL_KEYS = {"duplicates": "original", "sparse_rows": "share", "outliers": "column"}


def explain_cleaning(changes: CleaningLog) -> Working:
    n_rows, n_columns = changes.shape
    counts = {reason: len(rows) for reason, (rows, _) in changes.rows.items()}
    kept = {"kept_rows": n_rows - sum(counts.values()), "kept_columns": n_columns - len(changes.columns)}
    blocks: list[Block] = [Note(Phrase("preparation.kept", rows=n_rows, columns=n_columns, **kept), "verdict")]
    blocks += [Note(note) for note in changes.notes]
    if counts:
        reasons = [(Phrase(f"preparation.{reason}"), count) for reason, count in counts.items()]
        blocks.append(grid_of("dropped_rows", ["reason", "rows"], reasons))
    if changes.columns:
        blocks.append(grid_of("dropped_columns", ["column", "share"], changes.columns))
    for reason, (rows, details) in changes.rows.items():
        if len(rows):
            dropped = list(zip(np.add(rows, 1), details, strict=True))
            blocks.append(grid_of(reason, ["row", _DETAIL_KEYS[reason]], dropped))
    if changes.limits:
        blocks.append(grid_of("limits", ["column", "low", "high", "rows"], changes.limits))
    if changes.filled:
        blocks.append(grid_of("fills", ["column", "group", "value", "missing"], changes.filled))
    return Working(Phrase("preparation.cleaning"), blocks)
