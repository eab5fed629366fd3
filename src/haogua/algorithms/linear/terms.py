"""The design matrix of a linear model: dummy coding, reference levels, and which cells were mean-imputed."""

from collections.abc import Collection
from dataclasses import fields
from typing import Any

import numpy as np

from haogua.algorithms.arrays import Flags, Floats, Integers, Matrix, require
from haogua.algorithms.data.design import MISSING_FLAG, VALUE, Design
from haogua.algorithms.data.parts import Parts, Shard, gather_rows
from haogua.algorithms.linear.factor import streamed_blocks
from haogua.algorithms.linear.sparse import as_dense
from haogua.algorithms.runtime.blas import one_blas_thread
from haogua.algorithms.runtime.threads import map_in_order, threads_for

_MAX_POINTS = 200


def linear_terms(
    design: Design, level_counts: Integers, with_reference: Flags, never_reference: Collection[tuple[int, int]] = ()
) -> Design:
    """Select the columns that get a coefficient, from a design that has missing-value indicators.

    Each category in `with_reference` drops its first level that has rows and is not in `never_reference`. A category of
    one level is a checkbox, ticked or blank, so its blank keeps an indicator and isn't imputed.
    """
    kept = (design.levels != MISSING_FLAG) | (level_counts[design.features] == 1)
    for feature in np.flatnonzero(with_reference):
        own = np.flatnonzero((design.features == feature) & (design.levels >= 0) & (design.fills > 0))
        candidates = [column for column in own if (int(feature), int(design.levels[column])) not in never_reference]
        kept[candidates[:1]] = False
    return select_columns(design, kept)


def levels_lacking_a_class(shards: Parts[Shard], level_counts: Integers, n_classes: int) -> set[tuple[int, int]]:
    """Separated levels, as (feature, level), in the categories that have others.

    As the reference, such a level would take away the estimate of every other level.
    """
    if not len(features := np.flatnonzero(level_counts)):
        return set()

    def totals(shard: Shard, feature: int) -> Floats:
        size = level_counts[feature] * n_classes
        cells = np.nan_to_num(shard.values[:, feature].astype(np.float64) * n_classes + shard.y, nan=size)
        return (
            np.bincount(cells.astype(np.intp), shard.weights, size + 1)[:-1].reshape(-1, n_classes).astype(np.float64)
        )

    tables = shards.total(lambda own: tuple(totals(own, int(feature)) for feature in features))
    lacking = {int(feature): (table == 0).any(axis=1) for feature, table in zip(features, tables, strict=True)}
    return {(feature, int(level)) for feature, own in lacking.items() if not own.all() for level in np.flatnonzero(own)}


def select_columns(design: Design, kept: Flags) -> Design:
    return Design(*(getattr(design, field.name)[kept] for field in fields(design)))


@one_blas_thread()
def plain_design(values: Matrix, weights: Floats, n_threads: int) -> tuple[Design, Floats] | None:
    """A shortcut for a table of numbers: its design and matrix from one pass, or None if a cell is missing."""
    is_ready, width = values.dtype == np.float64 and values.flags.c_contiguous, values.shape[1]
    matrix: Any = values if is_ready else np.empty(values.shape)

    def sums_of(rows: slice) -> Floats:
        if not is_ready:
            matrix[rows] = values[rows]
        return np.asarray(weights[rows] / total @ matrix[rows])

    parts, sums, total = streamed_blocks(*values.shape), np.zeros(width), weights.sum()
    for more in map_in_order(sums_of, parts, threads_for(values.size, n_threads)):
        if not np.isfinite(more).all():
            return None
        sums += more
    return Design(np.arange(width), np.full(width, VALUE), sums, np.zeros(width), np.ones(width)), matrix


def reference_features(level_counts: Integers, *, intercept: bool) -> Flags:
    """Which features drop a reference level: all categories, except the first in a model without an intercept."""
    with_reference = level_counts > 0
    if not intercept:
        with_reference[np.flatnonzero(level_counts > 0)[:1]] = False
    return with_reference


def imputed_cells(design: Design, values: Matrix) -> Flags:
    """A mask of the imputed cells, of shape (rows, design columns)."""
    is_tick = np.isin(design.features, design.features[design.levels == MISSING_FLAG])
    return np.asarray(np.isnan(values)[:, design.features] & ~is_tick)


def imputed_features(design: Design, level_counts: Integers) -> Integers:
    """The features with imputed cells, from the missing-value indicators. Checkboxes and empty columns have none."""
    is_filled = (design.levels == MISSING_FLAG) & (level_counts[design.features] != 1) & (design.fills < 1)
    return design.features.compress(is_filled)


def points_to_draw(rows: Parts[Shard], n_columns: int) -> Floats:
    """An even subsample of (x, y, weight) for the chart of a model of one column. Other models keep none."""
    if n_columns != 1:
        return np.empty((0, 3))
    rows = rows.map(lambda own: own._replace(values=as_dense(own.values)))
    return np.column_stack(gather_rows(rows, np.arange(0, rows.n_rows, -(-rows.n_rows // _MAX_POINTS))))


def check_points(points: Floats) -> None:
    require(points.ndim == 2 and points.shape[1] == 3 and np.isfinite(points).all(), "points")
