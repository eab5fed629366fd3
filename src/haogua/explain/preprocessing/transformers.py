"""The workings of `Scaler`, `OutlierSmoother`, `Discretizer` and `FeatureBuilder`."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from haogua.algorithms.preprocessing.discretizing import Bins
from haogua.algorithms.preprocessing.features import NewFeature
from haogua.algorithms.preprocessing.outliers import Smoothing
from haogua.algorithms.preprocessing.scaling import Scaling
from haogua.display.blocks import Block, Chart, Equation, Grid, GridColumn, Note, Series, Values
from haogua.display.working import Working
from haogua.phrases import Phrase, format_number
from haogua.tables.hierarchy import Hierarchy
from haogua.tables.schema import Schema

_MAX_CHARTS = 4
_IN_COLUMN_UNITS = ("centre", "spread", "lowest", "highest", "low", "high", "from", "to", "mean", "cut", "value")
_STYLES = {"share": "percent", **dict.fromkeys(_IN_COLUMN_UNITS, "mixed")}
_FORMULAS = {
    "zscore": "x′ = (x − μ) / σ",
    "decimal": "x′ = x / 10ʲ",
    "robust": "x′ = (x − Q₂) / (Q₃ − Q₁)",
    "log": "x′ = sign(x) · ln(1 + |x|)",
    "sigmoid": "x′ = 1 / (1 + exp(−(x − μ) / σ))",
}


def column_of(key: str, values: Values, style: Any = "plain") -> GridColumn:
    return GridColumn(key, Phrase(f"preparation.{key}_header"), values, style)


def grid_of(key: str, keys: Sequence[str], rows: Sequence[Sequence[Any]]) -> Grid:
    columns = [column_of(name, [row[at] for row in rows], _STYLES.get(name, "plain")) for at, name in enumerate(keys)]
    return Grid(key, Phrase(f"preparation.{key}"), columns)


def explain_scaling(scaling: Scaling, schema: Schema) -> Working:
    title = Phrase("preparation.scaling")
    if not scaling.scales:
        return Working(title, [Note(Phrase("preparation.no_number_columns"))])
    fields = [*(() if scaling.method in ("log", "quantile") else ("centre", "spread")), "lowest", "highest"]
    rows = []
    for scale in scaling.scales:
        new_range = scaling.forward(scale, np.array([scale.lowest, scale.highest]))
        rows.append((schema.names[scale.column], *(getattr(scale, name) for name in fields), *new_range))
    formula = Equation(Phrase(f"preparation.by_{scaling.method}"), [_formula(scaling)])
    return Working(title, [formula, grid_of("scales", ["column", *fields, "new_lowest", "new_highest"], rows)])


def _formula(scaling: Scaling) -> str:
    if scaling.method == "quantile":
        return "x′ = Φ⁻¹(F(x))" if scaling.to_normal else "x′ = F(x)"
    if scaling.method == "minmax":
        low, high = scaling.target_range
        stretch = "" if (low, high) == (0, 1) else f"{format_number(low)} + {format_number(high - low)} · "
        return f"x′ = {stretch}(x − min) / (max − min)"
    return _FORMULAS[scaling.method]


def explain_smoothing(smoothing: Smoothing, schema: Schema) -> Working:
    title = Phrase("preparation.smoothing")
    if not smoothing.fences:
        return Working(title, [Note(Phrase("preparation.no_number_columns"))])
    checked = [fences for fences in smoothing.fences if math.isfinite(fences.low)]
    checked.sort(key=lambda fences: -fences.below - fences.above)
    rows = [(schema.names[each.column], each.low, each.high, each.below, each.above) for each in checked]
    count = round(sum(each.below + each.above for each in checked))
    action = Phrase(f"preparation.to_{smoothing.action}")
    blocks: list[Block] = [
        Note(Phrase("preparation.found_outliers", count=count, action=action), "verdict"),
        Note(Phrase(f"preparation.outside_{smoothing.method}", threshold=smoothing.threshold)),
        grid_of("limits", ["column", "low", "high", "below", "above"], rows),
    ]
    if skipped := [schema.names[fences.column] for fences in smoothing.fences if math.isinf(fences.low)]:
        blocks.append(Note(Phrase("preparation.not_judged", columns=skipped)))
    means = [
        (schema.names[fences.column], *row)
        for fences, bins in zip(smoothing.fences, smoothing.bins, strict=True)
        if bins is not None
        for row in zip([None, *bins.edges], [*bins.edges, None], bins.means, strict=True)
    ]
    if means:
        blocks.append(grid_of("bin_means", ["column", "from", "to", "mean"], means))
    return Working(title, blocks)


def explain_bins(all_bins: Sequence[Bins], hierarchies: Sequence[Hierarchy], schema: Schema) -> Working:
    blocks = _bin_blocks(all_bins, schema) if all_bins else []
    parents = [
        (schema.names[hierarchy.column], level, parent)
        for hierarchy in hierarchies
        for step in hierarchy.steps
        for level, parent in step.items()
    ]
    if parents:
        blocks.append(grid_of("hierarchy", ["column", "level", "parent"], parents))
    return Working(Phrase("preparation.discretizing"), blocks or [Note(Phrase("preparation.no_number_columns"))])


def _bin_blocks(all_bins: Sequence[Bins], schema: Schema) -> list[Block]:
    by_method: dict[str, list[str]] = {}
    for bins in all_bins:
        by_method.setdefault(bins.method, []).append(schema.names[bins.column])
    blocks: list[Block] = [Note(Phrase(f"preparation.cut_{key}", columns=names)) for key, names in by_method.items()]
    rows = [
        (schema.names[bins.column], *row)
        for bins in all_bins
        for row in zip(bins.names, [None, *bins.edges], [*bins.edges, None], bins.counts, strict=True)
    ]
    blocks.append(grid_of("bins", ["column", "bin", "from", "to", "rows"], rows))
    cuts = [
        (schema.names[bins.column], edge, gain)
        for bins in all_bins
        if bins.gains is not None
        for edge, gain in zip(bins.edges, bins.gains, strict=True)
    ]
    if cuts:
        blocks.append(grid_of("cuts", ["column", "cut", "gain"], cuts))
    for bins in all_bins if len(all_bins) <= _MAX_CHARTS else ():
        bars, name = Series(bins.names, bins.counts, mark="bars"), schema.names[bins.column]
        blocks.append(Chart(name, Phrase("preparation.bin_header"), Phrase("preparation.rows_header"), [bars]))
    return blocks


def explain_features(all_built: Sequence[NewFeature], names: list[str], schema: Schema) -> Working:
    rows = [
        (name, Phrase(f"preparation.{built.operation}"), [schema.names[each] for each in built.columns], built.blanks)
        for name, built in zip(names, all_built, strict=True)
    ]
    grid = grid_of("features", ["column", "operation", "sources", "missing"], rows)
    return Working(Phrase("preparation.building"), [grid if rows else Note(Phrase("preparation.nothing_built"))])
