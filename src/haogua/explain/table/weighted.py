"""A table's weighted means and shares, beside the unweighted ones."""

import polars as pl

from haogua.display.blocks import Block, Grid, GridColumn, Note, Section
from haogua.phrases import Phrase
from haogua.tables.levels import level_text
from haogua.tables.times import present

_MAX_LEVELS = 12


def weighted_blocks(frame: pl.DataFrame, weights: pl.Series) -> list[Block]:
    """The mean of each column of numbers, and the share of each level of a column that has few."""
    rows: list[tuple[str, str | None, float, float]] = []
    for column in frame:
        cells = pl.DataFrame({"cell": present(column), "weight": weights}).drop_nulls()
        if column.dtype.is_nested() or column.dtype.is_temporal() or not (total := float(cells["weight"].sum())):
            continue
        if column.dtype.is_numeric():
            values = cells["cell"].cast(pl.Float64).to_numpy()
            rows.append((column.name, None, float(values @ cells["weight"].to_numpy()) / total, float(values.mean())))
        elif cells["cell"].n_unique() <= _MAX_LEVELS:
            levels = cells.group_by("cell").agg(pl.col("weight").sum() / total, pl.len() / cells.height).sort("cell")
            rows += [(column.name, level_text(level), own, plain) for level, own, plain in levels.rows()]
    if not rows:
        return []
    names, levels_of_rows, weighted, unweighted = zip(*rows, strict=True)
    columns = [
        GridColumn("column", Phrase("report.column"), names),
        GridColumn("level", Phrase("shaping.level"), levels_of_rows),
        GridColumn("weighted", Phrase("shaping.weighted"), weighted, "mixed"),
        GridColumn("unweighted", Phrase("shaping.unweighted"), unweighted, "mixed"),
    ]
    grid = Grid("weighted", Phrase("shaping.means_and_shares"), columns, 100)
    return [Section(Phrase("shaping.weighted_by", name=weights.name), [Note(Phrase("shaping.only_these")), grid])]
