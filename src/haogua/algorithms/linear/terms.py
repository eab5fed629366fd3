"""The terms of a linear model: which columns of the design get a coefficient, and which rows had cells filled in."""

from collections.abc import Collection
from dataclasses import fields

import numpy as np

from haogua.algorithms.arrays import Flags, Floats, Integers, Matrix, require
from haogua.algorithms.preparation.design import MISSING_FLAG, Design, learn_design

_MOST_POINTS = 200


def linear_design(
    values: Matrix,
    level_counts: Integers,
    weights: Floats,
    with_reference: Flags,
    never_reference: Collection[tuple[int, int]] = (),
) -> Design:
    """Each category in `with_reference` leaves out its first level that has rows, unless it is in `never_reference`.

    A category of one level is a tick or a blank, so its blank gets an indicator and isn't filled in.
    """
    design = learn_design(values, level_counts, weights, scale=False, flag_missing=True)
    kept = (design.levels != MISSING_FLAG) | (level_counts[design.features] == 1)
    for feature in np.flatnonzero(with_reference):
        own = np.flatnonzero((design.features == feature) & (design.levels >= 0) & (design.fills > 0))
        kept[[column for column in own if (int(feature), int(design.levels[column])) not in never_reference][:1]] = (
            False
        )
    return Design(*(getattr(design, field.name)[kept] for field in fields(design)))


def references_beside(level_counts: Integers, *, intercept: bool) -> Flags:
    """Every category has a reference level, but without an intercept the first one's levels stand in for it."""
    with_reference = level_counts > 0
    if not intercept:
        with_reference[np.flatnonzero(level_counts > 0)[:1]] = False
    return with_reference


def filled_cells(design: Design, values: Matrix) -> Flags:
    """Rows by the design's columns."""
    is_tick = np.isin(design.features, design.features[design.levels == MISSING_FLAG])
    return np.asarray(np.isnan(values)[:, design.features] & ~is_tick)


def complete_rows(design: Design, values: Matrix, matrix: Floats) -> Flags:
    """The rows in which nothing was filled in. A column that is blank throughout plays no part."""
    if matrix is values:
        return np.ones(len(values), bool)
    filled = filled_cells(design, values)
    return np.asarray(~filled[:, ~filled.all(axis=0)].any(axis=1))


def points_to_draw(matrix: Floats, y: Floats, weights: Floats) -> Floats:
    """Rows of x, y and weight for a model of one column, evenly thinned. Other models keep none."""
    if matrix.shape[1] != 1:
        return np.empty((0, 3))
    rows = slice(None, None, -(-len(y) // _MOST_POINTS))
    return np.column_stack([matrix[rows, 0], y[rows], weights[rows]])


def check_points(points: Floats) -> None:
    require(points.ndim == 2 and points.shape[1] == 3 and np.isfinite(points).all(), "points")
